import { printable, shorten } from '../text/display.ts';
import { shortDiff } from '../text/line-diff.ts';
import { own } from '../values/json.ts';
import type { Difference } from './difference.ts';
import { NOT_SHOWN } from './findings.ts';
import { isNamedLikeSecret, type MarkedSecrets, REDACTED, type Secrets } from './secrets.ts';

// Compares two catalogs of one host.

/** A string stands for itself. Any other value is its Puppet literal, wrapped in a list. */
export type Attribute = string | [literal: string];

export interface CatalogResource {
  /** The resource's reference, such as `File[/etc/motd]`. */
  ref: string;
  attributes: Record<string, Attribute>;
  /** The attributes that Puppet would not log. */
  sensitive: string[];
  tags: string;
  /** The classes and defined resources that contain it. */
  containers: string;
}

export interface Catalog extends MarkedSecrets {
  environment: string;
  /** The resources are in the order in which the agent gets them. */
  resources: CatalogResource[];
}

interface CatalogChange {
  kind: 'environment' | 'new' | 'missing' | 'attribute' | 'order' | 'tags' | 'containers';
  ref?: string;
  attribute?: string;
  before?: string;
  after?: string;
  /** The attribute is one that Puppet would not log. */
  sensitive?: boolean;
  /** `before` and `after` as a report may show them, where that is not the same. */
  shown?: [before: string | undefined, after: string | undefined];
}

/** Strings are quoted if the other value is no string, so that a diff shows `"80"` against `80`. */
function textsOf(...values: (Attribute | undefined)[]): (string | undefined)[] {
  const areStrings = values.every((value) => typeof value !== 'object');
  return values.map((value) => (typeof value === 'string' && !areStrings ? JSON.stringify(value) : value?.toString()));
}

/** Under the name of a secret, these values only say that there is none, or switch something on or off. */
const NO_SECRET = /^(?:undef|true|false|yes|no|unset|\[\]|\{\}|)$/i;

function isSecret({ attributes, sensitive }: CatalogResource, name: string): boolean {
  return sensitive.includes(name) || (isNamedLikeSecret(name) && !NO_SECRET.test(String(own(attributes, name) ?? '')));
}

function wholeText(resource: CatalogResource, hidesSecrets = false): string {
  const textOf = (name: string, value: Attribute): string => {
    if (hidesSecrets && isSecret(resource, name)) return REDACTED;
    return typeof value === 'string' ? JSON.stringify(value) : value[0];
  };
  return Object.entries(resource.attributes)
    .map(([name, value]) => `${name} => ${textOf(name, value)}`)
    .join('\n');
}

function attributeChanges(old: CatalogResource, next: CatalogResource): CatalogChange[] {
  return [...new Set([...Object.keys(old.attributes), ...Object.keys(next.attributes)])].flatMap((attribute) => {
    const [before, after] = textsOf(own(old.attributes, attribute), own(next.attributes, attribute));
    const sensitive = [...old.sensitive, ...next.sensitive].includes(attribute);
    if (before === after) return [];
    const isHidden = [old, next].some((resource) => isSecret(resource, attribute));
    const shown: CatalogChange['shown'] = isHidden ? [REDACTED, REDACTED] : undefined;
    return { kind: 'attribute', ref: old.ref, attribute, before, after, sensitive, shown };
  });
}

function changesBetween(old: Catalog, next: Catalog): CatalogChange[] {
  const [oldByRef, nextByRef] = [old, next].map(({ resources }) => new Map(resources.map((its) => [its.ref, its])));
  const kept = old.resources.flatMap((resource) => {
    const other = nextByRef?.get(resource.ref);
    return other ? [[resource, other] as const] : [];
  });
  const only =
    (kind: 'new' | 'missing', side: 'before' | 'after') =>
    (resource: CatalogResource): CatalogChange => ({
      kind,
      ref: resource.ref,
      [side]: wholeText(resource),
      shown: side === 'before' ? [wholeText(resource, true), undefined] : [undefined, wholeText(resource, true)],
    });
  const ofLists = (kind: 'tags' | 'containers'): CatalogChange => {
    const differing = kept.filter(([a, b]) => a[kind] !== b[kind]);
    const [before, after] = [0, 1].map((side) =>
      differing.map((pair) => `${pair[0].ref}: ${pair[side]?.[kind]}`).join('\n'),
    );
    return { kind, before, after };
  };
  const whole: CatalogChange[] = [
    { kind: 'environment', before: old.environment, after: next.environment },
    {
      kind: 'order',
      before: kept.map(([{ ref }]) => ref).join('\n'),
      after: next.resources.flatMap(({ ref }) => (oldByRef?.has(ref) ? ref : [])).join('\n'),
    },
    ofLists('tags'),
    ofLists('containers'),
  ];
  return [
    ...old.resources.filter(({ ref }) => !nextByRef?.has(ref)).map(only('missing', 'before')),
    ...next.resources.filter(({ ref }) => !oldByRef?.has(ref)).map(only('new', 'after')),
    ...kept.flatMap(([a, b]) => attributeChanges(a, b)),
    ...whole.filter(({ before, after }) => before !== after),
  ];
}

/** Under a name such as `password`, shorter text is more likely a setting such as `yes` or `UNSET`. */
const SHORTEST_NAMED_SECRET = 6;

/** Returns the texts in a catalog's sensitive values, and in attributes that are named like a secret. */
export function secretsIn(catalog: Catalog): string[] {
  const named = catalog.resources
    .flatMap(({ attributes }) => Object.entries(attributes))
    .flatMap(([name, value]) =>
      typeof value === 'string' && value.length >= SHORTEST_NAMED_SECRET && isNamedLikeSecret(name) ? value : [],
    );
  return [...catalog.secrets, ...named];
}

