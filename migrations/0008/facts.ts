/** What rules on facts need. None of it is in the history, and Postgres evaluates no condition on facts. */
export const facts = String.raw`
drop table if exists encapi_internal.facts, encapi_internal.memberships, encapi_internal.memberships_state cascade;

create table encapi_internal.facts (
  certname text primary key,
  -- By field, such as facts.os.family: the value, and when it was seen, in milliseconds since 1970.
  known jsonb not null,
  seen jsonb not null,
  -- The latest changes of its groups that a change of its facts has caused, the latest first.
  moves jsonb not null default '[]',
  imported_at timestamptz,
  -- Rises with each write, in commit order. It is a time, so that it also rises past a failover.
  version bigint not null
);
create index on encapi_internal.facts (version);
comment on table encapi_internal.facts is 'The last known values of the paths that rules read.';

create table encapi_internal.memberships (
  certname text primary key,
  groups text[] not null,
  undecided text[] not null,
  admitted_by text,
  failure text
);
comment on table encapi_internal.memberships is 'The groups on facts that each host is in by its last known facts.';

create table encapi_internal.memberships_state (
  is_the_row boolean primary key default true check (is_the_row),
  revision bigint not null,
  -- The fields that rules read at that revision.
  fields text[] not null
);

-- A condition on facts compares a number with a text, so its result is unknown, and with it any rule that it decides.
create or replace function encapi_internal.predicate(part text, given jsonb) returns text
language plpgsql immutable as $$
declare
  items text := format('$.%s[*]', to_jsonb(part));
  value text;
  subnet inet;
begin
  if jsonb_typeof(given) = 'array' then
    return (select '(' || coalesce(string_agg(encapi_internal.predicate(part, item), ' || '), '1 == 0') || ')'
      from jsonb_array_elements(given) as item);
  elsif starts_with(part, 'addresses.') then
    subnet := case when given #>> '{}' like '%/%' then encapi_internal.address(given #>> '{}') end;
    if subnet is not null then
      return format('exists(%s ? (@ >= "%s" && @ <= "%s"))', items,
        encapi_internal.sortable(network(subnet)), encapi_internal.sortable(broadcast(subnet)));
    end if;
  elsif jsonb_typeof(given) = 'object' and given <> '{}' then
    select string_agg(case
        when key = 'not' then '!(' || encapi_internal.predicate(part, inner_value) || ')'
        when key = 'in_subnet' and starts_with(part, 'params.')
          then encapi_internal.predicate('addresses.' || substr(part, 8), inner_value)
        when part = 'match' and key in ('certname', 'role', 'environment', 'stack')
          then encapi_internal.predicate(key, inner_value)
        when part = 'match' and key = 'any' and jsonb_typeof(inner_value) = 'array' and inner_value <> '[]'
          then encapi_internal.predicate(part, inner_value)
        when part = 'match' and key in ('facts', 'trusted') and jsonb_typeof(inner_value) = 'object' and inner_value <> '{}'
          then '(1 < "")'
        when part = 'match' and key = 'params' and jsonb_typeof(inner_value) = 'object' and inner_value <> '{}' then (
          select string_agg(encapi_internal.predicate('params.' || name, its), ' && ')
          from jsonb_each(inner_value) as params (name, its))
        else encapi_internal.predicate(key, '{}') end, ' && ')
      into value from jsonb_each(given) as entries (key, inner_value);
    return '(' || value || ')';
  elsif part <> 'match' and given = 'null' then
    return format('!(exists(%s))', items);
  elsif part <> 'match' then
    select case part when 'certname' then lower(text collate "C") else text end into value
      from encapi_internal.texts(given) as text;
    if strpos(value, '*') = 0 then
      return format('exists(%s ? (@ == %s))', items, to_jsonb(value));
    elsif value is not null then
      return format('exists(%s ? (@ starts with %s && @ like_regex %s flag "s"))', items, to_jsonb(split_part(value, '*', 1)),
        to_jsonb('^' || replace(regexp_replace(value, '[][\\^$.|?+(){}]', '\\\&', 'g'), '*', '.*') || '$'));
    end if;
  end if;
  raise check_violation using message = format('the match of a group is not valid at %s', part);
end $$;

create or replace view audit.facts as
  select certname, key as path, value, to_timestamp((seen -> key)::float8 / 1000) as seen_at
  from encapi_internal.facts, jsonb_each(known);
comment on view audit.facts is 'The last known value of each path that rules read, for each host.';
comment on column audit.facts.path is 'Such as facts.os.family or trusted.extensions.pp_role.';
comment on column audit.facts.value is 'The JSON null if the host has none. A map is kept as {}.';

create or replace view audit.fact_changes as
  select certname, to_timestamp((move -> 'at')::float8 / 1000) as at,
    array(select jsonb_array_elements_text(move -> 'joined')) as groups_joined,
    array(select jsonb_array_elements_text(move -> 'left')) as groups_left,
    move -> 'before' as before, move -> 'after' as after
  from encapi_internal.facts, jsonb_array_elements(moves) as move;
comment on view audit.fact_changes is 'When a host changed its groups because its facts changed: the latest 10 of each host.';

create or replace view audit.admitted_hosts as
  with rules as materialized (
    select name, priority, admit, encapi_internal.rule(match) as rule,
      admit || jsonb_strip_nulls(jsonb_build_object('stack', stack)) as subject
    from encapi_internal.groups where admit is not null)
  select l.certname, name as group_name, admit ->> 'role' as role, admit ->> 'environment' as environment,
    first_at as first_asked, last_at as last_asked
  from encapi_internal.admitted_lookups() as l left join encapi_internal.memberships as m on m.certname = l.certname, lateral (
    select name, admit from rules
    where coalesce((subject || jsonb_build_object('certname', l.certname)) @@ rule, name = m.admitted_by)
    order by priority desc, name collate "C" limit 1) as admitting;

-- Whoever may read the history may read these too.
do $$
declare
  reader text;
begin
  for reader in select case grantee when 0 then 'public' else grantee::regrole::text end
    from pg_class, aclexplode(relacl) where oid = 'audit.changes'::regclass and privilege_type = 'SELECT'
  loop
    execute format('grant select on audit.facts, audit.fact_changes, audit.compilers to %s', reader);
  end loop;
end $$;
`;

/** When the oldest of the facts that rules read was seen, for the host in this column. */
export function factsSeenAt(certname: string): string {
  return `(select to_timestamp(min((f.seen -> field)::float8) / 1000)
      from encapi_internal.facts as f, unnest((select fields from encapi_internal.memberships_state)) as field
      where f.certname = lower(${certname}))`;
}
