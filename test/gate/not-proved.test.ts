import { cpSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { PuppetCa } from '../../bench/puppet-ca.ts';
import { encOfDocuments, factsFolder, gate, hostsFile } from '../support/cutover.ts';
import { cli, inventory, node, nodes, startEncapi } from '../support/encapi.ts';
import { eyamlKeys, hieraWith } from '../support/eyaml.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { inSteps, setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { lenientConfdir } from '../support/puppet.ts';
import { puppetDbHandler, serveHttp } from '../support/stand-ins.ts';

// What the gate cannot prove closes it, with the remedy, and can be waived by its cause.

const TRUSTED = 'its compile reads trusted data that the gate does not have';
const SERVER = 'its compile reads server facts that the gate does not have';
const ANSWER = 'classes: [roles::web]\nenvironment: production\n';

function asImported(certname, fields) {
  return node(certname, { enc_variables: false, ...fields });
}

function waiving(...waivers) {
  return [
    '--waivers',
    scratchFile(
      'w.json',
      waivers.map((its) => ({ ...its, reason: 'planned' })),
    ),
  ];
}

/** Each host runs its own code. Its old answer has `x`, which encapi lacks unless `fields` give it. */
async function estate(codeByHost, { files, fields = () => ({}) } = {}) {
  const hosts = Object.keys(codeByHost);
  const seeded = hosts.map((host) => asImported(host, { role: `roles::${host}`, ...fields(host) }));
  const old = encOfDocuments(
    Object.fromEntries(
      seeded.map(({ certname, role, environment }) => [
        certname,
        { classes: [role], environment, parameters: { x: 1 } },
      ]),
    ),
  );
  const manifests = hosts.map((host) => [
    `modules/roles/manifests/${host}.pp`,
    `class roles::${host} {\n${codeByHost[host]}\n}`,
  ]);
  const repo = scratch({ ...Object.fromEntries(manifests), 'manifests/site.pp': '', ...files });
  const encapi = await startEncapi();
  await encapi.seed(seeded);
  const flags = [
    '--old-enc',
    old.command,
    '--hosts',
    old.hosts,
    '--catalogs',
    '--workers',
    '1',
    '--control-repo',
    repo,
  ];
  const facts = factsFolder(hosts);
  return {
    encapi,
    flags,
    run: (...more) => gate(encapi, ...flags, '--puppet-confdir', lenientConfdir(), '--facts', facts, ...more),
  };
}

function causesOf({ raw }, host) {
  const isOf = ({ cause, examples }) => !cause.startsWith('parameter') && examples.some((its) => its.host === host);
  return raw.not_proved.filter(isOf).map(({ cause }) => cause);
}

describeWith(['postgres', 'puppet', 'curl'], 'a local compile', () => {
  const READS = {
    extension: ["if $trusted['extensions']['pp_role'] { notice($x) }", TRUSTED],
    external: ["$a = $trusted['external']", TRUSTED],
    dotted: ["$a = getvar('trusted.extensions.pp_role')", TRUSTED],
    computed: ["$a = getvar(join(['trus', 'ted']))[join(['exten', 'sions'])]", TRUSTED],
    merged: ['$a = {} + $trusted', TRUSTED],
    iterated: ['$trusted.each |$key, $value| { }', TRUSTED],
    erb: [`$a = inline_template('<%= @trusted["extensions"].size %>')`, TRUSTED],
    ruby: ['$a = roles::peek()', TRUSTED],
    hiera: ["$a = lookup('roles::key', undef, undef, 1)", TRUSTED],
    servername: ["if $servername == 'puppet' { notice($x) }", SERVER],
    qualified: ['$a = $::serverip', SERVER],
    hash: ["$a = $server_facts['serverversion']", SERVER],
    template: [`$a = inline_template('<%= "a" == @servername %>')`, SERVER],
    epp: ["$a = inline_epp('<%= $servername %>')", SERVER],
    certname: ['$a = $settings::certname', "its compile reads the compilers' settings"],
    definition: ['Roles::Check <<| |>>', 'it collects a defined type, whose body was not compiled'],
  };
  const PROVED = {
    known:
      "$a = [$trusted['certname'], getvar('trusted.domain'), $server_facts['environment'], $settings::storeconfigs]",
    interpolated: "$a = lookup('site_key')",
    unreached: "if false { notice($trusted['extensions'], $servername) }",
    shadowed: `$servername = 'www'\n$a = [$servername, inline_template('<%= @servername %> <%= @trusted["certname"] %>')]`,
    builtin: 'File <<| |>>',
  };
  const files = {
    'hiera.yaml': 'version: 5\nhierarchy: [{name: a, paths: ["%{trusted.certname}.yaml", common.yaml]}]',
    'data/common.yaml': 'site_key: "%{trusted.hostname}"',
    'modules/roles/manifests/check.pp': 'define roles::check { notice($::x) }',
    'modules/roles/lib/puppet/functions/roles/peek.rb':
      "Puppet::Functions.create_function(:'roles::peek') { def peek; Puppet.lookup(:trusted_information).extensions.key?('a'); end }",
  };

  describe('of manifests that read what only a server has', () => {
    const shared = setUpOnce(async () => {
      const code = Object.entries(READS).map(([host, [text]]) => [host, text]);
      const hiera = "$a = lookup('other::key', undef, undef, 1)";
      const level = 'version: 5\nhierarchy: [{name: a, path: "%{trusted.extensions.pp_role}/%{::x}.yaml"}]';
      const { run } = await estate(
        { ...Object.fromEntries(code), hiera, ...PROVED },
        { files: { ...files, 'modules/other/hiera.yaml': level } },
      );
      return { run, report: await run() };
    });

    test.each(Object.entries(READS))('does not prove %s', (host, [, cause]) => {
      expect(causesOf(shared.report, host)).toEqual([cause]);
    });

    test('proves those that read only what it has', () => {
      expect(shared.report.harmless).toEqual([`${Object.keys(PROVED).sort()}: parameter \`x\` is missing`]);
    });

    test('counts the hosts as not proved, and says what would prove them', () => {
      const { raw } = shared.report;
      expect(raw).toMatchObject({
        differences: [],
        not_proved_hosts: 16,
        verdict: expect.stringContaining('16 of 21 hosts are not proved'),
      });
      expect(new Set(raw.failing.map(({ result }) => result))).toEqual(new Set(['not_proved']));
      expect(raw.not_proved.find(({ cause }) => cause === TRUSTED).remedy).toContain('--puppetdb-url');
    });

    test('opens when the causes are waived, or the parameter is', async () => {
      expect((await shared.run(...waiving({ cause: 'its compile reads*' }))).failing).toEqual(['definition']);
      expect((await shared.run(...waiving({ parameter: 'x' }))).open).toBe(true);
    });

    test('proves the readers of trusted data once PuppetDB gives it', async () => {
      const facts = { a: 1, trusted: { extensions: { pp_role: 'web' }, external: {} } };
      const url = await serveHttp(puppetDbHandler(Object.keys(READS).map((certname) => ({ certname, facts }))));
      expect((await shared.run('--puppetdb-url', url)).notProved.join()).not.toContain(TRUSTED);
    });
  });

  test('reads the forms in which facts are saved, and believes only the trusted data of PuppetDB', async () => {
    const code = `notify { "\${facts['os']['family']} \${trusted['extensions']['pp_role']} \${x}": }`;
    const hosts = ['rows', 'inventory', 'single', 'forged'];
    const { encapi, flags } = await estate(Object.fromEntries(hosts.map((host) => [host, code])));
    const [os, trusted] = [{ family: 'Debian' }, { extensions: { pp_role: 'web' }, external: {} }];
    const row = (certname) => ({ certname, environment: 'production', facts: { os }, trusted });
    const run = (facts) => gate(encapi, ...flags, '--puppet-confdir', lenientConfdir(), '--facts', facts);
    const folder = scratch({
      'rows.json': Object.entries({ os, trusted }).map(([name, value]) => ({ certname: 'rows', name, value })),
      'inventory.json': [row('inventory')],
      'single.json': row('single'),
      'forged.json': { name: 'forged', values: { os, trusted } },
    });
    const report = await run(folder);
    expect(report.differences).toContain('inventory,rows,single: `Notify[Debian web 1]` is no longer in the catalog');
    expect(report.notProved).toEqual([`forged: ${TRUSTED}`]);
    expect((await run(scratchFile('all.json', hosts.map(row)))).differences).toContain(
      'forged,inventory,rows,single: `Notify[Debian web 1]` is no longer in the catalog',
    );
  });

  describe("with facts whose keys are not in the agent's order", () => {
    const onlyFor = (key, choice) => `notify { 'n': message => ${choice} ? { '${key}' => $x, default => 0 } }`;
    const DEPENDS = {
      first: onlyFor('nvme0n1', "$facts['disks'].keys[0]"),
      matching: onlyFor('eth1', "$facts['net']['nics'].keys.filter |$n| { $n =~ /^eth/ }[0]"),
      pair: onlyFor('eth2 lo', "$facts['net']['nics'].keys[0, 2].join(' ')"),
      merged: onlyFor('nvme0n1', '({} + $disks).keys[0]'),
      copied: onlyFor('nvme0n1', "inline_template('<%= @disks.dup.first[0] %>')"),
      listed: onlyFor('b', "$facts['list'][0].keys[0]"),
      many: onlyFor('e', "$facts['many'].keys[1]"),
      passed: "roles::takes { 'a': its => $many, goes_through => true }",
      top: onlyFor('list', '$facts.keys[0]'),
      fails: "if $facts['disks'].keys[0] != 'sda' and !$x { fail('no') }",
    };
    const SAME = {
      equal: "notify { 'n': message => $facts['disks'].keys[0] }",
      each: "$facts['net']['nics'].each |$name, $its| { notify { $name: } }",
      named:
        "notify { 'n': message => [$many['a'], $facts.dig('many', 'b'), getvar('facts.many.c'), $many.size, 'a' in $many] }",
      typed: "$a = type($many)\nroles::takes { 'a': its => $many, goes_through => false }",
    };
    const facts = {
      disks: { sda: 1, nvme0n1: 1 },
      net: { nics: { lo: 1, eth0: 1, eth1: 1, eth2: 1 } },
      many: { a: 1, b: 1, c: 1, d: 1, e: 1 },
      list: [{ a: 1, b: 1 }],
    };
    const hosts = Object.keys({ ...DEPENDS, ...SAME });
    const shared = setUpOnce(() => {
      const takes = `define roles::takes(Hash[String, Integer] $its, $goes_through) {
        notify { 'n': message => if $goes_through { $its.keys[0] } else { [$its['a'], $its] } }
      }`;
      return estate({ ...DEPENDS, ...SAME }, { files: { 'modules/roles/manifests/takes.pp': takes } });
    });
    const run = (given) => gate(shared.encapi, ...shared.flags, '--puppet-confdir', lenientConfdir(), '--facts', given);

    test('proves a host only if no order changes its result', async () => {
      const rows = hosts.map((certname) => ({ certname, facts }));
      const report = await run(scratchFile('f.json', rows));
      expect(report.differences).toEqual([]);
      expect(report.failing).toEqual(Object.keys(DEPENDS).sort());
      expect(causesOf(report, 'matching')).toEqual([expect.stringContaining('the order of the keys')]);
    });

    test("believes the order of Puppet's cache, and not that of Facter's output", async () => {
      const printed = scratch({ 'first.json': facts });
      cpSync(factsFolder(hosts.slice(1), facts), printed, { recursive: true });
      expect((await run(printed)).failing).toEqual(['first']);
    });
  });

  test('does not take the environment of the last run for the choice of the agent', async () => {
    const hosts = ['set', 'remembered', 'fresh'];
    const web = 'modules/roles/manifests/web.pp';
    const repo = scratch({ [`production/${web}`]: 'class roles::web {}', [`staging/${web}`]: 'class roles::web {}' });
    const answer = { classes: ['roles::web'], parameters: { x: 1 } };
    const old = encOfDocuments(Object.fromEntries(hosts.map((host) => [host, answer])));
    const encapi = await startEncapi();
    await encapi.seed(hosts.map((host) => asImported(host, { environment: 'testing' })));
    const rows = hosts.map((certname) => ({
      certname,
      environment: certname === 'fresh' ? 'production' : 'staging',
      facts: { a: 1, ...(certname === 'set' && { agent_specified_environment: 'staging' }) },
    }));
    const flags = ['--catalogs', '--control-repo', repo, '--facts', scratchFile('f.json', rows)];
    expect((await gate(encapi, '--old-enc', old.command, ...flags)).failing).toEqual(['remembered']);
  });

  test('pins the effects of a parameter whose own values it may not write into a waiver', async () => {
    const code = "file { '/a': content => Sensitive(String($x > 1)) }\nfile { '/b': content => String($x * 2) }";
    const { encapi, run } = await estate({ a: code }, { fields: () => ({ params: { x: 8 } }) });
    const written = join(scratch(), 'w.yaml');
    await run('--write-waivers', written);
    expect((await run('--waivers', written)).open).toBe(true);
    await encapi.seed([asImported('a', { role: 'roles::a', params: { x: 800 } })]);
    expect((await run('--waivers', written)).differences).toContain('a: `File[/b]`, attribute `content` changes');
  });

  test('takes one checkout for production, unless another environment is named', async () => {
    const { run } = await estate(
      { a: '', b: '' },
      { fields: (host) => (host === 'a' ? { environment: 'staging' } : {}) },
    );
    const cause = 'the control repo is not of its environment';
    expect((await run()).notProved).toEqual(['a: parameter `x` is missing', `a: ${cause}`]);
    expect((await run('--repo-environment', 'staging')).failing).toEqual(['b']);
    expect((await run(...waiving({ cause }))).open).toBe(true);
  });

  test('lets the waiver of a cause cover no other class of a host that was not compiled', async () => {
    const { run } = await estate(
      { a: '', b: '' },
      { fields: (host) => ({ environment: 'staging', classes: host === 'a' ? { 'roles::b': {} } : {} }) },
    );
    expect((await run(...waiving({ cause: 'the control repo is not*' }))).differences).toEqual([
      'a: class `roles::b` is new',
    ]);
  });

  test('names the hosts that collect what a waived host exports', async () => {
    const code = {
      exporter: "@@file { '/a': content => String($x) }",
      files: 'File <<| |>>',
      users: 'User <<| |>>',
      blind: '$a = $servername',
    };
    const { run } = await estate(code, { fields: (host) => ({ params: { x: host === 'exporter' ? 2 : 1 } }) });
    expect((await run(...waiving({ host: 'exporter' }))).notProved).toEqual([
      'blind: it may collect a type of which other hosts will export other resources',
      'files: it collects a type of which other hosts will export other resources',
    ]);
    expect((await run(...waiving({ host: 'exporter' }, { cause: '*will export other resources' }))).open).toBe(true);
  });

  test('names the hosts that query PuppetDB, in which a waived host gets another catalog', async () => {
    const code = { waived: 'notify { "${x}": }', asks: '$a = query_nodes()', quiet: '', blind: '$a = $servername' };
    const fields = (host) => ({ params: { x: host === 'waived' ? 2 : 1 } });
    const files = {
      'modules/roles/lib/puppet/functions/query_nodes.rb':
        'Puppet::Functions.create_function(:query_nodes) { def query_nodes; []; end }',
    };
    const { run } = await estate(code, { files, fields });
    expect((await run(...waiving({ host: 'waived' }))).notProved).toEqual([
      'asks: it queries PuppetDB, where other hosts will have other catalogs',
      'blind: it may query PuppetDB, where other hosts will have other catalogs',
    ]);
    expect((await run(...waiving({ host: 'waived' }, { cause: '*PuppetDB, where*' }))).open).toBe(true);

    const withoutQueries = await estate({ ...code, asks: '' }, { fields });
    expect(await withoutQueries.run(...waiving({ host: 'waived' }))).toMatchObject({ open: true, compiled_hosts: 1 });
  });

  test('names the hosts that collect from a host that starts to compile', async () => {
    const code = { mended: "if $x == 1 { fail('no') }\n@@file { '/a': }", files: 'File <<| |>>' };
    const { run } = await estate(code, { fields: (host) => ({ params: { x: host === 'mended' ? 2 : 1 } }) });
    expect((await run(...waiving({ host: 'mended' }))).failing).toEqual(['files']);
  });

  test('sees what a collector of virtual resources would do to collected ones', async () => {
    const { run } = await estate({ a: "File <<| |>>\nFile <| tag == 'shared' |> { owner => $x }" });
    expect((await run()).differences).toContain(
      'a: `Collector[1, of exported File resources]`, attribute `virtual collectors` changes',
    );
  });

  test('compiles a host whose answer stays the same only with --compile-all', async () => {
    const { run } = await estate({ a: "fail('no')" }, { fields: () => ({ params: { x: 1 } }) });
    expect((await run()).open).toBe(true);
    expect((await run('--compile-all')).broken).toEqual(['a: it fails to compile under the answer that it keeps']);
  });

  test('leads with the error that is the cause', async () => {
    const code = {
      nested: 'class { roles::typed: port => $x }',
      erb: "$a = template('roles/a.erb')",
      several: 'unless $x { include roles::invalid }',
    };
    const { run } = await estate(code, {
      files: {
        'modules/roles/manifests/typed.pp': 'class roles::typed(Integer $port) {}',
        'modules/roles/manifests/invalid.pp': 'class roles::invalid { $1 = 1\n$a::b = 2 }',
        'modules/roles/templates/a.erb': '\n<%= @x + 1 %>',
      },
    });
    const [{ cause, examples }] = (await run()).raw.differences;
    expect(cause).toBe('compiles today, will fail to compile');
    expect(examples.map(({ detail }) => detail)).toEqual([
      expect.stringMatching(/^undefined method .\+' for nil.*\(template roles\/a.erb: .*a.erb, line: 2\)/),
      expect.stringMatching(/^Class\[Roles::Typed\]: .*'port'.* \(file: modules\/roles\/manifests\/nested.pp, line: 2/),
      expect.stringMatching(/^Illegal attempt to assign to the numeric match result variable/),
    ]);
  });
});

describeWith(['postgres', 'puppet', 'curl', 'eyaml'], 'a diff', () => {
  test('hides a sensitive value, and nothing around it', async () => {
    const keys = await eyamlKeys();
    const code = `
      file { '/a': content => "login \${lookup('login')}\\nport \${x}\\n" }
      file { '/b': content => "\${x} \${lookup('login')}" }
      class { 'roles::ssh': password_authentication => "ask\${x}", password_file => '/etc/shadow' }
      file { '/c': content => "\${x} /etc/shadow" }
      if $x == 2 { user { 'u': password => 'canary2', shell => '/bin/zsh' } }`;
    const files = {
      'hiera.yaml': hieraWith(keys),
      'data/common.eyaml': `login: ${await keys.encrypt('canary1')}`,
      'modules/roles/manifests/ssh.pp': 'class roles::ssh($password_authentication, $password_file) {}',
    };
    const { raw } = await (await estate({ a: code }, { files, fields: () => ({ params: { x: 2 } }) })).run();
    expect(raw.differences.flatMap(({ examples }) => examples[0].diff ?? [])).toEqual([
      ...['- ask1', '+ ask2', '- port 1', '+ port 2', '- 1 [sensitive]', '+ 2 [sensitive]'],
      ...['- 1 /etc/shadow', '+ 2 /etc/shadow', '+ name => "u"', '+ password => [sensitive]', '+ shell => "/bin/zsh"'],
    ]);
  });

  test('hides the parts of a decrypted value, also in waivers and in the stored result', async () => {
    const keys = await eyamlKeys();
    const code = {
      split: "exec { \"/bin/login -p${lookup('pair').split(':')[1]} ${x}\": }",
      indented: `file { '/a': content => "\${x}\\n\${lookup('ring').regsubst('^', "\${x}  ", 'G')}" }`,
      upper: 'notify { "${x} ${lookup(\'pair\').upcase}": }',
      fails: "if $x == 2 { fail(lookup('pair').split(':')[1].regsubst('7', ' ')) }",
      words: "include roles::postgres\nfile { '/b': content => \"${x} postgres password ${lookup('url').length}\" }",
    };
    const data = {
      pair: 'service:canary7781',
      ring: '[client.admin]\n  key = AQBcanary/k1fAAAAABAAq==\n',
      url: 'password = x\ndb:postgres:canary',
    };
    const files = { 'hiera.yaml': hieraWith(keys), 'modules/roles/manifests/postgres.pp': 'class roles::postgres {}' };
    files['data/common.eyaml'] = {};
    for (const [name, text] of Object.entries(data)) files['data/common.eyaml'][name] = await keys.encrypt(text);
    const { encapi, run } = await estate(code, { files, fields: () => ({ params: { x: 2 } }) });
    const written = join(scratch(), 'w.yaml');
    const shown = JSON.stringify((await run('--write-waivers', written, '--exclude', 'fails')).raw);
    expect(shown).toContain('+ 2 postgres password 31');
    await run();
    const stored = JSON.stringify(await encapi.sql('select * from audit.gate_results'));
    expect(stored).toContain('only the output of the gate has the error');
    for (const text of [shown, stored, readFileSync(written, 'utf8')]) expect(text).not.toMatch(/canary|k1fAAAA/i);
  });
});

describeWith(['postgres', 'puppet', 'curl'], 'a value from a Hiera backend that reads no plain file', () => {
  test('is hidden in a diff', async () => {
    const files = {
      'hiera.yaml': { version: 5, hierarchy: [{ name: 'store', lookup_key: 'roles::store' }] },
      'modules/roles/functions/store.pp': `function roles::store($key, $options, $context) {
        if $key == 'login' { 'canary1' } else { $context.not_found }
      }`,
    };
    const code = { a: `file { '/a': content => "\${x} \${lookup('login')}" }` };
    const { raw } = await (await estate(code, { files, fields: () => ({ params: { x: 2 } }) })).run();
    expect(raw.differences[0].examples[0].diff).toEqual(['- 1 [sensitive]', '+ 2 [sensitive]']);
  });
});

describeWith(['postgres', 'puppet'], 'a class on basemodulepath', () => {
  const step = inSteps(() => {
    const confdir = scratch({
      'puppet.conf': '[server]\nbasemodulepath = $confdir/shared\n',
      'shared/base/manifests/init.pp': 'class base {}',
    });
    const repo = scratch({
      'environment.conf': 'modulepath = site:$basemodulepath',
      'site/bad/manifests/init.pp': 'class bad { if }',
    });
    const flags = ['--control-repo', repo, '--puppet-confdir', confdir];
    const validate = (fields, env) =>
      cli(['validate', scratchFile('i.json', inventory([node('a', fields)])), ...flags], { env });
    return { flags, validate };
  });

  step('is found by validate', async ({ validate }) => {
    expect(await validate({ role: 'base' })).toMatchObject({ code: 0, stderr: '' });
  });

  step('is found by the gate', async ({ flags }) => {
    const encapi = await startEncapi();
    await encapi.seed([node('a', { role: 'base' })]);
    expect((await gate(encapi, '--hosts', hostsFile(['a']), ...flags)).open).toBe(true);
  });

  step('is told from one that Puppet cannot load', async ({ validate }) => {
    expect((await validate({ role: 'bad' })).stderr).toMatch(/class bad is missing in production: .*Syntax error/);
  });

  step('is told from one that another environment may have', async ({ validate }) => {
    expect(await validate({ role: 'absent', environment: 'staging' })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('unchecked in staging: the checkout stands for production'),
    });
  });

  step('is not found without Puppet', async ({ validate }) => {
    expect((await validate({ role: 'base' }, { ENCAPI_PUPPET_RUBY: '/absent' })).stderr).toContain('no module base');
  });
});

describeWith(['postgres', 'curl', 'openssl'], 'the gate', () => {
  async function withScript(script, seeded = [asImported('a')], more = {}) {
    const encapi = await startEncapi();
    await encapi.seed(seeded, more);
    const flags = ['--old-enc', scratchFile('enc', `#!/bin/sh\n${script}\n`), '--hosts', hostsFile(['a'])];
    return { encapi, flags, run: (...extra) => gate(encapi, ...flags, ...extra) };
  }
  const ONLY_A = `[ "$1" = a ] && printf '${ANSWER}'`;

  test('closes if the old classifier gives classes to any unknown host', async () => {
    const { run } = await withScript(`printf '${ANSWER}'`);
    expect(await run()).toMatchObject({
      differences: ['any-unknown-host.invalid: an unknown host is classified today, and will fail'],
      verdict: expect.stringMatching(/^GATE CLOSED: a new host would not be treated as it is today/),
    });
    expect((await run(...waiving({ cause: 'an unknown host*' }))).open).toBe(true);
  });

  test('compares a catch-all with what an unknown host gets today', async () => {
    const admit = { role: 'roles::web', environment: 'production' };
    const withCatchAll = (script) =>
      withScript(script, undefined, { groups: [{ name: 'all', match: { certname: '*' }, admit }] });
    expect((await (await withCatchAll(`printf '${ANSWER}'`)).run()).differences).toEqual([]);
    expect((await (await withCatchAll(ONLY_A)).run()).differences).toEqual([
      'any-unknown-host.invalid: an unknown host fails today, and will be classified',
    ]);
  });

  test('takes an answer from the cache of node.rb for no proof, and other words on stderr for a note', async () => {
    const cached = await withScript(`echo 'Serving cached ENC: Connection refused' >&2; ${ONLY_A}`);
    expect((await cached.run()).notProved).toEqual(['a: the old ENC answered from its cache']);
    const noisy = await withScript(`echo 'deprecated' >&2; ${ONLY_A}`);
    expect(await noisy.run()).toMatchObject({
      open: true,
      notes: ['the old ENC wrote to stderr for 1 host (a: deprecated)'],
    });
  });

  test('runs an ENC with the HOME and LANG of its own user', async () => {
    const { encapi, flags } = await withScript(`[ "$HOME $LANG $LC_ALL" = '/home/of/puppet C.UTF-8 ' ] && ${ONLY_A}`);
    const env = { ...encapi.env, HOME: '/home/of/puppet', LANG: 'C.UTF-8', LC_ALL: '' };
    expect((await cli(['gate', ...flags], { env })).stdout).toContain('GATE OPEN');
  });

  test('says when the console will not know of a run', async () => {
    const { encapi, flags } = await withScript(ONLY_A);
    expect((await cli(['gate', ...flags], { env: { ENCAPI_URL: encapi.url } })).stdout).toContain(
      'the result was not stored, so the console will not know of this run: there is no write token',
    );
  });

  test('lists every host that it could not check, also in the console', async () => {
    const many = nodes(60);
    const { encapi, run } = await withScript('kill -9 $$', [asImported('a'), ...many]);
    const report = await run(...waiving({ host: '*' }));
    expect(report.failing).toHaveLength(61);
    expect(report.problems.length).toBeGreaterThanOrEqual(20);
    const { text } = await encapi.get('/ui/gates/1/not_proved/1');
    const page = text + (await encapi.get('/ui/gates/1/not_proved/1?page=2')).text;
    expect(many.filter(({ certname }) => !page.includes(certname))).toEqual([]);
    expect((await encapi.get('/ui/gates/1')).text).toContain('To prove it: mend the problem');
  });

  describe('on a host that PuppetDB has expired, and only the old classifier knows', () => {
    const step = inSteps(async () => {
      const old = encOfDocuments({ a: ANSWER, away: ANSWER, revoked: ANSWER, outdated: ANSWER, retired: ANSWER });
      const encapi = await startEncapi();
      await encapi.seed([asImported('a')]);
      const since = '2026-01-01T00:00:00Z';
      const known = [
        { certname: 'a' },
        { certname: 'retired', deactivated: since },
        ...['away', 'revoked', 'dead'].map((certname) => ({ certname, expired: since })),
      ];
      const puppetdb = ['--puppetdb-url', await serveHttp(puppetDbHandler(known))];
      const [ca, cadir] = [await PuppetCa.create(scratch()), scratch()];
      mkdirSync(join(cadir, 'signed'));
      for (const name of ['a', 'away', 'revoked', 'outdated', 'service']) {
        const { cert } = await ca.issue(name, name === 'outdated' ? { expiresAt: new Date(since) } : {});
        cpSync(cert, join(cadir, `signed/${name}.pem`));
      }
      await ca.revoke('revoked');
      cpSync(ca.crl, join(cadir, 'ca_crl.pem'));
      return {
        old,
        encapi,
        cadir,
        puppetdb,
        run: (...more) => gate(encapi, '--old-enc', old.command, ...puppetdb, ...more),
      };
    });

    step('does not prove it without the CA', async ({ run }) => {
      expect((await run()).notProved).toEqual(['away,revoked: PuppetDB has expired it, and it is not seeded']);
    });

    step('reports it if its certificate is valid', async ({ run, cadir }) => {
      expect(await run('--ca-dir', cadir)).toMatchObject({
        differences: ['away: not seeded'],
        notProved: [],
        broken: [],
      });
    });

    step('opens once it is imported from the same lists', async ({ old, encapi, cadir, puppetdb, run }) => {
      const file = join(scratch(), 'inventory.yaml');
      const { stderr } = await encapi.cli(
        'import',
        'enc',
        '--command',
        old.command,
        ...puppetdb,
        '--ca-dir',
        cadir,
        '--into',
        file,
      );
      expect(stderr).toMatch(/only the CA lists it, and it has no answer\n +service/);
      expect(readFileSync(file, 'utf8')).toContain('away');
      await encapi.cli('apply', file);
      expect((await run('--ca-dir', cadir)).open).toBe(true);
    });

    step('names the folder that it needs', async ({ run }) => {
      expect((await run('--ca-dir', scratch())).problems).toEqual([
        expect.stringContaining('puppet config print cadir'),
      ]);
    });
  });
});

describeWith(['postgres', 'puppet', 'curl'], 'config_data in the old answer', () => {
  test('is a finding of the import, and a difference that no local compile makes harmless', async () => {
    const old = encOfDocuments({
      a: `${ANSWER}config_data: {ntp: {token: canary}}\n`,
      b: `${ANSWER}config_data: {}\n`,
    });
    const encapi = await startEncapi();
    const imported = await encapi.cli('import', 'enc', '--command', old.command, '--hosts', old.hosts);
    expect(imported.stderr).toMatch(/1 host: its config_data is left out/);
    await encapi.cli('apply', scratchFile('i.yaml', imported.stdout));
    const repo = scratch({ 'modules/roles/manifests/web.pp': 'class roles::web {}' });
    const report = await gate(
      encapi,
      '--old-enc',
      old.command,
      '--catalogs',
      '--control-repo',
      repo,
      '--facts',
      factsFolder(['a']),
    );
    expect(report.differences).toEqual(['a: `config_data` is missing']);
    expect(JSON.stringify(report)).not.toContain('canary');
  });
});
