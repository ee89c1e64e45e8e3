import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { holdNode, query, session } from '../support/database.ts';
import { node, startEncapi, TOKEN } from '../support/encapi.ts';
import { describeWith } from '../support/programs.ts';

const ENVIRONMENTS = { environments: ['production', 'staging', 'testing', 'qa'].map((name) => ({ name })) };

function valued(v) {
  return node('a.net', { params: { v } });
}

async function environmentOf(encapi, certname) {
  return (await encapi.lookUp(certname)).text.match(/enc_env: (\w+)/)[1];
}

describeWith(['postgres'], 'a write whose client has given up', () => {
  test.each([
    ['/api/v1/nodes/a.net', valued],
    ['/api/v1/stacks/default', (v) => ({ nodes: [valued(v)] })],
  ])('is dropped: PUT %s', async (path, body) => {
    const first = await startEncapi();
    const second = await startEncapi({ DATABASE_URL: first.databaseUrl });
    await first.seed([valued('original')]);
    const otherWriter = await session(first.databaseUrl);
    await otherWriter.query('begin; select pg_advisory_xact_lock(1701733217, 1)');
    const waiting = (count) =>
      expect
        .poll(
          async () =>
            (
              await query(
                first.databaseUrl,
                "select from pg_stat_activity where datname = current_database() and wait_event = 'advisory'",
              )
            ).length,
        )
        .toBeGreaterThanOrEqual(count);

    // More than wait in Postgres, so that some are still queued in the replica when the second one writes.
    const impatient = new AbortController();
    const abandoned = [1, 2, 3, 4, 5, 6].map((attempt) =>
      fetch(first.url + path, {
        method: 'PUT',
        body: JSON.stringify(body(`abandoned${attempt}`)),
        headers: { token: TOKEN },
        signal: impatient.signal,
      }).catch(() => {}),
    );
    await waiting(1);
    await sleep(300);
    impatient.abort();
    await Promise.all(abandoned);
    const retried = second.request('PUT', path, body('retried'));
    await sleep(300);
    await otherWriter.query('rollback');
    expect((await retried).status).toBe(200);

    // It queues behind the abandoned ones, so they are over once it is.
    await first.request('PUT', path, body('last'));
    const written = await first.sql(
      "select after -> 'params' ->> 'v' as v from audit.changes where kind = 'node' order by id",
    );
    expect(written.map(({ v }) => v)).toEqual(['original', 'retried', 'last']);
  });
});

describeWith(['postgres'], 'while psql holds a row', () => {
  test('only writes to that row wait', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net')]);
    await encapi.seed([node('b.net')], {}, 'other');
    const hold = await holdNode(encapi.databaseUrl, 'a.net');
    let settled = 0;
    const waiting = [1, 2, 3]
      .flatMap((v) => [encapi.client.nodes.put('a.net', valued(v)), encapi.seed([valued(v)])])
      .map((write) => write.finally(() => settled++));
    await hold.reached();
    await encapi.client.nodes.put('b.net', node('b.net', { params: { v: 1 } }));
    await encapi.seed([node('b.net', { params: { v: 2 } })], {}, 'other');
    expect(settled).toBe(0);
    await hold.release();
    await Promise.all(waiting);
  });

  test('however many writes wait for it, they leave no queue at the write lock', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net')]);
    const hold = await holdNode(encapi.databaseUrl, 'a.net');
    const waiting = Array.from({ length: 12 }, (_, v) => encapi.client.nodes.put('a.net', valued(v)));
    await hold.reached();
    const queued = "select from pg_stat_activity where datname = current_database() and wait_event = 'advisory'";
    let samplesWithoutQueue = 0;
    const sample = async () => {
      samplesWithoutQueue = (await encapi.sql(queued)).length === 0 ? samplesWithoutQueue + 1 : 0;
      return samplesWithoutQueue;
    };
    await expect.poll(sample, { timeout: 15_000 }).toBeGreaterThan(20);
    await hold.release();
    await Promise.all(waiting);
  });

  test.each([
    ['of a node', "select from nodes where certname = 'a.net' for update"],
    ['of the environment that a node returns to', "select from statuses where name = 'qa' for update"],
  ])('%s whose override expires, only that node waits', async (_name, lock) => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { environment: 'qa' }), node('b.net'), node('c.net')], ENVIRONMENTS);
    const holder = await session(encapi.databaseUrl);
    await encapi.client.setEnvironment('a.net', { environment: 'staging', for: '2s' });
    await holder.query(`begin; ${lock}`);
    await encapi.client.setEnvironment('b.net', { environment: 'staging', for: '3s' });
    await expect.poll(() => environmentOf(encapi, 'b.net'), { timeout: 20_000 }).toBe('production');
    await encapi.client.nodes.put('c.net', node('c.net', { params: { v: 1 } }));
    expect(await environmentOf(encapi, 'a.net')).toBe('staging');
    await holder.query('rollback');
    await expect.poll(() => environmentOf(encapi, 'a.net')).toBe('qa');
  });
});

describeWith(['postgres'], 'an override that Postgres refuses to end', () => {
  test('holds up no other', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net'), node('b.net')], ENVIRONMENTS);
    for (const certname of ['a.net', 'b.net'])
      await encapi.client.setEnvironment(certname, { environment: 'staging', for: '1h' });
    await encapi.sql(`alter table nodes add check (certname <> 'a.net' or environment = 'staging');
      update nodes set override_until = now()`);
    await expect.poll(() => environmentOf(encapi, 'b.net'), { timeout: 20_000 }).toBe('production');
  });
});
