import { counted, DAY_MS } from '../format.ts';
import { type Check, type LookupFacts, lookupChecks, noneOf } from './check.ts';
import { type GateFacts, gateCheck } from './gate.ts';
import { type WatchFacts, watchChecks } from './watch.ts';

// Decides whether the old classifier can be switched off, and whether a cutover is under way at all.

export interface CutoverFacts extends GateFacts, WatchFacts, LookupFacts {
  fallbackHosts: number;
  fallbackIsSet: 'here' | 'elsewhere' | undefined;
}

function fallbackCheck(where: CutoverFacts['fallbackIsSet']): Check {
  if (!where) return { met: true, text: 'The fallback is not set' };
  return {
    met: false,
    text: `The fallback is still set${where === 'here' ? '' : ' on another replica'}`,
    advice:
      'Once no host needs it, unset `ENCAPI_FALLBACK_URL` and restart each replica. Without the old classifier, it would turn each 404 into a 503.',
  };
}

export function cutoverChecks(facts: CutoverFacts): Check[] {
  const { fallbackHosts } = facts;
  return [
    gateCheck(facts),
    ...watchChecks(facts),
    noneOf(fallbackHosts, 'No unseeded host needed the fallback in the last day', {
      text: `${counted(fallbackHosts, 'unseeded host')} needed the fallback in the last day`,
      href: '/ui/hosts/fallback?today=true',
      advice: 'Import each into the inventory, apply it, and run the gate again.',
    }),
    ...lookupChecks(facts),
    fallbackCheck(facts.fallbackIsSet),
  ];
}

export interface StageFacts {
  fallbackIsSet: boolean;
  declaredDone: boolean;
  /** When the old classifier was last in use: by a gate, or as the fallback. Undefined if it never was. */
  lastUse: string | undefined;
  /** The first lookups of the nodes that were stored by then. */
  arrivals: { latest: string | null; isComplete: boolean };
  lastAsked: string | null;
}

const SETTLED_MS = 7 * DAY_MS;

function latestOf(...times: (string | null | undefined)[]): number {
  return Math.max(...times.flatMap((time) => (time ? Date.parse(time) : [])));
}

/** A cutover is over when the operator says so, or when all its nodes have moved and encapi has served alone for a week. */
export function isCutoverUnderWay({ fallbackIsSet, declaredDone, lastUse, arrivals, lastAsked }: StageFacts): boolean {
  if (fallbackIsSet) return true;
  if (declaredDone || !lastUse) return false;
  return !arrivals.isComplete || latestOf(lastAsked) - latestOf(lastUse, arrivals.latest) < SETTLED_MS;
}
