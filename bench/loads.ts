import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { EncapiClient } from '../client/index.ts';
import type { DesiredSet } from '../core/schemas/stacks.ts';
import type { Variables } from '../io/variables.ts';
import { download, p99During, residentMegabytes, withPeakMemory, wrk } from './probes.ts';
import { certname, encapi, medians, type Replica, type Rig, sampleNodes, seconds, succeed } from './rig.ts';

// Measures how much one heavy caller slows down the others.

const CLIENTS = 20;
/** A server that drops what it is sent. */
const SINK = `const server = http.createServer((request, response) => request.resume().on('end', () => response.end()));
  server.listen(0, '127.0.0.1', () => console.log('listening at http://127.0.0.1:' + server.address().port))`;

/** A replica that has only loaded the estate, so that no memory is left over from seeding it. */
async function restarted(rig: Rig, { databaseUrl }: Replica, settings?: Variables): Promise<Replica> {
  await rig.stopServers();
  await rig.settle();
  return rig.replica(databaseUrl, settings);
}

/** All nodes have one role, with `count` defaults of `bytes` each. */
function withRoleDefault(size: number, bytes: number, count = 1): DesiredSet {
  const role = 'roles::infra::service0';
  const nodes = sampleNodes(size).nodes.map((node) => ({ ...node, role }));
  const defaults = Array.from({ length: count }, (_, index) => [`bundle${index}`, 'x'.repeat(bytes)]);
  return { roles: [{ name: role, default_params: Object.fromEntries(defaults) }], nodes };
}

async function manyDefaults(rig: Rig): Promise<void> {
  const size = 3000;
  const withMany = await rig.seeded(withRoleDefault(size, 30, 1000));
  const withOne = await rig.seeded(withRoleDefault(size, 45_000));
  const { many, one } = await medians(3, async () => ({
    many: (await wrk(withMany.url, size, 3)).rate,
    one: (await wrk(withOne.url, size, 3)).rate,
  }));
  rig.ratio('Lookups a second for a role with 1,000 defaults, against one default of their size', many, one, '/s');
}

async function largeRole(rig: Rig): Promise<void> {
  const size = 20_000;
  const replica = await restarted(rig, await rig.seeded(withRoleDefault(size, 200_000)));
  const before = await residentMegabytes(replica);
  const lookUp = (index: number): Promise<void> => download(`${replica.url}/api/v1/nodes/${certname(index)}/enc`);
  const [, peak] = await withPeakMemory(replica, pLimit(16).map(Array(size).keys(), lookUp));
  rig.ratio('Peak memory while 20,000 nodes ask for a 200 KB role default, against before', peak, before, 'MB', 2);

  const timeTofu = async (bytes: number): Promise<number> => {
    const cwd = rig.path('stack');
    const { env } = await rig.replica();
    await encapi(['synth', rig.inventoryFile(withRoleDefault(size, bytes)), '--out', cwd, '--no-node-resources']);
    await succeed('tofu', ['init'], { cwd });
    return seconds(() => succeed('tofu', ['apply', '-auto-approve'], { cwd, env }));
  };
  const measure = '`tofu apply` of those with a 30 KB default, against 30 bytes';
  rig.ratio(measure, await timeTofu(30_000), await timeTofu(30), 's');
}

async function besideLookups(
  rig: Rig,
  seeded: Replica,
  size: number,
  what: string,
  load: (replica: Replica) => Promise<unknown>,
  settings?: Variables,
): Promise<void> {
  const replica = await restarted(rig, seeded, settings);
  await wrk(replica.url, size, 10);
  const before = await residentMegabytes(replica);
  const latencies = p99During(replica.url, size, 3, () => load(replica));
  const [{ idle, busy }, peak] = await withPeakMemory(replica, latencies);
  rig.ratio(`p99 of lookups during ${what}, against none`, busy, idle, 'ms', 5);
  rig.ratio('Peak memory meanwhile, against before', peak, before, 'MB', 2);
}

