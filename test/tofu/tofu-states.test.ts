import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { describe, expect, test } from 'vitest';
import { run } from '../../scripts/sandbox.ts';
import { inventory, node, nodes, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile, writeFiles } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { hcl, moduleCall, synthesized, TOFU, tofuIn, withModule } from '../support/tofu.ts';
import { keepDoing } from '../support/traffic.ts';

const WEB = { role: 'roles::web', environment: 'production' };
const VM = 'resource "terraform_data" "vm" { input = "10.0.0.1" }';
const ADDRESS = { address: hcl('terraform_data.vm.output') };

function oneVm(name, inputs, fields) {
  return VM + moduleCall({ nodes: { [`${name}.example.net`]: { ...WEB, ...fields } }, ...inputs });
}

function refusal(text) {
  return { code: 1, flat: expect.stringContaining(text) };
}

describeWith(TOFU, 'a second state on a stack', () => {
  test.each([
    ['known values', {}],
    ['an unknown address', { params: ADDRESS }],
  ])("fails in its plan, with %s, rather than delete the first one's node", async (_name, fields) => {
    const encapi = await startEncapi();
    await (await withModule(encapi, oneVm('vm1', {}, fields))).apply();
    const second = await withModule(encapi, oneVm('vm2', {}, fields));
    const refused = await second.tryApply({ ENCAPI_ALLOW_MASS_CHANGE: '1', ENCAPI_TAKE_OVER: '1' });
    expect(refused).toMatchObject(refusal('would delete 1 node of it: vm1.example.net; give each state a stack'));
    expect(refused.output.match(/Error:/g)).toHaveLength(1);
    expect(refused.output).not.toContain('Creating...');
    expect((await second.destroy()).code).toBe(0);
    expect(await encapi.certnames()).toEqual(['vm1.example.net']);
  });

  describe('in another workspace', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const folder = await withModule(encapi, oneVm('${terraform.workspace}', { stack: 'vm' }));
      await folder.apply();
      const blue = { TF_WORKSPACE: 'blue' };
      return { encapi, folder, blue };
    });

    step('is refused', async ({ folder, blue }) => {
      expect(await folder.tryApply(blue)).toMatchObject(refusal('ENCAPI_TAKE_OVER=vm'));
    });

    step('takes the stack over when that is asked for', async ({ folder, blue }) => {
      await folder.apply({ ...blue, ENCAPI_TAKE_OVER: 'vm' });
      expect(await folder.plan()).toMatchObject(refusal('blue.example.net'));
    });

    step('keeps its node when the first state is destroyed', async ({ encapi, folder }) => {
      expect((await folder.destroy()).flat).toContain('no node is deleted, because this state does not hold it');
      expect(await encapi.certnames()).toEqual(['blue.example.net']);
    });
  });

  describe('after the first was lost', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const stack = await synthesized(encapi, inventory(nodes(3)));
      await stack.apply();
      return { encapi, stack };
    });

    step('takes the stack over without a change', async ({ encapi, stack }) => {
      const history = await encapi.client.changesets();
      rmSync(join(stack.folder, 'terraform.tfstate'));
      expect((await stack.apply()).flat).toContain('This state takes stack "default" over from another one');
      expect(await encapi.client.changesets()).toEqual(history);
    });

    step('may then delete nodes', async ({ encapi, stack }) => {
      await stack.synth(inventory([node('other.example.net')]));
      await stack.apply();
      expect(await encapi.certnames()).toEqual(['other.example.net']);
    });
  });

  test("and encapi apply cannot delete each other's nodes without a takeover", async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.example.net')], {}, 'web');
    const state = await withModule(encapi, oneVm('b', { stack: 'web' }));
    expect(await state.plan()).toMatchObject(refusal('was not seeded from this state'));
    await state.apply({ ENCAPI_TAKE_OVER: 'web' });

    const file = scratchFile('i.json', inventory([node('c.example.net')], { stack: 'web' }));
    expect((await encapi.cli('apply', file, '--allow-mass-change')).stderr).toContain('is held by a tofu state');
    expect(await encapi.certnames()).toEqual(['b.example.net']);
    expect((await encapi.cli('apply', file, '--take-over')).code).toBe(0);
    expect(await encapi.client.stacks()).toMatchObject([{ name: 'web', holder: null }]);
    expect(await state.plan()).toMatchObject(refusal('c.example.net'));
  });
});

