import { chmodSync, chownSync, copyFileSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Cluster } from '../../api/private-postgres/cluster.ts';
import { createSandbox, run } from '../../scripts/sandbox.ts';
import { spawnServer } from '../../scripts/server-process.ts';
import { node, startEncapi } from '../support/encapi.ts';
import { describeWith, postgresProgram } from '../support/programs.ts';
import { freePort } from '../support/stand-ins.ts';

// A real Postgres with a certificate for `localhost` alone, so that by 127.0.0.1 it has the wrong name.
// The user's name picks the rule of pg_hba.conf.
const HBA = `local all all trust
local replication all trust
host all either 127.0.0.1/32 trust
hostssl all tls_only 127.0.0.1/32 trust
hostnossl all plain_only 127.0.0.1/32 trust
hostssl all by_certificate 127.0.0.1/32 cert
`;

const USES_TLS = 'select ssl from pg_stat_ssl where pid = pg_backend_pid()';

let sandbox = null;
let port = 0;
let psqlVersion = 0;
const file = (name) => join(sandbox.folder, name);

async function certificate(name, subject, ...more) {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', file(`${name}.key`)];
  const made = await run('openssl', [
    'req',
    '-x509',
    ...key,
    '-out',
    file(`${name}.crt`),
    '-days',
    '1',
    '-subj',
    `/CN=${subject}`,
    ...more,
  ]);
  expect(made.code, made.output).toBe(0);
}

async function startTlsPostgres() {
  port = await freePort();
  sandbox = await createSandbox(['fsync = off', "listen_addresses = '127.0.0.1'", `port = ${port}`]);
  const { cluster } = sandbox;
  for (const name of ['ca', 'other-ca']) await certificate(name, name);
  const signed = ['-CA', file('ca.crt'), '-CAkey', file('ca.key'), '-addext', 'basicConstraints=CA:FALSE'];
  await certificate('server', 'localhost', ...signed, '-addext', 'subjectAltName=DNS:localhost');
  await certificate('client', 'by_certificate', ...signed);
  await run('openssl', [
    'pkey',
    '-in',
    file('client.key'),
    '-aes128',
    '-passout',
    'pass:open sesame',
    '-out',
    file('locked.key'),
  ]);
  const { uid, gid } = statSync(cluster.dataDir);
  for (const name of ['server.key', 'server.crt', 'ca.crt']) {
    copyFileSync(file(name), join(cluster.dataDir, name));
    chownSync(join(cluster.dataDir, name), uid, gid);
  }
  chmodSync(file('locked.key'), 0o600);
  for (const [home, ca] of [
    ['home', 'ca'],
    ['other-home', 'other-ca'],
  ]) {
    mkdirSync(file(`${home}/.postgresql`), { recursive: true });
    copyFileSync(file(`${ca}.crt`), file(`${home}/.postgresql/root.crt`));
  }
  writeFileSync(join(cluster.dataDir, 'pg_hba.conf'), HBA);
  for (const user of ['either', 'tls_only', 'plain_only', 'by_certificate'])
    await cluster.query(`create role ${user} login superuser`);
  await cluster.query('alter system set ssl = on');
  await cluster.query("alter system set ssl_ca_file = 'ca.crt'");
  await cluster.stop();
  await cluster.start();
  await cluster.ensureDatabase('encapi');
  psqlVersion = Number((await run(postgresProgram('psql'), ['--version'])).stdout.match(/\d+/)[0]);
}

/** In a case, `@/` stands for the folder of the certificates and PORT for the port. */
function variables(target, settings = '') {
  const filled = (text) => text.replaceAll('@/', `${sandbox.folder}/`).replaceAll('PORT', port);
  const env = Object.fromEntries(
    settings
      .split(' ')
      .filter(Boolean)
      .map((pair) => filled(pair).split('=')),
  );
  const [, authority, search = ''] = filled(target).match(/^([^?]*)(\?.*)?$/);
  const url = `postgres://${/:\d/.test(authority) ? authority : `${authority}:${port}`}/encapi${search}`;
  return { HOME: file('nowhere'), NODE_EXTRA_CA_CERTS: undefined, DATABASE_URL: url, ...env };
}

