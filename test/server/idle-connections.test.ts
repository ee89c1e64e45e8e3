import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import Fastify from 'fastify';
import { expect, onTestFinished, test } from 'vitest';
import { serverWithFastLane } from '../../api/http/fast-lane.ts';
import { sendJsonStream } from '../../api/http/large-bodies.ts';

const IDLE_MS = 100;
const SERVICES = {
  settings: {},
  classifier: { immediateDocument: () => 'the document' },
  metrics: { startLookup() {}, endLookup() {} },
};

/** Sends a request on a connection that the client never closes. */
async function ask(path, handler = () => '') {
  const app = Fastify({ serverFactory: (routes) => serverWithFastLane(SERVICES, routes) }).get('/route', handler);
  onTestFinished(() => app.close());
  expect(app.server.timeout).toBeGreaterThan(60_000);
  app.server.timeout = IDLE_MS;
  await app.listen({ host: '127.0.0.1', port: 0 });
  const accepted = once(app.server, 'connection');
  const client = connect(app.server.address().port, '127.0.0.1');
  onTestFinished(() => client.destroy());
  client.write(`GET ${path} HTTP/1.1\r\nHost: a\r\n\r\n`);
  return { client, onServer: (await accepted)[0] };
}

test('a connection that is idle after a lookup is closed', async () => {
  const { client } = await ask('/api/v1/nodes/a.net/enc');
  expect(await text(client)).toMatch(/Connection: keep-alive\r\n\r\nthe document$/);
});

test('a route may be silent for longer than that, and its connection is closed only afterwards', async () => {
  const { client } = await ask('/route', () => sleep(4 * IDLE_MS, 'the late reply'));
  expect(await text(client)).toMatch(/the late reply$/);
});

test('a client that stops reading a long reply is dropped, also if the reply began late', async () => {
  async function* endless() {
    for (;;) yield 'x'.repeat(65_536);
  }
  const { onServer } = await ask('/route', async (_request, reply) => {
    await sleep(4 * IDLE_MS);
    return sendJsonStream(reply, endless());
  });
  await once(onServer, 'close');
  expect(onServer.bytesWritten).toBeGreaterThan(65_536);
});
