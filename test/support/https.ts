import { PuppetCa } from '../../bench/puppet-ca.ts';
import { run } from '../../scripts/sandbox.ts';
import { node, spawnEncapi, startEncapi } from './encapi.ts';
import { scratch } from './files.ts';

export const COMPILER = 'compiler.example.net';

/** A Puppet CA, a compiler's certificate, and the settings of a server that requires one or a token. */
export async function puppetSite() {
  const ca = await PuppetCa.create(scratch());
  const server = await ca.issue('encapi.example.net', { altNames: 'IP:127.0.0.1' });
  const settings = {
    ENCAPI_TLS_CERT: server.cert,
    ENCAPI_TLS_KEY: server.key,
    ENCAPI_TLS_CLIENT_CA: ca.bundle,
    ENCAPI_COMPILERS: `${COMPILER}, second.example.net`,
    ENCAPI_REQUIRE_READ_TOKEN: 'true',
  };
  return { ca, server, compiler: await ca.issue(COMPILER), settings };
}

/** Starts the site's server with the node a.net. `plain` is a second replica, which speaks HTTP. */
export async function startSite(site, env) {
  const plain = await startEncapi();
  await plain.seed([node('a.net')]);
  const encapi = await spawnEncapi({ ...site.settings, DATABASE_URL: plain.databaseUrl, ...env });
  /** Asks with curl, on a new connection. */
  const ask = async (client, path = '/api/v1/nodes/a.net/enc', ...options) => {
    const credentials = client ? ['--cert', client.cert, '--key', client.key] : [];
    const args = ['-sS', '-w', '%{http_code}', '--cacert', site.ca.bundle, ...credentials, ...options];
    const { stdout, stderr } = await run('curl', [...args, encapi.url + path]);
    return { status: Number(stdout.slice(-3)), text: stdout.slice(0, -3) + stderr };
  };
  return { ...site, plain, encapi, ask };
}
