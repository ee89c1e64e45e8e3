import { chmodSync, cpSync, readdirSync, readFileSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ENCAPI_ENC, ROOT } from '../../scripts/project.ts';
import { TRICKY_STRINGS } from '../support/arbitraries.ts';
import { classifierCases } from '../support/classifier-cases.ts';
import { node, spawnEncapi, startEncapi, WORKER } from '../support/encapi.ts';
import { eyamlKeys, hieraWith } from '../support/eyaml.ts';
import { scratch, writeFiles } from '../support/files.ts';
import { COMPILER, puppetSite, startSite } from '../support/https.ts';
import { inSteps, setUpOnce } from '../support/lifetime.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { applyManifest, deployEnvironments, moduleFiles } from '../support/puppet.ts';
import { agentOf, documentedAuthRule, ON_LOOPBACK, QUICK_JVM, startPuppetServer } from '../support/puppet-server.ts';
import { certificateOf, startTerminus } from '../support/terminus.ts';
import { terminusCases } from '../support/terminus-cases.ts';

/** A server with its own CA, which signs through encapi-autosign. */
async function startCompiler(env) {
  const settings = [
    'node_terminus = exec',
    `external_nodes = ${ENCAPI_ENC}`,
    `autosign = ${join(ROOT, 'puppet/encapi-autosign')}`,
  ];
  const folder = scratch();
  deployEnvironments(join(folder, 'code'), ['production', 'feature_x']);
  return startPuppetServer({ folder, settings, env });
}

function expectRecordedAsCompiler({ sql }, certname) {
  const compilers = 'select distinct compiler from encapi_internal.lookups where certname = $1';
  return expect.poll(() => sql(compilers, [certname])).toEqual([{ compiler: hostname().toLowerCase() }]);
}

describeWith(['postgres', 'puppet', 'puppetserver', 'java', 'curl', 'eyaml'], 'a real agent and puppetserver', () => {
  test('sign through encapi-autosign and classify through encapi-enc', async () => {
    const encapi = await startEncapi();
    await encapi.seedExample();
    const { port, environments } = await startCompiler({ ENCAPI_URL: encapi.url });
    const enrolled = async (certname) => {
      const agent = agentOf(certname, port);
      writeFiles(agent.folder, {
        'confdir/csr_attributes.yaml': (await encapi.cli('node', 'enroll', certname)).stdout,
      });
      return agent;
    };
    expect((await agentOf('etcd01.main.example.net', port).run()).output).toContain('has not been signed yet');

    const worker = await enrolled(WORKER);
    expect((await worker.run('--environment=feature_x')).output).toContain(
      'worker of au-syd1 in rack b2: 110 pods, containerd, Kubernetes 1.33',
    );
    await expectRecordedAsCompiler(encapi, WORKER);
    const testing = await enrolled('vault02.main.example.net');
    expect((await testing.run('--environment=feature_x')).output).toContain('vault in feature_x');

    // JRuby has a YAML parser of its own.
    const values = [...TRICKY_STRINGS, 1e6, 1.5e-7, true, { a: [1, null] }];
    const target = join(testing.folder, 'values.json');
    writeFiles(environments, {
      'production/site/roles/manifests/probe.pp': `class roles::probe { file { '${target}': content => inline_template('<%= require "json"; JSON.generate(@values) %>') } }`,
    });
    await encapi.client.roles.put('roles::probe', {});
    await encapi.client.nodes.put('vault02.main.example.net', {
      role: 'roles::probe',
      environment: 'production',
      params: { values },
    });
    const probed = await testing.run();
    expect(probed.code, probed.output).toBe(2);
    expect(JSON.parse(readFileSync(target, 'utf8'))).toEqual(values);

    // The module's functions run in JRuby, which has its own OpenSSL and sees none of the server's variables.
    const keys = await eyamlKeys();
    const content = `"\${encapi::members('roles::infra::etcd::k8s')[0]} \${encapi::unseal($secret).unwrap}"`;
    writeFiles(join(environments, 'production'), {
      ...moduleFiles(),
      'hiera.yaml': hieraWith(await eyamlKeys(), keys),
      'environment.conf': 'modulepath = site:modules\n',
      'site/roles/manifests/probe.pp': `class roles::probe { file { '${target}': content => ${content} } }`,
    });
    await encapi.client.nodes.put('vault02.main.example.net', {
      role: 'roles::probe',
      environment: 'production',
      params: { secret: await keys.encrypt('pässword') },
    });
    const unsealed = await testing.run();
    expect(unsealed.code, unsealed.output).toBe(2);
    expect(readFileSync(target, 'utf8')).toBe('etcd01.main.example.net pässword');

    await encapi.client.nodes.delete(WORKER);
    const refused = await worker.run();
    console.log(refused.output);
    expect(refused.code).toBe(1);
    expect(refused.output).toContain(`${WORKER} is not known to encapi`);
  });
});

