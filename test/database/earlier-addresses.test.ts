import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readChecksummed, writeChecksummed } from '../../api/replica/checksummed-file.ts';
import { NODE_COLUMNS } from '../../api/store/rows.ts';
import { alterDatabase } from '../support/database.ts';
import { inventory, node, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { SYDNEY, share } from '../support/groups.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { version7Database } from '../support/old-databases.ts';
import { describeWith } from '../support/programs.ts';
import { loadInRuby } from '../support/puppet.ts';

// Before schema 8, a text had an address only if all of it was one.

const at = (certname, address) => node(certname, { params: { address } });
const STORED = [
  at('mask.net', '198.18.30.7/255.255.255.0'),
  at('other.net', '10.0.0.1, 10.0.0.2'),
  at('plain.net', '198.18.30.8'),
];
const REGIONS = { 'mask.net': null, 'other.net': null, 'plain.net': 'syd1' };
const TEN = { name: 'ten', match: { params: { address: { in_subnet: '10.0.0.0/8' } } }, params: { region: 'ten1' } };

const STORING = `insert into roles (name) values ('roles::web');
  insert into encapi_internal.groups (name, match, params, stack)
    values ('sydney', '${JSON.stringify(SYDNEY.match)}', '${JSON.stringify(SYDNEY.params)}', 'site');
  insert into nodes (certname, role, environment, params, stack)
    select certname, role, environment, params, 'default' from jsonb_populate_recordset(null::nodes, '${JSON.stringify(STORED)}')`;
/** The number of the changeset that follows `STORING`. */
const NEXT_CHANGESET = 3;

async function upgraded(...transactions) {
  return startEncapi({ DATABASE_URL: await version7Database(STORING, ...transactions) });
}

async function servedRegions(encapi) {
  const answers = await Promise.all(STORED.map(({ certname }) => encapi.lookUp(certname)));
  const documents = await loadInRuby(answers.map(({ text }) => text));
  return Object.fromEntries(
    STORED.map(({ certname }, index) => [certname, documents[index].parameters.region ?? null]),
  );
}

async function regionsIn(encapi, source) {
  const rows = await encapi.sql(`select certname, parameters ->> 'region' as region from ${source}`);
  return Object.fromEntries(rows.map(({ certname, region }) => [certname, region]));
}

describeWith(['postgres', 'ruby'], 'addresses from before schema 8', () => {
  describe('after the migration', () => {
    const encapi = setUpOnce(() => upgraded());

    test('give the answers that they gave', async () => {
      expect(await servedRegions(encapi)).toEqual(REGIONS);
    });

    test('mark only a node whose groups would change', async () => {
      expect(await encapi.sql('select certname from nodes where strict_addresses')).toEqual([{ certname: 'mask.net' }]);
    });

    test('are exported so that an apply changes nothing', async () => {
      const exported = scratchFile('export.yaml', (await encapi.cli('export', '--stack', 'default')).stdout);
      expect((await encapi.cli('apply', exported, '--dry-run')).stdout).toContain('no changes');
    });

    test('refuse a new group that the marked node would miss', async () => {
      await expect(share(encapi, [{ ...SYDNEY, name: 'again' }])).rejects.toThrow(/mask\.net.*again.*apply its stack/);
    });

    test('show in the next plan which group the node joins', async () => {
      const { stdout } = await encapi.cli('apply', scratchFile('inventory.json', inventory(STORED)), '--dry-run');
      expect(stdout).toMatch(
        /mask\.net.*joins group sydney.*\n +- strict_addresses: true\n +\+ params\.region: syd1\n/,
      );
    });
  });

  describe('of an unmarked node, under a group that comes later,', () => {
    const LATER = { ...REGIONS, 'other.net': 'ten1' };
    async function withLaterGroup() {
      const encapi = await upgraded(`update nodes set params = params || '{"rack": "b2"}'`);
      await share(encapi, [TEN]);
      return encapi;
    }
    const encapi = setUpOnce(withLaterGroup);

    test('are read in full', async () => {
      expect(await servedRegions(encapi)).toEqual(LATER);
    });

    test.each(['audit.classification', 'audit.classification_at(now())'])('show in %s as served', async (source) => {
      expect(await regionsIn(encapi, source)).toEqual(LATER);
    });

    test('show in audit.group_members as served', async () => {
      expect(await encapi.sql('select group_name, certname from audit.group_members order by 1')).toEqual([
        { group_name: 'sydney', certname: 'plain.net' },
        { group_name: 'ten', certname: 'other.net' },
      ]);
    });

    test('stay as they are read when an earlier edit is reverted', async () => {
      const reverting = await withLaterGroup();
      await reverting.client.revert(NEXT_CHANGESET);
      expect(await servedRegions(reverting)).toEqual(LATER);
    });

    test("show in the console's history as served", async () => {
      const pages = await Promise.all(
        ['other.net', 'mask.net'].map((name) => encapi.request('GET', `/ui/nodes/${name}`)),
      );
      const history = pages.map(({ text }) => text.slice(text.indexOf('id="history"')));
      expect([history[0].includes('ten1'), history[1].includes('syd1')]).toEqual([true, false]);
    });
  });

  test('show for a moment before the upgrade what was served then', async () => {
    const encapi = await upgraded('delete from encapi_internal.groups');
    const moment = `(select max(at) from audit.changes where changeset < ${NEXT_CHANGESET})`;
    expect(await regionsIn(encapi, `audit.classification_at(${moment})`)).toEqual(REGIONS);
  });

  test('come back as they were when their deletion is reverted', async () => {
    const encapi = await upgraded('delete from nodes; delete from encapi_internal.groups');
    await encapi.client.revert(NEXT_CHANGESET);
    expect(await servedRegions(encapi)).toEqual(REGIONS);
  });

  test('are read in full after a PUT that leaves the mark out', async () => {
    const encapi = await upgraded();
    const { certname, ...body } = STORED[0];
    await encapi.client.nodes.put(certname, body);
    expect((await servedRegions(encapi))[certname]).toBe('syd1');
  });

  test('give the answers that they gave from a snapshot of the earlier release', async () => {
    const env = { DATABASE_URL: await version7Database(STORING), ENCAPI_SNAPSHOT_DIR: scratch() };
    const first = await startEncapi(env);
    await first.lookUp('absent.net');
    await first.stop();
    const file = join(env.ENCAPI_SNAPSHOT_DIR, 'estate.snapshot');
    const [header, ...lines] = await readChecksummed(file);
    const earlierColumns = (values) => JSON.parse(values).slice(0, NODE_COLUMNS.indexOf('send_class_params'));
    for (const [kind, row] of lines) if (kind === 'node') row.values = JSON.stringify(earlierColumns(row.values));
    await writeChecksummed(file, [{ ...header, version: 3 }, ...lines], true);
    await alterDatabase(env.DATABASE_URL, 'allow_connections false');
    expect(await servedRegions(await startEncapi(env))).toEqual(REGIONS);
  });
});
