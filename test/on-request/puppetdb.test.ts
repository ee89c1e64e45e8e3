import { expect, test } from 'vitest';
import { exactJson } from '../../core/values/exact-json.ts';
import { open } from '../../sources/puppetdb.ts';
import { selfSigned } from '../support/certificates.ts';
import { encOfDocuments } from '../support/cutover.ts';
import { query } from '../support/database.ts';
import { node, nodes, startEncapi } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { describeWith } from '../support/programs.ts';
import {
  certificateFlags,
  importFrom,
  KNOWN_NODES,
  ROLE_PLACES,
  startPuppetDb,
  storeNodes,
} from '../support/puppetdb.ts';
import { puppetDbHandler, serveHttp } from '../support/stand-ins.ts';

function sourceAt(url, settings) {
  return open({ server: { url }, env: {}, ...settings });
}

async function answerTo(url) {
  const response = await fetch(url);
  // Each server has its own time of storing.
  const rows = JSON.parse(await response.text(), (key, value) =>
    key.endsWith('timestamp') ? Date.parse(value) > 0 : value,
  );
  return { status: response.status, total: response.headers.get('x-records'), rows };
}

/** Runs `ask` against a stand-in, and then puts each of its queries to both servers. */
async function expectSameAnswers(realUrl, known, ask) {
  const paths = new Set();
  const standIn = await serveHttp(puppetDbHandler(known, ({ url }) => paths.add(url)));
  await ask(standIn);
  expect(paths.size).toBeGreaterThan(0);
  for (const path of paths) {
    const [real, imitated] = [await answerTo(realUrl + path), await answerTo(standIn + path)];
    // The real list of nodes also has times and the state of the last report.
    if (path.includes('/nodes?')) expect(real, path).toMatchObject(imitated);
    else expect(real, path).toEqual(imitated);
  }
}

