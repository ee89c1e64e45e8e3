/** The Go encapi's three tables with our columns added. It adopts a Go database at any of its versions. */
export const records = `
create table if not exists statuses (
  name text primary key,
  description text not null default '',
  created_at timestamptz not null default now(),
  updated_at timestamptz not null default now()
);
create table if not exists roles (
  name text primary key,
  description text not null default '',
  default_params jsonb not null default '{}',
  created_at timestamptz not null default now(),
  updated_at timestamptz not null default now()
);
create table if not exists nodes (
  certname text primary key,
  role text not null references roles on update cascade,
  environment text not null references statuses on update cascade,
  params jsonb not null default '{}',
  created_at timestamptz not null default now(),
  updated_at timestamptz not null default now()
);
alter table nodes add column if not exists previous_environment text
  references statuses on update cascade on delete set null;

-- With its own versions on record, the Go server can still start on this database.
create table if not exists schema_migrations (
  version text primary key,
  applied_at timestamptz not null default now()
);
insert into schema_migrations (version) values ('0001_init.sql'), ('0002_previous_environment.sql')
  on conflict do nothing;

alter table statuses add column stack text;
alter table roles add column stack text;
alter table nodes
  add column classes jsonb not null default '{}',
  add column stack text,
  add column override_environment text,
  add column override_until timestamptz,
  add column override_reason text;

-- Go writes a nil map as JSON null, and reads that as no parameters.
update roles set default_params = '{}' where default_params = 'null';
update nodes set params = '{}' where params = 'null';
-- Someone is working on these hosts, and the first apply must not pull them out of testing.
update nodes set override_environment = environment
  where environment = 'testing' and previous_environment is not null;

create index nodes_role on nodes (role);
create index nodes_stack on nodes (stack);
create index nodes_override_until on nodes (override_until) where override_until is not null;

-- The server holds numbers as doubles, so psql must not store one that a double would round.
-- Postgres sometimes prints a double with more digits than JavaScript does, hence the three spellings.
create function encapi_internal.has_exact_numbers(document jsonb) returns boolean
language sql immutable set extra_float_digits = 1 as $$
  select not exists (
    select from jsonb_path_query(document, 'strict $.** ? (@.type() == "number")') as found (number)
    where number::numeric not in (
      number::float8::text::numeric,
      number::float8::numeric,
      to_char(number::float8, '9.999999999999999EEEE')::numeric))
$$;

-- NOT VALID leaves adopted rows alone. The path test spares most rows the call.
alter table roles add constraint default_params_are_a_map_with_exact_numbers check (
  jsonb_typeof(default_params) = 'object'
  and (not default_params @? 'strict $.** ? (@.type() == "number" && (@.abs() > 1e15 || @.floor() != @))'
    or encapi_internal.has_exact_numbers(default_params))) not valid;
alter table nodes add constraint params_are_a_map_with_exact_numbers check (
  jsonb_typeof(params) = 'object'
  and (not params @? 'strict $.** ? (@.type() == "number" && (@.abs() > 1e15 || @.floor() != @))'
    or encapi_internal.has_exact_numbers(params))) not valid;
alter table nodes add constraint classes_are_a_map_of_maps_with_exact_numbers check (
  classes = '{}' or (jsonb_typeof(classes) = 'object'
    and not classes @? 'strict $.* ? (@.type() != "object")'
    and encapi_internal.has_exact_numbers(classes)));

create table encapi_internal.stacks (
  name text primary key,
  mark text not null
);
`;
