import { NO_VALUES } from '../core/model/declarations.ts';
import { TESTING } from '../core/model/placement.ts';
import type { ImportedNodes } from '../inventory/from-import.ts';
import { PuppetDb } from './puppetdb-api.ts';
import { type HostList, noEnvironmentNote, type RoleMap, type Source, type SourceSettings } from './source.ts';

// PuppetDB as a source: its active nodes, and for an import each one's role from a fact.

interface PuppetDbSettings extends SourceSettings {
  roleFact?: string;
  roleExtension?: string;
  rolePrefix?: string;
  mapRole?: RoleMap;
}

/** Where in a node's facts its role lies. The gate names no place, because it needs only the certnames. */
function rolePath({ roleFact, roleExtension }: PuppetDbSettings): (string | number)[] | undefined {
  if (roleExtension) return ['trusted', 'extensions', roleExtension];
  return roleFact?.split('.').map((step) => (/^\d+$/.test(step) ? Number(step) : step));
}

async function listHosts(puppetdb: PuppetDb, settings: PuppetDbSettings): Promise<HostList> {
  const active = await puppetdb.activeNodes();
  const certnames = active.map(({ certname }) => certname);
  const path = rolePath(settings);
  if (!path) return { certnames };
  const roles = await puppetdb.fact(path);
  const { rolePrefix = '' } = settings;
  const { nodes, notes }: ImportedNodes = { nodes: [], notes: [] };
  for (const { certname, catalog_environment } of active) {
    const role = roles.get(certname);
    if (typeof role !== 'string' || role === '') {
      notes.push({ host: certname, cause: `left out: it has no text in ${path.join('.')}` });
      continue;
    }
    if (!catalog_environment) notes.push({ host: certname, ...noEnvironmentNote('catalog yet') });
    nodes.push({
      certname,
      role: settings.mapRole?.get(role) ?? (role.startsWith(rolePrefix) ? role : rolePrefix + role),
      environment: catalog_environment || TESTING,
      ...NO_VALUES,
    });
  }
  return { certnames, nodes, hostNotes: notes };
}

export function open(settings: PuppetDbSettings): Source {
  const puppetdb = new PuppetDb(settings.server, settings.env.ENCAPI_PUPPETDB_TOKEN);
  return {
    hosts: () => listHosts(puppetdb, settings),
    expiredHosts: async () => (await puppetdb.expiredNodes()).map(({ certname }) => certname.toLowerCase()),
    catalogs: () => puppetdb.catalogs(),
    facts: (certname) => puppetdb.facts(certname),
  };
}
