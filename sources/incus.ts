import type { Harvest } from '../inventory/from-import.ts';
import { type ManifestFlags, mapAt, readManifests, textAt, toHarvest } from './manifests.ts';

export async function harvestIncus(flags: ManifestFlags, file: string | undefined): Promise<Harvest> {
  const { name, documents } = await readManifests(file);
  const instances = documents.flat();
  if (!documents.every(Array.isArray) || instances.some((instance) => !textAt(instance, 'name'))) {
    throw new Error(`${name}: this is not the output of: incus list --format json`);
  }
  const hosts = instances.map((instance) => {
    // expanded_config also holds what the instance gets from its profiles.
    const config = { ...mapAt(instance, 'expanded_config'), ...mapAt(instance, 'config') };
    return {
      name: textAt(instance, 'name') ?? '',
      certname: textAt(config, 'user.certname'),
      role: textAt(config, flags.roleKey),
      environment: textAt(config, flags.environmentKey),
    };
  });
  return toHarvest(hosts, flags);
}
