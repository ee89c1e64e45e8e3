import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

export const ROOT = dirname(createRequire(import.meta.url).resolve('#package'));
export const ENCAPI = join(ROOT, 'dist/cli/main.js');
export const ENCAPI_ENC = join(ROOT, 'puppet/encapi-enc');
export const TERMINUS = join(ROOT, 'puppet/lib/puppet/indirector/node/encapi.rb');
export const EXAMPLE_INVENTORY = join(ROOT, 'examples/inventory.yaml');
