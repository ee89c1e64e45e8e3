import { describe, expect, test } from 'vitest';
import { inventory, node, nodes, startEncapi } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { everyNode, share } from '../support/groups.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { version4Database, version7Database } from '../support/old-databases.ts';
import { describeWith } from '../support/programs.ts';
import { loadInRuby } from '../support/puppet.ts';

// Before schema 8, a node's own class parameters were sent only if it was verbatim, or if a role or group gave that class some.

const GROUP = { match: { certname: '*.syd.net' }, classes: { ntp: { server: 'shared', iburst: true } } };
const NTP = { ntp: { server: 'own' } };
const SSH = { ssh: { port: 2222 } };
const STORED = [
  node('unsent.net', { classes: NTP }),
  node('verbatim.net', { classes: NTP, verbatim: true }),
  node('plain.net', { classes: { ntp: {} } }),
  node('sent.syd.net', { classes: NTP }),
  node('mixed.syd.net', { classes: { ...NTP, ...SSH } }),
  node('of-role.net', { role: 'roles::db', classes: { ...NTP, ...SSH } }),
];
const MERGED = { iburst: true, server: 'own' };
const SERVED = {
  'mixed.syd.net': { 'roles::web': {}, ntp: MERGED, ssh: {} },
  'of-role.net': { 'roles::db': {}, ntp: {}, ssh: { port: 2222, root: false } },
  'plain.net': ['roles::web', 'ntp'],
  'sent.syd.net': { 'roles::web': {}, ntp: MERGED },
  'unsent.net': ['roles::web', 'ntp'],
  'verbatim.net': { 'roles::web': {}, ...NTP },
};
const MARKS = { 'mixed.syd.net': ['ntp'], 'of-role.net': ['ssh'], 'unsent.net': false };

const ROLES = `insert into roles (name, classes) values ('roles::web', '{}'), ('roles::db', '{"ssh": {"root": false}}');`;

function storing(listed) {
  return `insert into encapi_internal.groups (name, match, classes, stack)
      values ('syd', '${JSON.stringify(GROUP.match)}', '${JSON.stringify(GROUP.classes)}', 'default');
    insert into nodes (certname, role, environment, classes, verbatim, stack)
      select certname, role, environment, coalesce(classes, '{}'), coalesce(verbatim, false), 'default'
      from jsonb_populate_recordset(null::nodes, '${JSON.stringify(listed)}')`;
}

async function upgraded(...transactions) {
  return startEncapi({ DATABASE_URL: await version7Database(ROLES, ...transactions) });
}

async function servedClasses(encapi) {
  const certnames = Object.keys(SERVED);
  const documents = await loadInRuby(
    await Promise.all(certnames.map(async (name) => (await encapi.lookUp(name)).text)),
  );
  return Object.fromEntries(certnames.map((name, index) => [name, documents[index].classes]));
}

async function marksIn(encapi, source) {
  const rows = await encapi.sql(`select certname, send_class_params from ${source} where send_class_params <> 'true'`);
  return Object.fromEntries(rows.map((row) => [row.certname, row.send_class_params]));
}

describeWith(['postgres', 'ruby'], 'nodes from before schema 8', () => {
  describe('after the migration', () => {
    const encapi = setUpOnce(() => upgraded(storing(STORED)));

    test('get the class parameters that they got', async () => {
      expect(await servedClasses(encapi)).toEqual(SERVED);
    });

    test.each(['audit.classification', 'audit.classification_at(now())'])(
      'show in %s what they keep back',
      async (source) => {
        expect(await marksIn(encapi, source)).toEqual(MARKS);
      },
    );

    test('are exported so that an apply changes nothing', async () => {
      const exported = scratchFile(
        'export.yaml',
        (await encapi.cli('export')).stdout.replace(/^roles:.*?(?=^groups)/ms, ''),
      );
      expect((await encapi.cli('apply', exported, '--dry-run')).stdout).toContain('no changes');
    });

    test('show in the next plan what they will be sent', async () => {
      const file = scratchFile('inventory.json', inventory(STORED, { groups: { syd: GROUP } }));
      const { stdout } = await encapi.cli('apply', file, '--dry-run');
      expect(stdout).toContain('~ node unsent.net\n    - send_class_params: false\n    + classes.ntp.server: own\n');
      expect(stdout).toContain('3 to change, 0 to delete, 3 unchanged');
    });
  });

  describe('of which many would be sent class parameters', () => {
    const listed = [...nodes(12, { classes: NTP }), node('plain.net')];
    const encapi = setUpOnce(() => upgraded(storing(listed)));
    const applied = (sections) =>
      encapi.cli('apply', scratchFile('inventory.json', inventory(listed, { groups: { syd: GROUP }, ...sections })));

    test('are held by the brake', async () => {
      expect((await applied()).stderr).toMatch(/reclassify 12 hosts .*: 12 of the 13/);
    });

    test('stay as they are with send_class_params: false in the defaults', async () => {
      expect((await applied({ defaults: { send_class_params: false } })).stdout).toContain('no changes');
    });
  });

  test('come back as they were when their deletion is reverted', async () => {
    const encapi = await upgraded(storing(STORED), 'delete from nodes; delete from encapi_internal.groups');
    await encapi.client.revert(4);
    expect(await servedClasses(encapi)).toEqual(SERVED);
  });

  test('show on the page of a deleted node what it last got', async () => {
    const encapi = await upgraded(storing(STORED), 'delete from nodes');
    expect((await encapi.request('GET', '/ui/nodes/unsent.net')).text).toContain('classes:\n  - roles::web\n  - ntp\n');
  });

  test('keep their mark in the history when a later group gives their class parameters', async () => {
    const encapi = await upgraded(storing(STORED), `update nodes set params = '{"rack": "b2"}'`);
    await share(encapi, [everyNode('later', { priority: 1, classes: { ntp: { a: 1 }, ssh: { a: 1 } } })]);
    expect(await marksIn(encapi, 'audit.classification_at(now())')).toEqual(MARKS);
    await encapi.client.revert(4);
    expect(await marksIn(encapi, 'nodes')).toEqual(MARKS);
  });

  const EDIT = `update nodes set params = '{"rack": "b2"}'`;

  test('keep their mark when an edit is reverted, also after a later override', async () => {
    const encapi = await upgraded(storing(STORED), EDIT);
    await encapi.client.setEnvironment('unsent.net', { environment: 'feature', for: '1h' });
    await encapi.cli('node', 'restore-env', 'unsent.net');
    await encapi.client.revert(4);
    expect(await marksIn(encapi, 'nodes')).toEqual(MARKS);
  });

  test('refuse the revert of an edit once they are sent more', async () => {
    const encapi = await upgraded(storing(STORED), EDIT);
    await encapi.sql("update nodes set send_class_params = 'true'");
    await expect(encapi.client.revert(4)).rejects.toThrow('was changed again');
  });

  test('are marked even if they break a constraint that came after them', async () => {
    const DATABASE_URL = await version4Database(
      `update nodes set classes = '${JSON.stringify(NTP)}', params = '{"deep": ${'['.repeat(300)}${']'.repeat(300)}}'`,
    );
    expect(await marksIn(await startEncapi({ DATABASE_URL }), 'nodes')).toEqual({ 'a.net': false });
  });
});
