import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Variables } from '../io/variables.ts';
import { TERMINUS } from '../scripts/project.ts';
import { isolatedEnv } from '../scripts/sandbox.ts';
import type { PuppetCa } from './puppet-ca.ts';
import { succeed } from './rig.ts';

// Debian's Puppet Server on loopback, with every folder of its own.

const PACKAGED = '/etc/puppet/puppetserver';
const START_TIMEOUT_MS = 300_000;

export const LOG_TO_STDOUT =
  '<configuration><appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%m%n</pattern></encoder></appender><root level="info"><appender-ref ref="out"/></root></configuration>';

export interface PuppetServerOptions {
  folder: string;
  port: number;
  /** The lines of `[server]` in puppet.conf. */
  settings: string[];
  /** The server gets its certificate from this CA, under `name`. Without one, it makes a CA of its own. */
  ca?: PuppetCa;
  /** Its `$servername`. */
  name?: string;
  /** The URL of the PuppetDB in which it stores facts and catalogs. */
  puppetdb?: string;
  /** A further rule for auth.conf. */
  authRule?: string;
  env?: Variables;
}

export interface JavaServer {
  log: () => string;
  stop: () => Promise<unknown>;
}

/** Resolves once the log has `readyText`. */
export async function startJava(args: string[], cwd: string, readyText: string, env?: Variables): Promise<JavaServer> {
  const server = spawn('java', args, { cwd, env: { ...isolatedEnv(), ...env } });
  let log = '';
  for (const stream of [server.stdout, server.stderr]) stream.on('data', (chunk) => (log += chunk));
  const ended = once(server, 'close');
  const stop = (): Promise<unknown> => {
    server.kill('SIGKILL');
    return ended;
  };
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!log.includes(readyText)) {
    if (server.exitCode !== null || Date.now() > deadline) {
      await stop();
      throw new Error(`the server did not start:\n${log.slice(-4000)}`);
    }
    await sleep(100);
  }
  return { log: () => log, stop };
}

/** JRuby does not see Debian's gems, and fails on some of them if it does. So it gets copies of just these. */
async function copyEyaml(target: string): Promise<void> {
  const script = `%w[hiera/backend/eyaml optimist highline].each do |feature|
    require feature
    FileUtils.cp_r(Dir[$:.resolve_feature_path(feature).last.delete_suffix("#{feature}.rb") + feature[/\\w+/] + '{,.rb}'], ARGV[0])
  end`;
  await succeed('ruby', ['-rfileutils', '-e', script, target]);
}

function packaged(path: string): string {
  return readFileSync(join(PACKAGED, path), 'utf8');
}

function services(hasOwnCa: boolean): string {
  const all = readdirSync(join(PACKAGED, 'services.d')).flatMap((name) => packaged(`services.d/${name}`).split('\n'));
  // The analytics service would call its vendor.
  const text = all.filter((line) => !line.includes('analytics') && !line.startsWith('#')).join('\n');
  return hasOwnCa ? text : text.replaceAll('certificate-authority-service', 'certificate-authority-disabled-service');
}

function filesOf(options: PuppetServerOptions & { name: string }): object {
  const { folder, port, settings, ca, name, puppetdb, authRule = '' } = options;
  const folders = ['conf', 'code', 'var', 'run', 'log'].map((its) => `server-${its}-dir: "${folder}/${its}"`);
  const ssl = `ssl-cert: "${folder}/ssl/certs/${name}.pem", ssl-key: "${folder}/ssl/private_keys/${name}.pem",
    ssl-ca-cert: "${folder}/ssl/certs/ca.pem", ssl-crl-path: "${folder}/ssl/crl.pem"`;
  const stores = puppetdb ? ['storeconfigs = true', 'storeconfigs_backend = puppetdb'] : [];
  return {
    'conf.d/auth.conf': packaged('conf.d/auth.conf').replace('rules: [', () => `rules: [\n${authRule}`),
    'conf.d/web-routes.conf': packaged('conf.d/web-routes.conf'),
    'conf.d/puppetserver.conf': `${packaged('conf.d/puppetserver.conf')}
      jruby-puppet: { max-active-instances: 1, gem-home: "${folder}/gems", ${folders.join(', ')} }
      jruby-puppet.ruby-load-path += "${folder}/lib"
      webserver: { client-auth: want, ssl-host: 127.0.0.1, ssl-port: ${port}, ${ca ? ssl : ''} }
      metrics: { server-id: test }
      product: { check-for-updates: false }
      global: { logging-config: "${folder}/logback.xml" }`,
    ...Object.fromEntries(
      Object.entries(givenFacts(name)).map(([fact, value]) => [
        `lib/facter/${fact}.rb`,
        `Facter.add(:${fact}, weight: 1000) { setcode { '${value}' } }`,
      ]),
    ),
    'lib/puppet/indirector/node/encapi.rb': readFileSync(TERMINUS, 'utf8'),
    'logback.xml': LOG_TO_STDOUT,
    'services.cfg': services(!ca),
    'conf/puppet.conf': [
      ...['[main]', `certname = ${name}`, `ssldir = ${folder}/ssl`],
      ...['[server]', `cadir = ${folder}/ca`, 'reports = none', ...stores, ...settings, ''],
    ].join('\n'),
    ...(puppetdb && {
      'conf/puppetdb.conf': `[main]\nserver_urls = ${puppetdb}\n`,
      'conf/routes.yaml': 'server: {facts: {terminus: puppetdb, cache: json}}\n',
    }),
  };
}

/** Puppet asks Facter for these facts. Giving them keeps Facter from resolving names or probing the host. */
export function givenFacts(fqdn: string): Record<string, string> {
  const [hostname = '', ...domain] = fqdn.split('.');
  return { fqdn, hostname, domain: domain.join('.') || 'test', ipaddress: '127.0.0.2', ipaddress6: '::1' };
}

export async function startPuppetServer(options: PuppetServerOptions): Promise<JavaServer & { url: string }> {
  const { folder, port, ca, name = 'localhost', env } = options;
  for (const [path, text] of Object.entries(filesOf({ ...options, name }))) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  if (ca) cpSync(ca.ssldir, join(folder, 'ssl'), { recursive: true });
  await copyEyaml(join(folder, 'lib'));
  const jvm = ['-Xmx1g', '-Djruby.lib=/usr/share/jruby/lib', '-jar', '/usr/share/puppetserver/puppetserver.jar'];
  const args = [...jvm, '--config', 'conf.d', '--bootstrap-config', 'services.cfg'];
  const server = await startJava(args, folder, 'ready to handle requests', env);
  return { ...server, url: `https://127.0.0.1:${port}` };
}
