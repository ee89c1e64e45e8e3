import type { DeclaredGroup, DeclaredNode } from '../../core/model/declarations.ts';
import { DEFAULT_PRIORITY } from '../../core/model/records.ts';
import { COMPUTED_PARAMETERS } from '../../core/validate/values.ts';
import { compareText } from '../../core/values/json.ts';
import type { Params, Value } from '../../core/values/value.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import { type Division, divisionsOf, FEWEST_MEMBERS, type Part } from './divisions.ts';

// Finds groups for the parameters that imported hosts repeat. No host's answer changes: a group gives only a parameter
// that all its members have, a member with another value keeps it, and each parameter goes to groups of one division.

/** The share of a part that must have one value, and the share of a parameter's hosts that must be in such parts. */
const MAJORITY = 0.8;
const LONGEST_LABEL = 56;

export interface Offer {
  groups: DeclaredGroup[];
  /** By the place of a node, the names of the parameters that it gets from a group. */
  taken: Map<number, Set<string>>;
  /** The parameters that the groups' matches read. They count only as a node's own. */
  matched: Set<string>;
}

export const NO_OFFER: Offer = { groups: [], taken: new Map(), matched: new Set() };

/** By the place of a node, the value of one parameter as text. */
type Column = Map<number, string>;

/** What the parts of one division can do for one parameter. */
interface Sharing {
  name: string;
  division: Division;
  takers: Map<Part, number[]>;
  /** How many entries fewer the inventory has. */
  saving: number;
}

function columnsOf(values: Params[]): Map<string, Column> {
  const columns = new Map<string, Column>();
  for (const [place, params] of values.entries()) {
    for (const [name, value] of Object.entries(params)) {
      columns.set(name, (columns.get(name) ?? new Map()).set(place, yamlValue(value, 'ruby')));
    }
  }
  return new Map([...columns].filter(([name, { size }]) => size >= FEWEST_MEMBERS && !COMPUTED_PARAMETERS.has(name)));
}

/** The members that have the usual value of a part, if it has one. */
function takersIn({ members }: Part, column: Column): number[] {
  const needed = Math.max(FEWEST_MEMBERS, members.length * MAJORITY);
  const holders = new Map<string, number[]>();
  for (const place of members) {
    const value = column.get(place);
    if (value === undefined || holders.size > members.length - needed + 1) return [];
    if (!holders.get(value)?.push(place)) holders.set(value, [place]);
  }
  return [...holders.values()].find(({ length }) => length >= needed) ?? [];
}

function overlaps({ parts }: Division): boolean {
  const members = parts.flatMap((part) => part.members);
  return new Set(members).size < members.length;
}

function sharingOf(name: string, column: Column, division: Division): Sharing[] {
  if (division.reads === name) return [];
  const takers = new Map(
    division.parts.map((part) => [part, takersIn(part, column)] as const).filter(([, { length }]) => length > 0),
  );
  const count = [...takers.values()].reduce((sum, { length }) => sum + length, 0);
  return count >= column.size * MAJORITY ? [{ name, division, takers, saving: count - takers.size }] : [];
}

/** Each parameter goes to the division that saves most for it. The division that saves most in all chooses first. */
function choose(sharings: Sharing[], divisions: Division[]): Sharing[] {
  const most = new Map<string, number>();
  for (const { name, saving } of sharings) most.set(name, Math.max(saving, most.get(name) ?? 0));
  const best = sharings.filter(({ name, saving }) => saving === most.get(name));
  const total = (ofDivision: Sharing[]): number => ofDivision.reduce((sum, { saving }) => sum + saving, 0);
  const [chosen = []] = divisions
    .map((wanted) => best.filter(({ division }) => division === wanted))
    .sort((a, b) => total(b) - total(a));
  if (chosen.length === 0) return [];
  const moved = new Set<unknown>(chosen.map(({ name }) => name));
  const matched = chosen[0]?.division.reads;
  const rest = sharings.filter(
    ({ name, division }) => !moved.has(name) && name !== matched && !moved.has(division.reads),
  );
  return [...chosen, ...choose(rest, divisions)];
}

function freeName(label: string, used: Set<string>): string {
  const words = label.toLowerCase().match(/[a-z0-9]+(?:[._][a-z0-9]+)*/g) ?? ['group'];
  const stem = words
    .join('-')
    .slice(0, LONGEST_LABEL)
    .replace(/[-._]$/, '');
  let name = stem;
  for (let number = 2; used.has(name); number++) name = `${stem}-${number}`;
  used.add(name);
  return name;
}

/** With `leavesToRoles`, what goes best by role is left for the roles' defaults. */
export function offerGroups(nodes: DeclaredNode[], leavesToRoles: boolean): Offer {
  const values = nodes.map((node) => node.params);
  // A host in two parts could get two values for one parameter.
  const divisions = divisionsOf(nodes).filter((division) => !overlaps(division));
  const sharings = [...columnsOf(values)].flatMap(([name, column]) =>
    divisions.flatMap((division) => sharingOf(name, column, division)),
  );
  const chosen = choose(sharings, divisions).filter(({ division }) => !(leavesToRoles && division.isByRole));

  const given = new Map<Part, [string, Value][]>();
  const taken: Offer['taken'] = new Map();
  for (const { name, takers } of chosen) {
    for (const [part, places] of takers) {
      given.set(part, [...(given.get(part) ?? []), [name, values[places[0] ?? 0]?.[name] ?? null]]);
      for (const place of places) taken.set(place, (taken.get(place) ?? new Set()).add(name));
    }
  }
  const used = new Set<string>();
  const groups = Array.from(given, ([{ label, match }, entries]): DeclaredGroup => {
    const params = Object.fromEntries(entries);
    return {
      name: freeName(label, used),
      description: '',
      match,
      priority: DEFAULT_PRIORITY,
      admit: null,
      params,
      classes: {},
      class_order: null,
    };
  });
  return {
    groups: groups.sort((a, b) => compareText(a.name, b.name)),
    taken,
    matched: new Set(chosen.flatMap(({ division }) => division.reads ?? [])),
  };
}
