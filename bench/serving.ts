import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ENCAPI_ENC, ROOT } from '../scripts/project.ts';
import { download, meanRates, residentMegabytes, timeCommands, timeWrite, warmUp, wrk } from './probes.ts';
import { certname, encapi, medians, type Replica, type Rig, sampleDocuments, sampleNodes } from './rig.ts';

const NODES = 100_000;

/** Each side is a server of its own, and all take turns in one run. */
export async function lookups(rig: Rig): Promise<void> {
  const plain = await rig.seeded(NODES);
  const { token } = await plain.client.createToken({ name: 'compilers', scope: 'compiler' });
  const closed = await rig.replica(plain.databaseUrl, { ENCAPI_REQUIRE_READ_TOKEN: 'true' });
  const exact = await rig.replica();
  const hostMap = rig.path('hosts.yaml');
  writeFileSync(hostMap, sampleDocuments(NODES));
  await encapi(['apply', hostMap], exact.env);
  const { document } = await plain.client.classify(certname(1));
  const bare = await rig.spawn({ BODY: document }, [process.execPath, join(ROOT, 'dist/bench/bare-fastify.js')]);
  await rig.settle();
  const sides = { bare, plain, exact, closed: { url: closed.url, token } };
  for (const side of Object.values(sides)) await warmUp(side.url, NODES, side === sides.closed ? { token } : {});
  const rates = await meanRates(sides, NODES);
  rig.ratio('Lookups a second over 100,000 nodes, against bare Fastify', rates.plain, rates.bare, '/s', 0.9, true);
  rig.ratio('The same with exact values, against bare Fastify', rates.exact, rates.bare, '/s', 0.9, true);
  rig.ratio('The same with a named token, against open lookups', rates.closed, rates.plain, '/s', 0.9, true);
  rig.atMost(
    'Memory of the replica that applied and served the exact values',
    await residentMegabytes(exact),
    400,
    'MB',
  );
}

export async function lookupsDuringApply(rig: Rig): Promise<void> {
  const { url, env } = await rig.seeded(NODES);
  await rig.settle();
  await warmUp(url, NODES);
  // The estate's last 10,000 nodes move to a stack of their own, which each round then changes whole.
  const change = (generation: number): string => {
    const nodes = sampleNodes(NODES, generation)
      .nodes.slice(-10_000)
      .map((node) => ({ ...node, take_from: 'default' }));
    return JSON.stringify({ nodes, list_limit: 0 });
  };
  const send = (body: string): Promise<void> =>
    download(`${url}/api/v1/stacks/moving`, { method: 'PUT', body, headers: { token: env.ENCAPI_WRITE_TOKEN ?? '' } });
  const { busy, idle } = await medians(11, async (round) => {
    const body = change(round + 2);
    return { idle: (await wrk(url, NODES, 3)).p99, busy: (await wrk(url, NODES, () => send(body))).p99 };
  });
  rig.ratio('p99 of lookups during a 10,000-node apply, against none', busy, idle, 'ms', 5);
}

export async function enc(rig: Rig): Promise<void> {
  const { url } = await rig.seeded(1000);
  const commands = [`'${ENCAPI_ENC}' ${certname(1)}`, `curl -sf ${url}/api/v1/nodes/${certname(1)}/enc`] as const;
  const { measured, reference } = await timeCommands(rig, ...commands, { ENCAPI_URL: url });
  rig.ratio('`encapi-enc` as a whole process, against bare curl', measured, reference, 'ms', 1.4);
}

export async function scale(rig: Rig): Promise<void> {
  const small = await rig.seeded(1000);
  const middle = await rig.seeded(10_000);
  const large = await rig.seeded(NODES);
  await rig.settle();
  const writes = await medians(300, async (index) => ({
    small: await timeWrite(small, index, { index }),
    large: await timeWrite(large, index, { index }),
  }));
  rig.ratio('One-node write at 100,000 nodes, against 1,000', writes.large, writes.small, 'ms', 2);

  await wrk(large.url, NODES, 15);
  const memory = await residentMegabytes(large);
  rig.atMost('Memory of the replica that applied 100,000 nodes and served each', memory, 400, 'MB');
  await rig.stopServers();

  const restart = ({ databaseUrl }: Replica): Promise<Record<'time' | 'memory', number>> =>
    medians(3, async () => {
      const start = performance.now();
      const replica = await rig.replica(databaseUrl);
      const figures = { time: (performance.now() - start) / 1000, memory: await residentMegabytes(replica) };
      await rig.stopServers();
      return figures;
    });
  const atMiddle = await restart(middle);
  const atLarge = await restart(large);
  rig.ratio('Start-up at 100,000 nodes, against 10,000', atLarge.time, atMiddle.time, 's', 10);
  rig.ratio('Memory after start-up at 100,000 nodes, against 10,000', atLarge.memory, atMiddle.memory, 'MB', 10);
}
