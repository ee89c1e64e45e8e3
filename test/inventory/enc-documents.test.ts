import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readInventory } from '../../inventory/read.ts';
import { ENCAPI_ENC, ROOT } from '../../scripts/project.ts';
import { sample } from '../support/arbitraries.ts';
import { encDocumentText } from '../support/enc-documents.ts';
import { startClosedEncapi, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { compileAll, encOfFile, inspectInRuby } from '../support/puppet.ts';
import { synthesized, TOFU } from '../support/tofu.ts';

const CASES = join(ROOT, 'test/cases/enc');

/** A folder of random documents, and what Ruby reads from each. */
async function randomFolder(count) {
  const texts = sample(encDocumentText, count);
  const inspected = await inspectInRuby(texts);
  const documents = texts.flatMap((text, index) =>
    inspected[index] ? { certname: `n${index}.net`, text, index } : [],
  );
  const expected = Object.fromEntries(documents.map(({ certname, index }) => [certname, inspected[index]]));
  expect(documents.length).toBeGreaterThan(0.9 * count);
  for (const sign of [/\{-?\d+=>/, /\d\.0\b/, /\d{19}/, /=>:\w/, /(?:true|false|nil)=>/, /"testing"/]) {
    expect(inspected.join()).toMatch(sign);
  }
  return {
    folder: scratch(Object.fromEntries(documents.map(({ certname, text }) => [`${certname}.yaml`, text]))),
    expected,
  };
}

/** The answers are those that a compiler with default settings gets. */
async function expectServed(encapi, expected) {
  const certnames = Object.keys(expected);
  const answers = [];
  for (const certname of certnames) answers.push((await encapi.lookUp(certname)).text);
  const inspected = await inspectInRuby(answers);
  expect(Object.fromEntries(certnames.map((certname, index) => [certname, inspected[index]]))).toEqual(expected);
}

async function applied(encapi, path) {
  const result = await encapi.cli('apply', path);
  expect(result.code, result.stderr).toBe(0);
  return result;
}

describeWith(['postgres', 'ruby'], 'with random ENC documents applied', () => {
  const encapi = setUpOnce(async () => {
    const { folder, expected } = await randomFolder(600);
    const started = await startClosedEncapi();
    await applied(started, folder);
    return { ...started, folder, expected };
  });

  test('Ruby reads from encapi what it reads from each document', async () => {
    await expectServed(encapi, encapi.expected);
  });

  test('a second apply changes nothing', async () => {
    expect((await applied(encapi, encapi.folder)).stdout).toContain('no changes');
  });

  test('the gate is open', async () => {
    expect((await encapi.cli('gate', '--inventory', encapi.folder)).stdout).toContain('GATE OPEN');
  });

  test('every stored row is valid', async () => {
    expect((await encapi.cli('validate', '--stored')).stdout).toContain('Every stored row is valid');
  });

  test.each(['yaml', 'json'])('an export as %s holds all that Ruby reads', async (format) => {
    const exported = scratchFile(`export.${format}`, (await encapi.cli('export', '--format', format)).stdout);
    expect((await applied(encapi, exported)).stdout).toContain('no changes');
    const other = await startClosedEncapi();
    await applied(other, exported);
    await expectServed(other, encapi.expected);
  });

  test('a revert of their deletion brings back all that Ruby reads', async () => {
    await encapi.cli('apply', scratchFile('none.yaml', 'nodes: {}'), '--allow-mass-change');
    expect(await encapi.certnames()).toEqual([]);
    await encapi.client.revert(2);
    await expectServed(encapi, encapi.expected);
  });
});

describeWith([...TOFU, 'ruby'], 'Ruby reads from encapi what it reads from a random ENC document', () => {
  test('through tofu', async () => {
    const { folder, expected } = await randomFolder(200);
    const encapi = await startClosedEncapi();
    const stack = await synthesized(encapi, folder);
    await stack.apply();
    await expectServed(encapi, expected);
    await stack.expectEmptyPlan();
  });
});

const PUPPET_CODE = {
  'manifests/site.pp': `
    $shown = [$acl, $ports, $reboot_ok, $timeout, $mode, $limit, $tier, $rack, $site]
    notify { 'variables': message => $shown }
    if $ports { notify { "https is \${ports[443]}": } }
    if $site { notify { "site \${site.upcase} ü": } }`,
  'modules/roles/manifests/web.pp':
    'class roles::web ($port = 80, $camelCase = 1, $_under = 1) { notify { "web ${port}": } }',
  'modules/clock/manifests/init.pp': 'class clock ($server = "pool") { notify { "clock ${server}": } }',
  ...Object.fromEntries(
    ['base/manifests/init.pp', 'web/manifests/init.pp', 'web/manifests/globals.pp'].map((path) => [
      `modules/${path}`,
      readFileSync(join(CASES, 'modules', path), 'utf8'),
    ]),
  ),
};

/**
 * What Puppet compiles from each `[certname, file]`, and from encapi once that has been applied. For encapi it runs
 * under `LC_ALL=C`, as on a compiler without a locale, where it cannot read a file that is not ASCII.
 */
async function catalogs(encapi, files, environments) {
  const compiled = (encOf, LC_ALL) =>
    compileAll(
      files.map(([certname, file]) => ({ certname, enc: encOf(file) })),
      PUPPET_CODE,
      { environments, env: { ...encapi.env, LC_ALL } },
    );
  const [ofFiles, ofEncapi] = await Promise.all([compiled(encOfFile, 'C.UTF-8'), compiled(() => ENCAPI_ENC, 'C')]);
  return ofFiles.map((fromFile, index) => ({ fromFile, fromEncapi: ofEncapi[index] }));
}

describeWith(['postgres', 'puppet', 'ruby', 'curl'], 'real Puppet', () => {
  test('compiles the same catalogs from shared documents as from the groups that their refusals show', async () => {
    const documents = {
      'listed.example.test': '{classes: ["web::globals"]}',
      '^time\\d+': '{classes: {"web::globals": {}, clock: {server: t1}}, parameters: {rack: b2}}',
      '*.example.test': '{classes: ["web::globals"], parameters: {site: syd}}',
      default:
        '{classes: ["web::globals", web, base], environment: staging, parameters: {acl: {z: no, a: 1}, limit: 2.0, mode: 022}}',
    };
    const hostMap = Object.entries(documents).map(([name, document]) => `'${name}': ${document}\n`);
    const { errors } = readInventory(scratchFile('hosts.yaml', hostMap.join('')));
    const encapi = await startEncapi();
    const fileOf = (name) => scratchFile('listed.example.test.yaml', documents[name]);
    await applied(encapi, fileOf('listed.example.test'));
    for (const error of errors) await applied(encapi, scratchFile('i.yaml', error.match(/outside this one: (.*)/)[1]));
    const files = [
      ['listed.example.test', fileOf('listed.example.test')],
      ['time1.example.test', fileOf('^time\\d+')],
      ['other.example.test', fileOf('*.example.test')],
      ['unknown.example.org', fileOf('default')],
    ];
    for (const { fromFile, fromEncapi } of await catalogs(encapi, files, ['staging'])) {
      expect([fromFile.error, fromEncapi]).toEqual([undefined, fromFile]);
    }
    const inspected = await inspectInRuby(files.map(([, file]) => readFileSync(file, 'utf8')));
    await expectServed(encapi, Object.fromEntries(files.map(([certname], index) => [certname, inspected[index]])));
  });

  describe('given the cases in test/cases/enc', () => {
    const cases = setUpOnce(async () => {
      const encapi = await startEncapi();
      await applied(encapi, CASES);
      const ofHostMap = readFileSync(join(CASES, 'host-map.yaml'), 'utf8').replace(/^.*\n/, '');
      const files = [
        ...readdirSync(CASES)
          .filter((name) => name.endsWith('.test.yaml'))
          .map((name) => [name.replace('.yaml', ''), join(CASES, name)]),
        ['web01.example.test', scratchFile('web01.yaml', ofHostMap)],
      ];
      const compiled = await catalogs(encapi, files, ['testing', 'staging']);
      return { files, compiled, certnames: await encapi.certnames() };
    });

    test('gets a node for each document', () => {
      expect(cases.certnames).toEqual(cases.files.map(([certname]) => certname));
    });

    test('compiles each to the same catalog from its file and from encapi', () => {
      const { files, compiled } = cases;
      for (const [index, { fromFile, fromEncapi }] of compiled.entries()) {
        expect(fromFile.error, files[index][0]).toBeUndefined();
        expect(fromEncapi, files[index][0]).toEqual(fromFile);
      }
    });

    const of = (name) =>
      cases.compiled[cases.files.findIndex(([certname]) => certname === `${name}.example.test`)].fromEncapi;

    test('gets the values that each is about', () => {
      for (const [name, text] of [
        ['acl', '{"office"=>"allow", "everyone"=>"deny"}'],
        ['ports', 'Notify[https is https]'],
        ['flags', 'false, 30.0, 420, 1000, "web"'],
        ['order', '"3"'],
        ['clock', 'Notify[clock time.example.test]'],
        ['uni', 'Notify[site ZÜRICH ☃ ü]'],
      ]) {
        expect(of(name).resources.join('\n')).toContain(text);
      }
    });

    test('gets the environment that each names', () => {
      expect(['qa', 'env-only', 'named'].map((name) => of(name).environment)).toEqual([
        'testing',
        'staging',
        'agents_choice',
      ]);
    });
  });

  test('and encapi accept the same names and shapes, but for those that encapi cannot keep', async () => {
    const ACCEPTED = 'accepted by both';
    const REFUSED = 'refused by both';
    const NOT_KEPT = 'refused by encapi alone';
    const parameter = (entry) => `parameters:\n  ${entry}`;
    const documents = {
      [ACCEPTED]: [
        ...['[Roles::Web]', '[roles::Web, BASE]', '[base, Base]', '[base, base]', '[]', '{}', '~', 'false'].map(
          (its) => `classes: ${its}`,
        ),
        ...['{base: }', '{base: ""}', '{base: []}', '{base: false}', '\n- :base', '\n  :base:'].map(
          (its) => `classes: ${its}`,
        ),
        ...['port: 1', 'port: ~', ':port: 1', 'camelCase: 2', '_under: 2', 'stage: main'].map(
          (its) => `classes:\n  roles::web:\n    ${its}`,
        ),
        'classes: {roles::web: {port: 1}, Roles::Web: }',
        ...['Feat_1', '"2024"', ':production', 'false', '~'].map((name) => `environment: ${name}`),
        ...[
          'trusted',
          'Trusted',
          'Facts',
          'environment',
          'settings',
          'caller_module_name',
          'a-b.c',
          'x::y',
          '"::x"',
          '-1',
          '1.5',
          'true',
          ':rack',
        ].map((name) => parameter(`${name}: production`)),
        'parameters: false',
        'classes: [base]\n:classes: [roles::web]',
        'classes: [base]\nunknown: 1\nname: other',
        '{}',
      ],
      [REFUSED]: [
        ...[
          '["::base"]',
          '["base "]',
          '[roles/web]',
          '[a-b]',
          '[_a]',
          '[1a]',
          '[""]',
          '[~]',
          '[[base]]',
          '[{base: {}}]',
          'base',
          '""',
        ].map((its) => `classes: ${its}`),
        ...[
          '{base: true}',
          '{base: x}',
          '{roles::web: [port]}',
          '{roles::web: {Port: 1}}',
          '{roles::web: {a-b: 1}}',
        ].map((its) => `classes: ${its}`),
        'classes: {roles::web: {port: 1}, Roles::Web: {port: 2}}',
        ...['feat-x', '2024', 'true', '[production]'].map((name) => `environment: ${name}`),
        ...['facts', 'server_facts', 'name', 'title', 'module_name', '1', '"01"', '"a\\n1"'].map((name) =>
          parameter(`${name}: x`),
        ),
        ...['trusted: false', 'trusted: ~', 'a: 1\n  :a: 2', 'a: 2031-04-01', 'a: [:b]'].map(parameter),
        'parameters: []',
        'classes: [base]\n1: x',
      ],
      [NOT_KEPT]: [
        'environment: ""',
        'classes: {Roles::Web: {port: 1}}',
        'classes:\n  :roles::web: {port: 1}',
        ...['"": x', 'a: "\\0"', 'a: {[b]: c}', 'a: {<<: 1}', 'a: !binary /w=='].map(parameter),
      ],
    };
    const certnames = {
      [ACCEPTED]: ['a_b', '_a', '123', 'a+b', 'a@b', 'a:b', 'a=b', 'a~b', 'a,b'],
      [REFUSED]: ['é'],
      [NOT_KEPT]: ['ca', '-a', 'a b', 'a*'],
    };
    const rows = [ACCEPTED, REFUSED, NOT_KEPT].flatMap((verdict, group) => [
      ...documents[verdict].map((text, index) => ({ verdict, text, certname: `n${group}-${index}.net` })),
      ...certnames[verdict].map((certname) => ({ verdict, text: 'classes: [base]', certname })),
    ]);
    const fileOf = ({ certname, text }) => [`${certname}.yaml`, `${text}\n`];
    const files = rows.map((row) => [row.certname, scratchFile('document', fileOf(row)[1])]);
    const isValid = rows.map((row) => readInventory(scratchFile(...fileOf(row))).errors.length === 0);
    const encapi = await startEncapi();
    await applied(encapi, scratch(Object.fromEntries(rows.filter((_, index) => isValid[index]).map(fileOf))));

    const compiled = await catalogs(encapi, files, ['Feat_1', '2024', 'feat-x']);
    const verdicts = compiled.map(({ fromFile }, index) => {
      if (isValid[index]) return fromFile.error ?? ACCEPTED;
      return fromFile.error ? REFUSED : NOT_KEPT;
    });
    expect(rows.map((row, index) => ({ ...row, verdict: verdicts[index] }))).toEqual(rows);
    for (const [index, { fromFile, fromEncapi }] of compiled.entries()) {
      if (isValid[index]) expect(fromEncapi, rows[index].text).toEqual(fromFile);
    }
  });
});
