import { chmodSync, copyFileSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { node, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith, which } from '../support/programs.ts';
import { deadUrl, FOREIGN_404_BODIES, serveHttp, serveNotFound } from '../support/stand-ins.ts';

const DOCUMENT = 'classes:\n  - roles::web\nparameters:\n  enc_env: testing\n  enc_role: ["roles::web"]\n';

function enc(env, ...args) {
  return run(ENCAPI_ENC, args.length > 0 ? args : ['a.example.net'], { env });
}

function expectFailure({ code, stdout, stderr }, reason) {
  expect(code).not.toBe(0);
  expect(stdout).toMatch(/^# encapi-enc: [^\n]*\n$/);
  expect(stdout).toContain(reason);
  expect(stderr).toContain(reason);
}

function stall(_request, response) {
  response.writeHead(200).write('classes:\n');
}

/** A PATH whose curl only writes down its arguments and its input. */
function recordingCurl() {
  const folder = scratch({
    curl: '#!/bin/sh\nprintf "%s\\n" "$@" >> "$0.args"\ncat >> "$0.input"\nprintf "\\n503 1.250000"\n',
  });
  const read = (name) => readFileSync(join(folder, `curl.${name}`), 'utf8');
  return { PATH: `${folder}:${process.env.PATH}`, read, ran: () => existsSync(join(folder, 'curl.args')) };
}

describeWith(['postgres', 'curl'], 'encapi-enc', () => {
  describe('with a server', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seed([
        node('a.example.net', { params: { text: '100% \\n é $(id) `id` *' }, classes: { ntp: { a: 1 } } }),
      ]);
      return { encapi };
    });

    step('prints the final form unchanged', async ({ encapi }) => {
      expect(await encapi.enc('a.example.net')).toMatchObject({
        code: 0,
        stderr: '',
        stdout: (await encapi.lookUp('a.example.net')).text,
      });
    });

    step('prints the map on request', async ({ encapi }) => {
      expect((await encapi.enc('a.example.net', { ENCAPI_CLASS_PARAMS: 'true' })).stdout).toContain(
        '  ntp: {"a": 1}\n',
      );
    });

    step('fails for an unknown host', async ({ encapi }) => {
      expectFailure(await encapi.enc('b.example.net'), 'b.example.net is not known to encapi (HTTP 404)');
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
    [
      'a body shorter than announced',
      (_, response) => response.writeHead(200, { 'content-length': 999 }).write(DOCUMENT, () => response.destroy()),
      '(18)',
    ],
    [
      'a body cut off with no length announced',
      (request) => request.socket.end(`HTTP/1.0 200 OK\r\n\r\n${DOCUMENT.split('  enc_role')[0]}`),
      'not an ENC document',
    ],
    ['headers and then silence', stall, 'timed out'],
  ])('fails on %s, with only a comment on stdout', async (_name, handler, reason) => {
    expectFailure(await enc({ ENCAPI_URL: await serveHttp(handler), ENCAPI_TIMEOUT: '1' }), reason);
  });

  test('lets no certname change the URL or reach the shell', async () => {
    const { PATH, ran } = recordingCurl();
    for (const certname of [
      '../roles',
      'a/b',
      'a?x',
      'a#x',
      'a b',
      '$(id)',
      '`id`',
      'a\nclasses: [x]',
      '-o/tmp/x',
      '..',
      '{a,b}',
      '%2e',
      '',
    ]) {
      expectFailure(await enc({ PATH }, certname), 'not a certname');
    }
    expectFailure(await enc({ PATH }, 'a', 'b'), 'usage');
    expect(ran()).toBe(false);
  });

  describe('with only a token file', () => {
    const step = inSteps(async () => {
      const { PATH, read } = recordingCurl();
      await enc({ PATH, ENCAPI_TOKEN_FILE: scratchFile('token', 'the-secret') });
      return { read };
    });

    step('asks the cluster service', ({ read }) => {
      expect(read('args')).toContain('\nhttp://encapi.encapi.svc.cluster.local/api/v1/nodes/a.example.net/enc\n');
    });

    step("keeps the token out of curl's arguments", ({ read }) => {
      expect(read('args')).not.toContain('the-secret');
      expect(read('input')).toContain('Authorization: Bearer the-secret\n');
    });
  });

  test('shares one deadline among its servers', async () => {
    const { PATH, read } = recordingCurl();
    await enc({ PATH, ENCAPI_URL: 'http://a,http://b http://c', ENCAPI_TIMEOUT: '6' });
    // Each attempt reports 1.25 s: a third of 6, half of 4.75, all of 3.5.
    expect([...read('args').matchAll(/--max-time\n(.*)/g)].map(([, seconds]) => seconds)).toEqual([
      '2.001',
      '2.376',
      '3.501',
    ]);
  });

  describe('with several servers', () => {
    const step = inSteps(async () => {
      const good = await serveHttp((_, response) => response.end(DOCUMENT));
      return { good };
    });

    step('moves on from a dead and a stalled one', async ({ good }) => {
      const result = await enc({
        ENCAPI_URL: `${await deadUrl()}, ${await serveHttp(stall)} ${good}/`,
        ENCAPI_TIMEOUT: '4',
      });
      expect(result).toMatchObject({ code: 0, stdout: DOCUMENT });
    });

    step('stops at a 404 of the Go encapi', async ({ good }) => {
      expectFailure(
        await enc({ ENCAPI_URL: `${await serveNotFound('{"error":"not found"}\n')},${good}` }),
        'is not known to encapi (HTTP 404)',
      );
    });
  });

  test('reads its settings from a file, below the environment', async () => {
    const encapi = await startEncapi({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
    await encapi.seed([node('a.example.net')]);
    const ENCAPI_CONFIG = scratchFile('enc.conf', `ENCAPI_URL=${encapi.url}\nENCAPI_TOKEN=${TOKEN}\n`);
    expect((await enc({ ENCAPI_CONFIG })).code).toBe(0);
    expectFailure(await enc({ ENCAPI_CONFIG, ENCAPI_TOKEN: 'wrong' }), 'HTTP 401');
  });

  describe('with a cache', () => {
    const step = inSteps(async () => {
      const ENCAPI_CACHE_DIR = join(scratch(), 'cache');
      const entry = join(ENCAPI_CACHE_DIR, 'a.example.net.yaml');
      const first = await startEncapi();
      await first.seed([node('a.example.net')]);
      const { stdout } = await first.enc('a.example.net', { ENCAPI_CACHE_DIR });
      return { ENCAPI_CACHE_DIR, entry, first, stdout };
    });

    step('keeps it from other users', ({ ENCAPI_CACHE_DIR, entry }) => {
      expect([ENCAPI_CACHE_DIR, entry].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    });

    step('answers from it when no server can', async ({ ENCAPI_CACHE_DIR, first, stdout }) => {
      await first.stop();

      const offline = (env) => first.enc('a.example.net', { ENCAPI_CACHE_DIR, ...env });
      const cached = await offline();
      expect(cached.code).toBe(0);
      expect(cached.stdout.replace(/# encapi-enc: cached answer, \d+ seconds old\n$/, '<age>')).toBe(`${stdout}<age>`);
      return { offline };
    });

    step('does not use it for another form, a probe or a refused token', async ({ offline }) => {
      expectFailure(await offline({ ENCAPI_CLASS_PARAMS: 'true' }), 'cannot classify');
      expectFailure(await offline({ ENCAPI_PROBE: '1' }), 'cannot classify');
      expectFailure(
        await offline({ ENCAPI_URL: await serveHttp((_, response) => response.writeHead(401).end()) }),
        'HTTP 401',
      );
    });

    step('does not use an entry that is too old', async ({ entry, offline }) => {
      writeFileSync(
        entry,
        readFileSync(entry, 'utf8').replace(/\d+/, (time) => time - 100),
      );
      expectFailure(await offline({ ENCAPI_CACHE_MAX_AGE: '60' }), 'past the limit of 60');
    });

    step('drops the entry after a 404', async ({ ENCAPI_CACHE_DIR, first }) => {
      const second = await startEncapi({ DATABASE_URL: first.databaseUrl });
      await second.client.nodes.delete('a.example.net');
      expectFailure(await second.enc('a.example.net', { ENCAPI_CACHE_DIR }), 'HTTP 404');
      expect(readdirSync(ENCAPI_CACHE_DIR)).toEqual([]);
    });
  });

  test("takes a 404 that is not encapi's for an outage", async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.example.net')]);
    const ENCAPI_CACHE_DIR = scratch();
    const { stdout } = await encapi.enc('a.example.net', { ENCAPI_CACHE_DIR });
    for (const url of [`${encapi.url}/wrong/base`, ...(await Promise.all(FOREIGN_404_BODIES.map(serveNotFound)))]) {
      expectFailure(await enc({ ENCAPI_URL: url }), 'cannot classify a.example.net');
      expect((await enc({ ENCAPI_URL: url, ENCAPI_CACHE_DIR })).stdout).toContain(`${stdout}# encapi-enc: cached`);
      expect((await enc({ ENCAPI_URL: `${url},${encapi.url}` })).stdout).toBe(stdout);
    }
  });

  test('sends a token through no proxy but the one named for it', async () => {
    const seen = [];
    const proxy = await serveHttp(
      (request, response) => seen.push(request.headers.authorization) && response.end(DOCUMENT),
    );
    const ENCAPI_URL = await serveHttp((_, response) => response.end(DOCUMENT));
    for (const name of ['http_proxy', 'ALL_PROXY'])
      expect((await enc({ ENCAPI_URL, [name]: proxy, ENCAPI_TOKEN: 'secret' })).code).toBe(0);
    expect(seen).toEqual([]);
    expectFailure(
      await enc({ ENCAPI_URL: await deadUrl(), http_proxy: proxy, ENCAPI_TOKEN: 'secret' }),
      'set ENCAPI_PROXY',
    );
    await enc({ ENCAPI_URL, http_proxy: proxy });
    await enc({ ENCAPI_URL, ENCAPI_PROXY: proxy, ENCAPI_TOKEN: 'secret' });
    expect(seen).toEqual([undefined, 'Bearer secret']);
  });
});

describeWith(['curl'], 'the cache of encapi-enc', () => {
  const answerOf = (certname, version = 1) =>
    DOCUMENT.replace('parameters:\n', `parameters:\n  me: ${certname} ${version}\n`);
  const serveAnswers = (version) =>
    serveHttp((request, response) => response.end(answerOf(request.url.split('/')[4], version)));

  test("gives no node another's answer when equal process ids share it", async () => {
    // Subshells share $$, as containers do. This mv waits until both drafts are written.
    const folder = scratch({
      mv: `#!/bin/sh\necho >> "$0.count"\nfor _ in $(seq 200); do [ "$(wc -l < "$0.count")" -lt 2 ] || break; sleep 0.05; done\nexec ${which('mv')} "$@"\n`,
    });
    const ENCAPI_CACHE_DIR = scratch();
    const env = { ENCAPI_CACHE_DIR, ENCAPI_URL: await serveAnswers(), PATH: `${folder}:${process.env.PATH}` };
    await run('sh', ['-c', 'for name in a.net b.net; do (set -- $name; . "$0") & done; wait', ENCAPI_ENC], { env });
    const offline = { ENCAPI_CACHE_DIR, ENCAPI_URL: await deadUrl() };
    for (const certname of ['a.net', 'b.net'])
      expect((await enc(offline, certname)).stdout).toContain(answerOf(certname));

    copyFileSync(join(ENCAPI_CACHE_DIR, 'a.net.yaml'), join(ENCAPI_CACHE_DIR, 'b.net.yaml'));
    expectFailure(await enc(offline, 'b.net'), 'cannot classify');
  });

  test('still serves an old entry, which names no node', async () => {
    const ENCAPI_CACHE_DIR = scratch({ 'a.net.yaml': `# ${Math.floor(Date.now() / 1000)} list\n${DOCUMENT}` });
    expect((await enc({ ENCAPI_CACHE_DIR, ENCAPI_URL: await deadUrl() }, 'a.net')).stdout).toContain(DOCUMENT);
  });

  test('serves no entry that was cut short', async () => {
    const [header, ENCAPI_URL] = [`# ${Math.floor(Date.now() / 1000)} list a.net\n`, await deadUrl()];
    for (const length of [0, DOCUMENT.indexOf('parameters'), DOCUMENT.indexOf('  enc_role'), -4]) {
      const ENCAPI_CACHE_DIR = scratch({ 'a.net.yaml': header + DOCUMENT.slice(0, length) });
      expectFailure(await enc({ ENCAPI_CACHE_DIR, ENCAPI_URL }, 'a.net'), 'the cached answer is damaged');
    }
  });

  test('serves no entry that cannot be replaced, nor one that could not be', async () => {
    const folder = scratch({ 'encapi-enc': readFileSync(ENCAPI_ENC), 'cache/.keep': '' });
    const ENCAPI_CACHE_DIR = join(folder, 'cache');
    chmodSync(folder, 0o755);
    // Permissions do not bind root.
    const unprivileged =
      process.getuid() === 0 ? ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'] : ['env'];
    const ask = async (mode, url) => {
      chmodSync(ENCAPI_CACHE_DIR, mode);
      const [program, ...args] = [...unprivileged, join(folder, 'encapi-enc'), 'a.net'];
      return run(program, args, { env: { ENCAPI_CACHE_DIR, ENCAPI_URL: await url } });
    };
    await ask(0o777, serveAnswers(1));
    expect((await ask(0o777, deadUrl())).stdout).toContain(answerOf('a.net', 1));
    expectFailure(await ask(0o555, deadUrl()), 'cannot be replaced');
    expect((await ask(0o555, serveAnswers(2))).stdout).toBe(answerOf('a.net', 2));
    expectFailure(await ask(0o777, deadUrl()), 'cannot classify');
  });
});
