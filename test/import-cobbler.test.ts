import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { cobblerHandler } from '../bench/cobbler-stand-in.ts';
import { ROOT } from '../scripts/project.ts';
import { selfSigned } from './support/certificates.ts';
import { cli, startEncapi } from './support/encapi.ts';
import { scratchFile } from './support/files.ts';
import { describeSkipped, describeWith } from './support/programs.ts';
import { cobblerAnswer, puppetDbHandler, serveCobbler, serveHttp } from './support/stand-ins.ts';
import { synthesized, TOFU } from './support/tofu.ts';

const RECORDING = process.env.COBBLER_RECORDING ?? join(ROOT, '../shared/cobbler-3.3.7');

async function importFrom(url, ...flags) {
  const result = await cli(['import', 'cobbler', '--url', url, ...flags]);
  return { ...result, imported: result.stdout && load(result.stdout) };
}

describe('encapi import cobbler', () => {
  test('loses nothing, and makes role defaults of what all nodes of a role share', async () => {
    const { url } = await serveCobbler({
      'b.net': cobblerAnswer('{epel: "9", rack: b, tree: x, port: 80}'),
      'a.net': cobblerAnswer('{epel: "9", rack: a, tree: x, port: "80"}', '{roles::web: {tls: true}, ntp: {}}'),
      'c.net': 'classes: {roles::db: {}}\nparameters: {only: 1}\n',
    });
    const { stdout, imported } = await importFrom(`${url}/cobbler_api`, '--drop-param', 'tr*');
    expect(imported).toEqual({
      environments: ['production', 'testing'],
      roles: { 'roles::db': {}, 'roles::web': { default_params: { epel: '9' } } },
      nodes: {
        'a.net': {
          role: 'roles::web',
          environment: 'production',
          params: { port: '80', rack: 'a' },
          classes: { ntp: {}, 'roles::web': { tls: true } },
        },
        'b.net': { role: 'roles::web', environment: 'production', params: { port: 80, rack: 'b' } },
        'c.net': { role: 'roles::db', environment: 'testing', params: { only: 1 } },
      },
    });
    expect(
      (
        await importFrom(
          url,
          '--drop-param',
          'tree',
          '--hosts',
          scratchFile('h', '\ufeffc.net\r\n\r\n# web\r\n a.net \r\nb.net'),
        )
      ).stdout,
    ).toBe(stdout);
    const puppetdb = await serveHttp(puppetDbHandler([{ certname: 'c.net' }, { certname: 'new.net' }]));
    const fromPuppetDb = await importFrom(url, '--puppetdb-url', puppetdb);
    expect(Object.keys(fromPuppetDb.imported.nodes)).toEqual(['c.net']);
    expect(fromPuppetDb.stderr).toContain('new.net: left out: Cobbler does not know this host');
  });

  test("reads by PyYAML's rules, and names each host in its findings", async () => {
    const values =
      "\n  ports: 80,443\n  addr: ::1\n  mode: 0755\n  flag: yes\n  e: 1e3\n  one: 1.0\n  big: 12345678901234567891\n  day: 2026-01-01\n  rack: '~'\n  name: x\n  u: !!python/unicode '1'\n  a: &id001 [1]\n  b: *id001";
    const { url } = await serveCobbler({
      'v.net': cobblerAnswer(values),
      'bad.net': cobblerAnswer('{}', '{"base,ntp": {}}'),
    });
    const { code, stdout, stderr, imported } = await importFrom(url);
    expect(code).toBe(0);
    expect(stdout).toMatch(/big: 12345678901234567891\n.*one: !!float 1\.0\n/s);
    expect(imported.nodes).toEqual({
      'v.net': expect.objectContaining({
        params: {
          ports: '80,443',
          addr: '::1',
          mode: 493,
          flag: true,
          e: '1e3',
          one: 1,
          big: expect.any(Number),
          day: '2026-01-01',
          rack: '~',
          u: '1',
          a: [1],
          b: [1],
        },
      }),
    });
    for (const finding of [
      /^bad.net: left out: role: "base,ntp" is not a valid class name/m,
      /^v.net: parameters.ports is "80,443" in Cobbler, but Puppet has been reading 80443/m,
      /^v.net: parameters.addr .* the Symbol :1/m,
      /^v.net: parameters.day is the date/m,
      /^v.net: parameters.rack is the text "~", probably a null/m,
      /^v.net: the reserved parameter "name" is left out/m,
    ]) {
      expect(stderr).toMatch(finding);
    }
  });

  test('retries, asks only a few at a time, and fails as a whole on a host that it cannot read', async () => {
    const answers = new Map(Array.from({ length: 30 }, (_, index) => [`h${index}.net`, cobblerAnswer()]));
    const failedOnce = new Set();
    const load = { now: 0, most: 0 };
    let stalled = 'none';
    const url = await serveHttp((request, response) => {
      load.most = Math.max(load.most, ++load.now);
      if (request.url.endsWith(stalled)) return;
      setTimeout(() => {
        load.now--;
        if (request.url.includes('h1') && failedOnce.size < failedOnce.add(request.url).size)
          response.writeHead(500).end();
        else cobblerHandler(answers)(request, response);
      }, 5);
    });
    expect(Object.keys((await importFrom(url)).imported.nodes)).toHaveLength(30);
    expect(load.most).toBeLessThanOrEqual(4);

    stalled = '/h7.net';
    answers.set('h8.net', '<html>Please sign in</html>');
    const failed = await importFrom(url, '--timeout', '1s', '--retries', '0');
    expect(failed).toMatchObject({ code: 1, stdout: '' });
    expect(failed.stderr).toMatch(/2 hosts could not be read\nh7.net: .*Timeout.*\nh8.net: not an ENC document/);
  });

  test('fails on an XML-RPC fault', async () => {
    const fault =
      '<methodResponse><fault><value><struct><member><name>faultString</name><value><string>no &lt;such&gt; method</string></value></member></struct></value></fault></methodResponse>';
    expect((await importFrom((await serveCobbler({}, fault)).url, '--retries', '0')).stderr).toContain(
      'XML-RPC fault: no <such> method',
    );
  });
});

