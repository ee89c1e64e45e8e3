import { counted, countedInPart } from '../format.ts';
import { type Check, type LookupFacts, lookupChecks, noneOf } from './check.ts';

export interface HealthFacts extends LookupFacts {
  quietNodes: number;
  edits: number;
  /** Records with a secret in clear text that a lookup gives to anyone. */
  openSecrets: number;
  /** The id of the last run of the gate, if that run was closed. */
  closedGate: number | undefined;
}

export function healthChecks(facts: HealthFacts): Check[] {
  const { quietNodes, edits, openSecrets, closedGate } = facts;
  const secrets: Check = {
    met: false,
    text: `${counted(openSecrets, 'record has', 'records have')} a secret in clear text, which anyone can look up`,
    href: '/ui/secrets',
    advice: 'Encrypt each, list its name under `not_secret` if it is no secret, or require tokens.',
  };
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
      text: `${countedInPart(edits, 'record was', 'records were')} edited past ${edits === 1 ? 'its stack' : 'their stacks'}`,
      href: '/ui/edits',
      advice: 'The next apply undoes such an edit. To keep it, make the same change in the inventory or the stack.',
    }),
    ...(openSecrets > 0 ? [secrets] : []),
    ...(closedGate === undefined ? [] : [closed]),
  ];
}
