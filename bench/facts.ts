import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { DesiredGroup } from '../core/schemas/stacks.ts';
import { ROOT } from '../scripts/project.ts';
import { meanRates, residentMegabytes, warmUp, withPeakMemory, wrk } from './probes.ts';
import { certname, type Replica, type Rig, seconds } from './rig.ts';

// Lookups that bring facts. bench/lookups.lua has the facts of each host.

const NODES = 100_000;
const LONGEST_WAIT_MS = 600_000;

/** Makes 1,000 groups that read seven paths, of which each node is in six. */
function groupsOnFacts(generation: number): DesiredGroup[] {
  const many = (name: string, count: number, match: (index: number) => DesiredGroup['match']): DesiredGroup[] =>
    Array.from({ length: count }, (_, index) => ({
      name: `${name}${index}`,
      match: match(index),
      params: { [name]: name === 'release' && index === 0 ? -generation : index },
    }));
  return [
    ...many('subnet', 850, (index) => ({
      facts: { 'networking.ip': { in_subnet: `10.${index % 10}.${Math.floor(index / 10)}.0/24` } },
    })),
    ...many('model', 97, (index) => ({ facts: { 'dmi.product.name': { regex: `^Model-${index} ` } } })),
    ...many('service', 40, (index) => ({ trusted: { 'extensions.pp_role': `service${index}` } })),
    ...many('release', 10, (index) => ({
      facts: { 'os.family': 'RedHat', 'os.release.full': { at_least: `9.${index}`, below: `9.${index + 1}` } },
    })),
    ...many('platform', 2, (index) => ({ facts: { virtual: index === 0 ? 'kvm' : { not: 'kvm' } } })),
    ...many('large', 1, () => ({ facts: { 'processors.count': { above: 1 } } })),
  ];
}

async function untilStored({ databaseUrl }: Replica): Promise<void> {
  const db = new pg.Client(databaseUrl);
  await db.connect();
  const deadline = performance.now() + LONGEST_WAIT_MS;
  try {
    while (Number((await db.query('select count(*) from encapi_internal.facts')).rows[0].count) < NODES) {
      if (performance.now() > deadline) throw new Error('the facts were not stored');
      await sleep(1000);
    }
  } finally {
    await db.end();
  }
}

export async function facts(rig: Rig): Promise<void> {
  const seeded = await rig.seeded(NODES);
  const share = ({ client }: Replica, generation: number): Promise<unknown> =>
    client.apply('shared', { nodes: [], groups: groupsOnFacts(generation), list_limit: 0, allow_mass_change: true });
  await share(seeded, 0);
  const { token } = await seeded.client.createToken({ name: 'compilers', scope: 'compiler' });
  await rig.stopServers();

  const replica = await rig.replica(seeded.databaseUrl);
  const caller = { token, sendsFacts: true };
  const firstRuns = warmUp(replica.url, NODES, caller).then(() => untilStored(replica));
  const [, peak] = await withPeakMemory(replica, firstRuns);
  const { document } = await replica.client.classify(certname(1));
  const bare = await rig.spawn({ BODY: document }, [process.execPath, join(ROOT, 'dist/bench/bare-fastify.js')]);
  await rig.settle();
  await wrk(bare.url, NODES, 8, caller);
  const { rate, reference } = await meanRates(
    { rate: { url: replica.url, ...caller }, reference: { url: bare.url, ...caller } },
    NODES,
  );
  const measure = 'Lookups a second with facts over 100,000 nodes in 1,000 groups on facts, against bare Fastify';
  rig.ratio(measure, rate, reference, '/s', 0.7, true);
  rig.atMost('Memory of the replica that served those', await residentMegabytes(replica), 400, 'MB');
  rig.atMost('Its peak while all hosts sent their first facts at once', peak, 400, 'MB');

  const plain = await rig.seeded(NODES);
  const onRoles = (generation: number): DesiredGroup[] => [
    { name: 'tenth', match: { environment: 'development' }, params: { generation: 0, changed: generation } },
  ];
  const apply = (generation: number): Promise<unknown> =>
    plain.client.apply('shared', { nodes: [], groups: onRoles(generation), list_limit: 0 });
  await apply(0);
  const withFacts = await seconds(() => share(replica, 1));
  rig.ratio(
    'Changing a group on facts of 10,000 of them, against one on what they declare',
    withFacts,
    await seconds(() => apply(1)),
    's',
  );
}
