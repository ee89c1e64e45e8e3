import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { ENCAPI_ENC, ROOT } from '../../scripts/project.ts';
import { sample } from '../support/arbitraries.ts';
import { openPage, openSignedIn, textOf } from '../support/browser.ts';
import { gate, hostsFile } from '../support/cutover.ts';
import { cli, inventory, node, nodes, startEncapi, TOKEN } from '../support/encapi.ts';
import { EL9, know, os, runOf } from '../support/facts.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { answerOf, share } from '../support/groups.ts';
import { inSteps, setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { puppetDbHandler, serveHttp } from '../support/stand-ins.ts';

const SEEN = '2026-03-01T12:00:00Z';
const PATIENT = { timeout: 30_000 };
const NODES = [node('el9.net'), node('moved.net'), node('dark.net')];
/** A value that no rule names, so that it can only come from the host. */
const RELEASE = '4711';

async function site() {
  const encapi = await startEncapi();
  await encapi.seed(NODES);
  await know(encapi, ['el9.net'], os('RedHat', 9), SEEN);
  await know(encapi, ['moved.net'], os('RedHat', 8), SEEN);
  await share(encapi, [EL9]);
  await runOf(encapi, 'moved.net', { facts: os('RedHat', RELEASE) });
  await vi.waitUntil(async () => (await encapi.client.explain('moved.net')).facts.changes.length > 0, PATIENT);
  return encapi;
}

describeWith(['postgres', 'chromium'], 'the hosts that a rule on facts reaches', () => {
  const shared = setUpOnce(async () => ({ encapi: await site() }));

  test('are the members of its group, beside those that are not known', async () => {
    expect(await shared.encapi.client.groupMembers('el9')).toEqual({
      nodes: ['el9.net', 'moved.net'],
      admitted: [],
      unknown: ['dark.net'],
      facts_seen_at: SEEN,
    });
    expect((await shared.encapi.cli('group', 'list')).stdout).toContain('2 (1 not known)');
  });

  test('are found by the class that it gives', async () => {
    const found = await shared.encapi.client.nodes.list({ class: 'profiles::dnf' });
    expect(found.map(({ certname }) => certname)).toEqual(['el9.net', 'moved.net']);
  });

  test('are in the audit views', async () => {
    const { sql } = shared.encapi;
    expect(
      await sql(
        'select certname, classes, undecided_groups, failure is not null as fails from audit.classification order by 1',
      ),
    ).toEqual([
      { certname: 'dark.net', classes: ['roles::web'], undecided_groups: ['el9'], fails: true },
      { certname: 'el9.net', classes: ['roles::web', 'profiles::dnf'], undecided_groups: [], fails: false },
      { certname: 'moved.net', classes: ['roles::web', 'profiles::dnf'], undecided_groups: [], fails: false },
    ]);
    expect(
      await sql(`select certname, facts_seen_at = '${SEEN}' as is_old from audit.group_members order by 1`),
    ).toEqual([
      { certname: 'el9.net', is_old: true },
      { certname: 'moved.net', is_old: false },
    ]);
    expect(await sql('select certname, groups_joined, before, after from audit.fact_changes')).toEqual([
      {
        certname: 'moved.net',
        groups_joined: ['el9'],
        before: { 'facts.os.release.major': '8' },
        after: { 'facts.os.release.major': RELEASE },
      },
    ]);
  });

  test('are not claimed for the past', async () => {
    expect(
      await shared.encapi.sql('select distinct classes, undecided_groups from audit.classification_at(now())'),
    ).toEqual([{ classes: ['roles::web'], undecided_groups: ['el9'] }]);
  });

  test('are explained by their facts', async () => {
    const { stdout } = await shared.encapi.cli('explain', 'moved.net');
    expect(stdout).toContain(`facts.os.release.major is "${RELEASE}", which fits`);
    expect(stdout).toContain(`facts.os.release.major: "8" -> "${RELEASE}"`);
    expect((await shared.encapi.cli('explain', 'dark.net')).stdout).toContain(
      'A lookup without facts fails: group el9 reads',
    );
  });

  test('show on their pages which fact changed their groups', async () => {
    const page = await openSignedIn(shared.encapi.url, TOKEN);
    expect(await textOf(page, '/ui/nodes/moved.net')).toContain(
      `joined el9 facts.os.release.major: "8" -> "${RELEASE}"`,
    );
    expect(await textOf(page, '/ui/nodes/dark.net')).toContain('A lookup of this host just now got 409');
    expect(await textOf(page, '/ui/groups/el9')).toMatch(
      /The oldest are from 2026-03-01.*Hosts whose facts are not known 1 .* dark\.net/,
    );
  });

  test('show no fact to a caller without a token', async () => {
    const { encapi } = shared;
    const page = await openPage(encapi.url);
    const texts = [
      await textOf(page, '/ui/nodes/moved.net'),
      (await encapi.get('/api/v1/nodes/moved.net/explain')).text,
    ];
    for (const text of texts)
      expect([text.includes('facts.os.release.major'), text.includes(RELEASE)]).toEqual([true, false]);
    expect((await encapi.get('/api/v1/facts')).status).toBe(401);
  });
});

describeWith(['postgres'], 'the members of a class that a rule on facts gives', () => {
  const step = inSteps(async () => ({ encapi: await site() }));
  const members = (encapi) => encapi.get('/api/v1/roles/profiles::dnf/members');

  step('are refused while a node is not known', async ({ encapi }) => {
    expect((await members(encapi)).json.error).toContain('may give it to 1 node (dark.net) whose facts are not known');
  });

  step('are listed once all are, with the age of their facts', async ({ encapi }) => {
    await runOf(encapi, 'dark.net', { facts: os('Debian', 12) });
    const { json, headers } = await members(encapi);
    expect([json.members, headers.get('encapi-facts-seen')]).toEqual([['el9.net', 'moved.net'], SEEN]);
  });

  step('follow a change of facts', async ({ encapi }) => {
    await runOf(encapi, 'el9.net', { facts: os('Debian', 12) });
    expect((await members(encapi)).json.members).toEqual(['moved.net']);
  });
});

describeWith(['postgres'], 'the gate, under a rule on facts,', () => {
  const step = inSteps(async () => ({ encapi: await site(), file: scratchFile('i.json', inventory(NODES)) }));

  step('proves no host whose facts are not known', async ({ encapi, file }) => {
    const { open, not_proved, differences, notes } = JSON.parse(
      (await encapi.cli('gate', '--inventory', file, '--json')).stdout,
    );
    expect([open, differences]).toEqual([false, []]);
    expect(JSON.stringify(not_proved)).toMatch(/a rule reads facts of it that encapi does not know.*dark\.net/);
    expect(notes.join()).toContain(
      `the last known facts of 2 hosts, the oldest from ${SEEN}; those of 1 host are not known`,
    );
  });

  step('opens once all are', async ({ encapi, file }) => {
    await know(encapi, ['dark.net'], os('Debian', 12));
    expect((await gate(encapi, '--inventory', file)).verdict).toContain('GATE OPEN');
  });

  step('closes for a host of which PuppetDB has other facts', async ({ encapi, file }) => {
    const facts = { os: { family: 'Debian', release: { major: '12' } } };
    const url = await serveHttp(puppetDbHandler(['dark.net', 'el9.net'].map((certname) => ({ certname, facts }))));
    const { not_proved } = JSON.parse(
      (await encapi.cli('gate', '--inventory', file, '--puppetdb-url', url, '--json')).stdout,
    );
    expect(JSON.stringify(not_proved)).toMatch(/its last known facts differ.*el9\.net/);
    expect(JSON.stringify(not_proved)).not.toContain('dark.net');
  });

  step('closes if encapi-enc would fail for a new host that is classified today', async ({ encapi }) => {
    const admit = { role: 'roles::web', environment: 'production' };
    await share(encapi, [EL9, { name: 'all', match: { certname: '*' }, admit }]);
    const old = scratchFile('enc', '#!/bin/sh\necho "classes: [roles::web]"\n');
    const flags = ['--old-enc', old, '--new-enc', ENCAPI_ENC, '--hosts', hostsFile(['dark.net'])];
    expect((await gate(encapi, ...flags)).differences).toContain(
      'any-unknown-host.invalid: an unknown host is classified today, and will fail',
    );
    expect(JSON.stringify(await encapi.client.facts())).not.toContain('invalid');
  });

  step('closes without a token', async ({ encapi, file }) => {
    const { code, stdout } = await cli(['gate', '--inventory', file], { env: { ENCAPI_URL: encapi.url } });
    expect([code, stdout]).toEqual([1, expect.stringContaining('set ENCAPI_TOKEN')]);
  });
});

describeWith(['postgres'], 'encapi facts import', () => {
  const PATHS = ['--path', 'facts.disks.-1', '--path', 'facts."a.b"', '--path', 'trusted.extensions.pp_role'];
  const FACTS = {
    disks: ['sda', 'sdb'],
    'a.b': { secret: 'x' },
    other: 1,
    trusted: { extensions: { pp_role: 'web' } },
  };

  test('takes just the paths from PuppetDB, with its trusted data', async () => {
    const encapi = await startEncapi();
    const url = await serveHttp(puppetDbHandler([{ certname: 'a.net', facts: FACTS }]));
    expect((await encapi.cli('facts', 'import', '--puppetdb-url', url, ...PATHS)).code).toBe(0);
    expect(await encapi.client.facts()).toMatchObject([{ certname: 'a.net' }]);
    expect((await encapi.client.facts())[0].values).toEqual({
      'facts.disks.-1': 'sdb',
      'facts."a.b"': {},
      'trusted.extensions.pp_role': 'web',
    });
  });

  describe('from a folder', () => {
    const shared = setUpOnce(async () => {
      const encapi = await startEncapi();
      const folder = scratch({
        'a.net.json': { name: 'a.net', values: FACTS, timestamp: '2026-03-01T13:00:00.000000000+01:00' },
        'b.net.yaml':
          '--- !ruby/object:Puppet::Node::Facts\nname: b.net\nvalues: {disks: [vda]}\ntimestamp: 2026-03-01 13:00:00.000000000 +01:00\n',
        'c.net.json': { disks: [] },
        'broken.net.json': '{"values":',
      });
      const result = await encapi.cli('facts', 'import', '--facts', folder, ...PATHS);
      return { result, stored: await encapi.client.facts() };
    });

    test('believes no fact named trusted', () => {
      expect(JSON.stringify(shared.stored)).not.toContain('trusted');
      expect(shared.result.stdout).toContain('No trusted data was imported for 3 hosts');
    });

    test('keeps the time of the facts, and makes none up', () => {
      expect(shared.stored.map(({ seen_at }) => seen_at)).toEqual([SEEN, SEEN, '1970-01-01T00:00:00Z']);
    });

    test('fails for a file that it cannot read, and imports the others', () => {
      expect([shared.result.code, shared.result.stdout]).toEqual([1, expect.stringContaining('Left out broken.net')]);
    });
  });

  test('does not replace what a later run has sent', async () => {
    const encapi = await site();
    await know(encapi, ['moved.net'], os('Debian', 12), SEEN);
    expect((await answerOf(encapi, 'moved.net')).classes).toContain('profiles::dnf');
  });

  test.each([
    ['no timestamp', (values) => values],
    ['a timestamp of tomorrow', (values) => ({ values, timestamp: new Date(Date.now() + 86_400_000).toISOString() })],
  ])('of a file with %s replaces only what came from such a file', async (_, document) => {
    const encapi = await site();
    for (const [family, major] of [
      ['RedHat', '9'],
      ['Debian', '12'],
    ]) {
      const file = document({ os: { family, release: { major } } });
      await encapi.cli('facts', 'import', '--facts', scratch({ 'moved.net.json': file, 'dark.net.json': file }));
    }
    expect((await answerOf(encapi, 'moved.net')).classes).toContain('profiles::dnf');
    expect((await answerOf(encapi, 'dark.net')).classes).toEqual(['roles::web']);
  });

  test('lets the rules of the example estate be applied without a failing host', async () => {
    const encapi = await startEncapi();
    await encapi.seedExample();
    const [rules, facts] = ['rules-on-facts.yaml', 'facts.json'].map((name) => join(ROOT, 'examples', name));
    await encapi.cli('facts', 'import', '--facts', facts, '--inventory', rules);
    const { hosts } = JSON.parse((await encapi.cli('apply', rules, '--json')).stdout);
    expect([hosts.changed, hosts.failing]).toEqual([5, undefined]);
  });
});

describeWith(['postgres'], 'the audit views under generated rules', () => {
  const { match } = fc.letrec((tie) => ({
    match: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(
        { facts: { x: 1 } },
        { facts: { y: { at_least: 1 } } },
        { trusted: { certname: { regex: '[0-4]\\.' } } },
        { certname: 'web1*' },
        { params: { odd: true } },
      ),
      tie('match').map((not) => ({ not })),
      fc.tuple(tie('match'), tie('match')).map((any) => ({ any })),
      fc.tuple(tie('match'), tie('match')).map(([a, b]) => ({ ...a, ...b })),
    ),
  }));

  test('agree with lookups after each apply, and after an edit in psql', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(18).map((its, index) => ({ ...its, params: { odd: index % 2 === 1 } })));
    const certnames = await encapi.certnames();
    for (const [index, certname] of certnames.entries())
      await know(encapi, [certname], {
        ...(index % 3 > 0 && { x: index % 3 }),
        ...(index % 4 > 0 && { y: (index % 4) - 1 }),
      });
    const audited = async () =>
      (await encapi.sql('select classes, failure from audit.classification order by certname collate "C"')).map(
        ({ classes, failure }) => (failure ? 409 : classes),
      );
    const served = () =>
      Promise.all(
        certnames.toSorted().map((name) => answerOf(encapi, name).then((answer) => answer.classes ?? answer)),
      );
    const all = [];
    for (const matches of sample(fc.array(match, { minLength: 2, maxLength: 4 }), 12)) {
      const groups = matches.map((its, index) => ({ name: `g${index}`, match: its, classes: { [`c${index}`]: {} } }));
      await share(encapi, groups, { allow_mass_change: true });
      all.push(...(await served()));
      expect(await audited(), JSON.stringify(matches)).toEqual(all.slice(-certnames.length));
    }
    expect([
      all.filter((answer) => answer === 409).length > 10,
      all.filter(({ length }) => length > 1).length > 50,
    ]).toEqual([true, true]);
    await encapi.sql(`delete from encapi_internal.groups; insert into encapi_internal.groups (name, match, classes)
      values ('edited', '{"facts": {"x": 2}}', '{"edited": {}}')`);
    await expect.poll(async () => (await audited()).flat().includes('edited'), PATIENT).toBe(true);
    expect(await audited()).toEqual(await served());
  });
});
