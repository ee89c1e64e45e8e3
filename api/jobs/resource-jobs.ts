import { ResourceChanges, type ResourcesQuery } from '../../core/schemas/resources.ts';
import { checkBody, parseBody } from '../json/request-body.ts';
import { readsAtMost, SMALL_REQUEST } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import { readTransaction, type Write } from '../store/transactions.ts';
import { inStackTransaction } from '../usecases/apply.ts';
import type { ResourceCaller } from '../usecases/resource-proposal.ts';
import { commitResources, planResources, readResources } from '../usecases/resources.ts';
import { type Spool, spool } from './spool.ts';

// Reads the bodies of the provider's requests, and tells those that are too small to be worth a thread.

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

export async function readLarge(db: Db, query: ResourcesQuery): Promise<Spool> {
  return spool([JSON.stringify(await readTransaction(db, (tx) => readResources(tx, query)))]);
}

/** The request, if it is small. */
export async function smallChanges(db: Db, body: Uint8Array | undefined): Promise<ResourceChanges | undefined> {
  if (!body || body.length > SMALL_REQUEST.bodyBytes) return undefined;
  const request = parseChanges(body);
  const { kind, changes } = request;
  if (kind === 'role' || kind === 'group' || changes.some(({ set }) => set?.groups?.length)) return undefined;
  const priors = changes.flatMap(({ prior }) => prior?.name ?? []);
  const stacks = kind === 'stack' ? [...priors, changes[0]?.stack ?? ''] : [];
  const certnames = changes.flatMap(({ set }) => set?.nodes?.map(({ certname }) => String(certname)) ?? []);
  const roles = changes.flatMap(
    ({ set }) => set?.roles?.flatMap((role) => ((role.default_params ?? role.classes) ? String(role.name) : [])) ?? [],
  );
  if ([...stacks, ...certnames, ...roles].some((name) => name.includes('\0'))) return undefined;
  return (await readsAtMost(db, SMALL_REQUEST.recordBytes, stacks, [...certnames, ...priors], roles))
    ? request
    : undefined;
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
