import { createRequire } from 'node:module';

// The files of this package that tofu runs, and that are copied into each stack and module.

const { resolve } = createRequire(import.meta.url);

export const SCRIPT = resolve('#tofu-script');

/** Only a gate needs it. */
export function gateProgram(): string {
  return resolve('#tofu-gate');
}
