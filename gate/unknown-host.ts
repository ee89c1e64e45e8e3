import { randomUUID } from 'node:crypto';
import { classNames } from '../core/classify/classification.ts';
import type { EncAnswer } from '../core/classify/enc-answer.ts';
import { tellsOfUnknownFacts } from '../core/classify/fact-failures.ts';
import { compareWithToday, isForUnknownHost } from '../core/gate/compare.ts';
import { type Difference, WHOLE_HOST } from '../core/gate/difference.ts';
import { madeUpName, newcomerName } from '../core/gate/made-up-name.ts';
import type { ReportBuilder } from '../core/gate/report.ts';
import { unproved } from '../core/gate/unproved.ts';
import { printable, someOf } from '../core/text/display.ts';
import type { ServerCompilers } from './catalogs/server-compilers.ts';
import type { OldSource } from './expected-hosts.ts';
import type { Inspector, ServedAnswer } from './host.ts';

const WILL_FAIL = 'an unknown host is classified today, and will fail';
const NEEDS_FACTS =
  'a rule reads its facts, which encapi-enc does not send; set node_terminus = encapi, and check that with --new-server';

function willFail(detail: string): Difference[] {
  const remedy = 'encapi answers 404, so every new host would fail; add a catch-all group, or waive this';
  return [
    {
      subject: WHOLE_HOST,
      cause: WILL_FAIL,
      detail: `${detail}, but ${remedy}`,
    },
  ];
}

/** A made-up host, which stands for every host that is yet to come. */
export class UnknownHost {
  /** What the old classifier gives it, once `differences` has asked. */
  today: EncAnswer | undefined;
  private readonly certname = madeUpName(randomUUID());
  private inEncapi: ServedAnswer = {};

  constructor(
    private readonly inspector: Inspector,
    private readonly report: ReportBuilder,
  ) {}

  /**
   * It must fail, or else an answer for any other host proves nothing. The fallback and a catch-all may answer, since
   * encapi marks their answers.
   */
  async checkEncapi(): Promise<void> {
    const { inspector, report, certname } = this;
    this.inEncapi = await inspector.lookUp(certname);
    const { served, byFallback, admittedBy } = this.inEncapi;
    const isAnswered = (await inspector.newEnc?.run(certname))?.kind === 'answer';
    if (admittedBy) {
      report.notes.push(printable(`group ${admittedBy} is a catch-all, so a missing node gets its answer and no 404`));
      return;
    }
    if (served) report.problems.push('a made-up host gets a classification, not a 404');
    if (isAnswered && !byFallback) report.problems.push('the new ENC classifies a made-up host, where it should fail');
  }

  /** How a new host would be treated otherwise than today. */
  async differences(old: OldSource | undefined, servers: ServerCompilers | undefined): Promise<Difference[]> {
    const { certname, inspector } = this;
    const { byFallback, admittedBy } = this.inEncapi;
    if ((byFallback || admittedBy) && (await this.failsWithoutFacts(servers))) {
      const today = old && (await inspector.inspect(certname, { listedBy: [] }, old)).today;
      const isClassified = old
        ? today?.kind === 'answer' && !isForUnknownHost(today.answer)
        : await servers?.classifiesToday(certname);
      if (isClassified) return [{ subject: WHOLE_HOST, cause: WILL_FAIL, detail: NEEDS_FACTS }];
    }
    if (byFallback) return [];
    if (!old) {
      if (admittedBy) return servers ? [unproved({ reason: 'unknownHost' })] : [];
      return (await servers?.classifiesToday(certname)) ? willFail('the old server gives it classes') : [];
    }
    const { today, next } = await inspector.inspect(certname, { listedBy: [] }, old);
    if (today?.kind === 'answer') this.today = today.answer;
    if (admittedBy && next?.kind === 'answer') {
      if (today?.kind === 'answer') return compareWithToday(today.answer, next.answer, [old.title, next.title]);
      const detail = printable(`${old.title} fails for it, and group ${admittedBy} admits it`);
      return [{ subject: WHOLE_HOST, cause: 'an unknown host fails today, and will be classified', detail }];
    }
    // Cobbler and others give the blank answer for any name, so it says nothing about the hosts that are to come.
    if (today?.kind !== 'answer' || isForUnknownHost(today.answer)) return [];
    return willFail(printable(`${old.title} gives it ${someOf(classNames(today.answer)) || 'an answer'}`));
  }

  /** Whether the new compilers cannot classify a host that has never run, since they send no facts. */
  private async failsWithoutFacts(compilers: ServerCompilers | undefined): Promise<boolean> {
    const newcomer = newcomerName(randomUUID());
    const result = await (compilers ? compilers.servers.new.probe(newcomer) : this.inspector.newEnc?.run(newcomer));
    if (result?.kind !== 'failure') return false;
    return tellsOfUnknownFacts('message' in result ? result.message : result.reason);
  }
}
