import type { Difference } from '../../core/gate/difference.ts';
import { unproved } from '../../core/gate/unproved.ts';
import { printable, someOf } from '../../core/text/display.ts';
import type { CatalogComparer } from './comparer.ts';
import type { EncOutput } from './compilers.ts';

/**
 * A host collects what PuppetDB has today, so its own catalogs cannot show that another host will export something else.
 * Call this once every host has been compared.
 */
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
