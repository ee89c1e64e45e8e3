import { type Layer, resolve, statedClassOrder, valuesOf } from '../classify/resolve.ts';
import { asSent, unsentParameters } from '../model/class-parameters.ts';
import {
  type AnyRecord,
  changedFields,
  type FieldChange,
  isOfParamsOrClasses,
  parameterOfField,
  UNSENT,
} from '../model/field-changes.ts';
import { declaredEnvironment } from '../model/placement.ts';
import { pick } from '../values/json.ts';
import { type LayerChange, type Side, sidesOf } from './comparison.ts';
import type { Effect, HostEffect } from './effect.ts';
import type { Step } from './steps.ts';

// The effect on one host in words: the fields that change, and the groups that it comes through.

/** What the host gets, leaving aside an override, which an apply does not change. */
function effective(side: Side | undefined): AnyRecord {
  if (!side) return undefined;
  const { node, layers } = side;
  const { role, placement, verbatim, send_class_params, enc_variables, strict_addresses, not_secret } = node;
  return {
    role,
    [placement.kind === 'override' ? 'returns_to' : 'environment']: declaredEnvironment(placement),
    ...valuesOf(resolve(asSent(node), layers)),
    class_order: statedClassOrder(node, layers),
    verbatim,
    send_class_params,
    enc_variables,
    strict_addresses,
    not_secret,
  };
}

/** The changes to class parameters that are kept back. Those that only start or stop being sent are not among them. */
function unsentChanges({ before, after }: Step<Side>): FieldChange[] {
  const names = [before, after].flatMap((side) => (side ? Object.keys(unsentParameters(side.node)) : []));
  if (names.length === 0) return [];
  const [was, is] = [before, after].map((side) => ({ classes: pick(side?.node.classes ?? {}, names) }));
  return changedFields(was, is)
    .filter(({ field }) => parameterOfField(field) !== undefined)
    .map((change) => ({ ...change, field: UNSENT + change.field }));
}

export function fieldsBetween(sides: Step<Side>): FieldChange[] {
  return [...changedFields(effective(sides.before), effective(sides.after)), ...unsentChanges(sides)];
}

export function fieldsOf({ comparisons }: Effect, { answered }: HostEffect): FieldChange[] {
  return fieldsBetween(sidesOf(answered, comparisons.layerChangeOf(answered)));
}

function isValue({ field }: FieldChange): boolean {
  return isOfParamsOrClasses(field) || field === 'class_order';
}

/** Joins the changes of a node's row, which has its stack and its override, with the values of the effect. */
export function withRowFields(ofRow: FieldChange[], ofEffect: FieldChange[]): FieldChange[] {
  const values = ofEffect.filter(isValue);
  // A new row does not know the role and the environment that the host was admitted with.
  const completed = ofRow.map((change) =>
    change.before !== undefined ? change : (ofEffect.find(({ field }) => field === change.field) ?? change),
  );
  return values.length > 0 ? [...completed.filter((change) => !isValue(change)), ...values] : completed;
}

function groupsOf(layers: Layer[]): string[] {
  return layers.flatMap(({ group }) => group ?? []).sort();
}

function named(verb: string, groups: string[]): string[] {
  return groups.length === 0 ? [] : [`${verb} ${groups.length === 1 ? 'group' : 'groups'} ${groups.join(', ')}`];
}

/** The groups that a host joins and leaves, such as "joins group sydney". */
export function groupMoves({ before, after }: LayerChange): string[] {
  const was = groupsOf(before);
  const is = groupsOf(after);
  const joined = is.filter((name) => !was.includes(name));
  const left = was.filter((name) => !is.includes(name));
  return [...named('joins', joined), ...named('leaves', left)];
}

/** The groups that change and that a host stays in, such as "through group sydney". */
export function changingGroups({ before, after }: LayerChange): string[] {
  const was = groupsOf(before);
  const changing = groupsOf(after.filter((layer) => !before.includes(layer))).filter((name) => was.includes(name));
  return named('through', changing);
}
