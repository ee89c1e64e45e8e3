import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './project.ts';

const HEAD = `# Values for the Helm chart of Puppet Server or OpenVox. They put encapi-enc and encapi-autosign into
# /docker-custom-entrypoint.d of each server, and change no classification. docs/kubernetes.md says how to use them.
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

/** A values file cannot name other files, so it holds the scripts. */
export function helmValues(): string {
  const entries = ['encapi-enc', 'encapi-autosign'].map((name) => {
    const script = readFileSync(join(ROOT, 'puppet', name), 'utf8');
    return `      ${name}: |\n${script.replace(/^(?=.)/gm, ' '.repeat(8))}`;
  });
  return HEAD + entries.join('');
}
