import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { encodeSet } from '../../core/codec/records.ts';
import { readInventory } from '../../inventory/read.ts';
import { ROOT } from '../../scripts/project.ts';
import { cli } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { CONTROL_REPO } from '../support/puppet.ts';

function read(files) {
  const folder = scratch(typeof files === 'string' ? { 'i.yaml': files } : files);
  const { declared, errors, warnings } = readInventory(folder);
  const short = (text) => text.replaceAll(`${folder}/`, '');
  return { ...encodeSet(declared), errors: errors.map(short), warnings: warnings.map(({ text }) => short(text)) };
}

const SHORT = `x-ports: &ports {443: https, 80: http}
defaults:
  role: web
  environment: production
  params: {a: 1, ports: *ports}
  classes: {ntp: {server: one, iburst: true}, ssh: {}}
  verbatim: true
groups:
  all: {match: {certname: "*"}, classes: [motd]}
nodes:
  bare:
  own: {role: null, environment: staging, params: {a: null, b: 2}, classes: {ntp: {server: two}}}
  ordered: {classes: [zz, {ntp: {server: two}}]}
`;

describe('defaults and x- keys', () => {
  test('give what the nodes would be if they were written in full', () => {
    const ports = 'ports: {443: https, 80: http}';
    const ntp = 'ntp: {server: two, iburst: true}';
    expect(read(SHORT)).toEqual(
      read(`groups: {all: {match: {certname: "*"}, classes: {motd: }}}
nodes:
  bare: {role: web, environment: production, verbatim: true, params: {a: 1, ${ports}}, classes: {ntp: {server: one, iburst: true}, ssh: {}}}
  own: {role: null, environment: staging, verbatim: true, params: {a: null, ${ports}, b: 2}, classes: {${ntp}, ssh: {}}}
  ordered: {role: web, environment: production, verbatim: true, params: {a: 1, ${ports}}, classes: [zz, {${ntp}}, {ssh: {}}]}`),
    );
    expect(read(SHORT).errors).toEqual([]);
  });

  test.each([
    ['{web: {port: 8080}}', ['web::globals', 'web', 'motd']],
    ['[app, {web: {port: 8080}}]', ['app', 'web::globals', 'web', 'motd']],
    ['[motd, web]', ['web::globals', 'motd', 'web']],
  ])('keep the order of their classes on a node with %s', (classes, order) => {
    const { nodes } = read(`defaults: {role: null, environment: production, classes: {"web::globals": , web: , motd: }}
nodes: {a: {classes: ${classes}}}`);
    expect(nodes[0].class_order).toEqual(order);
  });

  test('pass the JSON Schema', () => {
    const validate = new Ajv({ strict: false }).compile(
      JSON.parse(readFileSync(join(ROOT, 'docs/inventory.schema.json'), 'utf8')),
    );
    expect([validate(load(SHORT)), validate({ groups: { a: { match: { fact: 1 } } } })]).toEqual([true, false]);
  });

  test('hold for their own file alone', () => {
    expect(
      read({
        'a.yaml': 'defaults: {environment: production}\nnodes: {a: {role: web}}',
        'b.yaml': 'nodes: {b: {role: web}}',
      }).errors,
    ).toEqual(['b.yaml:1: nodes.b.environment: is required']);
  });

  test('have their faults reported where they stand', () => {
    const withDefaults = (defaults) =>
      read(`nodes:\n  a: {role: web, environment: production}\ndefaults:\n  ${defaults}`).errors;
    expect(withDefaults('enviroment: x')).toEqual([
      'i.yaml:4: defaults.enviroment: unknown field; did you mean "environment"?',
    ]);
    expect(withDefaults('params: {facts: 1}')).toEqual([
      expect.stringMatching(/^i.yaml:4: nodes.a.params.facts: Puppet reserves/),
    ]);
  });

  test('are read as host names in a map of ENC documents', () => {
    const { nodes } = read('x-ray.example.net: {classes: [web]}\ngroups: {classes: [web]}');
    expect(nodes.map(({ certname }) => certname).sort()).toEqual(['groups', 'x-ray.example.net']);
  });
});

