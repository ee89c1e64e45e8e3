import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { encodeSet } from '../../core/codec/records.ts';
import { readInventory } from '../../inventory/read.ts';
import { EXAMPLE_INVENTORY, ROOT } from '../../scripts/project.ts';
import { cli, inventory, node, nodes, startClosedEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { describeWith } from '../support/programs.ts';

const SHEETS = join(ROOT, 'test/cases/spreadsheets');
const WEB = node('web01.example.test');

function read(path) {
  const { declared, errors, warnings } = readInventory(path);
  return {
    nodes: encodeSet(declared).nodes,
    errors,
    warnings: warnings.map(({ kind, line, message }) => `${kind} ${line}: ${message}`),
  };
}

describe('a spreadsheet', () => {
  test.each(['h-env.csv', 'h-hostname.csv'])('%s is read under its other headings', (name) => {
    expect(read(join(SHEETS, name))).toEqual({ nodes: [WEB], errors: [], warnings: [] });
  });

  describe('with both fqdn and hostname', () => {
    const sheet = (heading) =>
      scratchFile(
        'i.csv',
        `Hosts,by hostname\n${heading},FQDN,Role,Env\nweb01,web01.example.test,roles::web,production\n`,
      );

    test('has the second refused as an unknown column', () => {
      expect(read(sheet('Hostname')).errors).toEqual([expect.stringContaining('unknown column "Hostname"')]);
    });

    test('takes the first for the certname', () => {
      expect(read(sheet('#Hostname'))).toMatchObject({ nodes: [WEB], errors: [] });
    });
  });

  test.each(['false.csv', 'tabs.txt', 'utf16.csv'])('%s has its cell FALSE read as a Boolean', (name) => {
    expect(read(join(SHEETS, name))).toEqual({
      nodes: [{ ...WEB, params: { site: 'Zürich – Süd', gpu: false } }],
      errors: [],
      warnings: [],
    });
  });

  test('as a workbook is told to be saved as CSV', () => {
    expect(read(join(SHEETS, 'nodes.xlsx')).errors).toEqual([expect.stringContaining('save the sheet as CSV')]);
  });

  test('as .txt is told from notes in a folder', () => {
    const folder = scratch({
      'hosts.txt': 'fqdn\trole\tenv\nweb01.example.test\troles::web\tproduction\n',
      'notes.txt': 'hostname, role and more',
    });
    expect(read(folder)).toEqual({ nodes: [WEB], errors: [], warnings: [expect.stringMatching(/^unread_file/)] });
  });

  test('is not assumed for an inventory that ends in .txt', () => {
    expect(read(scratchFile('i.txt', inventory([WEB]))).nodes).toEqual([WEB]);
  });
});

describe('an ENC document', () => {
  test.each([
    'parameters:\n  x: 1\n  x: 2',
    'classes: [base]\nowner: [x]',
    'parameters:\n  mode: 0644',
    'parameters: {environment: qa, trusted: x}',
  ])('%j is read as Puppet reads it, without a warning', (text) => {
    expect(read(scratchFile('a.net.yaml', text))).toMatchObject({ errors: [], warnings: [] });
  });

  test('that has another name than its file gets a warning', () => {
    expect(read(scratchFile('a.net.yaml', 'classes: [base]\nname: b.net')).warnings).toEqual([
      'spelling 2: is another name than that of the node, "a.net"',
    ]);
  });

  test.each([
    ['clases: [base]\nenvironment: production', 'a.net.yaml:1: clases: Puppet ignores this field'],
    ['classes: [base]\nparams: {a: 1}', 'a.net.yaml:2: params: is a field of an inventory'],
    ['classes: [base]\nenc_variables: true', 'put it into a file of its own in this folder'],
    ['\ufeffclasses: [base]\nenvironment: qa', 'a.net.yaml:1: the file starts with a byte-order mark'],
    ['classes:\n  Ntp: {x: 1}', 'a.net.yaml:2: nodes["a.net"].classes.Ntp: Puppet ignores the parameters'],
    ['role: roles::web\nenvironment: production', 'a.net.yaml:1: role: is a field of an inventory'],
    ['b.net: {role: roles::web, environment: production}', 'a.net.yaml:1: ["b.net"].role: is a field of an inventory'],
    ['b.net: {classes: [a]}\nb.net: {classes: [b]}', 'a.net.yaml:2: ["b.net"]: is listed twice'],
    ['classes:\n  a:\n  :b: {x: 1}', 'a.net.yaml:3: classes.b: Puppet ignores the parameters'],
    [
      `parameters:\n  a0: &a0 x\n${Array.from({ length: 1500 }, (_, n) => `  a${n + 1}: &a${n + 1} [[*a${n}]]\n`).join('')}`,
      'aliases nest it more than 32 levels',
    ],
    ['b.net: {classes: [a]}\nc.net:', 'a.net.yaml:2: ["c.net"]: must be a map'],
    ['b.net: {classes: [a]}\nc.net:\n  parameters:\n    facts: 1', 'a.net.yaml:4: nodes["c.net"].params.facts'],
    [
      'parameters:\n  eol: 2031-04-01',
      'a.net.yaml:2: parameters.eol: Puppet cannot take the date 2031-04-01; put it in quotes',
    ],
  ])('is refused with the place (%#)', (text, error) => {
    expect(read(scratchFile('a.net.yaml', text)).errors).toEqual([expect.stringContaining(error)]);
  });
});

test('the hosts of a map keep their names as typed', () => {
  const { nodes } = read(scratchFile('hosts.yaml', '010: {classes: [a]}\nno: {classes: [a]}'));
  expect(nodes.map(({ certname }) => certname)).toEqual(['010', 'no']);
});

describe('warnings', () => {
  const harmless = nodes(80, { params: { hostname: 'x' } }).map(
    ({ certname, ...fields }) => `  ${certname}: ${JSON.stringify(fields)}`,
  );
  const text = [
    'nodes:',
    ...harmless,
    '  z.net: {role: a, environment: production, params: {a-b: 1, password: Tr0ub4dor}}',
  ].join('\n');

  test('are grouped by kind with the dangerous first, however many harmless ones there are', async () => {
    const lines = (await cli(['validate', scratchFile('i.yaml', text)])).stderr.trimEnd().split('\n');
    expect(lines.slice(0, 2)).toEqual([
      expect.stringMatching(/^warning: .*i.yaml:82: .*looks like a secret/),
      'warning: 80 parameters hide a fact:',
    ]);
    expect(lines.slice(12)).toEqual([
      '  and 70 more; encapi validate --json lists all',
      expect.stringContaining('a-b'),
    ]);
  });

  test('are all given with --json, also beside errors', async () => {
    const file = scratchFile('i.yaml', `${text}\n  bad.net: {role: a}`);
    const { code, stdout } = await cli(['validate', file, '--json']);
    const { valid, errors, warnings } = JSON.parse(stdout);
    expect([code, valid, errors.length, warnings.length]).toEqual([1, false, 1, 82]);
    expect(warnings[0]).toEqual({
      kind: 'clear_secret',
      file,
      line: 82,
      path: ['nodes', 'z.net', 'params', 'password'],
      message: expect.any(String),
    });
  });

  test('are none for the example inventory', () => {
    expect(read(EXAMPLE_INVENTORY).warnings).toEqual([]);
  });

  test('ask about an environment that is one letter from production, or from one that more nodes use', () => {
    expect(read(join(SHEETS, 'typo.csv')).warnings).toEqual([
      expect.stringMatching(/"prodution".*did you mean "production"\?/),
    ]);
    const used = ['staging', 'staging', 'stagnig', 'qa1', 'qa1', 'qa2'].map((environment, index) =>
      node(`n${index}`, { environment }),
    );
    expect(read(scratchFile('i.json', inventory(used))).warnings).toEqual([
      expect.stringMatching(/"stagnig".*did you mean "staging"\?/),
    ]);
  });

  describeWith(['postgres'], 'of an apply', () => {
    test('are all given with --json', async () => {
      const encapi = await startClosedEncapi();
      expect(
        JSON.parse((await encapi.cli('apply', scratchFile('i.yaml', text), '--json')).stdout).warnings,
      ).toHaveLength(82);
    });
  });
});
