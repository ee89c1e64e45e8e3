import { expect, test } from 'vitest';
import { inventory, node, nodes, startClosedEncapi, startEncapi } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { answerOf, BURST, share } from '../support/groups.ts';
import { inSteps, setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

const WEB = { name: 'roles::web', default_params: { port: 80 }, classes: { ntp: {} } };
const EDGE = { name: 'edge', match: { params: { zone: 'edge' } }, classes: { waf: {} } };

const inZone = (zone) => [node('vm.net', { params: { zone } })];
const fileOf = (listed, sections) => scratchFile('i.json', inventory(listed, sections));

describeWith(['postgres'], 'a write with the effect of its plan', () => {
  async function withPlannedMove(more) {
    const encapi = await startEncapi();
    await encapi.seed(inZone('core'), {}, 'vm');
    const { effect } = await encapi.client.plan('vm', { nodes: inZone('edge'), ...more });
    return { encapi, apply: () => encapi.seed(inZone('edge'), { effect }, 'vm') };
  }

  test('is refused once a group of another stack would give the node a class', async () => {
    const { encapi, apply } = await withPlannedMove();
    await share(encapi, [EDGE]);
    await expect(apply()).rejects.toMatchObject({ code: 'stale_plan' });
    expect((await answerOf(encapi, 'vm.net')).classes).toEqual(['roles::web']);
  });

  test('is made after writes that leave its effect alone', async () => {
    const { encapi, apply } = await withPlannedMove();
    await encapi.seed(nodes(3), { roles: [WEB], groups: [{ ...EDGE, match: { params: { zone: 'lab' } } }] }, 'web');
    await encapi.client.setEnvironment('vm.net', { environment: 'branch', for: '1h' });
    expect((await apply()).counts.update).toBe(1);
  });

  test('may change a value that was unknown, but no class', async () => {
    const { encapi, apply } = await withPlannedMove({ unknown: [['nodes', 0, 'params', 'zone']] });
    await share(encapi, [EDGE]);
    await expect(apply()).rejects.toThrow('The plan could not show all of that');
    await share(encapi, [{ ...EDGE, classes: {}, params: { proxy: 'p' } }]);
    expect((await apply()).hosts.changed).toBe(1);
  });

  test.each([
    ['a path that leads nowhere', 'plan', { unknown: [['nodes', 3, 'role']] }, 'leads to no value'],
    ['an inherited key', 'plan', { unknown: [['nodes', 0, '__proto__']] }, 'leads to no value'],
    ['unknown values in a write', 'apply', { unknown: [['nodes', 0, 'role']] }, 'only a plan may have'],
    ['an effect that no plan gave', 'apply', { effect: 'abc' }, 'effect'],
  ])('is refused for %s', async (_what, verb, more, message) => {
    const { client } = await startEncapi();
    await expect(client[verb]('vm', { nodes: inZone('edge'), ...more })).rejects.toThrow(message);
  });

  test('can be made with encapi apply --effect', async () => {
    const encapi = await startEncapi();
    await encapi.seed(inZone('core'));
    const file = fileOf(inZone('edge'));
    const planned = async () => JSON.parse((await encapi.cli('apply', file, '--dry-run', '--json')).stdout).effect;
    const effect = await planned();
    await share(encapi, [EDGE]);
    expect((await encapi.cli('apply', file, '--effect', effect)).stderr).toContain('this plan is out of date');
    expect((await encapi.cli('apply', file, '--effect', await planned())).code).toBe(0);
  });

  test('is made after another stack has given the host a class, which leaves the change as it was', async () => {
    const encapi = await startEncapi();
    await encapi.seed(inZone('edge'), {}, 'vm');
    const moved = [{ ...inZone('edge')[0], role: 'roles::db' }];
    const { effect } = await encapi.client.plan('vm', { nodes: moved });
    await share(encapi, [EDGE]);
    expect((await encapi.seed(moved, { effect }, 'vm')).hosts.reclassified).toBe(1);
  });

  test('takes a node over although its former stack has deleted it meanwhile', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net'), node('b.net')], {}, 'old');
    const taken = [node('b.net', { role: 'roles::db', take_from: 'old' })];
    const { effect } = await encapi.client.plan('new', { nodes: taken });
    await encapi.seed([node('a.net')], {}, 'old');
    expect((await encapi.seed(taken, { effect }, 'new')).hosts.added).toBe(1);
  });

  test('holds for the deletion of a stack', async () => {
    const { client, seed } = await startEncapi();
    await seed([node('a.net')], {}, 'web');
    const { effect } = await client.deleteStack('web', { dry_run: true });
    await seed([node('a.net'), node('b.net')], {}, 'web');
    await expect(client.deleteStack('web', { effect })).rejects.toMatchObject({ code: 'stale_plan' });
  });
});

