import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ENCAPI_ENC, ROOT } from '../../scripts/project.ts';
import { TRICKY_STRINGS } from '../support/arbitraries.ts';
import { node, startEncapi, WORKER } from '../support/encapi.ts';
import { eyamlKeys, hieraWith } from '../support/eyaml.ts';
import { scratch, writeFiles } from '../support/files.ts';
import { inSteps, setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { deployEnvironments, moduleFiles } from '../support/puppet.ts';
import { agentOf, QUICK_JVM, startPuppetServer } from '../support/puppet-server.ts';
import { classifierCases } from '../support/classifier-cases.ts';
import { startTerminus } from '../support/terminus.ts';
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

describeWith(['postgres', 'puppetserver', 'java', 'curl', 'openssl'], "the terminus in Puppet Server's JRuby", () => {
  const jruby = setUpOnce(() => ({ lookUp: startTerminus(['puppetserver', 'ruby'], QUICK_JVM) }));
  const lookUp = (...args) => jruby.lookUp(...args);
  classifierCases(lookUp);
  terminusCases(lookUp);
});
