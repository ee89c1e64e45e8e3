import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { encodePart } from '../cdktf/payload.ts';
import type { DesiredGroup, DesiredSet } from '../core/schemas/stacks.ts';
import { meanRates, p99During, residentMegabytes, timeWrite, warmUp, withPeakMemory, wrk } from './probes.ts';
import { certname, medians, type Replica, type Rig, sampleNodes, seconds } from './rig.ts';

const NODES = 100_000;
const REGIONS = 10;
/** This many different names are looked up. A group admits those that are not nodes. */
const ASKED_NAMES = 1_000_000;
const THREADS_END_MS = 15_000;
const LONGEST_WAIT_MS = 120_000;

/** Each region has a tenth of the nodes, in 85 subnets. */
function estate(size = NODES): DesiredSet {
  const { roles, nodes } = sampleNodes(size);
  const address = (index: number): string =>
    `10.${index % REGIONS}.${Math.floor(index / REGIONS) % 85}.${1 + Math.floor(index / (REGIONS * 85))}`;
  return {
    roles,
    nodes: nodes.map((node, index) => ({ ...node, params: { ...node.params, address: address(index) } })),
  };
}

/** Makes 1,000 groups, of which each node is in seven. `generation` changes only the first region's group. */
function sampleGroups(generation: number): DesiredGroup[] {
  const many = (count: number, group: (index: number) => DesiredGroup): DesiredGroup[] =>
    Array.from({ length: count }, (_, index) => group(index));
  const inSubnet = (in_subnet: string): DesiredGroup['match'] => ({ params: { address: { in_subnet } } });
  return [
    ...many(REGIONS, (index) => ({
      name: `region${index}`,
      match: inSubnet(`10.${index}.0.0/16`),
      params: { region: `region${index}`, proxy: `proxy${index === 0 ? generation : 0}` },
      classes: { 'profiles::ntp': { server: `ntp${index}` } },
    })),
    ...many(850, (index) => ({
      name: `subnet${index}`,
      match: inSubnet(`10.${index % REGIONS}.${Math.floor(index / REGIONS)}.0/24`),
      params: { vlan: index },
    })),
    ...many(97, (index) => ({
      name: `rack${index}`,
      match: { params: { rack: `r${index}` } },
      params: { pdu: index },
    })),
    ...many(40, (index) => ({
      name: `team${index}`,
      match: { role: `roles::infra::service${index}` },
      params: { team: `team${index}` },
    })),
    { name: 'base', match: { certname: '*' }, priority: -1, params: { timezone: 'UTC' } },
    { name: 'main', match: { certname: '*.main.example.net' }, params: { site: 'main' } },
    { name: 'burst', match: { certname: 'host*.main.example.net' }, admit: { role: 'roles::infra::service0' } },
  ];
}

function share({ client }: Replica, generation: number): Promise<unknown> {
  const groups = sampleGroups(generation);
  return client.apply('shared', { nodes: [], groups, list_limit: 0, allow_mass_change: true });
}

/** The moment at which a condition is first seen to hold. */
async function whenTrue(holds: () => Promise<boolean>): Promise<number> {
  const deadline = performance.now() + LONGEST_WAIT_MS;
  while (!(await holds())) {
    if (performance.now() > deadline) throw new Error('the change of a group did not arrive');
    await sleep(5);
  }
  return performance.now();
}

/** Seconds from the commit of a change of the first region until `replica` serves it to the region's last node. */
async function timeToServe(writer: Replica, replica: Replica, generation: number): Promise<number> {
  const db = new pg.Client(writer.databaseUrl);
  await db.connect();
  const wanted = `proxy${generation}`;
  const select = `select from encapi_internal.groups where params ->> 'proxy' = '${wanted}'`;
  const [committed, served] = await Promise.all([
    whenTrue(async () => (await db.query(select)).rowCount === 1),
    whenTrue(async () => (await replica.client.classify(certname(NODES - REGIONS))).document.includes(wanted)),
    share(writer, generation),
  ]).finally(() => db.end());
  return Math.max(0, served - committed) / 1000;
}

async function timeAudit({ databaseUrl }: Replica): Promise<number> {
  const db = new pg.Client(databaseUrl);
  await db.connect();
  const select = `select * from audit.classification where certname < '${certname(10_000)}'`;
  return seconds(() => db.query(select)).finally(() => db.end());
}

