import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { migrate } from '../../api/store/migrate.ts';
import { MIGRATIONS } from '../../migrations/index.ts';
import { ROOT } from '../../scripts/project.ts';
import { createSandbox } from '../../scripts/sandbox.ts';
import { createDatabase, dump, psql, query, restore } from '../support/database.ts';
import { node, spawnEncapi, startEncapi } from '../support/encapi.ts';
import { describeWith } from '../support/programs.ts';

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
const SECOND_MIGRATION = `
  alter table nodes add column previous_environment text references statuses (name) on update cascade on delete set null;
  update nodes set previous_environment = 'production' where certname = 'b.net';`;
const TRACKING = `
  create table schema_migrations (version text primary key, applied_at timestamptz not null default now());
  insert into schema_migrations (version) values ('0001_init.sql');`;

describeWith(['postgres'], "a Go encapi's database", () => {
  test.each([
    ['at its first version', ''],
    ['with its tracking table', TRACKING],
    ['with its second migration', SECOND_MIGRATION],
    ['with both', TRACKING + SECOND_MIGRATION],
  ])('%s keeps every row, served and reported', async (_name, more) => {
    const DATABASE_URL = await createDatabase('template0');
    await query(DATABASE_URL, GO_TABLES + more);
    const rows = () =>
      query(
        DATABASE_URL,
        'select certname, role, environment, params, created_at, updated_at from nodes order by certname',
      );
    const before = await rows();
    const encapi = await spawnEncapi({ DATABASE_URL });
    expect(await rows()).toEqual(before);
    for (const certname of ['Upper.net', 'upper.net']) {
      expect((await encapi.lookUp(certname)).text).toMatch(/environment: feature-x\n.*port: 1000000\n/s);
    }
    await expect.poll(encapi.output).toContain('rows that a write would refuse');
    expect(await encapi.cli('validate', '--stored')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/feature-x.*Upper.net.*upper case.*reserves \$title/s),
    });
    expect(await encapi.sql('select * from audit.classification_at(now()) order by 1')).toEqual(
      await encapi.sql('select * from audit.classification order by 1'),
    );
    expect(await encapi.sql('select count(*)::int from schema_migrations')).toEqual([{ count: 2 }]);

    await encapi.seed([node('b.net')]);
    expect((await encapi.client.nodes.get('b.net')).environment).toBe(
      more.includes(SECOND_MIGRATION) ? 'testing' : 'production',
    );
    await encapi.client.nodes.delete('Upper.net');
    expect((await encapi.lookUp('upper.net')).status).toBe(404);
  });
});

describeWith(['postgres'], 'migrations', () => {
  test('are safe when replicas start together', async () => {
    const url = await createDatabase('template0');
    await Promise.all(Array.from({ length: 8 }, () => migrate(url)));
    expect(await query(url, 'select from encapi_internal.migrations')).toHaveLength(MIGRATIONS.length);
  });

  test('refuse a schema from a later release', async () => {
    const DATABASE_URL = await createDatabase();
    await query(DATABASE_URL, 'insert into encapi_internal.migrations (version) values (999)');
    await expect(startEncapi({ DATABASE_URL })).rejects.toThrow('upgrade encapi');
  });

  test('say what to do when the tables were dropped, and that works', async () => {
    const DATABASE_URL = await createDatabase();
    await query(DATABASE_URL, 'drop table nodes, roles, statuses cascade');
    await expect(startEncapi({ DATABASE_URL })).rejects.toThrow('drop the schemas encapi_internal and audit');
    await query(DATABASE_URL, 'drop schema encapi_internal, audit cascade');
    expect((await (await startEncapi({ DATABASE_URL })).lookUp('a.net')).status).toBe(404);
  });

  test("need no more than owning the database, and the manual's grants make the auditor", async () => {
    // A cluster of its own, because on the shared one the auditor's role exists already.
    const { cluster, remove } = await createSandbox();
    onTestFinished(remove);
    await cluster.query('create role modest login');
    await cluster.query('create database theirs owner modest');
    const asAdmin = cluster.url('theirs');
    const encapi = await startEncapi({ DATABASE_URL: asAdmin.replace('encapi@', 'modest@') });
    await encapi.seed([node('a.net')]);
    const audit = () => psql(asAdmin, 'set role encapi_auditor; select certname from audit.classification_at(now());');
    expect((await audit()).stderr).toContain('does not exist');
    await psql(asAdmin, readFileSync(join(ROOT, 'docs/audit.md'), 'utf8').match(/```psql\n(.*?)```/s)[1]);
    expect((await audit()).output).toBe('a.net\n');
  });
});

describeWith(['postgres'], 'pg_dump', () => {
  test('restores into another database with its history, tokens and triggers', async () => {
    const original = await startEncapi();
    await original.seed([node('a.net', { params: { n: 0.1 }, classes: { ntp: { n: 1e21 } } })]);
    const { token } = await original.client.createToken({ name: 'ci', scope: 'full' });
    const DATABASE_URL = await createDatabase('template0');
    await restore(DATABASE_URL, await dump(original.databaseUrl));

    const copy = await startEncapi({ DATABASE_URL });
    expect((await copy.lookUp('a.net')).text).toBe((await original.lookUp('a.net')).text);
    expect(await copy.client.history()).toEqual(await original.client.history());
    expect((await copy.request('DELETE', '/api/v1/nodes/a.net', undefined, { token })).status).toBe(204);
    expect((await copy.client.changesets())[0]).toMatchObject({ changeset: 3, actor: 'ci' });
  });
});
