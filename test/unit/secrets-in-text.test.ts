import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { clearSecretsIn, holdsClearSecret, mayHoldSecret } from '../../core/values/clear-secrets.ts';
import { BEYOND_A_WORD, secretsInText, withSecretsMasked } from '../../core/values/text-secrets.ts';
import { sample } from '../support/arbitraries.ts';

const SEALED = 'ENC[PKCS7,MIIB+/pw=]';

function textsIn(text) {
  return [...secretsInText(text)].map((secret) => secret.text);
}

describe('a secret inside text', () => {
  test.each([
    '{"user":"app","password":"hunter2"}',
    '{\n  "db": {\n    "apiKey" :\n "hunter2"\n  }\n}',
    '{"api key": "hunter2"}',
    '{"passwords": ["hunter2"]}',
    '{"secrets": {"smtp": "hunter2", "smtp_host": "mail"}, "rack": "b2"}',
    '{"env": [{"name": "DB_PASSWORD", "value": "hunter2"}]}',
    '{"args": ["--password", "hunter2"]}',
    '{"dsn": "db:\\/\\/u:hunter2@h"}',
    '{\\"password\\":\\"hunter2\\"}',
    JSON.stringify({ conf: JSON.stringify({ conf: JSON.stringify({ password: 'hunter2' }) }) }),
    JSON.stringify({ conf: 'user: app\npassword: hunter2\nport: 1' }),
    'user: app\npassword: hunter2\n',
    'user: app\r\npassword: hunter2 # the old one\r\n',
    "db:\n  - bindpw: 'hunter2'",
    ':password: hunter2',
    'mysql::server::root_password: hunter2',
    'password: &shared !!str hunter2',
    'password: |\n  hunter2\nuser: app',
    'password:\n  hunter2\nuser: app',
    'tokens:\n- hunter2\nuser: app',
    'credentials:\n  smtp: hunter2\n  user: app\nrack: b2',
    'env:\n  - name: API_TOKEN\n    value: hunter2',
    '{user: app, password: hunter2}',
    `token: %{lookup('a')}\npassword: hunter2`,
    `token: ${SEALED}\npassword: hunter2`,
    '[client]\nuser = app\npassword = hunter2 ; the old one\n',
    'ldap admin password = hunter2',
    'spring.datasource.password=hunter2',
    'export DB_PASS="hunter2"',
    'user=app password=hunter2 port=1',
    'password=hunter2 user=app',
    'Server=db;Pwd=hunter2;User Id=app',
    'https://h/?api_key=hunter2&page=1',
    '//registry.example.net/:_authToken=hunter2',
    "[db]\nsecret_key = '''hunter2'''",
    'db = { password = "hunter2" }',
    "{ :password => 'hunter2' }",
    '{"password"=>"hunter2"}',
    "connect(user: 'app', password: 'hunter2')",
    "class { 'db': password => Sensitive('hunter2') }",
    "$conf['db_password'] = 'hunter2';",
    "define('DB_PASSWORD', 'hunter2');",
    '<db><password>hunter2</password></db>',
    '<wsse:Password Type="text">\n  hunter2\n</wsse:Password>',
    '<password><![CDATA[hunter2]]></password>',
    '<user name="app" password="hunter2"/>',
    '<add key="DbPassword" value="hunter2"/>',
    '<entry key="password">hunter2</entry>',
    '<name>db.password</name>\n<value>hunter2</value>',
    'backup --password hunter2 --verbose',
    "backup --api-key='hunter2'",
    'keytool -storepass hunter2',
    'java -Ddb.password=hunter2 -jar a.jar',
    '-Xmx1g -Djavax.net.ssl.keyStorePassword=hunter2',
    'http://me@example.net:hunter2@proxy:3128',
    'app:hunter2@tcp(db:3306)/app',
    'curl -s -u admin:hunter2 https://h',
    'mysqldump -u root -phunter2 app',
    'a DEC(1)::PKCS7[hunter2]! b',
    '{"Authorization": "Bearer hunter2"}',
    'curl -H "X-Auth-Token: hunter2" https://h',
    "curl -H 'Authorization: Bearer hunter2' https://h",
    'port 6379\nrequirepass hunter2\n',
    'rocommunity hunter2 192.0.2.0/24',
    'machine h login app password hunter2',
    "create role app password 'hunter2';",
    'key "rndc" { secret "hunter2"; };',
  ])('is found in %j', (text) => {
    expect(textsIn(text)).toEqual(['hunter2']);
  });

  test.each([
    ['password: correct horse battery', 'correct horse battery'],
    ['Password: hunter', 'hunter'],
    ['requirepass foobared', 'foobared'],
    ['log in as app with password: Tr0ub4dor-and-3', 'Tr0ub4dor-and-3'],
    ["password: 'it''s'", "it's"],
    ['{"password": 1234}', '1234'],
    ['{"password": "$6$salt$hash"}', '$6$salt$hash'],
    ['{"password": "{x<y"}', '{x<y'],
    ['<password>a&amp;b&#33;</password>', 'a&b!'],
    ['db://u:p%40ss@h', 'p@ss'],
    ['db://u:ab/cd@h/app', 'ab/cd'],
    [`https://ghp_${'a1'.repeat(18)}@example.net/a/b`, `ghp_${'a1'.repeat(18)}`],
    ['a\n-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----\nb', 'AAAA'],
  ])('in %j is %j', (text, secret) => {
    expect(textsIn(text)).toEqual([secret]);
  });

  test.each([
    'password_file: /etc/x',
    'password: /run/secrets/db',
    'PasswordAuthentication no\nPermitEmptyPasswords no\nPermitRootLogin prohibit-password\n',
    'token: %{lookup}',
    `token: "%{lookup('a')}"`,
    'Forgot your password: call us',
    'Forgot your password: 555-0100',
    'Reset your password: https://id2.example.net/reset',
    'Lost your token: help2@example.net',
    'Password: ask the help desk',
    'Password:\n  Ask the help desk.',
    'Password expired\nYour password expires in 7 days. Keep your token secret!',
    'Never share your password "with anyone"',
    `{"password":"${SEALED}"}`,
    `password: ${SEALED}`,
    'password: >\n  ENC[PKCS7,MII\n  B]\n',
    `<password>${SEALED}</password> --token ${SEALED} db://u:${SEALED}@h`,
    JSON.stringify({ conf: JSON.stringify({ password: SEALED }) }),
    '{"password":"","token":null,"secret":false,"max_tokens":500,"passwords":[],"secrets":{}}',
    '{"url":"http://h:8080","mail":"a@b"}',
    '{"required":["password","token"],"type":"password"}',
    '{"name":"password","type":"text"}',
    'password:\nuser: app',
    'password =\nuser = app',
    'password: # none yet',
    'connect(\n  password: nil,\n  token: false,\n)',
    'password: *shared',
    'password: !vault |\n  $ANSIBLE_VAULT;1.1',
    'password: {{ db_password }}',
    'password = <%= @password %>',
    'password: <your password>',
    'password: (redacted value 1)',
    'password: ********',
    'PASSWORD="${DB_PASSWORD}" TOKEN=$(cat /etc/t) SECRET=`cat s` db://u:$PW@h',
    "password = os.environ['DB']\ntoken = fetch()",
    'if password == "x"',
    'read -p "Enter password: " pw; echo "done"',
    'url = "h?password=" + pw + "&a"',
    'secretKeyRef:\n  name: db\n  key: password',
    'volumes:\n- secret:\n    secretName: db\n    optional: true',
    '- name: DB_PASSWORD\n  valueFrom: {}',
    'passwd: files systemd\ngroup: files',
    'password requisite pam_pwquality.so retry=3\npassword include system-auth',
    'password sufficient pam_unix.so sha512 try_first_pass use_authtok',
    '%admin ALL=(ALL) NOPASSWD: /bin/python3\nDefaults passwd_tries=3',
    'ServerTokens Prod',
    'totem {\n  token: 3000\n}',
    'proxy_pass http://app;',
    'cat /etc/passwd > /tmp/a; grep: /etc/passwd: denied',
    'docker login --password-stdin registry2.example.net',
    'psql --no-password db1; ansible-playbook --ask-pass site.yml; mysql --password --host db1',
    'Use --password to give it. Usage: login <user> <password> now',
    '<input type="password" name="password"><label for="password">Password</label>',
    '<password/><token></token>',
    'https://h:8443/users/a@b ssh://git@h:repo/a@main',
    'docker run -u 1000:1000 app; mkdir -pv a; mysql -p app; curl -u admin:$PW https://h',
  ])('is not found in %j', (text) => {
    expect(textsIn(text)).toEqual([]);
  });

  test('is read back whole from JSON at any depth', () => {
    const secret = fc.string({ unit: 'binary' }).map((tail) => `Xq7${tail}`);
    fc.assert(
      fc.property(secret, fc.integer({ min: 0, max: 3 }), (password, depth) => {
        let text = JSON.stringify({ user: 'a"b', password });
        for (let level = 0; level < depth; level++) text = JSON.stringify({ conf: text });
        expect(textsIn(text)).toEqual([password]);
      }),
    );
  });

  test('is found in a long list whose quotes do not pair up', () => {
    expect(textsIn(`tokens: [hunter2${",''''".repeat(200_000)}]`)).toContain('hunter2');
  });

  test.each([
    ['using https://admin:hunter2@h/ now', 'using https://admin:(not shown)@h/ now'],
    ['./enc --password hunter2 --quiet', './enc --password (not shown) --quiet'],
    ['nothing to hide: token_ttl=5', 'nothing to hide: token_ttl=5'],
    [JSON.stringify({ conf: JSON.stringify({ password: 'a"b2' }) }), '(not shown)'],
  ])('is masked in %j', (text, masked) => {
    expect(withSecretsMasked(text)).toBe(masked);
  });

  test('makes its parameter a clear secret', () => {
    expect(clearSecretsIn({ conf: ['{"password":"hunter2"}'] }, ['app'])).toEqual([['app', 'conf', 0]]);
  });

  test('is found after its flag in a list of arguments', () => {
    const args = ['--token', '$TOKEN', '--password', 'hunter2', '--secret', '--user', 'app'];
    expect(clearSecretsIn(args, ['args'])).toEqual([['args', 3]]);
  });

  // A search that starts again at each piece would not end within the time that a test has.
  test.each([
    ...['token=$A ', 'token: ', '"token":{', 'token:\n ', '<token>', '<token ', '--token ', '"\\"', '\\', 'a', ' '],
    ...['a::', 'a://b:', 'ENC[', '-----BEGIN ', "token='' ", 'a token: b ', 'token=<', 'Token: a b, ', 'token={{'],
    ...['--token [', 'token={\\"', 'token=[\\"\n'],
  ])('is found after half a megabyte of %j', (piece) => {
    const text = `${piece.repeat(500_000 / piece.length)}\n.\npassword=hunter2`;
    expect(textsIn(text).at(-1)).toContain('hunter2');
    expect(holdsClearSecret(text, ['app'])).toBe(true);
  });
});

