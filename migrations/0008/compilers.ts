/** Which compiler asks. A lookup that names no compiler fills only the columns of version 7. */
export const compilers = `
alter table encapi_internal.lookups
  add column compiler text,
  add column compiler_first_at timestamptz,
  add column compiler_last_at timestamptz;
delete from encapi_internal.periods where name = 'lookups';

drop table if exists encapi_internal.compilers cascade;
create table encapi_internal.compilers (
  name text primary key,
  since timestamptz not null,
  last_at timestamptz not null,
  -- The longest pause of the day before last_at, and when it ended.
  pause interval not null default '0',
  pause_ended_at timestamptz not null
);

create function encapi_internal.usual_pause(c encapi_internal.compilers) returns interval language sql stable
  return case when c.pause_ended_at > c.last_at - interval '1 day' then c.pause else '0' end;

create view audit.compilers as
  select name, since as asking_since, last_at as last_asked, usual_pause,
    last_at < now() - usual_pause - interval '1 hour' as is_silent
  from encapi_internal.compilers as c, encapi_internal.usual_pause(c) as usual_pause;
comment on view audit.compilers is 'Each compiler that has asked for a host: the latest 1,000.';
comment on column audit.compilers.asking_since is 'Its first lookup, or its first since it was last silent.';
comment on column audit.compilers.usual_pause is 'Its longest pause in the day before its last lookup, up to 25 hours.';
comment on column audit.compilers.is_silent is 'Whether it has now paused for an hour longer than that.';

create or replace view audit.last_seen as
  select n.certname, n.role, n.environment, l.first_at as first_asked, l.last_at as last_asked,
    l.compiler, l.compiler_first_at as compiler_first_asked, l.compiler_last_at as compiler_last_asked
  from nodes as n left join encapi_internal.lookups as l on l.result = 'known' and l.certname = n.certname;
comment on column audit.last_seen.compiler is 'The compiler that last asked for the node. Null if none has.';
`;
