import { describe, expect, test } from 'vitest';
import { encOfDocuments, factsFolder, gate } from '../support/cutover.ts';
import { createDatabase, recreate } from '../support/database.ts';
import { node, nodes, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { BURST, share } from '../support/groups.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { proxyTo } from '../support/proxy.ts';
import { compileAll, encOfFile, moduleFiles, notices } from '../support/puppet.ts';
import { deadUrl, serveCobbler, serveHttp } from '../support/stand-ins.ts';

const ETCD = 'roles::infra::etcd::k8s';
const PEERS = ['b.net', 'a.net', 'c.net'].map((certname) => node(certname, { role: ETCD }));

/** For each list of arguments, what real Puppet gets from the function: the names, or its error. */
async function inPuppet(env, ...calls) {
  const files = {
    ...moduleFiles(),
    'manifests/site.pp': 'encapi::members(*$arguments).each |$name| { notify { $name: } }',
  };
  const jobs = calls.map((call) => ({
    certname: 'a.net',
    enc: encOfFile(scratchFile('enc.yaml', { parameters: { arguments: [call].flat() } })),
  }));
  return (await compileAll(jobs, files, { env })).map(notices);
}

async function members(encapi, role = ETCD, search = '') {
  const { status, json } = await encapi.get(`/api/v1/roles/${role}/members${search}`);
  return status === 200 ? json.members : `${status} ${json.error}`;
}

describeWith(['postgres', 'puppet', 'curl'], 'encapi::members', () => {
  describe('with one server down and one that needs a token', () => {
    const got = setUpOnce(async () => {
      const encapi = await startEncapi({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
      const others = [
        node('dev.net', { role: ETCD, environment: 'dev' }),
        node('web.net'),
        node('x.net', { role: `${ETCD}2` }),
      ];
      await encapi.seed([...PEERS, ...others]);
      await encapi.client.roles.put('roles::unused', {});
      await encapi.client.setEnvironment('b.net', { environment: 'feature_x', for: '1h' });
      const env = { ENCAPI_URL: `${await deadUrl()},${encapi.url}`, ENCAPI_TOKEN: TOKEN };
      const [all, inProduction, unused, unknown, overridden, malformed] = await inPuppet(
        env,
        ETCD,
        [ETCD, 'production'],
        'roles::unused',
        'roles::etcd',
        [ETCD, 'feature_x'],
        'a/../b',
      );
      return { url: encapi.url, all, inProduction, unused, unknown, overridden, malformed };
    });

    test('gives the members in order', () => {
      expect(got.all).toEqual(['a.net', 'b.net', 'c.net', 'dev.net']);
    });

    test('gives those that are declared in one environment', () => {
      expect(got.inProduction).toEqual(['a.net', 'b.net', 'c.net']);
    });

    test('gives an empty list for a role that no node has', () => {
      expect(got.unused).toEqual([]);
    });

    test('fails for an unknown role', () => {
      expect(got.unknown).toMatch(/encapi::members: .*there is no role roles::etcd/);
    });

    test('fails for an environment in which no member is declared', () => {
      expect(got.overridden).toEqual(
        expect.stringContaining(`no member of ${ETCD} is declared to be in the environment feature_x`),
      );
    });

    test('fails for a name that cannot be a role', () => {
      expect(got.malformed).toMatch('that is not a role');
    });

    test('fails without the token', async () => {
      expect(await inPuppet({ ENCAPI_URL: got.url }, ETCD)).toEqual([expect.stringContaining('HTTP 401')]);
    });
  });

  describe('with a class that nodes get in several ways', () => {
    const all = [...'abcdefg'].map((letter) => `${letter}.net`);

    const got = setUpOnce(async () => {
      const encapi = await startEncapi();
      const name = 'Roles::Infra::Etcd::K8s';
      const others = [
        node('d.net', { role: name }),
        node('e.net', { classes: { [name]: {} } }),
        node('f.net', { role: 'roles::all' }),
        node('g.net'),
      ];
      await encapi.seed([...PEERS, ...others], {
        roles: [{ name }, { name: ETCD }, { name: 'roles::web' }, { name: 'roles::all', classes: { [name]: {} } }],
        groups: [{ name: 'g', match: { certname: 'g.net' }, classes: { [name]: {}, ntp: {} } }],
      });
      const [lower, upper, ofGroup] = await inPuppet(encapi.env, ETCD, ETCD.toUpperCase(), 'ntp');
      return { lower, upper, ofGroup };
    });

    test('ignores letter case, as Puppet does', () => {
      expect([got.lower, got.upper]).toEqual([all, all]);
    });

    test('takes a class that only a group gives', () => {
      expect(got.ofGroup).toEqual(['g.net']);
    });
  });

  test('outlives Postgres exactly as long as lookups do', async () => {
    const proxy = await proxyTo(await createDatabase());
    const encapi = await startEncapi({ DATABASE_URL: proxy.url });
    const strict = await startEncapi({ DATABASE_URL: proxy.url, ENCAPI_MAX_STALE: '1s' });
    await encapi.seed(PEERS);
    const cached = { ...strict.env, ENCAPI_CACHE_DIR: scratch() };
    expect(await inPuppet(cached, ETCD)).toEqual([['a.net', 'b.net', 'c.net']]);
    proxy.cut();
    await expect.poll(async () => (await strict.get('/readyz')).status).toBe(503);
    expect(await inPuppet(encapi.env, ETCD)).toEqual([['a.net', 'b.net', 'c.net']]);
    expect((await encapi.get(`/api/v1/roles/${ETCD}/members`)).headers.has('age')).toBe(true);
    expect(await inPuppet(cached, ETCD)).toEqual([expect.stringContaining('ENCAPI_MAX_STALE')]);
  });

  describe('given a broken answer', () => {
    const BROKEN = [
      ['is cut off', (response) => response.end('{"members":["a.net"')],
      [
        'ends early',
        (response) =>
          response.writeHead(200, { 'content-length': 99 }).write('{"members":["a.net"]}', () => response.destroy()),
      ],
      ["is a proxy's page", (response) => response.end('<html></html>')],
      ['is an empty list of something else', (response) => response.end('[]')],
    ];
    // One Puppet asks for all of them. The number in the name of the role picks the answer.
    const errors = setUpOnce(async () => {
      const ENCAPI_URL = await serveHttp((request, response) =>
        BROKEN[request.url.match(/broken(\d)/)[1]][1](response),
      );
      const results = await inPuppet({ ENCAPI_URL }, ...BROKEN.map((_, index) => `broken${index}`));
      return Object.fromEntries(BROKEN.map(([fault], index) => [fault, results[index]]));
    });

    test.each(BROKEN)('fails if it %s', (fault) => {
      expect(errors[fault]).toMatch('cannot list the members');
    });
  });

  test('asks once in each compile', async () => {
    let asked = 0;
    const ENCAPI_URL = await serveHttp((_request, response) => response.end(`{"members":["n${++asked}"]}`));
    const site = `notify { "\${encapi::members('a')} \${encapi::members('a')}": }`;
    const job = { certname: 'a.net', enc: encOfFile(scratchFile('enc.yaml', 'parameters: {}')) };
    const catalogs = await compileAll(
      [job, job],
      { ...moduleFiles(), 'manifests/site.pp': site },
      { env: { ENCAPI_URL } },
    );
    expect(catalogs.map(notices)).toEqual([['[n1] [n1]'], ['[n2] [n2]']]);
  });

  test("asks the gate's own server when the gate compiles", async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { params: { port: 2 } })]);
    const old = encOfDocuments({ 'a.net': 'classes: [roles::web]\nenvironment: production\nparameters: {port: 1}\n' });
    const repo = scratch({
      ...moduleFiles(),
      'modules/roles/manifests/web.pp': `class roles::web { notify { 'peers': message => "\${encapi::members('roles::web')[0]}:\${port}" } }`,
    });
    const flags = ['--old-enc', old.command, '--hosts', old.hosts, '--catalogs', '--control-repo', repo];
    expect(JSON.stringify((await gate(encapi, ...flags, '--facts', factsFolder(['a.net']))).raw)).toContain('a.net:2');
  });
});

