import { readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { loadAll } from 'js-yaml';
import { expect, test } from 'vitest';
import { ENCAPI_ENC, ROOT } from '../scripts/project.ts';
import { run } from '../scripts/sandbox.ts';
import { scratch, writeFiles } from './support/files.ts';
import { describeWith } from './support/programs.ts';

const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

async function rendered(folder) {
  const { stdout, stderr } = await run('kustomize', ['build', folder]);
  expect(stderr).toBe('');
  return Object.fromEntries(loadAll(stdout).map((object) => [object.kind, object]));
}

describeWith(['kustomize'], 'kustomize', () => {
  test('renders encapi at encapi.encapi, port 80, with two guarded replicas', async () => {
    const { Namespace, Service, Deployment, PodDisruptionBudget, ...others } = await rendered(
      join(ROOT, 'deploy/encapi'),
    );
    const { metadata, spec: pod } = Deployment.spec.template;
    expect([Namespace.metadata.name, others]).toEqual(['encapi', {}]);
    expect(Service).toMatchObject({
      metadata: { name: 'encapi', namespace: 'encapi' },
      spec: { selector: metadata.labels, ports: [{ port: 80, targetPort: 'http' }] },
    });
    expect(PodDisruptionBudget.spec).toEqual({ minAvailable: 1, selector: { matchLabels: metadata.labels } });
    expect(Deployment.spec.replicas).toBe(2);
    expect(pod.securityContext).toMatchObject({ runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } });
    expect(pod.containers[0]).toMatchObject({
      image: `encapi:${version}`,
      ports: [{ name: 'http', containerPort: 8000 }],
      livenessProbe: { httpGet: { path: '/healthz' } },
      readinessProbe: { httpGet: { path: '/readyz' } },
      securityContext: {
        allowPrivilegeEscalation: false,
        readOnlyRootFilesystem: true,
        capabilities: { drop: ['ALL'] },
      },
    });
    const { env, volumeMounts } = pod.containers[0];
    expect(env.map(({ value, valueFrom }) => value ?? valueFrom.secretKeyRef.key)).toEqual([
      'database-url',
      'write-token',
      `${volumeMounts[0].mountPath}/snapshot`,
    ]);
    expect(pod.volumes).toEqual([{ name: volumeMounts[0].name, emptyDir: {} }]);
  });

  test.each(['Deployment', 'StatefulSet'])(
    "adds the script to a compiler's %s, where puppet.conf looks for it",
    async (kind) => {
      const folder = scratch();
      const pod = {
        initContainers: [{ name: 'r10k' }],
        containers: [
          { name: 'puppetserver', image: 'theirs', volumeMounts: [{ name: 'old-enc', mountPath: '/opt/bin' }] },
        ],
      };
      writeFiles(folder, {
        'compiler.json': {
          apiVersion: 'apps/v1',
          kind,
          metadata: { name: 'puppetserver-compiler' },
          spec: { template: { spec: pod } },
        },
        'kustomization.yaml': {
          namespace: 'puppet',
          resources: ['compiler.json'],
          components: [relative(folder, join(ROOT, 'deploy/puppetserver'))],
        },
      });
      const { ConfigMap, [kind]: compiler } = await rendered(folder);
      expect(ConfigMap).toMatchObject({
        metadata: { name: expect.stringMatching(/^puppet-encapi-enc-/), namespace: 'puppet' },
        data: { 'encapi-enc': readFileSync(ENCAPI_ENC, 'utf8') },
      });
      const { initContainers, containers, volumes } = compiler.spec.template.spec;
      expect(volumes).toContainEqual({ name: 'encapi-enc-source', configMap: { name: ConfigMap.metadata.name } });
      expect(initContainers.map(({ name }) => name).sort()).toEqual(['install-encapi-enc', 'r10k']);
      const [, installed] = readFileSync(join(ROOT, 'deploy/puppetserver/puppet.conf'), 'utf8').match(
        /node_terminus = exec\nexternal_nodes = (.*)/,
      );
      expect(containers).toHaveLength(1);
      expect(containers[0].volumeMounts.map(({ mountPath }) => mountPath).sort()).toEqual(['/opt/bin', installed]);

      // The init container's command, with its mounts under a scratch folder.
      const root = scratch({ 'encapi/encapi-enc': ConfigMap.data['encapi-enc'], 'opt/bin/.keep': '' });
      await run('chmod', ['644', join(root, 'encapi/encapi-enc')]);
      const [program, ...args] = initContainers.find(({ command }) => command).command;
      await run(
        program,
        args.map((arg) => (arg.startsWith('/') ? root + arg : arg)),
      );
      expect((await run(root + installed, [])).stdout).toContain('usage: encapi-enc CERTNAME');
    },
  );
});

describeWith(['docker-compose'], 'docker-compose.yml', () => {
  test('is valid, has no token of its own, and seeds only on request', async () => {
    const services = async (flags, env) => {
      const { stdout, stderr } = await run(
        'docker-compose',
        ['--env-file', '/dev/null', ...flags, 'config', '--format', 'json'],
        { cwd: ROOT, env },
      );
      expect(stderr).toBe('');
      return JSON.parse(stdout).services;
    };
    const { api, postgres, ...others } = await services([]);
    expect(others).toEqual({});
    expect(api).toMatchObject({
      environment: { ENCAPI_WRITE_TOKEN: '', DBHOST: 'postgres', DBPASS: postgres.environment.POSTGRES_PASSWORD },
      depends_on: { postgres: { condition: 'service_healthy' } },
    });
    expect(api.environment.ENCAPI_SNAPSHOT_DIR).toBe(`${api.volumes[0].target}/snapshot`);
    expect([postgres.ports, postgres.volumes[0].type]).toEqual([undefined, 'volume']);
    const { seed } = await services(['--profile', 'seed'], { ENCAPI_WRITE_TOKEN: 'mine' });
    expect(seed).toMatchObject({
      command: ['apply', '/examples/inventory.yaml'],
      environment: { ENCAPI_WRITE_TOKEN: 'mine' },
      depends_on: { api: { condition: 'service_healthy' } },
    });
  });
});

test('the packages that the image keeps after its prune include no toolkit', () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const kept = Object.keys(packages).filter((path) => !packages[path].dev);
  expect(kept).toContain('node_modules/fastify');
  expect(kept.filter((path) => /cdkt[fn]|constructs/.test(path))).toEqual([]);
});
