import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

// The provider as tofu installs it. Its files are the same for every platform and on every machine, so its hash is too.

const require = createRequire(import.meta.url);

export const PROVIDER_SOURCE = 'encapi.internal/encapi/encapi';
export const PROVIDER_PLATFORMS = ['darwin_amd64', 'darwin_arm64', 'freebsd_amd64', 'linux_amd64', 'linux_arm64'];

export interface ProviderFile {
  name: string;
  bytes: Buffer;
  mode: number;
}

export function providerVersion(): string {
  return require('#package').version;
}

/** Sorted by name. */
export function providerFiles(): ProviderFile[] {
  const read = (alias: string): Buffer => readFileSync(require.resolve(alias));
  return [
    { name: 'provider.cjs', bytes: read('#provider'), mode: 0o644 },
    { name: `terraform-provider-encapi_v${providerVersion()}`, bytes: read('#provider-launcher'), mode: 0o755 },
  ];
}
