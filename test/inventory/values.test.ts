import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readAsEveryPsych, VersionDependent } from '../../core/values/yaml-psych-versions.ts';
import { AS_RUBY, readYaml } from '../../core/values/yaml-reader.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import { jsonValue, sample, TRICKY_STRINGS } from '../support/arbitraries.ts';
import { inventory, node, startClosedEncapi, startEncapi } from '../support/encapi.ts';
import { describeWith } from '../support/programs.ts';
import { asRubyHoldsIt, inspectInRuby, loadInRuby } from '../support/puppet.ts';
import { synthesized, TOFU } from '../support/tofu.ts';

const VALUES = [
  ...TRICKY_STRINGS,
  1e6,
  1e21,
  1e23,
  1e-7,
  5e-324,
  Number.MAX_VALUE,
  2 ** 53,
  ...sample(jsonValue, 1500),
];

describeWith(['postgres', 'ruby'], "Ruby's YAML loader", () => {
  test('reads any JSON value as it went in, in every form', async () => {
    const encapi = await startClosedEncapi();
    const values = Object.fromEntries(VALUES.map((value, index) => [`v${index}`, value]));
    const keys = Object.fromEntries(TRICKY_STRINGS.filter((key) => !/^(\d*|<<)$/.test(key)).map((key) => [key, key]));
    const params = { ...values, ...keys };
    await encapi.seed([node('a.example.net', { params, classes: { ntp: values } })]);

    const paths = [
      '/cblr/svc/op/puppet/hostname/a.example.net',
      '/api/v1/nodes/a.example.net/enc',
      '/api/v1/nodes/a.example.net/enc?class_params=true',
    ];
    const [wire, final, finalMap] = await loadInRuby(
      await Promise.all(paths.map(async (path) => (await encapi.get(path)).text)),
    );

    const classes = { 'roles::web': {}, ntp: values };
    const parameters = { ...params, enc_role: ['roles::web', 'ntp'], enc_env: 'production' };
    // As JSON text with sorted entries, because a key such as `constructor` confuses deep equality.
    const entries = (map) => Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
    const same = (actual, expected) => {
      expect(actual.environment).toBe('production');
      expect(entries(actual.parameters)).toEqual(entries(asRubyHoldsIt(expected.parameters)));
      expect(actual.classes).toEqual(asRubyHoldsIt(expected.classes));
    };
    same(wire, { classes, parameters: params });
    same(final, { classes, parameters });
    same(finalMap, { classes, parameters });
  });

  test('keeps a key << that psql stored', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.example.net')]);
    await encapi.sql(`update nodes set params = '{"m": {"<<": {"x": 1}}}'`);
    await expect.poll(async () => (await encapi.lookUp('a.example.net')).text).toContain('<<');
    const [document] = await loadInRuby([(await encapi.lookUp('a.example.net')).text]);
    expect(document.parameters.m).toEqual({ '<<': { x: 1 } });
  });

  /** Reads each document with encapi's reader and writes it again. Ruby has to find no difference, or refuse it too. */
  async function disagreements(documents) {
    const rewritten = documents.map((text) => {
      try {
        return yamlValue(readYaml(text, AS_RUBY)[0], 'ruby');
      } catch {
        return '[';
      }
    });
    const [expected, actual] = await Promise.all([inspectInRuby(documents), inspectInRuby(rewritten)]);
    expect(expected.filter(Boolean).length).toBeGreaterThan(documents.length / 2);
    return documents.flatMap((text, index) =>
      expected[index] === actual[index] ? [] : { text, ruby: expected[index], encapi: actual[index] },
    );
  }

  test('reads bare text as encapi does', async () => {
    const numberLike = fc.string({ unit: fc.constantFrom(...'0123459:,._-+exb'), minLength: 1, maxLength: 8 });
    const bare = [...TRICKY_STRINGS, ':"a b"', ":'a'b", '1__2:30', ...sample(numberLike, 20_000)].filter(
      (text) => /^[\w.+:~-][\w.,:+"' -]*$/.test(text) && !/^-$|^- |:$/.test(text),
    );
    expect(bare.length).toBeGreaterThan(15_000);
    const agreed = bare.filter((text) => !(readAsEveryPsych(text) instanceof VersionDependent));
    expect(await disagreements(agreed.map((text) => `parameters:\n  v: ${text}`))).toEqual([]);
  });

  test('reads the syntax that YAML parsers differ on as encapi does', async () => {
    const blockScalars = ['|', '|-', '|+', '>', '>-', '>+', '|2'].flatMap((style) =>
      ['x', 'x\n', 'x\n\n', 'x\n   ', 'x\n    ', 'x\n     ', 'x\n    y', 'x\n\n     y\n', 'x\r\n    y', 'x\n# c'].map(
        (body) => `  v: ${style}\n    ${body}`,
      ),
    );
    const entries = [
      ...blockScalars,
      '  v: [\n  a,\n  b\n]\n  w: {\n    x: 1\n  }',
      '  v: \'x\n\n\'\n  w: "a\nb"',
      '  u: |\n    text\n  v: [1, "a,\tb"]\n  w: a\tb\t# c',
      '  v: "a\\\n\n  \n    b\\\\\n\n    c"',
      '  v: "x"#comment\n  w: [x]#comment',
      '  v: {b: 1, a: 2, b: 3}\n  w: 1\n  v: 2',
      '  a: &a {y: 1, x: 1}\n  v: {x: 2, <<: *a, z: 3, y: 4}',
      '  a: &a {y: 1, x: 1}\n  b: &b {z: 2, y: 2}\n  v: {"<<": [*a, *b]}\n  w: {!!str <<: *a}',
      '  k: &k 443\n  v: {*k : a, "443": b, 443.0: c, ~: d, no: e, &j j: *j}',
      '  v: [!!int "1", !!float 1, !!float 1e3, !!str 1, ! 1, !other "1", !!binary aGk=, !<tag:yaml.org,2002:str> 2]',
      '  v: !other {b: 1, a: 2}\n  w: !!seq [1]',
      '  v: a\n    b\n\n    c',
      '  v: 1\n---\nparameters: {v: 2}',
      '  v: 2031-04-01',
      '  v: [::1]',
      '  v: !ruby/object:Object {}',
      '  v: !!set {a}',
      '  v: *missing',
    ];
    expect(await disagreements(entries.map((text) => `parameters:\n${text}`))).toEqual([]);
  });

  test('reads from the Cobbler route what a parser without escapes reads, wherever YAML allows that', async () => {
    const encapi = await startEncapi();
    const texts = [
      `it's "prod"`,
      `--name='a' --home="b"`,
      "C:\\Bob's",
      'a\tb',
      `"a"`,
      "'a'",
      'a: b #c',
      'Zürich',
      ' a ',
    ];
    const beyondYaml = [`"it's"`, `it's: "x"`, 'a\nb'];
    const params = Object.fromEntries([...texts, ...beyondYaml].map((text, index) => [`v${index}`, text]));
    await encapi.seed([node('a.net', { params })]);
    const { text } = await encapi.get('/cblr/svc/op/puppet/hostname/a.net');
    expect((await loadInRuby([text]))[0].parameters).toEqual(params);
    // As encapic: what follows the colon, without one pair of quotes.
    const read = (_, index) => text.match(new RegExp(`^ +v${index}: (.*)$`, 'm'))[1].replace(/^(["'])(.*)\1$/, '$2');
    expect(texts.map(read)).toEqual(texts);
  });

  test('gets only ASCII in the final form, also for long keys and the defaults of a role', async () => {
    const encapi = await startEncapi();
    const long = '😀'.repeat(127);
    const params = { site: 'Zürich ☃ 😀', [long]: { [long]: `é"` } };
    await encapi.seed([node('a.net', { params, classes: { ntp: { site: 'é' } } })], {
      roles: [{ name: 'roles::web', default_params: { city: 'Köln' } }],
    });
    expect((await encapi.get('/cblr/svc/op/puppet/hostname/a.net')).text).toContain('Köln');
    for (const search of ['', '?class_params=true']) {
      const { text } = await encapi.lookUp('a.net', search);
      expect(text).toMatch(/^[ -~\n]*$/);
      expect((await loadInRuby([text]))[0].parameters).toMatchObject({ ...params, city: 'Köln' });
    }
  });
});

describeWith(TOFU, 'tofu', () => {
  test('carries keys and values byte for byte', async () => {
    const encapi = await startClosedEncapi();
    const keys = Object.fromEntries(
      TRICKY_STRINGS.filter((key) => !/^(\d*|<<|constructor|__proto__)$/.test(key)).map((key) => [key, key]),
    );
    const params = {
      ...keys,
      é: 1,
      token_like: -1.888154589708815e289,
      sysctl: { 'vm.maxMapCount': 1 },
      all: VALUES.slice(0, 400),
    };
    const stack = await synthesized(encapi, inventory([node('a.example.net', { params })]));
    await stack.apply();
    expect((await encapi.client.nodes.get('a.example.net')).params).toEqual(params);
    await stack.expectEmptyPlan();
  });
});
