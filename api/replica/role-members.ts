import { setImmediate as letOthersRun } from 'node:timers/promises';
import { type Candidates, isSameClass, listsClass, type Member, memberNames } from '../../core/classify/members.ts';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { Groups, mayMatchAdmitted } from '../../core/match/groups.ts';
import { afterExpiry, imposedEnvironment } from '../../core/model/placement.ts';
import { type Group, nameOf } from '../../core/model/records.ts';
import type { Position } from '../store/feed.ts';
import { Generation } from './generation.ts';
import type { LoadedFacts } from './loaded-facts.ts';
import type { LoadedNode } from './loaded-node.ts';
import type { LoadedRecords } from './loaded-records.ts';
import { knownGeneration } from './loss.ts';
import { RECOVERY, type Retained } from './retained.ts';

/** How long a search keeps lookups waiting. */
const SLICE_MS = 2;

interface Found extends Candidates {
  /** Whether a role of that name exists, or a role or group gives the class. */
  isKnown: boolean;
  /** Set if the members are those of the retained generation. */
  retained?: Retained;
  /** The members that only a rule on facts makes one. */
  byFacts: string[];
  /** Set if the list depends on facts: their count of changes when the search began. */
  factChanges?: number;
}

function memberOf(node: LoadedNode): Member {
  const { certname, placement, verbatim } = node.toRecord('plain');
  return { certname, environment: imposedEnvironment(afterExpiry(placement), verbatim) };
}

/** It reads the generation at once, because that may change during the search. */
async function search(role: string, { nodes, roles, groups }: Generation, facts: LoadedFacts): Promise<Found> {
  const giving = new Groups(
    groups.all.filter((group) => listsClass(group.classes, role)),
    facts.valuesOf,
  );
  const factChanges = giving.sentFields.length > 0 ? facts.changes : undefined;
  const givingRoles = new Set(
    [...roles].flatMap(([name, its]) => (isSameClass(name, role) || its.hasClass(role) ? name : [])),
  );
  const mayGive = (group: Group): boolean =>
    givingRoles.has(group.admit?.role ?? '') || giving.all.some((its) => mayMatchAdmitted(its, group));
  if (givingRoles.size + giving.all.length === 0)
    return { listed: [], undecided: [], byFacts: [], admitting: [], isKnown: false };
  const listed: Member[] = [];
  const undecided: Member[] = [];
  const byFacts: string[] = [];
  let sliceEnd = performance.now() + SLICE_MS;
  for (const node of [...nodes.values()]) {
    const isGiven = givingRoles.has(node.role) || node.hasClass(role);
    const record = isGiven || giving.all.length === 0 ? undefined : node.toRecord('plain');
    const matching = record ? giving.matching(record) : [];
    if (isGiven || matching.length > 0) listed.push(memberOf(node));
    else if (record && giving.hasUndecided(record)) undecided.push(memberOf(node));
    if (matching.length > 0 && matching.every(({ name }) => giving.onFacts.has(name))) byFacts.push(node.certname);
    if (performance.now() > sliceEnd) sliceEnd = (await letOthersRun(SLICE_MS)) + performance.now();
  }
  const admitting = groups.all.filter((group) => group.admit && mayGive(group));
  return { listed, undecided, byFacts, admitting, factChanges, isKnown: true };
}

function isSameList(a: Found, b: Found): boolean {
  const environments = new Map(b.listed.map(({ certname, environment }) => [certname, environment]));
  return (
    a.listed.length === b.listed.length &&
    a.listed.every(
      ({ certname, environment }) => environments.has(certname) && environments.get(certname) === environment,
    )
  );
}

/** The list of one generation, if that has all members. One that is put together from two may never have been true. */
async function searchBoth(
  role: string,
  records: LoadedRecords,
  retained: Retained,
  facts: LoadedFacts,
): Promise<Found> {
  const { nodes, roles, groups } = records;
  const hasBackup = retained.late.node.length < nodes.size;
  // Once a restored backup has changed, its list is true only if it is the one that there would be without the loss.
  const withoutLoss = hasBackup && retained.hasLateWrites ? knownGeneration(records) : undefined;
  const withNodes = (its: Generation['nodes']): Generation =>
    Object.assign(new Generation(), { nodes: its, roles, groups });
  const current = withNodes(new Map(nodes));
  const is = await search(role, current, facts);
  const was = await search(role, retained, facts);
  const willBe = await search(role, withNodes(retained.nodes), facts);
  const admitting = [...is.admitting, ...was.admitting];
  const isAffected = (certname: string): boolean => retained.sourceFor(certname, current) !== current;
  const isWithoutAnswer = (certname: string): boolean => !retained.nodes.has(certname) && isAffected(certname);
  // After a second loss, a missing node may have had other classes than those that it is served with.
  const mayBeShort = retained.late.isMerged && retained.missing.size > 0;
  if (!mayBeShort && ![...retained.missing, ...retained.late.node].some(isWithoutAnswer)) {
    const candidates = [is, was, willBe].flatMap(({ listed, undecided }) => [...listed, ...undecided].map(nameOf));
    const isTrue = !withoutLoss || (!retained.late.isMerged && isSameList(is, await search(role, withoutLoss, facts)));
    if (is.isKnown && isTrue && !candidates.some(isAffected)) return { ...is, admitting };
    const names = new Set(was.listed.map(nameOf));
    // A node that has been deleted since is no longer part of the retained generation.
    const hasDeletions = retained.late.rewritten.node.some((certname) => !current.nodes.has(certname));
    const isWhole = !retained.late.isMerged && !hasBackup && !hasDeletions;
    if (
      isWhole &&
      (was.isKnown || !is.isKnown) &&
      [...is.listed, ...is.undecided].every(({ certname }) => names.has(certname))
    )
      return { ...was, admitting, retained };
  }
  throw new EncapiError('unavailable', `the database has lost a part of the members of ${role}; ${RECOVERY}`);
}

/** Finds the members of roles in a replica's memory. Each role is searched once for each revision, and again when facts change. */
export class RoleMembers {
  private readonly found = new Map<string, Promise<Found>>();
  private foundAt: Position | undefined;

  constructor(
    private readonly records: LoadedRecords,
    private readonly facts: LoadedFacts,
  ) {}

  async of(
    role: string,
    environment: string | undefined,
  ): Promise<Pick<Found, 'retained'> & { names: string[]; factsSeenAt: number }> {
    const { records, facts } = this;
    if (this.foundAt !== records.position) this.found.clear();
    this.foundAt = records.position;
    const key = role.toLowerCase();
    const earlier = this.found.get(key);
    const { changes } = facts;
    const isOutdated = ((await earlier?.catch(() => undefined))?.factChanges ?? changes) < changes;
    if (isOutdated && this.found.get(key) === earlier) this.found.delete(key);
    const searching =
      this.found.get(key) ??
      (records.retained ? searchBoth(role, records, records.retained, facts) : search(role, records, facts));
    this.found.set(key, searching);
    // Anyone can make up names, so only the lists of known roles are kept.
    const forget = (error: unknown): never => {
      this.found.delete(key);
      throw error;
    };
    const found = await searching.catch(forget);
    if (!found.isKnown) forget(new EncapiError('not_found', `there is no role ${role}`));
    const factsSeenAt = found.byFacts.reduce(
      (oldest, certname) => Math.min(oldest, facts.hosts.get(certname.toLowerCase())?.seenAt ?? oldest),
      Number.POSITIVE_INFINITY,
    );
    return { names: memberNames(role, found, environment), retained: found.retained, factsSeenAt };
  }
}
