import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SaxesParser } from 'saxes';
import { describe, expect, test } from 'vitest';
import { cobblerHandler } from '../../bench/cobbler-stand-in.ts';
import { EncapiClient } from '../../client/index.ts';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { selfSigned } from '../support/certificates.ts';
import { gate } from '../support/cutover.ts';
import { cli, inventory, node, nodes, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import {
  cobblerAnswer,
  deadUrl,
  FOREIGN_404_BODIES,
  puppetDbHandler,
  serveCobbler,
  serveHttp,
  serveNotFound,
} from '../support/stand-ins.ts';
import { synthesized, TOFU } from '../support/tofu.ts';

describeWith(['postgres'], 'the gate', () => {
  test('finds each kind of difference from Cobbler', async () => {
    const encapi = await startEncapi();
    const { url } = await serveCobbler({
      same: cobblerAnswer('{ports: "80,443", deep: {a: [1, 1.5]}}'),
      agent: 'classes: {roles::web: {}}\nparameters: {}\n',
      order: cobblerAnswer('{}', '{ntp: {}, roles::web: {}}'),
      role: cobblerAnswer('{}', '{roles::db: {}}'),
      env: cobblerAnswer(),
      type: cobblerAnswer('{n: 1, f: 1.0}'),
      value: cobblerAnswer('{n: 1, gone: null}', '{roles::web: {tls: true}}'),
      unseeded: cobblerAnswer(),
      classless: cobblerAnswer('{}', '{}'),
    });
    await encapi.seed([
      node('same', { params: { ports: '80,443', deep: { a: [1, 1.5] } } }),
      node('agent', { environment: 'testing' }),
      node('order', { classes: { ntp: {} } }),
      node('role'),
      node('env', { environment: 'testing' }),
      node('type', { params: { n: '1', f: 1 } }),
      node('value', { params: { n: 2, added: '' } }),
    ]);
    expect(await gate(encapi, '--cobbler-url', url)).toMatchObject({
      verdict: expect.stringMatching(/^GATE CLOSED: 8 of 9 hosts would not classify as expected\. Not checked: /),
      broken: [],
      differences: [
        'agent: parameter `enc_env` is new',
        'classless: compiles today, will fail',
        "env: the environment is the agent's choice instead of `production`",
        'order: the classes are in another order',
        'role: class `roles::db` is missing',
        'role: class `roles::web` is new',
        'type: parameter `f` has another type',
        'type: parameter `n` has another type',
        'unseeded: not seeded',
        'value: parameter `added` is new',
        'value: parameter `gone` is missing',
        'value: parameter `n` has another value',
        'value: parameter `tls` of class `roles::web` is missing',
      ],
    });
    expect(await encapi.sql('select open, hosts, failing_hosts, actor from audit.gate_results')).toEqual([
      { open: false, hosts: 9, failing_hosts: 8, actor: 'write-token' },
    ]);
  });

  test("holds a node to the inventory, with the server's defaults for a role that it only names", async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a')], { roles: [{ name: 'roles::web', default_params: { port: 80 } }] });
    const against = (sections) => gate(encapi, '--inventory', scratchFile('i.json', inventory([node('a')], sections)));
    expect((await against()).open).toBe(true);
    expect((await against({ roles: { 'roles::web': { default_params: { port: 81 } } } })).differences).toEqual([
      'a: parameter `port` has another value',
    ]);
  });

  describe('is closed, whatever is waived,', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seed([node('a')]);
      const good = [
        '--inventory',
        scratchFile('i.json', inventory([node('a')])),
        '--waivers',
        scratchFile('w.yaml', '- {host: "*", reason: all}'),
      ];
      const problem = async (on, ...flags) => (await gate(on, ...flags)).verdict.replace(/\. Not checked: .*/, '');
      return { encapi, good, problem };
    });

    step('if there are no hosts', async ({ encapi, good, problem }) => {
      expect(await problem(encapi)).toBe('GATE CLOSED: there are no hosts to check');
      expect(await problem(encapi, ...good, '--cobbler-url', (await serveCobbler({})).url)).toBe(
        'GATE CLOSED: Cobbler lists no hosts',
      );
    });

    step('if a source cannot be read', async ({ encapi, good, problem }) => {
      expect(await problem(encapi, ...good, '--cobbler-url', await deadUrl())).toMatch(
        /^GATE CLOSED: Cobbler cannot be read/,
      );
      expect(await problem(encapi, ...good, '--puppetdb-url', '')).toMatch(/^GATE CLOSED: PuppetDB cannot be read/);
      expect(await problem(encapi, '--inventory', 'absent.yaml')).toMatch(/^GATE CLOSED: the inventory cannot be read/);
      const at = (ENCAPI_URL) => ({ cli: (...args) => cli(args, { env: { ENCAPI_URL } }) });
      return { at };
    });

    step('if the server is dead', async ({ good, problem, at }) => {
      expect(await problem(at(await deadUrl()), ...good)).toMatch(/^GATE CLOSED: .*no answer from encapi/);
    });

    step('if the server knows every host', async ({ good, problem, at }) => {
      const obliging = await serveHttp((request, response) =>
        response.end(/(?:roles|groups)$/.test(request.url) ? '[]' : cobblerAnswer()),
      );
      expect(await problem(at(obliging), ...good)).toBe('GATE CLOSED: a made-up host gets a classification, not a 404');
    });
  });

  test("takes only encapi's own 404, or the Go encapi's, for a missing node, as does the client", async () => {
    const encapi = await startEncapi();
    const waivedHost = [
      '--cobbler-url',
      (await serveCobbler({ a: cobblerAnswer() })).url,
      '--waivers',
      scratchFile('w.yaml', '- {host: a, reason: retired}'),
    ];
    const outcomeAt = async (url) => {
      const { open } = await gate({ cli: (...args) => cli(args, { env: { ENCAPI_URL: url } }) }, ...waivedHost);
      const { status, code } = await new EncapiClient({ url }).nodes.get('a').catch((error) => error);
      return { open, status, code };
    };
    for (const url of [encapi.url, await serveNotFound('{"error":"not found"}\n')]) {
      expect(await outcomeAt(url)).toEqual({ open: true, status: 404, code: 'not_found' });
    }
    for (const url of [`${encapi.url}/wrong/base`, ...(await Promise.all(FOREIGN_404_BODIES.map(serveNotFound)))]) {
      expect(await outcomeAt(url)).toEqual({ open: false });
    }
  });

  describe('with waivers', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seed([node('a'), node('b')]);
      const { url, answers } = await serveCobbler({
        a: cobblerAnswer('{tree: x}'),
        b: cobblerAnswer('{tree: x, rack: 1}'),
        c: cobblerAnswer('{name: x}'),
      });
      const waivers = scratchFile(
        'w.yaml',
        `- {parameter: tr*, reason: provisioning, expires: 2999-01-01}
- {parameter: name, reason: reserved}
- {host: b, reason: too late, expires: 2020-01-01}
- {host: a, parameter: rack, reason: other host}`,
      );
      return { encapi, url, answers, waivers };
    });

    step('accounts for each one as used, unused or expired', async ({ encapi, url, waivers }) => {
      expect(await gate(encapi, '--cobbler-url', url, '--waivers', waivers)).toMatchObject({
        waived: [
          'a,b: parameter `tree` is missing (provisioning)',
          'c: Cobbler gives the reserved parameter `name` (reserved)',
        ],
        differences: ['b: parameter `rack` is missing', 'c: not seeded'],
        notes: [
          'the waiver for host b (too late) expired on 2020-01-01',
          'unused waiver: host a and parameter rack (other host)',
        ],
      });
    });

    step('opens once every difference is waived', async ({ encapi, url, answers, waivers }) => {
      answers.delete('c');
      answers.set('b', cobblerAnswer());
      expect((await gate(encapi, '--cobbler-url', url, '--waivers', waivers)).open).toBe(true);
    });

    step('names the line of each faulty one', async ({ encapi }) => {
      const bad = await encapi.cli(
        'gate',
        '--waivers',
        scratchFile(
          'w.yaml',
          '- {reason: x}\n- {host: a, reason: x, expires: 31/03/2027}\n- {host: a, cause: , reason: x}',
        ),
      );
      expect(bad.stderr).toMatch(
        /w.yaml:1: .*needs a host or a parameter.*\n.*w.yaml:2: .*must be a date.*\n.*w.yaml:3: .*cause: is empty/,
      );
    });
  });

  describe('with --write-waivers', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seed([node('a', { params: { ports: '80,443', mode: '0644', acl: { a: 1.5 } } })]);
      const { url, answers } = await serveCobbler({
        a: cobblerAnswer('\n  ports: 80,443\n  mode: 2.0\n  acl: {443: x}'),
      });
      const file = scratchFile('w.yaml', '# ours\r\nwaivers:\r\n  - {host: other, reason: kept} # too');
      const flags = ['--cobbler-url', url, '--waivers', file];
      return { encapi, url, answers, file, flags };
    });

    step('adds pinned waivers below the comments of a file', async ({ encapi, file, flags }) => {
      expect((await gate(encapi, ...flags, '--write-waivers', file)).differences).toHaveLength(3);
      const written = readFileSync(file, 'utf8');
      expect(written).toMatch(/^# ours\r\n.*# too\r\n {2}- host: a\r\n.*from: 80443\r\n {4}to: "80,443"\r\n/s);
      return { written };
    });

    step('adds nothing the second time', async ({ encapi, file, flags, written }) => {
      expect((await gate(encapi, ...flags, '--write-waivers', file)).open).toBe(true);
      expect(readFileSync(file, 'utf8')).toBe(written);
    });

    step('pins the type of a value', async ({ encapi, answers, flags }) => {
      answers.set('a', answers.get('a').replace('2.0', '2'));
      expect(await gate(encapi, ...flags)).toMatchObject({
        differences: ['a: parameter `mode` has another type'],
        notes: expect.arrayContaining([expect.stringMatching(/`mode` has another type .* is for other values/)]),
      });
    });

    step('leaves a JSON file alone', async ({ encapi, url }) => {
      const json = scratchFile('w.json', '[{"host": "other", "reason": "kept"}]');
      expect((await encapi.cli('gate', '--cobbler-url', url, '--write-waivers', json)).stderr).toContain(
        'name a new file',
      );
      expect(readFileSync(json, 'utf8')).not.toContain('cause');
    });
  });

  test('stores the whole report of a large run', async () => {
    const encapi = await startEncapi();
    const label = 'x'.repeat(200);
    const many = nodes(4500, {}, label);
    await encapi.seed([node('a')]);
    await encapi.seed([node('b')], {}, 'second');
    const { url } = await serveCobbler({ a: cobblerAnswer(), b: cobblerAnswer(), broken: 'not YAML: [' });
    const hosts = scratchFile('hosts', many.map(({ certname }) => certname).join('\n'));
    expect((await gate(encapi, '--cobbler-url', url)).verdict).toMatch(/^GATE CLOSED: cannot check broken/);
    const report = await gate(encapi, '--cobbler-url', url, '--hosts', hosts, '--exclude', 'BRO*');
    expect(report.verdict).toContain('Not checked: 1 excluded host (broken)');
    const [{ revision }] = await encapi.sql(
      'select max(revision)::integer as revision from encapi_internal.changesets',
    );
    const stored = (await encapi.get('/api/v1/gate-results/latest')).json.report;
    expect(stored).toMatchObject({
      hosts: 4502,
      compared_hosts: 2,
      revision,
      old_classifier: { name: 'Cobbler', location: url },
      sources: [
        { name: 'the hosts file', hosts: 4500, location: hosts },
        { name: 'Cobbler', hosts: 3, location: url },
      ],
    });
    expect(stored.failing).toEqual(
      many
        .map(({ certname }) => certname)
        .sort()
        .map((host) => ({ host, result: 'different', causes: ['compiles today, will fail'] })),
    );
  });

  test('does not prove a host whose answer changes while it runs', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a'), node('b')]);
    const answer = cobblerHandler(new Map(['a', 'b'].map((host) => [host, cobblerAnswer()])));
    const url = await serveHttp(async (request, response) => {
      if (request.url.endsWith('/a')) await encapi.client.nodes.put('a', node('a', { params: { late: true } }));
      answer(request, response);
    });
    expect((await gate(encapi, '--cobbler-url', url, '--concurrency', '1')).notProved).toEqual([
      'a: its answer changed while the gate ran',
    ]);
  });

  describe('with one cause on many hosts', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seed(nodes(12));
      const { url } = await serveCobbler(
        Object.fromEntries(nodes(12).map(({ certname }) => [certname, cobblerAnswer('{tree: "<b>@all & [x](y)\\e"}')])),
      );
      const file = join(scratch(), 'gate.xml');
      const { stdout } = await encapi.cli('gate', '--cobbler-url', url, '--format', 'junit', '--output', file);
      return { encapi, url, file, stdout };
    });

    step('groups the hosts in its text', ({ stdout }) => {
      expect(stdout).toMatch(
        / {2}12 hosts: parameter `tree` is missing\n( {6}web.*\n){3} {6}and 9 more\n\nGATE CLOSED: 12 of 12 hosts.*\n$/,
      );
    });

    step('keeps markup as text in JUnit', async ({ encapi, file }) => {
      const elements = [];
      const parser = new SaxesParser();
      parser.on('opentag', ({ name }) => elements.push(name));
      parser.write(readFileSync(file, 'utf8')).close();
      expect(readFileSync(file, 'utf8')).toContain('<testsuite name="encapi gate" tests="2" failures="2" errors="0" ');
      expect(
        (await encapi.cli('gate', '--cobbler-url', await deadUrl(), '--retries=0', '--format=junit')).stdout,
      ).toMatch(/failures="1" errors="1".*<error message="Cobbler cannot be read/s);
      expect(elements).toEqual(['testsuites', 'testsuite', 'testcase', 'failure', 'testcase', 'failure', 'system-out']);
    });

    step('keeps markup as text in Markdown', async ({ encapi, url }) => {
      const markdown = (await encapi.cli('gate', '--cobbler-url', url, '--format', 'markdown')).stdout;
      expect(markdown).toContain('- 12 hosts: parameter `tree` is missing');
      expect(markdown).not.toMatch(/<b>|@all|\[x\]/);
    });
  });
});

