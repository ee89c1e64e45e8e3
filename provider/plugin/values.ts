import { Decoder, Encoder, ExtData } from '@msgpack/msgpack';
import type { Path } from '../../core/errors/problem.ts';
import { LATE } from '../../core/model/tagged.ts';
import { sameValue } from '../../core/values/compare.ts';
import { isEmpty } from '../../core/values/json.ts';
import { isExactNumber, parseJsonWithNumbersAsText } from '../../core/values/numbers.ts';
import { integer, isHash, namedEntries, type Value } from '../../core/values/value.ts';

// tofu's values, which travel as MessagePack and mean something only together with their type. The provider passes them on as
// they came wherever it can, because tofu takes any other spelling of a value for a change.

export type Type =
  | 'string'
  | 'number'
  | 'bool'
  | 'dynamic'
  | ['list' | 'set' | 'map', Type]
  | ['tuple', Type[]]
  | ['object', Record<string, Type>];

/** A value as MessagePack has it. One of the type `dynamic` is a pair of its actual type, as JSON, and itself. */
export type Raw = unknown;
/** The attributes of a block, by name. */
export type Attributes = Record<string, Raw>;

export const UNKNOWN: Raw = new ExtData(0, new Uint8Array(1));

/** In a value for `fromValue`, it becomes null like an entry that does not fit. */
export const NOT_SHOWN = '(on the server, and not shown)';

const decoder = new Decoder({ useBigInt64: true });
const encoder = new Encoder({ useBigInt64: true, maxDepth: 1000 });

export function unpack(value: { msgpack?: Uint8Array } | undefined): Attributes | null {
  return value?.msgpack ? (decoder.decode(value.msgpack) as Attributes | null) : null;
}

export function pack(attributes: Attributes | null): { msgpack: Uint8Array } {
  return { msgpack: encoder.encode(attributes) };
}

export function isUnknown(raw: Raw): boolean {
  return raw instanceof ExtData;
}

function typeOfChild([kind, inner]: Exclude<Type, string>, key: string | number): Type {
  if (kind !== 'tuple' && kind !== 'object') return inner;
  return Object.hasOwn(inner, key) ? Reflect.get(inner, key) : 'dynamic';
}

function mapChildren<Result>(
  type: Exclude<Type, string>,
  raw: Raw,
  change: (type: Type, child: Raw) => Result,
): Result[] | Record<string, Result> {
  if (Array.isArray(raw)) return raw.map((child, index) => change(typeOfChild(type, index), child));
  return Object.fromEntries(
    Object.entries(raw as object).map(([key, child]) => [key, change(typeOfChild(type, key), child)]),
  );
}

function unwrapped(raw: Raw): [Type, Raw] {
  const [type, inner] = raw as [Uint8Array, Raw];
  return [JSON.parse(Buffer.from(type).toString()), inner];
}

function wrapped([type, raw]: [Type, Raw]): Raw {
  return raw === null && type === 'dynamic' ? null : [Buffer.from(JSON.stringify(type)), raw];
}

/** Infinity stands for a number that would be rounded, which `setOfResource` refuses. */
function numberOf(raw: number | bigint | string): Value {
  if (typeof raw === 'number') return Number.isInteger(raw) ? integer(BigInt(raw)) : raw;
  if (typeof raw === 'bigint' || /^-?\d+$/.test(raw)) return integer(BigInt(raw));
  return isExactNumber(raw) ? Number(raw) : Number.POSITIVE_INFINITY;
}

/** `LATE` stands for each unknown value. */
export function toValue(type: Type, raw: Raw): Value {
  if (raw === null || raw === undefined) return null;
  if (isUnknown(raw)) return LATE;
  if (type === 'dynamic') return toValue(...unwrapped(raw));
  if (type === 'number') return numberOf(raw as number);
  return typeof type === 'string' ? (raw as Value) : mapChildren(type, raw, toValue);
}

