import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeNode } from '../../core/codec/records.ts';
import { fromWritten } from '../../core/codec/written.ts';
import { Float, hashOf, RubySymbol } from '../../core/values/value.ts';
import { readYaml } from '../../core/values/yaml-reader.ts';
import { readAsTyped, readKeyAsTyped } from '../../core/values/yaml-scalars.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import { toInventory } from '../../inventory/from-import.ts';
import { importInto } from '../../inventory/merge/into.ts';
import { readInventory } from '../../inventory/read.ts';
import { INVENTORY_WRITERS } from '../../inventory/write.ts';
import { SEED, TRICKY_STRINGS } from '../support/arbitraries.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { declaredClassifier } from '../support/records.ts';

/** What an import yields for these hosts, each written as in an inventory. */
function source(hosts) {
  const nodes = Object.entries(hosts).map(([certname, node]) =>
    decodeNode({
      certname,
      ...fromWritten({ role: 'web', environment: 'production', ...node }),
    }),
  );
  return toInventory({ nodes, notes: [] }, { dropParams: [], shareDefaults: true }).declared;
}

const read = (file) => readFileSync(file, 'utf8');
const recordOf = (file) => join(dirname(file), '.site.yaml.imported');
const bothOf = (file) => [read(file), read(recordOf(file)), readdirSync(dirname(file))];

function run(file, hosts, options = {}) {
  const report = importInto(file, source(hosts), { isUntouched: () => false, ...options });
  return report.map((line) => line.replace(file, 'FILE'));
}

/** The message of an import that has to fail and leave the folder as it was. */
function refusal(file, hosts) {
  const contents = () => readdirSync(dirname(file)).map((name) => [name, read(join(dirname(file), name))]);
  const before = contents();
  let message = 'it did not fail';
  try {
    run(file, hosts);
  } catch (error) {
    message = error.message.replaceAll(file, 'FILE');
  }
  expect(contents()).toEqual(before);
  return message;
}

/** A file into which `hosts` were imported, and which the user then made `text`. */
function imported(hosts, text = undefined) {
  const file = join(scratch(), 'site.yaml');
  run(file, hosts);
  if (text !== undefined) writeFileSync(file, text);
  return file;
}

function edit(file, from, to) {
  expect(read(file)).toContain(from);
  writeFileSync(file, read(file).replace(from, to));
}

/** The lines that `change` takes out of a file and puts in, as one stretch. */
function diffOf(file, change) {
  const before = read(file).split('\n');
  change();
  const after = read(file).split('\n');
  while (before.length > 0 && before[0] === after[0]) for (const lines of [before, after]) lines.shift();
  while (before.length > 0 && before.at(-1) === after.at(-1)) for (const lines of [before, after]) lines.pop();
  return [...before.map((line) => `-${line}`), ...after.map((line) => `+${line}`)];
}

function servedBy(declared) {
  const classify = declaredClassifier(declared);
  const answer = (node) => ({ ...classify(node), verbatim: node.verbatim === true, role: node.role });
  return Object.fromEntries(declared.nodes.map((node) => [node.certname, answer(node)]));
}

function served(file) {
  const { errors, declared } = readInventory(file);
  expect(errors).toEqual([]);
  return servedBy(declared);
}

const host = (rack, more = {}) => ({ params: { ntp: 'one', rack, ...more } });
const THREE = { a: host('r1'), c: host('r2'), e: host('r3') };
const { c: _, ...WITHOUT_C } = THREE;

