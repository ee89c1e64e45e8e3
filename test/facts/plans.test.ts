import { describe, expect, test } from 'vitest';
import { EncapiClient } from '../../client/index.ts';
import { planLines } from '../../core/plan/plan-text.ts';
import { inventory, node, nodes, startEncapi } from '../support/encapi.ts';
import { EL9, know, os, runOf, WEB } from '../support/facts.ts';
import { scratchFile } from '../support/files.ts';
import { answerOf, share } from '../support/groups.ts';
import { inSteps, setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { block, refusal, withProvider } from '../support/provider.ts';
import { cobblerAnswer, serveCobbler } from '../support/stand-ins.ts';
import { synthesized, TOFU } from '../support/tofu.ts';

const SEEN = '2026-03-01T12:00:00Z';
const planOf = (encapi, groups) => encapi.client.plan('shared', { nodes: [], groups });
const impacts = ({ changes }) =>
  Object.fromEntries(changes.flatMap(({ name, impact }) => (impact ? [[name, impact]] : [])));

/** One host on EL9, one on EL8, and one that is not known. */
async function site() {
  const encapi = await startEncapi();
  await encapi.seed([node('el9.net'), node('el8.net'), node('dark.net')]);
  await know(encapi, ['el9.net'], os('RedHat', 9), SEEN);
  await know(encapi, ['el8.net'], os('RedHat', 8));
  return encapi;
}

describeWith(['postgres'], 'the plan of a rule on facts', () => {
  describe('for hosts of which some are known', () => {
    const step = inSteps(async () => {
      const encapi = await site();
      return { encapi, plan: await planOf(encapi, [EL9]) };
    });

    step('names those that it reaches, and those whose lookups would fail', ({ plan }) => {
      expect(impacts(plan)).toEqual({ 'el9.net': 'reclassified', 'dark.net': 'failing' });
      expect(plan.hosts).toMatchObject({ failing: 1, reclassified: 1 });
      expect(
        planLines(plan)
          .map(({ text }) => text)
          .join('\n'),
      ).toContain('~ node dark.net (a lookup without facts fails: group el9 reads');
    });

    step('says how old its knowledge is', ({ plan }) => {
      expect(plan.notes).toEqual([
        expect.stringContaining(`2 hosts, the oldest from ${SEEN}; those of 1 host are not known`),
      ]);
    });

    step('is out of date once a fact brings another host into its reach', async ({ encapi, plan }) => {
      await know(encapi, ['el8.net'], os('RedHat', 9));
      await expect(share(encapi, [EL9], { effect: plan.effect })).rejects.toMatchObject({ code: 'stale_plan' });
      await know(encapi, ['el8.net'], os('RedHat', 8));
      await share(encapi, [EL9], { effect: plan.effect });
    });

    step('names a host that is still not known when the group changes', async ({ encapi }) => {
      expect(impacts(await planOf(encapi, [{ ...EL9, params: { a: 1 } }]))).toEqual({
        'el9.net': 'changed',
        'dark.net': 'failing',
      });
    });

    step('does not name it again for another group', async ({ encapi }) => {
      const other = { name: 'other', match: { certname: '*' }, params: { a: 1 } };
      expect(impacts(await planOf(encapi, [EL9, other]))['dark.net']).toBe('changed');
    });

    step('names it when the group goes, since it may be a member', async ({ encapi }) => {
      const plan = await planOf(encapi, []);
      expect(impacts(plan)).toEqual({ 'el9.net': 'reclassified', 'dark.net': 'reclassified' });
      expect(plan.changes.find(({ name }) => name === 'dark.net').through).toContain(
        'may be reclassified: until now group el9 reads',
      );
    });

    step('lets a new node send its facts between the plan and the apply', async ({ encapi }) => {
      const plan = await encapi.client.plan('vm', { nodes: [node('new.net')] });
      expect([impacts(plan), plan.notes]).toEqual([
        { 'new.net': 'added' },
        [expect.stringContaining('1 new node whose facts are not known')],
      ]);
      expect((await runOf(encapi, 'new.net', { facts: os('RedHat', 9) })).status).toBe(404);
      await encapi.seed([node('new.net')], { effect: plan.effect }, 'vm');
      expect((await answerOf(encapi, 'new.net')).classes).toContain('profiles::dnf');
    });

    step('names a value that hosts have only in another letter case', async ({ encapi }) => {
      const { notes } = await planOf(encapi, [{ ...EL9, match: { facts: { 'os.family': 'redhat' } } }]);
      expect(notes.join()).toContain('"redhat", which no known host has; some have "RedHat"');
    });

    step('comes back from an export and from the history', async ({ encapi }) => {
      expect(JSON.stringify(await encapi.client.export('shared'))).toContain('"os.release.major":{"at_least":9}');
      expect((await encapi.cli('history', '--group', 'el9')).stdout).toContain('at_least');
      expect((await encapi.cli('history', 'el9.net')).stdout).toContain('through group el9 by the last known facts');
    });
  });

  test('is held by the brake if many lookups would fail', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(20));
    await expect(share(encapi, [EL9])).rejects.toThrow('this would fail the lookups without facts of 20 hosts');
    await know(encapi, await encapi.certnames(), os('Debian', 12));
    expect((await share(encapi, [EL9])).hosts.failing).toBeUndefined();
  });

  test('names the unlisted hosts that it admits, drops, or leaves without an answer', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net')]);
    await encapi.client.importFacts([{ certname: 'i-1.net', values: { 'trusted.extensions.pp_role': 'web' } }]);
    expect(impacts(await share(encapi, [WEB]))).toEqual({ 'i-1.net': 'added' });
    await encapi.lookUp('i-1.net');
    const changed = (trusted) => planOf(encapi, [{ ...WEB, match: { trusted } }]).then(impacts);
    expect(await changed({ 'extensions.pp_role': 'db' })).toEqual({ 'i-1.net': 'deleted' });
    expect(await changed({ 'extensions.pp_zone': 'a' })).toEqual({ 'i-1.net': 'failing' });
  });

  describe('for hosts of which a new path has left it open whether they are still admitted', () => {
    const NARROWED = { ...WEB, match: { ...WEB.match, facts: { kernel: 'Linux' } } };
    const HOSTS = Array.from({ length: 11 }, (_, index) => `i-${index + 10}.net`);
    const shared = setUpOnce(async () => {
      const encapi = await startEncapi();
      await share(encapi, [WEB]);
      for (const host of HOSTS) await runOf(encapi, host, { facts: {}, trusted: { 'extensions.pp_role': 'web' } });
      await encapi.client.apply('shared', { nodes: [], groups: [NARROWED], allow_mass_change: true });
      return { encapi };
    });

    test.each([
      ['another role', { groups: [{ ...NARROWED, admit: { role: 'roles::db' } }] }, 'failing'],
      ['no group', { groups: [] }, 'reclassified'],
      [
        'a class for their role',
        { groups: [NARROWED], roles: [{ name: 'roles::web', classes: { ntp: {} } }] },
        'reclassified',
      ],
      [
        'a class for all',
        { groups: [NARROWED, { name: 'all', match: { certname: '*' }, classes: { ntp: {} } }] },
        'reclassified',
      ],
      ['another rule on facts', { groups: [NARROWED, EL9] }, 'failing'],
    ])('names them for %s, and the brake holds', async (_, declared, impact) => {
      const set = { nodes: [], ...declared };
      const { client } = shared.encapi;
      expect(impacts(await client.plan('shared', set))).toEqual(
        Object.fromEntries(HOSTS.map((host) => [host, impact])),
      );
      await expect(client.apply('shared', set)).rejects.toThrow('11 of the 11 hosts');
    });

    test('does not name them for a group that cannot match them', async () => {
      const other = { name: 'db', match: { role: 'roles::db' }, params: { a: 1 } };
      expect(impacts(await planOf(shared.encapi, [NARROWED, other]))).toEqual({});
    });

    test('leaves them in the views of their group', async () => {
      expect((await shared.encapi.client.groupMembers('web')).unknown).toEqual(HOSTS);
      expect(await shared.encapi.sql('select from audit.admitted_hosts')).toHaveLength(HOSTS.length);
    });

    test('does not tell their history as a loss of the answer', async () => {
      const { code, stdout } = await shared.encapi.cli('history', HOSTS[0]);
      expect([code, stdout.match(/roles::web/g)?.length, stdout]).toEqual([0, 1, expect.stringContaining('group web')]);
    });
  });

  test('names a path that no known host has, or that is a map', async () => {
    const encapi = await site();
    await know(encapi, ['el9.net'], { 'os.famly': null, 'os.release': { major: '9' } });
    const match = { not: { facts: { 'os.famly': 'RedHat', 'os.release': '9*' } } };
    expect((await planOf(encapi, [{ ...EL9, match }])).notes.join()).toMatch(
      /no known host has facts.os.famly.*facts.os.release is a map/,
    );
  });

  test('counts the hosts that the fallback would no longer answer for', async () => {
    const { url } = await serveCobbler({ 'old.net': cobblerAnswer() });
    const encapi = await startEncapi({ ENCAPI_FALLBACK_URL: url });
    await encapi.seed([node('a.net')]);
    await encapi.lookUp('old.net');
    expect(impacts(await planOf(encapi, [WEB]))).toEqual({ 'old.net': 'failing' });
  });

  test('is refused if it could tie with a group of another stack, whatever hosts there are', async () => {
    const encapi = await startEncapi();
    await encapi.seed(
      [],
      { groups: [{ name: 'vm', match: { facts: { virtual: 'kvm' } }, params: { a: 1 } }] },
      'other',
    );
    await expect(planOf(encapi, [{ ...EL9, params: { a: 2 } }])).rejects.toThrow(
      'one host could match group el9 and group vm',
    );
  });

  test('is refused if all rules together read too many paths', async () => {
    const encapi = await startEncapi();
    const reading = (name) => ({
      name,
      match: { facts: Object.fromEntries(Array.from({ length: 60 }, (_, n) => [name + n, 1])) },
    });
    await encapi.seed([], { groups: [reading('a')] }, 'other');
    await expect(planOf(encapi, [reading('b')])).rejects.toThrow('120 paths');
  });

  test('may read, with a stack token, only the paths that are sent already', async () => {
    const encapi = await site();
    await share(encapi, [EL9]);
    const { token } = await encapi.client.createToken({ name: 'team', scope: 'stack:team' });
    const apply = (facts) =>
      new EncapiClient({ url: encapi.url, token }).apply('team', {
        nodes: [],
        groups: [{ name: 'g', match: { stack: 'team', facts } }],
      });
    await expect(apply({ ec2_userdata: '*' })).rejects.toThrow('has compilers send facts.ec2_userdata for every host');
    expect((await apply({ 'os.family': 'Debian' })).counts.groups).toBe(1);
  });

  test('shows in a summary for a pull request', async () => {
    const encapi = await site();
    const { name, ...el9 } = EL9;
    const file = scratchFile('i.json', inventory([], { stack: 'shared', groups: { el9 } }));
    const { stdout } = await encapi.cli('apply', file, '--dry-run', '--format', 'markdown');
    expect(stdout).toMatch(/\*\*Fail without facts: 1 host\*\*\n- `dark.net`/);
  });
});

