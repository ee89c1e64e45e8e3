import { once } from 'node:events';
import { chmodSync, copyFileSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { PuppetCa } from '../../bench/puppet-ca.ts';
import { selfSigned } from './certificates.ts';
import { createDatabase } from './database.ts';
import { node, startEncapi, TOKEN } from './encapi.ts';
import { scratch, scratchFile } from './files.ts';
import { COMPILER, puppetSite, startSite } from './https.ts';
import { atEnd, inSteps, setUpOnce } from './lifetime.ts';
import { proxyTo } from './proxy.ts';
import { deadUrl, FOREIGN_404_BODIES, serveHttp, serveNotFound } from './stand-ins.ts';
import { documentOf } from './terminus.ts';

// What encapi-enc and the terminus must do alike. Each case gets `lookUp(env, certname, { uid })`, which gives `node`
// or else `failure`, and the `log`.

const DOCUMENT = documentOf(1);
const NOT_FOUND = '{"error":"not found","code":"not_found","details":[]}';

/** A server whose answers have this version and, if they are stale, this age. */
export function serving(version, age, header = 'age') {
  return serveHttp((request, response) => {
    if (age !== undefined) response.setHeader(header, age);
    response.end(request.url.includes('/members') ? `{"members":["${version}"]}\n` : documentOf(version));
  });
}

export function failing(status, body) {
  return serveHttp((_, response) => response.writeHead(status).end(body));
}

/** The URLs of two replicas. The first is cut off from the database, and missed the last change. */
export async function staleAndCurrentReplica() {
  const DATABASE_URL = await createDatabase();
  const current = await startEncapi({ DATABASE_URL });
  await current.seed([node('a.net', { params: { version: 1 } }), node('deleted.net')]);
  const proxy = await proxyTo(DATABASE_URL);
  const stale = await startEncapi({ DATABASE_URL: proxy.url });
  proxy.cut();
  await current.seed([node('a.net', { params: { version: 2 } }), node('new.net')], { allow_mass_change: true });
  await vi.waitUntil(async () => (await stale.lookUp('a.net')).headers.has('age'), { timeout: 60_000 });
  return { servers: [stale.url, current.url] };
}

/** A server that answers with version 1, and keeps the requests that it gets. */
async function recording(tls) {
  const requests = [];
  const url = await serveHttp((request, response) => requests.push(request) && response.end(DOCUMENT), tls);
  return { url, requests };
}

function stall(_request, response) {
  response.writeHead(200).write('classes:\n');
}

function drip(_request, response) {
  const timer = setInterval(() => response.write('#'), 100);
  response.on('close', () => clearInterval(timer));
}

/** The version in the node, or else why there is no node. */
function outcome({ node, failure }) {
  return failure ?? node.parameters.version;
}

function expectFailure(result, reason) {
  expect(result.failure).toMatch(reason);
}

async function urls(servers) {
  return { ENCAPI_URL: (await Promise.all(servers)).join() };
}

function answers(lookUp) {
  describe('with a server', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const params = { text: '100% \\n é $(id) `id` *' };
      await encapi.seed([node('a.net', { params, classes: { ntp: { a: 1 } }, send_class_params: false })]);
      return { env: { ENCAPI_URL: encapi.url, ENCAPI_TOKEN: TOKEN }, params };
    });

    step('gives the node', async ({ env, params }) => {
      expect(await lookUp(env)).toMatchObject({
        node: { classes: ['roles::web', 'ntp'], environment: 'production', parameters: params },
        log: '',
      });
    });

    step('gives class parameters that are kept back on request', async ({ env }) => {
      expect((await lookUp({ ...env, ENCAPI_CLASS_PARAMS: 'true' })).node.classes.ntp).toEqual({ a: 1 });
    });

    step('fails for an unknown host', async ({ env }) => {
      expectFailure(await lookUp(env, 'b.net'), 'b.net is not known to encapi (HTTP 404)');
    });

    step('fails for a wrong token', async ({ env }) => {
      const closed = await startEncapi({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
      expectFailure(await lookUp({ ...env, ENCAPI_URL: closed.url, ENCAPI_TOKEN: 'wrong' }), 'HTTP 401');
    });
  });

  test.each([
    [
      'a 503',
      (_, response) => response.writeHead(503).end('{"error":"the database is unavailable","code":"x"}'),
      'HTTP 503, the database is unavailable',
    ],
    ['a redirect', (_, response) => response.writeHead(302, { location: '/x' }).end(), 'HTTP 302'],
    ["a proxy's page", (_, response) => response.end('<html>\nclasses:\n</html>\n'), 'not an ENC document'],
    ['an error sent as 200', (_, response) => response.end('{"error":"not found"}\n'), 'not an ENC document'],
    ["Cobbler's empty answer", (_, response) => response.end('classes: {}\nparameters: {}\n'), 'not an ENC document'],
    ['an empty body', (_, response) => response.end(), 'not an ENC document'],
    ['bytes that are no text', (_, response) => response.writeHead(502).end(Buffer.from([255, 0, 254])), 'HTTP 502'],
    [
      'a body shorter than announced',
      (_, response) => response.writeHead(200, { 'content-length': 999 }).write(DOCUMENT, () => response.socket.end()),
      /\d+ bytes (?:remaining|missing)/,
    ],
    [
      'a body without its last chunk',
      (_, response) => response.write(DOCUMENT, () => response.socket.end()),
      'cannot classify a.net',
    ],
    [
      'a body cut off with no length announced',
      (request) => request.socket.end(`HTTP/1.0 200 OK\r\n\r\n${DOCUMENT.split('  enc_role')[0]}`),
      'not an ENC document',
    ],
    ['headers and then silence', stall, 'timed out'],
    ['a body that drips without end', drip, 'timed out'],
  ])('fails on %s', async (_name, handler, reason) => {
    expectFailure(await lookUp({ ENCAPI_URL: await serveHttp(handler), ENCAPI_TIMEOUT: '1' }), reason);
  });

  test('lets no certname change the URL or reach a shell', async () => {
    const { url, requests } = await recording();
    const names = ['../roles', 'a/b', 'a?x', 'a#x', 'a b', '$(id)', '`id`', 'a\nclasses: [x]', 'a\n', '-o/tmp/x'];
    for (const certname of [...names, '..', '{a,b}', '%2e', 'é', 'a!', ''])
      expectFailure(await lookUp({ ENCAPI_URL: url }, certname), 'encapi-enc: that is not a certname');
    expect(requests).toEqual([]);
  });

  test("takes a 404 that is not encapi's for an outage", async () => {
    const encapi = await startEncapi();
    const cache = { ENCAPI_CACHE_DIR: scratch(), ENCAPI_TOKEN: TOKEN };
    const good = await serving('current');
    await lookUp({ ...cache, ENCAPI_URL: await serving('cached') });
    const foreign = await Promise.all(FOREIGN_404_BODIES.map(serveNotFound));
    // The last one is an encapi whose database has never held a node.
    for (const url of [`${encapi.url}/wrong/base`, ...foreign, encapi.url]) {
      expectFailure(await lookUp({ ENCAPI_URL: url, ENCAPI_TOKEN: TOKEN }), /cannot classify a.net: .*HTTP 404/);
      expect(outcome(await lookUp({ ...cache, ENCAPI_URL: url }))).toBe('cached');
      expect(outcome(await lookUp({ ENCAPI_URL: `${url},${good}`, ENCAPI_TOKEN: TOKEN }))).toBe('current');
    }
  });
}