describe('the first import', () => {
  test.each([
    ['absent', undefined, ''],
    ['empty', '', ''],
    ['only comments', '# Ours\n', '# Ours\n'],
  ])('writes the inventory if the file is %s', (_, text, heading) => {
    const file = join(scratch(text === undefined ? {} : { 'site.yaml': text }), 'site.yaml');
    expect(run(file, THREE)).toEqual(['FILE: 3 nodes added, 0 changed, 0 removed, 0 unchanged.']);
    expect(read(file)).toBe(heading + INVENTORY_WRITERS.yaml(source(THREE)));
    expect(read(recordOf(file))).toMatch(/^# .*\n# .*Commit it/);
    expect(readdirSync(dirname(file))).toEqual(['.site.yaml.imported', 'site.yaml']);
    expect(readInventory(dirname(file))).toMatchObject({ errors: [], warnings: [] });
  });

  test('changes no byte when it is repeated', () => {
    const file = imported(THREE);
    edit(file, 'rack: r1', "rack:   'r1' # ours");
    const before = bothOf(file);
    expect(run(file, THREE)).toEqual(['FILE: 0 nodes added, 0 changed, 0 removed, 3 unchanged.']);
    expect(bothOf(file)).toEqual(before);
  });

  describe('into a file without a record', () => {
    const unrecorded = () =>
      scratchFile('site.yaml', INVENTORY_WRITERS.yaml(source({ ...THREE, a: host('r1', { ours: 1 }) })));

    test('is refused where a value differs', () => {
      expect(refusal(unrecorded(), { ...THREE, e: host('r9') })).toMatch(
        /e: params.rack\n.*not set.*\n.*r3\n.*r9\nThere is no record/,
      );
    });

    test('only adds to what the file has', () => {
      const file = unrecorded();
      expect(run(file, { ...WITHOUT_C, a: host('r1', { theirs: 2 }) })).toEqual([
        'c: kept, though the source does not have it',
        'FILE: 0 nodes added, 1 changed, 0 removed, 2 unchanged.',
      ]);
      expect(served(file).a.parameters).toEqual({ ntp: 'one', ours: 1, rack: 'r1', theirs: 2 });
    });
  });

  test("keeps a verbatim node's own enc_role", () => {
    const withRole = (enc_role) => ({
      nodes: [
        decodeNode({ certname: 'a', role: 'web', environment: 'production', verbatim: true, params: { enc_role } }),
      ],
    });
    const file = join(scratch(), 'site.yaml');
    for (const role of ['one', 'two']) importInto(file, withRole(role), { isUntouched: () => false });
    expect(served(file).a.added.enc_role).toBe('two');
  });
});

describe('role defaults', () => {
  const workers = (params) =>
    Object.fromEntries(
      Array.from({ length: 19 }, (_, index) => [`w${10 + index}`, { verbatim: true, ...host('r1', params) }]),
    );

  test("one host's departure from a default is one line in each file, until it returns", () => {
    const file = imported(workers({ id: 1 }));
    const before = bothOf(file);
    const changed = { ...workers({ id: 1 }), w15: { verbatim: true, ...host('r1', { id: 1, ntp: 'two' }) } };
    const inRecord = diffOf(recordOf(file), () =>
      expect(diffOf(file, () => run(file, changed))).toEqual(['+    params:', '+      ntp: two']),
    );
    expect(inRecord).toEqual(['-      ntp: one', '+      ntp: two']);
    run(file, workers({ id: 1 }));
    expect(bothOf(file)).toEqual(before);
  });

  test('the default changes if all its takers change alike', () => {
    const file = imported(workers({}));
    expect(diffOf(file, () => run(file, workers({ ntp: 'two' })))).toEqual(['-      ntp: one', '+      ntp: two']);
  });

  test('a default that every host loses is removed', () => {
    const file = imported({ a: host('r1'), c: host('r2') });
    expect(run(file, { a: { params: { rack: 'r1' } }, c: { params: { rack: 'r2' } } }).slice(0, 2)).toEqual([
      'web: default_params.ntp is removed, since no node takes it any more',
      'a: removed params.ntp',
    ]);
  });

  test('a node added by hand and an untouched host keep their values', () => {
    const file = imported(THREE);
    edit(file, 'nodes:\n', 'nodes:\n  ours: { role: web, environment: production }\n');
    const options = { isUntouched: (name) => name === 'c' };
    run(file, { a: host('r1', { ntp: 'two' }), e: host('r3', { ntp: 'two' }) }, options);
    run(file, { a: { params: { rack: 'r1' } }, e: host('r3', { ntp: 'two' }) }, options);
    expect(
      Object.entries(served(file))
        .map(([name, { parameters }]) => [name, parameters.ntp])
        .sort(),
    ).toEqual([
      ['a', undefined],
      ['c', 'one'],
      ['e', 'two'],
      ['ours', 'one'],
    ]);
    expect(run(file, WITHOUT_C)).toContain('c: removed, since the import no longer finds it');
  });

  test.each([
    ['loses it', { c: { params: { rack: 'r2' } } }, 'c'],
    ['is new', { n: {} }, 'n'],
    ['comes from another role', { d: {} }, 'd'],
  ])('a default moves down if a host that lacks it %s', (_, change, name) => {
    const first = { ...THREE, d: { role: 'db' } };
    const file = imported(first);
    expect(run(file, { ...first, ...change })).toContain(
      `web: default_params.ntp is moved to the nodes that use it, since the source does not give it to ${name}`,
    );
    expect(served(file)).toEqual(servedBy(source({ ...first, ...change })));
  });

  test("a default added by hand counts as the role's, not as an edit of its nodes", () => {
    const file = imported(THREE);
    edit(file, 'ntp: one', 'ntp: one\n      backup: true');
    expect(run(file, { a: { ...host('r1'), role: 'db' }, e: host('r3'), n: host('r4') })).toEqual([
      'a: removed params.backup',
      'c: removed, since the import no longer finds it',
      'FILE: 1 node added, 1 changed, 1 removed, 1 unchanged.',
    ]);
    expect(served(file).n.parameters).toEqual({ backup: true, ntp: 'one', rack: 'r4' });
  });

  test('a default goes with the last node that takes it', () => {
    const file = imported(THREE);
    const db = { role: 'db', params: { port: 5432 } };
    expect(run(file, { x: db, y: db })).toContain(
      'web: default_params.ntp is removed, since no node takes it any more',
    );
  });

  test('a new role comes with its defaults', () => {
    const file = imported(THREE);
    const db = { role: 'db', params: { port: 5432 } };
    run(file, { x: db, y: db });
    expect(read(file)).toContain('roles:\n  db:\n    default_params:\n      port: 5432\n  web: {}\nnodes:\n  x:');
  });
});

describe('conflicts', () => {
  function inConflict() {
    const file = imported(THREE);
    edit(file, 'rack: r1', 'rack: ours');
    edit(file, 'ntp: one', 'ntp: mine');
    return [file, { ...THREE, a: host('theirs\u001b'), c: host('r2', { ntp: 'two' }), n: host('r4') }];
  }

  test('are all named, with their lines and the three values', () => {
    expect(refusal(...inConflict())).toBe(`FILE has 2 conflicts with the source, so nothing was written
FILE:11: a: params.rack
  last imported: r1
  in the file:   ours
  in the source: "theirs\\u001b"
FILE:5: c: params.ntp
  last imported: one
  in the file:   mine
  in the source: two
Make the two agree and import again, or settle every conflict with --prefer source|file.`);
  });

  test.each([
    ['file', 'ours', 'mine'],
    ['source', 'theirs\u001b', 'two'],
  ])('are settled for good in favour of the %s if it is preferred', (prefer, rack, ntp) => {
    const [file, hosts] = inConflict();
    expect(run(file, hosts, { prefer })[1]).toMatch(new RegExp(`^c: params.ntp: \\w+ the ${prefer}'s \\(${ntp}\\)`));
    run(file, hosts);
    expect(served(file)).toMatchObject({ a: { parameters: { rack, ntp: 'mine' } }, c: { parameters: { ntp } } });
  });

  test('do not come from the same change on both sides, or from changes to different fields', () => {
    const file = imported(THREE);
    edit(file, 'rack: r1', 'rack: r7\n      ours: 1\n    classes: { zsh: {} }');
    run(file, { ...THREE, a: { ...host('r7'), environment: 'staging', classes: { ntp: {} } } });
    expect(served(file).a).toMatchObject({ environment: 'staging', parameters: { rack: 'r7', ours: 1 } });
    expect(read(file)).toContain('classes: { ntp: {}, zsh: {} }\n');
  });

  test('come from a type or an order alone', () => {
    const file = imported({ a: { params: { t: 1, acl: { a: 1, b: 2 } } } });
    edit(file, 't: 1', 't: 2');
    edit(file, 'b: 2', 'b: 3');
    const acl = hashOf(Object.entries({ b: 3, a: 1 }));
    expect(refusal(file, { a: { params: { t: new Float(2), acl } } })).toMatch(/{"b": 3, "a": 1}[\s\S]*!!float 2.0/);
  });

  test('include a host that is gone from the source and was edited', () => {
    const file = imported(THREE);
    edit(file, 'rack: r2', 'rack: ours');
    expect(refusal(file, WITHOUT_C)).toMatch(/FILE:16: c: params.rack\n.*r2\n.*ours\n.*the host is gone/);
    run(file, WITHOUT_C, { prefer: 'file' });
    run(file, WITHOUT_C);
    expect(served(file).c.parameters.rack).toBe('ours');
  });

  test('include a deleted host only once the source changes it', () => {
    const file = imported(THREE, INVENTORY_WRITERS.yaml(source(WITHOUT_C)));
    expect(run(file, THREE)[0]).toBe('1 host that you deleted stayed out: c');
    expect(refusal(file, { ...THREE, c: host('r9') })).toMatch(/the host is deleted\n.*r9[\s\S]*--exclude PATTERN/);
    run(file, { ...THREE, c: host('r9') }, { prefer: 'source' });
    expect(served(file).c.parameters.rack).toBe('r9');
  });

  test('over the role leave no trace of the one that loses', () => {
    const file = imported(THREE);
    writeFileSync(file, INVENTORY_WRITERS.yaml(source({ ...THREE, a: { ...host('r1'), role: 'ours' } })));
    run(file, { ...THREE, a: { ...host('r1'), role: 'theirs' } }, { prefer: 'source' });
    expect(served(file).a.classes).toEqual([['theirs', {}]]);
  });

  describe('over classes', () => {
    function reordered() {
      const file = imported({ a: { classes: ['z', { x: { v: 1 } }, 'm'] } });
      writeFileSync(file, INVENTORY_WRITERS.yaml(source({ a: { classes: ['m', 'z', { x: { v: 2 } }] } })));
      return file;
    }

    test('include two new orders', () => {
      expect(refusal(reordered(), { a: { classes: [{ x: { v: 1 } }, 'z', 'm'] } })).toContain(
        'a: the order of classes',
      );
    });

    test('include a removed class that was edited', () => {
      expect(refusal(reordered(), { a: { classes: ['z', 'm'] } })).toMatch(/a: classes.x\n.*1}\n.*2}\n.*not set/);
    });

    test('do not come from additions to what the user reordered', () => {
      const file = reordered();
      run(file, { a: { classes: ['z', 'new', { x: { v: 1, w: 1 } }, 'm'] } });
      expect(served(file).a.classes).toEqual([
        ['web', {}],
        ['m', {}],
        ['z', {}],
        ['new', {}],
        ['x', { v: 2, w: 1 }],
      ]);
    });
  });
});

