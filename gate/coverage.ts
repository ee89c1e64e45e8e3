import type { Finding } from '../core/gate/findings.ts';
import type { ReportBuilder } from '../core/gate/report.ts';
import { hasReason } from '../core/gate/unproved.ts';
import { counted, someOf } from '../core/text/display.ts';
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

/** Works out what a run covered, and what its options left out. */
export class Coverage {
  private compared = 0;
  private comparedNodes = 0;

  constructor(
    private readonly options: CoverageOptions,
    private readonly expected: ExpectedHosts,
  ) {}

  count({ certname, today, next }: Host, findings: Finding[]): void {
    const hasToday = today ? today.kind === 'answer' : this.options.catalogs?.servers !== undefined;
    if (!hasToday || next?.kind !== 'answer') return;
    this.compared++;
    const isWithItself = findings.some((finding) => hasReason(finding, 'sameClassifier'));
    if (this.expected.seeded.has(certname) && !isWithItself) this.comparedNodes++;
  }

  addTo(report: ReportBuilder, revision: number | undefined): void {
    Object.assign(report.coverage, {
      revision,
      compared_hosts: this.compared,
      compared_nodes: this.comparedNodes,
      compiled_hosts: this.options.catalogs?.compiledHosts,
    });
    report.unchecked.push(...this.unchecked());
  }

  private unchecked(): string[] {
    const { newEnc, catalogs, exclude } = this.options;
    const { old, hasIndependentList, byCertname } = this.expected;
    const compares = old !== undefined || catalogs?.servers !== undefined;
    const excluded = [...byCertname.keys()].filter((certname) => matchesAnyHost(exclude, certname));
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
