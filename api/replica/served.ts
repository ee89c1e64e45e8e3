import type { Layer } from '../../core/classify/resolve.ts';
import { servedView } from '../../core/classify/served.ts';
import type { Served } from '../../core/schemas/stacks.ts';
import { groupView } from '../../core/schemas/views.ts';
import { jsonList } from '../json/stream.ts';
import { BARE_ROLE, type LoadedRole } from './loaded-layers.ts';
import type { LoadedRecords } from './loaded-records.ts';

/**
 * A `Served`, as pieces of JSON. Groups and the classes of roles stand beside the nodes and are not merged into them,
 * because a stack of release 0.1.0 would take their values for a mismatch.
 */
export function servedJson(
  { nodes, roles, groups }: LoadedRecords,
  stack: string,
  merged: boolean,
): AsyncIterable<string> {
  const owned = [...nodes.values()].filter((node) => node.stack === stack);
  function* classifications(): Generator<Served['nodes'][number]> {
    for (const node of owned) {
      const defaults: Layer = {
        name: 'role',
        values: { params: merged ? roles.get(node.role)?.layer.values.params : {} },
      };
      yield servedView(node.toRecord(), node.classify([defaults]));
    }
  }
  const byRole = (jsonOf: (role: LoadedRole) => string | false | null): string => {
    const entries = [...roles].flatMap(([name, role]) =>
      jsonOf(role) ? `${JSON.stringify(name)}:${jsonOf(role)}` : [],
    );
    return `{${entries.join(',')}}`;
  };
  const optional = Object.entries({
    role_exact: byRole(({ exact }) => exact && JSON.stringify(exact)),
    role_classes: byRole(({ classes }) => classes !== BARE_ROLE.classes && classes),
    groups: JSON.stringify(groups.all.filter((group) => group.stack === stack).map(groupView)),
  }).flatMap(([field, json]) => (json === '{}' || json === '[]' ? [] : `"${field}":${json},`));
  return jsonList(
    classifications(),
    `{"role_defaults":${byRole(({ text }) => text)},${optional.join('')}"nodes":`,
    '}\n',
  );
}
