import { ApiError } from '../client/api-error.ts';
import type { EncapiClient } from '../client/client.ts';
import type { Classification } from '../core/classify/classification.ts';
import { type EncAnswer, readAsPuppet } from '../core/classify/enc-answer.ts';
import { brokenToday, type Difference } from '../core/gate/compare.ts';
import type { Listing } from './expected-hosts.ts';

// What the gate finds out about a host before its checks judge it.

/** What one source gives a host today. */
export interface AnswerToday {
  title: string;
  answer: EncAnswer;
  /** What Puppet refuses in it. */
  defects: Difference[];
  /** False if its classes are missing or invalid, so that there is nothing to compare with. */
  hasClasses: boolean;
}

export interface Served {
  /** What encapi answers, as Puppet reads it. Absent if the host is not seeded. */
  served?: EncAnswer;
  /** The host is not seeded, and the fallback answers for it. */
  byFallback?: boolean;
}

export interface Host extends Served {
  certname: string;
  /** Who lists it, as messages name them. */
  listedBy: string[];
  /** What the inventory says that it gets. */
  declared?: Classification;
  today: AnswerToday[];
}

/** Asks encapi as a compiler would. Rejects if the answer is stale, since that proves nothing about the database. */
export async function lookUp(client: EncapiClient, certname: string): Promise<Served> {
  try {
    const { document, fallback, ageSeconds } = await client.classify(certname, { classParams: true });
    if (ageSeconds !== undefined) throw new Error(`encapi's database has not confirmed the answer for ${ageSeconds} s`);
    return fallback ? { byFallback: true } : { served: readAsPuppet(document) };
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return {};
    throw error;
  }
}

export async function inspectHost(client: EncapiClient, certname: string, listings: Listing[]): Promise<Host> {
  const served = await lookUp(client, certname);
  const today: AnswerToday[] = [];
  for (const { title, classify } of listings) {
    if (!classify) continue;
    const answer = await classify();
    const defects = brokenToday(answer, title);
    today.push({ title, answer, defects, hasClasses: defects.every(({ subject }) => subject.kind === 'parameter') });
  }
  const declared = listings.find((listing) => listing.declared)?.declared?.();
  return { certname, listedBy: listings.map(({ title }) => title), declared, today, ...served };
}

/** Whether every source that was asked gives it valid classes. */
export function hasClassesToday({ today }: Host): boolean {
  return today.every(({ hasClasses }) => hasClasses);
}