async function longHistory(rig: Rig): Promise<void> {
  const seeded = await rig.seeded(1000);
  const params = Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [`parameter${index}`, `value${index}`]));
  for (let edit = 0; edit <= 300; edit++) {
    await seeded.client.nodes.put('large', {
      role: 'roles::infra::service0',
      environment: 'production',
      params: { ...params, edit },
    });
  }
  await besideLookups(rig, seeded, 1000, '`explain` of a node with 5,000 parameters and 300 edits', ({ client }) =>
    client.explain('large'),
  );
}

/** The match and the values are each just within the limits of a stack token. */
async function heavyStack(rig: Rig): Promise<void> {
  const seeded = await rig.seeded(1000);
  const { token } = await seeded.client.createToken({ name: 'heavy', scope: 'stack:heavy' });
  const many = (count: number, make: (index: number) => string): string[] =>
    Array.from({ length: count }, (_, index) => make(index));
  const groups = [{ name: 'wide', match: { stack: 'heavy', params: { list: many(998, (index) => `*x${index}y*`) } } }];
  const params = {
    list: many(47, (index) => `item${index}`),
    more: many(4900, (index) => `value${index}`.padEnd(23, '.')),
  };
  let round = 0;
  await besideLookups(rig, seeded, 1000, "a stack token's heaviest writes and their lookups", async ({ url }) => {
    const client = new EncapiClient({ url, token });
    for (const end = round + 10; round < end; round++) {
      const node = { certname: 'heavy', role: 'roles::heavy', environment: 'production', params: { ...params, round } };
      await client.apply('heavy', { nodes: [node], groups });
      await client.classify('heavy');
    }
  });
}

async function longLists(rig: Rig): Promise<void> {
  const size = 100_000;
  const seeded = await rig.seeded(size);
  const paths: Record<string, (client: number) => string> = {
    '20 lists of 100,000 nodes': () => 'nodes',
    '20 exports of them': () => 'export',
    '20 such lists that all differ': (client) => `nodes?after=${certname(client)}`,
  };
  for (const [what, pathOf] of Object.entries(paths)) {
    await besideLookups(rig, seeded, size, what, ({ url }) =>
      Promise.all(Array.from({ length: CLIENTS }, (_, client) => download(`${url}/api/v1/${pathOf(client)}`))),
    );
  }
  const keepChanging = async ({ client }: Replica): Promise<void> => {
    for (let write = 0; write < 8; write++) {
      await client.roles.put('roles::unused', { description: String(performance.now()) });
      await sleep(500);
    }
  };
  const settings = { ENCAPI_SNAPSHOT_DIR: rig.path('snapshot') };
  await besideLookups(rig, seeded, size, 'changes that keep rewriting a snapshot of them', keepChanging, settings);
}

async function junkPlans(rig: Rig): Promise<void> {
  const replica = await rig.replica(undefined, { NODE_OPTIONS: '--max-old-space-size=256' });
  const headers = { token: (await replica.client.createToken({ name: 'reader', scope: 'read' })).token };
  const junk = { method: 'POST', headers, body: Buffer.from(`{"roles":[${'{},'.repeat(21_000_000)}{}]}`) };
  const sink = await rig.spawn({}, [process.execPath, '-e', SINK]);
  let generation = 0;
  const apply = (): Promise<number> => seconds(() => replica.client.apply('other', sampleNodes(1, ++generation)));
  await apply();
  const before = await residentMegabytes(replica);
  const [{ idle, busy, refusal, upload }, peak] = await withPeakMemory(
    replica,
    medians(9, async () => {
      const idle = await apply();
      const upload = await seconds(() => download(sink.url, junk));
      const refused = seconds(() => download(`${replica.url}/api/v1/stacks/default/plan`, junk, 413));
      return { idle, upload, busy: await apply(), refusal: await refused };
    }),
  );
  rig.ratio('Refusing a 63 MB plan of junk under a 256 MB heap, against only uploading it', refusal, upload, 's');
  rig.ratio("Another caller's one-node apply meanwhile, against alone", 1000 * busy, 1000 * idle, 'ms', 5);
  rig.ratio('Peak memory meanwhile, against before', peak, before, 'MB', 2);
}

export async function loads(rig: Rig): Promise<void> {
  for (const load of [largeRole, manyDefaults, longHistory, heavyStack, longLists, junkPlans]) {
    await load(rig);
    await rig.stopServers();
  }
}