describeWith(['postgres', 'curl'], 'the gate with both executables', () => {
  test('hands out no token but a read token to the new one', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a')]);
    const folder = scratch({ old: '#!/bin/sh\nenv > "$0.env"\n', new: '#!/bin/sh\nenv > "$0.env"\n' });
    const env = { ...encapi.env, ENCAPI_TOKEN: 'for-reading', ENCAPI_PUPPETDB_TOKEN: 'for-puppetdb' };
    const flags = ['--old-enc', join(folder, 'old'), '--new-enc', join(folder, 'new')];
    await cli(['gate', '--inventory', scratchFile('i.json', inventory([node('a')])), ...flags], { env });
    const tokensOf = (name) => readFileSync(join(folder, `${name}.env`), 'utf8').match(/^ENCAPI_\w*TOKEN/gm) ?? [];
    expect([tokensOf('old'), tokensOf('new')]).toEqual([[], ['ENCAPI_TOKEN']]);
  });

  describe('of which the old one has shell syntax in its name', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const declared = [node('a', { params: { ports: '80,443' } }), node('b', { params: { ports: 80443 } }), node('c')];
      await encapi.seed(declared);
      const document =
        'classes: [roles::web]\nenvironment: production\nparameters:\n  enc_env: production\n  enc_role: [roles::web]\n  ports: 80,443\n';
      const old = scratchFile('old enc; $(x)', `#!/bin/sh\n[ "$1" = a -o "$1" = b ] && printf '%s' '${document}'\n`);
      const flags = ['--inventory', scratchFile('i.json', inventory(declared)), '--old-enc', old];
      return { encapi, flags };
    });

    step('compares what Puppet would read from each', async ({ encapi, flags }) => {
      expect(await gate(encapi, ...flags, '--new-enc', ENCAPI_ENC)).toMatchObject({
        problems: [],
        differences: ['a: parameter `ports` has another type'],
        broken: ['c: the old ENC fails'],
      });
    });

    step('refuses a new one that classifies every host', async ({ encapi, flags }) => {
      const obliging = scratchFile('enc', '#!/bin/sh\necho "classes: [roles::web]"\n');
      expect((await gate(encapi, ...flags, '--new-enc', obliging)).problems).toEqual([
        'the new ENC classifies a made-up host, where it should fail',
      ]);
    });

    step('says if the new one cannot be run', async ({ encapi, flags }) => {
      expect((await gate(encapi, ...flags, '--new-enc', '/absent')).verdict).toContain('cannot be run: ENOENT');
    });

    step('finds the same difference without the new one', async ({ encapi, flags }) => {
      expect((await gate(encapi, ...flags)).differences).toEqual(['a: parameter `ports` has another type']);
    });

    step('does not count as a host asking', async ({ encapi }) => {
      await encapi.stop();
      expect(await encapi.sql('select from encapi_internal.lookups')).toEqual([]);
    });
  });
});

