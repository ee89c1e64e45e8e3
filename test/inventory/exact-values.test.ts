import { join } from 'node:path';
import { App, DataResource, LocalBackend, TerraformStack, Token } from 'cdktf';
import { describe, expect, test } from 'vitest';
import { EncapiEstate, EncapiNode, EncapiRole, puppetFloat, rubySymbol } from '../../cdktf/index.ts';
import { openPage, textOf } from '../support/browser.ts';
import { node, nodes, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratch, scratchFile, writeFiles } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { cobblerAnswer, serveCobbler } from '../support/stand-ins.ts';
import { synthesized, TOFU, tofuIn } from '../support/tofu.ts';

const ACL = '{"office": "allow", "everyone": "deny"}';
const SORTED_ACL = '{"everyone": "deny", "office": "allow"}';
const PORTS = '{443: "https", 80: "http"}';

function inventoryOf(fields, more = '') {
  return scratchFile('i.yaml', `${more}\nnodes:\n  a.net: {role: roles::web, environment: production, ${fields}}\n`);
}

async function seeded(path) {
  const encapi = await startEncapi();
  const result = await encapi.cli('apply', path);
  expect(result.code, result.stderr).toBe(0);
  return { ...encapi, answer: async (certname = 'a.net') => (await encapi.lookUp(certname)).text };
}

describeWith(['postgres'], 'an inventory', () => {
  describe('with nested order, integer keys, stated Floats and large Integers', () => {
    const values = `z: 1, acl: ${ACL}, ports: ${PORTS}, keys: {"1": a, "true": b, 0644: c}, f: !!float 2.0, t: "2.0", big: 9007199254740993`;
    const encapi = setUpOnce(() => seeded(inventoryOf(`params: {${values}}, classes: {aa: , zz: }`)));

    test('gives Puppet exactly those', async () => {
      expect(await encapi.answer()).toBe(`classes:
  - roles::web
  - aa
  - zz
environment: production
parameters:
  acl: ${ACL}
  big: 9007199254740993
  enc_env: production
  f: 2.0
  keys: {"1": "a", "true": "b", "0644": "c"}
  ports: ${PORTS}
  t: "2.0"
  z: 1
  enc_role: ["roles::web", "aa", "zz"]
`);
    });

    test('shows their plain form as JSON', async () => {
      const plain = { acl: JSON.parse(ACL), ports: { 80: 'http', 443: 'https' }, f: 2, big: '9007199254740993' };
      expect((await encapi.client.nodes.get('a.net')).params).toMatchObject(plain);
      expect((await encapi.sql('select parameters from audit.classification'))[0].parameters).toMatchObject(plain);
    });

    test('shows them whole on the command line', async () => {
      expect((await encapi.cli('node', 'get', 'a.net')).stdout).toContain('  f: !!float 2.0\n');
      expect((await encapi.cli('classify', 'a.net', '--json')).stdout).toMatch(
        /office.*everyone.*: 9007199254740993,/s,
      );
    });
  });

  test('keeps the fields of a role and of a group in their usual order', async () => {
    const encapi = await startEncapi();
    const values = 'classes: {ntp: {servers: [a]}}';
    const text = `roles: {web: {default_params: {ratio: !!float 2.0}, ${values}}}
groups: {all: {match: {role: web}, params: {load: !!float 2.0}, ${values}}}`;
    await encapi.cli('apply', scratchFile('i.yaml', text));
    const { roles, groups } = await encapi.client.export();
    expect([roles, groups].map(([record]) => Object.keys(record))).toEqual([
      ['name', 'default_params', 'classes', 'exact'],
      ['name', 'match', 'params', 'classes', 'exact'],
    ]);
  });

  test('states the order of classes with a list', async () => {
    const encapi = await seeded(inventoryOf('classes: [zz, roles::web, {aa: {x: 1}}], verbatim: true'));
    expect(await encapi.answer()).toMatch(
      /^classes:\n {2}zz: \{\}\n {2}roles::web: \{\}\n {2}aa: \{"x": 1\}\n.*enc_role: \["roles::web", "zz", "aa"\]\n$/s,
    );
  });

  test('is refused for a malformed list of classes', async () => {
    const encapi = await startEncapi();
    const twice = await encapi.cli('validate', inventoryOf('classes: [aa, {aa: {x: 1}}]'));
    expect(twice.stderr).toContain('classes.aa: is listed twice');
    expect((await encapi.cli('validate', inventoryOf('classes: [{aa: , x: 1}]'))).stderr).toContain('classes[0]');
  });

  describe('with nodes that have no role', () => {
    const text =
      'nodes:\n  a.net: {role: null, environment: production}\n  b.net: {environment: production, classes: {ntp: }}';
    const encapi = setUpOnce(() => seeded(scratchFile('i.yaml', text)));

    test('gets a warning for the one that does not say so', async () => {
      expect((await encapi.cli('validate', scratchFile('i.yaml', text))).stderr).toMatch(
        /^warning: .*b.net.*has no role.*\n$/,
      );
    });

    test('gives them only the classes that they list', async () => {
      const final = 'classes:\n  []\nenvironment: production\nparameters:\n  enc_env: production\n  enc_role: []\n';
      expect((await encapi.enc('a.net')).stdout).toBe(final);
      expect((await encapi.enc('a.net', { ENCAPI_CLASS_PARAMS: 'true' })).stdout).toBe(final.replace('[]', '{}'));
      expect((await encapi.get('/cblr/svc/op/puppet/hostname/a.net')).text).toMatch(/^classes: \{\}\nenvironment/);
      expect(await encapi.answer('b.net')).toContain('classes:\n  - ntp\n');
    });

    test('has them found by the empty role', async () => {
      expect(await encapi.client.nodes.list({ role: '' })).toHaveLength(2);
    });

    test('keeps them without a role in CSV', async () => {
      const csv = scratchFile('i.csv', (await encapi.cli('export', '--format', 'csv')).stdout);
      expect((await encapi.cli('apply', csv)).stdout).toContain('no changes');
    });
  });
});

