import { expect, test } from 'vitest';
import { node, startEncapi } from '../support/encapi.ts';
import { describeWith } from '../support/programs.ts';

const [A, B] = [node('a.net'), node('b.net')];

async function withFeature(duration = '1h') {
  const encapi = await startEncapi();
  await encapi.seed([A, B]);
  const moved = await encapi.cli('node', 'set-env', 'a.net', 'feature_x', '--for', duration);
  return { ...encapi, moved, names: async () => (await encapi.client.statuses.list()).map(({ name }) => name) };
}

describeWith(['postgres'], 'an environment that set-env --for creates', () => {
  test('is served, is no drift, and goes when the override expires', async () => {
    const { moved, names, lookUp, client, sql } = await withFeature();
    expect(moved).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('"feature_x" is new, and exists until the override ends'),
    });
    expect((await lookUp('a.net')).text).toContain('environment: feature_x');
    expect((await client.plan('default', { nodes: [A, B] })).changes).toEqual([]);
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

  test('stays while another node is in it, or once a stack lists it', async () => {
    const { client, names, seed } = await withFeature();
    await client.setEnvironment('b.net', { environment: 'feature_x', for: '1h' });
    await client.endOverride('a.net');
    expect(await names()).toContain('feature_x');
    await seed([], { environments: [{ name: 'feature_x' }] }, 'other');
    await client.endOverride('b.net');
    expect(await names()).toContain('feature_x');
  });

  test('needs --for, warns of a near name, and leaves an environment alone that existed before', async () => {
    const { client, names, cli } = await withFeature();
    await expect(client.setEnvironment('b.net', { environment: 'feature_y' })).rejects.toMatchObject({ status: 422 });
    expect((await cli('node', 'set-env', 'a.net', 'prodution', '--for', '1h')).stderr).toContain(
      'did you mean "production"?',
    );
    await client.statuses.put('staging', {});
    await client.setEnvironment('a.net', { environment: 'staging', for: '1h' });
    await client.endOverride('a.net');
    expect(await names()).toEqual(['production', 'staging']);
  });
});
