import { expect, test } from 'vitest';
import { createDatabase, dump, psql } from '../support/database.ts';
import { node, startEncapi, TOKEN } from '../support/encapi.ts';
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
    const [head] = await encapi.sql('select max(revision)::integer as revision from encapi_internal.changesets');
    const { id } = await encapi.client.storeGateResult({ ...OPEN_GATE, ...head });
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
