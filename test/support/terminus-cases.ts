import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { PuppetCa } from '../../bench/puppet-ca.ts';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { selfSigned } from './certificates.ts';
import { failing, serving } from './classifier-cases.ts';
import { scratch, scratchFile } from './files.ts';
import { encOfFile } from './puppet.ts';
import { deadUrl, serveHttp } from './stand-ins.ts';
import { certificateOf, documentOf, serveRules } from './terminus.ts';

// What only the terminus does. Each case gets the function that `startTerminus` gives.

const READS = { facts: ['os.family'], trusted: ['extensions.pp_role'] };
const WEB = certificateOf('a.net', { pp_role: 'web' });
const REDHAT = { facts: { os: { family: 'RedHat' }, secret: 'unread' }, certificate: WEB };
const FIRST_REQUEST = { facts: null, certificate: WEB, ip: '127.0.0.1' };
const FACTS_UNKNOWN = '{"error":"the facts of a.net are not known","code":"facts_unknown"}';

/** A stand-in whose rules read these paths, and one terminus that asks it. */
async function siteOf(lookUp, reads, options) {
  const server = await serveRules(reads, options);
  const instance = crypto.randomUUID();
  const ask = (job, env) => lookUp({ ENCAPI_URL: server.url, ...env }, 'a.net', { instance, ...job });
  /** The methods of the requests that one lookup makes. */
  const methodsOf = async (job) => {
    const before = server.requests.length;
    expect(await ask(job)).toHaveProperty('node');
    return server.requests.slice(before).map(({ method }) => method);
  };
  return { server, ask, methodsOf, last: () => server.requests.at(-1) };
}

