import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { ENCAPI_ENC, ROOT, TERMINUS } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { node, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { built, chartRelease, container, siteWith, startPod, workload } from '../support/kustomize.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith, succeed, which } from '../support/programs.ts';
import { puppetFolders } from '../support/puppet.ts';
import { deadUrl } from '../support/stand-ins.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const [, INSTALLED] = read('deploy/puppetserver/puppet.conf').match(/node_terminus = exec\nexternal_nodes = (.*)/);
const [, CHECKED_TERMINUS] = read('docs/kubernetes.md').match(/puppetserver ruby (\S+)/);

async function byName(folder) {
  return Object.fromEntries((await built(folder)).map((object) => [object.metadata.name, object]));
}

/** The container has the scripts and the terminus, ready to run, and no container was added, renamed or otherwise changed. */
async function expectInstalled(result, given, name = given.spec.template.spec.containers[0].name) {
  const { template } = result.spec;
  const mounted = await startPod(template);
  expect(readFileSync(mounted(name, INSTALLED), 'utf8')).toBe(readFileSync(ENCAPI_ENC, 'utf8'));
  expect((await run(mounted(name, INSTALLED), [])).stdout).toContain('usage: encapi-enc CERTNAME');
  expect((await run(mounted(name, '/opt/bin/encapi-autosign'), [])).stderr).toContain('usage: encapi-autosign');
  expect(readFileSync(mounted(name, CHECKED_TERMINUS), 'utf8')).toBe(readFileSync(TERMINUS, 'utf8'));
  const [server, ...others] = template.spec.containers;
  const containers = given.spec.template.spec.containers;
  const { env, volumeMounts = [], ...kept } = containers.find((each) => each.name === name);
  expect(server).toEqual({ ...kept, env: env ?? [], volumeMounts: expect.arrayContaining(volumeMounts) });
  expect(others).toEqual(containers.filter((each) => each.name !== name));
  expect(result.metadata).toEqual({
    ...given.metadata,
    labels: { ...given.metadata.labels, 'encapi/compiler': 'true' },
  });
  expect(Object.keys(result).sort()).toEqual(['apiVersion', 'kind', 'metadata', 'spec']);
}

/** The first YAML example of docs/kubernetes.md that holds this text. */
function example(text) {
  return load(
    read('docs/kubernetes.md')
      .match(/(?<=```yaml\n).*?(?=```)/gs)
      .find((block) => block.includes(text)),
  );
}

describeWith(['kustomize'], 'the component for compilers', () => {
  test.each(['puppetserver', 'puppetserver-prod', 'openvoxserver', 'openvoxserver-puppetserver', 'puppet'])(
    "patches only the servers of the chart's release %s",
    async (name) => {
      const { compilers, others } = chartRelease(name);
      const objects = await byName(siteWith([...compilers, ...others]));
      expect(Object.keys(objects)).toHaveLength(5);
      for (const given of compilers) await expectInstalled(objects[given.metadata.name], given);
      for (const given of others) expect(objects[given.metadata.name]).toEqual(given);
    },
  );

  test("chooses its workloads by the container's name or the label", async () => {
    const oldEnc = { volumeMounts: [{ name: 'old-enc', mountPath: '/opt/bin' }] };
    const labelled = (value) => ({ labels: { 'encapi/compiler': value } });
    const byContainer = [
      workload('puppetserver', [container('puppetserver', oldEnc)], { pod: { initContainers: [container('r10k')] } }),
      workload('puppetserver-compiler', [container('proxy'), container('puppetserver'), container('jmx')]),
      workload('puppetserver-blue', [container('proxy'), container('puppetserver')], { kind: 'StatefulSet' }),
    ];
    const byLabel = workload('classifier', [container('server')], labelled('true'));
    const others = [
      workload('puppetserver-exporter', [container('exporter'), container('proxy')], { annotations: { a: 'b' } }),
      workload('puppetserver-ca', [container('puppetserver')], labelled('false')),
      workload('ca-puppetserver-master', [container('ca')], labelled('false')),
      workload('redis-master', [container('redis')]),
      workload('puppetserver-redis-master', [container('redis')], { labels: { 'app.kubernetes.io/name': 'redis' } }),
    ];
    const objects = await byName(siteWith([...byContainer, byLabel, ...others]));
    for (const given of byContainer) await expectInstalled(objects[given.metadata.name], given, 'puppetserver');
    await expectInstalled(objects.classifier, byLabel);
    for (const given of others) expect(objects[given.metadata.name]).toEqual(given);
    expect(objects.puppetserver.spec.template.spec.initContainers).toContainEqual(container('r10k'));
  });

  describe('in a site with several namespaces', () => {
    const step = inSteps(async () => {
      const compilers = ['one', 'two'].map((namespace) =>
        workload(`puppetserver-${namespace}`, [container('puppetserver')], { namespace }),
      );
      const own = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'puppet-encapi-enc' }, data: { a: 'b' } };
      const { 'puppet-encapi-enc': map, ...objects } = await byName(siteWith([...compilers, own]));
      return { compilers, own, map, objects };
    });

    step("leaves the site's own ConfigMap alone", ({ own, map, objects }) => {
      expect([map, Object.keys(objects).length]).toEqual([own, 2]);
    });

    step("needs nothing of a workload's namespace", async ({ compilers, objects }) => {
      for (const given of compilers) await expectInstalled(objects[given.metadata.name], given);
    });
  });

  test("takes a site's patches, such as the manual's", async () => {
    const { patches } = example('labelSelector');
    const limits = { cpu: '10m', memory: '16Mi' };
    const ofInit = { initContainers: [{ name: 'install-encapi-enc', resources: { limits } }] };
    const patch = JSON.stringify({
      kind: 'Deployment',
      metadata: { name: 'any' },
      spec: { template: { spec: ofInit } },
    });
    const site = siteWith(chartRelease('puppetserver').compilers, {
      patches: [...patches, { patch, target: { group: 'apps' } }],
    });
    const objects = await built(site);
    expect(objects).toHaveLength(2);
    for (const { spec } of objects) {
      const [{ name, env }] = spec.template.spec.containers;
      const settings = Object.fromEntries(env.map((each) => [each.name, each.value]));
      expect(Object.keys(settings)).toEqual(expect.arrayContaining(['ENCAPI_URL', 'ENCAPI_TIMEOUT']));
      expect((await startPod(spec.template))(name, settings.ENCAPI_CACHE_DIR)).toBeDefined();
      expect(spec.template.spec.initContainers).toMatchObject([{ image: 'busybox:1.37', resources: { limits } }]);
    }
  });
});

