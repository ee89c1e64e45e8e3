/** The `audit` schema is a stable interface: later migrations may add to it, and nothing else. */
export const audit = `
create schema audit;
comment on schema audit is 'Read-only, stable views of encapi for auditors.';

create view audit.changesets as
  select id as changeset, at, actor, via, db_user, stack, message, git_commit,
    (select count(*) from encapi_internal.changes where changeset = changesets.id) as changes
  from encapi_internal.changesets;
comment on view audit.changesets is 'One row per transaction that changed something.';
comment on column audit.changesets.changeset is 'The number that encapi revert takes.';
comment on column audit.changesets.at is 'When it was committed.';
comment on column audit.changesets.actor is 'A token name, a JWT subject or a database role.';
comment on column audit.changesets.via is 'How the actor was identified: token, jwt, database, anonymous or encapi.';
comment on column audit.changesets.db_user is 'The database role that was logged in. A session cannot choose this one.';
comment on column audit.changesets.stack is 'The stack that was applied, if any.';
comment on column audit.changesets.message is 'What the writer gave as the reason.';
comment on column audit.changesets.git_commit is 'The commit that the writer named.';
comment on column audit.changesets.changes is 'How many rows it has in audit.changes.';

create view audit.changes as
  select s.at, c.changeset, s.actor, c.kind, c.name, c.action, c.before, c.after, c.id
  from encapi_internal.changes as c join encapi_internal.changesets as s on s.id = c.changeset;
comment on view audit.changes is 'One row per changed record, whether through the API or in SQL. Append-only.';
comment on column audit.changes.at is 'When it was committed.';
comment on column audit.changes.changeset is 'The transaction; see audit.changesets.';
comment on column audit.changes.actor is 'A token name, a JWT subject or a database role.';
comment on column audit.changes.kind is 'node, role, status, token, enrollment or autosign.';
comment on column audit.changes.name is 'The certname or name of the record.';
comment on column audit.changes.action is 'create, update or delete; for autosign, sign or refuse.';
comment on column audit.changes.before is 'The record before; null when it was created.';
comment on column audit.changes.after is 'The record after; null when it was deleted.';
comment on column audit.changes.id is 'Orders the changes of one record.';

create function audit.class_list(role text, classes jsonb) returns text[]
language sql immutable as $$
  select role || array(select name from jsonb_object_keys(classes) as name where name <> role order by name collate "C")
$$;
comment on function audit.class_list is 'The classes of a node in the order in which they are served.';

create view audit.classification as
  select n.certname, n.role, n.environment,
    audit.class_list(n.role, n.classes) as classes,
    jsonb_build_object(n.role, '{}'::jsonb) || n.classes as class_parameters,
    r.default_params || n.params as parameters,
    n.stack
  from nodes as n join roles as r on r.name = n.role;
comment on view audit.classification is 'What each node gets now. Values from a distro resolver are not in it.';
comment on column audit.classification.certname is 'The node.';
comment on column audit.classification.role is 'Its first class.';
comment on column audit.classification.environment is 'In testing, the agent chooses.';
comment on column audit.classification.classes is 'The role, then the other classes by name.';
comment on column audit.classification.class_parameters is 'Each class with its class parameters.';
comment on column audit.classification.parameters is 'Role defaults, overlaid by the parameters of the node.';
comment on column audit.classification.stack is 'The stack that owns it, if any.';

create function audit.classification_at(moment timestamptz) returns setof audit.classification
language sql stable as $$
  select n.name, n.after ->> 'role', n.after ->> 'environment',
    audit.class_list(n.after ->> 'role', n.after -> 'classes'),
    jsonb_build_object(n.after ->> 'role', '{}'::jsonb) || (n.after -> 'classes'),
    (select after -> 'default_params' from audit.changes
      where kind = 'role' and name = n.after ->> 'role' and at <= moment and after is not null
      order by id desc limit 1) || (n.after -> 'params'),
    n.after ->> 'stack'
  from (select distinct on (name) name, after from audit.changes
    where kind = 'node' and at <= moment order by name, id desc) as n
  where n.after is not null
$$;
comment on function audit.classification_at is 'What audit.classification showed at that moment.';

create view audit.last_seen as
  select n.certname, n.role, n.environment, l.first_at as first_asked, l.last_at as last_asked
  from nodes as n left join encapi_internal.lookups as l on l.result = 'known' and l.certname = n.certname;
comment on view audit.last_seen is 'When each node asked, to within a minute. Null if it never has.';

create view audit.quiet_nodes as
  select certname, role, environment, last_asked from audit.last_seen
  where last_asked is null or last_asked < now() - interval '2 hours';
comment on view audit.quiet_nodes is 'Nodes that have not asked for two hours, or never have.';

create view audit.unknown_hosts as
  select certname, first_at as first_asked, last_at as last_asked from encapi_internal.lookups as l
  where result = 'unknown' and not exists (select from nodes where certname = l.certname);
comment on view audit.unknown_hosts is 'Hosts that got a 404 and are still not nodes: the latest 10,000.';

create view audit.fallback_hosts as
  select certname, first_at as first_asked, last_at as last_asked from encapi_internal.lookups as l
  where result = 'fallback' and not exists (select from nodes where certname = l.certname);
comment on view audit.fallback_hosts is 'Hosts that got the answer of Cobbler and are still unseeded.';

create view audit.overrides as
  select certname, environment, previous_environment as returns_to, override_until as until,
    override_reason as reason, latest.actor, latest.at as since
  from nodes left join lateral (
    select actor, at from audit.changes
    where kind = 'node' and name = certname
      and (before -> 'override_environment', before -> 'override_until')
        is distinct from (after -> 'override_environment', after -> 'override_until')
    order by id desc limit 1) as latest on true
  where override_environment = environment and previous_environment is not null;
comment on view audit.overrides is 'Nodes held in another environment. Without until, it lasts until someone ends it.';

create view audit.gate_results as
  select id, at, actor, (report -> 'open')::boolean as open, report ->> 'verdict' as verdict,
    (report -> 'hosts')::integer as hosts, (report -> 'failing_hosts')::integer as failing_hosts, report
  from encapi_internal.gate_results;
comment on view audit.gate_results is 'Every run of the gate that had a write token, with its whole report.';
`;
