import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { certainLayering } from '../core/classify/declared.ts';
import { documentOfNode } from '../core/classify/enc-document.ts';
import { decodeSet } from '../core/codec/records.ts';
import { toNode } from '../core/model/declarations.ts';
import { ENCAPI } from '../scripts/project.ts';
import { cobblerHandler } from './cobbler-stand-in.ts';
import { type Rig, sampleNodes, seconds, succeed } from './rig.ts';

const PRINT_PEAK_MEMORY = 'data:text/javascript,process.on("exit",()=>console.log(process.resourceUsage().maxRSS))';

/** Runs the gate against an inventory and a Cobbler that answers at once, so that the time is the gate's own. */
async function measure(rig: Rig, size: number): Promise<{ time: number; memory: number }> {
  const { env } = await rig.seeded(size);
  const declared = decodeSet(sampleNodes(size));
  const layering = certainLayering(declared);
  const answers = declared.nodes
    .map((node) => toNode(node))
    .map((node) => [node.certname, documentOfNode(node, layering.below(node), 'wire')] as const);
  const cobbler = createServer(cobblerHandler(new Map(answers))).listen(0, '127.0.0.1');
  await once(cobbler, 'listening');
  try {
    const sources = [
      '--inventory',
      rig.inventoryFile(sampleNodes(size)),
      '--cobbler-url',
      `http://127.0.0.1:${(cobbler.address() as AddressInfo).port}`,
    ];
    let output = '';
    const time = await seconds(async () => {
      output = await succeed(process.execPath, ['--import', PRINT_PEAK_MEMORY, ENCAPI, 'gate', ...sources], { env });
    });
    return { time, memory: Number(output.trim().split('\n').at(-1)) / 1024 };
  } finally {
    cobbler.close();
  }
}

export async function gate(rig: Rig): Promise<void> {
  const small = await measure(rig, 1000);
  const large = await measure(rig, 10_000);
  rig.ratio('The gate on 10,000 hosts, against 1,000', large.time, small.time, 's', 10);
  rig.ratio('Its peak memory, against the same', large.memory, small.memory, 'MB', 10);
}
