import { pino } from 'pino';
import { startServer } from '../../api/server.ts';
import { readSettings } from '../../api/settings.ts';
import { EncapiClient } from '../../client/index.ts';
import { ENCAPI_ENC, EXAMPLE_INVENTORY } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { spawnServer } from '../../scripts/server-process.ts';
import { cli } from './command.ts';
import { createDatabase, query } from './database.ts';
import { scratch } from './files.ts';
import { atEnd } from './lifetime.ts';
import { declared } from './records.ts';

export const TOKEN = 'the-write-token-of-the-tests';
export const COMPILER = 'compiler1.example.net';
export const BURST_WORKER = 'wrk-7.syd1.example.net';
export const WORKER = 'k8swrk01.main.example.net';

export { cli };

/** Reads send `readToken`. */
function handle(server, databaseUrl, readToken = null) {
  const env = { ENCAPI_URL: server.url, ENCAPI_WRITE_TOKEN: TOKEN, ...(readToken && { ENCAPI_TOKEN: readToken }) };
  /** A string or buffer is sent as it is. `token: null` sends none. */
  const request = async (method, path, body, { token = TOKEN, headers } = {}) => {
    const response = await fetch(server.url + path, {
      method,
      body: typeof body === 'object' && !Buffer.isBuffer(body) ? JSON.stringify(body) : body,
      headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers },
      redirect: 'manual',
    });
    const text = await response.text();
    const json = response.headers.get('content-type')?.startsWith('application/json') ? JSON.parse(text) : undefined;
    return { status: response.status, headers: response.headers, text, json };
  };
  const client = new EncapiClient({ url: server.url, token: TOKEN });
  return {
    ...server,
    env,
    databaseUrl,
    client,
    request,
    get: (path, options) => request('GET', path, undefined, { token: readToken, ...options }),
    /** As a compiler asks. */
    lookUp: (certname, search = '', compiler = COMPILER) =>
      request('GET', `/api/v1/nodes/${certname}/enc${search}`, undefined, {
        token: readToken,
        headers: { 'encapi-compiler': compiler },
      }),
    sql: (text, values) => query(databaseUrl, text, values),
    cli: (...args) => cli(args, { env }),
    enc: (certname, more) => run(ENCAPI_ENC, [certname], { env: { ...env, ...more } }),
    seed: (nodes, more, stack = 'default') => client.apply(stack, { nodes, ...more }),
    seedExample: () => cli(['apply', EXAMPLE_INVENTORY], { env }),
    certnames: async () => (await client.nodes.list()).map(({ certname }) => certname),
  };
}

async function withDatabase(env) {
  return {
    ENCAPI_WRITE_TOKEN: TOKEN,
    LISTEN_ADDR: '127.0.0.1:0',
    // Each replica is on a machine of its own, and finds no snapshot there.
    ENCAPI_DATA_DIR: scratch(),
    ...env,
    DATABASE_URL: env.DATABASE_URL ?? (await createDatabase()),
  };
}

/** A server in this process, on a new database unless DATABASE_URL is given. */
export async function startEncapi(env = {}) {
  const settings = await withDatabase(env);
  const server = await startServer(readSettings(settings), pino({ level: 'error' }));
  let stopping = null;
  const stop = () => (stopping ??= server.stop());
  atEnd(stop);
  return handle({ ...server, stop }, settings.DATABASE_URL);
}

/** A server that requires tokens, and so takes secrets in clear text. Every request to it has one. */
export async function startClosedEncapi(env = {}) {
  const { url, stop, databaseUrl } = await startEncapi({ ENCAPI_REQUIRE_READ_TOKEN: 'true', ...env });
  return handle({ url, stop }, databaseUrl, TOKEN);
}

/** A server as a real process, which can be killed. */
export async function spawnEncapi(env = {}, command = undefined) {
  const settings = await withDatabase(env);
  const server = await spawnServer(settings, command);
  atEnd(() => server.stop('SIGKILL'));
  return handle(server, settings.DATABASE_URL);
}

export const node = declared;

export function nodes(count, fields, prefix = 'web') {
  return Array.from({ length: count }, (_, index) => node(`${prefix}${index}.example.net`, fields));
}

/** Nodes as an inventory document. */
export function inventory(listed, sections) {
  return { ...sections, nodes: Object.fromEntries(listed.map(({ certname, ...fields }) => [certname, fields])) };
}
