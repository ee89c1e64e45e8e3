/** What core/classify gives a node, in SQL. A node, role or group is passed as its row in JSON. */
const CLASSIFICATION = `
create or replace function audit.class_list(role text, classes jsonb) returns text[]
language sql immutable as $$
  select array_remove(array[role], null)
    || array(select name from jsonb_object_keys(classes) as name where name is distinct from role order by name collate "C")
$$;

create or replace function encapi_internal.class_list(role text, classes jsonb, class_order jsonb) returns text[]
language sql immutable as $$
  select case when jsonb_typeof(class_order) = 'array' then array(
    select name from unnest(audit.class_list(role, classes)) with ordinality as by_name (name, place)
    order by coalesce(
      (select min(stated.place) from jsonb_array_elements_text(class_order) with ordinality as stated (name, place)
        where stated.name = by_name.name),
      case when name = role then 0 end), place)
  else audit.class_list(role, classes) end
$$;

create or replace function encapi_internal.imposed_environment(node jsonb) returns text
language sql immutable as $$
  select node ->> 'environment' where node ->> 'environment' <> 'testing'
    or (node @> '{"verbatim": true, "no_environment": false}'
      and (node ->> 'override_environment' is distinct from 'testing'
        or coalesce(node ->> 'previous_environment', 'testing') = 'testing'))
$$;

-- The groups come lowest first.
create or replace function encapi_internal.merged(node jsonb, role jsonb, groups jsonb[], out params jsonb, out classes jsonb)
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
  with groups as materialized (
    select name, priority, encapi_internal.rule(match) as rule, to_jsonb(g) as record from encapi_internal.groups as g)
  select n.certname, n.role, n.environment,
    encapi_internal.class_list(n.role, merged.classes, n.class_order) as classes,
    case when n.role is null then '{}' else jsonb_build_object(n.role, '{}'::jsonb) end || merged.classes as class_parameters,
    merged.params as parameters,
    n.stack,
    encapi_internal.imposed_environment(to_jsonb(n)) as imposed_environment,
    n.verbatim, n.exact, r.exact as role_exact
  from nodes as n left join roles as r on r.name = n.role
  left join lateral encapi_internal.merged(
    jsonb_build_object('params', n.params, 'classes', n.classes),
    case when r.name is not null then jsonb_build_object('params', r.default_params, 'classes', r.classes) end,
    array(select record from groups where (select encapi_internal.subject(to_jsonb(n))) @@ rule
      order by priority, name collate "C" desc)) as merged on true;
comment on column audit.classification.role is 'Its main class, if it has one.';
comment on column audit.classification.environment is 'Where it is. See imposed_environment for testing.';
comment on column audit.classification.classes is 'In the order in which they are served.';
comment on column audit.classification.parameters is 'Those of its role and groups by priority, overlaid by its own.';
comment on column audit.classification.imposed_environment is 'What Puppet is told to use. Null where the agent chooses.';
comment on column audit.classification.verbatim is 'Whether all its class parameters are sent whatever the compiler asks for.';
comment on column audit.classification.exact is
  'The order and types that JSON cannot hold, as YAML. A parameter counts only while its plain form equals the JSON.';
comment on column audit.classification.role_exact is 'The same for the defaults of its role.';
comment on column audit.changes.kind is 'node, role, status, group, token, enrollment or autosign.';

create or replace function encapi_internal.records_at(of_kind text, moment timestamptz) returns table (name text, record jsonb)
language sql stable as $$
  select * from (select distinct on (name) name, after from audit.changes
    where kind = of_kind and at <= moment order by name, id desc) as latest
  where after is not null
$$;

-- BEGIN ATOMIC resolves the names now, so that the caller needs no right to encapi_internal.
create or replace function audit.classification_at(moment timestamptz) returns setof audit.classification
language sql stable begin atomic
  with groups as materialized (
    select name, (record -> 'priority')::integer as priority, encapi_internal.rule(record -> 'match') as rule, record
    from encapi_internal.records_at('group', moment))
  select n.name, n.record ->> 'role', n.record ->> 'environment',
    encapi_internal.class_list(n.record ->> 'role', merged.classes, n.record -> 'class_order'),
    case when n.record ->> 'role' is null then '{}' else jsonb_build_object(n.record ->> 'role', '{}'::jsonb) end
      || merged.classes,
    merged.params,
    n.record ->> 'stack',
    encapi_internal.imposed_environment(n.record),
    n.record @> '{"verbatim": true}', n.record ->> 'exact', r.record ->> 'exact'
  from encapi_internal.records_at('node', moment) as n
  left join lateral (
    select record from encapi_internal.records_at('role', moment) where name = n.record ->> 'role' limit 1) as r on true
  left join lateral encapi_internal.merged(n.record, r.record,
    array(select record from groups where (select encapi_internal.subject(n.record)) @@ rule
      order by priority, name collate "C" desc)) as merged on true;
end;
`;

