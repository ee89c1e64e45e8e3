import { spawn } from 'node:child_process';
import { chmodSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ROOT } from '../../scripts/project.ts';
import { alterDatabase, createDatabase, dump, query, restore, session } from '../support/database.ts';
import { node, nodes, startEncapi } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeSkipped, describeWith, which } from '../support/programs.ts';
import { proxyTo } from '../support/proxy.ts';
import { freePort } from '../support/stand-ins.ts';

function valueAt(encapi, certname) {
  return async () => Number((await encapi.lookUp(certname)).text.match(/ v: (\d+)/)?.[1]);
}

function setValue(value, certname) {
  return `update nodes set params = '{"v": ${value}}' where certname = '${certname}'`;
}

describeWith(['postgres'], 'a replica', () => {
  test('never refuses a node that another replica has just stored', async () => {
    const writer = await startEncapi();
    const reader = await startEncapi({ DATABASE_URL: writer.databaseUrl });
    await writer.seed([node('a.net')]);
    for (const each of nodes(30)) {
      await writer.client.nodes.put(each.certname, each);
      expect((await reader.lookUp(each.certname)).status).toBe(200);
    }
  });

  test('shows its own change of a role at once', async () => {
    const writer = await startEncapi();
    await writer.seed([node('a.net')]);
    for (let v = 0; v < 30; v++) {
      await writer.client.roles.put('roles::web', { default_params: { v } });
      expect(await valueAt(writer, 'a.net')()).toBe(v);
    }
  });

  test('follows the changes that another replica makes to a role', async () => {
    const writer = await startEncapi();
    const reader = await startEncapi({ DATABASE_URL: writer.databaseUrl });
    await writer.seed([node('a.net')]);
    for (let v = 0; v < 30; v++) await writer.client.roles.put('roles::web', { default_params: { v } });
    await expect.poll(valueAt(reader, 'a.net')).toBe(29);
  });

  test('follows transactions that commit out of order', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net'), node('b.net')]);
    const slow = await session(encapi.databaseUrl);
    await slow.query(`begin; ${setValue(1, 'a.net')}`);
    await encapi.sql(setValue(2, 'b.net'));
    await expect.poll(valueAt(encapi, 'b.net')).toBe(2);
    await slow.query('commit');
    await expect.poll(valueAt(encapi, 'a.net')).toBe(1);
  });

  test('goes back with a restored backup, even once its revision has been reached again', async () => {
    const direct = await createDatabase();
    const proxy = await proxyTo(direct);
    const encapi = await startEncapi({ DATABASE_URL: proxy.url });
    await encapi.seed([node('a.net', { params: { v: 1 } }), node('b.net')]);
    const backup = await dump(direct);
    await encapi.sql(setValue(2, 'a.net'));
    await expect.poll(valueAt(encapi, 'a.net')).toBe(2);
    proxy.cut();
    await restore(direct, backup);
    await query(direct, setValue(3, 'b.net'));
    proxy.reopen();
    await expect.poll(valueAt(encapi, 'a.net')).toBe(1);
    expect(await valueAt(encapi, 'b.net')()).toBe(3);
  });

  test('trusts a table only while its triggers are on', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { params: { v: 1 } })]);
    await encapi.sql(`alter table nodes disable trigger user; ${setValue(2, 'a.net')}`);
    expect([(await encapi.lookUp('b.net')).status, await valueAt(encapi, 'a.net')()]).toEqual([503, 1]);
    await encapi.sql('alter table nodes enable trigger user');
    await expect.poll(valueAt(encapi, 'a.net')).toBe(2);
  });

  describe('without its database', () => {
    const statuses = (on, ...paths) => Promise.all(paths.map(async (path) => (await on.get(path)).status));

    async function cutOff() {
      const proxy = await proxyTo(await createDatabase());
      const patient = await startEncapi({ DATABASE_URL: proxy.url });
      await patient.seed([node('a.net')]);
      const strict = await startEncapi({ DATABASE_URL: proxy.url, ENCAPI_MAX_STALE: '1s' });
      const fresh = await patient.lookUp('a.net');
      expect(fresh.headers.get('age')).toBeNull();
      proxy.cut();
      const unloaded = await startEncapi({ DATABASE_URL: proxy.url });
      await vi.waitFor(async () => expect((await strict.lookUp('a.net')).status).toBe(503), { timeout: 30_000 });
      return { proxy, patient, strict, unloaded, fresh };
    }

    const replicas = setUpOnce(cutOff);

    test('serves a known node with the age of the answer', async () => {
      const { patient, fresh } = replicas;
      const stale = await patient.lookUp('a.net');
      expect([stale.text, stale.headers.get('age')]).toEqual([fresh.text, expect.stringMatching(/^\d+$/)]);
    });

    test('stays ready, with 503 for what only the database knows', async () => {
      expect(await statuses(replicas.patient, '/readyz', '/api/v1/nodes/b.net/enc', '/api/v1/nodes')).toEqual([
        200, 503, 503,
      ]);
    });

    test('refuses a write with 503', async () => {
      await expect(replicas.patient.seed([])).rejects.toThrow('HTTP 503');
    });

    test('is alive but not ready if its copy is too old or missing', async () => {
      for (const unready of [replicas.strict, replicas.unloaded])
        expect(await statuses(unready, '/healthz', '/readyz', '/api/v1/nodes/a.net/enc')).toEqual([200, 503, 503]);
    });

    test('becomes ready once the database is back', async () => {
      const { proxy, strict, unloaded } = await cutOff();
      proxy.reopen();
      for (const replica of [strict, unloaded])
        await expect.poll(() => statuses(replica, '/readyz', '/api/v1/nodes/b.net/enc')).toEqual([200, 404]);
    });
  });

  test('bears a flood of unknown names without more connections or harm to other requests', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net')]);
    const flood = Promise.all(
      Array.from({ length: 500 }, async (_, index) => (await encapi.lookUp(`made-up-${index}`)).status),
    );
    await encapi.client.nodes.put('a.net', node('a.net', { params: { v: 1 } }));
    expect(await valueAt(encapi, 'a.net')()).toBe(1);
    expect(new Set(await flood)).toEqual(new Set([404]));
    const [{ count }] = await encapi.sql(
      "select count(*)::int from pg_stat_activity where datname = current_database() and application_name like 'encapi:%'",
    );
    expect(count).toBeLessThan(7);
  });

  describe('at /metrics', () => {
    const metrics = setUpOnce(async () => {
      const encapi = await startEncapi();
      await encapi.seed([node('a.net')]);
      for (const certname of ['a.net', 'a.net', 'b.net']) await encapi.lookUp(certname);
      return encapi.get('/metrics');
    });

    test('counts what it has done', () => {
      expect(metrics.text.split('\n')).toEqual(
        expect.arrayContaining([
          'encapi_lookups_total{result="found"} 2',
          'encapi_lookups_total{result="not_found"} 1',
          'encapi_lookup_duration_seconds_count 1',
          'encapi_apply_duration_seconds_count{mode="apply",result="ok"} 1',
          'encapi_revision 1',
          'encapi_nodes 1',
        ]),
      );
    });

    test('has every metric that the alert rules use', () => {
      const { groups } = load(readFileSync(join(ROOT, 'deploy/prometheus/alerts.yaml'), 'utf8'));
      const series = groups[0].rules.flatMap(({ expr }) => expr.match(/encapi_\w+(\{.*?\})?/g));
      expect(series.filter((name) => !metrics.text.includes(`\n${name} `))).toEqual([]);
    });
  });
});

