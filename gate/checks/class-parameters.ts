import { hasClassParameters } from '../../core/classify/classification.ts';
import { someOf } from '../../core/text/display.ts';
import type { Check } from './check.ts';

/** Names the hosts with class parameters that encapi holds, and that the compilers do not get. */
export function classParameters(): Check {
  const hosts: string[] = [];
  return {
    differences({ certname, served, next }) {
      if (served && next?.kind === 'answer' && hasClassParameters(served) && !hasClassParameters(next.answer))
        hosts.push(certname);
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