describeWith(['postgres'], 'a change of order alone', () => {
  test.each([
    [
      `params: {acl: ${SORTED_ACL}}`,
      `params: {acl: ${ACL}}`,
      `params.acl (only the order changes): ${SORTED_ACL} -> ${ACL}`,
    ],
    [
      'classes: {a: , b: }',
      'classes: [b, a]',
      'class_order (only the order changes): ["roles::web", "a", "b"] -> ["roles::web", "b", "a"]',
    ],
    [
      'verbatim: true, params: {a: 1, b: 1}',
      'verbatim: true, params: {b: 1, a: 1}',
      'params (only the order changes): ["a", "b"] -> ["b", "a"]',
    ],
  ])('from %s to %s counts as a change from the plan to the revert', async (before, after, line) => {
    const encapi = await seeded(inventoryOf(before));
    const [answer, { basis }] = [await encapi.answer(), await encapi.client.stack('default')];
    expect((await encapi.cli('apply', inventoryOf(after))).stdout).toContain(`~ node a.net\n    ~ ${line}\nStack`);
    expect(await encapi.answer()).not.toBe(answer);
    expect((await encapi.client.stack('default')).basis).not.toBe(basis);
    expect((await encapi.cli('history', 'a.net')).stdout).toContain(line);
    expect((await encapi.cli('revert', '2')).stdout).toContain('only the order changes');
    expect(await encapi.answer()).toBe(answer);
  });

  test("in a role's defaults counts as a change of its nodes", async () => {
    const withDefault = (acl) => inventoryOf('', `roles: {roles::web: {default_params: {acl: ${acl}}}}`);
    const encapi = await seeded(withDefault(SORTED_ACL));
    expect(await encapi.answer()).toContain(SORTED_ACL);
    expect((await encapi.cli('apply', withDefault(ACL))).stdout).toContain(
      '(through its role)\n    ~ params.acl (only the order',
    );
    expect(await encapi.answer()).toContain(ACL);
    expect((await encapi.cli('explain', 'a.net')).stdout).toMatch(/params.acl +\{"office".*changeset 2/);
  });

  describe('is not what a plan shows', () => {
    const encapi = setUpOnce(() => seeded(inventoryOf('params: {a: 1, b: {1: x}}, classes: {a: , b: }')));
    const planOf = async (fields) => (await encapi.cli('apply', inventoryOf(fields), '--dry-run')).stdout;

    test('where the order does not reach Puppet', async () => {
      expect(await planOf('params: {b: {1: x}, a: 1}, classes: [roles::web, a, b]')).toContain('no changes');
    });

    test('where a type changes', async () => {
      expect(await planOf('params: {a: !!float 1, b: {"1": x}}, classes: [a, b]')).toContain(
        '    ~ params.a: 1 -> 1.0\n    ~ params.b: {1: "x"} -> {"1": "x"}\n',
      );
    });
  });
});

describeWith(['postgres'], 'a writer that knows only JSON', () => {
  const FIELDS = `params: {acl: ${ACL}, ports: ${PORTS}, rack: a1}, classes: [zz, {aa: {f: !!float 2}}], verbatim: true`;

  test('in psql wins only for the parameter that it changes', async () => {
    const encapi = await seeded(inventoryOf(FIELDS));
    await encapi.sql(`update nodes set params = jsonb_set(params, '{acl,guests}', '"deny"') - 'rack'`);
    await expect
      .poll(encapi.answer)
      .toContain(`  acl: {"everyone": "deny", "guests": "deny", "office": "allow"}\n  ports: ${PORTS}\n  enc_role`);
  });

  test('in psql leaves the plain form until the next apply, if it damages the exact text', async () => {
    const encapi = await seeded(inventoryOf(FIELDS));
    await encapi.sql("update nodes set exact = '{params: ['");
    await expect.poll(encapi.answer).toContain('ports: {"443": "https", "80": "http"}');
    expect((await encapi.cli('apply', inventoryOf(FIELDS))).stdout).toContain('1 changed');
    expect(await encapi.answer()).toContain(ACL);
  });

  test('with a PUT, as the Go clients send it, changes only what it changes', async () => {
    const encapi = await seeded(inventoryOf(FIELDS, `roles: {roles::web: {default_params: {d: ${ACL}}}}`));
    const before = await encapi.answer();
    const { role, environment, params } = await encapi.client.nodes.get('a.net');
    await encapi.client.nodes.put('a.net', { role, environment, params: { ...params, rack: 'b2' } });
    await encapi.client.roles.put(role, { description: 'new', default_params: { d: JSON.parse(SORTED_ACL) } });
    expect(await encapi.answer()).toBe(before.replace('a1', 'b2'));

    await encapi.cli('node', 'set', 'a.net', '--role', role, '--env', environment, '--param', `acl=${SORTED_ACL}`);
    expect(await encapi.answer()).toMatch(/aa: \{"f": 2.0\}.* acl: \{"everyone"/s);
    await encapi.cli('role', 'set', role, '--param', 'd={"z": 0, "a": 1, "z": 9007199254740993}');
    expect(await encapi.answer()).toContain('d: {"z": 9007199254740993, "a": 1}');
  });

  test('cannot take a role away by leaving it empty', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net')], {}, 'other');
    expect((await encapi.request('PUT', '/api/v1/nodes/a.net', node('a.net', { role: '' }))).status).toBe(400);
  });

  test('can repeat a node that has no role', async () => {
    const encapi = await seeded(scratchFile('b.net.yaml', 'parameters: {rack: a1}'));
    const before = await encapi.answer('b.net');
    await encapi.client.nodes.put('b.net', { role: '', environment: 'testing', params: { rack: 'a1' } });
    expect(await encapi.answer('b.net')).toBe(before);
    expect(before).not.toContain('environment');
  });

  test.each([
    ['{params: [', 'exact: cannot be used'],
    ['{other: {}}', 'exact: cannot be used'],
    ['{params: {a: &a [1], b: *a}}', 'may not have aliases'],
  ])('is refused the exact text %s', async (exact, message) => {
    await expect((await startEncapi()).seed([node('a.net', { exact })])).rejects.toThrow(message);
  });
});

describeWith(['postgres'], 'a verbatim node', () => {
  test('is told to use an environment only if it names it', async () => {
    const folder = scratch({
      'qa.net.yaml': 'environment: testing',
      'a.net.yaml': 'environment: production',
      'free.net.yaml': '{}',
    });
    const encapi = await seeded(folder);
    const environmentOf = async (certname) => (await encapi.answer(certname)).match(/^environment: (.*)/m)?.[1];
    await encapi.client.setEnvironment('a.net', { environment: 'testing' });
    expect(await Promise.all(['qa.net', 'a.net', 'free.net'].map(environmentOf))).toEqual([
      'testing',
      undefined,
      undefined,
    ]);
    expect((await encapi.cli('apply', folder)).stdout).toContain('no changes');
  });

  test('keeps an enc_role or enc_env that its document sets to something else', async () => {
    const encapi = await seeded(
      scratchFile('a.net.yaml', 'classes: [base]\nparameters: {enc_role: web, enc_env: dev}'),
    );
    expect((await encapi.enc('a.net')).stdout).toBe(
      'classes:\n  - base\nparameters:\n  enc_env: dev\n  enc_role: web\n',
    );
  });

  test('is under the brake when many start to be told to use testing', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(11, { environment: 'testing' }));
    await encapi.seed(nodes(11, { environment: 'testing', verbatim: true, no_environment: true }));
    await expect(encapi.seed(nodes(11, { environment: 'testing', verbatim: true }))).rejects.toThrow(
      'reclassify 11 hosts',
    );
  });
});