function paths(lookUp) {
  test('sends only the paths that rules read', async () => {
    const { ask, last } = await siteOf(lookUp, READS);
    await ask(REDHAT);
    expect(last().raw).toBe('{"facts":{"os.family":"RedHat"},"trusted":{"extensions.pp_role":"web"}}');
  });

  test('asks for the paths only when one is missing', async () => {
    const { server, methodsOf } = await siteOf(lookUp, {});
    expect(await methodsOf()).toEqual(['POST']);
    server.reads = READS;
    expect([await methodsOf(), await methodsOf()]).toEqual([['POST', 'GET', 'POST'], ['POST']]);
  });

  test('stops sending a path that no rule reads any more', async () => {
    const { server, methodsOf, last } = await siteOf(lookUp, READS);
    await methodsOf();
    server.reads = {};
    expect([await methodsOf(), await methodsOf(), await methodsOf()]).toEqual([['POST'], ['GET', 'POST'], ['POST']]);
    expect(last().body).toEqual({ facts: {}, trusted: {} });
  });

  test('sends the paths of all replicas while they differ', async () => {
    const { server, ask, last } = await siteOf(lookUp, {});
    // Each list of paths comes from the replica that does not get the next lookup.
    const replicas = [['a'], ['a'], ['b'], ['b'], ['a']];
    server.reply = () => {
      server.reads = { facts: replicas.shift() };
    };
    expect(await ask({ facts: { a: 1, b: 2 } })).toHaveProperty('node');
    expect(last().body.facts).toEqual({ a: 1, b: 2 });
  });

  test('gives up on a server that always wants more', async () => {
    const { server, ask } = await siteOf(lookUp, {});
    server.reply = () => {
      server.reads = { facts: [`fact${server.requests.length}`] };
    };
    expect([(await ask()).failure, server.requests.length]).toEqual([expect.stringContaining('HTTP 428'), 7]);
  });

  test.each([
    [404, '{"error":"not found"}', 'check the URL'],
    [200, '{"facts":{"a":1},"trusted":{}}', 'not the paths that rules read'],
    [200, documentOf(1), 'not the paths that rules read'],
    [503, '', 'HTTP 503'],
  ])('fails if the paths come as %i %j', async (status, body, reason) => {
    const reply = ({ method }, response) => method === 'GET' && response.writeHead(status).end(body);
    const { ask } = await siteOf(lookUp, READS, { reply });
    expect((await ask()).failure).toContain(reason);
  });

  test('sends the same text in whatever order the paths are listed', async () => {
    const texts = new Set();
    for (const facts of [
      ['a', 'b'],
      ['b', 'a'],
    ]) {
      const { ask, last } = await siteOf(lookUp, { facts });
      await ask({ facts: { b: 2, a: 1 } });
      texts.add(last().raw);
    }
    expect(texts.size).toBe(1);
  });

  const ruby = ($ruby) => ({ $ruby });
  test.each([
    ['a', false, false],
    ['a', 1.5, 1.5],
    ['a', '8.10', '8.10'],
    ['a', 'é 🙂', 'é 🙂'],
    ['a', 2 ** 53 - 1, 2 ** 53 - 1],
    ['a', ruby('2**53 + 1'), '9007199254740993'],
    ['a', ruby('-2**64'), '-18446744073709551616'],
    ['a', ruby('Float::NAN'), 'NaN'],
    ['a', ruby('-Float::INFINITY'), '-Infinity'],
    ['a', ruby('"a\\xFFb\\0c"'), 'a\uFFFDb\uFFFDc'],
    ['a', ruby('"\\u00e9".b'), 'é'],
    ['a', ruby('"\\u00e9".encode("UTF-16LE")'), 'é'],
    ['a', { secret: 1 }, {}],
    ['a', ['x', 1, { secret: 1 }, [2], null, true], ['x', 1, true]],
    ['b', 1, null],
    ['a.1', ['x', 'y'], 'y'],
    ['a.-2.b', [{ b: 'x' }, 'y'], 'x'],
    ['a.2', ['x', 'y'], null],
    ['a.-3', ['x', 'y'], null],
    ['a.100000000000000000000', ['x'], null],
    ['a.0', 'text', null],
    ['a.0', { 0: 'x' }, null],
    ['a.ex', 'text', null],
    ['a.b', ['x'], null],
  ])('sends the path %s of the fact a = %j as %j', async (path, a, sent) => {
    const { ask, last } = await siteOf(lookUp, { facts: [path] });
    expect(await ask({ facts: { a } })).toHaveProperty('node');
    expect(last().body.facts).toEqual({ [path]: sent });
  });

  test('runs trusted_external_command only for a path that reads it', async () => {
    const certificate = { ...WEB, external: { cmdb: { tier: 1 } } };
    const { server, ask, last } = await siteOf(lookUp, { trusted: ['hostname', 'domain', 'to_h', 'class'] });
    expect((await ask({ certificate })).log).toBe('');
    expect(last().body.trusted).toEqual({ hostname: 'a', domain: 'net', to_h: null, class: null });
    server.reads = { trusted: ['external.cmdb.tier'] };
    expect((await ask({ certificate })).log).toBe('trusted_external_command ran');
    expect(last().body.trusted['external.cmdb.tier']).toBe(1);
  });

  test('names the largest value of a body that is too large, and recovers once no rule reads it', async () => {
    const reply = ({ headers }, response) => headers['content-length'] > 16_384 && response.writeHead(413).end();
    const { server, ask } = await siteOf(lookUp, { facts: ['a', 'big'] }, { reply });
    const job = { facts: { a: 1, big: 'x'.repeat(20_000) } };
    expect((await ask(job)).failure).toContain('HTTP 413; the largest value that a rule reads is that of big');
    server.reads = { facts: ['a'] };
    expect(await ask(job)).toHaveProperty('node');
  });
}

