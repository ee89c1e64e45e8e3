/**
 * The tables of version 7. It starts from version 4, 5 or 6. Any of them may have some of these columns and tables
 * already, the tables in the schema `encapi_additions`.
 */
export const tables = `
-- A backup that is restored over a later schema leaves the tables that it does not know, and their rows are not its own.
drop table if exists encapi_internal.groups, encapi_internal.last_applies, encapi_internal.periods cascade;
do $$ begin
  if not exists (select from encapi_internal.migrations where version = 6) then
    drop table if exists encapi_additions.groups cascade;
  end if;
  if not exists (select from pg_attribute where attrelid = 'audit.fallback_hosts'::regclass and attname = 'last_failed') then
    drop table if exists encapi_additions.periods;
  end if;
end $$;
alter table if exists encapi_additions.groups set schema encapi_internal;
alter table if exists encapi_additions.last_applies set schema encapi_internal;
alter table if exists encapi_additions.periods set schema encapi_internal;

-- A replica cannot walk values that are nested too deep. NOT VALID leaves existing rows alone.
alter table nodes
  alter column role drop not null,
  add column if not exists class_order jsonb constraint class_order_is_a_list_of_names check (
    jsonb_typeof(class_order) = 'array' and not class_order @? 'strict $[*] ? (@.type() != "string")'),
  add column if not exists verbatim boolean not null default false,
  add column if not exists no_environment boolean not null default false,
  add column if not exists exact text,
  drop constraint if exists values_are_not_nested_too_deep,
  add constraint values_are_not_nested_too_deep check (
    not params @? 'strict $.**{256}' and not classes @? 'strict $.**{256}') not valid,
  drop constraint if exists timed_override_has_a_way_back,
  add constraint timed_override_has_a_way_back check (
    override_until is null or override_environment is distinct from environment or previous_environment is not null) not valid;
alter table roles
  add column if not exists exact text,
  add column if not exists classes jsonb not null default '{}' constraint classes_are_a_map_of_maps_with_exact_numbers check (
    classes = '{}' or (jsonb_typeof(classes) = 'object' and not classes @? 'strict $.* ? (@.type() != "object")'
      and not classes @? 'strict $.**{256}' and encapi_internal.has_exact_numbers(classes))),
  drop constraint if exists default_params_are_not_nested_too_deep,
  add constraint default_params_are_not_nested_too_deep check (not default_params @? 'strict $.**{256}') not valid;
alter table encapi_internal.lookups drop constraint lookups_result_check, add constraint lookups_result_check
  check (result in ('known', 'unknown', 'fallback', 'admitted', 'failed')) not valid;

create table if not exists encapi_internal.groups (
  name text primary key,
  description text not null default '',
  match jsonb not null,
  priority integer not null default 10,
  admit jsonb constraint admit_has_a_certname_to_match_and_only_a_role_and_an_environment check (
    admit is null or (jsonb_typeof(admit) = 'object' and match ? 'certname' and admit - '{role,environment}'::text[] = '{}'
      and not admit @? 'strict $.* ? (@.type() != "string" || @ == "")')),
  params jsonb not null default '{}' constraint params_are_a_map_with_exact_numbers check (
    jsonb_typeof(params) = 'object' and not params @? 'strict $.**{256}' and encapi_internal.has_exact_numbers(params)),
  classes jsonb not null default '{}' constraint classes_are_a_map_of_maps_with_exact_numbers check (
    jsonb_typeof(classes) = 'object' and not classes @? 'strict $.* ? (@.type() != "object")'
    and not classes @? 'strict $.**{256}' and encapi_internal.has_exact_numbers(classes)),
  exact text,
  stack text,
  created_at timestamptz not null default now(),
  updated_at timestamptz not null default now()
);
alter table encapi_internal.groups drop constraint if exists match_is_valid, add constraint match_is_valid check (
  jsonb_typeof(match) = 'object' and not match @? 'strict $.**{64}' and encapi_internal.has_exact_numbers(match)
  and encapi_internal.rule(match) is not null);
do $$ begin
  if not exists (select from encapi_internal.migrations where version = 6) then
    call encapi_internal.keep_history('encapi_internal.groups', 'group', 'name');
  end if;
end $$;

create table if not exists encapi_internal.last_applies (
  stack text primary key,
  at timestamptz not null,
  actor text not null,
  -- The environments that the apply listed.
  environments text[] not null,
  -- Only the commits of tofu set the columns below.
  holder text,
  basis text,
  sensitive text[] not null default '{}',
  -- A restore gives the row another xmin, and leaves this as it was.
  xid xid8
);
create table if not exists encapi_internal.periods (
  name text primary key,
  since timestamptz not null,
  until timestamptz not null
);
create index if not exists last_applies_holder on encapi_internal.last_applies (holder);
create index if not exists changes_of_groups on encapi_internal.changes (name, id) where kind = 'group';
create index if not exists changes_that_delete on encapi_internal.changes (kind, name) where action = 'delete';

-- A running replica from before version 5 never reads the version. It stops following once this trigger has another name.
drop trigger if exists history_of_truncate on statuses;
alter trigger encapi_truncate on statuses rename to history_of_truncate;
alter table statuses enable always trigger history_of_truncate;
`;

/** Runs last, when no view needs the old functions any more. It fails rather than drop a table that is not encapi's. */
export const withoutOldSchema = `
do $$
declare
  old regprocedure;
begin
  for old in select oid from pg_proc where pronamespace = to_regnamespace('encapi_additions') loop
    execute format('drop function %s cascade', old);
  end loop;
end $$;
drop schema if exists encapi_additions;
`;
