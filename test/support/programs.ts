import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { findPostgresBinaries } from '../../api/private-postgres/binaries.ts';
import { run } from '../../scripts/sandbox.ts';

export function which(program) {
  const folders = [...process.env.PATH.split(delimiter), '/usr/sbin'];
  return folders.map((folder) => join(folder, program)).find(existsSync);
}

export function postgresProgram(name) {
  return join(findPostgresBinaries(process.env), name);
}

/** What a program prints. The test fails unless it exits with 0. */
export async function succeed(program, args, options) {
  const result = await run(program, args, options);
  expect(result.code, result.output).toBe(0);
  return result.stdout;
}

function isMissing(need) {
  if (need === 'postgres') return !findPostgresBinaries(process.env);
  // Without a mirror, `tofu init` would go to the network.
  if (need === 'providers') return !existsSync(process.env.TF_CLI_CONFIG_FILE ?? '');
  if (need === 'chromium' && which('chromium-headless-shell')) return false;
  if (need === 'pyyaml') return spawnSync('/usr/bin/python3', ['-c', 'import yaml']).status !== 0;
  return isAbsolute(need) ? !existsSync(need) : !which(need);
}

export function describeSkipped(title, reason) {
  describe(title, () => {
    test('did not run', (context) => {
      console.warn(`Skipped "${title}": ${reason}`);
      context.skip(reason);
    });
  });
}

/** `describe` for tests that need programs. Without one they skip with the reason, or fail when CI is set. */
export function describeWith(needs, title, body) {
  const missing = needs.filter(isMissing);
  const reason = `${missing.join(' and ')} missing; scripts/setup.sh test says how to install`;
  if (missing.length === 0) describe(title, body);
  else if (!process.env.CI) describeSkipped(title, reason);
  else {
    test(title, () => {
      throw new Error(reason);
    });
  }
}
