export const GROUPS_VERSION = 6;

/**
 * The table of groups and its audit views. This runs in the transaction that stores the first group, and not at start-up,
 * because a backup from before cannot be restored over objects that it does not know.
 */
export const groups = `
-- What is left after such a restore that went on past its errors.
drop table if exists encapi_additions.groups cascade;

create table encapi_additions.groups (
  name text primary key,
  description text not null default '',
  match jsonb not null constraint match_is_valid check (
    jsonb_typeof(match) = 'object' and not match @? 'strict $.**{64}' and encapi_internal.has_exact_numbers(match)
    and encapi_additions.rule(match) is not null),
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
call encapi_internal.keep_history('encapi_additions.groups', 'group', 'name');

create view audit.groups as
  select name, description, priority, match, admit, params as parameters, classes, exact, stack from encapi_additions.groups;
comment on view audit.groups is 'Each group as it is declared.';
comment on column audit.groups.priority is 'The higher wins. A role has 0.';
comment on column audit.groups.admit is 'The role and environment of hosts that match and are not listed. Null if it admits none.';
comment on column audit.groups.exact is 'The order and types that JSON cannot hold, as YAML.';

create view audit.group_members as
  with rules as materialized (select name, encapi_additions.rule(match) as rule from encapi_additions.groups)
  select name as group_name, certname, stack
  from nodes as n cross join lateral encapi_additions.subject(to_jsonb(n)) as subject join rules on subject @@ rule;
comment on view audit.group_members is 'One row for each group and each node that it matches. The stack is that of the node.';

create view audit.admitted_hosts as
  with rules as materialized (
    select name, priority, admit, encapi_additions.rule(match) as rule,
      admit || jsonb_strip_nulls(jsonb_build_object('stack', stack)) as subject
    from encapi_additions.groups where admit is not null)
  select certname, name as group_name, admit ->> 'role' as role, admit ->> 'environment' as environment,
    first_at as first_asked, last_at as last_asked
  from encapi_internal.lookups as l, lateral (
    select name, admit from rules where (subject || jsonb_build_object('certname', l.certname)) @@ rule
    order by priority desc, name collate "C" limit 1) as admitting
  where result = 'admitted' and not exists (select from nodes where certname = l.certname);
comment on view audit.admitted_hosts is 'Hosts that have asked, are not listed, and that a group still admits: the latest 10,000.';

-- Whoever may read the audit schema may read these too.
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

insert into encapi_internal.migrations (version) values (${GROUPS_VERSION});
`;