describe('the text', () => {
  const A = 'nodes:\n  a:\n    role: web\n    environment: production\n';
  const NEW = (name) => `  ${name}:\n    role: web\n    environment: production\n`;
  const FLOW = '{ role: web, environment: production }';
  const params = (values) => ({ a: { params: values } });

  // Each row has the hosts before and after, and then the file before and after.
  test.each([
    [
      'a trailing comment and a gap',
      params({ x: 1 }),
      params({ x: 'no' }),
      `${A}    params:\n      x:   1 # why\n`,
      `${A}    params:\n      x:   "no" # why\n`,
    ],
    [
      'a value that becomes a map',
      params({ x: 1 }),
      params({ x: { k: 1 } }),
      `${A}    params:\n      x: 1 # why\n`,
      `${A}    params:\n      x: # why\n        k: 1\n`,
    ],
    [
      'a block of text',
      params({ x: 'a\n# b\n', y: 1 }),
      params({ x: 2, y: 1 }),
      `${A}    params:\n      x: | # why\n        a\n        # b\n\n      y: 1\n`,
      `${A}    params:\n      x: 2 # why\n\n      y: 1\n`,
    ],
    [
      'comments inside a value',
      params({ x: ['p', 'q'] }),
      params({ x: ['p', 'r', 's'] }),
      `${A}    params:\n      x:\n      - p # first\n      - q # second\n`,
      `${A}    params:\n      x:\n      - p # first\n      - r # second\n      - s\n`,
    ],
    [
      'an empty params',
      params({}),
      params({ x: 1 }),
      `${A}    params: # none yet\n`,
      `${A}    params: # none yet\n      x: 1\n`,
    ],
    [
      'comments in a params that goes',
      params({ x: 1 }),
      params({}),
      `${A}    params: # why\n      # how\n      x: 1\n`,
      `${A}    # why\n      # how\n`,
    ],
    [
      'a flow map',
      params({ x: 1, y: 2, z: 3 }),
      params({ w: 'a,b', y: 4 }),
      `${A}    params: { x: 1, "y": 2, z: 3 } # why\n`,
      `${A}    params: { w: "a,b", "y": 4 } # why\n`,
    ],
    [
      'a flow map over several lines',
      params({ p: 1, q: 2 }),
      params({ q: 2, r: 3 }),
      `${A}    params: {\n      p: 1, # one\n      q: 2 # two\n      }\n`,
      `${A}    params: {\n      q: 2, # two\n      r: 3,\n      }\n`,
    ],
    ['no nodes', {}, { a: {} }, '---\nstack: ours\nnodes: {}', `---\nstack: ours\n${A.trimEnd()}`],
    ['the last node going', { a: {} }, {}, `${A}# end\n`, 'nodes: {}\n# end\n'],
    [
      'sorted hosts',
      { b: {}, d: {} },
      { a: {}, b: {}, c: {}, d: {} },
      `nodes:\n  # on b\n  B: ${FLOW}\n\n  # on d\n  d: ${FLOW}\n`,
      `${A}  # on b\n  B: ${FLOW}\n${NEW('c')}\n  # on d\n  d: ${FLOW}\n`,
    ],
    [
      'unsorted hosts',
      { b: {}, d: {} },
      { b: {}, c: {}, d: {} },
      `nodes:\n${NEW('d')}${NEW('b')}    # take_from: old\n`,
      `nodes:\n${NEW('d')}${NEW('b')}    # take_from: old\n${NEW('c')}`,
    ],
    [
      'a wide indent',
      { a: {} },
      params({ x: [{ k: 1, l: 2 }] }),
      A.replaceAll('  ', '    '),
      `${A}    params:\n      x:\n        - k: 1\n          l: 2\n`.replaceAll('  ', '    ').replace('- ', '-   '),
    ],
    [
      'sections of either form',
      { a: {} },
      { a: { role: 'db', environment: 'dev' } },
      `environments:\n  production: { description: Live }\nroles:\n  - web # ours\n${A}    take_from: old\n`,
      `environments:\n  dev: {}\n  production: { description: Live }\nroles:\n  - db\n  - web # ours\nnodes:\n  a:\n    role: db\n    environment: dev\n    take_from: old\n`,
    ],
    [
      'no role and no environment',
      { a: {} },
      { a: { role: null, environment: null, verbatim: true } },
      A,
      'nodes:\n  a:\n    role: null\n    verbatim: true\n',
    ],
    [
      'classes as a list',
      { a: { classes: ['z', { x: { v: 1 } }] } },
      { a: { classes: [{ x: { v: 2 } }, 'z', 'm'] } },
      `${A}    classes:\n      - z # shell\n      - x: { v: 1 }\n`,
      `${A}    classes:\n      - x: { v: 2 }\n      - z # shell\n      - m\n`,
    ],
    [
      'classes as a map that gains an order',
      { a: { classes: ['x', 'z'] } },
      { a: { classes: ['z', 'x'] } },
      `${A}    classes:\n      x: # why\n      z: {}\n`,
      `${A}    classes:\n      x: # why\n      z: {}\n    class_order: ["web", "z", "x"]\n`,
    ],
  ])('keeps its form with %s', (_, before, after, text, expected) => {
    for (const lineEnding of ['\n', '\r\n']) {
      const file = imported(before, text.replaceAll('\n', lineEnding));
      run(file, after);
      expect(read(file)).toBe(expected.replaceAll('\n', lineEnding));
    }
  });

  describe('with anchors', () => {
    const SHARING = `${A}    params: &shared\n      ntp: one\n      rack: r1\n${NEW('c')}    params:\n      <<: *shared\n      rack: r2\n      own: 1\n${NEW('e')}    params: *shared\n`;
    const HOSTS = { a: host('r1'), c: host('r2', { own: 1 }), e: host('r1') };

    test.each([
      ['overrides a merged key', { c: host('r2', { own: 1, ntp: 'two' }) }, ['+      ntp: two']],
      ['keeps a merge when another key goes', { c: host('r2') }, ['-      own: 1']],
      ['writes out a merge that loses a key', { c: { params: { rack: 'r2', own: 1 } } }, ['-      <<: *shared']],
      [
        'writes out an alias',
        { e: host('r3') },
        ['-    params: *shared', '+    params:', '+      ntp: one', '+      rack: r3'],
      ],
    ])('%s', (_, change, diff) => {
      const file = imported(HOSTS, SHARING);
      expect(diffOf(file, () => run(file, { ...HOSTS, ...change }))).toEqual(diff);
    });

    test('is not written if a change would reach other nodes', () => {
      const file = imported(HOSTS, SHARING);
      const message = refusal(file, { ...HOSTS, a: host('r9') });
      expect(message).toContain('FILE:18: e: params.rack should be r1, but would be r9');
      expect(message).toContain('FILE:5: the import changes the value of &shared');
      expect(refusal(file, { c: HOSTS.c, e: HOSTS.e })).toContain('FILE:5: the import changes the value of &shared');
    });
  });
});

