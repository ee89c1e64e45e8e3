import { join } from 'node:path';
import { scratch } from './files.ts';
import { succeed } from './programs.ts';

/** A new pair of keys from hiera-eyaml. `options` are those of a level in hiera.yaml. */
export async function eyamlKeys() {
  const folder = scratch();
  const [privateKey, publicKey] = ['private', 'public'].map((name) => join(folder, `${name}_key.pkcs7.pem`));
  const eyaml = (...args) =>
    succeed('eyaml', [...args, '--pkcs7-private-key', privateKey, '--pkcs7-public-key', publicKey], {
      env: { LC_ALL: 'C.UTF-8' },
    });
  await eyaml('createkeys');
  return {
    options: { pkcs7_private_key: privateKey, pkcs7_public_key: publicKey },
    encrypt: async (text, form = 'string') => (await eyaml('encrypt', '--output', form, '--string', text)).trim(),
  };
}

/** A hiera.yaml with an eyaml level for each pair of keys. */
export function hieraWith(...keys) {
  const level = ({ options }, index) => ({
    name: `${index}`,
    lookup_key: 'eyaml_lookup_key',
    path: 'common.eyaml',
    options,
  });
  return { version: 5, hierarchy: keys.map(level) };
}
