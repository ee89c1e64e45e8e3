import { admissionFailure, type FactFailure, unknownFacts } from '../classify/fact-failures.ts';
import type { Layering } from '../classify/layering.ts';
import type { Node } from '../model/records.ts';
import type { Step } from './steps.ts';
import type { Transition } from './transition.ts';

// A lookup that brings its facts gets an answer also where encapi does not know them. So a plan names each host of which
// it cannot tell whether a write changes that answer.

export interface Uncertainty {
  impact: 'failing' | 'reclassified';
  /** What a plan says of the host. */
  text: string;
}

type FailureOf = (certname: string, listed: Node | undefined) => FactFailure | undefined;

/** Looks only at the groups of `side` that `other` does not have as they are. */
function failuresByChanged(side: Layering, other: Layering): FailureOf {
  const kept = new Set(other.groups.all);
  const changed = side.groups.with(side.groups.all.filter((group) => !kept.has(group)));
  return (certname, listed) => {
    if (changed.onFacts.size === 0) return undefined;
    const nodes = listed ? [listed] : side.possiblyAdmitted(certname);
    const ofAdmission = listed ? undefined : admissionFailure(changed, certname);
    return ofAdmission ?? nodes.map((node) => unknownFacts(node, changed, side.below(node))).find(Boolean);
  };
}

/** For hosts that have an answer before the write, or would with their facts, and whose node it does not delete. */
export function uncertaintyFinder({
  before,
  after,
}: Transition): (certname: string, listed: Step<Node>) => Uncertainty | undefined {
  if (before.groups.onFacts.size + after.groups.onFacts.size === 0) return () => undefined;
  const byWritten = failuresByChanged(after, before);
  const byReplaced = failuresByChanged(before, after);
  return (certname, listed) => {
    const is = after.failureOf(certname, listed.after);
    const was = before.failureOf(certname, listed.before);
    const failure = was ? is && byWritten(certname, listed.after) : is;
    if (failure) return { impact: 'failing', text: `a lookup without facts fails: ${failure.reason}` };
    const earlier = was && byReplaced(certname, listed.before);
    return earlier && { impact: 'reclassified', text: `may be reclassified: until now ${earlier.reason}` };
  };
}
