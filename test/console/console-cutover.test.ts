import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ENCAPI_ENC, EXAMPLE_INVENTORY } from '../../scripts/project.ts';
import { follow, openPage, textOf } from '../support/browser.ts';
import { encOfDocuments, gate } from '../support/cutover.ts';
import { inventory, node, nodes, startEncapi } from '../support/encapi.ts';
import { scratchFile, writeFiles } from '../support/files.ts';
import { everyNode, share } from '../support/groups.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { cobblerAnswer, deadUrl, serveHttp } from '../support/stand-ins.ts';
import { cutover, everyNodeAsks, HOSTS, pass } from '../support/watched-cutover.ts';

const YES = 'Can the old classifier be switched off? Yes';

describeWith(['postgres', 'chromium'], 'whether the old classifier can be switched off', () => {
  test('a gate counts only if it compared every node with the old classifier', async () => {
    const { encapi, cobbler, page, compare, unmet } = await cutover();
    expect(await textOf(page, '/ui')).toContain(YES);
    const oneNode = scratchFile('inventory.json', inventory([HOSTS[0]]));
    const other = scratchFile('inventory.json', inventory([{ ...HOSTS[0], params: { rack: 'a1' } }]));

    cobbler.answers.set(HOSTS[1].certname, cobblerAnswer('{tree: x}'));
    await compare();
    expect((await gate(encapi, '--inventory', oneNode)).open).toBe(true);
    expect(await unmet()).toEqual([expect.stringMatching(/^The last gate against Cobbler was closed Fix or waive/)]);
    expect(await follow(page, /was closed/)).toMatch(/^Gate run 2 closed/);

    expect(await compare('--exclude', HOSTS[1].certname)).toMatchObject({ open: true, hosts: 2 });
    expect(await unmet()).toEqual([expect.stringMatching(/left out 1 host .*without --exclude/)]);

    cobbler.answers.set(HOSTS[1].certname, cobblerAnswer());
    await gate(encapi, '--cobbler-url', cobbler.url);
    expect(await unmet()).toEqual([expect.stringMatching(/had no list of the hosts that run Puppet .*--puppetdb-url/)]);
    await compare();
    expect(await unmet()).toEqual([]);
    await gate(encapi, '--inventory', other);
    await gate(encapi, '--inventory', oneNode);
    expect(await unmet()).toEqual([expect.stringContaining('was open, but a later gate was closed')]);
  });

  describe('a gate with an old ENC', () => {
    const step = inSteps(async () => {
      const { encapi, page, unmet } = await cutover();
      const old = encOfDocuments(
        Object.fromEntries(
          HOSTS.map(({ certname }) => [certname, cobblerAnswer('{enc_env: production, enc_role: [roles::web]}')]),
        ),
      );
      const compare = async (...flags) => {
        const report = await gate(encapi, '--hosts', old.hosts, ...flags);
        expect(report.open, report.verdict).toBe(true);
        return report.verdict;
      };
      return { encapi, page, unmet, old, compare };
    });

    step('does not count if it compared encapi with itself', async ({ encapi, unmet, old, compare }) => {
      const waivers = scratchFile('waivers.yaml', '- {cause: "*from encapi itself", reason: a trial}');
      const wrapper = scratchFile('enc', `#!/bin/sh\nexec ${ENCAPI_ENC} "$@"\n`);
      for (const flags of [
        ['--old-enc', wrapper],
        ['--old-enc', old.command, '--new-enc', old.command],
      ]) {
        expect((await gate(encapi, '--hosts', old.hosts, ...flags)).notProved).toEqual([
          expect.stringContaining('comes from encapi itself'),
        ]);
        await compare(...flags, '--waivers', waivers);
        expect(await unmet()).toEqual([expect.stringContaining('compared encapi with itself')]);
      }
    });

    step('does not count if it excluded a host, even one that is no node', async ({ unmet, old, compare }) => {
      writeFiles(old.folder, { 'legacy.net': 'classes: [roles::db]' });
      appendFileSync(old.hosts, '\nlegacy.net');
      await compare('--old-enc', old.command, '--exclude', 'legacy*');
      expect(await unmet()).toEqual([expect.stringContaining('left out 1 host')]);
    });

    step('counts with waivers, and the Yes says so', async ({ page, old, compare }) => {
      rmSync(join(old.folder, HOSTS[0].certname));
      const waivers = scratchFile('waivers.yaml', '- {host: "*", reason: broken today}');
      await compare('--old-enc', old.command, '--waivers', waivers);
      expect(await textOf(page, '/ui/cutover')).toContain(
        `${YES}, with waivers 2 hosts pass only by a waiver, and the gate could not prove 1 of them.`,
      );
      expect(await follow(page, /only by a waiver/)).toContain('broken today');
    });
  });

  test('a gate counts only with the resolver that it ran with', async () => {
    const { encapi, cobbler, list, unmet } = await cutover();
    const resolver = await serveHttp((_, response) => response.end('{}'));
    const other = await startEncapi({ DATABASE_URL: encapi.databaseUrl, ENCAPI_DISTRO_API_URL: resolver });
    expect((await other.get('/ui')).text).toContain('is outdated: the resolver');
    await gate(other, '--cobbler-url', cobbler.url, '--hosts', list);
    expect((await other.get('/ui')).text).toContain('<h1>Yes</h1>');
    expect(await unmet()).toEqual([expect.stringContaining('is outdated: the resolver')]);
  });

  test("the gate's made-up host is no unknown host, whichever client asks for it", async () => {
    const { encapi, compare } = await cutover();
    await compare('--new-enc', scratchFile('enc', `#!/bin/sh\nexec curl -sf "${encapi.url}/api/v1/nodes/$1/enc"\n`));
    await encapi.stop();
    expect(await encapi.sql('select from audit.unknown_hosts')).toEqual([]);
  });

  test('a change to a node, role or group outdates the gate, until it is undone', async () => {
    const { encapi, page, unmet } = await cutover({ hosts: nodes(76) });
    const outdated = (count) => [
      expect.stringMatching(new RegExp(`is outdated: ${count} node.* Run the same gate again`)),
    ];
    await encapi.client.createToken({ name: 'ci', scope: 'read' });
    await encapi.sql("update roles set description = 'Web servers'");
    expect(await unmet()).toEqual([]);

    for (const [change, undo, count] of [
      [`update nodes set classes = '{"broken": {}}'`, `update nodes set classes = '{}'`, 76],
      [`update roles set default_params = '{"a": 1}'`, `update roles set default_params = '{}'`, 1],
    ]) {
      await encapi.sql(change);
      expect(await unmet()).toEqual(outdated(count));
      expect(await page.locator('.badge.good').count()).toBe(0);
      expect(await follow(page, /is outdated/)).toContain(`of ${count}`);
      await encapi.sql(undo);
      expect(await unmet()).toEqual([]);
    }
    await share(encapi, [everyNode('all', { params: { a: 1 } })]);
    await encapi.seed([node('new.net')], {}, 'other');
    await encapi.client.nodes.delete('web0.example.net');
    expect((await unmet())[0]).toEqual(outdated(3)[0]);
    expect(await follow(page, /is outdated/)).toMatch(/all group created.*new.net created.*web0.example.net deleted/);
  });

  test('an unknown host holds it up for a day, or until it is seeded', async () => {
    const { encapi, page, unmet } = await cutover();
    await encapi.lookUp('stranger.net');
    await expect.poll(unmet).toEqual([expect.stringMatching(/^1 unknown host asked in the last day, and got 404 Add/)]);
    expect(await follow(page, /1 unknown host/)).toContain('stranger.net');
    await pass(encapi, '25 hours', { stillAsking: true });
    expect(await unmet()).toEqual([]);
  });

  test('a fallback holds it up while it is set on any replica', async () => {
    const { encapi, unmet } = await cutover({ env: ({ url }) => ({ ENCAPI_FALLBACK_URL: url }) });
    expect(await unmet()).toEqual([
      expect.stringMatching(/^The fallback is still set Once .* unset ENCAPI_FALLBACK_URL/),
    ]);

    const other = await startEncapi({ DATABASE_URL: encapi.databaseUrl });
    const overview = async () => (await other.get('/ui')).text;
    await expect.poll(overview).toContain('The fallback is still set on another replica');
    await encapi.stop();
    await pass(other, '1 minute', { stillAsking: true });
    expect(await overview()).toContain('<h1>Yes</h1>');
  });

  test('a host whose fallback failed is recorded, for auditors too', async () => {
    const { encapi, page, unmet } = await cutover();
    const other = await startEncapi({ DATABASE_URL: encapi.databaseUrl, ENCAPI_FALLBACK_URL: await deadUrl() });
    expect((await other.lookUp('unseeded.net')).status).toBe(503);
    await other.client.classify('probed.net').catch(() => {});
    await other.stop();
    await pass(encapi, '1 minute', { stillAsking: true });
    expect(await encapi.sql('select certname, last_failed >= last_asked as failed from audit.fallback_hosts')).toEqual([
      { certname: 'unseeded.net', failed: true },
    ]);
    expect(await unmet()).toEqual([
      expect.stringMatching(/^1 unseeded host needed the fallback in the last day Import/),
      expect.stringMatching(/^The last lookup of 1 host failed/),
    ]);
    expect(await follow(page, /needed the fallback/)).toContain('unseeded.net failed');
  });

  test('a node does not count as asking when a person looks it up', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net'), node('b.net')]);
    const page = await openPage(encapi.url);
    await page.goto('/docs');
    await page.getByText('Classify a node for Puppet').click();
    await page.getByRole('button', { name: 'Try it out' }).click();
    for (const certname of ['a.net', 'typo.net']) {
      await page.getByPlaceholder('certname').fill(certname);
      // The form takes over what was typed only after a pause, so a click before that does nothing or repeats the last.
      await expect
        .poll(
          async () => {
            await page.getByRole('button', { name: 'Execute' }).click();
            return page.locator('.request-url pre').allInnerTexts();
          },
          { interval: 500 },
        )
        .toEqual([`${encapi.url}/api/v1/nodes/${certname}/enc`]);
    }
    expect((await page.goto('/cblr/svc/op/puppet/hostname/typed.net')).status()).toBe(404);
    await encapi.lookUp('b.net');
    await encapi.stop();
    expect(await encapi.sql('select certname from encapi_internal.lookups')).toEqual([{ certname: 'b.net' }]);
  });
});

