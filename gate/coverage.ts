import type { EncAnswer } from '../core/classify/enc-answer.ts';
import { compareWithToday, isForUnknownHost } from '../core/gate/compare.ts';
import type { Finding } from '../core/gate/findings.ts';
import type { ReportBuilder } from '../core/gate/report.ts';
import { hasReason } from '../core/gate/unproved.ts';
import type { CutoverEvidence } from '../core/schemas/gate.ts';
import { counted, printable, someOf } from '../core/text/display.ts';
import { matchesAnyHost } from '../core/text/wildcard.ts';
import type { CatalogComparer } from './catalogs/comparer.ts';
import type { ExpectedHosts } from './expected-hosts.ts';
import type { Host } from './host.ts';
import type { NewEnc } from './new-enc.ts';

interface CoverageOptions {
  newEnc?: NewEnc;
  catalogs?: CatalogComparer;
  exclude: string[];
}

interface Conclusion {
  revision: number | undefined;
  /** What the old classifier gives a made-up name. */
  forAnyName: EncAnswer | undefined;
  waivedNames: string[];
}

/** Works out what a run covered, and what its options left out. */
export class Coverage {
  readonly passedOver: string[] = [];
  private compared = 0;
  private comparedNodes = 0;
  private isAgainstItself = false;
  /** What the old classifier gave the nodes that have findings, or nothing where it failed. */
  private readonly differing = new Map<string, EncAnswer | undefined>();
  private readonly admittedHosts: string[] = [];

  constructor(
    private readonly options: CoverageOptions,
    private readonly expected: ExpectedHosts,
  ) {}

  count(host: Host, findings: Finding[]): void {
    const { certname, today, next, admittedBy, listedBy, mayBeGone } = host;
    const { seeded, hasListOfAgents } = this.expected;
    if (today && seeded.has(certname) && findings.length > 0)
      this.differing.set(certname, today.kind === 'answer' ? today.answer : undefined);
    if (admittedBy && listedBy.length > 0 && !(mayBeGone && hasListOfAgents)) this.admittedHosts.push(certname);
    const hasToday = today ? today.kind === 'answer' : this.options.catalogs?.servers !== undefined;
    if (!hasToday || next?.kind !== 'answer') return;
    this.compared++;
    const isWithItself = findings.some((finding) => hasReason(finding, 'sameClassifier'));
    this.isAgainstItself ||= isWithItself;
    if (seeded.has(certname) && !isWithItself) this.comparedNodes++;
  }

  addTo(report: ReportBuilder, { revision, forAnyName, waivedNames }: Conclusion): void {
    Object.assign(report.coverage, {
      revision,
      compared_hosts: this.compared,
      compared_nodes: this.comparedNodes,
      compiled_hosts: this.options.catalogs?.compiledHosts,
    });
    if (report.coverage.old_classifier)
      Object.assign(report.coverage, {
        cutover: this.evidence(report, waivedNames),
        new_nodes: this.newNodes(forAnyName),
        admitted_hosts: this.admittedHosts.sort(),
      });
    if (this.passedOver.length > 0) {
      const names = `${counted(this.passedOver.length, 'name')} of no active agent (${someOf(this.passedOver.sort())})`;
      report.notes.push(printable(`the old classifier fails for ${names}; waive those that are services or gone`));
    }
    report.unchecked.push(...this.unchecked());
  }

  /** The nodes for which the old classifier fails, or gives what it gives a made-up name. */
  private newNodes(forAnyName: EncAnswer | undefined): string[] {
    const isNew = (answer: EncAnswer | undefined): boolean =>
      !answer ||
      isForUnknownHost(answer) ||
      (!!forAnyName && compareWithToday(forAnyName, answer, ['', '']).length === 0);
    return [...this.differing].flatMap(([certname, answer]) => (isNew(answer) ? certname : [])).sort();
  }

  private evidence({ findings }: ReportBuilder, waivedNames: string[]): CutoverEvidence {
    const waived = findings.hostsIn('waived');
    const unproved = waived.filter(([, its]) => its.some(({ isUnproved, brokenToday }) => isUnproved || brokenToday));
    return {
      has_host_list: this.expected.hasIndependentList,
      is_against_itself: this.isAgainstItself,
      gathered_at: this.expected.asked?.at,
      waived_names: waivedNames,
      passed_over: this.passedOver.length,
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