describeWith(['postgres', 'puppet', 'puppetserver', 'java', 'curl', 'eyaml'], 'a real agent and an override', () => {
  const CERTNAME = 'web01.example.net';
  const FEATURE = { environment: 'feature_x', for: '1h' };
  const PROBE = 'class roles::probe { notify { "compiled in $environment": } }';

  const step = inSteps(async () => {
    const encapi = await startEncapi();
    const declare = (environment) =>
      encapi.seed([node(CERTNAME, { role: 'roles::probe', environment })], { allow_mass_change: true });
    await declare('production');
    await encapi.client.statuses.put('feature_x', { description: 'A branch' });
    const { port, environments } = await startCompiler({ ENCAPI_URL: encapi.url });
    for (const name of readdirSync(environments)) {
      writeFiles(join(environments, name), { 'site/roles/manifests/probe.pp': PROBE });
    }
    const agent = agentOf(CERTNAME, port);
    writeFiles(agent.folder, { 'confdir/csr_attributes.yaml': (await encapi.cli('node', 'enroll', CERTNAME)).stdout });
    /** Runs the agent, and gives the environment of its catalog. */
    const runAgent = async (...more) => {
      const { output } = await agent.run(...more);
      return output.match(/Notice: compiled in (\w+)/)?.[1] ?? output;
    };
    return { encapi, client: encapi.client, declare, runAgent };
  });

  step('the agent returns to a declared environment', async ({ client, runAgent }) => {
    await client.setEnvironment(CERTNAME, FEATURE);
    expect(await runAgent()).toBe('feature_x');
    await client.endOverride(CERTNAME);
    expect(await runAgent()).toBe('production');
  });

  step('the agent chooses for itself if it has run once since the override', async ({ declare, runAgent }) => {
    await declare('testing');
    expect(await runAgent()).toBe('production');
  });

  step('an agent that chooses is refused an override', async ({ client }) => {
    await expect(client.setEnvironment(CERTNAME, FEATURE)).rejects.toThrow('puppet agent -t --environment feature_x');
  });

  step("the agent's own choice lasts for one run", async ({ runAgent }) => {
    expect([await runAgent('--environment=feature_x'), await runAgent()]).toEqual(['feature_x', 'production']);
  });

  step('the agent stays after an override that psql forced in', async ({ encapi, client, runAgent }) => {
    await encapi.sql(`update nodes set environment = 'feature_x', override_environment = 'feature_x',
      previous_environment = 'testing', override_until = now() + interval '1 hour'`);
    await expect.poll(async () => (await encapi.lookUp(CERTNAME)).text).toContain('environment: feature_x');
    expect(await runAgent()).toBe('feature_x');
    await client.endOverride(CERTNAME);
    expect([await runAgent(), await runAgent()]).toEqual(['feature_x', 'feature_x']);
  });

  step('one run with --environment brings that agent back for good', async ({ runAgent }) => {
    expect([await runAgent('--environment=production'), await runAgent()]).toEqual(['production', 'production']);
  });

  step('the agent stays under an override to testing that psql stacked', async ({ encapi, declare, runAgent }) => {
    await declare('production');
    await encapi.client.setEnvironment(CERTNAME, FEATURE);
    expect(await runAgent()).toBe('feature_x');
    await encapi.sql("update nodes set environment = 'testing', override_environment = 'testing'");
    await expect.poll(async () => (await encapi.lookUp(CERTNAME)).text).not.toContain('feature_x');
    expect(await runAgent()).toBe('feature_x');
  });
});

const TERMINUS_NEEDS = ['postgres', 'puppet', 'puppetserver', 'java', 'curl', 'openssl', 'eyaml'];

