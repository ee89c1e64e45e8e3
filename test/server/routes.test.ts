import { describe, expect, test } from 'vitest';
import { node, nodes, startEncapi, TOKEN } from '../support/encapi.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { deadUrl, serveHttp } from '../support/stand-ins.ts';

const NODE = '/api/v1/nodes/a.example.net';
const WIRE = '/cblr/svc/op/puppet/hostname/a.example.net';
const WEB = { role: 'roles::web', environment: 'production' };

async function withDefinitions(env) {
  const encapi = await startEncapi(env);
  for (const name of ['production', 'staging', 'testing']) await encapi.client.statuses.put(name, {});
  await encapi.client.roles.put('roles::web', { default_params: { a: true, b: 3, c: 'x', dns: { a: 1 } } });
  return encapi;
}

function outcome({ status, json }) {
  return [status, json?.error];
}

describeWith(['postgres'], "the Go encapi's routes", () => {
  const PATHS = [NODE, '/api/v1/roles/roles::web', '/api/v1/statuses/production'];

  describe('on an empty database', () => {
    const encapi = setUpOnce(() => startEncapi());

    test('answer ok at /healthz', async () => {
      expect((await encapi.get('/healthz')).text).toBe('ok\n');
    });

    test('list no nodes', async () => {
      expect((await encapi.get('/api/v1/nodes')).text).toBe('[]\n');
    });

    test('answer 405 for a wrong method', async () => {
      expect(await encapi.request('POST', NODE)).toMatchObject({ status: 405, text: '' });
    });

    test('answer an unknown path with a code of its own', async () => {
      expect((await encapi.get('/api/v2')).json.code).toBe('no_such_route');
    });
  });

  test('write and read records in the same JSON', async () => {
    const { request, get } = await startEncapi();
    expect((await request('PUT', '/api/v1/statuses/production', 'null')).text).toBe('{"name":"production"}\n');
    const role = await request('PUT', '/api/v1/roles/roles%3A%3Aweb', {
      name: 'other',
      description: 'Web',
      default_params: { bb: 1, c: 2 },
    });
    expect(role.text).toBe('{"name":"roles::web","description":"Web","default_params":{"bb":1,"c":2}}\n');
    const expected =
      '{"certname":"a.example.net","role":"roles::web","environment":"production","params":{"x":null}}\n';
    expect((await request('PUT', NODE, { ...WEB, params: { x: null }, previous_environment: 'x' })).text).toBe(
      expected,
    );
    expect((await get(NODE)).text).toBe(expected);
    expect((await get('/api/v1/nodes')).text).toBe(`[${expected.trim()}]\n`);
    expect((await request('PUT', '/api/v1/roles/roles::web', {})).json).toEqual({ name: 'roles::web' });
  });

  describe('with one node', () => {
    async function withNode() {
      const encapi = await withDefinitions();
      await encapi.request('PUT', NODE, WEB);
      return encapi;
    }

    test('refuse to delete its role or environment', async () => {
      const { request } = await withNode();
      for (const path of ['/api/v1/roles/roles::web', '/api/v1/statuses/production']) {
        expect(await request('DELETE', path)).toMatchObject({ status: 409, json: { code: 'in_use' } });
      }
    });

    test('know nothing of a record once it is deleted', async () => {
      const { request, get } = await withNode();
      for (const path of PATHS) {
        expect(
          await request('DELETE', path, undefined, { headers: { 'content-type': 'application/json' } }),
        ).toMatchObject({ status: 204, text: '' });
        expect(outcome(await request('DELETE', path))).toEqual([404, 'not found']);
        expect(outcome(await get(path))).toEqual([404, 'not found']);
      }
      for (const path of [WIRE, `${NODE}/enc`]) expect(outcome(await get(path))).toEqual([404, 'not found']);
    });
  });

  test('refuse with the same texts', async () => {
    const { request } = await withDefinitions();
    expect(outcome(await request('PUT', NODE, { role: 'roles::web' }))).toEqual([
      400,
      'role and environment are required',
    ]);
    const unknown = await request('PUT', NODE, { ...WEB, environment: 'prodution' });
    expect(outcome(unknown)).toEqual([422, 'unknown role or environment']);
    expect(unknown.json.details[0].message).toContain('did you mean "production"?');
    for (const body of [undefined, '{', { ...WEB, params: [] }, { ...WEB, role: 5 }]) {
      expect(outcome(await request('PUT', NODE, body))).toEqual([400, expect.stringMatching(/^invalid JSON: /)]);
    }
    expect(outcome(await request('PUT', `${NODE}/environment`, {}))).toEqual([400, 'environment is required']);
    expect(outcome(await request('PUT', `${NODE}/environment`, { environment: 'nope' }))).toEqual([404, 'not found']);
    await request('PUT', NODE, WEB);
    expect(outcome(await request('PUT', `${NODE}/environment`, { environment: 'nope' }))).toEqual([
      422,
      'unknown role or environment',
    ]);
  });

  describe('given unusual field names', () => {
    const encapi = setUpOnce(() => withDefinitions());

    test('take them in any letter case', async () => {
      expect((await encapi.request('PUT', NODE, { Role: 'roles::web', ENVIRONMENT: 'production' })).status).toBe(200);
    });

    test('pass over a foreign one, with a warning', async () => {
      const lenient = await encapi.request('PUT', NODE, { Role: 'roles::web', ENVIRONMENT: 'production', owner: 'x' });
      expect(lenient.status).toBe(200);
      expect(lenient.headers.get('encapi-warning')).toBe('"owner: unknown field, ignored"');
    });

    test('refuse a misspelt one', async () => {
      expect((await encapi.request('PUT', NODE, { ...WEB, parms: { a: 1 } })).json.error).toContain(
        'did you mean "params"?',
      );
      expect((await encapi.request('PUT', NODE, { ...WEB, parameters: { a: 1 } })).status).toBe(400);
    });
  });

  test('keep previous_environment by one rule', async () => {
    const { request, client } = await withDefinitions();
    const put = async (environment) => (await request('PUT', NODE, { ...WEB, environment })).json.previous_environment;
    const move = async (environment) =>
      (await request('PUT', `${NODE}/environment`, { environment })).json.previous_environment;
    const restore = () => request('DELETE', `${NODE}/environment/testing`);

    expect(await put('testing')).toBeUndefined();
    expect(outcome(await restore())).toEqual([409, 'node has no previous environment to restore']);
    for (const change of [put, move]) {
      expect(await change('staging')).toBeUndefined();
      expect(await change('testing')).toBe('staging');
      expect([await put('testing'), await move('testing')]).toEqual(['staging', 'staging']);
      expect((await restore()).json).toEqual({ certname: 'a.example.net', ...WEB, environment: 'staging' });
      expect(outcome(await restore())).toEqual([409, 'node is not in testing']);
    }
    await move('testing');
    await client.statuses.delete('staging');
    expect((await client.nodes.get('a.example.net')).previous_environment).toBeUndefined();
  });

  describe('for a node with parameters and classes', () => {
    const rest = { params: { x: 1 }, classes: { ntp: { iburst: true } } };

    async function withClasses() {
      const { client } = await withDefinitions();
      await client.nodes.put('a.example.net', { ...WEB, ...rest });
      return client;
    }

    test('change nothing else in a move', async () => {
      const client = await withClasses();
      expect(await client.setEnvironment('a.example.net', { environment: 'staging' })).toMatchObject({
        role: WEB.role,
        ...rest,
      });
    });

    test('keep the classes through a PUT unless it names them', async () => {
      const client = await withClasses();
      expect(await client.nodes.put('a.example.net', WEB)).toEqual({
        certname: 'a.example.net',
        ...WEB,
        classes: rest.classes,
      });
      expect((await client.nodes.put('a.example.net', { ...WEB, classes: {} })).classes).toBeUndefined();
    });
  });

  test('take the write token from either header', async () => {
    const { request } = await startEncapi();
    const put = (options) => request('PUT', '/api/v1/statuses/x', {}, options);
    for (const token of [null, 'wrong'])
      expect(outcome(await put({ token }))).toEqual([401, 'invalid or missing write token']);
    expect((await put({ token: null, headers: { token: TOKEN } })).status).toBe(200);
  });

  test('are read-only when no write token is set', async () => {
    const readOnly = await startEncapi({ ENCAPI_WRITE_TOKEN: '' });
    expect(outcome(await readOnly.request('PUT', '/api/v1/statuses/x', {}))).toEqual([
      503,
      'writes disabled: neither ENCAPI_WRITE_TOKEN nor ENCAPI_OIDC_ISSUER set',
    ]);
  });

  test('store 200 nodes of one new role, written 50 at a time', async () => {
    const { client, certnames } = await withDefinitions();
    const all = nodes(200, { role: 'roles::new' });
    for (let start = 0; start < all.length; start += 50) {
      await Promise.all(
        all
          .slice(start, start + 50)
          .map((each) => client.roles.put(each.role, {}).then(() => client.nodes.put(each.certname, each))),
      );
    }
    expect(await certnames()).toHaveLength(200);
  });
});

