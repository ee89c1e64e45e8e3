import { availableParallelism, cpus } from 'node:os';
import { createSandbox } from '../scripts/sandbox.ts';
import { catalogs, servers } from './catalogs.ts';
import { consolePages, history } from './console.ts';
import { credentials } from './credentials.ts';
import { facts } from './facts.ts';
import { gate } from './gate.ts';
import { audit, groups, plans } from './groups.ts';
import { loads } from './loads.ts';
import { oneVm, provider } from './provider.ts';
import { redaction } from './redaction.ts';
import { Rig } from './rig.ts';
import { apply, tofu } from './seeding.ts';
import { enc, lookups, lookupsDuringApply, scale } from './serving.ts';
import { terminus } from './terminus.ts';

const BENCHMARKS: Record<string, (rig: Rig) => Promise<void>> = {
  lookups,
  latency: lookupsDuringApply,
  enc,
  terminus,
  credentials,
  scale,
  console: consolePages,
  history,
  groups,
  audit,
  facts,
  plans,
  loads,
  apply,
  redaction,
  gate,
  catalogs,
  servers,
  tofu,
  provider,
  'one-vm': oneVm,
};

const asked = process.argv.slice(2);
if (asked.some((name) => !Object.hasOwn(BENCHMARKS, name))) {
  console.error(`usage: npm run bench -- [${Object.keys(BENCHMARKS).join('|')}]...`);
  process.exit(2);
}

const sandbox = await createSandbox();
const rig = new Rig(sandbox);
const cleanUp = (): Promise<void> => rig.stopServers().then(sandbox.remove);
process.once('SIGINT', () => cleanUp().then(() => process.exit(130)));
try {
  for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
    if (asked.length > 0 && !asked.includes(name)) continue;
    console.error(name);
    await benchmark(rig);
    await rig.stopServers();
  }
} finally {
  await cleanUp();
}

console.log(`\n${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.versions.node}\n`);
const table = [['Measure', 'Measured', 'Reference', 'Ratio', 'Target'], Array(5).fill('---'), ...rig.rows];
console.log(table.map((row) => `| ${row.join(' | ')} |`).join('\n'));
