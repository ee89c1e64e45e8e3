import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ROOT } from '../../scripts/project.ts';
import { isolatedEnv } from '../../scripts/sandbox.ts';
import { dump, holdNode, restore } from '../support/database.ts';
import { inventory, node, nodes, spawnEncapi, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { serveHttp } from '../support/stand-ins.ts';
import { synthesized, TOFU, tofuIn } from '../support/tofu.ts';
import { keepDoing } from '../support/traffic.ts';

const [A, B, C] = ['a', 'b', 'c'].map((name) => node(`${name}.example.net`, { params: { rack: 'b2' } }));
const ALLOW = { ENCAPI_ALLOW_MASS_CHANGE: '1' };

async function applied(encapi, declared, options) {
  const stack = await synthesized(encapi, inventory(declared), options);
  await stack.apply();
  return stack;
}

function version(number) {
  return nodes(40, { params: { first: number, second: number } });
}

async function versionsIn(encapi) {
  return (await encapi.sql(`select distinct params -> 'first' as version from nodes`)).map((row) => row.version);
}

describeWith(TOFU, 'tofu apply', () => {
  test('switches lookups from the old estate to the new one in a single step', async () => {
    const encapi = await startEncapi();
    const stack = await applied(encapi, version(1));
    await stack.synth(inventory(version(2)));
    const stop = keepDoing(
      async (index) =>
        (await encapi.lookUp(`web${index % 40}.example.net`)).text.match(/first: (\d)\n {2}second: \1/)?.[1],
    );
    await stack.apply();
    expect((await stop()).map((seen) => seen ?? 'wrong').join('')).toMatch(/^1+2+$/);
  });

  describe('that is killed halfway', () => {
    const step = inSteps(async () => {
      const doomed = await spawnEncapi();
      const stack = await applied(doomed, version(1));
      await stack.synth(inventory(version(2)));
      return { doomed, stack };
    });

    step('writes nothing if the server is killed', async ({ doomed, stack }) => {
      const hold = await holdNode(doomed.databaseUrl, 'web39.example.net');
      const interrupted = stack.tryApply();
      await hold.reached();
      await doomed.stop('SIGKILL');
      await hold.release();
      expect((await interrupted).code).toBe(1);
      expect(await versionsIn(doomed)).toEqual([1]);
    });

    step('writes nothing if tofu is killed', async ({ doomed, stack }) => {
      const encapi = await startEncapi({ DATABASE_URL: doomed.databaseUrl });
      const secondHold = await holdNode(encapi.databaseUrl, 'web39.example.net');
      const tofu = spawn('tofu', ['apply', '-auto-approve'], {
        cwd: stack.folder,
        env: { ...isolatedEnv(), ...encapi.env },
        detached: true,
        stdio: 'ignore',
      });
      await secondHold.reached();
      process.kill(-tofu.pid, 'SIGKILL');
      await once(tofu, 'exit');
      await secondHold.release();

      const again = tofuIn(stack.folder, encapi);
      expect([(await again.plan()).code, await versionsIn(encapi)]).toEqual([2, [1]]);
      return { encapi, again };
    });

    step('converges when it is run again', async ({ encapi, again }) => {
      await again.apply();
      expect(await versionsIn(encapi)).toEqual([2]);
      await again.expectEmptyPlan();
    });
  });

  test('repairs every kind of drift as its plan said', async () => {
    const encapi = await startEncapi();
    const stack = await applied(encapi, [A, B]);
    const backup = await dump(encapi.databaseUrl);
    await stack.synth(inventory([A, B, C]));
    await stack.apply();
    const edit = () => encapi.sql(`update nodes set params = '{"rack": "zz"}' where certname = 'b.example.net'`);
    const wipe = () =>
      encapi.sql('truncate nodes, roles, statuses, encapi_internal.stacks, encapi_internal.last_applies');
    for (const [drift, named] of [
      [edit, /~ node b.example.net: params.rack: zz -> b2/],
      [edit, /~ node b.example.net/],
      [() => encapi.client.nodes.delete(A.certname), /\+ node a.example.net/],
      [wipe, /a.example.net.*b.example.net.*c.example.net/],
      [wipe, /c.example.net/],
      [() => restore(encapi.databaseUrl, backup), /\+ node c.example.net/],
    ]) {
      await drift();
      const plan = await stack.plan();
      expect(plan.code, plan.output).toBe(2);
      expect(plan.flat).toMatch(named);
      await stack.apply();
      expect(await encapi.client.nodes.list()).toMatchObject([A, B, C]);
      await stack.expectEmptyPlan();
    }
  });

  describe('beside changes on the server', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const stack = await applied(encapi, [A, B]);
      return { encapi, stack };
    });

    step('names an override in an otherwise empty plan', async ({ encapi, stack }) => {
      await encapi.client.statuses.put('testing', {});
      await encapi.client.setEnvironment(B.certname, { environment: 'testing' });
      expect((await stack.expectEmptyPlan()).flat).toContain(
        'b.example.net stays in testing by override, and returns to production',
      );
    });

    step('shows one line per changed field', async ({ encapi, stack }) => {
      await encapi.client.nodes.put(C.certname, C);
      await stack.synth(inventory([{ ...A, params: { rack: 'b3' } }, { ...B, environment: 'staging' }, C]));
      const { flat } = await stack.apply();
      expect(flat).toMatch(/"node_a_example_net" \{ ~ id = .*? ~ "params.rack" = "b2" -> "b3" # \(3 unchanged/);
      return { flat };
    });

    step('says that it takes a node over', ({ flat }) => {
      expect(flat).toContain('node c.example.net (taken over)');
    });

    step('keeps an override when the declared environment changes', async ({ encapi }) => {
      expect(await encapi.client.nodes.get(B.certname)).toMatchObject({
        environment: 'testing',
        previous_environment: 'staging',
      });
    });

    step('refuses a node that another stack has taken', async ({ encapi, stack }) => {
      await encapi.seed([{ ...C, take_from: 'default' }], {}, 'other');
      expect(await stack.plan()).toMatchObject({ code: 1, flat: expect.stringContaining('belongs to stack "other"') });
    });
  });

  describe('beside another stack', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const roles = { 'roles::web': { default_params: { port: 80 } } };
      const old = await synthesized(encapi, inventory([A, B], { stack: 'old', roles }));
      const next = await synthesized(encapi, inventory([C], { stack: 'next', roles }));
      return { encapi, roles, old, next };
    });

    step('runs at the same time, though both define a new role', async ({ old, next }) => {
      await Promise.all([old.apply(), next.apply()]);
    });

    step('hands it a node without a gap', async ({ encapi, roles, old, next }) => {
      const stop = keepDoing(async () => (await encapi.lookUp(B.certname)).status);
      await next.synth(inventory([{ ...B, take_from: 'old' }, C], { stack: 'next', roles }));
      await next.apply();
      await old.synth(inventory([A], { stack: 'old', roles }));
      await old.apply();
      expect(new Set(await stop())).toEqual(new Set([200]));
      await Promise.all([old.expectEmptyPlan(), next.expectEmptyPlan()]);
      expect((await encapi.client.nodes.list()).map(({ stack }) => stack)).toEqual(['old', 'next', 'next']);
    });
  });

  describe('of a mass change', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const stack = await applied(encapi, nodes(30));
      await encapi.client.nodes.put(A.certname, A);
      await stack.synth(inventory(nodes(15)));
      return { encapi, stack };
    });

    step('fails in its plan, which says how to release the brake', async ({ stack }) => {
      const refused = await stack.tofu(['plan']);
      expect(refused).toMatchObject({ code: 1, flat: expect.stringContaining('15 of the 30 hosts (50%)') });
      expect(refused.flat).toContain('plan and apply with ENCAPI_ALLOW_MASS_CHANGE=1');
    });

    step('drops no resource when it is refused', async ({ encapi, stack }) => {
      expect(await stack.tryApply()).toMatchObject({ code: 1, flat: expect.not.stringContaining('Destroying') });
      expect(await encapi.certnames()).toHaveLength(31);
    });

    step('is applied from a plan that was made with the brake released', async ({ encapi, stack }) => {
      await stack.tofu(['plan', '-out=saved'], ALLOW);
      expect((await stack.tofu(['apply', 'saved'])).code).toBe(0);
      expect(await encapi.certnames()).toHaveLength(16);
    });

    step('is refused in a destroy too, before anything is destroyed', async ({ encapi, stack }) => {
      const rotated = await startEncapi({ DATABASE_URL: encapi.databaseUrl, ENCAPI_WRITE_TOKEN: 'the-rotated-token' });
      const today = { ENCAPI_URL: rotated.url, ENCAPI_WRITE_TOKEN: 'the-rotated-token' };
      const stopped = await stack.destroy(today);
      expect(stopped).toMatchObject({ code: 1, flat: expect.stringContaining('would delete 15 hosts') });
      expect(stopped.flat).not.toContain('Destruction complete');
      return { today };
    });

    step('leaves no token and no local path in the configuration or the state', async ({ stack, today }) => {
      await stack.apply(today);
      for (const file of ['cdk.tf.json', 'terraform.tfstate']) {
        const text = readFileSync(join(stack.folder, file), 'utf8');
        for (const secret of [TOKEN, 'the-rotated-token', ROOT, tmpdir()]) expect(text).not.toContain(secret);
      }
    });

    step("destroys with today's token once the brake is released", async ({ encapi, stack, today }) => {
      expect((await stack.destroy({ ...today, ...ALLOW })).code).toBe(0);
      expect(await encapi.certnames()).toEqual([A.certname]);
    });
  });

  describe('of a saved plan', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const stack = await applied(encapi, [A]);
      await stack.synth(inventory([A, B]));
      return { encapi, stack };
    });

    step('writes what was planned, from another checkout', async ({ encapi, stack }) => {
      await stack.plan('-out=saved');
      await stack.synth(inventory([A, C]));
      const elsewhere = tofuIn(scratch(), encapi);
      cpSync(stack.folder, elsewhere.folder, { recursive: true });
      expect((await elsewhere.tofu(['apply', 'saved'])).code).toBe(0);
      expect(await encapi.certnames()).toEqual([A.certname, B.certname]);
      return { elsewhere };
    });

    step('is refused if the stack has changed since', async ({ encapi, elsewhere }) => {
      await elsewhere.plan('-out=stale');
      await encapi.sql(`update nodes set params = '{}'`);
      expect(await elsewhere.tofu(['apply', 'stale'])).toMatchObject({
        code: 1,
        flat: expect.stringContaining('has changed on the server since this plan was made'),
      });
      expect(await encapi.certnames()).toEqual([A.certname, B.certname]);
    });
  });

  test('fails when the server would serve something else than was declared', async () => {
    const encapi = await startEncapi();
    await encapi.sql(`create function meddle() returns trigger language plpgsql as $$ begin new.params = '{}'; return new; end $$;
      create trigger meddle before insert on nodes for each row execute function meddle()`);
    const stack = await synthesized(encapi, inventory([A]));
    expect(await stack.tryApply()).toMatchObject({
      code: 1,
      flat: expect.stringContaining('a.example.net is served with other parameters'),
    });
  });

  test('gives stable addresses of their own to names that CDKTF would merge', async () => {
    const encapi = await startEncapi();
    const declared = ['a.bc', 'ab.c', 'a_bc', 'a-bc', '1a.bc'].map((certname) => node(certname));
    const stack = await synthesized(
      encapi,
      inventory(declared, { roles: ['roles::web'], environments: ['production'] }),
    );
    const { resource, data } = JSON.parse(readFileSync(join(stack.folder, 'cdk.tf.json'), 'utf8'));
    expect([
      Object.keys(resource.null_resource).sort(),
      ...[resource.terraform_data, data.external].map(Object.keys),
    ]).toEqual([
      [
        'commit',
        'environment_production',
        'node_1a_bc',
        'node_a-bc',
        'node_aUbc',
        'node_a_bc',
        'node_ab_c',
        'role_roles-web',
      ],
      ['lifetime', 'guard'],
      ['basis', 'plan', 'changes'],
    ]);
  });

  test('carries a set of many variables, without node resources', async () => {
    const encapi = await startEncapi();
    const declared = nodes(8000).map((each) => ({ ...each, params: { id: crypto.randomUUID() } }));
    const stack = await applied(encapi, declared, { flags: ['--no-node-resources'] });
    expect(readFileSync(join(stack.folder, 'cdk.tf.json'), 'utf8').length).toBeGreaterThan(240_000);
    expect(await encapi.client.nodes.get(declared[7999].certname)).toMatchObject(declared[7999]);
    await stack.expectEmptyPlan();
  });

  test("says so when the URL is not encapi's", async () => {
    const stack = await synthesized(await startEncapi(), inventory([A]));
    const result = await stack.tryApply({ ENCAPI_URL: await serveHttp((_, response) => response.end('<html>')) });
    expect(result).toMatchObject({ code: 1, flat: expect.stringContaining('is that the URL of encapi?') });
  });
});
