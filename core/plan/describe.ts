import { LIMITS } from '../errors/limits.ts';
import type { Warning } from '../errors/problem.ts';
import { groupedByKind } from '../errors/warnings.ts';
import { ownClassNames } from '../model/class-order.ts';
import { type AnyRecord, changedFields } from '../model/field-changes.ts';
import { declaredEnvironment, statusOf } from '../model/placement.ts';
import { DEFINITION_KINDS, type Environment, KIND_NAMES, KINDS, type Node } from '../model/records.ts';
import type { Change, Plan } from '../schemas/stacks.ts';
import { counted } from '../text/display.ts';
import { sameValue } from '../values/compare.ts';
import type { Value } from '../values/value.ts';
import { isSentOtherwise } from './brake.ts';
import type { Effects } from './effects.ts';
import type { Reconciliation } from './reconcile.ts';
import { actionOf, nameOfStep, type Step } from './steps.ts';

// A reconciliation as a reviewer wants to read it: by what Puppet will get.

const MAX_NOTES = 50;

function nodeAction(step: Step<Node>): 'create' | 'update' | 'delete' | 'adopt' {
  return step.before && step.after && step.before.stack !== step.after.stack ? 'adopt' : actionOf(step);
}

function definitionChange(kind: string, step: Step<Environment>): Change {
  const withoutOwner = (record?: Environment): AnyRecord => record && { ...record, stack: null };
  const fields = step.before
    ? changedFields(step.before, step.after)
    : changedFields(undefined, withoutOwner(step.after));
  return { kind, name: nameOfStep(step), action: actionOf(step), fields };
}

function overrideNotes(nodes: Node[]): string[] {
  const notes = nodes.flatMap(({ certname, placement }) => {
    if (placement.kind !== 'override') return [];
    const until = placement.until ? ` until ${placement.until}` : '';
    const reason = placement.reason ? ` (${placement.reason})` : '';
    return `${certname} stays in ${placement.environment} by override${until}${reason}, and returns to ${statusOf(placement.previous)}`;
  });
  if (notes.length <= MAX_NOTES) return notes;
  return [...notes.slice(0, MAX_NOTES), `and ${counted(notes.length - MAX_NOTES, 'more override')}`];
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

export interface PlanInput {
  stack: string;
  reconciliation: Reconciliation;
  effects: Effects;
  warnings: Warning[];
  notes?: string[];
}

/** Whether a step changes the role, the environment or the classes of a node that stays. */
function isDangerous({ before, after }: Step<Node>): boolean {
  const traits = (node: Node): Value => [
    ownClassNames(node),
    [node.role, declaredEnvironment(node.placement), node.verbatim],
  ];
  return before !== undefined && after !== undefined && !sameValue(traits(before), traits(after));
}

function ownValues(node: Node | undefined): AnyRecord {
  return node && { params: node.params, classes: node.classes, class_order: node.class_order, verbatim: node.verbatim };
}

/** The changes of reached nodes. `ofClasses` picks those whose classes change or, if false, the others. */
export function* reachedChanges(effects: Effects, ofClasses?: boolean): Generator<Change> {
  for (const node of effects.reached) {
    const step = { before: node, after: node };
    if (ofClasses !== undefined && effects.changesClasses(step) !== ofClasses) continue;
    const fields = effects.fields(step);
    const through = effects.through(step);
    yield { kind: 'node', name: node.certname, action: 'reached', fields, through };
  }
}

/** Every change, the most dangerous first, because a list may be cut. With `briefCreates`, new nodes have no fields. */
export function* eachChange(input: PlanInput, briefCreates = false): Generator<Change> {
  const { stack, effects } = input;
  const { steps } = input.reconciliation;

  const nodeChange = (step: Step<Node>): Change => {
    const { before, after } = step;
    const action = nodeAction(step);
    const fields = action === 'delete' || (action === 'create' && briefCreates) ? [] : effects.fields(step);
    if (action === 'adopt') fields.unshift({ field: 'stack', before: before?.stack ?? undefined, after: stack });
    // A value that moves between the node and its role or a group changes nothing for Puppet, but is still a write.
    if (action === 'update' && fields.length === 0) {
      fields.push(
        ...changedFields(ownValues(before), ownValues(after)).map((change) => ({
          ...change,
          field: `own ${change.field}`,
        })),
      );
    }
    // Some of these fields are the node's own, so no group is named as their cause.
    const through = action === 'update' ? effects.moves(step) : undefined;
    return { kind: 'node', name: nameOfStep(step), action, fields, ...(through && { through }) };
  };

  const risks = steps.node.map((step) =>
    isDangerous(step) || isSentOtherwise(step) || effects.changesClasses(step) ? 'dangerous' : nodeAction(step),
  );
  function* nodeChanges(...wanted: typeof risks): Generator<Change> {
    for (const risk of wanted) {
      for (const [index, step] of steps.node.entries()) if (risks[index] === risk) yield nodeChange(step);
    }
  }
  yield* nodeChanges('delete', 'dangerous');
  for (const kind of [...DEFINITION_KINDS, 'group'] as const) {
    for (const step of steps[kind]) yield definitionChange(kind, step);
  }
  yield* reachedChanges(effects, true);
  yield* nodeChanges('adopt', 'update', 'create');
  yield* reachedChanges(effects, false);
}

export function describePlan(input: PlanInput, listLimit: number): Plan {
  const { stack, reconciliation, warnings } = input;
  const { steps } = reconciliation;
  // Warnings count only for records that are being written, or every plan would repeat them.
  const writtenNames = new Map<unknown, Set<string>>(
    KIND_NAMES.map((kind) => [KINDS[kind].section, new Set(steps[kind].map(nameOfStep))]),
  );
  const relevant = warnings.filter(({ path: [section, name] }) => writtenNames.get(section)?.has(String(name)));
  const counts = { create: 0, update: 0, delete: 0, adopt: 0 };
  for (const step of steps.node) counts[nodeAction(step)]++;
  const reached = input.effects.reached.length;
  const definitions = DEFINITION_KINDS.flatMap((kind) => steps[kind]).length;
  const changes = listLimit > 0 ? firstChanges(eachChange(input), listLimit) : [];
  const kept = [...reconciliation.unchanged, ...steps.node.flatMap(({ after }) => after ?? [])];
  return {
    stack,
    counts: {
      ...counts,
      reached,
      unchanged: reconciliation.unchanged.length,
      definitions,
      groups: steps.group.length || undefined,
    },
    changes,
    unlisted: definitions + steps.group.length + steps.node.length + reached - changes.length,
    notes: [...(input.notes ?? []), ...overrideNotes(kept)],
    warnings: groupedByKind(relevant).flatMap(([, ofKind]) => ofKind.slice(0, LIMITS.listedProblems)),
    brake: reconciliation.brake,
  };
}
