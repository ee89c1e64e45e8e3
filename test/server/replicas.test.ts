import { spawn } from 'node:child_process';
import { chmodSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../../scripts/project.ts';
import { alterDatabase, createDatabase, dump, query, restore, session } from '../support/database.ts';
import { node, nodes, startEncapi } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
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
  test('shows its own write at once, never refuses a node written elsewhere, and follows roles', async () => {
    const writer = await startEncapi();
    const reader = await startEncapi({ DATABASE_URL: writer.databaseUrl });
    await writer.seed([node('a.net')]);
    for (const [v, each] of nodes(30).entries()) {
      await writer.client.nodes.put(each.certname, each);
      expect((await reader.lookUp(each.certname)).status).toBe(200);
      await writer.client.roles.put('roles::web', { default_params: { v } });
      expect(await valueAt(writer, 'a.net')()).toBe(v);
    }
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

  test('trusts no table whose triggers are off, and reloads once they are back', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { params: { v: 1 } })]);
    await encapi.sql(`alter table nodes disable trigger user; ${setValue(2, 'a.net')}`);
    expect([(await encapi.lookUp('b.net')).status, await valueAt(encapi, 'a.net')()]).toEqual([503, 1]);
    await encapi.sql('alter table nodes enable trigger user');
    await expect.poll(valueAt(encapi, 'a.net')).toBe(2);
  });

  test('without its database serves known nodes with their age, up to the limit, and 503 for the rest', async () => {
    const proxy = await proxyTo(await createDatabase());
    const patient = await startEncapi({ DATABASE_URL: proxy.url });
    await patient.seed([node('a.net')]);
    const strict = await startEncapi({ DATABASE_URL: proxy.url, ENCAPI_MAX_STALE: '1s' });
    const fresh = await patient.lookUp('a.net');
    expect(fresh.headers.get('age')).toBeNull();
    proxy.cut();
    const unloaded = await startEncapi({ DATABASE_URL: proxy.url });

    await expect.poll(async () => (await strict.lookUp('a.net')).status).toBe(503);
    const stale = await patient.lookUp('a.net');
    expect([stale.text, stale.headers.get('age')]).toEqual([fresh.text, expect.stringMatching(/^\d+$/)]);
    const statuses = (on, ...paths) => Promise.all(paths.map(async (path) => (await on.get(path)).status));
    expect(await statuses(patient, '/readyz', '/api/v1/nodes/b.net/enc', '/api/v1/nodes')).toEqual([200, 503, 503]);
    await expect(patient.seed([])).rejects.toThrow('HTTP 503');
    for (const unready of [strict, unloaded])
      expect(await statuses(unready, '/healthz', '/readyz', '/api/v1/nodes/a.net/enc')).toEqual([200, 503, 503]);

    proxy.reopen();
    for (const replica of [strict, unloaded])
      await expect.poll(() => statuses(replica, '/readyz', '/api/v1/nodes/b.net/enc')).toEqual([200, 404]);
  });

  test('answers a flood of unknown names over one connection, while writes and known nodes go on', async () => {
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

  test('has every metric that the alert rules use', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net')]);
    for (const certname of ['a.net', 'a.net', 'b.net']) await encapi.lookUp(certname);
    const { text } = await encapi.get('/metrics');
    expect(text.split('\n')).toEqual(
      expect.arrayContaining([
        'encapi_lookups_total{result="found"} 2',
        'encapi_lookups_total{result="not_found"} 1',
        'encapi_lookup_duration_seconds_count 1',
        'encapi_apply_duration_seconds_count{mode="apply",result="ok"} 1',
        'encapi_revision 1',
        'encapi_nodes 1',
      ]),
    );
    const { groups } = load(readFileSync(join(ROOT, 'deploy/prometheus/alerts.yaml'), 'utf8'));
    const series = groups[0].rules.flatMap(({ expr }) => expr.match(/encapi_\w+(\{.*?\})?/g));
    expect(series.filter((name) => !text.includes(`\n${name} `))).toEqual([]);
  });
});

if (which('pgbouncer')) {
  describeWith(['postgres'], 'behind PgBouncer in transaction mode, which drops LISTEN', () => {
    test('a replica migrates, writes and converges, whatever the DateStyle', async () => {
      const direct = await createDatabase('template0');
      await alterDatabase(direct, "set datestyle = 'SQL, DMY'");
      const [{ pathname, searchParams }, port] = [new URL(direct), await freePort()];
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