describeWith(['postgres'], 'ENC documents', () => {
  describe('of a node with classes and a role with defaults', () => {
    const classes = ['classes:', '  roles::web: {"port": 80}', '  apt: {"purge": {"all": true}}', '  ntp: {}'];
    const values = ['parameters:', '  a: false', '  b: 0', '  c: ""', '  dns: ["x"]'];

    async function withNode() {
      const { client, get } = await withDefinitions();
      const params = { a: false, b: 0, c: '', dns: ['x'], path: 'C:\\temp' };
      await client.nodes.put('a.example.net', {
        ...WEB,
        params,
        classes: { ntp: null, 'roles::web': { port: 80 }, apt: { purge: { all: true } } },
      });
      return { client, get };
    }

    test('have one line for each value on the Cobbler route, with the role first', async () => {
      const { get } = await withNode();
      const wire = await get(WIRE.replace('a.example', 'A.Example'));
      expect(wire.headers.get('content-type')).toMatch(/^application\/x-yaml/);
      expect(wire.text.split('\n')).toEqual([
        ...classes,
        'environment: production',
        ...values,
        "  path: 'C:\\temp'",
        '',
      ]);
    });

    describe('in testing', () => {
      const tail = [
        ...values,
        '  enc_env: testing',
        "  path: 'C:\\temp'",
        '  enc_role: ["roles::web", "apt", "ntp"]',
        '',
      ];

      const moved = setUpOnce(async () => {
        const encapi = await withNode();
        await encapi.client.setEnvironment('a.example.net', { environment: 'testing' });
        return encapi;
      });

      test.each(['enc', 'enc?class_params=true'])('have class parameters and no environment on %s', async (route) => {
        expect((await moved.get(`${NODE}/${route}`)).text.split('\n')).toEqual([...classes, ...tail]);
      });

      test('name the environment on the Cobbler route', async () => {
        expect((await moved.get(WIRE)).text).toContain('\nenvironment: testing\n');
      });
    });
  });

  test("follow the distro resolver's redirects, but not for ever", async () => {
    const resolver = await serveHttp((request, response) => {
      if (request.url.startsWith('/final')) response.end('{"epel": "9"}');
      else response.writeHead(301, { location: request.url.includes('loop') ? request.url : '/final' }).end();
    });
    const { seed, lookUp } = await startEncapi({ ENCAPI_DISTRO_API_URL: resolver });
    await seed([node('a.net'), node('loop.net')]);
    expect([(await lookUp('a.net')).text, (await lookUp('loop.net')).status]).toEqual([
      expect.stringContaining('epel: "9"'),
      502,
    ]);
  });

  describe('with a distro resolver', () => {
    async function withResolver(status, body) {
      const resolver = { asked: [], status, body };
      const url = await serveHttp((request, response) => {
        resolver.asked.push(request.url);
        response.writeHead(resolver.status).end(resolver.body);
      });
      const { client, get } = await withDefinitions({ ENCAPI_DISTRO_API_URL: `${url}/distro/` });
      await client.nodes.put('a.example.net', WEB);
      return { resolver, get };
    }

    test('take their lowest layer from its latest answer', async () => {
      const { resolver, get } = await withResolver(200, '{"params": {"b": 9, "epel": "9"}}');
      expect((await get(WIRE)).text).toMatch(/ {2}b: 3\n.* {2}epel: "9"\n/s);
      expect(resolver.asked).toEqual(['/distro/a.example.net']);
      resolver.body = '{"epel": "8"}';
      expect((await get(WIRE)).text).toContain('epel: "8"');
      Object.assign(resolver, { status: 404, body: '' });
      expect(await get(WIRE)).toMatchObject({ status: 200, text: expect.not.stringContaining('epel') });
    });

    test('fail if its answer is unusable', async () => {
      const { resolver, get } = await withResolver();
      for (const [status, body] of [
        [500, ''],
        [200, '<html>'],
        [200, '{"facts": 1}'],
        [200, '{"n": 9007199254740993}'],
      ]) {
        Object.assign(resolver, { status, body });
        expect(outcome(await get(`${NODE}/enc`))).toEqual([502, expect.stringMatching(/^distro resolver: /)]);
      }
    });

    test('fail if it is down', async () => {
      const cutOff = await startEncapi({ ENCAPI_DISTRO_API_URL: await deadUrl() });
      await cutOff.seed([node('a.example.net')]);
      expect((await cutOff.get(WIRE)).status).toBe(502);
    });
  });
});

