import { chownSync, copyFileSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tlsAttempts } from '../../api/store/tls.ts';
import { createSandbox } from '../../scripts/sandbox.ts';
import { spawnServer } from '../../scripts/server-process.ts';
import { scratch } from '../support/files.ts';
import { atEnd, setUpOnce } from '../support/lifetime.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { freePort } from '../support/stand-ins.ts';

/** In the server's process every name leads to loopback, so a Postgres here stands in for one on another host. */
const RESOLVER = `const dns = require('node:dns');
  const { lookup } = dns;
  dns.lookup = (_name, ...rest) => lookup('127.0.0.1', ...rest);`;

async function startPostgres({ withTls }) {
  const port = await freePort();
  const { cluster, folder, remove } = await createSandbox([
    'fsync = off',
    "listen_addresses = '127.0.0.1'",
    `port = ${port}`,
  ]);
  atEnd(remove);
  const [cert, key] = ['server.crt', 'server.key'].map((name) => join(cluster.dataDir, name));
  const newKey = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', key];
  await succeed('openssl', ['req', '-x509', ...newKey, '-out', cert, '-subj', '/CN=db.example.test']);
  const { uid, gid } = statSync(cluster.dataDir);
  chownSync(key, uid, gid);
  writeFileSync(join(cluster.dataDir, 'pg_hba.conf'), 'local all all trust\nhost all all 127.0.0.1/32 trust\n');
  writeFileSync(join(folder, 'resolver.cjs'), RESOLVER);
  mkdirSync(join(folder, 'home/.postgresql'), { recursive: true });
  copyFileSync(cert, join(folder, 'home/.postgresql/root.crt'));
  if (withTls) await cluster.query('alter system set ssl = on');
  await cluster.stop();
  await cluster.start();
  await cluster.ensureDatabase('encapi');

  /** Gives `tls` or `plain` for how a real server is connected, or what it said as it ended. */
  const serve = async (env) => {
    const base = { HOME: join(folder, 'nowhere'), NODE_OPTIONS: `--require ${folder}/resolver.cjs` };
    const server = await spawnServer({
      ENCAPI_DATA_DIR: scratch(),
      ...base,
      PGPORT: String(port),
      DBPORT: String(port),
      ...env,
    }).catch(String);
    if (typeof server === 'string') return server;
    const rows = await cluster.query(
      'select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid) where application_name like $1',
      [`encapi:${server.child.pid} %`],
    );
    await server.stop('SIGKILL');
    return rows.map(({ ssl }) => (ssl ? 'tls' : 'plain')).join();
  };
  return { serve, port, cert, home: join(folder, 'home') };
}

const DATABASE_URL = 'postgres://encapi@db.example.test/encapi';

test.each(['localhost', 'LocalHost', '127.0.0.1', '127.8.9.10', '::1', '0:0:0:0:0:0:0:1', '/run/postgresql'])(
  'a database at %s may be reached without TLS',
  (host) => expect(tlsAttempts(host, {})).toContain(false),
);

test.each(['postgres', 'localhost.example.net', '127.0.0.1.example.net', '192.0.2.7', '2001:db8::1'])(
  'a database at %s is reached only with TLS',
  (host) => expect(tlsAttempts(host, {})).toEqual([true]),
);

describeWith(['postgres', 'openssl'], 'a database on another host', () => {
  describe('that offers TLS', () => {
    const postgres = setUpOnce(() => startPostgres({ withTls: true }));

    test('is refused with the remedy if no known CA vouches for it', async () => {
      expect(await postgres.serve({ DATABASE_URL })).toMatch(/self.signed certificate.*set sslrootcert/);
    });

    test('is refused if its certificate has another name', async () => {
      const env = { DATABASE_URL: DATABASE_URL.replace('db.', 'other.'), PGSSLROOTCERT: postgres.cert };
      expect(await postgres.serve(env)).toContain('certificate is not for other.example.test');
    });

    test("is verified with the system's roots", async () => {
      expect(await postgres.serve({ DBHOST: 'db.example.test', SSL_CERT_FILE: postgres.cert })).toBe('tls');
    });

    test('is verified with a root certificate that the URL names', async () => {
      expect(await postgres.serve({ DATABASE_URL: `${DATABASE_URL}?sslrootcert=${postgres.cert}` })).toBe('tls');
    });

    test("is verified with the root certificate in psql's folder", async () => {
      expect(await postgres.serve({ DATABASE_URL, HOME: postgres.home })).toBe('tls');
    });

    test('is still verified under PGREQUIRESSL', async () => {
      expect(await postgres.serve({ DATABASE_URL, PGREQUIRESSL: '1' })).toMatch(/self.signed certificate/);
    });

    test('goes unverified if the URL says so', async () => {
      expect(await postgres.serve({ DATABASE_URL: `${DATABASE_URL}?sslmode=require` })).toBe('tls');
    });
  });

  describe('that offers no TLS', () => {
    const postgres = setUpOnce(() => startPostgres({ withTls: false }));

    test.each([{ DATABASE_URL }, { DBHOST: 'db.example.test' }])('is refused with the remedy for %j', async (env) => {
      expect(await postgres.serve(env)).toMatch(/does not support SSL.*sslmode=disable/);
    });

    test.each([
      { DATABASE_URL: `${DATABASE_URL}?sslmode=disable` },
      { DATABASE_URL, PGSSLMODE: 'prefer' },
      { DBHOST: 'db.example.test', DBSSL: 'disable' },
      { DBHOST: 'db.example.test', PGSSLMODE: 'disable' },
    ])('is used with %j', async (env) => {
      expect(await postgres.serve(env)).toBe('plain');
    });

    test('does not hold a loopback host in the same URL to its rule', async () => {
      const url = `postgres://encapi@db.example.test,localhost/encapi?port=${postgres.port}`;
      expect(await postgres.serve({ DATABASE_URL: url })).toBe('plain');
    });
  });
});
