import { isCatchAll } from '../match/groups.ts';
import type { Group } from '../model/records.ts';
import type { FactFailure } from './fact-failures.ts';

// Decides who answers a lookup. Only a host that is known not to exist gets 404, and not knowing is an error.

/** What a replica knows of a host so far. */
export interface HostKnowledge<Listed, PassedOn extends { isKnown: boolean }> {
  listed?: Listed;
  /** Set if the database has lost something that the answer may need, so that no answer does not mean no host. */
  whyNotKnown?: string;
  isValidName: boolean;
  /** The highest group that would admit it. */
  admitting?: Group;
  /** Set if rules on facts leave it open whether, or how, it is admitted. */
  admissionFailure?: FactFailure;
  /** Set if they leave open what it gets as a node, or as an admitted host. */
  answerFailure?: FactFailure;
  /** Set while the memory is not loaded, or too old to be served. */
  whyNotReady?: string;
  /**
   * `failing` means that the last poll failed. The last three are the results of asking for this lookup. With `unlisted`, a
   * later release has migrated the database, which cannot confirm the memory but has said that it has no such node.
   */
  database: 'following' | 'failing' | 'confirmed' | 'unlisted' | 'failed';
  /** Undefined if there is no fallback, or if it has given nothing. */
  fallback?: 'unasked' | PassedOn;
}

/** After `ask_database` or `ask_fallback`, the caller asks and then decides again. */
export type LookupDecision<Listed, PassedOn> =
  | { kind: 'listed'; node: Listed }
  | { kind: 'admitted'; group: Group }
  | { kind: 'fallback'; passedOn: PassedOn }
  | { kind: 'unavailable'; reason: string }
  | { kind: 'refused'; failure: FactFailure }
  | { kind: 'not_found' | 'database_failed' | 'ask_database' | 'ask_fallback' };

export function decideLookup<Listed, PassedOn extends { isKnown: boolean }>(
  host: HostKnowledge<Listed, PassedOn>,
): LookupDecision<Listed, PassedOn> {
  const { listed, whyNotKnown, whyNotReady, database, fallback } = host;
  // Another replica may have stored the host's facts a moment ago, so only the database can say that they are not known.
  const refused = (failure: FactFailure | undefined): LookupDecision<Listed, PassedOn> | undefined => {
    if (!failure) return undefined;
    if (failure.code === 'conflict' || database === 'confirmed') return { kind: 'refused', failure };
    return { kind: database === 'following' || database === 'failing' ? 'ask_database' : 'database_failed' };
  };
  if (listed && whyNotReady) return { kind: 'unavailable', reason: whyNotReady };
  if (listed) return refused(host.answerFailure) ?? { kind: 'listed', node: listed };

  // Another replica may have listed the host a moment ago, and a listed node always wins.
  if (database === 'following') return { kind: 'ask_database' };
  const undecided = host.isValidName && refused(host.admissionFailure);
  if (undecided) return undecided;
  // A catch-all would answer for every node that was listed during an outage, so it waits for the database.
  const group = host.isValidName ? host.admitting : undefined;
  if (group && !isCatchAll(group) && (!whyNotReady || database === 'confirmed'))
    return refused(host.answerFailure) ?? { kind: 'admitted', group };
  if (database === 'failing') return { kind: 'ask_database' };
  if (database === 'failed' || (database === 'unlisted' && whyNotReady)) return { kind: 'database_failed' };
  const withoutAnswer = database === 'confirmed' ? 'not_found' : 'database_failed';
  if (!host.isValidName) return { kind: withoutAnswer };

  // The old classifier may still know a host that a catch-all would give a default to.
  if (fallback === 'unasked') return { kind: 'ask_fallback' };
  if (group && !fallback?.isKnown) return refused(host.answerFailure) ?? { kind: 'admitted', group };
  if (fallback) return { kind: 'fallback', passedOn: fallback };
  return whyNotKnown ? { kind: 'unavailable', reason: whyNotKnown } : { kind: withoutAnswer };
}
