import { resolve } from 'node:path';
import { addedVariables } from '../core/gate/compare.ts';
import type { ReportBuilder } from '../core/gate/report.ts';
import { counted, someOf } from '../core/text/display.ts';
import { matchesAnyHost } from '../core/text/wildcard.ts';
import type { CatalogComparer } from './catalogs/comparer.ts';
import type { ExpectedHosts } from './expected-hosts.ts';
import type { Host } from './host.ts';
import type { NewEnc } from './new-enc.ts';

interface CaveatOptions {
  newEnc?: NewEnc;
  catalogs?: CatalogComparer;
  exclude: string[];
}

/** Works out what a run covered, assumed and did not check. */
export class Caveats {
  private compared = 0;
  private comparedNodes = 0;
  private withAddedVariables = 0;

  constructor(
    private readonly options: CaveatOptions,
    private readonly expected: ExpectedHosts,
  ) {}

  count({ certname, today, next }: Host): void {
    if (today?.kind !== 'answer' || next?.kind !== 'answer') return;
    this.compared++;
    if (this.expected.seeded.has(certname)) this.comparedNodes++;
    if (addedVariables(today.answer, next.answer).length > 0) this.withAddedVariables++;
  }

  addTo(report: ReportBuilder, revisions: Set<number>): void {
    const [first, ...later] = [...revisions].sort((a, b) => a - b);
    Object.assign(report.coverage, {
      revision: first,
      compared_hosts: this.compared,
      compared_nodes: this.comparesWithItself() ? 0 : this.comparedNodes,
      compiled_hosts: this.options.catalogs?.compiledHosts,
    });
    report.assumed.push(...this.assumed());
    report.unchecked.push(...this.unchecked());
    if (later.length > 0)
      report.unchecked.push(`what changed in encapi during the run, from revision ${first} to ${later.at(-1)}`);
  }

  private comparesWithItself(): boolean {
    const { old } = this.expected;
    const command = this.options.newEnc?.command;
    if (!old) return false;
    return (
      old.classifier.isEncapiEnc?.() === true || (command !== undefined && resolve(command) === resolve(old.location))
    );
  }

  private assumed(): string[] {
    const { newEnc, catalogs } = this.options;
    const { old } = this.expected;
    const mayBeRead = this.withAddedVariables > 0 && !catalogs?.checksAddedVariables;
    const remedy = catalogs ? '--compile-all' : '--catalogs --compile-all';
    const byDefault = old ? ['the compilers will reach encapi, with default settings (--new-enc checks that)'] : [];
    return [
      ...(old?.classifier.assumptions() ?? []),
      ...(newEnc?.assumptions() ?? byDefault),
      ...(mayBeRead
        ? [
            `no manifest reads $enc_role or $enc_env, which encapi adds on ${counted(this.withAddedVariables, 'host')} (${remedy} checks that, and enc_variables: false leaves them out)`,
          ]
        : []),
      ...(catalogs?.assumptions() ?? []),
    ];
  }

  private unchecked(): string[] {
    const { old, hasIndependentList, byCertname } = this.expected;
    const excluded = [...byCertname.keys()].filter((certname) => matchesAnyHost(this.options.exclude, certname));
    return [
      !old && 'what hosts get today (--old-enc)',
      this.comparesWithItself() &&
        'what hosts get from another classifier, since the old ENC is encapi-enc or the same as the new one',
      old && !hasIndependentList && 'hosts that run Puppet and are on no list here (--puppetdb-url or --hosts)',
      excluded.length > 0 && `${counted(excluded.length, 'excluded host')} (${someOf(excluded.sort())})`,
      ...(this.options.catalogs?.unchecked() ?? []),
    ].filter((item) => typeof item === 'string');
  }
}