describeWith(TOFU, 'a rename', () => {
  const keyed = (key, before = '') =>
    before +
    moduleCall({
      for_each: { [key]: 1 },
      stack: 'vm',
      nodes: { 'vm.example.net': { ...WEB, params: { key: 'a' } } },
    });

  describe("of a module's key", () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const state = await withModule(encapi, keyed('a'));
      await state.apply();
      return { encapi, state };
    });

    step('fails in its plan if it changes a node too', async ({ state }) => {
      state.write(keyed('b').replace('"key":"a"', '"key":"b"'));
      expect(await state.plan()).toMatchObject(refusal('add a `moved` block'));
    });

    step('leaves no gap if the create comes first', async ({ encapi, state }) => {
      const stop = keepDoing(async () => (await encapi.lookUp('vm.example.net')).status);
      state.write(keyed('b'));
      expect((await state.apply()).flat).toMatch(/no changes.*no node is deleted/);
      expect(new Set(await stop())).toEqual(new Set([200]));
    });

    step('ends with the node served if the destroy comes first', async ({ encapi, state }) => {
      // The new commit waits for a resource, which waits until the old node is gone.
      const waitForGap =
        'for i in $(seq 300); do curl -sf $ENCAPI_URL/api/v1/nodes/vm.example.net >/dev/null || break; sleep 0.1; done';
      const slow = `resource "terraform_data" "slow" {\nprovisioner "local-exec" { command = "${waitForGap}" }\n}`;
      state.write(keyed('c', slow).replace('"key":"a"', '"key":format("c%.0s", terraform_data.slow.id)'));
      expect((await state.apply()).flat).toMatch(/1 deleted.*1 node added/);
      expect((await encapi.lookUp('vm.example.net')).text).toContain('key: c');
      await state.expectEmptyPlan();
    });
  });

  test("of a module's key that is refused comes with advice that works", async () => {
    const encapi = await startEncapi();
    const declared = (key, stack) =>
      `resource "terraform_data" "vm" { for_each = toset(["${key}"]) }` +
      moduleCall({
        for_each: { [key]: 1 },
        stack,
        nodes: inventory(nodes(11, { params: { id: hcl('terraform_data.vm[each.key].id') } })).nodes,
      });
    const state = await withModule(encapi, declared('a', 'a'));
    await state.apply();
    const stop = keepDoing(async () => (await encapi.lookUp('web0.example.net')).status);
    state.write(declared('b', 'b'));
    expect(await state.tryApply()).toMatchObject(refusal('add a `moved` block'));
    state.write(`${declared('b', 'b')}moved {\nfrom = module.encapi["a"]\nto = module.encapi["b"]\n}`);
    await state.apply();

    state.write(declared('c', 'b'));
    expect(await state.tryApply()).toMatchObject(refusal('remove the old instance with `tofu state rm`'));
    expect((await run('tofu', ['state', 'rm', 'module.encapi["b"]'], { cwd: state.folder })).code).toBe(0);
    await state.apply({ ENCAPI_TAKE_OVER: 'b' });
    await state.expectEmptyPlan();
    expect(new Set(await stop())).toEqual(new Set([200]));
    expect(await encapi.client.stacks()).toMatchObject([{ name: 'b', nodes: 11 }]);
  });

  test('of the stack that failed half-way tells a destroy how to go on', async () => {
    const encapi = await startEncapi();
    const state = await withModule(encapi, oneVm('vm', { stack: 'old' }));
    await state.apply();
    state.write(oneVm('vm', { stack: 'new' }));
    await state.plan('-out=saved');
    await encapi.sql(`update nodes set params = '{"by": "hand"}'`);
    expect((await state.tofu(['apply', 'saved'])).code).toBe(1);
    state.write(oneVm('vm', { stack: 'old' }));
    expect(await state.destroy()).toMatchObject(refusal('name that one and apply before the destroy'));
    await state.apply();
    expect((await state.destroy()).code).toBe(0);
    expect(await encapi.certnames()).toEqual([]);
  });

  describe('of the stack', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const roles = { 'roles::web': { default_params: { port: 80 } } };
      const named = (stack, ...names) =>
        moduleCall({ stack, roles, nodes: Object.fromEntries(names.map((name) => [name, WEB])) });
      const state = await withModule(encapi, named('old', 'a.net', 'b.net'));
      await state.apply();
      const stop = keepDoing(async () => (await encapi.lookUp('a.net')).text);
      return { encapi, named, state, stop };
    });

    step('fails if it would leave a node behind', async ({ named, state }) => {
      state.write(named('new', 'a.net'));
      expect(await state.tryApply()).toMatchObject(refusal('would leave 1 node behind: b.net'));
    });

    step('needs a full token', async ({ encapi, named, state }) => {
      state.write(named('new', 'a.net', 'b.net'));
      const { token } = await encapi.client.createToken({ name: 'ci', scope: 'stack:new' });
      expect(await state.tryApply({ ENCAPI_WRITE_TOKEN: token })).toMatchObject(refusal('use a full token'));
      return { token };
    });

    step('moves the nodes and definitions without a gap', async ({ encapi, state, stop }) => {
      expect((await state.apply()).flat).toContain('Stack "old" is renamed to "new"');
      expect(new Set(await stop()).size).toBe(1);
      expect(await encapi.client.stacks()).toMatchObject([{ name: 'new', nodes: 2, definitions: 1 }]);
      await state.expectEmptyPlan();
    });

    step('lets a token for the new name destroy it', async ({ encapi, state, token }) => {
      expect((await state.destroy({ ENCAPI_WRITE_TOKEN: token })).code).toBe(0);
      expect(await encapi.client.stacks()).toEqual([]);
    });
  });
});

