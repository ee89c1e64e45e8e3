import { exactFields } from '../core/codec/exact-text.ts';
import { groupBy } from '../core/values/group-by.ts';
import { compareText } from '../core/values/json.ts';
import { namedEntries, type Params, type Value } from '../core/values/value.ts';
import { yamlValue } from '../core/values/yaml-writer.ts';
import { NOT_SHOWN } from './plugin/values.ts';

// tofu knows a sensitive value by its path, and the provider cannot tell which values are. So a refresh puts no value at another
// path than the state has for it, where a plan would print it.

/** Splits values into those that any of `stated` names, `depth` maps down, and the rest. */
function split(values: Value | undefined, stated: Value[], depth: number): [named: Params, rest: Params] {
  const statedByName = groupBy(stated.flatMap(namedEntries), ([name]) => name);
  const named = new Map<string, Value>();
  const rest = new Map(namedEntries(values));
  for (const [name, value] of namedEntries(values)) {
    const inner = statedByName.get(name)?.map(([, its]) => its);
    if (!inner) continue;
    const [part, left] = depth > 1 ? split(value, inner, depth - 1) : [value];
    named.set(name, part);
    if (left) rest.set(name, left);
    else rest.delete(name);
  }
  return [Object.fromEntries(named), Object.fromEntries(rest)];
}

/** Takes the parameters that these texts have out of a decoded record, and gives the `exact` that then holds them. */
export function intoExact(record: Params, texts: string[]): { rest: Params; exact: string } {
  const stated = texts.map(exactFields);
  const rest = { ...record };
  const moved: Params = {};
  for (const field of new Set(stated.flatMap(Object.keys))) {
    const parts = stated.map((fields) => fields[field] ?? null);
    [moved[field], rest[field]] = split(record[field], parts, field === 'classes' ? 2 : 1);
  }
  return { rest, exact: yamlValue(moved, 'ruby') };
}

type Placed = { name: string; params: Value | undefined; place: string | number };

function placed(classes: Value | undefined): Placed[] {
  if (!Array.isArray(classes)) return namedEntries(classes).map(([name, params]) => ({ name, params, place: name }));
  return classes.map((item, place) => {
    const [name, params] = namedEntries(item)[0] ?? [String(item)];
    return { name, params, place };
  });
}

/** The classes of the server, without the values of any class that has had to leave its place in the state. */
export function classesInPlace(inState: Value | undefined, fresh: Value): Value {
  if (fresh === inState || ![inState, fresh].some(Array.isArray)) return fresh;
  const places = new Map(
    placed(inState).flatMap(({ name, params, place }) => (namedEntries(params).length > 0 ? [[name, place]] : [])),
  );
  if (places.size === 0) return fresh;
  const classes = Array.isArray(fresh) ? placed(fresh) : placed(fresh).sort((a, b) => compareText(a.name, b.name));
  return classes.map(({ name, params }, index) => {
    if (params === undefined) return name;
    const hasMoved = (places.get(name) ?? index) !== index;
    return { [name]: hasMoved ? Object.fromEntries(namedEntries(params).map(([key]) => [key, NOT_SHOWN])) : params };
  });
}
