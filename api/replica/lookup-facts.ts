import { hash } from 'node:crypto';
import { readSentFacts } from '../../core/classify/sent-facts.ts';
import { hasNoFacts, isMadeUpName } from '../../core/gate/made-up-name.ts';
import { factsText } from '../../core/match/known-facts.ts';
import type { SentFacts } from '../../core/schemas/facts.ts';
import type { Follower } from './follower.ts';

// Works out the facts by which one lookup is answered.

export function digestOfBody(body: Buffer | string): string {
  return hash('sha256', body, 'base64');
}

/** What the terminus sends while no rule reads a path. */
export const DIGEST_OF_NO_FACTS = digestOfBody('{"facts":{},"trusted":{}}');

/** The facts that a compiler has sent, and a digest of the request's body. */
export interface SentBody {
  facts: SentFacts;
  digest: string;
}

/** An agent's first request of a run brings no facts, and the run goes on even if that request gets no answer. */
export function isFirstRequest(sent: SentBody | undefined): boolean {
  return sent !== undefined && !sent.facts.facts;
}

export interface LookupFacts {
  /** As `factsText` gives them. */
  text: string | undefined;
  /** Whether the lookup has brought a path that no rule reads. */
  hasUnread?: boolean;
}

/** Those that were sent, over the last known ones. With `isRecorded`, they become the last known ones. */
export function factsForLookup(
  { records, facts }: Follower,
  asked: string,
  sent: SentBody | undefined,
  isRecorded: boolean,
): LookupFacts {
  const { sentFields } = records;
  const certname = asked.toLowerCase();
  const { values = {}, hasUnread = false } = sent ? readSentFacts(sent.facts, sentFields) : {};
  const fields = Object.keys(values);
  if (hasNoFacts(certname))
    return { text: factsText(Object.fromEntries(sentFields.map((field) => [field, null]))), hasUnread };
  if (!sent || fields.length === 0) return { text: facts.hosts.get(certname)?.text, hasUnread };
  const text = factsText({ ...facts.valuesOf(certname), ...values });
  if (!isRecorded || isMadeUpName(certname)) return { text, hasUnread };
  const isWhole = fields.length === sentFields.length;
  const host = facts.observe(certname, text, isWhole ? sentFields : fields, isWhole);
  if (isWhole && !hasUnread) Object.assign(host, { digest: sent.digest, digestFor: records.groups.id });
  return { text: host.text, hasUnread };
}
