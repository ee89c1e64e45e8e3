import type { Services } from '../../http/services.ts';
import { resolverDigest } from '../../replica/resolver.ts';
import { changedSinceGate } from '../../store/changed-records.ts';
import { timeFromNow } from '../../store/clock.ts';
import { admittedSince, allCompilers, lastArrival, unaskedHosts } from '../../store/compilers.ts';
import { COUNT_ONLY } from '../../store/excerpts.ts';
import { latestClosedAfter, latestComparison, latestCompilerSearch } from '../../store/gate-runs.ts';
import { askingHosts, type HostList, lastFallbackLookup } from '../../store/lookups.ts';
import { type AskingCounts, firstLookups } from '../../store/node-listing.ts';
import { latestPeriod } from '../../store/periods.ts';
import type { LookupFacts } from './check.ts';
import type { CutoverFacts, StageFacts } from './cutover.ts';

// Reads the facts for the checks from the database. The checks themselves are pure.

async function hostsToday({ db }: Services, list: HostList): Promise<number> {
  return (await askingHosts(db, list, { today: true }, COUNT_ONLY)).total;
}

export async function readLookupFacts(services: Services): Promise<LookupFacts> {
  return {
    unknownHosts: await hostsToday(services, 'unknown'),
    failedHosts: await hostsToday(services, 'failed'),
    lostRecords: services.follower.records.retained?.lostRecords ?? 0,
  };
}

/** The facts that both the stage and the conditions of a cutover depend on. */
type OldClassifierUse = Pick<CutoverFacts, 'comparison' | 'fallbackIsSet'> & { fallbackUntil: string | undefined };

export async function readOldClassifierUse({ db, settings }: Services): Promise<OldClassifierUse> {
  const comparison = await latestComparison(db);
  const fallback = await latestPeriod(db, 'fallback');
  const elsewhere = fallback && !fallback.hasEnded ? 'elsewhere' : undefined;
  return { comparison, fallbackIsSet: settings.fallbackUrl ? 'here' : elsewhere, fallbackUntil: fallback?.until };
}

export async function readCutoverFacts(
  services: Services,
  counts: AskingCounts,
  { comparison, fallbackIsSet }: OldClassifierUse,
): Promise<CutoverFacts> {
  const { db } = services;
  const gatheredAt = comparison?.report.cutover?.gathered_at;
  return {
    ...(await readLookupFacts(services)),
    comparison,
    closedLater: comparison && (await latestClosedAfter(db, comparison.id)),
    changedSince: comparison?.report.open ? (await changedSinceGate(db, comparison, COUNT_ONLY)).total : 0,
    admittedSince: comparison && gatheredAt ? await admittedSince(db, comparison.id, gatheredAt) : [],
    resolver: resolverDigest(services.settings.distroApiUrl),
    now: await timeFromNow(db, 0),
    compilers: await allCompilers(db),
    otherCompilers: (await latestCompilerSearch(db))?.report.cutover?.other_compilers,
    lastArrival: await lastArrival(db, comparison?.id),
    absentNodes: counts['no-compiler'],
    absentHosts: (await unaskedHosts(db, comparison?.id, COUNT_ONLY)).total,
    fallbackHosts: await hostsToday(services, 'fallback'),
    fallbackIsSet,
  };
}

export async function readStageFacts(
  { db, settings }: Services,
  counts: AskingCounts,
  { comparison, fallbackIsSet, fallbackUntil }: OldClassifierUse,
): Promise<StageFacts> {
  const uses = [comparison?.at, fallbackUntil, await lastFallbackLookup(db)].flatMap((time) => time ?? []);
  const lastUse = uses.sort().at(-1);
  return {
    fallbackIsSet: fallbackIsSet !== undefined,
    declaredDone: settings.cutoverDone,
    lastUse,
    arrivals: lastUse ? await firstLookups(db, lastUse) : { latest: null, isComplete: true },
    lastAsked: counts.last_asked,
  };
}
