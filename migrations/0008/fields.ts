/** The columns of version 8. An existing row gets the default, which is how it has been served. */
export const columns = `
alter table nodes
  add column send_class_params jsonb not null default 'true' constraint send_class_params_is_a_boolean_or_a_list_of_names check (
    jsonb_typeof(send_class_params) = 'boolean' or (jsonb_typeof(send_class_params) = 'array'
      and not send_class_params @? 'strict $[*] ? (@.type() != "string")')),
  add column enc_variables boolean not null default true;
-- It accepts the same rows as before. The path test spares most of them the call, as it does for params.
alter table nodes drop constraint classes_are_a_map_of_maps_with_exact_numbers,
  add constraint classes_are_a_map_of_maps_with_exact_numbers check (
    classes = '{}' or (jsonb_typeof(classes) = 'object'
      and not classes @? 'strict $.* ? (@.type() != "object")'
      and (not classes @? 'strict $.** ? (@.type() == "number" && (@.abs() > 1e15 || @.floor() != @))'
        or encapi_internal.has_exact_numbers(classes))));
alter table roles add column class_order jsonb constraint class_order_is_a_list_of_names check (
  jsonb_typeof(class_order) = 'array' and not class_order @? 'strict $[*] ? (@.type() != "string")');
alter table encapi_internal.groups add column class_order jsonb constraint class_order_is_a_list_of_names check (
  jsonb_typeof(class_order) = 'array' and not class_order @? 'strict $[*] ? (@.type() != "string")');
alter table encapi_internal.groups drop constraint admit_has_a_certname_to_match_and_only_a_role_and_an_environment,
  add constraint admit_has_a_certificate_to_match_and_only_known_fields check (
    admit is null or (jsonb_typeof(admit) = 'object' and match ?| '{certname,trusted,any}'
      and admit - '{role,environment,enc_variables}'::text[] = '{}' and coalesce(admit -> 'enc_variables', 'false') = 'false'
      and not admit - 'enc_variables' @? 'strict $.* ? (@.type() != "string" || @ == "")'));

drop table if exists encapi_internal.marks;
create table encapi_internal.marks (certname text primary key, fields jsonb not null);
comment on table encapi_internal.marks is 'What migration 8 set on nodes. Their earlier rows in the history do not say so.';
`;

/**
 * Runs `statements`, which mark nodes so that they are served as before. No answer changes, so the history gets no entry.
 * Constraints that adopted rows were never checked against would refuse an update of such a row, so they are set aside.
 */
export function marking(statements: string): string {
  return `
alter table nodes disable trigger encapi_update;
do $marking$
declare
  dropping text;
  adding text;
begin
  select string_agg(format('drop constraint %I', conname), ', '),
      string_agg(format('add constraint %I %s', conname, pg_get_constraintdef(oid)), ', ')
    into dropping, adding from pg_constraint where conrelid = 'nodes'::regclass and contype = 'c' and not convalidated;
  if dropping is not null then execute 'alter table nodes ' || dropping; end if;
  ${statements}
  if adding is not null then execute 'alter table nodes ' || adding; end if;
end $marking$;
insert into encapi_internal.marks
  select certname, jsonb_build_object('send_class_params', send_class_params, 'strict_addresses', strict_addresses)
  from nodes where send_class_params <> 'true' or strict_addresses;
alter table nodes enable always trigger encapi_update;
`;
}

/** Before version 8, a node's own class parameters were not sent by default. */
export const markUnsentClassParameters = `
  with groups as materialized (
    select encapi_internal.rule(match) as rule, to_jsonb(g) as record from encapi_internal.groups as g
    where classes @? 'strict $.*.*'),
  marks as materialized (
    select certname, encapi_internal.send_class_params(to_jsonb(n) - 'send_class_params', to_jsonb(r),
      array(select record from groups where (select encapi_internal.subject(to_jsonb(n))) @@ rule)) as value
    from nodes as n left join roles as r on r.name = n.role where not n.verbatim and n.classes @? 'strict $.*.*')
  update nodes set send_class_params = value from marks where marks.certname = nodes.certname and value <> 'true';`;
