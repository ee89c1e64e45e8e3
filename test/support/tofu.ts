import { join } from 'node:path';
import { expect } from 'vitest';
import { writeModule } from '../../cdktf/hcl/module.ts';
import { ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { scratch, writeFiles } from './files.ts';

export const TOFU = ['postgres', 'tofu', 'providers'];

/** The oldest release that the module promises to work with. scripts/setup.sh installs it. */
export const OLDEST_TERRAFORM = join(ROOT, '.tools/terraform/bin/terraform');

/** tofu starts its providers six times for a plan, and making keys for their sockets would take a third of its time. */
const PLAIN_PLUGINS = { TF_DISABLE_PLUGIN_TLS: '1' };

/** tofu in one folder. Its output is also given as `flat`, since tofu wraps messages where it likes. */
export function tofuIn(folder, encapi, program = 'tofu') {
  const tofu = async ([verb, ...args], env) => {
    const result = await run(program, [verb, '-no-color', '-input=false', ...args], {
      cwd: folder,
      env: { ...PLAIN_PLUGINS, ...encapi.env, ...env },
    });
    return { ...result, flat: result.output.replace(/\s+/g, ' ') };
  };
  const succeed = async (args, env) => {
    const result = await tofu(args, env);
    expect(result.code, result.output).toBe(0);
    return result;
  };
  return {
    folder,
    tofu,
    init: () => succeed(['init']),
    plan: (...args) => tofu(['plan', '-detailed-exitcode', ...args]),
    apply: (env) => succeed(['apply', '-auto-approve'], env),
    tryApply: (env) => tofu(['apply', '-auto-approve'], env),
    destroy: (env) => tofu(['destroy', '-auto-approve'], env),
    expectEmptyPlan: () => succeed(['plan', '-detailed-exitcode']),
  };
}

/** A synthesized and initialized stack. `declared` is the path of an inventory, or an inventory document. */
export async function synthesized(encapi, declared, { flags = [], program } = {}) {
  const folder = scratch();
  const synth = async (next) => {
    const path =
      typeof next === 'string' ? next : join(writeFiles(folder, { 'inventory.json': next }), 'inventory.json');
    const result = await encapi.cli('synth', path, '--out', join(folder, 'seed'), ...flags);
    expect(result.code, result.output).toBe(0);
  };
  await synth(declared);
  const stack = tofuIn(join(folder, 'seed'), encapi, program);
  await stack.init();
  return { ...stack, synth };
}

/** A folder with the HCL module under ./encapi and this configuration, initialized. */
export async function withModule(encapi, configuration, program) {
  const folder = scratch({ 'main.tf': configuration });
  writeModule(join(folder, 'encapi'), false);
  const state = tofuIn(folder, encapi, program);
  await state.init();
  return { ...state, write: (next) => writeFiles(folder, { 'main.tf': next }) };
}

/** Text that is an expression as a whole, as `hcl` makes it, becomes one. */
export function withExpressions(text) {
  return text.replace(/"\$\{([^{}"]+)\}"/g, '$1');
}

export function moduleCall(inputs, name = 'encapi') {
  const lines = Object.entries(inputs).map(([input, value]) => `${input} = ${JSON.stringify(value)}`);
  return withExpressions(`\nmodule "${name}" {\nsource = "./encapi"\n${lines.join('\n')}\n}\n`);
}

export function hcl(expression) {
  return `\${${expression}}`;
}

/** The lines of a plan without those of tofu's refresh. */
export function planLines({ stdout }) {
  return stdout.split('\n').filter((line) => !/: (?:Reading|Read complete|Refreshing state)/.test(line));
}