describeWith(['postgres'], 'a state that calls the JSON API', () => {
  const step = inSteps(async () => {
    const encapi = await startEncapi();
    const write = (zone, state, more) => encapi.seed(inZone(zone), { state, ...more }, 'vm');
    const first = { id: 'one', commit: (await write('core', { id: 'one' })).commit };
    return { encapi, write, first, second: { id: 'one', commit: (await write('edge', first)).commit } };
  });

  step('may change nothing once it has fallen behind', async ({ write, first }) => {
    await expect(write('lab', first)).rejects.toThrow('a copy of the state has applied it');
  });

  step('may not delete the stack either', async ({ encapi, first }) => {
    for (const query of [{ state: 'two' }, { state: 'one', commit: first.commit }])
      await expect(encapi.client.deleteStack('vm', query)).rejects.toMatchObject({ code: 'held_by_other_state' });
  });

  step('may change nothing of a stack that another holds', async ({ write }) => {
    await expect(write('lab', { id: 'two' })).rejects.toMatchObject({ code: 'held_by_other_state' });
  });

  step('may not remove an environment of that stack', async ({ write, second }) => {
    const environments = [{ name: 'production' }, { name: 'qa' }];
    const { commit } = await write('edge', second, { environments });
    await expect(write('edge', { id: 'two' })).rejects.toThrow('write 1 environment of it: qa');
    return { second: { id: 'one', commit: (await write('edge', { id: 'one', commit })).commit } };
  });

  step('takes the stack with a write that changes nothing', async ({ write, second }) => {
    const { commit } = await write('edge', { id: 'two' });
    await write('lab', { id: 'two', commit });
    await expect(write('core', second)).rejects.toThrow('was not seeded from this state');
  });
});

describeWith(['postgres'], 'a definition that its owner removes', () => {
  async function withOwner(ofOther) {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net')], { roles: [WEB] }, 'owner');
    await encapi.seed([node('b.net')], ofOther, 'other');
    return encapi;
  }

  test('is cleared, and the plan names the hosts of other stacks that this reaches', async () => {
    const encapi = await withOwner();
    const { changes } = await encapi.seed([node('a.net')], {}, 'owner');
    expect(changes).toContainEqual(
      expect.objectContaining({ name: 'b.net', action: 'reached', impact: 'reclassified' }),
    );
    expect(await encapi.client.roles.get(WEB.name)).toEqual({ name: WEB.name });
  });

  test('is cleared with its stack', async () => {
    const encapi = await withOwner();
    await encapi.client.deleteStack('owner');
    expect((await answerOf(encapi, 'b.net')).classes).toEqual(['roles::web']);
  });

  test('passes to a stack that repeats it, until that one removes it too', async () => {
    const encapi = await withOwner({ roles: [WEB] });
    expect((await encapi.seed([node('a.net')], {}, 'owner')).counts.reached).toBe(0);
    expect((await encapi.client.stackDetails('other')).roles).toEqual([WEB.name]);
    await encapi.seed([node('b.net')], {}, 'other');
    expect(await encapi.client.roles.get(WEB.name)).toEqual({ name: WEB.name });
  });

  test('does not pass to a stack that repeats an earlier form of it', async () => {
    const encapi = await withOwner({ roles: [WEB] });
    await encapi.seed([node('a.net')], { roles: [{ ...WEB, default_params: { port: 443 } }] }, 'owner');
    await encapi.seed([node('a.net')], {}, 'owner');
    expect(await encapi.client.roles.get(WEB.name)).toEqual({ name: WEB.name });
  });

  test('is not cleared by a stack token under the hosts of other stacks', async () => {
    const encapi = await withOwner();
    const { token } = await encapi.client.createToken({ name: 'ci', scope: 'stack:owner' });
    const { status, json } = await encapi.request('PUT', '/api/v1/stacks/owner', { nodes: [node('a.net')] }, { token });
    expect([status, json.error]).toEqual([403, expect.stringContaining('change b.net')]);
  });
});

