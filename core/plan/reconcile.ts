import type { Problem } from '../errors/problem.ts';
import {
  type DeclaredEnvironment,
  type DeclaredGroup,
  type DeclaredNode,
  type DeclaredRole,
  type DeclaredSet,
  defines,
  onlyNamed,
  toGroup,
  toNode,
} from '../model/declarations.ts';
import { afterApply, statusOf } from '../model/placement.ts';
import type { DefinitionKind, Kind, Node, OwnedKind, Records } from '../model/records.ts';
import { byName, KINDS, nameOf, sameRecord } from '../model/records.ts';
import { keyOf } from '../model/resources.ts';
import { quote } from '../text/display.ts';
import { sameValue } from '../values/compare.ts';
import type { Value } from '../values/value.ts';
import { yamlValue } from '../values/yaml-writer.ts';
import { emptiedStackReason } from './emptied-stack.ts';
import { nameOfStep, type Step, type Steps } from './steps.ts';

/** What the server holds, by name. Of the nodes, at least the stack's own and those that it declares. */
export type StoredRecords = { [K in Kind]: Map<string, Records[K]> };

export interface Reconciliation {
  steps: Steps;
  unchanged: Node[];
  /** Records that belong to another stack. */
  conflicts: Problem[];
  /** Set when the stack would keep nothing of what it has. */
  emptying?: string;
}

/** What the server knows of the stack besides its records. */
export interface Claims {
  /** Whether the tofu state behind the apply holds the stack. */
  isHolder?: boolean;
  /** Gives another stack that declares this definition too, if there is one. */
  heirOf?: (key: string) => string | undefined;
  /** The name that the stack had before. Its records move to the new one. */
  former?: string;
  /** The keys of the records that were the stack's before the database was set back. It may take them again. */
  lost?: Set<string>;
}

/** The record that a listed role or environment stands for, with `stack` as its owner. */
export function toDefinition<K extends DefinitionKind>(
  kind: K,
  listed: DeclaredEnvironment,
  stack: string | null,
): Records[K] {
  const { name, description, default_params, classes, class_order, not_secret } = listed as DeclaredRole;
  return {
    name,
    description,
    stack,
    ...(kind === 'role' && { default_params, classes, class_order, ...(not_secret && { not_secret }) }),
  } as Records[K];
}

/** A text that is equal for equal definitions, whoever owns them. */
export function definitionKey(kind: DefinitionKind, definition: DeclaredEnvironment): string {
  return yamlValue([kind, toDefinition(kind, definition, null)]);
}

export function definitionsUsedBy({ nodes, groups = [] }: DeclaredSet, kind: DefinitionKind): string[] {
  const ofNodes = nodes.map(({ role, environment }) => (kind === 'role' ? role : statusOf(environment)));
  return [...ofNodes.filter((name) => name !== null), ...groups.flatMap(({ admit }) => admit?.[kind] ?? [])];
}

/**
 * Roles and environments are shared, so none is deleted here, and naming one changes nothing.
 * The first stack to define one owns the definition. Otherwise two stacks would undo each other for ever.
 * When the owner stops defining it, it passes to a stack that repeats it, or else is cleared.
 */
function reconcileDefinitions<K extends DefinitionKind>(
  kind: K,
  { stack, former, heirOf, lost }: Claims & { stack: string },
  declared: DeclaredSet,
  stored: Map<string, Records[K]>,
  conflicts: Problem[],
): Step<Records[K]>[] {
  const { section } = KINDS[kind];
  const listed = byName<DeclaredEnvironment>(declared[section] ?? []);
  const isOwn = (record: Records[K]): boolean => record.stack === stack || record.stack === former;
  const target = (name: string, before?: Records[K]): Records[K] => {
    const definition = listed.get(name);
    if (!definition || !defines(definition)) {
      if (before && !isOwn(before)) return before;
      const heir = before && heirOf?.(definitionKey(kind, before));
      return before && heir ? { ...before, stack: heir } : toDefinition(kind, onlyNamed(name), null);
    }
    const isTaken = before?.stack === definition.take_from || lost?.has(keyOf(kind, name));
    const owner = before?.stack && !isOwn(before) && !isTaken ? before.stack : stack;
    const after = toDefinition(kind, definition, owner);
    if (owner !== stack && !sameValue(before, after)) {
      const advice = `change it there, list only its name here, or take it over with take_from: ${owner}`;
      conflicts.push({ path: [section, name], message: `is defined differently by stack ${quote(owner)}; ${advice}` });
    }
    return after;
  };
  const owned = [...stored.values()].filter(isOwn).map(nameOf);
  return [...new Set([...listed.keys(), ...definitionsUsedBy(declared, kind), ...owned])]
    .map((name) => ({ before: stored.get(name), after: target(name, stored.get(name)) }))
    .filter(({ before, after }) => !sameValue(before, after));
}