describeWith(['postgres', 'puppetdb', 'java', 'openssl', 'puppet'], 'a real PuppetDB', () => {
  test('gives roles, hosts and facts, as the stand-in does', async () => {
    const { url } = await startPuppetDb();
    await storeNodes(url, KNOWN_NODES);
    const askAll = async (at) => {
      for (const [settings, role] of ROLE_PLACES) {
        const { nodes: found } = await sourceAt(at, settings).hosts();
        expect(found, JSON.stringify(settings)).toMatchObject(role ? [{ certname: 'a.net', role }] : []);
      }
      const certnames = [...KNOWN_NODES.map(({ certname }) => certname), 'unknown.net'];
      const stored = await Promise.all(certnames.map(sourceAt(at).facts));
      expect(certnames.filter((_, index) => stored[index])).toEqual(['a.net', 'bare.net']);
      expect(stored[0].lastEnvironment).toBe('staging');
      expect(Date.now() - Date.parse(stored[0].seenAt)).toBeLessThan(86_400_000);
      expect(await sourceAt(at).catalogs()).toEqual(
        ['a.net', 'factless.net'].map((certname) => ({
          certname,
          producer: 'test',
          producer_timestamp: expect.stringMatching(/^20.*Z$/),
        })),
      );
    };
    await askAll(url);
    await expectSameAnswers(url, KNOWN_NODES, askAll);
    expect((await importFrom(url, '--role-extension', 'pp_role', '--role-prefix', 'roles::')).nodes).toEqual({
      'a.net': { role: 'roles::db', environment: 'production' },
    });

    const seeded = nodes(1100);
    const many = seeded.map(({ certname }, index) => ({
      certname,
      facts_environment: 'production',
      facts: { site: { role: `web${index}` } },
    }));
    await storeNodes(url, many);
    const imported = await importFrom(url, '--role-fact', 'site.role');
    expect(Object.keys(imported.nodes)).toHaveLength(1101);
    for (const { certname, facts } of many) expect(imported.nodes[certname].role).toBe(facts.site.role);
    await expectSameAnswers(url, [...KNOWN_NODES, ...many], (at) => sourceAt(at, { roleFact: 'site.role' }).hosts());

    const encapi = await startEncapi();
    await encapi.seed(seeded);
    const report = JSON.parse((await encapi.cli('gate', '--json', '--puppetdb-url', url)).stdout);
    expect(report).toMatchObject({ open: false, hosts: 1104, problems: [], differences: [{ cause: 'not seeded' }] });

    // PuppetDB itself stores a whole Float from ten million up as an Integer.
    const numbers = [
      ['1.0', '1.0'],
      ['9999999.0', '9999999.0'],
      ['10000000.0', '10000000'],
      ['1.5e-7', '1.5e-7'],
      ['9223372036854775807', '9223372036854775807'],
      ['-9223372036854775808', '-9223372036854775808'],
    ];
    const facts = `{"numbers": [${numbers.map(([sent]) => sent)}]}`;
    await storeNodes(url, [{ certname: 'numbers.net', facts_environment: 'production', facts }]);
    expect(exactJson((await sourceAt(url).facts('numbers.net')).values)).toContain(
      `[${numbers.map(([, kept]) => kept)}]`,
    );
  });

  test('tells an expired host from a deactivated one', async () => {
    const { url, databaseUrl } = await startPuppetDb();
    await storeNodes(url, KNOWN_NODES);
    // PuppetDB's garbage collection does this after days of silence.
    await query(databaseUrl, "update certnames set expired = now() where certname = 'bare.net'");
    expect(await sourceAt(url).expiredHosts()).toEqual(['bare.net']);
    expect((await sourceAt(url).hosts()).certnames).not.toContain('bare.net');
  });

  test('gives --catalogs its facts and trusted facts, and stores nothing for it', async () => {
    const { url } = await startPuppetDb();
    await storeNodes(url, KNOWN_NODES);
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { params: { x: 2 } })]);
    const old = encOfDocuments({ 'a.net': 'classes: [roles::web]\nenvironment: production\nparameters: {x: 1}' });
    const repo = scratch({
      'modules/roles/manifests/web.pp': `class roles::web {
        @@notify { 'n': message => [$facts['site']['role'], $trusted['extensions']['pp_role'], $x] } }`,
    });
    const stored = () => Promise.all(['nodes', 'resources'].map((entity) => answerTo(`${url}/pdb/query/v4/${entity}`)));
    const before = await stored();
    const flags = ['--old-enc', old.command, '--puppetdb-url', url, '--catalogs', '--control-repo', repo];
    expect((await encapi.cli('gate', ...flags)).stdout).toMatch(/- \["web", "db", 1\]\n +\+ \["web", "db", 2\]/);
    expect(await stored()).toEqual(before);
  });

  test('is read over TLS with a listed certificate, and any other failure is explained', async () => {
    const { url, tlsUrl, ca, allowed, unlisted } = await startPuppetDb();
    await storeNodes(url, KNOWN_NODES);
    const ask = (at, ...flags) => importFrom(at, '--role-fact', 'site.role', '--puppetdb-ca', ca, ...flags);
    expect((await ask(tlsUrl, ...certificateFlags(allowed))).nodes).toEqual({
      'a.net': { role: 'web', environment: 'production' },
    });
    const failures = [
      [[tlsUrl], /probably wants a client certificate.*--puppetdb-cert and --puppetdb-key/],
      [[tlsUrl, ...certificateFlags(await selfSigned())], /probably refused the client certificate/],
      [[tlsUrl, ...certificateFlags(unlisted)], /HTTP 403 .*name unlisted .*allow-list/],
      [[tlsUrl.replace('https', 'http')], /speaks TLS: use https:/],
      [[url.replace('http', 'https')], /does not speak TLS: use http:/],
    ];
    for (const [args, message] of failures) {
      expect(await ask(...args)).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
    }
  });
});
