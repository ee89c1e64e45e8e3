import type { Layering } from '../../core/classify/layering.ts';
import { resolve, valuesOf } from '../../core/classify/resolve.ts';
import type { Path } from '../../core/errors/problem.ts';
import { NO_VALUES, toNode } from '../../core/model/declarations.ts';
import { INCLUDED } from '../../core/model/field-changes.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { Value } from '../../core/values/value.ts';
import { classesOf, type Declarations, effectiveHost, type Host, keysOf, sameHost } from './hosts.ts';
import type { Conflict, MergeInput } from './three-way.ts';

// The last check of a merge. A merge edits nodes, but a role or a group can still give a host what the source has taken
// away, or stop giving it what the source has kept.

/** By field as JSON, each parameter, class and class parameter. */
type Fields = Map<string, Value>;

function fieldsOf({ params, classes }: Pick<Host, 'params' | 'classes'>): Fields {
  const entries: [Path, Value][] = [
    ...Array.from(params, ([name, value]): [Path, Value] => [['params', name], value]),
    ...[...classes].flatMap(([name, its]): [Path, Value][] => [
      [['classes', name], INCLUDED],
      ...Array.from(its, ([key, value]): [Path, Value] => [['classes', name, key], value]),
    ]),
  ];
  return new Map(entries.map(([field, value]) => [JSON.stringify(field), value]));
}

export interface Layers {
  /** The file's roles and groups, for their classes. No merge changes those. */
  layering: Layering;
  stack: string;
}

function answerOf(certname: string, host: Host, declarations: Declarations, { layering, stack }: Layers): Fields {
  const { role, environment } = host;
  const values = { params: Object.fromEntries(host.params), classes: classesOf(host) };
  const node = toNode({ ...NO_VALUES, certname, role, environment, ...values }, stack);
  const classes = { ...(role !== null && { [role]: {} }), ...valuesOf(resolve(node, layering.below(node))).classes };
  return fieldsOf({
    params: effectiveHost(certname, host, declarations).params,
    classes: new Map(Object.entries(classes).map(([name, its]) => [name, new Map(Object.entries(its))])),
  });
}

function isWithin(field: Path, { field: outer }: Conflict): boolean {
  return (outer.join() === 'role' && field[0] === 'classes') || outer.every((step, index) => step === field[index]);
}

/**
 * The fields in which a host would not get what the source gives it, although the source has changed the field or the
 * user has not. `kept` are the conflicts that the file has won.
 */
export function unreachedFields(input: MergeInput, merged: Declarations, layers: Layers, kept: Conflict[]): Conflict[] {
  return [...merged.hosts].flatMap(([certname, host]) => {
    const [lastImported, offered, declared] = [input.base, input.source, input.file.hosts].map((its) =>
      its.get(certname),
    );
    if (!lastImported || !offered || !declared || sameHost(lastImported, offered)) return [];
    const before = answerOf(certname, declared, input.file, layers);
    const after = answerOf(certname, host, merged, layers);
    const base = fieldsOf(lastImported);
    const source = fieldsOf(offered);
    const isDue = (key: string): boolean =>
      !sameValue(base.get(key), source.get(key)) || sameValue(base.get(key), before.get(key));
    const settled = kept.filter((conflict) => conflict.certname === certname);
    return keysOf(base, source)
      .filter((key) => isDue(key) && !sameValue(after.get(key), source.get(key)))
      .map((key) => ({
        certname,
        field: JSON.parse(key),
        base: base.get(key),
        file: after.get(key),
        source: source.get(key),
      }))
      .filter(({ field }) => !settled.some((conflict) => isWithin(field, conflict)));
  });
}
