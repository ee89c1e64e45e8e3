import { isJsonObject, type Json } from '../core/values/json.ts';
import { type DescribedHost, type ManifestSettings, mapAt, readManifests, textAt, toHostList } from './manifests.ts';
import type { HostList, Source } from './source.ts';

// Metal3's BareMetalHost manifests as a source.

/** What Metal3 uses when a manifest names none. */
const DEFAULT_BOOT_MODE = 'UEFI';

/** `kubectl get -o yaml` wraps its objects in a List. */
function objectsOf(document: Json): Json[] {
  return isJsonObject(document) && Array.isArray(document.items) ? document.items : [document];
}

/** Only these few fields are read, which is how the BMC and its credentials stay behind. */
function describe(manifest: Json, { roleKey, environmentKey, mapRole }: ManifestSettings): DescribedHost {
  const metadata = mapAt(manifest, 'metadata');
  const spec = mapAt(manifest, 'spec');
  const annotations = mapAt(metadata, 'annotations');
  const labels = mapAt(metadata, 'labels');
  const mac = textAt(spec, 'bootMACAddress');
  const label = textAt(labels, roleKey);
  return {
    name: textAt(metadata, 'name') ?? '',
    certname: textAt(annotations, 'encapi/certname'),
    // A label cannot hold a colon, and a class name cannot hold a dot.
    role: textAt(annotations, roleKey) ?? (mapRole?.has(label ?? '') ? label : label?.replaceAll('.', '::')),
    environment: textAt(annotations, environmentKey) ?? textAt(labels, environmentKey),
    params: { ...(mac && { boot_mac: mac }), boot_mode: textAt(spec, 'bootMode') ?? DEFAULT_BOOT_MODE },
  };
}

async function listHosts(settings: ManifestSettings): Promise<HostList> {
  const { name, documents } = await readManifests(settings.file);
  const manifests = documents.flatMap(objectsOf).filter((object) => textAt(object, 'kind') === 'BareMetalHost');
  if (manifests.length === 0) throw new Error(`${name}: it holds no object of kind BareMetalHost`);
  const hosts = manifests.map((manifest) => describe(manifest, settings));
  return toHostList(hosts, settings);
}

export function open(settings: ManifestSettings): Source {
  return { hosts: () => listHosts(settings) };
}
