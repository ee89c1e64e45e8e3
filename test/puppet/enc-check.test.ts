import { readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { createDatabase } from '../support/database.ts';
import { node, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { inSteps, setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { proxyTo } from '../support/proxy.ts';
import { deadUrl, serveHttp, serveNotFound } from '../support/stand-ins.ts';

const POINTS_HERE = `[server]\nnode_terminus = exec\nexternal_nodes = ${ENCAPI_ENC}\n`;

async function check(env, conf = scratchFile('puppet.conf', POINTS_HERE)) {
  const { code, stdout, stderr } = await run(ENCAPI_ENC, ['--check', conf], { env });
  expect(stderr).toBe('');
  const lines = stdout
    .replaceAll(conf, 'CONF')
    .replace(/\d+ ms/g, 'N ms')
    .trimEnd()
    .split('\n');
  return { code, lines, failed: lines.filter((line) => line.startsWith('FAILED')) };
}

async function seeded(env) {
  const encapi = await startEncapi(env);
  await encapi.seed([node('a.net')]);
  return { ...encapi, host: new URL(encapi.url).host };
}

describeWith(['postgres', 'puppet', 'curl'], 'encapi-enc --check', () => {
  const working = setUpOnce(() => seeded());

  describe('of a working compiler', () => {
    const step = inSteps(async () => {
      const encapi = await seeded({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
      const cache = scratch();
      const file = scratchFile('enc.conf', `ENCAPI_URL=${encapi.url}\nENCAPI_TIMEOUT=3\nENCAPI_TOKEN=${TOKEN}\n`);
      const result = await check({ ENCAPI_CONFIG: file, ENCAPI_TIMEOUT: '20', ENCAPI_CACHE_DIR: `${cache}/new` });
      return { encapi, cache, file, result };
    });

    step('shows each setting with its origin, except for a secret', ({ encapi, cache, file, result }) => {
      expect(result.lines).toEqual([
        `setting ENCAPI_URL=${encapi.url} (from ${file})`,
        'setting ENCAPI_TIMEOUT=20 (from the environment)',
        'setting ENCAPI_CLASS_PARAMS=false (the default)',
        `setting ENCAPI_TOKEN=(not shown) (from ${file})`,
        `setting ENCAPI_CACHE_DIR=${cache}/new (from the environment)`,
        'setting ENCAPI_CACHE_MAX_AGE=86400 (the default)',
        `ok      ${encapi.host} answers, in N ms`,
        'ok      CONF points here',
      ]);
    });

    step('leaves no trace', async ({ encapi, cache, result }) => {
      expect([result.code, readdirSync(cache)]).toEqual([0, []]);
      await encapi.stop();
      expect(await encapi.sql('select from audit.unknown_hosts')).toEqual([]);
    });
  });

  test('names what is wrong with each of its servers', async () => {
    const closed = await seeded({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
    const empty = await startEncapi();
    const proxy = await proxyTo(await createDatabase());
    const cutOff = await seeded({ DATABASE_URL: proxy.url });
    proxy.cut();
    const dead = (await deadUrl()).replace('//', '//user:hunter2@');
    const urls = [dead, working.url, closed.url, await serveNotFound('nginx'), empty.url, cutOff.url];
    const { code, lines, failed } = await check({
      ENCAPI_URL: urls.join(', '),
      ENCAPI_CACHE_DIR: `${ENCAPI_ENC}/cache`,
    });
    expect(code).toBe(1);
    expect(lines).toContain(`ok      ${working.host} answers, in N ms`);
    expect(lines.join()).not.toContain('hunter2');
    expect(failed).toEqual(
      [
        /cannot write to/,
        /connect/,
        /HTTP 401/,
        /check the URL/,
        /never held a node/,
        /HTTP 503.*still answers for the nodes/,
      ].map((reason) => expect.stringMatching(reason)),
    );
  });

  test.each([
    ['an older section name', POINTS_HERE.replace('server', 'master'), 0],
    ['a link under $confdir', '[main]\nnode_terminus = exec\nexternal_nodes = $confdir/link\n', 0],
    ['another ENC', '[server]\nnode_terminus = exec\nexternal_nodes = /bin/true\n', 1],
    ['no exec terminus', POINTS_HERE.replace('node_terminus', '# node_terminus'), 1],
    ["the agent's section", POINTS_HERE.replace('server', 'agent'), 1],
    ['a later section that wins', `${POINTS_HERE.replace('server', 'main')}[server]\nexternal_nodes = /bin/true\n`, 1],
  ])('reads a puppet.conf with %s as Puppet does', async (_, text, expected) => {
    const folder = scratch({ 'puppet.conf': text });
    symlinkSync(ENCAPI_ENC, join(folder, 'link'));
    const { code, lines } = await check(working.env, join(folder, 'puppet.conf'));
    expect([code, lines.at(-1)]).toEqual([
      expected,
      expect.stringContaining(expected ? 'not point here' : 'points here'),
    ]);
  });

  describe('of a compiler with the terminus', () => {
    const checkTerminus = (env) => check(env, scratchFile('puppet.conf', '[server]\nnode_terminus = encapi\n'));

    test('passes with a credential that may send facts', async () => {
      const { code, lines } = await checkTerminus({ ...working.env, ENCAPI_TOKEN: TOKEN });
      expect([code, ...lines.slice(-2)]).toEqual([
        0,
        "ok      CONF names encapi's terminus",
        `ok      ${working.host} accepts facts from this compiler`,
      ]);
    });

    test('fails without one, though reads need none', async () => {
      const { failed } = await checkTerminus(working.env);
      expect(failed).toEqual([expect.stringMatching(/HTTP 401.*needs a token with the scope compiler/)]);
    });

    test('says that a server is too old', async () => {
      const ENCAPI_URL = await serveHttp(({ method }, response) =>
        response.writeHead(method === 'GET' ? 404 : 405).end('{"error":"not found"}'),
      );
      expect((await checkTerminus({ ENCAPI_URL })).failed).toEqual([expect.stringContaining('too old')]);
    });
  });

  test('says that puppet.conf is missing', async () => {
    expect((await check(working.env, '/absent/puppet.conf')).failed).toEqual([
      expect.stringContaining('cannot read CONF'),
    ]);
  });

  test('says that puppet.conf signs every request', async () => {
    const { lines } = await check(working.env, scratchFile('puppet.conf', `${POINTS_HERE}autosign = true\n`));
    expect(lines.at(-1)).toContain('signs every request');
  });
});