function belief(lookUp) {
  const forged = { facts: { ...REDHAT.facts, trusted: WEB } };
  const later = { factsOfSecondLookup: REDHAT.facts };
  test.each([
    ["an agent's own run", {}, ['facts', 'trusted'], false],
    ["an agent's first request", FIRST_REQUEST, ['trusted'], false],
    ['a run with empty facts', { facts: {} }, ['trusted'], false],
    ['puppet apply', { facts: null, certificate: null, uuid: null }, [], false],
    ['puppet lookup', { uuid: null }, ['facts', 'trusted'], true],
    ["another host's certificate", { certificate: { ...WEB, certname: 'b.net' } }, ['facts'], true],
    ['a certificate that is not verified', { certificate: { ...WEB, authenticated: false } }, ['facts'], true],
    ['local trusted data', { certificate: { ...WEB, authenticated: 'local' } }, ['facts'], true],
    ['the v4 route with trusted_facts', { trustedHash: WEB }, ['facts', 'trusted'], true],
    ['the v4 route with trusted_facts and no facts', { trustedHash: WEB, facts: {} }, ['trusted'], true],
    ['the v4 route with nothing', { trustedHash: {}, facts: {} }, [], true],
    ["the v4 route with another host's trusted_facts", { trustedHash: { ...WEB, certname: 'b' } }, ['facts'], true],
    ['the v4 route with a fact named trusted', { ...forged, trustedHash: 'the fact' }, ['facts'], true],
    ['its second lookup, once that fact is gone', { ...forged, trustedHash: 'the fact', ...later }, ['facts'], true],
    ['its second lookup with trusted_facts', { trustedHash: WEB, ...later }, ['facts', 'trusted'], true],
  ])('for %s, sends %j as %j, and probing is %s', async (_, job, parts, probes) => {
    const { ask, last } = await siteOf(lookUp, READS);
    await ask({ ...REDHAT, ...job });
    expect([Object.keys(last().body), 'encapi-probe' in last().headers]).toEqual([parts, probes]);
  });

  test("takes an agent's extensions from its certificate, whatever its facts say", async () => {
    const { ask, last } = await siteOf(lookUp, READS);
    await ask(forged);
    expect(last().body.trusted).toEqual({ 'extensions.pp_role': null });
  });
}

function nodes(lookUp) {
  test.each([
    'classes:\n  - a\nenvironment: production\nparameters:\n  os: mine\n  big: 9007199254740993\n  enc_role: ["a"]\n',
    'classes:\n  a: {"f": 1.0, "s": ":x"}\n  b:\nparameters:\n  t: "\\u00e9"\n  n: null\n  enc_role: []\n',
    'classes:\n  - a\nparameters:\n  environment: production\nnot_added:\n  enc_role: null\n',
  ])('makes of %j the node that exec makes', async (document) => {
    const env = { ENCAPI_URL: await serveHttp((_, response) => response.end(document)) };
    const job = { ...REDHAT, inspects: true };
    const expected = await lookUp({}, 'a.net', { ...job, exec: encOfFile(scratchFile('node.yaml', document)) });
    expect(expected.inspected).toContain('unread');
    expect((await lookUp(env, 'a.net', job)).inspected).toBe(expected.inspected);
  });

  test('lets the first request pass in silence while the facts are not known', async () => {
    expect(await lookUp({ ENCAPI_URL: await failing(409, FACTS_UNKNOWN) }, 'a.net', FIRST_REQUEST)).toMatchObject({
      node: { classes: [], environment: 'agents_choice' },
      log: '',
    });
  });

  test.each([
    ['with facts', {}],
    ['without facts', { facts: null }],
  ])("fails a catalog's lookup %s while the facts are not known", async (_, job) => {
    const { failure } = await lookUp({ ENCAPI_URL: await failing(409, FACTS_UNKNOWN) }, 'a.net', job);
    expect(failure).toContain('HTTP 409, the facts of a.net are not known');
  });

  test.each([
    [409, '{"error":"two groups tie","code":"conflict"}', 'two groups tie'],
    [401, '', 'needs a token with the scope compiler'],
    [403, '', 'needs a token with the scope compiler'],
    [405, '', 'too old for the terminus'],
  ])('fails even the first request on a %i, and says why', async (status, body, reason) => {
    expect((await lookUp({ ENCAPI_URL: await failing(status, body) }, 'a.net', FIRST_REQUEST)).failure).toContain(
      reason,
    );
  });
}

