import { fromWritten } from '../../core/codec/written.ts';
import { orderedClasses } from '../../core/model/class-order.ts';
import { sendingAllBut, unsentClasses } from '../../core/model/class-parameters.ts';
import { isUnset } from '../../core/model/field-changes.ts';
import type { NodeValues } from '../../core/model/records.ts';
import { sameValue } from '../../core/values/compare.ts';
import { compareText } from '../../core/values/json.ts';
import { type Entry, entriesOf, type Hash, hashOf, isHash, namedEntries, type Value } from '../../core/values/value.ts';
import type { Declarations, Host, Named } from './hosts.ts';
import { classesOf, keysOf, namedDifferences, SINGLE_FIELDS, sameHost } from './hosts.ts';

// Carries new declarations into an inventory document as it is written. What did not change keeps its form and order.

/** By name, a new value, or undefined to take the entry out. */
type Changes = Map<string, Value | undefined>;

const NOTHING: Named = new Map();

function isSorted(names: string[]): boolean {
  return names.every((name, index) => compareText(names[index - 1] ?? '', name) <= 0);
}

/** New items go in their sorted place if the others are sorted, else at the end. */
function withAdded<Item>(items: Item[], added: Item[], nameOf: (item: Item) => string): Item[] {
  const all = [...items, ...added];
  const sorts = items.length > 0 && added.length > 0 && isSorted(items.map(nameOf));
  return sorts ? all.sort((a, b) => compareText(nameOf(a), nameOf(b))) : all;
}

function changedEntries(
  written: Value | undefined,
  changes: Changes,
  nameOf: (key: Entry[0]) => string,
): [kept: Entry[], added: Entry[]] {
  const entries = isHash(written) ? entriesOf(written) : [];
  const present = new Set(entries.map(([key]) => nameOf(key)));
  const kept = entries.map(([key, value]) => [key, changes.has(nameOf(key)) ? changes.get(nameOf(key)) : value]);
  const added = [...changes].filter(([name]) => !present.has(name));
  const isEntry = (entry: (Value | undefined)[]): boolean => entry[1] !== undefined;
  return [kept.filter(isEntry) as Entry[], added.filter(isEntry) as Entry[]];
}

function withChanges(written: Value | undefined, changes: Changes, nameOf: (key: Entry[0]) => string = String): Hash {
  const [kept, added] = changedEntries(written, changes, nameOf);
  return hashOf(withAdded(kept, added, ([key]) => nameOf(key)));
}

/** New fields go last. */
function withFields(written: Value | undefined, changes: Changes): Hash {
  return hashOf(changedEntries(written, changes, String).flat());
}

function fieldsOf(written: Value | undefined): Named {
  return new Map(namedEntries(written));
}

/** Undefined if none remain. */
function withParameters(written: Value | undefined, before: Named, after: Named, ordered: boolean): Value | undefined {
  const changes = namedDifferences(before, after).map(({ field, after }): [string, Value | undefined] => [
    String(field[0]),
    after,
  ]);
  if (changes.length === 0) return written;
  if (after.size === 0) return undefined;
  return withChanges(written, new Map(ordered ? changes : changes.sort(([a], [b]) => compareText(a, b))));
}

/** The changes to `classes` and `class_order`. A map stays a map, so that the comments in it stay. */
function classChanges(fields: Named, before: Host | undefined, after: Host): Changes {
  const written = fields.get('classes');
  const items = new Map(
    (Array.isArray(written) ? written : []).map((item) => [String(namedEntries(item)[0]?.[0] ?? item), item]),
  );
  const stated = Array.isArray(written) ? new Map([...items.values()].flatMap(namedEntries)) : fieldsOf(written);
  const paramsOf = (name: string): Value | undefined =>
    withParameters(
      stated.get(name),
      before?.classes.get(name) ?? NOTHING,
      after.classes.get(name) ?? NOTHING,
      after.verbatim,
    );
  const order = [...after.classes.keys()];
  const isByName = sameValue(order, orderedClasses(after.role, order));
  const isNeeded = (name: string): boolean => name !== after.role || paramsOf(name) !== undefined;
  if (Array.isArray(written) || (stated.size === 0 && !isByName)) {
    const listsRole = items.size === 0 || [before?.role, after.role].some((role) => role && items.has(role));
    const listed = order.filter((name, index) => index > 0 || listsRole || isNeeded(name));
    const list = listed.map((name): Value => {
      const params = paramsOf(name);
      return params === undefined ? name : { [name]: params };
    });
    return new Map([['classes', list.length > 0 ? list : undefined]]);
  }
  const entryOf = (name: string): Value | undefined => {
    if (!after.classes.has(name) || !isNeeded(name)) return undefined;
    return paramsOf(name) ?? (stated.get(name) === null ? null : {});
  };
  const map = withChanges(written, new Map(keysOf(stated, after.classes).map((name) => [name, entryOf(name)])));
  const gives = (class_order: Value = null): boolean => {
    const read = fromWritten({ role: after.role, classes: map, class_order }).class_order;
    return sameValue(order, orderedClasses(after.role, order, read as string[] | null));
  };
  return new Map([
    ['classes', entriesOf(map).length > 0 ? map : stated.size > 0 ? undefined : written],
    ['class_order', gives(fields.get('class_order')) ? fields.get('class_order') : gives() ? undefined : order],
  ]);
}

