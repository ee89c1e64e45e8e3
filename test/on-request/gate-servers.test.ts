import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PuppetCa } from '../../bench/puppet-ca.ts';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { sample } from '../support/arbitraries.ts';
import { encOfDocuments, factsFolder, gate } from '../support/cutover.ts';
import { cli, node, startEncapi } from '../support/encapi.ts';
import { eyamlKeys } from '../support/eyaml.ts';
import { scratch, scratchFile, writeFiles } from '../support/files.ts';
import { share } from '../support/groups.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { agentOf, documentedAuthRule, ON_LOOPBACK, startPuppetServer } from '../support/puppet-server.ts';
import { allStored, startPuppetDbWith } from '../support/puppetdb.ts';

// An estate moves between two real Puppet Servers that share a real PuppetDB. Real agents are the judge of the gate.

const PP_ROLE = '1.3.6.1.4.1.34380.1.1.13';
const SECRETS = { gold: 'canary-gold-7391', silver: 'canary-silver-2846' };
const PARAMS = { by_role: 1, by_server: 1, by_staging: 1, port: 80, threshold: 5, tier: 'gold', unread: 1, zone: 'a' };

/** The agent of `lab` chooses its environment. `mon` collects what `db` exports. */
const HOSTS = {
  web: { pp_role: 'web', environment: 'production', classes: ['roles::base', 'roles::web'] },
  cache: { pp_role: 'cache', environment: 'staging', classes: ['roles::base', 'roles::own'] },
  db: { pp_role: 'db', environment: 'production', classes: ['roles::base', 'roles::db'] },
  mon: { pp_role: 'mon', environment: 'production', classes: ['roles::base', 'roles::mon'] },
  lab: { pp_role: 'lab', chooses: 'staging', classes: ['roles::base'], params: { deferred: 'first' } },
  key: { pp_role: 'key', environment: 'production', classes: ['roles::base'], params: { bytes: 'first' } },
};
/** PuppetDB puts the shorter key first. */
const DISKS = { nvme0n1: {}, sda: {} };
/** A server puts `sdb` first, because it keeps more than eight keys in an order of its own. */
const VOLUMES = Object.fromEntries([...'abcdefghi'].map((letter) => [`sd${letter}`, {}]));
const NAMES = Object.keys(HOSTS);
const certnameOf = (name) => `${name}.example.net`;

const SITE = `
class roles::base {
  if $trusted['extensions']['pp_role'] == 'web' { notify { "role \${by_role}": } }
  if $servername =~ /example.net$/ and $facts['watches_server'] { notify { "server \${by_server}": } }
  notify { 'greeting': message => lookup('greeting') }
  notify { 'login': message => lookup('login') }
  @notify { 'virtual': message => getvar('unrealized') }
  if getvar('realizes') { realize Notify['virtual'] }
  if getvar('deferred') { notify { 'deferred': message => Deferred('unwrap', [Sensitive($deferred)]) } }
  notify { 'typed': message => getvar('binary') ? { true => Binary('aGk='), default => 'aGk=' } }
  notify { 'disk': message => getvar('first_disk') ? { true => $facts['disks'].keys[0], default => 'sda' } }
  notify { 'volume': message => getvar('first_volume') ? { true => $facts['volumes'].keys[0], default => 'sdb' } }
  if $facts['queries'] { notify { 'peers': message => puppetdb_query('resources[title] { type = "Notify" }').size } }
  if getvar('quotes') { fail("cannot log in with \${lookup('login')}") }
  if getvar('unwraps') { notify { 'unwrapped': message => "key \${lookup('wrapped').unwrap}" } }
  if getvar('misuses') { assert_type(Pattern[/^x/], lookup('spare')) }
  if getvar('bytes') { notify { 'bytes': message => Deferred('sprintf', ['%s', Binary($bytes, '%s')]) } }
  if getvar('splits') { notify { "password \${lookup('spare').split(':')[1]}": } }
  $facts['picks'].lest || { [] }.each |$fact| {
    $first = $facts[$fact].keys.filter |$name| { $name =~ /^eth/ }[0]
    notify { 'picked': message => $first ? { 'eth1' => $unread, default => $first } }
  }
  if $facts['names_server'] { notify { 'agent': message => "server = \${servername}" } }
}
class roles::web($workers = 4) { notify { 'web': message => [$workers, assert_type(Integer, $port)] } }
class roles::db { @@roles::check { $trusted['certname']: port => $port } }
class roles::mon { Roles::Check <<| |>> }
class roles::own {
  @@notify { 'own': }
  if getvar('collects_own') { Notify <<| title == 'own' |>> }
}
class roles::empty {}
define roles::check($port) { notify { "check \${title}": message => "\${port} \${::threshold}" } }`;

