import { join } from 'node:path';
import { startPuppetServer as start } from '../../bench/puppet-server.ts';
import { run } from '../../scripts/sandbox.ts';
import { scratch } from './files.ts';
import { atEnd } from './lifetime.ts';
import { codeBlocks } from './manual.ts';
import { puppetFolders } from './puppet.ts';
import { freePort } from './stand-ins.ts';

/** A test is over before the JVM's optimizing compiler would pay. */
export const QUICK_JVM = { JAVA_TOOL_OPTIONS: '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC' };

/** What a certificate needs, so that a Puppet Server or PuppetDB on loopback can use it. */
export const ON_LOOPBACK = { altNames: 'IP:127.0.0.1,DNS:localhost', keyType: 'rsa:2048' };

/** The rule for auth.conf as the manual shows it. It allows compiler.example.net. */
export function documentedAuthRule() {
  return codeBlocks('docs/gate.md').find(({ language }) => language === 'hocon').text;
}

export async function startPuppetServer({ folder = scratch(), ...options }) {
  const port = await freePort();
  const server = await start({ folder, port, ...options, env: { ...QUICK_JVM, ...options.env } });
  atEnd(server.stop);
  return { ...server, port, folder, environments: join(folder, 'code/environments') };
}

/** A real agent whose facts are given, so that Facter does not run. */
export function agentOf(certname, port, values = {}) {
  const folder = scratch({
    [`facts/${certname}.json`]: { name: certname, values: { clientcert: certname, ...values } },
  });
  const settings = [
    `--certname=${certname}`,
    '--server=localhost',
    `--serverport=${port}`,
    '--facts_terminus=json',
    `--client_datadir=${folder}`,
  ];
  const once = ['agent', '--test', '--color=false', '--waitforcert=0', '--no-report'];
  return { folder, run: (...more) => run('puppet', [...once, ...puppetFolders(folder), ...settings, ...more]) };
}