describeWith(['postgres'], 'a stack token', () => {
  test('may change a default that the hosts of other stacks override', async () => {
    const encapi = await startEncapi();
    await encapi.seed([], { roles: [WEB] }, 'owner');
    await encapi.seed([node('b.net', { params: { port: 8080 } })], {}, 'other');
    const { token } = await encapi.client.createToken({ name: 'ci', scope: 'stack:owner' });
    const statusOf = async (default_params) =>
      (
        await encapi.request(
          'PUT',
          '/api/v1/stacks/owner',
          { nodes: [], roles: [{ ...WEB, default_params }] },
          { token },
        )
      ).status;
    expect([await statusOf({ port: 443 }), await statusOf({ port: 443, tls: true })]).toEqual([200, 403]);
  });
});

describeWith(['postgres'], 'a new name that is close to a known one', () => {
  const encapi = setUpOnce(async () => {
    const started = await startEncapi();
    await started.seed([node('a.net', { environment: 'staging' })], {}, 'other');
    return started;
  });

  test.each([
    [{ role: 'roles::wbe' }, /i\.json:\d+.*"roles::wbe" would be a new role; did you mean "roles::web"/],
    [{ environment: 'prodution' }, /HTTP 422.*did you mean "production"/s],
    [{ environment: 'stagin' }, /HTTP 422.*did you mean "staging"/s],
  ])('is refused for %o', async (fields, message) => {
    const refused = await encapi.cli('apply', fileOf([node('b.net', fields)]));
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    expect(await encapi.certnames()).toEqual(['a.net']);
  });

  test('is refused for a timed override', async () => {
    const move = encapi.client.setEnvironment('a.net', { environment: 'prodution', for: '1h' });
    await expect(move).rejects.toThrow('first run: encapi status set prodution');
  });

  test('is created if the stack lists it', async () => {
    const file = fileOf([node('b.net', { role: 'roles::wbe' })], { roles: ['roles::wbe'] });
    expect((await encapi.cli('apply', file, '--dry-run')).code).toBe(0);
  });
});