async function byPsql(env) {
  const { stdout } = await run(postgresProgram('psql'), ['-XAtw', '-c', USES_TLS, env.DATABASE_URL], { env });
  return { t: 'tls', f: 'plain' }[stdout.trim()] ?? 'refused';
}

/** How the server's pool connects. A process that loads only the pool starts much sooner than a whole server. */
async function byEncapi(env) {
  const store = new URL('../../dist/api/store/', import.meta.url);
  const program = `
    import { connect } from '${store}connection.js';
    import { completeDatabaseUrl } from '${store}database-url.js';
    const db = connect(completeDatabaseUrl(process.env.DATABASE_URL, process.env).url, { size: 1, silenceMs: 0 });
    const { rows } = await db.executeQuery({ sql: '${USES_TLS}', parameters: [] });
    console.log(rows[0].ssl ? 'tls' : 'plain');
    await db.destroy();`;
  const { stdout, output } = await run(process.execPath, ['--input-type=module', '-e', program], { env });
  return { outcome: stdout.trim() || 'refused', output };
}

/** How a real `encapi serve` is connected, or what it said as it ended. */
async function serveWith(env) {
  const server = await spawnServer({ ENCAPI_DATA_DIR: file('state'), ...env }).catch((error) => error);
  if (server instanceof Error) return { outcome: 'refused', output: server.message };
  const rows = await sandbox.cluster.query(
    'select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid) where application_name like $1',
    [`encapi:${server.child.pid} %`],
  );
  await server.stop('SIGKILL');
  return { outcome: rows.map(({ ssl }) => (ssl ? 'tls' : 'plain')).join() || 'waiting', output: server.output() };
}

