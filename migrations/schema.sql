-- The schema after all migrations, as pg_dump 15 prints it. `npm run schema` writes this file.

CREATE SCHEMA audit;

COMMENT ON SCHEMA audit IS 'Read-only, stable views of encapi for auditors.';

CREATE SCHEMA encapi_additions;

CREATE SCHEMA encapi_internal;

CREATE FUNCTION audit.class_list(role text, classes jsonb) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    AS $$
  select array_remove(array[role], null)
    || array(select name from jsonb_object_keys(classes) as name where name is distinct from role order by name collate "C")
$$;

COMMENT ON FUNCTION audit.class_list(role text, classes jsonb) IS 'The classes of a node in the order in which they are served.';

CREATE FUNCTION encapi_additions.class_list(role text, classes jsonb, class_order jsonb) RETURNS text[]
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

COMMENT ON FUNCTION encapi_additions.class_list(role text, classes jsonb, class_order jsonb) IS 'As audit.class_list, for a node that may state the order.';

CREATE FUNCTION encapi_additions.imposed_environment(node jsonb) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
  select node ->> 'environment' where node ->> 'environment' <> 'testing'
    or (node @> '{"verbatim": true, "no_environment": false}'
      and (node ->> 'override_environment' is distinct from 'testing'
        or coalesce(node ->> 'previous_environment', 'testing') = 'testing'))
$$;

COMMENT ON FUNCTION encapi_additions.imposed_environment(node jsonb) IS 'The environment that Puppet is told to use, for a row of nodes as JSON.';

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
    CONSTRAINT class_order_is_a_list_of_names CHECK (((jsonb_typeof(class_order) = 'array'::text) AND (NOT (class_order @? 'strict $[*]?(@.type() != "string")'::jsonpath)))),
    CONSTRAINT classes_are_a_map_of_maps_with_exact_numbers CHECK (((classes = '{}'::jsonb) OR ((jsonb_typeof(classes) = 'object'::text) AND (NOT (classes @? 'strict $.*?(@.type() != "object")'::jsonpath)) AND encapi_internal.has_exact_numbers(classes))))
);

CREATE TABLE public.roles (
    name text NOT NULL,
    description text DEFAULT ''::text NOT NULL,
    default_params jsonb DEFAULT '{}'::jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    stack text,
    exact text
);

CREATE VIEW audit.classification AS
 SELECT n.certname,
    n.role,
    n.environment,
    encapi_additions.class_list(n.role, n.classes, n.class_order) AS classes,
    (
        CASE
            WHEN (n.role IS NULL) THEN '{}'::jsonb
            ELSE jsonb_build_object(n.role, '{}'::jsonb)
        END || n.classes) AS class_parameters,
    (COALESCE(r.default_params, '{}'::jsonb) || n.params) AS parameters,
    n.stack,
    encapi_additions.imposed_environment(to_jsonb(n.*)) AS imposed_environment,
    n.verbatim,
    n.exact,
    r.exact AS role_exact
   FROM (public.nodes n
     LEFT JOIN public.roles r ON ((r.name = n.role)));

COMMENT ON VIEW audit.classification IS 'What each node gets now. Values from a distro resolver are not in it.';

COMMENT ON COLUMN audit.classification.certname IS 'The node.';

COMMENT ON COLUMN audit.classification.role IS 'Its main class, if it has one.';

COMMENT ON COLUMN audit.classification.environment IS 'Where it is. See imposed_environment for testing.';

COMMENT ON COLUMN audit.classification.classes IS 'In the order in which they are served.';

COMMENT ON COLUMN audit.classification.class_parameters IS 'Each class with its class parameters.';

COMMENT ON COLUMN audit.classification.parameters IS 'Role defaults, overlaid by the parameters of the node.';

COMMENT ON COLUMN audit.classification.stack IS 'The stack that owns it, if any.';

COMMENT ON COLUMN audit.classification.imposed_environment IS 'What Puppet is told to use. Null where the agent chooses.';

COMMENT ON COLUMN audit.classification.verbatim IS 'Whether class parameters are sent whatever the compiler asks for.';

COMMENT ON COLUMN audit.classification.exact IS 'The order and types that JSON cannot hold, as YAML. A parameter counts only while its plain form equals the JSON.';

COMMENT ON COLUMN audit.classification.role_exact IS 'The same for the defaults of its role.';

CREATE FUNCTION audit.classification_at(moment timestamp with time zone) RETURNS SETOF audit.classification
    LANGUAGE sql STABLE
    AS $$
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

COMMENT ON FUNCTION audit.classification_at(moment timestamp with time zone) IS 'What audit.classification showed at that moment.';

CREATE FUNCTION encapi_additions.require_version_5() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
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

