import { describe, expect, test } from 'vitest';
import { follow, openPage, openSignedIn, textOf } from '../support/browser.ts';
import { BURST_WORKER, node, nodes, startEncapi, TOKEN, WORKER } from '../support/encapi.ts';
import { BURST, SYDNEY, share } from '../support/groups.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

async function found(page, query) {
  await page.goto(`/ui/nodes?${new URLSearchParams(query)}`);
  return page.locator('tbody td:first-child').allInnerTexts();
}

async function listed(encapi, ...flags) {
  const { stdout, code, output } = await encapi.cli('node', 'list', ...flags);
  expect(code, output).toBe(0);
  return stdout.match(/^\S+\.net/gm) ?? [];
}

describeWith(['postgres', 'chromium'], 'finding things', () => {
  describe('a search by name', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seed(['a-web1.example.net', 'web1.example.net', 'web10.example.net'].map((name) => node(name)));
      const page = await openPage(encapi.url);
      return { encapi, page };
    });

    step('finds a pasted name', async ({ encapi, page }) => {
      for (const name of [
        'web1.example.net.',
        'WEB1.example.net:8140',
        ' https://web1.example.net.:443/status ',
        'root@web1',
      ]) {
        expect(await found(page, { name }), name).toEqual(['web1.example.net']);
        expect(await listed(encapi, '--name', name), name).toEqual(['web1.example.net']);
      }
    });

    step('puts an exact match first', async ({ encapi, page }) => {
      expect(await found(page, { name: 'web1.example.net' })).toEqual(['web1.example.net', 'a-web1.example.net']);
      const byShortName = ['web1.example.net', 'a-web1.example.net', 'web10.example.net'];
      expect(await found(page, { name: 'web1' })).toEqual(byShortName);
      expect(await listed(encapi, '--name', 'web1')).toEqual(byShortName);
    });

    step('is not needed to open a pasted name', async ({ page }) => {
      expect(await textOf(page, '/ui/nodes/web1.example.net.:22')).toMatch(/^web1.example.net Role/);
    });
  });

  describe('a filter', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seedExample();
      await encapi.seed([node('web2.net')], {}, 'other');
      await encapi.client.setEnvironment('etcd01.main.example.net', { environment: 'testing' });
      const page = await openPage(encapi.url);
      return { encapi, page };
    });

    step(
      'finds the same nodes in the console and the command, by what they get from anywhere',
      async ({ encapi, page }) => {
        for (const [filter, expected] of [
          [{ param: 'rack=b2' }, 'etcd02 k8swrk01'],
          [{ param: 'b2' }, 'etcd02 k8swrk01'],
          [{ param: 'max_pods=110' }, 'k8swrk01'],
          [{ param: 'max_pods=*' }, 'k8swrk01 k8swrk02'],
          [{ param: 'region=akl1' }, 'etcd03 ns1 vault02'],
          [{ param: 'zones=mgmt.*' }, 'ns1'],
          [{ param: 'profiles::ntp::server=ntp.akl1.*', name: 'vault' }, 'vault02'],
          [{ class: 'profiles::ntp', role: 'roles::infra::storage::vault' }, 'vault01 vault02'],
          [{ class: 'Roles::Web' }, 'web2'],
          [{ class: 'profiles::puppet::*' }, 'k8swrk01'],
          [{ group: 'auckland', param: 'rack=*' }, 'etcd03'],
          [{ overridden: 'yes' }, 'etcd01'],
        ]) {
          const flags = Object.entries(filter).flatMap(([key, value]) =>
            key === 'overridden' ? '--overridden' : [`--${key}`, value],
          );
          for (const names of [await found(page, filter), await listed(encapi, ...flags)]) {
            expect(names.map((name) => name.split('.')[0]).join(' '), flags.join(' ')).toBe(expected);
          }
        }
      },
    );

    step('can ask for two parameters', async ({ encapi }) => {
      expect(await listed(encapi, '--param', 'region=syd1', '--param', 'rack=a1')).toHaveLength(2);
    });

    step('shows where the value comes from', async ({ page }) => {
      expect(await textOf(page, '/ui/nodes?param=akl1')).toContain('region: akl1 from group auckland');
    });

    step('by name offers to search values too', async ({ page }) => {
      expect(await found(page, { name: 'b2' })).toEqual(['web2.net']);
      expect(await textOf(page)).toContain('Only names were searched for b2');
      expect(await follow(page, /values of parameters/)).toContain('1 to 2 of 2');
    });
  });

  test('a value with = and a line of the page of a host are found', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { params: { base: 'ou=hosts,dc=example', ip: '192.0.2.7' } }), node('b.net')]);
    const page = await openPage(encapi.url);
    const row = (await encapi.cli('explain', 'a.net')).stdout.match(/^params\.ip .*/m)[0];
    for (const param of ['ou=hosts,dc=example', 'ip: "192.0.2.7"', row]) {
      expect(await found(page, { param }), param).toEqual(['a.net']);
      expect(await listed(encapi, '--param', param), param).toEqual(['a.net']);
    }
  });

  test('a filter by parameter is paged after it is applied', async () => {
    const encapi = await startEncapi();
    await encapi.seed(nodes(240).map((each, index) => ({ ...each, params: { odd: index % 2 === 1, all: 1 } })));
    const sizes = [];
    for (let next = '?param=odd%3Dtrue&param=all%3D1&limit=50'; next; ) {
      const { json, headers } = await encapi.get(`/api/v1/nodes${next}`);
      sizes.push(json.filter(({ params }) => params.odd).length);
      next = headers.get('link')?.match(/<(.*)>/)[1];
    }
    expect(sizes).toEqual([50, 50, 20]);
    const page = await openPage(encapi.url);
    expect(await found(page, { param: 'odd=true', page: 3 })).toHaveLength(20);
    expect(await follow(page, 'Previous')).toContain('51 to 100 of 120');
  });

  describe('a deleted node, role or group', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const gone = node('gone.net', { role: 'roles::gone', params: { address: '198.18.30.9' } });
      await encapi.seed([gone], {
        roles: [{ name: 'roles::gone', default_params: { pool: 'last' } }],
        groups: [SYDNEY],
      });
      const lastGot = (await encapi.client.classify('gone.net')).document;
      await encapi.seed([], {
        allow_mass_change: true,
        roles: [{ name: 'roles::gone', default_params: { pool: 'later' } }],
        groups: [],
      });
      await encapi.client.roles.delete('roles::gone');

      const page = await openPage(encapi.url);
      return { encapi, lastGot, page };
    });

    step('is found', async ({ page }) => {
      expect(await textOf(page, '/ui/nodes?name=gone')).toContain(
        'Deleted nodes 1 gone.net Deleted roles 1 roles::gone',
      );
    });

    step('shows no values before a sign-in', async ({ page }) => {
      for (const path of ['nodes/gone.net', 'roles/roles::gone', 'groups/sydney']) {
        expect(await textOf(page, `/ui/${path}`)).toMatch(/was deleted at .* Sign in to see what it last/);
        expect(await page.content()).not.toMatch(/write-token|pool|198\.18|syd1/);
      }
    });

    step('shows what it last got or gave', async ({ encapi, lastGot }) => {
      const signedIn = await openSignedIn(encapi.url, TOKEN);
      expect(await textOf(signedIn, '/ui/nodes/gone.net')).toMatch(
        /by write-token in changeset 2.*params.pool last role/,
      );
      expect(await signedIn.locator('h2:text("last got") + pre').textContent()).toBe(lastGot);
      await signedIn.goto('/ui/roles?name=gone');
      expect(await follow(signedIn, 'roles::gone')).toContain(
        'Its last default parameters defined by stack default pool: later',
      );
      await signedIn.goto('/ui/groups?name=syd');
      expect(await follow(signedIn, 'sydney')).toMatch(/Its last declaration.*region: syd1/);
      return { signedIn };
    });

    step('is no longer shown as deleted once it is back', async ({ encapi, signedIn }) => {
      await encapi.seed([node('gone.net')], {}, 'other');
      expect(await textOf(signedIn, '/ui/nodes?name=gone.net')).not.toContain('Deleted');
      expect(await textOf(signedIn, '/ui/nodes/gone.net')).not.toContain('last got');
    });
  });

  describe('the page of an unknown name', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      await encapi.seedExample();
      const page = await openPage(encapi.url);
      const typo = 'k8swkr01.main.example.net';
      return { encapi, page, typo };
    });

    step('offers near matches', async ({ page, typo }) => {
      expect(await textOf(page, `/ui/nodes?name=${typo}`)).toContain(`similar name ${WORKER}`);
      expect(await follow(page, /how to add it/)).toMatch(
        /a Puppet run on it fails.*No lookup under this name.*similar name k8swrk01/,
      );
      expect(await textOf(page, '/ui/nodes/ns1.old.example.org')).toContain('similar name ns1.main.example.net How');
    });

    step('shows whether the host has asked', async ({ encapi, page, typo }) => {
      await encapi.lookUp(typo);
      await expect.poll(() => textOf(page, `/ui/nodes?name=${typo}`)).toContain(`Unknown hosts 1 ${typo}`);
      expect(await follow(page, typo)).toMatch(/Has it asked\? It got First Last 404 20\d\d-/);
    });

    step('gives a command that adds it', async ({ encapi, page, typo }) => {
      const command = await page.locator('pre', { hasText: 'encapi node set' }).innerText();
      await encapi.cli(
        ...command
          .replace('ROLE', 'roles::infra::dns::master')
          .replace('ENVIRONMENT', 'production')
          .split(' ')
          .slice(1),
      );
      expect((await encapi.lookUp(typo)).status).toBe(200);
    });

    step('gives no command for a name that no node can have', async ({ page }) => {
      expect(await textOf(page, '/ui/nodes/a%20b%3Breboot')).toMatch(/How to add it No node can have this name/);
    });
  });

  test("a node's history has just what reached it through its role and groups", async () => {
    const encapi = await startEncapi();
    const apply = (default_params, address) =>
      encapi.seed([node('a.net', { params: { own: 1, address } }), node('b.net')], {
        roles: [{ name: 'roles::web', default_params }],
      });
    const elsewhere = { name: 'elsewhere', match: { certname: 'b.net' }, params: { x: 1 } };
    await apply({ pool: 'one', dropped: true, own: 0 }, '198.18.30.1');
    await apply({ pool: 'two', own: 0 }, '198.18.30.1');
    await apply({ pool: 'two', own: 5 }, '198.18.30.1');
    await share(encapi, [elsewhere]);
    await share(encapi, [elsewhere, SYDNEY]);
    await apply({ pool: 'two', own: 5 }, '198.18.99.1');
    await share(encapi, [{ ...elsewhere, params: { x: 2 } }]);
    const page = await openSignedIn(encapi.url, TOKEN);
    const history = async (certname) => {
      await page.goto(`/ui/nodes/${certname}`);
      return (await page.locator('#history :is(h3, del, ins)').allInnerTexts()).join('\n');
    };
    expect((await history('a.net')).replace(/\nChangeset 1 .*/s, '').split('\n')).toEqual([
      'Changeset 6 update node',
      '- params.address: "198.18.30.1"',
      '+ params.address: "198.18.99.1"',
      '- params.region: syd1 from group sydney',
      'Changeset 5 through group sydney',
      '+ params.region: syd1 from group sydney',
      'Changeset 2 through role roles::web',
      '- params.dropped: true from role roles::web',
      '- params.pool: one from role roles::web',
      '+ params.pool: two from role roles::web',
    ]);

    const burst = { ...BURST, match: { certname: 'wrk-*' } };
    await share(encapi, [burst], { roles: [{ name: 'roles::worker' }] });
    await encapi.sql(`update roles set default_params = '{"pods": 9}' where name = 'roles::worker'`);
    expect(await history(BURST_WORKER)).toMatch(
      /^Changeset 9 through role roles::worker\n\+ params.pods: 9.*Changeset 8 through group burst/s,
    );
  });

  test('explain and the console name the enc_env that Puppet gets', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net'), node('verbatim.net', { verbatim: true })]);
    await encapi.sql(
      `update nodes set params = '{"enc_env": "mine"}'; update roles set default_params = '{"enc_role": "shared"}'`,
    );
    const page = await openPage(encapi.url);
    for (const [certname, layer] of [
      ['a.net', 'encapi'],
      ['verbatim.net', 'node'],
    ]) {
      const { values } = await encapi.client.explain(certname);
      const { parameters } = JSON.parse((await encapi.cli('classify', certname, '--json')).stdout);
      expect(values.filter(({ field }) => field.startsWith('params.'))).toMatchObject([
        { field: 'params.enc_env', value: parameters.enc_env, layer },
        { field: 'params.enc_role', value: parameters.enc_role, layer: 'encapi', overrides: [{ layer: 'role' }] },
      ]);
    }
    expect((await encapi.cli('explain', 'a.net')).stdout).toMatch(/params.enc_env +production +encapi +mine \(node\)/);
    expect(await textOf(page, '/ui/nodes/a.net')).toContain(
      'params.enc_env production overrides mine of the node encapi',
    );
    expect(await found(page, { param: 'enc_env=mine' })).toEqual(['verbatim.net']);
  });
});
