import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { EncapiClient } from '../../client/index.ts';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { factsFolder, gate } from '../support/cutover.ts';
import { createDatabase, dump, recreate, restore } from '../support/database.ts';
import { node, nodes, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { answerOf, BURST, everyNode, regionalEstate, SYDNEY, share } from '../support/groups.ts';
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
  by-zone:
    match: {params: {zone: syd1}}
    params: {looped: true}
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
    const applied = await encapi.cli('apply', scratchFile('i.yaml', LAYERED));
    expect(applied.stderr.match(/classes\.\w+(?=: these class parameters do not reach)/g)).toEqual(['classes.ssh']);
    const jobs = ['a.net', 'own.net', 'elsewhere.net'].map((certname) => ({ certname, enc: ENCAPI_ENC }));
    const catalogs = await compileAll(jobs, MANIFESTS, { env: encapi.env });
    expect(
      catalogs.map(
        ({ resources, error }) =>
          error ?? resources.flatMap((its) => its.match(/^Notify\[(.*?) *\]/)?.[1] ?? []).sort(),
      ),
    ).toEqual([
      ['motd web', 'ntp syd1 2.0', 'role syd1 UTC {443 => https, 80 => http}', 'ssh 22'],
      ['motd web', 'ntp own 2.0', 'role own UTC {443 => https, 80 => http}', 'ssh 22'],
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

describeWith(['postgres'], 'groups', () => {
  test('are explained: which gave a value, what it overrode, who set it and why the node matches', async () => {
    const encapi = await startEncapi();
    await encapi.cli('apply', scratchFile('i.yaml', LAYERED));
    const { stdout } = await encapi.cli('explain', 'a.net');
    expect(stdout).toMatch(
      /params.zone +syd1 +group sydney +role \(role\), base \(group base\) +write-token, .* changeset 1\n/,
    );
    expect(stdout).toMatch(/classes.motd.text +web +roles::web +- +write-token/);
    expect(stdout).toMatch(
      /sydney +10 +default +params.address is "198.18.30.7", which fits {"in_subnet": "198.18.30.0\/24"}\nbase +-1/,
    );
    expect((await encapi.client.explain('own.net')).warnings.map(({ path }) => path)).toEqual([['classes', 'ssh']]);
  });

  test('are listed, shown, and exported so that applying the export changes nothing', async () => {
    const encapi = await startEncapi();
    expect(await encapi.client.groups.list()).toEqual([]);
    await encapi.cli('apply', scratchFile('i.yaml', LAYERED));
    await share(encapi, [BURST]);
    expect((await encapi.cli('group', 'list')).stdout).toMatch(
      /base +-1 +default +3 +- .*\nburst +10 +shared +0 +roles::worker/,
    );
    expect((await encapi.cli('group', 'get', 'sydney')).stdout).toMatch(
      /443: https\n +80: http.*# It matches 2 nodes.\n# {3}a.net, own.net/s,
    );
    expect((await encapi.cli('group', 'get', 'absent')).code).toBe(1);
    expect((await encapi.cli('stack', 'show', 'shared')).stdout).toMatch(/shared +0 +1 .*group +burst/s);
    for (const stack of ['default', 'shared']) {
      for (const format of ['yaml', 'json']) {
        const { stdout } = await encapi.cli('export', '--stack', stack, '--format', format);
        expect((await encapi.cli('apply', scratchFile(`i.${format}`, stdout))).stdout).toContain(
          `Stack ${stack}: no changes`,
        );
      }
    }
    expect((await encapi.cli('export', '--format', 'csv')).stderr).toContain('CSV cannot hold groups');
  });

  test('follow the declared environment, and not an override', async () => {
    const encapi = await startEncapi();
    await encapi.seed([A], {
      groups: [{ name: 'live', match: { environment: 'production' }, params: { live: true } }],
    });
    await encapi.client.setEnvironment('a.net', { environment: 'feature_x', for: '1h' });
    expect(await answerOf(encapi, 'a.net')).toMatchObject({ environment: 'feature_x', parameters: { live: true } });
  });

  test('are served by another replica as they change, also in psql, and a Go client keeps the classes of a role', async () => {
    const encapi = await startEncapi();
    const other = await startEncapi({ DATABASE_URL: encapi.databaseUrl });
    const regionOf = async () => (await answerOf(other, 'a.net')).parameters.region;
    await encapi.seed([A], { roles: [{ name: 'roles::web', classes: { motd: {} } }] });
    expect(await regionOf()).toBeUndefined();
    await share(encapi, [SYDNEY]);
    await expect.poll(regionOf).toBe('syd1');
    await encapi.sql(`update encapi_additions.groups set params = '{"region": "edited"}'`);
    await expect.poll(regionOf).toBe('edited');
    expect((await encapi.client.plan('shared', { nodes: [], groups: [SYDNEY] })).counts).toMatchObject({
      groups: 1,
      reached: 1,
    });
    await encapi.sql('truncate encapi_additions.groups');
    await expect.poll(regionOf).toBeUndefined();
    await encapi.client.roles.put('roles::web', { description: 'from Go' });
    expect((await answerOf(encapi, 'a.net')).classes).toEqual(['roles::web', 'motd']);
  });

  test('have a history, and a revert shows whom it reaches and is under the brake', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(12, IN_SYDNEY));
    await share(encapi, [SYDNEY]);
    const changed = { ...SYDNEY, params: { region: 'syd2' }, classes: { ntp: {} } };
    const { changeset } = await share(encapi, [changed], { allow_mass_change: true });
    expect((await encapi.cli('history', '--group', 'sydney')).stdout).toMatch(
      /~ params.region: syd1 -> syd2.*\+ group sydney/s,
    );
    const refused = await encapi.cli('revert', String(changeset));
    expect(refused.stdout).toMatch(/~ 12 nodes \(through group sydney\)\n.*syd2 -> syd1/);
    expect(refused.stderr).toContain('would change the classes of 12 nodes through a group');
    await encapi.client.revert(changeset, { allow_mass_change: true });
    expect(await answerOf(encapi, 'web0.example.net')).toMatchObject({
      classes: ['roles::web'],
      parameters: { region: 'syd1' },
    });
    await encapi.client.revert(changeset - 1, { allow_mass_change: true });
    expect(await encapi.client.groups.list()).toEqual([]);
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

  test('is refused whichever record brings it about, and nothing changes', async () => {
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

  test('is refused for a move, for a role of the same priority, and for class parameters', async () => {
    const encapi = await startEncapi();
    const { client } = encapi;
    await encapi.seed([A], { environments: [{ name: 'production' }, { name: 'staging' }] });
    await share(encapi, [
      everyNode('level', { priority: 0, params: { port: 80 } }),
      everyNode('all', { classes: { ntp: { server: 'a' } } }),
      { name: 'staged', match: { environment: 'staging' }, classes: { ntp: { server: 'b' } } },
    ]);
    await expect(client.setEnvironment('a.net', { environment: 'staging' })).rejects.toThrow(
      'give classes.ntp.server different values',
    );
    await expect(client.roles.put('roles::web', { default_params: { port: 81 } })).rejects.toThrow(
      'group level and role roles::web, both of priority 0',
    );
    await client.roles.put('roles::web', { default_params: { port: 80 } });
    await client.roles.put('roles::db', { default_params: { port: 81 } });
    await expect(client.nodes.put('a.net', { ...A, role: 'roles::db' })).rejects.toThrow('role roles::db');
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

  test('that psql has left goes to the first by name, is reported, and stops no other write', async () => {
    const encapi = await startEncapi();
    await encapi.seed([A], { groups: [SYDNEY, RACK] });
    await encapi.sql(`update nodes set params = params || '{"rack": "a1"}'`);
    await encapi.client.nodes.put('a.net', node('a.net', { params: { ...IN_BOTH.params, more: 1 } }));
    expect((await answerOf(encapi, 'a.net')).parameters.region).toBe('mel1');
    expect((await encapi.cli('explain', 'a.net')).stdout).toContain('group rack wins, because it is first by name');
    expect((await encapi.cli('validate', '--stored')).stderr).toContain('groups.rack.params.region: for a.net');
  });
});

describeWith(['postgres'], 'a group and its stack', () => {
  test('goes when the stack stops declaring it, and is handed over only with take_from', async () => {
    const encapi = await startEncapi();
    await encapi.seed([A]);
    await share(encapi, [SYDNEY]);
    await expect(encapi.seed([A], { groups: [SYDNEY] })).rejects.toThrow('groups.sydney: belongs to stack "shared"');
    await encapi.seed([A], { groups: [{ ...SYDNEY, take_from: 'shared' }] });
    await share(encapi, []);
    expect((await answerOf(encapi, 'a.net')).parameters.region).toBe('syd1');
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

  test('is braked by the nodes of any stack whose classes change, and not by their parameters', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(100, {}, 'db'), {}, 'db');
    for (const its of nodes(11, IN_SYDNEY)) await encapi.seed([its], {}, its.certname);
    const brakeOf = async (groups, more) => (await encapi.client.plan('shared', { nodes: [], groups, ...more })).brake;
    const ntp = { classes: { ntp: { server: 'a' } } };
    expect(await brakeOf([everyNode('all', { params: { a: 1 } })])).toBeUndefined();
    expect(await brakeOf([{ ...SYDNEY, ...ntp }])).toBeUndefined();
    expect(await brakeOf([{ name: 'some', match: { certname: ['db1*', 'db2*'] }, ...ntp }])).toContain(
      '22 of the 100 nodes (22%) in stack "db"',
    );
    expect(await brakeOf([SYDNEY, { name: 'some', match: { certname: ['db1*', 'db2.*', 'web*'] }, ...ntp }])).toContain(
      '23 of the 111 nodes (21%) in encapi',
    );
    expect(await brakeOf([], { roles: [{ name: 'roles::web', ...ntp }] })).toContain('the classes of 111 nodes');
    await expect(share(encapi, [everyNode('all', ntp)])).rejects.toMatchObject({ code: 'mass_change' });
    await share(encapi, [everyNode('all', ntp)], { allow_mass_change: true });
    expect(await brakeOf([everyNode('renamed', { classes: { ntp: { server: 'b' } } })])).toBeUndefined();
    await share(encapi, [SYDNEY], { allow_mass_change: true });
    await expect(encapi.client.deleteStack('shared')).rejects.toThrow(
      'what 11 nodes outside stack "shared" get from its groups',
    );
  });

  test("shows when a node's own class parameters start to be sent", async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { classes: { ntp: { server: 'own' } } })]);
    const { changes } = await share(encapi, [everyNode('all', { classes: { ntp: { server: 'shared' } } })]);
    expect(changes.at(-1).fields).toEqual([{ field: 'own_parameters_sent_for', after: ['ntp'] }]);
  });

  test('of 400 nodes takes one line for a regional change, and under 40 in the plan', async () => {
    const encapi = await startEncapi();
    const file = scratchFile('i.yaml', regionalEstate());
    expect(await encapi.cli('apply', file)).toMatchObject({ code: 0, stderr: '' });
    expect((await answerOf(encapi, 'n13.example.net')).parameters).toMatchObject({
      region: 'mel1',
      switch: 'sw1',
      epel: '9',
    });
    expect((await gate(encapi, '--inventory', file)).open).toBe(true);
    const changed = scratchFile('i.yaml', regionalEstate().replace('proxy: proxy.mel1', 'proxy: squid.mel1'));
    const { stdout } = await encapi.cli('apply', changed, '--dry-run');
    expect(stdout).toContain(
      '~ 133 nodes (through group mel1)\n    ~ params.proxy: proxy.mel1.example.net -> squid.mel1.example.net',
    );
    expect(stdout.split('\n').length).toBeLessThan(40);
    expect(await gate(encapi, '--inventory', changed)).toMatchObject({
      failing_hosts: 133,
      problems: ['group mel1 is not served as declared'],
    });
  });
});

describeWith(['postgres'], 'without its database', () => {
  test('a replica serves groups and admitted hosts from its snapshot, and a catch-all admits nobody', async () => {
    const proxy = await proxyTo(await createDatabase());
    const env = { DATABASE_URL: proxy.url, ENCAPI_SNAPSHOT_DIR: scratch() };
    const first = await startEncapi(env);
    await first.cli('apply', scratchFile('i.yaml', LAYERED));
    await share(first, [BURST, everyNode('rest', { admit: {} })]);
    const answers = (on) => Promise.all(['a.net', 'wrk-1.example.net', 'other.net'].map((name) => answerOf(on, name)));
    const [listed, admitted] = await answers(first);
    await first.stop();
    proxy.cut();
    const second = await startEncapi(env);
    expect(await answers(second)).toEqual([listed, admitted, 503]);
    expect((await second.lookUp('wrk-1.example.net')).headers.has('age')).toBe(true);
  });

  test('a lost node keeps its groups, also through a restart, and comes back only after them', async () => {
    const env = { DATABASE_URL: await createDatabase(), ENCAPI_SNAPSHOT_DIR: scratch() };
    const first = await startEncapi(env);
    await share(first, [SYDNEY]);
    await first.seed([A]);
    const before = await answerOf(first, 'a.net');
    await recreate(env.DATABASE_URL);
    await startEncapi({ DATABASE_URL: env.DATABASE_URL });
    await expect
      .poll(() => readFileSync(join(env.ENCAPI_SNAPSHOT_DIR, 'estate.snapshot'), 'utf8'))
      .toContain('retainedGroup');
    await first.stop();
    const second = await startEncapi(env);
    expect(await answerOf(second, 'a.net')).toEqual(before);
    await expect(second.seed([A])).rejects.toThrow('a.net would come back without group sydney');
    await share(second, [SYDNEY]);
    await second.seed([A]);
    expect(await answerOf(second, 'a.net')).toEqual(before);
  });

  test('backups from after and from before the first group are restored as the manual says', async () => {
    const encapi = await startEncapi();
    const regionOf = async () => (await answerOf(encapi, 'a.net')).parameters.region;
    await encapi.seed([A]);
    const early = await dump(encapi.databaseUrl);
    await share(encapi, [SYDNEY]);
    const late = await dump(encapi.databaseUrl);
    await encapi.client.deleteStack('shared');
    await restore(encapi.databaseUrl, late);
    await expect.poll(regionOf).toBe('syd1');
    await encapi.sql('drop table encapi_additions.groups cascade');
    await expect.poll(async () => (await encapi.lookUp('a.net')).headers.has('age')).toBe(true);
    expect(await regionOf()).toBe('syd1');
    await restore(encapi.databaseUrl, early);
    await expect.poll(regionOf).toBeUndefined();
    await share(encapi, [SYDNEY]);
    expect(await regionOf()).toBe('syd1');
  });
});
