import { LIMITS } from '../errors/limits.ts';
import type { Path } from '../errors/problem.ts';
import { fromParameter, VALUE_NOT_SHOWN } from '../errors/secret-names.ts';
import { clearSecretsIn, hasEncryptedPart, holdsClearSecret, mayHoldSecret } from '../values/clear-secrets.ts';
import { scalarsIn, valueAt, withValuesAt } from '../values/paths.ts';
import { isScalar, namedEntries, type Params, type Value } from '../values/value.ts';

// The secrets that a node, a role or a group has in clear text.

/** Any record or declaration, also one that is not checked yet. */
export interface WithValues {
  params?: Value;
  default_params?: Value;
  classes?: Value;
  match?: Value;
  not_secret?: string[];
}

/** Each parameter and class parameter, and the match as if it were one. `path` leads to it from the record. */
export function parametersOf(record: WithValues): { path: Path; value: Value }[] {
  const within = (path: Path, values: Value | undefined): { path: Path; value: Value }[] =>
    namedEntries(values).map(([name, value]) => ({ path: [...path, name], value }));
  return [
    ...within(['params'], record.params),
    ...within(['default_params'], record.default_params),
    ...namedEntries(record.classes).flatMap(([name, params]) => within(['classes', name], params)),
    ...(record.match ? [{ path: ['match'], value: record.match }] : []),
  ];
}

/** `path` starts at the name of a parameter. */
export function isListed(notSecret: string[] | undefined, path: Path): boolean {
  return path.some((step) => typeof step === 'string' && notSecret?.includes(step));
}

/** The paths from the record to the values that look like secrets, except those under a name in its `not_secret`. */
export function clearSecretsOf(record: WithValues): Path[] {
  const { params, default_params, classes, match } = record;
  if (!(mayHoldSecret(params) || mayHoldSecret(default_params) || mayHoldSecret(classes) || mayHoldSecret(match)))
    return [];
  return parametersOf(record).flatMap(({ path, value }) =>
    clearSecretsIn(value, path.slice(-1)).flatMap((within) =>
      isListed(record.not_secret, within) ? [] : [[...path.slice(0, -1), ...within]],
    ),
  );
}

/** Says whether tofu marks a field, such as `params.db_password`, as sensitive. */
export interface Marks {
  has: (field: string) => boolean;
}

/** tofu says only which parameter has something sensitive in it, so an encrypted part is taken to be that. */
export function sensitiveValuesOf(record: WithValues, marks: Marks | undefined): Path[] {
  return (marks ? parametersOf(record) : []).flatMap(({ path, value }) => {
    const scalars = marks?.has(path.join('.')) ? [...scalarsIn(value, path)] : [];
    if (scalars.some(([, its]) => hasEncryptedPart(String(its)))) return [];
    const isClear = ([within, its]: [Path, Value]): boolean =>
      its !== null && its !== '' && typeof its !== 'boolean' && !isListed(record.not_secret, fromParameter(within));
    return scalars.filter(isClear).map(([within]) => within);
  });
}

/** The marks that each stack's last apply through tofu had. */
export type MarksByStack = Map<string | null | undefined, Marks>;

export function storedSecretsOf(record: WithValues & { stack?: string | null }, marks: MarksByStack): Path[] {
  return [...clearSecretsOf(record), ...sensitiveValuesOf(record, marks.get(record.stack))];
}

/** What people write about a record. No lookup gives it. */
const REMARKS: Path[] = [['description'], ['placement', 'reason']];

/** Gives a record as a caller may see it. */
export type Shown = <Record extends object>(record: Record) => Record;

export const AS_STORED: Shown = (record) => record;

/** For a caller without a token. The same record always gives the same object. */
export function hidingSecrets(marks: MarksByStack): Shown {
  const known = new WeakMap<object, Value>();
  const hide = (record: Params): Value => {
    const remarks = REMARKS.filter((path) => holdsClearSecret(valueAt(record, path), []));
    return withValuesAt(record, [...storedSecretsOf(record, marks), ...remarks], () => VALUE_NOT_SHOWN);
  };
  return (record) => {
    const hidden = known.get(record) ?? hide(record as Params);
    if (hidden !== record) known.set(record, hidden);
    return hidden as typeof record;
  };
}

function hasKey(value: Value, name: string, depth = 0): boolean {
  if (isScalar(value) || depth > LIMITS.nesting) return false;
  if (Array.isArray(value)) return value.some((item) => hasKey(item, name, depth + 1));
  return namedEntries(value).some(([key, item]) => key === name || hasKey(item, name, depth + 1));
}

/** The field `not_secret` with those of the names that the record has, so that a longer list changes no other record. */
export function notSecretOf(record: WithValues, names: string[] | null | undefined): Pick<WithValues, 'not_secret'> {
  if (!names?.length) return {};
  const parameters = parametersOf(record);
  const used = [...new Set(names)].filter((name) =>
    parameters.some(({ path, value }) => path.at(-1) === name || hasKey(value, name)),
  );
  return used.length > 0 ? { not_secret: used.sort() } : {};
}

/** A record with the API's fields, to which an inventory, an estate or a stack adds its own list. */
export function withNotSecret<Given extends object>(given: Given, names: readonly string[] | null | undefined): Given {
  const own = (given as { not_secret?: unknown }).not_secret ?? [];
  return names?.length && Array.isArray(own) ? { ...given, not_secret: [...own, ...names] } : given;
}
