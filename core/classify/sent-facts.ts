import { EncapiError } from '../errors/encapi-error.ts';
import { FACT_SOURCES, partsOfField, stepsOf } from '../match/fact-paths.ts';
import { asSeenByRules, type Facts } from '../match/known-facts.ts';
import type { FactPaths, SentFacts } from '../schemas/facts.ts';
import { own } from '../values/json.ts';

// The facts that a compiler sends with a lookup: just the paths that rules read.

export function factPathsOf(fields: string[]): FactPaths {
  const of = (wanted: string): FactPaths['facts'] =>
    Object.fromEntries(
      fields.map(partsOfField).flatMap(({ source, path }) => (source === wanted ? [[path, stepsOf(path) ?? []]] : [])),
    );
  return { facts: of('facts'), trusted: of('trusted') };
}

/** The values of the fields that rules read. It fails if a compiler that has a source at hand has left out one of its paths. */
export function readSentFacts(sent: SentFacts, fields: string[]): { values: Facts; hasUnread: boolean } {
  const values: Facts = {};
  for (const field of fields) {
    const { source, path } = partsOfField(field);
    const given = sent[source];
    if (!given) continue;
    const value = own(given, path);
    if (value === undefined)
      throw new EncapiError('facts_needed', `rules read ${field}; send every path that /api/v1/fact-paths gives`);
    values[field] = asSeenByRules(value);
  }
  const count = FACT_SOURCES.reduce((sum, source) => sum + Object.keys(sent[source] ?? {}).length, 0);
  return { values, hasUnread: count > Object.keys(values).length };
}