describeWith(['openssl'], 'a Cobbler with a private CA', () => {
  test('is trusted only when that CA is named', async () => {
    const { cert, pem } = await selfSigned();
    const url = await serveHttp(cobblerHandler(new Map([['a.net', cobblerAnswer()]])), pem);
    expect((await importFrom(url, '--retries', '0')).stderr).toContain('self-signed certificate');
    expect((await importFrom(url, '--cobbler-ca', cert)).code).toBe(0);
  });
});

if (existsSync(RECORDING)) {
  describeWith(TOFU, 'the recorded Cobbler 3.3.7', () => {
    test("goes through import, tofu apply and the gate, which closes when one value's type changes", async () => {
      const recorded = (path) => readFileSync(join(RECORDING, path), 'utf8');
      const documents = readdirSync(join(RECORDING, 'answers')).map((file) => [
        file.replace(/\.yaml$/, ''),
        recorded(`answers/${file}`),
      ]);
      const { url } = await serveCobbler(Object.fromEntries(documents), recorded('xmlrpc/get_systems.xml'));
      const { stdout, stderr, imported } = await importFrom(url);
      expect(Object.keys(imported.nodes)).toHaveLength(15);
      expect(Object.keys(imported.nodes)).toEqual(
        expect.arrayContaining(['ns1.main.example.net', 'resolver01.mgmt.example.net', 'upper01.main.example.net']),
      );
      expect(stderr).toMatch(
        /Upper01.*upper case.*multi01.*list form drops.*noclass01.*no class.*nodns01.*dns_name.*nostatus01.*no status/s,
      );

      const encapi = await startEncapi();
      const file = scratchFile('inventory.yaml', stdout);
      const waivers = scratchFile('waivers.yaml', '- {host: noclass01.*, reason: not managed by Puppet}');
      const gate = (...flags) => encapi.cli('gate', '--inventory', file, '--cobbler-url', url, ...flags);
      expect(await gate('--waivers', waivers)).toMatchObject({
        code: 1,
        stdout: expect.stringContaining('15 hosts: not seeded'),
      });
      await (await synthesized(encapi, file)).apply();
      expect((await gate()).stdout).toMatch(
        /Cannot classify today either.*\n {2}1 host: Cobbler gives no class\n {6}noclass01/,
      );
      expect(await gate('--waivers', waivers)).toMatchObject({
        code: 0,
        stdout: expect.stringMatching(/\nGATE OPEN: 16 hosts.*\n$/),
      });

      const typed = await encapi.client.nodes.get('typed01.main.example.net');
      await encapi.client.nodes.put(typed.certname, { ...typed, params: { ...typed.params, port: '8140' } });
      expect(await gate('--waivers', waivers)).toMatchObject({
        code: 1,
        stdout: expect.stringContaining('1 host: parameter `port` has another type'),
      });
    });
  });
} else
  describeSkipped(
    'the recorded Cobbler 3.3.7',
    'the recording is not part of the project; COBBLER_RECORDING names its folder',
  );
