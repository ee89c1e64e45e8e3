import { Layering } from '../../core/classify/layering.ts';
import type { FoundParameter, GetsFilter } from '../../core/classify/node-search.ts';
import { filtersByWhatNodesGet, nodeTest } from '../../core/classify/node-search.ts';
import { byName, type Node } from '../../core/model/records.ts';
import type { NodeFilter } from '../../core/schemas/records.ts';
import { shorten } from '../../core/text/display.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import type { Excerpt, Slice } from '../store/excerpts.ts';
import { withKnownFacts } from '../store/facts.ts';
import { readGroups } from '../store/groups.ts';
import { type ListingFilter, listingQuery } from '../store/node-listing.ts';
import { eachNode, eachNodeOf } from '../store/nodes.ts';
import { listRecords } from '../store/records.ts';
import type { Db } from '../store/tables.ts';
import { type Reader, shownTo } from './reader.ts';

// Filters on what nodes get are decided here, by the code that classifies them, and not in SQL.

async function readTest(tx: Db, filter: GetsFilter & Reader): Promise<ReturnType<typeof nodeTest>> {
  return nodeTest(
    filter,
    new Layering(
      byName(await listRecords(tx, 'role')),
      await withKnownFacts(tx, await readGroups(tx)),
      await shownTo(tx, filter),
    ),
  );
}

/** By certname. */
export async function* matchingNodes(tx: Db, filter: NodeFilter & Reader): AsyncGenerator<Node> {
  if (!filtersByWhatNodesGet(filter)) return yield* eachNode(tx, filter);
  const fits = await readTest(tx, filter);
  let left = filter.limit ?? Number.POSITIVE_INFINITY;
  for await (const node of eachNode(tx, { ...filter, limit: undefined })) {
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
  const fits = await readTest(tx, filter);
  const result: Excerpt<FoundNode> = { rows: [], total: 0 };
  for await (const node of eachNodeOf(tx, listingQuery(tx, filter))) {
    const found = fits(node);
    if (!found || ++result.total <= slice.offset || result.rows.length === slice.limit) continue;
    result.rows.push({ certname: node.certname, found: found.map(shown) });
  }
  return result;
}
