import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { SCHEMA_VERSION } from '../../migrations/index.ts';
import { createDatabase, dump, query, recreate, restore } from '../support/database.ts';
import { node, startEncapi } from '../support/encapi.ts';
import { everyNode } from '../support/groups.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { GO_SECOND_MIGRATION, goDatabase, version4Database } from '../support/old-databases.ts';
import { describeWith } from '../support/programs.ts';
import { restoreOver } from '../support/restores.ts';

/** A replica whose database has more than any old backup: other values for a.net, and a group. */
async function busyReplica() {
  const encapi = await startEncapi();
  const groups = [everyNode('all', { params: { region: 'syd1' } })];
  await encapi.seed([node('a.net', { params: { from: 'today' } })], { groups });
  return encapi;
}

/** The answer once the replica follows the database again. */
async function currentAnswer(encapi, certname) {
  const { text, headers } = await encapi.lookUp(certname);
  return headers.has('age') ? 'stale' : text;
}

describeWith(['postgres'], 'a backup that is restored into another database', () => {
  const both = setUpOnce(async () => {
    const original = await startEncapi();
    await original.seed([node('a.net', { params: { n: 0.1 }, classes: { ntp: { n: 1e21 } } })]);
    const { token } = await original.client.createToken({ name: 'ci', scope: 'full' });
    const DATABASE_URL = await createDatabase('template0');
    await restore(DATABASE_URL, await dump(original.databaseUrl));
    return { original, token, copy: await startEncapi({ DATABASE_URL }) };
  });

  test('gives the same answers', async () => {
    expect((await both.copy.lookUp('a.net')).text).toBe((await both.original.lookUp('a.net')).text);
  });

  test('has the same history', async () => {
    expect(await both.copy.client.history()).toEqual(await both.original.client.history());
  });

  test('records a write with one of its tokens', async () => {
    const { status } = await both.copy.request('DELETE', '/api/v1/nodes/a.net', undefined, { token: both.token });
    expect(status).toBe(204);
    expect((await both.copy.client.changesets())[0]).toMatchObject({ changeset: 3, actor: 'ci' });
  });
});

describeWith(['postgres'], 'an old backup under a running replica', () => {
  test.each([
    ['version 4', version4Database, 'a.net', 'version 4'],
    ["the Go encapi's first schema", goDatabase, 'upper.net', 'port: 1000000'],
    ["the Go encapi's second schema", () => goDatabase(GO_SECOND_MIGRATION), 'upper.net', 'port: 1000000'],
  ])('is migrated when it is of %s', async (_form, database, certname, value) => {
    const backup = await dump(await database());
    const encapi = await busyReplica();
    await recreate(encapi.databaseUrl);
    await restore(encapi.databaseUrl, backup);
    await expect.poll(() => currentAnswer(encapi, certname)).toContain(value);
    expect(await encapi.sql('select max(version) from encapi_internal.migrations')).toEqual([{ max: SCHEMA_VERSION }]);
  });

  test('is not migrated before its restore has ended', async () => {
    const backup = await dump(await version4Database());
    const foreignKeys = backup.search(/ALTER TABLE ONLY public\.nodes\n +ADD CONSTRAINT nodes_environment_fkey/);
    const encapi = await busyReplica();
    await recreate(encapi.databaseUrl);
    await restore(encapi.databaseUrl, backup.slice(0, foreignKeys));
    await sleep(3000);
    expect(await encapi.sql('select max(version) from encapi_internal.migrations')).toEqual([{ max: 4 }]);
    await restore(encapi.databaseUrl, backup.slice(foreignKeys).replace(/^\\unrestrict.*/m, ''));
    await expect.poll(() => currentAnswer(encapi, 'a.net')).toContain('version 4');
  });

  test.each(['psql', 'pg_restore'])('replaces everything when %s restores it over a later schema', async (program) => {
    const old = await version4Database();
    const encapi = await busyReplica();
    await restoreOver(encapi.databaseUrl, old, program);
    await expect.poll(() => currentAnswer(encapi, 'a.net')).toContain('version 4');
    expect(await currentAnswer(encapi, 'a.net')).not.toContain('syd1');
    const history = 'select * from audit.changes order by id';
    expect(await encapi.sql(history)).toEqual(await query(old, history));
    expect(await dump(encapi.databaseUrl, ['--schema-only'])).toMatch(/CREATE VIEW audit\.admitted_hosts/);
  });

  test("is not followed when it is the Go encapi's, and was mixed into the present tables", async () => {
    const encapi = await busyReplica();
    await restoreOver(encapi.databaseUrl, await goDatabase(), 'psql');
    // Any restore gives 503 while it runs, so this waits until the replica has seen its result.
    await sleep(2500);
    await expect.poll(async () => (await encapi.lookUp('unknown.net')).status).toBe(503);
    expect([(await encapi.lookUp('upper.net')).status, await currentAnswer(encapi, 'a.net')]).toEqual([503, 'stale']);
  });
});