describeWith(['postgres'], 'an import from Cobbler', () => {
  test('keeps Floats, integer keys and a class with upper case', async () => {
    const values = '{ratio: 2.0, ports: {80: http, 443: https}, big: 12345678901234567891}';
    const answer = (own) => cobblerAnswer(values.replace('{', `{own: ${own}, `), '{Roles::Web: {}}');
    const { url } = await serveCobbler({ 'a.net': answer('1.0'), 'b.net': answer('1') });
    const encapi = await startEncapi();
    await encapi.cli('apply', scratchFile('i.yaml', (await encapi.cli('import', 'cobbler', '--url', url)).stdout));
    expect((await encapi.lookUp('a.net')).text).toMatch(
      /- Roles::Web\n.*big: 12345678901234567891\n.*own: 1.0\n {2}ports: \{80: "http", 443: "https"\}\n {2}ratio: 2.0\n/s,
    );
    expect((await encapi.cli('gate', '--cobbler-url', url)).stdout).toContain('GATE OPEN');
  });
});

describeWith(TOFU, 'tofu', () => {
  test('plans a change of order, whether in the inventory or on the server', async () => {
    const encapi = await startEncapi();
    const stack = await synthesized(encapi, inventoryOf(`params: {acl: ${SORTED_ACL}}`));
    await stack.apply();
    await stack.synth(inventoryOf(`params: {acl: ${ACL}}`));
    expect((await stack.plan()).flat).toContain('params.acl (only the order changes)');
    await stack.apply();
    await encapi.sql('update nodes set exact = null');
    expect((await stack.plan()).code).toBe(2);
  });

  test('takes order, key types and Floats from constructs, also around values that are known only at apply time', async () => {
    const encapi = await startEncapi();
    const app = new App({ outdir: scratch() });
    const own = new TerraformStack(app, 'own');
    new LocalBackend(own, { path: 'terraform.tfstate' });
    const output = (id, input) =>
      new DataResource(own, id, { input: { value: input } }).interpolationForAttribute('output.value');
    new EncapiEstate(own, 'puppet');
    const valuesWith = (scheme, cores) => ({
      ports: new Map([
        [443, scheme],
        [80, 'http'],
        [true, rubySymbol('web')],
      ]),
      scale: [puppetFloat(cores), 2n ** 63n - 1n],
    });
    const role = new EncapiRole(own, 'roles::web', { defaultParams: { ratio: puppetFloat(1) } });
    const fields = {
      role,
      environment: null,
      verbatim: true,
      classes: { aa: { f: puppetFloat(3) }, zz: {} },
      classOrder: ['zz', 'aa'],
    };
    new EncapiNode(own, 'literal.net', { ...fields, params: valuesWith('https', 4) });
    new EncapiNode(own, 'late.net', {
      ...fields,
      params: valuesWith(Token.asString(output('scheme', 'https')), Token.asNumber(output('cores', 4))),
    });
    new EncapiNode(own, 'bare.net', { role: null, environment: 'production' });
    app.synth();
    const stack = tofuIn(join(app.outdir, 'stacks/own'), encapi);
    await stack.init();
    await stack.apply();
    await stack.expectEmptyPlan();
    for (const certname of ['literal.net', 'late.net']) {
      expect((await encapi.lookUp(certname)).text).toBe(`classes:
  roles::web: {}
  zz: {}
  aa: {"f": 3.0}
parameters:
  enc_env: testing
  ratio: 1.0
  ports: {443: "https", 80: "http", true: !ruby/symbol "web"}
  scale: [4.0, 9223372036854775807]
  enc_role: ["roles::web", "zz", "aa"]
`);
    }
    expect((await encapi.lookUp('bare.net')).text).toContain('enc_role: []');
  });

  test('takes only null for no role from HCL, also beside a list of classes', async () => {
    const encapi = await startEncapi();
    const folder = scratch();
    const declare = (role) =>
      writeFiles(folder, {
        'main.tf': `module "encapi" {
          source = "./encapi"
          nodes  = { "a.net" = { role = ${role}, environment = "testing", verbatim = true, classes = ["zz", { aa = { x = 1 } }] } }
        }`,
      });
    await encapi.cli('module', '--out', join(declare('null'), 'encapi'));
    const stack = tofuIn(folder, encapi);
    await stack.init();
    await stack.apply();
    expect((await encapi.lookUp('a.net')).text).toContain('classes:\n  zz: {}\n  aa: {"x": 1}\nenvironment: testing\n');
    declare('""');
    expect((await stack.plan()).flat).toContain('role: is empty; for a node without a role, give null');
  });
});

