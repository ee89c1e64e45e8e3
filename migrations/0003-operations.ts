/** Tokens, enrollments, lookups and gate results. None refers to `nodes`, so a wipe of the estate leaves them. */
export const operations = `
create table encapi_internal.tokens (
  name text primary key,
  secret_hash text not null unique,
  scope text not null,
  created_at timestamptz not null default now(),
  expires_at timestamptz,
  revoked_at timestamptz
);
call encapi_internal.keep_history('encapi_internal.tokens', 'token', 'name');

create table encapi_internal.enrollments (
  certname text primary key,
  secret_hash text not null,
  expires_at timestamptz not null,
  used_at timestamptz
);
call encapi_internal.keep_history('encapi_internal.enrollments', 'enrollment', 'certname');

create table encapi_internal.lookups (
  result text not null check (result in ('known', 'unknown', 'fallback')),
  certname text not null,
  first_at timestamptz not null,
  last_at timestamptz not null,
  primary key (result, certname)
) with (fillfactor = 70);

create table encapi_internal.gate_results (
  id bigint generated always as identity primary key,
  at timestamptz not null default now(),
  actor text not null,
  report jsonb not null
);
`;