describeWith(['postgres'], 'the brake', () => {
  test('fails the dry run of a typo that takes a parameter from the nodes of a group', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(200, { params: { zone: 'edge' } }), {}, 'web');
    const groups = (zone) => ({ groups: { edge: { match: { params: { zone } }, params: { proxy: 'p' } } } });
    await encapi.cli('apply', fileOf([], groups('edge')));
    const refused = await encapi.cli('apply', fileOf([], groups('border')), '--dry-run');
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('take a parameter from 200 hosts') });
    expect(refused.stdout).toContain('~ 200 nodes (leaves group edge)');
  });

  test('holds the write of a single role', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(11), { roles: [WEB] });
    expect((await encapi.cli('role', 'set', WEB.name, '--param', 'port=443')).code).toBe(0);
    expect((await encapi.cli('role', 'set', WEB.name)).stderr).toContain('take a parameter from 11 hosts');
    expect((await encapi.cli('role', 'set', WEB.name, '--allow-mass-change')).code).toBe(0);
  });

  test('counts the admitted hosts that have only just asked, or that asked as nodes', async () => {
    const encapi = await startEncapi();
    const workers = nodes(12, {}, 'wrk-');
    await share(encapi, [BURST]);
    await encapi.seed([node('a.net'), ...workers.slice(6)]);
    for (const { certname } of workers.slice(6)) await encapi.lookUp(certname);
    await expect
      .poll(async () => (await encapi.sql('select from encapi_internal.lookups')).length, { timeout: 30_000 })
      .toBe(6);
    await encapi.seed([node('a.net')]);
    for (const { certname } of workers.slice(0, 6)) await encapi.lookUp(certname);
    await expect(share(encapi, [{ ...BURST, classes: { ntp: {} } }])).rejects.toThrow('12 of the 12 hosts');
  });

  test('counts a change of role while another certname and all parameters are unknown', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(12));
    const moved = nodes(12, { role: 'roles::db', params: {} });
    const unknown = [['nodes', 0, 'certname'], ...moved.map((_, index) => ['nodes', index, 'params'])];
    expect((await encapi.client.plan('default', { nodes: moved, unknown })).brake).toContain('reclassify 11 hosts');
  });

  test('holds a plan with unknown values only for what they cannot change', async () => {
    const encapi = await startEncapi();
    const fleet = (zone, classes) => nodes(11, { params: { zone, address: 'a' }, classes });
    const late = (name) => fleet().map((_, index) => ['nodes', index, 'params', name]);
    await encapi.seed(fleet('edge', { ntp: {} }), { groups: [EDGE] });
    const brakeOf = async (request) => (await encapi.client.plan('default', request)).brake;
    const renamed = [{ ...EDGE, match: { params: { zone: 'border' } } }];
    expect(
      await brakeOf({ nodes: fleet('border', { ntp: {} }), groups: renamed, unknown: late('zone') }),
    ).toBeUndefined();
    expect(await brakeOf({ nodes: fleet('edge', {}), groups: [EDGE], unknown: late('address') })).toContain(
      'reclassify 11',
    );
  });
});

describeWith(['postgres'], 'the history of a host', () => {
  const step = inSteps(async () => {
    const encapi = await startEncapi();
    const apply = (own, role, more) =>
      encapi.seed([node('wrk-1.example.net', own)], { roles: [{ name: WEB.name, ...role }], ...more });
    const writes = [
      () => share(encapi, [BURST]),
      () => apply({ params: { port: 1 } }, {}),
      () => apply({ params: { port: 1 } }, { default_params: { port: 2 } }),
      () => apply({}, { default_params: { port: 1 } }),
      () => apply({}, { default_params: { port: 1 }, classes: { ntp: {} } }),
      () => apply({}, { default_params: { port: 1 }, classes: { ntp: {} }, description: 'Web' }),
      () => encapi.client.setEnvironment('wrk-1.example.net', { environment: 'branch', for: '1h' }),
      () => apply({ environment: 'staging' }, { default_params: { port: 1 }, classes: { ntp: {} } }),
      () => encapi.client.endOverride('wrk-1.example.net'),
      () => encapi.sql(`update encapi_internal.groups set params = '{"pool": "psql"}'`),
      () => encapi.sql(`update nodes set stack = 'elsewhere'`),
      () => encapi.client.nodes.delete('wrk-1.example.net'),
    ];
    const changing = [];
    let answer = 404;
    for (const write of writes) {
      await write();
      await encapi.lookUp('nobody.invalid');
      const now = JSON.stringify(await answerOf(encapi, 'wrk-1.example.net'));
      if (now !== answer) changing.unshift((await encapi.client.changesets())[0].changeset);
      answer = now;
    }
    return { encapi, changing };
  });

  step('has each changeset that changed its answer, and only those', async ({ encapi, changing }) => {
    const { stdout } = await encapi.cli('history', 'wrk-1.example.net', '--json');
    expect(JSON.parse(stdout).map(({ changeset }) => changeset)).toEqual(changing);
    expect(changing).toHaveLength(7);
  });

  step('is the same in the console', async ({ encapi, changing }) => {
    const { text } = await encapi.request('GET', '/ui/nodes/wrk-1.example.net');
    const shown = text.slice(text.indexOf('id="history"')).matchAll(/>Changeset (\d+)</g);
    expect(Array.from(shown, ([, id]) => Number(id))).toEqual(changing);
  });

  step('says through what a change came', async ({ encapi }) => {
    expect((await encapi.cli('history', 'wrk-1.example.net')).stdout).toContain(
      '~ node wrk-1.example.net (through role roles::web)\n    + classes.ntp: included\n',
    );
  });

  step('has the role that the host was admitted with', async ({ encapi }) => {
    expect((await encapi.cli('history', 'wrk-1.example.net')).stdout).toContain('~ role: roles::worker -> roles::web');
  });

  step('leaves the other changes of its record to --node', async ({ encapi }) => {
    expect((await encapi.cli('history', '--node', 'wrk-1.example.net')).stdout).toContain(
      'stack: default -> elsewhere',
    );
  });
});

