import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { dottedKey, secretsAt } from '../../core/redaction/key-values.ts';
import { Redactor } from '../../core/redaction/redactor.ts';
import { printable, shorten } from '../../core/text/display.ts';
import { clearSecretsIn, holdsClearSecret } from '../../core/values/clear-secrets.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';

describe('a clear secret', () => {
  test.each([
    ...['password', 'db_password', 'DB_PASSWD', 'rootPassword', 'mysql::server::root_password', 'passphrase'],
    ...['token', 'vault_token', 'client-secret', 'secret_key', 'private_key', 'privateKey', 'apikey', 'aws_access_key'],
    ...['secretkey', 'vault_secret_id', 'tsig_key', 'erlang_cookie'],
    ...['db_pass', 'bindpw', 'wifi_psk', 'credentials', 'password_hash', 'password2'],
    ...[
      'auth_key',
      'encryption_key',
      'tls_key',
      'shared_key',
      'license_key',
      'requirepass',
      'storepass',
      'snmp_community',
    ],
  ])('is found under the name %s', (name) => {
    expect(clearSecretsIn('hunter2', [name])).toEqual([[name]]);
  });

  test.each([
    ...['password_file', 'token_ttl', 'secret_name', 'password_authentication', 'private_key_path', 'tokenizer'],
    ...['public_key', 'key', 'keyboard', 'bypass', 'compass', 'proxy_pass', 'passive', 'secretary'],
    ...['PasswordAuthentication', 'password_encryption', 'imagePullSecrets', 'existingSecret', 'community'],
  ])('is not found under the name %s', (name) => {
    expect(clearSecretsIn('hunter2', [name])).toEqual([]);
  });

  test.each([
    ['ENC[PKCS7,MIIB+/==]'],
    ['ENC[PKCS7,MII\n  B]'],
    [''],
    ['!!'],
    ['no'],
    ['/etc/app/key'],
    ['puppet:///modules/a/key'],
    ['C:\\keys\\pw.txt'],
    [null],
    [true],
  ])('is not %j', (value) => {
    expect(holdsClearSecret(value, ['password'])).toBe(false);
  });

  test.each([
    ['jdbc:postgresql://h/db?user=u&password=hunter2', true],
    ['host=h password=hunter2', true],
    [['DB_PASSWORD=hunter2'], true],
    [[{ name: 'DB_PASSWORD', value: 'hunter2' }], true],
    ['db://u:hunter2@h/?k=ENC[PKCS7,AAAA]', true],
    ['db://u:ENC[PKCS7,AAAA]@h/?password=ENC[PKCS7,AAAA]', false],
    ['run --password=$PASSWORD --token-file=a token=', false],
    [[{ name: 'DB_HOST', value: 'db' }], false],
    [{ Authorization: 'Bearer hunter2' }, true],
    [{ authorization: 'rbac' }, false],
  ])('in %j, under an ordinary name: %s', (value, isFound) => {
    expect(holdsClearSecret(value, ['app'])).toBe(isFound);
  });

  test('is found wherever it is in a nested value', () => {
    const value = {
      users: [{ name: 'app', password: 1234 }],
      secrets: { smtp: 'a', smtp_host: 'mail' },
      max_tokens: 5,
      dsn: 'postgres://app:hunter2@db/app',
      url: 'https://db:5432/a@b',
      pem: '-----BEGIN RSA PRIVATE KEY-----',
    };
    expect(clearSecretsIn(value, ['app']).map((path) => path.join('.'))).toEqual([
      'app.dsn',
      'app.pem',
      'app.secrets.smtp',
      'app.users.0.password',
    ]);
  });
});

describe('a key to redact', () => {
  const row = {
    params: { password: 'a', 'x.y': 'b', db: { users: [{ password: 'c' }], host: 'h', tls: true } },
    classes: { 'mysql::server': { root_password: 'd' } },
  };

  test.each([
    ['password', 'a'],
    ['params.password', 'a'],
    ['x.y', 'b'],
    ['db', 'c'],
    ['params.db.users[0].password', 'c'],
    ['classes["mysql::server"].root_password', 'd'],
    ['classes.mysql::server.root_password', 'd'],
  ])('may be written as %s', (key, text) => {
    expect(secretsAt(row, dottedKey(key))).toMatchObject([{ text }]);
  });
});

describe('a redactor', () => {
  const of = (...texts) => new Redactor(texts.map((text) => ({ name: 'password', text })));

  test('blanks a secret outside its own name only if it is long', () => {
    const params = { password: '1234', port: 1234, dsn: 'db://u:hunter22@h', list: [{ password: 1234 }] };
    expect(of('hunter22', '1234').editsOf({ certname: 'hunter22', params })).toEqual([
      { path: ['params', 'password'], value: '(redacted value 2)' },
      { path: ['params', 'dsn'], value: 'db://u:(redacted value 1)@h' },
      { path: ['params', 'list'], value: [{ password: '(redacted value 2)' }] },
    ]);
    expect(of('1234').inLines('password: 1234\nport: 1234\npassword: 12345')).toBe(
      'password: (redacted value 1)\nport: 1234\npassword: 12345',
    );
  });

  test('blanks secrets that overlap each other or a blank, each exactly once', () => {
    expect(of('hunter2', 'hunter2-again', 'redacted', '2').inText('password hunter2-again redacted hunter2')).toBe(
      'password (redacted value 2) (redacted value 3) (redacted value 1)',
    );
  });

  test('blanks a secret however a plan or a gate quotes it or cuts it short', () => {
    const secret = fc.string({ unit: 'binary', maxLength: 300 }).map((tail) => `Xq7${tail}Zk9`);
    fc.assert(
      fc.property(secret, (text) => {
        for (const quoted of [text, JSON.stringify(text), yamlValue(text)]) {
          const shown = `was ${shorten(printable(quoted))}, is now 5`;
          expect(of(text).inText(shown)).toMatch(/^was "?\(redacted value 1\)(?:"|\.\.\.)?, is now 5$/);
        }
      }),
    );
  });
});
