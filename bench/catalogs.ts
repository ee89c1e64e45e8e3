import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { GateReport } from '../core/schemas/gate.ts';
import type { Variables } from '../io/variables.ts';
import { ENCAPI, ENCAPI_ENC } from '../scripts/project.ts';
import { freePort, run } from '../scripts/sandbox.ts';
import { PuppetCa } from './puppet-ca.ts';
import { givenFacts, type JavaServer, startPuppetServer } from './puppet-server.ts';
import { certname, medians, type Rig, seconds, succeed } from './rig.ts';

const HOSTS = Array.from({ length: 50 }, (_, index) => certname(index));
const PROFILES = 10;
/** A service is a defined resource with a package, a templated file and a service. A catalog then has 200 resources. */
const SERVICES_IN_A_PROFILE = 5;

const GIVEN_FACTS = Object.entries(givenFacts('puppet.example.net')).map(([fact, value]) => `FACTER_${fact}=${value}`);
const AUTH_RULE =
  '{match-request: {path: "/puppet/v4/catalog", type: path}, allow: gate, sort-order: 400, name: gate},';

function encWith(settingsFile: string): string {
  return `#!/bin/sh\nENCAPI_CONFIG='${settingsFile}' exec '${ENCAPI_ENC}' "$@"\n`;
}

function factsOf(host: string): object {
  return { clientcert: host, fqdn: host, os: { family: 'Debian' }, processors: { count: 4 } };
}

function files(folder: string): Record<string, string> {
  const profiles = Array.from({ length: PROFILES }, (_, index) => `profiles::p${index}`);
  const profile = (name: string, index: number): [string, string] => [
    `repo/modules/profiles/manifests/p${index}.pp`,
    `class ${name}(Integer $workers = 4) {
      ${SERVICES_IN_A_PROFILE}.each |$n| { profiles::service { "s${index}-\${n}": workers => $workers } }
    }`,
  ];
  const facts = (host: string): [string, string] => [
    `facts/${host}.yaml`,
    `---\nname: ${host}\nvalues: ${JSON.stringify(factsOf(host))}\n`,
  ];
  const trusted = { extensions: {}, external: {} };
  return {
    'inventory.json': JSON.stringify(
      HOSTS.map((host) => ({ certname: host, environment: 'production', facts: factsOf(host), trusted })),
    ),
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
    'old-enc': '#!/bin/sh\n[ "${1#host}" != "$1" ] && echo \'{classes: [roles::web], parameters: {rack: old}}\'\n',
    'new-enc': encWith(`${folder}/enc.conf`),
    puppet: `#!/bin/sh\n${GIVEN_FACTS.join(' ')} exec puppet "$@"\n`,
  };
}

type PathOf = (name: string) => string;

/** Seeds encapi with hosts in this rack, and writes the files of the old classifier, which has them in the rack `old`. */
async function prepare(rig: Rig, rack: string): Promise<{ at: PathOf; env: Variables }> {
  const { client, env, url } = await rig.replica();
  const nodes = HOSTS.map((host) => ({ certname: host, role: 'roles::web', environment: 'testing', params: { rack } }));
  await client.apply('default', { nodes });
  const folder = rig.path('catalogs');
  const at: PathOf = (name) => join(folder, name);
  for (const [name, text] of Object.entries({ ...files(folder), 'enc.conf': `ENCAPI_URL=${url}\n` })) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), text, { mode: 0o755 });
  }
  return { at, env };
}

async function runGate(at: PathOf, env: Variables, compiles: string[], changedHosts: number): Promise<void> {
  const answers = ['--old-enc', at('old-enc'), '--new-enc', at('new-enc'), '--hosts', at('hosts.txt')];
  const { stdout, output } = await run(
    process.execPath,
    [ENCAPI, 'gate', '--json', '--catalogs', ...answers, ...compiles],
    { env },
  );
  const { differences, compiled_hosts }: GateReport = JSON.parse(stdout);
  const found = differences.find(({ cause }) => cause.includes('File[/etc/s0-0.conf]'))?.hosts ?? 0;
  if (found !== changedHosts || compiled_hosts !== HOSTS.length)
    throw new Error(`the gate did not find what has changed:\n${output.slice(0, 2000)}`);
}

