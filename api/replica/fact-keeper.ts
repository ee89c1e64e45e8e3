import { Layering } from '../../core/classify/layering.ts';
import { membershipOf, moveBetween } from '../../core/classify/memberships.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import type { Groups } from '../../core/match/groups.ts';
import { factsText, type KnownFacts, mergedFacts } from '../../core/match/known-facts.ts';
import { byName } from '../../core/model/records.ts';
import { pick } from '../../core/values/json.ts';
import {
  type FactsWithMoves,
  factsOfHosts,
  factsTransaction,
  pruneFacts,
  type StoredFacts,
  saveFacts,
  withKnownFacts,
} from '../store/facts.ts';
import type { Position } from '../store/feed.ts';
import { readGroups } from '../store/groups.ts';
import { KEPT_UNKNOWN_HOSTS } from '../store/lookups.ts';
import {
  admittedWithoutMembership,
  allHosts,
  clearMemberships,
  pruneMemberships,
  readMembershipLag,
  saveMembershipState,
  saveMemberships,
} from '../store/memberships.ts';
import { nodesNamed } from '../store/nodes.ts';
import { listRecords } from '../store/records.ts';
import type { Db } from '../store/tables.ts';
import { storedTwins } from '../store/twins.ts';
import type { Follower } from './follower.ts';

/** Lookups wait while one batch is worked through. */
const BATCH_HOSTS = 250;
const BATCHES_PER_FLUSH = 8;
const KEPT_MOVES = 10;

async function judgeHosts(tx: Db, groups: Groups, certnames: string[]): Promise<void> {
  if (groups.onFacts.size === 0 || certnames.length === 0) return;
  const roles = byName(await listRecords(tx, 'role'));
  for (let start = 0; start < certnames.length; start += BATCH_HOSTS) {
    const batch = certnames.slice(start, start + BATCH_HOSTS);
    const nodes = byName(await nodesNamed(tx, batch));
    const layering = new Layering(roles, await withKnownFacts(tx, groups, batch));
    await saveMemberships(
      tx,
      batch.map((certname) => membershipOf(layering, certname, nodes.get(certname))),
    );
  }
}

/** Values that no rule reads give way once a host has too many. */
function withinLimit(merged: KnownFacts, keptFields: string[]): KnownFacts {
  if (factsText(merged.values).length <= 2 * LIMITS.factBytes) return merged;
  return { values: pick(merged.values, keptFields), seen: pick(merged.seen, keptFields) };
}

/** Stores the facts that lookups and imports bring, and keeps the stored memberships equal to what the rules say. */
export class FactKeeper {
  /** Where the records were when this replica last brought the memberships up to date. */
  private judged: { position: Position | undefined; hadRules: boolean } | undefined;
  private judging: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly db: Db,
    private readonly follower: Follower,
  ) {}

  get backlog(): number {
    return this.follower.facts.backlog;
  }

  async flush(): Promise<void> {
    const { facts } = this.follower;
    for (let batch = 0; batch < BATCHES_PER_FLUSH; batch++)
      await facts.flush(BATCH_HOSTS, (hosts) => this.store(hosts, false));
  }

  store(hosts: Map<string, KnownFacts>, isImport: boolean): Promise<StoredFacts[]> {
    return factsTransaction(this.db, async (tx) => {
      const groups = await readGroups(tx);
      const stored = await factsOfHosts(tx, [...hosts.keys()]);
      const rows = Array.from(hosts, ([certname, given]): FactsWithMoves => {
        const earlier = stored.get(certname);
        const known = withinLimit(mergedFacts(earlier, given), [...groups.sentFields, ...Object.keys(given.values)]);
        return { certname, ...known, moves: earlier?.moves ?? [] };
      });
      const changed = rows.filter(
        ({ certname, values }) => factsText(values) !== factsText(stored.get(certname)?.values ?? {}),
      );
      const certnames = changed.map(({ certname }) => certname);
      // An adopted node may have upper case in its certname.
      const twins = await storedTwins(tx, certnames);
      const listed = await nodesNamed(tx, [...twins, ...certnames.filter((certname) => stored.has(certname))]);
      const nodes = new Map(listed.map((node) => [node.certname.toLowerCase(), node]));
      for (const row of changed) {
        const { certname, values: after, seen } = row;
        const before = stored.get(certname)?.values ?? {};
        const at = Math.max(...Object.values(seen));
        const move = moveBetween(groups, { certname, listed: nodes.get(certname) }, { before, after, at });
        if (move) row.moves = [move, ...row.moves].slice(0, KEPT_MOVES);
      }
      const saved = await saveFacts(tx, rows, isImport);
      await judgeHosts(tx, groups, [...certnames, ...twins]);
      return saved;
    });
  }

  /** Resolves once the memberships are those of the records that this replica serves. */
  followRecords(): Promise<void> {
    const done = this.judging.then(() => this.judgeChanged());
    this.judging = done.catch(() => {});
    return done;
  }

  /** A rule on the name in a certificate can admit a host that has never sent a fact. */
  async followAdmissions(): Promise<void> {
    const { db, follower } = this;
    const certnames = follower.records.groups.onFacts.size > 0 ? await admittedWithoutMembership(db) : [];
    if (certnames.length > 0) await factsTransaction(db, async (tx) => judgeHosts(tx, await readGroups(tx), certnames));
  }

  async prune(): Promise<void> {
    const { records, facts } = this.follower;
    // The rules of a database that has lost them will be back.
    if (records.retained) return;
    await factsTransaction(this.db, async (tx) => {
      await pruneFacts(tx, (await readGroups(tx)).sentFields);
      await pruneMemberships(tx);
    });
    if (facts.hosts.size > records.nodes.size + KEPT_UNKNOWN_HOSTS) facts.reload();
  }

  private async judgeChanged(): Promise<void> {
    const { position, groups: served } = this.follower.records;
    const hasRules = served.onFacts.size > 0;
    if (this.judged && (this.judged.position === position || !(hasRules || this.judged.hadRules))) return;
    await factsTransaction(this.db, async (tx) => {
      const { revision, isWhole, certnames } = await readMembershipLag(tx);
      const groups = await readGroups(tx);
      if (groups.onFacts.size === 0) return clearMemberships(tx);
      await judgeHosts(tx, groups, isWhole ? await allHosts(tx) : certnames);
      await saveMembershipState(tx, revision, groups.sentFields);
    });
    this.judged = { position, hadRules: hasRules };
  }
}
