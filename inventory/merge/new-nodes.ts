import { decodeNode } from '../../core/codec/records.ts';
import { fromWritten } from '../../core/codec/written.ts';
import type { DesiredNode } from '../../core/schemas/stacks.ts';
import { type Hash, isHash, namedEntries } from '../../core/values/value.ts';
import { withDefaults } from '../node-defaults.ts';
import { writtenNode } from './document.ts';
import { type Declarations, type Host, toHost } from './hosts.ts';
import type { MergeInput } from './three-way.ts';

/**
 * `after`, in which each new node also has the parameters and classes that the user added to the file's `defaults`.
 * Those that the source gives to some host are not added, so that the import is refused for a host that lacks them.
 */
export function withAddedDefaults(document: Hash, { file, source }: MergeInput, after: Declarations): Declarations {
  const defaults = new Map(namedEntries(document)).get('defaults');
  if (!isHash(defaults)) return after;
  const imported = (field: 'params' | 'classes'): Set<string> =>
    new Set([...source.values()].flatMap((host) => [...host[field].keys()]));
  const params = imported('params');
  const classes = imported('classes');
  const completed = (certname: string, host: Host): Host => {
    if (file.hosts.has(certname)) return host;
    const given = fromWritten(withDefaults(defaults, writtenNode(host)) as Hash);
    const read = toHost(decodeNode({ ...given, certname } as DesiredNode));
    return {
      ...host,
      params: new Map([...[...read.params].filter(([name]) => !params.has(name)), ...host.params]),
      classes: new Map([...read.classes].filter(([name]) => host.classes.has(name) || !classes.has(name))),
    };
  };
  return { ...after, hosts: new Map(Array.from(after.hosts, ([name, host]) => [name, completed(name, host)])) };
}
