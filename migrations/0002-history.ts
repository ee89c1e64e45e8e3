/** History written by triggers, so that no way of changing a record can leave it out. Replicas follow it too. */
export const history = `
create table encapi_internal.changesets (
  id bigint generated always as identity primary key,
  -- Set at commit. Unlike ids, revisions become visible in order.
  revision bigint unique,
  -- Tells this revision from one of the same number after a restore or a failover.
  nonce uuid not null default gen_random_uuid(),
  xid xid8 not null default pg_current_xact_id(),
  at timestamptz not null default clock_timestamp(),
  actor text not null,
  via text not null,
  db_user text not null default session_user,
  stack text,
  message text,
  git_commit text
);
create sequence encapi_internal.revisions;

create table encapi_internal.changes (
  id bigint generated always as identity primary key,
  changeset bigint not null,
  kind text not null,
  name text not null,
  action text not null,
  before jsonb,
  after jsonb
);
create index changes_name on encapi_internal.changes (name, id);
create index changes_changeset on encapi_internal.changes (changeset, id);

create function encapi_internal.setting(name text) returns text
language sql stable as $$ select nullif(current_setting('encapi.' || name, true), '') $$;

create function encapi_internal.current_changeset() returns bigint
language plpgsql as $$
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

-- Runs at commit. The lock is held until the commit is visible, so no later revision can overtake this one.
create function encapi_internal.seal_changeset() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  perform pg_advisory_xact_lock(1701733217, 2);
  update encapi_internal.changesets
    set revision = nextval('encapi_internal.revisions'), at = clock_timestamp() where id = new.id;
  perform pg_notify('encapi', '');
  return null;
end $$;
create constraint trigger encapi_seal after insert on encapi_internal.changesets
  deferrable initially deferred for each row execute function encapi_internal.seal_changeset();
alter table encapi_internal.changesets enable always trigger encapi_seal;

create function encapi_internal.snapshot(record jsonb) returns jsonb
language sql immutable as $$ select record - '{created_at,updated_at,secret_hash}'::text[] $$;

-- Arguments: the kind of record, and its key column. The subselects make a changeset only when there is a row.
create function encapi_internal.record_changes() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp set timezone = 'UTC' as $$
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
end $$;

-- ENABLE ALWAYS keeps them firing under session_replication_role = replica.
create procedure encapi_internal.keep_history(target regclass, kind text, key text)
language plpgsql as $$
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
end $$;

create function encapi_internal.refuse_rewrite() returns trigger
language plpgsql as $$
begin
  raise exception 'the history is append-only' using hint = 'Undo a change with: encapi revert <changeset>';
end $$;
create trigger encapi_append_only before update or delete or truncate on encapi_internal.changes
  for each statement execute function encapi_internal.refuse_rewrite();
create trigger encapi_append_only before delete or truncate on encapi_internal.changesets
  for each statement execute function encapi_internal.refuse_rewrite();
create trigger encapi_sealed before update on encapi_internal.changesets
  for each row when (old.revision is not null) execute function encapi_internal.refuse_rewrite();
alter table encapi_internal.changes enable always trigger encapi_append_only;
alter table encapi_internal.changesets enable always trigger encapi_append_only, enable always trigger encapi_sealed;

select set_config('encapi.actor', 'encapi', true), set_config('encapi.via', 'encapi', true),
  set_config('encapi.message', 'Adopted from an existing database', true);
call encapi_internal.keep_history('statuses', 'status', 'name');
call encapi_internal.keep_history('roles', 'role', 'name');
call encapi_internal.keep_history('nodes', 'node', 'certname');
`;
