import { Groups } from '../../core/match/groups.ts';
import { byName, type Group } from '../../core/model/records.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { Value } from '../../core/values/value.ts';
import type { FeedToken } from '../store/feed.ts';
import type { RetainedRow } from '../store/retained.ts';
import { TABLES } from '../store/rows.ts';
import { Generation } from './generation.ts';
import type { LoadedNode } from './loaded-node.ts';
import type { LoadedRecords, Update } from './loaded-records.ts';
import { BARE_ROLE } from './loaded-role.ts';

// Compares the memory of a replica with all that a database has, to find what the database may have lost.

/** What `current` has by name, with each name in `lost` as `retained` has it. */
function lastKnown<Record>(
  current: Map<string, Record>,
  retained: Map<string, Record>,
  lost: Set<string>,
): Map<string, Record> {
  const kept = [...current].filter(([name]) => !lost.has(name));
  return new Map([...kept, ...[...retained].filter(([name]) => lost.has(name))]);
}

/** What the database would have, had it lost nothing. After a second loss, its parts may never have existed together. */
export function knownGeneration(records: LoadedRecords): Generation {
  const { nodes, roles, groups, retained } = records;
  if (!retained) return records;
  const known = lastKnown<Group>(byName(groups.all), byName(retained.groups.all), retained.lost.group);
  return Object.assign(new Generation(), {
    nodes: lastKnown(nodes, retained.nodes, retained.lost.node),
    roles: lastKnown(roles, retained.roles, retained.lost.role),
    groups: new Groups(known.values()),
  });
}

/** All roles and groups that are known or that the database has. Those that differ are lost. */
export function layerRows({ roles, groups }: Generation, stored: Update, confirmed_at: number): RetainedRow[] {
  const knownGroups = byName(groups.all);
  const storedGroups = byName(stored.groups ?? []);
  const roleRow = (name: string): RetainedRow => {
    const known = roles.get(name);
    const has = stored.roles?.get(name);
    const hasMoved = Boolean(known?.stack && has?.stack && known.stack !== has.stack);
    const is_lost = hasMoved || !(known ?? BARE_ROLE).equals(has ?? BARE_ROLE);
    return {
      kind: 'role',
      name,
      stack: known?.stack ?? has?.stack ?? null,
      record: known?.row ?? null,
      is_lost,
      confirmed_at,
    };
  };
  const groupRow = (name: string): RetainedRow => {
    const known = knownGroups.get(name);
    const has = storedGroups.get(name);
    const record = known ? TABLES.group.toRow(known) : null;
    return {
      kind: 'group',
      name,
      stack: (known ?? has)?.stack ?? null,
      record,
      is_lost: !sameValue(known, has),
      confirmed_at,
    };
  };
  return [
    ...Array.from(new Set([...roles.keys(), ...(stored.roles?.keys() ?? [])]), roleRow),
    ...Array.from(new Set([...knownGroups.keys(), ...storedGroups.keys()]), groupRow),
  ];
}

/** The node as it is being served, unless `layers` would give it another answer. */
function nodeUnder(layers: Generation, records: LoadedRecords, certname: string): LoadedNode | undefined {
  const source = records.sourceFor(certname);
  const node = source?.nodes.get(certname);
  if (!source || !node || layers === source) return node;
  const record = node.toRecord('plain');
  const isAlike =
    source.roleNamed(node.role).equals(layers.roleNamed(node.role)) &&
    sameValue(source.groups.possiblyMatching(record), layers.groups.possiblyMatching(record));
  return isAlike ? node : undefined;
}

/** The stack of each node that an earlier loss has left lost. */
function lostStacks({ retained }: LoadedRecords): Map<string, string | null> {
  const lost = retained?.rows.filter(({ kind, is_lost }) => kind === 'node' && is_lost);
  return new Map(lost?.map(({ name, stack }) => [name, stack]));
}

