import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { writeModule } from '../../cdktf/hcl/module.ts';
import { scratch, writeFiles } from './files.ts';
import { OLDEST_TERRAFORM, tofuIn, withExpressions } from './tofu.ts';
import { keepDoing } from './traffic.ts';

export const PROGRAMS = [
  ['OpenTofu', 'tofu'],
  ['Terraform 1.5', OLDEST_TERRAFORM],
];

export const WEB = { role: 'roles::web', environment: 'production' };
export const REQUIRED =
  'terraform {\nrequired_providers {\nencapi = { source = "encapi.internal/encapi/encapi" }\n}\n}\n';

/** A resource of the provider, such as `block('node.web', {...})`. `more` is HCL for its body. */
export function block(address, fields, more = '') {
  const [type, name] = address.split('.');
  const lines = Object.entries(fields).map(([field, value]) => `${field} = ${JSON.stringify(value)}`);
  return withExpressions(`resource "encapi_${type}" "${name}" {\n${[...lines, more].join('\n')}\n}\n`);
}

/** Stands for a VM whose output is unknown whenever its input changes. */
export function vm(input) {
  return `resource "terraform_data" "vm" {\ninput = ${JSON.stringify(input)}\ntriggers_replace = ${JSON.stringify(input)}\n}\n`;
}

function stateIn(folder, encapi, program) {
  const state = tofuIn(folder, encapi, program);
  const write = (...blocks) => writeFiles(folder, { 'main.tf': blocks.flat().join('\n') });
  return {
    ...state,
    write,
    /** Writes a configuration, applies it, and expects the next plan to be empty. */
    async change(...blocks) {
      write(...blocks);
      const applied = await state.apply();
      await state.expectEmptyPlan();
      return applied;
    },
    copy({ withState }) {
      const copy = scratch();
      cpSync(folder, copy, { recursive: true, filter: (path) => withState || !path.includes('tfstate') });
      return stateIn(copy, encapi, program);
    },
    outputs() {
      const { outputs } = JSON.parse(readFileSync(join(folder, 'terraform.tfstate'), 'utf8'));
      return Object.fromEntries(Object.entries(outputs).map(([name, { value }]) => [name, value]));
    },
  };
}

/** A folder that requires the provider, and has the module under ./encapi and these blocks, initialized. */
export async function withProvider(encapi, program, ...blocks) {
  const state = stateIn(scratch({ 'versions.tf': REQUIRED }), encapi, program);
  writeModule(join(state.folder, 'encapi'), false);
  state.write(...blocks);
  await state.init();
  return state;
}

export function refusal(text) {
  return { code: 1, flat: typeof text === 'string' ? expect.stringContaining(text) : expect.stringMatching(text) };
}

/** Looks the hosts up in turn until the returned function is called, which fails if one got no answer. */
export function expectServed(encapi, certnames) {
  const stop = keepDoing(async (round) => {
    const certname = certnames[round % certnames.length];
    const { status } = await encapi.lookUp(certname);
    return status === 200 ? 'served' : `${certname}: ${status}`;
  });
  return async () => expect(new Set(await stop())).toEqual(new Set(['served']));
}
