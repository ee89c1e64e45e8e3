import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, TERMINUS } from './project.ts';

const HEAD = `# Values for the Helm chart of Puppet Server or OpenVox. They put encapi-enc and encapi-autosign into
# /docker-custom-entrypoint.d of each server and the terminus on its ruby-load-path, and change no classification.
# docs/kubernetes.md says how to use them.
# \`npm run docs\` writes this file, so give your own settings in a later values file.
puppetserver:
  masters:
    extraEnv: &settings
      ENCAPI_URL: http://encapi.encapi.svc.cluster.local
      ENCAPI_CLASS_PARAMS: "false"
      # A folder turns the cache on, such as /opt/puppetlabs/server/data/puppetserver/encapi-cache
      ENCAPI_CACHE_DIR: ""
  compilers:
    extraEnv: *settings
  # The chart mounts each of these as an executable file. The image runs only those that end in .sh.
  customentrypoints:
    enabled: true
    configmaps:
`;

const INSTALL_TERMINUS = `#!/bin/sh
# A server that does not use the terminus must start without it, so only repoint-terminus.yaml insists on it.
folder=\${ENCAPI_RUBY_LOAD_PATH:-/opt/puppetlabs/puppet/lib/ruby/vendor_ruby}/puppet/indirector/node
umask 022
{ mkdir -p "$folder" && cat "$(dirname "$0")/encapi-terminus" >"$folder/encapi.rb"; } ||
  echo "encapi's terminus is not installed, since $(id -un) cannot write to $folder" >&2
`;

/** A values file cannot name other files, so it holds the scripts. */
export function helmValues(): string {
  const files = {
    'encapi-enc': readFileSync(join(ROOT, 'puppet/encapi-enc'), 'utf8'),
    'encapi-autosign': readFileSync(join(ROOT, 'puppet/encapi-autosign'), 'utf8'),
    'encapi-terminus': readFileSync(TERMINUS, 'utf8'),
    'encapi-install-terminus.sh': INSTALL_TERMINUS,
  };
  const entries = Object.entries(files).map(
    ([name, text]) => `      ${name}: |\n${text.replace(/^(?=.)/gm, ' '.repeat(8))}`,
  );
  return HEAD + entries.join('');
}
