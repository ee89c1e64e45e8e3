import { type Classification, classify, finalParameters } from '../classify/classification.ts';
import { encDocument } from '../classify/enc-document.ts';
import { type Impact, isDisruptive } from '../model/impact.ts';
import { afterExpiry } from '../model/placement.ts';
import type { Node } from '../model/records.ts';
import { sameValue } from '../values/compare.ts';
import type { Value } from '../values/value.ts';
import { Comparisons, type Side } from './comparison.ts';
import { nameOfStep, type Step } from './steps.ts';
import type { Transition } from './transition.ts';
import { uncertaintyFinder } from './uncertainty.ts';

// The effect of a write: how it changes the answer of each host. The plan, the brake, the check at commit, the limits of a
// stack token and the history of a host all read it, and none compares answers itself.

interface Verdict {
  impact: Impact;
  /** False if the answer stays for now, as when only the environment changes that an overridden node returns to. */
  changesAnswer: boolean;
  /** Set if the impact is due to rules on facts that cannot be decided. It says why. */
  uncertainty?: string;
}

export interface HostEffect extends Verdict {
  certname: string;
  /** The host's node. A side is missing where it is not listed. */
  listed: Step<Node>;
  /** The same, but where a group admits the host, with the node that it then stands for. */
  answered: Step<Node>;
}

export interface Effect {
  /** Every host whose node is written or whose answer changes. */
  hosts: HostEffect[];
  comparisons: Comparisons;
}

/** The parts of an answer whose change reclassifies a host. */
function traitsOf({ classes, classesByDefault = classes, environment, imposesEnvironment }: Classification): Value {
  const names = (its: Classification['classes']): Value =>
    its.map(([name, params]) => [name, Object.keys(params).sort()]);
  return [names(classes), names(classesByDefault), environment, imposesEnvironment];
}

export function withoutOverride(node: Node): Node {
  return node.placement.kind === 'override' ? { ...node, placement: afterExpiry(node.placement) } : node;
}

function impactBetween(before: Side, after: Side): Impact {
  const was = classify(before.node, before.layers);
  const is = classify(after.node, after.layers);
  if (!sameValue(traitsOf(was), traitsOf(is))) return 'reclassified';
  const kept = finalParameters(is);
  if (Object.keys(finalParameters(was)).some((name) => !Object.hasOwn(kept, name))) return 'loses_parameters';
  const documents = (answer: Classification): Value => [encDocument(answer, 'final'), encDocument(answer, 'wire')];
  return sameValue(documents(was), documents(is)) ? 'unchanged' : 'changed';
}

/** An override only puts off a move to another environment, so the move counts at once. */
function verdictOn(sides: Step<Side>): Verdict {
  const { before, after } = sides as Required<Step<Side>>;
  const now = impactBetween(before, after);
  const later = (side: Side): Side => ({ ...side, node: withoutOverride(side.node) });
  const isOverridden = [before, after].some(({ node }) => node.placement.kind === 'override');
  const movesLater = isOverridden && impactBetween(later(before), later(after)) === 'reclassified';
  return { impact: movesLater ? 'reclassified' : now, changesAnswer: now !== 'unchanged' };
}

const DELETED: Verdict = { impact: 'deleted', changesAnswer: true };
const ADDED: Verdict = { impact: 'added', changesAnswer: true };
const UNCHANGED: Verdict = { impact: 'unchanged', changesAnswer: false };

export function isWritten({ listed }: HostEffect): boolean {
  return listed.before !== listed.after;
}

export function effectOf(transition: Transition): Effect {
  const uncertaintyOf = uncertaintyFinder(transition);
  const comparisons = new Comparisons(transition);
  const compare = comparisons.shared(verdictOn);
  const verdictOf = (listed: Step<Node>, answered: Step<Node>): Verdict => {
    if (!answered.before) return answered.after ? ADDED : UNCHANGED;
    if (!answered.after || (listed.before && !listed.after)) return DELETED;
    const change = comparisons.layerChangeOf(answered);
    const isUntouched = answered.before === answered.after && change.params.length === 0 && !change.touchesClasses;
    return isUntouched ? UNCHANGED : compare(answered, change);
  };

  /** Where unknown facts decide which group admits a host, it counts by the one through which it is hit the hardest. */
  const worstOf = (certain: HostEffect, undecided: Node[]): HostEffect => {
    const { listed } = certain;
    const possible = undecided.map((node): HostEffect => {
      const answered = { before: node, after: listed.after ?? node };
      return { ...certain, answered, ...verdictOf(listed, answered) };
    });
    const cases = [certain, ...possible];
    return cases.find(({ impact }) => isDisruptive(impact)) ?? cases.find((its) => its.changesAnswer) ?? certain;
  };

  const hosts: HostEffect[] = [];
  const unlisted = new Set(transition.admitted);
  const add = (certname: string, listed: Step<Node>): void => {
    const wasUnlisted = !listed.before && unlisted.delete(certname);
    const before = listed.before ?? (wasUnlisted ? transition.before.admitted(certname) : undefined);
    const after = listed.after ?? transition.after.admitted(certname);
    const answered = before === listed.before && after === listed.after ? listed : { before, after };
    const possible =
      wasUnlisted && transition.before.groups.admitsOnFacts ? transition.before.possiblyAdmitted(certname) : [];
    const undecided = before ? possible.slice(0, -1) : possible;
    const staysAnswered = listed.before ? listed.after : before || undecided[0] || transition.passedOn?.has(certname);
    const open = staysAnswered ? uncertaintyOf(certname, listed) : undefined;
    const verdict: Verdict = open
      ? { impact: open.impact, changesAnswer: true, uncertainty: open.text }
      : verdictOf(listed, answered);
    const certain = { certname, listed, answered, ...verdict };
    const host = open || undecided.length === 0 ? certain : worstOf(certain, undecided);
    if (host.impact !== 'unchanged' || isWritten(host)) hosts.push(host);
  };
  for (const step of transition.nodes) add(nameOfStep(step), step);
  for (const certname of [...unlisted]) add(certname, {});
  return { hosts, comparisons };
}
