import fc from 'fast-check';
import { expect, test } from 'vitest';
import { migrate } from '../../api/store/migrate.ts';
import { createDatabase, dump, recreate, restore } from '../support/database.ts';
import { node, startEncapi } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { describeWith } from '../support/programs.ts';
import { proxyTo } from '../support/proxy.ts';

// The judge is a third server with a database that is never lost. It gets every apply, and so has only true answers.

const SEEDS = process.env.WALKS
  ? Array.from({ length: Number(process.env.WALKS) }, (_, index) => 100 + index)
  : [1, 100, 123, 151, 162, 386, 601];
const STEPS = 22;
const PATHS = [
  ...['web1', 'web2', 'web3', 'db1', 'db2', 'moving', 'wrk-1', 'never'].map((host) => `nodes/${host}.net/enc`),
  ...['roles::web', 'roles::db', 'ntp'].map((role) => `roles/${role}/members`),
];

/** Each version of a stack has values of its own, and other records than the one before. */
const STACKS = {
  roles: (version) => ({
    nodes: [],
    roles: ['roles::web', 'roles::db', 'roles::worker'].map((name) => ({
      name,
      default_params: { role_version: version },
    })),
  }),
  groups: (version) => ({
    nodes: [],
    groups: [
      { name: 'all', match: { certname: '*' }, params: { group_version: version } },
      { name: 'burst', match: { certname: 'wrk-*' }, admit: { role: 'roles::worker', environment: 'production' } },
      ...(version % 2 ? [{ name: 'timed', match: { role: 'roles::db' }, classes: { ntp: {} } }] : []),
    ],
  }),
  web: (version) => ({
    nodes: [
      node('web1.net', { role: version % 3 === 1 ? 'roles::db' : 'roles::web' }),
      node(version % 2 ? 'web2.net' : 'web3.net', { params: { version } }),
    ],
  }),
  db: (version) => ({
    nodes: [
      node('db1.net', { role: 'roles::db', params: { version } }),
      node('db2.net', { role: version % 3 === 1 ? 'roles::web' : 'roles::db' }),
    ].slice(version % 4 === 2 ? 1 : 0),
  }),
};

const someStack = fc.constantFrom(...Object.keys(STACKS));
const someReplica = fc.constantFrom(0, 1);
const someStep = fc.oneof(
  { weight: 5, arbitrary: fc.tuple(fc.constant('change'), someStack) },
  { weight: 4, arbitrary: fc.tuple(fc.constant('repeat'), someStack) },
  { weight: 2, arbitrary: fc.tuple(fc.constantFrom('lose', 'move', 'backUp')) },
  { weight: 2, arbitrary: fc.tuple(fc.constant('restore')) },
  { weight: 3, arbitrary: fc.tuple(fc.constantFrom('restart', 'replace', 'cutOff'), someReplica) },
);

async function answersOf(server) {
  const replies = await Promise.all(PATHS.map((path) => server.get(`/api/v1/${path}`)));
  return replies.map(({ status, text, headers }) => ({
    status,
    text: status === 200 ? text : status,
    isStale: headers.has('age'),
  }));
}

class Walk {
  versions = { roles: 0, groups: 0, web: 0, db: 0 };
  had = PATHS.map(() => new Set());
  replicas = [];
  /** The stack that has the node which moves. */
  owner = 'web';

  async start() {
    this.judge = await startEncapi();
    this.url = await createDatabase();
    for (const index of [0, 1]) {
      const proxy = await proxyTo(this.url);
      const env = { DATABASE_URL: proxy.url, ENCAPI_DATA_DIR: scratch() };
      this.replicas[index] = { proxy, env, server: await startEncapi(env) };
    }
    for (const stack of Object.keys(STACKS)) await this.apply(stack, false);
    await this.noteTruth(this.judge);
    await this.backUp();
    return this;
  }

  get connected() {
    return this.replicas.filter(({ isCutOff }) => !isCutOff);
  }

  async settle() {
    for (const { server } of this.connected)
      await expect.poll(async () => (await server.client.served('web').catch(() => false)) !== false).toBe(true);
  }

  async noteTruth(server) {
    for (const [index, { text }] of (await answersOf(server)).entries()) this.had[index].add(text);
  }

  async apply(stack, isNoted = true, take_from = undefined) {
    const set = { ...STACKS[stack](this.versions[stack]), allow_mass_change: true };
    if (stack === this.owner) set.nodes.push(node('moving.net', { take_from }));
    await this.judge.client.apply(stack, set);
    await this.connected[0].server.client.apply(stack, set);
    if (isNoted) await this.noteTruth(this.judge);
    await this.settle();
  }

  async change(stack) {
    this.versions[stack]++;
    await this.apply(stack);
  }

  repeat(stack) {
    return this.apply(stack);
  }

  async move() {
    const from = this.owner;
    this.owner = from === 'web' ? 'db' : 'web';
    await this.apply(this.owner, true, from);
  }

  async lose() {
    await recreate(this.url);
    await migrate(this.url);
    await this.settle();
  }

  async backUp() {
    this.backup = await dump(this.url);
  }

  async restore() {
    await recreate(this.url);
    await restore(this.url, this.backup);
    await this.settle();
  }

  async restart(index) {
    const replica = this.replicas[index];
    await replica.server.stop();
    replica.server = await startEncapi(replica.env);
    await this.settle();
  }

  /** On another machine, which has no snapshot. */
  replace(index) {
    this.replicas[index].env.ENCAPI_DATA_DIR = scratch();
    return this.restart(index);
  }

  /** One replica always stays connected, and the one that was cut off comes back. */
  async cutOff(index) {
    const away = this.replicas.find(({ isCutOff }) => isCutOff);
    const replica = away ?? this.replicas[index];
    replica.isCutOff = !away;
    replica.proxy[away ? 'reopen' : 'cut']();
    await this.settle();
  }

  async check(done) {
    const answers = (await Promise.all(this.replicas.map(({ server }) => answersOf(server)))).flatMap((its) =>
      its.map((answer, index) => ({ ...answer, index })),
    );
    const untrue = answers.filter(({ status, text, index }) => status !== 503 && !this.had[index].has(text));
    expect(
      untrue.map(({ index, text }) => [PATHS[index], text]),
      `after ${done.join('; ')}`,
    ).toEqual([]);
  }
}

describeWith(['postgres'], 'through applies, restores, losses, restarts and cut-offs', () => {
  test.each(SEEDS)('two replicas give only answers that were true at some time (seed %i)', async (seed) => {
    const walk = await new Walk().start();
    const done = [];
    for (const [action, argument] of fc.sample(someStep, { seed, numRuns: STEPS })) {
      const isOnlyMemory = action === 'replace' && walk.connected.length === 1 && !walk.replicas[argument].isCutOff;
      if (isOnlyMemory) continue;
      await walk[action](argument);
      done.push([action, argument].join(' '));
      await walk.check(done);
    }

    if (walk.connected.length === 1) await walk.cutOff();
    for (const stack of ['db', 'web', 'groups', 'roles']) await walk.repeat(stack);
    await walk.connected[0].server.client.discardRetained();
    await walk.settle();
    for (const { server } of walk.replicas) expect(await answersOf(server)).toEqual(await answersOf(walk.judge));
  });
});
