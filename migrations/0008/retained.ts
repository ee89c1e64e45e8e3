/** What a replica has written back after a loss. See api/replica/retained.ts. */
export const retained = `
drop table if exists encapi_internal.retained;

create table encapi_internal.retained (
  kind text,
  name text,
  stack text,
  -- As a replica holds it. Null if the generation has no such record.
  record jsonb,
  -- False once the database has the record again.
  is_lost boolean not null,
  -- When a database last confirmed it, in milliseconds since 1970.
  confirmed_at bigint not null,
  primary key (kind, name)
);
create index on encapi_internal.retained (kind) where is_lost;
comment on table encapi_internal.retained is 'The generation of records that replicas serve after this database has lost some.';

-- Using a role creates it without values, and that says nothing of those that it had. Nor does an override, or encapi's
-- own housekeeping.
create or replace function encapi_internal.declares(kind text, before jsonb, after jsonb, via text) returns boolean
language sql immutable as $$
  select via is distinct from 'encapi' and case
    when kind = 'role' and before is null then
      after ->> 'stack' is not null or after -> 'default_params' <> '{}' or after -> 'classes' <> '{}'
    when kind = 'node' and before is not null and after is not null then
      (before ->> 'override_environment', before ->> 'override_until', before ->> 'override_reason')
        is not distinct from (after ->> 'override_environment', after ->> 'override_until', after ->> 'override_reason')
    else true end $$;

-- A record that had moved to another stack stays lost when its earlier stack gives it up.
create or replace function encapi_internal.replaces_lost(stack text, kind text, before jsonb, after jsonb, via text)
returns boolean language sql immutable as $$
  select encapi_internal.declares(kind, before, after, via)
    and not coalesce(before ->> 'stack' <> stack and after ->> 'stack' is null, false) $$;

create or replace function encapi_internal.release_retained() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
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
create or replace trigger encapi_release after insert on encapi_internal.changes
  referencing new table as new_rows for each statement execute function encapi_internal.release_retained();
alter table encapi_internal.changes enable always trigger encapi_release;

comment on column audit.changes.kind is 'node, role, status, group, token, enrollment, autosign, redaction or loss.';
`;
