import { exportedGroup } from '../../core/codec/views.ts';
import { jsonList } from '../json/stream.ts';
import { desiredFromFeed, roleJsonFromFeed } from '../store/feed-rows.ts';
import type { LoadedRecords } from './loaded-records.ts';

/** A `Served`, as pieces of JSON. */
export function servedJson({ nodes, roles, groups }: LoadedRecords, stack: string): AsyncIterable<string> {
  const owned = [...nodes.values()].filter((node) => node.stack === stack);
  function* desiredNodes(): Generator<object> {
    for (const node of owned) yield desiredFromFeed(node);
  }
  const rolesJson = Array.from(roles, ([name, { row }]) => roleJsonFromFeed(name, row)).join(',');
  const groupsJson = JSON.stringify(groups.all.filter((group) => group.stack === stack).map(exportedGroup));
  return jsonList(desiredNodes(), `{"roles":[${rolesJson}],"groups":${groupsJson},"nodes":`, '}\n');
}
