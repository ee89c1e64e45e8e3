import { withOnlyParameters } from '../classify/layering.ts';
import type { Layer } from '../classify/resolve.ts';
import { combinationOf } from '../classify/ties.ts';
import type { Node } from '../model/records.ts';
import { sameValue } from '../values/compare.ts';
import { isEmpty, own } from '../values/json.ts';
import { isPlain, type Params, type Value } from '../values/value.ts';
import { yamlValue } from '../values/yaml-writer.ts';
import type { Step } from './steps.ts';
import type { Transition } from './transition.ts';

// Cuts the two sides of a host down to what can differ, so that comparing them costs nothing for a large value that stays,
// and is done once for all hosts that change alike.

/** How the role and groups under a host change. */
export interface LayerChange {
  /** Equal for the hosts of one transition that have the same layers. */
  key: string;
  before: Layer[];
  after: Layer[];
  /** The parameters to which they give another value. */
  params: string[];
  touchesClasses: boolean;
}

export interface Side {
  node: Node;
  layers: Layer[];
}

function highestValue(layers: Layer[], name: string): Value | undefined {
  return layers.findLast(({ values }) => values.params && Object.hasOwn(values.params, name))?.values.params?.[name];
}

function layerChangeBetween(key: string, before: Layer[], after: Layer[]): LayerChange {
  const moving = [
    ...before.filter((layer) => !after.includes(layer)),
    ...after.filter((layer) => !before.includes(layer)),
  ];
  const names = new Set(moving.flatMap(({ values }) => Object.keys(values.params ?? {})));
  return {
    key,
    before,
    after,
    params: [...names].filter((name) => !sameValue(highestValue(before, name), highestValue(after, name))),
    touchesClasses: moving.some(({ values }) => !isEmpty(values.classes ?? {})),
  };
}

/** Both sides, with only those shared parameters that the host may get differently. */
export function sidesOf({ before, after }: Step<Node>, change: LayerChange): Step<Side> {
  const names = [...change.params, ...Object.keys(before?.params ?? {}), ...Object.keys(after?.params ?? {})];
  const side = (node: Node | undefined, layers: Layer[]): Side | undefined =>
    node && { node, layers: layers.map((layer) => withOnlyParameters(layer, names)) };
  return { before: side(before, change.before), after: side(after, change.after) };
}

/** A value stays where it may be compared with one that a layer or encapi gives on the other side. */
function placeholdersFor(params: Params, others: Params, differing: number): Params {
  const placeholder = ([name, value]: [string, Value]): [string, Value] => {
    const counterpart = own(others, name);
    if (counterpart === undefined || name.startsWith('enc_')) return [name, value];
    return [name, sameValue(value, counterpart) ? 0 : differing];
  };
  return Object.fromEntries(Object.entries(params).map(placeholder));
}

function withPlaceholders(node: Node, differing: number, other = node): Node {
  const sendsAlike = sameValue(node.send_class_params, other.send_class_params);
  const classes = Object.entries(node.classes).map(([name, params]) => [
    name,
    placeholdersFor(params, (sendsAlike && own(other.classes, name)) || {}, differing),
  ]);
  const params = placeholdersFor(node.params, other.params, differing);
  return { ...node, certname: '', stack: null, params, classes: Object.fromEntries(classes) };
}

/** The parameters of a verbatim node follow the shared ones, so their order depends on all of those. */
function mayReorder({ before, after }: Step<Node>): boolean {
  return before !== undefined && after !== undefined && before !== after && (before.verbatim || after.verbatim);
}

function withAllNames(change: LayerChange): LayerChange {
  return {
    ...change,
    params: [...change.before, ...change.after].flatMap(({ values }) => Object.keys(values.params ?? {})),
  };
}

function keyOf(node: Node | undefined): unknown {
  if (!node || isPlain(node)) return node;
  // YAML sorts the names, whose order counts for a verbatim node.
  return [yamlValue(node), [node.params, ...Object.values(node.classes)].map(Object.keys)];
}

/** For one transition. */
export class Comparisons {
  private readonly layerChanges = new Map<string, LayerChange>();

  private readonly afterWithoutFacts: Transition['after'];

  constructor(private readonly layerings: Pick<Transition, 'before' | 'after'>) {
    this.afterWithoutFacts = layerings.after.withoutFacts();
  }

  layerChangeOf(step: Step<Node>, layeringAfter = this.layerings.after): LayerChange {
    const before = step.before ? this.layerings.before.below(step.before) : [];
    const after = step.after ? layeringAfter.below(step.after) : [];
    const key = JSON.stringify([
      step.before && combinationOf(step.before.role, before),
      step.after && combinationOf(step.after.role, after),
    ]);
    const change = this.layerChanges.get(key) ?? layerChangeBetween(key, before, after);
    this.layerChanges.set(key, change);
    return change;
  }

  /**
   * Returns a function that runs `compare` once for all hosts that differ only in the values of their own parameters and class parameters.
   * `compare` sees placeholders for those, which are equal on both sides just where the values are. Unless a
   * `change` is given, a new node has no facts, since its host may send them at any time between a plan and its apply.
   */
  shared<Result>(compare: (sides: Step<Side>) => Result): (step: Step<Node>, change?: LayerChange) => Result {
    const results = new Map<string, Result>();
    return (step, change = this.layerChangeOf(step, step.before ? undefined : this.afterWithoutFacts)) => {
      const before = step.before && withPlaceholders(step.before, 1, step.after);
      const after = step.after && withPlaceholders(step.after, 2, step.before);
      const key = change.key + JSON.stringify([keyOf(before), keyOf(after)]);
      const result =
        results.get(key) ?? compare(sidesOf({ before, after }, mayReorder(step) ? withAllNames(change) : change));
      results.set(key, result);
      return result;
    };
  }
}
