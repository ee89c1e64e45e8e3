import type { Problem, Warning } from '../errors/problem.ts';
import { readsField } from '../match/groups.ts';
import { Subject } from '../match/subject.ts';
import type { Group } from '../model/records.ts';
import type { DesiredNode, DesiredRole, DesiredSet } from '../schemas/stacks.ts';
import { defines, toGroup } from '../schemas/stacks.ts';
import { UNSENT_BY_DEFAULT } from '../validate/records.ts';
import { type Classification, classesWithSharedParameters, classify } from './classification.ts';
import { Layering } from './layering.ts';
import { declaredToResolve, type Layer } from './resolve.ts';
import { TieFinder, TieReport } from './ties.ts';

// What a desired set gives its nodes, worked out without a server.

/** A role that the set only names is as the server holds it. */
export function declaredLayering(
  { roles }: Pick<DesiredSet, 'roles'>,
  storedRoles: DesiredRole[],
  groups: Group[],
): Layering {
  const all = [...storedRoles, ...(roles ?? []).filter(defines)];
  return new Layering(new Map(all.map((role) => [role.name, role])), groups);
}

export function classifyDeclared(node: DesiredNode, stack: string | null, layering: Layering): Classification {
  return classify(declaredToResolve(node), layering.below(new Subject(node, stack)));
}

/** Gives what each node of a set gets where there is no other stack. */
export function declaredClassifier(desired: DesiredSet): (node: DesiredNode) => Classification {
  const layering = certainLayering(desired);
  return (node) => classifyDeclared(node, null, layering);
}

/** The layers that a valid set gives its nodes whichever stack it is applied to. */
export function certainLayering(desired: DesiredSet): Layering {
  const groups = (desired.groups ?? []).map((group) => toGroup(group, null));
  return declaredLayering(
    desired,
    [],
    groups.filter((group) => !readsField(group, 'stack')),
  );
}

/** The ties within a valid set. The server also finds those with other stacks. */
export function declaredTies(desired: DesiredSet): Problem[] {
  if (!desired.groups?.length) return [];
  const [layering, finder, report] = [certainLayering(desired), new TieFinder(), new TieReport()];
  for (const node of desired.nodes) report.add(node, finder.tiesOf(node, layering.below(new Subject(node, null))));
  return report.problems();
}

/** Validation sees a node alone, and so also warns of class parameters that are sent with those of its role or groups. */
export function withoutSentParameters(
  warnings: Warning[],
  layersOf: (certname: string) => Layer[] | undefined,
): Warning[] {
  return warnings.filter(({ path: [, certname, , name], message }) => {
    const layers = message === UNSENT_BY_DEFAULT ? layersOf(String(certname)) : undefined;
    return !layers || !classesWithSharedParameters(layers).includes(String(name));
  });
}
