import { byName, type Group } from '../../core/model/records.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { FeedToken } from '../store/feed.ts';
import type { RetainedRow } from '../store/retained.ts';
import { TABLES } from '../store/rows.ts';
import type { LoadedNode } from './loaded-node.ts';
import type { LoadedRecords, Update } from './loaded-records.ts';
import { BARE_ROLE } from './loaded-role.ts';

// Compares the memory of a replica with all that a database has, to find what the database may have lost.

/** What `current` has by name, with each name in `lost` as `retained` has it. */
function lastKnown<Record>(
  current: Map<string, Record>,
  retained?: Map<string, Record>,
  lost?: Set<string>,
): Map<string, Record> {
  const kept = [...current].filter(([name]) => !lost?.has(name));
  return new Map([...kept, ...[...(retained ?? [])].filter(([name]) => lost?.has(name))]);
}

/** All roles and groups that the replica knows or the database has. Those that differ are lost. */
export function layerRows(
  { roles, groups, retained }: LoadedRecords,
  stored: Update,
  confirmed_at: number,
): RetainedRow[] {
  const knownRoles = lastKnown(roles, retained?.roles, retained?.lost.role);
  const knownGroups = lastKnown<Group>(byName(groups.all), byName(retained?.groups.all ?? []), retained?.lost.group);
  const storedGroups = byName(stored.groups ?? []);
  const roleRow = (name: string): RetainedRow => {
    const known = knownRoles.get(name);
    const has = stored.roles?.get(name);
    const is_lost = !(known ?? BARE_ROLE).equals(has ?? BARE_ROLE);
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
    ...Array.from(new Set([...knownRoles.keys(), ...(stored.roles?.keys() ?? [])]), roleRow),
    ...Array.from(new Set([...knownGroups.keys(), ...storedGroups.keys()]), groupRow),
  ];
}

/** The nodes that the database lacks, and those in `late`, which it has created again. */
export function nodeRows(
  { nodes, retained }: LoadedRecords,
  stored: Update,
  late: Set<string>,
  confirmed_at: number,
): RetainedRow[] {
  const rowOf = (node: LoadedNode, hasAnswer: boolean): RetainedRow => {
    const { certname: name, stack } = node;
    const record = hasAnswer ? node.toRow() : null;
    return { kind: 'node', name, stack, record, is_lost: !stored.nodes.has(name), confirmed_at };
  };
  const isWanted = (certname: string): boolean => !stored.nodes.has(certname) || late.has(certname);
  // After a second loss, the node of a restored backup has never met the layers that the first loss left.
  const fitsLayers = (node: LoadedNode): boolean =>
    !retained || retained.isLate(node.certname) || !retained.hasLostLayer(node.toRecord('plain'));
  const stillLost = retained?.rows.filter(({ kind, name, is_lost }) => kind === 'node' && is_lost && isWanted(name));
  return [
    ...[...nodes.values()].filter(({ certname }) => isWanted(certname)).map((node) => rowOf(node, fitsLayers(node))),
    ...(stillLost ?? [])
      .filter(({ name }) => !nodes.has(name))
      .map((row) => ({ ...row, is_lost: !stored.nodes.has(row.name), confirmed_at })),
  ];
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

/** The revoked tokens that the database accepts and, with `withUnknown`, those that it knows nothing of. */
export function lostRevocations(
  { revokedTokens }: LoadedRecords,
  { tokens = [] }: Update,
  withUnknown: boolean,
): FeedToken[] {
  const accepted = new Set(tokens.flatMap(({ secret_hash, revoked_at }) => (revoked_at ? [] : secret_hash)));
  const names = new Set(tokens.map(({ name }) => name));
  return revokedTokens.filter(
    ({ name, secret_hash }) => accepted.has(secret_hash) || (withUnknown && !names.has(name)),
  );
}
