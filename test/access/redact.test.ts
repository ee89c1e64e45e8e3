import { expect, test } from 'vitest';
import { openPage, signIn } from '../support/browser.ts';
import { dump, psql } from '../support/database.ts';
import { node, nodes, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { describeWith } from '../support/programs.ts';
import { synthesized } from '../support/tofu.ts';

const HOST = 'db1.example.net';
const CANARY = 'Canary7x';
const SECRET = `${CANARY} "ü\\ %_ ${CANARY}`;
const SEALED = 'ENC[PKCS7,AAAA]';
const BLANK = '(redacted value 1)';

/** A server on which the host had each of these sets of parameters in turn. */
async function withHistory(...versions) {
  const encapi = await startEncapi();
  for (const params of versions) await encapi.seed([node(HOST, { params })]);
  return encapi;
}

async function lastChangeset(encapi) {
  return (await encapi.sql('select max(id)::int as id from encapi_internal.changesets'))[0].id;
}

describeWith(['postgres'], 'encapi redact', () => {
  test('previews, then leaves the secret nowhere in the database, changes nothing else, and is recorded', async () => {
    const encapi = await startEncapi();
    const yaml = (password) =>
      scratchFile(
        'i.yaml',
        `nodes:\n  ${HOST}:\n    role: roles::db\n    environment: production\n    params:
      db_password: ${JSON.stringify(password)}\n      ratio: !!float 1.0\n      z: {b: 9007199254740993, a: 1}\n`,
      );
    await encapi.cli('apply', yaml(SECRET), '-m', `set it to ${SECRET}`);
    await encapi.cli('apply', yaml(SEALED));
    const [before, served] = [await dump(encapi.databaseUrl), (await encapi.lookUp(HOST, '?probe=true')).text];
    expect(before).toContain(CANARY);

    const previewed = await encapi.cli('redact', 'node', HOST, 'db_password');
    expect(previewed.stdout).toContain(`~ node ${HOST}: params.db_password`);
    expect(previewed.stdout).toContain('This would blank 1 value in 2 changes, 1 message');
    expect(await dump(encapi.databaseUrl)).toContain(CANARY);

    const done = await encapi.cli('redact', 'node', HOST, 'db_password', '--yes', '-m', `leaked ${SECRET}`);
    expect(done.stdout, done.stderr).toContain('Blanked 1 value in 2 changes, 1 message');
    expect(previewed.output + done.output + (await dump(encapi.databaseUrl))).not.toContain(CANARY);
    expect((await encapi.lookUp(HOST, '?probe=true')).text).toBe(served);

    const history = (await encapi.cli('history', HOST)).stdout;
    expect(history).toMatch(/redaction.*db_password/s);
    expect(history).toContain(`leaked ${BLANK}`);
    expect(history).toContain(`"${BLANK}" -> "${SEALED}"`);
    expect(history).toMatch(/ratio.*1\.0.*"b": 9007199254740993, "a": 1/s);
    expect((await encapi.cli('apply', yaml(SEALED))).stdout).toContain('no changes');
    expect((await encapi.cli('redact', 'node', HOST, 'db_password')).stderr).toContain('has no clear value');
  });

  test('refuses while any record has the value, and names each', async () => {
    const encapi = await withHistory({ password: SECRET });
    const refusal = async () => (await encapi.cli('redact', 'node', HOST, 'password', '--yes')).stderr;
    expect(await refusal()).toContain('still has this value');

    await encapi.seed([node(HOST), node('copy.net', { params: { dsn: `db://u:${SECRET}@h` } })], {
      groups: [{ name: 'g', match: { certname: 'other.net' }, classes: { db: { word: SECRET } } }],
    });
    const message = await refusal();
    expect(message).toMatch(/classes.db.word.*still has this value.*copy.net.*params.dsn/s);
    expect(message).not.toContain(CANARY);
    expect(await dump(encapi.databaseUrl)).not.toContain(BLANK);

    await encapi.client.apply('default', { nodes: [node(HOST)], groups: [], allow_mass_change: true });
    expect(await refusal()).toBe('');
    expect(await dump(encapi.databaseUrl)).not.toContain(CANARY);
  });

  test('takes a role, a group and a deleted node, and every earlier value of the key', async () => {
    const encapi = await startEncapi();
    const declare = (text) => ({
      roles: [{ name: 'roles::web', default_params: { db: { token: `${text}-role` } } }],
      groups: [{ name: 'g', match: { certname: HOST }, classes: { mysql: { root: `${text}-group` } } }],
    });
    for (const text of [`${CANARY}1`, `${CANARY}2`]) {
      await encapi.seed([node(HOST), node('gone.net', { params: { key: [`${text}-node`] } })], declare(text));
    }
    await encapi.seed([node(HOST)], { ...declare(SEALED), allow_mass_change: true });
    for (const [kind, name, key] of [
      ['role', 'roles::web', 'db.token'],
      ['group', 'g', 'classes.mysql.root'],
      ['node', 'gone.net', 'key'],
    ]) {
      expect(await encapi.client.redact({ kind, name, key })).toMatchObject({ values: 2, changes: 3 });
    }
    expect(await dump(encapi.databaseUrl)).not.toContain(CANARY);
    expect((await encapi.cli('history', '--role', 'roles::web')).stdout).toMatch(
      /redaction.*redacted value 1.*redacted value 2/s,
    );
  });

  test('blanks a value that holds the blank of an earlier redaction, or an encrypted part', async () => {
    const params = { a: 'Winter24', b: `Winter24-${CANARY}`, c: `db://u:${CANARY}@h/${SEALED}` };
    const encapi = await withHistory(params, {});
    for (const key of Object.keys(params)) await encapi.client.redact({ kind: 'node', name: HOST, key });
    expect(await dump(encapi.databaseUrl)).not.toContain(CANARY);
  });

  test('takes only what looks like a secret from a hash, and says which keys', async () => {
    const encapi = await withHistory({ db: { password: SECRET, pin: 'the-pin', env: 'production' } }, {});
    const { stdout } = await encapi.cli('redact', 'node', HOST, 'db', '--yes');
    expect(stdout).toMatch(/^db.password: the value set by changeset 1\n~/);
    expect((await encapi.cli('history', HOST)).stdout).toMatch(/"env": "production".*"pin": "the-pin"/);
    expect((await encapi.cli('redact', 'node', HOST, 'db.pin', '--yes')).code).toBe(0);
    expect(await dump(encapi.databaseUrl)).not.toMatch(/Canary|the-pin/);
  });

  test('takes just the value that one changeset set, even if that looks encrypted', async () => {
    const versions = ['changeme', SECRET, `ENC[PKCS7,${CANARY}]`, SEALED];
    const encapi = await withHistory(...versions.map((password) => ({ password, motd: 'changeme' })));
    const redact = (...more) => encapi.cli('redact', 'node', HOST, 'password', '--yes', ...more);
    expect((await redact()).stderr).toMatch(/motd.*still has this value.*set by changeset 1/);
    for (const id of ['2', '3']) expect((await redact('--changeset', id)).stdout).toContain('Blanked 1 value');
    expect(await dump(encapi.databaseUrl)).not.toContain(CANARY);
    expect((await redact('--changeset', '4')).stderr).toContain('still has this value');
    expect((await redact('--changeset', '9')).stderr).toContain('has no clear value');
    expect((await encapi.cli('redact', 'node', 'DB1.net', 'password')).stderr).toContain('is not in the history');
  });

  test('blanks the copies on many nodes at once', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(450, { params: { password: SECRET, copy: SECRET } }));
    await encapi.seed(nodes(450), { allow_mass_change: true });
    expect(await encapi.client.redact({ kind: 'node', name: 'web7.example.net', key: 'password' })).toMatchObject({
      changes: 900,
    });
    expect(await dump(encapi.databaseUrl)).not.toContain(CANARY);
  });

  test('blanks a stored mark that quotes it', async () => {
    const encapi = await withHistory({ password: SECRET }, {});
    await encapi.sql("insert into encapi_internal.stacks values ('default', $1)", [
      `a1\n- params.password: ${JSON.stringify(SECRET)}`,
    ]);
    expect(await encapi.client.redact({ kind: 'node', name: HOST, key: 'password' })).toMatchObject({ marks: 1 });
    expect(await encapi.sql('select mark from encapi_internal.stacks')).toEqual([
      { mark: `a1\n- params.password: "${BLANK}"` },
    ]);
  });

  test('keeps a newer clear value, and says so', async () => {
    const encapi = await withHistory({ password: SECRET }, { password: 'the newer one' });
    expect((await encapi.cli('redact', 'node', HOST, 'password', '--yes')).stdout).toContain('another clear value');
    expect(await dump(encapi.databaseUrl)).not.toContain(CANARY);
    expect((await encapi.lookUp(HOST)).text).toContain('the newer one');
  });

  test('lets no revert bring the value or its blank back, and leaves the history append-only', async () => {
    const encapi = await withHistory({ password: SECRET }, { password: SEALED });
    const sealing = await lastChangeset(encapi);
    const { changeset } = await encapi.client.redact({ kind: 'node', name: HOST, key: 'password' });
    expect((await encapi.cli('revert', String(sealing))).stderr).toContain('had a value that is redacted');
    expect((await encapi.cli('revert', String(changeset))).code).toBe(1);
    expect((await encapi.lookUp(HOST)).text).toContain(SEALED);

    for (const statement of ['changes set after = null', "changesets set message = 'x'"]) {
      const edit = `set session_replication_role = replica; update encapi_internal.${statement}`;
      expect((await psql(encapi.databaseUrl, edit)).stderr).toContain('append-only');
    }
    await encapi.seed([node(HOST, { params: { password: SEALED, more: 1 } })]);
    expect((await encapi.cli('revert', String(await lastChangeset(encapi)))).code).toBe(0);
  });

  test('blanks gate results, also where they cut the value short or encapi never had it', async () => {
    const long = `${CANARY}${'0123456789'.repeat(30)}`;
    const encapi = await withHistory({ licence: long }, {});
    const cause = (name, host, detail) => ({
      cause: `parameter \`${name}\` differs`,
      hosts: 1,
      examples: [{ host, detail }],
    });
    const differences = [
      cause('licence', 'other.net', `Cobbler: "${long.slice(0, 60)}...`),
      cause('pin', HOST, `Cobbler: "${CANARY}"`),
      cause('rack', HOST, 'Cobbler: "b2"'),
    ];
    const lists = { sources: [], problems: [], broken_today: [], waived: [], notes: [], differences };
    await encapi.request('POST', '/api/v1/gate-results', {
      open: false,
      verdict: '',
      hosts: 2,
      failing_hosts: 2,
      ...lists,
    });
    for (const key of ['licence', 'pin']) {
      expect(await encapi.client.redact({ kind: 'node', name: HOST, key })).toMatchObject({ gate_results: 1 });
    }
    const left = await dump(encapi.databaseUrl);
    expect(left).not.toContain(CANARY);
    expect(left).toContain('b2');
  });
});

describeWith(['postgres', 'tofu', 'providers', 'chromium'], 'after a redaction', () => {
  test('tofu plans no change, and the console shows the redaction', async () => {
    const encapi = await startEncapi();
    const declared = (licence) => ({
      nodes: { [HOST]: { role: 'roles::db', environment: 'production', params: { licence } } },
    });
    const stack = await synthesized(encapi, declared(SECRET));
    await stack.apply();
    await stack.synth(declared(SEALED));
    await stack.apply();
    expect(await encapi.client.redact({ kind: 'node', name: HOST, key: 'licence' })).toMatchObject({ changes: 2 });
    expect(await dump(encapi.databaseUrl)).not.toContain(CANARY);
    await stack.expectEmptyPlan();

    const page = await openPage(encapi.url);
    await page.goto('/ui/sign-in');
    await signIn(page, TOKEN);
    for (const path of ['/ui/changesets/3', `/ui/nodes/${HOST}`]) {
      await page.goto(path);
      expect(await page.locator('main').innerText()).toMatch(/redaction/);
      expect(await page.content()).not.toContain(CANARY);
    }
  });
});
