import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { PROVIDER_SOURCE, providerFiles, providerVersion } from '../../io/provider-package.ts';
import { ROOT } from '../../scripts/project.ts';
import { spawnServer } from '../../scripts/server-process.ts';
import { encOfDocuments, factsFolder } from '../support/cutover.ts';
import { createDatabase } from '../support/database.ts';
import { startEncapi, TOKEN, WORKER } from '../support/encapi.ts';
import { scratch, writeFiles } from '../support/files.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { block, REQUIRED, WEB } from '../support/provider.ts';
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

/** An estate in a stack of the user's own, beside a resource of the toolkit. */
function estateProgram(toolkit) {
  return `
import { App, LocalBackend, TerraformOutput, TerraformStack, TerraformVariable } from '${toolkit}';
import type { Construct } from 'constructs';
import { EncapiEstate, EncapiNode } from '${toolkit === 'cdktf' ? 'encapi' : 'encapi/cdktn'}';

class Mine extends TerraformStack {
  constructor(scope: Construct, id: string) {
    super(scope, id);
    new LocalBackend(this, { path: '../../../terraform.tfstate' });
    const rack = new TerraformVariable(this, 'rack', { default: 'b2' });
    const estate = new EncapiEstate(this, 'puppet');
    new EncapiNode(estate, 'a.example.net', { role: 'roles::web', environment: 'production', params: { rack: rack.stringValue } });
    new TerraformOutput(this, 'commit', { value: estate.commit.id });
  }
}
const app = new App({ outdir: 'out' });
export const mine = new Mine(app, 'mine');
app.synth();

// @ts-expect-error A node needs an environment.
export const incomplete = () => new EncapiNode(mine, 'b.example.net', { role: 'roles::web' });
`;
}

/** What matters here of the settings that `cdktf init` writes. */
const AS_CDKTF_INIT = { module: 'CommonJS', target: 'ES2018', lib: ['es2018'], declaration: true };
const LOADED_FILES = "require('./main.js'); console.log(Object.keys(require.cache).join('\\n'))";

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

    const server = await spawnServer(
      { ENCAPI_DATA_DIR: scratch(), DATABASE_URL: await createDatabase('template0'), ENCAPI_WRITE_TOKEN: TOKEN },
      [bin('encapi'), 'serve'],
    );
    onTestFinished(() => server.stop());
    const env = { ENCAPI_URL: server.url, ENCAPI_WRITE_TOKEN: TOKEN };
    await succeed(bin('encapi'), ['synth', 'node_modules/encapi/examples/inventory.yaml', '--out', 'seed'], { cwd });
    await succeed(bin('encapi'), ['module', '--out', 'module'], { cwd });
    const stack = tofuIn(join(cwd, 'seed'), { env });
    await stack.init();
    await stack.apply();
    const HOME = scratch();
    await succeed(bin('encapi'), ['provider', 'install'], { env: { HOME } });
    const beside = scratch({ 'main.tf': REQUIRED + block('node.vm', { certname: 'ns9.example.net', ...WEB }) });
    const vm = tofuIn(beside, { env: { ...env, HOME, TF_CLI_CONFIG_FILE: undefined } });
    await vm.init();
    await vm.apply();
    expect(await succeed(bin('encapi-enc'), ['ns9.example.net'], { env })).toContain('roles::web');
    const { archives } = await (
      await fetch(`${server.url}/providers/${PROVIDER_SOURCE}/${providerVersion()}.json`)
    ).json();
    expect(readFileSync(join(beside, '.terraform.lock.hcl'), 'utf8')).toContain(archives.darwin_arm64.hashes[0]);
    // Another build of the same sources has the same bytes, so lock files survive it.
    expect(readFileSync(join(cwd, 'node_modules/encapi/dist/provider.cjs')).equals(providerFiles()[0].bytes)).toBe(
      true,
    );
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

describeWith(TOFU, 'as a construct library', () => {
  test("compiles and deploys with the user's own toolkit, and each kind of project takes over the state of the last", async () => {
    const [encapi, tarball] = [await startEncapi(), await packed()];
    let earlier = '';
    for (const [toolkit, type, settings] of [
      ['cdktf', 'commonjs', AS_CDKTF_INIT],
      ['cdktn', 'commonjs', { module: 'node16', target: 'es2022' }],
      ['cdktn', 'module', { module: 'nodenext', target: 'es2022' }],
    ]) {
      const cwd = scratch({
        'package.json': { type },
        'tsconfig.json': { compilerOptions: { strict: true, skipLibCheck: true, ...settings }, files: ['main.ts'] },
        'main.ts': estateProgram(toolkit),
      });
      const install = (...names) => succeed('npm', ['install', '--no-audit', '--no-fund', ...names], { cwd });
      await install(toolkit, ...(toolkit === 'cdktf' ? ['constructs@10'] : []), 'typescript@5', '@types/node@20');
      await install(tarball);
      const copies = await succeed('find', ['node_modules', '-path', '*node_modules/constructs/package.json'], { cwd });
      expect(copies).toBe('node_modules/constructs/package.json\n');
      await succeed(join(cwd, 'node_modules/.bin/tsc'), [], { cwd });
      if (type === 'module') await succeed(process.execPath, ['main.js'], { cwd });
      else {
        const loaded = await succeed(process.execPath, ['-e', LOADED_FILES], { cwd });
        const packages = new Set(
          loaded.match(/(?<=^.*?node_modules\/)[^/]+/gm).filter((name) => /^(?:cdkt.|fastify|pg|undici)$/.test(name)),
        );
        expect([...packages]).toEqual([toolkit]);
        expect(loaded.match(/encapi\/dist.*/g)).toEqual([`encapi/dist/${toolkit}/index.cjs`]);
      }

      if (earlier) cpSync(join(earlier, 'terraform.tfstate'), join(cwd, 'terraform.tfstate'));
      const stack = tofuIn(join(cwd, 'out/stacks/mine'), encapi);
      await stack.init();
      await (earlier ? stack.expectEmptyPlan() : stack.apply());
      expect((await encapi.lookUp('a.example.net')).text).toContain('rack: b2');
      earlier = cwd;
    }
  });
});
