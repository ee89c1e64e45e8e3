import { describe, expect, test } from 'vitest';
import { cli, node, startEncapi } from '../support/encapi.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { cobblerAnswer, serveCobbler } from '../support/stand-ins.ts';

const BURST = {
  name: 'burst',
  match: { certname: 'wrk-*' },
  admit: { role: 'roles::worker', environment: 'production' },
};
const CATCH_ALL = { name: 'rest', match: { certname: '*' }, admit: { role: 'roles::base', environment: 'production' } };

/** `send` and `apply` use a token of the scope, and give the status with any error. */
async function withToken(scope, env) {
  const encapi = await startEncapi(env);
  const { token } = await encapi.client.createToken({ name: 'ci', scope });
  const send = async (method, path, body) => {
    const { status, json } = await encapi.request(method, `/api/v1/${path}`, body, { token });
    return `${status} ${json?.error ?? ''}`.trim();
  };
  const apply = (set, stack = 'mine') => send('PUT', `stacks/${stack}`, { nodes: [], ...set });
  return { ...encapi, token, send, apply };
}

describeWith(['postgres'], 'a stack token', () => {
  describe('beside a stack whose groups admit hosts', () => {
    const encapi = setUpOnce(async () => {
      const started = await withToken('stack:mine');
      await started.seed([node('db.net', { role: 'roles::db' })], { groups: [BURST, CATCH_ALL] }, 'theirs');
      await started.seed([node('first.net')], {}, 'third');
      await started.lookUp('asked.net');
      return started;
    });

    test.each([
      ['that a group admits, although it has not asked', 'wrk-1.net', 'burst'],
      ['that a catch-all has answered for', 'asked.net', 'rest'],
    ])('cannot list a host %s', async (_case, certname, group) => {
      const refusal = new RegExp(`^403 .*list ${certname}, which group ${group} admits`);
      expect(await encapi.apply({ nodes: [node(certname)] })).toMatch(refusal);
      expect(await encapi.send('PUT', `nodes/${certname}`, node(certname))).toMatch(refusal);
      const changes = [{ set: { nodes: [node(certname)] } }];
      expect(await encapi.send('POST', 'resources/commit', { kind: 'node', run: 'r', changes })).toMatch(refusal);
    });

    test('can list a new host beside the catch-all', async () => {
      expect(await encapi.apply({ nodes: [node('new.net')] })).toBe('200');
    });

    test("does not make another stack's list of members fail by naming its class", async () => {
      const groups = [{ name: 'none', match: { stack: 'mine', role: 'absent' }, classes: { 'roles::db': {} } }];
      expect(await encapi.apply({ nodes: [node('new.net')], groups })).toBe('200');
      expect(await encapi.client.roleMembers('roles::db')).toEqual({ members: ['db.net'] });
    });
  });

  test('cannot write a group that reaches admitted hosts, although none has asked', async () => {
    const encapi = await withToken('stack:mine');
    await encapi.seed([], { groups: [BURST] }, 'mine');
    const groups = [BURST, { name: 'own', match: { stack: 'mine' }, params: { a: 1 } }];
    expect(await encapi.apply({ groups })).toMatch(/^403 .*the hosts that group burst admits/);
  });

  test('cannot list a host that the fallback has answered for', async () => {
    const cobbler = await serveCobbler({ 'old.net': cobblerAnswer() });
    const encapi = await withToken('stack:mine', { ENCAPI_FALLBACK_URL: cobbler.url });
    await encapi.lookUp('old.net');
    expect(await encapi.apply({ nodes: [node('old.net')] })).toMatch(/^403 .*list old.net, which the fallback answers/);
    expect(await encapi.apply({ nodes: [node('new.net')] })).toBe('200');
  });

  test('cannot take a node that is in no stack, even as it is', async () => {
    const encapi = await withToken('stack:mine');
    await encapi.seed([node('a.net')], {}, 'theirs');
    await encapi.client.nodes.put('loose.net', node('loose.net'));
    expect(await encapi.apply({ nodes: [node('loose.net')] })).toMatch(/^403 .*once with a full token/);
  });

  test('cannot store a gate result for a revision that does not exist yet', async () => {
    const encapi = await withToken('stack:mine');
    const lists = { sources: [], problems: [], differences: [], broken_today: [], waived: [], notes: [] };
    const store = (revision) =>
      encapi.send('POST', 'gate-results', { open: true, verdict: '', hosts: 0, failing_hosts: 0, ...lists, revision });
    expect([await store(2), await store(1)]).toEqual([expect.stringMatching(/^409 .*does not exist yet/), '200']);
  });

  describe('that would delay the lookups of others', () => {
    const encapi = setUpOnce(() => withToken('stack:mine'));
    const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
    const wide = (name) => ({ name, match: { stack: 'mine', params: { list: many(998, (index) => `*x${index}y*`) } } });
    const long = node('long.net', { params: { list: many(4000, (index) => `item${index}`) } });

    test.each([
      ['a match and a long list', { nodes: [long], groups: [wide('g')] }, 'over 50000 comparisons'],
      ['many matches', { groups: many(11, (index) => wide(`g${index}`)) }, 'the limit is 10000'],
      [
        'many values',
        { nodes: [node('a.net', { params: { list: many(5000, () => 1) } })] },
        'values; the limit is 5000',
      ],
      ['large values', { nodes: [node('a.net', { params: { text: 'x'.repeat(300_000) } })] }, 'the limit is 131072'],
    ])('is refused %s', async (_case, set, reason) => {
      expect(await encapi.apply(set)).toMatch(new RegExp(`^403 .*${reason}`));
    });

    test('is refused the second half, whichever it writes first', async () => {
      expect(await encapi.apply({ nodes: [long] })).toBe('200');
      expect(await encapi.apply({ nodes: [long], groups: [wide('g')] })).toMatch(/^403 .*comparisons/);
      expect(await encapi.apply({ nodes: [node('long.net')], groups: [wide('g')] })).toBe('200');
      expect(await encapi.send('PUT', 'nodes/long.net', long)).toMatch(/^403 .*comparisons/);
    });
  });

  describe('with a pattern', () => {
    const encapi = setUpOnce(async () => {
      const started = await withToken('stack:vm-*');
      await started.seed([node('theirs.net', { role: 'roles::db' })], {}, 'vms');
      expect(await started.apply({ nodes: [node('a.net'), node('b.net')] }, 'vm-a')).toBe('200');
      return started;
    });

    test('moves a node between its stacks, and takes none from another', async () => {
      expect(await encapi.apply({ nodes: [node('b.net', { take_from: 'vm-a' })] }, 'vm-b')).toBe('200');
      expect(await encapi.apply({ nodes: [node('theirs.net', { take_from: 'vms' })] }, 'vm-c')).toMatch(/^403/);
    });

    test('defines a role that only its stacks use', async () => {
      const defining = (name) => encapi.apply({ roles: [{ name, default_params: { a: 1 } }] }, 'vm-roles');
      expect([await defining('roles::db'), await defining('roles::web')]).toEqual([
        expect.stringMatching(/^403/),
        '200',
      ]);
    });

    test('writes a group only for stacks that fit', async () => {
      const matching = (stack) => encapi.apply({ groups: [{ name: 'g', match: { stack } }] }, 'vm-groups');
      expect([await matching('vm*'), await matching('vm-a*')]).toEqual([expect.stringMatching(/^403/), '200']);
    });

    test('has to name the stack of a new node', async () => {
      const commit = (stack) =>
        encapi.send('POST', 'resources/commit', {
          kind: 'node',
          run: 'r',
          changes: [{ stack, set: { nodes: [node('new.net')] } }],
        });
      expect(await encapi.send('PUT', 'nodes/new.net', node('new.net'))).toMatch(/^403 .*in no stack/);
      expect([await commit(undefined), await commit('other')]).toEqual(Array(2).fill(expect.stringMatching(/^403/)));
      expect(await commit('vm-new')).toBe('200');
    });
  });
});

