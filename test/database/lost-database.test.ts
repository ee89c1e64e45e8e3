import { readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { readChecksummed, writeChecksummed } from '../../api/replica/checksummed-file.ts';
import { createDatabase, dump, query, recreate, restore } from '../support/database.ts';
import { node, spawnEncapi, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { proxyTo } from '../support/proxy.ts';
import { freePort } from '../support/stand-ins.ts';

const [A, B, C] = ['a.net', 'b.net', 'c.net'].map((certname) => node(certname, { params: { me: certname } }));
const WEB = { roles: [{ name: 'roles::web', default_params: { port: 80 } }] };
const PATIENTLY = { timeout: 30_000 };

async function metric(encapi, name, token) {
  return Number((await encapi.get('/metrics', { token })).text.match(new RegExp(`^${name} (.*)`, 'm'))?.[1]);
}

/** `fresh`, `stale`, or the status of a failure. */
async function state(encapi, certname, token) {
  const { status, headers } = await encapi.get(`/api/v1/nodes/${certname}/enc`, { token });
  if (status !== 200) return status;
  return headers.has('age') ? 'stale' : 'fresh';
}

/** Replaces the database of `running` with an empty one, and returns the replica that makes its tables. */
async function replaceDatabase(running, env) {
  await recreate(running.databaseUrl);
  const newcomer = await startEncapi({ DATABASE_URL: running.databaseUrl, ...env });
  for (const replica of [running, newcomer]) await vi.waitFor(() => replica.client.served('default'), PATIENTLY);
  return newcomer;
}

/** The same, where no replica remembers the nodes. */
async function replaceDatabaseAndReplica(running, env) {
  await running.stop();
  await recreate(running.databaseUrl);
  return startEncapi({ DATABASE_URL: running.databaseUrl, ...env });
}

describeWith(['postgres', 'curl'], 'when the database is dropped and made anew', () => {
  const states = (replica) => Promise.all(['a.net', 'B.net', 'c.net', 'never.net'].map((name) => state(replica, name)));

  async function losingThreeNodes(start = startEncapi) {
    const running = await start();
    await running.seed([A, B, C], WEB);
    const before = (await running.lookUp('b.net')).text;
    return { ...running, before, newcomer: await replaceDatabase(running) };
  }

  describe('a running replica', () => {
    const running = setUpOnce(() => losingThreeNodes(spawnEncapi));

    test('serves the lost nodes as stale', async () => {
      expect(await states(running)).toEqual(['stale', 'stale', 'stale', 503]);
    });

    test('hands them to a replica that starts without a snapshot', async () => {
      expect(await states(running.newcomer)).toEqual(['stale', 'stale', 'stale', 503]);
      expect((await running.newcomer.lookUp('b.net')).text).toBe(running.before);
    });

    test('lists what is lost, by stack', async () => {
      expect((await running.cli('retained', 'list')).stdout).toMatch(
        /default +node +c\.net +missing\ndefault +role +roles::web +missing\n.* 4 records/,
      );
      expect((await running.get('/ui/retained')).text).toContain('roles::web');
    });

    test('records the loss in the history', async () => {
      expect(await running.client.history()).toMatchObject([{ kind: 'loss', actor: 'encapi' }]);
      expect((await running.cli('history', '--changeset', '1')).stdout).toContain('nodes: 3');
    });

    test('leaves the tables of records empty', async () => {
      expect(await running.certnames()).toEqual([]);
    });

    test('stays ready', async () => {
      expect((await running.get('/readyz')).status).toBe(200);
    });

    test('counts the lost nodes in a metric', async () => {
      expect(await metric(running, 'encapi_retained_nodes')).toBe(3);
    });

    test('logs the loss', () => {
      expect(running.output()).toContain('the database has no record of');
    });

    test('closes the gate for a lost node', async () => {
      const file = scratchFile('i.csv', 'certname,role,environment\nb.net,roles::web,production');
      expect((await running.cli('gate', '--inventory', file)).stdout).toContain('GATE CLOSED');
    });
  });

  test('an apply that brings one node back changes nothing for the other lost nodes', async () => {
    const running = await losingThreeNodes();
    await running.seed([A], { roles: [{ name: 'roles::web', default_params: { port: 81 } }] });
    expect(await states(running)).toEqual(['fresh', 'stale', 'stale', 503]);
    expect((await running.lookUp('b.net')).text).toBe(running.before);
    expect((await running.client.served('default')).nodes.map(({ certname }) => certname)).toEqual(['a.net']);
  });

  test('a lost node is forgotten once it is deleted', async () => {
    const { newcomer, ...running } = await losingThreeNodes();
    await newcomer.seed([A, B], WEB);
    await newcomer.seed([A], WEB);
    await running.client.nodes.delete('c.net');
    expect(await states(running)).toEqual(['fresh', 404, 404, 404]);
    expect(await metric(running, 'encapi_retained_nodes')).toBe(0);
    expect(await running.client.history({ certname: 'c.net' })).toMatchObject([{ action: 'delete' }]);
  });

  test('a discard gives every host what the database has', async () => {
    const { newcomer, ...running } = await losingThreeNodes();
    await newcomer.seed([A], {}, 'other');
    expect((await newcomer.cli('retained', 'discard')).stdout).toContain('Add --yes to discard 3 records');
    expect(await states(newcomer)).toEqual(['stale', 'stale', 'stale', 503]);
    await newcomer.cli('retained', 'discard', '--yes');
    await expect.poll(() => states(running)).toEqual(['fresh', 404, 404, 404]);
  });

  describe('with a role, a group and nodes in stacks of their own', () => {
    const BURST = {
      name: 'burst',
      match: { certname: 'wrk-*' },
      admit: { role: 'roles::worker', environment: 'production' },
    };
    const SHARED = {
      roles: [...WEB.roles, { name: 'roles::worker' }],
      groups: [BURST, { name: 'all', match: { certname: '*' }, params: { site: 'syd1' } }],
    };
    const answers = (replica) =>
      Promise.all(
        ['nodes/a.net/enc', 'nodes/b.net/enc', 'nodes/wrk-1.net/enc', 'roles/roles::web/members'].map(
          async (path) => (await replica.get(`/api/v1/${path}`)).text,
        ),
      );

    async function lost() {
      const running = await startEncapi();
      const applies = {
        shared: () => running.seed([], SHARED, 'shared'),
        a: () => running.seed([A], {}, 'a'),
        b: () => running.seed([B], {}, 'b'),
      };
      for (const apply of Object.values(applies)) await apply();
      const before = await answers(running);
      await replaceDatabase(running);
      return { running, applies, before };
    }

    test.each(['a b shared', 'a shared b', 'shared b a'])(
      'no answer changes while they come back as %s',
      async (order) => {
        const { running, applies, before } = await lost();
        for (const stack of order.split(' ')) {
          expect(await answers(running)).toEqual(before);
          await applies[stack]();
        }
        expect(await answers(running)).toEqual(before);
        expect([await state(running, 'a.net'), await running.sql('select from encapi_internal.retained')]).toEqual([
          'fresh',
          [],
        ]);
      },
    );

    test('a new node that a lost group would match gets an error, and so does its list of members', async () => {
      const { running } = await lost();
      await running.seed([C], {}, 'c');
      expect([await state(running, 'c.net'), (await running.get('/api/v1/roles/roles::web/members')).status]).toEqual([
        503, 503,
      ]);
    });

    test('an override that lookups would not follow is refused', async () => {
      const { running, applies } = await lost();
      await applies.a();
      expect(await running.cli('node', 'set-env', 'a.net', 'hotfix', '--for', '1h')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('retained list'),
      });
    });

    test('the recovery ends although a group has another name by now', async () => {
      const { running, applies } = await lost();
      await running.seed([], { ...SHARED, groups: [BURST, { ...SHARED.groups[1], name: 'every' }] }, 'shared');
      await Promise.all([applies.a(), applies.b()]);
      expect(await running.client.retained()).toEqual({ lost: [] });
    });

    test('a stack token cannot take what other stacks have lost', async () => {
      const { running } = await lost();
      const { token } = await running.client.createToken({ name: 'ci', scope: 'stack:a' });
      const send = async (method, path, body) =>
        (await running.request(method, `/api/v1/${path}`, body, { token })).status;
      const group = { name: 'all', match: { stack: 'a' } };
      for (const set of [
        { nodes: [B] },
        { nodes: [node('wrk-1.net')] },
        { nodes: [], ...WEB },
        { nodes: [], groups: [group] },
      ])
        expect(await send('PUT', 'stacks/a', set)).toBe(403);
      expect(await send('PUT', 'stacks/a', { nodes: [A] })).toBe(200);
      expect([await send('PUT', 'nodes/b.net', B), await send('DELETE', 'nodes/b.net')]).toEqual([403, 403]);
    });
  });

  test.each([
    ['role', WEB],
    ['group', { groups: [{ name: 'all', match: { certname: '*' }, params: { site: 'syd1' } }] }],
  ])('a stack token cannot give up its lost %s, which a host outside has', async (_kind, set) => {
    const running = await startEncapi();
    await running.seed([], set, 'mine');
    await running.seed([A], {}, 'theirs');
    await replaceDatabase(running);
    await running.seed([A], {}, 'theirs');
    const { token } = await running.client.createToken({ name: 'ci', scope: 'stack:mine' });
    expect((await running.request('PUT', '/api/v1/stacks/mine', { nodes: [] }, { token })).status).toBe(403);
  });

  test('only a lost node gets 503 once ENCAPI_MAX_STALE has passed', async () => {
    const running = await startEncapi({ ENCAPI_MAX_STALE: '3s' });
    await running.seed([A, B]);
    await replaceDatabase(running);
    await running.seed([A]);
    await expect.poll(() => state(running, 'b.net')).toBe(503);
    expect([await state(running, 'a.net'), (await running.get('/readyz')).status]).toEqual(['fresh', 200]);
  });

  test('a role is retained also if the loss is noticed after ENCAPI_MAX_STALE', async () => {
    const env = { DATABASE_URL: await createDatabase(), ENCAPI_DATA_DIR: scratch() };
    const first = await startEncapi(env);
    await first.seed([], WEB, 'site');
    await first.seed([A]);
    await first.stop();
    await recreate(env.DATABASE_URL);
    await sleep(1000);
    const second = await startEncapi({ ...env, ENCAPI_MAX_STALE: '1s' });
    await second.seed([A]);
    expect(await state(second, 'a.net')).toBe(503);
  });

  describe('encapi-enc', () => {
    async function withCachedAnswer() {
      const running = await startEncapi();
      await running.seed([A, C]);
      const ENCAPI_CACHE_DIR = scratch();
      const { stdout } = await running.enc('a.net', { ENCAPI_CACHE_DIR });
      return { newcomer: await replaceDatabaseAndReplica(running), ENCAPI_CACHE_DIR, stdout };
    }

    test('goes past a replica that never had a node, to the next server or its cache', async () => {
      const { newcomer, ENCAPI_CACHE_DIR, stdout } = await withCachedAnswer();
      const other = await startEncapi();
      await other.seed([A]);
      expect((await newcomer.lookUp('a.net')).json).toMatchObject({ error: 'not found', code: 'not_found' });
      expect((await newcomer.enc('a.net', { ENCAPI_URL: `${newcomer.url},${other.url}` })).stdout).toBe(stdout);
      expect((await newcomer.enc('a.net', { ENCAPI_CACHE_DIR })).stdout).toContain(`${stdout}# encapi-enc: cached`);
    });

    test('trusts a 404 only once the new database has held a node', async () => {
      const { newcomer, ENCAPI_CACHE_DIR, stdout } = await withCachedAnswer();
      await newcomer.seed([], WEB);
      expect((await newcomer.enc('a.net', { ENCAPI_CACHE_DIR })).stdout).toContain(`${stdout}# encapi-enc: cached`);

      await newcomer.seed([B]);
      await newcomer.seed([], { allow_mass_change: true });
      const emptied = await startEncapi({ DATABASE_URL: newcomer.databaseUrl });
      expect((await emptied.enc('a.net', { ENCAPI_CACHE_DIR })).stdout).toBe(
        '# encapi-enc: a.net is not known to encapi (HTTP 404)\n',
      );
    });
  });

  describe('a token that was lost with it', () => {
    const lost = setUpOnce(async () => {
      const closed = { ENCAPI_REQUIRE_READ_TOKEN: 'true' };
      const running = await startEncapi(closed);
      await running.seed([A]);
      const { token } = await running.client.createToken({ name: 'compilers', scope: 'full' });
      const newcomer = await replaceDatabase(running, closed);
      return { running, newcomer, token };
    });

    test('still looks nodes up on every replica', async () => {
      const { running, newcomer, token } = lost;
      expect([await state(running, 'a.net', token), await state(newcomer, 'a.net', token)]).toEqual(['stale', 'stale']);
    });

    test('can do nothing else', async () => {
      const { running, token } = lost;
      expect((await running.request('PUT', '/api/v1/statuses/x', {}, { token })).status).toBe(401);
      expect((await running.get('/api/v1/nodes', { token })).status).toBe(401);
    });

    test('can be revoked', async () => {
      await lost.running.client.revokeToken('compilers');
      expect(await state(lost.running, 'a.net', lost.token)).toBe(401);
    });
  });
});

describeWith(['postgres'], 'when a backup is restored', () => {
  test('a replica drops only the nodes that the restored history shows as deleted', async () => {
    const direct = await createDatabase();
    const proxy = await proxyTo(direct);
    const running = await startEncapi({ DATABASE_URL: proxy.url });
    await running.seed([A, C]);
    await running.seed([A]);
    const backup = await dump(direct);
    await running.seed([A, B, C]);
    proxy.cut();
    await restore(direct, backup);
    await query(direct, "delete from nodes where certname = 'a.net'");
    proxy.reopen();
    await expect.poll(() => state(running, 'a.net')).toBe(503);
    expect([await state(running, 'b.net'), await state(running, 'c.net')]).toEqual(['stale', 'stale']);

    // Reading everything again changes nothing.
    await running.seed([B]);
    await restore(direct, await dump(direct));
    await expect.poll(() => state(running, 'b.net')).toBe('fresh');
    expect([await state(running, 'a.net'), await state(running, 'c.net')]).toEqual([503, 'stale']);
  });

  test('its hosts get its answers, and a later host gets its own whole', async () => {
    const running = await startEncapi();
    await running.seed([A], WEB);
    const [backup, early] = [await dump(running.databaseUrl), (await running.lookUp('a.net')).text];
    await running.seed([A, B], { roles: [{ name: 'roles::web', default_params: { port: 81 } }] });
    const late = (await running.lookUp('b.net')).text;
    await restore(running.databaseUrl, backup);
    await expect.poll(async () => (await running.lookUp('a.net')).text).toBe(early);
    expect([await state(running, 'a.net'), (await running.lookUp('b.net')).text]).toEqual(['fresh', late]);
    expect((await running.get('/api/v1/roles/roles::web/members')).status).toBe(503);
  });

  describe('that lacks changes of several stacks', () => {
    const site = (port, groups = []) => ({ roles: [{ name: 'roles::web', default_params: { port } }], groups });
    const listed = async (replica) => (await replica.client.retained()).lost.map(({ name }) => name);
    const members = async (replica) => {
      const { status, json } = await replica.get('/api/v1/roles/roles::web/members');
      return json.members ?? status;
    };

    /** Each of `later` is the arguments of an apply after the backup. `early` has the answers of the backup. */
    async function setBack(...later) {
      const running = await startEncapi();
      await running.seed([], site(80), 'site');
      await running.seed([A, B], {}, 'web');
      await running.seed([{ ...C, role: 'roles::db' }], {}, 'db');
      const answers = () =>
        Promise.all(['a.net', 'b.net', 'c.net'].map(async (name) => (await running.lookUp(name)).text));
      const [backup, early] = [await dump(running.databaseUrl), await answers()];
      for (const apply of later) await running.seed(...apply);
      const late = await answers();
      await restore(running.databaseUrl, backup);
      await vi.waitFor(() => running.client.served('web'), PATIENTLY);
      return { running, answers, early, late };
    }

    const NEW_ROLE = [[], site(81), 'site'];
    const NEW_NODE = [[{ ...A, params: { v: 2 } }, B], {}, 'web'];

    test.each([
      ['role', NEW_ROLE, NEW_NODE],
      ['node', NEW_NODE, NEW_ROLE],
    ])('a host gets an error while only its %s is back', async (_first, first, second) => {
      const { running, answers, early, late } = await setBack(NEW_ROLE, NEW_NODE);
      expect([await answers(), await listed(running)]).toEqual([early, ['roles::web', 'a.net']]);
      expect(await state(running, 'never.net')).toBe(404);
      await running.seed(...first);
      expect(await Promise.all(['a.net', 'b.net'].map((name) => state(running, name)))).toEqual([503, 'fresh']);
      await running.seed(...second);
      expect([await answers(), await listed(running)]).toEqual([late, []]);
    });

    test('an apply that changes nothing makes the backup final for its stack', async () => {
      const added = { name: 'unwanted', match: { certname: '*' }, params: { bad: true } };
      const { running } = await setBack([[], site(81, [added]), 'site']);
      await running.seed([], site(80), 'site');
      await running.seed(...NEW_NODE);
      expect([await listed(running), await state(running, 'a.net')]).toEqual([[], 'fresh']);
    });

    test("an override moves a host that has the backup's answer", async () => {
      const { running } = await setBack(NEW_ROLE, NEW_NODE);
      await running.cli('node', 'set-env', 'a.net', 'hotfix', '--for', '1h');
      expect((await running.lookUp('a.net')).text).toMatch(/environment: hotfix/);
      expect(await listed(running)).toContain('a.net');
    });

    test('the list says what the database has of each record', async () => {
      const { running } = await setBack(NEW_ROLE, [[A, node('d.net')], {}, 'web']);
      expect((await running.client.retained()).lost.map(({ name, state }) => `${name} ${state}`)).toEqual([
        'roles::web earlier',
        'b.net undeleted',
        'd.net missing',
      ]);
      expect((await running.cli('retained', 'discard')).stdout).toMatch(/would keep the undeleted/);
    });

    test('a list of members that never was is an error', async () => {
      const leaving = [[A, { ...B, role: 'roles::db' }], {}, 'web'];
      const { running } = await setBack([[C], {}, 'db'], leaving);
      expect(await members(running)).toEqual(['a.net', 'b.net']);
      await running.seed(...leaving);
      expect(await members(running)).toBe(503);
      await running.seed([C], {}, 'db');
      expect(await members(running)).toEqual(['a.net', 'c.net']);
    });

    test.each(['web db', 'db web'])('a node that had moved is served while they come back as %s', async (order) => {
      const nodes = { web: [A], db: [B, { ...C, role: 'roles::db' }] };
      const { running, answers, late } = await setBack([[{ ...B, take_from: 'web' }, nodes.db[1]], {}, 'db']);
      for (const stack of order.split(' ')) {
        await running.seed(nodes[stack], {}, stack);
        expect(await answers()).toEqual(late);
      }
      expect(await listed(running)).toEqual([]);
    });
  });

  describe('a token that was revoked after the backup', () => {
    async function revokedSinceBackup() {
      const env = { DATABASE_URL: await createDatabase(), ENCAPI_DATA_DIR: scratch() };
      const running = await startEncapi(env);
      const { token } = await running.client.createToken({ name: 'leaked', scope: 'full' });
      const backup = await dump(running.databaseUrl);
      await running.client.revokeToken('leaked');
      const statusOn = async (replica) => (await replica.get('/api/v1/tokens', { token })).status;
      return { running, env, backup, statusOn };
    }

    test('is revoked again for every replica, by one that saw it', async () => {
      const { running, backup, statusOn } = await revokedSinceBackup();
      await restore(running.databaseUrl, backup);
      await expect
        .poll(() => running.sql('select from encapi_internal.tokens where revoked_at is not null'))
        .toHaveLength(1);
      expect([
        await statusOn(running),
        await statusOn(await startEncapi({ DATABASE_URL: running.databaseUrl })),
      ]).toEqual([401, 401]);
    });

    test('is revoked again in a database with another name', async () => {
      const { running, env, backup, statusOn } = await revokedSinceBackup();
      await running.stop();
      const DATABASE_URL = await createDatabase('template0');
      await restore(DATABASE_URL, backup);
      expect(await statusOn(await startEncapi({ ...env, DATABASE_URL }))).toBe(401);
    });

    test('is revoked again at an address that the replica has had before', async () => {
      const env = { DATABASE_URL: await createDatabase(), ENCAPI_DATA_DIR: scratch() };
      const first = await startEncapi(env);
      const { token } = await first.client.createToken({ name: 'leaked', scope: 'full' });
      const [backup, DATABASE_URL] = [await dump(env.DATABASE_URL), await createDatabase('template0')];
      await first.stop();
      await restore(DATABASE_URL, backup);
      const moved = await startEncapi({ ...env, DATABASE_URL });
      await moved.client.revokeToken('leaked');
      await moved.stop();
      expect((await (await startEncapi(env)).get('/api/v1/tokens', { token })).status).toBe(401);
    });

    test('is revoked again from a snapshot, after an empty database in between', async () => {
      const { running, env, backup, statusOn } = await revokedSinceBackup();
      await replaceDatabase(running).then(({ stop }) => stop());
      await running.stop();
      await recreate(env.DATABASE_URL);
      await restore(env.DATABASE_URL, backup);
      expect(await statusOn(await startEncapi(env))).toBe(401);
    });
  });

  test('an override that has ended since is ended again, and no other', async () => {
    const running = await startEncapi();
    await running.seed([A, B]);
    for (const name of ['a.net', 'b.net']) await running.cli('node', 'set-env', name, 'hotfix', '--for', '2h');
    const backup = await dump(running.databaseUrl);
    await running.cli('node', 'restore-env', 'a.net');
    await restore(running.databaseUrl, backup);
    await expect.poll(() => running.sql('select certname from audit.overrides')).toEqual([{ certname: 'b.net' }]);
  });

  test('a token stays revoked although it was created anew in between', async () => {
    const running = await startEncapi();
    const { token } = await running.client.createToken({ name: 'ci', scope: 'full' });
    const backup = await dump(running.databaseUrl);
    await replaceDatabase(running);
    await running.client.createToken({ name: 'ci', scope: 'full' });
    await running.client.revokeToken('ci');
    await restore(running.databaseUrl, backup);
    await vi.waitFor(() => running.client.served('default'), PATIENTLY);
    expect((await running.get('/api/v1/tokens', { token })).status).toBe(401);
  });

  test.each([1, 2])('a replica that starts after section %i of 3 waits for the restore to finish', async (done) => {
    const filled = await startEncapi();
    await filled.seed([A]);
    const sections = await Promise.all(
      ['pre-data', 'data', 'post-data'].map((section) => dump(filled.databaseUrl, [`--section=${section}`])),
    );
    const DATABASE_URL = await createDatabase('template0');
    for (const section of sections.slice(0, done)) await restore(DATABASE_URL, section);
    const early = await startEncapi({ DATABASE_URL });
    expect(await state(early, 'a.net')).toBe(503);
    for (const section of sections.slice(done)) await restore(DATABASE_URL, section);
    await expect.poll(() => state(early, 'a.net')).toBe('fresh');
  });
});

describeWith(['postgres'], 'a replica without ENCAPI_SNAPSHOT_DIR', () => {
  async function stopped() {
    const other = await startEncapi();
    await other.seed([B]);
    const env = { DATABASE_URL: await createDatabase(), ENCAPI_DATA_DIR: '', XDG_STATE_HOME: scratch() };
    // Root has its state elsewhere.
    if (process.getuid() === 0) env.ENCAPI_DATA_DIR = env.XDG_STATE_HOME;
    const first = await startEncapi(env);
    await first.seed([A]);
    await first.stop();
    return { env, other };
  }

  test('serves its nodes after a loss and a restart', async () => {
    const { env } = await stopped();
    await recreate(env.DATABASE_URL);
    const second = await startEncapi(env);
    await second.seed([B], {}, 'other');
    expect([await state(second, 'a.net'), await state(second, 'b.net')]).toEqual(['stale', 'fresh']);
  });

  test('does not hand them to a server beside it that has a copy of its database', async () => {
    const { env } = await stopped();
    const [backup, DATABASE_URL] = [await dump(env.DATABASE_URL), await createDatabase('template0')];
    const production = await startEncapi(env);
    await production.seed([A, B]);
    await production.stop();
    await restore(DATABASE_URL, backup);
    const staging = await startEncapi({ ...env, DATABASE_URL, LISTEN_ADDR: `127.0.0.1:${await freePort()}` });
    expect(await state(staging, 'b.net')).toBe(404);
  });

  test('does not start if it could keep no snapshot', async () => {
    await expect(startEncapi({ ENCAPI_DATA_DIR: scratchFile('a-file', '') })).rejects.toThrow(
      /snapshot.*ENCAPI_DATA_DIR/,
    );
  });

  test('does not serve them for a new database at another address', async () => {
    const { env } = await stopped();
    expect(await state(await startEncapi({ ...env, DATABASE_URL: await createDatabase() }), 'a.net')).toBe(404);
  });

  test('does not serve them for another installation at the same address', async () => {
    const { env, other } = await stopped();
    await recreate(env.DATABASE_URL);
    await restore(env.DATABASE_URL, await dump(other.databaseUrl));
    const second = await startEncapi(env);
    expect([await state(second, 'a.net'), await state(second, 'b.net')]).toEqual([404, 'fresh']);
  });
});

describeWith(['postgres'], 'with ENCAPI_SNAPSHOT_DIR', () => {
  async function withSnapshot(more) {
    const direct = await createDatabase();
    const proxy = await proxyTo(direct);
    const folder = join(scratch(), 'snapshots');
    const env = { DATABASE_URL: proxy.url, ENCAPI_SNAPSHOT_DIR: folder, ...more };
    const file = join(folder, 'estate.snapshot');
    const saved = (text) => expect.poll(() => readFileSync(file, 'utf8')).toContain(text);
    return { direct, proxy, folder, file, env, saved };
  }

  describe('a replica that was killed and starts without Postgres', () => {
    const answers = (on, token) =>
      Promise.all(
        ['a.net', 'b.net'].map(
          async (name) => (await on.get(`/api/v1/nodes/${name}/enc?class_params=true`, { token })).text,
        ),
      );

    const restarted = setUpOnce(async () => {
      const { direct, proxy, folder, file, env } = await withSnapshot({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
      const first = await spawnEncapi(env);
      const { token } = await first.client.createToken({ name: 'compilers', scope: 'read' });
      await first.seed([A, { ...B, params: { text: 'é\u2028😀\n' }, classes: { ntp: { n: 1e21 } } }], WEB);
      await query(direct, `update nodes set params = '{"from": "psql"}' where certname = 'a.net'`);
      await vi.waitFor(() => expect(readFileSync(file, 'utf8')).toContain('psql'), PATIENTLY);
      const before = await answers(first, token);
      await first.stop('SIGKILL');
      proxy.cut();
      return { second: await startEncapi(env), folder, file, token, before };
    });

    test('gives the same answers to the same token', async () => {
      const { second, token, before } = restarted;
      expect(await answers(second, token)).toEqual(before);
    });

    test('answers stale for a known node, and 503 for any other', async () => {
      const { second, token } = restarted;
      expect([await state(second, 'a.net', token), await state(second, 'c.net', token)]).toEqual(['stale', 503]);
    });

    test('is ready', async () => {
      expect((await restarted.second.get('/readyz')).status).toBe(200);
    });

    test('has a snapshot that only its owner can read', () => {
      const { folder, file } = restarted;
      expect([folder, file].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    });

    test('has no token in its snapshot', () => {
      const { file, token } = restarted;
      expect(readFileSync(file, 'utf8')).not.toContain(token);
    });
  });

  test('a replica that started without Postgres catches up once it is back', async () => {
    const { direct, proxy, env, saved } = await withSnapshot({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
    const first = await startEncapi(env);
    const { token } = await first.client.createToken({ name: 'compilers', scope: 'read' });
    await first.seed([A, B]);
    await saved('b.net');
    await first.stop();
    proxy.cut();
    const second = await startEncapi(env);
    expect(await state(second, 'a.net', token)).toBe('stale');
    await query(direct, "delete from nodes where certname = 'a.net'");
    proxy.reopen();
    await expect.poll(() => state(second, 'a.net', token)).toBe(404);
    expect(await state(second, 'b.net', token)).toBe('fresh');
  });

  test('the age of an answer counts from when the database last confirmed it', async () => {
    const { proxy, folder, env, saved } = await withSnapshot();
    const first = await spawnEncapi(env);
    await first.seed([A]);
    await saved('a.net');
    const changedAt = Date.now();
    await sleep(6000);
    proxy.cut();
    const cutAt = Date.now();
    await sleep(3000);
    await first.stop();
    for (const name of readdirSync(folder)) utimesSync(join(folder, name), new Date(), new Date());

    const second = await startEncapi(env);
    const askedAt = Date.now();
    const age = Number((await second.lookUp('a.net')).headers.get('age'));
    expect(age).toBeGreaterThanOrEqual(Math.floor((askedAt - cutAt) / 1000));
    expect(age).toBeLessThan(Math.floor((askedAt - changedAt) / 1000));
    expect(await state(await startEncapi({ ...env, ENCAPI_MAX_STALE: '2s' }), 'a.net')).toBe(503);
  });

  test('a copy that is damaged, of a later version or of another database is ignored', async () => {
    const { proxy, file, env, saved } = await withSnapshot();
    const first = await startEncapi(env);
    await first.seed([A]);
    await saved('a.net');
    await first.stop();
    proxy.cut();
    const sound = readFileSync(file, 'utf8');
    const startsWith = async (text, more) => {
      writeFileSync(file, text);
      return state(await startEncapi({ ...env, ...more }), 'a.net');
    };
    for (const text of [
      '',
      '\0'.repeat(100),
      sound.replace('roles::web', 'roles::wec'),
      sound.slice(0, -10),
      sound.replace(/[^\n]*\n$/, ''),
      `${sound}more\n`,
      sound.replace('"version":4', '"version":5'),
    ]) {
      expect(await startsWith(text)).toBe(503);
    }
    expect(await startsWith(sound, { DATABASE_URL: `${proxy.url}_other` })).toBe(503);
    expect(await startsWith(sound)).toBe('stale');
  });

  test('nodes that the database lost are still served after restarts', async () => {
    const { direct, env, saved } = await withSnapshot();
    const first = await startEncapi(env);
    await first.seed([A, B], WEB);
    const before = (await first.lookUp('b.net')).text;
    await first.stop();
    let second = null;
    await recreate(direct, async () => {
      second = await startEncapi(env);
      expect(await state(second, 'b.net')).toBe('stale');
    });
    await expect.poll(() => metric(second, 'encapi_retained_nodes')).toBe(2);
    await second.seed([{ ...A, params: { applied: 'again' } }], WEB);
    await saved('again');
    await second.stop();

    const third = await startEncapi(env);
    expect([await state(third, 'a.net'), await state(third, 'b.net')]).toEqual(['fresh', 'stale']);
    expect((await third.lookUp('b.net')).text).toBe(before);
  });

  test('a copy counts for a backup of its installation at another address, and for no other database', async () => {
    const { direct, env } = await withSnapshot();
    const first = await startEncapi(env);
    await first.seed([A]);
    const [backup, DATABASE_URL] = [await dump(direct), await createDatabase('template0')];
    await first.seed([A, B]);
    await first.stop();
    await restore(DATABASE_URL, backup);
    const moved = await startEncapi({ ...env, DATABASE_URL });
    expect(await state(moved, 'b.net')).toBe('stale');
    await moved.stop();
    expect(await state(await startEncapi({ ...env, DATABASE_URL: await createDatabase() }), 'b.net')).toBe(404);
  });

  test('the lost nodes in a copy of version 3 keep their answers', async () => {
    const { direct, file, env } = await withSnapshot();
    const first = await startEncapi(env);
    await first.seed([A], { ...WEB, groups: [{ name: 'all', match: { certname: '*' }, params: { site: 'syd1' } }] });
    const before = (await first.lookUp('a.net')).text;
    await first.stop();
    const [{ database, position, confirmedAt }, ...lines] = await readChecksummed(file);
    const [role, group, lost] = ['role', 'group', 'node'].map((kind) => lines.find((line) => line[0] === kind));
    const header = { version: 3, database, position, confirmedAt, hasHeldNodes: false, tokens: [], retainedTokens: [] };
    const retained = [
      ['retainedRole', ...role.slice(2, 5)],
      ['retainedGroup', group[1]],
      ['retainedNode', lost[1], 0, confirmedAt, 0, [0]],
    ];
    await writeChecksummed(file, [header, ...retained], true);
    await recreate(direct);
    const second = await startEncapi(env);
    expect([(await second.lookUp('a.net')).text, (await second.client.retained()).lost.length]).toEqual([before, 3]);
  });

  describe('a folder that cannot be written', () => {
    const encapi = setUpOnce(async () => {
      const started = await startEncapi({ ENCAPI_SNAPSHOT_DIR: join(scratchFile('a-file', ''), 'snapshots') });
      await started.seed([A]);
      return started;
    });

    test('raises an alert', async () => {
      await expect.poll(() => metric(encapi, 'encapi_snapshot_failing')).toBe(1);
    });

    test('does not stop lookups', async () => {
      await expect.poll(() => metric(encapi, 'encapi_snapshot_failing')).toBe(1);
      expect(await state(encapi, 'a.net')).toBe('fresh');
    });
  });
});
