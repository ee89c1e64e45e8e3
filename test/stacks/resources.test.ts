import { expect, test } from 'vitest';
import { EncapiClient } from '../../client/index.ts';
import { node, nodes, startEncapi } from '../support/encapi.ts';
import { share } from '../support/groups.ts';
import { describeWith } from '../support/programs.ts';

// The routes of the provider, as any program may call them.

const creation = (record, stack) => ({ set: { nodes: [record] }, stack });
const deleting = (...deleted) => ({ deleted, reclassified: {}, named: [] });

async function priorOf(client, kind, name) {
  const { resources } = await client.readResources({ kind, resources: [{ name }] });
  return { name, revision: resources[0].revision };
}

describeWith(['postgres'], 'a commit of resources', () => {
  test('by a stack token leaves other stacks as they are, whatever it asks for', async () => {
    const encapi = await startEncapi();
    const { client } = encapi;
    await client.apply('whole', { nodes: [node('whole.net')], state: { id: 'holder' } });
    await client.commitResources({ kind: 'node', run: 'first', changes: [creation(node('single.net'), 'singles')] });
    await client.commitResources({ kind: 'node', run: 'first', changes: [creation(node('held.net'))] });
    const { token } = await client.createToken({ name: 'ci', scope: 'stack:mine' });
    const confined = new EncapiClient({ url: encapi.url, token });
    await confined.announceHandover({ kind: 'node', names: ['single.net', 'held.net'], plan: 'p' });
    await confined.announceHandover({ kind: 'node', names: ['single.net', 'held.net'], plan: 'q', awaited: 1 });
    const held = await priorOf(client, 'node', 'held.net');
    const [whole, single] = [await priorOf(client, 'node', 'whole.net'), await priorOf(client, 'node', 'single.net')];
    const stack = await priorOf(client, 'stack', 'whole');
    const before = await client.stacks();
    for (const request of [
      { kind: 'node', changes: [{ prior: single }] },
      ...[single, held].flatMap((prior) => ['p', 'q'].map((plan) => ({ kind: 'node', changes: [{ prior, plan }] }))),
      { kind: 'node', changes: [{ prior: held }] },
      { kind: 'node', changes: [{ prior: held, ...creation(node('held.net')) }] },
      { kind: 'stack', changes: [creation(node('held.net'), 'mine')], take_over: 'mine' },
      { kind: 'node', changes: [{ prior: single, ...creation(node('single.net'), 'mine') }] },
      { kind: 'node', changes: [{ prior: { ...whole, revision: { digest: '' } } }], take_over: 'whole' },
      { kind: 'node', changes: [creation(node('new.net'), 'singles')] },
      { kind: 'stack', changes: [{ prior: stack }] },
      { kind: 'stack', changes: [{ prior: stack, ...creation(node('whole.net'), 'mine') }] },
      { kind: 'group', changes: [{ set: { groups: [{ name: 'all', match: { certname: '*' } }] } }] },
    ]) {
      const committing = confined.commitResources({
        run: 'second',
        shown: deleting('single.net', 'whole.net', 'held.net'),
        ...request,
      });
      await expect(committing, JSON.stringify(request)).rejects.toMatchObject({ code: 'forbidden' });
    }
    expect(await client.stacks()).toEqual(before);
  });

  test('deletes only what it says was shown, and is braked', async () => {
    const { client, certnames } = await startEncapi();
    await client.commitResources({ kind: 'node', run: 'a', changes: nodes(11).map((each) => creation(each)) });
    const names = await certnames();
    const changes = await Promise.all(names.map(async (name) => ({ prior: await priorOf(client, 'node', name) })));
    const request = { kind: 'node', run: 'b', changes };
    await expect(client.commitResources(request)).rejects.toMatchObject({ code: 'stale_plan' });
    await expect(client.commitResources({ ...request, shown: deleting(...names) })).rejects.toMatchObject({
      code: 'mass_change',
    });
    expect(await certnames()).toEqual(names);
  });

  test('of a new node is served by every replica at once', async () => {
    const encapi = await startEncapi();
    const other = await startEncapi({ DATABASE_URL: encapi.databaseUrl });
    await share(encapi, [
      { name: 'all', match: { certname: 'web*' }, admit: { role: 'roles::fallback', environment: 'production' } },
    ]);
    for (const each of nodes(10)) {
      await encapi.client.commitResources({ kind: 'node', run: 'a', changes: [creation(each)] });
      for (const replica of [encapi, other]) expect((await replica.lookUp(each.certname)).text).toContain(each.role);
    }
  });

  test.each([
    ['no record', { kind: 'node', changes: [{ set: {} }] }],
    ['a record of another kind', { kind: 'role', changes: [creation(node('a.net'))] }],
    ['two stacks', { kind: 'stack', changes: [{}, {}] }],
    ['a name with U+0000', { kind: 'node', changes: [creation(node('a\0.net'))] }],
    ['a stack with U+0000', { kind: 'node', changes: [creation(node('a.net'), 'a\0')] }],
    ['one node twice', { kind: 'node', changes: [creation(node('a.net')), creation(node('a.net'))] }],
    ['an unknown value', { kind: 'node', changes: [{ ...creation(node('a.net')), unknown: [['nodes', 0, 'role']] }] }],
  ])('with %s is refused', async (_what, request) => {
    const encapi = await startEncapi();
    const { status } = await encapi.request('POST', '/api/v1/resources/commit', { run: 'a', ...request });
    expect([[400, 422].includes(status), await encapi.certnames()]).toEqual([true, []]);
  });
});
