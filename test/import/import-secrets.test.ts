import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readInventory } from '../../inventory/read.ts';
import { INVENTORY_WRITERS } from '../../inventory/write.ts';
import { encOfDocuments } from '../support/cutover.ts';
import { cli } from '../support/encapi.ts';
import { eyamlKeys, hieraWith } from '../support/eyaml.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { compileAll, encOfFile, moduleFiles, notices } from '../support/puppet.ts';

const SECRET = 'Canary7x';
const SEALED = /^ENC\[PKCS7,[\w+/=]+\]$/;

const read = (file) => readFileSync(file, 'utf8');
const recordOf = (file) => join(dirname(file), '.site.yaml.imported');
const newFile = () => join(scratch(), 'site.yaml');

/** Imports hosts that have these parameters from an ENC executable. */
function importHosts(hosts, ...options) {
  const documents = Object.entries(hosts).map(([host, parameters]) => [
    host,
    JSON.stringify({ classes: ['web'], environment: 'production', parameters }),
  ]);
  const enc = encOfDocuments(Object.fromEntries(documents));
  return cli(['import', 'enc', '--command', enc.command, '--hosts', enc.hosts, ...options]);
}

async function importInto(file, hosts, ...options) {
  const result = await importHosts(hosts, '--into', file, ...options);
  expect(result.code, result.stderr).toBe(0);
  return result;
}

function declaredIn(file) {
  const { declared, errors } = readInventory(file);
  expect(errors).toEqual([]);
  return declared;
}

function paramsIn(file, certname = 'a.net') {
  return declaredIn(file).nodes.find((node) => node.certname === certname).params;
}

describeWith(['ruby'], 'an import without a key', () => {
  const HOSTS = { 'a.net': { db: { password: SECRET } }, 'b.net': { rack: 'b2' } };

  test('says where the secrets are, and gives the three remedies', async () => {
    const { stderr } = await importHosts(HOSTS);
    expect(stderr).toMatch(/params.db.password looks like a secret in clear text.*a.net/s);
    expect(stderr).toMatch(/--eyaml-public-key.*encapi::unseal.*not_secret.*ENCAPI_REQUIRE_READ_TOKEN/s);
    expect(stderr).not.toContain(SECRET);
  });

  describe('after the user has encrypted a secret', () => {
    async function edited() {
      const file = newFile();
      await importInto(file, HOSTS);
      writeFileSync(file, read(file).replace(SECRET, 'ENC[PKCS7,AAAA]'));
      return file;
    }

    test('has left it in neither file', async () => {
      const file = await edited();
      expect(read(file) + read(recordOf(file))).not.toContain(SECRET);
    });

    test('keeps the edit, and speaks of no secret', async () => {
      const file = await edited();
      expect((await importInto(file, HOSTS)).stderr).not.toContain('secret');
      expect(paramsIn(file).db.password).toBe('ENC[PKCS7,AAAA]');
    });

    test('reports a conflict if the source changes it', async () => {
      const { stderr } = await importHosts({ 'a.net': { db: { password: `${SECRET}2` } } }, '--into', await edited());
      expect(stderr).toContain('1 conflict');
      expect(stderr).not.toContain(SECRET);
    });
  });

  test('merges the change of a clear secret', async () => {
    const file = newFile();
    await importInto(file, HOSTS);
    await importInto(file, { 'a.net': { db: { password: 'the-new-one' } } });
    expect(paramsIn(file).db.password).toBe('the-new-one');
  });
});