describe('the files', () => {
  test.each(['utf8', 'utf16le'])('keep a link, the mode and a byte-order mark in %s', (encoding) => {
    const file = imported(THREE);
    const text = `\ufeff${read(file)}`;
    writeFileSync(file, text, encoding);
    chmodSync(file, 0o660);
    const link = join(scratch(), 'link.yaml');
    symlinkSync(file, link);
    run(link, { ...THREE, a: host('r9') });
    expect(readFileSync(file, encoding)).toBe(text.replace('r1', 'r9'));
    expect([lstatSync(link).isSymbolicLink(), statSync(file).mode & 0o777]).toEqual([true, 0o660]);
    expect(read(recordOf(file))).toContain('r9');
  });

  test.each([
    ['site.json', '{"nodes": {}}', 'only into a YAML inventory'],
    ['site.csv', 'certname,role,environment\n', 'only into a YAML inventory'],
    ['web1.example.net.yaml', 'classes: [web]\n', 'it holds ENC documents'],
    ['site.yaml', 'nodes:\n  a: { role: web }\n', 'FILE:2: nodes.a.environment: is required'],
  ])('refuse %s with %j', (name, text, cause) => {
    expect(refusal(scratchFile(name, text), THREE)).toContain(cause);
  });

  test('refuse to be a folder', () => {
    expect(() => run(scratch(), THREE)).toThrow('it is a folder');
  });

  test('need their folder to exist', () => {
    expect(() => run(join(scratch(), 'new/site.yaml'), THREE)).toThrow('make its folder first');
  });

  test.each([
    ['a conflict marker', (text) => text.replace('  c:', '<<<<<<< HEAD\n  c:')],
    ['a missing end', (text) => text.slice(0, text.indexOf('  c:'))],
    ['a wrong type', (text) => text.replace('role: web', 'role: [web]')],
    ['nothing', () => ''],
  ])('refuse a record with %s', (_, damage) => {
    const file = imported(THREE);
    writeFileSync(recordOf(file), damage(read(recordOf(file))));
    expect(refusal(file, THREE)).toMatch(/is damaged.*\n.*\.site\.yaml\.imported.*\nRestore it/);
  });

  test('take thousands of changes to 10,000 hosts', () => {
    const fleet = (shift) =>
      Object.fromEntries(
        Array.from({ length: 10_000 }, (_, index) => [
          `h${index + shift}`,
          host(`r${index % 2 ? index : index + shift}`),
        ]),
      );
    expect(run(imported(fleet(0)), fleet(1000)).at(-1)).toBe(
      'FILE: 1000 nodes added, 4500 changed, 1000 removed, 4500 unchanged.',
    );
  });
});

