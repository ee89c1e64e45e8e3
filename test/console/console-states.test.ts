import { describe, expect, test } from 'vitest';
import { follow, openPage, openSignedIn, signIn, textOf } from '../support/browser.ts';
import { createDatabase, recreate } from '../support/database.ts';
import { node, nodes, startEncapi, TOKEN, WORKER } from '../support/encapi.ts';
import { share } from '../support/groups.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { proxyTo } from '../support/proxy.ts';
import { cobblerAnswer, deadUrl, serveCobbler, serveHttp } from '../support/stand-ins.ts';

const PHONE = { viewport: { width: 360, height: 700 } };

function account(page) {
  return page.locator('.account').innerText();
}

describeWith(['postgres', 'chromium'], 'the console with a fallback', () => {
  describe('for a host that is no node', () => {
    const step = inSteps(async () => {
      const { url } = await serveCobbler({ 'old.net': cobblerAnswer('{tree: oak}') });
      const encapi = await startEncapi({ ENCAPI_FALLBACK_URL: url });
      const page = await openPage(encapi.url);
      return { encapi, page };
    });

    step("shows the old classifier's answer", async ({ page }) => {
      expect(await textOf(page, '/ui')).toContain('every lookup is passed to the old classifier');
      const text = await textOf(page, '/ui/nodes/old.net');
      expect(text).toMatch(/it gets the old classifier's answer.*What Puppet gets.*tree: oak/);
      expect(text).not.toContain('fails');
    });

    step('says whether a group would admit it', async ({ encapi, page }) => {
      await share(encapi, [{ name: 'rest', match: { certname: '*' }, admit: { environment: 'production' } }]);
      expect(await textOf(page, '/ui/nodes/old.net')).toMatch(/rest would admit it, but the fallback is on.*tree: oak/);
      expect(await textOf(page, '/ui/nodes/new.net')).toContain('Group rest admits it');
    });

    step('does not count a look as asking', async ({ encapi }) => {
      await encapi.stop();
      expect(await encapi.sql('select from encapi_internal.lookups')).toEqual([]);
    });
  });

  test('says why when the fallback gives no answer', async () => {
    const encapi = await startEncapi({ ENCAPI_FALLBACK_URL: await deadUrl() });
    expect(await textOf(await openPage(encapi.url), '/ui/nodes/old.net')).toMatch(
      /The fallback is on.*got 503: .*the fallback failed: .*How to add it/,
    );
  });
});

describeWith(['postgres', 'chromium'], 'the console with a resolver', () => {
  test('reports a failing resolver for as long as it fails, on pages that still work', async () => {
    let status = 200;
    const resolver = await serveHttp((_, response) => response.writeHead(status).end('{"os": "el9"}'));
    const encapi = await startEncapi({ ENCAPI_DISTRO_API_URL: resolver });
    await encapi.seed([node('a.net', { params: { rack: 'b2' } })]);
    const page = await openSignedIn(encapi.url, TOKEN);
    expect(await textOf(page, '/ui/nodes/a.net')).toMatch(/os: el9.*params.os el9 resolver/);
    expect(await textOf(page, '/ui/nodes?param=os%3Del9')).toContain('Values from the resolver are not searched');

    status = 500;
    expect(await textOf(page, '/ui/nodes/a.net')).toMatch(
      /got 502: distro resolver: HTTP 500 Role roles::web.*resolver's values are missing.*params.rack b2.*History Changeset 1/,
    );
    expect((await encapi.lookUp('a.net')).status).toBe(502);
    await expect.poll(() => textOf(page, '/ui')).toMatch(/Needs attention.*The last lookup of 1 host failed/);
    status = 200;
    await encapi.lookUp('a.net');
    await expect.poll(() => textOf(page, '/ui')).toContain('Healthy');
  });
});

describeWith(['postgres', 'chromium'], 'the console in trouble', () => {
  test('tells a signed-in viewer during an outage whether lookups are served', async () => {
    const proxy = await proxyTo(await createDatabase());
    const encapi = await startEncapi({ DATABASE_URL: proxy.url });
    const strict = await startEncapi({ DATABASE_URL: proxy.url, ENCAPI_MAX_STALE: '0' });
    await encapi.seed(nodes(3));
    const { token } = await encapi.client.createToken({ name: 'on-call', scope: 'read' });
    const page = await openSignedIn(encapi.url, token);
    proxy.cut();
    await expect.poll(async () => (await encapi.lookUp('web0.example.net')).headers.get('age')).not.toBeNull();
    for (const path of ['/ui', '/ui/nodes/web0.example.net', '/ui/changesets']) {
      expect((await page.goto(path)).status()).toBe(503);
      expect(await textOf(page)).toMatch(/Lookups are still served.*for 3 nodes.*serves them until .* in (1 d|23 h)/);
      expect(await account(page)).toMatch(/on-call\s*Sign out/);
    }
    await expect.poll(async () => (await strict.get('/ui')).text).toContain('does not serve lookups either');
    proxy.reopen();
    await expect.poll(() => textOf(page, '/ui/changesets')).toContain('Changeset 1');
  });

  test('does not say that lookups are served if the resolver is down too', async () => {
    const proxy = await proxyTo(await createDatabase());
    const encapi = await startEncapi({ DATABASE_URL: proxy.url, ENCAPI_DISTRO_API_URL: await deadUrl() });
    await encapi.seed(nodes(1));
    proxy.cut();
    await expect
      .poll(async () => (await encapi.get('/ui')).text)
      .toMatch(/does not serve lookups either.*distro resolver/);
  });

  test('says which nodes are still served after the database was replaced by an empty one', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(2));
    await recreate(encapi.databaseUrl);
    const fresh = await startEncapi({ DATABASE_URL: encapi.databaseUrl });
    const page = await openPage(encapi.url);
    await expect.poll(() => textOf(page, '/ui')).toContain('the replicas still serve 2 records');
    await follow(page, '2 records');
    expect(await follow(page, 'web1')).toMatch(/replicas still serve it.*What Puppet gets classes/);
    await fresh.seed(nodes(1));
    await expect.poll(() => textOf(page, '/ui')).toMatch(/Needs attention.*The database has lost 1 record/);
  });

  test('answers a wrong address with a page in plain words for the signed-in viewer', async () => {
    const encapi = await startEncapi();
    const page = await openSignedIn(encapi.url, TOKEN);
    for (const [path, status, text] of [
      ['/ui/nothing/here', 404, 'There is nothing at this address'],
      ['/ui/roles/none', 404, 'There is nothing at this address'],
      ['/ui/changesets/abc', 404, 'There is nothing at this address'],
      ['/ui/gates/1e99', 404, 'There is nothing at this address'],
      ['/ui/hosts/other', 404, 'There is nothing at this address'],
      ['/ui/nodes?page=0', 400, 'The value that it gives for "page" cannot be used. Open the page without its filters'],
      ['/ui/nodes?asked=maybe', 400, 'for "asked" cannot be used'],
      ['/ui/nodes?name=%00', 400, 'characters that no name can have'],
      ['/ui/nodes/%zz', 400, 'characters that no name can have'],
      ['/ui/nodes/', 200, 'No nodes.'],
      ['/ui/', 200, 'encapi is empty'],
    ]) {
      expect((await page.goto(path)).status(), path).toBe(status);
      expect(await textOf(page), path).toContain(text);
      expect(await account(page), path).toContain('write-token');
    }
  });

  describe('with tokens', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seed([node('a.net')]);
      const create = async (scope) => (await encapi.client.createToken({ name: scope, scope })).token;
      const page = await openPage(encapi.url);
      await page.goto('/ui/nodes/a.net');
      await follow(page, 'Sign in');
      return { encapi, create, page };
    });

    step('turns a testing token away', async ({ create, page }) => {
      await signIn(page, await create('testing'));
      expect(await page.getByRole('alert').innerText()).toContain('needs a read, stack or full token');
    });

    step('returns to the page after a sign-in with a read token', async ({ create, page }) => {
      await signIn(page, await create('read'));
      expect(await textOf(page)).toMatch(/^a.net .*History Changeset 1/);
    });

    step('signs out a viewer whose token was revoked', async ({ encapi, page }) => {
      await encapi.cli('token', 'revoke', 'read');
      expect(await textOf(page, '/ui/nodes/a.net')).toContain('History Sign in to see');
      expect(await page.context().cookies()).toEqual([]);
    });
  });
});