async function environmentFiles() {
  const keys = await eyamlKeys();
  const hierarchy = [
    { name: 'tiers', lookup_key: 'eyaml_lookup_key', path: '%{::tier}.yaml', options: keys.options },
    { name: 'roles', paths: ['%{trusted.extensions.pp_role}/%{::zone}.yaml', 'common.yaml'] },
  ];
  const files = {
    'hiera.yaml': { version: 5, hierarchy },
    'data/common.yaml': 'greeting: hello\nwrapped: canary-wrapped\nlookup_options: {wrapped: {convert_to: Sensitive}}',
    'data/db/b.yaml': 'greeting: hello from b',
  };
  for (const [tier, secret] of Object.entries(SECRETS))
    files[`data/${tier}.yaml`] =
      `login: ${await keys.encrypt(secret)}\nspare: ${await keys.encrypt('spare:canary-spare')}`;
  const inEnvironment = (name, more) =>
    Object.entries({ ...files, 'manifests/site.pp': SITE + more }).map(([path, text]) => [`${name}/${path}`, text]);
  return Object.fromEntries([
    ...inEnvironment('production', ''),
    ...inEnvironment('staging', '\nnotify { "staging ${by_staging}": }'),
  ]);
}

/** `change` has parameters to set, or with `undefined` to remove, and fields of the node under `$node`. */
function nodeOf(name, { $node, ...change } = {}) {
  const {
    environment = 'testing',
    classes: [role, ...others],
  } = HOSTS[name];
  const classes = Object.fromEntries(others.map((its) => [its, {}]));
  const params = { ...PARAMS, ...HOSTS[name].params, ...change };
  return node(certnameOf(name), { role, environment, classes, params, enc_variables: false, ...$node });
}

/** Puppet Server 7 does not show the arguments of their Deferreds, so the gate proves them only by equal answers. */
const WITH_DEFERRED = ['lab', 'key'];

function excluding(names) {
  return names.flatMap((name) => ['--exclude', certnameOf(name)]);
}

const generatedChange = fc.tuple(
  fc.constantFrom('web', 'cache', 'db', 'mon'),
  fc
    .subarray(['by_role', 'by_server', 'by_staging', 'threshold', 'unread', 'zone'], { minLength: 2, maxLength: 3 })
    .map((names) => Object.fromEntries(names.map((name) => [name, 'b']))),
);

const CHANGES = [
  ['web', { unread: undefined }, 'same'],
  ['web', { by_role: undefined }, 'changes'],
  ['db', { by_role: undefined }, 'same'],
  ['db', { zone: 'b' }, 'changes'],
  ['web', { zone: 'b' }, 'same'],
  ['web', { by_server: undefined }, 'changes'],
  ['mon', { by_server: undefined }, 'same'],
  ['cache', { by_staging: undefined }, 'changes'],
  ['web', { by_staging: undefined }, 'same'],
  ['lab', { by_staging: undefined }, 'changes'],
  ['mon', { threshold: undefined }, 'changes'],
  ['db', { threshold: undefined }, 'same'],
  ['db', { port: 81 }, 'changes'],
  ['web', { tier: 'silver' }, 'changes'],
  ['web', { port: '80' }, 'changes'],
  ['web', { unrealized: 1 }, 'same'],
  ['web', { realizes: true }, 'changes'],
  ['cache', { collects_own: true }, 'changes'],
  ['cache', { unread: 2 }, 'same'],
  ['lab', { deferred: 'canary-second' }, 'changes'],
  ['web', { $node: { environment: 'staging' } }, 'changes'],
  ['mon', { $node: { environment: 'testing' } }, 'same'],
  ['web', { $node: { classes: { 'roles::web': { workers: 8 } } } }, 'changes'],
  ['web', { $node: { classes: { 'roles::web': { workers: 4 } } } }],
  ['mon', { $node: { classes: { 'roles::mon': {}, 'roles::empty': {} } } }, 'changes'],
  ['db', { $node: { enc_variables: true } }, 'same'],
  ['web', { binary: true }, 'changes'],
  ['web', { first_disk: true }, 'changes'],
  ['web', { first_volume: true }, 'changes'],
  ['web', { quotes: true }, 'changes'],
  ['web', { unwraps: true }, 'changes'],
  ['web', { misuses: true }, 'changes'],
  ['web', { splits: true }, 'changes'],
  ['key', { bytes: 'second' }, 'changes'],
  ['cache', { $node: { environment: 'testing' } }, 'changes'],
  ...sample(generatedChange, 4),
].map(([name, change, expected]) => ({
  name,
  change,
  expected,
  title: JSON.stringify(change, (_, its) => its ?? null),
}));