describe('classes that the user has moved to the role', () => {
  const BOTH = { a: { classes: ['apt', 'ntp'] } };
  const moved = () =>
    imported(BOTH, 'roles: {web: {classes: [apt, ntp]}}\nnodes:\n  a: {role: web, environment: production}\n');

  test.each([
    ['a host loses one', { a: { classes: ['apt'] } }, 'a: classes.ntp: the source has (not set)'],
    ['a host gets another order', { a: { classes: ['ntp', 'apt'] } }, 'a: the order of classes: the source has'],
    ['a new host lacks one', { ...BOTH, b: { classes: ['apt'] } }, 'b: classes.ntp: the source has (not set)'],
  ])('refuse an import in which %s, until the file is preferred', (_, hosts, line) => {
    const file = moved();
    expect(refusal(file, hosts)).toContain(line);
    expect(run(file, hosts, { prefer: 'file' })[0]).toContain("kept the file's");
    expect(run(file, hosts).at(-1)).toContain('0 changed');
  });

  describe('with a parameter that the source changes', () => {
    const withServer = (server) => ({ a: { classes: { ntp: { server } } } });
    const inRole = (server) =>
      imported(
        withServer('old'),
        `roles: {web: {classes: {ntp: {server: ${server}}}}}\nnodes:\n  a: {role: web, environment: production}\n`,
      );

    test('stay there if the role has the new value too', () => {
      const file = inRole('new');
      const text = read(file);
      run(file, withServer('new'));
      expect(read(file)).toBe(text);
    });

    test('leave the new value to the node if the role has the old one', () => {
      const file = inRole('old');
      run(file, withServer('new'));
      expect(readInventory(file).declared.nodes[0].classes).toEqual({ ntp: { server: 'new' } });
    });

    test("show the role's value in a conflict", () => {
      expect(refusal(inRole('mine'), withServer('new'))).toMatch(/in the file: +mine/);
    });
  });

  test('take a new host that has them too', () => {
    expect(run(moved(), { ...BOTH, b: BOTH.a })).toEqual([expect.stringContaining('1 node added')]);
  });
});

