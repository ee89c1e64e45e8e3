import { nameOf } from '../../core/model/records.ts';
import { soleStack } from '../../core/plan/stack-scope.ts';
import { ResourceChanges, type ResourcesQuery } from '../../core/schemas/resources.ts';
import { checkBody, parseBody } from '../json/request-body.ts';
import { readGroups } from '../store/groups.ts';
import { hasMoreNodesThan } from '../store/nodes.ts';
import { isSmallPlan, SMALL_REQUEST } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import type { Write } from '../store/transactions.ts';
import { inStackTransaction } from '../usecases/apply.ts';
import { commitResources, planResources } from '../usecases/resources.ts';
import type { WriteLimits } from '../usecases/write-limits.ts';
import { type Spool, spool } from './spool.ts';

// Reads the bodies of the provider's requests, and tells those that are too small to be worth a thread.

/** In nodes, and in groups. */
const SMALL_ESTATE = 200;

export interface ResourceInput {
  caller: WriteLimits;
  body: Uint8Array | undefined;
}

function parseChanges(body: Uint8Array | undefined): ResourceChanges {
  const request = parseBody(body);
  checkBody(ResourceChanges, request, body?.length);
  return request as ResourceChanges;
}

/** The stack under which the history records the changes. */
export function stackOfChanges({ kind, changes }: ResourceChanges, { tokenStacks }: WriteLimits): string | undefined {
  const [first, ...others] = changes.map(
    ({ stack, prior }) => stack ?? (kind === 'stack' ? prior?.name : soleStack(tokenStacks)),
  );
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
  const { prior, stack, set } = changes[0] ?? {};
  return (await isSmallPlan(db, [prior?.name ?? [], stack ?? []].flat(), set)) ? request : undefined;
}

export async function isSmallQuery(db: Db, { kind, resources }: ResourcesQuery): Promise<boolean> {
  return kind !== 'stack' || isSmallPlan(db, resources.map(nameOf));
}

export async function isSmallEstate(db: Db): Promise<boolean> {
  if ((await hasMoreNodesThan(db, SMALL_ESTATE)) || (await readGroups(db)).all.length > SMALL_ESTATE) return false;
  return isSmallPlan(db, []);
}
