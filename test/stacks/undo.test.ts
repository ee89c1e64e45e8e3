import { expect, test } from 'vitest';
import { cli, node, nodes, startEncapi } from '../support/encapi.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

const [A, B, C] = ['a.net', 'b.net', 'c.net'].map((certname) => node(certname, { params: { rack: 'b2' } }));

describeWith(['postgres'], 'for a node that an apply and psql have written', () => {
  const encapi = setUpOnce(async () => {
    const started = await startEncapi();
    const declared = node('a.net', { role: 'roles::infra::k8s::worker', params: { dns: { b: 2 }, rack: 'b2' } });
    await started.seed([declared], {
      roles: [{ name: declared.role, default_params: { dns: { a: 1 }, cluster: 'x' } }],
    });
    await started.sql(`update nodes set params = params || '{"rack": "b3"}'`);
    return started;
  });

  test('explain names the layer that gave a value, what it overrode and who set it', async () => {
    const { values } = JSON.parse((await encapi.cli('explain', 'A.net', '--json')).stdout);
    expect(values.slice(2)).toMatchObject([
      { field: 'params.cluster', layer: 'role', set_by: { actor: 'write-token', changeset: 1 } },
      {
        field: 'params.dns',
        value: { b: 2 },
        layer: 'node',
        overrides: [{ layer: 'role', value: { a: 1 } }],
        set_by: { changeset: 1 },
      },
      { field: 'params.rack', value: 'b3', set_by: { actor: 'encapi', changeset: 2 } },
    ]);
  });

  test('explain lists the Hiera files of the role', async () => {
    const { hiera_files } = JSON.parse((await encapi.cli('explain', 'A.net', '--json')).stdout);
    expect(hiera_files).toEqual(
      ['k8s.yaml', 'k8s.eyaml', 'k8s/worker.yaml', 'k8s/worker.eyaml'].map((file) => `hieradata/roles/infra/${file}`),
    );
  });

  test('explain does not tell an anonymous caller who set a value', async () => {
    const anonymous = await cli(['explain', 'a.net'], { env: { ENCAPI_URL: encapi.url } });
    expect(anonymous.stdout).toMatch(/params.dns +\{"b": 2\} +node +\{"a": 1\} \(role\) +-\n/);
  });

  test('history shows the changes of the node', async () => {
    expect((await encapi.cli('history', 'a.net')).stdout).toMatch(
      /^changeset 2 .* by encapi\n~ node a.net\n {4}~ params.rack: b2 -> b3\n\nchangeset 1 .*stack default\n\+ node a.net/,
    );
  });

  test('history without a name lists the changesets', async () => {
    expect((await encapi.cli('history')).stdout).toMatch(/^CHANGESET.*\n2 .*\n1 .*write-token +default +3/);
  });
});

