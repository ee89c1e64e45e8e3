/**
 * Refuses a new certname that ends in a dot, or that differs from another only in letter case. A unique index or a check
 * constraint would also refuse the rows that a database already has. So a trigger checks what the history shows as
 * created, which includes the new name of a renamed row.
 */
export const certnames = `
create index if not exists nodes_with_upper_case on nodes (lower(certname collate "C"))
  where certname <> lower(certname collate "C");

-- Each check writes the one row. A transaction whose snapshot is too old to show all certnames then fails to serialize.
drop table if exists encapi_internal.last_certname_check;
create table encapi_internal.last_certname_check (
  is_only_row boolean primary key default true check (is_only_row),
  changeset bigint not null
);

-- Checks the nodes that the changeset has created from this change on, and that still exist.
create or replace function encapi_internal.check_certnames() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp set jit = off as $$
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
end $$;

-- FROM tells the function which schema has the nodes. WHEN queues one check for any number of nodes: the setting names
-- the changeset for which a check is already waiting.
drop trigger if exists encapi_certnames on encapi_internal.changes;
create constraint trigger encapi_certnames after insert on encapi_internal.changes from nodes
  deferrable initially deferred for each row
  when (case
    when new.kind <> 'node' or new.action <> 'create' then false
    when current_setting('encapi.unchecked_changeset', true) = new.changeset::text then false
    else set_config('encapi.unchecked_changeset', new.changeset::text, true) is not null end)
  execute function encapi_internal.check_certnames();
alter table encapi_internal.changes enable always trigger encapi_certnames;
`;