describeWith(TOFU, 'a rule on facts with tofu', () => {
  const { name, ...fields } = EL9;
  const match = { any: [EL9.match, { trusted: { certname: { regex: '^lb\\d{2}\\.$' } } }] };

  test('is shown and applied through a synthesized stack', async () => {
    const encapi = await site();
    const stack = await synthesized(encapi, inventory([], { stack: 'shared', groups: { el9: { ...fields, match } } }));
    const { flat } = await stack.apply();
    expect(flat).toContain('~ node dark.net (a lookup without facts fails');
    expect(flat).toContain('~ node el9.net (joins group el9)');
    await stack.expectEmptyPlan();
    expect((await encapi.client.groups.get('el9')).match).toEqual(match);
  });

  test('is shown and applied through the provider', async () => {
    const encapi = await site();
    const group = block('group.el9', { ...EL9, match });
    const state = await withProvider(encapi, 'tofu');
    const { flat } = await state.change(group, block('node.new', node('new.net')));
    expect(flat).toMatch(/"dark.net" = \[ \+ "a lookup without facts fails: group el9 reads/);
    expect(flat).toMatch(/"el9.net" = \[ \+ "gains class profiles::dnf \(group el9\)"/);
    state.write(group, 'data "encapi_members" "el9" {\ngroup = "el9"\n}\n');
    expect(await state.tryApply()).toMatchObject(refusal('the facts of dark.net, new.net are not known'));
  });
});