describeWith(['postgres', 'openssl'], 'the gate with PuppetDB', () => {
  describe('over TLS', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seed(nodes(1100));
      const { cert, key, pem } = await selfSigned();
      const known = [...nodes(1101), { certname: 'retired.net', deactivated: '2026-01-01T00:00:00Z' }];
      const tokens = [];
      const url = await serveHttp(
        puppetDbHandler(known, ({ headers }) => tokens.push(headers['x-authentication'])),
        { ...pem, ca: pem.cert, requestCert: true },
      );
      const withToken = { cli: (...args) => cli(args, { env: { ...encapi.env, ENCAPI_PUPPETDB_TOKEN: 'rbac' } }) };
      const flags = ['--puppetdb-url', url, '--puppetdb-ca', cert];
      return { encapi, cert, key, known, tokens, withToken, flags };
    });

    step('is closed without the client certificate', async ({ withToken, flags }) => {
      expect((await gate(withToken, ...flags)).verdict).toContain('PuppetDB cannot be read');
    });

    step('reads every page, with the certificate and a token', async ({ cert, key, tokens, withToken, flags }) => {
      expect(await gate(withToken, ...flags, '--puppetdb-cert', cert, '--puppetdb-key', key)).toMatchObject({
        hosts: 1101,
        differences: ['web1100.example.net: not seeded'],
      });
      expect(tokens).toEqual(['rbac', 'rbac', 'rbac']);
    });

    step('is closed if the hosts change between pages', async ({ encapi, known }) => {
      const shifting = await serveHttp(puppetDbHandler(known, () => known.shift()));
      expect((await gate(encapi, '--puppetdb-url', shifting)).verdict).toContain('changed while they were being read');
    });
  });
});

