import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { EncapiClient } from '../../client/index.ts';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { factsFolder, gate } from '../support/cutover.ts';
import { createDatabase, dump, recreate, restore } from '../support/database.ts';
import { node, nodes, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { answerOf, BURST, everyNode, regionalEstate, SYDNEY, share } from '../support/groups.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { proxyTo } from '../support/proxy.ts';
import { compileAll } from '../support/puppet.ts';

const IN_SYDNEY = { params: { address: '198.18.30.7' } };
const A = node('a.net', IN_SYDNEY);

const LAYERED = `
roles:
  roles::web:
    default_params: {tier: role, zone: role}
    classes: {motd: {text: web}}
groups:
  base:
    match: {certname: "*"}
    priority: -1
    params: {tier: base, zone: base, tz: UTC}
    classes: [ssh]
  sydney:
    match: {params: {address: {in_subnet: 198.18.30.0/24}}}
    params: {zone: syd1, ports: {443: https, 80: http}}
    classes: {ntp: {server: syd1, ratio: !!float 2.0}}
defaults: {role: "roles::web", environment: production}
nodes:
  a.net:
    params: {address: 198.18.30.7}
  own.net:
    params: {address: 198.18.30.8, zone: own}
    classes: {ntp: {server: own}, ssh: {port: 2222}}
  elsewhere.net:
`;

const MANIFESTS = {
  'manifests/site.pp': `notify { "\${tier} \${zone} \${tz} \${getvar('ports')} \${getvar('looped')}": }
    class roles::web { include ssh }
    class motd ($text) { notify { "motd \${text}": } }
    class ssh ($port = 22) { notify { "ssh \${port}": } }
    class ntp ($server, Float $ratio) { notify { "ntp \${server} \${ratio}": } }`,
};

describeWith(['postgres', 'puppet', 'curl'], 'in real Puppet', () => {
  test('groups, the role and the node give their values by priority, with default settings', async () => {
    const encapi = await startEncapi();
    await encapi.cli('apply', scratchFile('i.yaml', LAYERED));
    await share(encapi, [{ name: 'by-zone', match: { params: { zone: 'syd1' } }, params: { looped: true } }]);
    const jobs = ['a.net', 'own.net', 'elsewhere.net'].map((certname) => ({ certname, enc: ENCAPI_ENC }));
    const catalogs = await compileAll(jobs, MANIFESTS, { env: encapi.env });
    expect(
      catalogs.map(
        ({ resources, error }) =>
          error ?? resources.flatMap((its) => its.match(/^Notify\[(.*?) *\]/)?.[1] ?? []).sort(),
      ),
    ).toEqual([
      ['motd web', 'ntp syd1 2.0', 'role syd1 UTC {443 => https, 80 => http}', 'ssh 22'],
      ['motd web', 'ntp own 2.0', 'role own UTC {443 => https, 80 => http}', 'ssh 2222'],
      ['motd web', 'role role UTC', 'ssh 22'],
    ]);
  });

  test('a dry run with catalogs compiles the nodes of other stacks that a group reaches', async () => {
    const encapi = await startEncapi();
    await encapi.seed([A, node('b.net')], {}, 'web');
    await share(encapi, [everyNode('unchanged', { params: { kept: 'yes' } })]);
    const repo = scratch({
      'manifests/site.pp': `class roles::web {} file { '/region': content => "\${kept} \${getvar('region')}\\n" }`,
    });
    const { name, ...sydney } = SYDNEY;
    const flags = [
      '--stack',
      'sites',
      '--dry-run',
      '--catalogs',
      '--control-repo',
      repo,
      '--facts',
      factsFolder(['a.net']),
    ];
    const { stdout } = await encapi.cli('apply', scratchFile('i.json', { groups: { [name]: sydney } }), ...flags);
    expect(stdout).toMatch(/a\.net\n +- yes *\n +\+ yes syd1\n.*Catalogs: 1 host would change, 0 would fail/s);
  });
});

describeWith(['postgres'], 'with layered groups', () => {
  const encapi = setUpOnce(async () => {
    const started = await startEncapi();
    const applied = await started.cli('apply', scratchFile('i.yaml', LAYERED));
    await share(started, [BURST]);
    return { ...started, applied };
  });

  test('explain names the layer that gave a value, what it overrode and who set it', async () => {
    const { stdout } = await encapi.cli('explain', 'a.net');
    expect(stdout).toMatch(
      /params.zone +syd1 +group sydney +role \(role\), base \(group base\) +write-token, .* changeset 1\n/,
    );
    expect(stdout).toMatch(/classes.motd.text +web +roles::web +- +write-token/);
  });

  test('explain says why the node matches each group', async () => {
    const { stdout } = await encapi.cli('explain', 'a.net');
    expect(stdout).toMatch(
      /sydney +10 +default +params.address is "198.18.30.7", which fits {"in_subnet": "198.18.30.0\/24"}\nbase +-1/,
    );
  });

  test('group list counts the nodes of each group', async () => {
    expect((await encapi.cli('group', 'list')).stdout).toMatch(
      /base +-1 +default +3 +- .*\nburst +10 +shared +0 +roles::worker/,
    );
  });

  test('group get shows a group with its nodes', async () => {
    expect((await encapi.cli('group', 'get', 'sydney')).stdout).toMatch(
      /443: https\n +80: http.*# It matches 2 nodes.\n# {3}a.net, own.net/s,
    );
  });

  test('group get fails for an unknown group', async () => {
    expect((await encapi.cli('group', 'get', 'absent')).code).toBe(1);
  });

  test('stack show lists the groups of the stack', async () => {
    expect((await encapi.cli('stack', 'show', 'shared')).stdout).toMatch(/shared +0 +1 .*group +burst/s);
  });

  test('applying an export changes nothing', async () => {
    for (const stack of ['default', 'shared']) {
      for (const format of ['yaml', 'json']) {
        const { stdout } = await encapi.cli('export', '--stack', stack, '--format', format);
        expect((await encapi.cli('apply', scratchFile(`i.${format}`, stdout))).stdout).toContain(
          `Stack ${stack}: no changes`,
        );
      }
    }
  });

  test('an export as CSV says that it cannot hold groups', async () => {
    expect((await encapi.cli('export', '--format', 'csv')).stderr).toContain('not the groups');
  });
});

describeWith(['postgres'], 'groups', () => {
  test('are an empty list at first', async () => {
    const encapi = await startEncapi();
    expect(await encapi.client.groups.list()).toEqual([]);
  });

  test('follow the declared environment, and not an override', async () => {
    const encapi = await startEncapi();
    await encapi.seed([A], {
      groups: [{ name: 'live', match: { environment: 'production' }, params: { live: true } }],
    });
    await encapi.client.setEnvironment('a.net', { environment: 'feature_x', for: '1h' });
    expect(await answerOf(encapi, 'a.net')).toMatchObject({ environment: 'feature_x', parameters: { live: true } });
  });

  test('are served by another replica as they change, even in psql', async () => {
    const encapi = await startEncapi();
    const other = await startEncapi({ DATABASE_URL: encapi.databaseUrl });
    const regionOf = async () => (await answerOf(other, 'a.net')).parameters.region;
    await encapi.seed([A], { roles: [{ name: 'roles::web', classes: { motd: {} } }] });
    expect(await regionOf()).toBeUndefined();
    await share(encapi, [SYDNEY]);
    await expect.poll(regionOf).toBe('syd1');
    await encapi.sql(`update encapi_internal.groups set params = '{"region": "edited"}'`);
    await expect.poll(regionOf).toBe('edited');
    expect((await encapi.client.plan('shared', { nodes: [], groups: [SYDNEY] })).counts).toMatchObject({
      groups: 1,
      reached: 1,
    });
    await encapi.sql('truncate encapi_internal.groups');
    await expect.poll(regionOf).toBeUndefined();
  });

  test('leave the classes of a role in place when a Go client writes the role', async () => {
    const encapi = await startEncapi();
    await encapi.seed([A], { roles: [{ name: 'roles::web', classes: { motd: {} } }] });
    await encapi.client.roles.put('roles::web', { description: 'from Go' });
    expect((await answerOf(encapi, 'a.net')).classes).toEqual(['roles::web', 'motd']);
  });

  describe('after a change that reaches many nodes', () => {
    async function changedGroup() {
      const encapi = await startEncapi();
      await encapi.seed(nodes(12, IN_SYDNEY));
      await share(encapi, [SYDNEY]);
      const changed = { ...SYDNEY, params: { region: 'syd2' }, classes: { ntp: {} } };
      const { changeset } = await share(encapi, [changed], { allow_mass_change: true });
      return { ...encapi, changeset };
    }

    const encapi = setUpOnce(changedGroup);

    test('have a history', async () => {
      expect((await encapi.cli('history', '--group', 'sydney')).stdout).toMatch(
        /~ params.region: syd1 -> syd2.*\+ group sydney/s,
      );
    });

    test('show whom a revert would reach', async () => {
      const refused = await encapi.cli('revert', String(encapi.changeset));
      expect(refused.stdout).toMatch(/~ 12 nodes \(through group sydney\)\n.*syd2 -> syd1/);
    });

    test('are not reverted while the brake holds', async () => {
      const refused = await encapi.cli('revert', String(encapi.changeset));
      expect(refused.stderr).toContain('would reclassify 12 hosts');
    });

    test('are reverted step by step once the brake is released', async () => {
      const reverting = await changedGroup();
      const { changeset } = reverting;
      await reverting.client.revert(changeset, { allow_mass_change: true });
      expect(await answerOf(reverting, 'web0.example.net')).toMatchObject({
        classes: ['roles::web'],
        parameters: { region: 'syd1' },
      });
      await reverting.client.revert(changeset - 1, { allow_mass_change: true });
      expect(await reverting.client.groups.list()).toEqual([]);
    });
  });
});

describeWith(['postgres'], 'a tie', () => {
  const RACK = { name: 'rack', match: { params: { rack: 'a1' } }, params: { region: 'mel1' } };
  const IN_BOTH = { params: { ...IN_SYDNEY.params, rack: 'a1' } };
  const TIE = {
    status: 409,
    message: expect.stringContaining(
      'for a.net, group rack and group sydney, both of priority 10, give params.region different values',
    ),
  };

  test('is refused, whichever write would bring it about', async () => {
    const encapi = await startEncapi();
    const { client, seed } = encapi;
    await seed([node('a.net', IN_BOTH)]);
    await share(encapi, [SYDNEY]);
    await expect(seed([], { groups: [RACK] }, 'racks')).rejects.toMatchObject(TIE);
    await expect(client.plan('racks', { nodes: [], groups: [RACK] })).rejects.toMatchObject(TIE);
    const { changeset } = await seed([A]);
    await seed([], { groups: [RACK] }, 'racks');
    const before = await client.changesets();
    await expect(seed([node('a.net', IN_BOTH)])).rejects.toMatchObject(TIE);
    await expect(client.nodes.put('a.net', node('a.net', IN_BOTH))).rejects.toMatchObject(TIE);
    await expect(client.revert(changeset)).rejects.toMatchObject(TIE);
    expect(await client.changesets()).toEqual(before);
  });

  describe('of another kind', () => {
    const encapi = setUpOnce(async () => {
      const started = await startEncapi();
      await started.seed([A], { environments: [{ name: 'production' }, { name: 'staging' }] });
      await share(started, [
        everyNode('level', { priority: 0, params: { port: 80 } }),
        everyNode('all', { classes: { ntp: { server: 'a' } } }),
        { name: 'staged', match: { environment: 'staging' }, classes: { ntp: { server: 'b' } } },
      ]);
      return started;
    });

    test('is refused when a move brings it about between class parameters', async () => {
      await expect(encapi.client.setEnvironment('a.net', { environment: 'staging' })).rejects.toThrow(
        'give classes.ntp.server different values',
      );
    });

    test('is refused between a group and a role of the same priority', async () => {
      const { client } = encapi;
      await expect(client.roles.put('roles::web', { default_params: { port: 81 } })).rejects.toThrow(
        'group level and role roles::web, both of priority 0',
      );
      await client.roles.put('roles::web', { default_params: { port: 80 } });
      await client.roles.put('roles::db', { default_params: { port: 81 } });
      await expect(client.nodes.put('a.net', { ...A, role: 'roles::db' })).rejects.toThrow('role roles::db');
    });
  });

  test('is none where the values are equal, the priorities differ or the node sets the key', async () => {
    const encapi = await startEncapi();
    const regionWith = async (rack, params) => {
      await encapi.seed([node('a.net', { params: { ...IN_BOTH.params, ...params } })], {
        groups: [SYDNEY, { ...RACK, ...rack }],
      });
      return (await answerOf(encapi, 'a.net')).parameters.region;
    };
    expect(await regionWith({ params: SYDNEY.params })).toBe('syd1');
    expect(await regionWith({ priority: 11 })).toBe('mel1');
    expect(await regionWith({}, { region: 'own' })).toBe('own');
    await expect(regionWith({})).rejects.toMatchObject(TIE);
  });

  describe('that psql has left', () => {
    const encapi = setUpOnce(async () => {
      const started = await startEncapi();
      await started.seed([A], { groups: [SYDNEY, RACK] });
      await started.sql(`update nodes set params = params || '{"rack": "a1"}'`);
      return started;
    });

    test('does not stop a write to the node', async () => {
      await encapi.client.nodes.put('a.net', node('a.net', { params: { ...IN_BOTH.params, more: 1 } }));
      expect((await encapi.client.nodes.get('a.net')).params.more).toBe(1);
    });

    test('goes to the group that is first by name', async () => {
      expect((await answerOf(encapi, 'a.net')).parameters.region).toBe('mel1');
    });

    test('is reported by explain', async () => {
      expect((await encapi.cli('explain', 'a.net')).stdout).toContain('group rack wins, because it is first by name');
    });

    test('is reported by validate --stored', async () => {
      expect((await encapi.cli('validate', '--stored')).stderr).toContain('groups.rack.params.region: for a.net');
    });
  });
});

describeWith(['postgres'], 'a group', () => {
  test('passes to another stack only with take_from', async () => {
    const encapi = await startEncapi();
    await encapi.seed([A]);
    await share(encapi, [SYDNEY]);
    await expect(encapi.seed([A], { groups: [SYDNEY] })).rejects.toThrow('groups.sydney: belongs to stack "shared"');
    await encapi.seed([A], { groups: [{ ...SYDNEY, take_from: 'shared' }] });
    await share(encapi, []);
    expect((await answerOf(encapi, 'a.net')).parameters.region).toBe('syd1');
  });

  test('goes when its stack stops declaring it', async () => {
    const encapi = await startEncapi();
    await encapi.seed([A], { groups: [SYDNEY] });
    expect((await encapi.seed([A])).changes).toMatchObject([
      { kind: 'group', action: 'delete' },
      {
        name: 'a.net',
        action: 'reached',
        through: 'leaves group sydney',
        fields: [{ field: 'params.region', before: 'syd1' }],
      },
    ]);
  });

  test('is written with a stack token only if it can never reach another stack', async () => {
    const encapi = await startEncapi();
    const { token } = await encapi.client.createToken({ name: 'web', scope: 'stack:web' });
    const apply = (groups, roles) =>
      new EncapiClient({ url: encapi.url, token }).apply('web', { nodes: [A], groups, roles });
    await expect(apply([SYDNEY])).rejects.toMatchObject({
      status: 403,
      message: expect.stringContaining('add stack: web to its match'),
    });
    await expect(apply([{ ...BURST, match: { ...BURST.match, stack: 'web' } }])).rejects.toThrow('which admits hosts');
    await apply([{ ...SYDNEY, match: { ...SYDNEY.match, stack: 'web' } }]);
    await encapi.seed([A], { groups: [SYDNEY] }, 'web');
    await expect(apply([])).rejects.toThrow('may not write group sydney');
    await apply([SYDNEY]);
    await share(encapi, [BURST]);
    for (const fields of [{ classes: { root: {} } }, { description: 'mine' }]) {
      await expect(apply([SYDNEY], [{ name: 'roles::web' }, { name: 'roles::worker', ...fields }])).rejects.toThrow(
        'group burst',
      );
    }
  });

  describe('under the brake', () => {
    const brakeOf = async (on, groups, more) => (await on.client.plan('shared', { nodes: [], groups, ...more })).brake;
    const ntp = { classes: { ntp: { server: 'a' } } };

    async function withManyStacks() {
      const encapi = await startEncapi();
      await encapi.seed(nodes(100, {}, 'db'), {}, 'db');
      for (const its of nodes(11, IN_SYDNEY)) await encapi.seed([its], {}, its.certname);
      return encapi;
    }

    const encapi = setUpOnce(withManyStacks);

    test('may change the parameters of every node', async () => {
      expect(await brakeOf(encapi, [everyNode('all', { params: { a: 1 } })])).toBeUndefined();
    });

    test('may change the classes of a few nodes', async () => {
      expect(await brakeOf(encapi, [{ ...SYDNEY, ...ntp }])).toBeUndefined();
    });

    test('may not change the classes of much of one stack', async () => {
      expect(await brakeOf(encapi, [{ name: 'some', match: { certname: ['db1*', 'db2*'] }, ...ntp }])).toContain(
        '22 of the 100 hosts (22%) in stack "db"',
      );
    });

    test('may not change the classes of much of all stacks together', async () => {
      expect(
        await brakeOf(encapi, [SYDNEY, { name: 'some', match: { certname: ['db1*', 'db2.**', 'web*'] }, ...ntp }]),
      ).toContain('23 of the 111 hosts (21%) in encapi');
    });

    test('is held back like a role that changes the classes of every node', async () => {
      expect(await brakeOf(encapi, [], { roles: [{ name: 'roles::web', ...ntp }] })).toContain('reclassify 111 hosts');
      await expect(share(encapi, [everyNode('all', ntp)])).rejects.toMatchObject({ code: 'mass_change' });
    });

    test('may be renamed with other class parameters', async () => {
      const own = await withManyStacks();
      await share(own, [everyNode('all', ntp)], { allow_mass_change: true });
      expect(await brakeOf(own, [everyNode('renamed', { classes: { ntp: { server: 'b' } } })])).toBeUndefined();
    });

    test('may not go with its stack while many nodes of other stacks get values from it', async () => {
      const own = await withManyStacks();
      await share(own, [everyNode('all', { params: { a: 1 } })]);
      await expect(own.client.deleteStack('shared')).rejects.toThrow('take a parameter from 111 hosts');
    });
  });

  test('reaches a node whose own value for a class parameter is kept back', async () => {
    const encapi = await startEncapi();
    const classes = { ntp: { server: 'own' } };
    await encapi.seed([node('a.net', { classes }), node('b.net', { classes, send_class_params: false })]);
    const { changes } = await share(encapi, [everyNode('all', { classes: { ntp: { server: 'shared' } } })]);
    expect(changes.slice(1)).toMatchObject([
      { name: 'b.net', fields: [{ field: 'classes.ntp.server', after: 'shared' }] },
    ]);
  });
});

describeWith(['postgres'], 'an inventory of 400 nodes with values by region, rack and OS', () => {
  const encapi = setUpOnce(async () => {
    const started = await startEncapi();
    const file = scratchFile('i.yaml', regionalEstate());
    const changed = scratchFile('i.yaml', regionalEstate().replace('proxy: proxy.mel1', 'proxy: squid.mel1'));
    const applied = await started.cli('apply', file);
    return { ...started, file, changed, applied };
  });

  test('is applied without a warning', () => {
    expect(encapi.applied).toMatchObject({ code: 0, stderr: '' });
  });

  test('gives a node the values of all its groups', async () => {
    expect((await answerOf(encapi, 'n13.example.net')).parameters).toMatchObject({
      region: 'mel1',
      switch: 'sw1',
      epel: '9',
    });
  });

  test('opens the gate', async () => {
    expect((await gate(encapi, '--inventory', encapi.file)).open).toBe(true);
  });

  test('has a plan of under 40 lines when one line changes a region', async () => {
    const { stdout } = await encapi.cli('apply', encapi.changed, '--dry-run');
    expect(stdout).toContain(
      '~ 133 nodes (through group mel1)\n    ~ params.proxy: proxy.mel1.example.net -> squid.mel1.example.net',
    );
    expect(stdout.split('\n').length).toBeLessThan(40);
  });

  test('closes the gate for the nodes of a region whose change is not applied', async () => {
    expect(await gate(encapi, '--inventory', encapi.changed)).toMatchObject({
      failing_hosts: 133,
      problems: ['group mel1 is not served as declared'],
    });
  });
});

describeWith(['postgres'], 'without its database', () => {
  describe('a replica that starts from its snapshot', () => {
    const restarted = setUpOnce(async () => {
      const proxy = await proxyTo(await createDatabase());
      const env = { DATABASE_URL: proxy.url, ENCAPI_SNAPSHOT_DIR: scratch() };
      const first = await startEncapi(env);
      await first.cli('apply', scratchFile('i.yaml', LAYERED));
      await share(first, [BURST, everyNode('rest', { admit: {} })]);
      const answers = (on) =>
        Promise.all(['a.net', 'wrk-1.example.net', 'other.net'].map((name) => answerOf(on, name)));
      const [listed, admitted] = await answers(first);
      await first.stop();
      proxy.cut();
      const second = await startEncapi(env);
      return { second, listed, admitted, answers };
    });

    test('gives the answers that it gave before, except those of a catch-all', async () => {
      const { second, listed, admitted, answers } = restarted;
      expect(await answers(second)).toEqual([listed, admitted, 503]);
    });

    test('marks the answer for an admitted host as stale', async () => {
      expect((await restarted.second.lookUp('wrk-1.example.net')).headers.has('age')).toBe(true);
    });
  });

  async function restartedAfterLoss() {
    const env = { DATABASE_URL: await createDatabase(), ENCAPI_SNAPSHOT_DIR: scratch() };
    const first = await startEncapi(env);
    await share(first, [SYDNEY]);
    await first.seed([A]);
    const before = await answerOf(first, 'a.net');
    await recreate(env.DATABASE_URL);
    await startEncapi({ DATABASE_URL: env.DATABASE_URL });
    await expect
      .poll(() => readFileSync(join(env.ENCAPI_SNAPSHOT_DIR, 'estate.snapshot'), 'utf8'))
      .toContain('"is_lost":true');
    await first.stop();
    const second = await startEncapi(env);
    return { second, before };
  }

  test('a lost node keeps the values of its groups through a restart', async () => {
    const { second, before } = await restartedAfterLoss();
    expect(await answerOf(second, 'a.net')).toEqual(before);
  });

  test('a lost node can be applied again before its groups', async () => {
    const { second, before } = await restartedAfterLoss();
    await second.seed([A]);
    expect(await answerOf(second, 'a.net')).toEqual(before);
    await share(second, [SYDNEY]);
    expect(await answerOf(second, 'a.net')).toEqual(before);
  });

  test('a restored backup has the groups of its time', async () => {
    const encapi = await startEncapi();
    const regionOf = async () => (await answerOf(encapi, 'a.net')).parameters.region;
    await encapi.seed([A]);
    const early = await dump(encapi.databaseUrl);
    await share(encapi, [SYDNEY]);
    const late = await dump(encapi.databaseUrl);
    await encapi.client.deleteStack('shared');
    await restore(encapi.databaseUrl, late);
    await expect.poll(regionOf).toBe('syd1');
    await restore(encapi.databaseUrl, early);
    await expect.poll(regionOf).toBeUndefined();
    await share(encapi, [SYDNEY]);
    expect(await regionOf()).toBe('syd1');
  });
});
