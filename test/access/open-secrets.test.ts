import { describe, expect, test, vi } from 'vitest';
import { recreate } from '../support/database.ts';
import { cli, inventory, node, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { block, PROGRAMS, refusal, vm, WEB, withProvider } from '../support/provider.ts';
import { hcl, moduleCall, synthesized, TOFU } from '../support/tofu.ts';

// A server whose lookups need no token, and secrets in clear text.

const CANARY = 'Canary7x';
const REMEDIES = /eyaml.*not_secret.*ENCAPI_REQUIRE_READ_TOKEN/;
const SECRET = { db_password: CANARY };
const BURST = { name: 'burst', match: { certname: 'wrk-*' }, admit: { role: 'roles::web', environment: 'production' } };
const STORED = {
  roles: [
    {
      name: 'roles::web',
      description: `see db://app:${CANARY}@h`,
      default_params: { api_token: `${CANARY}r`, port: 80 },
      classes: { ldap: { bindpw: `${CANARY}c` } },
    },
  ],
  groups: [
    { ...BURST, params: { config: `{"password": "${CANARY}g"}` } },
    { name: 'keyed', match: { params: SECRET }, params: { db_password: `${CANARY}o` } },
  ],
  nodes: [
    node('a.net', {
      params: { ...SECRET, rack: 'b2', token_bucket: 'wide' },
      not_secret: ['token_bucket'],
      exact: `{params: {db_password: ${CANARY}}}`,
      verbatim: true,
    }),
  ],
};

/** The secrets are stored while lookups need a token, as an earlier release would have let them be. */
async function withStoredSecrets() {
  const closed = await startEncapi({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
  await closed.client.apply('default', STORED);
  await closed.stop();
  return startEncapi({ DATABASE_URL: closed.databaseUrl });
}

describeWith(['postgres'], 'a write that adds a secret', () => {
  const encapi = setUpOnce(async () => {
    const started = await startEncapi();
    await started.seed([node('a.net')]);
    return started;
  });
  const secretNode = node('b.net', { params: SECRET });
  const resource = (kind, set) => ({ kind, run: 'r', changes: [{ set, stack: 'other' }] });

  test.each([
    ['a plan', 'POST', 'stacks/other/plan', { nodes: [secretNode] }],
    ['a class parameter', 'PUT', 'stacks/other', { nodes: [node('b.net', { classes: { db: SECRET } })] }],
    ['text', 'PUT', 'stacks/other', { nodes: [node('b.net', { params: { config: `password: ${CANARY}` } })] }],
    ['a role', 'PUT', 'stacks/other', { nodes: [], roles: [{ name: 'roles::db', default_params: SECRET }] }],
    ['a group', 'PUT', 'stacks/other', { nodes: [], groups: [{ ...BURST, params: SECRET }] }],
    ['a match', 'PUT', 'stacks/other', { nodes: [], groups: [{ name: 'g', match: { params: SECRET } }] }],
    ['a single node', 'PUT', 'nodes/b.net', secretNode],
    ['a single role', 'PUT', 'roles/roles::db', { default_params: SECRET }],
    ['a resource', 'POST', 'resources/commit', resource('node', { nodes: [secretNode] })],
    ['a stack resource', 'POST', 'resources/commit', resource('stack', { nodes: [secretNode] })],
  ])('is refused in %s, with the remedies', async (_case, method, path, body) => {
    const { status, text } = await encapi.request(method, `/api/v1/${path}`, body);
    expect([status, text]).toEqual([422, expect.stringMatching(REMEDIES)]);
    expect(text).not.toContain(CANARY);
  });

  test.each([
    ['encrypted', { params: { db_password: 'ENC[PKCS7,AAAA]' } }],
    ['listed by its name', { params: SECRET, not_secret: ['db_password'] }],
    ['listed by a key in it', { params: { app: { token: 'blue' } }, not_secret: ['token'] }],
  ])('is taken if it is %s', async (_case, fields) => {
    await encapi.seed([node('c.net', fields)], {}, 'taken');
    expect((await encapi.get('/api/v1/nodes/c.net')).json).toMatchObject(fields);
  });

  test('is taken by `node set` and `role set` with --not-secret', async () => {
    const flags = ['--param', 'token=blue', '--not-secret', 'token'];
    expect((await encapi.cli('role', 'set', 'roles::db', ...flags)).stdout).toContain('blue');
    expect(
      (await encapi.cli('node', 'set', 'd.net', '--role', 'roles::db', '--env', 'production', ...flags)).stdout,
    ).toContain('blue');
  });
});

describeWith(['postgres'], 'not_secret in an inventory', () => {
  const encapi = setUpOnce(async () => {
    const started = await startEncapi();
    const folder = scratch({
      'all.yaml': 'not_secret: [token]\nroles: {roles::web: {default_params: {token: blue}}}\n',
      'nodes.csv':
        'certname,role,environment,params.token\na.net,roles::web,production,red\nb.net,roles::web,production,\n',
    });
    return { ...started, applied: await started.cli('apply', folder) };
  });

  test('counts for every file of the folder, and ends the warning', () => {
    expect(encapi.applied).toMatchObject({ code: 0, stderr: '' });
  });

  test('is stored only with the records that have the name', async () => {
    expect((await encapi.client.nodes.list()).map(({ not_secret }) => not_secret)).toEqual([['token'], undefined]);
  });

  test.each(['yaml', 'json', 'csv'])('is in an export as %s', async (format) => {
    const { stdout } = await encapi.cli('export', '--format', format);
    expect((await (await startEncapi()).cli('apply', scratchFile(`i.${format}`, stdout))).code).toBe(0);
  });
});

describeWith(['postgres'], 'a secret that is stored', () => {
  describe('and a caller without a token', () => {
    const encapi = setUpOnce(async () => {
      const started = await withStoredSecrets();
      const cause = {
        cause: 'parameter `db_password` differs',
        hosts: 1,
        examples: [{ host: 'a.net', detail: CANARY }],
      };
      const lists = { problems: [], broken_today: [], waived: [], notes: [] };
      await started.client.storeGateResult({
        open: false,
        verdict: `it wrote https://admin:${CANARY}@h/`,
        hosts: 1,
        failing_hosts: 1,
        differences: [cause],
        sources: [{ name: 'the old ENC', hosts: 1, location: `enc --password ${CANARY}` }],
        ...lists,
      });
      await started.cli('node', 'set-env', 'a.net', 'testing', '--for', '1h', '--reason', `password=${CANARY}`);
      return started;
    });

    test('reaches Puppet', async () => {
      expect((await encapi.lookUp('a.net')).text.match(/Canary7x\w?/g).sort()).toEqual([
        CANARY,
        `${CANARY}c`,
        `${CANARY}r`,
      ]);
    });

    const OF_API =
      'nodes nodes/a.net nodes/a.net/explain nodes/wrk-1.net/explain roles roles/roles::web groups groups/burst groups/keyed export gate-results/latest';
    const OF_CONSOLE =
      'nodes/a.net nodes/wrk-1.net nodes?param=db_password=* roles/roles::web groups groups/burst groups/keyed gates/1 gates/1/differences/1';
    test.each([
      ...OF_API.split(' ').map((path) => `/api/v1/${path}`),
      ...OF_CONSOLE.split(' ').map((path) => `/ui/${path}`),
    ])('is shown by %s only with a token', async (path) => {
      expect((await encapi.get(path, { token: TOKEN })).text).toContain(CANARY);
      for (const token of [null, 'wrong']) {
        const { status, text } = await encapi.get(path, { token });
        expect([status, text.includes(CANARY), text.includes('(not shown)')]).toEqual([200, false, true]);
      }
    });

    test.each([
      '/api/v1/nonconforming',
      '/ui',
      '/ui/roles',
      '/ui/stacks/default',
      '/ui/secrets',
      '/ui/overrides',
      '/ui/gates',
    ])('is not in %s', async (path) => {
      expect((await encapi.get(path)).text).not.toContain(CANARY);
    });

    test.each([
      ['node', 'a.net'],
      ['role', 'roles::web'],
      ['group', 'burst'],
      ['stack', 'default'],
    ])('is not in the resource of a %s', async (kind, name) => {
      const read = async (token) =>
        (await encapi.request('POST', '/api/v1/resources/read', { kind, resources: [{ name }] }, { token })).text;
      expect([(await read(TOKEN)).includes(CANARY), (await read(null)).includes(CANARY)]).toEqual([true, false]);
    });

    test.each([CANARY, 'db_password=Can*', 'api_token=*7xr', 'ldap::bindpw=C*'])(
      'is not confirmed by a search for %s',
      async (param) => {
        for (const path of ['/api/v1/nodes', '/ui/nodes']) {
          const finds = async (token) => (await encapi.get(`${path}?param=${param}`, { token })).text.includes('a.net');
          expect([await finds(TOKEN), await finds(null)]).toEqual([true, false]);
        }
      },
    );

    test('leaves the other values and the groups as they are', async () => {
      const { json } = await encapi.get('/api/v1/nodes?group=keyed&param=rack=b2');
      expect(json).toMatchObject([{ params: { rack: 'b2', token_bucket: 'wide' } }]);
    });

    test('is not replaced by what such a caller has read', async () => {
      const { status, text } = await encapi.request(
        'PUT',
        '/api/v1/nodes/a.net',
        (await encapi.get('/api/v1/nodes/a.net')).json,
      );
      expect([status, text]).toEqual([422, expect.stringContaining('read it again with a token')]);
    });

    test('fails an export, which would lack it', async () => {
      expect(await cli(['export'], { env: { ENCAPI_URL: encapi.url } })).toMatchObject({ code: 1, stdout: '' });
    });

    test("is listed by the console's health", async () => {
      expect((await encapi.get('/ui')).text).toContain('4 records have a secret in clear text');
      expect((await encapi.get('/ui/secrets', { token: TOKEN })).text).toMatch(/bindpw.*a\.net.*db_password/s);
    });
  });

  test('is hidden from a token that only moves nodes', async () => {
    const encapi = await withStoredSecrets();
    const { token } = await encapi.client.createToken({ name: 'on-call', scope: 'override' });
    const { text } = await encapi.request(
      'PUT',
      '/api/v1/nodes/a.net/environment',
      { environment: 'fix', for: '1h' },
      { token },
    );
    expect([text.includes('b2'), text.includes(CANARY)]).toEqual([true, false]);
  });

  test('may stay while its node changes, but not change or spread', async () => {
    const encapi = await withStoredSecrets();
    const apply = (...nodes) => encapi.client.apply('default', { ...STORED, nodes });
    await apply(node('a.net', { params: { ...SECRET, rack: 'c3' } }));
    await expect(apply(node('a.net', { params: { db_password: 'another' } }))).rejects.toThrow(REMEDIES);
    await expect(apply(node('a.net', { params: SECRET }), node('b.net', { params: SECRET }))).rejects.toThrow('b.net');
  });

  test('is not brought back by a revert', async () => {
    const encapi = await withStoredSecrets();
    const { changeset } = await encapi.client.apply('default', { ...STORED, nodes: [node('a.net')] });
    await expect(encapi.client.revert(changeset)).rejects.toThrow(/in place of the revert.*eyaml.*not_secret/);
  });

  test('comes back with its stack after a loss, and cannot be redacted before', async () => {
    const encapi = await withStoredSecrets();
    await recreate(encapi.databaseUrl);
    await startEncapi({ DATABASE_URL: encapi.databaseUrl });
    await vi.waitFor(() => encapi.client.served('default'), { timeout: 30_000 });
    await expect(encapi.client.redact({ kind: 'node', name: 'a.net', key: 'db_password' })).rejects.toThrow(
      'retained list',
    );
    await encapi.client.apply('default', STORED);
    expect(await encapi.client.retained()).toEqual({ lost: [] });
  });
});

describeWith(TOFU, 'a secret in tofu', () => {
  test('fails the plan of a synthesized stack, until the inventory lists it', async () => {
    const declared = inventory([node('a.net', { params: SECRET })]);
    const stack = await synthesized(await startEncapi(), declared);
    expect(await stack.plan()).toMatchObject(refusal(REMEDIES));
    await stack.synth({ ...declared, not_secret: ['db_password'] });
    await stack.apply();
    await stack.expectEmptyPlan();
  });

  test('is not printed by the plans of a synthesized stack that add, change and remove it', async () => {
    const closed = await startEncapi({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
    const declaring = (params) => inventory([node('a.net', { params })]);
    const stack = await synthesized(closed, declaring(SECRET));
    for (const params of [SECRET, { db_password: `${CANARY} "\\ \${x} %{y}\n` }, {}]) {
      await stack.synth(declaring(params));
      const { code, output } = await stack.plan();
      expect([code, output.includes('params.db_password'), output.includes(CANARY)]).toEqual([2, true, false]);
      await stack.apply();
    }
  });

  describe.each(PROGRAMS)('with %s', (_name, program) => {
    const variable = `variable "value" {\ndefault = "${CANARY}"\nsensitive = true\n}`;
    const value = hcl('var.value');

    test('fails the plan of a resource, until that lists it', async () => {
      const web = (more) => block('node.web', { certname: 'a.net', ...WEB, params: SECRET, ...more });
      const state = await withProvider(await startEncapi(), program, web());
      expect(await state.plan()).toMatchObject(refusal(REMEDIES));
      await state.change(web({ not_secret: ['unused', 'db_password'] }));
    });

    test('is hidden from a caller without a token if it was stored with only that mark', async () => {
      const closed = await startEncapi({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
      const roles = { 'roles::web': { default_params: { licence: value } } };
      const nodes = { 'a.net': { ...WEB, params: { joincode: value } } };
      await (await withProvider(closed, program, [variable, moduleCall({ stack: 'vm', roles, nodes })])).apply();
      const encapi = await startEncapi({ DATABASE_URL: closed.databaseUrl });
      await encapi.seed([node('b.net', { role: 'roles::db', params: { joincode: 'public' } })], {}, 'other');
      const paths = ['nodes', 'nodes/a.net', 'nodes/a.net/explain', 'roles/roles::web', 'export'];
      for (const path of [...paths.map((its) => `/api/v1/${its}`), '/ui/nodes/a.net', '/ui/roles/roles::web'])
        expect((await encapi.get(path)).text.match(/Canary7x|not shown/g), path).toSatisfy(
          (found) => found.includes('not shown') && !found.includes(CANARY),
        );
      const query = { kind: 'stack', resources: [{ name: 'vm' }] };
      expect((await encapi.request('POST', '/api/v1/resources/read', query, { token: null })).text).not.toContain(
        CANARY,
      );
      expect((await encapi.get('/api/v1/nodes?param=Can*')).json).toEqual([]);
      expect((await encapi.get('/api/v1/nodes/b.net')).json.params).toEqual({ joincode: 'public' });
      expect((await encapi.get('/ui')).text).toContain('2 records have a secret in clear text');
    });

    test('is refused by the module if it is only marked as sensitive', async () => {
      const encapi = await startEncapi();
      const declared = (more) => [
        variable,
        vm('b2'),
        moduleCall({
          roles: { 'roles::web': { default_params: { licence: value, port: 80 } } },
          groups: { all: { match: { certname: '*' }, classes: ['base', { motd: { banner: value, width: 80 } }] } },
          nodes: {
            'a.net': {
              ...WEB,
              params: { own: [value], rack: hcl('terraform_data.vm.output') },
              classes: { db: { seed: value } },
            },
          },
          ...more,
        }),
      ];
      const state = await withProvider(encapi, program, declared());
      const { flat } = await state.tryApply();
      expect(flat.match(/\w+(?=(?:\[0\])?:? is sensitive in tofu)/g).sort()).toEqual([
        'banner',
        'licence',
        'own',
        'seed',
      ]);
      expect([flat.includes(CANARY), await encapi.certnames()]).toEqual([false, []]);

      const not_secret = ['banner', 'licence', 'own', 'seed'];
      await state.change(declared({ not_secret }));
      await encapi.sql('update nodes set not_secret = null');
      expect((await state.plan()).code).toBe(2);
      await state.change(declared({ not_secret }));
      expect((await encapi.client.nodes.get('a.net')).not_secret).toEqual(['own', 'seed']);
    });
  });
});
