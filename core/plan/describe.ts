import { LIMITS } from '../errors/limits.ts';
import type { Warning } from '../errors/problem.ts';
import { groupedByKind } from '../errors/warnings.ts';
import { type AnyRecord, changedFields, type FieldChange } from '../model/field-changes.ts';
import { IMPACTS, isDangerous, NO_HOSTS } from '../model/impact.ts';
import { DEFINITION_KINDS, type Environment, KIND_NAMES, KINDS, type Node } from '../model/records.ts';
import type { Change, HostsByImpact, Plan } from '../schemas/stacks.ts';
import { groupBy } from '../values/group-by.ts';
import { type Effect, type HostEffect, isWritten } from './effect.ts';
import { changingGroups, fieldsOf, groupMoves } from './effect-fields.ts';
import { actionOf, nameOfStep, type Step, type Steps } from './steps.ts';

// A write as a reviewer wants to read it: by what Puppet will get.

/** The `kind` of the change of a host that is not listed. */
export const ADMITTED_HOST = 'admitted host';

export interface PlanInput {
  stack: string;
  /** The name that it had, if the write renames it. */
  former?: string;
  steps: Steps;
  effect: Effect;
  /** How many of the stack's nodes are not written. */
  unchanged: number;
  notes: string[];
  warnings: Warning[];
  brake?: string;
}

type HostAction = 'create' | 'update' | 'delete' | 'adopt' | 'reached';

function isListed({ listed }: HostEffect): boolean {
  return (listed.before ?? listed.after) !== undefined;
}

function hostAction(host: HostEffect): HostAction {
  const { before, after } = host.listed;
  if (!isWritten(host)) return host.impact === 'deleted' ? 'delete' : 'reached';
  return before && after && before.stack !== after.stack ? 'adopt' : actionOf(host.listed);
}

function definitionChange(kind: string, step: Step<Environment>): Change {
  const withoutOwner = (record?: Environment): AnyRecord => record && { ...record, stack: null };
  const fields = step.before
    ? changedFields(step.before, step.after)
    : changedFields(undefined, withoutOwner(step.after));
  return { kind, name: nameOfStep(step), action: actionOf(step), fields };
}

/** Each node repeats the defaults of its role, so the whole list can be far larger than the desired set. */
export function firstChanges(changes: Iterable<Change>, limit: number): Change[] {
  const listed: Change[] = [];
  let characters = 0;
  for (const change of changes) {
    characters += JSON.stringify(change).length;
    if (listed.length === limit || characters > LIMITS.planCharacters) break;
    listed.push(change);
  }
  return listed;
}

/** A value that moves between a node and its role or a group changes nothing for Puppet, but is still a write. */
function ownChanges({ before, after }: Step<Node>): FieldChange[] {
  const values = (node?: Node): AnyRecord =>
    node && { params: node.params, classes: node.classes, class_order: node.class_order, verbatim: node.verbatim };
  return changedFields(values(before), values(after)).map((change) => ({ ...change, field: `own ${change.field}` }));
}

function routeOf({ comparisons }: Effect, host: HostEffect, action: HostAction): string[] {
  if (host.uncertainty) return [host.uncertainty];
  if (action === 'create') return host.answered.before ? ['admitted until now'] : [];
  if (action === 'delete') return isListed(host) ? [] : ['gets no answer'];
  const change = comparisons.layerChangeOf(host.answered);
  // Some fields of a written node are its own, so no group that it stays in is named as their cause.
  if (action === 'reached') return [...groupMoves(change), ...changingGroups(change)];
  return action === 'update' ? groupMoves(change) : [];
}

/** With `briefCreates`, a host that had no answer before has no fields. */
export function hostChange(effect: Effect, host: HostEffect, briefCreates = false): Change {
  const { certname: name, listed, impact } = host;
  const action = hostAction(host);
  const fields =
    impact === 'deleted' || !host.answered.after || (impact === 'added' && briefCreates) ? [] : fieldsOf(effect, host);
  if (action === 'update' && fields.length === 0) fields.push(...ownChanges(listed));
  if (action === 'adopt')
    fields.unshift({
      field: 'stack',
      before: listed.before?.stack ?? undefined,
      after: listed.after?.stack ?? undefined,
    });
  const through = routeOf(effect, host, action).join('; ');
  return { kind: isListed(host) ? 'node' : ADMITTED_HOST, name, action, impact, fields, ...(through && { through }) };
}

const OTHER_ACTIONS: HostAction[] = ['adopt', 'update', 'create', 'reached'];

/** The hosts by how dangerous their impact is, and the harmless ones by what is written. */
export function mostDangerousFirst(hosts: HostEffect[]): HostEffect[] {
  const order = [...IMPACTS.slice(0, IMPACTS.indexOf('changed')), ...OTHER_ACTIONS];
  const ranked = groupBy(hosts, (host) => (order.includes(host.impact) ? host.impact : hostAction(host)));
  return order.flatMap((rank) => ranked.get(rank) ?? []);
}

/** Every change, the most dangerous first, because a list may be cut. */
export function* eachChange({ effect, steps }: PlanInput, briefCreates = false): Generator<Change> {
  const hosts = mostDangerousFirst(effect.hosts);
  const leads = (host: HostEffect): boolean => isDangerous(host.impact) && isWritten(host);
  for (const host of hosts) if (leads(host)) yield hostChange(effect, host);
  for (const kind of [...DEFINITION_KINDS, 'group'] as const) {
    for (const step of steps[kind]) yield definitionChange(kind, step);
  }
  for (const host of hosts) if (!leads(host)) yield hostChange(effect, host, briefCreates);
}

export function countByImpact({ hosts }: Effect): HostsByImpact {
  const counts = { ...NO_HOSTS };
  for (const { impact } of hosts) if (impact !== 'unchanged') counts[impact] = (counts[impact] ?? 0) + 1;
  return counts;
}

export function describePlan(input: PlanInput, listLimit: number): Plan {
  const { stack, steps, effect, unchanged, notes, warnings, brake } = input;
  // Warnings count only for records that are being written, or every plan would repeat them.
  const writtenNames = new Map<unknown, Set<string>>(
    KIND_NAMES.map((kind) => [KINDS[kind].section, new Set(warnings.length > 0 ? steps[kind].map(nameOfStep) : [])]),
  );
  const relevant = warnings.filter(({ path: [section, name] }) => writtenNames.get(section)?.has(String(name)));
  const counts = { create: 0, update: 0, delete: 0, adopt: 0, reached: 0, admitted: 0 };
  for (const host of effect.hosts) counts[isListed(host) ? hostAction(host) : 'admitted']++;
  const definitions = DEFINITION_KINDS.flatMap((kind) => steps[kind]).length;
  const changes = listLimit > 0 ? firstChanges(eachChange(input), listLimit) : [];
  return {
    stack,
    counts: {
      ...counts,
      admitted: counts.admitted || undefined,
      unchanged,
      definitions,
      groups: steps.group.length || undefined,
    },
    hosts: countByImpact(effect),
    changes,
    unlisted: definitions + steps.group.length + effect.hosts.length - changes.length,
    notes,
    warnings: groupedByKind(relevant).flatMap(([, ofKind]) => ofKind.slice(0, LIMITS.listedProblems)),
    brake,
  };
}
