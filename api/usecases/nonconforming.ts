import { Layering } from '../../core/classify/layering.ts';
import { ruleTies } from '../../core/classify/rule-ties.ts';
import { TieFinder, TieReport } from '../../core/classify/ties.ts';
import { type Problem, Problems } from '../../core/errors/problem.ts';
import { doubtProblems } from '../../core/match/doubt-problems.ts';
import { doubtsOfWritten } from '../../core/match/doubts.ts';
import { byName, DEFINITION_KINDS, type Node } from '../../core/model/records.ts';
import { storedStrandingProblem } from '../../core/model/stranding.ts';
import { checkAdmissionOrder } from '../../core/validate/admission-order.ts';
import { checkGroup } from '../../core/validate/groups.ts';
import { checkEnvironment, checkNode, checkRole } from '../../core/validate/records.ts';
import { readGroups } from '../store/groups.ts';
import { listNodes } from '../store/nodes.ts';
import { listRecords } from '../store/records.ts';
import type { Db } from '../store/tables.ts';

const PAGE = 200;

/**
 * Stored rows that a write would refuse. They come from an adopted database or from psql, and are served all the same.
 * `pause` runs between pages of nodes, and ends the check by giving false.
 */
export async function nonconformingRows(tx: Db, pause?: () => Promise<boolean>): Promise<Problem[]> {
  const problems = new Problems();
  const stored = {
    environment: byName(await listRecords(tx, 'environment')),
    role: byName(await listRecords(tx, 'role')),
  };
  for (const [name, environment] of stored.environment) checkEnvironment(environment, ['environments', name], problems);
  for (const [name, role] of stored.role) checkRole(role, ['roles', name], problems);
  const layering = new Layering(stored.role, await readGroups(tx));
  const finder = new TieFinder();
  const ties = new TieReport();
  checkAdmissionOrder(layering.groups.all, problems);
  for (const group of layering.groups.all) {
    checkGroup(group, ['groups', group.name], problems);
    for (const kind of DEFINITION_KINDS) {
      const name = group.admit?.[kind];
      if (name && !stored[kind].has(name)) problems.error(['groups', group.name, 'admit', kind], 'does not exist');
    }
  }
  for (let after: string | undefined = ''; after !== undefined; ) {
    const page: Node[] = await listNodes(tx, { after, limit: PAGE });
    for (const node of page) {
      checkNode({ ...node, environment: node.placement.environment }, ['nodes', node.certname], problems);
      problems.error(['nodes', node.certname, 'environment'], storedStrandingProblem(node));
      if (layering.groups.all.length > 0) ties.add(node, finder.tiesOf(node, layering.below(node)));
      for (const { path, message } of doubtProblems(node, doubtsOfWritten(node, layering.groups)))
        problems.error(path, message);
    }
    const goesOn = page.length === PAGE && (!pause || (await pause()));
    after = goesOn ? page.at(-1)?.certname : undefined;
  }
  return [...problems.errors, ...ties.problems(), ...ruleTies(layering.groups.all)];
}
