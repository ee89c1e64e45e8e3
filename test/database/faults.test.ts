import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Cluster } from '../../api/private-postgres/cluster.ts';
import { createSandbox } from '../../scripts/sandbox.ts';
import { createDatabase, holdNode, query } from '../support/database.ts';
import { node, nodes, spawnEncapi } from '../support/encapi.ts';
import { describeWith } from '../support/programs.ts';
import { proxyTo } from '../support/proxy.ts';
import { keepDoing } from '../support/traffic.ts';

const STANDING = nodes(20).map((each) => ({ ...each, params: { me: each.certname } }));

/**
 * Two real replicas behind a proxy, with lookups and writes running throughout.
 * A replica in `down` is one that the test has taken away, and only such a one may fail to answer.
 */
async function underLoad(direct) {
  const proxy = await proxyTo(direct);
  const start = () => spawnEncapi({ DATABASE_URL: proxy.url });
  const replicas = await Promise.all([start(), start()]);
  await replicas[0].seed(STANDING);
  await replicas[1].lookUp(STANDING[0].certname);
  const down = new Set();
  const acknowledged = [];
  const wrong = [];
  const seen = { stale: 0, refusedWrites: 0 };

  const check = async (replica, certname, tolerated) => {
    const answer = await replica.lookUp(certname).catch(() => undefined);
    if (answer?.headers.has('age')) seen.stale++;
    const right =
      answer?.status === 200 ? answer.text.includes(`  me: ${certname}\n`) : tolerated.includes(answer?.status);
    if (!right && (answer || !down.has(replica))) wrong.push(`${certname}: ${answer?.status} ${answer?.text}`);
  };
  const loops = [
    keepDoing((round) => check(replicas[round % 2], STANDING[round % 19].certname, [])),
    keepDoing((round) => acknowledged.length > 0 && check(replicas[round % 2], acknowledged.at(-1), [503])),
    keepDoing(async (round) => {
      await check(replicas[round % 2], 'never.net', [404, 503]);
      const certname = `written${round}.net`;
      const answer = await replicas[round % 2]
        .request('PUT', `/api/v1/nodes/${certname}`, node(certname, { params: { me: certname } }))
        .catch(() => undefined);
      if (answer?.status === 200) acknowledged.push(certname);
      else if (answer?.status === 503) seen.refusedWrites++;
      else if (answer) wrong.push(`PUT ${certname}: ${answer.text}`);
    }),
  ];

  const writesGoOn = (from = acknowledged.length) =>
    expect.poll(() => acknowledged.length, { timeout: 90_000 }).toBeGreaterThan(from + 5);
  await writesGoOn();
  return {
    direct,
    proxy,
    replicas,
    writesGoOn,
    outageIsFelt: async (before = { ...seen }) => {
      await expect
        .poll(() => seen.stale > before.stale && seen.refusedWrites > before.refusedWrites, { timeout: 90_000 })
        .toBe(true);
    },
    replace: async (index, signal) => {
      down.add(replicas[index]);
      const code = await replicas[index].stop(signal);
      replicas[index] = await start();
      return code;
    },
    expectNoHarm: async (database = direct) => {
      await writesGoOn();
      await Promise.all(loops.map((stop) => stop()));
      for (const replica of replicas) for (const certname of acknowledged) await check(replica, certname, []);
      expect(wrong).toEqual([]);
      expect(await query(database, 'select from nodes where certname = any($1)', [acknowledged])).toHaveLength(
        acknowledged.length,
      );
    },
  };
}

/** The same on a Postgres of its own, which the test may stop. */
async function underLoadOnOwnPostgres() {
  const sandbox = await createSandbox();
  onTestFinished(sandbox.remove);
  return { ...sandbox, ...(await underLoad(await sandbox.cluster.ensureDatabase('encapi'))) };
}

describeWith(['postgres'], 'lookups and acknowledged writes come to no harm', () => {
  test('when Postgres is killed', async () => {
    const { cluster, outageIsFelt, expectNoHarm } = await underLoadOnOwnPostgres();
    await cluster.stop('immediate');
    await outageIsFelt();
    await cluster.start();
    await expectNoHarm();
  });

  test('when the connections to Postgres are cut or stall', async () => {
    const { proxy, outageIsFelt, writesGoOn, expectNoHarm } = await underLoad(await createDatabase());
    for (const fault of [proxy.cut, proxy.stall]) {
      fault();
      await outageIsFelt();
      proxy.reopen();
      await writesGoOn();
    }
    await expectNoHarm();
  });

  test('when a replica is killed in mid-apply', async () => {
    const { direct, replicas, replace, expectNoHarm } = await underLoad(await createDatabase());
    const hold = await holdNode(direct, STANDING.at(-1).certname);
    const doomed = replicas[0].seed(nodes(20, { params: { me: 'half applied' } })).catch((error) => error);
    await hold.reached();
    await replace(0, 'SIGKILL');
    await hold.release();
    expect(await doomed).toBeInstanceOf(Error);
    await expectNoHarm();
  });

  test('when a streaming standby is promoted', async () => {
    const { folder, cluster, direct, proxy, writesGoOn, outageIsFelt, expectNoHarm } = await underLoadOnOwnPostgres();
    const standby = new Cluster(join(folder, 'standby'), process.env);
    await standby.run('pg_basebackup', [
      '-d',
      direct,
      '-D',
      standby.dataDir,
      '--write-recovery-conf',
      '--checkpoint=fast',
    ]);
    await standby.start();
    onTestFinished(() => standby.stop('immediate'));
    await cluster.query("alter system set synchronous_standby_names = '*'");
    await cluster.query('select pg_reload_conf()');
    await expect
      .poll(() => cluster.query('select sync_state from pg_stat_replication'))
      .toEqual([{ sync_state: 'sync' }]);
    await writesGoOn();

    await cluster.stop('immediate');
    proxy.reopen(standby.url('encapi'));
    await outageIsFelt();
    await standby.query('select pg_promote()');
    await expectNoHarm(standby.url('encapi'));
  });

  test('when the replicas restart in turn', async () => {
    const { replace, writesGoOn, expectNoHarm } = await underLoad(await createDatabase());
    for (const index of [0, 1]) {
      expect(await replace(index, 'SIGTERM')).toBe(0);
      await writesGoOn();
    }
    await expectNoHarm();
  });
});