describe('any series of imports', () => {
  const scalar = fc.oneof(
    fc.constantFrom(1, 2, null, true, new Float(2), new RubySymbol('s'), 2n ** 60n + 1n),
    fc.constantFrom(...TRICKY_STRINGS),
  );
  const entries = (keys, values) =>
    fc.uniqueArray(fc.tuple(fc.constantFrom(...keys), values), { selector: ([key]) => key, maxLength: 3 });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      scalar,
      fc.array(tie('value'), { maxLength: 3 }),
      entries(['k', '-', 443, '80'], tie('value')).map(hashOf),
    ),
  }));
  const params = entries(['p', 'q', '__proto__'], fc.oneof(fc.constant('shared'), fc.constant('shared'), value)).map(
    hashOf,
  );
  const node = fc
    .record({
      role: fc.constantFrom('web', 'web', 'db', null),
      environment: fc.constantFrom('production', 'testing', null),
      verbatim: fc.boolean(),
      params,
      classes: entries(['web', 'ntp', 'zsh'], params).map((classes) => classes.map(([name, its]) => ({ [name]: its }))),
    })
    .map((fields) => ({ ...fields, verbatim: fields.verbatim || fields.environment === null }));
  const hosts = entries(['a', 'b', 'c', '1'], node).map(Object.fromEntries);
  const check = (property) => fc.assert(property, { seed: SEED, numRuns: 150 });

  const inFlow = (text) => yamlValue(readYaml(text, { bare: readAsTyped, bareKey: readKeyAsTyped })[0], 'inventory');
  const STYLES = {
    written: (text) => text,
    wide: (text) => text.replace(/^(?: {2})+(?:- )?/gm, (indent) => indent.replace(/../g, '$&  ')),
    windows: (text) => text.trimEnd().replaceAll('\n', '\r\n'),
    commented: (text) => text.replace(/^( *).+$/gm, '$1# above\n$& # beside'),
    flow: (text) => `# top\n# middle\n${inFlow(text)}\n# bottom\n`,
  };

  test('gives what a fresh import gives, with the comments between sections in place', () => {
    const style = fc.constantFrom(...Object.keys(STYLES));
    check(
      fc.property(hosts, fc.array(hosts, { minLength: 1, maxLength: 3 }), style, (first, later, name) => {
        const file = imported(first);
        writeFileSync(file, STYLES[name](`# top\n${read(file).replace(/^nodes:/m, '# middle\n$&')}# bottom\n`));
        for (const next of later) {
          run(file, next);
          expect(served(file)).toEqual(servedBy(source(next)));
          expect(read(file)).toMatch(/# top[\s\S]*# middle[\s\S]*# bottom/);
        }
      }),
    );
  });

  test("is settled for good by preferring either side, whatever the user's edits", () => {
    check(
      fc.property(hosts, hosts, hosts, fc.constantFrom('file', 'source'), (first, ours, theirs, prefer) => {
        const verbatim = (all) =>
          Object.fromEntries(Object.entries(all).map(([name, its]) => [name, { ...its, verbatim: true }]));
        const file = imported(verbatim(first), INVENTORY_WRITERS.yaml(source(verbatim(ours))));
        run(file, verbatim(theirs), { prefer });
        const settled = bothOf(file);
        run(file, verbatim(theirs));
        expect(bothOf(file)).toEqual(settled);
      }),
    );
  });
});