async function startEstate() {
  const ca = await PuppetCa.create(scratch());
  const issued = {};
  for (const name of ['puppetdb', 'old', 'new', 'compiler'])
    issued[name] = await ca.issue(certnameOf(name), ON_LOOPBACK);
  for (const name of NAMES) await ca.issue(certnameOf(name), { extensions: { [PP_ROLE]: HOSTS[name].pp_role } });
  const documents = NAMES.map((name) => {
    const { environment, classes } = HOSTS[name];
    return [certnameOf(name), { classes, environment, parameters: nodeOf(name).params }];
  });
  const oldEnc = encOfDocuments(Object.fromEntries(documents));
  const encapi = await startEncapi();
  const seed = (changes = {}) =>
    encapi.seed(
      NAMES.map((name) => nodeOf(name, changes[name])),
      { allow_mass_change: true },
    );
  await seed();
  const puppetdb = await startPuppetDbWith({ ...issued.puppetdb, ca: ca.bundle }, ['old', 'new'].map(certnameOf));
  const files = await environmentFiles();
  const startServer = (name, enc, env) => {
    const folder = scratch();
    writeFiles(join(folder, 'code/environments'), files);
    const settings = ['node_terminus = exec', `external_nodes = ${enc}`, 'environment_timeout = unlimited'];
    const authRule = documentedAuthRule();
    return startPuppetServer({
      folder,
      ca,
      name: certnameOf(name),
      puppetdb: puppetdb.tlsUrl,
      settings,
      authRule,
      env,
    });
  };
  const [old, next] = await Promise.all([
    startServer('old', oldEnc.command),
    startServer('new', ENCAPI_ENC, { ENCAPI_URL: encapi.url }),
  ]);

  /** Runs a new agent, and gives the catalog that it got. */
  const runAgent = async (name, server, facts) => {
    const { chooses } = HOSTS[name];
    const given = {
      disks: DISKS,
      volumes: VOLUMES,
      watches_server: name === 'web',
      ...(chooses && { agent_specified_environment: chooses }),
      ...facts,
    };
    const agent = agentOf(certnameOf(name), server.port, given);
    cpSync(ca.ssldir, join(agent.folder, 'ssldir'), { recursive: true });
    const { code, output } = await agent.run(...(chooses ? [`--environment=${chooses}`] : []));
    await allStored(puppetdb.url);
    if (code === 1 && output.includes('Error 500 on SERVER')) return 'fails';
    expect(code, output).toBe(2);
    const { environment, resources, edges } = JSON.parse(
      readFileSync(join(agent.folder, `catalog/${certnameOf(name)}.json`), 'utf8'),
    );
    return { environment, edges, resources: resources.map(({ file, ...rest }) => rest) };
  };
  const today = {};
  for (const name of NAMES) today[name] = await runAgent(name, old);
  expect(Object.values(today)).not.toContain('fails');

  const confdir = scratch({ 'puppet.conf': `[main]\ncertname = compiler.example.net\nssldir = ${ca.ssldir}\n` });
  const stored = ['--catalogs', '--puppet-confdir', confdir, '--puppetdb-url', puppetdb.url];
  const onServers = [...stored, '--old-server', old.url, '--new-server', next.url];
  const locally = ['--old-enc', oldEnc.command, '--control-repo', old.environments];
  const queryPuppetDb = async (entity) => (await fetch(`${puppetdb.url}/pdb/query/v4/${entity}`)).text();
  return { issued, encapi, seed, oldEnc, old, next, runAgent, today, stored, onServers, locally, queryPuppetDb };
}

