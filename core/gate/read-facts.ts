import { isSentField, partsOfField, type Step, stepsOf } from '../match/fact-paths.ts';
import { asSeenByRules, type Facts } from '../match/known-facts.ts';
import { isHash, plainOf, type Value, valueAt } from '../values/value.ts';
import { type HostFacts, unknownTrustedKeys } from './facts.ts';

// Reads the paths of rules in the facts that PuppetDB or a file has, as the terminus reads them in those of a run.

function stepInto(value: Value | undefined, step: Step): Value | undefined {
  if (typeof step === 'number') return Array.isArray(value) ? value.at(step) : undefined;
  return isHash(value) ? valueAt(value, step) : undefined;
}

/** Trusted data that the source does not have is left out, and so stays unknown. */
export function valuesOfFields(facts: HostFacts, fields: string[]): Facts {
  const unknown: Step[] = unknownTrustedKeys(facts);
  const entries = fields.filter(isSentField).flatMap((field) => {
    const { source, path } = partsOfField(field);
    const steps = stepsOf(path) ?? [];
    if (source === 'trusted' && unknown.includes(steps[0] ?? '')) return [];
    const value = steps.reduce(stepInto, source === 'facts' ? facts.values : facts.trusted);
    return [[field, asSeenByRules(plainOf(value ?? null))]];
  });
  return Object.fromEntries(entries);
}