/** The paths of the attributes that are null and have a type, as optional ones do that were left out. A plain `null` has none. */
export function typedNulls(type: Type, raw: Raw): Path[] {
  if (raw === null || raw === undefined || isUnknown(raw)) return [];
  if (type === 'dynamic') return typedNulls(...unwrapped(raw));
  if (typeof type === 'string') return [];
  return Object.entries(raw).flatMap(([key, child]) => {
    const its = typeOfChild(type, key);
    if (child === null) return type[0] === 'object' && its !== 'dynamic' ? [[key]] : [];
    return typedNulls(its, child).map((path) => [Array.isArray(raw) ? Number(key) : key, ...path]);
  });
}

/**
 * It keeps as much of `earlier` as it can. A map stays a map, because tofu knows a sensitive value by its path, and would print
 * it from an object. An entry that does not fit the map's type becomes null, and `onUnfit` gets its path.
 */
function typed(
  value: Value,
  [earlierType, earlier]: [Type, Raw],
  path: Path,
  onUnfit: (path: Path) => void,
): [Type, Raw] {
  if (sameValue(toValue(earlierType, earlier), value)) return [earlierType, earlier];
  if (value === NOT_SHOWN) onUnfit(path);
  if (value === null || value === NOT_SHOWN) return [earlierType, null];
  if (typeof value === 'boolean') return ['bool', value];
  if (typeof value === 'number' || typeof value === 'bigint') return ['number', String(value)];
  if (!Array.isArray(value) && !isHash(value)) return ['string', String(value)];
  const child = (key: string | number, item: Value): [Type, Raw] => {
    const type = typeof earlierType === 'string' ? undefined : typeOfChild(earlierType, key);
    const raw = type && earlier && Object.hasOwn(earlier, key) ? Reflect.get(earlier as object, key) : null;
    return typed(item, [type ?? 'dynamic', raw], [...path, key], onUnfit);
  };
  const fits = ([type]: [Type, Raw]): boolean => sameValue(type, earlierType[1]);
  if (Array.isArray(value)) {
    const items = value.map((item, index) => child(index, item));
    const staysList = earlierType[0] === 'list' && items.every(fits);
    return [staysList ? earlierType : ['tuple', items.map(([type]) => type)], items.map(([, raw]) => raw)];
  }
  const entries = namedEntries(value).map(([key, item]) => ({ key, item: child(key, item) }));
  const isMap = earlierType[0] === 'map' && earlier !== null && !isEmpty(earlier as object);
  for (const { key, item } of entries) if (isMap && !fits(item)) onUnfit([...path, key]);
  const raw = Object.fromEntries(entries.map(({ key, item }) => [key, isMap && !fits(item) ? null : item[1]]));
  const staysMap = isMap || (earlierType[0] === 'map' && entries.every(({ item }) => fits(item)));
  return [staysMap ? earlierType : ['object', Object.fromEntries(entries.map(({ key, item }) => [key, item[0]]))], raw];
}

/** A known value as an attribute of this type. `earlier` is what the attribute had. */
export function fromValue(
  type: Type,
  value: Value | undefined,
  earlier: Raw = null,
  onUnfit: (path: Path) => void = () => {},
): Raw {
  if (sameValue(toValue(type, earlier), value ?? null)) return earlier;
  if (type !== 'dynamic' || value === undefined || value === null) return value ?? null;
  return wrapped(typed(value, earlier === null ? ['dynamic', null] : unwrapped(earlier), [], onUnfit));
}

function fromJson(type: Type, json: Raw): Raw {
  if (json === null || json === undefined) return null;
  if (type !== 'dynamic') return typeof type === 'string' ? json : mapChildren(type, json, fromJson);
  // The Go provider has a string where this one has any type.
  const { type: actual, value } =
    typeof json === 'string' ? { type: 'string' as const, value: json } : (json as { type: Type; value: Raw });
  return wrapped([actual, fromJson(actual, value)]);
}

/** Reads these attributes from the JSON of a state file. Those that it lacks are null. */
export function fromStateFile(types: Record<string, Type>, text: string): Attributes {
  const json = parseJsonWithNumbersAsText(text) as Attributes;
  return Object.fromEntries(Object.entries(types).map(([name, type]) => [name, fromJson(type, json[name])]));
}
