import { describe, expect, test } from 'vitest';
import { node, nodes, startEncapi } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { BURST, everyNode, SYDNEY, share } from '../support/groups.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

const IN_SYDNEY = { params: { address: '198.18.30.7' } };

const planOf = (encapi, groups, stack = 'shared') => encapi.client.plan(stack, { nodes: [], groups });

describeWith(['postgres'], 'the brake', () => {
  test('refuses an apply that would remove every group of the default stack', async () => {
    const encapi = await startEncapi();
    await encapi.seed([], { groups: [SYDNEY] });
    await expect(encapi.seed([])).rejects.toThrow('this would empty stack "default" by deleting 1 group');
    await expect(encapi.seed([node('a.net')])).rejects.toThrow('stack "default" would keep none of its 1 group');
  });

  test('lets a stack of one group be deleted by name', async () => {
    const encapi = await startEncapi();
    await encapi.seed([], { groups: [SYDNEY] });
    await encapi.client.deleteStack('default');
    expect(await encapi.client.groups.list()).toEqual([]);
  });

  describe('with a group that gives many nodes a parameter', () => {
    const encapi = setUpOnce(async () => {
      const started = await startEncapi();
      await started.seed(nodes(11, IN_SYDNEY), {}, 'web');
      await share(started, [SYDNEY, BURST]);
      return started;
    });

    test('refuses to delete the group', async () => {
      expect((await planOf(encapi, [BURST])).brake).toMatch(
        /^this would take a parameter from 11 hosts \(web0.*\): 11 of the 11 hosts \(100%\) in stack "web"$/,
      );
    });

    test('lets the group be renamed', async () => {
      expect((await planOf(encapi, [BURST, { ...SYDNEY, name: 'syd' }])).brake).toBeUndefined();
    });
  });

  test('counts the nodes of every stack whose classes change', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(11), {}, 'web');
    await encapi.seed(nodes(5, {}, 'db'), {}, 'db');
    expect((await planOf(encapi, [everyNode('all', { classes: { ntp: {} } })])).brake).toMatch(
      /reclassify 16 hosts .*: 16 of the 16 hosts \(100%\) in encapi$/,
    );
  });
});

describeWith(['postgres'], 'a plan', () => {
  test('notes a written group that matches no node, unless there are none', async () => {
    const encapi = await startEncapi();
    const typo = { name: 'typo', match: { environment: 'prodution' } };
    expect((await planOf(encapi, [typo])).notes).toEqual([]);
    await encapi.seed([node('a.net', IN_SYDNEY)]);
    expect((await planOf(encapi, [typo, SYDNEY, BURST])).notes).toEqual(['1 group matches no listed node: typo']);
  });

  test('notes a deleted node that a group will then admit', async () => {
    const encapi = await startEncapi();
    await share(encapi, [BURST]);
    await encapi.seed([node('wrk-db.example.net'), node('a.net')]);
    expect((await encapi.client.plan('default', { nodes: [node('a.net')] })).notes).toEqual([
      '1 deleted node will get the answer of a group that admits it, and no 404: wrk-db.example.net',
    ]);
  });

  test('notes what a new group means for hosts that were admitted', async () => {
    const encapi = await startEncapi();
    await share(encapi, [BURST]);
    await encapi.seed([node('a.net')]);
    await encapi.lookUp('wrk-1.example.net');
    await expect.poll(async () => (await encapi.client.groupMembers('burst')).admitted).toHaveLength(1);
    const other = { name: 'another', match: BURST.match, params: { pool: 'other' } };
    expect((await planOf(encapi, [other], 'other')).notes).toEqual([
      expect.stringMatching(/^for wrk-1.example.net, group another and group burst.*the first by name wins/),
      '1 group matches no listed node: another',
    ]);
  });

  test('says which groups a changed node joins and leaves', async () => {
    const encapi = await startEncapi();
    await share(encapi, [SYDNEY]);
    await encapi.seed([node('a.net')]);
    const { changes } = await encapi.client.plan('default', { nodes: [node('a.net', IN_SYDNEY)] });
    expect(changes).toMatchObject([{ action: 'update', through: 'joins group sydney' }]);
  });

  test("does not put a node's own change down to a group that changes in the same apply", async () => {
    const encapi = await startEncapi();
    const inventory = (region, rack) =>
      scratchFile('i.json', {
        groups: { sydney: { match: SYDNEY.match, params: { region } } },
        defaults: { role: 'roles::web', environment: 'production' },
        nodes: { 'a.net': { params: { ...IN_SYDNEY.params, rack } }, 'b.net': IN_SYDNEY },
      });
    expect(await encapi.cli('apply', inventory('syd1', 'b2'))).toMatchObject({ code: 0 });
    const { stdout } = await encapi.cli('apply', '--dry-run', inventory('syd2', 'b3'));
    expect(stdout).toContain('~ node a.net\n    ~ params.rack: b2 -> b3\n    ~ params.region: syd1 -> syd2\n');
    expect(stdout).toContain('~ node b.net (through group sydney)\n    ~ params.region: syd1 -> syd2\n');
  });

  test('that is cut short says that it may reach more nodes than it lists', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(60), {}, 'web');
    const { stdout } = await encapi.cli(
      'apply',
      scratchFile('i.yaml', 'groups: {all: {match: {certname: "*"}, params: {a: 1}}}'),
    );
    expect(stdout).toMatch(/~ 49 or more nodes \(joins group all\).*60 reached/s);
    expect(stdout).not.toContain('--json lists all');
  });
});