describeWith(['postgres', 'puppet', 'curl'], 'the values files for the Helm chart', () => {
  describe('on a server', () => {
    const step = inSteps(() => {
      const [values, repoint] = ['values', 'repoint'].map(
        (name) => load(read(`deploy/helm/${name}.yaml`)).puppetserver,
      );
      const { configmaps } = values.customentrypoints;
      return { values, repoint, configmaps };
    });

    step('hold the current scripts', ({ configmaps }) => {
      expect(configmaps).toEqual({
        'encapi-enc': read('puppet/encapi-enc'),
        'encapi-autosign': read('puppet/encapi-autosign'),
        'encapi-terminus': readFileSync(TERMINUS, 'utf8'),
        'encapi-install-terminus.sh': expect.any(String),
      });
    });

    step('repoint puppet.conf only with the second file', async ({ values, repoint, configmaps }) => {
      const entrypoints = scratch({ ...configmaps, ...repoint.customentrypoints.configmaps });
      const machine = scratch({ 'confdir/puppet.conf': '[server]\nexternal_nodes = /opt/bin/old-enc\n' });
      const bin = scratch({ puppet: `#!/bin/sh\nexec ${which('puppet')} "$@" ${puppetFolders(machine).join(' ')}\n` });
      const encapi = await startEncapi();
      await encapi.seed([node('a.net')]);
      const check = () =>
        run(`${entrypoints}/encapi-enc`, ['--check', `${machine}/confdir/puppet.conf`], {
          env: { ...values.compilers.extraEnv, ENCAPI_URL: encapi.url },
        });
      expect((await check()).stdout).toContain('does not point here');
      await succeed(`${entrypoints}/zz-encapi-repoint.sh`, [], { env: { PATH: `${bin}:${process.env.PATH}` } });
      expect(await check()).toMatchObject({ code: 0 });
    });

    step('put encapi-autosign where the manual says', () => {
      expect(example('AUTOSIGN').puppetserver.masters.extraEnv.AUTOSIGN).toBe(
        '/docker-custom-entrypoint.d/encapi-autosign',
      );
    });
  });

  describe('with repoint-terminus.yaml', () => {
    const OLD_CONF = '[server]\nnode_terminus = exec\n';
    const step = inSteps(async () => {
      const [values, repoint] = ['values', 'repoint-terminus'].map(
        (name) => load(read(`deploy/helm/${name}.yaml`)).puppetserver.customentrypoints.configmaps,
      );
      const entrypoints = scratch({ ...values, ...repoint });
      const machine = scratch({ 'confdir/puppet.conf': OLD_CONF });
      const bin = scratch({
        puppet: `#!/bin/sh\nexec ${which('puppet')} "$@" ${puppetFolders(machine).join(' ')}\n`,
        puppetserver: `#!/bin/sh\nshift\nexec ruby -I${machine}/ruby "$@"\n`,
      });
      const encapi = await startEncapi();
      await encapi.seed([node('a.net')]);
      const settings = { ...encapi.env, ENCAPI_RUBY_LOAD_PATH: `${machine}/ruby`, PATH: `${bin}:${process.env.PATH}` };
      /** Runs the start-up scripts as the image does. */
      const start = (env, scripts = '*.sh') =>
        run('sh', ['-ec', `for script in ${entrypoints}/${scripts}; do "$script"; done`], {
          env: { ...settings, ...env },
        });
      return { start, conf: () => readFileSync(`${machine}/confdir/puppet.conf`, 'utf8') };
    });

    step('stop only a repointing server if the terminus cannot be installed', async ({ start, conf }) => {
      const env = { ENCAPI_RUBY_LOAD_PATH: '/dev/null/ruby', ENCAPI_TOKEN: TOKEN };
      expect(await start(env, 'encapi-*.sh')).toMatchObject({
        code: 0,
        stderr: expect.stringContaining('not installed'),
      });
      expect([(await start(env)).code, conf()]).toEqual([1, OLD_CONF]);
    });

    step('do not repoint without a credential', async ({ start, conf }) => {
      expect(await start()).toMatchObject({ code: 1, stdout: expect.stringContaining('scope compiler') });
      expect(conf()).toBe(OLD_CONF);
    });

    step('repoint once encapi accepts the terminus', async ({ start, conf }) => {
      expect(await start({ ENCAPI_TOKEN: TOKEN })).toMatchObject({ code: 0 });
      expect(conf()).toContain('node_terminus = encapi');
    });

    step('then start while encapi is down', async ({ start }) => {
      expect(await start({ ENCAPI_URL: await deadUrl() })).toMatchObject({ code: 0 });
    });
  });
});
