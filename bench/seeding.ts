import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import type { DesiredSet } from '../core/schemas/stacks.ts';
import type { Variables } from '../io/variables.ts';
import { encapi, medians, type Rig, sampleDocuments, sampleNodes, seconds, succeed } from './rig.ts';

type Times = { apply: number; plan: number };

export async function timeTofu(cwd: string, env?: Variables): Promise<Times> {
  const tofu = (...args: string[]): Promise<string> => succeed('tofu', [...args, '-no-color'], { cwd, env });
  await tofu('init');
  return {
    apply: await seconds(() => tofu('apply', '-auto-approve')),
    plan: await seconds(() => tofu('plan', '-detailed-exitcode')),
  };
}

async function timeStack(rig: Rig, size: number, ...flags: string[]): Promise<Times & { folder: string }> {
  const folder = rig.path('stack');
  await encapi(['synth', rig.inventoryFile(sampleNodes(size)), '--out', folder, ...flags]);
  const times = await timeTofu(folder, (await rig.replica()).env);
  await rig.stopServers();
  return { ...times, folder };
}

/** Times a configuration that has only the stack's node resources, with their triggers. */
function timeBare(rig: Rig, stackFolder: string): Promise<Times> {
  const { resource } = JSON.parse(readFileSync(join(stackFolder, 'cdk.tf.json'), 'utf8'));
  const nodes = Object.entries<{ triggers: object }>(resource.null_resource).filter(([name]) =>
    name.startsWith('node_'),
  );
  const folder = rig.path('bare');
  mkdirSync(folder);
  const null_resource = Object.fromEntries(nodes.map(([name, { triggers }]) => [name, { triggers }]));
  writeFileSync(join(folder, 'bare.tf.json'), JSON.stringify({ resource: { null_resource } }, null, 2));
  return timeTofu(folder);
}

export async function tofu(rig: Rig): Promise<void> {
  const small = await medians(7, async () => {
    const { apply, plan, folder } = await timeStack(rig, 1000);
    const bare = await timeBare(rig, folder);
    return { apply, plan, bareApply: bare.apply, barePlan: bare.plan };
  });
  rig.ratio('First `tofu apply` of 1,000 nodes, against bare `null_resource`s', small.apply, small.bareApply, 's', 1.5);
  rig.ratio('No-op plan of 1,000 nodes, against the same', small.plan, small.barePlan, 's', 1.5);
  const huge = await timeStack(rig, 50_000, '--no-node-resources');
  rig.ratio('First apply of 50,000 nodes without node resources, against 1,000 with', huge.apply, small.apply, 's');
  rig.ratio('No-op plan of those, against the same', huge.plan, small.plan, 's');
  const large = await timeStack(rig, 10_000);
  rig.ratio('First apply of 10,000 nodes, against 1,000', large.apply, small.apply, 's', 12);
  rig.ratio('No-op plan of 10,000 nodes, against 1,000', large.plan, small.plan, 's', 12);
}

function bulkInsert({ roles, nodes }: DesiredSet): string {
  const values = (rows: string[][]): string => rows.map((row) => `(${row.map(pg.escapeLiteral)})`).join(',');
  return `insert into statuses (name) values ('production'), ('development');
    insert into roles (name, default_params) values ${values((roles ?? []).map((role) => [role.name, JSON.stringify(role.default_params)]))};
    insert into nodes (certname, role, environment, params, stack) values
      ${values(nodes.map((node) => [node.certname, node.role, node.environment, JSON.stringify(node.params), 'default']))}`;
}

async function timeInsert(rig: Rig, statement: string): Promise<number> {
  const client = new pg.Client((await rig.replica()).databaseUrl);
  await rig.stopServers();
  await client.connect();
  await rig.settle();
  const time = await seconds(() => client.query(statement));
  await client.end();
  return time;
}

async function timeApply(rig: Rig, file: string): Promise<number> {
  const { env } = await rig.replica();
  await rig.settle();
  const time = await seconds(() => encapi(['apply', file], env));
  await rig.stopServers();
  return time;
}

export async function apply(rig: Rig): Promise<void> {
  const size = 100_000;
  const desired = sampleNodes(size);
  const statement = bulkInsert(desired);
  const inventory = rig.inventoryFile(desired);
  const hostMap = rig.path('hosts.yaml');
  writeFileSync(hostMap, sampleDocuments(size));
  const { insert, plain, exact } = await medians(3, async () => ({
    insert: await timeInsert(rig, statement),
    plain: await timeApply(rig, inventory),
    exact: await timeApply(rig, hostMap),
  }));
  rig.ratio('`encapi apply` of 100,000 nodes from YAML, against one INSERT', plain, insert, 's', 1.5);
  rig.ratio('`encapi apply` of 100,000 ENC documents with exact values, against plain nodes', exact, plain, 's', 1.5);
}
