import { readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { loadAll } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { readSettings } from '../../api/settings.ts';
import { parseDatabaseUrl } from '../../api/store/database-url.ts';
import { tlsAttempts } from '../../api/store/tls.ts';
import { ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { scratch, writeFiles } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

async function rendered(folder) {
  const { stdout, stderr } = await run('kustomize', ['build', folder]);
  expect(stderr).toBe('');
  return Object.fromEntries(loadAll(stdout).map((object) => [object.kind, object]));
}

describeWith(['kustomize'], 'kustomize', () => {
  describe('renders encapi', () => {
    const step = inSteps(async () => {
      const { Namespace, Service, Deployment, PodDisruptionBudget, ...others } = await rendered(
        join(ROOT, 'deploy/encapi'),
      );
      const { metadata, spec: pod } = Deployment.spec.template;
      return { Namespace, Service, Deployment, PodDisruptionBudget, others, metadata, pod };
    });

    step('at encapi.encapi, port 80', ({ Namespace, Service, others, metadata }) => {
      expect([Namespace.metadata.name, others]).toEqual(['encapi', {}]);
      expect(Service).toMatchObject({
        metadata: { name: 'encapi', namespace: 'encapi' },
        spec: { selector: metadata.labels, ports: [{ port: 80, targetPort: 'http' }] },
      });
    });

    step('as two replicas, of which one must stay up', ({ Deployment, PodDisruptionBudget, metadata }) => {
      expect(PodDisruptionBudget.spec).toEqual({ minAvailable: 1, selector: { matchLabels: metadata.labels } });
      expect(Deployment.spec.replicas).toBe(2);
    });

    step('as a restricted container with probes', ({ pod }) => {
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
    });

    step('with its secrets and a volume for the snapshot', ({ pod }) => {
      const { env, volumeMounts } = pod.containers[0];
      expect(env.map(({ value, valueFrom }) => value ?? valueFrom.secretKeyRef.key)).toEqual([
        'database-url',
        'write-token',
        `${volumeMounts[0].mountPath}/snapshot`,
      ]);
      expect(pod.volumes).toContainEqual({ name: volumeMounts[0].name, emptyDir: {} });
    });

    step("with a place for the database's CA, which may stay empty", ({ pod }) => {
      const { name } = pod.containers[0].volumeMounts.find(({ mountPath }) => mountPath === '/etc/encapi/database');
      expect(pod.volumes).toContainEqual({ name, secret: { secretName: 'encapi-database-ca', optional: true } });
    });
  });

  describe('renders encapi with the component for HTTPS', () => {
    const step = inSteps(async () => {
      const folder = scratch();
      const [base, component] = ['encapi', 'encapi-https'].map((name) => relative(folder, join(ROOT, 'deploy', name)));
      const { Service, Deployment } = await rendered(
        writeFiles(folder, { 'kustomization.yaml': { resources: [base], components: [component] } }),
      );
      return { Service, container: Deployment.spec.template.spec.containers[0] };
    });

    step('at port 443', ({ Service, container }) => {
      expect(Service.spec.ports).toMatchObject([{ port: 443, targetPort: container.ports[0].name }]);
    });

    step('with probes that speak it', ({ container: { startupProbe, livenessProbe, readinessProbe } }) => {
      for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe])
        expect(httpGet).toMatchObject({ scheme: 'HTTPS', port: 'http' });
    });

    step('with settings that name the mounted certificate', ({ container: { env, volumeMounts } }) => {
      const { mountPath } = volumeMounts.find(({ name }) => name === 'tls');
      const { tls } = readSettings(Object.fromEntries(env.map(({ name, value }) => [name, value])));
      expect(tls).toMatchObject({ certFile: `${mountPath}/tls.crt`, keyFile: `${mountPath}/tls.key` });
    });
  });
});

describeWith(['docker-compose'], 'docker-compose.yml', () => {
  describe('as compose reads it', () => {
    const step = inSteps(async () => {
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
      return { services, api, postgres, others };
    });

    step('seeds nothing by default', ({ others }) => {
      expect(others).toEqual({});
    });

    step('gives the server only the credentials of its database', ({ api, postgres }) => {
      expect(api).toMatchObject({
        environment: { ENCAPI_WRITE_TOKEN: '', DBHOST: 'postgres', DBPASS: postgres.environment.POSTGRES_PASSWORD },
        depends_on: { postgres: { condition: 'service_healthy' } },
      });
    });

    step('lets the server reach its database without TLS', ({ api }) => {
      const { tls } = parseDatabaseUrl(readSettings(api.environment).databaseUrl);
      expect(tlsAttempts(api.environment.DBHOST, tls)).toEqual([false]);
    });

    step('keeps its data to itself, in volumes', ({ api, postgres }) => {
      expect(api.environment.ENCAPI_SNAPSHOT_DIR).toBe(`${api.volumes[0].target}/snapshot`);
      expect([postgres.ports, postgres.volumes[0].type]).toEqual([undefined, 'volume']);
    });

    step('seeds on request', async ({ services }) => {
      const { seed } = await services(['--profile', 'seed'], { ENCAPI_WRITE_TOKEN: 'mine' });
      expect(seed).toMatchObject({
        command: ['apply', '/examples/inventory.yaml'],
        environment: { ENCAPI_WRITE_TOKEN: 'mine' },
        depends_on: { api: { condition: 'service_healthy' } },
      });
    });
  });
});

test('the packages that the image keeps after its prune include no toolkit', () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const kept = Object.keys(packages).filter((path) => !packages[path].dev);
  expect(kept).toContain('node_modules/fastify');
  expect(kept.filter((path) => /cdkt[fn]|constructs/.test(path))).toEqual([]);
});
