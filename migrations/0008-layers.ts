const RULES = String.raw`
create or replace function encapi_additions.texts(value jsonb) returns setof text
language sql immutable as $$
  select case jsonb_typeof(item) when 'number' then trim_scale(item::numeric)::text else item #>> '{}' end
  from jsonb_array_elements(case jsonb_typeof(value) when 'array' then value else jsonb_build_array(value) end) as item
  where case jsonb_typeof(item)
    when 'number' then item::numeric = 0 or (abs(item::numeric) >= 1e-6 and abs(item::numeric) < 1e21)
    else jsonb_typeof(item) in ('string', 'boolean') end
$$;
comment on function encapi_additions.texts is 'What a match compares of a value.';

-- A cast would fail on other text, and would take some that encapi does not.
create or replace function encapi_additions.address(given text) returns inet
language plpgsql immutable as $$
declare
  ipv4 constant text := '(?:(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])\.){3}(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])';
  hex constant text := '[0-9a-fA-F]{1,4}';
  host text := split_part(given, '/', 1);
  width integer := 32;
begin
  if given !~ '^[0-9a-fA-F:.]{2,45}(?:/(?:0|[1-9][0-9]{0,2}))?$' then
    return null;
  elsif strpos(host, ':') > 0 then
    width := 128;
    host := regexp_replace(host, ':' || ipv4 || '$', ':0:0');
    if host !~ format('^%1$s(?::%1$s){7}$', hex) and (
      host !~ format('^(?:%1$s(?::%1$s)*)?::(?:%1$s(?::%1$s)*)?$', hex) or host ~ format('(?:%1$s:+){7}%1$s', hex)) then
      return null;
    end if;
  elsif host !~ ('^' || ipv4 || '$') then
    return null;
  end if;
  return case when coalesce(nullif(split_part(given, '/', 2), '')::integer, 0) <= width then given::inet end;
end $$;

create or replace function encapi_additions.sortable(address inet) returns text
language sql immutable as $$ select family(address) || encode(substr(inet_send(address), 5), 'hex') $$;

create or replace function encapi_additions.subject(node jsonb) returns jsonb
language plpgsql immutable as $$
declare
  environment text := case when node -> 'override_environment' = node -> 'environment'
    then coalesce(node ->> 'previous_environment', node ->> 'environment') else node ->> 'environment' end;
  subject jsonb := jsonb_strip_nulls(jsonb_build_object(
    'certname', lower((node ->> 'certname') collate "C"), 'role', node -> 'role', 'stack', node -> 'stack',
    'environment', case when environment <> 'testing' or not node @> '{"verbatim": true, "no_environment": true}'
      then environment end));
begin
  return subject || coalesce((
    select jsonb_object_agg('params.' || key, texts) || jsonb_object_agg('addresses.' || key, addresses)
    from (
      select key, jsonb_agg(text) as texts,
        coalesce(jsonb_agg(encapi_additions.sortable(address)) filter (where address is not null), '[]') as addresses
      from jsonb_each(node -> 'params'), encapi_additions.texts(value) as text,
        lateral (select case when text ~ '^[0-9a-fA-F]*[.:]' then encapi_additions.address(text) end offset 0) as parsed (address)
      group by key) as params), '{}');
end $$;
comment on function encapi_additions.subject is 'What a match sees of a row of nodes.';

-- A part is 'match', the name of a field, or 'addresses.NAME' for what lies under in_subnet.
create or replace function encapi_additions.predicate(part text, given jsonb) returns text
language plpgsql immutable as $$
declare
  items text := format('$.%s[*]', to_jsonb(part));
  value text;
  subnet inet;
begin
  if jsonb_typeof(given) = 'array' then
    return (select '(' || coalesce(string_agg(encapi_additions.predicate(part, item), ' || '), '1 == 0') || ')'
      from jsonb_array_elements(given) as item);
  elsif starts_with(part, 'addresses.') then
    subnet := case when given #>> '{}' like '%/%' then encapi_additions.address(given #>> '{}') end;
    if subnet is not null then
      return format('exists(%s ? (@ >= "%s" && @ <= "%s"))', items,
        encapi_additions.sortable(network(subnet)), encapi_additions.sortable(broadcast(subnet)));
    end if;
  elsif jsonb_typeof(given) = 'object' and given <> '{}' then
    select string_agg(case
        when key = 'not' then '!(' || encapi_additions.predicate(part, inner_value) || ')'
        when key = 'in_subnet' and starts_with(part, 'params.')
          then encapi_additions.predicate('addresses.' || substr(part, 8), inner_value)
        when part = 'match' and key in ('certname', 'role', 'environment', 'stack')
          then encapi_additions.predicate(key, inner_value)
        when part = 'match' and key = 'params' and jsonb_typeof(inner_value) = 'object' and inner_value <> '{}' then (
          select string_agg(encapi_additions.predicate('params.' || name, its), ' && ')
          from jsonb_each(inner_value) as params (name, its))
        else encapi_additions.predicate(key, '{}') end, ' && ')
      into value from jsonb_each(given) as entries (key, inner_value);
    return '(' || value || ')';
  elsif part <> 'match' and given = 'null' then
    return format('!(exists(%s))', items);
  elsif part <> 'match' then
    select case part when 'certname' then lower(text collate "C") else text end into value
      from encapi_additions.texts(given) as text;
    if strpos(value, '*') = 0 then
      return format('exists(%s ? (@ == %s))', items, to_jsonb(value));
    elsif value is not null then
      return format('exists(%s ? (@ starts with %s && @ like_regex %s flag "s"))', items, to_jsonb(split_part(value, '*', 1)),
        to_jsonb('^' || replace(regexp_replace(value, '[][\\^$.|?+(){}]', '\\\&', 'g'), '*', '.*') || '$'));
    end if;
  end if;
  raise check_violation using message = format('the match of a group is not valid at %s', part);
end $$;

create or replace function encapi_additions.rule(match jsonb) returns jsonpath
language sql immutable as $$ select encapi_additions.predicate('match', match)::jsonpath $$;
comment on function encapi_additions.rule is 'The match of a group, as a predicate of a subject. It fails on one that is not valid.';

-- It reads the history, which is there whether or not the table of groups is.
create or replace function encapi_additions.groups_at(moment timestamptz)
returns table (name text, priority integer, rule jsonpath, definition jsonb)
language plpgsql stable rows 50 as $$
begin
  if to_regclass('encapi_additions.groups') is not null then
    return query select latest.name, (after -> 'priority')::integer, encapi_additions.rule(after -> 'match'), after
    from (select distinct on (c.name) c.name, c.after from audit.changes as c
      where c.kind = 'group' and c.at <= moment order by c.name desc, c.id desc) as latest
    where after is not null;
  end if;
end $$;
`;