const NEEDS = ['postgres', 'puppet', 'puppetserver', 'puppetdb', 'java', 'openssl', 'curl', 'eyaml'];

describeWith(NEEDS, 'the gate on two Puppet Servers', () => {
  const estate = setUpOnce(startEstate);
  const waiving = (...waivers) => [
    '--waivers',
    scratchFile(
      'w.json',
      waivers.map((its) => ({ ...its, reason: 'planned' })),
    ),
  ];

  test('opens for the estate as it was seeded, and leaves no trace but its result', async () => {
    const { encapi, onServers, queryPuppetDb, old, next } = estate;
    const inPuppetDb = () => Promise.all(['factsets', 'catalogs'].map(queryPuppetDb));
    const before = await inPuppetDb();
    const report = await gate(encapi, ...onServers, '--old-enc', estate.oldEnc.command);
    expect(report).toMatchObject({ verdict: 'GATE OPEN: 6 hosts checked, no differences', compiled_hosts: 6 });
    expect(report.servers).toEqual({ old: old.url, new: next.url });
    expect(await inPuppetDb()).toEqual(before);
    // The lookup of an unknown host is stored no earlier than those that came before it.
    await encapi.lookUp('unknown.example.net');
    await expect.poll(() => encapi.sql('select certname from audit.unknown_hosts')).toHaveLength(1);
    expect(await encapi.sql('select from audit.last_seen where last_asked is not null')).toEqual([]);
  });

  test.each(CHANGES)('agrees with real agents when $name gets $title', async ({ name, change, expected }) => {
    const { encapi, seed, oldEnc, old, next, runAgent, today, stored, onServers, locally } = estate;
    await seed({ [name]: change });
    const [withAnswers, byServersAlone, withPuppetDb, withFiles] = await Promise.all([
      gate(encapi, ...onServers, '--old-enc', oldEnc.command),
      gate(encapi, ...onServers, ...excluding(WITH_DEFERRED.filter((its) => its !== name))),
      gate(encapi, ...locally, ...stored, '--old-server', old.url),
      gate(
        encapi,
        ...locally,
        '--catalogs',
        '--hosts',
        oldEnc.hosts,
        '--facts',
        factsFolder(NAMES.map(certnameOf), { disks: DISKS, volumes: VOLUMES, watches_server: name === 'web' }),
      ),
    ]);

    const affected = name === 'db' ? ['db', 'mon'] : [name];
    const changed = [];
    for (const host of affected)
      if (!isDeepStrictEqual(await runAgent(host, next), today[host])) changed.push(certnameOf(host));
    // PuppetDB gets back what it had.
    await runAgent(name, old);

    const isSame = changed.length === 0;
    if (expected) expect(isSame).toBe(expected === 'same');
    for (const report of [withAnswers, byServersAlone]) {
      expect(report.problems).toEqual([]);
      expect(report.open, JSON.stringify(report.raw)).toBe(isSame);
    }
    for (const report of [withAnswers, byServersAlone, withPuppetDb, withFiles]) {
      expect(report.failing).toEqual(expect.arrayContaining(changed));
      expect(JSON.stringify(report.raw)).not.toContain('canary');
    }
  });

  test('names the collector when the exporter is waived', async () => {
    const { encapi, seed, onServers } = estate;
    await seed({ db: { port: 81 } });
    const flags = [...onServers, ...excluding(WITH_DEFERRED)];
    const report = await gate(encapi, ...flags, ...waiving({ host: 'db.example.net' }));
    expect(report.notProved).toEqual([
      'mon.example.net: it collects a type of which other hosts will export other resources',
    ]);
    expect(
      (await gate(encapi, ...flags, ...waiving({ host: 'db.example.net' }, { cause: 'it collects a type*' }))).open,
    ).toBe(true);
  });

  test('names the host that queries PuppetDB when another is waived', async () => {
    const { encapi, seed, onServers, old, runAgent } = estate;
    await seed({ db: { zone: 'b' } });
    const flags = [...onServers, ...excluding(WITH_DEFERRED), ...waiving({ host: 'db.example.net' })];
    expect((await gate(encapi, ...flags)).open).toBe(true);
    await runAgent('web', old, { queries: true });
    const report = await gate(encapi, ...flags);
    await runAgent('web', old);
    expect(report.notProved).toEqual([
      'web.example.net: it queries PuppetDB, where other hosts will have other catalogs',
    ]);
  });

  test.each([
    ['few', ['lo', 'eth1', 'eth0', 'eth2', 'br0', 'docker0']],
    ['many', ['lo', 'eth1', 'eth0', 'eth2', ...[...'abcdefgh'].map((letter) => `veth${letter}`)]],
  ])('does not prove a host that takes the first of %s interfaces with some name', async (_, names) => {
    const { encapi, seed, onServers, oldEnc, old, next, runAgent } = estate;
    await seed({ web: { unread: 2 } });
    const facts = { picks: ['nics'], nics: Object.fromEntries(names.map((name) => [name, {}])) };
    expect(await runAgent('web', next, facts)).not.toEqual(await runAgent('web', old, facts));
    const report = await gate(encapi, ...onServers, '--old-enc', oldEnc.command);
    await runAgent('web', old);
    expect(report.notProved).toContain('web.example.net: its catalog depends on the order of the keys in its facts');
  });

  test("shows Hiera's plain values in a diff", async () => {
    await estate.seed({ db: { zone: 'b' } });
    const { raw } = await gate(estate.encapi, ...estate.onServers);
    expect(raw.differences[0].examples[0].diff).toEqual(['- hello', '+ hello from b']);
  });

  test('leads with the error that fails a compile', async () => {
    await estate.seed({ web: { port: '80' } });
    const { raw } = await gate(estate.encapi, ...estate.onServers, '--old-enc', estate.oldEnc.command);
    expect(raw.differences[0]).toMatchObject({
      cause: 'compiles today, will fail to compile',
      examples: [
        {
          detail: expect.stringMatching(
            /^assert_type\(\): expects an Integer value, got String \(file: manifests\/site.pp/,
          ),
        },
      ],
    });
  });

  test("stores only the place of a server's error", async () => {
    await estate.seed({ web: { port: '80' } });
    await gate(estate.encapi, ...estate.onServers);
    const { report } = (await estate.encapi.get('/api/v1/gate-results/latest')).json;
    expect(report.differences[0].examples[0].detail).toMatch(
      /^only the output of the gate has the error \(file: manifests/,
    );
  });

  test('lets no waiver of a parameter cover a change in a catalog', async () => {
    const { encapi, seed, onServers, oldEnc } = estate;
    await seed({ web: { by_role: 2 } });
    const flags = [...onServers, '--old-enc', oldEnc.command];
    expect((await gate(encapi, ...flags, ...waiving({ parameter: 'by_role' }))).failing).toEqual(['web.example.net']);
    const written = join(scratch(), 'w.yaml');
    await gate(encapi, ...flags, '--write-waivers', written);
    expect((await gate(encapi, ...flags, '--waivers', written)).open).toBe(true);
  });

  test("gives a local compile the server's facts", async () => {
    const { encapi, seed, stored, locally, old } = estate;
    await seed({ db: { by_server: 2 }, web: { by_server: 2 } });
    expect((await gate(encapi, ...locally, ...stored)).notProved).toContain(
      'db.example.net,web.example.net: its compile reads server facts that the gate does not have',
    );
    expect(await gate(encapi, ...locally, ...stored, '--old-server', old.url)).toMatchObject({
      harmless: ['db.example.net: parameter `by_server` has another value'],
      differences: expect.arrayContaining(['web.example.net: `Notify[server 2]` is new in the catalog']),
      // The body of the defined type that it collects could call the puppetdb_query that this code has.
      notProved: ['mon.example.net: it may query PuppetDB, where other hosts will have other catalogs'],
    });
  });

  test("makes one cause of the servers' different names", async () => {
    const { encapi, seed, onServers, old, runAgent } = estate;
    await seed();
    await runAgent('web', old, { names_server: true });
    const report = await gate(encapi, ...onServers, ...excluding(WITH_DEFERRED));
    await runAgent('web', old);
    expect(report).toMatchObject({
      differences: [],
      notProved: ['web.example.net: its catalog has the name or address of the server, which differ'],
    });
  });

  test('proves no changed answer from facts without trusted data', async () => {
    const { encapi, seed, onServers, oldEnc } = estate;
    await seed({ web: { by_role: undefined } });
    const flags = onServers.toSpliced(
      onServers.indexOf('--puppetdb-url'),
      2,
      '--facts',
      factsFolder(NAMES.map(certnameOf)),
    );
    expect(await gate(encapi, ...flags, '--old-enc', oldEnc.command)).toMatchObject({
      failing: ['web.example.net'],
      notProved: expect.arrayContaining(['web.example.net: the servers compiled it without its trusted data']),
    });
  });

  test('finds that the old server classifies any host', async () => {
    const { encapi, seed, onServers, oldEnc } = estate;
    await seed();
    const script = readFileSync(oldEnc.command, 'utf8');
    writeFiles(oldEnc.folder, { enc: `${script.replace('exec ', '').trim()} || echo 'classes: [roles::empty]'\n` });
    const report = await gate(encapi, ...onServers);
    writeFiles(oldEnc.folder, { enc: script });
    expect(report.differences).toEqual([
      'any-unknown-host.invalid: an unknown host is classified today, and will fail',
    ]);
  });

  test('finds that a server on encapi-enc cannot give a new host the facts that a catch-all needs', async () => {
    const { encapi, seed, onServers, oldEnc } = estate;
    await seed();
    const script = readFileSync(oldEnc.command, 'utf8');
    writeFiles(oldEnc.folder, { enc: `${script.replace('exec ', '').trim()} || echo 'classes: [roles::empty]'\n` });
    await share(encapi, [
      { name: 'all', match: { certname: '*' }, admit: { role: 'roles::empty' } },
      { name: 'vm', match: { certname: '*.invalid', facts: { virtual: 'kvm' } }, params: { vm: true } },
    ]);
    const report = await gate(encapi, ...onServers);
    writeFiles(oldEnc.folder, { enc: script });
    await encapi.client.apply('shared', { nodes: [], groups: [], allow_mass_change: true });
    expect(report.differences).toEqual([
      'any-unknown-host.invalid: an unknown host is classified today, and will fail',
    ]);
  });

  test('proves nothing unless just the new server asks encapi', async () => {
    const { encapi, stored, old, next } = estate;
    const causes = async (from, to) =>
      (await gate(encapi, ...stored, '--old-server', from, '--new-server', to)).notProved.join();
    const alias = (url) => url.replace('127.0.0.1', 'localhost');
    expect(await causes(old.url, alias(old.url))).toContain('the new server does not run encapi-enc');
    expect(await causes(alias(next.url), next.url)).toContain("today's answer comes from encapi itself");
  });

  test('names the rule that a certificate lacks', async () => {
    const { encapi, onServers, issued } = estate;
    const report = await gate(
      encapi,
      ...onServers,
      '--puppet-cert',
      issued.puppetdb.cert,
      '--puppet-key',
      issued.puppetdb.key,
    );
    expect(report.problems).toEqual([
      expect.stringMatching(/refuses POST \/puppet\/v4\/catalog; allow it .* auth.conf/),
    ]);
  });

  test('shows its progress, and without a token still keeps its compiles from counting as runs', async () => {
    const { encapi, onServers } = estate;
    // An unknown host's lookup is stored no earlier than the compilers that asked before it.
    const allStored = async (certname) => {
      await encapi.get(`/api/v1/nodes/${certname}/enc`);
      const rows = () => encapi.sql('select from encapi_internal.lookups where certname = $1', [certname]);
      await expect.poll(rows).not.toEqual([]);
    };
    await allStored('before.example.net');
    await encapi.sql('delete from encapi_internal.periods; delete from encapi_internal.compilers');
    const { stderr } = await cli(['gate', ...onServers], { env: { ENCAPI_URL: encapi.url } });
    expect(stderr).toMatch(/Checking hosts .* 6\/6/);
    await allStored('after.example.net');
    expect(await encapi.sql('select name from encapi_internal.periods')).toEqual([{ name: 'gate' }]);
    expect(await encapi.sql('select name from audit.compilers')).toEqual([]);
  });
});
