import { readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { createDatabase, dump, query, recreate, restore } from '../support/database.ts';
import { node, spawnEncapi, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { proxyTo } from '../support/proxy.ts';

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
async function replaceDatabase(running, env, token) {
  await recreate(running.databaseUrl);
  const newcomer = await startEncapi({ DATABASE_URL: running.databaseUrl, ...env });
  await vi.waitFor(async () => expect(await metric(running, 'encapi_revision', token)).toBe(0), PATIENTLY);
  return newcomer;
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
      expect(await states(running)).toEqual(['stale', 'stale', 'stale', 404]);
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
    // The role comes back without its defaults, which must not change what the other nodes get.
    await running.seed([A], { allow_mass_change: true });
    expect(await states(running)).toEqual(['fresh', 'stale', 'stale', 404]);
    expect((await running.lookUp('b.net')).text).toBe(running.before);
    expect((await running.client.served('default')).nodes.map(({ certname }) => certname)).toEqual(['a.net']);
  });

  test('a lost node is forgotten once it is deleted', async () => {
    const { newcomer, ...running } = await losingThreeNodes();
    await newcomer.seed([A, B]);
    await newcomer.seed([A]);
    await running.client.nodes.delete('c.net');
    expect(await states(running)).toEqual(['fresh', 404, 404, 404]);
    expect(await metric(running, 'encapi_retained_nodes')).toBe(0);
    expect(await running.client.history({ certname: 'c.net' })).toMatchObject([{ action: 'delete' }]);
  });

  test('an apply is braked while it would bring a node back without the defaults of its role', async () => {
    const running = await startEncapi();
    await running.seed([A], WEB, 'shared');
    await running.seed([B], {}, 'web');
    const before = (await running.lookUp('b.net')).text;
    await replaceDatabase(running);
    await running.seed([C], {}, 'new');
    expect((await running.client.plan('web', { nodes: [B] })).brake).toMatch(/b\.net.*roles::web.*first/);
    await expect(running.seed([B], {}, 'web')).rejects.toMatchObject({ code: 'mass_change' });

    await running.seed([A], WEB, 'shared');
    await running.seed([B], {}, 'web');
    expect([await state(running, 'b.net'), (await running.lookUp('b.net')).text]).toEqual(['fresh', before]);
  });

  test('only a lost node gets 503 once ENCAPI_MAX_STALE has passed', async () => {
    const running = await startEncapi({ ENCAPI_MAX_STALE: '1s' });
    await running.seed([A, B]);
    await replaceDatabase(running);
    await running.seed([A]);
    await expect.poll(() => state(running, 'b.net')).toBe(503);
    expect([await state(running, 'a.net'), (await running.get('/readyz')).status]).toEqual(['fresh', 200]);
  });

  describe('encapi-enc', () => {
    async function withCachedAnswer() {
      const running = await startEncapi();
      await running.seed([A, C]);
      const ENCAPI_CACHE_DIR = scratch();
      const { stdout } = await running.enc('a.net', { ENCAPI_CACHE_DIR });
      const newcomer = await replaceDatabase(running);
      return { running, newcomer, ENCAPI_CACHE_DIR, stdout };
    }

    test('goes past a replica that never had a node, to the next server or its cache', async () => {
      const { running, newcomer, ENCAPI_CACHE_DIR, stdout } = await withCachedAnswer();
      expect((await newcomer.lookUp('a.net')).json).toMatchObject({ error: 'not found', code: 'not_found' });
      expect((await newcomer.enc('a.net', { ENCAPI_URL: `${newcomer.url},${running.url}` })).stdout).toBe(stdout);
      expect((await newcomer.enc('a.net', { ENCAPI_CACHE_DIR })).stdout).toContain(`${stdout}# encapi-enc: cached`);
    });

    test('trusts a 404 only once the new database has held a node', async () => {
      const { running, newcomer, ENCAPI_CACHE_DIR, stdout } = await withCachedAnswer();
      await running.client.nodes.delete('c.net');
      await expect.poll(() => metric(newcomer, 'encapi_revision')).toBe(1);
      for (const replica of [newcomer, await startEncapi({ DATABASE_URL: running.databaseUrl })])
        expect((await replica.enc('a.net', { ENCAPI_CACHE_DIR })).stdout).toContain(`${stdout}# encapi-enc: cached`);

      await newcomer.seed([B]);
      await newcomer.seed([], { allow_mass_change: true });
      const emptied = await startEncapi({ DATABASE_URL: running.databaseUrl });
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
      const newcomer = await replaceDatabase(running, closed, running.env.ENCAPI_WRITE_TOKEN);
      return { running, newcomer, token };
    });

    test('still looks nodes up on a replica that knew it', async () => {
      const { running, newcomer, token } = lost;
      expect([await state(running, 'a.net', token), await state(newcomer, 'a.net', token)]).toEqual(['stale', 503]);
    });

    test('can do nothing else', async () => {
      const { running, token } = lost;
      expect((await running.request('PUT', '/api/v1/statuses/x', {}, { token })).status).toBe(401);
      expect((await running.get('/api/v1/nodes', { token })).status).toBe(401);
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
    await expect.poll(() => state(running, 'a.net')).toBe(404);
    expect([await state(running, 'b.net'), await state(running, 'c.net')]).toEqual(['stale', 'stale']);

    // Reading everything again changes nothing.
    await running.seed([B]);
    await restore(direct, await dump(direct));
    await expect.poll(() => state(running, 'b.net')).toBe('fresh');
    expect([await state(running, 'a.net'), await state(running, 'c.net')]).toEqual([404, 'stale']);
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