describeWith(['postgres'], 'encapi revert', () => {
  test('--dry-run only shows what would change', async () => {
    const encapi = await startEncapi();
    await encapi.seed([A, B]);
    await encapi.seed([{ ...A, role: 'roles::db', params: {} }, C]);
    const preview = await encapi.cli('revert', '2', '--dry-run');
    expect(preview.stdout).toMatch(
      /- role roles::db\n- node c.net\n~ node a.net\n.*roles::db -> roles::web\n.*\+ node b.net.*\nReverting changeset 2 would change 4 records/s,
    );
    expect(await encapi.certnames()).toEqual(['a.net', 'c.net']);
  });

  test('puts everything back as a new changeset', async () => {
    const encapi = await startEncapi();
    await encapi.seed([A, B]);
    const before = await encapi.client.export();
    await encapi.seed([{ ...A, role: 'roles::db', params: {} }, C]);
    expect((await encapi.cli('revert', '2', '-m', 'oops')).stdout).toContain('Reverted changeset 2 as changeset 3');
    expect(await encapi.client.export()).toEqual(before);
    expect((await encapi.client.changesets())[0].message).toBe('Revert changeset 2: oops');
  });

  test('goes back through changesets from before a column was added', async () => {
    const { seed, client, sql } = await startEncapi();
    await seed([node('a.net', { params: { v: 2 } })]);
    await sql(`insert into encapi_internal.changes (changeset, kind, name, action, before, after)
      select encapi_internal.current_changeset(), kind, name, 'update',
        (after - 'classes') || '{"params": {"v": 1}}', after - 'classes'
      from encapi_internal.changes where kind = 'node'`);
    await seed([node('a.net', { params: { v: 3 } })]);
    for (const changeset of [3, 2]) await client.revert(changeset);
    expect((await client.nodes.get('a.net')).params).toEqual({ v: 1 });
  });

  test('empties a stack only once the brake is released', async () => {
    const { seed, client, certnames } = await startEncapi();
    await seed(nodes(30));
    await expect(client.revert(1)).rejects.toThrow('would empty stack "default"');
    await client.revert(1, { allow_mass_change: true });
    expect(await certnames()).toEqual([]);
  });

  test('refuses to delete a role that has come into use', async () => {
    const { seed, client } = await startEncapi();
    await seed(nodes(30));
    await seed([A], {}, 'other');
    await expect(client.revert(1, { dry_run: true })).rejects.toThrow(/409.*roles::web.*is now used by a.net/);
  });

  test('undoes a change only after the later changes to the same record', async () => {
    const { seed, client, sql, certnames } = await startEncapi();
    await seed(nodes(30));
    await seed([A], {}, 'other');
    await sql("update nodes set params = '{}' where certname = 'a.net'");
    await expect(client.revert(2)).rejects.toThrow('was changed again by changeset 3');
    await client.revert(3);
    await client.revert(2, { allow_mass_change: true });
    await client.revert(1, { allow_mass_change: true });
    expect(await certnames()).toEqual([]);
  });

  test('answers 404 for an unknown changeset', async () => {
    const { client } = await startEncapi();
    await expect(client.revert(99)).rejects.toThrow('404');
  });

  test('is braked for each stack, however large the others are', async () => {
    const { seed, client, cli: encapi } = await startEncapi();
    await seed(nodes(300), {}, 'large');
    const { changeset } = await seed(nodes(30, {}, 'small'), {}, 'small');
    await expect(client.revert(changeset)).rejects.toThrow('would empty stack "small" by deleting 30 nodes');
    expect((await encapi('revert', String(changeset), '--dry-run')).stderr).toContain('would empty stack "small"');
    const moved = await seed(nodes(30, { role: 'roles::db' }, 'small'), { allow_mass_change: true }, 'small');
    await expect(client.revert(moved.changeset)).rejects.toThrow('30 of the 30 hosts (100%) in stack "small"');
    await client.revert(moved.changeset, { allow_mass_change: true });
  });
});

