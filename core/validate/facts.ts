import { refusal } from '../errors/encapi-error.ts';
import { LIMITS } from '../errors/limits.ts';
import { Problems } from '../errors/problem.ts';
import { factPathProblem, fieldOf, isSentField, partsOfField, stepsOf } from '../match/fact-paths.ts';
import { asSeenByRules, type Facts, type KnownFacts, seenAt, UNDATED } from '../match/known-facts.ts';
import type { HostFactsView } from '../schemas/facts.ts';
import { certnameProblem } from './names.ts';

// Checks the facts that an import brings. No message quotes a value.

export function sentFieldProblem(field: string): string | undefined {
  if (!isSentField(field) || field.length > LIMITS.nameLength || /[\0\p{Cs}]/u.test(field))
    return 'is no path that is kept; write it like facts.os.family or trusted.extensions.pp_role';
  const { source, path } = partsOfField(field);
  return factPathProblem(source, path);
}

/** The one spelling of a field that has no problem. */
export function canonicalField(field: string): string {
  const { source, path } = partsOfField(field);
  return fieldOf(source, stepsOf(path) ?? []);
}

export function factSizeProblem(values: Facts): string | undefined {
  const { length } = new TextEncoder().encode(JSON.stringify(values));
  return length > LIMITS.factBytes ? `the values take ${length} bytes; the limit is ${LIMITS.factBytes}` : undefined;
}

/** A clock that is further ahead than this says nothing about when a host had its facts. */
const CLOCK_SKEW_MS = 300_000;

/** By certname. A missing time counts as `now`. */
export function importedFacts(hosts: HostFactsView[], now: number): Map<string, KnownFacts> {
  const problems = new Problems();
  const imported = new Map<string, KnownFacts>();
  for (const [index, { certname, values, seen_at }] of hosts.entries()) {
    const given = seen_at === undefined ? now : Date.parse(seen_at);
    const time = given > now + CLOCK_SKEW_MS ? Date.parse(UNDATED) : Math.min(given, now);
    problems.error(['hosts', index, 'certname'], certnameProblem(certname));
    problems.error(['hosts', index, 'values'], factSizeProblem(values));
    if (!(time >= 0)) problems.error(['hosts', index, 'seen_at'], 'is no time; write it like 2026-01-31T12:00:00Z');
    for (const field of Object.keys(values)) problems.error(['hosts', index, 'values', field], sentFieldProblem(field));
    const entries = Object.entries(values).map(([field, value]) => [canonicalField(field), asSeenByRules(value)]);
    imported.set(certname, seenAt(Object.fromEntries(entries), time));
  }
  if (problems.errorCount > 0) throw refusal('invalid', problems.errors, problems.errorCount);
  return imported;
}
