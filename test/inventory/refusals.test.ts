import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readInventory } from '../../inventory/read.ts';
import { ROOT } from '../../scripts/project.ts';
import { TRICKY_STRINGS } from '../support/arbitraries.ts';
import { cli, node, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { loadInRuby } from '../support/puppet.ts';

const CASES = join(ROOT, 'test/cases/inventories');

function withParams(params) {
  return `nodes:\n  a.net:\n    role: web\n    environment: production\n    params:\n      ${params}\n`;
}

function errorsOf(name, text) {
  return readInventory(text === undefined ? join(CASES, name) : scratchFile(name, text)).errors.join('\n');
}

function paramsOf(text, name = 'i.yaml') {
  const { declared, errors, warnings } = readInventory(scratchFile(name, text));
  expect([...errors, ...warnings]).toEqual([]);
  return declared.nodes[0].params;
}

describe('a bare value that could be text or of another type', () => {
  test.each([
    ['no', 'false'],
    ['Off', 'false'],
    ['YES', 'true'],
    ['on', 'true'],
    ['fALSE', 'false'],
    ['1.0', '!!float 1.0'],
    ['9.10', '9.1'],
    ['0x1F', '31'],
    ['1_000', '1000'],
    ['1e3', '1000'],
    ['+5', '5'],
    ['.inf', '!!float .inf'],
  ])('%s is refused with two spellings, which both work', (text, other) => {
    expect(errorsOf('i.yaml', withParams(`v: [${text}]`))).toMatch(
      `i.yaml:6: nodes["a.net"].params.v[0]: ${text} is ambiguous; write "${text}" for the text, or else ${other}`,
    );
    const { v } = paramsOf(withParams(`v: ["${text}", ${other}]`));
    expect([v[0], typeof v[1] === 'string']).toEqual([text, false]);
  });

  test('is refused as a key too', () => {
    expect(errorsOf('i.yaml', withParams('v: {true: a}'))).toContain('write "true" for the text, or else !!bool true');
  });

  test('is not shown if it is a secret', () => {
    expect(errorsOf('i.yaml', withParams('db_password: 0x1F2E'))).toMatch(/db_password: could be text[^0]*$/);
  });

  test('is one error in a field that takes a Boolean', () => {
    expect(errorsOf('i.yaml', 'nodes: {a.net: {role: web, environment: production, verbatim: yes}}')).toMatch(
      /^.*verbatim: yes is ambiguous.*true$/,
    );
  });

  test('is a Float in JSON', () => {
    const text = '{"nodes": {"a": {"role": "web", "environment": "production", "params": {"v": [2.0, 1e3]}}}}';
    expect(paramsOf(text, 'i.json').v.map(String)).toEqual(['2.0', '1000.0']);
  });
});

describeWith(['ruby'], 'a bare word that Ruby reads as a Boolean or null', () => {
  test('is never text in an inventory', async () => {
    const words = TRICKY_STRINGS.filter((text) => /^[a-z]+$/i.test(text));
    const inRuby = await loadInRuby(words.map((word) => `v: ${word}`));
    const keywords = words.filter((_, index) => typeof inRuby[index].v !== 'string');
    const asText = keywords.filter((word) => {
      const { errors, declared } = readInventory(scratchFile('i.yaml', withParams(`v: ${word}`)));
      return errors.length === 0 && declared.nodes[0].params.v === word;
    });
    expect([keywords.length > 8, asText]).toEqual([true, []]);
  });
});

describeWith(['postgres'], 'what Puppet would not get', () => {
  const encapi = setUpOnce(async () => {
    const started = await startEncapi();
    await started.seed([node('seeded.net')], {}, 'other');
    return started;
  });

  test.each([
    ['a certname that ends in a dot', node('web01.net.'), /ends in a dot.*write .?"web01.net/],
    ['a certname with two dots in a row', node('web01..net'), /two dots.*write .?"web01.net/],
    ['<<inherit>>', node('a.net', { params: { owners: ['<<inherit>>'] } }), /owners.*Cobbler's mark for no value/],
    ['<<inherit>> for a class', node('a.net', { classes: { ntp: { a: '<<inherit>>' } } }), /Cobbler's mark/],
    ['the parameter environment', node('a.net', { params: { environment: 'qa' } }), /sets \$environment itself/],
    ['the parameter enc_role', node('a.net', { params: { enc_role: 'web' } }), /enc_variables: false/],
    ['parameters of a class in upper case', node('a.net', { classes: { Ntp: { a: 1 } } }), /write ntp/],
    ['a stale exact', node('a.net', { params: { a: 3 }, exact: '{params: {a: 2.0}}' }), /differs from its text/],
  ])('is refused in a file, an apply and a PUT: %s', async (_, { certname, ...fields }, message) => {
    expect(errorsOf('i.json', { nodes: { [certname]: fields } })).toMatch(message);
    for (const { status, text } of [
      await encapi.request('PUT', '/api/v1/stacks/default', { nodes: [{ certname, ...fields }] }),
      await encapi.request('PUT', `/api/v1/nodes/${certname}`, fields),
    ]) {
      expect([status, text]).toEqual([422, expect.stringMatching(message)]);
    }
  });
});

describe('an ordinary file that is no inventory', () => {
  test.each([
    ['trailing-dot.yaml', 'write "web01.dot.test"'],
    ['devices.csv', 'the column environment is missing; the header has Name (as certname), Status, Tenant'],
    ['ansible.ini', 'this is an INI file, such as an inventory of Ansible'],
  ])('%s is told the cause', (name, cause) => {
    expect(errorsOf(name)).toContain(cause);
  });

  test.each([
    [
      'a table without a certname',
      'i.csv',
      'Device;Site;Role\nweb01;SYD;web',
      'line 1 has Device, Site, Role, and lacks certname, environment',
    ],
    [
      'a Markdown fence',
      'i.yaml',
      `\`\`\`yaml\n${withParams('a: 1')}\`\`\`\n`,
      'i.yaml:1: this is the fence of a Markdown',
    ],
    [
      'a fence under a sentence',
      'i.yaml',
      `Here it is\n\n\`\`\`\n${withParams('a: 1')}\`\`\`\n`,
      'i.yaml:3: this is the fence',
    ],
    ['tabs', 'i.yaml', withParams('a: 1').replaceAll('  ', '\t'), 'i.yaml:2: the line is indented with a tab'],
    [
      'one tab',
      'i.yaml',
      withParams('a: 1').replace('    environment', '\tenvironment'),
      'i.yaml:4: the line is indented with a tab',
    ],
    [
      'a tab after spaces',
      'i.yaml',
      withParams('a: 1').replace('    environment', '  \tenvironment'),
      'i.yaml:4: the line is indented with a tab',
    ],
    ['a no-break space', 'i.yaml', withParams('acl:\n        office:\u00a0allow'), 'params.acl: has a no-break space'],
    ['no space after a colon', 'i.yaml', withParams('{rack:b2}'), 'put a space after the colon'],
    ['a comment in JSON', 'i.json', '// Our nodes\n{\n"nodes": {}\n}', 'i.json:1: neither JSON nor YAML has comments'],
    ['a comment above compact JSON', 'i.json', '// Our nodes\n{"nodes":{}}', 'i.json:1: neither JSON nor YAML has'],
    [
      'a conflict of git',
      'i.yaml',
      'nodes:\n<<<<<<< HEAD\n  a: {}\n=======\n  b: {}\n>>>>>>> x\n',
      'i.yaml:2: this marks a conflict',
    ],
    ['a key of Hiera', 'a.net.yaml', 'classes: [ntp]\nntp::servers: [a]', 'is a key of Hiera, which Puppet ignores'],
    ['a column with a reserved name', 'i.csv', 'name,fqdn,role,env\na,a.net,web,qa', 'name it params.node_name'],
    [
      'a column for a class',
      'i.csv',
      'fqdn,role,env,classes.ntp.server\na.net,web,qa,t1',
      'go into the column classes',
    ],
    ['a list of hosts', 'hosts', 'a.net\nb.net\n', 'hosts:1: this is plain text, and no inventory; write the hosts'],
    ['a manifest', 'site.pp', 'node default {\n  include base\n}\n', 'this is plain text, and no inventory'],
    ['a reply of PuppetDB', 'i.json', '[{"certname": "a.net"}]', 'i.json:1: this is a list, and no inventory; write'],
    ["Ansible's YAML", 'i.yaml', 'all:\n  children:\n    web: {hosts: {a.net: }}', 'this is an inventory of Ansible'],
    ["Ansible's YAML without all", 'i.yaml', 'web:\n  hosts:\n    a.net:\n', 'this is an inventory of Ansible'],
    [
      'a pattern for a node',
      'i.yaml',
      'nodes: {"web*": {role: a, environment: production}}',
      'declare a group with admit',
    ],
  ])('is told the cause: %s', (_, name, text, cause) => {
    expect(errorsOf(name, text)).toContain(cause);
  });

  test('with a pattern as a key is shown a group that is valid', () => {
    const [, groups] = errorsOf('pattern-keys.yaml').match(/outside this one: (.*)/);
    const { declared, errors } = readInventory(scratchFile('i.yaml', groups));
    expect([errors, declared.groups]).toMatchObject([
      [],
      [{ match: { certname: 'web*.*' }, admit: { role: 'roles::web', environment: 'production' } }],
    ]);
  });

  test.each([
    ['^(web|app)\\d+', ['web*', 'app*']],
    ['^db(?:01|02)\\.example\\.net$', ['db01.example.net', 'db02.example.net']],
    ['^web|^app', ['web*', 'app*']],
    ['/^web/', 'web*'],
    ['\\Aweb\\d{1,3}\\.net\\z', 'web*.net'],
    ['^db\\..*', 'db.**'],
    ['*.example.net', '*.example.net'],
  ])('with the key %s is shown a group for those hosts', (key, certname) => {
    const [, groups] = errorsOf('hosts.yaml', `'${key}': {classes: [a]}`).match(/outside this one: (.*)/);
    const { declared, errors } = readInventory(scratchFile('i.yaml', groups));
    expect([errors, declared.groups[0].match.certname]).toEqual([[], certname]);
  });

  test('with a secret in a shared document is not shown it', () => {
    const message = errorsOf('default.yaml', 'parameters: {db_password: hunter2}');
    expect([message.includes('hunter2'), message]).toEqual([false, expect.stringContaining('params: ...')]);
  });

  test.each([
    `parameters: {conf: '{"password":"hunter2"}'}`,
    'parameters: {conf: "user: app\\npassword: hunter2"}',
    'parameters: {args: [--password, hunter2]}',
    'classes: {mysql: {root_password: hunter2}}',
    `classes: {mysql: {conf: '<password>hunter2</password>'}}`,
    `classes: {mysql: {conf: ${'['.repeat(31)}{password: hunter2}${']'.repeat(31)}}}`,
  ])('is not shown the secret in %s by the remedy for a default or a pattern', (document) => {
    const messages = [errorsOf('default.yaml', document), errorsOf('hosts.yaml', `'^web': {${document}}`)];
    expect(messages).toEqual([expect.stringContaining(': ...'), expect.stringContaining(': ...')]);
    expect(messages.join()).not.toContain('hunter2');
  });

  test('with a key that no pattern comes near is not shown a catch-all', () => {
    expect(errorsOf('hosts.yaml', "'^(?!db)': {classes: [a]}")).toContain('"certname": "PATTERN"');
  });
});

describe('values for many hosts that would reach none are refused:', () => {
  const NODES = { 'web.yaml': 'nodes: {a.net: {role: web, environment: production}}' };
  const DEFAULT = 'this is the document that the old ENC gives to hosts without one of their own';
  const NO_NODES = 'defaults: are for the nodes of their own file, and this file has none';

  test.each([
    ['default.yaml', 'classes: [base]', `default.yaml:1: ${DEFAULT}`],
    ['_default.yml', 'classes: [base]', `_default.yml:1: ${DEFAULT}`],
    ['hosts.yaml', 'b.net: {classes: [a]}\nDefault: {classes: [b]}', `hosts.yaml:2: Default: ${DEFAULT}`],
    ['common.yaml', 'classes: [base]', 'common.yaml:1: this would be a host named common'],
    ['hosts.yaml', 'defaults: {classes: [a]}\nb.net: {classes: [b]}', 'this would be a host named defaults'],
    ['defaults.yaml', 'defaults: {environment: production, classes: [base]}', `defaults.yaml:1: ${NO_NODES}`],
    ['defaults.yaml', 'defaults: {classes: [base], params: {dc: syd}}', `defaults.yaml:1: ${NO_NODES}`],
    ['site.yaml', 'stack: site\ndefaults: {params: {dc: syd}}', `site.yaml:2: ${NO_NODES}`],
  ])('%s with %j', (name, text, cause) => {
    const { errors, warnings } = readInventory(scratch({ ...NODES, [name]: text }));
    expect([errors, warnings]).toEqual([[expect.stringContaining(cause)], []]);
  });

  test.each([
    ['an empty list of nodes', 'defaults: {environment: production}\nnodes: {}'],
    ['an anchor in a map of hosts', 'defaults: &all\n  classes: [a]\nb.net:\n  <<: *all'],
  ])('but not defaults as %s has them', (_, text) => {
    expect(readInventory(scratch({ ...NODES, 'more.yaml': text })).errors).toEqual([]);
  });
});

describe('under a heap of 256 MB', () => {
  const lines = (count, line) => Array.from({ length: count }, (_, index) => `${line(index)}\n`).join('');
  const params = (count) => lines(count, (index) => `    p${index}: ${index}`);
  const withDefaults = (given, count, prefix = 'n') =>
    `defaults:\n  role: web\n  environment: production\n  params:\n${given}nodes:\n${lines(count, (index) => `  ${prefix}${index}.net:`)}`;
  const validate = (files) => cli(['validate', scratch(files)], { env: { NODE_OPTIONS: '--max-old-space-size=256' } });

  test.each([
    ['many defaults', { 'i.yaml': withDefaults(params(3000), 10_000) }],
    ['a long default', { 'i.yaml': withDefaults(`    motd: ${'x'.repeat(100_000)}\n`, 10_000) }],
  ])('%s for many nodes are refused, with a pointer to groups', async (_, files) => {
    expect(await validate(files)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/i.yaml:1: defaults: copied to each node.*to a group/),
    });
  });
});

test('a password inside JSON, YAML or INI text is noticed', () => {
  const { errors, warnings } = readInventory(join(CASES, 'secret-in-text.yaml'));
  const said = JSON.stringify([errors, warnings]);
  expect(said).toMatch(/app_config.*app_(?:yaml|ini).*app_(?:yaml|ini)/);
  expect(said).not.toContain('Tr0ub4dor');
});
