import { type Fault, Findings } from '../core/faults.ts';
import type { Node, Status } from '../core/model.ts';
import { checkNode, checkRole, checkStatus } from '../core/rules.ts';
import type { Exported } from '../core/schemas/stacks.ts';
import { declaration, roleView, statusView } from '../core/views.ts';
import { listNodes, listRecords } from './store/records.ts';
import type { Db } from './store/tables.ts';

/** The desired set that would change nothing: of one stack, or of the whole estate. */
export async function exportEstate(tx: Db, stack: string | undefined): Promise<Exported> {
  const nodes = await listNodes(tx, { stack });
  const declarations = nodes.map(declaration);
  const section = <Record extends Status, View>(
    records: Record[],
    field: 'role' | 'environment',
    view: (record: Record) => View,
  ): (View | { name: string })[] => {
    const used = new Set(declarations.map((node) => node[field]));
    if (stack === undefined) return records.map(view);
    return records.flatMap((record): (View | { name: string })[] => {
      if (record.stack === stack) return [view(record)];
      return used.has(record.name) ? [{ name: record.name }] : [];
    });
  };
  return {
    stacks: [...new Set(nodes.flatMap((node) => node.stack ?? []))].sort(),
    environments: section(await listRecords(tx, 'statuses'), 'environment', statusView),
    roles: section(await listRecords(tx, 'roles'), 'role', roleView),
    nodes: declarations,
  };
}

/** Stored rows that a write would refuse. They come from an adopted database or from psql, and are served all the same. */
export async function nonconformingRows(tx: Db): Promise<Fault[]> {
  const findings = new Findings();
  for (const status of await listRecords(tx, 'statuses')) checkStatus(status, ['environments', status.name], findings);
  for (const role of await listRecords(tx, 'roles')) checkRole(role, ['roles', role.name], findings);
  for (let after: string | undefined = ''; after !== undefined; ) {
    const page: Node[] = await listNodes(tx, { after, limit: 1000 });
    for (const node of page) checkNode(node, ['nodes', node.certname], findings);
    after = page.at(-1)?.certname;
  }
  return findings.errors;
}
