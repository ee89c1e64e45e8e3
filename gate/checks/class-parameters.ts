import { hasClassParameters } from '../../core/classify/classification.ts';
import { readAsPuppet } from '../../core/classify/enc-answer.ts';
import { someOf } from '../../core/text/display.ts';
import type { Check, CheckOptions } from './check.ts';

/** Names the hosts with class parameters that the gate asked for, and that a compiler gets only when set up to. */
export function classParameters({ client }: CheckOptions): Check {
  const hosts: string[] = [];
  return {
    async differences({ certname, served }) {
      if (!served || !hasClassParameters(served)) return [];
      if (!hasClassParameters(readAsPuppet((await client.classify(certname)).document))) hosts.push(certname);
      return [];
    },
    notes: () =>
      hosts.length > 0
        ? [
            `class parameters reach Puppet only with ENCAPI_CLASS_PARAMS=true on the compilers, or verbatim: true: ${someOf(hosts.sort())}`,
          ]
        : [],
  };
}