const CLASSIFICATION = `
-- The groups come lowest first.
create or replace function encapi_additions.merged(node jsonb, role jsonb, groups jsonb[], out params jsonb, out classes jsonb)
language plpgsql immutable as $$
declare
  layer jsonb;
  lower integer := 0;
begin
  params := '{}';
  classes := '{}';
  while (groups[lower + 1] -> 'priority')::integer < 0 loop
    lower := lower + 1;
  end loop;
  foreach layer in array groups[1:lower] || role || groups[lower + 1:] || node loop
    params := params || coalesce(layer -> 'params', layer -> 'default_params', '{}');
    if layer -> 'classes' <> '{}' then
      select classes || jsonb_object_agg(key, coalesce(classes -> key, '{}') || value) into classes
        from jsonb_each(layer -> 'classes');
    end if;
  end loop;
end $$;

create or replace view audit.classification as
  with groups as materialized (select * from encapi_additions.groups_at('infinity'))
  select n.certname, n.role, n.environment,
    encapi_additions.class_list(n.role, merged.classes, n.class_order) as classes,
    case when n.role is null then '{}' else jsonb_build_object(n.role, '{}'::jsonb) end || merged.classes as class_parameters,
    merged.params as parameters,
    n.stack,
    encapi_additions.imposed_environment(to_jsonb(n)) as imposed_environment,
    n.verbatim, n.exact, r.exact as role_exact
  from nodes as n left join roles as r on r.name = n.role
  left join lateral encapi_additions.merged(
    jsonb_build_object('params', n.params, 'classes', n.classes),
    case when r.name is not null then jsonb_build_object('params', r.default_params, 'classes', r.classes) end,
    array(select definition from groups where (select encapi_additions.subject(to_jsonb(n))) @@ rule
      order by priority, name collate "C" desc)) as merged on true;
comment on column audit.classification.parameters is 'Those of its role and groups by priority, overlaid by its own.';
comment on column audit.classification.verbatim is 'Whether all its class parameters are sent whatever the compiler asks for.';
comment on column audit.changes.kind is 'node, role, status, group, token, enrollment or autosign.';

create or replace function audit.classification_at(moment timestamptz) returns setof audit.classification
language sql stable as $$
  with groups as materialized (select * from encapi_additions.groups_at(moment))
  select n.name, n.after ->> 'role', n.after ->> 'environment',
    encapi_additions.class_list(n.after ->> 'role', merged.classes, n.after -> 'class_order'),
    case when n.after ->> 'role' is null then '{}' else jsonb_build_object(n.after ->> 'role', '{}'::jsonb) end
      || merged.classes,
    merged.params,
    n.after ->> 'stack',
    encapi_additions.imposed_environment(n.after),
    n.after @> '{"verbatim": true}', n.after ->> 'exact', r.after ->> 'exact'
  from (select distinct on (name) name, after from audit.changes
    where kind = 'node' and at <= moment order by name, id desc) as n
  left join lateral (select after from audit.changes
    where kind = 'role' and name = n.after ->> 'role' and at <= moment and after is not null
    order by id desc limit 1) as r on true
  left join lateral encapi_additions.merged(n.after, r.after,
    array(select definition from groups where (select encapi_additions.subject(n.after)) @@ rule
      order by priority, name collate "C" desc)) as merged on true
  where n.after is not null
$$;
`;

