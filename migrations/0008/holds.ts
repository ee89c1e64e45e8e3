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
  -- Set if the plan cannot tell yet whether another address takes the record.
  is_deferral boolean not null default false,
  -- Set once the old address has let the record go.
  is_waiting boolean not null default false,
  primary key (kind, name, plan)
);
comment on table encapi_internal.handovers is 'Each plan that deletes a record at one address and creates it at another.';
`;
