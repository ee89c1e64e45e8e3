import { describe, expect, test } from 'vitest';
import { formatPath } from '../../core/errors/problem.ts';
import { clearSecretsOf, hidingSecrets } from '../../core/model/secrets.ts';
import { newSecrets } from '../../core/plan/new-secrets.ts';
import { SensitiveFields } from '../../core/plan/sensitive.ts';
import { OrderedHash } from '../../core/values/value.ts';
import { storedNode } from '../support/records.ts';

const node = (fields) => storedNode({ certname: 'a', role: 'r', environment: 'e', ...fields });

describe('a write', () => {
  const users = (...passwords) => ({ params: { users: passwords.map((password) => ({ password })) } });

  const conf = (text) => ({ params: { conf: text } });

  test.each([
    ['keeps a secret', users('a1'), users('a1'), []],
    ['moves one within its list', users('a1', 'b2'), users('b2'), []],
    ['adds one beside it', users('a1'), users('a1', 'b2'), ['params.users[1].password']],
    ['copies one to another parameter', users('a1'), { params: { token: 'a1' } }, ['params.token']],
    ['changes the text around one', conf('port=1\npassword=a1'), conf('port=2\npassword=a1'), []],
    ['changes one in a text', conf('port=1\npassword=a1'), conf('port=1\npassword=b2'), ['params.conf']],
    ['stops listing a name', { ...users('a1'), not_secret: ['users'] }, users('a1'), []],
    ['lists another name', {}, { params: { token: 'a1', psk: 'b2' }, not_secret: ['psk'] }, ['params.token']],
    ['has a value that is not known yet', {}, { params: { token: '(known after apply)' } }, []],
    ['has a sensitive value', {}, { params: { seed: [7, true, null], other: 7 } }, ['params.seed[0]']],
    ['has one with an encrypted part', {}, { params: { seed: { user: 'app', key: 'ENC[PKCS7,AAAA]' } } }, []],
  ])('that %s', (_case, before, after, refused) => {
    const problems = newSecrets('node', node(after), [node(before)], new SensitiveFields(['params.seed']));
    expect(problems.map(({ path }) => formatPath(path.slice(2)))).toEqual(refused);
  });
});

describe('a record without its secrets', () => {
  const withoutSecrets = hidingSecrets(new Map());

  test('keeps the order and the other values of a hash', () => {
    const db = (password) =>
      new OrderedHash([
        [443, 1n],
        ['password', password],
        ['host', 'db1'],
      ]);
    expect(withoutSecrets({ params: { db: db('hunter2') } })).toEqual({ params: { db: db('(not shown)') } });
  });

  test('is the record itself if it has none', () => {
    const record = node({ params: { token: 'blue' }, not_secret: ['token'] });
    expect([clearSecretsOf(record), withoutSecrets(record) === record]).toEqual([[], true]);
  });
});
