import { expect, test } from 'vitest';
import { impactOn } from '../support/answers.ts';
import { SEED } from '../support/arbitraries.ts';
import { startEncapi } from '../support/encapi.ts';
import { describeWith } from '../support/programs.ts';

// Plans and applies of several stacks, in any order with overrides, edits in psql and reverts. Only what lookups answer
// is the judge.

const STACKS = ['red', 'green', 'blue'];
const ROLES = ['roles::web', 'roles::database', 'roles::mail'];
const ZONES = ['core', 'edge', 'lab'];
const CLASSES = ['ntp', 'waf', 'backup'];
const ADMITTED = ['wrk-1.net', 'wrk-2.net'];
const namesOf = (stack) => [1, 2, 3].map((number) => `${stack}${number}.net`);
const HOSTS = [...STACKS.flatMap(namesOf), ...ADMITTED];
const ROUNDS = 250;
/** What a write may be refused for here. */
const REFUSALS = ['stale_plan', 'owned_by_other_stack', 'conflict', 'unknown_reference'];

function randomFrom(seed) {
  let state = seed;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  const pick = (items) => items[Math.floor(next() * items.length)];
  return { pick, chance: (share) => next() < share };
}

/** One edit of a stack's code. Each stack has a priority of its own for its group, so that none ties. */
function edit(stack, code, { pick, chance }) {
  const classes = () =>
    chance(0.4) ? {} : { [pick(CLASSES)]: chance(0.5) ? {} : { [pick(['p', 'q'])]: pick([1, 2]) } };
  const values = () => (chance(0.3) ? {} : { [pick(['x', 'y'])]: pick([1, 2]) });
  const name = pick(stack === 'red' ? [...namesOf(stack), ADMITTED[0]] : namesOf(stack));
  const fresh = { role: pick(ROLES), environment: 'production', params: { zone: pick(ZONES) } };
  const change = (fields) => Object.assign(code.nodes, { [name]: { ...(code.nodes[name] ?? fresh), ...fields } });
  const priority = STACKS.indexOf(stack) + 1;
  const role = ROLES[STACKS.indexOf(stack)];
  const admit = { role: pick(ROLES), environment: pick(['production', 'staging']) };
  pick([
    () => change({ params: { zone: pick(ZONES), ...values() } }),
    () => change({ params: { zone: pick(ZONES) } }),
    () => change({ role: pick(ROLES) }),
    () => change({ environment: pick(['production', 'staging']) }),
    () => change({ classes: classes() }),
    () => delete code.nodes[name],
    () =>
      (code.groups[stack] = {
        priority,
        match: { params: { zone: pick(ZONES) } },
        classes: classes(),
        params: values(),
      }),
    () => (code.groups[`${stack}-burst`] = { priority: 10 + priority, match: { certname: 'wrk-*.net' }, admit }),
    () => delete code.groups[pick([stack, `${stack}-burst`])],
    () => (code.roles[role] = { description: stack, classes: classes(), default_params: values() }),
    () => delete code.roles[role],
  ])();
}

function requestOf({ nodes, groups, roles }) {
  const hasRoles = Object.keys(roles).length > 0;
  return structuredClone({
    nodes: Object.entries(nodes).map(([certname, fields]) => ({ certname, ...fields })),
    groups: Object.entries(groups).map(([name, fields]) => ({ name, ...fields })),
    roles: hasRoles ? ROLES.map((name) => ({ name, ...roles[name] })) : undefined,
    allow_mass_change: true,
  });
}

function unlessRefused(error) {
  if (!REFUSALS.includes(error.code)) throw error;
  return undefined;
}

async function answersOf(encapi) {
  // A lookup of an unknown host makes the replica catch up with psql.
  await encapi.lookUp('nobody.invalid');
  const answers = await Promise.all(HOSTS.map((certname) => encapi.lookUp(certname)));
  expect(answers.filter(({ status }) => status !== 200 && status !== 404)).toEqual([]);
  return answers.map(({ status, text }) => (status === 200 ? [text] : undefined));
}

/** Returns whether the write was made. It may delete or reclassify only the hosts that `changes` says so of. */
async function judged(encapi, changes, write) {
  const before = await answersOf(encapi);
  const result = await write().catch(unlessRefused);
  const after = await answersOf(encapi);
  const harmed = HOSTS.filter((_, at) => ['deleted', 'reclassified'].includes(impactOn(before[at], after[at])));
  // The plan of a new node has all that it will get, whether or not a group has admitted the host meanwhile.
  const named = changes
    .filter(({ action, impact }) => action === 'create' || ['deleted', 'reclassified'].includes(impact))
    .map(({ name }) => name);
  expect(harmed.filter((certname) => !named.includes(certname))).toEqual([]);
  if (!result) expect(after).toEqual(before);
  return result && { harmed };
}

