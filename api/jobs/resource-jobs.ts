import { ResourceChanges, type ResourcesQuery } from '../../core/schemas/resources.ts';
import { checkBody, parseBody } from '../json/request-body.ts';
import { readGroups } from '../store/groups.ts';
import { hasMoreNodesThan } from '../store/nodes.ts';
import { readsAtMost, SMALL_REQUEST } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import type { Write } from '../store/transactions.ts';
import { inStackTransaction } from '../usecases/apply.ts';
import type { ResourceCaller } from '../usecases/resource-proposal.ts';
import { commitResources, planResources } from '../usecases/resources.ts';
import { type Spool, spool } from './spool.ts';

// Reads the bodies of the provider's requests, and tells those that are too small to be worth a thread.

/** In nodes, and in groups. */
const SMALL_ESTATE = 200;

export interface ResourceInput {
  caller: ResourceCaller;
  body: Uint8Array | undefined;
}

function parseChanges(body: Uint8Array | undefined): ResourceChanges {
  const request = parseBody(body);
  checkBody(ResourceChanges, request, body?.length);
  return request as ResourceChanges;
}

/** The stack under which the history records the changes. */
export function stackOfChanges({ kind, changes }: ResourceChanges, { tokenStack }: ResourceCaller): string | undefined {
  const [first, ...others] = changes.map(({ stack, prior }) => stack ?? (kind === 'stack' ? prior?.name : tokenStack));
  return others.every((other) => other === first) && !first?.includes('\0') ? first : undefined;
}

export async function changeResources(db: Db, { caller, body }: ResourceInput, write?: Write): Promise<Spool> {
  const request = parseChanges(body);
  const work = (tx: Db): Promise<object> => (write ? commitResources : planResources)(tx, caller, request);
  return spool([JSON.stringify(await inStackTransaction(db, stackOfChanges(request, caller), write, work))]);
}

/** The request, if it is small. */
export async function smallChanges(db: Db, body: Uint8Array | undefined): Promise<ResourceChanges | undefined> {
  if (!body || body.length > SMALL_REQUEST.bodyBytes) return undefined;
  const request = parseChanges(body);
  const { kind, changes } = request;
  if (kind !== 'stack') return kind === 'node' || kind === 'environment' ? request : undefined;
  const { prior, stack, set: { nodes = [], roles = [], groups = [] } = {} } = changes[0] ?? {};
  const stacks = [prior?.name ?? [], stack ?? []].flat();
  const certnames = nodes.map(({ certname }) => String(certname));
  const defined = roles.filter((role) => role.default_params ?? role.classes).map(({ name }) => String(name));
  if (groups.length > 0 || [...stacks, ...certnames, ...defined].some((name) => name.includes('\0'))) return undefined;
  return (await readsAtMost(db, SMALL_REQUEST.recordBytes, stacks, certnames, defined)) ? request : undefined;
}

export async function isSmallQuery(db: Db, { kind, resources }: ResourcesQuery): Promise<boolean> {
  return (
    kind !== 'stack' ||
    readsAtMost(
      db,
      SMALL_REQUEST.recordBytes,
      resources.map(({ name }) => name),
      [],
      [],
    )
  );
}

export async function isSmallEstate(db: Db): Promise<boolean> {
  if ((await hasMoreNodesThan(db, SMALL_ESTATE)) || (await readGroups(db)).all.length > SMALL_ESTATE) return false;
  return readsAtMost(db, SMALL_REQUEST.recordBytes, [], [], []);
}
