import { expect, test } from 'vitest';
import { createDatabase, dump, psql } from '../support/database.ts';
import { node, nodes, startEncapi, TOKEN } from '../support/encapi.ts';
import { share } from '../support/groups.ts';
import { describeWith } from '../support/programs.ts';
import { restoreOver } from '../support/restores.ts';

const OPEN_GATE = {
  open: true,
  verdict: 'open',
  hosts: 3,
  failing_hosts: 0,
  sources: [],
  problems: [],
  differences: [],
  broken_today: [],
  waived: [],
  notes: [],
};

async function pageText({ url }, path) {
  return (await fetch(url + path, { headers: { token: TOKEN } })).text();
}

async function linkedNodes(encapi, path) {
  return (await pageText(encapi, path)).match(/(?<=href="\/ui\/nodes\/)[^"]+/g);
}

async function storeOpenGate(encapi) {
  const [head] = await encapi.sql('select max(revision)::integer as revision from encapi_internal.changesets');
  return encapi.client.storeGateResult({ ...OPEN_GATE, ...head });
}

describeWith(['postgres'], 'as the history grows', () => {
  test("a host's history has every step, also where its parts meet", async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { params: { own: 0, first: true } })]);
    await share(encapi, [{ name: 'g', match: { certname: 'a.net' }, params: { shared: 0 } }]);
    await encapi.sql(`update roles set default_params = '{"usual": 0}'`);
    const expected = [];
    for (let round = 1; round <= 70; round++) {
      await encapi.sql(`update nodes set params = params || '{"own": ${round}}'`);
      await encapi.sql(`update encapi_internal.groups set params = '{"shared": ${round}}'`);
      await encapi.sql(`update roles set default_params = '{"usual": ${round}}'`);
      for (const name of ['own', 'shared', 'usual'])
        expected.unshift([{ field: `params.${name}`, before: round - 1, after: round }]);
    }
    const { json } = await encapi.get('/api/v1/history?host=a.net&limit=500', { token: TOKEN });
    expect(json.slice(0, -3).map(({ fields }) => fields)).toEqual(expected);
    expect(await pageText(encapi, '/ui/nodes/a.net')).toContain('1 to 10 of at least');
    expect(await pageText(encapi, '/ui/nodes/a.net?page=99')).toContain('211 to 213 of 213');
    const { values } = await encapi.client.explain('a.net');
    expect(values.find(({ field }) => field === 'params.first').set_by.changeset).toBe(json.at(-1).changeset);
  });

  test('the edits and the changes since a gate follow each change that comes between two looks', async () => {
    const encapi = await startEncapi();
    const declared = ['a', 'b', 'c'].map((name) => node(`${name}.net`, { params: { x: 0 } }));
    await encapi.seed(declared);
    const { id } = await storeOpenGate(encapi);
    const listed = async (path) => [...new Set((await pageText(encapi, path)).match(/\b[a-d](?=\.net)/g))].join('');
    const set = (name, x) => encapi.sql(`update nodes set params = '{"x": ${x}}' where certname = '${name}.net'`);
    const adopting = [{ ...declared[0], params: { x: 3 } }, ...declared.slice(1)];
    for (const [change, edits, sinceGate] of [
      [() => set('a', 0), '', ''],
      [() => set('a', 1), 'a', 'a'],
      [() => set('b', 1), 'ab', 'ab'],
      [() => set('a', 2), 'ab', 'ab'],
      [() => set('a', 0), 'b', 'b'],
      [() => set('a', 3), 'ab', 'ab'],
      [() => set('b', 0), 'a', 'a'],
      [() => encapi.seed(adopting), '', 'a'],
      [() => set('a', 0), 'a', ''],
      [() => encapi.sql(`delete from nodes where certname = 'c.net'`), 'ac', 'c'],
      [() => encapi.seed(declared), '', ''],
    ]) {
      await change();
      expect([await listed('/ui/edits'), await listed(`/ui/gates/${id}/changes`)], String(change)).toEqual([
        edits,
        sinceGate,
      ]);
    }
  });

  test("a host's history has each group for as long as it was a member, by whichever side changed", async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { params: { own: 0, rack: 'r0' } })]);
    const racks = ['r0', 'r1', 'r2'];
    await share(
      encapi,
      racks.map((rack) => ({ name: rack, match: { params: { rack } }, params: { pdu: `${rack}-0` } })),
    );
    const served = async () =>
      (await encapi.client.explain('a.net')).values.find(({ field }) => field === 'params.pdu')?.value;
    const expected = [];
    const change = async (statement) => {
      const before = await served();
      await encapi.sql(statement);
      const after = await served();
      if (before !== after) expected.unshift({ field: 'params.pdu', before, after });
    };
    for (let round = 1; round <= 40; round++) {
      const rack = racks[Math.floor(round / 15)];
      await change(`update nodes set params = '{"own": ${round}, "rack": "${rack}"}'`);
      await change(`update encapi_internal.groups set params = jsonb_build_object('pdu', name || '-${round}')`);
      if (round === 35) await change(`update encapi_internal.groups set match = '{"certname": "b.net"}'`);
      if (round === 37)
        await change(`update encapi_internal.groups set match = '{"certname": "a.*"}' where name = 'r0'`);
    }
    const { json } = await encapi.get('/api/v1/history?host=a.net&limit=500', { token: TOKEN });
    const found = json.flatMap(({ fields }) => fields).filter(({ field }) => field === 'params.pdu');
    expect(expected).toHaveLength(42);
    expect(found.slice(0, -1)).toEqual(expected);
  });

  test('a mass edit is counted in part, and its pages still have each record that differs', async () => {
    const encapi = await startEncapi();
    const declared = nodes(5000);
    await encapi.seed(declared);
    await encapi.client.apply('other', { nodes: [node('zz.net')] });
    const { id } = await storeOpenGate(encapi);
    const edited = [...declared.map(({ certname }) => certname).sort(), 'zz.net'];
    const lists = ['/ui/edits', `/ui/gates/${id}/changes`];
    const listed = (path) => linkedNodes(encapi, path);

    await encapi.sql(`update nodes set params = '{"x": 1}'`);
    expect(await pageText(encapi, '/ui')).toContain('1,000+ records were edited past their stacks');
    for (const path of lists) {
      expect(await pageText(encapi, path)).toContain('1 to 50 of at least 2,000');
      expect(await listed(`${path}?page=45`)).toEqual(edited.slice(2200, 2250));
    }

    // Those that stay edited have not been checked so far.
    await encapi.sql(`update nodes set params = '{}' where certname < '${edited.at(-3)}'`);
    for (const path of lists) expect(await listed(path)).toEqual(edited.slice(-3));

    await encapi.sql(`update nodes set params = '{"x": 2}'`);
    expect(await listed('/ui/edits?stack=other')).toEqual(['zz.net']);
    for (const path of lists) expect(await pageText(encapi, `${path}?page=999`)).toContain('5,001 to 5,001 of 5,001');
  });

  test('deleted nodes and changesets are counted in part, and paged to their end', async () => {
    const encapi = await startEncapi();
    await encapi.seed([...nodes(1200), node('a-web7.net'), node('web7.net')]);
    await encapi.sql('delete from nodes');
    await encapi.sql(
      `insert into encapi_internal.changesets (actor, via) select 'a', 'token' from generate_series(1, 1200)`,
    );
    const listed = (path) => linkedNodes(encapi, path);

    for (const path of ['/ui/deleted/node', '/ui/changesets']) {
      expect(await pageText(encapi, path)).toContain('1 to 50 of at least 1,050');
      expect(await pageText(encapi, `${path}?page=999`)).toContain('1,201 to 1,202 of 1,202');
    }
    expect(await pageText(encapi, '/ui/nodes?name=web')).toContain('Show all 1,000+');
    const pages = [];
    for (let page = 1; page <= 25; page++) pages.push(...(await listed(`/ui/deleted/node?name=web&page=${page}`)));
    expect(new Set(pages).size).toBe(1202);
    expect((await listed('/ui/deleted/node?name=web7')).slice(0, 3)).toEqual([
      'web7.example.net',
      'web7.net',
      'a-web7.net',
    ]);
  });

  test('a node that was moved to another stack stays an edit when that stack deletes it', async () => {
    const encapi = await startEncapi();
    const [x, y] = [[node('x1.net'), node('x2.net')], [node('y1.net')]];
    await encapi.seed(x, {}, 'x');
    await encapi.seed(y, {}, 'y');
    await encapi.sql(`update nodes set stack = 'y' where certname = 'x2.net'`);
    await encapi.seed(y, {}, 'y');
    expect(await pageText(encapi, '/ui/edits?stack=x')).toContain('x2.net');

    // Neither is an edit: what an apply brings back, nor the last node that one deletes.
    await encapi.seed(x, {}, 'x');
    await encapi.sql(`update nodes set params = '{"a": 1}' where certname = 'y1.net'`);
    await encapi.seed([], { allow_mass_change: true }, 'y');
    expect(await pageText(encapi, '/ui/edits')).not.toMatch(/[xy]\d\.net/);
  });

  test('the edits are found anew after a restore that gives a revision other changes', async () => {
    const declared = ['a', 'b'].map((name) => node(`${name}.net`));
    const encapi = await startEncapi();
    await encapi.seed(declared);
    const backup = await createDatabase('template0');
    await psql(backup, await dump(encapi.databaseUrl));
    await psql(backup, `update nodes set params = '{"x": 1}' where certname = 'b.net'`);
    await encapi.sql("update roles set description = 'x' where stack is null");
    await encapi.client.createToken({ name: 'ci', scope: 'read' });
    expect(await pageText(encapi, '/ui/edits')).not.toContain('b.net');
    await restoreOver(encapi.databaseUrl, backup, 'psql');
    await expect.poll(() => pageText(encapi, '/ui/edits')).toContain('b.net');
  });
});
