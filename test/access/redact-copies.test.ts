import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { detailAndPins } from '../../core/gate/difference.ts';
import { shortDiff } from '../../core/text/line-diff.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import { dump } from '../support/database.ts';
import { node, startEncapi } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

const HOST = 'db1.example.net';
/** Every part of a secret has this, and no escaping changes it. */
const CANARY = /Zq\dJ/;
const SECRET = 'Zq1J"\\Zq2J';

/** Lookups need a token here, so that the server takes clear secrets. */
function startClosed(env) {
  return startEncapi({ ENCAPI_REQUIRE_READ_TOKEN: 'true', ...env });
}

function gateResult(examples) {
  const differences = [{ cause: '`File[/etc/app]`, attribute `content` changes', hosts: 1, examples }];
  const lists = { sources: [], problems: [], broken_today: [], waived: [], notes: [], differences };
  return { open: false, verdict: '', hosts: 1, failing_hosts: 1, ...lists };
}

describeWith(['postgres'], 'a redaction', () => {
  describe('of generated secrets', () => {
    const awkward = ['"', "'", '\\', '\\n', '\\u0041', '\n', '\r\n', '\t', '\x01', '\x1b', '\x7f', '\x85', '\u2028'];
    const gap = fc.string({ unit: fc.constantFrom(...awkward, ...'é😀<&/%_ '), minLength: 1, maxLength: 4 });
    const secrets = fc
      .sample(fc.array(gap, { minLength: 2, maxLength: 5 }), { seed: 31, numRuns: 16 })
      .map((gaps, number) => gaps.map((its, place) => `Zq${place}J${number}x${its}`).join(''));
    const inJson = (value) => JSON.stringify({ user: 'app', value });
    /** The ways in which the named parameter holds its secret. */
    const holders = [
      (password) => password,
      (password) => JSON.stringify({ user: 'app', password }),
      (password) => inJson(JSON.stringify({ password })),
      (password) => `user: app\npassword: ${yamlValue(password, 'ruby')}\n`,
    ];

    /** An apply whose records, `exact` texts and message have the secret in many spellings. */
    function stackWith(secret, number) {
      const copies = { plain: `a ${secret} b`, json: inJson(secret), twice: inJson(inJson(secret)) };
      const exact = yamlValue({ params: { copies } }, 'ruby');
      const params = { named: holders[number % holders.length](secret), copies };
      return {
        nodes: [node(`n${number}.net`, { params, exact, verbatim: true, classes: { app: copies } })],
        roles: [{ name: `r${number}`, description: inJson(secret), default_params: copies }],
        environments: [{ name: `e${number}`, description: secret }, { name: 'production' }],
        groups: [{ name: `g${number}`, match: { certname: 'none.net' }, params: copies }],
      };
    }

    const made = setUpOnce(async () => {
      const folder = scratch();
      const encapi = await startClosed({ ENCAPI_SNAPSHOT_DIR: folder });
      const snapshot = () => readFileSync(join(folder, 'estate.snapshot'), 'utf8');
      const stacks = secrets.map(stackWith);
      const all = (section) => [
        ...new Map(stacks.flatMap((its) => its[section]).map((its) => [its.name ?? its.certname, its])).values(),
      ];
      const declared = {
        roles: [...all('roles'), { name: 'roles::web' }],
        environments: all('environments'),
        groups: all('groups'),
      };
      await encapi.seed(all('nodes'), declared);
      await vi.waitFor(() => expect(snapshot()).toMatch(CANARY), 20_000);
      for (const [number, secret] of secrets.entries()) {
        const quoted = [secret, inJson(secret), inJson(inJson(secret)), yamlValue(inJson(secret), 'ruby')];
        const long = (text) => `${'-'.repeat(100)}${text}${'='.repeat(105)}`;
        const examples = quoted.flatMap((text) => [
          { host: HOST, detail: detailAndPins(['a', 'b'], text, [text]).detail },
          { host: HOST, detail: '', diff: shortDiff(`key = ${text};\nend`, 'end') },
          { host: HOST, detail: '', diff: shortDiff(long(text), long('other')) },
          {
            host: HOST,
            detail: '',
            diff: shortDiff(long(`${text}${'.'.repeat(25)}a`), long(`${text}${'.'.repeat(25)}b`)),
          },
        ]);
        expect((await encapi.request('POST', '/api/v1/gate-results', gateResult(examples))).status).toBeLessThan(300);
        await encapi.sql('insert into encapi_internal.stacks values ($1, $2)', [`s${number}`, quoted.join('\n')]);
        await encapi.sql(`select set_config('encapi.message', ${`$m$${quoted.join(' ')}$m$`}, false);
          update nodes set params = params || '{"more": 1}' where certname = 'n${number}.net'`);
      }
      const emptied = { roles: [{ name: 'roles::web' }], environments: [{ name: 'production' }], groups: [] };
      await encapi.seed([node(HOST)], { ...emptied, allow_mass_change: true });
      const before = await dump(encapi.databaseUrl);
      const redactions = [];
      for (const number of secrets.keys()) {
        redactions.push(await encapi.client.redact({ kind: 'node', name: `n${number}.net`, key: 'named' }));
      }
      await vi.waitFor(() => expect(snapshot()).toContain(HOST), 20_000);
      return { before, after: await dump(encapi.databaseUrl), snapshot: snapshot(), redactions };
    });

    test('leaves no part of any in a dump of the database', () => {
      expect(made.before).toMatch(CANARY);
      expect(made.after.match(new RegExp(`.{0,60}${CANARY.source}.{0,60}`, 'g'))).toBeNull();
    });

    test('leaves no part of any in the snapshot', () => {
      expect(made.snapshot).not.toMatch(CANARY);
    });

    test('finds each in a message, a mark and a gate result', () => {
      expect(made.redactions.filter((its) => !(its.messages && its.marks && its.gate_results))).toEqual([]);
    });
  });

  describe('of a secret inside text', () => {
    const conf = (password, token = 'ENC[PKCS7,AAAA]') => JSON.stringify({ user: 'app', password, token });

    async function withHistory(...versions) {
      const encapi = await startClosed();
      for (const params of versions) await encapi.seed([node(HOST, { params })]);
      return { ...encapi, redact: (key) => encapi.cli('redact', 'node', HOST, key, '--yes') };
    }

    test('is refused while other text serves an escaped copy', async () => {
      const encapi = await withHistory({ conf: conf(SECRET) }, { other: JSON.stringify([SECRET]) });
      expect((await encapi.redact('conf')).stderr).toMatch(/params.other.*still has this value/);
    });

    test('takes only the setting that the key names', async () => {
      const encapi = await withHistory({ conf: conf(SECRET, 'still-in-use') }, { token: 'still-in-use' });
      expect((await encapi.redact('conf.password')).stdout).toContain('conf.password: the value set by changeset 1');
      expect(await dump(encapi.databaseUrl)).not.toMatch(CANARY);
    });

    test('finds it where a URL or XML has escaped it', async () => {
      const copies = { url: 'db://u:Zq1J%26Zq2J@h', xml: '<password>Zq1J&amp;Zq2J</password>' };
      const encapi = await withHistory({ conf: conf('Zq1J&Zq2J'), ...copies }, {});
      await encapi.redact('conf');
      expect(await dump(encapi.databaseUrl)).not.toMatch(CANARY);
    });

    test('finds a short one under the same name in other text', async () => {
      const encapi = await withHistory({ conf: conf('Zq1J'), ini: 'password = Zq1J', rack: 'Zq1J' }, {});
      await encapi.redact('conf');
      const { stdout } = await encapi.cli('history', HOST);
      expect(stdout).toContain('password = (redacted value 2)');
      expect(stdout).toMatch(/rack.*Zq1J/);
    });
  });

  test('says how to clear an exact text that an edit in psql has left behind', async () => {
    const encapi = await startClosed();
    const exact = yamlValue({ params: { db: { password: SECRET } } }).replace('}}}', ', "a": 1}}}');
    await encapi.seed([node(HOST, { params: { db: { a: 1, password: SECRET } }, exact })]);
    await encapi.sql(`update nodes set params = '{}'`);
    const redact = () => encapi.cli('redact', 'node', HOST, 'db.password', '--yes');
    expect((await redact()).stderr).toMatch(/exact: .*Puppet does not get.*psql/);
    await encapi.sql('update nodes set exact = null');
    expect((await redact()).code).toBe(0);
    expect(await dump(encapi.databaseUrl)).not.toMatch(CANARY);
  });
});