describeWith(TOFU, 'the gate in a stack', () => {
  describe('with PuppetDB', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const known = nodes(2);
      const stack = await synthesized(encapi, inventory(nodes(1)), {
        flags: ['--gate-puppetdb-url', await serveHttp(puppetDbHandler(known))],
      });
      const closed = { code: 1, flat: expect.stringMatching(/not seeded web\d.example.net.*GATE CLOSED/) };
      return { encapi, known, stack, closed };
    });

    step('fails every apply while a known host is unseeded', async ({ stack, closed }) => {
      expect(await stack.tryApply()).toMatchObject(closed);
      expect(await stack.tryApply()).toMatchObject(closed);
    });

    step('opens once the host is seeded', async ({ encapi, stack }) => {
      await stack.synth(inventory(nodes(2)));
      await stack.apply();
      await stack.expectEmptyPlan();
      expect(await encapi.sql("select from audit.gate_results as result where result::text ~ 'gave up'")).toEqual([]);
    });

    step('closes again when PuppetDB learns of another host', async ({ known, stack, closed }) => {
      known.push(node('web2.example.net'));
      expect(await stack.tryApply()).toMatchObject(closed);
    });

    step('does not block a destroy', async ({ stack }) => {
      const destroyed = await stack.destroy({ ENCAPI_ALLOW_MASS_CHANGE: '1' });
      expect(destroyed.code, destroyed.output).toBe(0);
    });
  });

  describe('with Cobbler', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const { url } = await serveCobbler({
        'a.net': cobblerAnswer('{}', '{roles::web: {port: 81}}'),
        lab: cobblerAnswer(),
      });
      const declared = inventory([
        node('a.net', { classes: { 'roles::web': { port: 81 } }, send_class_params: false, enc_variables: false }),
      ]);
      const flags = ['--gate-cobbler-url', url, '--gate-cobbler-script', 'passthrough', '--gate-exclude', 'lab'];
      return { encapi, declared, flags };
    });

    step('takes the kind of script and the hosts to exclude', async ({ encapi, declared, flags }) => {
      const closed = await (await synthesized(encapi, declared, { flags })).tryApply();
      expect(closed.flat).toMatch(/parameter `port` of class `roles::web` is missing.*GATE CLOSED: 1 of 1 host/);
    });

    step('takes pinned waivers', async ({ encapi, declared, flags }) => {
      const waivers = scratchFile('w.yaml', '- {class_parameter: "roles::web::port", from: 81, reason: unused}');
      await (await synthesized(encapi, declared, { flags: [...flags, '--gate-waivers', waivers] })).apply();
    });
  });

  test('takes the certificates of its sources from variables', async () => {
    const encapi = await startEncapi();
    const { cert, key, pem } = await selfSigned();
    const cobbler = await serveHttp(cobblerHandler(new Map([['a.net', cobblerAnswer()]])), pem);
    const puppetdb = await serveHttp(puppetDbHandler([node('a.net')]), { ...pem, ca: pem.cert, requestCert: true });
    const stack = await synthesized(encapi, inventory([node('a.net')]), {
      flags: ['--gate-cobbler-url', cobbler, '--gate-puppetdb-url', puppetdb],
    });
    const { code, flat } = await stack.tryApply();
    expect(code).toBe(1);
    for (const source of ['Cobbler', 'PuppetDB']) expect(flat).toContain(`${source} cannot be read`);
    await stack.apply({
      ENCAPI_COBBLER_CA: cert,
      ENCAPI_PUPPETDB_CA: cert,
      ENCAPI_PUPPETDB_CERT: cert,
      ENCAPI_PUPPETDB_KEY: key,
    });
  });
});