describeWith(['postgres'], 'the members of a role', () => {
  test('are all nodes that get its class, by whichever layer, however many', async () => {
    const encapi = await startEncapi();
    const classes = { [ETCD]: {} };
    await encapi.seed(
      [
        ...nodes(10_001, { role: ETCD }, 'x'),
        node('own.net', { classes }),
        node('role.net', { role: 'roles::both' }),
        node('group.net'),
        node('mentions.net', { params: { [ETCD]: ETCD }, classes: { other: { a: ETCD } } }),
      ],
      {
        roles: [{ name: 'roles::both', classes }, { name: ETCD }, { name: 'roles::web' }],
        groups: [{ name: 'g', match: { certname: 'group.net' }, classes }],
      },
    );
    const listed = await members(encapi);
    expect([listed.length, ...listed.slice(0, 4)]).toEqual([
      10_004,
      'group.net',
      'own.net',
      'role.net',
      'x0.example.net',
    ]);
  });

  test('include one that another replica has just stored', async () => {
    const writer = await startEncapi();
    const reader = await startEncapi({ DATABASE_URL: writer.databaseUrl });
    for (let count = 1; count <= 10; count++) {
      await writer.seed(nodes(count, { role: ETCD }));
      expect(await members(reader)).toHaveLength(count);
    }
  });

  describe('after the database was lost', () => {
    async function afterLoss() {
      const running = await startEncapi();
      await running.seed(PEERS);
      await recreate(running.databaseUrl);
      const newcomer = await startEncapi({ DATABASE_URL: running.databaseUrl });
      await newcomer.client.roles.put(ETCD, {});
      return { running, newcomer };
    }

    test('are unknown to a replica that never had a node', async () => {
      const newcomer = await startEncapi();
      await newcomer.client.roles.put(ETCD, {});
      expect(await members(newcomer)).toBe('503 the database has never held a node');
    });

    test('include the lost nodes on a replica that knew them', async () => {
      const { running, newcomer } = await afterLoss();
      await newcomer.seed([PEERS[0]]);
      await expect.poll(async () => (await running.lookUp('b.net')).headers.has('age')).toBe(false);
      expect(await members(running)).toEqual(['a.net', 'b.net', 'c.net']);
    });
  });

  test('are refused where a host that a group admits could be one', async () => {
    const encapi = await startEncapi();
    await encapi.seed([...PEERS, node('w.net', { role: 'roles::worker', environment: 'dev' })]);
    await share(encapi, [BURST]);
    expect(await members(encapi)).toHaveLength(3);
    expect(await members(encapi, 'roles::worker')).toMatch(/^409 .*the group burst admits/);
    expect(await members(encapi, 'roles::worker', '?environment=dev')).toEqual(['w.net']);
    await share(encapi, [{ ...BURST, classes: { [ETCD]: {} } }]);
    expect(await members(encapi)).toMatch(/^409 .*the group burst admits/);
  });

  test('are refused while a fallback answers for hosts that are not listed', async () => {
    const passingOn = await startEncapi({ ENCAPI_FALLBACK_URL: (await serveCobbler({})).url });
    await passingOn.seed(PEERS);
    expect(await members(passingOn)).toMatch(/^409 .*ENCAPI_FALLBACK_URL/);
  });

  test("are refused for one environment while a member's agent chooses its own", async () => {
    const encapi = await startEncapi();
    await encapi.seed([...PEERS, node('t.net', { role: ETCD, environment: 'testing' })]);
    expect(await members(encapi)).toHaveLength(4);
    expect(await members(encapi, ETCD, '?environment=production')).toMatch(/^409 .*the agent of t.net chooses/);
  });
});