/** Every host's catalog changes, which is the gate's slowest case: it compiles the old answer twice. */
export async function catalogs(rig: Rig): Promise<void> {
  const { at, env } = await prepare(rig, 'new');
  const gate = (): Promise<void> =>
    runGate(at, env, ['--control-repo', at('repo'), '--facts', at('facts')], HOSTS.length);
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
  rig.ratio('Hosts a second with `--catalogs`, against octocatalog-diff', ourRate, theirRate, '/s', 15, true);
}

/** The reference asks the same two servers for each catalog with curl, as many at a time as the gate does. */
export async function servers(rig: Rig): Promise<void> {
  const ca = await PuppetCa.create(rig.path('ssl'));
  await ca.issue('puppet.example.net', { altNames: 'IP:127.0.0.1', keyType: 'rsa:2048' });
  const { cert, key } = await ca.issue('gate');
  const same = await prepare(rig, 'old');
  const changed = await prepare(rig, 'new');
  const started: JavaServer[] = [];
  const start = async (enc: string): Promise<string> => {
    const folder = rig.path('puppetserver');
    cpSync(same.at('repo'), join(folder, 'code/environments/production'), { recursive: true });
    const settings = ['node_terminus = exec', `external_nodes = ${enc}`, 'environment_timeout = unlimited'];
    const server = await startPuppetServer({
      folder,
      port: await freePort(),
      ca,
      name: 'puppet.example.net',
      settings,
      authRule: AUTH_RULE,
    });
    started.push(server);
    return server.url;
  };
  try {
    const old = await start(same.at('old-enc'));
    writeFileSync(same.at('served-enc'), encWith(same.at('served.conf')), { mode: 0o755 });
    const next = await start(same.at('served-enc'));
    const compiles = ['--old-server', old, '--new-server', next, '--facts', same.at('inventory.json')];
    const certificate = ['--puppet-cert', cert, '--puppet-key', key, '--puppet-ca', ca.bundle];
    const gate = ({ at, env }: typeof same, changedHosts: number): Promise<number> => {
      cpSync(at('enc.conf'), same.at('served.conf'));
      return seconds(() => runGate(at, env, [...compiles, ...certificate], changedHosts));
    };
    const fetchAll = (url: string): Promise<string> => {
      const requests = HOSTS.map((host) => {
        const persistence = { facts: false, catalog: false };
        const body = { certname: host, environment: 'production', persistence, facts: { values: factsOf(host) } };
        return [
          '--fail',
          '--cert',
          cert,
          '--key',
          key,
          '--cacert',
          ca.bundle,
          '--json',
          JSON.stringify(body),
          `${url}/puppet/v4/catalog`,
        ];
      });
      return succeed('curl', [
        '--silent',
        '--parallel',
        '--parallel-max',
        '2',
        ...requests.flatMap((its, index) => (index > 0 ? ['--next', ...its] : its)),
      ]);
    };
    const round = async (): Promise<Record<'open' | 'closed' | 'bare', number>> => ({
      open: await gate(same, 0),
      closed: await gate(changed, HOSTS.length),
      bare: await seconds(() => Promise.all([old, next].map(fetchAll))),
    });
    // The first round only warms JRuby up.
    await round();
    const { open, closed, bare } = await medians(3, round);
    const rate = (time: number): number => HOSTS.length / time;
    rig.ratio('Hosts a second on two Puppet Servers, against fetching their catalogs', rate(open), rate(bare), '/s');
    rig.ratio('The same when every catalog changes', rate(closed), rate(bare), '/s');
  } finally {
    await Promise.all(started.map(({ stop }) => stop()));
  }
}