describe('groups in an inventory', () => {
  const NODE = 'nodes: {a: {role: web, environment: production}}';

  const groups = 'groups:\n  a: {match: {certname: "*"}}';

  test('need no nodes beside them', () => {
    expect(read(groups)).toMatchObject({ errors: [], nodes: [], groups: [{ name: 'a' }] });
  });

  test('may not be listed twice', () => {
    expect(read({ 'a.yaml': groups, 'b.yaml': groups }).errors).toEqual([
      'b.yaml:2: groups.a: is listed twice, first at a.yaml:2',
    ]);
  });

  describe('that tie only in one stack', () => {
    const TIED = `${NODE}\ngroups:\n  b: {match: {role: web}, params: {x: 1}}\n  a: {match: {stack: [mine, default]}, params: {x: 2}}`;
    const TIE = 'for a, group a and group b, both of priority 10';
    const synth = (text, ...flags) => cli(['synth', scratch({ 'i.yaml': text }), '--out', scratch(), ...flags]);

    test('are refused in an inventory that names it', () => {
      expect(read(`stack: mine\n${TIED}`).errors).toEqual([expect.stringContaining(TIE)]);
    });

    test('are accepted in an inventory that names another', () => {
      expect(read(`stack: other\n${TIED}`).errors).toEqual([]);
    });

    test.each([[['--stack', 'mine']], [[]]])('are refused by synth with the options %j', async (flags) => {
      expect(await synth(TIED, ...flags)).toMatchObject({ code: 1, stderr: expect.stringContaining(TIE) });
    });

    test('are accepted by synth if --stack names another', async () => {
      expect((await synth(`stack: mine\n${TIED}`, '--stack', 'other')).code).toBe(0);
    });
  });

  test('have their faults reported with the line', () => {
    const second = (fields) =>
      read(`${NODE}\ngroups:\n  b: {match: {role: web}, params: {x: 1}}\n  a: {${fields}}`).errors;
    expect(second('match: {certname: a}, params: {x: 2}')).toEqual([
      expect.stringMatching(/^i.yaml:4: groups.a.params.x: for a, group a and group b, both of priority 10/),
    ]);
    expect(second('match: {stack: {not: mine}}, params: {x: 2}')).toEqual([]);
    expect(second('params: {}')).toEqual(['i.yaml:4: groups.a.match: is required']);
    expect(second('match: {rol: web}')).toEqual(['i.yaml:4: groups.a.match.rol: unknown field; did you mean "role"?']);
    expect(read(`roles: [web]\ngroups: {a: {match: {certname: a}, admit: {role: db}}}`).errors[0]).toContain(
      '"db" is not listed under roles',
    );
  });

  test('are told which fields a match has', () => {
    expect(read('groups: {a: {match: {os: el9}}}').errors[0]).toContain('the fields are certname');
  });

  test('have their classes checked although they reach no node of the file', async () => {
    const file = scratch({
      'i.yaml':
        'roles: {web: {classes: [profiles::gone]}}\ngroups: {a: {match: {certname: "*"}, classes: [profiles::ntpp]}}',
    });
    const { code, stderr } = await cli(['validate', file, '--control-repo', CONTROL_REPO]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/profiles::gone is missing.*profiles::ntpp is missing/s)]);
  });

  test('have their classes checked against the control repo', async () => {
    const folder = scratch({
      'i.yaml': `groups:\n  a: {match: {certname: a}, classes: [profiles::ntpp]}\n  b: {match: {certname: "b*"}, admit: {role: roles::absent, environment: production}}
nodes: {a: {role: "roles::infra::dns::master", environment: production}}`,
    });
    expect((await cli(['validate', folder, '--control-repo', CONTROL_REPO])).stderr).toMatch(
      /:2: groups.a.classes.profiles::ntpp: class .* is missing.*\n.*:3: groups.b.admit.role/,
    );
  });
});
