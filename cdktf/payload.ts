import { gunzipSync, gzipSync } from 'node:zlib';
import { formatPath } from '../core/errors/problem.ts';
import { NO_ROLE } from '../core/model/class-order.ts';
import { SECTIONS } from '../core/model/records.ts';
import type { DesiredSet } from '../core/schemas/stacks.ts';
import { parseJsonUnrounded } from '../core/values/numbers.ts';
import { fromTagged } from './values.ts';

// How the desired set travels through Terraform: parts joined by commas, each a piece of the set as
// JSON, gzipped, in base64. In that form no template, token or Unicode normalisation can touch a value.
// cdktf/hcl/interface.tf writes the same format. A record may still be as it was written; see values.ts.

/** Linux allows 128 KB for one variable and, by default, 2 MB for all of them. */
export const SLICE_LENGTH = 120_000;
export const SLICES = 15;

export function sliceVariable(index: number): string {
  return `ENCAPI_PAYLOAD_${index}`;
}

export function encodePart(part: DesiredSet): string {
  const nodes = part.nodes.map((node) => (node.role === NO_ROLE ? { ...node, role: null } : node));
  return gzipSync(JSON.stringify({ ...part, nodes })).toString('base64');
}

/** In Terraform, empty text is more likely a variable that was not set, so only null means that there is no role. */
function refuseEmptyRoles({ nodes }: DesiredSet): void {
  const node = nodes.find(({ role }) => role === NO_ROLE);
  if (node)
    throw new Error(`${formatPath(['nodes', node.certname, 'role'])}: is empty; for a node without a role, give null`);
}

export function decodePayload(payload: string): DesiredSet {
  if (payload.length >= SLICES * SLICE_LENGTH) {
    throw new Error(
      `the stack takes more than ${SLICES * SLICE_LENGTH} bytes even compressed; split it, or use encapi apply`,
    );
  }
  const parts = payload
    .split(',')
    .map((part) => parseJsonUnrounded(gunzipSync(Buffer.from(part, 'base64')).toString()) as DesiredSet);
  parts.forEach(refuseEmptyRoles);
  const sections = SECTIONS.filter((section) => parts.some((part) => part[section]));
  const joined = sections.map((section) => [
    section,
    parts.flatMap((part): object[] => part[section] ?? []).map((record) => fromTagged(record)),
  ]);
  return { nodes: [], ...Object.fromEntries(joined) };
}
