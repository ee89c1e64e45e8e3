import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { App, DataResource, LocalBackend, ref, TerraformStack, Token } from 'cdktf';
import { EncapiEstate, EncapiGroup, EncapiNode, EncapiRole } from '../../cdktf/index.ts';
import { scratch, writeFiles } from './files.ts';
import { tofuIn } from './tofu.ts';

// The constructs beside resources in HCL, which stand for a user's VMs.

const ESTATE_LINE = /^# estate (.*)$/m;

/** A line for a configuration, which `writeConfiguration` turns into constructs. The inputs are like those of the module. */
export function estateCall(inputs) {
  return `\n# estate ${JSON.stringify(inputs)}\n`;
}

function synthesize({ stack = 'default', nodes = {}, groups = {}, roles = {} }) {
  const app = new App({ outdir: scratch() });
  const own = new TerraformStack(app, 'own');
  new LocalBackend(own, { path: 'terraform.tfstate' });
  new DataResource(own, 'other');
  new EncapiEstate(own, 'Default', { stack, nodeResources: false });
  for (const [name, { default_params }] of Object.entries(roles))
    new EncapiRole(own, name, { defaultParams: default_params });
  for (const [name, fields] of Object.entries(groups)) new EncapiGroup(own, name, fields);
  for (const [name, fields] of Object.entries(nodes)) new EncapiNode(own, name, fields);
  app.synth();
  return join(app.outdir, 'stacks/own');
}

export function writeConfiguration(folder, configuration) {
  const asToken = (key, value) => {
    const expression = typeof value === 'string' && value.match(/^\$\{([^{}]+)\}$/)?.[1];
    return expression ? Token[key === 'params' ? 'asAnyMap' : 'asString'](ref(expression)) : value;
  };
  const inputs = configuration.match(ESTATE_LINE)?.[1];
  if (inputs) cpSync(synthesize(JSON.parse(inputs, asToken)), folder, { recursive: true });
  else writeFiles(folder, { 'cdk.tf.json': { terraform: { backend: { local: { path: 'terraform.tfstate' } } } } });
  return writeFiles(folder, { 'main.tf': configuration });
}

/** A folder with this configuration, initialized. */
export async function withEstate(encapi, configuration, program) {
  const state = tofuIn(writeConfiguration(scratch(), configuration), encapi, program);
  await state.init();
  return { ...state, write: (next) => writeConfiguration(state.folder, next) };
}
