import { describe, expect, test } from 'vitest';
import { cli, inventory, node, nodes, startEncapi } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { keepDoing } from '../support/traffic.ts';

const [A, B, C] = ['a', 'b', 'c'].map((name) => node(`${name}.example.net`));

function web(default_params) {
  return { roles: [{ name: 'roles::web', default_params }] };
}

describeWith(['postgres'], 'an apply', () => {
  test('deletes only the nodes of its own stack', async () => {
    const { seed, client, certnames } = await startEncapi();
    await seed([A, B]);
    await seed([node('other.example.net')], {}, 'other');
    await client.nodes.put('manual.example.net', { role: C.role, environment: C.environment });
    const { changes } = await seed([A]);
    expect(changes.map(({ name, action }) => [name, action])).toEqual([[B.certname, 'delete']]);
    expect(await certnames()).toEqual([A.certname, 'manual.example.net', 'other.example.net']);
  });

  test('takes over a node that it declares and no stack owns', async () => {
    const { seed, client, certnames } = await startEncapi();
    await seed([A, B]);
    await client.nodes.put(C.certname, { role: C.role, environment: C.environment });
    const { changes } = await seed([A, C]);
    expect(changes.map(({ name, action }) => [name, action])).toEqual([
      [B.certname, 'delete'],
      [C.certname, 'adopt'],
    ]);
    expect(await certnames()).toEqual([A.certname, C.certname]);
  });

  test('is refused as a whole if another stack owns one of its nodes', async () => {
    const { seed, lookUp } = await startEncapi();
    await seed([A, B], {}, 'old');
    await expect(seed([B, C], {}, 'new')).rejects.toThrow(/409.*belongs to stack "old"/);
    expect((await lookUp(C.certname)).status).toBe(404);
    expect((await lookUp(B.certname)).status).toBe(200);
  });

  test('takes a node from another stack with take_from, and no lookup fails meanwhile', async () => {
    const { seed, lookUp, client } = await startEncapi();
    await seed([A, B], {}, 'old');
    const stop = keepDoing(async () => (await lookUp(B.certname)).status);
    await seed([{ ...B, take_from: 'old' }], {}, 'new');
    await expect(seed([A, B], {}, 'old')).rejects.toThrow('belongs to stack "new"');
    await seed([A], {}, 'old');
    expect((await client.nodes.get(B.certname)).stack).toBe('new');
    expect(new Set(await stop())).toEqual(new Set([200]));
  });

  test('never overwrites a role that it only names, or that another stack defines', async () => {
    const { seed, client } = await startEncapi();
    const defaults = async () => (await client.roles.get('roles::web')).default_params;
    await seed([A], web({ port: 80 }), 'first');
    for (const sections of [{}, web(undefined), web({ port: 80 })]) await seed([B], sections, 'second');
    await expect(seed([B], web({ port: 81 }), 'second')).rejects.toThrow('is defined differently by stack "first"');
    await seed([A], {}, 'first');
    expect(await defaults()).toEqual({ port: 80 });
    await seed([B], web({ port: 81 }), 'second');
    expect(await defaults()).toEqual({ port: 81 });
    await seed([B], web(undefined), 'second');
    expect(await defaults()).toBeUndefined();
  });

  test('neither deadlocks nor interleaves with others, on two replicas', async () => {
    const first = await startEncapi();
    const replicas = [first, await startEncapi({ DATABASE_URL: first.databaseUrl })];
    const roles = Array.from({ length: 20 }, (_, index) => `roles::r${index}`);
    const applies = Array.from({ length: 16 }, (_, round) => {
      const order = round % 2 ? roles : roles.toReversed();
      const stack = round < 8 ? 'shared' : `own${round}`;
      const declared = order.map((role) => node(`${role.slice(7)}.${stack}.net`, { role, params: { round } }));
      return replicas[round % 2].seed(declared, {}, stack);
    });
    await Promise.all(applies);
    expect(
      await first.sql(
        `select count(*)::int as nodes, count(distinct params)::int as versions from nodes where stack = 'shared'`,
      ),
    ).toEqual([{ nodes: 20, versions: 1 }]);
    expect(await first.certnames()).toHaveLength(180);
  });

  test('of a mass change passes only once the brake is released', async () => {
    const { seed, client } = await startEncapi();
    await seed(nodes(20));
    const next = [...nodes(11, { role: 'roles::db' }), ...nodes(20).slice(11)];
    expect((await client.plan('default', { nodes: next })).brake).toContain('11 of the 20 hosts');
    await expect(seed(next)).rejects.toThrow(/409.*\b11\b.*--allow-mass-change/);
    expect((await seed(next, { allow_mass_change: true })).changeset).toBe(2);
  });

  test('warns about a parameter when it is written, not in every later plan', async () => {
    const { seed } = await startEncapi();
    const apply = () => seed([{ ...A, params: { hostname: 'x' } }], web({ domain: 'x' }));
    expect((await apply()).warnings.map(({ path }) => path.at(-1))).toEqual(['domain', 'hostname']);
    expect((await apply()).warnings).toEqual([]);
  });

  test('moves only the environment that an overridden node returns to', async () => {
    const { seed, client } = await startEncapi();
    await seed([A, { ...B, environment: 'testing' }, C]);
    await client.setEnvironment(A.certname, { environment: 'testing' });
    await client.nodes.put(C.certname, { role: C.role, environment: 'testing' });
    const plan = await seed([{ ...A, environment: 'staging' }, B, C]);
    expect(plan.notes).toEqual(['a.example.net stays in testing by override, and returns to staging']);
    expect((await client.nodes.list()).map(({ environment }) => environment)).toEqual([
      'testing',
      'production',
      'production',
    ]);
    expect((await client.leaveTesting(A.certname)).environment).toBe('staging');
  });
});

