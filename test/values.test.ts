import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readAsPsych } from '../core/values/yaml-scalars.ts';
import { jsonValue, sample, TRICKY_STRINGS } from './support/arbitraries.ts';
import { inventory, node, startEncapi } from './support/encapi.ts';
import { describeWith } from './support/programs.ts';
import { asRubyHoldsIt, loadInRuby } from './support/puppet.ts';
import { synthesized, TOFU } from './support/tofu.ts';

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
    const encapi = await startEncapi();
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
    same(final, { classes: ['roles::web', 'ntp'], parameters });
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

  test('agrees with our model of how it reads bare text', async () => {
    const numberLike = fc.string({ unit: fc.constantFrom(...'0123459:,._-+ex'), minLength: 1, maxLength: 7 });
    const bare = [...TRICKY_STRINGS, ...sample(numberLike, 3000)].filter(
      (text) => /^[\w.+:~-][\w.,:+-]*$/.test(text) && !/^-$|:$/.test(text),
    );
    const loaded = await loadInRuby(bare.map((text) => `v: ${text}`));
    const disagreements = bare.filter((text, index) => {
      const [{ value, foreign }, ruby] = [readAsPsych(text), loaded[index]];
      if (ruby.$error) return false;
      if (ruby.v?.$symbol) return foreign !== `the Symbol ${ruby.v.$symbol}`;
      if (ruby.v?.$float !== undefined) return !foreign?.includes('Float') && value !== ruby.v.$float;
      return foreign !== undefined || value !== ruby.v;
    });
    expect(bare.length).toBeGreaterThan(2000);
    expect(disagreements).toEqual([]);
  });
});

describeWith(TOFU, 'tofu', () => {
  test('carries keys and values byte for byte', async () => {
    const encapi = await startEncapi();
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
