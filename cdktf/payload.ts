import { gzipSync } from 'node:zlib';
import { LIMITS } from '../core/errors/limits.ts';
import type { DesiredSet } from '../core/schemas/stacks.ts';

// How the desired set travels through Terraform: parts joined by commas, each a piece of the set as JSON, gzipped, in
// base64. In that form no template, token or Unicode normalisation can touch a value. A part may also list the fields
// that are `sensitive`. cdktf/hcl/interface.tf writes the same format, and api/json/payload.ts reads it.

/** Linux allows 128 KB for one variable. */
export const SLICE_LENGTH = 120_000;
export const SLICES = LIMITS.payloadCharacters / SLICE_LENGTH;

export function encodePart(part: DesiredSet): string {
  const nodes = part.nodes.map((node) => (node.role ? node : { ...node, role: null }));
  return gzipSync(JSON.stringify({ ...part, nodes })).toString('base64');
}
