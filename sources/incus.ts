import { type ManifestSettings, mapAt, readManifests, textAt, toHostList } from './manifests.ts';
import type { HostList, Source } from './source.ts';

// The output of `incus list --format json` as a source.

async function listHosts(settings: ManifestSettings): Promise<HostList> {
  const { name, documents } = await readManifests(settings.file);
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
      role: textAt(config, settings.roleKey),
      environment: textAt(config, settings.environmentKey),
    };
  });
  return toHostList(hosts, settings);
}

export function open(settings: ManifestSettings): Source {
  return { hosts: () => listHosts(settings) };
}
