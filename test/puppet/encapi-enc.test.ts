import { chmodSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { classifierCases, failing, serving, staleAndCurrentReplica } from '../support/classifier-cases.ts';
import { node, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { describeWith, which } from '../support/programs.ts';
import { deadUrl, serveHttp } from '../support/stand-ins.ts';
import { documentOf } from '../support/terminus.ts';

function enc(env, ...args) {
  return run(ENCAPI_ENC, args.length > 0 ? args : ['a.net'], { env });
}

/** Runs a copy, since that user may be unable to reach this checkout. */
function encAs(uid, env, certname) {
  const copy = scratchFile('encapi-enc', readFileSync(ENCAPI_ENC));
  chmodSync(dirname(copy), 0o755);
  return run('setpriv', [`--reuid=${uid}`, `--regid=${uid}`, '--clear-groups', copy, certname], { env });
}

/** A failure must leave only a comment on stdout, and the same words on stderr. */
async function lookUp(env, certname = 'a.net', { uid } = {}) {
  const { code, stdout, stderr } = await (uid ? encAs(uid, env, certname) : enc(env, certname));
  if (code === 0) return { node: load(stdout), log: stderr };
  expect(stdout).toMatch(/^# encapi-enc: [^\n]*\n$/);
  expect(stderr).toContain(stdout.slice(2));
  return { failure: stdout, log: stderr };
}

/** A PATH whose curl only writes down its arguments and its input. */
function recordingCurl() {
  const folder = scratch({
    curl: '#!/bin/sh\nprintf "%s\\n" "$@" >> "$0.args"\ncat >> "$0.input"\nprintf "\\n503 1.250000"\n',
  });
  const read = (name) => readFileSync(join(folder, `curl.${name}`), 'utf8');
  return { PATH: `${folder}:${process.env.PATH}`, read };
}

describeWith(['postgres', 'curl', 'openssl'], 'encapi-enc', () => {
  classifierCases(lookUp);

  test('prints the final form unchanged', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { params: { text: '100% \\n é $(id) `id` *' }, classes: { ntp: { a: 1 } } })]);
    expect(await encapi.enc('a.net')).toMatchObject({
      code: 0,
      stderr: '',
      stdout: (await encapi.lookUp('a.net')).text,
    });
  });

  test('takes only one certname', async () => {
    expect(await enc({}, 'a', 'b')).toMatchObject({ code: 2, stdout: expect.stringContaining('# encapi-enc: usage') });
  });

  test("keeps the token out of curl's arguments", async () => {
    const { PATH, read } = recordingCurl();
    await enc({ PATH, ENCAPI_TOKEN_FILE: scratchFile('token', 'the-secret') });
    expect(read('args')).not.toContain('the-secret');
    expect(read('input')).toContain('Authorization: Bearer the-secret\n');
  });

  test('gives each server an equal share of the time that is left', async () => {
    const { PATH, read } = recordingCurl();
    await enc({ PATH, ENCAPI_URL: 'http://a,http://b http://c', ENCAPI_TIMEOUT: '6' });
    // Each attempt reports 1.25 s: a third of 6, half of 4.75, all of 3.5.
    expect([...read('args').matchAll(/--max-time\n(.*)/g)].map(([, seconds]) => seconds)).toEqual([
      '2.001',
      '2.376',
      '3.501',
    ]);
  });

  test('uses http_proxy for a lookup without a token', async () => {
    const env = { ENCAPI_URL: await serving('direct'), http_proxy: await serving('proxied') };
    expect((await enc(env)).stdout).toBe(documentOf('proxied'));
  });

  test('ends a cached answer with its age', async () => {
    const ENCAPI_CACHE_DIR = scratch();
    await enc({ ENCAPI_CACHE_DIR, ENCAPI_URL: await serving(1) });
    const { stdout } = await enc({ ENCAPI_CACHE_DIR, ENCAPI_URL: await deadUrl() });
    expect(stdout.replace(/\d+ seconds/, 'N seconds')).toBe(
      `${documentOf(1)}# encapi-enc: cached answer, N seconds old\n`,
    );
  });

  test("caches for no node another's answer when equal process ids share the folder", async () => {
    // Subshells share $$, as containers do. This mv waits until both drafts are written.
    const folder = scratch({
      mv: `#!/bin/sh\necho >> "$0.count"\nfor _ in $(seq 200); do [ "$(wc -l < "$0.count")" -lt 2 ] || break; sleep 0.05; done\nexec ${which('mv')} "$@"\n`,
    });
    const ENCAPI_CACHE_DIR = scratch();
    const ENCAPI_URL = await serveHttp((request, response) => response.end(documentOf(request.url.split('/')[4])));
    const env = { ENCAPI_CACHE_DIR, ENCAPI_URL, PATH: `${folder}:${process.env.PATH}` };
    await run('sh', ['-c', 'for name in a.net b.net; do (set -- $name; . "$0") & done; wait', ENCAPI_ENC], { env });
    const offline = { ENCAPI_CACHE_DIR, ENCAPI_URL: await deadUrl() };
    for (const certname of ['a.net', 'b.net'])
      expect((await enc(offline, certname)).stdout).toContain(documentOf(certname));
  });

  describe('--members', () => {
    const members = async (servers) =>
      enc({ ENCAPI_URL: (await Promise.all(servers)).join() }, '--members', 'roles::web');

    test('lists the current members past a replica that is cut off from the database', async () => {
      const { servers } = await staleAndCurrentReplica();
      expect((await members(servers)).stdout).toBe('{"members":["a.net","new.net"]}\n');
    });

    test('lists the youngest of the stale members', async () => {
      expect((await members([serving('old', 900), serving('young', 80)])).stdout).toBe('{"members":["young"]}\n');
    });

    test.each([
      [404, '{"error":"there is no role roles::web","code":"not_found"}'],
      [409, '{"error":"a group admits hosts with that role","code":"conflict"}'],
    ])('lists no stale members against the %i of another server', async (status, body) => {
      const { code, stdout } = await members([serving('stale', 5), failing(status, body)]);
      expect([code, stdout]).toEqual([1, expect.stringContaining(JSON.parse(body).error)]);
    });
  });
});
