import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LIMITS } from '../../core/errors/limits.ts';
import { formatPath } from '../../core/errors/problem.ts';
import { jsonValue, sample, TRICKY_STRINGS } from '../support/arbitraries.ts';
import { node, startEncapi } from '../support/encapi.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

const NODE = '/api/v1/nodes/a.example.net';

function withParams(json) {
  return `{"role": "roles::web", "environment": "production", "params": ${json}}`;
}

async function seeded() {
  const encapi = await startEncapi();
  await encapi.seed([node('a.example.net')]);
  return encapi;
}

describeWith(['postgres'], 'a write', () => {
  // These tests leave nothing behind that another depends on, so they share a server.
  const encapi = setUpOnce(seeded);

  test('reports everything that Puppet could not compile, together', async () => {
    const { request } = encapi;
    const { status, json } = await request('PUT', '/api/v1/nodes/Web1.example.net', {
      role: 'roles::wep',
      environment: 'feature-x',
      params: { facts: 1, trusted: false, 12: 1, deep: { '<<': 1 }, nul: 'a\0b', half: '\ud83d' },
      classes: { 'base,ntp': {}, '::roles::web': {}, ntp: { 'a-b': 1 } },
    });
    expect(status).toBe(422);
    expect(json.details.map(({ path }) => formatPath(path)).sort()).toEqual(
      [
        'certname',
        'environment',
        'role',
        'params.12',
        'params.facts',
        'params.trusted',
        'params.deep["<<"]',
        'params.nul',
        'params.half',
        'classes["base,ntp"]',
        'classes.::roles::web',
        'classes.ntp.a-b',
      ].sort(),
    );
    expect(json.error).toBe(
      'certname: Puppet refuses upper case in a certname: write "web1.example.net" (and 11 more)',
    );
  });

  test('accepts a parameter that hides a fact, with a warning', async () => {
    const { status, headers } = await encapi.request('PUT', NODE, withParams('{"hostname": "x"}'));
    expect([status, headers.get('encapi-warning')]).toEqual([200, expect.stringContaining('hides the fact $hostname')]);
  });

  test('refuses a number that would be rounded', async () => {
    const { request } = encapi;
    for (const literal of [
      '9007199254740993',
      '0.1234567890123456789',
      '1e400',
      '1e-400',
      '100000000000000000000000',
    ]) {
      const { json } = await request('PUT', NODE, withParams(`{"s": "${literal}", "n": [${literal}]}`));
      expect(json.details).toEqual([
        { path: ['params', 'n', 0], message: expect.stringContaining('cannot be kept exactly') },
      ]);
    }
  });

  test('takes any spelling of a number that is kept exactly', async () => {
    const exact = await encapi.request(
      'PUT',
      NODE,
      withParams('{"n": [9007199254740992, 1.50, 1e3, 1e300, 0.30000000000000004]}'),
    );
    expect(exact.json.params.n).toEqual([2 ** 53, 1.5, 1000, 1e300, 0.1 + 0.2]);
  });

  test('in psql refuses a number that would be rounded', async () => {
    await expect(encapi.sql(`update nodes set params = '{"n": [9007199254740993]}'`)).rejects.toThrow('exact_numbers');
  });

  test('in psql refuses class parameters that are not a map', async () => {
    await expect(encapi.sql(`update nodes set classes = '{"ntp": 1}'`)).rejects.toThrow('map_of_maps');
  });

  test('may nest values only up to the limit', async () => {
    const { request } = encapi;
    const nested = (depth) => withParams(`{"v": ${'['.repeat(depth)}${']'.repeat(depth)}}`);
    expect((await request('PUT', NODE, nested(LIMITS.nesting))).status).toBe(200);
    for (const depth of [LIMITS.nesting + 1, 200_000]) {
      expect((await request('PUT', NODE, nested(depth))).json.error).toBe(
        'params.v: is nested more than 32 levels deep; flatten it',
      );
    }
  });

  test('may have a name only up to the limit', async () => {
    const named = (length) => encapi.request('PUT', `/api/v1/nodes/${'a'.repeat(length)}`, withParams('{}'));
    expect((await named(LIMITS.nameLength)).status).toBe(200);
    expect((await named(LIMITS.nameLength + 1)).json.error).toContain('the limit is 255');
  });

  test('may have a body only up to the limit', async () => {
    const large = await encapi.request('PUT', NODE, withParams(`{"v": "${'x'.repeat(LIMITS.bodyBytes)}"}`));
    expect(large).toMatchObject({ status: 413, json: { error: expect.stringContaining('1048576 bytes') } });
  });

  test('of a stack is refused past its limits', async () => {
    const plan = async (body) => (await encapi.request('POST', '/api/v1/stacks/x/plan', body)).json.error;
    expect(await plan({ nodes: Array(LIMITS.stackNodes + 1).fill(1) })).toContain('the limit is 250000');
    expect(await plan({ nodes: [], roles: [{ name: 'a', description: 'x'.repeat(2001) }] })).toContain(
      'the limit is 2000',
    );
  });

  test('with a dry run in the query is refused, not applied', async () => {
    const { request, certnames } = await seeded();
    expect((await request('PUT', '/api/v1/stacks/x?dry_run=true', { nodes: [node('b.example.net')] })).status).toBe(
      400,
    );
    expect((await request('PUT', '/api/v1/stacks/x', { nodes: [node('b.example.net')], dry_run: true })).status).toBe(
      400,
    );
    expect(await certnames()).toEqual(['a.example.net']);
  });
});