/**
 * These views reach older tables only through functions. A backup from before them does not know them, so its restore
 * with `--clean` could not replace a table that one of them depended on.
 */
const GROUPS = `
create or replace view audit.groups as
  select name, description, priority, match, admit, params as parameters, classes, exact, stack from encapi_internal.groups;
comment on view audit.groups is 'Each group as it is declared.';
comment on column audit.groups.priority is 'The higher wins. A role has 0.';
comment on column audit.groups.admit is 'The role and environment of hosts that match and are not listed. Null if it admits none.';
comment on column audit.groups.exact is 'The order and types that JSON cannot hold, as YAML.';

create or replace view audit.group_members as
  with rules as materialized (select name, encapi_internal.rule(match) as rule from encapi_internal.groups)
  select rules.name as group_name, n.name as certname, record ->> 'stack' as stack
  from encapi_internal.records_at('node', 'infinity') as n
  cross join lateral encapi_internal.subject(record) as subject join rules on subject @@ rule;
comment on view audit.group_members is 'One row for each group and each node that it matches. The stack is that of the node.';

create or replace function encapi_internal.admitted_lookups()
returns table (certname text, first_at timestamptz, last_at timestamptz)
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
  select certname, first_at, last_at from encapi_internal.lookups as l
  where result = 'admitted' and not exists (select from audit.last_seen where certname = l.certname)
$$;

create or replace view audit.admitted_hosts as
  with rules as materialized (
    select name, priority, admit, encapi_internal.rule(match) as rule,
      admit || jsonb_strip_nulls(jsonb_build_object('stack', stack)) as subject
    from encapi_internal.groups where admit is not null)
  select certname, name as group_name, admit ->> 'role' as role, admit ->> 'environment' as environment,
    first_at as first_asked, last_at as last_asked
  from encapi_internal.admitted_lookups() as l, lateral (
    select name, admit from rules where (subject || jsonb_build_object('certname', l.certname)) @@ rule
    order by priority desc, name collate "C" limit 1) as admitting;
comment on view audit.admitted_hosts is 'Hosts that have asked, are not listed, and that a group still admits: the latest 10,000.';

-- Whoever may read the history may read these too.
do $$
declare
  reader text;
begin
  for reader in select case grantee when 0 then 'public' else grantee::regrole::text end
    from pg_class, aclexplode(relacl) where oid = 'audit.changes'::regclass and privilege_type = 'SELECT'
  loop
    execute format('grant select on audit.groups, audit.group_members, audit.admitted_hosts to %s', reader);
  end loop;
end $$;
`;

const STILL_UNANSWERED = `not exists (select from nodes where certname = l.certname)
    and not exists (select from encapi_internal.lookups as later
      where later.result = 'admitted' and later.certname = l.certname and later.last_at > l.last_at)`;

const LOOKUPS = `
create or replace view audit.unknown_hosts as
  select certname, first_at as first_asked, last_at as last_asked from encapi_internal.lookups as l
  where result = 'unknown' and ${STILL_UNANSWERED};

create or replace view audit.fallback_hosts as
  select certname, first_at as first_asked, last_at as last_asked,
    (select last_at from encapi_internal.lookups where result = 'failed' and certname = l.certname) as last_failed
  from encapi_internal.lookups as l
  where result = 'fallback' and ${STILL_UNANSWERED};
comment on view audit.fallback_hosts is 'Hosts whose lookup was passed on to the old classifier, and that are still unseeded.';
comment on column audit.fallback_hosts.last_failed is 'When it last got 503 because the old classifier failed. Null if never.';
`;

/** The audit views of version 7. They are replaced in place, so grants and users' own views on them stay. */
export const auditViews = CLASSIFICATION + GROUPS + LOOKUPS;
