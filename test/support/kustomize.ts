import { join, relative } from 'node:path';
import { loadAll } from 'js-yaml';
import { expect } from 'vitest';
import { ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { scratch, writeFiles } from './files.ts';

const RESTRICTED = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  seccompProfile: { type: 'RuntimeDefault' },
  capabilities: { drop: ['ALL'] },
};

export function container(name, fields) {
  const resources = { limits: { cpu: '100m', memory: '64Mi' } };
  return { name, image: `example.net/${name}:1`, resources, securityContext: RESTRICTED, ...fields };
}

export function workload(name, containers, { kind = 'Deployment', pod, ...metadata } = {}) {
  const labels = { app: name };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name, ...metadata },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers, ...pod } } },
  };
}

/** Workloads with the names that the Helm chart gives them. `name` is the chart's full name of a release. */
export function chartRelease(name, metadata) {
  const server = () => container(name, { env: [{ name: 'CA_ENABLED', value: 'false' }] });
  return {
    compilers: [
      workload(`${name}-puppetserver-master`, [container(name, { env: null })], metadata),
      workload(`${name}-puppetserver-compiler`, [server(), container('r10k-code')], {
        ...metadata,
        kind: 'StatefulSet',
      }),
    ],
    others: [
      workload(`${name}-puppetdb`, [container('puppetdb'), container('puppetboard')], metadata),
      workload(`${name}-postgresql`, [container('postgresql')], { ...metadata, kind: 'StatefulSet' }),
      workload(`${name}-r10k`, [container('r10k-code')], metadata),
    ],
  };
}

/** A folder with a site's kustomization of these objects, and the component of the checkout in `root`. */
export function siteWith(objects, kustomization = {}, root = ROOT) {
  const folder = scratch();
  const components = [relative(folder, join(root, 'deploy/puppetserver'))];
  return writeFiles(folder, {
    'site.yaml': objects.map((object) => JSON.stringify(object)).join('\n---\n'),
    'kustomization.yaml': { resources: ['site.yaml'], components, ...kustomization },
  });
}

export async function built(folder) {
  const { code, stdout, stderr } = await run('kustomize', ['build', folder]);
  expect([code, stderr]).toEqual([0, '']);
  return loadAll(stdout);
}

/**
 * Does what a kubelet would do with the Pod's volumes, under a scratch folder: it fills them and runs the init
 * container. Returns a function from a path in a container to the file that is mounted there.
 */
export async function startPod({ metadata, spec }) {
  const root = scratch();
  for (const { name, downwardAPI } of spec.volumes) {
    const files = (downwardAPI?.items ?? []).map(({ path, fieldRef }) => [
      path,
      Buffer.from(metadata.annotations[fieldRef.fieldPath.match(/'(.*)'/)[1]]),
    ]);
    writeFiles(join(root, name), { '.keep': '', ...Object.fromEntries(files) });
  }
  await run('chmod', ['-R', 'a-x,a+X', root]);
  const mounted = ({ volumeMounts = [] }, path) => {
    const mount = volumeMounts
      .filter(({ mountPath }) => path.startsWith(mountPath))
      .sort((a, b) => b.mountPath.length - a.mountPath.length)[0];
    return mount && join(root, mount.name, mount.subPath ?? '', path.slice(mount.mountPath.length));
  };
  const init = spec.initContainers.find(({ name }) => name === 'install-encapi-enc');
  const [program, ...args] = init.command.map((word) => mounted(init, word) ?? word);
  expect(await run(program, args)).toMatchObject({ code: 0 });
  return (name, path) =>
    mounted(
      spec.containers.find((each) => each.name === name),
      path,
    );
}