COMMENT ON COLUMN audit.changes.kind IS 'node, role, status, token, enrollment or autosign.';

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

CREATE TABLE encapi_internal.lookups (
    result text NOT NULL,
    certname text NOT NULL,
    first_at timestamp with time zone NOT NULL,
    last_at timestamp with time zone NOT NULL,
    CONSTRAINT lookups_result_check CHECK ((result = ANY (ARRAY['known'::text, 'unknown'::text, 'fallback'::text])))
)
WITH (fillfactor='70');

CREATE VIEW audit.fallback_hosts AS
 SELECT l.certname,
    l.first_at AS first_asked,
    l.last_at AS last_asked
   FROM encapi_internal.lookups l
  WHERE ((l.result = 'fallback'::text) AND (NOT (EXISTS ( SELECT
           FROM public.nodes
          WHERE (nodes.certname = l.certname)))));

COMMENT ON VIEW audit.fallback_hosts IS 'Hosts that got the answer of Cobbler and are still unseeded.';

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

CREATE VIEW audit.last_seen AS
 SELECT n.certname,
    n.role,
    n.environment,
    l.first_at AS first_asked,
    l.last_at AS last_asked
   FROM (public.nodes n
     LEFT JOIN encapi_internal.lookups l ON (((l.result = 'known'::text) AND (l.certname = n.certname))));

COMMENT ON VIEW audit.last_seen IS 'When each node asked, to within a minute. Null if it never has.';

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
          WHERE (nodes.certname = l.certname)))));

COMMENT ON VIEW audit.unknown_hosts IS 'Hosts that got a 404 and are still not nodes: the latest 10,000.';

CREATE TABLE encapi_additions.last_applies (
    stack text NOT NULL,
    at timestamp with time zone NOT NULL,
    actor text NOT NULL,
    environments text[] NOT NULL,
    holder text,
    basis text,
    sensitive text[] DEFAULT '{}'::text[] NOT NULL,
    xid xid8
);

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
    used_at timestamp with time zone
);

ALTER TABLE encapi_internal.gate_results ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME encapi_internal.gate_results_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE encapi_internal.migrations (
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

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

ALTER TABLE ONLY encapi_additions.last_applies
    ADD CONSTRAINT last_applies_pkey PRIMARY KEY (stack);

ALTER TABLE ONLY encapi_internal.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);

ALTER TABLE ONLY encapi_internal.changesets
    ADD CONSTRAINT changesets_pkey PRIMARY KEY (id);

ALTER TABLE ONLY encapi_internal.changesets
    ADD CONSTRAINT changesets_revision_key UNIQUE (revision);

ALTER TABLE ONLY encapi_internal.enrollments
    ADD CONSTRAINT enrollments_pkey PRIMARY KEY (certname);

ALTER TABLE ONLY encapi_internal.gate_results
    ADD CONSTRAINT gate_results_pkey PRIMARY KEY (id);

ALTER TABLE ONLY encapi_internal.lookups
    ADD CONSTRAINT lookups_pkey PRIMARY KEY (result, certname);

ALTER TABLE ONLY encapi_internal.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);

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

CREATE INDEX last_applies_holder ON encapi_additions.last_applies USING btree (holder);

CREATE INDEX changes_changeset ON encapi_internal.changes USING btree (changeset, id);

CREATE INDEX changes_name ON encapi_internal.changes USING btree (name, id);

CREATE INDEX nodes_override_until ON public.nodes USING btree (override_until) WHERE (override_until IS NOT NULL);

CREATE INDEX nodes_role ON public.nodes USING btree (role);

CREATE INDEX nodes_stack ON public.nodes USING btree (stack);

CREATE TRIGGER encapi_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON encapi_internal.changes FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.refuse_rewrite();

ALTER TABLE encapi_internal.changes ENABLE ALWAYS TRIGGER encapi_append_only;

CREATE TRIGGER encapi_append_only BEFORE DELETE OR TRUNCATE ON encapi_internal.changesets FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.refuse_rewrite();

ALTER TABLE encapi_internal.changesets ENABLE ALWAYS TRIGGER encapi_append_only;

CREATE TRIGGER encapi_delete AFTER DELETE ON encapi_internal.enrollments REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('enrollment', 'certname');

ALTER TABLE encapi_internal.enrollments ENABLE ALWAYS TRIGGER encapi_delete;

CREATE TRIGGER encapi_delete AFTER DELETE ON encapi_internal.tokens REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('token', 'name');

ALTER TABLE encapi_internal.tokens ENABLE ALWAYS TRIGGER encapi_delete;

CREATE TRIGGER encapi_insert AFTER INSERT ON encapi_internal.enrollments REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('enrollment', 'certname');

