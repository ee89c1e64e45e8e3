import pLimit from 'p-limit';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Recorder } from '../../api/replica/recorder.ts';
import { connect } from '../../api/store/connection.ts';
import { KEPT_UNKNOWN_HOSTS } from '../../api/store/lookups.ts';
import { encOfDocuments, gate, hostsFile } from '../support/cutover.ts';
import { inventory, node, startEncapi } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { answerOf, BURST, everyNode, share } from '../support/groups.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { cobblerAnswer, serveCobbler } from '../support/stand-ins.ts';

const HOST = 'wrk-1.example.net';
const CATCH_ALL = everyNode('rest', { priority: -1, admit: {} });

describeWith(['postgres', 'curl'], 'a host that a group admits', () => {
  describe('with a role that another group matches', () => {
    const encapi = setUpOnce(async () => {
      const started = await startEncapi();
      const workers = {
        name: 'workers',
        match: { role: 'roles::worker', stack: 'shared' },
        classes: { kubelet: { pods: 64 } },
      };
      await share(started, [BURST, workers], { roles: [{ name: 'roles::worker', default_params: { port: 1 } }] });
      return started;
    });

    test('gets the same answer whatever the case of its name', async () => {
      expect((await encapi.enc(HOST)).stdout).toBe((await encapi.lookUp(HOST.toUpperCase())).text);
    });

    test('gets the values of every group that matches it once it has its role', async () => {
      expect(await answerOf(encapi, HOST)).toEqual({
        classes: { 'roles::worker': {}, kubelet: { pods: 64 } },
        environment: 'production',
        parameters: { enc_env: 'production', enc_role: ['roles::worker', 'kubelet'], pool: 'burst', port: 1 },
      });
    });

    test('is explained as admitted', async () => {
      expect((await encapi.cli('explain', HOST)).stdout).toMatch(
        /role +roles::worker +group burst +- +write-token.*not listed. Group burst admits it/s,
      );
    });

    test('must have a valid name that fits the group', async () => {
      for (const other of ['db-1.example.net', 'wrk-%20.example.net', `wrk-${'x'.repeat(250)}.example.net`]) {
        expect(await answerOf(encapi, other)).toBe(404);
      }
    });

    test('is not added to the nodes', async () => {
      await encapi.lookUp(HOST);
      expect(await encapi.certnames()).toEqual([]);
    });

    test('keeps its role from being deleted', async () => {
      await expect(encapi.client.roles.delete('roles::worker')).rejects.toThrow('group burst admits hosts with it');
    });
  });

  test('gains no parameter if admit says so, also after an export and a revert', async () => {
    const encapi = await startEncapi();
    const withVariables = (enc_variables) => ({ ...BURST, admit: { ...BURST.admit, enc_variables } });
    const names = async () => Object.keys((await answerOf(encapi, HOST)).parameters).sort();
    await share(encapi, [withVariables(false)]);
    expect(await names()).toEqual(['pool']);
    const exported = scratchFile('shared.yaml', (await encapi.cli('export', '--stack', 'shared')).stdout);
    expect((await encapi.cli('apply', exported)).stdout).toContain('no changes');
    await share(encapi, [withVariables(true)]);
    expect(await names()).toEqual(['enc_env', 'enc_role', 'pool']);
    await encapi.client.revert(2);
    expect(await names()).toEqual(['pool']);
    await expect(encapi.sql(`update encapi_internal.groups set admit = '{"enc_variables": "false"}'`)).rejects.toThrow(
      'admit_has_a_certificate_to_match_and_only_known_fields',
    );
  });

  test('loses to a node that another replica has just listed', async () => {
    const encapi = await startEncapi();
    const other = await startEncapi({ DATABASE_URL: encapi.databaseUrl });
    await encapi.seed([node('a.net')], { groups: [BURST] });
    for (let index = 0; index < 20; index++) {
      const certname = `wrk-${index}.example.net`;
      await encapi.sql("insert into nodes (certname, role, environment) values ($1, 'roles::web', 'production')", [
        certname,
      ]);
      expect((await answerOf(other, certname)).classes).toEqual(['roles::web']);
    }
  });

  describe('while another group does too', () => {
    const encapi = setUpOnce(async () => {
      const started = await startEncapi();
      await share(started, [
        BURST,
        { ...BURST, name: 'another', priority: 9, admit: { role: 'roles::other' }, params: { pool: 'another' } },
      ]);
      // An apply refuses the same pattern at the same priority.
      await started.sql('update encapi_internal.groups set priority = 10');
      return started;
    });

    test('gets the values of the group that is first by name', async () => {
      expect(await answerOf(encapi, HOST)).toEqual({
        classes: ['roles::other'],
        parameters: { enc_env: 'testing', enc_role: ['roles::other'], pool: 'another' },
      });
    });

    test('has the tie reported by explain', async () => {
      expect((await encapi.client.explain(HOST)).warnings.map(({ message }) => message)).toEqual([
        expect.stringMatching(/params.pool different values; group another wins, because it is first by name/),
        expect.stringMatching(/admit this host; group another wins/),
      ]);
    });
  });

  describe('like ten others', () => {
    const planOf = (groups) => encapi.client.plan('shared', { nodes: [], groups });

    const encapi = setUpOnce(async () => {
      const started = await startEncapi();
      await share(started, [BURST]);
      await Promise.all(Array.from({ length: 11 }, (_, index) => started.lookUp(`wrk-${index}.example.net`)));
      await vi.waitFor(async () => expect((await started.client.groupMembers('burst')).admitted).toHaveLength(11), {
        timeout: 30_000,
      });
      return started;
    });

    test('is not named in a plan that changes nothing', async () => {
      expect((await planOf([BURST])).changes).toEqual([]);
    });

    test('is named in a plan that changes its values, with no brake', async () => {
      const milder = await planOf([{ ...BURST, params: { pool: 'other' } }]);
      expect([milder.hosts.changed, milder.brake]).toEqual([11, undefined]);
      expect(milder.changes).toContainEqual({
        kind: 'admitted host',
        name: 'wrk-0.example.net',
        action: 'reached',
        impact: 'changed',
        through: 'through group burst',
        fields: [{ field: 'params.pool', before: 'burst', after: 'other' }],
      });
    });

    test('loses a parameter only once the brake is released', async () => {
      expect((await planOf([{ ...BURST, params: {} }])).brake).toContain('take a parameter from 11 hosts');
    });

    test('is listed with another role only once the brake is released', async () => {
      const listed = Array.from({ length: 11 }, (_, index) => node(`wrk-${index}.example.net`));
      expect((await encapi.client.plan('web', { nodes: listed })).brake).toContain('reclassify 11 hosts');
    });

    test('loses its answer only once the brake is released', async () => {
      expect(await planOf([])).toMatchObject({
        hosts: { deleted: 11 },
        brake: expect.stringContaining('11 of the 11 hosts'),
      });
      await expect(encapi.client.deleteStack('shared')).rejects.toMatchObject({ code: 'mass_change' });
    });
  });

  test('is asked for at the fallback first only if the group is a catch-all', async () => {
    const cobbler = await serveCobbler({ [HOST]: cobblerAnswer(), 'old.net': cobblerAnswer() });
    const encapi = await startEncapi({ ENCAPI_FALLBACK_URL: cobbler.url });
    await share(encapi, [BURST, CATCH_ALL]);
    const sources = await Promise.all(
      [HOST, 'old.net', 'new.net'].map(async (name) => (await encapi.lookUp(name)).headers.get('encapi-source')),
    );
    expect(sources).toEqual(['admitted', 'fallback', 'admitted']);
  });

  test('is one of a bounded number that are recorded', async () => {
    const encapi = await startEncapi();
    await share(encapi, [BURST]);
    const db = connect(encapi.databaseUrl, { size: 1, silenceMs: 0 });
    onTestFinished(() => db.destroy());
    const recorder = new Recorder(db);
    for (let wave = 0; wave < 11; wave++) {
      for (let index = 0; index < 5000; index++) recorder.note('admitted', `wrk-${wave}-${index}.example.net`, {});
      expect(recorder.backlog).toBe(1000);
      await recorder.flush();
    }
    await pLimit(16).map(Array(500).keys(), (index) => encapi.lookUp(`wrk-real-${index}.example.net`));
    await encapi.stop();
    expect(
      await encapi.sql(
        "select count(*)::int, count(*) filter (where certname like '%real%')::int as real from audit.admitted_hosts",
      ),
    ).toEqual([{ count: KEPT_UNKNOWN_HOSTS, real: 500 }]);
    expect(await encapi.sql('select count(*)::int from encapi_internal.lookups')).toEqual([
      { count: KEPT_UNKNOWN_HOSTS },
    ]);
  });
});