/** The certnames that a database which was set back has otherwise than they were, or although they were deleted. */
export function earlierNodes(records: LoadedRecords, known: Generation, stored: Update): Set<string> {
  const stacks = lostStacks(records);
  const { isMerged = false, node: late = [] } = records.retained?.late ?? {};
  const applied = new Set(late.map((certname) => records.nodes.get(certname)?.stack));
  // The retained version of a node is not its last if its stack has been applied without it, or after a second loss.
  const isOutdated = (certname: string): boolean =>
    stacks.has(certname) && (isMerged || applied.has(stacks.get(certname)));
  const differs = (has: LoadedNode): boolean =>
    !sameValue({ ...known.nodes.get(has.certname)?.toRow() }, { ...has.toRow() });
  return new Set(
    [...stored.nodes].flatMap(([certname, has]) => (isOutdated(certname) || differs(has) ? certname : [])),
  );
}

/** The nodes that the database lacks, those in `earlier`, and those in `late`, which it has created again. */
export function nodeRows(
  records: LoadedRecords,
  known: Generation,
  stored: Update,
  { earlier, late }: Record<'earlier' | 'late', Set<string>>,
  confirmed_at: number,
): RetainedRow[] {
  const stacks = lostStacks(records);
  return [...new Set([...stacks.keys(), ...records.nodes.keys(), ...earlier])].flatMap((name): RetainedRow | [] => {
    const has = stored.nodes.get(name);
    const is_lost = !has || earlier.has(name);
    if (!is_lost && !late.has(name)) return [];
    const node = has && !late.has(name) ? known.nodes.get(name) : nodeUnder(known, records, name);
    const stack = stacks.get(name) ?? (records.nodes.get(name) ?? has)?.stack ?? null;
    return { kind: 'node', name, stack, record: node?.toRow() ?? null, is_lost, confirmed_at };
  });
}

/** The certnames that the database has under an override which had ended. */
export function endedOverrides({ nodes }: LoadedRecords, stored: Update): string[] {
  const isOverridden = (node: LoadedNode): boolean => {
    const { environment, declared_environment } = node.toRow();
    return environment !== declared_environment;
  };
  return [...stored.nodes].flatMap(([certname, has]) => {
    const known = nodes.get(certname);
    return known && isOverridden(has) && !isOverridden(known) ? certname : [];
  });
}

/** Whether two lists of rows have the same nodes, roles and groups, whichever of them are lost. */
export function isSameGeneration(a: RetainedRow[], b: RetainedRow[]): boolean {
  const recordsOf = (rows: RetainedRow[]): Value =>
    Object.fromEntries(
      rows.flatMap(({ kind, name, record }) =>
        kind === 'node' || (record && kind !== 'token') ? [[`${kind} ${name}`, record as Value]] : [],
      ),
    );
  return sameValue(recordsOf(a), recordsOf(b));
}

/** The tokens whose names the database does not have. */
export function tokenRows(
  { tokens, retainedTokens }: LoadedRecords,
  stored: Update,
  confirmedAt: number,
): RetainedRow[] {
  const names = new Set(stored.tokens?.map(({ name }) => name));
  return [...retainedTokens.values(), ...Array.from(tokens.values(), (token) => ({ ...token, confirmedAt }))]
    .filter(({ name }) => !names.has(name))
    .map(({ confirmedAt: confirmed_at, ...record }) => ({
      kind: 'token',
      name: record.name,
      stack: null,
      record,
      is_lost: true,
      confirmed_at,
    }));
}

/**
 * The revoked tokens that the database accepts. Within one installation a name stands for one token, so they also count by
 * name there, and so do those that the database knows nothing of.
 */
export function lostRevocations(
  { revokedTokens }: LoadedRecords,
  { tokens = [] }: Update,
  isSameInstallation: boolean,
): FeedToken[] {
  const stored = byName(tokens);
  return revokedTokens.filter(({ name, secret_hash }) => {
    const has = stored.get(name);
    return !has?.revoked_at && (isSameInstallation || has?.secret_hash === secret_hash);
  });
}
