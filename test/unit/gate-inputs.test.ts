import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { leadWithCause } from '../../core/gate/compile-errors.ts';
import { factsInDocument, parseFacts, trustedData } from '../../core/gate/facts.ts';
import { Secrets } from '../../core/gate/secrets.ts';
import { catalogInReply, hieraSecretsIn, unclearOwnExports } from '../../core/gate/server-replies.ts';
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
    const { values, trusted, environment } = read([row]);
    expect([plainOf(values), trusted, environment]).toEqual([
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

  test("has Hiera's secrets found in its log", () => {
    const log = `Lookup of 'db'
    Hierarchy entry "nodes"
      Path "/data/a.yaml"
        Found key: "db" value: "plain"
      Path "/data/a.eyaml"
        Found key: "db" value: {
          "user" => "one",
          "keys" => [
            "t\\"wo"
          ]
        }
    Hierarchy entry "common"
      Path "/data/common.yaml"
        Found key: "db" value: "public"`;
    expect(hieraSecretsIn([log])).toEqual(['one', 't"wo']);
  });

  test('has the cause of an error put first', () => {
    const message = `Internal Server Error: org.jruby.exceptions.RuntimeError: (PreformattedError) Evaluation Error: Error while evaluating a Resource Statement, Evaluation Error: Error while evaluating a '=>' expression, no (file: /code/environments/production/site/a.pp, line: 2) on node a.net`;
    expect(leadWithCause(message)).toBe('no (file: site/a.pp, line: 2)');
  });
});

test.each(['', 'a:', 'ab:', 'abc:'])('a secret is hidden in Base64 after %j, and in a URL', (before) => {
  const secret = 'an odd secret/42';
  const secrets = new Secrets([secret], undefined, { classes: [], parameters: {} }, false);
  expect(secrets.redact(`x ${btoa(before + secret)} y`)).toMatch(/^x .{0,8}\[sensitive\].{0,4} y$/);
  expect(secrets.redact(`?k=${encodeURIComponent(secret)}`)).toBe('?k=[sensitive]');
});