describeWith(['postgres', 'curl'], 'the gate', () => {
  describe('with a catch-all', () => {
    const encapi = setUpOnce(async () => {
      const started = await startEncapi();
      const admit = { ...CATCH_ALL.admit, enc_variables: false };
      await started.seed([node('a.net', { enc_variables: false })], { groups: [{ ...CATCH_ALL, admit }] });
      const old = encOfDocuments({
        'a.net': cobblerAnswer(),
        'plain.net': 'parameters: {}',
        'forgotten.net': cobblerAnswer(),
      });
      const waivers = scratchFile('w.yaml', '- {host: any-unknown-host.invalid, reason: the catch-all is new}');
      const flags = ['--old-enc', old.command, '--waivers', waivers, '--hosts'];
      return { ...started, old, flags };
    });

    test('names it and the hosts that it answers for', async () => {
      expect(await gate(encapi, ...encapi.flags, hostsFile(['a.net', 'plain.net']))).toMatchObject({
        open: true,
        notes: [
          expect.stringContaining('group rest is a catch-all'),
          'group rest admits 1 host that no node lists (plain.net)',
        ],
      });
    });

    test('still compares those hosts with what they get today', async () => {
      expect(await gate(encapi, ...encapi.flags, encapi.old.hosts)).toMatchObject({
        open: false,
        failing: ['forgotten.net'],
        problems: [],
      });
    });
  });

  describe('with an inventory that was never applied', () => {
    const report = setUpOnce(async () => {
      const encapi = await startEncapi();
      await share(encapi, [BURST]);
      const groups = { absent: { match: { certname: 'nobody*' }, admit: {} } };
      return gate(encapi, '--inventory', scratchFile('i.json', inventory([node(HOST)], { groups })));
    });

    test('closes for a declared node that is only admitted', () => {
      expect(report.differences).toEqual([`${HOST}: not seeded`]);
    });

    test('closes for a declared group that is not served', () => {
      expect(report.problems).toEqual(['group absent is not served']);
    });
  });
});