describeWith(['postgres'], 'an override token', () => {
  const encapi = setUpOnce(async () => {
    const started = await withToken('override', { ENCAPI_REQUIRE_READ_TOKEN: 'true' });
    const declared = ['a.net', 'b.net'].map((name) => node(name, { params: { a: 'hidden' } }));
    await started.seed(declared, { environments: [{ name: 'production' }, { name: 'testing' }] });
    return {
      ...started,
      asOnCall: (...args) => cli(args, { env: { ...started.env, ENCAPI_WRITE_TOKEN: started.token } }),
    };
  });

  test('moves a node to a new environment for a while, and back, without seeing its values', async () => {
    const moved = await encapi.asOnCall('node', 'set-env', 'a.net', 'hotfix', '--for', '1h');
    expect((await encapi.client.nodes.get('a.net')).environment).toBe('hotfix');
    const back = await encapi.asOnCall('node', 'restore-env', 'a.net');
    expect((await encapi.client.nodes.get('a.net')).environment).toBe('production');
    expect(moved.output + back.output).not.toContain('hidden');
  });

  test.each(['testing', 'production'])('cannot move a node to %s for good', async (environment) => {
    expect(await encapi.send('PUT', 'nodes/a.net/environment', { environment })).toMatch(/^403 .*overrides that end/);
  });

  test("leaves someone else's override alone", async () => {
    await encapi.client.setEnvironment('b.net', { environment: 'testing' });
    expect(await encapi.send('PUT', 'nodes/b.net/environment', { environment: 'hotfix', for: '1h' })).toMatch(/^403/);
    expect((await encapi.asOnCall('node', 'restore-env', 'b.net')).stderr).toContain('someone else');
  });
});
