import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { SCHEMA_VERSION } from '../../migrations/index.ts';
import { ENCAPI_ENC, ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { createDatabase, dump, recreate, restore } from '../support/database.ts';
import { node, spawnEncapi, WORKER } from '../support/encapi.ts';
import { scratch, scratchFile, writeFiles } from '../support/files.ts';
import { everyNode, share } from '../support/groups.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { expectServed } from '../support/provider.ts';
import { loadInRuby } from '../support/puppet.ts';
import {
  auditColumnsOf,
  buildCommit,
  commandsOf,
  exportsOf,
  importFrom,
  routesOf,
  variablesOf,
} from '../support/release.ts';
import { restoreOver } from '../support/restores.ts';
import { deadUrl } from '../support/stand-ins.ts';
import { TOFU, tofuIn } from '../support/tofu.ts';
import { keepDoing } from '../support/traffic.ts';

// Each released commit is built from git, stores data, and is then upgraded to today's build.

const FIRST = '5579b7f';
const SECOND = '3c1bfcd';
const RELEASES = [FIRST, SECOND];
const NEEDS = [...TOFU, 'curl', 'git', 'ruby'];
const EVERY_KIND = join(ROOT, 'test/cases/every-kind.yaml');

/** What a release offered and today's build does not. CHANGELOG.md has each. */
const WITHDRAWN = [
  /^\.\/client (?:StatusBody|StatusView)\b/,
  /^\.\/client (?:Plan|StackRequest)\.mark$/,
  /^\w+ \/api\/v1\/stacks\/\{stack\}(?:\/plan)? (?:body|200)\.mark$/,
  /^get \/api\/v1\/stacks\/\{stack\}\/served (?:\?merged|200\.)/,
  // The variable stays, and its default now depends on the host.
  /^DBSSL=disable$/,
  // Only the text of a note named it.
  /^dist\/encapi-tofu\.cjs ENCAPI_CLASS_PARAMS$/,
  // Only a configuration passed it to its own script.
  /^dist\/encapi-tofu\.cjs ENCAPI_LATE_BASIS$/,
];

const MODULE_CALL = `module "encapi" {
  source = "./encapi"
  stack  = "vms"
  roles  = { "roles::web" = { default_params = { port = 80 } } }
  nodes  = { "vm.example.net" = { role = "roles::web", environment = "production", params = { n = 1 }, classes = { ntp = {} } } }
}`;

const builds = {};

beforeAll(async () => {
  await Promise.all(RELEASES.map(async (commit) => (builds[commit] = await buildCommit(commit))));
});
afterAll(() => {
  for (const { remove } of Object.values(builds)) remove();
});

function rootOf(commit) {
  return builds[commit].root;
}

function exampleOf(commit) {
  return join(rootOf(commit), 'examples/inventory.yaml');
}

function encapiOf(root, args, env) {
  return succeed(process.execPath, [join(root, 'dist/cli/main.js'), ...args], { env });
}

async function serverOf(root, env = {}) {
  const DATABASE_URL = env.DATABASE_URL ?? (await createDatabase('template0'));
  return spawnEncapi({ ...env, DATABASE_URL }, [process.execPath, join(root, 'dist/cli/main.js'), 'serve']);
}

/** Stops a server, and starts today's build on its database. */
async function upgrade(old) {
  await old.stop();
  return serverOf(ROOT, { DATABASE_URL: old.databaseUrl });
}

/** Runs commands of the manual with the build in `root`, and returns what they printed. */
async function useCommands(root, encapi, inventory) {
  const waivers = join(scratch({ 'w.yaml': '- {host: "lab*", reason: unused, expires: 2999-01-01}' }), 'w.yaml');
  const printed = {};
  for (const line of [
    `apply ${inventory} -m first --git-commit abc123`,
    `gate --inventory ${inventory} --waivers ${waivers}`,
    'token create ci --scope full --expires 90d',
    'role set roles::extra --desc Extra --param ports=80,443',
    'node set extra.net --role roles::extra --env production --param ratio=0.1',
    `node set-env ${WORKER} development --for 4h --reason kernel`,
    'node set-env extra.net testing',
    'node enroll extra.net',
    'node delete ns1.main.example.net',
    `classify ${WORKER}`,
    `explain ${WORKER}`,
    'node list',
    'export',
    `apply ${inventory} --dry-run`,
    'revert 8 --dry-run --json',
    'history',
    'validate --stored',
  ]) {
    printed[line.replace(waivers, '')] = await encapiOf(root, line.split(' '), encapi.env);
  }
  return printed;
}

/** The first release's example has nothing that raises the version. */
function useAsFirstRelease(commit, encapi) {
  return useCommands(rootOf(commit), encapi, exampleOf(FIRST));
}

async function schemaOf(url) {
  // The grants and comments of the dump itself are left out.
  return (await dump(url, ['--schema-only', '--no-privileges'])).replace(/^(?:--|\\).*\n/gm, '');
}

const VERSION = 'select max(version) from encapi_internal.migrations';
const EXACT_NODE = node('exact.net', { role: '', verbatim: true, params: { f: 2 }, exact: '{params: {f: 2.0}}' });

/** A reply without what the mark `send_class_params` changes in it. Lookups have nothing of that kind. */
function withoutMarks(path, text) {
  if (path.includes('/stacks/')) return text.replace(/"basis":"\w+"/, '');
  if (!path.endsWith('/explain')) return text.replaceAll(',"send_class_params":false', '');
  const { values, warnings = [], ...rest } = JSON.parse(text);
  const unmarked = values
    .filter(({ field }) => field !== 'send_class_params')
    .map((origin) => JSON.stringify({ ...origin, field: origin.field.replace('unsent ', '') }));
  return JSON.stringify([rest, unmarked.sort(), warnings.filter(({ kind }) => kind !== 'unsent_class_parameters')]);
}

const FORMS = {
  'schema 4': { commit: FIRST, version: 4, more() {} },
  'schema 4 with the later migrations': { commit: SECOND, version: 4, more() {} },
  'schema 5': { commit: SECOND, version: 5, more: (old) => old.seed([EXACT_NODE], {}, 'exact') },
  'schema 6': {
    commit: SECOND,
    version: 6,
    async more(old) {
      await encapiOf(rootOf(SECOND), ['apply', EVERY_KIND, '--stack', 'kinds'], old.env);
      await old.client.setEnvironment('held.example.net', { environment: 'production', for: '4h' });
      await old.lookUp('wrk-1.example.net');
      await vi.waitUntil(async () => (await old.sql('select from audit.admitted_hosts')).length > 0, 30_000);
    },
  },
};

for (const [form, { commit, version, more }] of Object.entries(FORMS)) {
  describeWith(NEEDS, `a database of ${form}`, () => {
    const stored = setUpOnce(async () => {
      const old = await serverOf(rootOf(commit));
      const token = (await useAsFirstRelease(commit, old))['token create ci --scope full --expires 90d'].trim();
      await more(old);
      await old.sql(`update nodes set params = params || '{"from": "psql"}' where certname = '${WORKER}'`);
      await Promise.all([old.lookUp(WORKER), old.lookUp('unknown.net')]);
      await vi.waitUntil(async () => (await old.sql('select from audit.unknown_hosts')).length > 0, 30_000);
      expect(await old.sql(VERSION)).toEqual([{ max: version }]);

      const ofNode = (name) => [
        `/cblr/svc/op/puppet/hostname/${name}`,
        ...['', '/enc', '/enc?class_params=true', '/explain'].map((tail) => `/api/v1/nodes/${name}${tail}`),
      ];
      const lists = `nodes roles statuses export export?stack=default stacks/default history?limit=1000 changesets tokens
        gate-results/latest ${commit === FIRST ? '' : 'groups stacks stacks/kinds'}`;
      const paths = [
        ...(await old.certnames()).flatMap(ofNode),
        ...lists.match(/\S+/g).map((path) => `/api/v1/${path}`),
      ];
      const views = await old.sql("select 'audit.' || viewname as name from pg_views where schemaname = 'audit'");
      const selects = [];
      for (const name of [...views.map((view) => view.name), 'audit.classification_at(now())']) {
        const [row] = await old.sql(`select * from ${name} limit 1`);
        selects.push(`select ${Object.keys(row ?? {})} from ${name} as rows order by rows::text`);
      }
      const answerOf = async (encapi, path) => {
        const { status, text } = await encapi.get(path, { token, headers: { 'encapi-probe': '1' } });
        // The first release lacks these warnings, and left out Hiera files that Puppet reads.
        const later = /,"warnings":\[.*\](?=\}$)|"hieradata\/roles\.e?yaml",/gm;
        // `explain` called the missing environment under an override `testing`.
        const shown = text.replace('{"layer":"node","value":null}', '{"layer":"node","value":"testing"}');
        return `${path} ${status} ${withoutMarks(path, commit === FIRST ? shown.replace(later, '') : shown)}`;
      };
      const everything = async (encapi) => {
        const answers = [];
        for (const path of paths) answers.push(await answerOf(encapi, path));
        return { answers, audit: await Promise.all(selects.map((select) => encapi.sql(select))) };
      };
      const before = await everything(old);
      expect(before.answers.filter((answer) => answer.split(' ')[1] !== '200')).toEqual([]);
      // Only audit.fallback_hosts is empty.
      expect(before.audit.filter((rows) => rows.length === 0)).toHaveLength(1);
      await old.stop();

      const backup = await dump(old.databaseUrl);
      const copy = await createDatabase('template0');
      await restore(copy, backup);
      return { everything, before, backup, copy, today: await upgrade(old) };
    });

    /** The history also says what the backup lacks, and nothing else is added. */
    async function expectAsBeforeRestore() {
      const { client } = stored.today;
      await expect
        .poll(async () => (await client.retained()).lost.map(({ name, state }) => `${name} ${state}`).sort())
        .toEqual(['extra.net undeleted', 'later missing']);
      const { answers, audit } = await stored.everything(stored.today);
      const isOfLoss = ({ kind, message }) => kind === 'loss' || message?.startsWith('The database has lost');
      const withoutLoss = (answer) =>
        answer.replace(
          /^(\/api\/v1\/(?:history|changesets)\S* 200 \[)\{.*?The database has lost.*?\},(?=\{"(?:id|changeset)":)/,
          '$1',
        );
      expect({
        answers: answers.map(withoutLoss),
        audit: audit.map((rows) => rows.filter((row) => !isOfLoss(row))),
      }).toEqual(stored.before);
      await client.discardRetained();
    }

    /** Leaves the database with a group, and without a node, that no backup knows of. */
    async function moveOn() {
      await share(stored.today, [everyNode('later', { params: { later: true } })]);
      await stored.today.client.nodes.delete('extra.net');
    }

    test('gives the same answers, history and audit rows', async () => {
      expect(await stored.everything(stored.today)).toEqual(stored.before);
    });

    test('has just the nodes marked whose class parameters were not sent', async () => {
      const marked = await stored.today.sql("select certname from nodes where send_class_params <> 'true' order by 1");
      expect(marked.map(({ certname }) => certname)).toEqual([
        WORKER,
        ...(version === 6 ? ['ordered.example.net'] : []),
      ]);
    });

    test('ends with the schema of a new database', async () => {
      expect(await schemaOf(stored.today.databaseUrl)).toBe(await schemaOf(await createDatabase()));
    });

    test('is migrated when its backup is restored under a running replica', async () => {
      await moveOn();
      await recreate(stored.today.databaseUrl);
      await restore(stored.today.databaseUrl, stored.backup);
      await expectAsBeforeRestore();
    });

    test.each(['psql', 'pg_restore'])(
      'is migrated when %s restores its backup over the new schema',
      async (program) => {
        await moveOn();
        await restoreOver(stored.today.databaseUrl, stored.copy, program);
        await expectAsBeforeRestore();
        expect(await schemaOf(stored.today.databaseUrl)).toBe(await schemaOf(await createDatabase()));
      },
    );

    test("takes the manual's commands from today's build", async () => {
      const { env, client } = stored.today;
      for (const line of [
        'revert 8',
        `node restore-env ${WORKER}`,
        // This node has no environment to return to, so validate --stored would list its override.
        ...(version === 6 ? ['node restore-env held.example.net'] : []),
        `apply ${exampleOf(FIRST)}`,
        `gate --inventory ${exampleOf(FIRST)}`,
        `history ${WORKER}`,
        'stack list',
        'validate --stored',
      ]) {
        await encapiOf(ROOT, line.split(' '), env);
      }
      expect(await client.nodes.get(WORKER)).toMatchObject({ environment: 'production' });
    });

    test('is served by its release again once its backup is restored into an empty database', async () => {
      const old = await serverOf(rootOf(commit), { DATABASE_URL: stored.copy });
      expect(await stored.everything(old)).toEqual(stored.before);
    });
  });
}

for (const commit of RELEASES) {
  describeWith(NEEDS, `a rolling upgrade from ${commit}`, () => {
    const rolled = setUpOnce(async () => {
      const [leaving, staying] = await serverOf(rootOf(commit)).then(async (first) => [
        first,
        await serverOf(rootOf(commit), { DATABASE_URL: first.databaseUrl }),
      ]);
      await encapiOf(rootOf(commit), ['apply', commit === FIRST ? exampleOf(FIRST) : EVERY_KIND], leaving.env);
      const names = [...(await leaving.certnames()), ...(commit === FIRST ? [] : ['wrk-1.example.net'])];
      const expected = [];
      for (const name of names) expected.push(`200 ${(await leaving.lookUp(name)).text}`);
      await staying.lookUp('makes-it-catch-up');

      const replicas = [leaving, staying];
      const answerOf = async (replica, index) => {
        const { status, text } = await replica.lookUp(names[index]);
        return `${status} ${text}` === expected[index] ? 'right' : `${names[index]}: ${status} ${text}`;
      };
      const stopLookups = keepDoing((round) =>
        Promise.all(replicas.map((each) => answerOf(each, round % names.length))),
      );
      const today = await serverOf(ROOT, { DATABASE_URL: leaving.databaseUrl });
      await vi.waitUntil(async () => (await today.get('/readyz')).status === 200, 30_000);
      replicas[0] = today;
      await sleep(1000);
      await leaving.stop();
      await sleep(2000);
      const answers = (await stopLookups()).flat();
      await today.seed([node('new.net')], { groups: [everyNode('later', { params: { later: true } })] }, 'later');
      await sleep(1000);
      return { answers, staying, known: names[0], expected: expected[0] };
    });

    test('loses no lookup, and answers none wrongly', () => {
      expect(rolled.answers.length).toBeGreaterThan(100);
      expect(new Set(rolled.answers)).toEqual(new Set(['right']));
    });

    test('leaves an old replica serving its memory as stale', async () => {
      const { status, text, headers } = await rolled.staying.lookUp(rolled.known);
      expect([`${status} ${text}`, headers.has('age')]).toEqual([rolled.expected, true]);
    });

    test('keeps an old replica from denying a node that was added since', async () => {
      expect((await rolled.staying.lookUp('new.net')).status).toBe(503);
    });

    test('keeps an old replica from writing', async () => {
      expect((await rolled.staying.request('PUT', '/api/v1/statuses/x', {})).status).toBe(503);
    });

    test('keeps an old replica from starting again', async () => {
      const DATABASE_URL = rolled.staying.databaseUrl;
      await expect(serverOf(rootOf(commit), { DATABASE_URL })).rejects.toThrow(`schema version ${SCHEMA_VERSION}`);
    });
  });
}

/** Each writes a configuration with the build in `root`, and returns the folder for tofu. */
const WAYS_TO_TOFU = {
  'a synthesized stack': async (root, folder, commit) => {
    await encapiOf(root, ['synth', commit === FIRST ? exampleOf(FIRST) : EVERY_KIND, '--out', folder]);
    return folder;
  },
  'the HCL module': async (root, folder) => {
    await encapiOf(root, ['module', '--out', join(writeFiles(folder, { 'main.tf': MODULE_CALL }), 'encapi')]);
    return folder;
  },
  constructs: async (root, folder) => {
    await succeed(process.execPath, [join(root, 'dist/cdktf/main.js')], { env: { CDKTF_OUTDIR: join(folder, 'out') } });
    // A synthesis empties its output folder, so the state lives in a copy.
    await succeed('cp', ['-R', `${join(folder, 'out/stacks/encapi')}/.`, join(folder, 'work')]);
    return join(folder, 'work');
  },
};

for (const commit of RELEASES) {
  for (const [way, write] of Object.entries(WAYS_TO_TOFU)) {
    describeWith(NEEDS, `the state of ${way} from ${commit}`, () => {
      const upgraded = setUpOnce(async () => {
        const folder = scratch();
        const old = await serverOf(rootOf(commit));
        const seeded = tofuIn(await write(rootOf(commit), folder, commit), old);
        await seeded.init();
        await seeded.apply();
        const today = await upgrade(old);
        const stack = tofuIn(seeded.folder, today);
        const [{ changeset: last }] = await today.client.changesets();
        const marked = await today.sql("select certname from nodes where send_class_params = 'false'");
        /** Each column that has been written since the upgrade, with its record. */
        const written = () =>
          today.sql(
            `select name as certname, key from audit.changes, jsonb_each(coalesce(after, before))
              where changeset > $1 and (before -> key is distinct from after -> key)`,
            [last],
          );
        const unmarking = marked.map(({ certname }) => ({ certname, key: 'send_class_params' }));
        const oldApply = await stack.tryApply();
        const oldWrites = await written();

        await write(ROOT, folder, commit);
        await stack.init();
        const { output: planText } = await stack.tofu(['plan', '-out=saved']);
        const { resource_changes } = JSON.parse(
          await succeed('tofu', ['show', '-json', 'saved'], { cwd: stack.folder }),
        );
        const summary = await today.cli('show-plan', join(stack.folder, 'saved'));
        const served = expectServed(today, await today.certnames());
        await stack.apply();
        await served();
        const shown = oldApply.output + planText;
        return { today, stack, written, unmarking, oldApply, oldWrites, shown, summary, planned: resource_changes };
      });

      test(`${commit === FIRST ? 'fails' : 'applies'} with its old configuration, and ${commit === FIRST ? 'writes nothing' : 'only removes marks'}`, () => {
        expect(upgraded.oldApply.code, upgraded.oldApply.output).toBe(commit === FIRST ? 1 : 0);
        expect(upgraded.oldWrites).toEqual(commit === FIRST ? [] : upgraded.unmarking);
      });

      if (way === 'the HCL module')
        test('moves to the provider with no change to any host', () => {
          const created = upgraded.planned.filter(({ change }) => change.actions.includes('create'));
          const after = { deleted_hosts: null, reclassified_hosts: null, changed_hosts: null, added_hosts: null };
          expect(created).toMatchObject([{ type: 'encapi_stack', change: { after } }]);
          expect(upgraded.summary).toMatchObject({ code: 0, stdout: "No host's answer changes.\n" });
        });
      else
        test('plans no change to any node after a new synth', () => {
          const changed = upgraded.planned
            .filter(({ change }) => change.actions[0] !== 'no-op')
            .map(({ name }) => name);
          // The first apply from a state of version 1 makes it the holder.
          const ofNewHolder = ['commit', 'guard', 'lifetime', 'witness', 'start', 'changes'];
          const expected = [...(commit === FIRST ? ofNewHolder : []), 'lifetime', 'receipt'];
          expect(changed.filter((name) => !expected.includes(name))).toEqual([]);
          expect(upgraded.planned.find(({ name }) => name === 'lifetime').change.actions).not.toContain('delete');
        });

      test('shows the removal of each mark in a plan', () => {
        expect(upgraded.shown.includes('send_class_params: false')).toBe(upgraded.unmarking.length > 0);
      });

      test('writes nothing else when it is applied again', async () => {
        await upgraded.stack.expectEmptyPlan();
        expect(await upgraded.written()).toEqual(upgraded.unmarking);
      });

      test('holds its stack', async () => {
        const [{ name }] = await upgraded.today.client.stacks();
        await expect(upgraded.today.seed([], { allow_mass_change: true }, name)).rejects.toThrow(
          'is held by a tofu state',
        );
      });

      test('deletes its nodes when it is destroyed', async () => {
        expect((await upgraded.stack.destroy()).code).toBe(0);
        expect(await upgraded.today.certnames()).toEqual([]);
      });
    });
  }
}

for (const commit of RELEASES) {
  describeWith(NEEDS, `release ${commit}`, () => {
    test("has a command line that prints the same against today's server", async () => {
      // Today's server sends the class parameters that the releases kept back.
      const example = readFileSync(exampleOf(FIRST), 'utf8').replace(/(?<=profiles::puppet::agent: ).*/, '{}');
      const inventory = scratchFile('inventory.yaml', example);
      const steady = async (encapi) =>
        Object.entries(await useCommands(rootOf(commit), encapi, inventory)).map(([command, output]) => {
          const text = output.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z|(encapi|enroll)_[\da-f]{64}/g, '');
          return [command, command.endsWith('--json') ? JSON.parse(text) : text];
        });
      // JSON may gain fields.
      expect(await steady(await spawnEncapi())).toMatchObject(await steady(await serverOf(rootOf(commit))));
    });

    describe("against today's server", () => {
      const declared = node('a.net', { params: { ports: '80,443' }, classes: { ntp: { iburst: true } } });
      const used = setUpOnce(async () => {
        const encapi = await spawnEncapi();
        const { EncapiClient } = await importFrom(rootOf(commit), 'dist/client/index.js');
        const client = new EncapiClient({ url: encapi.url, token: encapi.env.ENCAPI_WRITE_TOKEN });
        const { counts } = await client.apply('default', { nodes: [declared] });
        const { document } = await client.classify('a.net');
        return { encapi, client, counts, document, script: join(rootOf(commit), 'puppet/encapi-enc') };
      });

      test('has a client that works', async () => {
        expect(used.counts.create).toBe(1);
        expect(await used.client.nodes.list()).toEqual([{ ...declared, stack: 'default' }]);
        await expect(used.client.classify('b.net')).rejects.toMatchObject({ status: 404, code: 'not_found' });
      });

      test('has an encapi-enc that knows a 404', async () => {
        expect((await run(used.script, ['b.net'], { env: used.encapi.env })).output).toContain(
          'b.net is not known to encapi',
        );
      });

      test('has an encapi-enc that takes an answer without enc_role', async () => {
        await used.encapi.seed([node('taken.net', { enc_variables: false })], {}, 'taken');
        const [document] = await loadInRuby([await succeed(used.script, ['taken.net'], { env: used.encapi.env })]);
        expect(document).toMatchObject({
          classes: ['roles::web'],
          parameters: expect.not.objectContaining({ enc_role: expect.anything() }),
        });
      });

      test("has an encapi-enc whose cache today's script reads", async () => {
        const ENCAPI_CACHE_DIR = scratch();
        const written = await succeed(used.script, ['a.net'], { env: { ...used.encapi.env, ENCAPI_CACHE_DIR } });
        const cached = await succeed(ENCAPI_ENC, ['a.net'], { env: { ENCAPI_URL: await deadUrl(), ENCAPI_CACHE_DIR } });
        expect(written).toBe(used.document);
        expect(cached).toContain(used.document);
      });
    });

    test('has no export, route, command, flag, variable or audit column that is gone unannounced', async () => {
      const released = rootOf(commit);
      const [old, today] = [await serverOf(released), await spawnEncapi()];
      const moduleInterface = async (root) => {
        const folder = scratch();
        await encapiOf(root, ['module', '--out', folder]);
        return readFileSync(join(folder, 'main.tf'), 'utf8').match(/^(?:variable|output) "\w+"/gm);
      };
      for (const [list, then, now, sample] of [
        [exportsOf, released, ROOT, './client EncapiClient.classify'],
        [commandsOf, released, ROOT, ' encapi import cobbler --drop-param VALUE'],
        [variablesOf, released, ROOT, 'puppet/encapi-enc ENCAPI_CACHE_DIR'],
        [moduleInterface, released, ROOT, 'output "commit_id"'],
        [routesOf, old, today, 'get /api/v1/nodes 200[].override_until'],
        [auditColumnsOf, old, today, 'changes 7 before jsonb'],
      ]) {
        const [had, has] = [await list(then), new Set(await list(now))];
        expect(had).toContain(sample);
        expect(had.filter((line) => !has.has(line) && !WITHDRAWN.some((pattern) => pattern.test(line)))).toEqual([]);
      }
    });
  });
}

describeWith(NEEDS, `what only ${SECOND} stored`, () => {
  test('is served from its snapshot while the database is away', async () => {
    const ENCAPI_SNAPSHOT_DIR = scratch();
    const old = await serverOf(rootOf(SECOND), { ENCAPI_SNAPSHOT_DIR });
    await encapiOf(rootOf(SECOND), ['apply', EVERY_KIND], old.env);
    const names = [...(await old.certnames()), 'wrk-1.example.net'];
    const answers = (encapi) => Promise.all(names.map(async (name) => (await encapi.lookUp(name)).text));
    const before = await answers(old);
    await old.stop();
    const DATABASE_URL = `postgres://127.0.0.1:1${new URL(old.databaseUrl).pathname}`;
    expect(await answers(await serverOf(ROOT, { DATABASE_URL, ENCAPI_SNAPSHOT_DIR }))).toEqual(before);
  });

  test.each(['yaml', 'json'])("is exported as %s by today's build just as by its own", async (format) => {
    const old = await serverOf(rootOf(SECOND));
    await encapiOf(rootOf(SECOND), ['apply', EVERY_KIND], old.env);
    const exported = (root) => encapiOf(root, ['export', '--format', format], old.env);
    expect(await exported(ROOT)).toBe(await exported(rootOf(SECOND)));
  });
});

describeWith(NEEDS, `what only ${FIRST} stored`, () => {
  test('has its secret blanked in the history and in the mark', async () => {
    const [old, folder] = [await serverOf(rootOf(FIRST)), scratch()];
    const write = WAYS_TO_TOFU['the HCL module'];
    const stack = tofuIn(await write(rootOf(FIRST), folder), old);
    for (const n of [`"Canary7x-ü'${'0123456789'.repeat(20)}"`, '"ENC[PKCS7,AAAA]"']) {
      writeFiles(folder, { 'main.tf': MODULE_CALL.replace('n = 1', `n = ${n}`) });
      await stack.init();
      await stack.apply();
    }
    const today = await upgrade(old);
    expect((await today.client.redact({ kind: 'node', name: 'vm.example.net', key: 'n' })).marks).toBe(1);
    expect(await dump(old.databaseUrl)).not.toContain('Canary7x');
    expect(await encapiOf(rootOf(FIRST), ['history', 'vm.example.net'], today.env)).toMatch(
      /redaction.*redacted value 1/s,
    );
  });

  test("is shown by today's console", async () => {
    const old = await serverOf(rootOf(FIRST));
    await useAsFirstRelease(FIRST, old);
    const today = await upgrade(old);
    const pages = `cutover nodes?name=ns1 nodes?param=b2 nodes/${WORKER} nodes/ns1.main.example.net roles roles/roles::extra
        groups stacks/default gates/1 gates/1/changes edits hosts/fallback hosts/admitted changesets/1`;
    for (const path of ['', ...pages.split(/\s+/)].map((tail) => `/ui/${tail}`.replace(/\/$/, ''))) {
      expect((await today.request('GET', path)).status, path).toBe(200);
    }
    expect((await today.get('/ui/edits')).text).toMatch(/ns1.main.example.net.*deleted/s);
  });

  test('is served as before until a plan has shown that its files are read differently', async () => {
    const released = rootOf(FIRST);
    const old = await serverOf(released);
    const folder = scratch({
      'a.net.yaml': 'classes: [web, zz, aa]\nparameters: {reboot_ok: no}',
      'i.yaml': 'nodes: {b.net: {role: web, environment: production, params: {acl: {z: 1, a: 1}, ports: {80: http}}}}',
    });
    await encapiOf(released, ['apply', folder], old.env);
    const answers = (encapi) => Promise.all(['a.net', 'b.net'].map(async (name) => (await encapi.lookUp(name)).text));
    const before = await answers(old);
    const today = await upgrade(old);
    expect(await answers(today)).toEqual(before);
    const { stdout } = await today.cli('apply', folder, '--dry-run');
    for (const line of [
      '+ verbatim: true',
      '~ params.reboot_ok: "no" -> false',
      '~ class_order (only the order changes): ["web", "aa", "zz"] -> ["web", "zz", "aa"]',
      '~ params.acl (only the order changes)',
      '~ params.ports: {"80": "http"} -> {80: "http"}',
    ]) {
      expect(stdout).toContain(line);
    }
  });
});