describeWith(['ruby', 'eyaml', 'openssl', 'puppet'], 'an import with an eyaml key', () => {
  const made = setUpOnce(async () => {
    const keys = await eyamlKeys();
    const { pkcs7_private_key: privateKey, pkcs7_public_key: publicKey } = keys.options;
    const pair = ['--pkcs7-private-key', privateKey, '--pkcs7-public-key', publicKey];
    // eyaml ends its output with a line break unless it has one, so a dot marks the end of the value.
    const decrypt = async (text) => {
      const output = await succeed('eyaml', ['decrypt', '--string', `${text}.`, ...pair], {
        env: { LC_ALL: 'C.UTF-8' },
      });
      return output.slice(0, output.lastIndexOf('.'));
    };
    return { keys, privateKey, decrypt, option: ['--eyaml-public-key', publicKey] };
  });

  describe('of awkward secrets', () => {
    const TEXTS = ['pä$$ %{a} "😀" \\', 'line\n', 'a\r\n\r\n', 'return\r', ' ', 'a ENC[ b', 'x'.repeat(5000)];
    const imported = setUpOnce(async () => {
      const mixed = `db://u:${SECRET}@h/?key=${await made.keys.encrypt('inner')}\n`;
      const params = { secrets: TEXTS, mixed, conf: `{"password":"${SECRET}"}`, db: { host: 'h', password: SECRET } };
      const result = await importHosts({ 'a.net': params }, ...made.option);
      const file = scratchFile('i.yaml', result.stdout);
      return { ...result, file, params: paramsIn(file) };
    });

    test('writes none in clear text', () => {
      expect(imported.output).not.toContain(SECRET);
      expect(readInventory(imported.file).warnings).toEqual([]);
    });

    test('leaves the other values of a hash as they are', () => {
      expect(imported.params.db).toEqual({ host: 'h', password: expect.stringMatching(SEALED) });
    });

    test('says that manifests need encapi::unseal', () => {
      expect(imported.stderr).toMatch(/params.db.password is encrypted.*encapi::unseal/s);
    });

    test('lets eyaml decrypt each', async () => {
      const blocks = imported.params.secrets.map((text) => text.trimEnd());
      expect(await Promise.all(blocks.map(made.decrypt))).toEqual(TEXTS);
    });

    test('lets encapi::unseal give back each', async () => {
      const { secrets, mixed } = imported.params;
      const enc = encOfFile(scratchFile('enc.yaml', { parameters: { values: [...secrets, mixed] } }));
      const [catalog] = await compileAll([{ certname: 'a.net', enc }], {
        ...moduleFiles(),
        'hiera.yaml': hieraWith(made.keys),
        'manifests/site.pp': '$values.each |$value| { notify { sha256(encapi::unseal($value).unwrap): } }',
      });
      const expected = [...TEXTS, `db://u:${SECRET}@h/?key=inner`];
      expect(notices(catalog)).toEqual(expected.map((text) => createHash('sha256').update(text).digest('hex')));
    });

    test('writes what survives CSV', () => {
      const sheet = scratchFile('i.csv', INVENTORY_WRITERS.csv(declaredIn(imported.file)));
      expect(paramsIn(sheet)).toEqual(imported.params);
    });
  });

  test('encrypts a class parameter', async () => {
    const enc = encOfDocuments({ 'a.net': `classes: {mysql: {root_password: ${SECRET}}}` });
    const { stdout } = await cli(['import', 'enc', '--command', enc.command, '--hosts', enc.hosts, ...made.option]);
    const [{ classes }] = declaredIn(scratchFile('i.yaml', stdout)).nodes;
    expect(await made.decrypt(classes.mysql.root_password)).toBe(SECRET);
  });

  test('refuses a secret that is not text, since it would come back as text', async () => {
    const result = await importHosts({ 'a.net': { password: 771234 } }, ...made.option);
    expect(result).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(/not text.*password.*a.net/s) });
    expect(result.stderr).not.toContain('771234');
  });

  test.each([
    ['a private key', () => made.privateKey, 'public_key.pkcs7.pem'],
    ['a missing file', () => join(scratch(), 'none.pem'), 'no such file'],
  ])('refuses %s as the key', async (_, path, message) => {
    const result = await importHosts({ 'a.net': {} }, '--eyaml-public-key', path());
    expect(result).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
  });

  describe('of a secret that many hosts share', () => {
    const many = (token, count = 6) =>
      Object.fromEntries(Array.from({ length: count }, (_, index) => [`h${index}.example.net`, { token }]));

    async function grouped() {
      const file = newFile();
      await importInto(file, many(SECRET), '--groups', ...made.option);
      return file;
    }

    test('gives it once, in a group, also to a later host', async () => {
      const file = await grouped();
      await importInto(file, many(SECRET, 7), ...made.option);
      expect(read(file).match(/ENC\[/g)).toHaveLength(1);
      expect(await made.decrypt(declaredIn(file).groups[0].params.token)).toBe(SECRET);
    });

    test('changes it in the group', async () => {
      const file = await grouped();
      await importInto(file, many('the-new-one'), ...made.option);
      expect(read(file).match(/ENC\[/g)).toHaveLength(1);
      expect(await made.decrypt(declaredIn(file).groups[0].params.token)).toBe('the-new-one');
    });

    test('encrypts it in a group that an earlier import wrote in clear text', async () => {
      const file = newFile();
      await importInto(file, many(SECRET), '--groups');
      await importInto(file, many(SECRET), ...made.option);
      expect(read(file)).not.toContain(SECRET);
      expect(declaredIn(file).groups[0].params.token).toMatch(SEALED);
    });
  });

  describe('and names that only look like secrets', () => {
    const HOSTS = { 'a.net': { token: 'ring', password: SECRET }, 'b.net': { token: 7 } };
    const fileWith = (text) => join(scratch({ 'site.yaml': text }), 'site.yaml');
    const EXPECTED = { token: 'ring', password: expect.stringMatching(SEALED) };

    test('prints an inventory that lists them', async () => {
      const { stdout } = await importHosts(HOSTS, '--not-secret', 'token', ...made.option);
      const file = scratchFile('i.yaml', stdout);
      expect([readInventory(file).notSecret, paramsIn(file)]).toEqual([['token'], EXPECTED]);
    });

    test('needs them only for the first import into a file', async () => {
      const file = newFile();
      await importInto(file, HOSTS, '--not-secret', 'token', ...made.option);
      await importInto(file, { ...HOSTS, 'c.net': { token: 'bus' } }, ...made.option);
      expect([paramsIn(file), paramsIn(file, 'c.net')]).toEqual([EXPECTED, { token: 'bus' }]);
    });

    test("adds them to the file's own list", async () => {
      const file = fileWith('not_secret: [token] # a kind of network\nnodes: {}\n');
      await importInto(file, HOSTS, '--not-secret', 'psk', ...made.option);
      expect([read(file).split('\n')[0], paramsIn(file)]).toEqual([
        'not_secret: [token, "psk"] # a kind of network',
        EXPECTED,
      ]);
    });

    test('takes the list of a node, as an export has it, only for that node', async () => {
      const fields = 'role: web, environment: production, verbatim: true, enc_variables: false';
      const file = fileWith(`nodes:\n  a.net: {${fields}, params: {token: ring}, not_secret: [token]}\n`);
      await importInto(file, { 'a.net': { token: 'ring' }, 'b.net': { token: SECRET } }, ...made.option);
      expect([paramsIn(file).token, paramsIn(file, 'b.net').token]).toEqual(['ring', expect.stringMatching(SEALED)]);
    });
  });

  describe('into an inventory', () => {
    const HOSTS = { 'a.net': { password: SECRET, token: 'line\n' }, 'b.net': { password: `${SECRET}b` } };

    async function imported() {
      const file = newFile();
      await importInto(file, HOSTS, ...made.option);
      return file;
    }

    test('changes neither file if the source is unchanged', async () => {
      const file = await imported();
      const before = [read(file), read(recordOf(file))];
      await importInto(file, HOSTS, ...made.option);
      expect([read(file), read(recordOf(file))]).toEqual(before);
    });

    test('keeps the value of a host that was excluded for a while', async () => {
      const file = await imported();
      const before = read(file);
      await importInto(file, HOSTS, '--exclude', 'b.net', ...made.option);
      await importInto(file, HOSTS, ...made.option);
      expect(read(file)).toBe(before);
    });

    test('encrypts only a changed secret again', async () => {
      const file = await imported();
      const { token } = paramsIn(file);
      await importInto(file, { ...HOSTS, 'a.net': { ...HOSTS['a.net'], password: 'the-new-one' } }, ...made.option);
      expect([await made.decrypt(paramsIn(file).password), paramsIn(file).token]).toEqual(['the-new-one', token]);
    });

    test('encrypts every secret again for another key', async () => {
      const file = newFile();
      await importInto(file, HOSTS, '--eyaml-public-key', (await eyamlKeys()).options.pkcs7_public_key);
      await importInto(file, HOSTS, ...made.option);
      expect(await made.decrypt(paramsIn(file).password)).toBe(SECRET);
    });

    test('records nothing of a secret that another inventory has too', async () => {
      const [first, second] = [await imported(), await imported()].map((file) => read(recordOf(file)));
      const digestsIn = (text) => text.match(/\b[\da-f]{32}\b/g);
      expect(first).not.toContain(SECRET);
      expect(digestsIn(first).filter((digest) => second.includes(digest))).toEqual([]);
    });

    test('is refused without the key, which would write the secrets in clear text', async () => {
      const file = await imported();
      expect((await importHosts(HOSTS, '--into', file)).stderr).toMatch(/nothing was written.*--eyaml-public-key/);
      expect(read(file)).not.toContain(SECRET);
    });

    describe('whose record an earlier release wrote', () => {
      const earlier = setUpOnce(async () => {
        const node = (host) =>
          `  ${host}: {role: web, environment: production, verbatim: true, enc_variables: false, params: {password: ${SECRET}}}\n`;
        const text = `nodes:\n${node('a.net')}${node('b.net').replace(SECRET, '"ENC[PKCS7,AAAA]"')}`;
        const record = `nodes:\n${['a.net', 'b.net', 'c.net'].map(node).join('')}...\n`;
        const file = join(scratch({ 'site.yaml': text, '.site.yaml.imported': record }), 'site.yaml');
        const hosts = Object.fromEntries(['a.net', 'b.net', 'c.net'].map((host) => [host, { password: SECRET }]));
        await importInto(file, hosts, ...made.option);
        return { file };
      });

      test('takes the secret out of both files', () => {
        expect(read(earlier.file) + read(recordOf(earlier.file))).not.toContain(SECRET);
      });

      test("keeps the user's own encryption and deletion", () => {
        expect(declaredIn(earlier.file).nodes.map(({ params }) => params.password)).toEqual([
          expect.stringMatching(/^ENC\[PKCS7,MII/),
          'ENC[PKCS7,AAAA]',
        ]);
      });
    });
  });
});
