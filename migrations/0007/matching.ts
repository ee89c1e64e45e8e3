/**
 * Matches groups to nodes in SQL, as core/match does. Auditors cannot name anything in `encapi_internal`, so a function
 * that a view calls, and that calls others by name, runs as its owner.
 */
export const matching = String.raw`
create or replace function encapi_internal.texts(value jsonb) returns setof text
language sql immutable as $$
  select case jsonb_typeof(item) when 'number' then trim_scale(item::numeric)::text else item #>> '{}' end
  from jsonb_array_elements(case jsonb_typeof(value) when 'array' then value else jsonb_build_array(value) end) as item
  where case jsonb_typeof(item)
    when 'number' then item::numeric = 0 or (abs(item::numeric) >= 1e-6 and abs(item::numeric) < 1e21)
    else jsonb_typeof(item) in ('string', 'boolean') end
$$;
comment on function encapi_internal.texts is 'What a match compares of a value.';

-- A cast would fail on other text, and would take some that encapi does not.
create or replace function encapi_internal.address(given text) returns inet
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

create or replace function encapi_internal.sortable(address inet) returns text
language sql immutable as $$ select family(address) || encode(substr(inet_send(address), 5), 'hex') $$;

create or replace function encapi_internal.subject(node jsonb) returns jsonb
language plpgsql immutable security definer set search_path = pg_catalog, pg_temp as $$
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
        coalesce(jsonb_agg(encapi_internal.sortable(address)) filter (where address is not null), '[]') as addresses
      from jsonb_each(node -> 'params'), encapi_internal.texts(value) as text,
        lateral (select case when text ~ '^[0-9a-fA-F]*[.:]' then encapi_internal.address(text) end offset 0) as parsed (address)
      group by key) as params), '{}');
end $$;
comment on function encapi_internal.subject is 'What a match sees of a row of nodes.';

-- A part is 'match', the name of a field, or 'addresses.NAME' for what lies under in_subnet.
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

create or replace function encapi_internal.rule(match jsonb) returns jsonpath
language sql immutable security definer set search_path = pg_catalog, pg_temp as $$
  select encapi_internal.predicate('match', match)::jsonpath
$$;
comment on function encapi_internal.rule is 'The match of a group, as a predicate of a subject. It fails on one that is not valid.';
`;
