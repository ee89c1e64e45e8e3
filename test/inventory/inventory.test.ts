import { readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { encodeSet } from '../../core/codec/records.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { readInventory } from '../../inventory/read.ts';
import { EXAMPLE_INVENTORY, ROOT } from '../../scripts/project.ts';
import { jsonValue, sample } from '../support/arbitraries.ts';
import { cli, node, startClosedEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

/** Messages come without the name of the scratch folder. */
function read(files, path = Object.keys(files).length === 1 ? Object.keys(files)[0] : '') {
  const folder = scratch(files);
  const { declared, errors, warnings } = readInventory(join(folder, path));
  const relative = (messages) => messages.map((message) => message.replaceAll(`${folder}/`, ''));
  return { ...encodeSet(declared), errors: relative(errors), warnings: relative(warnings.map(({ text }) => text)) };
}

function withParams(params) {
  return `nodes:\n  a.example.net:\n    role: roles::web\n    environment: production\n    params:\n${params.map((line) => `      ${line}\n`).join('')}`;
}

describe('a YAML inventory', () => {
  describe('with values that YAML readers differ on', () => {
    const typed = {
      mode: '0640',
      on: 'y',
      mac: '52:54:00:12:34:56',
      time: '12:30',
    };
    const lines = Object.entries(typed).map(([key, text]) => `${key}: ${text}`);
    const result = setUpOnce(() =>
      read({
        'i.yaml': withParams([
          ...lines,
          'ports: 80,443',
          'eol: 2031-04-01',
          'n: -1.5',
          't: true',
          'nil:',
          's: !!str 1',
        ]),
      }),
    );

    test('keeps what was typed', () => {
      expect(result.nodes[0].params).toEqual({
        ...typed,
        ports: '80,443',
        eol: '2031-04-01',
        n: -1.5,
        t: true,
        nil: null,
        s: '1',
      });
    });

    test('has nothing to say about them', () => {
      expect([...result.errors, ...result.warnings]).toEqual([]);
    });
  });

  test('gives every error with its file and line', () => {
    const text = `environments: [production, feature-x]
nodes:
  a.example.net:
    role: roles::web
    environment: prodution
    parms: {}
    params:
      facts: 1
  b.example.net: {role: roles::web}
  a.example.net: {role: roles::web, environment: production}
  A.Example.net: {role: roles::web, environment: production}
  c.example.net: {role: roles::web, environment: 2024}
`;
    expect(read({ 'i.yaml': text }).errors).toEqual([
      expect.stringMatching(/^i.yaml:1: .*"feature-x" is not a valid environment name/),
      expect.stringMatching(/^i.yaml:5: .*did you mean "production"\?/),
      expect.stringMatching(/^i.yaml:6: .*unknown field; did you mean "params"\?/),
      expect.stringMatching(/^i.yaml:8: .*Puppet reserves \$facts/),
      'i.yaml:9: nodes["b.example.net"].environment: is required',
      'i.yaml:10: nodes["a.example.net"]: is listed twice',
      'i.yaml:11: nodes["A.Example.net"]: is listed twice, first at i.yaml:3',
      'i.yaml:12: nodes["c.example.net"].environment: must be text; write it as "2024"',
    ]);
  });

  describe('with an anchor and a certname in upper case', () => {
    const text =
      'nodes:\n  a.net: &web {role: roles::web, environment: production}\n  B.net:\n    environment: testing\n    <<: *web\n';

    test('merges the anchor', () => {
      expect(read({ 'i.yaml': text }).nodes).toEqual([node('a.net'), node('b.net', { environment: 'testing' })]);
    });

    test('warns that the certname is read in lower case', () => {
      expect(read({ 'i.yaml': text }).warnings).toEqual([
        expect.stringContaining('i.yaml:3: nodes["B.net"]: read as b.net'),
      ]);
    });
  });

  const bomb = Array.from(
    { length: 12 },
    (_, level) => `l${level + 1}: &l${level + 1} [${Array(9).fill(`*l${level}`)}]`,
  );
  test.each([
    ['nothing', '# only a comment\n', 'the file is empty'],
    ['no nodes', 'roles: [a]\n', 'it declares no nodes'],
    ['two documents', 'nodes: {}\n---\nnodes: {}\n', 'it holds 2 YAML documents'],
    ['a tab', 'nodes:\n\ta: 1\n', 'i.yaml:2:'],
    ['a pasted space', withParams(['a:\u00a0b', 'c: 1']), 'line 6 has a no-break space'],
    ['an unknown tag', withParams(['a: !vault x']), 'params.a: the tag "!vault"'],
    ['Latin-1', Buffer.from('nodes: {} # é', 'latin1'), 'save it as UTF-8'],
    ['an alias bomb', withParams(['l0: &l0 x', ...bomb]), 'aliases unfold into more than'],
    ['endless nesting', withParams([`a: ${'['.repeat(100_000)}`]), 'nesting'],
  ])('of %s is refused with the cause', (_name, content, cause) => {
    expect(read({ 'i.yaml': content }).errors).toEqual([expect.stringContaining(cause)]);
  });

  test('past the size limit is refused unread', () => {
    const file = scratchFile('i.yaml', '');
    truncateSync(file, LIMITS.inventoryBytes + 1);
    expect(readInventory(file).errors).toEqual([expect.stringContaining('the limit is 67108864')]);
  });
});

describe('a JSON inventory', () => {
  const entry = (params) => `"a.net": {"role": "roles::web", "environment": "production", "params": ${params}}`;

  test('reads any value as JSON.parse does', () => {
    const values = sample(jsonValue, 500);
    const { nodes, errors } = read({
      'i.json': `\ufeff{\r\n\t"nodes": {${entry(JSON.stringify({ values }, null, '\t'))}}}`,
    });
    expect(errors).toEqual([]);
    expect(JSON.stringify(nodes[0].params.values)).toBe(JSON.stringify(values));
  });

  test('refuses a bare word', () => {
    expect(read({ 'i.json': `{"nodes": {${entry('{"n": NaN}')}}}` }).errors).toEqual([
      expect.stringContaining('"NaN" is not JSON'),
    ]);
  });

  test('reports the faults that JSON.parse would hide', () => {
    expect(
      read({ 'i.json': `{"nodes": {\n${entry('{"n": 0.1234567890123456789}')},\n${entry('{}')}}}` }).errors,
    ).toEqual([
      expect.stringMatching(/^i.json:2: .*cannot be kept exactly/),
      expect.stringMatching(/^i.json:3: .*is listed twice/),
    ]);
  });
});

describe('a folder', () => {
  test('joins inventories, CSV and per-node ENC documents', () => {
    const { nodes, roles, errors, warnings } = read({
      'roles.yml': 'roles: {roles::web: {default_params: {port: 80}}}',
      'dc1/more.JSON': { roles: ['roles::web'], nodes: { 'a.net': { role: 'roles::web', environment: 'production' } } },
      'dc1/rows.tsv': 'certname\trole\tenvironment\nb.net\troles::web\tproduction\n',
      'hosts/c.net.yaml':
        '---\nclasses:\n  roles::web:\n  ntp: {iburst: true}\nparameters: {enc_env: testing, rack: b2}\n',
      'README.md': 'x',
      '.git/config': 'x',
      'd.net.yaml.bak': 'x',
    });
    expect(errors).toEqual([]);
    expect(roles).toEqual([{ name: 'roles::web', default_params: { port: 80 } }]);
    expect(nodes).toEqual([
      node('a.net'),
      node('b.net'),
      node('c.net', {
        environment: 'testing',
        verbatim: true,
        no_environment: true,
        enc_variables: false,
        params: { enc_env: 'testing', rack: 'b2' },
        classes: { ntp: { iburst: true } },
      }),
    ]);
    expect(warnings).toEqual([expect.stringContaining('d.net.yaml.bak: not read')]);
  });

  test('has each fault reported with its file and line', () => {
    const { errors } = read({
      'a.net.yaml': 'classes: [roles::web]\nparameters:\n  title: x\n',
      'all.csv': 'certname,role,environment\na.net,roles::web,production\n',
      'b.net.yaml': 'classes: base\n',
    });
    expect(errors).toEqual([
      expect.stringMatching(/^a.net.yaml:3: .*reserves \$title/),
      'all.csv:2: nodes["a.net"]: is listed twice, first at a.net.yaml:1',
      'b.net.yaml:1: classes: must be a list of names, or a map of names to parameters',
    ]);
  });
});

describe('a CSV inventory', () => {
  const clean =
    'certname,role,environment,params.mode,params.ports\na.net,roles::web,production,0640,"80,443"\nb.net,roles::web,production,,\n';
  const semicolons = clean.replace(/,(?!443)/g, ';').replaceAll('"', '');

  test.each([
    ['clean', clean],
    ['with a byte-order mark, CRLF and semicolons', `\ufeff${semicolons.replaceAll('\n', '\r\n')}`],
    ['with tabs', semicolons.replaceAll(';', '\t')],
    [
      'under a title, with empty rows',
      `sep=;\nHosts "2026; by certname\n;;;;\n${semicolons.replaceAll('\n', '\n;;;;\n\n')}`,
    ],
    [
      'with capitals and spaces in the header',
      clean.replace(/^.*/, (header) => header.toUpperCase().replaceAll(',', ' , ')),
    ],
    ['with an empty column on each side', clean.replace(/^(.+)$/gm, ',$1,')],
    ['with its header again, and a remark', `${clean}# retired below\n${clean.split('\n')[0]}\n`],
  ])('%s is read like any other', (_name, text) => {
    expect(read({ 'i.csv': text })).toMatchObject({
      errors: [],
      nodes: [node('a.net', { params: { mode: '0640', ports: '80,443' } }), expect.toSatisfy((b) => !b.params)],
    });
  });

  test.each([
    ['host,role\n', 'no header row'],
    [
      clean.replace('production', 'Production'),
      'i.csv:2: nodes["a.net"].environment: "Production" differs only in letter case',
    ],
    ['certname,role,enviroment\n', 'i.csv:1: unknown column "enviroment"; did you mean "environment"?'],
    ['certname,role,environment,rack\n', 'name it params.rack'],
    [clean.replace('"80,443"', '80,443'), 'i.csv:2: cell 6 is under no heading'],
    [clean.replace('443"', '443'), 'a quote is opened and never closed'],
    [
      `${clean.replace('80,443', '80\n443')}a.net,roles::web,production\n`,
      'i.csv:5: nodes["a.net"]: is listed twice, first on line 2',
    ],
    [`${clean}c.net,,production\n`, 'i.csv:4: nodes["c.net"].role: is required'],
  ])('that is ambiguous or wrong names the cause (%#)', (text, cause) => {
    expect(read({ 'i.csv': text }).errors.join('\n')).toContain(cause);
  });
});

test('a damaged inventory gets messages with its name, never a crash', () => {
  const originals = [EXAMPLE_INVENTORY, join(ROOT, 'examples/nodes.csv')].map((path) => [
    path.slice(path.lastIndexOf('.')),
    readFileSync(path, 'utf8'),
  ]);
  const insertion = fc.constantFrom(
    ...'[]{}:,"\'\n\t-&*!#|>?\0',
    '',
    ' ',
    ': 1',
    ': [',
    'null',
    '<<: ',
    '__proto__',
    '\n- ',
    '\n---\n',
  );
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(40), insertion), { minLength: 1, maxLength: 4 });
  let refused = 0;
  for (const [[ending, original], changes] of sample(fc.tuple(fc.constantFrom(...originals), edits), 1500)) {
    const text = changes.reduce(
      (so, [at, length, put]) => so.slice(0, at % so.length) + put + so.slice((at % so.length) + length),
      original,
    );
    const { errors } = read({ [`i${ending}`]: text });
    expect(
      errors.filter((error) => !error.startsWith(`i${ending}`)),
      text,
    ).toEqual([]);
    refused += Math.sign(errors.length);
  }
  expect(refused).toBeGreaterThan(1000);
});

