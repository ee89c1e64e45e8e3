import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { inventory, node, nodes, startEncapi } from '../support/encapi.ts';
import { estateCall, withEstate } from '../support/estate.ts';
import { scratchFile } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { hcl, synthesized, TOFU } from '../support/tofu.ts';
import { keepDoing } from '../support/traffic.ts';

const WEB = { role: 'roles::web', environment: 'production' };
const VM = 'resource "terraform_data" "vm" { input = "10.0.0.1" }';
const ADDRESS = { address: hcl('terraform_data.vm.output') };

function oneVm(name, inputs, fields) {
  return VM + estateCall({ nodes: { [`${name}.example.net`]: { ...WEB, ...fields } }, ...inputs });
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
    await (await withEstate(encapi, oneVm('vm1', {}, fields))).apply();
    const second = await withEstate(encapi, oneVm('vm2', {}, fields));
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
      const folder = await withEstate(encapi, oneVm('default', { stack: 'vm' }));
      await folder.apply();
      folder.write(oneVm('blue', { stack: 'vm' }));
      const blue = { TF_WORKSPACE: 'blue' };
      return { encapi, folder, blue };
    });

    step('is refused', async ({ folder, blue }) => {
      expect(await folder.tryApply(blue)).toMatchObject(refusal('ENCAPI_TAKE_OVER=vm'));
    });

    step('takes the stack over when that is asked for', async ({ folder, blue }) => {
      await folder.apply({ ...blue, ENCAPI_TAKE_OVER: 'vm' });
      folder.write(oneVm('default', { stack: 'vm' }));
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
    const state = await withEstate(encapi, oneVm('b', { stack: 'web' }));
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
  test('of the stack that failed half-way tells a destroy how to go on', async () => {
    const encapi = await startEncapi();
    const state = await withEstate(encapi, oneVm('vm', { stack: 'old' }));
    await state.apply();
    state.write(oneVm('vm', { stack: 'new' }));
    await state.plan('-out=saved');
    await encapi.sql(`update nodes set params = '{"by": "hand"}'`);
    expect((await state.tofu(['apply', 'saved'])).code).toBe(1);
    expect(await state.destroy()).toMatchObject(refusal('name that one and apply before the destroy'));
    state.write(oneVm('vm', { stack: 'old' }));
    await state.apply();
    expect((await state.destroy()).code).toBe(0);
    expect(await encapi.certnames()).toEqual([]);
  });

  describe('of the stack', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const roles = { 'roles::web': { default_params: { port: 80 } } };
      const named = (stack, ...names) =>
        estateCall({ stack, roles, nodes: Object.fromEntries(names.map((name) => [name, WEB])) });
      const state = await withEstate(encapi, named('old', 'a.net', 'b.net'));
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
        VM + estateCall({ stack: 'web', nodes: inventory(nodes(count, { params: ADDRESS })).nodes });
      const state = await withEstate(encapi, declared(11));
      await state.apply();
      return { encapi, declared, state };
    });

    step('refuses eleven nodes before it destroys anything', async ({ state }) => {
      const refused = await state.destroy();
      expect(refused).toMatchObject(refusal('would delete 11 hosts'));
      expect(refused.output.match(/\S+(?=: Destruction complete)/g)).toEqual(['terraform_data.other']);
      expect((await state.plan()).flat).toContain('1 to add, 0 to change, 0 to destroy');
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
      const state = await withEstate(encapi, oneVm('vm', { stack: 'left' }));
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
