import type { Problem } from '../errors/problem.ts';
import { doubtProblems } from '../match/doubt-problems.ts';
import { doubtsOfWritten } from '../match/doubts.ts';
import { type Groups, readsField } from '../match/groups.ts';
import { type DeclaredRole, type DeclaredSet, defines, toGroup, toNode } from '../model/declarations.ts';
import { byName, type Group } from '../model/records.ts';
import { Layering } from './layering.ts';
import { ruleTies } from './rule-ties.ts';
import { TieFinder, TieReport } from './ties.ts';

// What a declared set gives its nodes, worked out without a server.

/** A role that the set only names is as `storedRoles` has it. */
export function declaredLayering(
  { roles = [] }: DeclaredSet,
  storedRoles: DeclaredRole[],
  groups: Group[] | Groups,
): Layering {
  return new Layering(byName([...storedRoles, ...roles.filter(defines)]), groups);
}

/** The layers that a valid set gives its nodes in `stack` or, without one, in every stack. */
export function certainLayering(declared: DeclaredSet, stack?: string): Layering {
  const groups = (declared.groups ?? []).map((group) => toGroup(group, stack));
  return declaredLayering(declared, [], stack ? groups : groups.filter((group) => !readsField(group, 'stack')));
}

/** The ties and the doubts within a valid set. The server also finds those with other stacks. */
export function declaredAmbiguities(declared: DeclaredSet, stack: string | undefined): Problem[] {
  if (!declared.groups?.length) return [];
  const layering = certainLayering(declared, stack);
  const finder = new TieFinder();
  const report = new TieReport();
  const nodes = declared.nodes.map((node) => toNode(node, stack));
  for (const node of nodes) report.add(node, finder.tiesOf(node, layering.below(node)));
  return [
    ...nodes.flatMap((node) => doubtProblems(node, doubtsOfWritten(node, layering.groups))),
    ...report.problems(),
    ...ruleTies(layering.groups.all),
  ];
}