export async function audit(rig: Rig): Promise<void> {
  const plain = await rig.seeded(estate());
  const grouped = await rig.seeded(estate());
  await share(grouped, 0);
  await rig.stopServers();
  await rig.settle();
  const times = await medians(5, async () => ({ plain: await timeAudit(plain), grouped: await timeAudit(grouped) }));
  const measure = 'Reading 10,000 of 100,000 nodes from `audit.classification` with 1,000 groups, against none';
  rig.ratio(measure, times.grouped, times.plain, 's', 3);
}

export async function groups(rig: Rig): Promise<void> {
  const plain = await rig.seeded(estate());
  const grouped = await rig.seeded(estate());
  await share(grouped, 0);
  await rig.settle();
  for (const { url } of [plain, grouped]) await warmUp(url, NODES);
  const { withGroups, without } = await meanRates({ withGroups: grouped, without: plain }, NODES);
  const measure = 'Lookups a second over 100,000 nodes in 1,000 groups, against no groups';
  rig.ratio(measure, withGroups, without, '/s', 0.9, true);
  const memory = await residentMegabytes(grouped);
  rig.atMost('Memory of the replica that applied and served those', memory, 400, 'MB');

  const write = (replica: Replica, index: number): Promise<number> =>
    timeWrite(replica, index * REGIONS + 1, { address: `10.1.${index % 85}.250`, rack: `r${index % 97}` });
  const writes = await medians(300, async (index) => ({
    plain: await write(plain, index),
    grouped: await write(grouped, index),
  }));
  rig.ratio('One-node write among them, against no groups', writes.grouped, writes.plain, 'ms', 2);

  await plain.stop();
  const other = await rig.replica(grouped.databaseUrl);
  await warmUp(other.url, NODES);
  const { delay } = await medians(5, async (round) => ({ delay: await timeToServe(grouped, other, round + 1) }));
  rig.atMost('From the commit of a group of 10,000 nodes until another replica serves it', delay, 2, 's');
  const { busy, idle } = await p99During(grouped.url, NODES, 3, (round) => share(grouped, round + 10));
  rig.ratio('p99 of lookups during that apply, against none', busy, idle, 'ms');
  await sleep(THREADS_END_MS);
  const afterChanges = await residentMegabytes(grouped);
  rig.atMost('Memory of the replica once it is idle after eight such applies', afterChanges, 400, 'MB');

  const [, peak] = await withPeakMemory(other, wrk(other.url, ASKED_NAMES, 90));
  rig.atMost('Peak memory during 90 s of admitted names that all differ', peak, 400, 'MB');
}

/** Plans a change of one node in a stack of its own, over each of the two APIs. */
export async function plans(rig: Rig): Promise<void> {
  const small = await rig.seeded(estate(1000));
  await small.client.apply('shared', { nodes: [], groups: sampleGroups(0).slice(0, REGIONS), allow_mass_change: true });
  const large = await rig.seeded(estate());
  await share(large, 0);
  const oneNode = (address: string): DesiredSet => ({
    nodes: [
      {
        certname: 'vm.main.example.net',
        role: 'roles::infra::service1',
        environment: 'production',
        params: { address },
      },
    ],
  });
  for (const { client } of [small, large]) await client.apply('vm', oneNode('10.1.1.250'));
  await rig.settle();
  const moved = oneNode('10.2.2.250');
  const query = JSON.stringify({ state: 'bench', basis: '', payload: encodePart(moved) });
  const ways: Record<string, (replica: Replica) => Promise<unknown>> = {
    'One-node plan among 100,000 nodes and 1,000 groups, against 1,000 nodes and 10 groups': ({ client }) =>
      client.plan('vm', moved),
    "The same through tofu's route": async ({ url, env }) => {
      const headers = { authorization: `Bearer ${env.ENCAPI_WRITE_TOKEN}`, 'content-type': 'application/json' };
      const reply = await fetch(`${url}/api/v1/stacks/vm/tofu/plan?take_over=true`, {
        method: 'POST',
        headers,
        body: query,
      });
      const text = await reply.text();
      if (!text.startsWith('{"accepted":"true"')) throw new Error(text);
    },
  };
  for (const [measure, plan] of Object.entries(ways)) {
    const times = await medians(300, async () => ({
      small: await seconds(() => plan(small)),
      large: await seconds(() => plan(large)),
    }));
    rig.ratio(measure, times.large * 1000, times.small * 1000, 'ms', 2);
  }
}
