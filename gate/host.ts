import { hash } from 'node:crypto';
import { ApiError, undefinedIfNotFound } from '../client/api-error.ts';
import type { EncapiClient, Lookup } from '../client/client.ts';
import { type Classification, hasClassParameters } from '../core/classify/classification.ts';
import { type EncAnswer, readAsPuppet } from '../core/classify/enc-answer.ts';
import type { FactFailure } from '../core/classify/fact-failures.ts';
import { brokenToday } from '../core/gate/compare.ts';
import type { Today } from '../sources/source.ts';
import type { ExpectedHost, OldSource } from './expected-hosts.ts';
import type { NewEnc, Next } from './new-enc.ts';

// What the gate finds out about a host before its checks judge it.

/** `title` names the source of the value in messages. */
type Titled<Value> = Value & { title: string };

export interface ServedAnswer {
  /** What encapi holds, with class parameters, as Puppet reads it. Absent if the host is not seeded. */
  served?: EncAnswer;
  /** The host is not seeded, and the fallback answers for it. */
  byFallback?: boolean;
  /** The host is not listed, and this group gives `served`. */
  admittedBy?: string;
  /** Set if `served` may rest on the host's last known facts. */
  readsFacts?: boolean;
  /** Set if rules on facts leave the host without an answer. */
  refusal?: FactFailure;
  /** A digest of what encapi answered, if it answered. */
  digest?: string;
}

export interface Host extends ServedAnswer, Omit<ExpectedHost, 'declared'> {
  certname: string;
  /** The classification that the inventory declares for the host. */
  declared?: Classification;
  /** What Puppet gets from the old classifier, if there is one. */
  today?: Titled<Today>;
  /** What Puppet will get, if the host is seeded. */
  next?: Titled<Next>;
  /** What encapi sends to a compiler that has the default settings. */
  sentByDefault?: EncAnswer;
}

/** False if Puppet refuses one of today's class names, so that there is nothing to compare with. */
export function hasValidClassesToday({ today }: Host): boolean {
  return today?.kind !== 'answer' || brokenToday(today.answer, '').every(({ subject }) => subject.kind !== 'class');
}

function refusalOrUndefined(error: unknown): FactFailure | undefined {
  if (!(error instanceof ApiError) || (error.code !== 'facts_unknown' && error.code !== 'conflict'))
    return undefinedIfNotFound(error);
  return { code: error.code, reason: error.message.replace(/^HTTP \d+: |; [^;]*$/g, '') };
}

export class Inspector {
  /** The revisions of encapi's data from which the answers came. */
  readonly revisions = new Set<number>();

  constructor(
    private readonly client: EncapiClient,
    readonly newEnc: NewEnc | undefined,
  ) {}

  async lookUp(certname: string): Promise<ServedAnswer> {
    const lookup = await this.ask(certname, true).catch(refusalOrUndefined);
    if (!lookup) return {};
    if ('reason' in lookup) return { refusal: lookup };
    return lookup.fallback
      ? { byFallback: true }
      : {
          served: readAsPuppet(lookup.document),
          admittedBy: lookup.admittedBy,
          readsFacts: lookup.readsFacts,
          digest: hash('sha1', lookup.document),
        };
  }

  async inspect(certname: string, expected: ExpectedHost, old?: OldSource): Promise<Host> {
    const { served, ...source } = await this.lookUp(certname);
    const today = old && { title: old.title, ...(await old.classifier.today(certname)) };
    const sentByDefault =
      served && hasClassParameters(served) ? readAsPuppet((await this.ask(certname, false)).document) : served;
    const next = sentByDefault && (await this.next(certname, sentByDefault));
    return { certname, ...expected, declared: expected.declared?.(), served, ...source, today, next, sentByDefault };
  }

  private async next(certname: string, answer: EncAnswer): Promise<Titled<Next>> {
    if (this.newEnc) return { title: 'the new ENC', ...(await this.newEnc.run(certname)) };
    return { title: 'encapi', kind: 'answer', answer };
  }

  /** Asks as a compiler would. Rejects if the answer is stale, since that proves nothing about the database. */
  private async ask(certname: string, classParams: boolean): Promise<Lookup> {
    const lookup = await this.client.classify(certname, { classParams });
    const { ageSeconds, revision } = lookup;
    if (ageSeconds !== undefined) throw new Error(`encapi's database has not confirmed the answer for ${ageSeconds} s`);
    if (revision !== undefined) this.revisions.add(revision);
    return lookup;
  }
}
