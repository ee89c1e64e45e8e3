import { someOf } from '../../../core/text/display.ts';
import { matchesAnyHost } from '../../../core/text/wildcard.ts';
import type { GateRun } from '../../store/gate-runs.ts';
import { counted, countedInPart, number } from '../format.ts';
import type { Check } from './check.ts';

// Decides whether the last gate proves that every host gets from encapi what the old classifier gives it.

export interface GateFacts {
  /** The latest run that asked the old classifier. */
  comparison: GateRun | undefined;
  /** A later run of any kind that was closed. */
  closedLater: GateRun | undefined;
  /** Nodes, roles and groups that are no longer as the comparison saw them. */
  changedSince: number;
  /** Admitted hosts that a compiler first asked for after the comparison, and that were on none of its lists. */
  admittedSince: string[];
  /** The digest of this replica's resolver. */
  resolver: string | undefined;
}

const RUN_GATE =
  'with `--old-enc`, `--cobbler-url` or `--old-server`, and with `ENCAPI_WRITE_TOKEN` set so that the result is stored';

function waiverText(waived: number, unproved: number): string | undefined {
  if (waived === 0) return undefined;
  const text = `${counted(waived, 'host passes', 'hosts pass')} only by a waiver`;
  return unproved === 0
    ? text
    : `${text}, and the gate could not prove ${waived === 1 ? 'it' : `${number(unproved)} of them`}`;
}

export function gateCheck({ comparison, closedLater, changedSince, admittedSince, resolver }: GateFacts): Check {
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
  const { cutover } = report;
  if (!cutover || report.revision === undefined) {
    return unmet(`${gate} does not say what it compared`, 'Run the gate again with this release of encapi.');
  }
  if (changedSince > 0) {
    const text = `${gate} is outdated: ${countedInPart(changedSince, 'node, role or group has', 'nodes, roles or groups have')} changed since`;
    return unmet(text, 'Run the same gate again.', `${href}/changes`);
  }
  if (report.resolver !== resolver) {
    return unmet(`${gate} is outdated: the resolver has been set, unset or replaced since`, 'Run the same gate again.');
  }
  if (cutover.is_against_itself) {
    return unmet(
      `${gate} compared encapi with itself`,
      'Run it again, and name the classifier that Puppet used before.',
    );
  }
  if (cutover.excluded_hosts > 0) {
    const advice =
      'Run it again without `--exclude`. Delete the nodes of hosts that are gone, and waive what cannot be mended.';
    return unmet(`${gate} left out ${counted(cutover.excluded_hosts, 'host')}`, advice);
  }
  if (!cutover.has_host_list) {
    const advice =
      'Run it again with `--puppetdb-url`, `--ca-dir` or `--hosts`, so that it finds the hosts that nobody has seeded.';
    return unmet(`${gate} had no list of the hosts that run Puppet`, advice);
  }
  if (cutover.passed_over > 0) {
    const advice =
      'Each has a certificate or an expired node, and the old classifier failed for it. Run the gate again, and waive those that are services or gone.';
    return unmet(`${gate} could not check ${counted(cutover.passed_over, 'name')}`, advice);
  }
  const unseen = admittedSince.filter((certname) => !matchesAnyHost(cutover.waived_names, certname));
  if (unseen.length > 0) {
    const advice = 'Run the same gate again. If such hosts come faster than it runs, waive their names with a pattern.';
    return unmet(
      `${gate} did not see ${counted(unseen.length, 'host')} that a group has admitted since: ${someOf(unseen)}`,
      advice,
    );
  }
  const text = `${gate} was open and covered every host, and no node, role or group has changed since`;
  return {
    met: true,
    text,
    href,
    basis: report.verdict,
    waivers: waiverText(cutover.waived_hosts + admittedSince.length, cutover.unproved_hosts + admittedSince.length),
  };
}
