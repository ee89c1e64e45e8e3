import type { Path, Problem } from '../errors/problem.ts';
import { isAtSecret } from '../errors/secret-names.ts';
import { KINDS, nameOf, type RecordKind, type Records } from '../model/records.ts';
import { clearSecretsOf, parametersOf, sensitiveValuesOf, type WithValues } from '../model/secrets.ts';
import { quote } from '../text/display.ts';
import { scalarsIn, valueAt } from '../values/paths.ts';
import { secretsInText } from '../values/text-secrets.ts';
import type { Params, Value } from '../values/value.ts';
import { NOT_KNOWN_YET } from './outline.ts';
import type { SensitiveFields } from './sensitive.ts';

// Finds the secrets in clear text that a write would add to a record. Those that it has already may stay.

/** A secret is the same one if it stays in its parameter, since an item of a list may move. */
function keysOf(record: WithValues): Set<string> {
  return new Set(
    parametersOf(record).flatMap(({ path, value }) =>
      [...scalarsIn(value, path)].flatMap(([within, its]) => [keyOf(within, its), ...secretsOfText(within, its)]),
    ),
  );
}

function keyOf(path: Path, value: Value | undefined): string {
  return JSON.stringify([path.slice(0, { match: 1, classes: 3 }[path[0] as string] ?? 2), String(value)]);
}

/** A text may change around the secrets in it. */
function secretsOfText(path: Path, value: Value | undefined): string[] {
  if (typeof value !== 'string' || isAtSecret(path)) return [];
  return Array.from(secretsInText(value), ({ text }) => keyOf(path, text));
}

function remediesAt(path: Path): string {
  const name = path.findLast((step) => typeof step === 'string');
  return (
    `Encrypt it with eyaml, and read it with encapi::unseal; or, if it is no secret, list the name ${quote(String(name))} ` +
    'under not_secret; or require tokens, with ENCAPI_REQUIRE_READ_TOKEN=true on the server'
  );
}

/** `earlier` are the versions of the record whose values it may keep. `advice` goes before the remedies. */
export function newSecrets(
  kind: RecordKind,
  record: Records[RecordKind],
  earlier: WithValues[],
  sensitive?: SensitiveFields,
  advice = '',
): Problem[] {
  const found = [
    ...clearSecretsOf(record).map((path) => ({ path, isMarked: false })),
    ...sensitiveValuesOf(record, sensitive).map((path) => ({ path, isMarked: true })),
  ];
  if (found.length === 0) return [];
  const known = new Set(earlier.flatMap((its) => [...keysOf(its)]));
  return found.flatMap(({ path, isMarked }) => {
    const value = valueAt(record as Params, path);
    if (value === NOT_KNOWN_YET || known.has(keyOf(path, value))) return [];
    const inText = isMarked ? [] : secretsOfText(path, value);
    if (inText.length > 0 && inText.every((key) => known.has(key))) return [];
    known.add(keyOf(path, value));
    const what = isMarked ? 'is sensitive in tofu' : 'looks like a secret in clear text';
    const message = `${what}, and anyone could look it up. ${advice}${remediesAt(path)}`;
    return { path: [KINDS[kind].section, nameOf(record), ...path], message };
  });
}
