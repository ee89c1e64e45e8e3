import { LIMITS } from '../errors/limits.ts';
import { ruleOf } from '../match/groups.ts';
import { testsOf } from '../match/rule.ts';
import type { Group, Node } from '../model/records.ts';
import { asciiOnly } from '../text/display.ts';
import { type Params, plainOf } from '../values/value.ts';
import { isWithin } from './stack-scope.ts';
import type { Transition } from './transition.ts';

// One thread answers all lookups of a replica, so what one stack makes it do delays every other. Each function says what is
// past the limits of a stack token, if anything. The comparisons that matching really makes are counted, because a bound
// from the sizes alone would refuse a thousand groups that the index makes cheap.

const LIMIT = LIMITS.stackToken;

interface Size {
  /** In JSON that has only ASCII, as Puppet's document has. */
  characters: number;
  values: number;
}

const SIZES = new WeakMap<object, Size>();

function measured(record: object): Size {
  let values = 0;
  const json = JSON.stringify(plainOf(record as Params), (_key, value) => {
    values++;
    return value;
  });
  return { characters: asciiOnly(json).length, values };
}

function sizeOf(record: object): Size {
  const size = SIZES.get(record) ?? measured(record);
  SIZES.set(record, size);
  return size;
}

function sum(counts: number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}

/** Of the groups whose stacks fit a pattern. A regular expression counts as one value for each of its steps. */
export function excessOfGroups(stacks: string, groups: Group[]): string | undefined {
  const own = groups.filter(({ stack }) => isWithin(stacks, stack));
  const values = sum(
    own.flatMap((group) => testsOf(ruleOf(group))).map((test) => (test.kind === 'regex' ? test.size : 1)),
  );
  if (values > LIMIT.matchValues)
    return `groups whose matches have ${values} values together; the limit is ${LIMIT.matchValues}`;
  const size = sum(own.map((group) => sizeOf(group).characters));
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
  const own = { params: node.params, classes: node.classes };
  const sizes = [own, ...layering.below(node).map(({ values }) => values)].map(sizeOf);
  const values = sum(sizes.map((its) => its.values));
  if (values > LIMIT.answerValues)
    return `what gives ${node.certname} ${values} values; the limit is ${LIMIT.answerValues}`;
  const size = sum(sizes.map(({ characters }) => characters));
  return size > LIMIT.answerSize
    ? `what gives ${node.certname} values of ${size} characters; the limit is ${LIMIT.answerSize}`
    : undefined;
}
