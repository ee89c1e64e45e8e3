-- The schema after all migrations, as pg_dump 15 prints it. `npm run schema` writes this file.

CREATE SCHEMA audit;

COMMENT ON SCHEMA audit IS 'Read-only, stable views of encapi for auditors.';

CREATE SCHEMA encapi_internal;

CREATE FUNCTION audit.class_list(role text, classes jsonb) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    AS $$
  select array_remove(array[role], null)
    || array(select name from jsonb_object_keys(classes) as name where name is distinct from role order by name collate "C")
$$;

COMMENT ON FUNCTION audit.class_list(role text, classes jsonb) IS 'The classes of a node in the order in which they are served.';

CREATE FUNCTION encapi_internal.candidates(subject jsonb, tables jsonb[]) RETURNS integer[]
    LANGUAGE plpgsql IMMUTABLE
    AS $$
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

CREATE FUNCTION encapi_internal.class_list(role text, classes jsonb, class_order jsonb) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    AS $$
  select case when jsonb_typeof(class_order) = 'array' then array(
    select name from unnest(audit.class_list(role, classes)) with ordinality as by_name (name, place)
    order by coalesce(
      (select min(stated.place) from jsonb_array_elements_text(class_order) with ordinality as stated (name, place)
        where stated.name = by_name.name),
      case when name = role then 0 end), place)
  else audit.class_list(role, classes) end
$$;

