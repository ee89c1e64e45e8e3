import { definitionView, exportedGroup, exportedNode } from '../../core/codec/views.ts';
import type { DefinitionKind } from '../../core/model/records.ts';
import type { Shown } from '../../core/model/secrets.ts';
import type { DesiredNode, DesiredRole, Exported } from '../../core/schemas/stacks.ts';
import { jsonWithList } from '../json/stream.ts';
import { eachNode, nodeUsage } from '../store/nodes.ts';
import { listRecords } from '../store/records.ts';
import type { Db } from '../store/tables.ts';

async function* declarations(tx: Db, stack: string | undefined, shown: Shown): AsyncGenerator<DesiredNode> {
  for await (const node of eachNode(tx, { stack })) yield exportedNode(shown(node));
}

/** The desired set that would change nothing, of one stack or of all, as pieces of JSON. */
export async function exportJson(tx: Db, stack: string | undefined, shown: Shown): Promise<AsyncIterable<string>> {
  const usage = await nodeUsage(tx, { stack });
  const groups = (await listRecords(tx, 'group')).filter((group) => stack === undefined || group.stack === stack);
  const section = async (kind: DefinitionKind): Promise<DesiredRole[]> => {
    const used = new Set([...usage.map((row) => row[kind]), ...groups.map(({ admit }) => admit?.[kind])]);
    return (await listRecords(tx, kind)).flatMap((record) => {
      if (stack === undefined || record.stack === stack) return definitionView(shown(record));
      return used.has(record.name) ? { name: record.name } : [];
    });
  };
  const exported: Exported = {
    stacks: [...new Set([...usage, ...groups].flatMap((row) => row.stack ?? []))].sort(),
    environments: await section('environment'),
    roles: await section('role'),
    groups: groups.length > 0 ? groups.map(shown).map(exportedGroup) : undefined,
    nodes: [],
  };
  return jsonWithList(exported, 'nodes', declarations(tx, stack, shown));
}
