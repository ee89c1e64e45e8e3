/**
 * Exact values, nodes without a role, a stated order of classes and verbatim delivery. Release 0.1.0 would serve any
 * of these wrongly, so the first row that has one raises the schema version to 5, after which that release does not start.
 */
export const exactValues = {
  isApplied: `select exists (
    select from pg_attribute where attrelid = 'nodes'::regclass and attname = 'exact' and not attisdropped)`,
  statements: `
alter table nodes
  alter column role drop not null,
  add column class_order jsonb constraint class_order_is_a_list_of_names check (
    jsonb_typeof(class_order) = 'array' and not class_order @? 'strict $[*] ? (@.type() != "string")'),
  add column verbatim boolean not null default false,
  add column no_environment boolean not null default false,
  add column exact text;
alter table roles add column if not exists exact text;

-- Restoring a backup of 0.1.0 drops the schemas that it knows, and fails if they hold anything that it does not.
create schema if not exists encapi_additions;
grant usage on schema encapi_additions to public;

-- The lock is the one under which a replica checks the version as it starts.
create or replace function encapi_additions.require_version_5() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  replicas text;
begin
  if exists (select from encapi_internal.migrations where version >= 5) then
    return new;
  end if;
  perform pg_advisory_xact_lock(-7124093699699113719);
  perform pg_stat_clear_snapshot();
  select string_agg(distinct application_name || coalesce(' from ' || host(client_addr), ''), ', ') into replicas
    from pg_stat_activity where datname = current_database() and application_name ~ '^encapi:[0-9]+$';
  if replicas is not null then
    raise exception using errcode = 'EN005', message = format(
      '%s %s needs schema version 5, for exact values, no role, a stated order of classes or verbatim delivery. '
      'A replica of encapi 0.1.0 would serve it wrongly, and is still connected (%s); upgrade or stop it first',
      tg_argv[0], to_jsonb(new) ->> tg_argv[1], replicas);
  end if;
  insert into encapi_internal.migrations (version) values (5) on conflict do nothing;
  return new;
end $$;
revoke execute on function encapi_additions.require_version_5 from public;
create or replace trigger require_version_5 before insert or update on nodes for each row
  when (new.role is null or new.class_order is not null or new.verbatim or new.exact is not null)
  execute function encapi_additions.require_version_5('node', 'certname');
create or replace trigger require_version_5 before insert or update on roles for each row
  when (new.exact is not null) execute function encapi_additions.require_version_5('role', 'name');
alter table nodes enable always trigger require_version_5;
alter table roles enable always trigger require_version_5;

create or replace function audit.class_list(role text, classes jsonb) returns text[]
language sql immutable as $$
  select array_remove(array[role], null)
    || array(select name from jsonb_object_keys(classes) as name where name is distinct from role order by name collate "C")
$$;

create or replace function encapi_additions.class_list(role text, classes jsonb, class_order jsonb) returns text[]
language sql immutable as $$
  select case when jsonb_typeof(class_order) = 'array' then array(
    select name from unnest(audit.class_list(role, classes)) with ordinality as by_name (name, place)
    order by coalesce(
      (select min(stated.place) from jsonb_array_elements_text(class_order) with ordinality as stated (name, place)
        where stated.name = by_name.name),
      case when name = role then 0 end), place)
  else audit.class_list(role, classes) end
$$;
comment on function encapi_additions.class_list is 'As audit.class_list, for a node that may state the order.';

create or replace function encapi_additions.imposed_environment(node jsonb) returns text
language sql immutable as $$
  select node ->> 'environment' where node ->> 'environment' <> 'testing'
    or (node @> '{"verbatim": true, "no_environment": false}'
      and (node ->> 'override_environment' is distinct from 'testing'
        or coalesce(node ->> 'previous_environment', 'testing') = 'testing'))
$$;
comment on function encapi_additions.imposed_environment is 'The environment that Puppet is told to use, for a row of nodes as JSON.';

create or replace view audit.classification as
  select n.certname, n.role, n.environment,
    encapi_additions.class_list(n.role, n.classes, n.class_order) as classes,
    case when n.role is null then '{}' else jsonb_build_object(n.role, '{}'::jsonb) end || n.classes as class_parameters,
    coalesce(r.default_params, '{}') || n.params as parameters,
    n.stack,
    encapi_additions.imposed_environment(to_jsonb(n)) as imposed_environment,
    n.verbatim, n.exact, r.exact as role_exact
  from nodes as n left join roles as r on r.name = n.role;
comment on column audit.classification.role is 'Its main class, if it has one.';
comment on column audit.classification.environment is 'Where it is. See imposed_environment for testing.';
comment on column audit.classification.classes is 'In the order in which they are served.';
comment on column audit.classification.imposed_environment is 'What Puppet is told to use. Null where the agent chooses.';
comment on column audit.classification.verbatim is 'Whether class parameters are sent whatever the compiler asks for.';
comment on column audit.classification.exact is
  'The order and types that JSON cannot hold, as YAML. A parameter counts only while its plain form equals the JSON.';
comment on column audit.classification.role_exact is 'The same for the defaults of its role.';

create or replace function audit.classification_at(moment timestamptz) returns setof audit.classification
language sql stable as $$
  select n.name, n.after ->> 'role', n.after ->> 'environment',
    encapi_additions.class_list(n.after ->> 'role', n.after -> 'classes', n.after -> 'class_order'),
    case when n.after ->> 'role' is null then '{}' else jsonb_build_object(n.after ->> 'role', '{}'::jsonb) end
      || (n.after -> 'classes'),
    coalesce(r.after -> 'default_params', '{}') || (n.after -> 'params'),
    n.after ->> 'stack',
    encapi_additions.imposed_environment(n.after),
    n.after @> '{"verbatim": true}', n.after ->> 'exact', r.after ->> 'exact'
  from (select distinct on (name) name, after from audit.changes
    where kind = 'node' and at <= moment order by name, id desc) as n
  left join lateral (select after from audit.changes
    where kind = 'role' and name = n.after ->> 'role' and at <= moment and after is not null
    order by id desc limit 1) as r on true
  where n.after is not null
$$;
`,
};
