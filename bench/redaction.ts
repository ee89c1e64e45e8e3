import type { DesiredSet } from '../core/schemas/stacks.ts';
import { applyTo, certname, encapi, type Rig, sampleNodes, seconds } from './rig.ts';

const SIZE = 100_000;

function withPassword({ nodes, ...rest }: DesiredSet): DesiredSet {
  return { ...rest, nodes: nodes.map((node) => ({ ...node, params: { ...node.params, password: 'Canary7x' } })) };
}

/** The worst case: every node had the secret, so every row of the history is rewritten. */
export async function redaction(rig: Rig): Promise<void> {
  const clean = sampleNodes(SIZE);
  const replica = await rig.replica(undefined, { ENCAPI_REQUIRE_READ_TOKEN: 'true' });
  await applyTo(replica, withPassword(clean));
  await rig.settle();
  const removal = await seconds(() => applyTo(replica, clean));
  await rig.settle();
  const redact = await seconds(() => encapi(['redact', 'node', certname(0), 'password', '--yes'], replica.env));
  const measure = '`encapi redact` of a secret that 100,000 nodes had, against the apply that removed it';
  rig.ratio(measure, redact, removal, 's');
}
