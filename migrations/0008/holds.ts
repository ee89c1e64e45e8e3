/** What the server keeps for the resources of the provider. See core/plan/holds.ts. */
export const holds = `
drop table if exists encapi_internal.holds, encapi_internal.handovers;

create table encapi_internal.holds (
  kind text,
  name text,
  mark text not null,
  primary key (kind, name)
);
comment on table encapi_internal.holds is 'Each record that a resource of the provider has written, with the mark of that write.';

create table encapi_internal.handovers (
  kind text,
  name text,
  plan text,
  at timestamptz not null default now(),
  -- Set for a deferral: how many nodes the plan writes.
  awaited integer,
  -- Set once the old address has let the record go. The column at is then the time of that.
  is_waiting boolean not null default false,
  primary key (kind, name, plan)
);
create index on encapi_internal.handovers (at) where is_waiting;
comment on table encapi_internal.handovers is 'Each plan that deletes a record at one address and creates it at another.';
`;
