import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { Agent, get } from 'node:https';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { describe, expect, test, vi } from 'vitest';
import { readSettings } from '../../api/settings.ts';
import { PuppetCa } from '../../bench/puppet-ca.ts';
import { openSignedIn, textOf } from '../support/browser.ts';
import { startEncapi, TOKEN } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { COMPILER, puppetSite, startSite } from '../support/https.ts';
import { atEnd, setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

const read = (path) => readFileSync(path, 'utf8');
const firstBlock = (path) => read(path).match(/^.*?-----END [^\n]*\n/s)[0];

/** A client that keeps its connection or, without `keepAlive`, offers its TLS session again. */
function lastingClient({ ca, encapi }, client, keepAlive) {
  const agent = new Agent({ ca: read(ca.bundle), cert: read(client.cert), key: read(client.key), keepAlive });
  atEnd(() => agent.destroy());
  return () =>
    new Promise((resolve) => {
      get(`${encapi.url}/api/v1/nodes/a.net/enc`, { agent }, (response) => {
        response.resume().on('end', () => resolve(response.statusCode));
      }).on('error', () => resolve('closed'));
    });
}

async function handshake({ ca, encapi }) {
  const socket = connect({ host: '127.0.0.1', port: new URL(encapi.url).port, ca: read(ca.bundle) });
  atEnd(() => void socket.destroy());
  await once(socket, 'secureConnect');
  return socket.on('error', () => {});
}

const servedSerial = async (site) => (await handshake(site)).getPeerCertificate().serialNumber;
const serialOf = ({ cert }) => new X509Certificate(read(cert)).serialNumber;

test.each([
  [{ ENCAPI_TLS_CERT: 'c' }, 'ENCAPI_TLS_CERT: set ENCAPI_TLS_KEY too'],
  [{ ENCAPI_TLS_KEY: 'k' }, 'ENCAPI_TLS_KEY: set ENCAPI_TLS_CERT too'],
  [{ ENCAPI_TLS_CLIENT_CA: 'a', ENCAPI_COMPILERS: 'a.net' }, 'ENCAPI_TLS_CLIENT_CA: set ENCAPI_TLS_CERT too'],
  [{ ENCAPI_TLS_CLIENT_CA: 'a' }, 'ENCAPI_TLS_CLIENT_CA: set ENCAPI_COMPILERS too'],
  [{ ENCAPI_COMPILERS: 'a.net' }, 'ENCAPI_COMPILERS: set ENCAPI_TLS_CLIENT_CA too'],
  [{ ENCAPI_TLS_CLIENT_CRL: 'l' }, 'ENCAPI_TLS_CLIENT_CRL: set ENCAPI_TLS_CLIENT_CA too'],
  [{ ENCAPI_COMPILERS: '*.net' }, 'list each compiler by its whole certname'],
  [{ ENCAPI_COMPILERS: ',' }, 'list each compiler by its whole certname'],
])('the settings %j are refused with the remedy', (env, remedy) => {
  expect(() => readSettings(env)).toThrow(remedy);
});

describeWith(['postgres', 'openssl', 'curl'], 'HTTPS', () => {
  describe('does not start with', () => {
    const site = setUpOnce(puppetSite);
    const start = (env) => startEncapi({ ...site.settings, ...env });

    test('a file that is missing', async () => {
      await expect(start({ ENCAPI_TLS_KEY: `${site.server.key}.gone` })).rejects.toThrow(/^ENCAPI_TLS_KEY: .*ENOENT/);
    });

    test("another certificate's key, even one of another type", async () => {
      const { key } = await site.ca.issue('rsa.example.net', { keyType: 'rsa:2048' });
      await expect(start({ ENCAPI_TLS_KEY: key })).rejects.toThrow('is not the key of');
    });

    test('a CA without its root', async () => {
      const ENCAPI_TLS_CLIENT_CA = scratchFile('ca.pem', firstBlock(site.ca.bundle));
      await expect(start({ ENCAPI_TLS_CLIENT_CA, ENCAPI_TLS_CLIENT_CRL: site.ca.crl })).rejects.toThrow(
        'up to the root',
      );
    });

    test('a CA without a CRL', async () => {
      const ENCAPI_TLS_CLIENT_CA = join(scratch({ 'certs/ca.pem': read(site.ca.bundle) }), 'certs/ca.pem');
      await expect(start({ ENCAPI_TLS_CLIENT_CA })).rejects.toThrow(/^ENCAPI_TLS_CLIENT_CRL: .*Puppet's crl.pem/);
    });

    test('the CRL of only one CA of the chain', async () => {
      const ENCAPI_TLS_CLIENT_CRL = scratchFile('crl.pem', firstBlock(site.ca.crl));
      await expect(start({ ENCAPI_TLS_CLIENT_CRL })).rejects.toThrow('a CRL of each CA');
    });
  });

  describe('where reads need a token', () => {
    const site = setUpOnce(async () => startSite(await puppetSite()));

    test.each(['/api/v1/nodes/a.net/enc', '/cblr/svc/op/puppet/hostname/A.net', '/api/v1/roles/roles::web/members'])(
      "answers a compiler's certificate at %s",
      async (path) => expect((await site.ask(site.compiler, path)).status).toBe(200),
    );

    test.each(['/api/v1/nodes', '/api/v1/export', '/api/v1/history', '/api/v1/tokens'])(
      "refuses a compiler's certificate at %s",
      async (path) => expect((await site.ask(site.compiler, path)).status).toBe(403),
    );

    test("lets no compiler's certificate write", async () => {
      expect((await site.ask(site.compiler, '/api/v1/nodes/a.net', '-X', 'DELETE')).status).toBe(403);
    });

    test('refuses a lookup without a certificate', async () => {
      expect((await site.ask()).status).toBe(401);
    });

    test('takes a token without a certificate', async () => {
      expect((await site.ask(undefined, '/api/v1/history', '-H', `token: ${TOKEN}`)).status).toBe(200);
    });

    test("gives a token its own scope beside a compiler's certificate", async () => {
      expect((await site.ask(site.compiler, '/api/v1/history', '-H', `token: ${TOKEN}`)).status).toBe(200);
    });

    describeWith(['chromium'], 'a browser, which has no certificate,', () => {
      test('signs in to the console', async () => {
        const page = await openSignedIn(site.encapi.url, TOKEN, { ignoreHTTPSErrors: true });
        expect(await textOf(page, '/ui/nodes')).toContain('a.net');
      });
    });

    test("refuses another agent, even with a compiler's name among its alt names", async () => {
      const agent = await site.ca.issue('web.example.net', { altNames: `DNS:${COMPILER}` });
      expect(await site.ask(agent)).toEqual({
        status: 401,
        text: expect.stringContaining('web.example.net is not in ENCAPI_COMPILERS'),
      });
    });

    test("refuses a compiler's name from another CA", async () => {
      const other = await PuppetCa.create(scratch());
      expect((await site.ask(await other.issue(COMPILER))).status).toBe(401);
    });

    test('refuses an expired certificate', async () => {
      const expired = await site.ca.issue('second.example.net', { expiresAt: new Date('2021-01-01') });
      expect(await site.ask(expired)).toEqual({ status: 401, text: expect.stringContaining('CERT_HAS_EXPIRED') });
    });

    test('refuses a certificate that has expired since its connection was made', async () => {
      const encapi = await startEncapi({ ...site.settings, DATABASE_URL: site.plain.databaseUrl });
      const lookUp = lastingClient({ ...site, encapi }, site.compiler, true);
      expect(await lookUp()).toBe(200);
      const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 31 * 86_400_000);
      expect(await lookUp().finally(() => clock.mockRestore())).toBe(401);
    });
  });

  describe('after a revocation', () => {
    const site = setUpOnce(async () => {
      const started = await startSite(await puppetSite());
      const { ca, ask, compiler } = started;
      const second = await ca.issue('second.example.net');
      const clients = {
        kept: lastingClient(started, compiler, true),
        resuming: lastingClient(started, compiler, false),
        innocent: lastingClient(started, second, true),
      };
      for (const lookUp of Object.values(clients)) expect([await lookUp(), await lookUp()]).toEqual([200, 200]);
      // A server certificate that cannot be used must not hold up the CRL.
      writeFileSync(started.server.key, '');
      await ca.revoke(COMPILER);
      await vi.waitUntil(async () => (await ask(compiler)).status !== 200, { timeout: 60_000, interval: 100 });
      return { ...started, ...clients };
    });

    test('tells the compiler why it is refused', async () => {
      expect(await site.ask(site.compiler)).toEqual({ status: 401, text: expect.stringContaining('CERT_REVOKED') });
    });

    test('lets no earlier TLS session back in', async () => {
      expect(await site.resuming()).toBe(401);
    });

    test('stops answering on a connection that was kept alive', async () => {
      await expect.poll(site.kept).toBe(401);
    });

    test('still answers the other compiler', async () => {
      await expect.poll(site.innocent).toBe(200);
    });
  });

  test('refuses every certificate of an intermediate CA that the root has revoked', async () => {
    const site = await puppetSite();
    await site.ca.revoke('intermediate');
    expect((await (await startSite(site)).ask(site.compiler)).text).toContain('CERT_REVOKED');
  });

  test('serves a renewed certificate after Kubernetes has swapped the link to it', async () => {
    const site = await puppetSite();
    const volume = scratch();
    const publish = (version, { cert, key }) => {
      mkdirSync(join(volume, version));
      copyFileSync(cert, join(volume, version, 'tls.crt'));
      copyFileSync(key, join(volume, version, 'tls.key'));
      symlinkSync(version, join(volume, '..new'));
      renameSync(join(volume, '..new'), join(volume, '..data'));
    };
    publish('..1', site.server);
    for (const name of ['tls.crt', 'tls.key']) symlinkSync(`..data/${name}`, join(volume, name));
    const started = await startSite(site, {
      ENCAPI_TLS_CERT: `${volume}/tls.crt`,
      ENCAPI_TLS_KEY: `${volume}/tls.key`,
    });
    const renewed = await site.ca.issue('encapi.example.net', { altNames: 'IP:127.0.0.1' });
    publish('..2', renewed);
    await expect.poll(() => servedSerial(started)).toBe(serialOf(renewed));
    expect((await started.ask(site.compiler)).status).toBe(200);
  });

  test.each([
    ['a certificate of another key', ({ server, compiler }) => copyFileSync(compiler.cert, server.cert)],
    ['half a chain', ({ server, ca }) => writeFileSync(server.cert, read(ca.bundle).slice(0, 200), { flag: 'a' })],
    ['half a CRL', ({ ca }) => writeFileSync(ca.crl, read(ca.crl).slice(0, -100))],
  ])('keeps what it has when it finds %s', async (_title, damage) => {
    const site = await startSite(await puppetSite());
    damage(site);
    await expect.poll(site.encapi.output).toContain('could not reload');
    expect((await site.ask(site.compiler)).status).toBe(200);
  });

  test("stops cleanly in spite of a browser's spare connection", async () => {
    const site = await startSite(await puppetSite());
    await handshake(site);
    expect(await site.encapi.stop()).toBe(0);
  });
});
