/** What the console needs: the periods for which a cutover was watched, failed lookups, and an index of deletions. */
export const periods = {
  isApplied: `select exists (
    select from pg_attribute where attrelid = 'audit.fallback_hosts'::regclass and attname = 'last_failed')`,
  statements: `
-- What is left after a backup from before was restored says nothing about the restored lookups.
drop table if exists encapi_additions.periods;
create table encapi_additions.periods (
  name text primary key,
  since timestamptz not null,
  until timestamptz not null
);

create index if not exists changes_that_delete on encapi_internal.changes (kind, name) where action = 'delete';

alter table encapi_internal.lookups drop constraint lookups_result_check, add constraint lookups_result_check
  check (result in ('known', 'unknown', 'fallback', 'admitted', 'failed')) not valid;

create or replace view audit.fallback_hosts as
  select certname, first_at as first_asked, last_at as last_asked,
    (select last_at from encapi_internal.lookups where result = 'failed' and certname = l.certname) as last_failed
  from encapi_internal.lookups as l
  where result = 'fallback' and not exists (select from nodes where certname = l.certname)
    and not exists (select from encapi_internal.lookups as later
      where later.result = 'admitted' and later.certname = l.certname and later.last_at > l.last_at);
comment on view audit.fallback_hosts is 'Hosts whose lookup was passed on to the old classifier, and that are still unseeded.';
comment on column audit.fallback_hosts.last_failed is 'When it last got 503 because the old classifier failed. Null if never.';
`,
};
