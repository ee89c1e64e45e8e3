import { type Fault, Findings } from '../core/faults.ts';
import type { Node, Status } from '../core/model.ts';
import { checkNode, checkRole, checkStatus } from '../core/rules.ts';
import type { DesiredNode, Exported } from '../core/schemas/stacks.ts';
import { declaration, roleView, statusView } from '../core/views.ts';
import { jsonWithList } from './json-stream.ts';
import { eachNode, listNodes, listRecords, nodeUsage } from './store/records.ts';
import type { Db } from './store/tables.ts';

async function* declarations(tx: Db, stack: string | undefined): AsyncGenerator<DesiredNode> {
  for await (const node of eachNode(tx, { stack })) yield declaration(node);
}

/** The desired set that would change nothing, of one stack or of the whole estate, as pieces of JSON. */
export async function exportJson(tx: Db, stack: string | undefined): Promise<AsyncIterable<string>> {
  const usage = await nodeUsage(tx, { stack });
  const section = <Record extends Status, View>(
    records: Record[],
    field: 'role' | 'environment',
    view: (record: Record) => View,
  ): (View | { name: string })[] => {
    const used = new Set(usage.map((row) => row[field]));
    if (stack === undefined) return records.map(view);
    return records.flatMap((record): (View | { name: string })[] => {
      if (record.stack === stack) return [view(record)];
      return used.has(record.name) ? [{ name: record.name }] : [];
    });
  };
  const exported: Exported = {
    stacks: [...new Set(usage.flatMap((row) => row.stack ?? []))].sort(),
    environments: section(await listRecords(tx, 'statuses'), 'environment', statusView),
    roles: section(await listRecords(tx, 'roles'), 'role', roleView),
    nodes: [],
  };
  return jsonWithList(exported, 'nodes', declarations(tx, stack));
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
