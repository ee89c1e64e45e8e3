/** Reads the addresses of a parameter in SQL, as core/match/address-text.ts does. */
export const addresses = String.raw`
alter table nodes add column strict_addresses boolean not null default false;

create or replace function encapi_internal.unpadded(given text) returns text
language sql immutable as $$
  select case when strpos(given, ':') > 0 then given
    else regexp_replace(given, '\m(?:00?([0-9])|0([1-9][89]|[89][0-9]))\M', '\1\2', 'g') end
$$;

create or replace function encapi_internal.is_netmask(address inet) returns boolean
language sql immutable as $$
  select case when family(address) = 4
    then ('255.255.255.255' - address) & ('255.255.255.255' - address + 1) = 0 else false end
$$;

-- Null unless every word is an address or a netmask.
create or replace function encapi_internal.addresses_of_item(item text) returns inet[]
language plpgsql immutable as $$
declare
  addresses inet[] := '{}';
  word text;
  parts text[];
  plain text;
  address inet;
begin
  foreach word in array array_remove(regexp_split_to_array(item, '[ \t\u00a0]+'), '') loop
    parts := regexp_match(word, '^([0-9a-fA-F:.]+)(?:%[0-9a-zA-Z_.-]+)?(?:/([0-9.]+))?$');
    plain := encapi_internal.unpadded(parts[1]);
    if strpos(parts[2], '.') > 0 and strpos(plain, ':') = 0 then
      if not encapi_internal.is_netmask(encapi_internal.address(encapi_internal.unpadded(parts[2]))) then
        return null;
      end if;
    elsif parts[2] is not null then
      plain := plain || '/' || parts[2];
    end if;
    address := case when plain is not null then encapi_internal.address(plain) end;
    if address is null then
      return null;
    elsif addresses = '{}' or not starts_with(plain, '255.') then
      addresses := addresses || address;
    elsif not encapi_internal.is_netmask(address) then
      return null;
    end if;
  end loop;
  return addresses;
end $$;

create or replace function encapi_internal.addresses(given text, is_strict boolean) returns inet[]
language plpgsql immutable as $$
declare
  address inet := encapi_internal.address(given);
begin
  if address is not null or is_strict then
    return array_remove(array[address], null);
  end if;
  return array(select unnest(encapi_internal.addresses_of_item(item)) from regexp_split_to_table(given, '[,;\r\n]') as item);
end $$;

create or replace function encapi_internal.subject(node jsonb) returns jsonb
language plpgsql immutable security definer set search_path = pg_catalog, pg_temp as $$
declare
  environment text := case when node -> 'override_environment' = node -> 'environment'
    then coalesce(node ->> 'previous_environment', node ->> 'environment') else node ->> 'environment' end;
  subject jsonb := jsonb_strip_nulls(jsonb_build_object(
    'certname', lower((node ->> 'certname') collate "C"), 'role', node -> 'role', 'stack', node -> 'stack',
    'environment', case when environment <> 'testing' or not node @> '{"verbatim": true, "no_environment": true}'
      then environment end));
  is_strict boolean := node @> '{"strict_addresses": true}';
begin
  return subject || coalesce((
    select jsonb_object_agg('params.' || key, texts) || jsonb_object_agg('addresses.' || key, addresses)
    from (
      select key, jsonb_agg(text) filter (where coalesce(place, 1) = 1) as texts,
        coalesce(jsonb_agg(encapi_internal.sortable(address)) filter (where address is not null), '[]') as addresses
      from jsonb_each(node -> 'params') cross join encapi_internal.texts(value) as text
      left join lateral unnest(case when text ~ '[0-9]\.[0-9]+\.[0-9]|:[0-9a-fA-F]*:' then encapi_internal.addresses(text, is_strict) end)
        with ordinality as parsed (address, place) on true
      group by key) as params), '{}');
end $$;
`;

/** Before version 8, a text had an address only if all of it was one. Marks that depend on groups must come after this one. */
export const markStrictAddresses = `
  with rules as materialized (
    select encapi_internal.rule(match) as rule from encapi_internal.groups where match @? 'strict $.**.in_subnet'),
  readings as materialized (
    select certname, encapi_internal.subject(to_jsonb(n)) as later,
      encapi_internal.subject(to_jsonb(n) || '{"strict_addresses": true}') as earlier
    from nodes as n where exists (select from rules))
  update nodes set strict_addresses = true where certname in (select certname from readings
    where case when later <> earlier then exists (select from rules where (later @@ rule) <> (earlier @@ rule)) end);`;