describeWith(['postgres'], 'encapi revert --git-commit', () => {
  const SHA = '4f2a9c1d0e8b7a6f5e4d3c2b1a0f9e8d7c6b5a49';

  async function withMerge() {
    const encapi = await startEncapi();
    await encapi.seed(inZone('core'), {}, 'vm');
    const merge = async (stack, listed, sections, sha = SHA) =>
      expect((await encapi.cli('apply', fileOf(listed, sections), '--stack', stack, '--git-commit', sha)).code).toBe(0);
    await merge('shared', [], { groups: { edge: { match: EDGE.match, classes: ['waf'] } } });
    await merge('vm', inZone('edge'));
    return { encapi, merge, revert: (...flags) => encapi.cli('revert', '--git-commit', SHA.slice(0, 12), ...flags) };
  }

  test('undoes the changesets of several stacks in one', async () => {
    const { encapi, merge, revert } = await withMerge();
    await merge('vm', [...inZone('edge'), node('new.net')]);
    const { stdout } = await revert();
    expect(stdout).toMatch(/- node new.net\n~ node vm.net \(leaves group edge\)\n.*- classes.waf: included/s);
    expect(stdout).toContain('Reverted changesets 2, 3, 4 as changeset 5');
    expect([await encapi.certnames(), await encapi.client.groups.list()]).toEqual([['vm.net'], []]);
    expect((await answerOf(encapi, 'vm.net')).parameters.zone).toBe('core');
    expect((await encapi.client.changesets())[0]).toMatchObject({
      git_commit: null,
      message: 'Revert commit 4f2a9c1d0e8b',
    });
  });

  test('writes nothing with --dry-run', async () => {
    const { encapi, revert } = await withMerge();
    expect((await revert('--dry-run', '--format', 'markdown')).stdout).toContain('**Reclassified: 1 host**');
    expect(await encapi.client.changesets()).toHaveLength(3);
  });

  test('does not undo a change that another commit made in between', async () => {
    const { encapi, merge, revert } = await withMerge();
    await merge('vm', inZone('lab'), {}, 'another');
    await merge('vm', inZone('far'));
    expect((await revert()).stderr).toContain('was also changed by changeset 4');
    expect(await encapi.client.groups.list()).toHaveLength(1);
  });

  test('undoes a commit that was applied, reverted and applied again', async () => {
    const { encapi, merge, revert } = await withMerge();
    await revert();
    await merge('vm', inZone('edge'));
    await merge('shared', [], { groups: { edge: { match: EDGE.match, classes: ['waf'] } } });
    expect((await revert()).code).toBe(0);
    expect((await answerOf(encapi, 'vm.net')).parameters.zone).toBe('core');
  });

  test('is not stopped by an override that began between its changesets and has ended', async () => {
    const { encapi, merge, revert } = await withMerge();
    await encapi.client.setEnvironment('vm.net', { environment: 'branch', for: '1h' });
    await merge('vm', inZone('lab'));
    await encapi.client.endOverride('vm.net');
    expect((await revert()).code).toBe(0);
    expect(await answerOf(encapi, 'vm.net')).toMatchObject({ environment: 'production', parameters: { zone: 'core' } });
  });

  test('leaves an override that was made since in place', async () => {
    const { encapi, merge, revert } = await withMerge();
    await merge('vm', [node('vm.net', { environment: 'staging' })]);
    await encapi.client.setEnvironment('vm.net', { environment: 'branch', for: '1h' });
    expect((await revert()).code).toBe(0);
    expect(await encapi.client.nodes.get('vm.net')).toMatchObject({
      environment: 'branch',
      previous_environment: 'production',
      params: { zone: 'core' },
    });
  });

  test('is held by the brake for all of its stacks together', async () => {
    const { encapi, merge, revert } = await withMerge();
    for (const stack of ['one', 'two']) {
      await encapi.seed(nodes(6, {}, stack), {}, stack);
      await merge(stack, nodes(6, { role: 'roles::db' }, stack));
    }
    expect((await revert()).stderr).toContain('13 of the 13 hosts');
    expect((await revert('--allow-mass-change')).code).toBe(0);
  });

  test('needs a commit that names one', async () => {
    const { encapi, merge } = await withMerge();
    await merge('vm', inZone('lab'), {}, `${SHA.slice(0, 8)}ffff`);
    for (const [args, code, message] of [
      [['--git-commit', SHA.slice(0, 7)], 1, 'starts several commits'],
      [['--git-commit', '4f2a'], 1, 'no changeset has the git commit "4f2a"'],
      [[], 2, 'give the number of a changeset'],
    ]) {
      expect(await encapi.cli('revert', ...args)).toMatchObject({ code, stderr: expect.stringContaining(message) });
    }
  });
});

