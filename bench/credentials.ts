import { readFileSync } from 'node:fs';
import { type ConnectionOptions, connect } from 'node:tls';
import { ENCAPI_ENC } from '../scripts/project.ts';
import { timeCommands } from './probes.ts';
import { PuppetCa } from './puppet-ca.ts';
import { certname, medians, type Rig, seconds } from './rig.ts';

// What it costs to require a client certificate for lookups.

const NODES = 100_000;
const CONNECTIONS = 32;
const COMPILER = 'compiler.example.net';
/** Puppet's default, which decides what a handshake costs. */
const PUPPET_KEY = 'rsa:4096';
const CLOSED = { ENCAPI_REQUIRE_READ_TOKEN: 'true' };

/** Looks every node up once over kept connections, and gives the rate. wrk cannot present a client certificate. */
async function rateOverTls(url: string, options: ConnectionOptions): Promise<number> {
  const { hostname: host, port } = new URL(url);
  let asked = 0;
  const keepAsking = (): Promise<void> =>
    new Promise((resolve, reject) => {
      const askNext = (): unknown =>
        asked < NODES
          ? socket.write(
              `GET /api/v1/nodes/${certname((asked++ * 7919) % NODES)}/enc HTTP/1.1\r\nHost: ${host}\r\n\r\n`,
            )
          : socket.end();
      const socket = connect({ ...options, host, port: Number(port) }, askNext);
      // An answer is so short that it comes in one TLS record.
      socket.on('data', (answer: Buffer) => {
        if (answer.toString('latin1', 0, 12) === 'HTTP/1.1 200') askNext();
        else socket.destroy(new Error(`a lookup failed: ${answer}`));
      });
      socket.on('error', reject).on('close', () => resolve());
    });
  return NODES / (await seconds(() => Promise.all(Array.from({ length: CONNECTIONS }, keepAsking))));
}

export async function credentials(rig: Rig): Promise<void> {
  const { databaseUrl } = await rig.seeded(NODES);
  await rig.stopServers();
  await rig.settle();
  const ca = await PuppetCa.create(rig.path('ssl'));
  const server = await ca.issue('encapi.example.net', { altNames: 'IP:127.0.0.1', keyType: PUPPET_KEY });
  const { cert, key } = await ca.issue(COMPILER, { keyType: PUPPET_KEY });
  const https = { ENCAPI_TLS_CERT: server.cert, ENCAPI_TLS_KEY: server.key };
  const compilers = { ENCAPI_TLS_CLIENT_CA: ca.bundle, ENCAPI_COMPILERS: COMPILER };
  const open = await rig.replica(databaseUrl, https);
  const closed = await rig.replica(databaseUrl, { ...https, ...compilers, ...CLOSED });
  const trust = { ca: readFileSync(ca.bundle) };
  const rates = await medians(7, async () => ({
    open: await rateOverTls(open.url, trust),
    closed: await rateOverTls(closed.url, { ...trust, cert: readFileSync(cert), key: readFileSync(key) }),
  }));
  const measure = 'Lookups a second with a client certificate, against open lookups over HTTPS';
  rig.ratio(measure, rates.closed, rates.open, '/s', 0.7, true);

  const enc = (settings: string): string => `env ${settings} '${ENCAPI_ENC}' ${certname(1)}`;
  const { measured, reference } = await timeCommands(
    rig,
    enc(`ENCAPI_URL=${closed.url} 'ENCAPI_CLIENT_CERT=${cert}' 'ENCAPI_CLIENT_KEY=${key}'`),
    enc(`ENCAPI_URL=${open.url}`),
    { ENCAPI_CACERT: ca.bundle },
  );
  rig.ratio('`encapi-enc` with a client certificate, against open lookups over HTTPS', measured, reference, 'ms');
}
