import type { Path, Problem } from '../errors/problem.ts';
import { fromParameter } from '../errors/secret-names.ts';
import { KINDS, nameOf, type RecordKind, type Records } from '../model/records.ts';
import { clearSecretsOf, isListed, parametersOf, SECRET_REMEDIES, type WithValues } from '../model/secrets.ts';
import { hasEncryptedPart } from '../values/clear-secrets.ts';
import { scalarsIn, valueAt } from '../values/paths.ts';
import type { Params, Value } from '../values/value.ts';
import { NOT_KNOWN_YET } from './outline.ts';
import type { SensitiveFields } from './sensitive.ts';

// Finds the secrets in clear text that a write would add to a record. Those that it has already may stay.

/** A secret is the same one if it stays in its parameter, since an item of a list may move. */
function keysOf(record: WithValues): Set<string> {
  return new Set(
    parametersOf(record).flatMap(({ path, value }) =>
      Array.from(scalarsIn(value, path), ([within, its]) => keyOf(within, its)),
    ),
  );
}

function keyOf(path: Path, value: Value | undefined): string {
  return JSON.stringify([path.slice(0, { match: 1, classes: 3 }[path[0] as string] ?? 2), String(value)]);
}

/** tofu says only which parameter has something sensitive in it, so an encrypted part is taken to be that. */
function sensitiveValuesOf(record: WithValues, sensitive: SensitiveFields): Path[] {
  return parametersOf(record).flatMap(({ path, value }) => {
    const scalars = sensitive.has(path.join('.')) ? [...scalarsIn(value, path)] : [];
    if (scalars.some(([, its]) => hasEncryptedPart(String(its)))) return [];
    const isClear = ([within, its]: [Path, Value]): boolean =>
      its !== null && its !== '' && typeof its !== 'boolean' && !isListed(record.not_secret, fromParameter(within));
    return scalars.filter(isClear).map(([within]) => within);
  });
}

/** `earlier` are the versions of the record whose values it may keep. */
export function newSecrets(
  kind: RecordKind,
  record: Records[RecordKind],
  earlier: WithValues[],
  sensitive?: SensitiveFields,
): Problem[] {
  const found = [
    ...clearSecretsOf(record).map((path) => ({ path, what: 'looks like a secret in clear text' })),
    ...(sensitive ? sensitiveValuesOf(record, sensitive) : []).map((path) => ({ path, what: 'is sensitive in tofu' })),
  ];
  if (found.length === 0) return [];
  const known = new Set(earlier.flatMap((its) => [...keysOf(its)]));
  return found.flatMap(({ path, what }) => {
    const value = valueAt(record as Params, path);
    if (value === NOT_KNOWN_YET || known.has(keyOf(path, value))) return [];
    known.add(keyOf(path, value));
    const message = `${what}, and anyone could look it up. ${SECRET_REMEDIES}`;
    return { path: [KINDS[kind].section, nameOf(record), ...path], message };
  });
}
