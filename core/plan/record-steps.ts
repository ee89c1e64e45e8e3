import {
  type DeclaredEnvironment,
  type DeclaredGroup,
  type DeclaredNode,
  type DeclaredSet,
  onlyNamed,
  toGroup,
  toNode,
} from '../model/declarations.ts';
import { afterApply } from '../model/placement.ts';
import { DEFINITION_KINDS, KINDS, type Kind, nameOf, type Records, sameRecord } from '../model/records.ts';
import { definitionsUsedBy, type StoredRecords, toDefinition } from './reconcile.ts';
import { onlySteps, type Step, type Steps } from './steps.ts';

// The steps of writes to single records. Unlike an apply, they touch nothing else that a stack owns.

export type Declaration = DeclaredNode | DeclaredGroup | DeclaredEnvironment;

export interface RecordWrite {
  /** The name of a record to delete. */
  deleted?: string;
  /** Set if that is a role or environment that is in use, which then only loses its definition. */
  isInUse?: boolean;
  declared?: Declaration;
  stack: string | null;
}

export function recordOf(
  kind: Kind,
  declared: Declaration,
  stack: string | null,
  before?: Records[Kind],
): Records[Kind] {
  if (kind === 'group') return toGroup(declared as DeclaredGroup, stack);
  if (kind !== 'node') return toDefinition(kind, declared as DeclaredEnvironment, stack);
  const node = declared as DeclaredNode;
  return toNode(node, stack, afterApply((before as Records['node'] | undefined)?.placement, node.environment));
}

export function asSet(kind: Kind, declarations: Declaration[]): DeclaredSet {
  return { nodes: [], [KINDS[kind].section]: declarations };
}

/** As an apply does, they create each role and environment that a record uses. */
export function recordSteps(kind: Kind, writes: RecordWrite[], stored: StoredRecords): Steps {
  const own = writes.flatMap(({ deleted, isInUse, declared, stack }): Step<Records[Kind]>[] => {
    const gone = deleted === undefined ? undefined : stored[kind].get(deleted);
    const before = declared && stored[kind].get(nameOf(declared));
    const cleared = gone && isInUse ? recordOf(kind, onlyNamed(nameOf(gone)), null) : undefined;
    const steps = [
      { before: gone, after: cleared },
      { before, after: declared && recordOf(kind, declared, stack, before) },
    ];
    return steps.filter((step) => (step.after ? !sameRecord(step.before, step.after) : step.before));
  });
  const steps = onlySteps({ [kind]: own });
  const declared = asSet(
    kind,
    writes.flatMap((write) => write.declared ?? []),
  );
  for (const used of DEFINITION_KINDS) {
    for (const name of new Set(definitionsUsedBy(declared, used))) {
      if (!stored[used].has(name)) steps[used].push({ after: toDefinition(used as 'role', onlyNamed(name), null) });
    }
  }
  return steps;
}
