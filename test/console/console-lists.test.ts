import { describe, expect, test } from 'vitest';
import { follow, openPage, openSignedIn, textOf } from '../support/browser.ts';
import { gate } from '../support/cutover.ts';
import { node, nodes, startEncapi, TOKEN, WORKER } from '../support/encapi.ts';
import { BURST, everyNode, share } from '../support/groups.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { cobblerAnswer, serveCobbler } from '../support/stand-ins.ts';

/** The texts of `selector` on this page and on all that Next leads to. None of the pages may be empty. */
async function throughPages(page, selector = 'tbody td:first-child > a') {
  const texts = await page.locator(selector).allInnerTexts();
  expect(texts).not.toEqual([]);
  if ((await page.getByRole('link', { name: 'Next' }).count()) === 0) return texts;
  await follow(page, 'Next');
  return [...texts, ...(await throughPages(page, selector))];
}

const namesOf = (listed) => listed.map(({ certname }) => certname).sort();

describeWith(['postgres', 'chromium'], "the console's lists", () => {
  test('a gate run leads to every cause, and to every host of each', async () => {
    const hosts = nodes(120);
    const encapi = await startEncapi();
    await encapi.seed(hosts);
    const answer = (index) => cobblerAnswer(`{tree: t${index}, only${index}: 1}`);
    const { url } = await serveCobbler(
      Object.fromEntries(hosts.map(({ certname }, index) => [certname, answer(index)])),
    );
    await gate(encapi, '--cobbler-url', url);
    const page = await openPage(encapi.url);

    await page.goto('/ui');
    expect(await follow(page, '120 hosts')).toMatch(/parameter tree is missing.*web10.example.net .*t10/);
    expect(await throughPages(page)).toEqual(namesOf(hosts));
    await page.goto('/ui');
    await follow(page, 'Show all 121 causes');
    expect(new Set(await throughPages(page, '.causes > li > code')).size).toBe(121);
    await follow(page, '120 failing hosts');
    expect(await throughPages(page)).toEqual(namesOf(hosts));
    expect(await follow(page, 'Gates')).toMatch(/Gate run 1 closed .* Cobbler 120 120/);
  });

  describe('an abridged gate result', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const cause = { cause: 'not seeded', hosts: 2, examples: [{ host: 'a', detail: 'first' }] };
      const failing = ['a', 'b', 'c'].map((host) => ({ host, causes: [host === 'c' ? 'other' : cause.cause] }));
      const report = {
        open: false,
        verdict: 'GATE CLOSED',
        hosts: 3,
        failing_hosts: 3,
        sources: [],
        problems: [],
        notes: [],
      };
      const causes = { differences: [cause], broken_today: [], waived: [] };
      await encapi.client.storeGateResult({ ...report, ...causes, failing });
      await encapi.client.storeGateResult({ ...report, ...causes });
      const page = await openPage(encapi.url);
      return { page };
    });

    step('gives the hosts that it has', async ({ page }) => {
      expect(await textOf(page, '/ui/gates/1/differences/1')).toMatch(/1 to 2 of 2 Host Detail a first b$/);
    });

    step('says when some are missing', async ({ page }) => {
      expect(await textOf(page, '/ui/gates/2/differences/1')).toContain('names only 1 of these 2 hosts');
    });
  });

  test('each count on the overview opens its full list', async () => {
    const encapi = await startEncapi();
    const [held, strangers, admitted] = [nodes(100), nodes(60, {}, 'stranger'), nodes(55, {}, 'wrk-')];
    await encapi.seed(held, { environments: [{ name: 'production' }, { name: 'testing' }] });
    await share(encapi, [BURST], { roles: [{ name: 'roles::worker' }] });
    await encapi.sql(
      `update nodes set environment = 'testing', override_environment = 'testing', previous_environment = 'production'`,
    );
    for (const { certname } of [...strangers, ...admitted]) await encapi.lookUp(certname);
    await expect.poll(() => encapi.sql('select from encapi_internal.lookups')).toHaveLength(115);
    const page = await openPage(encapi.url);
    for (const [path, link, expected] of [
      ['/ui', 'Show all 100', held],
      ['/ui', 'Show all 60', strangers],
      ['/ui', '60 unknown hosts asked', strangers],
      ['/ui', 'Show all 55', admitted],
      ['/ui', 'testing 100', held],
      ['/ui/stacks', '100', held],
      ['/ui/stacks/default', 'Show all 100', held],
      ['/ui/roles/roles::web', 'Show all 100', held],
    ]) {
      await page.goto(path);
      await follow(page, link);
      expect((await throughPages(page)).sort(), link).toEqual(namesOf(expected));
    }
    await page.goto('/ui/groups/burst');
    await follow(page, 'Show all 55');
    expect((await throughPages(page, '.names a')).sort()).toEqual(namesOf(admitted));
    expect(await textOf(page, '/ui/overrides?page=9')).toContain('51 to 100 of 100');
  });

  describe('the list of edits past a stack', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seedExample();
      await encapi.client.nodes.put('loose.net', { role: 'roles::infra::dns::master', environment: 'production' });
      await encapi.cli('node', 'set-env', 'loose.net', 'development');
      await encapi.cli('node', 'set-env', 'etcd02.main.example.net', 'testing');
      await encapi.cli('node', 'set-env', 'etcd03.main.example.net', 'development', '--for', '1h');
      const page = await openPage(encapi.url);
      const edits = async () => {
        await page.goto('/ui/edits');
        return (await page.locator('tbody tr').allInnerTexts()).map((row) => row.split('\t').slice(0, 2).join(': '));
      };
      return { encapi, page, edits };
    });

    step('leaves out overrides and nodes of no stack', async ({ edits }) => {
      expect(await edits()).toEqual([]);
    });

    step('shows each edited record', async ({ encapi, page, edits }) => {
      await encapi.cli('node', 'set-env', WORKER, 'development');
      await encapi.cli('node', 'delete', 'ns1.main.example.net');
      await encapi.sql(`update nodes set params = '{}' where certname like 'etcd03%';
      update encapi_internal.groups set priority = 5 where name = 'sydney'`);
      expect(await edits()).toEqual([
        'sydney group: priority changed',
        'etcd03.main.example.net: params changed',
        `${WORKER}: moved from production to development`,
        'ns1.main.example.net: deleted',
      ]);
      expect(await textOf(page, '/ui')).toMatch(
        /4 records were edited past their stacks.*moved from production to development/,
      );
      expect(await textOf(page, '/ui/stacks/default')).toContain('Edits past this stack 4');
      expect(await textOf(page, `/ui/nodes/${WORKER}`)).toMatch(
        /Its group sydney was edited past stack default .*priority changed.*It was edited past stack default at .*: moved from production/,
      );
    });

    step('drops an edit that is undone', async ({ encapi, edits }) => {
      await encapi.cli('node', 'set-env', WORKER, 'production');
      expect(await edits()).toHaveLength(3);
    });

    step('is emptied by an apply', async ({ encapi, edits }) => {
      await encapi.seedExample();
      expect(await edits()).toEqual([]);
    });

    step('drops an edit that an apply declares', async ({ encapi, edits }) => {
      // An apply that declares the edit changes nothing, and so leaves no changeset.
      await encapi.seed([node('a.net')], {}, 'other');
      await encapi.cli('node', 'set-env', 'a.net', 'development');
      expect(await edits()).toHaveLength(1);
      await encapi.seed([node('a.net', { environment: 'development' })], {}, 'other');
      expect(await edits()).toEqual([]);
    });
  });

  test('gives times exactly', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(2));
    const move = (index, hours) =>
      encapi.client.setEnvironment(`web${index}.example.net`, {
        environment: 'dev',
        for: `${hours}h`,
        reason: 'new kernel',
      });
    const ends = [await move(0, 37), await move(1, 59)].map((moved) =>
      moved.override_until.slice(0, 19).replace('T', ' '),
    );
    const text = await textOf(await openPage(encapi.url), '/ui');
    expect(text).toContain(`web0.example.net dev production ${ends[0]} UTC in 1 d 13 h new kernel`);
    expect(text).toContain(`web1.example.net dev production ${ends[1]} UTC in 2 d 11 h new kernel`);
  });

  describe('a large changeset', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seed(nodes(97, {}, 'a'), { roles: [{ name: 'roles::web' }], groups: [everyNode('zone')] });
      const page = await openSignedIn(encapi.url, TOKEN);
      return { page };
    });

    step('opens with a summary', async ({ page }) => {
      expect(await textOf(page, '/ui/changesets/1')).toMatch(
        /100 changes 1 environment created 1 role created 1 group created 97 nodes created/,
      );
    });

    step('lists its definitions first', async ({ page }) => {
      const all = await throughPages(page, 'article h3');
      expect(all.slice(0, 4)).toEqual([
        'production create environment',
        'roles::web create role',
        'zone create group',
        'a0.example.net create node',
      ]);
      return { all };
    });

    step('can be paged both ways', async ({ page, all }) => {
      expect(new Set(all).size).toBe(100);
      expect(await follow(page, 'Previous')).toContain('1 to 50 of 100');
    });

    step('can be filtered', async ({ page }) => {
      await follow(page, '97 nodes created');
      expect(await follow(page, 'Next')).toContain('51 to 97 of 97');
      await page.getByLabel('Name').fill('a9');
      await Promise.all([page.waitForURL(/name=a9&kind=node/), page.keyboard.press('Enter')]);
      expect(await textOf(page)).toContain('1 to 8 of 8');
    });
  });

  test('a list of exactly one page offers no further one', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net')]);
    const change = (step) => encapi.sql(`update roles set default_params = '{"step": ${step}}'`);
    for (let step = 1; step < 50; step++) await change(step);
    const page = await openSignedIn(encapi.url, TOKEN);
    const lengths = async () => {
      const found = [];
      for (const path of ['/ui/changesets', '/ui/roles/roles::web', '/ui/nodes/a.net']) {
        await page.goto(path);
        found.push((await throughPages(page, 'main a:text-matches("^Changeset")')).length);
      }
      return found;
    };
    expect(await lengths()).toEqual([50, 50, 50]);
    await change(50);
    expect(await lengths()).toEqual([51, 51, 51]);
  });
});
