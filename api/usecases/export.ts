import type { Environment } from '../../core/model/records.ts';
import type { DesiredNode, Exported } from '../../core/schemas/stacks.ts';
import { declaration, environmentView, groupDeclaration, roleView } from '../../core/schemas/views.ts';
import { jsonWithList } from '../json/stream.ts';
import { eachNode, nodeUsage } from '../store/nodes.ts';
import { listRecords } from '../store/records.ts';
import type { Db } from '../store/tables.ts';

async function* declarations(tx: Db, stack: string | undefined): AsyncGenerator<DesiredNode> {
  for await (const node of eachNode(tx, { stack })) yield declaration(node);
}

/** The desired set that would change nothing, of one stack or of all, as pieces of JSON. */
export async function exportJson(tx: Db, stack: string | undefined): Promise<AsyncIterable<string>> {
  const usage = await nodeUsage(tx, { stack });
  const groups = (await listRecords(tx, 'group')).filter((group) => stack === undefined || group.stack === stack);
  const section = <Record extends Environment, View>(
    records: Record[],
    field: 'role' | 'environment',
    view: (record: Record) => View,
  ): (View | { name: string })[] => {
    const used = new Set([...usage.map((row) => row[field]), ...groups.map(({ admit }) => admit?.[field])]);
    if (stack === undefined) return records.map(view);
    return records.flatMap((record): (View | { name: string })[] => {
      if (record.stack === stack) return [view(record)];
      return used.has(record.name) ? [{ name: record.name }] : [];
    });
  };
  const exported: Exported = {
    stacks: [...new Set([...usage, ...groups].flatMap((row) => row.stack ?? []))].sort(),
    environments: section(await listRecords(tx, 'environment'), 'environment', environmentView),
    roles: section(await listRecords(tx, 'role'), 'role', roleView),
    groups: groups.length > 0 ? groups.map(groupDeclaration) : undefined,
    nodes: [],
  };
  return jsonWithList(exported, 'nodes', declarations(tx, stack));
}