describeWith(['postgres'], 'a timed override', () => {
  async function overridden() {
    const encapi = await startEncapi();
    await encapi.seed([A], { environments: ['production', 'staging', 'testing'].map((name) => ({ name })) });
    expect(
      (await encapi.cli('node', 'set-env', 'a.net', 'staging', '--for', '4h', '--reason', 'new kernel')).code,
    ).toBe(0);
    return encapi;
  }
  const environmentAt = async (encapi) => (await encapi.lookUp('a.net')).text.match(/enc_env: (\w+)/)[1];

  test('is noted in the plan of an apply', async () => {
    const first = await overridden();
    expect((await first.seed([A])).notes).toEqual([
      expect.stringMatching(/stays in staging by override until 2.*\(new kernel\)/),
    ]);
  });

  test('ends on every replica in the environment that was last applied', async () => {
    const first = await overridden();
    const second = await startEncapi({ DATABASE_URL: first.databaseUrl });
    await first.seed([{ ...A, environment: 'acceptance' }]);
    expect(await environmentAt(first)).toBe('staging');
    await first.client.setEnvironment('a.net', { environment: 'staging', for: '1s' });
    for (const replica of [first, second]) await expect.poll(() => environmentAt(replica)).toBe('acceptance');
    expect(await first.sql("select actor from audit.changesets where message = 'Override expired'")).toEqual([
      { actor: 'encapi' },
    ]);
  });

  test('that ran out while no server ran is over before the first lookup', async () => {
    const stopped = await overridden();
    await stopped.stop();
    await stopped.sql("update nodes set override_until = now() - interval '1 minute'");
    expect(await environmentAt(await startEncapi({ DATABASE_URL: stopped.databaseUrl }))).toBe('production');
  });

  test('can be ended early', async () => {
    const encapi = await overridden();
    expect((await encapi.cli('node', 'restore-env', 'a.net')).stdout).toContain('environment: production');
  });

  test('is refused for the environment that the node is declared in', async () => {
    const encapi = await overridden();
    await encapi.client.endOverride('a.net');
    await expect(encapi.client.setEnvironment('a.net', { environment: 'production', for: '1h' })).rejects.toThrow(
      'no environment to return to',
    );
  });

  test('keeps its end through a PUT of what a GET gave', async () => {
    const { client } = await overridden();
    const read = await client.nodes.get('a.net');
    expect(await client.nodes.put('a.net', read)).toEqual(read);
    const { role, environment } = read;
    expect(await client.nodes.put('a.net', { role, environment })).toMatchObject({
      override_until: read.override_until,
    });
  });

  test('is not brought back by a PUT of what an earlier GET gave', async () => {
    const { client } = await overridden();
    const read = await client.nodes.get('a.net');
    await client.endOverride('a.net');
    expect(await client.nodes.put('a.net', read)).toEqual({ ...A, stack: 'default' });
  });

  test('keeps the environment that it returns to from being deleted, also in psql', async () => {
    const encapi = await overridden();
    await expect(encapi.client.statuses.delete('production')).rejects.toThrow(/409.*a.net/);
    await expect(encapi.sql("delete from statuses where name = 'production'")).rejects.toThrow(
      'timed_override_has_a_way_back',
    );
  });

  test("cannot be altered by a testing token unless it is the token's own", async () => {
    const encapi = await overridden();
    const [host, other] = await Promise.all(
      ['host', 'other'].map(async (name) => (await encapi.client.createToken({ name, scope: 'testing' })).token),
    );
    const path = '/api/v1/nodes/a.net/environment';
    const move = async (token, more) =>
      (await encapi.request('PUT', path, { environment: 'testing', ...more }, { token })).status;
    const leave = async (token) => (await encapi.request('DELETE', `${path}/testing`, undefined, { token })).status;
    const stays = async (attempts, statuses) => {
      const before = await encapi.client.nodes.get('a.net');
      expect(await attempts()).toEqual(statuses);
      expect(await encapi.client.nodes.get('a.net')).toEqual(before);
    };
    await stays(async () => [await move(host), await move(host, { for: '1s' })], [403, 403]);
    await encapi.client.endOverride('a.net');
    await encapi.client.setEnvironment('a.net', { environment: 'testing', for: '4h' });
    await stays(
      async () => [
        await move(host),
        await move(host, { for: '9d' }),
        await move(host, { reason: 'x' }),
        await leave(host),
      ],
      [200, 403, 403, 403],
    );

    await encapi.client.endOverride('a.net');
    await move(host, { for: '1h' });
    await stays(async () => [await move(host), await leave(other)], [200, 403]);
    expect([await move(host, { for: '2h' }), await leave(host)]).toEqual([200, 200]);

    // As on the Go encapi, any testing token ends a plain move to testing.
    await encapi.client.setEnvironment('a.net', { environment: 'testing' });
    expect([await move(host, { for: '1h' }), await leave(host)]).toEqual([403, 200]);
  });
});