CREATE FUNCTION encapi_internal.has_exact_numbers(document jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    SET extra_float_digits TO '1'
    AS $_$
  select not exists (
    select from jsonb_path_query(document, 'strict $.** ? (@.type() == "number")') as found (number)
    where number::numeric not in (
      number::float8::text::numeric,
      number::float8::numeric,
      to_char(number::float8, '9.999999999999999EEEE')::numeric))
$_$;

CREATE FUNCTION encapi_internal.imposed_environment(node jsonb) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
  select node ->> 'environment' where node ->> 'environment' <> 'testing'
    or (node @> '{"verbatim": true, "no_environment": false}'
      and (node ->> 'override_environment' is distinct from 'testing'
        or coalesce(node ->> 'previous_environment', 'testing') = 'testing'))
$$;

CREATE FUNCTION encapi_internal.merged(node jsonb, role jsonb, groups jsonb[], OUT params jsonb, OUT classes jsonb) RETURNS record
    LANGUAGE plpgsql IMMUTABLE
    AS $$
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

CREATE FUNCTION encapi_internal.node_at(node jsonb, moment timestamp with time zone) RETURNS jsonb
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
begin
  if node ? 'send_class_params' then
    return node;
  elsif moment < (select applied_at from encapi_internal.migrations where version = 8) then
    return node || '{"strict_addresses": true}';
  end if;
  return node || coalesce(
    (select fields from encapi_internal.marks where certname = node ->> 'certname'), '{"send_class_params": true}');
end $$;

CREATE FUNCTION encapi_internal.records_at(of_kind text, moment timestamp with time zone) RETURNS TABLE(name text, record jsonb)
    LANGUAGE sql STABLE
    AS $$
  select * from (select distinct on (name) name, after from audit.changes
    where kind = of_kind and at <= moment order by name, id desc) as latest
  where after is not null
$$;

CREATE FUNCTION encapi_internal.required_prefixes(match jsonb) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
begin
  return coalesce(
    (select prefixes from jsonb_each(match -> 'params'), encapi_internal.prefixes('params.' || key, value) as prefixes
      where prefixes is not null limit 1),
    encapi_internal.prefixes('certname', match -> 'certname'), encapi_internal.prefixes('role', match -> 'role'),
    encapi_internal.prefixes('stack', match -> 'stack'), encapi_internal.prefixes('environment', match -> 'environment'));
end $$;

CREATE FUNCTION encapi_internal.rule(match jsonb) RETURNS jsonpath
    LANGUAGE sql IMMUTABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
  select encapi_internal.predicate('match', match)::jsonpath
$$;

COMMENT ON FUNCTION encapi_internal.rule(match jsonb) IS 'The match of a group, as a predicate of a subject. It fails on one that is not valid.';

CREATE FUNCTION encapi_internal.send_class_params(node jsonb, role jsonb, groups jsonb[]) RETURNS jsonb
    LANGUAGE sql IMMUTABLE
    AS $$
  select coalesce(node -> 'send_class_params', (
    select case when coalesce(bool_and(is_sent), true) then 'true'
      else coalesce(jsonb_agg(key order by key collate "C") filter (where is_sent), 'false') end
    from (
      select key, node @> '{"verbatim": true}'
        or exists (select from unnest(groups || role) as layer where layer -> 'classes' -> key <> '{}') as is_sent
      from jsonb_each(node -> 'classes') where value <> '{}') as own))
$$;

CREATE FUNCTION encapi_internal.stated_order(node jsonb, role jsonb, groups jsonb[]) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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

CREATE FUNCTION encapi_internal.subject(node jsonb) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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

COMMENT ON FUNCTION encapi_internal.subject(node jsonb) IS 'What a match sees of a row of nodes.';

CREATE TABLE encapi_internal.facts (
    certname text NOT NULL,
    known jsonb NOT NULL,
    seen jsonb NOT NULL,
    moves jsonb DEFAULT '[]'::jsonb NOT NULL,
    imported_at timestamp with time zone,
    version bigint NOT NULL
);

COMMENT ON TABLE encapi_internal.facts IS 'The last known values of the paths that rules read.';

CREATE TABLE encapi_internal.groups (
    name text NOT NULL,
    description text DEFAULT ''::text NOT NULL,
    match jsonb NOT NULL,
    priority integer DEFAULT 10 NOT NULL,
    admit jsonb,
    params jsonb DEFAULT '{}'::jsonb NOT NULL,
    classes jsonb DEFAULT '{}'::jsonb NOT NULL,
    exact text,
    stack text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    class_order jsonb,
    not_secret jsonb,
    CONSTRAINT admit_has_a_certificate_to_match_and_only_known_fields CHECK (((admit IS NULL) OR ((jsonb_typeof(admit) = 'object'::text) AND (match ?| '{certname,trusted,any}'::text[]) AND ((admit - '{role,environment,enc_variables}'::text[]) = '{}'::jsonb) AND (COALESCE((admit -> 'enc_variables'::text), 'false'::jsonb) = 'false'::jsonb) AND (NOT ((admit - 'enc_variables'::text) @? 'strict $.*?(@.type() != "string" || @ == "")'::jsonpath))))),
    CONSTRAINT class_order_is_a_list_of_names CHECK (((jsonb_typeof(class_order) = 'array'::text) AND (NOT (class_order @? 'strict $[*]?(@.type() != "string")'::jsonpath)))),
    CONSTRAINT classes_are_a_map_of_maps_with_exact_numbers CHECK (((jsonb_typeof(classes) = 'object'::text) AND (NOT (classes @? 'strict $.*?(@.type() != "object")'::jsonpath)) AND (NOT (classes @? 'strict $.**{256}'::jsonpath)) AND encapi_internal.has_exact_numbers(classes))),
    CONSTRAINT match_is_valid CHECK (((jsonb_typeof(match) = 'object'::text) AND (NOT (match @? 'strict $.**{64}'::jsonpath)) AND encapi_internal.has_exact_numbers(match) AND (encapi_internal.rule(match) IS NOT NULL))),
    CONSTRAINT not_secret_is_a_list_of_names CHECK (((jsonb_typeof(not_secret) = 'array'::text) AND (NOT (not_secret @? 'strict $[*]?(@.type() != "string")'::jsonpath)))),
    CONSTRAINT params_are_a_map_with_exact_numbers CHECK (((jsonb_typeof(params) = 'object'::text) AND (NOT (params @? 'strict $.**{256}'::jsonpath)) AND encapi_internal.has_exact_numbers(params)))
);

CREATE TABLE encapi_internal.memberships (
    certname text NOT NULL,
    groups text[] NOT NULL,
    undecided text[] NOT NULL,
    admitted_by text,
    failure text
);

COMMENT ON TABLE encapi_internal.memberships IS 'The groups on facts that each host is in by its last known facts.';

CREATE TABLE encapi_internal.memberships_state (
    is_the_row boolean DEFAULT true NOT NULL,
    revision bigint NOT NULL,
    fields text[] NOT NULL,
    CONSTRAINT memberships_state_is_the_row_check CHECK (is_the_row)
);

CREATE TABLE public.nodes (
    certname text NOT NULL,
    role text,
    environment text NOT NULL,
    params jsonb DEFAULT '{}'::jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    previous_environment text,
    classes jsonb DEFAULT '{}'::jsonb NOT NULL,
    stack text,
    override_environment text,
    override_until timestamp with time zone,
    override_reason text,
    class_order jsonb,
    verbatim boolean DEFAULT false NOT NULL,
    no_environment boolean DEFAULT false NOT NULL,
    exact text,
    send_class_params jsonb DEFAULT 'true'::jsonb NOT NULL,
    enc_variables boolean DEFAULT true NOT NULL,
    not_secret jsonb,
    strict_addresses boolean DEFAULT false NOT NULL,
    CONSTRAINT class_order_is_a_list_of_names CHECK (((jsonb_typeof(class_order) = 'array'::text) AND (NOT (class_order @? 'strict $[*]?(@.type() != "string")'::jsonpath)))),
    CONSTRAINT classes_are_a_map_of_maps_with_exact_numbers CHECK (((classes = '{}'::jsonb) OR ((jsonb_typeof(classes) = 'object'::text) AND (NOT (classes @? 'strict $.*?(@.type() != "object")'::jsonpath)) AND ((NOT (classes @? 'strict $.**?(@.type() == "number" && (@.abs() > 1000000000000000 || @.floor() != @))'::jsonpath)) OR encapi_internal.has_exact_numbers(classes))))),
    CONSTRAINT not_secret_is_a_list_of_names CHECK (((jsonb_typeof(not_secret) = 'array'::text) AND (NOT (not_secret @? 'strict $[*]?(@.type() != "string")'::jsonpath)))),
    CONSTRAINT send_class_params_is_a_boolean_or_a_list_of_names CHECK (((jsonb_typeof(send_class_params) = 'boolean'::text) OR ((jsonb_typeof(send_class_params) = 'array'::text) AND (NOT (send_class_params @? 'strict $[*]?(@.type() != "string")'::jsonpath)))))
);

CREATE TABLE public.roles (
    name text NOT NULL,
    description text DEFAULT ''::text NOT NULL,
    default_params jsonb DEFAULT '{}'::jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    stack text,
    exact text,
    classes jsonb DEFAULT '{}'::jsonb NOT NULL,
    class_order jsonb,
    not_secret jsonb,
    CONSTRAINT class_order_is_a_list_of_names CHECK (((jsonb_typeof(class_order) = 'array'::text) AND (NOT (class_order @? 'strict $[*]?(@.type() != "string")'::jsonpath)))),
    CONSTRAINT classes_are_a_map_of_maps_with_exact_numbers CHECK (((classes = '{}'::jsonb) OR ((jsonb_typeof(classes) = 'object'::text) AND (NOT (classes @? 'strict $.*?(@.type() != "object")'::jsonpath)) AND (NOT (classes @? 'strict $.**{256}'::jsonpath)) AND encapi_internal.has_exact_numbers(classes)))),
    CONSTRAINT not_secret_is_a_list_of_names CHECK (((jsonb_typeof(not_secret) = 'array'::text) AND (NOT (not_secret @? 'strict $[*]?(@.type() != "string")'::jsonpath))))
);

CREATE VIEW audit.classification AS
 WITH groups AS MATERIALIZED (
         SELECT (stored.record ->> 'name'::text) AS name,
            stored.record,
            encapi_internal.rule((stored.record -> 'match'::text)) AS rule,
            encapi_internal.required_prefixes((stored.record -> 'match'::text)) AS required,
            (row_number() OVER (ORDER BY (((stored.record -> 'priority'::text))::integer), (stored.record ->> ('name'::text COLLATE "C")) DESC))::integer AS place
           FROM ( SELECT to_jsonb(g.*) AS to_jsonb
                   FROM encapi_internal.groups g) stored(record)
        ), always_tried AS MATERIALIZED (
         SELECT groups.place,
            groups.name,
            groups.rule
           FROM groups
          WHERE (groups.required IS NULL)
        ), group_index AS MATERIALIZED (
         SELECT array_agg(groups.rule ORDER BY groups.place) AS rules,
            jsonb_agg(groups.record ORDER BY groups.place) AS records,
            ( SELECT array_agg(jsonb_build_object('field', tables.field, 'length', tables.length, 'places', tables.places)) AS array_agg
                   FROM ( SELECT prefixes.field,
                            prefixes.length,
                            jsonb_object_agg(prefixes.prefix, prefixes.places) AS places
                           FROM ( SELECT jsonb_to_recordset.field,
                                    jsonb_to_recordset.length,
                                    jsonb_to_recordset.prefix,
                                    (array_agg(groups_1.place))::text AS places
                                   FROM groups groups_1,
                                    LATERAL jsonb_to_recordset(groups_1.required) jsonb_to_recordset(field text, length integer, prefix text)
                                  GROUP BY jsonb_to_recordset.field, jsonb_to_recordset.length, jsonb_to_recordset.prefix) prefixes
                          GROUP BY prefixes.field, prefixes.length) tables) AS tables
           FROM groups
        ), on_facts AS MATERIALIZED (
         SELECT groups.name,
            groups.rule
           FROM groups
          WHERE ((groups.record @? 'strict $."match".**."facts"'::jsonpath) OR (groups.record @? 'strict $."match".**."trusted"'::jsonpath))
        )
 SELECT n.certname,
    n.role,
    n.environment,
    encapi_internal.class_list(n.role, merged.classes, encapi_internal.stated_order(jsonb_build_object('role', n.role, 'classes', n.classes, 'class_order', n.class_order), jsonb_build_object('classes', COALESCE(r.classes, '{}'::jsonb), 'class_order', r.class_order), matching.groups)) AS classes,
    (
        CASE
            WHEN (n.role IS NULL) THEN '{}'::jsonb
            ELSE jsonb_build_object(n.role, '{}'::jsonb)
        END || merged.classes) AS class_parameters,
    merged.params AS parameters,
    n.stack,
    encapi_internal.imposed_environment(to_jsonb(n.*)) AS imposed_environment,
    n.verbatim,
    n.exact,
    r.exact AS role_exact,
    n.send_class_params,
    n.enc_variables,
    ( SELECT to_timestamp((min(((f.seen -> field.field))::double precision) / (1000)::double precision)) AS to_timestamp
           FROM encapi_internal.facts f,
            unnest(( SELECT memberships_state.fields
                   FROM encapi_internal.memberships_state)) field(field)
          WHERE (f.certname = lower(n.certname))) AS facts_seen_at,
    COALESCE(m.undecided, ARRAY( SELECT on_facts.name
           FROM on_facts
          WHERE ((( SELECT encapi_internal.subject(to_jsonb(n.*)) AS subject) @@ on_facts.rule) IS NULL)
          ORDER BY (on_facts.name COLLATE "C"))) AS undecided_groups,
    m.failure
   FROM ((((public.nodes n
     LEFT JOIN public.roles r ON ((r.name = n.role)))
     LEFT JOIN encapi_internal.memberships m ON ((m.certname = n.certname)))
     LEFT JOIN LATERAL ( SELECT
                CASE
                    WHEN (NOT (EXISTS ( SELECT
                       FROM groups))) THEN '{}'::jsonb[]
                    ELSE ARRAY( SELECT (( SELECT group_index.records
                               FROM group_index) -> (holding.place - 1))
                       FROM ( SELECT encapi_internal.subject(to_jsonb(n.*)) AS subject
                             OFFSET 0) own,
                        LATERAL ( SELECT always_tried.place
                               FROM always_tried
                              WHERE COALESCE((own.subject @@ always_tried.rule), (always_tried.name = ANY (m.groups)))
                            UNION
                             SELECT place.place
                               FROM unnest(encapi_internal.candidates(own.subject, ( SELECT group_index.tables
                                       FROM group_index))) place(place)
                              WHERE COALESCE((own.subject @@ (( SELECT group_index.rules
                                       FROM group_index))[place.place]), (((( SELECT group_index.records
                                       FROM group_index) -> (place.place - 1)) ->> 'name'::text) = ANY (m.groups)))) holding
                      ORDER BY holding.place)
                END AS groups
         OFFSET 0) matching ON (true))
     LEFT JOIN LATERAL encapi_internal.merged(jsonb_build_object('params', n.params, 'classes', n.classes),
        CASE
            WHEN (r.name IS NOT NULL) THEN jsonb_build_object('params', r.default_params, 'classes', r.classes)
            ELSE NULL::jsonb
        END, matching.groups) merged(params, classes) ON (true));

COMMENT ON VIEW audit.classification IS 'What each node gets now. Values from a distro resolver are not in it.';

COMMENT ON COLUMN audit.classification.certname IS 'The node.';

COMMENT ON COLUMN audit.classification.role IS 'Its main class, if it has one.';

COMMENT ON COLUMN audit.classification.environment IS 'Where it is. See imposed_environment for testing.';

COMMENT ON COLUMN audit.classification.classes IS 'In the order in which they are served.';

COMMENT ON COLUMN audit.classification.class_parameters IS 'Each class with its class parameters, also those that send_class_params keeps back.';

COMMENT ON COLUMN audit.classification.parameters IS 'Those of its role and groups by priority, overlaid by its own.';

COMMENT ON COLUMN audit.classification.stack IS 'The stack that owns it, if any.';

COMMENT ON COLUMN audit.classification.imposed_environment IS 'What Puppet is told to use. Null where the agent chooses.';

COMMENT ON COLUMN audit.classification.verbatim IS 'Whether it keeps the order of its parameters, and testing is imposed on it.';

COMMENT ON COLUMN audit.classification.exact IS 'The order and types that JSON cannot hold, as YAML. A parameter counts only while its plain form equals the JSON.';

COMMENT ON COLUMN audit.classification.role_exact IS 'The same for the defaults of its role.';

COMMENT ON COLUMN audit.classification.send_class_params IS 'Whether its own class parameters are sent by default: true, false, or the list of the classes whose parameters are.';

COMMENT ON COLUMN audit.classification.enc_variables IS 'Whether encapi adds enc_role and enc_env to its parameters.';

COMMENT ON COLUMN audit.classification.facts_seen_at IS 'When the oldest of its last known facts was seen. Null if none is known.';

COMMENT ON COLUMN audit.classification.undecided_groups IS 'Groups that are left out because they depend on facts that are not known. It may list only the first 20.';

COMMENT ON COLUMN audit.classification.failure IS 'Why a lookup without facts fails, if it does. The row is then not its answer.';

CREATE FUNCTION audit.classification_at(moment timestamp with time zone) RETURNS SETOF audit.classification
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 WITH groups AS MATERIALIZED (
          SELECT (stored.record ->> 'name'::text) AS name,
             stored.record,
             encapi_internal.rule((stored.record -> 'match'::text)) AS rule,
             encapi_internal.required_prefixes((stored.record -> 'match'::text)) AS required,
             (row_number() OVER (ORDER BY (((stored.record -> 'priority'::text))::integer), (stored.record ->> ('name'::text COLLATE "C")) DESC))::integer AS place
            FROM ( SELECT records_at.record
                    FROM encapi_internal.records_at('group'::text, classification_at.moment) records_at(name, record)) stored(record)
         ), always_tried AS MATERIALIZED (
          SELECT groups.place,
             groups.name,
             groups.rule
            FROM groups
           WHERE (groups.required IS NULL)
         ), group_index AS MATERIALIZED (
          SELECT array_agg(groups.rule ORDER BY groups.place) AS rules,
             jsonb_agg(groups.record ORDER BY groups.place) AS records,
             ( SELECT array_agg(jsonb_build_object('field', tables.field, 'length', tables.length, 'places', tables.places)) AS array_agg
                    FROM ( SELECT prefixes.field,
                             prefixes.length,
                             jsonb_object_agg(prefixes.prefix, prefixes.places) AS places
                            FROM ( SELECT jsonb_to_recordset.field,
                                     jsonb_to_recordset.length,
                                     jsonb_to_recordset.prefix,
                                     (array_agg(groups_1.place))::text AS places
                                    FROM groups groups_1,
                                     LATERAL jsonb_to_recordset(groups_1.required) jsonb_to_recordset(field text, length integer, prefix text)
                                   GROUP BY jsonb_to_recordset.field, jsonb_to_recordset.length, jsonb_to_recordset.prefix) prefixes
                           GROUP BY prefixes.field, prefixes.length) tables) AS tables
            FROM groups
         ), on_facts AS MATERIALIZED (
          SELECT groups.name,
             groups.rule
            FROM groups
           WHERE ((groups.record @? 'strict $."match".**."facts"'::jsonpath) OR (groups.record @? 'strict $."match".**."trusted"'::jsonpath))
         )
  SELECT n.name,
     (n.record ->> 'role'::text),
     (n.record ->> 'environment'::text),
     encapi_internal.class_list((n.record ->> 'role'::text), merged.classes, encapi_internal.stated_order(n.record, r.record, matching.groups)) AS class_list,
     (
         CASE
             WHEN ((n.record ->> 'role'::text) IS NULL) THEN '{}'::jsonb
             ELSE jsonb_build_object((n.record ->> 'role'::text), '{}'::jsonb)
         END || merged.classes),
     merged.params,
     (n.record ->> 'stack'::text),
     encapi_internal.imposed_environment(n.record) AS imposed_environment,
     (n.record @> '{"verbatim": true}'::jsonb),
     (n.record ->> 'exact'::text),
     (r.record ->> 'exact'::text),
     encapi_internal.send_class_params(marked.marked, r.record, matching.groups) AS send_class_params,
     (NOT (n.record @> '{"enc_variables": false}'::jsonb)),
     NULL::timestamp with time zone AS timestamptz,
     ARRAY( SELECT on_facts.name
            FROM on_facts
           WHERE ((( SELECT encapi_internal.subject(marked.marked) AS subject) @@ on_facts.rule) IS NULL)
           ORDER BY (on_facts.name COLLATE "C")) AS "array",
     NULL::text AS text
    FROM ((((encapi_internal.records_at('node'::text, classification_at.moment) n(name, record)
      CROSS JOIN LATERAL encapi_internal.node_at(n.record, classification_at.moment) marked(marked))
      LEFT JOIN LATERAL ( SELECT records_at.record
            FROM encapi_internal.records_at('role'::text, classification_at.moment) records_at(name, record)
           WHERE (records_at.name = (n.record ->> 'role'::text))
          LIMIT 1) r ON (true))
      LEFT JOIN LATERAL ( SELECT
                 CASE
                     WHEN (NOT (EXISTS ( SELECT
                        FROM groups))) THEN '{}'::jsonb[]
                     ELSE ARRAY( SELECT (( SELECT group_index.records
                                FROM group_index) -> (holding.place - 1))
                        FROM ( SELECT encapi_internal.subject(marked.marked) AS subject
                              OFFSET 0) own,
                         LATERAL ( SELECT always_tried.place
                                FROM always_tried
                               WHERE COALESCE((own.subject @@ always_tried.rule), (always_tried.name = ANY ('{}'::text[])))
                             UNION
                              SELECT place.place
                                FROM unnest(encapi_internal.candidates(own.subject, ( SELECT group_index.tables
                                        FROM group_index))) place(place)
                               WHERE COALESCE((own.subject @@ (( SELECT group_index.rules
                                        FROM group_index))[place.place]), (((( SELECT group_index.records
                                        FROM group_index) -> (place.place - 1)) ->> 'name'::text) = ANY ('{}'::text[])))) holding
                       ORDER BY holding.place)
                 END AS groups
          OFFSET 0) matching ON (true))
      LEFT JOIN LATERAL encapi_internal.merged(n.record, r.record, matching.groups) merged(params, classes) ON (true));
END;

COMMENT ON FUNCTION audit.classification_at(moment timestamp with time zone) IS 'What audit.classification showed at that moment.';

CREATE FUNCTION encapi_internal.address(given text) RETURNS inet
    LANGUAGE plpgsql IMMUTABLE
    AS $_$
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
end $_$;

CREATE FUNCTION encapi_internal.addresses(given text, is_strict boolean) RETURNS inet[]
    LANGUAGE plpgsql IMMUTABLE
    AS $$
declare
  address inet := encapi_internal.address(given);
begin
  if address is not null or is_strict then
    return array_remove(array[address], null);
  end if;
  return array(select unnest(encapi_internal.addresses_of_item(item)) from regexp_split_to_table(given, '[,;\r\n]') as item);
end $$;

CREATE FUNCTION encapi_internal.addresses_of_item(item text) RETURNS inet[]
    LANGUAGE plpgsql IMMUTABLE
    AS $_$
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
end $_$;

CREATE FUNCTION encapi_internal.admitted_lookups() RETURNS TABLE(certname text, first_at timestamp with time zone, last_at timestamp with time zone)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
  select certname, first_at, last_at from encapi_internal.lookups as l
  where result = 'admitted' and not exists (select from audit.last_seen where certname = l.certname)
$$;

CREATE FUNCTION encapi_internal.check_certnames() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    AS $_$
declare
  nodes regclass := (select tgconstrrelid from pg_trigger where tgrelid = tg_relid and tgname = tg_name);
  has_upper_case boolean;
  created text;
  twin text;
begin
  perform set_config('encapi.unchecked_changeset', '', true);
  -- The lock of seal_changeset, which is held until the commit is visible.
  perform pg_advisory_xact_lock(1701733217, 2);
  insert into encapi_internal.last_certname_check (changeset) values (new.changeset)
    on conflict (is_only_row) do update set changeset = excluded.changeset;
  -- Most databases have no upper case, and so no twins. With min, Postgres asks the index and scans no table.
  execute format(
    'select min(lower(certname collate "C")) is not null from %s where certname <> lower(certname collate "C")', nodes)
    into has_upper_case;
  if not has_upper_case and not exists (select from encapi_internal.changes where changeset = new.changeset and name like '%.') then
    return null;
  end if;
  execute format($query$
    with created as materialized (
      select name, lower(name collate "C") as folded from encapi_internal.changes
      where changeset = $1 and id >= $2 and kind = 'node' and action = 'create'
    ), refused as materialized (
      select name, null as twin from created where name like '%%.'
      union all
      select name, certname from created join %1$s on certname = folded collate "default" where name <> folded collate "C"
      union all
      select name, certname from created join %1$s on lower(certname collate "C") = folded
      where certname <> lower(certname collate "C") and certname <> name
    )
    select name, twin from refused where exists (select from %1$s where certname = name) limit 1
  $query$, nodes) into created, twin using new.changeset, new.id;
  if twin is not null then
    raise check_violation using message = format(
      'the certnames "%s" and "%s" differ only in letter case, so they would be two nodes for one host; '
      'update or rename the row "%2$s" instead, or delete it first', created, twin);
  elsif created is not null then
    raise check_violation using message = format(
      'the certname "%s" ends in a dot, so Puppet never asks for it; write "%s"', created, rtrim(created, '.'));
  end if;
  return null;
end $_$;

CREATE FUNCTION encapi_internal.current_changeset() RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
  changeset bigint;
begin
  select id into changeset from encapi_internal.changesets
    where id = encapi_internal.setting('changeset')::bigint and xid = pg_current_xact_id();
  if changeset is null then
    insert into encapi_internal.changesets (actor, via, stack, message, git_commit) values (
      coalesce(encapi_internal.setting('actor'), session_user),
      coalesce(encapi_internal.setting('via'), 'database'),
      encapi_internal.setting('stack'),
      encapi_internal.setting('message'),
      encapi_internal.setting('git_commit'))
    returning id into changeset;
    perform set_config('encapi.changeset', changeset::text, true);
  end if;
  return changeset;
end $$;

CREATE FUNCTION encapi_internal.declares(kind text, before jsonb, after jsonb, via text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
  select via is distinct from 'encapi' and case
    when kind = 'role' and before is null then
      after ->> 'stack' is not null or after -> 'default_params' <> '{}' or after -> 'classes' <> '{}'
    when kind = 'node' and before is not null and after is not null then
      (before ->> 'override_environment', before ->> 'override_until', before ->> 'override_reason')
        is not distinct from (after ->> 'override_environment', after ->> 'override_until', after ->> 'override_reason')
    else true end $$;

CREATE FUNCTION encapi_internal.is_netmask(address inet) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
  select case when family(address) = 4
    then ('255.255.255.255' - address) & ('255.255.255.255' - address + 1) = 0 else false end
$$;

CREATE PROCEDURE encapi_internal.keep_history(IN target regclass, IN kind text, IN key text)
    LANGUAGE plpgsql
    AS $_$
declare
  event record;
begin
  for event in select * from (values
    ('insert', 'after', 'referencing new table as new_rows'),
    ('update', 'after', 'referencing old table as old_rows new table as new_rows'),
    ('delete', 'after', 'referencing old table as old_rows'),
    ('truncate', 'before', '')) as events (name, moment, tables)
  loop
    execute format(
      'create trigger encapi_%1$s %2$s %1$s on %3$s %4$s for each statement
         execute function encapi_internal.record_changes(%5$L, %6$L);
       alter table %3$s enable always trigger encapi_%1$s',
      event.name, event.moment, target, event.tables, kind, key);
  end loop;
  execute format(
    'insert into encapi_internal.changes (changeset, kind, name, action, after)
     select (select encapi_internal.current_changeset()), $1, %I, ''create'', encapi_internal.snapshot(to_jsonb(present))
     from %s as present', key, target) using kind;
end $_$;

CREATE FUNCTION encapi_internal.listed_classes(layer jsonb) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    AS $$
  select array(
    select name from jsonb_object_keys(coalesce(layer -> 'classes', '{}')) as name
    order by (
      select min(place)
      from jsonb_array_elements_text(nullif(layer -> 'class_order', 'null')) with ordinality as stated (its, place)
      where its = name), name collate "C")
$$;

CREATE FUNCTION encapi_internal.predicate(part text, given jsonb) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    AS $_$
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
        when part = 'match' and key = 'any' and jsonb_typeof(inner_value) = 'array' and inner_value <> '[]'
          then encapi_internal.predicate(part, inner_value)
        when part = 'match' and key in ('facts', 'trusted') and jsonb_typeof(inner_value) = 'object' and inner_value <> '{}'
          then '(1 < "")'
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
end $_$;

CREATE FUNCTION encapi_internal.prefixes(field text, condition jsonb) RETURNS jsonb
    LANGUAGE plpgsql IMMUTABLE
    AS $$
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
    length := coalesce(nullif(strpos(prefix, '*'), 0) - 1, 1000000000);
  end if;
  return case when prefix is not null and length > 0
    then jsonb_build_array(jsonb_build_object('field', field, 'length', length, 'prefix', left(prefix, length))) end;
end $$;

CREATE FUNCTION encapi_internal.record_changes() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "TimeZone" TO 'UTC'
    AS $_$
begin
  if tg_op = 'INSERT' then
    insert into encapi_internal.changes (changeset, kind, name, action, after)
    select (select encapi_internal.current_changeset()), tg_argv[0], record ->> tg_argv[1], 'create', record
    from (select encapi_internal.snapshot(to_jsonb(new_rows)) as record from new_rows offset 0) as created;
  elsif tg_op = 'DELETE' then
    insert into encapi_internal.changes (changeset, kind, name, action, before)
    select (select encapi_internal.current_changeset()), tg_argv[0], record ->> tg_argv[1], 'delete', record
    from (select encapi_internal.snapshot(to_jsonb(old_rows)) as record from old_rows offset 0) as deleted;
  elsif tg_op = 'UPDATE' then
    insert into encapi_internal.changes (changeset, kind, name, action, before, after)
    select (select encapi_internal.current_changeset()), tg_argv[0], coalesce(after, before) ->> tg_argv[1],
      case when before is null then 'create' when after is null then 'delete' else 'update' end, before, after
    from (select encapi_internal.snapshot(to_jsonb(old_rows)) as before from old_rows offset 0) as earlier
    full join (select encapi_internal.snapshot(to_jsonb(new_rows)) as after from new_rows offset 0) as later
      on before ->> tg_argv[1] = after ->> tg_argv[1]
    where before is distinct from after;
  else
    execute format(
      'insert into encapi_internal.changes (changeset, kind, name, action, before)
       select (select encapi_internal.current_changeset()), $1, %I, ''delete'', encapi_internal.snapshot(to_jsonb(gone))
       from %I.%I as gone', tg_argv[1], tg_table_schema, tg_table_name) using tg_argv[0];
  end if;
  return null;
end $_$;

CREATE FUNCTION encapi_internal.refuse_rewrite() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  raise exception 'the history is append-only' using hint = 'Undo a change with: encapi revert <changeset>';
end $$;

CREATE FUNCTION encapi_internal.release_retained() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
begin
  if not exists (select from encapi_internal.retained) then return null; end if;
  update encapi_internal.retained as r set is_lost = false from new_rows as c
    where (r.kind, r.name) = (c.kind, c.name) and r.is_lost
      and encapi_internal.replaces_lost(r.stack, c.kind, c.before, c.after, encapi_internal.setting('via'));
  delete from encapi_internal.retained as r using new_rows as c where (r.kind, r.name) = (c.kind, c.name)
    and (c.kind = 'token' or (c.kind = 'node' and c.action = 'delete' and not r.is_lost));
  if not exists (select from encapi_internal.retained where is_lost and kind in ('node', 'role', 'group')) then
    delete from encapi_internal.retained where kind <> 'token';
  end if;
  return null;
end $$;

CREATE FUNCTION encapi_internal.replaces_lost(stack text, kind text, before jsonb, after jsonb, via text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
  select encapi_internal.declares(kind, before, after, via)
    and not coalesce(before ->> 'stack' <> stack and after ->> 'stack' is null, false) $$;

CREATE FUNCTION encapi_internal.seal_changeset() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
begin
  perform pg_advisory_xact_lock(1701733217, 2);
  update encapi_internal.changesets
    set revision = nextval('encapi_internal.revisions'), at = clock_timestamp() where id = new.id;
  perform pg_notify('encapi', '');
  return null;
end $$;

CREATE FUNCTION encapi_internal.setting(name text) RETURNS text
    LANGUAGE sql STABLE
    AS $$ select nullif(current_setting('encapi.' || name, true), '') $$;

CREATE FUNCTION encapi_internal.snapshot(record jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE
    AS $$ select record - '{created_at,updated_at,secret_hash}'::text[] $$;

CREATE FUNCTION encapi_internal.sortable(address inet) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$ select family(address)::text || encode(substr(inet_send(address), 5), 'hex') $$;

CREATE FUNCTION encapi_internal.texts(value jsonb) RETURNS SETOF text
    LANGUAGE sql IMMUTABLE
    AS $$
  select case jsonb_typeof(item) when 'number' then trim_scale(item::numeric)::text else item #>> '{}' end
  from jsonb_array_elements(case jsonb_typeof(value) when 'array' then value else jsonb_build_array(value) end) as item
  where case jsonb_typeof(item)
    when 'number' then item::numeric = 0 or (abs(item::numeric) >= 1e-6 and abs(item::numeric) < 1e21)
    else jsonb_typeof(item) in ('string', 'boolean') end
$$;

COMMENT ON FUNCTION encapi_internal.texts(value jsonb) IS 'What a match compares of a value.';

CREATE FUNCTION encapi_internal.unpadded(given text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
  select case when strpos(given, ':') > 0 then given
    else regexp_replace(given, '\m(?:00?([0-9])|0([1-9][89]|[89][0-9]))\M', '\1\2', 'g') end
$$;

CREATE TABLE encapi_internal.compilers (
    name text NOT NULL,
    since timestamp with time zone NOT NULL,
    last_at timestamp with time zone NOT NULL,
    pause interval DEFAULT '00:00:00'::interval NOT NULL,
    pause_ended_at timestamp with time zone NOT NULL
);

CREATE FUNCTION encapi_internal.usual_pause(c encapi_internal.compilers) RETURNS interval
    LANGUAGE sql STABLE
    RETURN CASE WHEN ((c).pause_ended_at > ((c).last_at - '1 day'::interval)) THEN (c).pause ELSE '00:00:00'::interval END;

CREATE VIEW audit.admitted_hosts AS
 WITH rules AS MATERIALIZED (
         SELECT groups.name,
            groups.priority,
            groups.admit,
            encapi_internal.rule(groups.match) AS rule,
            (groups.admit || jsonb_strip_nulls(jsonb_build_object('stack', groups.stack))) AS subject
           FROM encapi_internal.groups
          WHERE (groups.admit IS NOT NULL)
        )
 SELECT l.certname,
    admitting.name AS group_name,
    (admitting.admit ->> 'role'::text) AS role,
    (admitting.admit ->> 'environment'::text) AS environment,
    l.first_at AS first_asked,
    l.last_at AS last_asked
   FROM (encapi_internal.admitted_lookups() l(certname, first_at, last_at)
     LEFT JOIN encapi_internal.memberships m ON ((m.certname = l.certname))),
    LATERAL ( SELECT rules.name,
            rules.admit
           FROM rules
          WHERE COALESCE(((rules.subject || jsonb_build_object('certname', l.certname)) @@ rules.rule), (rules.name = m.admitted_by))
          ORDER BY rules.priority DESC, (rules.name COLLATE "C")
         LIMIT 1) admitting;

COMMENT ON VIEW audit.admitted_hosts IS 'Hosts that have asked, are not listed, and that a group still admits: the latest 10,000.';

CREATE TABLE encapi_internal.changes (
    id bigint NOT NULL,
    changeset bigint NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    action text NOT NULL,
    before jsonb,
    after jsonb
);

CREATE TABLE encapi_internal.changesets (
    id bigint NOT NULL,
    revision bigint,
    nonce uuid DEFAULT gen_random_uuid() NOT NULL,
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    actor text NOT NULL,
    via text NOT NULL,
    db_user text DEFAULT SESSION_USER NOT NULL,
    stack text,
    message text,
    git_commit text
);

CREATE VIEW audit.changes AS
 SELECT s.at,
    c.changeset,
    s.actor,
    c.kind,
    c.name,
    c.action,
    c.before,
    c.after,
    c.id
   FROM (encapi_internal.changes c
     JOIN encapi_internal.changesets s ON ((s.id = c.changeset)));

COMMENT ON VIEW audit.changes IS 'One row per changed record, whether through the API or in SQL. Append-only.';

COMMENT ON COLUMN audit.changes.at IS 'When it was committed.';

COMMENT ON COLUMN audit.changes.changeset IS 'The transaction; see audit.changesets.';

COMMENT ON COLUMN audit.changes.actor IS 'A token name, a JWT subject or a database role.';

COMMENT ON COLUMN audit.changes.kind IS 'node, role, status, group, token, enrollment, autosign, redaction or loss.';

COMMENT ON COLUMN audit.changes.name IS 'The certname or name of the record.';

COMMENT ON COLUMN audit.changes.action IS 'create, update or delete; for autosign, sign or refuse.';

COMMENT ON COLUMN audit.changes.before IS 'The record before; null when it was created.';

COMMENT ON COLUMN audit.changes.after IS 'The record after; null when it was deleted.';

COMMENT ON COLUMN audit.changes.id IS 'Orders the changes of one record.';

CREATE VIEW audit.changesets AS
 SELECT changesets.id AS changeset,
    changesets.at,
    changesets.actor,
    changesets.via,
    changesets.db_user,
    changesets.stack,
    changesets.message,
    changesets.git_commit,
    ( SELECT count(*) AS count
           FROM encapi_internal.changes
          WHERE (changes.changeset = changesets.id)) AS changes
   FROM encapi_internal.changesets;

COMMENT ON VIEW audit.changesets IS 'One row per transaction that changed something.';

COMMENT ON COLUMN audit.changesets.changeset IS 'The number that encapi revert takes.';

COMMENT ON COLUMN audit.changesets.at IS 'When it was committed.';

COMMENT ON COLUMN audit.changesets.actor IS 'A token name, a JWT subject or a database role.';

COMMENT ON COLUMN audit.changesets.via IS 'How the actor was identified: token, jwt, database, anonymous or encapi.';

COMMENT ON COLUMN audit.changesets.db_user IS 'The database role that was logged in. A session cannot choose this one.';

COMMENT ON COLUMN audit.changesets.stack IS 'The stack that was applied, if any.';

COMMENT ON COLUMN audit.changesets.message IS 'What the writer gave as the reason.';

COMMENT ON COLUMN audit.changesets.git_commit IS 'The commit that the writer named.';

COMMENT ON COLUMN audit.changesets.changes IS 'How many rows it has in audit.changes.';

CREATE VIEW audit.compilers AS
 SELECT c.name,
    c.since AS asking_since,
    c.last_at AS last_asked,
    usual_pause.usual_pause,
    (c.last_at < ((now() - usual_pause.usual_pause) - '01:00:00'::interval)) AS is_silent
   FROM encapi_internal.compilers c,
    LATERAL encapi_internal.usual_pause(c.*) usual_pause(usual_pause);

COMMENT ON VIEW audit.compilers IS 'Each compiler that has asked for a host: the latest 1,000.';

COMMENT ON COLUMN audit.compilers.asking_since IS 'Its first lookup, or its first since it was last silent.';

COMMENT ON COLUMN audit.compilers.usual_pause IS 'Its longest pause in the day before its last lookup, up to 25 hours.';

COMMENT ON COLUMN audit.compilers.is_silent IS 'Whether it has now paused for an hour longer than that.';

CREATE VIEW audit.fact_changes AS
 SELECT facts.certname,
    to_timestamp((((move.value -> 'at'::text))::double precision / (1000)::double precision)) AS at,
    ARRAY( SELECT jsonb_array_elements_text((move.value -> 'joined'::text)) AS jsonb_array_elements_text) AS groups_joined,
    ARRAY( SELECT jsonb_array_elements_text((move.value -> 'left'::text)) AS jsonb_array_elements_text) AS groups_left,
    (move.value -> 'before'::text) AS before,
    (move.value -> 'after'::text) AS after
   FROM encapi_internal.facts,
    LATERAL jsonb_array_elements(facts.moves) move(value);

COMMENT ON VIEW audit.fact_changes IS 'When a host changed its groups because its facts changed: the latest 10 of each host.';

CREATE VIEW audit.facts AS
 SELECT facts.certname,
    jsonb_each.key AS path,
    jsonb_each.value,
    to_timestamp((((facts.seen -> jsonb_each.key))::double precision / (1000)::double precision)) AS seen_at
   FROM encapi_internal.facts,
    LATERAL jsonb_each(facts.known) jsonb_each(key, value);

COMMENT ON VIEW audit.facts IS 'The last known value of each path that rules read, for each host.';

COMMENT ON COLUMN audit.facts.path IS 'Such as facts.os.family or trusted.extensions.pp_role.';

COMMENT ON COLUMN audit.facts.value IS 'The JSON null if the host has none. A map is kept as {}.';

CREATE TABLE encapi_internal.lookups (
    result text NOT NULL,
    certname text NOT NULL,
    first_at timestamp with time zone NOT NULL,
    last_at timestamp with time zone NOT NULL,
    compiler text,
    compiler_first_at timestamp with time zone,
    compiler_last_at timestamp with time zone
)
WITH (fillfactor='70');

CREATE VIEW audit.fallback_hosts AS
 SELECT l.certname,
    l.first_at AS first_asked,
    l.last_at AS last_asked,
    ( SELECT lookups.last_at
           FROM encapi_internal.lookups
          WHERE ((lookups.result = 'failed'::text) AND (lookups.certname = l.certname))) AS last_failed
   FROM encapi_internal.lookups l
  WHERE ((l.result = 'fallback'::text) AND (NOT (EXISTS ( SELECT
           FROM public.nodes
          WHERE (nodes.certname = l.certname)))) AND (NOT (EXISTS ( SELECT
           FROM encapi_internal.lookups later
          WHERE ((later.result = 'admitted'::text) AND (later.certname = l.certname) AND (later.last_at > l.last_at))))));

COMMENT ON VIEW audit.fallback_hosts IS 'Hosts whose lookup was passed on to the old classifier, and that are still unseeded.';

COMMENT ON COLUMN audit.fallback_hosts.last_failed IS 'When it last got 503 because the old classifier failed. Null if never.';

CREATE TABLE encapi_internal.gate_results (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    actor text NOT NULL,
    report jsonb NOT NULL
);

CREATE VIEW audit.gate_results AS
 SELECT gate_results.id,
    gate_results.at,
    gate_results.actor,
    ((gate_results.report -> 'open'::text))::boolean AS open,
    (gate_results.report ->> 'verdict'::text) AS verdict,
    ((gate_results.report -> 'hosts'::text))::integer AS hosts,
    ((gate_results.report -> 'failing_hosts'::text))::integer AS failing_hosts,
    gate_results.report
   FROM encapi_internal.gate_results;

COMMENT ON VIEW audit.gate_results IS 'Every run of the gate that had a write token, with its whole report.';

CREATE VIEW audit.group_members AS
 WITH rules AS MATERIALIZED (
         SELECT groups.name,
            encapi_internal.rule(groups.match) AS rule
           FROM encapi_internal.groups
        )
 SELECT rules.name AS group_name,
    n.name AS certname,
    (n.record ->> 'stack'::text) AS stack,
        CASE
            WHEN ((subject.subject @@ rules.rule) IS NULL) THEN ( SELECT to_timestamp((min(((f.seen -> field.field))::double precision) / (1000)::double precision)) AS to_timestamp
               FROM encapi_internal.facts f,
                unnest(( SELECT memberships_state.fields
                       FROM encapi_internal.memberships_state)) field(field)
              WHERE (f.certname = lower(n.name)))
            ELSE NULL::timestamp with time zone
        END AS facts_seen_at
   FROM (((encapi_internal.records_at('node'::text, 'infinity'::timestamp with time zone) n(name, record)
     LEFT JOIN encapi_internal.memberships m ON ((m.certname = n.name)))
     CROSS JOIN LATERAL encapi_internal.subject(encapi_internal.node_at(n.record, 'infinity'::timestamp with time zone)) subject(subject))
     JOIN rules ON (COALESCE((subject.subject @@ rules.rule), (rules.name = ANY (m.groups)))));

COMMENT ON VIEW audit.group_members IS 'One row for each group and each node that it matches. The stack is that of the node.';

COMMENT ON COLUMN audit.group_members.facts_seen_at IS 'Set if it is a member by its last known facts: when the oldest was seen.';

CREATE VIEW audit.groups AS
 SELECT groups.name,
    groups.description,
    groups.priority,
    groups.match,
    groups.admit,
    groups.params AS parameters,
    groups.classes,
    groups.exact,
    groups.stack,
    groups.class_order
   FROM encapi_internal.groups;

COMMENT ON VIEW audit.groups IS 'Each group as it is declared.';

COMMENT ON COLUMN audit.groups.priority IS 'The higher wins. A role has 0.';

COMMENT ON COLUMN audit.groups.admit IS 'The role and environment of hosts that match and are not listed. Null if it admits none.';

COMMENT ON COLUMN audit.groups.exact IS 'The order and types that JSON cannot hold, as YAML.';

COMMENT ON COLUMN audit.groups.class_order IS 'The order of its classes. Null if they go by name.';

CREATE VIEW audit.last_seen AS
 SELECT n.certname,
    n.role,
    n.environment,
    l.first_at AS first_asked,
    l.last_at AS last_asked,
    l.compiler,
    l.compiler_first_at AS compiler_first_asked,
    l.compiler_last_at AS compiler_last_asked
   FROM (public.nodes n
     LEFT JOIN encapi_internal.lookups l ON (((l.result = 'known'::text) AND (l.certname = n.certname))));

COMMENT ON VIEW audit.last_seen IS 'When each node asked, to within a minute. Null if it never has.';

COMMENT ON COLUMN audit.last_seen.compiler IS 'The compiler that last asked for the node. Null if none has.';

CREATE VIEW audit.overrides AS
 SELECT nodes.certname,
    nodes.environment,
    nodes.previous_environment AS returns_to,
    nodes.override_until AS until,
    nodes.override_reason AS reason,
    latest.actor,
    latest.at AS since
   FROM (public.nodes
     LEFT JOIN LATERAL ( SELECT changes.actor,
            changes.at
           FROM audit.changes
          WHERE ((changes.kind = 'node'::text) AND (changes.name = nodes.certname) AND (((changes.before -> 'override_environment'::text) IS DISTINCT FROM (changes.after -> 'override_environment'::text)) OR ((changes.before -> 'override_until'::text) IS DISTINCT FROM (changes.after -> 'override_until'::text))))
          ORDER BY changes.id DESC
         LIMIT 1) latest ON (true))
  WHERE ((nodes.override_environment = nodes.environment) AND (nodes.previous_environment IS NOT NULL));

COMMENT ON VIEW audit.overrides IS 'Nodes held in another environment. Without until, it lasts until someone ends it.';

CREATE VIEW audit.quiet_nodes AS
 SELECT last_seen.certname,
    last_seen.role,
    last_seen.environment,
    last_seen.last_asked
   FROM audit.last_seen
  WHERE ((last_seen.last_asked IS NULL) OR (last_seen.last_asked < (now() - '02:00:00'::interval)));

COMMENT ON VIEW audit.quiet_nodes IS 'Nodes that have not asked for two hours, or never have.';

CREATE VIEW audit.unknown_hosts AS
 SELECT l.certname,
    l.first_at AS first_asked,
    l.last_at AS last_asked
   FROM encapi_internal.lookups l
  WHERE ((l.result = 'unknown'::text) AND (NOT (EXISTS ( SELECT
           FROM public.nodes
          WHERE (nodes.certname = l.certname)))) AND (NOT (EXISTS ( SELECT
           FROM encapi_internal.lookups later
          WHERE ((later.result = 'admitted'::text) AND (later.certname = l.certname) AND (later.last_at > l.last_at))))));

COMMENT ON VIEW audit.unknown_hosts IS 'Hosts that got a 404 and are still not nodes: the latest 10,000.';

ALTER TABLE encapi_internal.changes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME encapi_internal.changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

ALTER TABLE encapi_internal.changesets ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME encapi_internal.changesets_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE encapi_internal.enrollments (
    certname text NOT NULL,
    secret_hash text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    used_at timestamp with time zone,
    token text,
    stacks text,
    extensions jsonb
);

ALTER TABLE encapi_internal.gate_results ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME encapi_internal.gate_results_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE encapi_internal.handovers (
    kind text NOT NULL,
    name text NOT NULL,
    plan text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    awaited integer,
    is_waiting boolean DEFAULT false NOT NULL
);

COMMENT ON TABLE encapi_internal.handovers IS 'Each plan that deletes a record at one address and creates it at another.';

CREATE TABLE encapi_internal.holds (
    kind text NOT NULL,
    name text NOT NULL,
    mark text NOT NULL
);

COMMENT ON TABLE encapi_internal.holds IS 'Each record that a resource of the provider has written, with the mark of that write.';

CREATE TABLE encapi_internal.last_applies (
    stack text NOT NULL,
    at timestamp with time zone NOT NULL,
    actor text NOT NULL,
    environments text[] NOT NULL,
    holder text,
    basis text,
    sensitive text[] DEFAULT '{}'::text[] NOT NULL,
    xid xid8,
    definitions text[] DEFAULT '{}'::text[] NOT NULL,
    certnames text[] DEFAULT '{}'::text[] NOT NULL,
    report text,
    has_copy boolean DEFAULT false NOT NULL
);

CREATE TABLE encapi_internal.last_certname_check (
    is_only_row boolean DEFAULT true NOT NULL,
    changeset bigint NOT NULL,
    CONSTRAINT last_certname_check_is_only_row_check CHECK (is_only_row)
);

CREATE TABLE encapi_internal.marks (
    certname text NOT NULL,
    fields jsonb NOT NULL
);

COMMENT ON TABLE encapi_internal.marks IS 'What migration 8 set on nodes. Their earlier rows in the history do not say so.';

CREATE TABLE encapi_internal.migrations (
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE encapi_internal.periods (
    name text NOT NULL,
    since timestamp with time zone NOT NULL,
    until timestamp with time zone NOT NULL
);

CREATE TABLE encapi_internal.retained (
    kind text NOT NULL,
    name text NOT NULL,
    stack text,
    record jsonb,
    is_lost boolean NOT NULL,
    confirmed_at bigint NOT NULL
);

COMMENT ON TABLE encapi_internal.retained IS 'The generation of records that replicas serve after this database has lost some.';

CREATE SEQUENCE encapi_internal.revisions
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE encapi_internal.stacks (
    name text NOT NULL,
    mark text NOT NULL
);

CREATE TABLE encapi_internal.tokens (
    name text NOT NULL,
    secret_hash text NOT NULL,
    scope text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone,
    revoked_at timestamp with time zone
);

CREATE TABLE public.schema_migrations (
    version text NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE public.statuses (
    name text NOT NULL,
    description text DEFAULT ''::text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    stack text
);

ALTER TABLE ONLY encapi_internal.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);

ALTER TABLE ONLY encapi_internal.changesets
    ADD CONSTRAINT changesets_pkey PRIMARY KEY (id);

ALTER TABLE ONLY encapi_internal.changesets
    ADD CONSTRAINT changesets_revision_key UNIQUE (revision);

ALTER TABLE ONLY encapi_internal.compilers
    ADD CONSTRAINT compilers_pkey PRIMARY KEY (name);

ALTER TABLE ONLY encapi_internal.enrollments
    ADD CONSTRAINT enrollments_pkey PRIMARY KEY (certname);

ALTER TABLE ONLY encapi_internal.facts
    ADD CONSTRAINT facts_pkey PRIMARY KEY (certname);

ALTER TABLE ONLY encapi_internal.gate_results
    ADD CONSTRAINT gate_results_pkey PRIMARY KEY (id);

ALTER TABLE ONLY encapi_internal.groups
    ADD CONSTRAINT groups_pkey PRIMARY KEY (name);

ALTER TABLE ONLY encapi_internal.handovers
    ADD CONSTRAINT handovers_pkey PRIMARY KEY (kind, name, plan);

ALTER TABLE ONLY encapi_internal.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (kind, name);

ALTER TABLE ONLY encapi_internal.last_applies
    ADD CONSTRAINT last_applies_pkey PRIMARY KEY (stack);

ALTER TABLE ONLY encapi_internal.last_certname_check
    ADD CONSTRAINT last_certname_check_pkey PRIMARY KEY (is_only_row);

ALTER TABLE ONLY encapi_internal.lookups
    ADD CONSTRAINT lookups_pkey PRIMARY KEY (result, certname);

ALTER TABLE encapi_internal.lookups
    ADD CONSTRAINT lookups_result_check CHECK ((result = ANY (ARRAY['known'::text, 'unknown'::text, 'fallback'::text, 'admitted'::text, 'failed'::text]))) NOT VALID;

ALTER TABLE ONLY encapi_internal.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (certname);

ALTER TABLE ONLY encapi_internal.memberships
    ADD CONSTRAINT memberships_pkey PRIMARY KEY (certname);

ALTER TABLE ONLY encapi_internal.memberships_state
    ADD CONSTRAINT memberships_state_pkey PRIMARY KEY (is_the_row);

ALTER TABLE ONLY encapi_internal.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY encapi_internal.periods
    ADD CONSTRAINT periods_pkey PRIMARY KEY (name);

ALTER TABLE ONLY encapi_internal.retained
    ADD CONSTRAINT retained_pkey PRIMARY KEY (kind, name);

ALTER TABLE ONLY encapi_internal.stacks
    ADD CONSTRAINT stacks_pkey PRIMARY KEY (name);

ALTER TABLE ONLY encapi_internal.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (name);

ALTER TABLE ONLY encapi_internal.tokens
    ADD CONSTRAINT tokens_secret_hash_key UNIQUE (secret_hash);

ALTER TABLE public.roles
    ADD CONSTRAINT default_params_are_a_map_with_exact_numbers CHECK (((jsonb_typeof(default_params) = 'object'::text) AND ((NOT (default_params @? 'strict $.**?(@.type() == "number" && (@.abs() > 1000000000000000 || @.floor() != @))'::jsonpath)) OR encapi_internal.has_exact_numbers(default_params)))) NOT VALID;

ALTER TABLE public.roles
    ADD CONSTRAINT default_params_are_not_nested_too_deep CHECK ((NOT (default_params @? 'strict $.**{256}'::jsonpath))) NOT VALID;

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (certname);

ALTER TABLE public.nodes
    ADD CONSTRAINT params_are_a_map_with_exact_numbers CHECK (((jsonb_typeof(params) = 'object'::text) AND ((NOT (params @? 'strict $.**?(@.type() == "number" && (@.abs() > 1000000000000000 || @.floor() != @))'::jsonpath)) OR encapi_internal.has_exact_numbers(params)))) NOT VALID;

ALTER TABLE ONLY public.roles
    ADD CONSTRAINT roles_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.schema_migrations
    ADD CONSTRAINT schema_migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY public.statuses
    ADD CONSTRAINT statuses_pkey PRIMARY KEY (name);

ALTER TABLE public.nodes
    ADD CONSTRAINT timed_override_has_a_way_back CHECK (((override_until IS NULL) OR (override_environment IS DISTINCT FROM environment) OR (previous_environment IS NOT NULL))) NOT VALID;

ALTER TABLE public.nodes
    ADD CONSTRAINT values_are_not_nested_too_deep CHECK (((NOT (params @? 'strict $.**{256}'::jsonpath)) AND (NOT (classes @? 'strict $.**{256}'::jsonpath)))) NOT VALID;

CREATE INDEX changes_changeset ON encapi_internal.changes USING btree (changeset, id);

CREATE INDEX changes_name ON encapi_internal.changes USING btree (name, id);

CREATE INDEX changes_of_groups ON encapi_internal.changes USING btree (name, id) WHERE (kind = 'group'::text);

CREATE INDEX changes_of_rules ON encapi_internal.changes USING btree (id) WHERE ((kind = 'group'::text) AND ((((before -> 'match'::text) IS DISTINCT FROM (after -> 'match'::text)) OR ((before -> 'admit'::text) IS DISTINCT FROM (after -> 'admit'::text))) OR ((before -> 'stack'::text) IS DISTINCT FROM (after -> 'stack'::text))));

CREATE INDEX changes_that_delete ON encapi_internal.changes USING btree (kind, name) WHERE (action = 'delete'::text);

CREATE INDEX changes_that_redact ON encapi_internal.changes USING btree (changeset) WHERE (kind = 'redaction'::text);

CREATE INDEX changesets_of_stacks ON encapi_internal.changesets USING btree (stack, at) WHERE (stack IS NOT NULL);

CREATE INDEX facts_version_idx ON encapi_internal.facts USING btree (version);

CREATE INDEX handovers_at_idx ON encapi_internal.handovers USING btree (at) WHERE is_waiting;

CREATE INDEX last_applies_holder ON encapi_internal.last_applies USING btree (holder);

CREATE INDEX retained_kind_idx ON encapi_internal.retained USING btree (kind) WHERE is_lost;

CREATE INDEX nodes_override_until ON public.nodes USING btree (override_until) WHERE (override_until IS NOT NULL);

CREATE INDEX nodes_role ON public.nodes USING btree (role);

CREATE INDEX nodes_stack ON public.nodes USING btree (stack);

CREATE INDEX nodes_with_upper_case ON public.nodes USING btree (lower((certname COLLATE "C"))) WHERE (certname <> lower((certname COLLATE "C")));

CREATE TRIGGER encapi_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON encapi_internal.changes FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.refuse_rewrite();

ALTER TABLE encapi_internal.changes ENABLE ALWAYS TRIGGER encapi_append_only;

CREATE TRIGGER encapi_append_only BEFORE DELETE OR TRUNCATE ON encapi_internal.changesets FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.refuse_rewrite();

ALTER TABLE encapi_internal.changesets ENABLE ALWAYS TRIGGER encapi_append_only;

CREATE CONSTRAINT TRIGGER encapi_certnames AFTER INSERT ON encapi_internal.changes FROM public.nodes DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (
        CASE
            WHEN ((new.kind <> 'node'::text) OR (new.action <> 'create'::text)) THEN false
            WHEN (current_setting('encapi.unchecked_changeset'::text, true) = (new.changeset)::text) THEN false
            ELSE (set_config('encapi.unchecked_changeset'::text, (new.changeset)::text, true) IS NOT NULL)
        END) EXECUTE FUNCTION encapi_internal.check_certnames();

ALTER TABLE encapi_internal.changes ENABLE ALWAYS TRIGGER encapi_certnames;

CREATE TRIGGER encapi_delete AFTER DELETE ON encapi_internal.enrollments REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('enrollment', 'certname');

ALTER TABLE encapi_internal.enrollments ENABLE ALWAYS TRIGGER encapi_delete;

CREATE TRIGGER encapi_delete AFTER DELETE ON encapi_internal.groups REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('group', 'name');

ALTER TABLE encapi_internal.groups ENABLE ALWAYS TRIGGER encapi_delete;

CREATE TRIGGER encapi_delete AFTER DELETE ON encapi_internal.tokens REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('token', 'name');

ALTER TABLE encapi_internal.tokens ENABLE ALWAYS TRIGGER encapi_delete;

CREATE TRIGGER encapi_insert AFTER INSERT ON encapi_internal.enrollments REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('enrollment', 'certname');

ALTER TABLE encapi_internal.enrollments ENABLE ALWAYS TRIGGER encapi_insert;

CREATE TRIGGER encapi_insert AFTER INSERT ON encapi_internal.groups REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('group', 'name');

ALTER TABLE encapi_internal.groups ENABLE ALWAYS TRIGGER encapi_insert;

CREATE TRIGGER encapi_insert AFTER INSERT ON encapi_internal.tokens REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('token', 'name');

ALTER TABLE encapi_internal.tokens ENABLE ALWAYS TRIGGER encapi_insert;

CREATE TRIGGER encapi_release AFTER INSERT ON encapi_internal.changes REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.release_retained();

ALTER TABLE encapi_internal.changes ENABLE ALWAYS TRIGGER encapi_release;

CREATE CONSTRAINT TRIGGER encapi_seal AFTER INSERT ON encapi_internal.changesets DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION encapi_internal.seal_changeset();

ALTER TABLE encapi_internal.changesets ENABLE ALWAYS TRIGGER encapi_seal;

CREATE TRIGGER encapi_sealed BEFORE UPDATE ON encapi_internal.changesets FOR EACH ROW WHEN ((old.revision IS NOT NULL)) EXECUTE FUNCTION encapi_internal.refuse_rewrite();

ALTER TABLE encapi_internal.changesets ENABLE ALWAYS TRIGGER encapi_sealed;

CREATE TRIGGER encapi_truncate BEFORE TRUNCATE ON encapi_internal.enrollments FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('enrollment', 'certname');

ALTER TABLE encapi_internal.enrollments ENABLE ALWAYS TRIGGER encapi_truncate;

CREATE TRIGGER encapi_truncate BEFORE TRUNCATE ON encapi_internal.groups FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('group', 'name');

ALTER TABLE encapi_internal.groups ENABLE ALWAYS TRIGGER encapi_truncate;

CREATE TRIGGER encapi_truncate BEFORE TRUNCATE ON encapi_internal.tokens FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('token', 'name');

ALTER TABLE encapi_internal.tokens ENABLE ALWAYS TRIGGER encapi_truncate;

CREATE TRIGGER encapi_update AFTER UPDATE ON encapi_internal.enrollments REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('enrollment', 'certname');

ALTER TABLE encapi_internal.enrollments ENABLE ALWAYS TRIGGER encapi_update;

CREATE TRIGGER encapi_update AFTER UPDATE ON encapi_internal.groups REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('group', 'name');

ALTER TABLE encapi_internal.groups ENABLE ALWAYS TRIGGER encapi_update;

CREATE TRIGGER encapi_update AFTER UPDATE ON encapi_internal.tokens REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('token', 'name');

ALTER TABLE encapi_internal.tokens ENABLE ALWAYS TRIGGER encapi_update;

CREATE TRIGGER encapi_delete AFTER DELETE ON public.nodes REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('node', 'certname');

ALTER TABLE public.nodes ENABLE ALWAYS TRIGGER encapi_delete;

CREATE TRIGGER encapi_delete AFTER DELETE ON public.roles REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('role', 'name');

ALTER TABLE public.roles ENABLE ALWAYS TRIGGER encapi_delete;

CREATE TRIGGER encapi_delete AFTER DELETE ON public.statuses REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('status', 'name');

ALTER TABLE public.statuses ENABLE ALWAYS TRIGGER encapi_delete;

CREATE TRIGGER encapi_insert AFTER INSERT ON public.nodes REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('node', 'certname');

ALTER TABLE public.nodes ENABLE ALWAYS TRIGGER encapi_insert;

CREATE TRIGGER encapi_insert AFTER INSERT ON public.roles REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('role', 'name');

ALTER TABLE public.roles ENABLE ALWAYS TRIGGER encapi_insert;

CREATE TRIGGER encapi_insert AFTER INSERT ON public.statuses REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('status', 'name');

ALTER TABLE public.statuses ENABLE ALWAYS TRIGGER encapi_insert;

CREATE TRIGGER encapi_truncate BEFORE TRUNCATE ON public.nodes FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('node', 'certname');

ALTER TABLE public.nodes ENABLE ALWAYS TRIGGER encapi_truncate;

CREATE TRIGGER encapi_truncate BEFORE TRUNCATE ON public.roles FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('role', 'name');

ALTER TABLE public.roles ENABLE ALWAYS TRIGGER encapi_truncate;

CREATE TRIGGER encapi_update AFTER UPDATE ON public.nodes REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('node', 'certname');

ALTER TABLE public.nodes ENABLE ALWAYS TRIGGER encapi_update;

CREATE TRIGGER encapi_update AFTER UPDATE ON public.roles REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('role', 'name');

ALTER TABLE public.roles ENABLE ALWAYS TRIGGER encapi_update;

CREATE TRIGGER encapi_update AFTER UPDATE ON public.statuses REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('status', 'name');

ALTER TABLE public.statuses ENABLE ALWAYS TRIGGER encapi_update;

CREATE TRIGGER history_of_truncate BEFORE TRUNCATE ON public.statuses FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('status', 'name');

ALTER TABLE public.statuses ENABLE ALWAYS TRIGGER history_of_truncate;

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_environment_fkey FOREIGN KEY (environment) REFERENCES public.statuses(name) ON UPDATE CASCADE;

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_previous_environment_fkey FOREIGN KEY (previous_environment) REFERENCES public.statuses(name) ON UPDATE CASCADE ON DELETE SET NULL;

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_role_fkey FOREIGN KEY (role) REFERENCES public.roles(name) ON UPDATE CASCADE;

GRANT USAGE ON SCHEMA audit TO encapi_auditor;

GRANT SELECT ON TABLE audit.classification TO encapi_auditor;

GRANT SELECT ON TABLE audit.admitted_hosts TO encapi_auditor;

GRANT SELECT ON TABLE audit.changes TO encapi_auditor;

GRANT SELECT ON TABLE audit.changesets TO encapi_auditor;

GRANT SELECT ON TABLE audit.compilers TO encapi_auditor;

GRANT SELECT ON TABLE audit.fact_changes TO encapi_auditor;

GRANT SELECT ON TABLE audit.facts TO encapi_auditor;

GRANT SELECT ON TABLE audit.fallback_hosts TO encapi_auditor;

GRANT SELECT ON TABLE audit.gate_results TO encapi_auditor;

GRANT SELECT ON TABLE audit.group_members TO encapi_auditor;

GRANT SELECT ON TABLE audit.groups TO encapi_auditor;

GRANT SELECT ON TABLE audit.last_seen TO encapi_auditor;

GRANT SELECT ON TABLE audit.overrides TO encapi_auditor;

GRANT SELECT ON TABLE audit.quiet_nodes TO encapi_auditor;

GRANT SELECT ON TABLE audit.unknown_hosts TO encapi_auditor;
