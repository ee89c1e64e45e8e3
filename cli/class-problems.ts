import { certainLayering } from '../core/classify/declared.ts';
import { resolve } from '../core/classify/resolve.ts';
import type { Path, Problem } from '../core/errors/problem.ts';
import { admittedNode, requiredPatterns, ruleOf } from '../core/match/groups.ts';
import { orderedClasses } from '../core/model/class-order.ts';
import { type DeclaredSet, toNode } from '../core/model/declarations.ts';
import { imposedEnvironment, statusOf } from '../core/model/placement.ts';
import type { Node } from '../core/model/records.ts';
import { counted } from '../core/text/display.ts';
import type { ClassFinder } from '../gate/class-finder.ts';

/** One problem for each class and reason, at the first node that has it. */
export async function classProblems(
  declared: DeclaredSet,
  finder: ClassFinder,
): Promise<Record<'missing' | 'unchecked', Problem[]>> {
  const found = new Map<string, { kind: 'missing' | 'unchecked'; path: Problem['path']; count: number }>();
  const checked = new Set<string>();
  const layering = certainLayering(declared);
  const check = async (node: Node, at: Path): Promise<void> => {
    const { role, placement, verbatim } = node;
    const { classes } = resolve(node, layering.below(node));
    for (const name of orderedClasses(role, [...classes.keys()])) {
      checked.add(name);
      const verdict = await finder.check(imposedEnvironment(placement, verbatim), name);
      if (verdict.kind === 'found') continue;
      const message = `class ${name} is ${verdict.kind} in ${statusOf(placement.environment)}: ${verdict.reason}`;
      const layer = classes.get(name)?.listed.layer;
      const giver =
        layer?.group === undefined ? (layer?.name === 'role' ? ['roles', String(role)] : at) : ['groups', layer.group];
      const path = name === role ? [...at, 'role'] : [...giver, 'classes', name];
      const first = found.get(message) ?? { kind: verdict.kind, path, count: 0 };
      found.set(message, { ...first, count: first.count + 1 });
    }
  };
  for (const node of declared.nodes) await check(toNode(node), ['nodes', node.certname]);
  // A pattern fits itself, so it can stand for the hosts that it admits.
  for (const group of layering.groups.all.filter(({ admit }) => admit)) {
    const [pattern = ''] = requiredPatterns(ruleOf(group), 'certname') ?? [];
    await check(admittedNode(group, pattern), ['groups', group.name, 'admit']);
  }
  // A role or group may also reach nodes of other stacks, whose environments are not known here.
  for (const section of ['roles', 'groups'] as const) {
    for (const record of declared[section] ?? []) {
      for (const name of Object.keys(record.classes).filter((its) => !checked.has(its))) {
        const verdict = await finder.check(undefined, name);
        if (verdict.kind === 'found') continue;
        const path = [section, record.name, 'classes', name];
        found.set(`class ${name} is ${verdict.kind}: ${verdict.reason}`, { kind: verdict.kind, path, count: 0 });
      }
    }
  }
  const of = (wanted: string): Problem[] =>
    [...found]
      .filter(([, { kind }]) => kind === wanted)
      .map(([message, { path, count }]) => ({
        path,
        message: count > 0 ? `${message} (${counted(count, 'node')})` : message,
      }));
  return { missing: of('missing'), unchecked: of('unchecked') };
}
