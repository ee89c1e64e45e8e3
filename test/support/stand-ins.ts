import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { onTestFinished } from 'vitest';
import { cobblerHandler } from '../../bench/cobbler-stand-in.ts';

/** The URL of a loopback server that lives as long as the test. */
export async function serveHttp(handler, tls) {
  const server = tls ? createTlsServer(tls, handler) : createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`;
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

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

/** PuppetDB's `nodes` and `fact-contents`, with paging. Each node may have `facts`. */
export function puppetDbHandler(known, onRequest = () => {}) {
  return (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://puppetdb');
    if (onRequest(request, response) === 'answered') return;
    const [, , path] = JSON.parse(searchParams.get('query') ?? '[]');
    const factOf = ({ certname, facts }) => ({
      certname,
      path,
      value: path.reduce((value, step) => value?.[step], facts),
    });
    const rows = pathname.endsWith('/nodes') ? known : known.map(factOf).filter(({ value }) => value !== undefined);
    const offset = Number(searchParams.get('offset'));
    response.setHeader('x-records', rows.length);
    response.end(JSON.stringify(rows.slice(offset, offset + Number(searchParams.get('limit')))));
  };
}

/** What answers 404 without being encapi: an ingress, Go's router on a wrong path, and gateways with JSON errors. */
export const FOREIGN_404_BODIES = [
  '',
  '<html><h1>404 Not Found</h1></html>\n',
  '404 page not found\n',
  '{"error":"Not Found"}',
  '{"error":"not found","status":404}',
];

export function serveNotFound(body) {
  return serveHttp((_, response) => response.writeHead(404).end(body));
}
