import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PROVIDER_SOURCE } from '../io/provider-package.ts';
import type { Variables } from '../io/variables.ts';
import { encapi, medians, type Rig, sampleNodes, seconds, succeed } from './rig.ts';
import { timeTofu } from './seeding.ts';

const REQUIRED = { required_providers: { encapi: { source: PROVIDER_SOURCE } } };
const ONE_VM = 'resource "terraform_data" "vm" { input = "10.0.0.1" }\n';
const FIELDS = ['role = "roles::web"', 'environment = "production"', 'params = { address = terraform_data.vm.output }'];
const CONFIGURATIONS = {
  resource: `${ONE_VM}resource "encapi_node" "vm" {\ncertname = "vm1.example.net"\n${FIELDS.join('\n')}\n}`,
  module: `${ONE_VM}module "encapi" {\nsource = "./encapi"\nstack = "vm"\nnodes = { "vm2.example.net" = { ${FIELDS} } }\n}`,
  bare: `${ONE_VM}data "external" "trivial" { program = ["echo", "{}"] }`,
};
type Way = keyof typeof CONFIGURATIONS;
const WAYS = Object.keys(CONFIGURATIONS) as Way[];
/** A server ends an idle worker thread within this time. */
const IDLE_MS = 11_000;

/** Installs the provider, and gives the variable with which tofu finds it beside the stock ones. */
async function installed(rig: Rig): Promise<Variables> {
  const mirror = rig.path('mirror');
  await encapi(['provider', 'install', '--out', mirror]);
  const stock = readFileSync(process.env.TF_CLI_CONFIG_FILE ?? '', 'utf8');
  const TF_CLI_CONFIG_FILE = join(mirror, 'tofu.rc');
  writeFileSync(TF_CLI_CONFIG_FILE, stock.replace(/}\s*$/, `  filesystem_mirror {\n    path = "${mirror}"\n  }\n}\n`));
  return { TF_CLI_CONFIG_FILE };
}

function folderWith(rig: Rig, configuration: object): string {
  const folder = rig.path('configuration');
  mkdirSync(folder);
  writeFileSync(join(folder, 'main.tf.json'), JSON.stringify(configuration, null, 2));
  return folder;
}

export async function provider(rig: Rig): Promise<void> {
  const variables = await installed(rig);
  const { nodes } = sampleNodes(1000);
  const blocks = (bodyOf: (node: (typeof nodes)[number]) => object): object =>
    Object.fromEntries(nodes.map((node, index) => [`node_${index}`, bodyOf(node)]));
  const encapi_node = blocks((node) => node);
  const null_resource = blocks(({ params, ...names }) => ({
    triggers: {
      ...names,
      ...Object.fromEntries(
        Object.entries(params ?? {}).map(([name, value]) => [`params.${name}`, JSON.stringify(value)]),
      ),
    },
  }));
  const times = await medians(7, async () => {
    const { env } = await rig.replica();
    const { apply, plan } = await timeTofu(folderWith(rig, { terraform: REQUIRED, resource: { encapi_node } }), {
      ...env,
      ...variables,
    });
    await rig.stopServers();
    const bare = await timeTofu(folderWith(rig, { resource: { null_resource } }));
    return { apply, plan, bareApply: bare.apply, barePlan: bare.plan };
  });
  rig.ratio(
    'First apply of 1,000 `encapi_node`s, against bare `null_resource`s',
    times.apply,
    times.bareApply,
    's',
    1.2,
  );
  rig.ratio('No-op plan of 1,000 `encapi_node`s, against the same', times.plan, times.barePlan, 's', 1.2);
}

export async function oneVm(rig: Rig): Promise<void> {
  const env = { ...(await rig.seeded(1000)).env, ...(await installed(rig)) };
  const folders = {
    resource: folderWith(rig, { terraform: REQUIRED }),
    module: folderWith(rig, {}),
    bare: folderWith(rig, {}),
  };
  await encapi(['module', '--out', join(folders.module, 'encapi')]);
  for (const way of WAYS) {
    writeFileSync(join(folders[way], 'vm.tf'), CONFIGURATIONS[way]);
    await timeTofu(folders[way], env);
  }
  const plan = (way: Way): Promise<number> =>
    seconds(() => succeed('tofu', ['plan', '-detailed-exitcode'], { cwd: folders[way], env }));
  const round = async (): Promise<Record<Way, number>> => ({
    resource: await plan('resource'),
    module: await plan('module'),
    bare: await plan('bare'),
  });
  const busy = await medians(21, round);
  rig.ratio(
    'No-op plan of a one-VM state with `encapi_node`, against one trivial `external` data source',
    busy.resource,
    busy.bare,
    's',
    3,
  );
  rig.ratio('The same with the HCL module', busy.module, busy.bare, 's', 3);
  const idle = await medians(5, () => sleep(IDLE_MS).then(round));
  rig.ratio(
    'The same with `encapi_node`, as the first plan after the server has been idle',
    idle.resource,
    idle.bare,
    's',
  );
}
