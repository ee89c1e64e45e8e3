import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { createDatabase } from '../support/database.ts';
import { node, startEncapi } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { proxyTo } from '../support/proxy.ts';
import { deadUrl, serveHttp } from '../support/stand-ins.ts';

const documentOf = (version) => `classes:\n  - roles::web\nparameters:\n  version: ${version}\n  enc_role: []\n`;

/** A server whose answers have this version and, if they are stale, this age. */
function serving(version, age, header = 'age') {
  return serveHttp((request, response) => {
    if (age !== undefined) response.setHeader(header, age);
    response.end(request.url.includes('/members') ? `{"members":["${version}"]}\n` : documentOf(version));
  });
}

function failing(status, body) {
  return serveHttp((_, response) => response.writeHead(status).end(body));
}

async function enc(servers, env, args = ['a.net']) {
  return run(ENCAPI_ENC, args, { env: { ENCAPI_URL: (await Promise.all(servers)).join(), ...env } });
}

const members = (servers) => enc(servers, {}, ['--members', 'roles::web']);

describeWith(['postgres', 'curl'], 'encapi-enc, with a first replica that is cut off from the database,', () => {
  const site = setUpOnce(async () => {
    const DATABASE_URL = await createDatabase();
    const current = await startEncapi({ DATABASE_URL });
    await current.seed([node('a.net', { params: { version: 1 } }), node('deleted.net')]);
    const proxy = await proxyTo(DATABASE_URL);
    const stale = await startEncapi({ DATABASE_URL: proxy.url });
    proxy.cut();
    await current.seed([node('a.net', { params: { version: 2 } }), node('new.net')], { allow_mass_change: true });
    await vi.waitUntil(async () => (await stale.lookUp('a.net')).headers.has('age'), { timeout: 60_000 });
    return { servers: [stale.url, current.url] };
  });

  test('prints the current answer', async () => {
    expect((await enc(site.servers)).stdout).toContain('version: 2');
  });

  test('fails for a node that has been deleted', async () => {
    expect((await enc(site.servers, {}, ['deleted.net'])).stdout).toContain('is not known to encapi');
  });

  test('lists the current members', async () => {
    expect((await members(site.servers)).stdout).toBe('{"members":["a.net","new.net"]}\n');
  });
});

describeWith(['curl'], 'encapi-enc', () => {
  test('prints the youngest of the stale answers', async () => {
    const servers = [serving('old', 900), serving('young', 80, 'Age'), serving('middle', 100)];
    expect(await enc(servers)).toMatchObject({ code: 0, stdout: documentOf('young') });
  });

  test('prints a stale answer if the other servers fail', async () => {
    const servers = [serving('stale', 0), deadUrl(), failing(401, ''), failing(404, 'nginx')];
    expect(await enc(servers)).toMatchObject({ code: 0, stdout: documentOf('stale') });
  });

  test('asks no further after a current answer', async () => {
    let asked = 0;
    await enc([serving('current'), serveHttp((_, response) => response.end(String(++asked)))]);
    expect(asked).toBe(0);
  });

  test('reads past an interim response', async () => {
    const hinting = serveHttp((_, response) => {
      response.writeEarlyHints({ link: '</a>; rel=preload' });
      response.setHeader('age', 5).end(documentOf('stale'));
    });
    expect((await enc([hinting, serving('older', 50)])).stdout).toBe(documentOf('stale'));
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

  describe('with a cache', () => {
    async function cacheOf(server) {
      const env = { ENCAPI_CACHE_DIR: scratch() };
      await enc([server], env);
      return { env, entry: join(env.ENCAPI_CACHE_DIR, 'a.net.yaml') };
    }

    test('counts the age that a stale answer had when it was cached', async () => {
      const { env } = await cacheOf(serving('stale', 5000));
      expect((await enc([deadUrl()], { ...env, ENCAPI_CACHE_MAX_AGE: '4000' })).stdout).toContain('past the limit');
    });

    test('prints a cached answer that is younger than the stale one', async () => {
      const { env } = await cacheOf(serving('current'));
      expect((await enc([serving('stale', 5000)], env)).stdout).toContain(documentOf('current'));
    });

    test('replaces a cached answer that is older than the stale one', async () => {
      const { env, entry } = await cacheOf(serving('old', 5000));
      expect((await enc([serving('young', 10)], env)).stdout).toBe(documentOf('young'));
      expect(readFileSync(entry, 'utf8')).toContain(documentOf('young'));
    });

    test('caches no stale answer for a node that another server denies', async () => {
      const { env, entry } = await cacheOf(serving('old', 5000));
      await enc([serving('stale', 10), failing(404, '{"error":"not found","code":"not_found","details":[]}')], env);
      expect(existsSync(entry)).toBe(false);
    });
  });
});
