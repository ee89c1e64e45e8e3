import { once } from 'node:events';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Cluster } from '../../api/private-postgres/cluster.ts';
import { readSettings } from '../../api/settings.ts';
import { EXAMPLE_INVENTORY, ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { spawnServer } from '../../scripts/server-process.ts';
import { createDatabase, holdNode, query } from '../support/database.ts';
import { cli, node, spawnEncapi, TOKEN, WORKER } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { atEnd, setUpOnce } from '../support/lifetime.ts';
import { describeWith, which } from '../support/programs.ts';
import { TOFU } from '../support/tofu.ts';

describe('settings', () => {
  test("have the Go encapi's defaults where a variable is empty", () => {
    expect(readSettings({ DBHOST: '', LISTEN_ADDR: '' })).toMatchObject({
      databaseUrl: expect.stringMatching(
        /^postgres:\/\/encapi:encapi@localhost\/encapi\?host=localhost&port=5432&sslmode=disable/,
      ),
      listen: { host: undefined, port: 8000 },
    });
  });

  test('take an IPv6 address to listen on', () => {
    expect(readSettings({ LISTEN_ADDR: '[::1]:80' }).listen).toEqual({ host: '::1', port: 80 });
  });

  test('name every bad variable at once', () => {
    const env = {
      DBPORT: 'x',
      DBSSL: 'yes',
      LISTEN_ADDR: '8000',
      ENCAPI_REQUIRE_READ_TOKEN: 'ture',
      ENCAPI_FALLBACK_URL: 'cobbler',
      ENCAPI_MAX_STALE: '5',
    };
    for (const name of Object.keys(env)) expect(() => readSettings(env)).toThrow(`${name}: `);
  });
});

describeWith(['postgres'], 'encapi serve', () => {
  describe('with no database set', () => {
    async function startOn(ENCAPI_DATA_DIR, env) {
      const server = await spawnServer({ ENCAPI_DATA_DIR, ...env });
      atEnd(() => server.stop('SIGKILL'));
      await vi.waitFor(() => expect(server.output()).toContain('Routes'), { timeout: 30_000 });
      return server;
    }

    const served = setUpOnce(async () => {
      const ENCAPI_DATA_DIR = join(scratch(), "it's data");
      // As root, Postgres runs as another user, who has to get through.
      await run('chmod', ['711', join(ENCAPI_DATA_DIR, '..')]);
      atEnd(() => new Cluster(ENCAPI_DATA_DIR, process.env).stop('immediate').catch(() => {}));
      const first = await startOn(ENCAPI_DATA_DIR);
      const printed = (label) => first.output().match(new RegExp(`^ {2}${label} +(.*)$`, 'm'))[1];
      const apply = `${printed('API')}; ${printed('Writes')}; node dist/cli/main.js apply "$0" >&2`;
      const session = await run(
        'sh',
        [
          '-c',
          `${apply} && ${printed('Database')} -Atc 'select count(*) from nodes' -c 'show listen_addresses'`,
          EXAMPLE_INVENTORY,
        ],
        { cwd: ROOT },
      );
      const token = readFileSync(join(ENCAPI_DATA_DIR, 'write-token'), 'utf8').trim();
      return { ENCAPI_DATA_DIR, first, session, token };
    });

    test('prints commands that reach the API and a private cluster with no TCP port', () => {
      const { session } = served;
      expect(session.stdout, session.output).toBe('9\n\n');
    });

    test('does not print its write token', () => {
      const { first, token } = served;
      expect(first.output()).not.toContain(token);
    });

    test('keeps its files from other users', () => {
      const { ENCAPI_DATA_DIR } = served;
      expect(
        ['postgres', 'socket', 'write-token'].map((name) => statSync(join(ENCAPI_DATA_DIR, name)).mode & 0o077),
      ).toEqual([0, 0, 0]);
    });

    test('is not harmed by a second server that finds the port taken', async () => {
      const { ENCAPI_DATA_DIR, first } = served;
      await expect(startOn(ENCAPI_DATA_DIR, { LISTEN_ADDR: new URL(first.url).host })).rejects.toThrow('EADDRINUSE');
      expect((await fetch(`${first.url}/api/v1/nodes`)).status).toBe(200);
    });

    // This comes last because it ends the shared server.
    test('keeps its data and its token through a kill and through a stop', async () => {
      const { ENCAPI_DATA_DIR, first, token } = served;
      let server = first;
      for (const signal of ['SIGKILL', 'SIGINT']) {
        await server.stop(signal);
        expect(existsSync(join(ENCAPI_DATA_DIR, 'postgres/postmaster.pid'))).toBe(signal === 'SIGKILL');
        server = await startOn(ENCAPI_DATA_DIR);
        expect(
          (
            await cli(['node', 'set-env', WORKER, 'testing'], {
              env: { ENCAPI_URL: server.url, ENCAPI_WRITE_TOKEN: token },
            })
          ).code,
        ).toBe(0);
      }
    });
  });

  test.each([
    ["a browser's spare connection, which sends nothing", '', 0],
    ['a request that never ends', 'PUT /api/v1/statuses/x HTTP/1.1\r\n', 1],
  ])('stops its private cluster in spite of %s', async (_name, sent, code) => {
    const ENCAPI_DATA_DIR = scratch();
    onTestFinished(() => new Cluster(ENCAPI_DATA_DIR, process.env).stop('immediate').catch(() => {}));
    const server = await spawnServer({ ENCAPI_DATA_DIR });
    const socket = connect(new URL(server.url).port, '127.0.0.1').on('error', () => {});
    await once(socket, 'connect');
    socket.write(sent);
    await fetch(`${server.url}/healthz`);
    expect([await server.stop(), existsSync(join(ENCAPI_DATA_DIR, 'postgres/postmaster.pid'))]).toEqual([code, false]);
  });

  describe('with the DB variables', () => {
    const env = setUpOnce(async () => {
      const { pathname, searchParams } = new URL(await createDatabase());
      return { DBHOST: searchParams.get('host'), DBNAME: pathname.slice(1), DBPASS: 'p@ss/#%' };
    });

    test('connects to the database that they name', async () => {
      const server = await spawnServer({ ENCAPI_DATA_DIR: scratch(), ...env });
      expect((await fetch(`${server.url}/readyz`)).status).toBe(200);
      expect(await server.stop()).toBe(0);
    });

    test('gives up if that database does not exist', async () => {
      await expect(spawnServer({ ENCAPI_DATA_DIR: scratch(), ...env, DBNAME: 'absent' })).rejects.toThrow(
        'cannot use the database: database "absent" does not exist',
      );
    });
  });

  test('finishes a write in flight before it stops', async () => {
    const encapi = await spawnEncapi();
    await encapi.seed([node('a.net')]);
    const hold = await holdNode(encapi.databaseUrl, 'a.net');
    const inFlight = encapi.seed([node('a.net', { params: { v: 1 } })]);
    await hold.reached();
    const stopped = encapi.stop();
    await expect.poll(encapi.output).toContain('shutting down');
    await hold.release();
    expect([(await inFlight).counts.update, await stopped]).toEqual([1, 0]);
  });

  describe('in its log', () => {
    const encapi = setUpOnce(async () => {
      const started = await spawnEncapi();
      await started.seed([node('a.net')]);
      await started.get('/api/v1/history?token=in-the-query', { token: 'a-wrong-token' });
      await started.stop();
      return started;
    });

    test('writes a line of JSON for a write, with its actor', () => {
      const lines = encapi
        .output()
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
      expect(lines).toContainEqual(
        expect.objectContaining({ method: 'PUT', path: '/api/v1/stacks/default', status: 200, actor: 'write-token' }),
      );
    });

    test('writes no token', () => {
      expect(encapi.output()).not.toMatch(new RegExp(`${TOKEN}|a-wrong-token|in-the-query`));
    });
  });
});

describeWith([...TOFU, 'curl'], 'the demo', () => {
  const demo = (env) => run(process.execPath, ['dist/scripts/demo.js'], { cwd: ROOT, env: { NO_COLOR: '1', ...env } });

  describe('with a database configured', () => {
    const ran = setUpOnce(async () => {
      const DATABASE_URL = await createDatabase('template0');
      return { DATABASE_URL, ...(await demo({ DATABASE_URL, ENCAPI_URL: 'http://127.0.0.1:1' })) };
    });

    test('goes from a closed gate to a classified node', () => {
      const { code, output } = ran;
      expect(code, output).toBe(0);
      expect(output).toMatch(
        /HTTP 404.*GATE CLOSED.*\$ tofu apply.*No changes.*GATE OPEN.*classes:\n {2}roles::infra::k8s::worker/s,
      );
    });

    test('leaves that database alone', async () => {
      expect(await query(ran.DATABASE_URL, "select from pg_tables where schemaname = 'public'")).toEqual([]);
    });
  });

  test('says that it seeds through encapi apply where there is no tofu', async () => {
    const shims = ['curl', 'id'].map((name) => [name, `#!/bin/sh\nexec ${which(name)} "$@"\n`]);
    const ENCAPI_PG_BIN = new Cluster(scratch(), process.env).binaries;
    const { code, output } = await demo({ PATH: scratch(Object.fromEntries(shims)), ENCAPI_PG_BIN });
    expect(code, output).toBe(0);
    expect(output).toMatch(/Neither tofu nor terraform.*9 nodes added.*GATE OPEN/s);
  });
});
