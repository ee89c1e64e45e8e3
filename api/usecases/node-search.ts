import { Layering } from '../../core/classify/layering.ts';
import type { FoundParameter, GetsFilter } from '../../core/classify/node-search.ts';
import { filtersByWhatNodesGet, nodeTest } from '../../core/classify/node-search.ts';
import { boundsOf, NO_BOUNDS, type TermBounds } from '../../core/classify/search-bounds.ts';
import { byName, type Node } from '../../core/model/records.ts';
import type { NodeFilter } from '../../core/schemas/records.ts';
import { shorten } from '../../core/text/display.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import type { Excerpt, Slice } from '../store/excerpts.ts';
import { withKnownFacts } from '../store/facts.ts';
import { readGroups } from '../store/groups.ts';
import { type ListingFilter, listedCertnames, listingQuery, splitListing } from '../store/node-listing.ts';
import { eachNode, eachNodeOf, isNamed, nodesNamed, sampleParameters } from '../store/nodes.ts';
import { listRecords } from '../store/records.ts';
import { fitsByRow, mayFit } from '../store/search-bounds.ts';
import type { Db } from '../store/tables.ts';
import { type Reader, readMarks, shownTo } from './reader.ts';

// Filters on what nodes get are decided by the code that classifies them. SQL only spares it the nodes that are plain to see.

interface Search {
  fits: ReturnType<typeof nodeTest>;
  bounds: TermBounds[];
}

async function readSearch(tx: Db, filter: GetsFilter & Reader): Promise<Search> {
  const roles = await listRecords(tx, 'role');
  const groups = await withKnownFacts(tx, await readGroups(tx));
  const shown = await shownTo(tx, filter);
  const markedStacks = [...(await readMarks(tx)).keys()];
  const estate = { roles, groups: groups.all, shown, markedStacks, sample: await sampleParameters(tx) };
  const bounds = (filter.param ?? []).map((term) => boundsOf(term, estate));
  if (filter.class !== undefined || filter.group !== undefined) bounds.push(NO_BOUNDS);
  return { fits: nodeTest(filter, new Layering(byName(roles), groups, shown)), bounds };
}

/** By certname. */
export async function* matchingNodes(tx: Db, filter: NodeFilter & Reader): AsyncGenerator<Node> {
  if (!filtersByWhatNodesGet(filter)) return yield* eachNode(tx, filter);
  const { fits, bounds } = await readSearch(tx, filter);
  let left = filter.limit ?? Number.POSITIVE_INFINITY;
  for await (const node of eachNode(tx, { ...filter, limit: undefined, condition: mayFit(bounds) })) {
    if (!fits(node)) continue;
    yield node;
    if (--left === 0) return;
  }
}

export interface FoundNode {
  certname: string;
  /** The parameters that the filter found, each with where it comes from. */
  found: { text: string; from: string }[];
}

function shown([name, { value, layer }]: FoundParameter): FoundNode['found'][number] {
  return { text: `${name}: ${shorten(yamlValue(value))}`, from: layer.group ? `group ${layer.group}` : layer.name };
}

export async function searchNodes(
  tx: Db,
  filter: ListingFilter & GetsFilter & Reader,
  slice: Slice,
): Promise<Excerpt<FoundNode>> {
  const { fits, bounds } = await readSearch(tx, filter);
  const end = slice.offset + slice.limit;
  const sure = await splitListing(tx, filter, fitsByRow(bounds), end);
  const among = (certnames: string[]): ListingFilter => ({ name: filter.name, condition: isNamed(certnames) });
  // Of the classified nodes that fit, too, only the first can be in the slice.
  const first: string[] = [];
  let { total } = sure;
  for await (const node of eachNodeOf(tx, listingQuery(tx, among(sure.undecided)))) {
    if (!fits(node)) continue;
    if (first.length < end) first.push(node.certname);
    total++;
  }
  const { rows } = await listedCertnames(tx, among([...sure.first, ...first]), slice);
  const found = new Map((await nodesNamed(tx, rows)).map((node) => [node.certname, fits(node)?.map(shown)]));
  return { rows: rows.map((certname) => ({ certname, found: found.get(certname) ?? [] })), total };
}