test('encapi validate needs no server', async () => {
  expect(await cli(['validate', EXAMPLE_INVENTORY])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('9 nodes in 5 roles'),
  });
  expect(await cli(['validate', scratchFile('i.yaml', withParams(['facts: 1']))])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('i.yaml:6:'),
  });
});

describeWith(['postgres'], 'encapi export', () => {
  test.each(['yaml', 'json'])('as %s changes nothing when it is applied again', async (format) => {
    const encapi = await startClosedEncapi();
    const params = Object.fromEntries(sample(jsonValue, 400).map((value, index) => [`v${index}`, value]));
    const sections = {
      roles: [{ name: 'roles::web', description: 'yes', default_params: params }],
      environments: [{ name: 'production', description: '1' }, { name: 'testing' }],
    };
    await encapi.seed([node('a.net', { params, classes: { ntp: {}, apt: params } }), node('123')], sections, 'k8s');
    await encapi.client.setEnvironment('a.net', { environment: 'testing' });
    for (const flags of [[], ['--stack', 'k8s']]) {
      const { stdout } = await encapi.cli('export', '--format', format, ...flags);
      expect(await encapi.cli('apply', scratchFile(`i.${format}`, stdout))).toMatchObject({
        stderr: expect.stringMatching(/^warning: 9 values look like secrets.*\n(?: {2}.*\n)+$/),
        stdout: expect.stringContaining('Stack k8s: no changes'),
      });
    }
  });
});