/** Nothing that the stack owns, or defined before, may be on the server unless its code has it. */
async function expectOnlyItsCode(encapi, stack, request) {
  const owned = async (table, key, fields) =>
    encapi.sql(`select ${key}, ${fields} from ${table} where stack = $1 order by 1`, [stack]);
  const sorted = (records, key) => records.toSorted((a, b) => (a[key] < b[key] ? -1 : 1));
  expect(await owned('nodes', 'certname', 'role, params, classes')).toEqual(
    sorted(request.nodes, 'certname').map(({ certname, role, params, classes = {} }) => ({
      certname,
      role,
      params,
      classes,
    })),
  );
  expect(await owned('encapi_internal.groups', 'name', 'match, params, classes')).toEqual(
    sorted(request.groups, 'name').map(({ name, match, params = {}, classes = {} }) => ({
      name,
      match,
      params,
      classes,
    })),
  );
  const name = ROLES[STACKS.indexOf(stack)];
  const { default_params = {}, classes = {} } = request.roles?.find((role) => role.name === name) ?? {};
  const [stored] = await encapi.sql('select default_params, classes from roles where name = $1', [name]);
  expect(stored ?? { default_params: {}, classes: {} }).toEqual({ default_params, classes });
}

describeWith(['postgres'], 'interleaved writes', () => {
  test.each([0, 1, 2])('delete or reclassify no host that their plan did not name (run %i)', async (run) => {
    const random = randomFrom(SEED + run);
    const { pick, chance } = random;
    const encapi = await startEncapi();
    const { client, sql } = encapi;
    for (const name of ROLES) await client.roles.put(name, {});
    for (const name of ['production', 'staging', 'testing', 'branch']) await client.statuses.put(name, {});
    // These hosts have asked, as the recorder would note after a few seconds.
    await sql(`insert into encapi_internal.lookups select 'admitted', unnest($1::text[]), now(), now()`, [ADMITTED]);
    const codes = new Map(STACKS.map((stack) => [stack, { nodes: {}, groups: {}, roles: {} }]));
    const saved = [];
    const tally = { applied: 0, harmful: 0, refused: 0, overtaken: 0, reverted: 0 };
    let writes = 0;

    const planApply = async () => {
      const stack = pick(STACKS);
      do edit(stack, codes.get(stack), random);
      while (chance(0.5));
      const request = requestOf(codes.get(stack));
      const late = chance(0.3) ? request.nodes.map((_, index) => ['nodes', index, 'params', 'zone']) : undefined;
      const { changes, effect } = await client.plan(stack, { ...request, unknown: late });
      const check = () => expectOnlyItsCode(encapi, stack, request);
      saved.push({ changes, at: writes, write: () => client.apply(stack, { ...request, effect }), check });
    };
    const planRevert = async () => {
      const { changeset } = pick(await client.changesets({ limit: 4 }));
      const plan = await client.revert(changeset, { dry_run: true }).catch(unlessRefused);
      const write = () => client.revert(changeset, { effect: plan.effect, allow_mass_change: true });
      if (plan)
        saved.push({
          changes: [...plan.changes, ...(plan.reached ?? [])],
          at: writes,
          write,
          check: () => tally.reverted++,
        });
    };
    const applySaved = async () => {
      if (saved.length === 0) return;
      const [{ changes, at, write, check }] = saved.splice(saved.indexOf(pick(saved)), 1);
      const result = await judged(encapi, changes, write);
      tally[result ? 'applied' : 'refused']++;
      if (!result) return;
      if (result.harmed.length > 0) tally.harmful++;
      if (at < writes++) tally.overtaken++;
      await check();
    };
    const override = async () => {
      const certname = pick(await encapi.certnames());
      const move = () =>
        client.setEnvironment(
          certname,
          chance(0.5) ? { environment: 'testing' } : { environment: 'branch', for: '1h' },
        );
      if (certname) await (chance(0.4) ? client.endOverride(certname) : move()).catch(unlessRefused);
    };
    const editInPsql = () => {
      const stack = pick(STACKS);
      const certname = pick(namesOf(stack));
      return pick([
        () => sql(`update nodes set params = params || $2 where certname = $1`, [certname, { zone: pick(ZONES) }]),
        () => sql('update nodes set role = $2 where certname = $1', [certname, pick(ROLES)]),
        () => sql('delete from nodes where certname = $1', [certname]),
        () =>
          sql(
            `insert into nodes (certname, role, environment, stack) values ($1, $2, 'production', $3) on conflict do nothing`,
            [certname, pick(ROLES), stack],
          ),
        () => sql('update roles set classes = $2 where stack = $1', [stack, { [pick(CLASSES)]: {} }]),
        () => sql('update encapi_internal.groups set classes = $2 where name = $1', [stack, { [pick(CLASSES)]: {} }]),
      ])();
    };

    const actions = [...Array(4).fill(planApply), ...Array(6).fill(applySaved), planRevert, override, editInPsql];
    for (let round = 0; round < ROUNDS; round++) await pick(actions)();
    for (const [what, count] of Object.entries(tally)) expect(count, what).toBeGreaterThan(0);
  });
});
