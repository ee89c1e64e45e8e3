import type { Finding } from '../core/gate/findings.ts';
import type { ReportBuilder } from '../core/gate/report.ts';
import { hasReason } from '../core/gate/unproved.ts';
import type { CutoverEvidence } from '../core/schemas/gate.ts';
import { counted, someOf } from '../core/text/display.ts';
import { matchesAnyHost } from '../core/text/wildcard.ts';
import type { CatalogComparer } from './catalogs/comparer.ts';
import type { ExpectedHosts } from './expected-hosts.ts';
import { type Host, isUnknownToday } from './host.ts';
import type { NewEnc } from './new-enc.ts';

interface CoverageOptions {
  newEnc?: NewEnc;
  catalogs?: CatalogComparer;
  exclude: string[];
}

/** Works out what a run covered, and what its options left out. */
export class Coverage {
  private compared = 0;
  private comparedNodes = 0;
  private isAgainstItself = false;
  private readonly newNodes: string[] = [];
  private readonly admittedHosts: string[] = [];

  constructor(
    private readonly options: CoverageOptions,
    private readonly expected: ExpectedHosts,
  ) {}

  count(host: Host, findings: Finding[]): void {
    const { certname, today, next, admittedBy, listedBy, mayBeGone } = host;
    const { seeded, hasListOfAgents } = this.expected;
    if (seeded.has(certname) && isUnknownToday(host)) this.newNodes.push(certname);
    if (admittedBy && listedBy.length > 0 && !(mayBeGone && hasListOfAgents)) this.admittedHosts.push(certname);
    const hasToday = today ? today.kind === 'answer' : this.options.catalogs?.servers !== undefined;
    if (!hasToday || next?.kind !== 'answer') return;
    this.compared++;
    const isWithItself = findings.some((finding) => hasReason(finding, 'sameClassifier'));
    this.isAgainstItself ||= isWithItself;
    if (seeded.has(certname) && !isWithItself) this.comparedNodes++;
  }

  addTo(report: ReportBuilder, revision: number | undefined): void {
    Object.assign(report.coverage, {
      revision,
      compared_hosts: this.compared,
      compared_nodes: this.comparedNodes,
      compiled_hosts: this.options.catalogs?.compiledHosts,
    });
    if (report.coverage.old_classifier)
      Object.assign(report.coverage, {
        cutover: this.evidence(report),
        new_nodes: this.newNodes.sort(),
        admitted_hosts: this.admittedHosts.sort(),
      });
    report.unchecked.push(...this.unchecked());
  }

  private evidence({ findings }: ReportBuilder): CutoverEvidence {
    const waived = findings.hostsIn('waived');
    const unproved = waived.filter(([, its]) => its.some(({ isUnproved, brokenToday }) => isUnproved || brokenToday));
    return {
      has_host_list: this.expected.hasIndependentList,
      is_against_itself: this.isAgainstItself,
      excluded_hosts: this.excluded().length,
      waived_hosts: waived.length,
      unproved_hosts: unproved.length,
      other_compilers: this.expected.otherCompilers,
    };
  }

  private excluded(): string[] {
    return [...this.expected.byCertname.keys()].filter((certname) => matchesAnyHost(this.options.exclude, certname));
  }

  private unchecked(): string[] {
    const { newEnc, catalogs } = this.options;
    const { old, hasIndependentList } = this.expected;
    const compares = old !== undefined || catalogs?.servers !== undefined;
    const excluded = this.excluded();
    return [
      !compares && 'what hosts get today (--old-enc)',
      compares &&
        !hasIndependentList &&
        'hosts that run Puppet and are on no list here (--puppetdb-url, --ca-dir or --hosts)',
      catalogs?.servers && !old && "whether the old server's ENC answers from a cache (--old-enc)",
      excluded.length > 0 && `${counted(excluded.length, 'excluded host')} (${someOf(excluded.sort())})`,
      compares && !catalogs?.servers && !newEnc?.command && "the compilers' own settings (--new-enc or --new-server)",
    ].filter((item) => typeof item === 'string');
  }
}
