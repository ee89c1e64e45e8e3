import { counted } from '../format.ts';
import { type Check, type LookupFacts, lookupChecks, noneOf } from './check.ts';

export interface HealthFacts extends LookupFacts {
  quietNodes: number;
  edits: number;
  /** The id of the last run of the gate, if that run was closed. */
  closedGate: number | undefined;
}

export function healthChecks(facts: HealthFacts): Check[] {
  const { quietNodes, edits, closedGate } = facts;
  const closed: Check = {
    met: false,
    text: 'The last gate was closed',
    href: `/ui/gates/${closedGate}`,
    advice: 'Fix or waive what it found, and run it again.',
  };
  return [
    noneOf(quietNodes, 'Every node has asked in the last two hours', {
      text: `${counted(quietNodes, 'node has', 'nodes have')} not asked in the last two hours`,
      href: '/ui/nodes?asked=quiet',
      advice:
        'Check that Puppet runs there and that its compiler asks encapi. Delete the nodes of hosts that are gone.',
    }),
    ...lookupChecks(facts),
    noneOf(edits, 'Nothing was edited past its stack', {
      text: `${counted(edits, 'record was', 'records were')} edited past ${edits === 1 ? 'its stack' : 'their stacks'}`,
      href: '/ui/edits',
      advice: 'The next apply undoes such an edit. To keep it, make the same change in the inventory or the stack.',
    }),
    ...(closedGate === undefined ? [] : [closed]),
  ];
}
