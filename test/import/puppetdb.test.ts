import { once } from 'node:events';
import { createServer } from 'node:https';
import { describe, expect, onTestFinished, test } from 'vitest';
import { exactJson } from '../../core/values/exact-json.ts';
import { plainOf } from '../../core/values/value.ts';
import { open } from '../../sources/puppetdb.ts';
import { Remote } from '../../sources/remote.ts';
import { selfSigned } from '../support/certificates.ts';
import { cli } from '../support/encapi.ts';
import { describeWith } from '../support/programs.ts';
import { certificateFlags, importFrom, KNOWN_NODES, ROLE_PLACES } from '../support/puppetdb.ts';
import { puppetDbHandler, serveHttp } from '../support/stand-ins.ts';

async function sourceOf(handler, settings) {
  return open({ server: { url: await serveHttp(handler), retries: 0 }, env: {}, ...settings });
}

describe('PuppetDB', () => {
  test.each(ROLE_PLACES)('gives for %j the role %s', async (settings, role) => {
    const { nodes } = await (await sourceOf(puppetDbHandler(KNOWN_NODES), settings)).hosts();
    expect(nodes).toMatchObject(role ? [{ certname: 'a.net', role }] : []);
  });

  test.each([
    [{ roleFact: 'site.role' }, 'facts.site.role'],
    [{ roleFact: 'site.list.1.role' }, 'facts.site.list'],
    [{ roleExtension: '1.3.6' }, 'facts.trusted.extensions'],
  ])('is asked for %j only about %s', async (settings, field) => {
    const queries = [];
    const note = ({ url }) => queries.push(JSON.parse(new URLSearchParams(url.split('?')[1]).get('query')));
    await (await sourceOf(puppetDbHandler(KNOWN_NODES, note), settings)).hosts();
    expect(queries).toContainEqual(['extract', ['certname', field]]);
  });

  test('gives the facts of an active node that has some', async () => {
    const { facts } = await sourceOf(puppetDbHandler(KNOWN_NODES));
    const [{ facts: stored }] = KNOWN_NODES;
    const { values, trusted, lastEnvironment } = await facts('a.net');
    expect({ ...plainOf(values), trusted: plainOf(trusted) }).toEqual({ clientcert: 'a.net', ...stored });
    expect(lastEnvironment).toBe('staging');
    for (const certname of ['empty.net', 'factless.net', 'retired.net', 'unknown.net']) {
      expect(await facts(certname), certname).toBeUndefined();
    }
  });

  describe('asked for facts', () => {
    const factsFrom = async (answer) => (await sourceOf((_, response) => response.end(answer))).facts('a.net');

    test('has them passed on as it wrote them', async () => {
      const json = '[{"facts":{"f": 1.0, "i": 9223372036854775807},"trusted":null,"environment":null}]';
      expect(exactJson((await factsFrom(json)).values)).toBe('{"clientcert":"a.net","f":1.0,"i":9223372036854775807}');
    });

    test('has any other answer refused', async () => {
      for (const answer of ['{"error":"x"}', '[{"certname":"a.net"}]', '[null]']) {
        await expect(factsFrom(answer)).rejects.toThrow("the answer is not a node's facts");
      }
    });
  });
});

describeWith(['openssl'], 'a server that wants a client certificate', () => {
  async function serveTls(handler, options) {
    const own = await selfSigned();
    const server = createServer({ ...own.pem, ca: own.pem.cert, requestCert: true, ...options }, handler);
    let connections = 0;
    await once(server.on('connection', () => connections++).listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close().closeAllConnections());
    const url = `https://127.0.0.1:${server.address().port}`;
    const ask = (...flags) => importFrom(url, '--role-fact', 'site.role', '--puppetdb-ca', own.cert, ...flags);
    return { url, own, ask, connections: () => connections };
  }

  const WANTED = /probably wants a client certificate.*--puppetdb-cert and --puppetdb-key/;

  test.each(['TLSv1.3', 'TLSv1.2'])('is told from one that refuses the one given, in %s', async (maxVersion) => {
    const { own, ask, connections } = await serveTls(puppetDbHandler(KNOWN_NODES), { maxVersion });
    expect(await ask()).toMatchObject({ code: 1, stderr: expect.stringMatching(WANTED) });
    expect(connections()).toBe(1);
    const foreign = await ask('--retries', '0', ...certificateFlags(await selfSigned()));
    expect(foreign.stderr).toContain('probably refused the client certificate');
    expect((await ask(...certificateFlags(own))).nodes).toHaveProperty(['a.net']);
  });

  test('is not asked with half a pair, or with the wrong key', async () => {
    const { own, ask, connections } = await serveTls(puppetDbHandler(KNOWN_NODES));
    expect((await ask('--puppetdb-cert', own.cert)).stderr).toMatch(/certificate was given without its key.*-key/);
    expect((await ask('--puppetdb-key', own.key)).stderr).toMatch(
      /key was given without its client certificate.*-cert/,
    );
    const mixed = await ask(...certificateFlags({ cert: own.cert, key: (await selfSigned()).key }));
    expect(mixed.stderr).toMatch(/key values mismatch.*--puppetdb-cert and --puppetdb-key/);
    expect(connections()).toBe(0);
  });

  test('may answer 403 instead', async () => {
    const { own, ask } = await serveTls((_, response) => response.writeHead(403).end(), { rejectUnauthorized: false });
    expect((await ask()).stderr).toMatch(WANTED);
    expect((await ask(...certificateFlags(own))).stderr).toMatch(/HTTP 403.*allow-list/);
  });

  test('is told from an unknown CA and from the wrong scheme', async () => {
    const { url, connections } = await serveTls(puppetDbHandler(KNOWN_NODES));
    const failureAt = async (address) => (await importFrom(address, '--role-fact', 'role')).stderr;
    expect(await failureAt(url)).toContain('--puppetdb-ca');
    expect(connections()).toBe(1);
    expect(await failureAt(url.replace('https', 'http'))).toContain('use https://');
    const plain = await serveHttp(puppetDbHandler(KNOWN_NODES));
    expect(await failureAt(plain.replace('http', 'https'))).toContain('use http://');
  });

  test('is tried again when it hangs up after it has answered, or on a client with a certificate', async () => {
    const hangingUpAt = (turn, requests = 0) =>
      puppetDbHandler(KNOWN_NODES, ({ socket }) => ++requests === turn && socket.destroy() && 'answered');
    const lenient = await serveTls(hangingUpAt(2), { rejectUnauthorized: false });
    expect((await lenient.ask()).nodes).toHaveProperty(['a.net']);
    const strict = await serveTls(hangingUpAt(1));
    expect((await strict.ask(...certificateFlags(strict.own))).nodes).toHaveProperty(['a.net']);
  });

  test('gets no advice on options that Cobbler lacks', async () => {
    const { url, own } = await serveTls((_, response) => response.writeHead(403).end());
    const { code, stderr } = await cli(['import', 'cobbler', '--url', url, '--cobbler-ca', own.cert, '--retries', '0']);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(url) });
    expect(stderr).not.toMatch(/puppetdb|client certificate/i);
    const forbidden = await new Remote({ url, ca: own.cert, cert: own.cert, key: own.key })
      .call('/', {})
      .catch((error) => error);
    expect(forbidden).toMatchObject({ status: 403, message: `${url}/: HTTP 403` });
  });
});