ALTER TABLE encapi_internal.enrollments ENABLE ALWAYS TRIGGER encapi_insert;

CREATE TRIGGER encapi_insert AFTER INSERT ON encapi_internal.tokens REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('token', 'name');

ALTER TABLE encapi_internal.tokens ENABLE ALWAYS TRIGGER encapi_insert;

CREATE CONSTRAINT TRIGGER encapi_seal AFTER INSERT ON encapi_internal.changesets DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION encapi_internal.seal_changeset();

ALTER TABLE encapi_internal.changesets ENABLE ALWAYS TRIGGER encapi_seal;

CREATE TRIGGER encapi_sealed BEFORE UPDATE ON encapi_internal.changesets FOR EACH ROW WHEN ((old.revision IS NOT NULL)) EXECUTE FUNCTION encapi_internal.refuse_rewrite();

ALTER TABLE encapi_internal.changesets ENABLE ALWAYS TRIGGER encapi_sealed;

CREATE TRIGGER encapi_truncate BEFORE TRUNCATE ON encapi_internal.enrollments FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('enrollment', 'certname');

ALTER TABLE encapi_internal.enrollments ENABLE ALWAYS TRIGGER encapi_truncate;

CREATE TRIGGER encapi_truncate BEFORE TRUNCATE ON encapi_internal.tokens FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('token', 'name');

ALTER TABLE encapi_internal.tokens ENABLE ALWAYS TRIGGER encapi_truncate;

CREATE TRIGGER encapi_update AFTER UPDATE ON encapi_internal.enrollments REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('enrollment', 'certname');

ALTER TABLE encapi_internal.enrollments ENABLE ALWAYS TRIGGER encapi_update;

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

CREATE TRIGGER encapi_truncate BEFORE TRUNCATE ON public.statuses FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('status', 'name');

ALTER TABLE public.statuses ENABLE ALWAYS TRIGGER encapi_truncate;

CREATE TRIGGER encapi_update AFTER UPDATE ON public.nodes REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('node', 'certname');

ALTER TABLE public.nodes ENABLE ALWAYS TRIGGER encapi_update;

CREATE TRIGGER encapi_update AFTER UPDATE ON public.roles REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('role', 'name');

ALTER TABLE public.roles ENABLE ALWAYS TRIGGER encapi_update;

CREATE TRIGGER encapi_update AFTER UPDATE ON public.statuses REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION encapi_internal.record_changes('status', 'name');

ALTER TABLE public.statuses ENABLE ALWAYS TRIGGER encapi_update;

CREATE TRIGGER require_version_5 BEFORE INSERT OR UPDATE ON public.nodes FOR EACH ROW WHEN (((new.role IS NULL) OR (new.class_order IS NOT NULL) OR new.verbatim OR (new.exact IS NOT NULL))) EXECUTE FUNCTION encapi_additions.require_version_5('node', 'certname');

ALTER TABLE public.nodes ENABLE ALWAYS TRIGGER require_version_5;

CREATE TRIGGER require_version_5 BEFORE INSERT OR UPDATE ON public.roles FOR EACH ROW WHEN ((new.exact IS NOT NULL)) EXECUTE FUNCTION encapi_additions.require_version_5('role', 'name');

ALTER TABLE public.roles ENABLE ALWAYS TRIGGER require_version_5;

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_environment_fkey FOREIGN KEY (environment) REFERENCES public.statuses(name) ON UPDATE CASCADE;

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_previous_environment_fkey FOREIGN KEY (previous_environment) REFERENCES public.statuses(name) ON UPDATE CASCADE ON DELETE SET NULL;

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_role_fkey FOREIGN KEY (role) REFERENCES public.roles(name) ON UPDATE CASCADE;

GRANT USAGE ON SCHEMA audit TO encapi_auditor;

GRANT USAGE ON SCHEMA encapi_additions TO PUBLIC;

GRANT SELECT ON TABLE audit.classification TO encapi_auditor;

REVOKE ALL ON FUNCTION encapi_additions.require_version_5() FROM PUBLIC;

GRANT SELECT ON TABLE audit.changes TO encapi_auditor;

GRANT SELECT ON TABLE audit.changesets TO encapi_auditor;

GRANT SELECT ON TABLE audit.fallback_hosts TO encapi_auditor;

GRANT SELECT ON TABLE audit.gate_results TO encapi_auditor;

GRANT SELECT ON TABLE audit.last_seen TO encapi_auditor;

GRANT SELECT ON TABLE audit.overrides TO encapi_auditor;

GRANT SELECT ON TABLE audit.quiet_nodes TO encapi_auditor;

GRANT SELECT ON TABLE audit.unknown_hosts TO encapi_auditor;
