import type { Difference } from '../../core/gate/difference.ts';
import { unproved } from '../../core/gate/unproved.ts';
import { printable, someOf } from '../../core/text/display.ts';
import type { CatalogComparer } from './comparer.ts';
import type { EncOutput } from './compilers.ts';

// A compile reads what PuppetDB has today, so a host's own catalogs cannot show that another host will store something
// else there. These functions are for when every host has been compared.

export async function effectsOfExports(
  certname: string,
  next: EncOutput,
  catalogs: CatalogComparer,
): Promise<Difference[]> {
  const changing = [...catalogs.changingExporters]
    .map(([type, exporters]) => ({ type, exporters: [...exporters].filter((name) => name !== certname).sort() }))
    .filter(({ exporters }) => exporters.length > 0);
  if (changing.length === 0) return [];
  const collected = await catalogs.collectedTypes(certname, next);
  const reaching = changing.filter(({ type }) => collected?.includes(type) ?? true);
  const detail = printable(reaching.map(({ type, exporters }) => `${type} from ${someOf(exporters)}`).join('; '));
  return reaching.length > 0 ? [unproved({ reason: collected ? 'collects' : 'mayCollect', detail })] : [];
}

export async function effectsOnQueries(
  certname: string,
  next: EncOutput,
  catalogs: CatalogComparer,
): Promise<Difference[]> {
  const others = [...catalogs.changingHosts].filter((name) => name !== certname).sort();
  const queries = others.length > 0 && (await catalogs.queriesPuppetDb(certname, next));
  if (queries === false) return [];
  return [unproved({ reason: queries ? 'queries' : 'mayQuery', detail: printable(someOf(others)) })];
}
