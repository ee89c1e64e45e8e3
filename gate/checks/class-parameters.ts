import { someOf } from '../../core/text/display.ts';
import { isEmpty } from '../../core/values/json.ts';
import type { Check } from './check.ts';

/** Names the hosts that have class parameters. The gate asks for those, but a compiler does so only when set up to. */
export function classParameters(): Check {
  const hosts: string[] = [];
  return {
    differences({ certname, served }) {
      if (served?.classes.some(([, params]) => !isEmpty(params))) hosts.push(certname);
      return [];
    },
    notes: () =>
      hosts.length > 0
        ? [`class parameters reach Puppet only with ENCAPI_CLASS_PARAMS=true on the compilers: ${someOf(hosts.sort())}`]
        : [],
  };
}
