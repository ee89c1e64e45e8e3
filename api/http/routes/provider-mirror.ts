import { createHash } from 'node:crypto';
import { Type } from 'typebox';
import { notFound } from '../../../core/errors/encapi-error.ts';
import { PROVIDER_PLATFORMS, PROVIDER_SOURCE, providerFiles, providerVersion } from '../../../io/provider-package.ts';
import { type App, routesTagged } from '../route-config.ts';

// The provider, offered by the network mirror protocol of tofu and Terraform.

const route = routesTagged('provider', { inMemory: true });
const Anything = Type.Unsafe<object>({ description: 'An index as JSON, or the archive' });

function sha256(bytes: Buffer | string, encoding: 'hex' | 'base64'): string {
  return createHash('sha256').update(bytes).digest(encoding);
}

/** By the name of the file in the mirror. */
async function mirrorFiles(): Promise<Map<string, object>> {
  const { zipSync } = await import('fflate');
  const version = providerVersion();
  const files = providerFiles();
  // A lock file has this hash, which is of the unpacked files.
  const hash = `h1:${sha256(files.map(({ name, bytes }) => `${sha256(bytes, 'hex')}  ${name}\n`).join(''), 'base64')}`;
  const unix = (mode: number): object => ({ os: 3, attrs: mode << 16, mtime: '2000-01-01', level: 0 });
  const archive = zipSync(Object.fromEntries(files.map(({ name, bytes, mode }) => [name, [bytes, unix(mode)]])));
  const url = `terraform-provider-encapi_${version}.zip`;
  return new Map<string, object>([
    ['index.json', { versions: { [version]: {} } }],
    [
      `${version}.json`,
      { archives: Object.fromEntries(PROVIDER_PLATFORMS.map((platform) => [platform, { url, hashes: [hash] }])) },
    ],
    [url, Buffer.from(archive)],
  ]);
}

export function providerMirrorRoutes(app: App): void {
  let files: ReturnType<typeof mirrorFiles> | undefined;
  const params = Type.Object({ file: Type.String() });
  app.get(
    `/providers/${PROVIDER_SOURCE}/:file`,
    route('public', 'Get the provider, as from a network mirror', Anything, { params }),
    async (request) => {
      files ??= mirrorFiles();
      return (await files).get(request.params.file) ?? Promise.reject(notFound());
    },
  );
}