describeWith(TERMINUS_NEEDS, 'real agents and the terminus', () => {
  const PP_ROLE = '1.3.6.1.4.1.34380.1.1.13';
  const REDHAT = { os: { family: 'RedHat' } };
  const DEBIAN = { os: { family: 'Debian' } };
  const CLASSES = ['roles::base', 'roles::web', 'profiles::dnf'];
  const SITE = CLASSES.map((name) => `class ${name} { notify { "got ${name} in \${environment}": } }`).join('\n');
  const GROUPS = [
    { name: 'el', match: { facts: { 'os.family': 'RedHat' } }, classes: { 'profiles::dnf': null } },
    {
      name: 'web',
      match: { trusted: { 'extensions.pp_role': 'web' } },
      admit: { role: 'roles::web', environment: 'production' },
    },
  ];
  const forgedFacts = (certname) => ({ ...DEBIAN, trusted: certificateOf(certname, { pp_role: 'web' }) });
  const classesIn = (text) => [...new Set(text.match(/(?<=got )[\w:]+ in \w+/g))].sort();

  // Puppet Server has the settings in its environment, and speaks HTTPS to encapi with its Puppet certificate.
  const step = inSteps(async () => {
    const { ca, settings } = await puppetSite();
    const { cert, key } = await ca.issue(COMPILER, ON_LOOPBACK);
    const plain = await startEncapi();
    const nodes = [
      node('branch.net', { role: 'roles::base', environment: 'feature_x' }),
      node('listed.net', { role: 'roles::base' }),
    ];
    await plain.seed(nodes, { groups: GROUPS });
    const encapi = await spawnEncapi({ ...settings, DATABASE_URL: plain.databaseUrl });
    const folder = scratch({
      'code/environments/production/manifests/site.pp': SITE,
      'code/environments/feature_x/manifests/site.pp': SITE,
    });
    const server = await startPuppetServer({
      folder,
      ca,
      name: COMPILER,
      settings: ['node_terminus = encapi'],
      authRule: documentedAuthRule(),
      env: {
        ENCAPI_URL: encapi.url,
        ENCAPI_CACERT: ca.bundle,
        ENCAPI_CLIENT_CERT: cert,
        ENCAPI_CLIENT_KEY: key,
        ENCAPI_CACHE_DIR: join(folder, 'encapi-cache'),
      },
    });
    /** A new host, and a function that runs its agent with these facts. */
    const hostOf = async (certname, extensions) => {
      await ca.issue(certname, { extensions });
      const agent = agentOf(certname, server.port);
      cpSync(ca.ssldir, join(agent.folder, 'ssldir'), { recursive: true });
      return async (values, ...more) => {
        writeFiles(agent.folder, { [`facts/${certname}.json`]: { name: certname, values } });
        const { code, output } = await agent.run(...more);
        return { code, output, classes: classesIn(output) };
      };
    };
    const compileV4 = (certname, values, more) => {
      const persistence = { facts: false, catalog: false };
      const body = JSON.stringify({ certname, environment: 'production', persistence, facts: { values }, ...more });
      const tls = ['--cert', cert, '--key', key, '--cacert', ca.bundle];
      return succeed('curl', ['-sS', ...tls, '--json', body, `${server.url}/puppet/v4/catalog`]);
    };
    return { encapi, hostOf, compileV4 };
  });

  step("a fresh server's first request may come from another environment than production", async ({ hostOf }) => {
    const first = await (await hostOf('branch.net'))(DEBIAN, '--environment=feature_x');
    expect(first.classes, first.output).toEqual(['roles::base in feature_x']);
    expect(first.output).not.toMatch(/Warning|Error/);
  });

  step('an agent is classified by an OS fact', async ({ hostOf }) => {
    const runListed = await hostOf('listed.net');
    const first = await runListed(REDHAT);
    expect(first.classes, first.output).toEqual(['profiles::dnf in production', 'roles::base in production']);
    return { runListed, first };
  });

  step("a new host's first run has no warning", ({ first }) => {
    expect([first.code, first.output]).toEqual([2, expect.not.stringMatching(/Warning|Error/)]);
  });

  step('the terminus names its compiler', ({ encapi }) => expectRecordedAsCompiler(encapi, 'listed.net'));

  step('a changed fact takes effect in the same run', async ({ runListed }) => {
    expect((await runListed(DEBIAN)).classes).toEqual(['roles::base in production']);
  });

  step('an unlisted host is admitted by pp_role', async ({ hostOf }) => {
    const { classes, output } = await (await hostOf('scaled.net', { [PP_ROLE]: 'web' }))(REDHAT);
    expect(classes, output).toEqual(['profiles::dnf in production', 'roles::web in production']);
    expect(output).not.toMatch(/Warning|Error/);
  });

  step('a forged fact named trusted gets nothing', async ({ hostOf }) => {
    expect(await (await hostOf('forger.net'))(forgedFacts('forger.net'))).toMatchObject({
      code: 1,
      classes: [],
      output: expect.stringContaining('forger.net is not known to encapi'),
    });
  });

  step('a forged fact named trusted gets nothing on the v4 route', async ({ compileV4 }) => {
    expect(await compileV4('forger.net', forgedFacts('forger.net'))).toContain('forger.net is not known to encapi');
  });

  step('the v4 route believes the trusted_facts of its caller', async ({ compileV4 }) => {
    const trusted_facts = { values: certificateOf('other.net', { pp_role: 'web' }) };
    expect(classesIn(await compileV4('other.net', DEBIAN, { trusted_facts }))).toEqual(['roles::web in production']);
  });

  step('the v4 route leaves the last known facts as they were', async ({ compileV4 }) => {
    expect(await compileV4('listed.net', REDHAT)).toContain('got profiles::dnf');
    expect(classesIn(await compileV4('listed.net', {}))).toEqual(['roles::base in production']);
  });

  step('the gate can tell that the server is repointed', async ({ compileV4 }) => {
    expect(await compileV4('made-up!', {})).toContain('encapi-enc: that is not a certname');
  });

  step('the cache serves a run with the same facts while encapi is down', async ({ encapi, runListed }) => {
    await encapi.stop();
    const { classes, output } = await runListed(DEBIAN);
    expect(classes, output).toEqual(['roles::base in production']);
    expect(output).not.toMatch(/Warning|Error/);
  });

  step('the cache serves no run with other facts', async ({ runListed }) => {
    expect(await runListed(REDHAT)).toMatchObject({ code: 1, output: expect.stringContaining('for other facts') });
  });
});

