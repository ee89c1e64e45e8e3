import { LIMITS } from '../errors/limits.ts';
import { ruleOf } from '../match/groups.ts';
import { testsOf } from '../match/rule.ts';
import type { Group, Node } from '../model/records.ts';
import { type Params, plainOf } from '../values/value.ts';
import { isWithin } from './stack-scope.ts';
import type { Transition } from './transition.ts';

// One thread answers all lookups of a replica, so what one stack makes it do delays every other. Each function says what is
// past the limits of a stack token, if anything.

const LIMIT = LIMITS.stackToken;
const SIZES = new WeakMap<object, number>();

function sizeOf(values: object): number {
  const size = SIZES.get(values) ?? JSON.stringify(plainOf(values as Params)).length;
  SIZES.set(values, size);
  return size;
}

function sum(counts: number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}

/** Of the groups whose stacks fit a pattern. */
export function excessOfGroups(stacks: string, groups: Group[]): string | undefined {
  const own = groups.filter(({ stack }) => isWithin(stacks, stack));
  const values = sum(own.map((group) => testsOf(ruleOf(group)).length));
  if (values > LIMIT.matchValues)
    return `groups whose matches have ${values} values together; the limit is ${LIMIT.matchValues}`;
  const size = sum(own.map(sizeOf));
  return size > LIMIT.groupsSize
    ? `groups of ${size} characters together; the limit is ${LIMIT.groupsSize}`
    : undefined;
}

class TooManyComparisons extends Error {}

/** It stops counting at the limit, so it is quick for any node. */
export function excessOfNode(node: Node, layering: Transition['after']): string | undefined {
  let comparisons = 0;
  const count = (more: number): void => {
    comparisons += more;
    if (comparisons > LIMIT.comparisons) throw new TooManyComparisons();
  };
  try {
    layering.groups.matching(node, count);
  } catch (error) {
    if (!(error instanceof TooManyComparisons)) throw error;
    return `what takes over ${LIMIT.comparisons} comparisons to find the groups of ${node.certname}; shorten its lists, or those of the matches`;
  }
  const size = sum(
    [{ params: node.params, classes: node.classes }, ...layering.below(node).map(({ values }) => values)].map(sizeOf),
  );
  return size > LIMIT.answerSize
    ? `what gives ${node.certname} values of ${size} characters; the limit is ${LIMIT.answerSize}`
    : undefined;
}
