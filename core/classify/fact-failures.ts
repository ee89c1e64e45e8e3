import { EncapiError } from '../errors/encapi-error.ts';
import { admittedNode, type Groups, readsFacts } from '../match/groups.ts';
import { asSent } from '../model/class-parameters.ts';
import type { Group, Node } from '../model/records.ts';
import { someOf } from '../text/display.ts';
import { sameValue } from '../values/compare.ts';
import type { Value } from '../values/value.ts';
import { type Layer, type Resolution, type Resolved, resolve } from './resolve.ts';
import { type Tie, TieFinder, tieText } from './ties.ts';

// Rules on facts leave a host without an answer in two ways: a fact that could change the answer is not known, or the
// facts reveal a tie. Neither is settled by a guess.

export interface FactFailure {
  code: 'facts_unknown' | 'conflict';
  /** It names no host and no value, so it is the same for all hosts that fail alike. */
  reason: string;
}

const REMEDIES: Record<FactFailure['code'], string> = {
  facts_unknown: 'run its agent against a compiler with node_terminus = encapi, or use encapi facts import',
  conflict: 'give one group another priority, or correct its match',
};

export function failureError({ code, reason }: FactFailure): EncapiError {
  return new EncapiError(code, `${reason}; ${REMEDIES[code]}`);
}

/** Finds the reason of `facts_unknown` in what a compiler says, which may be cut short. */
export function tellsOfUnknownFacts(message: string): boolean {
  return /\bgroup \S+ reads (?:facts|trusted)\./.test(message);
}

function unknown(groups: Groups, group: Group, node: Node): FactFailure {
  const fields = groups.unknownFields(group, node);
  if (fields.length === 0)
    return { code: 'conflict', reason: `group ${group.name} has a condition on facts that is not valid` };
  const verb = fields.length === 1 ? 'is' : 'are';
  return { code: 'facts_unknown', reason: `group ${group.name} reads ${someOf(fields)}, which ${verb} not known` };
}

/** For a host that is not listed: why it is open whether, or how, it is admitted. */
export function admissionFailure(groups: Groups, certname: string): FactFailure | undefined {
  if (!groups.admitsOnFacts) return undefined;
  const [first, ...others] = groups.admitting(certname);
  const rivals = (group: Group): boolean =>
    !first || (group.priority >= first.priority && !sameValue([group.admit, group.stack], [first.admit, first.stack]));
  const open = groups.mayAdmit(certname).find((group) => group !== first && !others.includes(group) && rivals(group));
  if (open) return unknown(groups, open, admittedNode(open, certname));
  const tied = others.find(
    (other) =>
      first?.priority === other.priority && [first, other].some(readsFacts) && !sameValue(first.admit, other.admit),
  );
  if (!first || !tied) return undefined;
  const reason = `group ${first.name} and group ${tied.name}, both of priority ${first.priority}, admit it differently`;
  return { code: 'conflict', reason };
}

function isAbove({ layer }: Resolved, priority: number): boolean {
  return layer.priority === undefined || layer.priority > priority;
}

/** False if the node would get the same with the group as without it. */
function couldChange(group: Group, node: Node, layers: Layer[], resolution: Resolution): boolean {
  const changes = (resolved: Map<string, Resolved> | undefined, [name, value]: [string, Value]): boolean => {
    const current = resolved?.get(name);
    return !current || !(isAbove(current, group.priority) || sameValue(current.value, value));
  };
  const classes = Object.entries(group.classes);
  const hasOrder = group.class_order !== null || layers.some(({ values }) => values.class_order);
  return (
    (hasOrder && classes.length > 0) ||
    Object.entries(group.params).some((entry) => changes(resolution.params, entry)) ||
    classes.some(
      ([name, params]) =>
        (name !== node.role && !resolution.classes.has(name)) ||
        Object.entries(params).some((entry) => changes(resolution.classes.get(name)?.params, entry)),
    )
  );
}

/** Why one of these groups leaves the answer open. `layers` are the role and the groups that the node is known to have. */
export function unknownFacts(node: Node, groups: Groups, layers: Layer[]): FactFailure | undefined {
  let resolution: Resolution | undefined;
  for (const group of groups.undecided(node)) {
    resolution ??= resolve(asSent(node), layers);
    if (couldChange(group, node, layers, resolution)) return unknown(groups, group, node);
  }
  return undefined;
}

/** A tie in which a group on facts takes part, and that no higher layer settles. */
function revealedTie(node: Node, groups: Groups, layers: Layer[]): FactFailure | undefined {
  const isOnFacts = ({ group }: Layer): boolean => groups.onFacts.has(group ?? '');
  if (!layers.some(isOnFacts)) return undefined;
  const isSettled = ({ key: [field, name = '', parameter = ''], layers: [tied] }: Tie): boolean => {
    const { params, classes } = resolve(asSent(node), layers);
    const winner = field === 'params' ? params.get(name) : classes.get(name)?.params.get(parameter);
    return winner !== undefined && isAbove(winner, tied.priority ?? 0);
  };
  const tie = new TieFinder().tiesOf(node, layers).find((its) => its.layers.some(isOnFacts) && !isSettled(its));
  return tie && { code: 'conflict', reason: tieText(tie, node.role) };
}

/** For a listed node, or the node that an admitted host stands for. */
export function answerFailure(node: Node, groups: Groups, layers: Layer[]): FactFailure | undefined {
  return groups.onFacts.size === 0
    ? undefined
    : (unknownFacts(node, groups, layers) ?? revealedTie(node, groups, layers));
}
