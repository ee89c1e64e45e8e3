import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { cobblerHandler } from '../../bench/cobbler-stand-in.ts';
import { freePort } from '../../scripts/sandbox.ts';
import { atEnd } from './lifetime.ts';

/** The URL of a loopback server that lives as long as the test. */
export async function serveHttp(handler, tls) {
  const server = tls ? createTlsServer(tls, handler) : createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(() => void server.close().closeAllConnections());
  return `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`;
}

export { freePort };

export async function deadUrl() {
  return `http://127.0.0.1:${await freePort()}`;
}

export async function serveCobbler(documents, systems) {
  const answers = new Map(Object.entries(documents));
  return { answers, url: await serveHttp(cobblerHandler(answers, systems)) };
}

export function cobblerAnswer(parameters = '{}', classes = '{roles::web: {}}') {
  return `classes: ${classes}\nenvironment: production\nparameters: ${parameters}\n`;
}

function nodeRow({
  certname,
  catalog_environment = null,
  facts_environment = null,
  deactivated = null,
  expired = null,
}) {
  return { certname, catalog_environment, facts_environment, deactivated, expired };
}

const STORED_AT = new Date().toISOString();

/** A dotted field leads through hashes only, and comes back under its name in lower case. */
function inventoryRow({ certname, facts, facts_environment }, fields) {
  const whole = { certname, facts, trusted: facts.trusted, environment: facts_environment, timestamp: STORED_AT };
  const into = (value, key) => (value?.constructor === Object && Object.hasOwn(value, key) ? value[key] : null);
  return Object.fromEntries(fields.map((field) => [field.toLowerCase(), field.split('.').reduce(into, whole) ?? null]));
}

function catalogRow({ certname, producer = 'test', producer_timestamp = STORED_AT }) {
  return { certname, producer, producer_timestamp };
}

/** PuppetDB's `nodes`, active or inactive, and its `inventory` and `catalogs` with `extract`, with paging. Each node may have `facts`. */
export function puppetDbHandler(known, onRequest = () => {}) {
  return (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://puppetdb');
    if (onRequest(request, response) === 'answered') return;
    const entity = pathname.match(/^\/pdb\/query\/v4\/(nodes|inventory|catalogs)$/)?.[1];
    if (!entity) return void response.writeHead(404).end('Not Found');
    const query = JSON.parse(searchParams.get('query') ?? '[]');
    const asksInactive = query[1] === 'node_state';
    const [, fields = [], [, , only] = []] = asksInactive ? [] : query;
    if (fields.some((field) => field.length > 63 || /\[\d+\]/.test(field))) return void response.writeHead(400).end();
    const asked = known
      .filter(
        ({ certname, deactivated, expired }) =>
          Boolean(deactivated || expired) === asksInactive && certname === (only ?? certname),
      )
      .sort((one, other) => (one.certname < other.certname ? -1 : 1));
    const rows = {
      nodes: () => asked.map(nodeRow),
      inventory: () => asked.filter(({ facts }) => facts).map((node) => inventoryRow(node, fields)),
      catalogs: () => asked.filter(({ catalog_environment }) => catalog_environment).map(catalogRow),
    }[entity]();
    const offset = Number(searchParams.get('offset'));
    if (searchParams.get('include_total') === 'true') response.setHeader('x-records', rows.length);
    response.end(JSON.stringify(rows.slice(offset, offset + Number(searchParams.get('limit') ?? rows.length))));
  };
}

/** What answers 404 without being encapi: an ingress, Go's router on a wrong path, and gateways with JSON errors. */
export const FOREIGN_404_BODIES = [
  '',
  '<html><h1>404 Not Found</h1></html>\n',
  '404 page not found\n',
  '{"error":"Not Found"}',
  '{"error":"not found","status":404}',
  '{"error":"no route","code":"not_found"}',
];

export function serveNotFound(body) {
  return serveHttp((_, response) => response.writeHead(404).end(body));
}
