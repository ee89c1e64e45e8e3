import { factsSeenAt } from './facts.ts';
import { indexedGroups, matchingGroups } from './group-index.ts';

/** Most groups do not read facts, and so can never be undecided. */
const MAY_READ_FACTS = `record @? 'strict $.match.**.facts' or record @? 'strict $.match.**.trusted'`;

/** The groups of which it depends on facts whether a node with this row is in them. */
function dependingOnFacts(node: string): string {
  return `array(select name from on_facts where ((select encapi_internal.subject(${node})) @@ rule) is null order by name collate "C")`;
}

/** What core/classify gives a node, in SQL. A node, role or group is passed as its row in JSON, the groups lowest first. */
export const classification = `
-- A row of the history may be from before the column, as core/classify/earlier-nodes.ts describes.
create or replace function encapi_internal.send_class_params(node jsonb, role jsonb, groups jsonb[]) returns jsonb
language sql immutable as $$
  select coalesce(node -> 'send_class_params', (
    select case when coalesce(bool_and(is_sent), true) then 'true'
      else coalesce(jsonb_agg(key order by key collate "C") filter (where is_sent), 'false') end
    from (
      select key, node @> '{"verbatim": true}'
        or exists (select from unnest(groups || role) as layer where layer -> 'classes' -> key <> '{}') as is_sent
      from jsonb_each(node -> 'classes') where value <> '{}') as own))
$$;

-- A node's row from the history as it counted at that moment. One from before migration 8 has had its marks since then.
create or replace function encapi_internal.node_at(node jsonb, moment timestamptz) returns jsonb
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
  if node ? 'send_class_params' then
    return node;
  elsif moment < (select applied_at from encapi_internal.migrations where version = 8) then
    return node || '{"strict_addresses": true}';
  end if;
  return node || coalesce(
    (select fields from encapi_internal.marks where certname = node ->> 'certname'), '{"send_class_params": true}');
end $$;

-- The classes of a node, role or group in their order.
create or replace function encapi_internal.listed_classes(layer jsonb) returns text[]
language sql immutable as $$
  select array(
    select name from jsonb_object_keys(coalesce(layer -> 'classes', '{}')) as name
    order by (
      select min(place)
      from jsonb_array_elements_text(nullif(layer -> 'class_order', 'null')) with ordinality as stated (its, place)
      where its = name), name collate "C")
$$;

-- As statedClassOrder in core/classify/resolve.ts.
create or replace function encapi_internal.stated_order(node jsonb, role jsonb, groups jsonb[]) returns jsonb
language plpgsql immutable security definer set search_path = pg_catalog, pg_temp as $$
declare
  role_name text := node ->> 'role';
  of_role text[];
  joined text[];
  lists jsonb;
  next text;
begin
  if not exists (select from unnest(groups || role) as layer where jsonb_typeof(layer -> 'class_order') = 'array') then
    return node -> 'class_order';
  end if;
  of_role := encapi_internal.listed_classes(role);
  joined := encapi_internal.class_list(role_name, node -> 'classes', node -> 'class_order');
  if joined = audit.class_list(role_name, node -> 'classes') then
    joined := array_remove(array[role_name], null);
    if (role -> 'class_order') ? role_name and of_role[1] <> role_name then
      joined := '{}';
    end if;
  end if;
  select jsonb_agg(list order by priority desc, place desc) into lists from (
    select array_remove(encapi_internal.listed_classes(node - 'class_order'), role_name), 'infinity'::numeric, 0
    union all select of_role, 0, 0
    union all select array_remove(encapi_internal.listed_classes(layer), role_name), (layer -> 'priority')::numeric, place
      from unnest(groups) with ordinality as its (layer, place)
  ) as layers (list, priority, place);
  loop
    with remaining as (
      select name, list_place, row_number() over (partition by list_place order by place) as place
      from jsonb_array_elements(lists) with ordinality as each_list (list, list_place),
        jsonb_array_elements_text(list) with ordinality as each_name (name, place)
      where name <> all (joined))
    select coalesce(
      (select name from remaining group by name having max(place) = 1 order by name collate "C" limit 1),
      (select name from remaining order by list_place, place limit 1)) into next;
    exit when next is null;
    joined := joined || next;
  end loop;
  return to_jsonb(joined);
end $$;

create or replace view audit.classification as
  with ${indexedGroups('select to_jsonb(g) from encapi_internal.groups as g')},
  on_facts as materialized (select name, rule from groups where ${MAY_READ_FACTS})
  select n.certname, n.role, n.environment,
    encapi_internal.class_list(n.role, merged.classes, encapi_internal.stated_order(
      jsonb_build_object('role', n.role, 'classes', n.classes, 'class_order', n.class_order),
      jsonb_build_object('classes', coalesce(r.classes, '{}'), 'class_order', r.class_order), matching.groups)) as classes,
    case when n.role is null then '{}' else jsonb_build_object(n.role, '{}'::jsonb) end || merged.classes as class_parameters,
    merged.params as parameters,
    n.stack,
    encapi_internal.imposed_environment(to_jsonb(n)) as imposed_environment,
    n.verbatim, n.exact, r.exact as role_exact, n.send_class_params, n.enc_variables,
    ${factsSeenAt('n.certname')} as facts_seen_at,
    coalesce(m.undecided, ${dependingOnFacts('to_jsonb(n)')}) as undecided_groups,
    m.failure
  from nodes as n left join roles as r on r.name = n.role
  left join encapi_internal.memberships as m on m.certname = n.certname
  left join lateral (select ${matchingGroups('to_jsonb(n)', 'm.groups')} as groups offset 0) as matching on true
  left join lateral encapi_internal.merged(
    jsonb_build_object('params', n.params, 'classes', n.classes),
    case when r.name is not null then jsonb_build_object('params', r.default_params, 'classes', r.classes) end,
    matching.groups) as merged on true;
comment on column audit.classification.class_parameters is
  'Each class with its class parameters, also those that send_class_params keeps back.';
comment on column audit.classification.verbatim is 'Whether it keeps the order of its parameters, and testing is imposed on it.';
comment on column audit.classification.send_class_params is
  'Whether its own class parameters are sent by default: true, false, or the list of the classes whose parameters are.';
comment on column audit.classification.facts_seen_at is 'When the oldest of its last known facts was seen. Null if none is known.';
comment on column audit.classification.undecided_groups is
  'Groups that are left out because they depend on facts that are not known. It may list only the first 20.';
comment on column audit.classification.failure is 'Why a lookup without facts fails, if it does. The row is then not its answer.';
comment on column audit.classification.enc_variables is 'Whether encapi adds enc_role and enc_env to its parameters.';

-- BEGIN ATOMIC resolves the names now, so that the caller needs no right to encapi_internal.
create or replace function audit.classification_at(moment timestamptz) returns setof audit.classification
language sql stable begin atomic
  with ${indexedGroups("select record from encapi_internal.records_at('group', moment)")},
  on_facts as materialized (select name, rule from groups where ${MAY_READ_FACTS})
  select n.name, n.record ->> 'role', n.record ->> 'environment',
    encapi_internal.class_list(
      n.record ->> 'role', merged.classes, encapi_internal.stated_order(n.record, r.record, matching.groups)),
    case when n.record ->> 'role' is null then '{}' else jsonb_build_object(n.record ->> 'role', '{}'::jsonb) end
      || merged.classes,
    merged.params,
    n.record ->> 'stack',
    encapi_internal.imposed_environment(n.record),
    n.record @> '{"verbatim": true}', n.record ->> 'exact', r.record ->> 'exact',
    encapi_internal.send_class_params(marked, r.record, matching.groups),
    not n.record @> '{"enc_variables": false}',
    null::timestamptz, ${dependingOnFacts('marked')}, null::text
  from encapi_internal.records_at('node', moment) as n
  cross join lateral encapi_internal.node_at(n.record, moment) as marked
  left join lateral (
    select record from encapi_internal.records_at('role', moment) where name = n.record ->> 'role' limit 1) as r on true
  left join lateral (select ${matchingGroups('marked', "'{}'")} as groups offset 0) as matching on true
  left join lateral encapi_internal.merged(n.record, r.record, matching.groups) as merged on true;
end;

create or replace view audit.group_members as
  with rules as materialized (select name, encapi_internal.rule(match) as rule from encapi_internal.groups)
  select rules.name as group_name, n.name as certname, record ->> 'stack' as stack,
    case when (subject @@ rule) is null then ${factsSeenAt('n.name')} end as facts_seen_at
  from encapi_internal.records_at('node', 'infinity') as n left join encapi_internal.memberships as m on m.certname = n.name
  cross join lateral encapi_internal.subject(encapi_internal.node_at(record, 'infinity')) as subject
  join rules on coalesce(subject @@ rule, rules.name = any(m.groups));
comment on column audit.group_members.facts_seen_at is 'Set if it is a member by its last known facts: when the oldest was seen.';

create or replace view audit.groups as
  select name, description, priority, match, admit, params as parameters, classes, exact, stack, class_order
  from encapi_internal.groups;
comment on column audit.groups.class_order is 'The order of its classes. Null if they go by name.';
`;
