import type { Check } from './check.ts';

/** Puppet must accept what the sources answer today. If not, the host has to be mended or waived. */
export function compilesToday(): Check {
  return { differences: ({ today }) => today.flatMap(({ defects }) => defects) };
}
