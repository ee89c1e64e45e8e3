import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ENCAPI } from '../../scripts/project.ts';
import { isolatedEnv } from '../../scripts/sandbox.ts';
import { encOfDocuments, factsFolder, gate, inPuppet } from '../support/cutover.ts';
import { cli, inventory, node, startClosedEncapi, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { LENIENT, lenientConfdir, puppetFolders } from '../support/puppet.ts';
import { puppetDbHandler, serveHttp } from '../support/stand-ins.ts';

const NEEDS = ['postgres', 'puppet', 'curl'];

function repoOf(web, more = {}) {
  return { 'modules/roles/manifests/web.pp': `class roles::web {\n${web}\n}`, 'manifests/site.pp': '', ...more };
}

/**
 * `hosts` has, for each, the parameters of the old answer as YAML and those that encapi holds. Each worker has to load
 * Puppet, so there is only one unless `workers` has other flags.
 */
async function estate(repo, hosts, facts = factsFolder(Object.keys(hosts)), workers = ['--workers', '1']) {
  const documents = Object.entries(hosts).map(([host, [old]]) => [
    host,
    `classes: [roles::web]\nenvironment: production\nparameters: ${old}\n`,
  ]);
  const old = encOfDocuments(Object.fromEntries(documents));
  const encapi = await startClosedEncapi();
  await encapi.seed(
    Object.entries(hosts).map(([host, [, params, fields]]) => node(host, { params, enc_variables: false, ...fields })),
  );
  const plain = ['--old-enc', old.command, '--hosts', old.hosts];
  const flags = [
    ...plain,
    '--catalogs',
    ...workers,
    '--puppet-confdir',
    lenientConfdir(),
    '--control-repo',
    scratch(repo),
    '--facts',
    facts,
  ];
  return { encapi, old, plain, flags, run: (...more) => gate(encapi, ...flags, ...more) };
}

describeWith(NEEDS, 'the gate with --catalogs', () => {
  describe('on hosts that change in different ways', () => {
    const step = inSteps(async () => {
      const repo = repoOf(`
      file { "/etc/\${trusted['certname']}.conf": content => "first\\nport \${port}\\nlast\\n" }
      $acl.each |$name, $_| { notify { $name: } }
      if $extra { package { 'extra': } }
      assert_type(Integer, $port)`);
      const acl = { a: 1, b: 1 };
      const hosts = {
        'same.net': ['{port: 80, acl: {a: 1, b: 1}}', { port: 80, acl }],
        'harmless.net': ['{port: 80, acl: {a: 1, b: 1}, tree: x}', { port: 80, acl }],
        'port1.net': ['{port: 80, acl: {a: 1, b: 1}}', { port: 81, acl }],
        'port2.net': ['{port: 80, acl: {a: 1, b: 1}}', { port: 81, acl }],
        'order.net': ['{port: 80, acl: {b: 1, a: 1}}', { port: 80, acl }],
        'extra.net': ['{port: 80, acl: {a: 1, b: 1}}', { port: 80, acl, extra: true }],
        'fails.net': ['{port: 80, acl: {a: 1, b: 1}}', { port: '80', acl }],
      };
      // The host whose answers are equal has no facts, and needs none.
      const { encapi, old, run, flags } = await estate(repo, hosts, factsFolder(Object.keys(hosts).slice(1)), []);
      const report = await run();
      return { repo, hosts, encapi, old, flags, report };
    });

    step('names the cause for each', ({ report }) => {
      expect(report).toMatchObject({ compiled_hosts: 6, harmless: ['harmless.net: parameter `tree` is missing'] });
      expect(report.differences).toEqual(
        expect.arrayContaining([
          'port1.net,port2.net: `File[/etc/<certname>.conf]`, attribute `content` changes',
          'order.net: the resources of the catalog are in another order',
          'extra.net: `Package[extra]` is new in the catalog',
          'fails.net: compiles today, will fail to compile',
        ]),
      );
    });

    step('prints how a value changes or why a compile fails', async ({ encapi, flags }) => {
      const { stdout, stderr } = await encapi.cli('gate', ...flags);
      expect(stdout).toMatch(/port1.net\n +port2.net\n +- port 80\n +\+ port 81\n/);
      expect(stdout).toMatch(/fails.net: .*expects an Integer value, got String/);
      return { stderr };
    });

    step('shows its progress', ({ stderr }) => {
      expect(stderr).toMatch(/Checking hosts .* 7\/7/);
    });

    step('stores no content of a resource', async ({ encapi }) => {
      expect((await encapi.get('/api/v1/gate-results/latest')).text).not.toContain('port 81');
    });

    step('has the console list the changes in catalogs apart', async ({ encapi }) => {
      const { text: catalogChanges } = await encapi.get('/ui/gates/1?catalog=true');
      expect(catalogChanges).toMatch(/2 hosts<\/a>: <code>File\[.*attribute <code>content<\/code> changes/);
      expect(catalogChanges).toContain('<code>Package[extra]</code> is new');
      expect(catalogChanges).not.toContain('parameter <code>');
    });

    step('does not count as a host asking', async ({ encapi }) => {
      expect(await encapi.sql('select from encapi_internal.lookups')).toEqual([]);
    });

    step('fails just the hosts whose run changes in real Puppet', async ({ repo, hosts, encapi, old, report }) => {
      expect(report.failing).toEqual((await inPuppet(encapi, old.command, Object.keys(hosts), repo)).changed);
    });
  });

  describe('without a waiver', () => {
    const step = inSteps(async () => {
      const { run, encapi } = await estate(repoOf("notify { 'a': }"), { a: ['{tree: x}', {}] });
      return { run, encapi };
    });

    step('opens on harmless differences', async ({ run }) => {
      expect((await run()).verdict).toMatch(/^GATE OPEN: 1 host checked, no differences but harmless ones on 1\./);
    });

    step('never opens on another environment', async ({ run, encapi }) => {
      await encapi.seed([node('a', { environment: 'testing', enc_variables: false })], { allow_mass_change: true });
      expect((await run()).differences).toEqual(["a: the environment is the agent's choice instead of `production`"]);
    });
  });

  test("compiles a host only from its own facts, in Puppet's two formats or from PuppetDB", async () => {
    const repo = repoOf(`if $facts['reads'] or $trusted['extensions']['pp_role'] { notify { "x \${x}": } }`);
    const yaml = (name, reads) =>
      `--- !ruby/object:Puppet::Node::Facts\nname: ${name}\nvalues:\n  reads: ${reads}\ntimestamp: 2026-01-01 10:00:00.000000000 +00:00\n`;
    const facts = scratch({
      'json.json': { name: 'json', values: { reads: true } },
      'yaml.yaml': yaml('yaml', true),
      'calm.yaml': yaml('calm', false),
      'empty.json': { name: 'empty', values: {} },
      'other.json': { name: 'calm', values: { reads: false } },
      'cut.json': '{"name": "cut", "val',
    });
    const names = ['json', 'yaml', 'calm', 'empty', 'other', 'cut', 'none', 'stored', 'storedcalm'];
    const { run } = await estate(repo, Object.fromEntries(names.map((name) => [name, ['{x: 1}', { x: 2 }]])), facts);
    const methods = new Set();
    const known = [
      { certname: 'stored', facts: { reads: false, trusted: { extensions: { pp_role: 'web' } } } },
      { certname: 'storedcalm', facts: { reads: false, trusted: { extensions: {}, external: {} } } },
    ];
    const report = await run(
      '--puppetdb-url',
      await serveHttp(puppetDbHandler(known, ({ method }) => methods.add(method))),
    );
    expect(report.harmless).toEqual(['storedcalm: parameter `x` has another value']);
    expect(report.differences).toContain('json,stored,yaml: `Notify[x 2]` is new in the catalog');
    expect(report.notProved).toEqual(
      expect.arrayContaining([
        'calm: its compile reads trusted data that the gate does not have',
        'cut,empty,other: its facts cannot be used, so it was not compiled',
        'none: it has no facts, so it was not compiled',
      ]),
    );
    expect([...methods]).toEqual(['GET']);
  });

  describe('on a catalog that differs from itself', () => {
    const step = inSteps(async () => {
      const repo = repoOf(`
      file { '/a': content => "at \${Timestamp()}\\nport \${port}\\n" }
      notify { inline_template('<%= rand %>'): }`);
      const { run } = await estate(repo, { calm: ['{port: 1, x: 1}', { port: 1 }], port: ['{port: 1}', { port: 2 }] });
      return { run };
    });

    step('reports that as a cause of its own', async ({ run }) => {
      const { notProved, differences } = await run();
      expect([...notProved, ...differences].filter((line) => !line.includes(': parameter'))).toEqual([
        'calm,port: the catalog differs from itself in `File[/a]`, attribute `content`',
        'calm,port: the catalog differs from itself in which `Notify` resources it has',
        'port: `File[/a]`, attribute `content` changes',
      ]);
    });

    step('still fails a real change when that cause is waived', async ({ run }) => {
      const waivers = scratchFile('w.yaml', '- {cause: "the catalog differs from itself*", reason: a clock}');
      expect((await run('--waivers', waivers)).failing).toEqual(['port']);
    });
  });

  test('shows no sensitive value, in any format, in the stored result or in written waivers', async () => {
    const repo = repoOf(`
      file { '/whole': content => Sensitive("password=\${password}") }
      file { '/nested': content => Deferred('sprintf', ['%s', Sensitive($token)]) }
      file { '/quiet': content => $quiet, show_diff => false }
      user { 'u': password => $crypted }
      exec { "/bin/login \${password}": }
      notify { 'unmarked': message => ['with', $password] }
      notify { 'port': message => $port }
      if $fails { fail("cannot use \${password}") }`);
    const values = (age, port) => ({
      password: `"${age}"-hunter2`,
      token: `${age}-hunter3`,
      quiet: `${age}-hunter4`,
      crypted: `${age}-hunter5`,
      port,
    });
    const old = JSON.stringify(values('old', 8080));
    const { encapi, flags, run } = await estate(
      repo,
      {
        a: [old, values('new', 8081)],
        b: [old, { ...values('new', 8081), fails: true }],
        c: [old, values('new', 8080)],
      },
      factsFolder(['a', 'b']),
    );
    const written = join(scratch(), 'w.yaml');
    const outputs = [];
    for (const format of ['text', 'markdown', 'junit', 'json'])
      outputs.push((await encapi.cli('gate', ...flags, '--format', format, '--write-waivers', written)).output);
    outputs.push(readFileSync(written, 'utf8'), JSON.stringify(await encapi.sql('select * from audit.gate_results')));
    for (const output of outputs) {
      expect(output).toContain('8081');
      expect(output).not.toContain('hunter');
    }
    expect(outputs[0]).toMatch(/`File\[\/whole\]`, attribute `content` changes\n +a: the values are sensitive/);
    expect(outputs[0]).toContain('cannot use [sensitive]');
    expect((await run('--waivers', written)).open).toBe(true);
  });

  test('lets a waived difference cover its own effects, and no others', async () => {
    const repo = repoOf("notify { 'n': message => [$port, $mode] }\nif $port == 0 { fail('no port') }");
    const { run } = await estate(repo, {
      waived: ['{port: 1, mode: a, tree: x}', { port: 2, mode: 'a' }],
      more: ['{port: 1, mode: a}', { port: 2, mode: 'b' }],
      fails: ['{port: 1, mode: a}', { port: 0, mode: 'a' }],
    });
    expect(await run('--waivers', scratchFile('w.yaml', '- {parameter: port, reason: planned}'))).toMatchObject({
      failing: ['fails', 'more'],
      harmless: ['waived: parameter `tree` is missing'],
      waived: expect.arrayContaining(['waived: `Notify[n]`, attribute `message` changes (planned)']),
    });
  });

  test('sees a change on either side of an exported resource', async () => {
    const repo = repoOf("File <<| tag == $cluster |>> { mode => '0600' }\n@@file { '/shared': content => $offer }");
    const { run } = await estate(repo, {
      asks: ['{cluster: a, offer: a}', { cluster: 'b', offer: 'a' }],
      offers: ['{cluster: a, offer: a}', { cluster: 'a', offer: 'b' }],
    });
    expect((await run()).differences).toEqual(
      expect.arrayContaining([
        'asks: `Collector[1, of exported File resources]`, attribute `query` changes',
        'offers: `File[/shared]`, attribute `content` changes',
      ]),
    );
  });

  test('sees what would be set on the resources that it cannot collect', async () => {
    const repo = repoOf(`
      File { owner => $owner }
      notify { ['a', 'b']: }
      File <<| |>> ~> Notify[$target]
      if $settings::storeconfigs { notify { "stored \${stored}": } }`);
    const values = { owner: 'root', target: 'a', stored: 1 };
    const old = JSON.stringify({ ...values, tree: 'x' });
    const { run } = await estate(repo, {
      calm: [old, values],
      owner: [old, { ...values, owner: 'web' }],
      target: [old, { ...values, target: 'b' }],
      stored: [old, { ...values, stored: 2 }],
    });
    expect(
      await run('--puppet-confdir', scratch({ 'puppet.conf': `[server]\n${LENIENT}storeconfigs = true\n` })),
    ).toMatchObject({
      failing: ['owner', 'stored', 'target'],
    });
  });

  describe('on a host whose agent chooses the environment', () => {
    const step = inSteps(async () => {
      const repo = Object.fromEntries(
        Object.entries({ production: '', staging: 'notify { "x${x}": }' }).map(([name, code]) => [
          `${name}/modules/roles/manifests/web.pp`,
          `class roles::web { ${code} }`,
        ]),
      );
      const { run, old } = await estate(repo, { a: ['{}', { x: 2 }, { environment: 'testing' }] });
      writeFileSync(join(old.folder, 'a'), 'classes: [roles::web]\nparameters: {x: 1}');
      return { run };
    });

    step('does not guess which', async ({ run }) => {
      expect((await run()).notProved).toContain('a: its agent chooses the environment, and its choice is not known');
    });

    step('takes it from PuppetDB, also with facts from files', async ({ run }) => {
      const puppetdb = await serveHttp(
        puppetDbHandler([{ certname: 'a', facts: { a: 1 }, facts_environment: 'staging' }]),
      );
      expect((await run('--puppetdb-url', puppetdb)).differences).toContain('a: `Notify[x2]` is new in the catalog');
    });
  });

  test("keeps one environment's Ruby code from another's hosts", async () => {
    const environment = (name, value) => ({
      [`${name}/modules/roles/manifests/web.pp`]: "class roles::web { notify { 'n': message => roles::x($x) } }",
      [`${name}/modules/roles/lib/helper.rb`]: `module Helper; def self.x(x) = ${value}; end`,
      [`${name}/modules/roles/lib/puppet/functions/roles/x.rb`]:
        "require_relative '../../../helper'\nPuppet::Functions.create_function(:'roles::x') { def x(x) = Helper.x(x) }",
    });
    const places = { a: 'staging', b: 'production', c: 'staging', d: 'production' };
    const hosts = Object.entries(places).map(([host, name]) => [host, ['{}', { x: 2 }, { environment: name }]]);
    const repo = { ...environment('production', '0'), ...environment('staging', 'x') };
    const { run, old } = await estate(repo, Object.fromEntries(hosts));
    for (const [host, name] of Object.entries(places))
      writeFileSync(join(old.folder, host), `classes: [roles::web]\nenvironment: ${name}\nparameters: {x: 1}`);
    const report = await run('--concurrency', '1');
    expect(report.differences).toEqual([
      'a,c: `Notify[n]`, attribute `message` changes',
      'a,c: parameter `x` has another value',
    ]);
  });

  test('lets no function remember a value from the compile before', async () => {
    const remembers = "Puppet::Functions.create_function(:'roles::x') { def x; @x ||= closure_scope['x']; end }";
    const repo = repoOf("notify { 'n': message => roles::x() }", {
      'modules/roles/lib/puppet/functions/roles/x.rb': remembers,
    });
    const { run } = await estate(repo, { a: ['{x: 1}', { x: 2 }] });
    expect((await run()).differences).toContain('a: `Notify[n]`, attribute `message` changes');
  });

  describe('on values that were sensitive at any time in the compile, or are named like a password', () => {
    const step = inSteps(async () => {
      const repo = repoOf(
        `$fromhiera = lookup('stored', Sensitive[String]).unwrap
      file { '/a': content => "\${db} \${fromhiera}" }
      file { '/b': content => "\${db} hunter6", show_diff => 'no' }
      safe { 'c': hidden => "\${db} hunter7" }
      exec { 'd': command => "\${db} \${regsubst(Sensitive("hunter'8").unwrap, "'", "'\\\\\\\\''")}" }
      class { 'roles::login': db_password => "\${db} hunter9" }
      concat_file { '/e': show_diff => false }
      concat_fragment { 'e': target => '/e', content => "\${db} hunter10" }`,
        {
          'data/common.yaml': 'stored: hunter5\nlookup_options: {stored: {convert_to: Sensitive}}',
          'hiera.yaml': 'version: 5',
          'modules/roles/manifests/login.pp':
            'class roles::login($db_password) { exec { "f": command => "PASS=$db_password" } }',
          'modules/roles/lib/puppet/type/concat_file.rb':
            'Puppet::Type.newtype(:concat_file) { newparam(:name); newparam(:show_diff) }',
          'modules/roles/lib/puppet/type/concat_fragment.rb':
            'Puppet::Type.newtype(:concat_fragment) { newparam(:name); newparam(:target); newparam(:content) }',
          'modules/roles/lib/puppet/type/safe.rb':
            'Puppet::Type.newtype(:safe) { newparam(:name); newproperty(:hidden) { sensitive true } }',
        },
      );
      const { encapi, flags } = await estate(repo, {
        a: ['{db: d1, login: {port: 1, pw: hunter1}}', { db: 'd2', login: { port: 2, pw: 'hunter1' } }],
      });
      const expectHidden = async () => {
        const { stdout } = await encapi.cli('gate', ...flags);
        expect(stdout.match(/attribute `\w+` changes/g), stdout).toHaveLength(7);
        expect(stdout).not.toContain('hunter');
      };
      return { flags, expectHidden };
    });

    step('hides them', async ({ expectHidden }) => {
      await expectHidden();
    });

    step('hides them with generated types too', async ({ flags, expectHidden }) => {
      // Deployment tools have Puppet describe each type in a file, which the compiler then reads in place of the Ruby.
      const [folder, environments] = [flags[flags.indexOf('--control-repo') + 1], scratch()];
      symlinkSync(folder, join(environments, 'production'));
      const settings = [...puppetFolders(scratch()), `--environmentpath=${environments}`, '--certname=a'];
      await succeed('puppet', ['generate', 'types', ...settings]);
      expect(readdirSync(join(folder, '.resource_types'))).toContain('safe.pp');
      await expectHidden();
    });
  });

  describe('on the variables that encapi adds', () => {
    const step = inSteps(() => {});
    const ADDS = { enc_variables: true };

    step('finds a manifest that reads them', async () => {
      const { run, encapi, plain } = await estate(repoOf('if $enc_role { notify { "role": } }'), {
        a: ['{}', {}, ADDS],
      });
      expect((await run()).differences).toEqual(['a: `Notify[role]` is new in the catalog']);
      return { encapi, plain };
    });

    step('proves what the plain gate cannot', async ({ encapi, plain }) => {
      expect((await gate(encapi, ...plain)).notProved).toEqual([
        'a: encapi adds `enc_role` and `enc_env`, which a manifest may read',
      ]);
      const calm = await estate(repoOf(''), { a: ['{}', {}, ADDS] });
      expect(await calm.run()).toMatchObject({ open: true, compiled_hosts: 1, harmless: [] });
    });

    step('finds a template that reads them', async () => {
      const template = await estate(
        repoOf("notify { template('roles/motd'): }", { 'modules/roles/templates/motd': 'in <%= @enc_env %>' }),
        { a: ['{}', {}, ADDS] },
      );
      expect((await template.run()).open).toBe(false);
    });

    step('finds a computed name', async () => {
      const computed = await estate(
        repoOf("notify { 'n': message => getvar(join(['enc', 'env'], '_')) }\nnotify { \"x${x}\": }"),
        { a: ['{x: 1}', { x: 1 }, ADDS], b: ['{x: 1}', { x: 2 }, ADDS] },
      );
      const written = join(scratch(), 'w.yaml');
      expect((await computed.run('--write-waivers', written)).differences).toContain(
        'a,b: `Notify[n]`, attribute `message` changes',
      );
      return { computed, written };
    });

    step('opens with the waivers that it wrote for them', async ({ computed, written }) => {
      expect((await computed.run('--waivers', written)).open).toBe(true);
    });

    step('lets no waiver of another parameter cover their effects', async ({ computed }) => {
      expect(
        (await computed.run('--waivers', scratchFile('w.yaml', '- {parameter: x, reason: planned}'))).failing,
      ).toEqual(['a', 'b']);
    });
  });

  test("compiles a host as the compilers' puppet.conf and its own environment would", async () => {
    const environment = (reads) => ({
      'environment.conf': 'modulepath = site:$basemodulepath\nconfig_version = /bin/false\nenvironment_timeout = 0',
      'hiera.yaml': 'version: 5\nhierarchy: [{name: a, path: "%{::zone}.yaml"}]',
      'data/b.yaml': reads ? 'greeting: hello' : 'unused: 1',
      'site/roles/manifests/web.pp': 'class roles::web { include shared }',
    });
    const repo = Object.fromEntries(
      [
        ['production', false],
        ['feature', true],
      ].flatMap(([name, reads]) => Object.entries(environment(reads)).map(([path, text]) => [`${name}/${path}`, text])),
    );
    const confdir = scratch({
      'modules/shared/manifests/init.pp': "class shared { notify { lookup('greeting', undef, undef, 'none'): } }",
      'puppet.conf': `[server]\n${LENIENT}basemodulepath = $confdir/modules\nstoreconfigs = true\nstoreconfigs_backend = absent\n`,
    });
    const facts = factsFolder(['usual'], { agent_specified_environment: 'production' });
    writeFileSync(join(facts, 'chooses.json'), JSON.stringify({ values: { agent_specified_environment: 'feature' } }));
    const change = ['{zone: a}', { zone: 'b' }, { environment: 'testing' }];
    const { run, old } = await estate(repo, { usual: change, chooses: change }, facts);
    for (const host of ['usual', 'chooses'])
      writeFileSync(join(old.folder, host), 'classes: [roles::web]\nparameters: {zone: a}');
    expect((await run()).notProved).toContain('chooses,usual: it compiles here under neither answer');
    expect(await run('--puppet-confdir', confdir)).toMatchObject({
      harmless: ['usual: parameter `zone` has another value'],
      differences: expect.arrayContaining(['chooses: `Notify[hello]` is new in the catalog']),
    });
  });

  test('leaves no process and no folder behind when it is stopped during a compile', async () => {
    const [temporary, pidFile] = [scratch(), join(scratch(), 'pid')];
    const repo = repoOf(`notice(inline_template('<% File.write("${pidFile}", Process.pid); sleep 200 %>'))`);
    const { encapi, flags } = await estate(repo, { a: ['{x: 1}', {}] });
    const env = { ...isolatedEnv(), ...encapi.env, TMPDIR: temporary };
    const child = spawn(process.execPath, [ENCAPI, 'gate', ...flags], { env, stdio: 'ignore' });
    await expect.poll(() => existsSync(pidFile) && readFileSync(pidFile, 'utf8')).toMatch(/\d/);
    expect(readdirSync(temporary)).toHaveLength(1);
    child.kill('SIGTERM');
    expect(await once(child, 'exit')).toEqual([null, 'SIGTERM']);
    expect(readdirSync(temporary)).toEqual([]);
    const commandLine = `/proc/${readFileSync(pidFile, 'utf8')}/cmdline`;
    await expect.poll(() => (existsSync(commandLine) ? readFileSync(commandLine, 'utf8') : '')).toBe('');
    expect(await encapi.sql('select from audit.gate_results')).toEqual([]);
  });

  describe('that cannot compile', () => {
    const step = inSteps(async () => {
      const { encapi, flags, plain } = await estate(repoOf(''), { a: ['{x: 1}', {}] });
      return { encapi, flags, plain };
    });

    step('is closed, whatever is waived, if Puppet cannot be run', async ({ encapi, flags }) => {
      const all = ['--waivers', scratchFile('w.yaml', '- {host: "*", reason: all}')];
      const env = { ...encapi.env, ENCAPI_PUPPET_RUBY: '/absent/ruby' };
      expect(await cli(['gate', ...flags, ...all], { env })).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/GATE CLOSED: cannot check a: Puppet cannot be run: .*install Puppet/),
      });
    });

    step('refuses incomplete options', async ({ encapi, flags, plain }) => {
      for (const wrong of [[...plain, '--catalogs'], [...plain, '--facts', '.'], flags.slice(0, -2), flags.slice(2)])
        expect((await encapi.cli('gate', ...wrong)).code).toBe(2);
    });
  });
});

