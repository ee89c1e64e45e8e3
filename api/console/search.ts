import type { FastifyRequest } from 'fastify';
import { filtersByWhatNodesGet, type GetsFilter } from '../../core/classify/node-search.ts';
import { nameOf, type RecordKind } from '../../core/model/records.ts';
import { hostIn } from '../../core/text/host-names.ts';
import { withQuery } from '../../core/text/urls.ts';
import { runRead } from '../http/job-replies.ts';
import type { Services } from '../http/services.ts';
import { deletedRecords } from '../store/deleted-records.ts';
import type { Excerpt, Slice } from '../store/excerpts.ts';
import { askingHosts } from '../store/lookups.ts';
import { type ListingFilter, listedCertnames, type SeenNode, seenNodes } from '../store/node-listing.ts';
import { recordNames } from '../store/records.ts';
import type { FoundNode } from '../usecases/node-search.ts';
import { PREVIEW } from './paging.ts';

/** Loads the nodes that fit a filter, for the template `node-table`. */
export async function findNodes(
  { db, jobs }: Services,
  request: FastifyRequest,
  filter: ListingFilter & GetsFilter,
  slice: Slice,
): Promise<Excerpt<SeenNode & Partial<FoundNode>>> {
  if (!filtersByWhatNodesGet(filter)) {
    const { rows, total } = await listedCertnames(db, filter, slice);
    return { rows: await seenNodes(db, rows), total };
  }
  const { rows, total } = await runRead(request, jobs, 'searchNodes', { filter, slice });
  const found = new Map(rows.map((row) => [row.certname, row.found]));
  const nodes = await seenNodes(db, rows.map(nameOf));
  return { rows: nodes.map((node) => ({ ...node, found: found.get(node.certname) })), total };
}

/** The first names of one kind that a search found besides its main list. `href` leads to all of them. */
export type OtherMatches = Excerpt<string> & { title: string; kind: string; href: string };

/** Returns one list of the deleted records that match the name, or no list if there are none. */
export async function deletedMatches({ db }: Services, kind: RecordKind, name: string): Promise<OtherMatches[]> {
  const found = await deletedRecords(db, kind, { name }, PREVIEW);
  const href = withQuery(`/ui/deleted/${kind}`, { name });
  return found.total > 0 ? [{ ...found, title: `Deleted ${kind}s`, kind, href, rows: found.rows.map(nameOf) }] : [];
}

/** Finds the roles, groups, unlisted hosts and deleted records that match the name. */
export async function otherMatches(services: Services, name: string): Promise<OtherMatches[]> {
  const { db } = services;
  const matches = await deletedMatches(services, 'node', name);
  const lists = { unknown: 'Unknown hosts', fallback: 'Hosts passed to the fallback', admitted: 'Admitted hosts' };
  for (const list of ['unknown', 'fallback', 'admitted'] as const) {
    const { rows, total } = await askingHosts(db, list, { name }, PREVIEW);
    const href = withQuery(`/ui/hosts/${list}`, { name });
    matches.push({ title: lists[list], kind: 'node', href, rows: rows.map(nameOf), total });
  }
  for (const [kind, title] of [
    ['role', 'Roles'],
    ['group', 'Groups'],
  ] as const) {
    const href = withQuery(`/ui/${kind}s`, { name });
    matches.push({ title, kind, href, ...(await recordNames(db, kind, name, PREVIEW)) });
    matches.push(...(await deletedMatches(services, kind, name)));
  }
  return matches.filter(({ total }) => total > 0);
}

export function nearHosts({ jobs }: Services, request: FastifyRequest, typed: string): Promise<string[]> {
  return runRead(request, jobs, 'nearHosts', { host: hostIn(typed) });
}