function settings(lookUp) {
  const authorizationWith = async (env) => {
    const { url, requests } = await recording();
    expect(outcome(await lookUp({ ENCAPI_URL: url, ...env }))).toBe(1);
    return requests[0].headers.authorization;
  };

  test.each([
    ['ENCAPI_TOKEN=plain', 'plain'],
    ['# A comment\n\n  export ENCAPI_TOKEN=exported # another\n', 'exported'],
    ['ENCAPI_TOKEN=later\nexport ENCAPI_TOKEN ENCAPI_URL\n', 'later'],
    ['ENCAPI_TOKEN=first\nENCAPI_TOKEN=last\n', 'last'],
    ['ENCAPI_TIMEOUT=3 ENCAPI_TOKEN=second\n', 'second'],
    ['ENCAPI_TOKEN=a#b=c~d*\n', 'a#b=c~d*'],
    [`ENCAPI_TOKEN='it'"'"'s $(a) \\b "c" #d'\n`, `it's $(a) \\b "c" #d`],
    ['ENCAPI_TOKEN="a \\$b \\"c\\" \\\\d \\e \\`f\'"\n', 'a $b "c" \\d \\e `f\''],
    ['ENCAPI_TOKEN=a\\ b\\$c\\\nd"e\\\nf"\n', 'a b$cdef'],
    ["OTHER='two\nENCAPI_TOKEN=lines' # é\nENCAPI_TOKEN=\n", undefined],
  ])('reads the file %j as sh does', async (text, token) => {
    expect(await authorizationWith({ ENCAPI_CONFIG: scratchFile('enc.conf', text) })).toBe(token && `Bearer ${token}`);
  });

  test('puts a variable above the file, unless it is empty', async () => {
    const ENCAPI_CONFIG = scratchFile('enc.conf', `ENCAPI_URL=${await deadUrl()}\nENCAPI_TOKEN=file\n`);
    expect(await authorizationWith({ ENCAPI_CONFIG, ENCAPI_TOKEN: 'variable' })).toBe('Bearer variable');
    expect(await authorizationWith({ ENCAPI_CONFIG, ENCAPI_TOKEN: '' })).toBe('Bearer file');
  });

  test.each(['secret', ' secret \nsecond line\n', 'secret\r\n'])('reads the token file %j', async (text) => {
    expect(await authorizationWith({ ENCAPI_TOKEN_FILE: scratchFile('token', text) })).toBe('Bearer secret');
  });

  test('sends the password in a URL, and does not show it', async () => {
    const { url, requests } = await recording();
    const withLogin = (its) => its.replace('//', '//me:hunter%402@');
    await lookUp({ ENCAPI_URL: withLogin(url) });
    expect(requests[0].headers.authorization).toBe(`Basic ${btoa('me:hunter@2')}`);
    expect((await lookUp({ ENCAPI_URL: withLogin(await deadUrl()) })).failure).not.toContain('hunter');
  });

  test('keeps the path of a URL, and needs no scheme', async () => {
    const { url, requests } = await recording();
    await lookUp({ ENCAPI_URL: `${url.replace('http://', '')}/base/` });
    expect(requests[0].url).toBe('/base/api/v1/nodes/a.net/enc');
  });

  test('asks the cluster service by default', async () => {
    const proxy = await recording();
    await lookUp({ ENCAPI_PROXY: proxy.url });
    expect(proxy.requests[0].url).toBe('http://encapi.encapi.svc.cluster.local/api/v1/nodes/a.net/enc');
  });

  test('marks a probe', async () => {
    const { url, requests } = await recording();
    for (const ENCAPI_PROBE of ['', '1']) await lookUp({ ENCAPI_URL: url, ENCAPI_PROBE });
    expect(requests.map(({ headers }) => headers['encapi-probe'])).toEqual([undefined, '1']);
  });

  test.each([
    [{ ENCAPI_TIMEOUT: '0' }, 'ENCAPI_TIMEOUT must be a whole number of seconds'],
    [{ ENCAPI_TIMEOUT: '1.5' }, 'ENCAPI_TIMEOUT must be a whole number of seconds'],
    [{ ENCAPI_CACHE_MAX_AGE: '1d' }, 'ENCAPI_CACHE_MAX_AGE must be a whole number of seconds'],
    [{ ENCAPI_CLASS_PARAMS: 'yes' }, 'ENCAPI_CLASS_PARAMS must be true or false'],
    [{ ENCAPI_CONFIG: '/dev/null/enc.conf' }, 'cannot read /dev/null/enc.conf'],
    [{ ENCAPI_TOKEN_FILE: '/dev/null/token' }, 'cannot read /dev/null/token'],
    [{ ENCAPI_CLIENT_CERT: '/dev/null' }, 'set both ENCAPI_CLIENT_CERT and ENCAPI_CLIENT_KEY'],
    [{ ENCAPI_CLIENT_CERT: '/dev/null', ENCAPI_CLIENT_KEY: '/dev/null/key' }, 'cannot read /dev/null/key'],
  ])('fails on the settings %j, even with a cached answer', async (wrong, reason) => {
    const env = { ENCAPI_CACHE_DIR: scratch(), ENCAPI_URL: await serving(1) };
    await lookUp(env);
    expectFailure(await lookUp({ ...env, ...wrong }), reason);
  });

  test('fails if the URL names no server', async () => {
    expectFailure(await lookUp({ ENCAPI_URL: ' ' }), 'ENCAPI_URL names no server');
  });

  test('sends a token through no proxy but the one named for it', async () => {
    const proxy = await recording();
    const env = { ENCAPI_URL: await serving(2), ENCAPI_TOKEN: 'secret' };
    for (const name of ['http_proxy', 'ALL_PROXY'])
      expect(outcome(await lookUp({ ...env, [name]: proxy.url }))).toBe(2);
    expectFailure(await lookUp({ ...env, ENCAPI_URL: await deadUrl(), http_proxy: proxy.url }), 'set ENCAPI_PROXY');
    await lookUp({ ...env, ENCAPI_PROXY: proxy.url });
    expect(proxy.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer secret']);
  });
}

function https(lookUp) {
  describe("with a compiler's Puppet certificate", () => {
    const site = setUpOnce(async () => {
      const { encapi, ca } = await startSite(await puppetSite());
      const presenting = ({ cert, key }) => ({
        ENCAPI_URL: encapi.url,
        ENCAPI_CACERT: ca.bundle,
        ENCAPI_CLIENT_CERT: cert,
        ENCAPI_CLIENT_KEY: key,
      });
      return { ca, presenting };
    });

    test('gives the node', async () => {
      const result = await lookUp(site.presenting(await site.ca.issue(COMPILER, { keyType: 'rsa:2048' })));
      expect(result).toMatchObject({ node: { classes: ['roles::web'] } });
    });

    test('says that a certname is not listed', async () => {
      const unlisted = await site.ca.issue('unlisted.example.net', { keyType: 'rsa:2048' });
      expectFailure(await lookUp(site.presenting(unlisted)), 'unlisted.example.net is not in ENCAPI_COMPILERS');
    });
  });

  test('sends nothing to a server that it cannot verify', async () => {
    const ca = await PuppetCa.create(scratch());
    const elsewhere = await ca.issue('elsewhere.example.net', { altNames: 'DNS:elsewhere.example.net' });
    const misnamed = await recording({ cert: readFileSync(elsewhere.cert), key: readFileSync(elsewhere.key) });
    const foreign = await recording((await selfSigned()).pem);
    for (const env of [
      { ENCAPI_URL: misnamed.url, ENCAPI_CACERT: ca.bundle },
      { ENCAPI_URL: foreign.url, ENCAPI_CACERT: ca.bundle },
      { ENCAPI_URL: foreign.url },
    ])
      expectFailure(await lookUp(env), /certificate/i);
    expect([misnamed.requests, foreign.requests]).toEqual([[], []]);
  });

  test('gives up on a handshake that stalls', async () => {
    const silent = createServer().on('clientError', () => {});
    await once(silent.listen(0, '127.0.0.1'), 'listening');
    atEnd(() => void silent.close().closeAllConnections());
    const env = { ENCAPI_URL: `https://127.0.0.1:${silent.address().port}`, ENCAPI_TIMEOUT: '1' };
    expectFailure(await lookUp(env), /timed out|timeout/);
  });

  test('tunnels through https_proxy, except to a host in no_proxy', async () => {
    const { cert, pem } = await selfSigned();
    const { url } = await recording(pem);
    const tunnels = [];
    const sockets = [];
    const proxy = createServer().on('connect', (request, client) => {
      const server = connect(new URL(url).port, '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
      tunnels.push(request.url);
      for (const socket of [client, server]) sockets.push(socket.on('error', () => {}));
      client.pipe(server).pipe(client);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    atEnd(() => {
      proxy.close();
      for (const socket of sockets) socket.destroy();
    });
    const env = { ENCAPI_URL: url, ENCAPI_CACERT: cert, https_proxy: `http://127.0.0.1:${proxy.address().port}` };
    for (const no_proxy of ['', 'other.net,127.0.0.1', '*'])
      expect(outcome(await lookUp({ ...env, no_proxy }))).toBe(1);
    expect(tunnels).toEqual([new URL(url).host]);
  });
}

function failover(lookUp) {
  const ask = async (...servers) => outcome(await lookUp(await urls(servers)));

  test('moves on from a dead, a stalled and a refusing server within one deadline', async () => {
    const servers = `${await deadUrl()}, ${await serveHttp(stall)} ${await failing(401)}\t${await serving('good')}/`;
    expect(outcome(await lookUp({ ENCAPI_URL: servers, ENCAPI_TIMEOUT: '4' }))).toBe('good');
  });

  test("gives each server's reason", async () => {
    expect(await ask(failing(502), failing(401))).toMatch(/127.0.0.1:\d+: HTTP 502; 127.0.0.1:\d+: HTTP 401/);
  });

  test('stops at a 404 of the Go encapi', async () => {
    expect(await ask(serveNotFound('{"error":"not found"}\n'), serving(1))).toContain('is not known to encapi');
  });

  test('asks no further after a current answer', async () => {
    const { url, requests } = await recording();
    expect([await ask(serving('current'), url), requests]).toEqual(['current', []]);
  });

  test('gives the youngest of the stale answers', async () => {
    expect(await ask(serving('old', 900), serving('young', 80, 'Age'), serving('middle', 100))).toBe('young');
  });

  test('gives a stale answer if the other servers fail', async () => {
    expect(await ask(serving('stale', 0), deadUrl(), failing(401, ''), failing(404, 'nginx'))).toBe('stale');
  });

  test('reads past an interim response', async () => {
    const hinting = serveHttp((_, response) => {
      response.writeEarlyHints({ link: '</a>; rel=preload' });
      response.setHeader('age', 5).end(documentOf('stale'));
    });
    expect(await ask(hinting, serving('older', 50))).toBe('stale');
  });

  describe('with a first replica that is cut off from the database', () => {
    const site = setUpOnce(staleAndCurrentReplica);
    const env = () => ({ ENCAPI_URL: site.servers.join(), ENCAPI_TOKEN: TOKEN });

    test('gives the current answer', async () => {
      expect(outcome(await lookUp(env()))).toBe(2);
    });

    test('fails for a node that has been deleted', async () => {
      expectFailure(await lookUp(env(), 'deleted.net'), 'is not known to encapi');
    });
  });
}

function cache(lookUp) {
  const header = (rest) => `# ${Math.floor(Date.now() / 1000)} ${rest}\n`;

  /** A cache with these files, or with the answer of this server. */
  async function cacheOf(source) {
    const folder = source instanceof Promise ? join(scratch(), 'cache') : scratch(source);
    const ask = async (servers, env, certname) =>
      lookUp({ ENCAPI_CACHE_DIR: folder, ...(await urls(servers)), ...env }, certname);
    if (source instanceof Promise) await ask([source]);
    const offline = (env, certname) => ask([deadUrl()], env, certname);
    return { folder, entry: join(folder, 'a.net.yaml'), ask, offline };
  }

  test('is kept from other users', async () => {
    const { folder, entry } = await cacheOf(serving(1));
    expect([folder, entry].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  });

  test('has one file for a node, with its time, form and name', async () => {
    const { folder, entry } = await cacheOf(serving(1));
    expect(readdirSync(folder)).toEqual(['a.net.yaml']);
    expect(readFileSync(entry, 'utf8').replace(/\d{10}/, 'TIME')).toBe(`# TIME list a.net\n${DOCUMENT}`);
  });

  test('answers when no server can, and says so', async () => {
    const { offline } = await cacheOf(serving(1));
    const result = await offline();
    expect([outcome(result), result.log]).toEqual([1, expect.stringMatching(/using a cached answer, \d+ seconds old/)]);
  });

  test.each([500, 503, 408, 429])('answers after a %i', async (status) => {
    const { ask } = await cacheOf(serving(1));
    expect(outcome(await ask([failing(status)]))).toBe(1);
  });

  test.each([
    [401, ''],
    [302, ''],
    [409, '{"error":"two groups tie","code":"conflict"}'],
    [409, '{"error":"the facts are not known","code":"facts_unknown"}'],
  ])('does not hide the refusal %i %s, even if another server is down', async (status, body) => {
    const { ask } = await cacheOf(serving(1));
    expectFailure(await ask([deadUrl(), failing(status, body)]), `HTTP ${status}`);
  });

  test('is not used for another form', async () => {
    const { offline } = await cacheOf(serving(1));
    expectFailure(await offline({ ENCAPI_CLASS_PARAMS: 'true' }), 'cannot classify');
  });

  test('is neither read nor written by a probe', async () => {
    const { ask, offline } = await cacheOf(serving(1));
    expectFailure(await offline({ ENCAPI_PROBE: '1' }), 'cannot classify');
    for (const server of [serving(2), failing(404, NOT_FOUND)]) await ask([server], { ENCAPI_PROBE: '1' });
    expect(outcome(await offline())).toBe(1);
  });

  test.each([-100, 100])('does not use an entry whose time is off by %i seconds', async (shift) => {
    const { entry, offline } = await cacheOf(serving(1));
    const shifted = readFileSync(entry, 'utf8').replace(/\d+/, (time) => Number(time) + shift);
    writeFileSync(entry, shifted);
    expectFailure(await offline({ ENCAPI_CACHE_MAX_AGE: '60' }), 'past the limit of 60');
  });

  test("drops the entry after encapi's 404", async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('other.net')]);
    const { folder, ask } = await cacheOf(serving(1));
    expectFailure(await ask([encapi.url], { ENCAPI_TOKEN: TOKEN }), 'a.net is not known to encapi (HTTP 404)');
    expect(readdirSync(folder)).toEqual([]);
  });

  test("gives no node another's entry", async () => {
    const { folder, entry, offline } = await cacheOf(serving(1));
    copyFileSync(entry, join(folder, 'b.net.yaml'));
    expectFailure(await offline({}, 'b.net'), 'cannot classify');
  });

  test('still serves an old entry, which names no node', async () => {
    const { offline } = await cacheOf({ 'a.net.yaml': header('list') + DOCUMENT });
    expect(outcome(await offline())).toBe(1);
  });

  test('serves no entry that was cut short', async () => {
    for (const length of [0, DOCUMENT.indexOf('parameters'), DOCUMENT.indexOf('  enc_role'), -4]) {
      const { offline } = await cacheOf({ 'a.net.yaml': header('list a.net') + DOCUMENT.slice(0, length) });
      expectFailure(await offline(), 'the cached answer is damaged');
    }
  });

  test('serves no entry that cannot be replaced, nor one that could not be', async () => {
    const ENCAPI_CACHE_DIR = scratch();
    // Permissions do not bind root.
    const user = process.getuid() === 0 ? { uid: 65534 } : {};
    const ask = async (mode, url) => {
      chmodSync(ENCAPI_CACHE_DIR, mode);
      return outcome(await lookUp({ ENCAPI_CACHE_DIR, ENCAPI_URL: await url }, 'a.net', user));
    };
    await ask(0o777, serving(1));
    expect(await ask(0o777, deadUrl())).toBe(1);
    expect(await ask(0o555, deadUrl())).toContain('cannot be replaced');
    expect(await ask(0o555, serving(2))).toBe(2);
    expect(await ask(0o777, deadUrl())).toContain('cannot classify');
  });

  test('counts the age that a stale answer had when it was cached', async () => {
    const { offline } = await cacheOf(serving('stale', 5000));
    expectFailure(await offline({ ENCAPI_CACHE_MAX_AGE: '4000' }), 'past the limit');
  });

  test('gives an answer that is younger than the stale one', async () => {
    const { ask } = await cacheOf(serving('current'));
    expect(outcome(await ask([serving('stale', 5000)]))).toBe('current');
  });

  test('replaces an answer that is older than the stale one', async () => {
    const { ask, entry } = await cacheOf(serving('old', 5000));
    expect(outcome(await ask([serving('young', 10)]))).toBe('young');
    expect(readFileSync(entry, 'utf8')).toContain(documentOf('young'));
  });

  test('keeps no stale answer for a node that another server denies', async () => {
    const { ask, entry } = await cacheOf(serving('old', 5000));
    await ask([serving('stale', 10), failing(404, NOT_FOUND)]);
    expect(existsSync(entry)).toBe(false);
  });
}

export function classifierCases(lookUp) {
  for (const [subject, cases] of Object.entries({ answers, settings, https, failover, cache }))
    describe(`${subject}:`, () => cases(lookUp));
}