function settings(lookUp) {
  test.each([
    'ENCAPI_TOKEN=$OTHER',
    'ENCAPI_TOKEN="hunter2${OTHER}"',
    'ENCAPI_TOKEN=`cat hunter2`',
    'ENCAPI_TOKEN=hunter2; true',
    'ENCAPI_TOKEN = hunter2',
    'ENCAPI_TOKEN=hunter2 true',
    "ENCAPI_TOKEN='hunter2",
    'ENCAPI_TOKEN=hunter2\r',
    'ENCAPI_TOKEN_FILE=~/hunter2',
    '. /etc/hunter2',
    'export -n ENCAPI_TOKEN',
  ])('refuses the line %j by its number', async (line) => {
    const ENCAPI_CONFIG = scratchFile('enc.conf', `# é\nENCAPI_URL='${await serving(1)}\n'\n${line}\n`);
    const { failure } = await lookUp({ ENCAPI_CONFIG });
    expect(failure).toContain(`${ENCAPI_CONFIG}, line 4: `);
    expect(failure).not.toContain('hunter2');
  });

  test('does not show a token that has a line break', async () => {
    const { failure } = await lookUp({ ENCAPI_URL: await serving(1), ENCAPI_TOKEN: 'hunter2\nmore' });
    expect(failure).toMatch(/encapi: the token has a line break in it$/);
  });

  test('sends no facts through http_proxy, even without a token', async () => {
    const proxy = await serveRules();
    const { ask } = await siteOf(lookUp, READS);
    expect([(await ask(REDHAT, { http_proxy: proxy.url })).node.classes, proxy.requests]).toEqual([['roles::web'], []]);
  });

  test('refuses a proxy that it cannot use, rather than go around it', async () => {
    const { server, ask } = await siteOf(lookUp, {});
    const { failure } = await ask({}, { ENCAPI_PROXY: (await deadUrl()).replace('http', 'socks5') });
    expect([failure, server.requests]).toEqual([expect.stringContaining('only an http:// proxy'), []]);
  });

  test('follows a change of the file', async () => {
    const ENCAPI_CONFIG = scratchFile('enc.conf', '');
    for (const version of [1, 2]) {
      writeFileSync(ENCAPI_CONFIG, `ENCAPI_URL=${await serving(version)}\n`);
      const { node } = await lookUp({ ENCAPI_CONFIG }, 'a.net', { instance: ENCAPI_CONFIG });
      expect(node.parameters.version).toBe(version);
    }
  });
}

function connections(lookUp) {
  test('keeps one open', async () => {
    const { server, ask } = await siteOf(lookUp, READS);
    for (let count = 0; count < 3; count++) await ask();
    expect([server.requests.length, server.sockets.size]).toEqual([5, 1]);
  });

  test('opens another if the server has closed it', async () => {
    const { server, ask } = await siteOf(lookUp, {});
    await ask();
    for (const socket of server.sockets) socket.destroy();
    expect(await ask()).toMatchObject({ node: { classes: ['roles::web'] }, log: '' });
  });

  test('asks again if the server closes it on a request', async () => {
    const { server, ask, methodsOf } = await siteOf(lookUp, {});
    await ask();
    server.reply = ({ socket }) => server.requests.length === 2 && socket.destroy();
    expect(await methodsOf()).toEqual(['POST', 'POST']);
  });

  test('asks again only once', async () => {
    const { server, ask } = await siteOf(lookUp, {});
    await ask();
    server.reply = ({ socket }) => socket.destroy();
    expect([(await ask()).failure, server.requests.length]).toEqual([expect.stringContaining('cannot classify'), 3]);
  });

  test('closes one on which the deadline passed', async () => {
    const { server, ask } = await siteOf(lookUp, {});
    await ask();
    server.reply = (_, response) => {
      const timer = setInterval(() => response.write('#'), 100);
      return response.on('close', () => clearInterval(timer));
    };
    expect((await ask({}, { ENCAPI_TIMEOUT: '1' })).failure).toContain('timed out');
    await expect.poll(() => [...server.sockets].map(({ destroyed }) => destroyed)).toEqual([true]);
  });

  test('does not stay with a replica that is stale', async () => {
    const { server, ask } = await siteOf(lookUp, {}, { reply: (_, response) => void response.setHeader('age', 5) });
    for (let count = 0; count < 2; count++) await ask();
    expect(server.sockets.size).toBe(2);
  });

  test('keeps one with TLS until the certificate is renewed', async () => {
    const ca = await PuppetCa.create(scratch());
    const own = await ca.issue('encapi', { altNames: 'IP:127.0.0.1' });
    const pem = { cert: readFileSync(own.cert), key: readFileSync(own.key), ca: readFileSync(ca.bundle) };
    const { server, ask } = await siteOf(lookUp, {}, { tls: { ...pem, requestCert: true } });
    const files = { ENCAPI_CLIENT_CERT: scratchFile('cert', ''), ENCAPI_CLIENT_KEY: scratchFile('key', '') };
    for (const name of ['old', 'new']) {
      const { cert, key } = await ca.issue(name, { keyType: 'rsa:2048' });
      writeFileSync(files.ENCAPI_CLIENT_CERT, readFileSync(cert));
      writeFileSync(files.ENCAPI_CLIENT_KEY, readFileSync(key));
      for (let count = 0; count < 2; count++) await ask({}, { ...files, ENCAPI_CACERT: ca.bundle });
    }
    expect([server.requests.map(({ peer }) => peer), server.sockets.size]).toEqual([['old', 'old', 'new', 'new'], 2]);
  });

  test.each([
    ['asks again if the server ends one with TLS', (server) => [...server.sockets][0].end(), 'roles::web'],
    [
      'keeps the deadline on one with TLS',
      (server) => Object.assign(server, { reply: (_, response) => response.write('#') || true }),
      'timed out',
    ],
  ])('%s', async (_, disturb, expected) => {
    const { cert, pem } = await selfSigned();
    const { server, ask } = await siteOf(lookUp, {}, { tls: pem });
    await ask({}, { ENCAPI_CACERT: cert });
    disturb(server);
    const { node, failure } = await ask({}, { ENCAPI_CACERT: cert, ENCAPI_TIMEOUT: '3' });
    expect(failure ?? node.classes[0]).toContain(expected);
  });
}

