import { inStack, nameFieldOf, recordsOfStack, setOfResource } from '../core/codec/hcl.ts';
import { decodeSet, type GivenSet } from '../core/codec/records.ts';
import { toWritten } from '../core/codec/written.ts';
import { EncapiError } from '../core/errors/encapi-error.ts';
import {
  DEFAULT_PRIORITY,
  isDefinitionKind,
  KIND_NAMES,
  KINDS,
  type Kind,
  nameOf,
  type Records,
  sameRecord,
} from '../core/model/records.ts';
import type { ResourceKind } from '../core/model/resources.ts';
import { notSecretOf } from '../core/model/secrets.ts';
import type { Sections } from '../core/model/tagged.ts';
import { recordsOfSet } from '../core/plan/joint-effect.ts';
import { isOnlyNamed } from '../core/plan/record-writes.ts';
import { type Params, plainOf, type Value } from '../core/values/value.ts';
import { classesInPlace, intoExact } from './sensitive-places.ts';

// Brings the arguments in a state up to date with what the server has. Whatever still means the same stays as the user wrote it.

function sameRecords(a: Map<string, Records[Kind]>, b: Map<string, Records[Kind]>): boolean {
  return a.size === b.size && [...b].every(([name, record]) => sameRecord(a.get(name), record));
}

export function sameSets(a: Sections, b: Sections): boolean {
  return KIND_NAMES.every((kind) => sameRecords(recordsOfSet(kind, a, null), recordsOfSet(kind, b, null)));
}

function means(kind: Kind, written: Params, stored: Params, stack: Params): boolean {
  try {
    const [declared] = recordsOfSet(kind, setOfResource(kind, inStack(kind, written, stack)).set, null).values();
    const [served] = recordsOfSet(kind, { [KINDS[kind].section]: [stored] }, null).values();
    return served !== undefined && sameRecord(declared, served);
  } catch (error) {
    // A parameter may differ from its text in an `exact` of the other side.
    if (error instanceof EncapiError) return false;
    throw error;
  }
}

export function namesOnly(kind: Kind, written: Params): boolean {
  return (
    isDefinitionKind(kind) &&
    [...recordsOfSet(kind, setOfResource(kind, written).set, null).values()].every((record) =>
      isOnlyNamed(kind, record),
    )
  );
}

/** A stored record as it would be written in HCL. The parameters that `stated` has go to `exact`. */
function asWritten(kind: Kind, stored: Params, stated?: Value): Params {
  const { section } = KINDS[kind];
  const [declared = {}] = decodeSet({ nodes: [], [section]: [stored] } as object as GivenSet)[section] ?? [];
  const { rest, exact } =
    typeof stated === 'string'
      ? intoExact(declared as Params, [stated, String(stored.exact ?? '')])
      : { rest: declared, exact: stored.exact };
  const { priority, ...fields } = plainOf(toWritten(rest)) as Params;
  return {
    ...fields,
    ...(priority !== undefined && priority !== DEFAULT_PRIORITY && { priority }),
    ...(exact && { exact }),
  };
}

/** `stack` has the arguments of the stack that the record is written in. */
function refreshedRecord(kind: Kind, written: Params, stored: Params, stack: Params = {}): Params {
  if (means(kind, written, stored, stack)) return written;
  const inPlace = asWritten(kind, stored, written.exact);
  let fields = means(kind, inPlace, stored, stack) ? inPlace : asWritten(kind, stored);
  for (const [field, value] of Object.entries(written)) {
    const fresh: Value | undefined = fields[field];
    const isJsonText = typeof value === 'string' && field.endsWith('params');
    const kept = { ...fields, [field]: value };
    if (means(kind, kept, stored, stack)) fields = kept;
    else if (isJsonText && fresh) fields[field] = JSON.stringify(fresh);
  }
  return fields.classes ? { ...fields, classes: classesInPlace(written.classes, fields.classes) } : fields;
}

/** A role or environment that the stack only names may be defined by another. */
function refreshedSection(kind: Kind, stack: Params, stored: Params[] = []): Value {
  const given = stack[KINDS[kind].section];
  const nameField = nameFieldOf(kind);
  const left = new Map(stored.map((record) => [nameOf(record as never), record]));
  const declared = recordsOfStack(kind, given) ?? [];
  const entries = declared.flatMap(([key, written]): [string, Params, boolean][] => {
    const record = left.get(String(written[nameField]));
    left.delete(String(written[nameField]));
    if (!record) return [];
    const fresh = namesOnly(kind, written) ? written : refreshedRecord(kind, written, record, stack);
    return [[key, fresh, fresh === written]];
  });
  const isSame = left.size === 0 && entries.filter(([, , isKept]) => isKept).length === declared.length;
  if (isSame) return given ?? null;
  const added = [...left].map(([name, record]): [string, Params, boolean] => [name, asWritten(kind, record), false]);
  if (Array.isArray(given) && added.length === 0) return entries.map(([key]) => key);
  return Object.fromEntries(
    [...entries, ...added].map(([key, { [nameField]: name = key, ...fields }, isKept]) => {
      if (isKept && !Array.isArray(given)) return [key, (given as Params)[key] ?? null];
      return [key, name === key ? fields : { ...fields, [nameField]: name }];
    }),
  );
}

export function refreshedArguments(kind: ResourceKind, written: Params, stored: Sections): Params {
  if (kind !== 'stack') return refreshedRecord(kind, written, stored[KINDS[kind].section]?.[0] ?? {});
  // A list that the server has lost for some record is no longer the stack's.
  const hasList = (record: Params): boolean =>
    (notSecretOf(record, written.not_secret as string[] | null).not_secret ?? []).every((name) =>
      (record.not_secret as string[] | undefined)?.includes(name),
    );
  const ownRoles = (stored.roles ?? []).filter(({ name }) =>
    recordsOfStack('role', written.roles)?.some(([key, role]) => key === name && !namesOnly('role', role)),
  );
  const isListed =
    !written.not_secret || [...(stored.nodes ?? []), ...(stored.groups ?? []), ...ownRoles].every(hasList);
  const stack = isListed ? written : { ...written, not_secret: null };
  const sections = KIND_NAMES.map((each) => {
    const { section } = KINDS[each];
    return [section, refreshedSection(each, stack, stored[section])];
  });
  return { ...stack, ...Object.fromEntries(sections) };
}