/** `send_class_params` for `host`, or undefined if `given`, which it has so far, keeps back the same. */
function changedSending(host: Host, given: Value = true): Value | undefined {
  const classes = classesOf(host);
  const wanted = sendingAllBut(classes, host.unsent);
  const unsent = unsentClasses({ classes, send_class_params: (given ?? true) as NodeValues['send_class_params'] });
  return sameValue(wanted, sendingAllBut(classes, unsent)) ? undefined : wanted;
}

/** The node `written`, which declares `before`, made to declare `after`. `defaults` are those of its file. */
export function writtenNode(after: Host, before?: Host, written?: Value, defaults = NOTHING): Hash {
  const fields = fieldsOf(written);
  const unlessDefault = (field: string, value: Value): Value | undefined =>
    isUnset(field, value) && isUnset(field, defaults.get(field)) ? undefined : value;
  const sending = changedSending(after, (fields.has('send_class_params') ? fields : defaults).get('send_class_params'));
  const changes: Changes = new Map([
    ['role', after.role],
    ['environment', unlessDefault('environment', after.environment)],
    ['params', withParameters(fields.get('params'), before?.params ?? NOTHING, after.params, after.verbatim)],
    ...classChanges(fields, before, after),
    ['verbatim', unlessDefault('verbatim', after.verbatim)],
    ['enc_variables', unlessDefault('enc_variables', after.enc_variables)],
  ]);
  if (sending !== undefined) changes.set('send_class_params', unlessDefault('send_class_params', sending));
  for (const field of SINGLE_FIELDS) if (before?.[field] === after[field]) changes.delete(field);
  if (changes.has('environment')) changes.set('no_environment', undefined);
  return withFields(written, changes);
}

function certnameOf(key: Entry[0]): string {
  return String(key).toLowerCase();
}

function withNodes(written: Value | undefined, defaults: Named, before: Declarations, after: Declarations): Hash {
  const nodes = new Map(namedEntries(written).map(([key, node]) => [certnameOf(key), node]));
  const changes: Changes = new Map();
  for (const certname of keysOf(before.hosts, after.hosts)) {
    const old = before.hosts.get(certname);
    const now = after.hosts.get(certname);
    if (!sameHost(old, now)) changes.set(certname, now && writtenNode(now, old, nodes.get(certname), defaults));
  }
  return withChanges(written, changes, certnameOf);
}

/** A section of definitions, in either form, with each of `used`. A section that the file lacks stays out. */
function withNames(section: Value | undefined, used: string[]): Value | undefined {
  if (!Array.isArray(section) && !isHash(section)) return section;
  const listed = new Set(Array.isArray(section) ? section : fieldsOf(section).keys());
  const added = [...new Set(used)].filter((name) => !listed.has(name)).sort();
  if (Array.isArray(section)) return withAdded(section, added, String);
  return withChanges(section, new Map(added.map((name) => [name, {}])));
}

/** The section of roles or of groups, whose records have their parameters under `field`. */
function withShared(
  section: Value | undefined,
  field: string,
  before: Map<string | null, Named>,
  after: Map<string | null, Named>,
): Value | undefined {
  if (!isHash(section)) return section;
  const changes: Changes = new Map();
  for (const [name, written] of namedEntries(section)) {
    const stated = fieldsOf(written).get(field);
    const params = withParameters(stated, before.get(name) ?? NOTHING, after.get(name) ?? NOTHING, false);
    if (params !== stated) changes.set(name, withFields(written, new Map([[field, params]])));
  }
  return withChanges(section, changes);
}

/** Only the map form of `roles` has a place for defaults. */
export function holdsDefaults(document: Hash): boolean {
  return isHash(fieldsOf(document).get('roles'));
}

/** The inventory `document` with these names under `not_secret`, after those that it has. */
export function withNotSecretNames(document: Hash, names: string[]): Hash {
  const written = fieldsOf(document).get('not_secret');
  const listed = Array.isArray(written) ? written : [];
  const added = names.filter((name) => !listed.includes(name));
  return added.length > 0 ? withFields(document, new Map([['not_secret', [...listed, ...added]]])) : document;
}

/** The inventory `document`, which declares `before`, made to declare `after`. */
export function withDeclarations(document: Hash, before: Declarations, after: Declarations): Hash {
  const sections = fieldsOf(document);
  const defaults = new Map([
    ['enc_variables', sections.get('enc_variables') ?? null],
    ...fieldsOf(sections.get('defaults')),
  ]);
  const hosts = [...after.hosts.values()];
  const roles = hosts.flatMap(({ role }) => role ?? []);
  const environments = hosts.flatMap(({ environment }) => environment ?? []);
  return withFields(
    document,
    new Map([
      ['environments', withNames(sections.get('environments'), environments)],
      ['roles', withShared(withNames(sections.get('roles'), roles), 'default_params', before.defaults, after.defaults)],
      ['groups', withShared(sections.get('groups'), 'params', before.groups.params, after.groups.params)],
      ['nodes', withNodes(sections.get('nodes'), defaults, before, after)],
    ]),
  );
}
