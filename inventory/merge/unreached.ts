import type { Path } from '../../core/errors/problem.ts';
import { INCLUDED } from '../../core/model/field-changes.ts';
import { sameValue } from '../../core/values/compare.ts';
import { groupBy } from '../../core/values/group-by.ts';
import type { Value } from '../../core/values/value.ts';
import { answerOf, type Layers } from './answers.ts';
import { classesOf, type Declarations, type Host, keysOf, orderOf, sameHost, sameOrder } from './hosts.ts';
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

/** The classes and class parameters of the source that the user has moved from some node to a role or a group. */
function movedFields({ base, file }: MergeInput, layers: Layers): Set<string> {
  const moved = new Set<string>();
  for (const [certname, declared] of file.hosts) {
    const imported = base.get(certname);
    if (!imported || sameValue(classesOf(imported), classesOf(declared))) continue;
    const own = fieldsOf(declared);
    const served = fieldsOf(answerOf(certname, declared, file, layers));
    for (const key of fieldsOf({ ...imported, params: new Map() }).keys())
      if (served.has(key) && !own.has(key)) moved.add(key);
  }
  return moved;
}

function isWithin(field: Path, { field: outer }: Conflict): boolean {
  return (outer.join() === 'role' && field[0] === 'classes') || outer.every((step, index) => step === field[index]);
}

/** What a host gets from each side and from the merged file. A new host has only `source` and `after`. */
type Answers = { base?: Host; source: Host; before?: Host; after: Host };

function unreachedOfHost(certname: string, answers: Answers, moved: Set<string>): Conflict[] {
  const [base, source, before, after] = [answers.base, answers.source, answers.before, answers.after].map(
    (host): Fields => (host ? fieldsOf(host) : new Map()),
  ) as [Fields, Fields, Fields, Fields];
  const isDue = (key: string): boolean =>
    !sameValue(base.get(key), source.get(key)) || sameValue(base.get(key), before.get(key));
  const keys = [...new Set([...keysOf(base, source), ...[...after.keys()].filter((key) => moved.has(key))])];
  return keys
    .filter((key) => isDue(key) && !sameValue(after.get(key), source.get(key)))
    .map((key) => ({
      certname,
      field: JSON.parse(key),
      base: base.get(key),
      file: after.get(key),
      source: source.get(key),
    }));
}

function unreachedOrder(certname: string, { base, source, before, after }: Answers): Conflict[] {
  const isDue = !base || !before || sameOrder(base, before);
  if (!isDue || sameOrder(source, after)) return [];
  return [{ certname, field: ['classes'], base: base && orderOf(base), file: orderOf(after), source: orderOf(source) }];
}

/**
 * The fields in which a host would not get what the source gives it, although the source has changed the field or the
 * user has not. `kept` are the conflicts that the file has won.
 */
export function unreachedFields(input: MergeInput, merged: Declarations, layers: Layers, kept: Conflict[]): Conflict[] {
  const moved = movedFields(input, layers);
  const keptOf = groupBy(kept, ({ certname }) => certname);
  return [...merged.hosts].flatMap(([certname, host]) => {
    const [base, source, declared] = [input.base, input.source, input.file.hosts].map((its) => its.get(certname));
    if (!source || sameHost(base, source) || (declared && !base)) return [];
    const answers = {
      base: declared && base,
      source,
      before: declared && answerOf(certname, declared, input.file, layers),
      after: answerOf(certname, host, merged, layers),
    };
    return [...unreachedOfHost(certname, answers, moved), ...unreachedOrder(certname, answers)].filter(
      ({ field }) => !keptOf.get(certname)?.some((conflict) => isWithin(field, conflict)),
    );
  });
}
