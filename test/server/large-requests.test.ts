import { expect, test } from 'vitest';
import { cli, inventory, node, nodes, spawnEncapi, startEncapi } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { describeWith } from '../support/programs.ts';
import { synthesized, TOFU } from '../support/tofu.ts';

// What must work at all. How fast, and in how much memory, is for `npm run bench -- loads`.

const SMALL_HEAP = { NODE_OPTIONS: '--max-old-space-size=256' };

function repeated(item, count) {
  return `${item},`.repeat(count - 1) + item;
}

describeWith(['postgres'], 'a plan made of junk', () => {
  test('is refused under a small heap without harm to an apply of another caller', async () => {
    const encapi = await spawnEncapi(SMALL_HEAP);
    const { token } = await encapi.client.createToken({ name: 'reader', scope: 'read' });
    const inParams = (value) => `{"nodes":[{"certname":"a","role":"b","environment":"c","params":{"a":${value}}}]}`;
    const junk = [
      [`{"roles":[${repeated('{}', 4_000_000)}]}`, 413, /the limit is 250000/],
      [`{"roles":[${repeated('{}', 21_000_000)}]}`, 413, /the limit is 250000/],
      [`{"nodes":[${repeated('{}', 250_000)}]}`, 400, /nodes\[0\].certname: is required/],
      [inParams(`[${repeated('{}', 10_000_000)}]`), 413, /values; split/],
      [inParams('['.repeat(5_000_000)), 413, /nested more than/],
      [inParams(`[${repeated('1e999', 1_000_000)}]`), 422, /cannot be kept exactly.* \(and 999999 more\)/],
      [`{"nodes":[],${Array.from({ length: 200_000 }, (_, index) => `"k${index}":0`)}}`, 400, /unknown field/],
    ];
    for (const [round, [body, status, message]] of junk.entries()) {
      const [refusal, applied] = await Promise.all([
        encapi.request('POST', '/api/v1/stacks/default/plan', body, { token }),
        encapi.seed([node('a.net', { params: { round } })]),
      ]);
      expect([refusal.status, refusal.json.error]).toEqual([status, expect.stringMatching(message)]);
      expect(applied.changeset).toBeDefined();
    }
  });

  test('is told from text that only looks like it', async () => {
    const { seed } = await startEncapi();
    const text = `\\"${'[{,'.repeat(400_000)}\\`;
    expect((await seed([node('a.net', { params: { text, after: [1] } })], { list_limit: 0 })).counts.create).toBe(1);
  });
});

describeWith(TOFU, 'a large role default', () => {
  const roles = { 'roles::web': { default_params: { bundle: 'x'.repeat(200_000) } } };

  test('reaches 3,000 nodes through tofu and a server with a small heap', async () => {
    const encapi = await spawnEncapi(SMALL_HEAP);
    const stack = await synthesized(encapi, inventory(nodes(3000), { roles }), { flags: ['--no-node-resources'] });
    expect((await stack.apply()).flat).toContain('Verified 3000 nodes');
    for (const { certname } of nodes(3000))
      expect((await encapi.lookUp(certname)).text.length).toBeGreaterThan(200_000);
  });

  test('cuts the list of changes short, where it would fail the reply', async () => {
    const { seed } = await startEncapi();
    const plan = await seed(nodes(3000), { roles: [{ name: 'roles::web', ...roles['roles::web'] }] });
    expect([plan.counts.create, plan.changes.length + plan.unlisted]).toEqual([3000, 3002]);
    expect(plan.unlisted).toBeGreaterThan(0);
  });
});

describeWith(['postgres'], 'long replies', () => {
  test('are whole for every client that asks at once', async () => {
    const { seed, get, client } = await startEncapi();
    const all = nodes(1200, { params: { b: 'é', a: [1] } }).sort((a, b) => (a.certname < b.certname ? -1 : 1));
    await seed(all);
    const views = all.map(({ certname, role, environment }) => ({
      certname,
      role,
      environment,
      params: { a: [1], b: 'é' },
    }));
    const expected = {
      '/api/v1/nodes': views.map((view) => ({ ...view, stack: 'default' })),
      '/api/v1/export': {
        stacks: ['default'],
        environments: [{ name: 'production' }],
        roles: [{ name: 'roles::web' }],
        nodes: views,
      },
    };
    const asked = Object.entries(expected).flatMap((entry) => Array(10).fill(entry));
    await Promise.all(
      asked.map(async ([path, value]) => expect((await get(path)).text).toBe(`${JSON.stringify(value)}\n`)),
    );
    expect((await client.served('default')).nodes).toHaveLength(1200);
  });
});

test('a YAML alias of a large string gets a refusal that names the line', async () => {
  const aliases = nodes(2000).map(({ certname }) => `  ${certname}: {role: a, environment: b, params: {text: *big}}`);
  const first = `  first.net: {role: a, environment: b, params: {text: &big ${'x'.repeat(1_000_000)}}}`;
  const file = scratchFile('i.yaml', ['nodes:', first, ...aliases].join('\n'));
  expect((await cli(['apply', file])).stderr).toMatch(/i.yaml:\d+: .*aliases unfold into more than .* role/);
});
