import type { GateRun } from '../../store/gate-runs.ts';
import type { Period } from '../../store/periods.ts';
import { counted, DAY_MS, duration, number, utc } from '../format.ts';
import { type Check, type LookupFacts, lookupChecks, noneOf } from './check.ts';

// Decides whether the old classifier can be switched off, and whether a cutover is under way at all.

export interface GateFacts {
  nodes: number;
  /** The latest run that asked the old classifier. */
  comparison: GateRun | undefined;
  /** A later run of any kind that was closed. */
  closedLater: GateRun | undefined;
  /** Nodes, roles and groups that are no longer as the comparison saw them. */
  changedSince: number;
  /** The digest of this replica's resolver. */
  resolver: string | undefined;
}

interface WatchFacts {
  /** The latest period in which nodes asked without a break. */
  asking: Period | undefined;
  /** The latest first lookup among the nodes that were stored when that period began. */
  lastArrival: string | null;
}

export interface CutoverFacts extends GateFacts, WatchFacts, LookupFacts {
  /** Nodes that have not asked in the last day. */
  absentNodes: number;
  fallbackHosts: number;
  fallbackIsSet: 'here' | 'elsewhere' | undefined;
}

const RUN_GATE =
  'with `--old-enc`, `--cobbler-url` or `--old-server`, and with `ENCAPI_WRITE_TOKEN` set so that the result is stored';

export function gateCheck({ nodes, comparison, closedLater, changedSince, resolver }: GateFacts): Check {
  if (!comparison) {
    const text = 'No gate has compared encapi with the old classifier';
    return { met: false, text, advice: `Run \`encapi gate\` ${RUN_GATE}.` };
  }
  const { id, report } = comparison;
  const href = `/ui/gates/${id}`;
  const gate = `The last gate against ${report.old_classifier?.name ?? 'the old classifier'}`;
  const unmet = (text: string, advice: string, list = href): Check => ({ met: false, text, href: list, advice });
  if (!report.open) return unmet(`${gate} was closed`, 'Fix or waive what it found, and run the same gate again.');
  if (closedLater) {
    const advice = `Fix what it found. Then run \`encapi gate\` again ${RUN_GATE}.`;
    return unmet(`${gate} was open, but a later gate was closed`, advice, `/ui/gates/${closedLater.id}`);
  }
  if (report.revision === undefined) {
    return unmet(`${gate} does not say what it compared`, 'Run the gate again with this release of encapi.');
  }
  if (report.assumed?.length) {
    return unmet(`${gate} was open only on assumptions`, 'Run the gate again with this release of encapi.');
  }
  if (changedSince > 0) {
    const text = `${gate} is outdated: ${counted(changedSince, 'node, role or group has', 'nodes, roles or groups have')} changed since`;
    return unmet(text, 'Run the same gate again.', `${href}/changes`);
  }
  if (report.resolver !== resolver) {
    return unmet(`${gate} is outdated: the resolver has been set, unset or replaced since`, 'Run the same gate again.');
  }
  const compared = report.compared_nodes ?? report.compared_hosts ?? 0;
  if (compared < nodes) {
    const advice =
      'Run it again without `--exclude`, against an old classifier that answers for every node. Delete the nodes of hosts that are gone.';
    return unmet(`${gate} compared only ${number(compared)} of ${counted(nodes, 'node')}`, advice);
  }
  const text = `${gate} was open and compared every node, and no node, role or group has changed since`;
  return { met: true, text, href, basis: report.verdict };
}

function latestOf(...times: (string | null | undefined)[]): number {
  return Math.max(...times.flatMap((time) => (time ? Date.parse(time) : [])));
}

/** The day starts only once every compiler asks encapi, and the sign of that is the last node's first lookup. */
function watchCheck({ asking, lastArrival }: WatchFacts): Check {
  const advice = 'Point every compiler at encapi. The day counts only while no hour passes without a lookup by a node.';
  if (!asking)
    return { met: false, text: 'No day has been watched, because no lookup by a node has been seen', advice };
  if (asking.hasEnded) {
    return { met: false, text: `No day is being watched: no node has asked since ${utc(asking.until)}`, advice };
  }
  const start = latestOf(asking.since, lastArrival);
  const watched = Math.max(0, Date.parse(asking.until) - start);
  const at = (time: number): string => utc(new Date(time).toISOString());
  if (watched >= DAY_MS) return { met: true, text: `Lookups have been watched without a break since ${at(start)}` };
  return {
    met: false,
    text: `Lookups have been watched for ${duration(watched)}, not yet for a day`,
    advice: `Wait until ${at(start + DAY_MS)}, so that a host which seldom runs Puppet has time to show up.`,
  };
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
  const { absentNodes, fallbackHosts } = facts;
  return [
    gateCheck(facts),
    noneOf(absentNodes, 'Every node has asked in the last day', {
      text: `${counted(absentNodes, 'node has', 'nodes have')} not asked in the last day`,
      href: '/ui/nodes?asked=not-today',
      advice: 'Check that their compilers ask encapi. Delete the nodes of hosts that are gone.',
    }),
    watchCheck(facts),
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

/** A cutover is over when the operator says so, or when all its nodes have moved and encapi has served alone for a week. */
export function isCutoverUnderWay({ fallbackIsSet, declaredDone, lastUse, arrivals, lastAsked }: StageFacts): boolean {
  if (fallbackIsSet) return true;
  if (declaredDone || !lastUse) return false;
  return !arrivals.isComplete || latestOf(lastAsked) - latestOf(lastUse, arrivals.latest) < SETTLED_MS;
}
