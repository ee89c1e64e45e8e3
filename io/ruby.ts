import { existsSync } from 'node:fs';
import type { Variables } from './variables.ts';

/** The packages of Puppet and OpenVox install their own Ruby here. */
const BUNDLED_RUBY = '/opt/puppetlabs/puppet/bin/ruby';

/** The command of the Ruby that is most likely Puppet's. It need not exist. */
export function rubyCommand(env: Variables): string {
  return env.ENCAPI_PUPPET_RUBY || (existsSync(BUNDLED_RUBY) ? BUNDLED_RUBY : 'ruby');
}

/** The variables that Ruby inherits. Those of encapi stay out, because some hold tokens. */
export function rubyVariables(env: Variables): Variables {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith('ENCAPI_')));
}
