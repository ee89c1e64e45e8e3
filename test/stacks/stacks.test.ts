import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { inventory, node, nodes, startEncapi } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

const WEB = [{ name: 'roles::web', default_params: { port: 80 } }];

function listing(...names) {
  return { environments: names.map((name) => ({ name })) };
}

async function environmentsOf({ client }) {
  return (await client.statuses.list()).map(({ name }) => name);
}

describeWith(['postgres'], 'encapi stack', () => {
  describe('with two stacks', () => {
    const time = String.raw`\d{4}-\S+Z`;

    const encapi = setUpOnce(async () => {
      const started = await startEncapi();
      await started.seed([node('a.net'), node('b.net')], { roles: WEB }, 'web');
      await started.seed([node('c.net')], {}, 'idle');
      await started.client.nodes.put('loose.net', node('loose.net'));
      await started.lookUp('a.net');
      await vi.waitFor(async () => expect(await started.sql('select from encapi_internal.lookups')).toHaveLength(1), {
        timeout: 30_000,
      });
      return started;
    });

    test('list gives a line for each stack, with its last apply and lookup', async () => {
      expect((await encapi.cli('stack', 'list')).stdout).toMatch(
        new RegExp(
          `^NAME.*\nidle +1 +0 +0 +- +${time} +write-token +never\nweb +2 +0 +1 +- +${time} +write-token +${time}\n$`,
        ),
      );
    });

    test('show gives the records of a stack, with the last lookup of each node', async () => {
      expect((await encapi.cli('stack', 'show', 'web')).stdout).toMatch(
        new RegExp(
          `a.net +roles::web +production +${time}\nb.net +roles::web +production +never\n.*role +roles::web`,
          's',
        ),
      );
    });

    test('show and delete point to the list when a stack is unknown', async () => {
      for (const verb of ['show', 'delete']) {
        const stderr = expect.stringMatching(/404.*there is no stack "wbe"; encapi stack list/s);
        expect(await encapi.cli('stack', verb, 'wbe')).toMatchObject({ code: 1, stderr });
      }
    });
  });

  test('takes the last apply from the history where none was recorded', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('c.net')], {}, 'idle');
    await encapi.sql('truncate encapi_internal.last_applies');
    expect(await encapi.client.stackDetails('idle')).toMatchObject({ applied_by: 'write-token' });
  });

  async function withSmallAndLarge() {
    const encapi = await startEncapi();
    await encapi.seed(nodes(10), { roles: WEB }, 'small');
    await encapi.seed(nodes(11, {}, 'db'), { roles: WEB }, 'large');
    const remove = (...args) => encapi.cli('stack', 'delete', ...args);
    return { encapi, remove };
  }

  test('delete --dry-run only says what would happen', async () => {
    const { encapi, remove } = await withSmallAndLarge();
    expect((await remove('small', '--dry-run')).stdout).toContain('- node web9.example.net');
    expect(await remove('large', '--dry-run')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('the deletion will be refused'),
    });
    expect(await encapi.certnames()).toHaveLength(21);
  });

  test('delete removes ten nodes with the brake on', async () => {
    const { encapi, remove } = await withSmallAndLarge();
    expect((await remove('small')).stdout).toContain('10 deleted');
    expect((await encapi.client.stacks()).map(({ name }) => name)).toEqual(['large']);
  });

  test('delete leaves a role that another stack defines too', async () => {
    const { encapi, remove } = await withSmallAndLarge();
    expect((await remove('small')).code).toBe(0);
    expect((await encapi.lookUp('db0.example.net')).text).toContain('port: 80');
  });

  test('delete removes eleven nodes only once the brake is released', async () => {
    const { encapi, remove } = await withSmallAndLarge();
    expect(await remove('large')).toMatchObject({ code: 1, stderr: expect.stringContaining('would delete 11 hosts') });
    expect(await encapi.certnames()).toHaveLength(21);
    await remove('small');
    expect((await remove('large', '--allow-mass-change')).code).toBe(0);
    expect([await encapi.client.stacks(), (await remove('large')).code]).toEqual([[], 1]);
  });
});

describeWith(['postgres'], 'a definition', () => {
  test('cannot be taken from another stack with a stack token', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net')], { roles: WEB }, 'old');
    const { token } = await encapi.client.createToken({ name: 'ci', scope: 'stack:new' });
    const taking = { nodes: [], roles: [{ ...WEB[0], take_from: 'old' }] };
    expect((await encapi.request('PUT', '/api/v1/stacks/new', taking, { token })).status).toBe(403);
  });

  test('passes to another stack with take_from', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net')], { roles: WEB }, 'old');
    const roles = { 'roles::web': { default_params: { port: 443 }, take_from: 'old' } };
    const file = join(scratch({ 'i.json': inventory([], { stack: 'new', roles }) }), 'i.json');
    expect((await encapi.cli('apply', file)).stdout).toContain('~ stack: old -> new');
    await expect(encapi.seed([node('a.net')], { roles: WEB }, 'old')).rejects.toThrow(
      'defined differently by stack "new"',
    );
    await encapi.seed([node('a.net')], { roles: [{ name: 'roles::web' }] }, 'old');
    expect((await encapi.lookUp('a.net')).text).toContain('port: 443');
  });
});

describeWith(['postgres'], 'an apply', () => {
  test('removes the environments of its own that nothing uses or lists any more', async () => {
    const encapi = await startEncapi();
    await encapi.client.statuses.put('by_hand', {});
    const all = listing('by_hand', 'listed', 'listed_there', 'production', 'testing', 'used_there', 'way_back');
    all.environments.push({ name: 'defined', description: 'A branch' });
    await encapi.seed([], all, 'mine');
    await encapi.seed([node('b.net', { environment: 'used_there' })], listing('listed_there', 'used_there'), 'theirs');
    await encapi.client.nodes.put('c.net', node('b.net', { certname: undefined, environment: 'way_back' }));
    await encapi.client.setEnvironment('c.net', { environment: 'testing' });

    await encapi.seed([node('a.net', { environment: 'canary' })], {}, 'mine');
    const kept = ['by_hand', 'listed_there', 'production', 'testing', 'used_there', 'way_back'];
    expect(await environmentsOf(encapi)).toEqual([...kept, 'canary'].sort());
    const { changes, changeset } = await encapi.seed([node('a.net')], {}, 'mine');
    expect(changes).toContainEqual({ kind: 'environment', name: 'canary', action: 'delete', fields: [] });
    expect(await environmentsOf(encapi)).toEqual(kept);

    await encapi.client.revert(changeset);
    expect((await encapi.lookUp('a.net')).text).toContain('environment: canary');
  });
});
