import { LIMITS } from '../errors/limits.ts';
import type { Path } from '../errors/problem.ts';
import { hasSecretName } from '../errors/secret-names.ts';
import { isSecretFlag } from './settings.ts';
import { ENCRYPTED, isStandIn } from './stand-ins.ts';
import { hintsAtSecret, isSecretSetting, secretsInText } from './text-secrets.ts';
import { isScalar, namedEntries, OrderedHash, type Value } from './value.ts';

// Recognises a secret that is not encrypted, by its name or its form.

export const CLEAR_SECRET =
  'looks like a secret in clear text, which a server with open lookups refuses to add; encrypt it with eyaml, or list its name under not_secret';

export function hasEncryptedPart(text: string): boolean {
  return text.search(ENCRYPTED) >= 0;
}

export function isEncrypted(text: string): boolean {
  return text.replace(ENCRYPTED, '').trim() === '';
}

function isClearSecret(value: Value, path: Path): boolean {
  if (value === null || typeof value === 'boolean') return false;
  // A number under a plural, such as num_tokens, is a count.
  if (typeof value !== 'string') return hasSecretName(path) && !/s$/i.test(String(path.at(-1)));
  if (hasSecretName(path) && !hasEncryptedPart(value) && !isStandIn(value)) return true;
  const isHeader = /authorization$/i.test(String(path.at(-1)));
  return !secretsInText(isHeader ? `Authorization: ${value}` : value).next().done;
}

/** A list of arguments has a secret as the item after its flag. */
function isSecretArgument(previous: Value | undefined, item: Value): boolean {
  if (typeof previous !== 'string' || typeof item !== 'string' || item.startsWith('-')) return false;
  return isSecretFlag(previous) && isSecretSetting(previous, item);
}

/** A cheap test that rules out nearly every value. It looks at the keys and the texts, and keeps no paths. */
export function mayHoldSecret(value: Value | undefined, depth = 0): boolean {
  if (typeof value === 'string') return hintsAtSecret(value);
  if (value === undefined || isScalar(value)) return false;
  if (depth > LIMITS.nesting) return true;
  if (Array.isArray(value)) return value.some((item) => mayHoldSecret(item, depth + 1));
  if (value instanceof OrderedHash)
    return value.entries.some(([key, item]) => hintsAtSecret(String(key)) || mayHoldSecret(item, depth + 1));
  for (const key in value) if (hintsAtSecret(key) || mayHoldSecret(value[key], depth + 1)) return true;
  return false;
}

/** Returns the paths of the clear secrets in a value. They start at the parameter's name, as `path` must. */
export function clearSecretsIn(value: Value | undefined, path: Path): Path[] {
  if (value === undefined || path.length > LIMITS.nesting + 1) return [];
  if (isScalar(value)) return isClearSecret(value, path) ? [path] : [];
  const entries: [string | number, Value][] = Array.isArray(value) ? [...value.entries()] : namedEntries(value);
  // Kubernetes and others list variables as {name, value}.
  const [name, given] = ['name', 'value'].map((key) => entries.find(([step]) => step === key)?.[1]);
  const isNamedSecret = typeof name === 'string' && typeof given === 'string' && isClearSecret(given, [name]);
  return entries.flatMap(([step, item]) =>
    (typeof step === 'number' ? isSecretArgument(entries[step - 1]?.[1], item) : isNamedSecret && step === 'value')
      ? [[...path, step]]
      : clearSecretsIn(item, [...path, step]),
  );
}

export function holdsClearSecret(value: Value | undefined, path: Path): boolean {
  return clearSecretsIn(value, path).length > 0;
}
