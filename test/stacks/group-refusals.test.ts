import { join } from 'node:path';
import { App, TerraformVariable } from 'cdktf';
import { expect, test } from 'vitest';
import { EncapiGroup, EncapiStack } from '../../cdktf/index.ts';
import { ROOT } from '../../scripts/project.ts';
import { cli, node, startEncapi } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { BURST, everyNode, SYDNEY, share } from '../support/groups.ts';
import { describeWith } from '../support/programs.ts';

const CATCH_ALL = everyNode('any', { admit: {} });

test('validate shows the right form of each exclusion that would fit nothing', async () => {
  const { code, stderr } = await cli(['validate', join(ROOT, 'test/cases/inventories/exclusions.yaml')]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/:3: groups.reboot.match.not.certname: .*write \["db01.example.test", "db02.example.test"\]/);
  expect(stderr).toMatch(/:6: groups.upgrade.match.not.certname: .*write "db\*".*"db\.\*\*"/);
});

test('synthesis leaves the order of admission to the server while a priority is not known', () => {
  const stack = new EncapiStack(new App({ outdir: scratch() }), 'encapi');
  const priority = new TerraformVariable(stack, 'priority', { type: 'number' }).numberValue;
  new EncapiGroup(stack, 'any', { match: CATCH_ALL.match, admit: {}, priority });
  new EncapiGroup(stack, 'burst', { match: BURST.match, admit: BURST.admit });
  expect(() => stack.node.root.synth()).not.toThrow();
});

describeWith(['postgres'], 'a catch-all that would shadow the pool of another stack', () => {
  test.each([
    ['the pool', CATCH_ALL, BURST],
    ['the catch-all', BURST, CATCH_ALL],
  ])('is refused when %s comes second', async (_, first, second) => {
    const encapi = await startEncapi();
    await share(encapi, [first]);
    await expect(encapi.seed([], { groups: [second] }, 'other')).rejects.toMatchObject({
      status: 409,
      message: expect.stringContaining(`groups.${second.name}.admit: group any also admits`),
    });
  });

  test('stops no apply that writes neither group, if it is stored already', async () => {
    const encapi = await startEncapi();
    await share(encapi, [{ ...CATCH_ALL, priority: 0 }]);
    await encapi.seed([], { groups: [BURST] }, 'other');
    await encapi.sql('update encapi_internal.groups set priority = 10');
    await encapi.seed([node('a.net')], { groups: [BURST, SYDNEY] }, 'other');
    expect(await encapi.certnames()).toEqual(['a.net']);
  });
});
