import type { Problem } from '../../core/errors/problem.ts';
import { Problems } from '../../core/errors/problem.ts';
import type { Node } from '../../core/model/records.ts';
import { checkEnvironment, checkNode, checkRole } from '../../core/validate/records.ts';
import { listNodes } from '../store/nodes.ts';
import { listRecords } from '../store/records.ts';
import type { Db } from '../store/tables.ts';

/** Stored rows that a write would refuse. They come from an adopted database or from psql, and are served all the same. */
export async function nonconformingRows(tx: Db): Promise<Problem[]> {
  const problems = new Problems();
  for (const environment of await listRecords(tx, 'environment'))
    checkEnvironment(environment, ['environments', environment.name], problems);
  for (const role of await listRecords(tx, 'role')) checkRole(role, ['roles', role.name], problems);
  for (let after: string | undefined = ''; after !== undefined; ) {
    const page: Node[] = await listNodes(tx, { after, limit: 1000 });
    for (const node of page)
      checkNode({ ...node, environment: node.placement.environment }, ['nodes', node.certname], problems);
    after = page.at(-1)?.certname;
  }
  return problems.errors;
}