describeWith(['postgres', 'chromium'], 'the console', () => {
  test('shows what JSON cannot hold of a node or role', async () => {
    const files = (acl) => ({
      'b.net.yaml': `parameters: {acl: ${acl}, timeout: 30.0}`,
      'i.yaml': `roles: {roles::web: {default_params: {ports: ${PORTS}}}}\nnodes: {a.net: {role: roles::web, environment: production, classes: {ntp: {x: 1}}}}`,
    });
    const encapi = await seeded(scratch(files(SORTED_ACL)));
    await encapi.cli('apply', scratch(files(ACL)));
    const page = await openPage(encapi.url);
    await page.setExtraHTTPHeaders({ authorization: `Bearer ${TOKEN}` });
    const shown = await textOf(page, '/ui/nodes/b.net');
    expect(shown).toMatch(/Role none Environment none \(the agent chooses\)/i);
    for (const text of [`params.acl ${ACL}`, 'params.timeout 30.0', `+ params.acl (only the order changes): ${ACL}`]) {
      expect(shown).toContain(text);
    }
    expect(await textOf(page, '/ui/roles/roles::web')).toContain(`ports: ${PORTS}`);
    expect(await textOf(page, '/ui')).toContain('no role');
    expect(await textOf(page, '/ui/nodes')).toContain('b.net none none');
  });
});