describeWith(['postgres'], 'the list of nodes', () => {
  const names = async (search) =>
    (await encapi.get(`/api/v1/nodes?${search}`)).json.map(({ certname }) => certname.split('.')[0]);

  const encapi = setUpOnce(async () => {
    const started = await startEncapi();
    await started.seed([
      ...nodes(3, { role: 'roles::etcd::k8s' }, 'etcd'),
      node('a_b.example.net', { environment: 'testing' }),
    ]);
    await started.seed([node('axb.example.net', { role: 'roles::etcd' })], {}, 'other');
    return started;
  });

  test('is whole unless a page is asked for', async () => {
    expect(await names('')).toHaveLength(5);
  });

  test('is filtered by role, stack or environment', async () => {
    expect(await names('role=roles::etcd')).toEqual(['axb']);
    expect(await names('role_prefix=roles::etcd&stack=default')).toEqual(['etcd0', 'etcd1', 'etcd2']);
    expect(await names('environment=testing')).toEqual(['a_b']);
  });

  test('is filtered by a part or a pattern of the name', async () => {
    expect([await names('name=A_B'), await names('name=e*2.*'), await names('name=%25')]).toEqual([
      ['a_b'],
      ['etcd2'],
      [],
    ]);
  });

  test('links a page to the next', async () => {
    const first = await encapi.get('/api/v1/nodes?role=roles::etcd::k8s&limit=2');
    expect(first.json).toHaveLength(2);
    expect(await names(first.headers.get('link').match(/^<\?(.*)>; rel="next"$/)[1])).toEqual(['etcd2']);
  });

  test('refuses an unknown filter', async () => {
    expect((await encapi.get('/api/v1/nodes?rol=roles::etcd')).status).toBe(400);
  });
});
