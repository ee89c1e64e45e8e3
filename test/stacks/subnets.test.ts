import { join } from 'node:path';
import { App } from 'cdktf';
import { describe, expect, test } from 'vitest';
import { EncapiGroup, EncapiNode, EncapiStack } from '../../cdktf/index.ts';
import { ENCAPI_ENC, ROOT } from '../../scripts/project.ts';
import { cli, inventory, node, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { SYDNEY, share } from '../support/groups.ts';
import { describeWith } from '../support/programs.ts';
import { compileAll, notices } from '../support/puppet.ts';

const UNCLEAR = node('a.net', { params: { address: '198.18.30.010' } });
const CLEAR = node('a.net', { params: { address: '198.18.30.10' } });
const NAMED = /a\.net.*params\.address: "198\.18\.30\.010" is not a clear address.*group sydney/;
const REFUSED = { status: 409, message: expect.stringMatching(NAMED) };

describeWith(['postgres', 'puppet'], 'addresses from a spreadsheet', () => {
  test("give Puppet the values of their subnet's group", async () => {
    const encapi = await startEncapi();
    await encapi.cli('apply', join(ROOT, 'test/cases/inventories/subnet'));
    const jobs = (await encapi.certnames()).map((certname) => ({ certname, enc: ENCAPI_ENC }));
    const files = {
      'manifests/site.pp': 'notify { String(getvar("region")): }',
      'modules/roles/manifests/web.pp': 'class roles::web {}',
    };
    expect((await compileAll(jobs, files, { env: encapi.env })).flatMap(notices)).toEqual([
      'syd1',
      'syd1',
      'syd1',
      'syd1',
    ]);
  });
});

describe('without a server, an unclear address is refused', () => {
  const { name, ...group } = SYDNEY;

  test.each(['validate', 'synth'])('by %s', async (command) => {
    const file = scratchFile('i.json', JSON.stringify(inventory([UNCLEAR], { groups: { sydney: group } })));
    const more = command === 'synth' ? ['--out', scratch()] : [];
    expect(await cli([command, file, ...more])).toMatchObject({ code: 1, stderr: expect.stringMatching(NAMED) });
  });

  test('by the constructs', () => {
    const stack = new EncapiStack(new App({ outdir: scratch() }), 'encapi');
    new EncapiNode(stack, 'a.net', UNCLEAR);
    new EncapiGroup(stack, name, group);
    expect(() => stack.node.root.synth()).toThrow(NAMED);
  });
});

describeWith(['postgres'], 'the server refuses an unclear address', () => {
  test.each(['plan', 'apply'])('in the %s of a node of another stack than the group', async (method) => {
    const encapi = await startEncapi();
    await share(encapi, [SYDNEY]);
    await expect(encapi.client[method]('web', { nodes: [UNCLEAR] })).rejects.toMatchObject(REFUSED);
  });

  test('when the group comes second', async () => {
    const encapi = await startEncapi();
    await encapi.seed([UNCLEAR]);
    await expect(share(encapi, [SYDNEY])).rejects.toMatchObject(REFUSED);
  });

  test('in a PUT', async () => {
    const encapi = await startEncapi();
    await encapi.seed([CLEAR], { groups: [SYDNEY] });
    const { certname, ...body } = UNCLEAR;
    await expect(encapi.client.nodes.put(certname, body)).rejects.toMatchObject(REFUSED);
  });

  test('in a revert', async () => {
    const encapi = await startEncapi();
    await encapi.seed([UNCLEAR]);
    const { changeset } = await encapi.seed([CLEAR]);
    await share(encapi, [SYDNEY]);
    await expect(encapi.client.revert(changeset)).rejects.toMatchObject(REFUSED);
  });
});

describeWith(['postgres'], 'an unclear address that psql has left', () => {
  async function stored() {
    const encapi = await startEncapi();
    await share(encapi, [SYDNEY]);
    await encapi.seed([CLEAR]);
    await encapi.sql('update nodes set params = $1', [UNCLEAR.params]);
    return encapi;
  }

  test('stops no change of other values', async () => {
    const encapi = await stored();
    await share(encapi, [{ ...SYDNEY, params: { region: 'syd2' } }]);
    await encapi.seed([node('a.net', { params: { ...UNCLEAR.params, rack: 'r1' } })]);
    expect((await encapi.lookUp('a.net')).text).toContain('r1');
  });

  test('stops a new match that depends on it', async () => {
    const match = { params: { address: { in_subnet: '198.18.0.0/16' } } };
    await expect(share(await stored(), [{ ...SYDNEY, match }])).rejects.toMatchObject(REFUSED);
  });

  test('is reported by validate --stored', async () => {
    expect((await (await stored()).cli('validate', '--stored')).stderr).toMatch(NAMED);
  });
});

describeWith(['postgres'], 'the server refuses an exclusion that only nearly fits a node of another stack', () => {
  const GROUP = { name: 'reboot', match: { not: { params: { rack: 'B1' } } }, classes: { autoreboot: {} } };
  const NODE = node('a.net', { params: { rack: 'b1' } });
  const MISSED = { status: 409, message: expect.stringContaining('"b1" is not excluded from group reboot by "B1"') };

  test('when the node comes second', async () => {
    const encapi = await startEncapi();
    await share(encapi, [GROUP]);
    await expect(encapi.client.apply('web', { nodes: [NODE] })).rejects.toMatchObject(MISSED);
  });

  test('when the group comes second', async () => {
    const encapi = await startEncapi();
    await encapi.seed([NODE]);
    await expect(share(encapi, [GROUP])).rejects.toMatchObject(MISSED);
  });
});