describeWith(['postgres'], 'a plan in Markdown', () => {
  async function markdownOf(before, after, sections) {
    const encapi = await startEncapi();
    await encapi.seed(before);
    return (await encapi.cli('apply', fileOf(after, sections), '--dry-run', '--format', 'markdown')).stdout;
  }

  test('has the hosts by what happens to them, the most dangerous first', async () => {
    const [added, changed, losing, moved, gone] = nodes(5, { params: { rack: 'a' } });
    const after = [
      added,
      { ...changed, params: { rack: 'b' } },
      { ...losing, params: {} },
      { ...moved, classes: ['ntp'] },
    ];
    expect(await markdownOf([changed, losing, moved, gone], after)).toBe(`### encapi plan for stack default

**Deleted: 1 host**
- \`web4.example.net\`

**Reclassified: 1 host**
- \`web3.example.net\`: gains class \`ntp\`

**Lose a parameter: 1 host**
- \`web2.example.net\`: loses \`params.rack\`

**Get other values: 1 host**
- \`web1.example.net\`: changes \`params.rack\`

**Added: 1 host**
- \`web0.example.net\`: role \`roles::web\`, environment \`production\`
`);
  });

  test('fits any change to one host in ten lines, without a value', async () => {
    const params = Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`key${index}`, 'hunter2']));
    const after = node('a.net', {
      role: 'roles::db',
      environment: 'staging',
      params,
      classes: { db: { root: 'hunter2' } },
    });
    const text = await markdownOf([node('a.net', { params: { old: 'hunter1' } })], [after]);
    expect(text.trimEnd().split('\n').length).toBeLessThanOrEqual(10);
    expect(text).toContain('role `roles::web` -> `roles::db`');
    expect(text).not.toContain('hunter');
  });

  test('stays short for many hosts, and says that the brake holds', async () => {
    const roles = nodes(500).map((each, index) => ({ ...each, role: `roles::r${index % 100}` }));
    const text = await markdownOf(nodes(500), roles);
    expect(text.split('\n').length).toBeLessThan(25);
    expect(text).toMatch(/The brake refuses this.*Reclassified: 500 hosts.*450 more hosts/s);
  });

  test('is not blank when the plan is refused', async () => {
    expect(await markdownOf([node('a.net')], [node('a.net', { role: 'roles::wbe' })])).toContain(
      'This plan has failed',
    );
  });

  test("keeps a user's text from becoming markup", async () => {
    const text = await markdownOf([node('a.net')], [node('a.net', { params: { '`<b>@team\n# x': 1 } })]);
    expect(text).toContain("gains `params.'<b>@team\\u000a# x`");
  });
});

describeWith(['postgres'], 'a plan in text', () => {
  test('hides a secret that a group matches on', async () => {
    const groups = { db: { match: { params: { db_password: 'hunter2' } } } };
    const { stdout } = await (await startClosedEncapi()).cli('apply', fileOf([], { groups }), '--dry-run');
    expect(stdout).toContain('+ match: (not shown)');
  });
});
