import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ENCAPI_ENC, ROOT } from '../scripts/project.ts';
import { download, residentMegabytes, timeCommands, timeWrite, warmUp, wrk } from './probes.ts';
import { certname, encapi, medians, type Replica, type Rig, sampleNodes, seconds } from './rig.ts';

const NODES = 100_000;

async function lookupRates(rig: Rig, { url, client }: Replica): Promise<{ rate: number; bare: number }> {
  const { document } = await client.classify(certname(1));
  const bare = await rig.spawn({ BODY: document }, [process.execPath, join(ROOT, 'dist/bench/bare-fastify.js')]);
  await rig.settle();
  await wrk(bare.url, NODES, 8);
  await warmUp(url, NODES);
  return medians(7, async () => ({
    bare: (await wrk(bare.url, NODES, 5)).rate,
    ...(await wrk(url, NODES, 5)),
  }));
}

export async function lookups(rig: Rig): Promise<void> {
  const replica = await rig.seeded(NODES);
  const { url, env } = replica;
  const calm = await lookupRates(rig, replica);
  rig.ratio('Lookups a second over 100,000 nodes, against bare Fastify', calm.rate, calm.bare, '/s', 0.7, true);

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

/** Every node is verbatim, states the order of its classes, and has values that JSON cannot hold. */
export async function documents(rig: Rig): Promise<void> {
  const entries = Array.from(
    { length: NODES },
    (_, index) => `${certname(index)}:
  classes: {roles::infra::service${index % 40}: {}, profiles::ntp: {server: t1}, profiles::base: {}}
  environment: production
  parameters: {rack: r${index % 97}, timeout: 30.0, ports: {443: https, 80: http}}
`,
  );
  const hostMap = rig.path('hosts.yaml');
  writeFileSync(hostMap, entries.join(''));
  const inventory = rig.inventoryFile(sampleNodes(NODES));
  const other = await rig.replica();
  const plain = await seconds(() => encapi(['apply', inventory], other.env));
  await rig.stopServers();
  const replica = await rig.replica();
  const exact = await seconds(() => encapi(['apply', hostMap], replica.env));
  rig.ratio('`encapi apply` of 100,000 ENC documents with exact values, against plain nodes', exact, plain, 's');
  const { rate, bare } = await lookupRates(rig, replica);
  rig.ratio('Lookups a second over those, against bare Fastify', rate, bare, '/s', 0.7, true);
  rig.atMost('Memory of the replica that applied and served those', await residentMegabytes(replica), 400, 'MB');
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

export async function consolePages(rig: Rig): Promise<void> {
  const middle = await rig.seeded(10_000);
  const large = await rig.seeded(NODES);
  await rig.settle();
  for (const [title, path] of [
    ["The console's overview", '/ui'],
    ['A search by name', '/ui/nodes?name=99&page=2'],
    ['A search by the value of a parameter', '/ui/nodes?param=*9'],
  ]) {
    const load = async ({ url }: Replica): Promise<number> => 1000 * (await seconds(() => download(url + path)));
    const pages = await medians(9, async () => ({ middle: await load(middle), large: await load(large) }));
    rig.ratio(`${title} at 100,000 nodes, against 10,000`, pages.large, pages.middle, 'ms');
  }
}
