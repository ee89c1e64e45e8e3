import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { migrate } from '../../api/store/migrate.ts';
import { MIGRATIONS, SCHEMA_VERSION } from '../../migrations/index.ts';
import { ROOT } from '../../scripts/project.ts';
import { createSandbox } from '../../scripts/sandbox.ts';
import { alterDatabase, createDatabase, psql, query, session, uniqueName } from '../support/database.ts';
import { node, spawnEncapi, startEncapi } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { BURST, everyNode, share } from '../support/groups.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { version4Database, version7Database } from '../support/old-databases.ts';
import { describeWith } from '../support/programs.ts';
import { cobblerAnswer, serveHttp } from '../support/stand-ins.ts';

const VERSION = 'select max(version) from encapi_internal.migrations';
const NEXT_VERSION = `insert into encapi_internal.migrations (version) values (${SCHEMA_VERSION + 1})`;
const UNLISTED = cobblerAnswer('{}', '{roles::unlisted: {}}');

describeWith(['postgres'], 'migrations', () => {
  test('run once when replicas start together', async () => {
    const url = await createDatabase('template0');
    await Promise.all(Array.from({ length: 8 }, () => migrate(url)));
    expect(await query(url, 'select from encapi_internal.migrations')).toHaveLength(MIGRATIONS.length);
  });

  test('leave a version that no write changes', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { role: '', verbatim: true })], { groups: [everyNode('all')] });
    expect(await encapi.sql(VERSION)).toEqual([{ max: SCHEMA_VERSION }]);
  });

  test('add nothing to the history', async () => {
    const url = await version4Database();
    const history = () => query(url, 'select * from audit.changes order by id');
    const before = await history();
    await migrate(url);
    expect(await history()).toEqual(before);
  });

  test('say what to do when the tables were dropped', async () => {
    const DATABASE_URL = await createDatabase();
    await query(DATABASE_URL, 'drop table nodes, roles, statuses cascade');
    await expect(startEncapi({ DATABASE_URL })).rejects.toThrow('drop the schemas encapi_internal and audit');
    await query(DATABASE_URL, 'drop schema encapi_internal, audit cascade');
    expect((await (await startEncapi({ DATABASE_URL })).lookUp('a.net')).status).toBe(404);
  });

  test('need no more than owning the database', async () => {
    // On the shared cluster, the auditor's role exists already.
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

  test('wait while the database is read-only', async () => {
    const DATABASE_URL = await version4Database();
    await alterDatabase(DATABASE_URL, 'set default_transaction_read_only = on');
    const encapi = await startEncapi({ DATABASE_URL });
    expect((await encapi.lookUp('a.net')).status).toBe(503);
    await alterDatabase(DATABASE_URL, 'reset default_transaction_read_only');
    await expect.poll(async () => (await encapi.lookUp('a.net')).text).toContain('version 4');
  });

  test('wait for a transaction that holds a table, without holding up other readers', async () => {
    const DATABASE_URL = await version4Database();
    const reader = await session(DATABASE_URL);
    await reader.query('begin; select from nodes');
    const encapi = await startEncapi({ DATABASE_URL });
    expect((await encapi.get('/readyz')).status).toBe(503);
    expect(await query(DATABASE_URL, 'select certname from nodes')).toEqual([{ certname: 'a.net' }]);
    await reader.query('rollback');
    await expect.poll(async () => (await encapi.lookUp('a.net')).text).toContain('version 4');
  });

  test('keep a replica that serves its snapshot from being ready until they have run', async () => {
    const env = { DATABASE_URL: await createDatabase(), ENCAPI_SNAPSHOT_DIR: scratch() };
    const first = await startEncapi(env);
    await first.seed([node('a.net')]);
    await first.stop();
    await first.sql(`delete from encapi_internal.migrations where version = ${SCHEMA_VERSION}`);
    const writer = await session(env.DATABASE_URL);
    await alterDatabase(env.DATABASE_URL, 'set default_transaction_read_only = on');
    const encapi = await startEncapi(env);
    expect((await encapi.lookUp('a.net')).status).toBe(200);
    expect(await encapi.get('/readyz')).toMatchObject({ status: 503, text: expect.stringContaining('migrated') });
    await writer.query(`insert into encapi_internal.migrations (version) values (${SCHEMA_VERSION})`);
    await expect.poll(async () => (await encapi.get('/readyz')).status).toBe(200);
  });
});

