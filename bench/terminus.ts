import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { DesiredSet } from '../core/schemas/stacks.ts';
import { ENCAPI_ENC } from '../scripts/project.ts';
import { freePort } from '../scripts/sandbox.ts';
import { PuppetCa } from './puppet-ca.ts';
import { startPuppetServer } from './puppet-server.ts';
import { applyTo, certname, medians, type Rig, sampleNodes, succeed } from './rig.ts';

// What a lookup costs inside a real Puppet Server, through the terminus and through `exec`.

const NODES = 100;
const WARM_UP_ROUNDS = 9;
const ROUNDS = 7;
const COMPILER = 'compiler.example.net';
/** Puppet's default, which decides what a handshake costs. */
const PUPPET_KEY = 'rsa:4096';
const AUTH_RULE = `{match-request: {path: "/puppet/v4/catalog", type: path}, allow: "${COMPILER}", sort-order: 400, name: bench},`;

/**
 * A server has one `node_terminus`, so a function asks both in turn for each host, as an agent's catalog request would.
 * It gives their mean times in milliseconds. The terminus goes first, since `exec` needs the facts that it has sent.
 */
const FUNCTION = `Puppet::Functions.create_function(:time_lookups) do
  def time_lookups(certnames, values)
    termini = %i[encapi exec].to_h { |name| [name, Puppet::Node.indirection.terminus(name)] }
    spent = Hash.new(0.0)
    certnames.each do |certname|
      trusted = Puppet::Context::TrustedInformation.new('remote', certname, { 'pp_datacenter' => 'syd1' })
      termini.each do |name, terminus|
        options = { environment: 'production', facts: Puppet::Node::Facts.new(certname, values.dup), transaction_uuid: 'bench' }
        request = Puppet::Indirector::Request.new(:node, :find, certname, nil, options)
        start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
        node = Puppet.override(trusted_information: trusted) { terminus.find(request) }
        spent[name] += Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
        raise "#{name} did not apply the rules" unless node.parameters.values_at('packages', 'zone') == %w[dnf au]
      end
    end
    spent.map { |name, seconds| "#{name}=#{seconds * 1000 / certnames.size}" }.join(' ')
  end
end
`;

const FILES = {
  'development/manifests/site.pp': '',
  'production/lib/puppet/functions/time_lookups.rb': FUNCTION,
  'production/manifests/site.pp': "notify { time_lookups($facts['certnames'], $facts['of_each']): }\n",
};

const GROUPS: DesiredSet['groups'] = [
  { name: 'el9', match: { facts: { 'os.family': 'RedHat', 'os.release.major': '9' } }, params: { packages: 'dnf' } },
  { name: 'syd1', match: { trusted: { 'extensions.pp_datacenter': 'syd1' } }, params: { zone: 'au' } },
];

/** About as many values as Facter gives. Both sides merge them into the node. */
const FACTS = {
  os: { family: 'RedHat', release: { major: '9' } },
  ...Object.fromEntries(
    Array.from({ length: 120 }, (_, index) => [`fact${index}`, { a: 'text', b: index, c: [true] }]),
  ),
};

export async function terminus(rig: Rig): Promise<void> {
  const ca = await PuppetCa.create(rig.path('ssl'));
  const { cert, key } = await ca.issue(COMPILER, { altNames: 'IP:127.0.0.1', keyType: PUPPET_KEY });
  const own = await ca.issue('encapi.example.net', { altNames: 'IP:127.0.0.1', keyType: PUPPET_KEY });
  const plain = await rig.replica();
  await applyTo(plain, { ...sampleNodes(NODES), groups: GROUPS });
  const { token } = await plain.client.createToken({ name: 'compilers', scope: 'compiler' });
  const secure = await rig.replica(plain.databaseUrl, {
    ENCAPI_TLS_CERT: own.cert,
    ENCAPI_TLS_KEY: own.key,
    ENCAPI_TLS_CLIENT_CA: ca.bundle,
    ENCAPI_COMPILERS: COMPILER,
  });

  const folder = rig.path('puppetserver');
  for (const [name, text] of Object.entries(FILES)) {
    const path = join(folder, 'code/environments', name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  const ENCAPI_CONFIG = join(folder, 'enc.conf');
  const server = await startPuppetServer({
    folder,
    port: await freePort(),
    ca,
    name: COMPILER,
    settings: [`external_nodes = ${ENCAPI_ENC}`, 'environment_timeout = unlimited'],
    authRule: AUTH_RULE,
    env: { ENCAPI_CONFIG },
  });
  const request = JSON.stringify({
    certname: COMPILER,
    environment: 'production',
    persistence: { facts: false, catalog: false },
    facts: { values: { certnames: Array.from({ length: NODES }, (_, index) => certname(index)), of_each: FACTS } },
  });
  const round = async (): Promise<Record<'encapi' | 'exec', number>> => {
    const tls = ['--cert', cert, '--key', key, '--cacert', ca.bundle];
    const catalog = await succeed('curl', ['-sS', ...tls, '--json', request, `${server.url}/puppet/v4/catalog`]);
    const times = catalog.match(/encapi=([\d.]+) exec=([\d.]+)/);
    if (!times) throw new Error(`the lookups failed: ${catalog.slice(0, 2000)}`);
    return { encapi: Number(times[1]), exec: Number(times[2]) };
  };
  const compare = async (measure: string, settings: string[]): Promise<void> => {
    writeFileSync(ENCAPI_CONFIG, settings.map((line) => `${line}\n`).join(''));
    await medians(WARM_UP_ROUNDS, round);
    const { encapi, exec } = await medians(ROUNDS, round);
    rig.ratio(measure, encapi, exec, 'ms', 0.3);
  };
  try {
    await compare('A lookup in Puppet Server through the terminus, against `exec`', [
      `ENCAPI_URL=${plain.url}`,
      `ENCAPI_TOKEN=${token}`,
    ]);
    await compare("The same over HTTPS with the compiler's certificate and the cache", [
      `ENCAPI_URL=${secure.url}`,
      `ENCAPI_CACERT='${ca.bundle}'`,
      `ENCAPI_CLIENT_CERT='${cert}'`,
      `ENCAPI_CLIENT_KEY='${key}'`,
      `ENCAPI_CACHE_DIR='${folder}/cache'`,
    ]);
  } finally {
    await server.stop();
  }
}
