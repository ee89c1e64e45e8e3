import { describe, expect, test } from 'vitest';
import { node, startEncapi } from '../support/encapi.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

const FEATURE = { environment: 'feature_x', for: '1h' };
const TESTING = { environment: 'testing' };
const VERBATIM_TESTING = { ...TESTING, verbatim: true };
const NO_ENVIRONMENT = { ...VERBATIM_TESTING, no_environment: true };

const LET_AGENT_CHOOSE = /would stay in feature_x.*puppet agent -t --environment feature_x.*declare an environment/;
const END_FIRST = /would stay in feature_x.*end the override.*let the agent run once/;

function conflict(message) {
  return { status: 409, message: expect.stringMatching(message) };
}

describeWith(['postgres'], 'an override that the agent would not return from', () => {
  const encapi = setUpOnce(async () => {
    const started = await startEncapi();
    await started.client.statuses.put('feature_x', { description: 'stays' });
    await started.seed([node('testing.net', TESTING), node('production.net')]);
    return started;
  });
  let count = 0;

  /** A new node in a stack of its own, with the writes that can reach it. */
  async function host(fields) {
    const certname = `host${count++}.net`;
    const { client } = encapi;
    const stackWith = (more) => ({ nodes: [node(certname, more)], allow_mass_change: true });
    await client.apply(certname, stackWith(fields));
    return {
      certname,
      move: (body) => client.setEnvironment(certname, body),
      plan: (more) => client.plan(certname, stackWith(more)),
      apply: (more) => client.apply(certname, stackWith(more)),
      put: (more) => client.nodes.put(certname, { role: 'roles::web', ...more }),
      served: async () => (await encapi.lookUp(certname)).text.match(/^environment: (.*)/m)?.[1],
    };
  }

  async function overridden(fields) {
    const its = await host(fields);
    await its.move(FEATURE);
    return its;
  }

  async function lastChangeset() {
    return (await encapi.client.changesets())[0].changeset;
  }

  test.each([
    ['is declared in testing', TESTING],
    ['has no environment', NO_ENVIRONMENT],
  ])('is refused for a node that %s', async (_, fields) => {
    await expect((await host(fields)).move(FEATURE)).rejects.toMatchObject(conflict(LET_AGENT_CHOOSE));
  });

  test('is refused for a node that a PUT has put into testing', async () => {
    const { put, move } = await host();
    await put(TESTING);
    await expect(move(FEATURE)).rejects.toMatchObject(conflict(LET_AGENT_CHOOSE));
  });

  test('leaves no feature environment behind when it is refused', async () => {
    await expect((await host(TESTING)).move({ environment: 'feature_y', for: '1h' })).rejects.toThrow('409');
    await expect(encapi.client.statuses.get('feature_y')).rejects.toThrow('404');
  });

  test('is not one of a verbatim node in testing, which Puppet is told to return', async () => {
    expect(await (await overridden(VERBATIM_TESTING)).served()).toBe('feature_x');
  });

  test('is not one on top of an override to testing', async () => {
    const { move } = await host();
    await move(TESTING);
    expect(await move(FEATURE)).toMatchObject({ environment: 'feature_x', previous_environment: 'production' });
  });

  describe('cannot be made of a running override', () => {
    test.each([
      ['a move to testing', {}, 'move', TESTING],
      ['a timed move to testing', {}, 'move', { ...TESTING, for: '1h' }],
      ['a plan that declares testing', {}, 'plan', TESTING],
      ['an apply that declares testing', {}, 'apply', TESTING],
      ['an apply that declares no environment', {}, 'apply', NO_ENVIRONMENT],
      ['an apply that takes verbatim away', VERBATIM_TESTING, 'apply', TESTING],
      ['a PUT into testing', {}, 'put', TESTING],
      ['a PUT that takes verbatim away', VERBATIM_TESTING, 'put', { environment: 'feature_x', verbatim: false }],
    ])('by %s', async (_, fields, write, body) => {
      const its = await overridden(fields);
      await expect(its[write](body)).rejects.toMatchObject(conflict(END_FIRST));
    });

    test.each([true, false])('by a revert with dry_run %s', async (dry_run) => {
      const { move } = await host();
      await move(TESTING);
      await move(FEATURE);
      const reverted = encapi.client.revert(await lastChangeset(), { dry_run });
      await expect(reverted).rejects.toMatchObject(conflict(END_FIRST));
    });
  });

  test('no longer holds up an apply once the override has ended', async () => {
    const { certname, apply, served } = await overridden();
    await encapi.client.endOverride(certname);
    await apply(TESTING);
    expect(await served()).toBeUndefined();
  });

  describe('that is already stored', () => {
    async function stranded() {
      const its = await host(TESTING);
      await encapi.sql(
        `update nodes set environment = 'feature_x', override_environment = 'feature_x',
           previous_environment = 'testing', override_until = now() + interval '1 hour' where certname = $1`,
        [its.certname],
      );
      await expect.poll(its.served).toBe('feature_x');
      return its;
    }

    test.each([
      ['an apply of other values', 'apply', { ...TESTING, params: { rack: 'b2' } }],
      ['a PUT of other values', 'put', { environment: 'feature_x', params: { rack: 'b2' } }],
      ['an apply that declares an environment', 'apply', {}],
    ])('is kept by %s', async (_, write, body) => {
      const its = await stranded();
      await its[write](body);
      expect(await its.served()).toBe('feature_x');
    });

    test('can be ended', async () => {
      const { certname, served } = await stranded();
      await encapi.client.endOverride(certname);
      expect(await served()).toBeUndefined();
    });

    test('is ended by restore-env even if it has no end time', async () => {
      const { certname, served } = await stranded();
      await encapi.sql('update nodes set override_until = null where certname = $1', [certname]);
      await encapi.cli('node', 'restore-env', certname);
      expect(await served()).toBeUndefined();
    });

    test('ends when it is due', async () => {
      const { certname, served } = await stranded();
      await encapi.sql('update nodes set override_until = now() where certname = $1', [certname]);
      await expect.poll(served).toBeUndefined();
    });

    test('cannot be prolonged', async () => {
      const { move } = await stranded();
      await expect(move({ ...FEATURE, for: '2h' })).rejects.toMatchObject(conflict(LET_AGENT_CHOOSE));
    });

    test('is not brought back by a revert of its end', async () => {
      await encapi.client.endOverride((await stranded()).certname);
      await expect(encapi.client.revert(await lastChangeset())).rejects.toMatchObject(conflict(LET_AGENT_CHOOSE));
    });

    test("does not hold up a revert of its node's deletion", async () => {
      const { certname, served } = await stranded();
      await encapi.client.nodes.delete(certname);
      await encapi.client.revert(await lastChangeset());
      expect(await served()).toBe('feature_x');
    });

    test('is listed by validate --stored with what to do on the host', async () => {
      const { certname } = await stranded();
      expect(await encapi.cli('validate', '--stored')).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(`${certname}.*will stay in feature_x.*puppet agent -t --environment`),
      });
    });
  });
});