describeWith(['postgres'], 'malformed requests', () => {
  test('never get a 5xx from any route', async () => {
    const { request, get, lookUp, seed } = await seeded();
    const { paths } = (await get('/docs/json')).json;
    const routes = Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => [method.toUpperCase(), path]),
    );
    const word = fc.oneof(
      fc.constantFrom(
        'a.example.net',
        'default',
        '1',
        '%00',
        '%ff',
        '%',
        '%2F',
        '99999999999999999999',
        'x'.repeat(5000),
      ),
      fc.constantFrom(...TRICKY_STRINGS.map(encodeURIComponent)),
    );
    const field = fc.constantFrom(
      ...'role environment params classes nodes roles name scope for ttl reason mark basis description default_params expires_in __proto__'.split(
        ' ',
      ),
    );
    const value = fc.oneof(
      jsonValue,
      fc.constantFrom('roles::web', 'production', '\0', '\ud800', '1h', [node('b.example.net')], [null]),
    );
    const valid = fc.constantFrom(
      {},
      { role: 'roles::web', environment: 'production' },
      { nodes: [] },
      { environment: 'production' },
      { name: 'n', scope: 'read' },
    );
    const body = fc.oneof(
      fc
        .tuple(valid, fc.dictionary(field, value, { maxKeys: 2 }))
        .map(([base, extra]) => JSON.stringify({ ...base, ...extra })),
      jsonValue.map((each) => JSON.stringify(each)),
      fc.uint8Array().map(Buffer.from),
    );
    const search = fc.option(
      fc.tuple(fc.constantFrom('name', 'limit', 'after', 'certname', 'before', 'stack', 'class_params'), word),
    );

    const failures = [];
    for (const [[method, path], name, payload, query] of sample(
      fc.tuple(fc.constantFrom(...routes), word, body, search),
      2500,
    )) {
      const url = path.replace(/\{\w+\}/, () => name) + (query && method === 'GET' ? `?${query.join('=')}` : '');
      const { status, text } = await request(method, url, method === 'GET' ? undefined : payload);
      if (status >= 500) failures.push([method, url.slice(0, 100), String(payload), text]);
    }
    expect(failures).toEqual([]);
    await seed([node('z.example.net')], {}, 'afterwards');
    expect((await lookUp('z.example.net')).status).toBe(200);
  });
});