describeWith(TOFU, 'tofu destroy', () => {
  describe('without a release of the brake', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const declared = (count) =>
        VM + moduleCall({ stack: 'web', nodes: inventory(nodes(count, { params: ADDRESS })).nodes });
      const state = await withModule(encapi, declared(11));
      await state.apply();
      return { encapi, declared, state };
    });

    step('refuses eleven nodes before it destroys anything', async ({ state }) => {
      const refused = await state.destroy();
      expect(refused).toMatchObject(refusal('would delete 11 hosts'));
      expect(refused.output).not.toContain('Destruction complete');
      await state.expectEmptyPlan();
    });

    step('deletes ten nodes', async ({ encapi, declared, state }) => {
      state.write(declared(10));
      await state.apply();
      expect((await state.destroy()).code).toBe(0);
      expect(await encapi.certnames()).toEqual([]);
    });
  });

  test('of a synthesized stack is refused before it drops the resource of a node', async () => {
    const stack = await synthesized(await startEncapi(), inventory(nodes(11)));
    await stack.apply();
    const refused = await stack.destroy();
    expect(refused).toMatchObject(refusal('would delete 11 hosts'));
    expect(refused.output).not.toContain('Destruction complete');
  });

  describe('is not run for a removed block', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const state = await withModule(encapi, oneVm('vm', { stack: 'left' }));
      await state.apply();
      state.write(VM);
      await state.apply();
      return { encapi };
    });

    step('so encapi stack list still shows its nodes', async ({ encapi }) => {
      expect((await encapi.cli('stack', 'list')).stdout).toMatch(/^left +1 +0 +0 +[\da-f-]{36} .* never$/m);
    });

    step('so encapi stack delete has to delete them', async ({ encapi }) => {
      await encapi.cli('stack', 'delete', 'left');
      expect(await encapi.certnames()).toEqual([]);
    });
  });
});

describeWith(TOFU, 'twenty states of one VM each', () => {
  test('never harm each other through create, change, rename, copy-paste and destroy', async () => {
    const encapi = await startEncapi();
    const limit = pLimit(3);
    const each = (work) => Promise.all(vms.map((vm) => limit(() => work(vm))));
    const configuration = ({ name }, { stack = name, key = 'a', rack = 'r1', certname = name } = {}) =>
      oneVm(certname, { stack, for_each: { [key]: 1 } }, { params: { ...ADDRESS, owner: name, rack } });
    const vms = Array.from({ length: 20 }, (_, index) => ({ index, name: `vm${index}`, isLive: false }));
    const stop = keepDoing(async (round) => {
      const vm = vms[round % vms.length];
      const wasLive = vm.isLive;
      const { status, text } = await encapi.lookUp(`${vm.name}.example.net`);
      await sleep(20);
      if (!wasLive || !vm.isLive) return 'not live';
      return status === 200 && text.includes(`owner: ${vm.name}\n`) ? 'right' : `${vm.name}: ${status} ${text}`;
    });

    await each(async (vm) => {
      vm.state = await withModule(encapi, configuration(vm));
      await vm.state.apply();
      vm.isLive = true;
    });
    await each(async (vm) => {
      vm.state.write(configuration(vm, { rack: 'r2' }));
      await vm.state.apply();
    });
    await each(async (vm) => {
      // Half rename their stack, and half the module's key.
      vm.settings = { rack: 'r2', ...(vm.index % 2 ? { stack: `${vm.name}-new` } : { key: 'b' }) };
      const moved = 'moved {\nfrom = module.encapi["a"]\nto = module.encapi["b"]\n}';
      vm.state.write(configuration(vm, vm.settings) + (vm.settings.key ? moved : ''));
      await vm.state.apply();
    });
    await each(async (vm) => {
      // A copy of the folder in which only the certname, or only the stack, is changed.
      const copy = tofuIn(scratch(), encapi);
      cpSync(vm.state.folder, copy.folder, { recursive: true, filter: (path) => !path.includes('tfstate') });
      const edit = vm.index % 4 < 2 ? { certname: `${vm.name}-copy` } : { stack: `${vm.name}-copy` };
      writeFiles(copy.folder, { 'main.tf': configuration(vm, { ...vm.settings, ...edit }) });
      expect(await copy.tryApply()).toMatchObject(refusal(edit.stack ? 'belongs to stack' : 'would delete 1 node'));
    });
    expect((await encapi.client.nodes.list()).map(({ params }) => params.rack)).toEqual(vms.map(() => 'r2'));
    await each(async (vm) => {
      vm.isLive = false;
      expect((await vm.state.destroy()).code).toBe(0);
    });

    expect(new Set(await stop())).toEqual(new Set(['not live', 'right']));
    expect([await encapi.certnames(), await encapi.client.stacks()]).toEqual([[], []]);
  }, 600_000);
});
