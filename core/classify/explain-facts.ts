import { type KnownFacts, oldestOf, timeText } from '../match/known-facts.ts';
import type { Node } from '../model/records.ts';
import type { ExplainedFacts } from '../schemas/facts.ts';
import { failureError } from './fact-failures.ts';
import type { Layering } from './layering.ts';
import { firstUndecided, type Move } from './memberships.ts';

export interface FactsOfHost {
  node: Node;
  isListed: boolean;
  stored?: KnownFacts & { moves: Move[] };
}

/** What is known of a host's facts, and what they have changed. Without `showsValues`, it has no value of a fact. */
export function explainFacts(
  layering: Layering,
  { node, isListed, stored }: FactsOfHost,
  showsValues: boolean,
): ExplainedFacts | undefined {
  const { sentFields, onFacts } = layering.groups;
  if (onFacts.size === 0) return undefined;
  const { values = {}, seen = {}, moves = [] } = stored ?? {};
  const failure = layering.failureOf(node.certname, isListed ? node : undefined);
  return {
    seen_at: timeText(oldestOf(stored, sentFields)),
    known: sentFields.flatMap((field) => {
      const seen_at = timeText(seen[field] ?? Number.NaN);
      return seen_at ? { field, seen_at, ...(showsValues && { value: values[field] }) } : [];
    }),
    unknown: sentFields.filter((field) => !(field in values)),
    undecided_groups: firstUndecided(layering.groups, node),
    failure: failure && failureError(failure).message,
    changes: moves.map(({ at, joined, left, before, after }) => ({
      at: timeText(at) ?? '',
      joined,
      left,
      fields: Object.keys(after).map((field) => ({
        field,
        ...(showsValues && { before: before[field], after: after[field] }),
      })),
    })),
  };
}