describeWith(['postgres'], 'the fallback', () => {
  describe('with Cobbler behind it', () => {
    const step = inSteps(async () => {
      const { url } = await serveCobbler({
        'old.net': cobblerAnswer('\n  ports: 80,443\n  f: 1.0', '{ntp: {a: 1}, base: {}}'),
        'a.net': cobblerAnswer('{from: cobbler}'),
        'classless.net': cobblerAnswer('{a: 1}', '{}'),
      });
      const encapi = await startEncapi({ ENCAPI_FALLBACK_URL: url });
      await encapi.seed([node('a.net')]);
      return { url, encapi };
    });

    step("gives Cobbler's answer in either form", async ({ encapi }) => {
      const values = 'environment: production\nparameters:\n';
      expect((await encapi.get('/cblr/svc/op/puppet/hostname/old.net')).text).toBe(
        `classes:\n  ntp: {"a": 1}\n  base: {}\n${values}  f: 1.0\n  ports: "80,443"\n`,
      );
      expect((await encapi.lookUp('old.net')).text).toMatch(
        /^classes:\n {2}- ntp\n {2}- base\n.*enc_role: \["ntp", "base"\]\n$/s,
      );
    });

    step('leaves a seeded node to encapi', async ({ encapi }) => {
      expect((await encapi.lookUp('a.net')).text).not.toContain('cobbler');
    });

    step('passes on an answer without classes', async ({ encapi }) => {
      expect((await encapi.lookUp('nobody.net')).text).toBe('classes:\n  []\nparameters:\n  enc_role: []\n');
      expect((await encapi.lookUp('classless.net')).text).toMatch(
        /^classes:\n {2}\[\]\nenvironment: production\n.* a: 1/s,
      );
    });

    step('records the hosts that needed it', async ({ encapi }) => {
      await expect.poll(() => encapi.sql('select certname from audit.fallback_hosts')).toHaveLength(3);
    });

    step('never counts as seeded', async ({ url, encapi }) => {
      expect((await gate(encapi, '--cobbler-url', url)).differences).toContain('old.net: not seeded');
    });
  });

  test.each([
    ['an error', (_, response) => response.writeHead(500).end()],
    ['a missing endpoint', (_, response) => response.writeHead(404).end()],
    ['a page', (_, response) => response.end('hostname is required')],
  ])('turns %s from Cobbler into 503', async (_name, handler) => {
    const encapi = await startEncapi({ ENCAPI_FALLBACK_URL: await serveHttp(handler) });
    expect((await encapi.lookUp('old.net')).status).toBe(503);
  });
});
