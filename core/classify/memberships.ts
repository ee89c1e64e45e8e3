import { admittedNode, type Groups } from '../match/groups.ts';
import type { Facts } from '../match/known-facts.ts';
import { type Node, nameOf } from '../model/records.ts';
import { sameValue } from '../values/compare.ts';
import { pick } from '../values/json.ts';
import type { Layering } from './layering.ts';

// The groups on facts that a host is in, as the audit views and the host's page show them.

/** A host without known facts is undecided for every rule, and there can be thousands. */
const LISTED_UNDECIDED = 20;

export interface Membership {
  certname: string;
  groups: string[];
  undecided: string[];
  /** If unknown facts leave it open whether any group admits the host, the highest that could. */
  admitted_by: string | null;
  failure: string | null;
}

/** A change of a host's groups that its facts have caused, with the facts that changed. */
export interface Move {
  /** In milliseconds since 1970. */
  at: number;
  joined: string[];
  left: string[];
  before: Facts;
  after: Facts;
}

export function firstUndecided(groups: Groups, node: Node): string[] {
  const names: string[] = [];
  for (const { name } of groups.undecided(node)) if (names.push(name) === LISTED_UNDECIDED) break;
  return names.sort();
}

export function membershipOf(layering: Layering, certname: string, listed: Node | undefined): Membership {
  const { groups } = layering;
  const [admitting] = listed ? [] : groups.admitting(certname);
  const node = listed ?? (admitting && admittedNode(admitting, certname));
  const layers = node && layering.below(node);
  return {
    certname,
    groups: (layers ?? []).flatMap(({ group }) => (group && groups.onFacts.has(group) ? group : [])).sort(),
    undecided: node ? firstUndecided(groups, node) : [],
    admitted_by: (admitting ?? (listed ? undefined : groups.mayAdmit(certname)[0]))?.name ?? null,
    failure: layering.failureOf(certname, listed, layers)?.reason ?? null,
  };
}

/** Undefined if its groups stay. Getting to know a fact is no change of it. */
export function moveBetween(
  groups: Groups,
  host: { certname: string; listed: Node | undefined },
  { before, after, at }: Pick<Move, 'before' | 'after' | 'at'>,
): Move | undefined {
  const changed = groups.sentFields.filter((field) => field in before && !sameValue(before[field], after[field]));
  if (changed.length === 0) return undefined;
  const namesUnder = (facts: Facts): string[] => {
    const knowing = groups.knowing(() => facts);
    const [admitting] = host.listed ? [] : knowing.admitting(host.certname);
    const node = host.listed ?? (admitting && admittedNode(admitting, host.certname));
    return node ? knowing.matching(node).map(nameOf).sort() : [];
  };
  const was = namesUnder({ ...after, ...before });
  const is = namesUnder(after);
  const joined = is.filter((name) => !was.includes(name));
  const left = was.filter((name) => !is.includes(name));
  if (joined.length + left.length === 0) return undefined;
  return { at, joined, left, before: pick(before, changed), after: pick(after, changed) };
}
