import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { leadWithCause, withoutReceivedValues } from '../../core/gate/compile-errors.ts';
import { disturbedForServers, inEveryOtherOrder } from '../../core/gate/fact-order.ts';
import { factsInDocument, parseFacts, trustedData } from '../../core/gate/facts.ts';
import { hieraSecretsIn } from '../../core/gate/hiera-log.ts';
import { Secrets, withParts } from '../../core/gate/secrets.ts';
import { catalogInReply, queryCountIn, unclearOwnExports } from '../../core/gate/server-replies.ts';
import { exactJson, parseExactJson } from '../../core/values/exact-json.ts';
import { plainOf } from '../../core/values/value.ts';
import { holds } from '../support/arbitraries.ts';

describe('exact JSON', () => {
  test('keeps types, digits and the order of keys', () => {
    const text = '{"b":[1.0,1,-0.5,9223372036854775807],"443":"1: \\"2\\":","80":{"":null,"__proto__":true}}';
    expect(exactJson(parseExactJson(text))).toBe(text);
  });

  test('reads what JSON.parse reads', () => {
    holds(fc.json(), (text) => {
      expect(JSON.parse(exactJson(parseExactJson(text)))).toEqual(JSON.parse(text));
    });
  });

  test.each(['{1: 2}', '[01]', '[1.]', '[-]', '"a', '[1e]'])('refuses %s', (text) => {
    expect(() => parseExactJson(text)).toThrow();
  });
});

describe('facts', () => {
  const read = (document) => factsInDocument('a.example.net', parseFacts(JSON.stringify(document), 'json'));

  test("are read from a reply of PuppetDB's facts endpoint", () => {
    const row = { certname: 'a.example.net', environment: 'staging', name: 'os', value: { family: 'Debian' } };
    const { values, trusted, lastEnvironment } = read([row]);
    expect([plainOf(values), trusted, lastEnvironment]).toEqual([
      { clientcert: 'a.example.net', os: row.value },
      undefined,
      'staging',
    ]);
  });

  test.each([
    [[{ certname: 'b', facts: { a: 1 } }], 'they are those of b'],
    [[], 'there are none'],
    [['a'], 'neither a map of facts nor a reply'],
    [{ trusted: {} }, 'there are none'],
  ])('in %j are refused', (document, message) => {
    expect(() => read(document)).toThrow(message);
  });

  test("are read from Puppet's YAML below a comment", () => {
    const text = '# saved\n--- !ruby/object:Puppet::Node::Facts\nname: a\nvalues: {n: 1}\n';
    expect(plainOf(factsInDocument('a', parseFacts(text, 'yaml')).values)).toEqual({ clientcert: 'a', n: 1 });
  });

  test('give the trusted data that a certname implies', () => {
    expect(plainOf(trustedData('a', {}))).toMatchObject({ certname: 'a', hostname: 'a', domain: null, extensions: {} });
  });
});

describe('the order of facts', () => {
  const withKeys = (keys) => Object.fromEntries([...keys].map((key) => [key, 1]));
  const values = { a: withKeys('xyz'), b: [withKeys('xy')], c: withKeys('vwxyz') };

  test('is varied in every way for the hashes that a compile has gone through', () => {
    const others = inEveryOtherOrder({ values }, new Set(['["a"]', '["b",0]'])).map((its) => exactJson(its.values));
    expect(new Set([exactJson(values), ...others]).size).toBe(12);
    expect(others.map((its) => JSON.parse(its))).toEqual(Array(11).fill(values));
    expect(inEveryOtherOrder({ values }, new Set(['["c"]']))).toBeUndefined();
  });

  test("is left alone for a server that keeps the agent's", () => {
    expect(disturbedForServers({ values })).toBeUndefined();
    expect(Object.keys(plainOf(disturbedForServers({ values, hasLostOrder: true }).values).b[0])).toEqual(['y', 'x']);
  });
});