test('a plain word holds no secret', () => {
  const pieces = [
    'password',
    'token',
    'glpat',
    'ghp',
    'mysql',
    'DEC',
    'BEGIN',
    '-',
    '--',
    '.',
    '_',
    '=',
    'x'.repeat(36),
  ];
  const texts = sample(fc.array(fc.constantFrom(...pieces), { maxLength: 5 }), 20_000).map((parts) => parts.join(''));
  const withSecrets = texts.filter((text) => textsIn(text).length > 0);
  expect(withSecrets.length).toBeGreaterThan(20);
  expect(withSecrets.filter((text) => !new RegExp(BEYOND_A_WORD).test(text))).toEqual([]);
});

test('the quick test for secrets passes every value that has one', () => {
  const key = fc.constantFrom('a', 'name', 'value', 'Authorization', 'db_password', 'apiKey', 'PW');
  const scalar = fc.constantFrom('x', 123_456, '--token', 'DB_PWD', 'Bearer abcdefgh', 'a://b:c@d', 'DEC::PKCS7[x]');
  const value = fc.oneof(scalar, fc.array(scalar, { maxLength: 2 }), fc.dictionary(key, scalar, { maxKeys: 2 }));
  const withSecrets = sample(fc.dictionary(key, value, { maxKeys: 1 }), 3000).filter((its) =>
    holdsClearSecret(its, []),
  );
  expect(withSecrets.length).toBeGreaterThan(500);
  expect(withSecrets.filter((its) => !mayHoldSecret(its))).toEqual([]);
});
