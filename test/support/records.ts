import fc from 'fast-check';
import { classify } from '../../core/classify/classification.ts';
import { certainLayering } from '../../core/classify/declared.ts';
import { resolverLayer, roleLayer } from '../../core/classify/layering.ts';
import { decodeNode, decodeSet } from '../../core/codec/records.ts';
import { Groups } from '../../core/match/groups.ts';
import { toNode } from '../../core/model/declarations.ts';
import { afterMove } from '../../core/model/placement.ts';
import { byKind, KIND_NAMES, nameOf } from '../../core/model/records.ts';
import { effectOf } from '../../core/plan/effect.ts';
import { reconcile } from '../../core/plan/reconcile.ts';
import { transitionOf } from '../../core/plan/transition.ts';
import { someClasses, someEnvironment, someGroups, someNodes, someOrder, someParams, someRole } from './arbitraries.ts';

// Stored records as plain maps, for the tests of the core.

export const NOTHING_STORED = byKind(() => new Map());

export function declared(certname, fields = {}) {
  return { certname, role: 'roles::web', environment: 'production', ...fields };
}

/** The layers under a node that is in no group. */
export function layersBelow(default_params, resolved) {
  return [resolverLayer(resolved), roleLayer({ default_params, classes: {} })];
}

/** The record of a node that has these fields in the API. `override` is the environment that it is held in. */
export function storedNode({ override, stack, ...fields } = {}) {
  const node = toNode(decodeNode(declared('a', fields)), stack);
  return override ? { ...node, placement: afterMove(node.placement, override, '2027-01-01T00:00:00Z') } : node;
}

/** Gives what each node of a declared set gets where there is no other stack. */
export function declaredClassifier(set) {
  const layering = certainLayering(set);
  return (node) => classify(toNode(node), layering.below(toNode(node)));
}

/** `reconcile` for a set as the API takes it. */
export function reconciled(stack, desired, stored) {
  return reconcile(stack, decodeSet(desired), stored);
}

/** The effect of steps on all that is stored, and on these hosts that are not listed. */
export function effectOfSteps(stored, steps, admitted = []) {
  const shared = { roles: stored.role, groups: new Groups(stored.group.values()) };
  return effectOf(transitionOf(shared, steps, [...stored.node.values()], admitted));
}

export function afterSteps(stored, steps) {
  const result = byKind((kind) => new Map(stored[kind]));
  for (const kind of KIND_NAMES) {
    for (const { before, after } of steps[kind]) {
      if (after) result[kind].set(nameOf(after), after);
      else result[kind].delete(nameOf(before));
    }
  }
  return result;
}

/** As on the server, an apply with a conflict changes nothing. */
export function applied(stored, stack, desired) {
  const { steps, conflicts } = reconciled(stack, desired, stored);
  return conflicts.length > 0 ? stored : afterSteps(stored, steps);
}

export function withOverride(stored, certname, environment, until = '2027-01-01T00:00:00Z') {
  const before = stored.node.get(certname);
  if (!before || [before.placement.environment ?? 'testing', before.placement.previous].includes(environment))
    return stored;
  const after = { ...before, placement: afterMove(before.placement, environment, until) };
  return { ...stored, node: new Map(stored.node).set(certname, after) };
}

export const someStack = fc.constantFrom('one', 'two');

function definitions(name, fields) {
  const definition = fc.record({ name, description: fc.constantFrom('', 'x'), ...fields }, { requiredKeys: ['name'] });
  return fc.uniqueArray(definition, { selector: (its) => its.name });
}

export const someDesiredSet = fc
  .tuple(
    fc.record(
      {
        nodes: someNodes,
        roles: definitions(someRole, { default_params: someParams, classes: someClasses, class_order: someOrder }),
        groups: someGroups,
        environments: definitions(someEnvironment),
      },
      { requiredKeys: ['nodes'], noNullPrototype: true },
    ),
    fc.option(someStack, { nil: undefined }),
  )
  .map(([desired, take_from]) => ({ ...desired, nodes: desired.nodes.map((node) => ({ ...node, take_from })) }));

/** What some applies of two stacks leave behind, with an override on the node `a`. */
export const someStored = fc
  .tuple(fc.array(fc.tuple(someStack, someDesiredSet), { maxLength: 4 }), someEnvironment)
  .map(([applies, environment]) =>
    withOverride(
      applies.reduce((stored, [stack, desired]) => applied(stored, stack, desired), NOTHING_STORED),
      'a',
      environment,
    ),
  );