describeWith(['postgres', 'chromium'], 'what the overview leads with', () => {
  describe('on an empty server', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const page = await openPage(encapi.url);
      await encapi.cli('gate', '--inventory', EXAMPLE_INVENTORY);
      return { encapi, page };
    });

    step('says how to seed it', async ({ page }) => {
      expect(await textOf(page, '/')).toMatch(
        /No: encapi is empty.*ENCAPI_WRITE_TOKEN that the server was started with.*tofu apply.*GATE CLOSED.*9 hosts: not seeded/,
      );
    });

    step('gives an example that works', async ({ encapi, page }) => {
      const example = await page.locator('pre', { hasText: 'nodes:' }).innerText();
      expect((await encapi.cli('apply', scratchFile('inventory.yaml', example))).code).toBe(0);
      expect(await textOf(page, '/ui')).toContain('1 seeded nodes');
    });
  });

  test('health, where there never was a cutover', async () => {
    const encapi = await startEncapi();
    await encapi.seedExample();
    await gate(encapi, '--inventory', EXAMPLE_INVENTORY);
    const page = await openPage(encapi.url);
    expect(await textOf(page, '/ui')).toMatch(
      /^How is the estate\? Needs attention.*9 nodes have not asked in the last two hours/,
    );
    expect(await page.getByRole('img', { name: '3 in production' }).count()).toBe(1);
    await everyNodeAsks(encapi);
    expect(await textOf(page, '/ui')).toMatch(/^How is the estate\? Healthy/);
    expect(await page.locator('main a', { hasText: /^0/ }).count()).toBe(0);
    expect(await follow(page, /Taking over/)).toMatch(/Not yet.*No gate has compared encapi with the old classifier/);

    await gate(encapi, '--hosts', scratchFile('hosts.txt', 'missing.net'));
    await encapi.client.setEnvironment('ns1.main.example.net', { environment: 'testing' });
    expect(await textOf(page, '/ui')).toMatch(/Needs attention.*The last gate was closed/);
    await pass(encapi, '3 hours', { stillAsking: false });
    expect(await textOf(page, '/ui')).toContain('9 nodes have not asked in the last two hours');
  });

  describe('health, after a cutover', () => {
    const step = inSteps(async () => {
      const { encapi, page } = await cutover();
      return { encapi, page };
    });

    step('once the operator says so', async ({ encapi }) => {
      const done = await startEncapi({ DATABASE_URL: encapi.databaseUrl, ENCAPI_CUTOVER_DONE: 'true' });
      expect((await done.get('/ui')).text).toContain('<h1>Healthy</h1>');
    });

    step('once encapi has served alone for a week', async ({ encapi, page }) => {
      await encapi.seed(nodes(3, { params: { rack: 'a1' } }));
      await pass(encapi, '5 days', { stillAsking: true });
      expect(await textOf(page, '/ui')).toContain('switched off? Not yet');
      await pass(encapi, '49 hours', { stillAsking: true });
      expect(await textOf(page, '/ui')).toMatch(/^How is the estate\? Healthy/);
      await pass(encapi, '2 days', { stillAsking: false });
      expect(await textOf(page, '/ui')).toMatch(/^How is the estate\? Needs attention/);
    });
  });
});
