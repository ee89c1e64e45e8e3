import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { expect, vi } from 'vitest';
import { LOG_TO_STDOUT, startJava } from '../../bench/puppet-server.ts';
import { selfSigned } from './certificates.ts';
import { createDatabase, query } from './database.ts';
import { cli } from './encapi.ts';
import { scratch, writeFiles } from './files.ts';
import { atEnd } from './lifetime.ts';
import { succeed } from './programs.ts';
import { proxyTo } from './proxy.ts';
import { freePort } from './stand-ins.ts';

const JAR = '/usr/share/puppetdb/puppetdb.jar';

const LONG_NAME = 'long_'.repeat(14);
const ODD_NAMES = ['my-role', 'My_Role', 'a b', 'q?', 'd"q', "s'q", 'back\\', 'rôle', 'l[0]', 'match("x")', LONG_NAME];
const OID = '1.3.6.1.4.1.34380.1.2.1';

const FACTS = {
  site: { role: 'web', list: [{ role: 'first' }, { role: 'second' }], 0: 'keyed', count: 1, 'a b': { c: 'below' } },
  trusted: { certname: 'a.net', extensions: { pp_role: 'db', [OID]: 'by_oid' } },
  ...Object.fromEntries(ODD_NAMES.map((name, index) => [name, `odd${index}`])),
};

/** Only a.net is both active and has a role. */
export const KNOWN_NODES = [
  { certname: 'a.net', catalog_environment: 'production', facts_environment: 'staging', facts: FACTS },
  { certname: 'bare.net', facts_environment: 'production', facts: { site: 'text' } },
  { certname: 'empty.net', facts_environment: 'production', facts: {} },
  { certname: 'factless.net', catalog_environment: 'production' },
  { certname: 'retired.net', facts_environment: 'production', facts: FACTS, deactivated: '2026-01-01T00:00:00Z' },
];

/** Settings of an import, and the role that they give a.net. */
export const ROLE_PLACES = [
  [{ roleFact: 'site.role' }, 'web'],
  [{ roleFact: 'site.list.1.role' }, 'second'],
  [{ roleFact: 'site.a b.c' }, 'below'],
  [{ roleFact: 'trusted.extensions.pp_role' }, 'db'],
  [{ roleExtension: 'pp_role' }, 'db'],
  [{ roleExtension: OID }, 'by_oid'],
  ...ODD_NAMES.map((roleFact, index) => [{ roleFact }, `odd${index}`]),
  ...['absent', 'my_role', 'site.0', 'site.count', 'site.list', 'site.list.2.role', 'site.role.0', 'site..role'].map(
    (roleFact) => [{ roleFact }, undefined],
  ),
  [{ roleFact: 'site.list.0.constructor.name' }, undefined],
];

export async function importFrom(url, ...flags) {
  const result = await cli(['import', 'puppetdb', '--url', url, ...flags]);
  return { ...result, nodes: result.code === 0 ? load(result.stdout).nodes : undefined };
}

export function certificateFlags({ cert, key }) {
  return ['--puppetdb-cert', cert, '--puppetdb-key', key];
}

async function signedBy(ca, name) {
  const folder = scratch();
  const [cert, key] = [`${folder}/cert.pem`, `${folder}/key.pem`];
  const request = `req -newkey rsa:2048 -nodes -days 1 -subj /CN=${name}`.split(' ');
  await succeed('openssl', [...request, '-CA', ca.cert, '-CAkey', ca.key, '-keyout', key, '-out', cert]);
  return { cert, key };
}

/** Debian's PuppetDB on loopback, with a database of its own. */
export async function startPuppetDbWith({ cert, key, ca }, allowed) {
  const [folder, port, tlsPort] = [scratch(), await freePort(), await freePort()];
  const databaseUrl = await createDatabase('template0');
  await query(databaseUrl, 'create extension pg_trgm');
  // The tests' Postgres has only a Unix socket, which JDBC cannot use.
  const { host, pathname, username } = new URL((await proxyTo(databaseUrl)).url);
  writeFiles(folder, {
    'conf.d/auth.conf': readFileSync('/etc/puppetdb/conf.d/auth.conf'),
    'conf.d/puppetdb.ini': `[global]\nvardir = ${folder}\nlogging-config = ${folder}/logback.xml
[puppetdb]\ndisable-update-checking = true\ncertificate-allowlist = ${folder}/allowlist
[database]\nsubname = //${host}${pathname}\nusername = ${username}\npassword = unused\ngc-interval = 0
[jetty]\nhost = 127.0.0.1\nport = ${port}\nssl-host = 127.0.0.1\nssl-port = ${tlsPort}
ssl-cert = ${cert}\nssl-key = ${key}\nssl-ca-cert = ${ca}\n`,
    allowlist: `${allowed.join('\n')}\n`,
    'logback.xml': LOG_TO_STDOUT,
  });
  const jvm = ['-Xmx512m', '-XX:TieredStopAtLevel=1', '-cp', JAR, 'clojure.main', '-m', 'puppetlabs.puppetdb.core'];
  const settings = ['--config', 'conf.d', '--bootstrap-config', '/etc/puppetdb/bootstrap.cfg'];
  atEnd((await startJava([...jvm, 'services', ...settings], folder, 'PuppetDB finished starting')).stop);
  return { databaseUrl, url: `http://127.0.0.1:${port}`, tlsUrl: `https://127.0.0.1:${tlsPort}` };
}

/** A PuppetDB with a CA of its own, which signed `allowed` and `unlisted`. Only the first is on the allow-list. */
export async function startPuppetDb() {
  const ca = await selfSigned();
  const urls = await startPuppetDbWith({ ...ca, ca: ca.cert }, ['allowed']);
  return { ...urls, ca: ca.cert, allowed: await signedBy(ca, 'allowed'), unlisted: await signedBy(ca, 'unlisted') };
}

async function submit(url, command, version, certname, body) {
  const search = new URLSearchParams({ command, version, certname });
  const response = await fetch(`${url}/pdb/cmd/v1?${search}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body,
  });
  expect(await response.text()).toContain('uuid');
}

/** Resolves once PuppetDB has carried out every command that it has been sent. */
export function allStored(url) {
  const waiting = async () =>
    (await (await fetch(`${url}/status/v1/services/puppetdb-status`)).json()).status.queue_depth;
  return vi.waitFor(async () => expect(await waiting()).toBe(0), { timeout: 300_000, interval: 100 });
}

/** Stores nodes as `puppetDbHandler` takes them. `facts` may be JSON text, for numbers that JavaScript lacks. */
export async function storeNodes(url, known) {
  for (const { certname, facts, facts_environment, catalog_environment } of known) {
    const sent = { certname, producer: 'test', producer_timestamp: new Date() };
    if (facts) {
      const rest = JSON.stringify({ ...sent, environment: facts_environment }).slice(1);
      const values = typeof facts === 'string' ? facts : JSON.stringify(facts);
      await submit(url, 'replace_facts', 5, certname, `{"values":${values},${rest}`);
    }
    if (catalog_environment) {
      const empty = {
        version: '1',
        transaction_uuid: null,
        catalog_uuid: null,
        code_id: null,
        edges: [],
        resources: [],
      };
      const catalog = { ...sent, ...empty, environment: catalog_environment };
      await submit(url, 'replace_catalog', 9, certname, JSON.stringify(catalog));
    }
  }
  await allStored(url);
  for (const { certname } of known.filter(({ deactivated }) => deactivated)) {
    await submit(url, 'deactivate_node', 3, certname, JSON.stringify({ certname, producer_timestamp: new Date() }));
  }
  await allStored(url);
}
