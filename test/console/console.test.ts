import { describe, expect, test } from 'vitest';
import { openPage, signIn, textOf } from '../support/browser.ts';
import { hostsFile } from '../support/cutover.ts';
import { BURST_WORKER, node, nodes, startEncapi, TOKEN, WORKER } from '../support/encapi.ts';
import { everyNode, share } from '../support/groups.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

describeWith(['postgres', 'chromium'], 'the console', () => {
  describe('with groups', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seedExample();
      await encapi.lookUp(BURST_WORKER);
      const page = await openPage(encapi.url);
      return { page };
    });

    step('leads from an admitted host to its group', async ({ page }) => {
      await expect.poll(() => textOf(page, '/ui')).toContain(BURST_WORKER);
      await page.getByRole('link', { name: BURST_WORKER }).click();
      expect(await textOf(page)).toMatch(/not listed.*burst.*max_pods 64/);
    });

    step('shows the hosts that a group has admitted', async ({ page }) => {
      expect(await textOf(page, '/ui/groups/burst')).toMatch(
        /It matches no listed node.*admitted in the last day 1 wrk-7/,
      );
    });

    step('leads from a group to its members', async ({ page }) => {
      await page.getByRole('link', { name: 'Groups', exact: true }).click();
      await page.getByRole('link', { name: 'sydney' }).click();
      expect(await textOf(page)).toMatch(/in_subnet.*Nodes 6 .*etcd01/);
    });

    step('shows why a node is in its groups', async ({ page }) => {
      await page.getByRole('link', { name: WORKER }).click();
      expect(await textOf(page)).toMatch(/region syd1 .*sydney/);
      expect(await textOf(page)).toMatch(/198.18.30.21.*198.18.30.0\/24/);
    });
  });

  test('has a list of nodes that works by keyboard, with its state in the URL', async () => {
    const encapi = await startEncapi();
    await encapi.seed([...nodes(120), ...nodes(60, { role: 'roles::db' }, 'db')]);
    const page = await openPage(encapi.url);
    await page.goto('/ui/nodes');
    for (const key of ['Tab', 'Enter', 'Tab']) await page.keyboard.press(key);
    await page.keyboard.type('example');
    await page.getByLabel('Role').selectOption('roles::db');
    await Promise.all([page.waitForURL(/name=example&.*role=roles%3A%3Adb/), page.getByLabel('Name').press('Enter')]);
    expect(await textOf(page)).toContain('1 to 50 of 60');
    await Promise.all([page.waitForURL(/page=2/), page.getByRole('link', { name: 'Next' }).press('Enter')]);
    await page.reload();
    expect(await textOf(page)).toContain('51 to 60 of 60');
    expect(await page.getByLabel('Role').inputValue()).toBe('roles::db');
    expect(await textOf(page, '/ui/nodes?asked=yes')).toContain('No nodes.');
  });

  describe('and its sign-in', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seedExample();
      await encapi.sql(`update nodes set params = '{"rack": "z9", "max_pods": 5}' where certname = '${WORKER}'`);
      const page = await openPage(encapi.url);
      return { encapi, page };
    });

    step('shows no history before it', async ({ page }) => {
      const anonymous = await textOf(page, `/ui/nodes/${WORKER}`);
      expect(anonymous).toMatch(/What Puppet gets.*rack: z9.*params.max_pods 5 overrides 110 of the role node/);
      expect(anonymous).not.toMatch(/write-token|b2/);
    });

    step('turns a wrong token away', async ({ page }) => {
      expect((await page.goto('/ui/changesets/2')).status()).toBe(401);
      await signIn(page, 'wrong');
      expect(await page.getByRole('alert').innerText()).toBe('invalid or missing token');
    });

    step('shows the history after it', async ({ page }) => {
      await signIn(page, TOKEN);
      expect(await textOf(page)).toMatch(/^Changeset 2.*- params.rack: b2 \+ params.rack: z9/);
      expect(await textOf(page, `/ui/nodes/${WORKER}`)).toMatch(/History Changeset 2.*Changeset 1.*by write-token/);
    });

    step('sets a cookie that is no key to the API', async ({ encapi, page }) => {
      const [cookie] = await page.context().cookies();
      expect(cookie).toMatchObject({ httpOnly: true, path: '/ui' });
      expect(
        (await encapi.get('/api/v1/history', { headers: { cookie: `${cookie.name}=${cookie.value}` } })).status,
      ).toBe(401);
    });

    step('redirects to no other host', async ({ encapi }) => {
      expect(
        (await encapi.request('POST', '/ui/sign-in', `token=${TOKEN}&next=//elsewhere.example`)).headers.get(
          'location',
        ),
      ).toBe('/ui');
    });

    step('hides the history again after a sign-out', async ({ page }) => {
      await Promise.all([page.waitForURL('**/ui'), page.getByRole('button', { name: 'Sign out' }).click()]);
      expect((await page.goto('/ui/changesets')).status()).toBe(401);
    });
  });

  test('needs a token on every page when reads do', async () => {
    const encapi = await startEncapi({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
    await encapi.seed([node('a.net')]);
    const { token: testing } = await encapi.client.createToken({ name: 't', scope: 'testing' });
    await share(encapi, [everyNode('all')]);
    await encapi.cli('gate', '--hosts', hostsFile(['b.net']));
    const paths = `cutover nodes nodes/a.net roles roles/roles::web groups groups/all groups/all/admitted stacks stacks/default
      gates gates/1 gates/1/hosts gates/1/changes gates/1/differences/1 changesets changesets/1 hosts/unknown overrides edits
      retained deleted/node`;
    for (const path of ['', ...paths.split(/\s+/).map((tail) => `/${tail}`)]) {
      const statuses = await Promise.all(
        [null, testing, TOKEN].map(async (token) => (await encapi.get(`/ui${path}`, { token })).status),
      );
      expect(statuses, path).toEqual([401, 403, 200]);
    }
  });

  test('keeps markup in every field as text, on a narrow screen too', async () => {
    const markup = `"'></pre></title><img id=injected src=x onerror=alert(1)><script>alert(2)</script>`;
    const encapi = await startEncapi();
    const json = JSON.stringify({ [markup]: markup });
    const editor = `select set_config('encapi.actor', $1, true), set_config('encapi.message', $1, true), set_config('encapi.git_commit', $1, true), set_config('encapi.stack', $1, true)`;
    await encapi.sql(
      `with author as (${editor}), s as (insert into statuses select $1, $1 from author), p as (insert into statuses select 'production' from author),
        r as (insert into roles (name, description, default_params, stack) select $1, $1, $2, $1 from author)
      insert into nodes (certname, role, environment, params, classes, stack, previous_environment, override_environment, override_reason)
        select $1, $1, $1, $2, jsonb_build_object($1::text, $2::jsonb), $1, 'production', $1, $1 from author`,
      [markup, json],
    );
    await share(encapi, [everyNode('all')]);
    await encapi.sql(
      `insert into encapi_internal.groups (name, description, match, params, stack) values ($1, $1, '{"certname": "*"}', $2, $1)`,
      [markup, json],
    );
    const causes = [{ cause: `${markup} \`${markup}\``, hosts: 1, examples: [{ host: markup, detail: markup }] }];
    const report = {
      open: false,
      verdict: markup,
      hosts: 1,
      failing_hosts: 1,
      sources: [{ name: markup, hosts: 1 }],
      problems: [markup],
      notes: [markup],
    };
    await encapi.client.storeGateResult({ ...report, differences: causes, broken_today: causes, waived: causes });

    const page = await openPage(encapi.url, { viewport: { width: 360, height: 700 } });
    await page.goto(`/ui/sign-in?next=/ui?${encodeURIComponent(markup.replaceAll(' ', '/'))}`);
    expect(await page.locator('#injected, script').count()).toBe(0);
    await signIn(page, TOKEN);
    const name = encodeURIComponent(markup);
    for (const path of [
      '',
      '/nodes',
      `/nodes?name=${name}&role=${name}`,
      `/nodes/${name}`,
      '/roles',
      `/roles/${name}`,
      '/groups',
      `/groups/${name}`,
      '/stacks',
      `/stacks/${name}`,
      '/gates/1',
      '/gates/1/waived/1',
      '/overrides',
      `/edits?stack=${name}`,
      `/nodes?param=*&class=${name}`,
      '/changesets',
      '/changesets/1',
    ]) {
      const response = await page.goto(`/ui${path}`);
      expect(response.headers()['content-security-policy']).toContain("default-src 'none'");
      expect(await textOf(page), path).toContain(markup);
      expect(await page.locator('#injected, script').count(), path).toBe(0);
      expect(await page.evaluate('document.documentElement.scrollWidth'), path).toBe(360);
    }
  });

  describe('in a dark browser', () => {
    const step = inSteps(async () => {
      const page = await openPage((await startEncapi()).url, { colorScheme: 'dark' });
      return { page };
    });

    step('has a dark theme', async ({ page }) => {
      await page.goto('/ui');
      expect(await page.evaluate('getComputedStyle(document.body).backgroundColor')).toBe('rgb(15, 19, 24)');
    });

    step('has a page to browse the API', async ({ page }) => {
      await page.goto('/docs');
      await expect.poll(() => page.locator('body').innerText()).toContain('Classify a node for Puppet');
    });
  });
});
