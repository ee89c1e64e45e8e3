import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { openPage, signIn } from '../support/browser.ts';
import { encOfDocuments, factsFolder } from '../support/cutover.ts';
import { dump } from '../support/database.ts';
import { cli, inventory, node, spawnEncapi, startClosedEncapi, TOKEN } from '../support/encapi.ts';
import { eyamlKeys, hieraWith } from '../support/eyaml.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { applyManifest, moduleFiles } from '../support/puppet.ts';
import { cobblerAnswer, serveCobbler } from '../support/stand-ins.ts';
import { synthesized, TOFU } from '../support/tofu.ts';

const HOST = 'db1.example.net';
const CANARY = 'Canary7x';
const WARNING = 'looks like a secret in clear text';

const inYaml = (text) =>
  `nodes:\n  ${HOST}:\n    role: roles::db\n    environment: production\n    params:\n      password: ${text}\n`;

function expectWarning(result, place, secret = CANARY) {
  expect(result.code, result.output).toBe(0);
  expect(result.stderr.replace(/\s+/g, ' ')).toMatch(new RegExp(`${place}.*${WARNING}`));
  expect(result.stderr).not.toContain(secret);
}

describe('a secret in clear text', () => {
  const declared = (fields) => inventory([node(HOST, fields)]);

  test.each([
    ['i.yaml', inYaml(CANARY), 'i.yaml:6.*password'],
    ['i.json', declared({ classes: { mysql: { users: [{ token: CANARY }] } } }), 'mysql.users.0..token'],
    ['i.json', { ...declared(), roles: { 'roles::web': { default_params: { private_key: CANARY } } } }, 'private_key'],
    ['i.json', { ...declared(), groups: { all: { match: { certname: HOST }, params: { psk: CANARY } } } }, 'all.*psk'],
    ['i.csv', `certname,role,environment,params.password\n${HOST},roles::db,production,${CANARY}\n`, 'i.csv:2'],
    [`${HOST}.yaml`, `classes: [db]\nparameters: {db_password: ${CANARY}}\n`, 'db_password'],
  ])('gets a warning from validate in %s', async (name, content, place) => {
    const file = scratchFile(name, content);
    expectWarning(await cli(['validate', file]), place);
    expect((await cli(['validate', file, '--json'])).output).not.toContain(CANARY);
  });

  test('gets none once it is encrypted', async () => {
    expect((await cli(['validate', scratchFile('i.yaml', inYaml('ENC[PKCS7,AAAA]'))])).stderr).toBe('');
  });

  const AWKWARD = [
    '!',
    '!!',
    '*',
    '&',
    '@',
    '{',
    '"',
    '"\\',
    '!!int ',
    '!!float ',
    '!!binary ^',
    '!ruby/sym ',
    ':',
    'a: ',
  ];
  test.each([...AWKWARD.map((start) => [start + CANARY, CANARY]), ['0071234', '1234'], ['71234.50', '1234']])(
    'is in no message of a reader when it is written as %s',
    async (text, secret) => {
      for (const [name, content] of [
        ['i.yaml', inYaml(text)],
        [`${HOST}.yaml`, `parameters:\n  password: ${text}\n`],
        ['i.json', `{"nodes": {"${HOST}": {"role": "a", "environment": "b", "params": {"password": ${text}}}}}`],
      ]) {
        expect((await cli(['validate', scratchFile(name, content)])).output).not.toContain(secret);
      }
    },
  );

  test('is not in the message for a cell that its comma has split', async () => {
    const sheet = `certname,role,environment,params.password\n${HOST},roles::db,production,a,${CANARY}\n`;
    expect((await cli(['validate', scratchFile('i.csv', sheet)])).stderr).toMatch(/:2: cell 5 is under no heading; /);
  });

  test('is written by an import only to the inventory, with a warning', async () => {
    const { url } = await serveCobbler({ [HOST]: cobblerAnswer(`{db_password: ${CANARY}, token: "0071234"}`) });
    const enc = encOfDocuments({ [HOST]: `parameters: {db_password: ${CANARY}, token: 0071234}` });
    for (const source of [
      ['cobbler', '--url', url],
      ['enc', '--command', enc.command, '--hosts', enc.hosts],
    ]) {
      const imported = await cli(['import', ...source]);
      expectWarning(imported, 'db_password');
      expect(imported.stderr).not.toContain('1234');
      expect(imported.stdout).toContain(CANARY);
      expect((await cli(['import', ...source, '--drop-param', 'db_*', '--drop-param', 'token'])).output).not.toMatch(
        /Canary|secret/,
      );
    }
  });
});