if (which('pgbouncer')) {
  describeWith(['postgres'], 'behind PgBouncer in transaction mode, which drops LISTEN', () => {
    test('a replica works, whatever the DateStyle', async () => {
      const direct = await createDatabase('template0');
      await alterDatabase(direct, "set datestyle = 'SQL, DMY'");
      const { pathname, searchParams } = new URL(direct);
      const port = await freePort();
      const folder = scratch({
        'pool.ini': `[databases]\npooled = host=${searchParams.get('host')} dbname=${pathname.slice(1)} user=encapi\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n`,
      });
      chmodSync(folder, 0o755);
      const { uid, gid } = statSync(searchParams.get('host'));
      const pooler = spawn(which('pgbouncer'), [join(folder, 'pool.ini')], { uid, gid, stdio: 'ignore' });
      onTestFinished(() => void pooler.kill('SIGKILL'));
      const encapi = await startEncapi({ DATABASE_URL: `postgres://encapi@127.0.0.1:${port}/pooled` });
      await encapi.loaded;
      await encapi.seed([node('a.net')]);
      await query(direct, setValue(7, 'a.net'));
      await expect.poll(valueAt(encapi, 'a.net')).toBe(7);
      await encapi.client.createToken({ name: 'ci', scope: 'read' });
      const lists = await Promise.all(Array.from({ length: 40 }, () => encapi.client.tokens()));
      expect(new Set(lists.map(([{ created_at }]) => created_at.at(-1)))).toEqual(new Set(['Z']));
    });
  });
} else describeSkipped('behind PgBouncer', 'pgbouncer is optional, and not installed');
