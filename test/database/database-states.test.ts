import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { alterDatabase, createDatabase, psql, query, session } from '../support/database.ts';
import { node, spawnEncapi, startEncapi } from '../support/encapi.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { version4Database } from '../support/old-databases.ts';
import { describeWith } from '../support/programs.ts';

const DEEP = `(repeat('{"a":', 5000) || '1' || repeat('}', 5000))::jsonb`;

async function seededDatabase() {
  const encapi = await startEncapi();
  await encapi.seed([node('a.net')]);
  await encapi.stop();
  return encapi.databaseUrl;
}

describeWith(['postgres'], 'a database that is read-only by default', () => {
  const readOnly = setUpOnce(async () => {
    const DATABASE_URL = await seededDatabase();
    await alterDatabase(DATABASE_URL, 'set default_transaction_read_only = on');
    return { encapi: await startEncapi({ DATABASE_URL }) };
  });

  test('serves lookups and reads', async () => {
    const paths = ['/readyz', '/api/v1/nodes/a.net/enc', '/api/v1/nodes/b.net/enc', '/api/v1/export'];
    const statuses = await Promise.all(paths.map(async (path) => (await readOnly.encapi.get(path)).status));
    expect(statuses).toEqual([200, 200, 404, 200]);
  });

  test('refuses writes with 503 until it is writable again', async () => {
    const { encapi } = readOnly;
    for (const write of [
      () => encapi.client.nodes.put('b.net', node('b.net')),
      () => encapi.seed([node('a.net'), node('b.net')]),
    ]) {
      await expect(write()).rejects.toThrow('HTTP 503: the database is read-only');
    }
    await alterDatabase(encapi.databaseUrl, 'reset default_transaction_read_only');
    await expect.poll(async () => (await encapi.request('PUT', '/api/v1/statuses/x', {})).status).toBe(200);
  });
});

describeWith(['postgres'], 'settings of the session', () => {
  test.each([
    "datestyle = 'SQL, DMY'",
    "datestyle = 'German'",
    "timezone = 'Pacific/Chatham'",
    "default_transaction_isolation = 'serializable'",
  ])('change neither access nor times: %s', async (setting) => {
    const DATABASE_URL = await createDatabase('template0');
    await alterDatabase(DATABASE_URL, `set ${setting}`);
    const [encapi] = await Promise.all([1, 2, 3].map(() => startEncapi({ DATABASE_URL })));
    await encapi.seed([node('a.net')], { environments: [{ name: 'production' }, { name: 'staging' }] });
    const { token, expires_at } = await encapi.client.createToken({ name: 'ci', scope: 'full', expires_in: '1h' });
    const { override_until } = await encapi.client.setEnvironment('a.net', { environment: 'staging', for: '1h' });
    for (const time of [expires_at, override_until]) {
      expect(time).toMatch(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/);
      expect(Math.round((Date.parse(time) - Date.now()) / 600_000)).toBe(6);
    }
    const read = async () => (await encapi.get('/api/v1/history', { token })).status;
    for (const [expiry, status] of [
      ["now() - interval '1 minute'", 401],
      ["'infinity'", 200],
      ["'-infinity'", 401],
    ]) {
      await encapi.sql(`update encapi_internal.tokens set expires_at = ${expiry}`);
      await encapi.lookUp('makes-it-catch-up');
      expect(await read()).toBe(status);
    }
  });

  test('do not hide the tables: a search_path without their schema', async () => {
    const DATABASE_URL = await seededDatabase();
    await query(DATABASE_URL, 'create schema app; create table app.nodes (other integer)');
    await alterDatabase(DATABASE_URL, 'set search_path = app');
    const encapi = await startEncapi({ DATABASE_URL });
    await encapi.seed([node('a.net'), node('b.net')]);
    expect([(await encapi.lookUp('b.net')).status, await encapi.certnames()]).toEqual([200, ['a.net', 'b.net']]);
  });
});

describeWith(['postgres'], 'values nested thousands deep', () => {
  test('are refused by the database', async () => {
    const url = await seededDatabase();
    for (const statement of [
      `update roles set default_params = ${DEEP}`,
      `update nodes set params = ${DEEP}`,
      `update nodes set classes = ${DEEP}`,
    ]) {
      expect((await psql(url, statement)).stderr).toContain('not_nested_too_deep');
    }
  });

  test('harm no other record where they are stored already', async () => {
    const DATABASE_URL = await version4Database(
      `insert into roles (name, default_params) values ('roles::deep', ${DEEP})`,
    );
    const encapi = await startEncapi({ DATABASE_URL });
    await encapi.seed([node('a.net')], { roles: [{ name: 'roles::web', default_params: { port: 80 } }] });
    expect((await encapi.lookUp('a.net')).text).toContain('port: 80');
    expect((await encapi.client.served('default')).nodes).toHaveLength(1);
    expect((await encapi.client.nonconforming())[0].message).toContain('nested more than');
    await encapi.client.roles.delete('roles::deep');
  });
});

describeWith(['postgres'], 'a SQL error that is no outage', () => {
  test('is not reported as one', async () => {
    const encapi = await spawnEncapi();
    await encapi.seed([node('a.net')]);
    await encapi.sql(`create function frozen() returns trigger language plpgsql as $$ begin raise 'change freeze'; end $$;
      create trigger frozen before insert on nodes execute function frozen()`);
    for (const write of [
      () => encapi.client.nodes.put('b.net', node('b.net')),
      () => encapi.seed([node('a.net'), node('b.net')]),
    ]) {
      await expect(write()).rejects.toThrow(/HTTP 500: Postgres refused .*P0001/);
    }
    await expect.poll(encapi.output).toContain('change freeze');
  });

  test('is named if Postgres cancelled the query', async () => {
    const encapi = await startEncapi();
    await encapi.sql(`create function slow() returns trigger language plpgsql as $$ begin
        perform pg_cancel_backend(pg_backend_pid()), pg_sleep(1); end $$;
      create trigger slow before insert on nodes execute function slow()`);
    await expect(encapi.seed([node('a.net')])).rejects.toThrow(/HTTP 503: Postgres cancelled .*statement_timeout/);
  });
});

describeWith(['postgres'], 'a first load that takes seconds', () => {
  test('does not skip the chores of a start', async () => {
    const DATABASE_URL = await seededDatabase();
    await query(
      DATABASE_URL,
      `insert into statuses values ('staging');
       update nodes set environment = 'staging', override_environment = 'staging', previous_environment = 'production',
         override_until = now(), params = '{"title": 1}'`,
    );
    const holder = await session(DATABASE_URL);
    await holder.query('begin; lock table encapi_internal.tokens');
    const starting = spawnEncapi({ DATABASE_URL });
    const waiting = "select from pg_stat_activity where datname = current_database() and wait_event = 'relation'";
    await expect.poll(() => query(DATABASE_URL, waiting)).toHaveLength(1);
    await sleep(2200);
    await holder.query('rollback');
    const encapi = await starting;
    expect((await encapi.lookUp('a.net')).text).toContain('environment: production');
    await expect.poll(encapi.output).toContain('rows that a write would refuse');
  });
});