describeWith(NEEDS, 'encapi apply --dry-run --catalogs', () => {
  const repo = repoOf(`
    file { '/etc/motd': content => "<b>site \${site}\\n\`\`\` \${region}\\n" }
    file { '/secret': content => Sensitive(String($password)) }
    if $broken { fail('it is broken') }`);

  describe('of a change to several hosts', () => {
    const step = inSteps(async () => {
      const resolver = await serveHttp((_, response) => response.end('{"region": "resolved"}'));
      const encapi = await startClosedEncapi({ ENCAPI_DISTRO_API_URL: resolver });
      const roles = (site, password) => ({ 'roles::web': { default_params: { site, password } } });
      const own = { site: 'own', password: 'steady' };
      const file = (nodes, ...defaults) => scratchFile('i.json', inventory(nodes, { roles: roles(...defaults) }));
      const before = [
        node('edited', { params: { ...own, region: 'hidden' } }),
        node('held', { params: { ...own, x: 1 } }),
        node('calm', { params: { ...own, x: 1 } }),
        node('breaks', { params: own }),
        node('deleted'),
      ];
      await encapi.cli('apply', file(before, 'syd1', 'hunter2'));
      await encapi.seed([node('reached')], {}, 'other');
      await encapi.client.statuses.put('testing', {});
      await encapi.client.setEnvironment('held', { environment: 'testing' });
      const after = file(
        [
          node('edited', { params: own }),
          node('held', { environment: 'staging', params: { ...own, x: 1 } }),
          node('calm', { params: { ...own, x: 2 } }),
          node('breaks', { params: { ...own, broken: true } }),
          node('added'),
        ],
        'syd2',
        'hunter3',
      );
      const hosts = ['edited', 'held', 'calm', 'breaks', 'reached'];
      const flags = [
        '--dry-run',
        '--catalogs',
        `--puppet-confdir=${lenientConfdir()}`,
        '--repo-environment=production',
        '--repo-environment=testing',
        '--control-repo',
        scratch(repo),
        '--facts',
        factsFolder([...hosts, 'added']),
      ];
      const [text, markdown, json] = [
        await encapi.cli('apply', after, ...flags),
        await encapi.cli('apply', after, ...flags, '--format', 'markdown'),
        await encapi.cli('apply', after, ...flags, '--json'),
      ];
      return { encapi, after, hosts, text, markdown, json };
    });

    step('says which resources change on which hosts', ({ text }) => {
      expect(text.code).toBe(1);
      expect(text.stdout).toMatch(
        /Runs that would fail\n.*\n +breaks: .*it is broken.*`File\[\/etc\/motd\]`, attribute `content` changes\n +edited\n +- ``` hidden\n +\+ ``` resolved\n +reached\n +- <b>site syd1\n/s,
      );
      expect(text.stdout).toContain(
        'Catalogs: 3 hosts would change, 1 would fail, 2 would stay the same, 1 new would compile.',
      );
    });

    step('fences the differences in Markdown', ({ markdown }) => {
      expect(markdown.stdout).toMatch(
        /^### encapi plan for stack default\n.*### Changes in catalogs.*\n {4}```diff\n {4}- ``` hidden\n/s,
      );
    });

    step('shows no sensitive value in any format', ({ text, markdown, json }) => {
      for (const { output } of [text, markdown, json]) expect(output).not.toContain('hunter');
    });

    step('names the hosts that the apply then changes in real Puppet', async ({ encapi, after, hosts, json }) => {
      const documents = await Promise.all(hosts.map(async (host) => [host, (await encapi.lookUp(host)).text]));
      const old = encOfDocuments(Object.fromEntries(documents));
      expect((await encapi.cli('apply', after, '--allow-mass-change')).code).toBe(0);
      const { changes, failing } = JSON.parse(json.stdout).catalogs;
      const named = new Set([...changes, ...failing].flatMap(({ examples }) => examples.map(({ host }) => host)));
      expect([...named].sort()).toEqual(
        [...(await inPuppet(encapi, old.command, hosts, repo)).changed, 'deleted'].sort(),
      );
    });
  });

  describe('of a new host', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const args = [
        'apply',
        scratchFile('i.json', inventory([node('a', { params: { site: 'x' } })])),
        '--catalogs',
        '--control-repo',
        scratch(repo),
      ];
      return { encapi, args };
    });

    step('is refused without --dry-run', async ({ encapi, args }) => {
      expect((await encapi.cli(...args, '--facts', factsFolder(['a']))).code).toBe(2);
    });

    step('hides the values of a host without facts', async ({ encapi, args }) => {
      expect(await encapi.cli(...args, '--facts', factsFolder([]), '--dry-run')).toMatchObject({
        code: 0,
        // Nothing shows whether the value is sensitive.
        stdout: expect.stringMatching(/params.site: \(not shown\).*1 host: it has no facts/s),
      });
    });

    step('changes nothing', async ({ encapi }) => {
      expect(await encapi.certnames()).toEqual([]);
    });
  });
});
