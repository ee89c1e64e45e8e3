import type { EncAnswer } from '../../core/classify/enc-answer.ts';
import { someOf } from '../../core/text/display.ts';
import { isEmpty } from '../../core/values/json.ts';
import type { Check } from './check.ts';

function countWithParameters({ classes }: EncAnswer): number {
  return classes.filter(([, params]) => !isEmpty(params)).length;
}

/** Names the hosts with class parameters that encapi holds, and that the compilers do not get. */
export function classParameters(): Check {
  const hosts: string[] = [];
  return {
    differences({ certname, served, next }) {
      if (served && next?.kind === 'answer' && countWithParameters(served) > countWithParameters(next.answer))
        hosts.push(certname);
      return [];
    },
    notes: () => (hosts.length > 0 ? [`send_class_params keeps class parameters back: ${someOf(hosts.sort())}`] : []),
  };
}