const ADMITTED_LOOKUPS = ['unknown', 'fallback'].map(
  (result) => `
create or replace view audit.${result}_hosts as
  select certname, first_at as first_asked, last_at as last_asked from encapi_internal.lookups as l
  where result = '${result}' and not exists (select from nodes where certname = l.certname)
    and not exists (select from encapi_internal.lookups as later
      where later.result = 'admitted' and later.certname = l.certname and later.last_at > l.last_at);`,
);

const VERSION_5 = `
-- Release 0.1.0 checks the version only as it starts, under this lock. A replica of it that has lost its connection is
-- not seen here, but counts the triggers named encapi_* before each read. So one of them gets another name.
create or replace function encapi_additions.shut_out_first_release(need text, statuses regclass) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
  replicas text;
begin
  perform pg_advisory_xact_lock(-7124093699699113719);
  perform pg_stat_clear_snapshot();
  select string_agg(distinct application_name || coalesce(' from ' || host(client_addr), ''), ', ') into replicas
    from pg_stat_activity where datname = current_database() and application_name ~ '^encapi:[0-9]+$';
  if replicas is not null and not exists (select from encapi_internal.migrations where version >= 5) then
    raise exception using errcode = 'EN005', message = format(
      '%s. A replica of encapi 0.1.0 would serve it wrongly, and is still connected (%s); upgrade or stop it first',
      need, replicas);
  end if;
  insert into encapi_internal.migrations (version) values (5) on conflict do nothing;
  execute format(
    'create or replace trigger history_of_truncate before truncate on %1$s for each statement
       execute function encapi_internal.record_changes(''status'', ''name'');
     alter table %1$s enable always trigger history_of_truncate, disable trigger encapi_truncate', statuses);
end $$;

create or replace function encapi_additions.require_version_5() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if not exists (select from encapi_internal.migrations where version >= 5) then
    perform encapi_additions.shut_out_first_release(
      format('%s %s needs schema version 5, for exact values, no role, a stated order of classes, verbatim delivery '
        'or the classes of a role', tg_argv[0], to_jsonb(new) ->> tg_argv[1]),
      format('%I.statuses', tg_table_schema)::regclass);
  end if;
  return new;
end $$;
create or replace trigger require_version_5 before insert or update on roles for each row
  when (new.exact is not null or new.classes <> '{}')
  execute function encapi_additions.require_version_5('role', 'name');
alter table roles enable always trigger require_version_5;
`;

/** The classes of a role, and all that groups need but their table, which is in migration 0009. */
export const layers = {
  isApplied: `select exists (
    select from pg_attribute where attrelid = 'roles'::regclass and attname = 'classes' and not attisdropped)`,
  statements: [
    `
alter table roles add column classes jsonb not null default '{}' constraint classes_are_a_map_of_maps_with_exact_numbers check (
  classes = '{}' or (jsonb_typeof(classes) = 'object' and not classes @? 'strict $.* ? (@.type() != "object")'
    and not classes @? 'strict $.**{256}' and encapi_internal.has_exact_numbers(classes)));
create index if not exists changes_of_groups on encapi_internal.changes (name, id) where kind = 'group';
alter table encapi_internal.lookups drop constraint lookups_result_check,
  add constraint lookups_result_check check (result in ('known', 'unknown', 'fallback', 'admitted')) not valid;`,
    ...ADMITTED_LOOKUPS,
    VERSION_5,
    RULES,
    CLASSIFICATION,
  ].join(''),
};