describeWith(['postgres', 'chromium'], 'the console in a browser', () => {
  test('keeps repeated spaces in values', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { params: { motd: 'two  and   three' } })]);
    const page = await openPage(encapi.url);
    for (const path of ['/ui/nodes/a.net', '/ui/nodes?param=motd%3D*']) {
      await page.goto(path);
      expect(await page.locator('table').innerText()).toContain('two  and   three');
    }
  });

  test('shows after Back the filter of the list that it shows', async () => {
    const encapi = await startEncapi();
    await encapi.seed([...nodes(2), ...nodes(1, { role: 'roles::db' }, 'db')]);
    const page = await openPage(encapi.url);
    await page.goto('/ui/nodes?name=example');
    await page.getByLabel('Role').selectOption('roles::db');
    await page.getByLabel('Name').fill('db');
    await Promise.all([page.waitForURL(/name=db/), page.keyboard.press('Enter')]);
    await page.goBack({ waitUntil: 'commit' });
    await expect.poll(() => textOf(page)).toContain('1 to 3 of 3');
    await page.waitForFunction("document.readyState === 'complete'");
    expect([await page.getByLabel('Name').inputValue(), await page.getByLabel('Role').inputValue()]).toEqual([
      'example',
      '',
    ]);
  });

  describe('on a phone', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seedExample();
      await encapi.seed(nodes(120), {}, 'many');
      await encapi.client.setEnvironment(WORKER, { environment: 'development', for: '4h', reason: 'new kernel' });
      const page = await openSignedIn(encapi.url, TOKEN, PHONE);
      return { page };
    });

    step('has Next before the rows', async ({ page }) => {
      await page.goto('/ui/nodes');
      for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
      const controls = await page.locator('.filters :is(input, select, button)').count();
      for (let press = 0; press <= controls; press++) await page.keyboard.press('Tab');
      expect(await page.locator(':focus').innerText()).toBe('Next');
    });

    step('has every cell on screen', async ({ page }) => {
      for (const path of [
        '',
        '/nodes',
        `/nodes/${WORKER}`,
        '/roles',
        '/groups',
        '/stacks',
        '/overrides',
        '/changesets',
      ]) {
        await page.goto(`/ui${path}`);
        const edges = await page
          .locator('td')
          .evaluateAll((cells) => cells.map((cell) => cell.getBoundingClientRect().right));
        expect(edges).not.toEqual([]);
        expect(Math.max(...edges), path).toBeLessThanOrEqual(PHONE.viewport.width);
      }
    });
  });
});