describeWith(['postgres'], 'encapi apply', () => {
  describe('--dry-run', () => {
    const encapi = setUpOnce(async () => {
      const started = await startEncapi();
      await started.seed(
        [{ ...A, params: { rack: 'b2' } }, { ...B, params: { port: 1 } }, node('gone.example.net')],
        web({ port: 80 }),
      );
      await started.seed([C], {}, 'other');
      const roles = { 'roles::web': { default_params: { port: '80' } } };
      const file = scratchFile(
        'i.json',
        inventory(
          [
            { ...A, params: { rack: 'b3' }, classes: { ntp: {} } },
            { ...B, params: { port: 1 } },
          ],
          { roles },
        ),
      );
      return { ...started, file };
    });

    test('shows what Puppet will get, also through a role', async () => {
      expect((await encapi.cli('apply', encapi.file, '--dry-run')).stdout.split('\n')).toEqual([
        '- node gone.example.net',
        '~ node a.example.net',
        '    ~ params.port: 80 -> "80"',
        '    ~ params.rack: b2 -> b3',
        '    + classes.ntp: included',
        '~ role roles::web',
        '    ~ default_params.port: 80 -> "80"',
        '~ node c.example.net (through its role)',
        '    ~ params.port: 80 -> "80"',
        'Stack default: 0 nodes to add, 1 to change, 1 to delete, 1 unchanged, 1 reached through a role, 1 role or environment to write.',
        '',
      ]);
    });

    test('colours its plan on request', async () => {
      const coloured = await cli(['apply', encapi.file, '--dry-run'], {
        env: { ...encapi.env, FORCE_COLOR: '1', NO_COLOR: '' },
      });
      expect(coloured.stdout).toContain('\u001b[31m- node gone.example.net');
    });

    test('writes nothing', async () => {
      await encapi.cli('apply', encapi.file, '--dry-run');
      expect(await encapi.certnames()).toHaveLength(4);
    });
  });

  test('gives the file and line of what the server refuses', async () => {
    const encapi = await startEncapi();
    await encapi.seed([A], {}, 'other');
    const file = scratchFile('i.json', inventory([A]));
    expect(await encapi.cli('apply', file)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('i.json:3: nodes["a.example.net"]: belongs to stack "other"'),
    });
  });

  test('empties a stack only with ENCAPI_ALLOW_MASS_CHANGE', async () => {
    const encapi = await startEncapi();
    await encapi.seed([A], {}, 'other');
    const empty = scratchFile('empty.yaml', 'stack: other\nnodes: {}\n');
    expect((await encapi.cli('apply', empty)).stderr).toContain('would empty stack "other"');
    expect((await cli(['apply', empty], { env: { ...encapi.env, ENCAPI_ALLOW_MASS_CHANGE: '1' } })).code).toBe(0);
    expect(await encapi.certnames()).toEqual([]);
  });

  test('of a second file with no stack named does not delete the nodes of the first', async () => {
    const encapi = await startEncapi();
    const [web, db] = ['web', 'db'].map((name) =>
      scratchFile(`${name}.csv`, `certname,role,environment\n${name}1.net,roles::${name},production\n`),
    );
    await encapi.cli('apply', web);
    expect(await encapi.cli('apply', db)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/keep none of.*--stack/),
    });
    expect(await encapi.certnames()).toEqual(['web1.net']);
    expect((await encapi.cli('apply', db, '--stack', 'db')).code).toBe(0);
    expect((await encapi.seed([node('renamed.net')], {}, 'db')).counts.delete).toBe(1);
  });
});
