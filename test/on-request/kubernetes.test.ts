import { spawn } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../../scripts/project.ts';
import { isolatedEnv, run } from '../../scripts/sandbox.ts';
import { scratch } from '../support/files.ts';
import { chartRelease, container, siteWith, startPod, workload } from '../support/kustomize.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { freePort } from '../support/stand-ins.ts';

const RELEASE = '5579b7f';

function startProgram(program, options) {
  const args = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
  const child = spawn(program, args, { env: isolatedEnv(), stdio: 'ignore' });
  const ended = once(child, 'close');
  onTestFinished(() => child.kill('SIGKILL') && ended);
}

/** etcd, an API server and the controllers that make Pods, all on loopback. There is no kubelet, so no Pod runs. */
async function startCluster() {
  const [store, peer, port] = [await freePort(), await freePort(), await freePort()];
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const folder = scratch({
    'key.pem': privateKey.export({ type: 'pkcs1', format: 'pem' }),
    'tokens.csv': 'test-token,admin,1,system:masters\n',
    kubeconfig: {
      'current-context': 'test',
      clusters: [{ name: 'test', cluster: { server: `https://127.0.0.1:${port}`, 'insecure-skip-tls-verify': true } }],
      users: [{ name: 'test', user: { token: 'test-token' } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    },
  });
  const [storeUrl, peerUrl] = [store, peer].map((each) => `http://127.0.0.1:${each}`);
  startProgram('etcd', {
    'data-dir': `${folder}/etcd`,
    'listen-client-urls': storeUrl,
    'advertise-client-urls': storeUrl,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
  });
  startProgram('kube-apiserver', {
    'etcd-servers': storeUrl,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'cert-dir': `${folder}/certs`,
    'token-auth-file': `${folder}/tokens.csv`,
    'service-account-issuer': 'https://kubernetes.invalid',
    'service-account-key-file': `${folder}/key.pem`,
    'service-account-signing-key-file': `${folder}/key.pem`,
    'service-cluster-ip-range': '198.18.0.0/24',
  });
  const flags = [`--kubeconfig=${folder}/kubeconfig`, `--cache-dir=${folder}/cache`];
  const kubectl = (args, input) => run('kubectl', [...flags, ...args], { input: input && JSON.stringify(input) });
  await expect
    .poll(async () => (await kubectl(['get', '--raw=/readyz'])).stdout, { timeout: 180_000, interval: 500 })
    .toBe('ok');
  startProgram('kube-controller-manager', {
    kubeconfig: `${folder}/kubeconfig`,
    'secure-port': 0,
    'leader-elect': false,
    controllers: 'deployment,replicaset,statefulset,resourcequota,serviceaccount',
  });
  const list = async (kind, namespace) =>
    JSON.parse((await kubectl(['get', kind, '-n', namespace, '-o=json'])).stdout).items;
  const apply = async (args, input) =>
    expect(await kubectl(['apply', ...args], input)).toMatchObject({ code: 0, stderr: '' });
  return { kubectl, list, apply };
}

/** A namespace that enforces the `restricted` policy and has a quota on requests and limits. */
async function restrict({ apply, list }, name) {
  const labels = Object.fromEntries(
    ['enforce', 'warn'].map((mode) => [`pod-security.kubernetes.io/${mode}`, 'restricted']),
  );
  await apply(['-f-'], { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
  const hard = { 'requests.cpu': '32', 'requests.memory': '32Gi', 'limits.cpu': '32', 'limits.memory': '32Gi' };
  await apply(['-f-'], {
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name: 'quota', namespace: name },
    spec: { hard },
  });
  await expect.poll(async () => (await list('resourcequota', name))[0].status.hard, { timeout: 120_000 }).toEqual(hard);
}

async function expectPods({ list }, namespace, count) {
  const pods = async () => {
    const refusals = (await list('events', namespace)).filter(({ type }) => type === 'Warning');
    const { length } = await list('pods', namespace);
    return length === count ? count : [length, refusals.map(({ message }) => message)];
  };
  await expect.poll(pods, { timeout: 90_000, interval: 500 }).toBe(count);
  return list('pods', namespace);
}

describeWith(['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl', 'git'], 'a real API server', () => {
  test('admits encapi and every patched compiler under the restricted policy and a quota', async () => {
    const cluster = await startCluster();
    await restrict(cluster, 'encapi');
    await cluster.apply(['--server-side', '-k', join(ROOT, 'deploy/encapi')]);
    await expectPods(cluster, 'encapi', 2);

    await restrict(cluster, 'puppet');
    const releases = ['puppetserver', 'puppetserver-prod', 'openvoxserver'].map((name) =>
      chartRelease(name, { namespace: 'puppet' }),
    );
    await cluster.apply(['-k', siteWith(releases.flatMap(({ compilers, others }) => [...compilers, ...others]))]);
    const patched = (await expectPods(cluster, 'puppet', 15)).filter(({ spec }) => spec.initContainers);
    expect(patched.map(({ metadata }) => metadata.labels.app).sort()).toEqual(
      releases.flatMap(({ compilers }) => compilers.map(({ metadata }) => metadata.name)).sort(),
    );
    for (const pod of patched) {
      const script = (await startPod(pod))(pod.spec.containers[0].name, '/opt/bin/encapi-enc');
      expect((await run(script, [])).stdout).toContain('usage: encapi-enc CERTNAME');
    }
  });

  test.each([[[]], [['--server-side']]])(
    "replaces the Pod that the first release's component had rejected (%j)",
    async (flags) => {
      const cluster = await startCluster();
      await restrict(cluster, 'puppet');
      const released = scratch();
      await succeed('sh', ['-c', `git archive ${RELEASE} deploy puppet | tar -xC "$0"`, released], { cwd: ROOT });
      const site = (root) =>
        siteWith([workload('puppetserver', [container('puppetserver')])], { namespace: 'puppet' }, root);
      await cluster.apply([...flags, '-k', site(released)]);
      const events = async () => (await cluster.list('events', 'puppet')).map(({ message }) => message).join();
      await expect.poll(events, { timeout: 90_000 }).toMatch(/failed quota.*install-encapi-enc/);
      await cluster.apply([...flags, '-k', site(ROOT)]);
      await expectPods(cluster, 'puppet', 1);
    },
  );
});