function cache(lookUp) {
  /** A cache with the answer for `REDHAT`. Each lookup in an outage is by a terminus that has just started. */
  async function cacheOf(reads) {
    const site = await siteOf(lookUp, reads);
    const env = { ENCAPI_CACHE_DIR: scratch() };
    await site.ask(REDHAT, env);
    const outage = { ...env, ENCAPI_URL: await deadUrl() };
    const entry = () => readFileSync(join(env.ENCAPI_CACHE_DIR, 'a.net.yaml'), 'utf8');
    return { ...site, env, outage, entry, offline: (job) => lookUp(outage, 'a.net', { ...REDHAT, ...job }) };
  }

  test('is shared with encapi-enc while no rule reads facts', async () => {
    const { env, outage, offline } = await cacheOf({});
    expect((await run(ENCAPI_ENC, ['a.net'], { env: outage })).stdout).toContain(documentOf(1));
    await run(ENCAPI_ENC, ['a.net'], { env: { ...env, ENCAPI_URL: await serving(2) } });
    expect((await offline()).node.parameters.version).toBe(2);
  });

  test('gives encapi-enc no answer that was for facts', async () => {
    const { outage } = await cacheOf(READS);
    expect((await run(ENCAPI_ENC, ['a.net'], { env: outage })).stdout).toContain('cannot classify');
  });

  test('answers while the values that rules read are the same', async () => {
    const { offline } = await cacheOf(READS);
    expect((await offline({ facts: { os: { family: 'RedHat' }, uptime: 2 } })).node.parameters.version).toBe(1);
  });

  test.each([
    ['another fact', { facts: { os: { family: 'Debian' } } }],
    ['another extension', { certificate: certificateOf('a.net', { pp_role: 'db' }) }],
    ['no facts', { facts: null }],
  ])('does not answer for %s', async (_, job) => {
    const { offline } = await cacheOf(READS);
    expect((await offline(job)).failure).toContain('the cached answer was given for other facts');
  });

  test('holds no value of a fact', async () => {
    const { entry } = await cacheOf(READS);
    expect(entry()).toContain('os.family');
    expect(entry()).not.toContain('RedHat');
  });

  test.each([
    ['the first request', FIRST_REQUEST],
    ['a lookup without facts', { facts: null, instance: null }],
    ["another certificate's lookup", { ...REDHAT, certificate: certificateOf('b.net') }],
  ])('keeps its answer after %s', async (_, job) => {
    const { server, ask, env, entry } = await cacheOf({ facts: READS.facts });
    const before = entry();
    server.version = 2;
    expect([(await ask(job, env)).node.parameters.version, entry()]).toEqual([2, before]);
  });

  test("leaves an answer for facts to the catalog's lookup, and lets the first request pass", async () => {
    const { offline } = await cacheOf(READS);
    expect(await offline(FIRST_REQUEST)).toMatchObject({
      node: { classes: [], environment: 'agents_choice' },
      log: '',
    });
  });
}

export function terminusCases(lookUp) {
  for (const [subject, cases] of Object.entries({ paths, belief, nodes, settings, connections, cache }))
    describe(`${subject}:`, () => cases(lookUp));
}
