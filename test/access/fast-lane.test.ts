import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, test, vi } from 'vitest';
import { Classifier } from '../../api/replica/classifier.ts';
import { run } from '../../scripts/sandbox.ts';
import { node, startEncapi, TOKEN } from '../support/encapi.ts';
import { puppetSite } from '../support/https.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

describeWith(['postgres', 'openssl', 'curl'], 'where reads need a token, a lookup', () => {
  const site = setUpOnce(async () => {
    const { settings, ca, compiler } = await puppetSite();
    const plain = await startEncapi();
    await plain.seed([node('a.net')]);
    const tokens = {};
    for (const name of ['compiler', 'testing', 'revoked', 'expired'])
      tokens[name] = (await plain.client.createToken({ name, scope: name === 'testing' ? name : 'compiler' })).token;
    await plain.sql(`update encapi_internal.tokens set revoked_at = now() where name = 'revoked';
      update encapi_internal.tokens set expires_at = now() where name = 'expired'`);
    const { url } = await startEncapi({ ...settings, DATABASE_URL: plain.databaseUrl });
    const ask = async (...options) => {
      const args = ['-s', '-w', '%{http_code}', '--cacert', ca.bundle, ...options, `${url}/api/v1/nodes/a.net/enc`];
      return Number((await run('curl', args)).stdout.slice(-3));
    };
    return { ask, tokens, certificate: ['--cert', compiler.cert, '--key', compiler.key] };
  });
  const bearer = (token) => ['-H', `Authorization: Bearer ${token}`];

  describe('while the route is out of order', () => {
    /** Only the fast lane can answer 200 meanwhile. A busy machine can make memory stale for a moment, so it polls. */
    async function expectFastLane(options) {
      const route = vi.spyOn(Classifier.prototype, 'lookUp').mockRejectedValue(new Error('the route was taken'));
      try {
        await expect.poll(() => site.ask(...options)).toBe(200);
      } finally {
        route.mockRestore();
      }
    }

    test('is answered with a named token', () => expectFastLane(bearer(site.tokens.compiler)));
    test("is answered with a compiler's certificate", () => expectFastLane(site.certificate));
  });

  test.each([
    ['testing', 403],
    ['revoked', 401],
    ['expired', 401],
  ])('is refused with the %s token', async (name, status) => {
    expect(await site.ask(...bearer(site.tokens[name]))).toBe(status);
  });

  test('is refused with a wrong token, even beside a certificate', async () => {
    expect(await site.ask(...bearer('wrong'), ...site.certificate)).toBe(401);
  });

  test('is answered with the write token', async () => {
    expect(await site.ask(...bearer(TOKEN))).toBe(200);
  });
});

describeWith(['postgres'], 'lookups that share a connection', () => {
  test('get whole answers in their order, also behind a slow one and to a client that reads late', async () => {
    const encapi = await startEncapi();
    await encapi.seed([
      node('small.net', { params: { site: 'Zürich' } }),
      node('large.net', { params: { motd: 'é'.repeat(200_000) } }),
    ]);
    const names = [...Array(30).fill(['small.net', 'large.net']), 'unknown.net', 'large.net', 'small.net'].flat();
    const pathOf = (name) => `/api/v1/nodes/${name}/enc`;
    const expected = [];
    for (const name of names) expected.push(await (await fetch(encapi.url + pathOf(name))).text());

    const socket = connect(new URL(encapi.url).port, '127.0.0.1');
    const ending = (index) => (index === names.length - 1 ? 'Connection: close\r\n' : '');
    socket.write(
      names.map((name, index) => `GET ${pathOf(name)} HTTP/1.1\r\nHost: a\r\n${ending(index)}\r\n`).join(''),
    );
    await fetch(`${encapi.url}/healthz`);
    const replies = (await text(socket))
      .split('HTTP/1.1 ')
      .slice(1)
      .map((reply) => reply.split('\r\n\r\n'));

    expect(replies.map(([, body]) => body)).toEqual(expected);
    expect(replies.map(([head]) => Number(head.match(/content-length: (\d+)/)[1]))).toEqual(
      expected.map((body) => Buffer.byteLength(body)),
    );
  });
});
