import { MIGRATIONS } from '../../migrations/index.ts';
import { createDatabase, query } from './database.ts';

// Databases of earlier versions. Those of versions 5 and 6 need the release that made them; see npm run test:release.

const STAMPS = 'created_at timestamptz not null default now(), updated_at timestamptz not null default now()';
const GO_TABLES = `
  create table statuses (name text primary key, description text not null default '', ${STAMPS});
  create table roles (name text primary key, description text not null default '', default_params jsonb not null default '{}', ${STAMPS});
  create table nodes (certname text primary key, role text not null references roles (name) on update cascade,
    environment text not null references statuses (name) on update cascade, params jsonb not null default '{}', ${STAMPS});
  insert into statuses (name) values ('production'), ('testing'), ('feature-x');
  insert into roles (name, default_params) values ('roles::web', '{"port": 1000000}'), ('roles::db', 'null');
  insert into nodes (certname, role, environment, params, created_at) values
    ('Upper.net', 'roles::web', 'feature-x', '{"title": "x"}', '2020-01-01'), ('b.net', 'roles::db', 'testing', '{}', '2020-01-01');`;
export const GO_SECOND_MIGRATION = `
  alter table nodes add column previous_environment text references statuses (name) on update cascade on delete set null;
  update nodes set previous_environment = 'production' where certname = 'b.net';`;
export const GO_TRACKING = `
  create table schema_migrations (version text primary key, applied_at timestamptz not null default now());
  insert into schema_migrations (version) values ('0001_init.sql');`;

/** The Go encapi's first schema with the nodes Upper.net and b.net, after the statements in `more`. */
export async function goDatabase(more = '') {
  const url = await createDatabase('template0');
  await query(url, GO_TABLES + more);
  return url;
}

async function emptyDatabaseOf(version) {
  const url = await createDatabase('template0');
  const steps = MIGRATIONS.filter((migration) => migration.version <= version).map(
    (migration) => `${migration.statements} insert into encapi_internal.migrations values (${migration.version});`,
  );
  await query(
    url,
    `create schema encapi_internal;
     create table encapi_internal.migrations (version integer primary key, applied_at timestamptz not null default now());
     ${steps.join('')}`,
  );
  return url;
}

/** Version 4 with the node a.net, after the statements in `more`. */
export async function version4Database(more = '') {
  const url = await emptyDatabaseOf(4);
  await query(
    url,
    `insert into statuses (name) values ('production');
     insert into roles (name) values ('roles::web');
     insert into nodes (certname, role, environment, params, stack)
       values ('a.net', 'roles::web', 'production', '{"from": "version 4"}', 'default');
     ${more}`,
  );
  return url;
}

/** Version 7 with the environment production, and a changeset for each of `transactions`. The first has the number 2. */
export async function version7Database(...transactions) {
  const url = await emptyDatabaseOf(7);
  for (const statements of ["insert into statuses (name) values ('production')", ...transactions])
    await query(url, statements);
  return url;
}
