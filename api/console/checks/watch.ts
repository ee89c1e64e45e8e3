import type { OtherCompiler } from '../../../core/schemas/gate.ts';
import { someOf } from '../../../core/text/display.ts';
import type { Compiler } from '../../store/compilers.ts';
import type { GateRun } from '../../store/gate-runs.ts';
import { counted, DAY_MS, duration, utc } from '../format.ts';
import { type Check, noneOf } from './check.ts';

// Decides whether every compiler asks encapi, and has done so for a day.

export interface WatchFacts {
  /** By the database's clock. */
  now: string;
  compilers: Compiler[];
  /** Those that PuppetDB showed to work without encapi, if a gate has asked it. */
  otherCompilers: OtherCompiler[] | undefined;
  /** Of the nodes that the old classifier may know, the last one that a compiler first asked for. */
  lastArrival: { certname: string; at: string } | undefined;
  /** Nodes that no compiler has asked for in the last day. */
  absentNodes: number;
  /** Admitted hosts on the gate's lists that no compiler has ever asked for. */
  absentHosts: number;
  comparison: GateRun | undefined;
}

const COMPILERS = '/ui/compilers';
const WHAT_COUNTS =
  'Only the terminus and `encapi-enc` of this release name their compiler, so a custom fact, encapic or `curl` does not count.';

function compilerCheck(compilers: Compiler[], others: OtherCompiler[] | undefined): Check {
  if (compilers.length === 0)
    return {
      met: false,
      text: 'No compiler has asked in the last day',
      advice: `Point every compiler at encapi. ${WHAT_COUNTS}`,
    };
  const silent = compilers.filter(({ is_silent }) => is_silent).map(({ name }) => name);
  if (silent.length > 0)
    return {
      met: false,
      text: `${counted(silent.length, 'compiler has', 'compilers have')} stopped asking: ${someOf(silent)}`,
      href: COMPILERS,
      advice:
        'Check that each still points at encapi. The day starts again with its next lookup, and the same pause on the next day, as between nightly windows, is accepted. One that you have retired is dropped after a day.',
    };
  const example = others?.[0];
  if (others && example)
    return {
      met: false,
      text: `PuppetDB showed the gate ${counted(others.length, 'compiler that does', 'compilers that do')} not ask encapi: ${someOf(others.map(({ name }) => name))}`,
      href: COMPILERS,
      advice: `One compiled for ${example.host} at ${utc(example.at)}. Point each at encapi, let its hosts run again, and run the gate again with \`--puppetdb-url\`. ${WHAT_COUNTS}`,
    };
  const names = someOf(compilers.map(({ name }) => name));
  return {
    met: true,
    text: `${counted(compilers.length, 'compiler asks', 'compilers ask')} encapi: ${names}`,
    href: COMPILERS,
    basis: others
      ? 'PuppetDB showed the gate no other compiler.'
      : 'Check that none of yours is missing. A gate with --puppetdb-url does that for you.',
  };
}

/**
 * The day starts when the last compiler is repointed. The signs of that are a compiler's own first lookup, and the first
 * lookup of a node that the old classifier knows. A compiler that falls silent may have been pointed back, so that starts
 * the day too. Only a gate after the day sees the old classifier as it is left behind.
 */
function dayCheck({ now, compilers, lastArrival, comparison }: WatchFacts): Check {
  const signs = [
    ...compilers.map(({ name, asking_since, last_asked, is_silent }) =>
      is_silent ? { at: last_asked, event: `${name} last asked` } : { at: asking_since, event: `${name} began to ask` },
    ),
    ...(lastArrival ? [{ at: lastArrival.at, event: `a compiler first asked for ${lastArrival.certname}` }] : []),
  ];
  const { at, event } = signs.reduce((last, sign) => (Date.parse(sign.at) > Date.parse(last.at) ? sign : last));
  const start = `${utc(at)}, when ${event}`;
  const end = Date.parse(at) + DAY_MS;
  if (Date.parse(now) < end)
    return {
      met: false,
      text: `Lookups have been watched for ${duration(Math.max(0, Date.parse(now) - Date.parse(at)))}, not yet for a day`,
      advice: `The day began at ${start}. Wait until ${utc(new Date(end).toISOString())}, so that a host which seldom runs Puppet has time to show up, and then run the gate again.`,
    };
  if (!comparison || Date.parse(comparison.at) < end)
    return {
      met: false,
      text: 'A day has been watched, but no gate has run since',
      advice:
        'Run the gate again. It finds what has changed in the old classifier, and checks the hosts that groups have admitted.',
    };
  return { met: true, text: 'A day has been watched, and the gate ran after it', basis: `The day began at ${start}.` };
}

export function watchChecks(facts: WatchFacts): Check[] {
  const { now, otherCompilers, absentNodes, absentHosts } = facts;
  const compilers = facts.compilers.filter(({ last_asked }) => Date.parse(now) - Date.parse(last_asked) < DAY_MS);
  const unasked: Check = {
    met: false,
    text: `${counted(absentHosts, 'admitted host has', 'admitted hosts have')} never asked through a compiler`,
    href: '/ui/unasked',
    advice: "Check that their compilers ask encapi. Take hosts that are gone off the gate's lists, and run it again.",
  };
  return [
    compilerCheck(compilers, otherCompilers),
    noneOf(absentNodes, 'Every node has asked through a compiler in the last day', {
      text: `${counted(absentNodes, 'node has', 'nodes have')} not asked through a compiler in the last day`,
      href: '/ui/nodes?asked=no-compiler',
      advice: 'Check that their compilers ask encapi. Delete the nodes of hosts that are gone.',
    }),
    ...(absentHosts > 0 ? [unasked] : []),
    ...(compilers.length > 0 ? [dayCheck(facts)] : []),
  ];
}