describeWith(['postgres', 'openssl'], 'TLS to Postgres', () => {
  beforeAll(startTlsPostgres);
  afterAll(() => sandbox?.remove());

  test.for([
    ['tls_only@localhost', '', 'tls'],
    ['plain_only@localhost', '', 'plain'],
    ['either@localhost?sslmode=disable', 'PGSSLMODE=require', 'plain'],
    ['tls_only@localhost?sslmode=disable', '', 'refused'],
    ['either@localhost?sslmode=allow', '', 'plain'],
    ['tls_only@localhost?sslmode=allow', '', 'tls'],
    ['plain_only@localhost?sslmode=require', '', 'refused'],
    ['plain_only@localhost?sslmode=disable&sslmode=require', '', 'refused'],
    ['plain_only@localhost?requiressl=1', '', 'refused'],
    ['plain_only@localhost', 'PGREQUIRESSL=1', 'refused'],
    ['either@127.0.0.1', 'PGSSLMODE=require', 'tls'],
    ['either@127.0.0.1?sslmode=require', 'PGSSLROOTCERT=@/other-ca.crt', 'refused'],
    ['either@127.0.0.1?sslmode=require', 'HOME=@/other-home', 'refused'],
    ['either@127.0.0.1', 'PGSSLMODE=verify-ca PGSSLROOTCERT=@/ca.crt', 'tls'],
    ['either@127.0.0.1?sslmode=verify-ca', 'HOME=@/home', 'tls'],
    ['either@localhost?sslmode=verify-ca', '', 'refused'],
    ['either@localhost?sslmode=verify-ca&sslrootcert=@/other-ca.crt', 'PGSSLROOTCERT=@/ca.crt', 'refused'],
    ['either@localhost?sslmode=verify-full', 'PGSSLROOTCERT=@/ca.crt', 'tls'],
    ['either@127.0.0.1?sslmode=verify-full', 'PGSSLROOTCERT=@/ca.crt', 'refused'],
    ['either@localhost?sslmode=verify-full&sslrootcert=@/absent.crt', '', 'refused'],
    ['either@localhost?sslmode=verify-full', 'NODE_EXTRA_CA_CERTS=@/ca.crt', 'refused'],
    ['either@127.0.0.1?sslrootcert=@/ca.crt', '', 'tls'],
    ['either@localhost?sslmode=allow&sslrootcert=@/ca.crt', '', 'plain'],
    ['either@127.0.0.1?sslmode=disable&ssl=true', '', 'tls'],
    ['plain_only@localhost?ssl=true', '', 'refused'],
    ['either@localhost?ssl=1', '', 'refused'],
    ['either@localhost?sslmode=no-verify', '', 'refused'],
    ['either@localhost?sslnegotiation=direct', '', 'refused'],
    ['by_certificate@localhost', 'PGSSLCERT=@/client.crt PGSSLKEY=@/client.key', 'tls'],
    [
      'by_certificate@localhost?sslmode=require&sslcert=@/client.crt&sslkey=@/locked.key&sslpassword=open%20sesame',
      '',
      'tls',
    ],
    ['by_certificate@localhost?sslmode=require', '', 'refused'],
    ['either@localhost?sslmode=require&host=@/socket', '', 'plain'],
    ['tls_only@127.0.0.1:1,localhost:PORT?sslmode=verify-full', 'PGSSLROOTCERT=@/ca.crt', 'tls'],
    ['either@localhost?sslrootcert=system', 'SSL_CERT_FILE=@/ca.crt', 'tls', 16],
    ['either@127.0.0.1?sslrootcert=system', 'SSL_CERT_FILE=@/ca.crt', 'refused', 16],
    ['either@localhost?sslrootcert=system', '', 'refused', 16],
    ['either@localhost?sslrootcert=system&sslmode=require', 'SSL_CERT_FILE=@/ca.crt', 'refused', 16],
  ])('means what it means to psql: %s %s', async ([target, settings, expected, since = 0]) => {
    const env = variables(target, settings);
    const { outcome, output } = await byEncapi(env);
    expect(outcome, output).toBe(expected);
    if (psqlVersion >= since) expect(await byPsql(env)).toBe(expected);
  });

  test('takes every mode from DBSSL too', async () => {
    const env = {
      ...variables('unused', 'PGSSLROOTCERT=@/ca.crt'),
      DATABASE_URL: '',
      DBHOST: '127.0.0.1',
      DBPORT: String(port),
    };
    expect((await serveWith({ ...env, DBUSER: 'tls_only', DBSSL: 'verify-ca' })).outcome).toBe('tls');
    expect((await serveWith({ ...env, DBUSER: 'plain_only', DBSSL: 'prefer' })).outcome).toBe('plain');
  });

  test.each([
    ['?ssl=no-verify', 'in its place, set sslmode'],
    ['?sslmode=verify-ca', 'set sslrootcert to the file of the CA'],
    ['?sslmode=verify-full', 'set sslrootcert in the database URL'],
    ['?gssencmode=require', 'does not support gssencmode=require'],
  ])('refuses %s with the remedy', async (search, remedy) => {
    expect(await serveWith(variables(`either@localhost${search}`))).toEqual({
      outcome: 'refused',
      output: expect.stringContaining(remedy),
    });
  });

  test('warns of each setting that it does not follow', async () => {
    const env = variables('either@localhost?channel_binding=require&sslmod=verify-full', 'PGSERVICE=production');
    const { output } = await serveWith(env);
    expect(output).toContain('cannot insist on channel binding');
    expect(output).toContain('ignores the parameter sslmod');
    expect(output).toContain('ignores PGSERVICE');
  });

  test('follows a failover among several hosts', async () => {
    const { cluster, folder } = sandbox;
    const standby = new Cluster(join(folder, 'standby'), process.env);
    await standby.run('pg_basebackup', ['-d', cluster.url('encapi'), '-D', standby.dataDir, '-R', '--checkpoint=fast']);
    const standbyPort = await freePort();
    writeFileSync(join(standby.dataDir, 'postgresql.conf'), `port = ${standbyPort}\n`, { flag: 'a' });
    await standby.start();
    onTestFinished(() => standby.stop('immediate'));
    const encapi = await startEncapi({
      DATABASE_URL: `postgres://either@127.0.0.1:${standbyPort},127.0.0.1:${port}/encapi`,
    });
    await encapi.seed([node('a.net')]);
    await cluster.stop();
    await standby.query('select pg_promote()');
    await expect.poll(async () => (await encapi.request('PUT', '/api/v1/nodes/b.net', node('b.net'))).status).toBe(200);
    expect(await encapi.certnames()).toEqual(['a.net', 'b.net']);
  });
});
