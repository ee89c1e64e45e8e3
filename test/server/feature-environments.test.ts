import { describe, expect, test } from 'vitest';
import { node, startEncapi } from '../support/encapi.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

const [A, B] = [node('a.net'), node('b.net')];

async function withFeature() {
  const encapi = await startEncapi();
  await encapi.seed([A, B]);
  await encapi.client.setEnvironment('a.net', { environment: 'feature_x', for: '1h' });
  return { ...encapi, names: async () => (await encapi.client.statuses.list()).map(({ name }) => name) };
}

describeWith(['postgres'], 'an environment that set-env --for creates', () => {
  describe('on the command line', () => {
    const encapi = setUpOnce(async () => {
      const started = await startEncapi();
      await started.seed([A, B]);
      const moved = await started.cli('node', 'set-env', 'a.net', 'feature_x', '--for', '1h');
      return { ...started, moved };
    });

    test('is announced as temporary', () => {
      expect(encapi.moved).toMatchObject({
        code: 0,
        stderr: expect.stringContaining('"feature_x" is new, and exists until the override ends'),
      });
    });

    test('is served', async () => {
      expect((await encapi.lookUp('a.net')).text).toContain('environment: feature_x');
    });

    test('is no change to the plan of the stack', async () => {
      expect((await encapi.client.plan('default', { nodes: [A, B] })).changes).toEqual([]);
    });

    test('is not created without --for', async () => {
      await expect(encapi.client.setEnvironment('b.net', { environment: 'feature_y' })).rejects.toMatchObject({
        status: 422,
      });
    });
  });

  test('goes when the override expires', async () => {
    const { names, sql } = await withFeature();
    await sql("update nodes set override_until = now() where certname = 'a.net'");
    await expect.poll(names).toEqual(['production']);
  });

  test.each([
    ['ended', ({ client }) => client.endOverride('a.net')],
    ['replaced', ({ client }) => client.nodes.put('a.net', A)],
    ['deleted', ({ client }) => client.nodes.delete('a.net')],
    ['deleted by an apply', ({ seed }) => seed([B])],
    ['reverted', async ({ client }) => client.revert((await client.changesets())[0].changeset)],
  ])('goes when its last override is %s', async (_how, end) => {
    const encapi = await withFeature();
    await end(encapi);
    expect(await encapi.names()).toEqual(['production']);
  });

  test('stays while a node or a stack still uses it', async () => {
    const { client, names, seed } = await withFeature();
    await client.setEnvironment('b.net', { environment: 'feature_x', for: '1h' });
    await client.endOverride('a.net');
    expect(await names()).toContain('feature_x');
    await seed([], { environments: [{ name: 'feature_x' }] }, 'other');
    await client.endOverride('b.net');
    expect(await names()).toContain('feature_x');
  });

  test('gets a warning if its name is near that of another', async () => {
    const { cli } = await withFeature();
    expect((await cli('node', 'set-env', 'a.net', 'prodution', '--for', '1h')).stderr).toContain(
      'did you mean "production"?',
    );
  });

  test('is the only kind that goes with its override', async () => {
    const { client, names } = await withFeature();
    await client.statuses.put('staging', {});
    await client.setEnvironment('a.net', { environment: 'staging', for: '1h' });
    await client.endOverride('a.net');
    expect(await names()).toEqual(['production', 'staging']);
  });
});