describeWith(['postgres'], 'a reader of the audit schema from before the upgrade', () => {
  const upgraded = setUpOnce(async () => {
    const reader = uniqueName();
    const DATABASE_URL = await version4Database(`create role ${reader};
      grant usage on schema audit to ${reader}; grant select on all tables in schema audit to ${reader};
      create view own_report as select certname from audit.classification`);
    const encapi = await startEncapi({ DATABASE_URL });
    await share(encapi, [BURST, everyNode('all', { params: { region: 'syd1' } })]);
    await encapi.lookUp('wrk-1.example.net');
    await vi.waitUntil(async () => (await encapi.sql('select from audit.admitted_hosts')).length > 0, 30_000);
    return { encapi, read: (select) => psql(DATABASE_URL, `set role ${reader}; ${select}`) };
  });

  test.each([
    ["select parameters ->> 'region' from audit.classification", 'syd1\n'],
    ["select parameters ->> 'region' from audit.classification_at(now())", 'syd1\n'],
    ['select count(*) from audit.groups', '2\n'],
    ['select group_name, certname from audit.group_members', 'all|a.net\n'],
    ['select group_name, certname from audit.admitted_hosts', 'burst|wrk-1.example.net\n'],
  ])('may %s', async (select, output) => {
    expect((await upgraded.read(select)).output).toBe(output);
  });

  test('cannot name anything in the private schema', async () => {
    const { stderr } = await upgraded.read('select * from encapi_internal.admitted_lookups()');
    expect(stderr).toContain('permission denied for schema encapi_internal');
  });

  test('keeps its own views', async () => {
    expect(await upgraded.encapi.sql('select * from own_report')).toEqual([{ certname: 'a.net' }]);
  });
});

describeWith(['postgres'], 'a schema of a later release', () => {
  const later = setUpOnce(async () => {
    const encapi = await spawnEncapi();
    await encapi.seed([node('a.net')]);
    const { text } = await encapi.lookUp('a.net');
    await encapi.sql(`${NEXT_VERSION}; update nodes set params = '{"means": "something else now"}'`);
    await vi.waitUntil(async () => (await encapi.lookUp('a.net')).headers.has('age'), 30_000);
    return { encapi, text };
  });

  test('leaves a running replica serving its memory as stale', async () => {
    const { status, text, headers } = await later.encapi.lookUp('a.net');
    expect([status, text, headers.has('age')]).toEqual([200, later.text, true]);
  });

  test('makes an unknown host get 503, since it may have been added', async () => {
    expect((await later.encapi.lookUp('b.net')).status).toBe(503);
  });

  test('makes reads of the database fail with the remedy', async () => {
    await expect(later.encapi.client.nodes.list()).rejects.toThrow(
      new RegExp(`HTTP 503: .*schema version ${SCHEMA_VERSION + 1}.*upgrade encapi`),
    );
  });

  test('is named in the log', () => {
    expect(later.encapi.output()).toContain(`schema version ${SCHEMA_VERSION + 1}`);
  });

  test('stops a replica from starting', async () => {
    await expect(startEncapi({ DATABASE_URL: later.encapi.databaseUrl })).rejects.toThrow('upgrade encapi');
  });

  test.each([
    ['a catch-all', async () => ({}), [everyNode('rest', { admit: { role: 'roles::unlisted' } })]],
    ['the fallback', async () => ({ ENCAPI_FALLBACK_URL: await serveHttp((_, reply) => reply.end(UNLISTED)) }), []],
  ])('leaves %s answering for the hosts that are still unlisted', async (_, settings, groups) => {
    const encapi = await startEncapi(await settings());
    await encapi.seed([node('a.net')], { groups });
    await encapi.sql(`${NEXT_VERSION}; insert into nodes (certname, role, environment)
      select 'listed-since.net', role, environment from nodes`);
    expect((await encapi.lookUp('b.net')).text).toContain('roles::unlisted');
    expect((await encapi.lookUp('Listed-Since.net')).status).toBe(503);
  });

  test('gets no write that was waiting for its migration', async () => {
    const encapi = await startEncapi();
    const migration = await session(encapi.databaseUrl);
    await migration.query(`begin; select pg_advisory_xact_lock(1701733217, 1); ${NEXT_VERSION}`);
    const write = encapi.request('PUT', '/api/v1/statuses/late', {});
    const waiting = "select from pg_stat_activity where datname = current_database() and wait_event = 'advisory'";
    await expect.poll(() => encapi.sql(waiting)).toHaveLength(1);
    await migration.query('commit');
    expect((await write).status).toBe(503);
    expect(await encapi.sql('select from statuses')).toEqual([]);
  });
});

describeWith(['postgres'], 'a Postgres without MD5, as in FIPS mode', () => {
  test('serves groups', async () => {
    const DATABASE_URL = await createDatabase('template0');
    await query(DATABASE_URL, 'alter function md5(text) rename to gone; alter function md5(bytea) rename to gone');
    const encapi = await startEncapi({ DATABASE_URL });
    await encapi.seed([node('a.net')], { groups: [everyNode('all', { params: { region: 'syd1' } })] });
    expect((await encapi.lookUp('a.net')).text).toContain('syd1');
  });
});

describeWith(['postgres'], 'a gate result from before the upgrade', () => {
  test('loses a revision that did not exist when it was stored', async () => {
    const DATABASE_URL = await version7Database(`insert into encapi_internal.gate_results (actor, report)
      values ('ci', '{"revision": 1}'), ('ci', '{"revision": 9999}')`);
    const encapi = await startEncapi({ DATABASE_URL });
    const stored = await encapi.sql('select report from encapi_internal.gate_results order by id');
    expect(stored).toEqual([{ report: { revision: 1 } }, { report: {} }]);
  });
});
