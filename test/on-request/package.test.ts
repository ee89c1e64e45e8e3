import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../../scripts/project.ts';
import { spawnServer } from '../../scripts/server-process.ts';
import { encOfDocuments, factsFolder } from '../support/cutover.ts';
import { createDatabase } from '../support/database.ts';
import { TOKEN, WORKER } from '../support/encapi.ts';
import { scratch, writeFiles } from '../support/files.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { CONTROL_REPO } from '../support/puppet.ts';
import { TOFU, tofuIn } from '../support/tofu.ts';

const PROGRAM = `
import { App } from 'cdktf';
import { EncapiNode, EncapiStack } from 'encapi';
import { EncapiClient, type NodeView } from 'encapi/client';

const app = new App({ outdir: 'out' });
const stack = new EncapiStack(app, 'mine');
new EncapiNode(stack, 'a.example.net', { role: 'roles::web', environment: 'production' });
app.synth();
const nodes: NodeView[] = await new EncapiClient({ url: 'URL' }).nodes.list({ role_prefix: 'roles::infra::etcd' });
console.log(nodes.length);

// @ts-expect-error A node needs an environment.
export const incomplete = () => new EncapiNode(stack, 'b.example.net', { role: 'roles::web' });
// @ts-expect-error A node has no such field.
nodes[0]?.certnme;
`;

async function packed() {
  const folder = scratch();
  const name = (await succeed('npm', ['pack', '--silent', '--pack-destination', folder], { cwd: ROOT }))
    .trim()
    .split('\n')
    .at(-1);
  return join(folder, name);
}

describeWith([...TOFU, 'curl', 'git', 'puppet'], 'installed outside the checkout', () => {
  test.each([
    ['npm pack', packed],
    ['a git URL', () => `git+file://${ROOT}`],
  ])('from %s, it does the main job and has its types', async (_name, source) => {
    const cwd = scratch({ 'package.json': { type: 'module' } });
    await succeed('npm', ['install', '--no-audit', '--no-fund', await source()], { cwd });
    const bin = (name) => join(cwd, 'node_modules/.bin', name);

    const server = await spawnServer({ DATABASE_URL: await createDatabase('template0'), ENCAPI_WRITE_TOKEN: TOKEN }, [
      bin('encapi'),
      'serve',
    ]);
    onTestFinished(() => server.stop());
    const env = { ENCAPI_URL: server.url, ENCAPI_WRITE_TOKEN: TOKEN };
    await succeed(bin('encapi'), ['synth', 'node_modules/encapi/examples/inventory.yaml', '--out', 'seed'], { cwd });
    await succeed(bin('encapi'), ['module', '--out', 'module'], { cwd });
    const stack = tofuIn(join(cwd, 'seed'), { env });
    await stack.init();
    await stack.apply();
    expect(await succeed(bin('encapi-enc'), [WORKER], { env })).toContain('roles::infra::k8s::worker: {}');
    expect(await (await fetch(`${server.url}/ui/nodes`)).text()).toContain(WORKER);

    const old = encOfDocuments({ [WORKER]: `${await succeed(bin('encapi-enc'), [WORKER], { env })}  tree: x\n` });
    const others = ['ns*', 'etcd*', 'vault*', 'k8sctl*', 'k8swrk02*'].flatMap((pattern) => ['--exclude', pattern]);
    const encs = ['--old-enc', old.command, '--hosts', old.hosts, ...others];
    const catalogs = ['--catalogs', '--control-repo', CONTROL_REPO, '--facts', factsFolder([WORKER])];
    expect(await succeed(bin('encapi'), ['gate', ...encs, ...catalogs], { env })).toContain('harmless ones on 1');

    writeFiles(cwd, { 'main.ts': PROGRAM.replace('URL', server.url) });
    await succeed(
      join(ROOT, 'node_modules/.bin/tsc'),
      ['--strict', '--skipLibCheck', '--module', 'nodenext', '--target', 'es2022', 'main.ts'],
      { cwd },
    );
    expect(await succeed(process.execPath, ['main.js'], { cwd })).toBe('3\n');
  });
});
