import type { CutoverEvidence } from '../../../core/schemas/gate.ts';
import type { GateRun } from '../../store/gate-runs.ts';
import { counted, number } from '../format.ts';
import type { Check } from './check.ts';

// Decides whether the last gate proves that every host gets from encapi what the old classifier gives it.

export interface GateFacts {
  /** The latest run that asked the old classifier. */
  comparison: GateRun | undefined;
  /** A later run of any kind that was closed. */
  closedLater: GateRun | undefined;
  /** Nodes, roles and groups that are no longer as the comparison saw them. */
  changedSince: number;
  /** The digest of this replica's resolver. */
  resolver: string | undefined;
}

const RUN_GATE =
  'with `--old-enc`, `--cobbler-url` or `--old-server`, and with `ENCAPI_WRITE_TOKEN` set so that the result is stored';

function waiverText({ waived_hosts, unproved_hosts }: CutoverEvidence): string | undefined {
  if (waived_hosts === 0) return undefined;
  const unproved = `, and the gate could not prove ${unproved_hosts === waived_hosts && waived_hosts === 1 ? 'it' : `${number(unproved_hosts)} of them`}`;
  return `${counted(waived_hosts, 'host passes', 'hosts pass')} only by a waiver${unproved_hosts > 0 ? unproved : ''}`;
}

export function gateCheck({ comparison, closedLater, changedSince, resolver }: GateFacts): Check {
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
    const text = `${gate} is outdated: ${counted(changedSince, 'node, role or group has', 'nodes, roles or groups have')} changed since`;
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
  const text = `${gate} was open and covered every host, and no node, role or group has changed since`;
  return { met: true, text, href, basis: report.verdict, waivers: waiverText(cutover) };
}