/** Nodes and groups belong to one stack, which deletes those that it no longer declares. */
function reconcileOwned<K extends OwnedKind, Declared extends DeclaredNode | DeclaredGroup>(
  kind: K,
  { stack, former, lost }: Claims & { stack: string },
  declarations: Declared[],
  stored: Map<string, Records[K]>,
  toRecord: (declared: Declared, before: Records[K] | undefined) => Records[K],
): { steps: Step<Records[K]>[]; unchanged: Records[K][]; conflicts: Problem[] } {
  const steps: Step<Records[K]>[] = [];
  const unchanged: Records[K][] = [];
  const conflicts: Problem[] = [];
  for (const declared of declarations) {
    const before = stored.get(nameOf(declared));
    if (
      before?.stack &&
      ![stack, former, declared.take_from].includes(before.stack) &&
      !lost?.has(keyOf(kind, nameOf(declared)))
    ) {
      const advice = `remove it here, or take it over with take_from: ${before.stack}`;
      const message = `belongs to stack ${quote(before.stack)}; ${advice}`;
      conflicts.push({ path: [KINDS[kind].section, nameOf(declared)], message });
    }
    const after = toRecord(declared, before);
    if (sameRecord(before, after)) unchanged.push(after);
    else steps.push({ before, after });
  }
  const names = new Set(declarations.map(nameOf));
  for (const [name, before] of stored) if (before.stack === stack && !names.has(name)) steps.push({ before });
  return { steps, unchanged, conflicts };
}

/** What has to be written so that `stack` holds exactly `declared`. */
export function reconcile(
  stack: string,
  declared: DeclaredSet,
  stored: StoredRecords,
  known: Claims = {},
): Reconciliation {
  const claims = { ...known, stack };
  const nodes = reconcileOwned('node', claims, declared.nodes, stored.node, (its, before) =>
    toNode(its, stack, afterApply(before?.placement, its.environment)),
  );
  const groups = reconcileOwned('group', claims, declared.groups ?? [], stored.group, (its) => toGroup(its, stack));
  const conflicts = [...nodes.conflicts, ...groups.conflicts];
  const steps: Steps = {
    environment: reconcileDefinitions('environment', claims, declared, stored.environment, conflicts),
    role: reconcileDefinitions('role', claims, declared, stored.role, conflicts),
    group: groups.steps,
    node: nodes.steps,
  };
  const sizeOf = (kind: { unchanged: unknown[]; steps: Step<unknown>[] }): number =>
    kind.unchanged.length + kind.steps.filter(({ before }) => before).length;
  const emptying = emptiedStackReason(stack, { node: sizeOf(nodes), group: sizeOf(groups) }, steps, known.isHolder);
  return { steps, unchanged: nodes.unchanged, emptying, conflicts };
}

/** Roles whose defaults or classes change, and so change what their hosts get. */
export function rolesWithNewValues(steps: Steps): string[] {
  const valuesOf = ({ default_params, classes, class_order }: DeclaredRole = onlyNamed('')): Value => [
    default_params,
    classes,
    class_order,
  ];
  return steps.role.flatMap((step) => (sameValue(valuesOf(step.before), valuesOf(step.after)) ? [] : nameOfStep(step)));
}