export function countChanges(old: Catalog, next: Catalog): number {
  return changesBetween(old, next).length;
}

/** Whether a sensitive attribute of a resource that both have differs. */
export function changesSensitiveValue(old: Catalog, next: Catalog): boolean {
  return changesBetween(old, next).some(({ kind, sensitive }) => kind === 'attribute' && sensitive);
}

/** Names what a change is about. A random title differs in each compile, so whole resources are named by their type. */
function locationOf({ kind, ref = '', attribute }: CatalogChange): string {
  if (kind === 'attribute') return `\`${ref}\`, attribute \`${attribute}\``;
  return kind === 'new' || kind === 'missing' ? `which \`${typeOf({ ref })}\` resources it has` : `its ${kind}`;
}

/** What differs between two catalogs of one answer, by its location. */
function unstableChanges(again: [Catalog, Catalog] | undefined): Map<string, CatalogChange> {
  return new Map((again ? changesBetween(...again) : []).map((change) => [locationOf(change), change]));
}

/** The changes as text, apart from those at which `again`, two catalogs of one answer, differ too. */
export function steadyChanges(old: Catalog, next: Catalog, again?: [Catalog, Catalog]): string {
  const unstable = unstableChanges(again);
  return changesBetween(old, next)
    .filter((change) => !unstable.has(locationOf(change)))
    .map((change) => JSON.stringify([change.kind, change.ref, change.attribute, change.before, change.after]))
    .sort()
    .join();
}

function causeOf(change: CatalogChange): string {
  const { kind, ref, before, after } = change;
  return {
    environment: `the catalog is from the environment \`${after}\` instead of \`${before}\``,
    new: `\`${ref}\` is new in the catalog`,
    missing: `\`${ref}\` is no longer in the catalog`,
    attribute: `${locationOf(change)} changes`,
    order: 'the resources of the catalog are in another order',
    tags: 'resources get other tags',
    containers: 'resources are contained in other classes',
  }[kind];
}

/** Whether lines that both compiles of the old answer agree on are gone, which chance and time do not explain. */
function losesStableLines({ before = '', after = '' }: CatalogChange, again: CatalogChange): boolean {
  const stable = new Set(again.after?.split('\n'));
  const kept = new Set(after.split('\n'));
  return before.split('\n').some((line) => stable.has(line) && !kept.has(line));
}

function wholeNames(names: string[]): RegExp {
  return new RegExp(`(?<![a-z0-9])(?:${names.map((name) => name.replace(/\W/g, '\\$&')).join('|')})(?![a-z0-9])`, 'gi');
}

/** The catalog with one placeholder for all of these names. */
export function withoutNames(catalog: Catalog, names: string[], placeholder: string): Catalog {
  const pattern = wholeNames(names);
  const replaced = (_key: string, its: unknown): unknown =>
    typeof its === 'string' ? its.replace(pattern, placeholder) : its;
  return { ...catalog, resources: JSON.parse(JSON.stringify(catalog.resources), replaced) };
}

export function typeOf({ ref }: Pick<CatalogResource, 'ref'>): string {
  return ref.replace(/\[.*/s, '');
}

export function exportsOf({ resources }: Catalog): CatalogResource[] {
  return resources.filter(({ attributes }) => attributes.exported !== undefined);
}

/** The types of which a collector would get other resources from the second catalog than from the first. */
export function changedExports(old: Catalog, next: Catalog): string[] {
  const [before, after] = [old, next].map(
    (catalog) => new Map(exportsOf(catalog).map((its) => [`${its.ref}\n${its.tags}\n${wholeText(its)}`, typeOf(its)])),
  );
  const changed = [...(before ?? []), ...(after ?? [])].filter(([text]) => !before?.has(text) || !after?.has(text));
  return [...new Set(changed.map(([, type]) => type))];
}

export interface CatalogContext {
  certname: string;
  /** Two catalogs from the old answer, which show what is random or depends on the time. */
  again?: [Catalog, Catalog];
  secrets: Secrets;
  /** Turns a text of any length into a pin. */
  pin: (text: string | undefined) => string;
}

export function compareCatalogs(old: Catalog, next: Catalog, context: CatalogContext): Difference[] {
  const { certname, again, secrets, pin } = context;
  const unstable = unstableChanges(again);
  // Without the host's name in its titles, a cause is the same on every host.
  const hostName = wholeNames([certname]);
  const general = (change: CatalogChange): CatalogChange => ({
    ...change,
    ref: printable(
      shorten(
        (change.ref ?? '').replace(/(?<=\[).*(?=\]$)/s, (title) =>
          secrets.redact(title).replace(hostName, '<certname>'),
        ),
        250,
      ),
    ),
  });
  return changesBetween(old, next).flatMap((change): Difference[] => {
    const { kind, before, after } = change;
    const [from, to] = (change.shown ?? [before, after]).map((text) => text && secrets.redact(text));
    const isHidden = from !== before || to !== after;
    const diff = from || to || kind === 'attribute' ? shortDiff(from, to) : undefined;
    const shown = isHidden && from === to ? { detail: NOT_SHOWN } : { detail: '', diff };
    const difference: Difference = { subject: { kind: 'catalog' }, cause: causeOf(general(change)), ...shown };
    const random = unstable.get(locationOf(change));
    if (!random) return [isHidden ? difference : { ...difference, pins: { from: pin(before), to: pin(after) } }];
    return [
      {
        subject: { kind: 'catalog' },
        cause: `the catalog differs from itself in ${locationOf(general(change))}`,
        detail: 'it is random or depends on the time, so a change in it cannot be seen',
        isUnproved: true,
        remedy: 'make the value steady, for example with fqdn_rand',
      },
      ...(kind === 'attribute' && losesStableLines(change, random) ? [difference] : []),
    ];
  });
}
