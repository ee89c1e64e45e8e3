import { withClock } from '../cli/progress.ts';
import { TESTING } from '../core/model/placement.ts';
import type { Harvest } from '../inventory/from-import.ts';
import { type ConnectionFlags, openPuppetDb } from './connections.ts';

export interface PuppetDbFlags extends ConnectionFlags {
  url: string;
  roleFact?: string;
  roleExtension?: string;
  rolePrefix?: string;
  dropParam?: string[];
}

export async function harvestPuppetDb(flags: PuppetDbFlags): Promise<Harvest> {
  const { roleFact = '', roleExtension, rolePrefix = '' } = flags;
  const puppetdb = openPuppetDb(flags.url, flags, process.env);
  const factPath = roleFact.split('.').map((step) => (/^\d+$/.test(step) ? Number(step) : step));
  const path = roleExtension ? ['trusted', 'extensions', roleExtension] : factPath;
  const [active, roles] = await withClock(
    'Asking PuppetDB',
    async () => [await puppetdb.activeNodes(), await puppetdb.fact(path)] as const,
  );
  const harvest: Harvest = { nodes: [], findings: [] };
  for (const { certname, catalog_environment } of active) {
    const say = (message: string): void => void harvest.findings.push({ host: certname, message });
    const role = roles.get(certname);
    if (typeof role !== 'string' || role === '') {
      say(`left out: it has no text in ${path.join('.')}`);
      continue;
    }
    if (!catalog_environment) say('it has no catalog yet; imported as testing, in which the agent chooses');
    harvest.nodes.push({
      certname,
      role: role.startsWith(rolePrefix) ? role : rolePrefix + role,
      environment: catalog_environment || TESTING,
    });
  }
  return harvest;
}
