import { counted, printable, someOf } from '../../core/text/display.ts';
import type { Check } from './check.ts';

/** Names the hosts that are no nodes, and have an answer because a group admits them. */
export function admittedHosts(): Check {
  const admitted = new Map<string, string[]>();
  return {
    differences({ certname, admittedBy, declared }) {
      if (admittedBy && !declared && !admitted.get(admittedBy)?.push(certname)) admitted.set(admittedBy, [certname]);
      return [];
    },
    notes: () =>
      Array.from(admitted, ([group, hosts]) =>
        printable(
          `group ${group} admits ${counted(hosts.length, 'host')} that no node lists (${someOf(hosts.sort())})`,
        ),
      ),
  };
}
