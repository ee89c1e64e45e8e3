import { describe, expect, test } from 'vitest';
import { openPage, signIn } from '../support/browser.ts';
import { dump, psql } from '../support/database.ts';
import { node, nodes, startClosedEncapi, TOKEN } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { synthesized } from '../support/tofu.ts';

const HOST = 'db1.example.net';
const CANARY = 'Canary7x';
const SECRET = `${CANARY} "ü\\ %_ ${CANARY}`;
const SEALED = 'ENC[PKCS7,AAAA]';
const BLANK = '(redacted value 1)';

/** Lookups need a token here, so that the server takes clear secrets. */
async function startClosed() {
  const encapi = await startClosedEncapi();
  return {
    ...encapi,
    lookUp: (certname, search = '') => encapi.request('GET', `/api/v1/nodes/${certname}/enc${search}`),
  };
}

/** A server on which the host had each of these sets of parameters in turn. */
async function withHistory(...versions) {
  const encapi = await startClosed();
  for (const params of versions) await encapi.seed([node(HOST, { params })]);
  return encapi;
}

async function lastChangeset(encapi) {
  return (await encapi.sql('select max(id)::int as id from encapi_internal.changesets'))[0].id;
}

describeWith(['postgres'], 'encapi redact', () => {
  describe('of a secret that has since been encrypted', () => {
    const yaml = (password) =>
      scratchFile(
        'i.yaml',
        `nodes:\n  ${HOST}:\n    role: roles::db\n    environment: production\n    params:
      db_password: ${JSON.stringify(password)}\n      ratio: !!float 1.0\n      z: {b: 9007199254740993, a: 1}\n`,
      );

    const encapi = setUpOnce(async () => {
      const started = await startClosed();
      await started.cli('apply', yaml(SECRET), '-m', `set it to ${SECRET}`);
      await started.cli('apply', yaml(SEALED));
      expect(await dump(started.databaseUrl)).toContain(CANARY);
      const served = (await started.lookUp(HOST, '?probe=true')).text;
      const previewed = await started.cli('redact', 'node', HOST, 'db_password');
      const afterPreview = await dump(started.databaseUrl);
      const done = await started.cli('redact', 'node', HOST, 'db_password', '--yes', '-m', `leaked ${SECRET}`);
      return { ...started, served, previewed, afterPreview, done };
    });

    test('only says what it would do without --yes', () => {
      expect(encapi.previewed.stdout).toContain(`~ node ${HOST}: params.db_password`);
      expect(encapi.previewed.stdout).toContain('This would blank 1 value in 2 changes, 1 message');
      expect(encapi.afterPreview).toContain(CANARY);
    });

    test('says what it has blanked', () => {
      expect(encapi.done.stdout, encapi.done.stderr).toContain('Blanked 1 value in 2 changes, 1 message');
    });

    test('leaves the secret nowhere in the database or in its own output', async () => {
      const { previewed, done } = encapi;
      expect(previewed.output + done.output + (await dump(encapi.databaseUrl))).not.toContain(CANARY);
    });

    test('changes nothing of what is served or declared', async () => {
      expect((await encapi.lookUp(HOST, '?probe=true')).text).toBe(encapi.served);
      expect((await encapi.cli('apply', yaml(SEALED))).stdout).toContain('no changes');
    });

    test('is recorded in the history with its message', async () => {
      const history = (await encapi.cli('history', HOST)).stdout;
      expect(history).toMatch(/redaction.*db_password/s);
      expect(history).toContain(`leaked ${BLANK}`);
    });

    test('leaves the rest of the history as it was', async () => {
      const history = (await encapi.cli('history', HOST)).stdout;
      expect(history).toContain(`"${BLANK}" -> "${SEALED}"`);
      expect(history).toMatch(/ratio.*1\.0.*"b": 9007199254740993, "a": 1/s);
    });

    test('finds nothing the second time', async () => {
      expect((await encapi.cli('redact', 'node', HOST, 'db_password')).stderr).toContain('has no clear value');
    });
  });

  test('refuses until none of the records that it names has the value', async () => {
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

  test('blanks every earlier value of a key of a role, a group or a deleted node', async () => {
    const encapi = await startClosed();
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

  test('takes from a hash only the keys that it names as secrets', async () => {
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
    const encapi = await startClosed();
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

  test('says that it keeps a newer clear value', async () => {
    const encapi = await withHistory({ password: SECRET }, { password: 'the newer one' });
    expect((await encapi.cli('redact', 'node', HOST, 'password', '--yes')).stdout).toContain('another clear value');
    expect(await dump(encapi.databaseUrl)).not.toContain(CANARY);
    expect((await encapi.lookUp(HOST)).text).toContain('the newer one');
  });

  describe('once it is done', () => {
    const encapi = setUpOnce(async () => {
      const started = await withHistory({ password: SECRET }, { password: SEALED });
      const sealing = await lastChangeset(started);
      const { changeset } = await started.client.redact({ kind: 'node', name: HOST, key: 'password' });
      return { ...started, sealing, changeset };
    });

    test('lets no revert bring the value or its blank back', async () => {
      const { sealing, changeset } = encapi;
      expect((await encapi.cli('revert', String(sealing))).stderr).toContain('had a value that is redacted');
      expect((await encapi.cli('revert', String(changeset))).code).toBe(1);
      expect((await encapi.lookUp(HOST)).text).toContain(SEALED);
    });

    test('leaves the history append-only', async () => {
      for (const statement of ['changes set after = null', "changesets set message = 'x'"]) {
        const edit = `set session_replication_role = replica; update encapi_internal.${statement}`;
        expect((await psql(encapi.databaseUrl, edit)).stderr).toContain('append-only');
      }
    });

    test('lets a later change be reverted', async () => {
      await encapi.seed([node(HOST, { params: { password: SEALED, more: 1 } })]);
      expect((await encapi.cli('revert', String(await lastChangeset(encapi)))).code).toBe(0);
    });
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
  const encapi = setUpOnce(async () => {
    const started = await startClosed();
    const declared = (licence) => ({
      nodes: { [HOST]: { role: 'roles::db', environment: 'production', params: { licence } } },
    });
    const stack = await synthesized(started, declared(SECRET));
    await stack.apply();
    await stack.synth(declared(SEALED));
    await stack.apply();
    const redaction = await started.client.redact({ kind: 'node', name: HOST, key: 'licence' });
    return { ...started, stack, redaction };
  });

  test('nothing is left of a secret that tofu applied', async () => {
    expect(encapi.redaction).toMatchObject({ changes: 2 });
    expect(await dump(encapi.databaseUrl)).not.toContain(CANARY);
  });

  test('tofu plans no change', async () => {
    await encapi.stack.expectEmptyPlan();
  });

  test('the console shows the redaction in place of the secret', async () => {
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
