import { counted } from '../format.ts';

/** One line of a verdict. In its texts, backticks mark code. */
export interface Check {
  met: boolean;
  text: string;
  /** The page that lists what the check counted. */
  href?: string;
  /** The advice is shown if the check is not met. */
  advice?: string;
  /** The evidence for a check that is met. Backticks have no meaning in it. */
  basis?: string;
  /** Set if the check is met only because of waivers, and says for how many hosts. */
  waivers?: string;
}

/** The check is met if `count` is zero. */
export function noneOf(count: number, met: string, unmet: Required<Pick<Check, 'text' | 'href' | 'advice'>>): Check {
  return count === 0 ? { met: true, text: met } : { met: false, ...unmet };
}

/** What lookups have shown. The counts of hosts are for the last day. */
export interface LookupFacts {
  unknownHosts: number;
  failedHosts: number;
  /** Nodes, roles and groups that the database lacks, or has only as they were earlier. */
  lostRecords: number;
}

/** These checks apply both during a cutover and after it. */
export function lookupChecks({ unknownHosts, failedHosts, lostRecords }: LookupFacts): Check[] {
  const lost: Check = {
    met: false,
    text: `The database has lost ${counted(lostRecords, 'record')}, or changes to them`,
    href: '/ui/retained',
    advice: 'Restore the database, or apply the stacks again.',
  };
  return [
    noneOf(unknownHosts, 'No unknown host asked in the last day', {
      text: `${counted(unknownHosts, 'unknown host')} asked in the last day, and got 404`,
      href: '/ui/hosts/unknown?today=true',
      advice:
        'Add each to an inventory and apply it, or stop its Puppet agent. A script that asks should send the header `Encapi-Probe: 1`.',
    }),
    noneOf(failedHosts, 'No host is left with a failed lookup from the last day', {
      text: `The last lookup of ${counted(failedHosts, 'host')} failed`,
      href: '/ui/hosts/failed?today=true',
      advice:
        "The fallback or the resolver gave no answer, or a rule on facts could not be decided. A host's page shows whether that is still so, and why.",
    }),
    ...(lostRecords > 0 ? [lost] : []),
  ];
}