describe("a Puppet Server's reply", () => {
  const catalogOf = (...resources) => catalogInReply(parseExactJson(JSON.stringify({ catalog: { resources } })));

  test('has its sensitive values found', () => {
    const { secrets, resources } = catalogOf(
      { type: 'File', title: 'a', parameters: { content: 'one', mode: '0600' }, sensitive_parameters: ['content'] },
      { type: 'Notify', title: 'b', parameters: { message: [{ __ptype: 'Sensitive', __pvalue: 'two' }] } },
      { type: 'Concat_file', title: 'c', parameters: { show_diff: false } },
      { type: 'Concat_fragment', title: 'd', parameters: { target: 'c', content: 'three' } },
    );
    expect(secrets).toEqual(['one', 'two', 'three']);
    expect(resources.map(({ sensitive }) => sensitive)).toEqual([['content'], ['message'], [], ['content']]);
  });

  test.each([
    [[], [], []],
    [[5, 2], [5, 2], []],
    [[3, 0], [5, 2], ['File']],
    [[4, 1], [4, 1], ['File']],
  ])('that collected %j and then %j leaves %j of two own exports unclear', (before, after, unclear) => {
    const catalog = catalogOf(...['a', 'b'].map((title) => ({ type: 'File', title, exported: true })));
    const logs = (counts) => counts.map((count) => `Collected ${count} File resources in 0.01 seconds`);
    expect(unclearOwnExports(catalog, logs(before), logs(after))).toEqual(unclear);
  });

  test('has a count of queries only if the profiler is on', () => {
    const experimental = {
      'puppetdb-metrics': [
        { metric: 'query', count: 2 },
        { metric: 'resource_search', count: 9 },
      ],
      'function-metrics': [
        { function: 'query_nodes', count: 1 },
        { function: 'join', count: 9 },
      ],
    };
    expect(queryCountIn({ status: { experimental } })).toBe(3);
    expect(queryCountIn({ status: {} })).toBeUndefined();
  });

  test.each([
    "expects a match for Pattern[/^x/], got 'canary'",
    "The string 'can\\'ary' cannot be converted to Integer",
    'invalid value for Float(): "canary"',
  ])('has the value taken out of the error %s', (message) => {
    expect(withoutReceivedValues(message)).not.toMatch(/can.*ary/);
  });

  test('has the cause of an error put first', () => {
    const message = `Internal Server Error: org.jruby.exceptions.RuntimeError: (PreformattedError) Evaluation Error: Error while evaluating a Resource Statement, Evaluation Error: Error while evaluating a '=>' expression, no (file: /code/environments/production/site/a.pp, line: 2) on node a.net`;
    expect(leadWithCause(message)).toBe('no (file: site/a.pp, line: 2)');
  });
});

describe("what Hiera has found, by a server's log", () => {
  const FILES = {
    '/plain.yaml': 'db: "%{facts.a}"',
    '/mixed.yaml': 'db: {user: one, keys: ["ENC[PKCS7,MIIB]"]}',
    '/secrets.yaml': 'db: text',
  };
  const secretsIn = (place, value = '"text"', key = 'db') => {
    const log = `Lookup of '${key}'\n    Hierarchy entry "nodes"\n${place}\n        Found key: "${key}" value: ${value}`;
    return hieraSecretsIn([log], (path) => FILES[path]);
  };

  test('is no secret if it comes from a file without encrypted values', () => {
    expect(secretsIn('      Path "/plain.yaml"')).toEqual([]);
  });

  test('is a secret if a file with encrypted values does not have it in clear', () => {
    const value = '{\n          "user" => "one",\n          "keys" => [\n            "t\\"wo"\n          ]\n        }';
    expect(secretsIn('      Path "/mixed.yaml"', value)).toEqual(['t"wo']);
  });

  test.each([
    ['a file that cannot be read', '      Path "/gone.yaml"'],
    ['a file that is named like a secret', '      Path "/secrets.yaml"'],
    ['a URI', '      URI "store://a"'],
    ['a backend without a location', ''],
  ])('is a secret if it comes from %s', (_, place) => {
    expect(secretsIn(place)).toEqual(['text']);
  });

  test('is no secret if it is an option for lookups', () => {
    expect(secretsIn('', '"deep"', 'lookup_options')).toEqual([]);
  });
});

test.each(['', 'a:', 'ab:', 'abc:'])('a secret is hidden in Base64 after %j, and in a URL', (before) => {
  const secret = 'an odd secret/42';
  const secrets = new Secrets([secret], undefined, { classes: [], parameters: {} }, false);
  expect(secrets.redact(`x ${btoa(before + secret)} y`)).toMatch(/^x .{0,8}\[sensitive\].{0,4} y$/);
  expect(secrets.redact(`?k=${encodeURIComponent(secret)}`)).toBe('?k=[sensitive]');
});

test.each([
  ['service:Falcon7781', ['service', 'Falcon7781']],
  ['[client]\n  secret = AQBxk1fA==', ['[client]', 'client', 'secret = AQBxk1fA==', 'AQBxk1fA']],
  ['mongodb://app:letmein@db.example.net/app', ['letmein']],
  ['{"password":"letmein"}', ['letmein']],
])('the parts of the secret %j are %j', (secret, parts) => {
  expect(new Set(withParts([secret], '{"server":"DB.example.net"}'))).toEqual(new Set([secret, ...parts]));
});
