import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { GateReport } from '../core/schemas/gate.ts';
import { ENCAPI, ENCAPI_ENC } from '../scripts/project.ts';
import { run } from '../scripts/sandbox.ts';
import { certname, medians, type Rig, seconds } from './rig.ts';

const HOSTS = Array.from({ length: 50 }, (_, index) => certname(index));
const PROFILES = 10;
/** A service is a defined resource with a package, a templated file and a service. A catalog then has 200 resources. */
const SERVICES_IN_A_PROFILE = 5;

/** Puppet asks Facter for these facts. Giving them keeps Facter from resolving names or probing the host. */
const GIVEN_FACTS =
  'FACTER_fqdn=puppet.example.net FACTER_hostname=puppet FACTER_domain=example.net FACTER_ipaddress=127.0.0.1 FACTER_ipaddress6=::1';

function files(folder: string): Record<string, string> {
  const profiles = Array.from({ length: PROFILES }, (_, index) => `profiles::p${index}`);
  const profile = (name: string, index: number): [string, string] => [
    `repo/modules/profiles/manifests/p${index}.pp`,
    `class ${name}(Integer $workers = 4) {
      ${SERVICES_IN_A_PROFILE}.each |$n| { profiles::service { "s${index}-\${n}": workers => $workers } }
    }`,
  ];
  const facts = (host: string): [string, string] => {
    const values = { clientcert: host, fqdn: host, os: { family: 'Debian' }, processors: { count: 4 } };
    return [`facts/${host}.yaml`, `---\nname: ${host}\nvalues: ${JSON.stringify(values)}\n`];
  };
  return {
    ...Object.fromEntries([...profiles.map(profile), ...HOSTS.map(facts)]),
    'repo/manifests/site.pp': '',
    'repo/hiera.yaml': 'version: 5\nhierarchy: [{name: common, path: common.yaml}]\n',
    'repo/data/common.yaml': 'profiles::p0::workers: 8\n',
    'repo/modules/roles/manifests/web.pp': `class roles::web { include ${profiles.join(', ')} }`,
    'repo/modules/profiles/manifests/service.pp': `define profiles::service(Integer $workers) {
      package { $title: }
      -> file { "/etc/\${title}.conf": content => epp('profiles/service.epp', { name => $title, workers => $workers }) }
      ~> service { $title: ensure => running }
    }`,
    'repo/modules/profiles/templates/service.epp':
      "<%- |$name, $workers| -%>\nname <%= $name %>\nhost <%= $facts['fqdn'] %>\nworkers <%= $workers %>\n<% if $name == 's0-0' { %>rack <%= $rack %><% } %>\n",
    'hosts.txt': HOSTS.join('\n'),
    'old-enc': "#!/bin/sh\necho '{classes: [roles::web], parameters: {rack: old}}'\n",
    'new-enc': `#!/bin/sh\nENCAPI_CONFIG='${folder}/enc.conf' exec '${ENCAPI_ENC}' "$@"\n`,
    puppet: `#!/bin/sh\n${GIVEN_FACTS} exec puppet "$@"\n`,
  };
}

/** Every host's catalog changes, which is the gate's slowest case: it compiles the old answer twice. */
export async function catalogs(rig: Rig): Promise<void> {
  const { client, env, url } = await rig.replica();
  const nodes = HOSTS.map((host) => ({
    certname: host,
    role: 'roles::web',
    environment: 'testing',
    params: { rack: 'new' },
  }));
  await client.apply('default', { nodes });
  const folder = rig.path('catalogs');
  const at = (name: string): string => join(folder, name);
  for (const [name, text] of Object.entries({ ...files(folder), 'enc.conf': `ENCAPI_URL=${url}\n` })) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), text, { mode: 0o755 });
  }

  const gate = async (): Promise<void> => {
    const answers = ['--old-enc', at('old-enc'), '--new-enc', at('new-enc'), '--hosts', at('hosts.txt')];
    const compiles = ['--catalogs', '--control-repo', at('repo'), '--facts', at('facts')];
    const { stdout, output } = await run(process.execPath, [ENCAPI, 'gate', '--json', ...answers, ...compiles], {
      env,
    });
    const { differences }: GateReport = JSON.parse(stdout);
    if (differences.find(({ cause }) => cause.includes('File[/etc/s0-0.conf]'))?.hosts !== HOSTS.length)
      throw new Error(`the gate did not find the change:\n${output.slice(0, 2000)}`);
  };
  const octocatalogDiff = async (host: string): Promise<void> => {
    const { code, output } = await run('octocatalog-diff', [
      ...['--hostname', host, '--fact-file', at(`facts/${host}.yaml`), '--puppet-binary', at('puppet')],
      ...['--bootstrapped-from-dir', at('repo'), '--bootstrapped-to-dir', at('repo')],
      ...['--from-enc', at('old-enc'), '--to-enc', at('new-enc'), '--no-color'],
    ]);
    if (code !== 2 || !output.includes('File[/etc/s0-0.conf]'))
      throw new Error(`octocatalog-diff did not find the change:\n${output.slice(-2000)}`);
  };

  const { ours } = await medians(3, async () => ({ ours: await seconds(gate) }));
  const theirs = await seconds(async () => {
    for (const host of HOSTS) await octocatalogDiff(host);
  });
  const ourRate = HOSTS.length / ours;
  const theirRate = HOSTS.length / theirs;
  rig.ratio('Hosts a second with `--catalogs`, against octocatalog-diff', ourRate, theirRate, '/s', 8, true);
}