describeWith(TERMINUS_NEEDS, 'the class encapi', () => {
  test("checks the terminus in Puppet Server's JRuby, and repoints", async () => {
    const encapi = await startEncapi();
    await encapi.seed([node(COMPILER)]);
    const { token } = await encapi.client.createToken({ name: 'compilers', scope: 'compiler' });
    // The packaged command reads the machine's own settings, so this one gives it a load path of the test's.
    const root = scratch({ 'puppet.conf': '' });
    writeFiles(root, {
      'server.conf': `${readFileSync('/etc/puppet/puppetserver/conf.d/puppetserver.conf', 'utf8')}
        jruby-puppet.ruby-load-path += "${root}/ruby"`,
      'server-ruby': `#!/bin/bash\nset -a\n. /etc/default/puppetserver\nCONFIG=${root}/server.conf\nexec $INSTALL_DIR/cli/apps/ruby "$@"\n`,
    });
    chmodSync(root, 0o755);
    const { username, uid, gid } = userInfo();
    const [user, group] = uid === 0 ? ['puppet', 'puppet'] : [username, gid];
    const manifest = `class { 'encapi':
      url => '${encapi.url}', token => '${token}', terminus => true, repoint => true,
      ruby_load_path => '${root}/ruby', server_ruby => ['${root}/server-ruby'],
      user => '${user}', group => '${group}', owner => '${username}',
      bin_dir => '${root}/bin', config_file => '${root}/enc.conf', puppet_conf => '${root}/puppet.conf',
    }`;
    const { code, output } = await applyManifest(manifest, moduleFiles(), { env: QUICK_JVM });
    expect(code, output).toBe(2);
    expect(readFileSync(`${root}/puppet.conf`, 'utf8')).toContain('node_terminus = encapi');
  });
});

describeWith(TERMINUS_NEEDS, "the terminus in Puppet Server's JRuby", () => {
  const jruby = setUpOnce(() => ({ lookUp: startTerminus(['puppetserver', 'ruby'], QUICK_JVM) }));
  const lookUp = (...args) => jruby.lookUp(...args);
  classifierCases(lookUp);
  terminusCases(lookUp);

  test('says that it cannot present a certificate with an elliptic key', async () => {
    const { encapi, ca, compiler } = await startSite(await puppetSite());
    const { failure } = await lookUp({
      ENCAPI_URL: encapi.url,
      ENCAPI_CACERT: ca.bundle,
      ENCAPI_CLIENT_CERT: compiler.cert,
      ENCAPI_CLIENT_KEY: compiler.key,
    });
    expect(failure).toContain('only if it has an RSA key');
  });
});
