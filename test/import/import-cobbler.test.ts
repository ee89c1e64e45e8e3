import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { cobblerHandler, systemsXml } from '../../bench/cobbler-stand-in.ts';
import { ROOT } from '../../scripts/project.ts';
import { selfSigned } from '../support/certificates.ts';
import { cli, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeSkipped, describeWith } from '../support/programs.ts';
import { cobblerAnswer, puppetDbHandler, serveCobbler, serveHttp, serveNotFound } from '../support/stand-ins.ts';
import { synthesized, TOFU } from '../support/tofu.ts';

const RECORDING = process.env.COBBLER_RECORDING ?? join(ROOT, '../shared/cobbler-3.3.7');

async function importFrom(url, ...flags) {
  const result = await cli(['import', 'cobbler', '--url', url, ...flags]);
  return { ...result, imported: result.stdout && load(result.stdout) };
}

describe('encapi import cobbler', () => {
  describe('of three hosts', () => {
    const first = setUpOnce(async () => {
      const { url } = await serveCobbler({
        'b.net': cobblerAnswer('{epel: "9", rack: b, tree: x, port: 80}'),
        'a.net': cobblerAnswer('{epel: "9", rack: a, tree: x, port: "80"}', '{roles::web: {tls: true}, ntp: {}}'),
        'c.net': 'classes: {roles::db: {}}\nparameters: {only: 1}\n',
      });
      const { stdout, imported } = await importFrom(`${url}/cobbler_api`, '--drop-param', 'tr*');
      return { url, stdout, imported };
    });

    test('makes role defaults of just what all nodes of a role share', () => {
      expect(first.imported).toEqual({
        environments: ['production', 'testing'],
        roles: { 'roles::db': {}, 'roles::web': { default_params: { epel: '9' } } },
        nodes: {
          'a.net': {
            role: 'roles::web',
            environment: 'production',
            params: { port: '80', rack: 'a' },
            classes: { ntp: {}, 'roles::web': { tls: true } },
            send_class_params: false,
          },
          'b.net': { role: 'roles::web', environment: 'production', params: { port: 80, rack: 'b' } },
          'c.net': { role: 'roles::db', environment: 'testing', params: { only: 1 } },
        },
      });
    });

    test('gives the same for a file that lists them', async () => {
      const { url, stdout } = first;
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
    });

    test('takes the list from PuppetDB, even a host that Cobbler does not know', async () => {
      const puppetdb = await serveHttp(puppetDbHandler([{ certname: 'c.net' }, { certname: 'new.net' }]));
      const fromPuppetDb = await importFrom(first.url, '--puppetdb-url', puppetdb);
      expect(Object.keys(fromPuppetDb.imported.nodes)).toEqual(['c.net', 'new.net']);
      expect(fromPuppetDb.stderr).toMatch(/Cobbler does not know this host; imported without a role.*\n +new.net\n/);
    });
  });

  describe('of awkward values', () => {
    const result = setUpOnce(async () => {
      const values =
        "\n  ports: 80,443\n  addr: ::1\n  mode: 0755\n  flag: yes\n  e: 1e3\n  one: 1.0\n  big: 12345678901234567891\n  day: 2026-01-01\n  rack: '~'\n  name: x\n  u: !!python/unicode '1'\n  a: &id001 [1]\n  b: *id001";
      const { url } = await serveCobbler({
        'v.net': cobblerAnswer(values),
        'bad.net': cobblerAnswer('{}', '{"base,ntp": {}}'),
      });
      return importFrom(url);
    });

    test("reads them by PyYAML's rules", () => {
      const { code, stdout, imported } = result;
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
    });

    test('names the host in each finding', () => {
      for (const finding of [
        /^1 host: left out: role: "base,ntp" is not a valid class name.*\n +bad.net$/m,
        /parameters.ports is misread by Puppet.*\n +v.net: it is "80,443" in Cobbler, but Puppet has been reading 80443/m,
        /parameters.addr .*\n +v.net: .* the Symbol :1/m,
        /parameters.day cannot be kept exactly\n +v.net: the date/m,
        /parameters.rack is the text "~", probably a null.*\n +v.net$/m,
        /the reserved parameter "name" is left out.*\n +v.net$/m,
      ]) {
        expect(result.stderr).toMatch(finding);
      }
    });
  });

  describe('from a Cobbler that falters', () => {
    const thirtyHosts = () => new Map(Array.from({ length: 30 }, (_, index) => [`h${index}.net`, cobblerAnswer()]));

    /** It fails once for some of its hosts. */
    async function faltering() {
      const answers = thirtyHosts();
      const failedOnce = new Set();
      const load = { now: 0, most: 0 };
      const url = await serveHttp((request, response) => {
        load.most = Math.max(load.most, ++load.now);
        setTimeout(() => {
          load.now--;
          if (request.url.includes('h1') && failedOnce.size < failedOnce.add(request.url).size)
            response.writeHead(500).end();
          else cobblerHandler(answers)(request, response);
        }, 5);
      });
      return { url, load };
    }

    describe('at first', () => {
      const run = setUpOnce(async () => {
        const { url, load } = await faltering();
        return { ...(await importFrom(url)), load };
      });

      test('gets every host by trying again', () => {
        expect(Object.keys(run.imported.nodes)).toHaveLength(30);
      });

      test('asks for only a few at a time', () => {
        expect(run.load.most).toBeLessThanOrEqual(4);
      });
    });

    describe('for good', () => {
      const cobbler = setUpOnce(async () => {
        const answers = thirtyHosts().set('h8.net', '<html>Please sign in</html>');
        const url = await serveHttp((request, response) => {
          if (!request.url.endsWith('/h7.net')) cobblerHandler(answers)(request, response);
        });
        return { url };
      });

      test('fails as a whole', async () => {
        const failed = await importFrom(cobbler.url, '--timeout', '3s', '--retries', '0');
        expect(failed).toMatchObject({ code: 1, stdout: '' });
        expect(failed.stderr).toMatch(
          /2 hosts could not be read\nh7.net: .*Timeout.*\nh8.net: not an ENC document.*\n.*--exclude/,
        );
      });

      test('imports the rest once those hosts are excluded', async () => {
        const rest = await importFrom(cobbler.url, '--exclude', 'h7.net', '--exclude', 'H8.*');
        expect(Object.keys(rest.imported.nodes)).toHaveLength(28);
        expect(rest.stderr).toContain('2 hosts: left out: it is excluded\n    h7.net\n    h8.net\n');
      });
    });
  });

  describe('of hosts with odd classes', () => {
    const result = setUpOnce(async () => {
      const { url } = await serveCobbler({
        a: cobblerAnswer().replace('production', '<<inherit>>'),
        b: cobblerAnswer('{owners: <<inherit>>, ntp: [a, <<inherit>>]}'),
        c: cobblerAnswer('{}', '{<<inherit>>: {}}'),
        d: cobblerAnswer('{}', '{ntp: {}, roles::a: {}, roles::b: {}}'),
        e: cobblerAnswer('{}', '{ntp: {}}'),
      });
      return importFrom(url, '--role-pattern', 'roles::*');
    });

    test('leaves out a host whose class or environment is <<inherit>>', () => {
      expect(result.stderr).toMatch(/^2 hosts: left out: it has <<inherit>>.*\n {4}a: environment.*\n {4}c: classes/);
    });

    test('leaves out a value that is <<inherit>>, and says so', () => {
      expect(load(result.stdout).nodes.b.params).toEqual({ ntp: ['a'] });
      expect(result.stderr).toMatch(/1 host: it has <<inherit>>.*\n {4}b: params.owners, params.ntp\[1\]\n/);
    });

    test('gives no role where no class fits --role-pattern', () => {
      const { stderr, imported } = result;
      expect(stderr).toMatch(/1 host: no class fits --role-pattern.*\n +e: ntp\n/);
      expect(imported.nodes.e).toMatchObject({ role: null, classes: { ntp: {} } });
    });

    test('takes the first class where several fit --role-pattern', () => {
      const { stderr, imported } = result;
      expect(stderr).toMatch(/several classes.*\n +d: roles::a, roles::b\n/);
      expect(imported.nodes.d).toMatchObject({ role: 'roles::a', classes: ['ntp', 'roles::a', 'roles::b'] });
    });
  });

  test("with --primary-names takes only each system's own name, never its BMC's", async () => {
    const systems = [
      { name: 'dns01', hostname: 'DNS01.net', dnsNames: ['dns01-ipmi.net', 'dns01.mgmt.net', 'dns01.net'] },
      { name: 'web01', dnsNames: ['web01-ipmi.net', 'web01.net'] },
      { name: 'asset-17', dnsNames: ['oob.net', 'db.net'], bmcNames: ['oob.net'] },
    ];
    const names = systems.flatMap(({ dnsNames }) => dnsNames);
    const { url } = await serveCobbler(
      Object.fromEntries(names.map((name) => [name, cobblerAnswer()])),
      systemsXml(systems),
    );
    expect((await importFrom(url)).stderr).toMatch(/^4 hosts: it is not its system's primary name.*--primary-names/);
    expect(Object.keys((await importFrom(url, '--primary-names')).imported.nodes)).toEqual([
      'db.net',
      'dns01.net',
      'web01.net',
    ]);
  });

  describe('with --into', () => {
    async function mergedOnce() {
      const workers = Array.from({ length: 19 }, (_, index) => [`w${index}.net`, cobblerAnswer('{pods: 110}')]);
      const { url, answers } = await serveCobbler(Object.fromEntries(workers));
      const file = join(scratch(), 'inventory.yaml');
      const into = (...flags) => importFrom(url, '--into', file, ...flags);
      expect(await into()).toMatchObject({ code: 0, stdout: '' });
      const edited = `# ours\n${readFileSync(file, 'utf8')}`;
      writeFileSync(file, edited);
      answers.set('w3.net', cobblerAnswer('{pods: 250}'));
      answers.set('w4.net', '<html>');
      answers.set('w5.net', cobblerAnswer().replace('production', 'not valid'));
      expect((await into('--exclude', 'w4.net')).code).toBe(0);
      const merged = readFileSync(file, 'utf8');
      return { answers, file, into, edited, merged };
    }

    async function inConflict() {
      const { answers, file, into, merged } = await mergedOnce();
      writeFileSync(file, merged.replace('250', '300'));
      answers.set('w3.net', cobblerAnswer('{pods: 400}'));
      answers.delete('w4.net');
      return { file, into, merged };
    }

    test('changes only the lines of a changed host that it could read', async () => {
      const { edited, merged } = await mergedOnce();
      expect(merged).toBe(edited.replace(/ {2}w3.net:\n.*\n.*\n/, '$&    params:\n      pods: 250\n'));
    });

    test('writes nothing on a conflict', async () => {
      const { file, into, merged } = await inConflict();
      expect(await into()).toMatchObject({ code: 1, stderr: expect.stringMatching(/w3.net.*300.*400/s) });
      expect(readFileSync(file, 'utf8')).toBe(merged.replace('250', '300'));
    });

    test('removes a host that is gone once --prefer settles the conflict', async () => {
      const { file, into } = await inConflict();
      expect((await into('--prefer', 'file')).stderr).toMatch(/w4.net: .*removed/);
      expect(readFileSync(file, 'utf8')).not.toContain('w4.net');
    });
  });

  test('names port 80 when /cobbler_api is not there', async () => {
    expect((await importFrom(await serveNotFound(''))).stderr).toContain('/cobbler_api on port 80 only');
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
    const cobbler = setUpOnce(async () => {
      const recorded = (path) => readFileSync(join(RECORDING, path), 'utf8');
      const documents = readdirSync(join(RECORDING, 'answers')).map((file) => [
        file.replace(/\.yaml$/, ''),
        recorded(`answers/${file}`),
      ]);
      const { url } = await serveCobbler(Object.fromEntries(documents), recorded('xmlrpc/get_systems.xml'));
      const { stderr, imported } = await importFrom(url);
      return { url, stderr, imported };
    });

    test('has all its hosts imported', () => {
      const { imported } = cobbler;
      expect(Object.keys(imported.nodes)).toHaveLength(16);
      expect(Object.keys(imported.nodes)).toEqual(
        expect.arrayContaining(['ns1.main.example.net', 'resolver01.mgmt.example.net', 'upper01.main.example.net']),
      );
    });

    test('gets a finding for each of its oddities', () => {
      for (const finding of [
        /upper case.*\n +Upper01/,
        /list form drops.*\n +multi01/,
        /no class.*\n +noclass01/,
        /dns_name.*\n +nodns01/,
        /no status.*\n +nostatus01/,
        /primary name.*\n +resolver01.mgmt/,
      ])
        expect(cobbler.stderr).toMatch(finding);
    });

    test('has the gate open only while encapi serves just what was imported', async () => {
      const { url } = cobbler;
      const encapi = await startEncapi();
      const file = scratchFile('inventory.yaml', (await importFrom(url, '--keep-as-read')).stdout);
      const gate = () => encapi.cli('gate', '--inventory', file, '--cobbler-url', url, '--cobbler-script', 'reshape');
      expect(await gate()).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/14 hosts: not seeded.*2 hosts: compiles today, will fail/s),
      });
      await (await synthesized(encapi, file)).apply();
      expect(await gate()).toMatchObject({ code: 0, stdout: expect.stringMatching(/\nGATE OPEN: 16 hosts.*\n$/) });

      const typed = await encapi.client.nodes.get('typed01.main.example.net');
      await encapi.client.nodes.put(typed.certname, { ...typed, params: { ...typed.params, port: '8140' } });
      expect(await gate()).toMatchObject({
        code: 1,
        stdout: expect.stringContaining('1 host: parameter `port` has another type'),
      });
    });

    test('gives no class parameters with puppet_parameterized_classes off', async () => {
      const { url } = await serveCobbler({ a: readFileSync(join(RECORDING, 'unparameterized-classes.yaml'), 'utf8') });
      expect(Object.keys((await importFrom(url)).imported.nodes.a)).toEqual(['role', 'environment', 'params']);
    });
  });
} else
  describeSkipped(
    'the recorded Cobbler 3.3.7',
    'the recording is not part of the project; COBBLER_RECORDING names its folder',
  );
