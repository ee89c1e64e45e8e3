import { join } from 'node:path';
import { expect } from 'vitest';
import { run } from '../../scripts/sandbox.ts';
import { scratch, writeFiles } from './files.ts';

export const TOFU = ['postgres', 'tofu', 'providers'];

/** tofu in one folder. Its output is also given as `flat`, since tofu wraps messages where it likes. */
export function tofuIn(folder, encapi, program = 'tofu') {
  const tofu = async ([verb, ...args], env) => {
    const result = await run(program, [verb, '-no-color', '-input=false', ...args], {
      cwd: folder,
      env: { ...encapi.env, ...env },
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
