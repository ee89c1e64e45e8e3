import { expect, test } from 'vitest';
import { node, nodes, startEncapi, TOKEN } from '../support/encapi.ts';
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
  test('write, read, list and delete with its JSON', async () => {
    const { request, get } = await startEncapi();
    expect((await get('/healthz')).text).toBe('ok\n');
    expect((await get('/api/v1/nodes')).text).toBe('[]\n');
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

    for (const path of ['/api/v1/roles/roles::web', '/api/v1/statuses/production']) {
      expect(await request('DELETE', path)).toMatchObject({ status: 409, json: { code: 'in_use' } });
    }
    for (const path of [NODE, '/api/v1/roles/roles::web', '/api/v1/statuses/production']) {
      expect(
        await request('DELETE', path, undefined, { headers: { 'content-type': 'application/json' } }),
      ).toMatchObject({ status: 204, text: '' });
      expect(outcome(await request('DELETE', path))).toEqual([404, 'not found']);
      expect(outcome(await get(path))).toEqual([404, 'not found']);
    }
    for (const path of [WIRE, `${NODE}/enc`]) expect(outcome(await get(path))).toEqual([404, 'not found']);
    expect(await request('POST', NODE)).toMatchObject({ status: 405, text: '' });
    expect((await get('/api/v2')).json.code).toBe('no_such_route');
  });

  test('refuse with its texts', async () => {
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

  test('take any case of field name and pass over a foreign field, but refuse a misspelt one', async () => {
    const { request } = await withDefinitions();
    const lenient = await request('PUT', NODE, { Role: 'roles::web', ENVIRONMENT: 'production', owner: 'x' });
    expect(lenient.status).toBe(200);
    expect(lenient.headers.get('encapi-warning')).toBe('"owner: unknown field, ignored"');
    expect((await request('PUT', NODE, { ...WEB, parms: { a: 1 } })).json.error).toContain('did you mean "params"?');
    expect((await request('PUT', NODE, { ...WEB, parameters: { a: 1 } })).status).toBe(400);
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

  test('keep classes through a PUT that leaves them out, and all else through a move', async () => {
    const { client } = await withDefinitions();
    const rest = { params: { x: 1 }, classes: { ntp: { iburst: true } } };
    await client.nodes.put('a.example.net', { ...WEB, ...rest });
    expect(await client.setEnvironment('a.example.net', { environment: 'staging' })).toMatchObject({
      role: WEB.role,
      ...rest,
    });
    expect(await client.nodes.put('a.example.net', WEB)).toEqual({
      certname: 'a.example.net',
      ...WEB,
      classes: rest.classes,
    });
    expect((await client.nodes.put('a.example.net', { ...WEB, classes: {} })).classes).toBeUndefined();
  });

  test('take the token from either header, and are read-only without one', async () => {
    const { request } = await startEncapi();
    const put = (options) => request('PUT', '/api/v1/statuses/x', {}, options);
    for (const token of [null, 'wrong'])
      expect(outcome(await put({ token }))).toEqual([401, 'invalid or missing write token']);
    expect((await put({ token: null, headers: { token: TOKEN } })).status).toBe(200);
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
  test('have the role first, one line per value, and the node over its role', async () => {
    const { client, get } = await withDefinitions();
    const params = { a: false, b: 0, c: '', dns: ['x'], path: 'C:\\temp' };
    await client.nodes.put('a.example.net', {
      ...WEB,
      params,
      classes: { ntp: null, 'roles::web': { port: 80 }, apt: { purge: { all: true } } },
    });
    const wire = await get(WIRE.replace('a.example', 'A.Example'));
    expect(wire.headers.get('content-type')).toMatch(/^application\/x-yaml/);
    const classes = ['classes:', '  roles::web: {"port": 80}', '  apt: {"purge": {"all": true}}', '  ntp: {}'];
    const values = ['parameters:', '  a: false', '  b: 0', '  c: ""', '  dns: ["x"]'];
    expect(wire.text.split('\n')).toEqual([...classes, 'environment: production', ...values, "  path: 'C:\\temp'", '']);

    await client.setEnvironment('a.example.net', { environment: 'testing' });
    const tail = [
      ...values,
      '  enc_env: testing',
      "  path: 'C:\\temp'",
      '  enc_role: ["roles::web", "apt", "ntp"]',
      '',
    ];
    expect((await get(`${NODE}/enc`)).text.split('\n')).toEqual([
      'classes:',
      '  - roles::web',
      '  - apt',
      '  - ntp',
      ...tail,
    ]);
    expect((await get(`${NODE}/enc?class_params=true`)).text.split('\n')).toEqual([...classes, ...tail]);
    expect((await get(WIRE)).text).toContain('\nenvironment: testing\n');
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

  test('take their lowest layer from the distro resolver, and fail with it', async () => {
    let answer = [200, '{"params": {"b": 9, "epel": "9"}}'];
    const asked = [];
    const resolver = await serveHttp(
      (request, response) => asked.push(request.url) && response.writeHead(answer[0]).end(answer[1]),
    );
    const { client, get } = await withDefinitions({ ENCAPI_DISTRO_API_URL: `${resolver}/distro/` });
    await client.nodes.put('a.example.net', WEB);
    expect((await get(WIRE)).text).toMatch(/ {2}b: 3\n.* {2}epel: "9"\n/s);
    expect(asked).toEqual(['/distro/a.example.net']);
    answer = [200, '{"epel": "8"}'];
    expect((await get(WIRE)).text).toContain('epel: "8"');
    answer = [404, ''];
    expect(await get(WIRE)).toMatchObject({ status: 200, text: expect.not.stringContaining('epel') });
    for (answer of [
      [500, ''],
      [200, '<html>'],
      [200, '{"facts": 1}'],
      [200, '{"n": 9007199254740993}'],
    ]) {
      expect(outcome(await get(`${NODE}/enc`))).toEqual([502, expect.stringMatching(/^distro resolver: /)]);
    }
    const cutOff = await startEncapi({ ENCAPI_DISTRO_API_URL: await deadUrl() });
    await cutOff.seed([node('a.example.net')]);
    expect((await cutOff.get(WIRE)).status).toBe(502);
  });
});

describeWith(['postgres'], 'the list of nodes', () => {
  test('filters, and pages only when asked', async () => {
    const { seed, get } = await startEncapi();
    await seed([
      ...nodes(3, { role: 'roles::etcd::k8s' }, 'etcd'),
      node('a_b.example.net', { environment: 'testing' }),
    ]);
    await seed([node('axb.example.net', { role: 'roles::etcd' })], {}, 'other');
    const names = async (search) =>
      (await get(`/api/v1/nodes?${search}`)).json.map(({ certname }) => certname.split('.')[0]);
    expect(await names('')).toHaveLength(5);
    expect(await names('role=roles::etcd')).toEqual(['axb']);
    expect(await names('role_prefix=roles::etcd&stack=default')).toEqual(['etcd0', 'etcd1', 'etcd2']);
    expect(await names('environment=testing')).toEqual(['a_b']);
    expect([await names('name=A_B'), await names('name=e*2.*'), await names('name=%25')]).toEqual([
      ['a_b'],
      ['etcd2'],
      [],
    ]);
    const first = await get('/api/v1/nodes?role=roles::etcd::k8s&limit=2');
    expect(first.json).toHaveLength(2);
    expect(await names(first.headers.get('link').match(/^<\?(.*)>; rel="next"$/)[1])).toEqual(['etcd2']);
    expect((await get('/api/v1/nodes?rol=roles::etcd')).status).toBe(400);
  });
});
