import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { run } from '../../scripts/sandbox.ts';
import { cli } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { puppetDbHandler, serveHttp } from '../support/stand-ins.ts';

async function imported(args, input) {
  const result = await cli(['import', ...args], { input });
  expect(result.code, result.output).toBe(0);
  expect((await cli(['validate', scratchFile('i.yaml', result.stdout)])).code).toBe(0);
  return { ...result, nodes: load(result.stdout).nodes };
}

describe('puppetdb', () => {
  const puppetdb = setUpOnce(async () => {
    const url = await serveHttp(
      puppetDbHandler([
        {
          certname: 'a.net',
          catalog_environment: 'production',
          facts: { site: { role: 'roles::web' }, trusted: { extensions: { pp_role: 'db' } } },
        },
        { certname: 'b.net', catalog_environment: null, facts: { site: { role: 'roles::web' } } },
        { certname: 'c.net', catalog_environment: 'feature-x', facts: { site: { role: 'roles::web' } } },
        { certname: 'old.net', expired: '2026-01-01T00:00:00Z', facts: { site: { role: 'roles::web' } } },
      ]),
    );
    return { url };
  });

  test('takes the role from a fact', async () => {
    const byFact = await imported(['puppetdb', '--url', puppetdb.url, '--role-fact', 'site.role']);
    expect(byFact.nodes).toEqual({
      'a.net': { role: 'roles::web', environment: 'production' },
      'b.net': { role: 'roles::web', environment: 'testing' },
    });
    expect(byFact.stderr).toMatch(/left out: environment.*\n +c.net\n.*it has no catalog yet.*\n +b.net/);
  });

  test('takes the role from a trusted extension', async () => {
    const byExtension = await imported([
      'puppetdb',
      '--url',
      `${puppetdb.url}/pdb/query/v4`,
      '--role-extension',
      'pp_role',
      '--role-prefix',
      'roles::',
    ]);
    expect(byExtension.nodes).toEqual({ 'a.net': { role: 'roles::db', environment: 'production' } });
    expect(byExtension.stderr).toContain('left out: it has no text in trusted.extensions.pp_role\n    b.net');
  });
});

describe('incus', () => {
  test('takes only the user.* keys that it knows, from an instance or its profiles', async () => {
    const listing = [
      {
        name: 'web1',
        config: { 'user.role': 'roles::web', 'user.user-data': 'password: hunter2' },
        expanded_config: { 'user.role': 'roles::web', 'user.environment': 'production' },
      },
      { name: 'db1', config: { 'user.role': 'roles::db', 'user.certname': 'DB.other.net' } },
      { name: 'scratch', config: {} },
    ];
    const { nodes, stderr, output } = await imported(['incus', '--domain', 'example.net'], JSON.stringify(listing));
    expect(nodes).toEqual({
      'db.other.net': { role: 'roles::db', environment: 'testing' },
      'web1.example.net': { role: 'roles::web', environment: 'production' },
    });
    expect(stderr).toContain('left out: it has no user.role\n    scratch.example.net');
    expect(output).not.toContain('hunter2');
  });

  test('names the command to use when its input is no listing', async () => {
    expect(await cli(['import', 'incus'], { input: '{"error": "x"}' })).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('incus list --format json'),
    });
  });
});

test('--map-role turns a label into a role, in each source that has labels', async () => {
  const mapped = [
    '--map-role',
    'control-plane=roles::k8s::controller',
    '--map-role',
    'v1.db=roles::db',
    '--exclude',
    'c',
  ];
  const labels = Object.entries({ a: 'control-plane', b: 'v1.db', c: 'not wanted' });
  const hosts = labels.map(([name, role]) => ({ kind: 'BareMetalHost', metadata: { name, labels: { role } } }));
  const url = await serveHttp(puppetDbHandler(labels.map(([certname, role]) => ({ certname, facts: { role } }))));
  for (const [args, input] of [
    [['baremetalhost', '--role-key', 'role'], { items: hosts }],
    [['incus'], labels.map(([name, role]) => ({ name, config: { 'user.role': role } }))],
    [['puppetdb', '--url', url, '--role-fact', 'role', '--role-prefix', 'roles::']],
  ]) {
    const { nodes } = await imported([...args, ...mapped], JSON.stringify(input));
    expect(Object.values(nodes).map(({ role }) => role)).toEqual(['roles::k8s::controller', 'roles::db']);
  }
});

describe('with --into', () => {
  async function importedOnce() {
    const file = scratchFile('inventory.yaml', '');
    const into = (config, ...flags) =>
      cli(['import', 'incus', '--into', file, ...flags], {
        input: JSON.stringify([
          { name: 'a', config: { 'user.role': 'web' } },
          { name: 'b', config },
        ]),
      });
    await into({ 'user.role': 'web' });
    return { file, into };
  }

  test('a host that has lost its label is kept', async () => {
    const { file, into } = await importedOnce();
    expect((await into({})).code).toBe(0);
    expect(Object.keys(load(readFileSync(file, 'utf8')).nodes)).toEqual(['a', 'b']);
  });

  test('--map-role names a label that no host has', async () => {
    const { into } = await importedOnce();
    expect((await into({}, '--map-role', 'wbe=roles::web')).stderr).toContain('no host has the label wbe');
  });
});

describeWith(['kustomize'], 'baremetalhost', () => {
  const built = setUpOnce(async () => {
    const host = (name, metadata, spec) =>
      JSON.stringify({
        apiVersion: 'metal3.io/v1alpha1',
        kind: 'BareMetalHost',
        metadata: { name, ...metadata },
        spec,
      });
    const bmc = { address: 'redfish://admin:hunter2@bmc.example.net', credentialsName: 'hunter2' };
    const hosts = [
      host(
        'wrk01',
        { labels: { 'encapi/role': 'roles.k8s.worker', 'encapi/environment': 'production' } },
        { bmc, bootMACAddress: '10:20:30:40:50:59', bootMode: 'legacy' },
      ),
      host(
        'ctl01',
        { annotations: { 'encapi/role': 'roles::k8s::controller', 'encapi/environment': 'production' } },
        { bmc },
      ),
      host('spare', {}, { bmc }),
    ];
    const folder = scratch({
      'hosts.yaml': hosts.join('\n---\n'),
      'kustomization.yaml': 'resources: [hosts.yaml]\nsecretGenerator: [{name: bmc, literals: [password=hunter2]}]',
    });
    const manifests = (await run('kustomize', ['build', folder])).stdout;
    const result = await imported(['baremetalhost', '--domain', 'example.net'], manifests);
    return { ...result, manifests };
  });

  test('reads the hosts that have a role from what kustomize prints', () => {
    const { nodes, output } = built;
    expect(nodes).toEqual({
      'ctl01.example.net': { role: 'roles::k8s::controller', environment: 'production', params: { boot_mode: 'UEFI' } },
      'wrk01.example.net': {
        role: 'roles::k8s::worker',
        environment: 'production',
        params: { boot_mac: '10:20:30:40:50:59', boot_mode: 'legacy' },
      },
    });
    expect(output).toContain('left out: it has no encapi/role\n    spare.example.net');
  });

  test('copies no secret', () => {
    expect(built.output).not.toMatch(/hunter2|aHVudGVyMg|bmc/);
  });

  test('reads a file as it reads its standard input', async () => {
    const { manifests, stdout } = built;
    expect(
      (await imported(['baremetalhost', scratchFile('hosts.yaml', manifests), '--domain', 'example.net'])).stdout,
    ).toBe(stdout);
  });
});