describeWith(['postgres'], 'a secret in clear text, with a server,', () => {
  describe('as it comes, changes and goes', () => {
    const applies = setUpOnce(async () => {
      const encapi = await startClosedEncapi();
      const results = [];
      for (const [text, isClear] of [[CANARY, true], [`{z: ${CANARY}2, a: !!float 1.0}`, true], ['ENC[PKCS7,AAAA]']]) {
        const file = scratchFile('i.yaml', inYaml(text));
        for (const flags of [['--dry-run', '--json'], ['--dry-run', '--format', 'markdown'], []]) {
          results.push({ ...(await encapi.cli('apply', file, ...flags)), isClear: isClear === true });
        }
      }
      return { results };
    });

    test('is not shown in any form of plan', () => {
      for (const result of applies.results) {
        expect(result.stdout).toMatch(/password.*not shown|^### encapi plan/s);
        expect(result.output).not.toContain(CANARY);
      }
    });

    test('gets a warning from apply while it is there', () => {
      for (const { output, isClear } of applies.results) expect(output.includes(WARNING)).toBe(isClear);
    });
  });

  test('is in no form of the report of a gate that it closes', async () => {
    const encapi = await startClosedEncapi();
    await encapi.seed([node(HOST, { params: { db: { password: `${CANARY}-new` } } })]);
    const enc = encOfDocuments({
      [HOST]: `classes: [roles::web]\nenvironment: production\nparameters: {db: {password: ${CANARY}-old}}`,
    });
    for (const format of ['text', 'json', 'junit', 'markdown']) {
      const result = await encapi.cli('gate', '--old-enc', enc.command, '--hosts', enc.hosts, '--format', format);
      expect(result.code).toBe(1);
      expect(result.stdout).toMatch(/parameter .?db.* not shown/s);
      expect(result.output).not.toContain(CANARY);
    }
  });
});

/** The text of every file under a folder, with tofu's compressed payloads unpacked. Tofu's providers are left out. */
function textUnder(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((name) => !name.includes('.terraform'));
  const texts = files.map((name) => join(folder, name)).filter((file) => statSync(file).isFile());
  const text = texts.map((file) => readFileSync(file, 'utf8')).join('\n');
  return text + (text.match(/H4sI[\w+/=]+/g) ?? []).map((packed) => gunzipSync(Buffer.from(packed, 'base64')));
}

describeWith([...TOFU, 'puppet', 'eyaml', 'curl', 'chromium'], 'an encrypted secret', () => {
  test('is in clear nowhere but in the file that Puppet writes', async () => {
    const keys = await eyamlKeys();
    const snapshots = scratch();
    const cache = scratch();
    const out = scratch();
    const [earlier, sealed] = await Promise.all([keys.encrypt(`${CANARY}-1`), keys.encrypt(`${CANARY}-2`)]);
    const encapi = await spawnEncapi({ ENCAPI_SNAPSHOT_DIR: snapshots, ENCAPI_LOG_LEVEL: 'debug' });
    const declared = (db_password) => inventory([node(HOST, { params: { db_password } })]);
    const stack = await synthesized(encapi, declared(earlier));
    await stack.apply();
    await stack.synth(declared(sealed));
    const plan = await stack.plan();
    const applied = await stack.apply();
    expect(plan.output).not.toContain(WARNING);

    const files = {
      ...moduleFiles(),
      'hiera.yaml': hieraWith(keys),
      'modules/roles/manifests/web.pp': `class roles::web { file { '${out}/password': content => encapi::unseal($db_password) } }`,
    };
    const run = await applyManifest('', files, {
      certname: HOST,
      args: ['--node_terminus=exec', `--external_nodes=${ENCAPI_ENC}`, '--debug', '--show_diff'],
      env: { ...encapi.env, ENCAPI_CACHE_DIR: cache },
    });
    expect(run.code, run.output).toBe(2);
    expect(readFileSync(join(out, 'password'), 'utf8')).toBe(`${CANARY}-2`);

    const old = encOfDocuments({
      [HOST]: `classes: [roles::web]\nenvironment: production\nparameters:\n  db_password: ${earlier}`,
    });
    const catalogs = ['--catalogs', '--control-repo', scratch(files), '--facts', factsFolder([HOST])];
    const gate = await encapi.cli('gate', '--old-enc', old.command, '--hosts', old.hosts, ...catalogs);
    expect(gate.stdout).toContain(`File[${out}/password]`);

    const page = await openPage(encapi.url);
    await page.goto('/ui/sign-in');
    await signIn(page, TOKEN);
    let pages = '';
    for (const path of ['/ui', '/ui/changesets/2', `/ui/nodes/${HOST}`]) {
      await page.goto(path);
      pages += await page.content();
    }
    await expect.poll(() => textUnder(snapshots), { timeout: 60_000 }).toContain(sealed);

    // Each place is known to have been read by something that it does hold.
    for (const [place, text, holds] of [
      ['state', textUnder(stack.folder), sealed],
      ['plan', plan.output + applied.output, 'ENC[PKCS7'],
      ["encapi's log", encapi.output(), HOST],
      ["Puppet's log", run.output, `File[${out}/password]`],
      ['history and gate results', await dump(encapi.databaseUrl), earlier],
      ['snapshot', textUnder(snapshots), sealed],
      ['cache', textUnder(cache), sealed],
      ['gate report', gate.output, HOST],
      ['pages', pages, 'ENC[PKCS7'],
    ]) {
      expect(text, place).toContain(holds);
      expect(text, place).not.toContain(CANARY);
    }
  });
});
