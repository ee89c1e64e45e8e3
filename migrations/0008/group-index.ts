// Finds the groups of a node in SQL without trying each rule, as core/match/rule-index.ts does.

/** No text is this long, so a prefix of this length is the whole text. */
const WHOLE_TEXT = 1_000_000_000;

export const groupIndex = `
-- With the cast, Postgres inlines it.
create or replace function encapi_internal.sortable(address inet) returns text
language sql immutable as $$ select family(address)::text || encode(substr(inet_send(address), 5), 'hex') $$;

-- A field that meets the condition has a text or an address with one of these prefixes. Null if it need not.
create or replace function encapi_internal.prefixes(field text, condition jsonb) returns jsonb
language plpgsql immutable as $$
declare
  prefixes jsonb := '[]';
  prefix text;
  length integer;
  subnet inet;
begin
  if jsonb_typeof(condition) = 'array' then
    for place in 0 .. jsonb_array_length(condition) - 1 loop
      prefixes := prefixes || encapi_internal.prefixes(field, condition -> place);
    end loop;
    return prefixes;
  elsif starts_with(field, 'addresses.') then
    subnet := encapi_internal.address(condition #>> '{}');
    length := 1 + masklen(subnet) / 4;
    prefix := encapi_internal.sortable(subnet);
  elsif jsonb_typeof(condition) = 'object' then
    return case when condition ? 'in_subnet'
      then encapi_internal.prefixes('addresses.' || substr(field, 8), condition -> 'in_subnet') end;
  else
    select case field when 'certname' then lower(text collate "C") else text end into prefix
      from encapi_internal.texts(condition) as text;
    length := coalesce(nullif(strpos(prefix, '*'), 0) - 1, ${WHOLE_TEXT});
  end if;
  return case when prefix is not null and length > 0
    then jsonb_build_array(jsonb_build_object('field', field, 'length', length, 'prefix', left(prefix, length))) end;
end $$;

-- The prefixes of one condition of a match. Parameters and certnames are taken to narrow more than the other fields.
create or replace function encapi_internal.required_prefixes(match jsonb) returns jsonb
language plpgsql immutable security definer set search_path = pg_catalog, pg_temp as $$
begin
  return coalesce(
    (select prefixes from jsonb_each(match -> 'params'), encapi_internal.prefixes('params.' || key, value) as prefixes
      where prefixes is not null limit 1),
    encapi_internal.prefixes('certname', match -> 'certname'), encapi_internal.prefixes('role', match -> 'role'),
    encapi_internal.prefixes('stack', match -> 'stack'), encapi_internal.prefixes('environment', match -> 'environment'));
end $$;

-- Each table has, for the prefixes of one length in one field, the places of the groups that require them.
create or replace function encapi_internal.candidates(subject jsonb, tables jsonb[]) returns integer[]
language plpgsql immutable as $$
declare
  its jsonb;
  texts jsonb;
  places integer[] := '{}';
begin
  foreach its in array coalesce(tables, '{}') loop
    texts := '[]' || coalesce(subject -> (its ->> 'field'), '[]');
    for place in 0 .. jsonb_array_length(texts) - 1 loop
      places := places || (its #>> array['places', left(texts ->> place, (its -> 'length')::integer)])::integer[];
    end loop;
  end loop;
  return places;
end $$;
`;

/** The start of a `with` clause. `records` is a query for each group's row in JSON. Places count from 1, the lowest first. */
export function indexedGroups(records: string): string {
  return `groups as materialized (
    select record ->> 'name' as name, record, encapi_internal.rule(record -> 'match') as rule,
      encapi_internal.required_prefixes(record -> 'match') as required,
      row_number() over (order by (record -> 'priority')::integer, record ->> 'name' collate "C" desc)::integer as place
    from (${records}) as stored (record)),
  always_tried as materialized (select place, name, rule from groups where required is null),
  group_index as materialized (
    select array_agg(rule order by place) as rules, jsonb_agg(record order by place) as records, (
      select array_agg(jsonb_build_object('field', field, 'length', length, 'places', places)) from (
        select field, length, jsonb_object_agg(prefix, places) as places from (
          select field, length, prefix, array_agg(place)::text as places
          from groups, jsonb_to_recordset(required) as (field text, length integer, prefix text)
          group by field, length, prefix) as prefixes
        group by field, length) as tables) as tables
    from groups)`;
}

/** The rows of the groups that a node with this row is in, the lowest first. `byFacts` names those that it is in by its facts. */
export function matchingGroups(node: string, byFacts: string): string {
  const record = '(select records from group_index) -> (place - 1)';
  return `case when not exists (select from groups) then '{}' else array(
      select ${record} from (select encapi_internal.subject(${node}) as subject offset 0) as own, lateral (
        select place from always_tried where coalesce(subject @@ rule, name = any(${byFacts}))
        union select place from unnest(encapi_internal.candidates(subject, (select tables from group_index))) as place
        where coalesce(subject @@ (select rules from group_index)[place], ${record} ->> 'name' = any(${byFacts}))) as holding
      order by place) end`;
}
