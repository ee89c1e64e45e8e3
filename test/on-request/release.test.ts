import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ROOT } from '../../scripts/project.ts';
import { alterDatabase, createDatabase, dump, restore } from '../support/database.ts';
import { node, spawnEncapi, WORKER } from '../support/encapi.ts';
import { scratch, writeFiles } from '../support/files.ts';
import { answerOf, everyNode, share } from '../support/groups.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { proxyTo } from '../support/proxy.ts';
import {
  auditColumnsOf,
  buildCommit,
  commandsOf,
  exportsOf,
  importFrom,
  routesOf,
  variablesOf,
} from '../support/release.ts';
import { deadUrl } from '../support/stand-ins.ts';
import { TOFU, tofuIn } from '../support/tofu.ts';
import { keepDoing } from '../support/traffic.ts';

/** Every released commit. Each is built from git and run beside today's build. */
const RELEASES = ['5579b7f'];

const MODULE_CALL = `module "encapi" {
  source = "./encapi"
  stack  = "vms"
  roles  = { "roles::web" = { default_params = { port = 80 } } }
  nodes  = { "vm.example.net" = { role = "roles::web", environment = "production", params = { n = 1 }, classes = { ntp = {} } } }
}`;

/** An answer of the release, with the Hiera files that Puppet reads for `roles::extra` and that the release left out. */
function corrected(answer) {
  return answer.replace('"hieradata/roles/extra.yaml"', '"hieradata/roles.yaml","hieradata/roles.eyaml",$&');
}

function encapiOf(root, args, env) {
  return succeed(process.execPath, [join(root, 'dist/cli/main.js'), ...args], { env });
}

function serverOf(root, DATABASE_URL) {
  return spawnEncapi({ DATABASE_URL }, [process.execPath, join(root, 'dist/cli/main.js'), 'serve']);
}

/** Writes a configuration with the build in `root`, and returns the folder for tofu. The input is always the release's. */
const WAYS_TO_TOFU = {
  'a synthesized stack': async (root, folder, released) => {
    await encapiOf(root, ['synth', join(released, 'examples/inventory.yaml'), '--out', folder]);
    return folder;
  },
  'the HCL module': async (root, folder) => {
    await encapiOf(root, ['module', '--out', join(folder, 'encapi')]);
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
  describeWith([...TOFU, 'curl', 'git'], `release ${commit}`, () => {
    let [released, remove] = ['', () => {}];
    beforeAll(async () => {
      ({ root: released, remove } = await buildCommit(commit));
    });
    afterAll(() => remove());
    const example = () => join(released, 'examples/inventory.yaml');
    const releasedServer = async () => serverOf(released, await createDatabase('template0'));

    /** Runs a day's commands with the release's command line, and returns what they printed. */
    async function useCommands(encapi) {
      const waivers = join(scratch({ 'w.yaml': '- {host: "lab*", reason: unused, expires: 2999-01-01}' }), 'w.yaml');
      const printed = {};
      for (const line of [
        `apply ${example()} -m first --git-commit abc123`,
        `gate --inventory ${example()} --waivers ${waivers}`,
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
        `apply ${example()} --dry-run`,
        'revert 8 --dry-run --json',
        'history',
        'validate --stored',
      ]) {
        printed[line.replace(waivers, '')] = await encapiOf(released, line.split(' '), encapi.env);
      }
      return printed;
    }

    test('left a database that opens whole, with the same answers and audit rows', async () => {
      const old = await releasedServer();
      const token = (await useCommands(old))['token create ci --scope full --expires 90d'].trim();
      await old.sql(`update nodes set params = params || '{"from": "psql"}' where certname = '${WORKER}'`);
      await Promise.all([old.lookUp(WORKER), old.lookUp('unknown.net')]);
      await expect.poll(() => old.sql('select from encapi_internal.lookups')).toHaveLength(2);

      const ofNode = (name) => [
        `/cblr/svc/op/puppet/hostname/${name}`,
        ...['', '/enc', '/enc?class_params=true', '/explain'].map((tail) => `/api/v1/nodes/${name}${tail}`),
      ];
      const paths = [
        ...(await old.certnames()).flatMap(ofNode),
        ...'nodes roles statuses export export?stack=default stacks/default history?limit=1000 changesets tokens gate-results/latest'
          .split(' ')
          .map((path) => `/api/v1/${path}`),
      ];
      const views = await old.sql("select 'audit.' || viewname as name from pg_views where schemaname = 'audit'");
      const selects = [];
      for (const name of [...views.map((view) => view.name), 'audit.classification_at(now())']) {
        const [row] = await old.sql(`select * from ${name} limit 1`);
        selects.push(`select ${Object.keys(row ?? {})} from ${name} as rows order by rows::text`);
      }
      const everything = async (encapi) => ({
        answers: await Promise.all(
          paths.map((path) =>
            encapi
              .get(path, { token, headers: { 'encapi-probe': '1' } })
              // `explain` has gained this field.
              .then(({ status, text }) => `${path} ${status} ${text.replace(/,"warnings":\[.*\](?=\}$)/m, '')}`),
          ),
        ),
        audit: await Promise.all(selects.map((select) => encapi.sql(select))),
      });
      const before = await everything(old);
      expect(before.answers.filter((answer) => answer.split(' ')[1] !== '200')).toEqual([]);
      // Only audit.fallback_hosts is empty.
      expect(before.audit.filter((rows) => rows.length === 0)).toHaveLength(1);
      await old.stop();
      const backup = await dump(old.databaseUrl);

      const expected = { ...before, answers: before.answers.map(corrected) };
      const today = await serverOf(ROOT, old.databaseUrl);
      expect(await everything(today)).toEqual(expected);
      await today.client.revert(8);
      await restore(old.databaseUrl, backup);
      await today.stop();
      expect(await everything(await serverOf(ROOT, old.databaseUrl))).toEqual(expected);
    });

    test("has a command line that prints the same against today's server", async () => {
      const steady = (printed) =>
        JSON.stringify(printed, null, 1).replace(/\d{4}-\d\d-\d\dT[\d:.]+Z|(encapi|enroll)_[\da-f]{64}/g, '');
      expect(steady(await useCommands(await spawnEncapi()))).toBe(steady(await useCommands(await releasedServer())));
    });

    test("has a client and an encapi-enc that work against today's server, and a cache that today's script reads", async () => {
      const encapi = await spawnEncapi();
      const { EncapiClient } = await importFrom(released, 'dist/client/index.js');
      const client = new EncapiClient({ url: encapi.url, token: encapi.env.ENCAPI_WRITE_TOKEN });
      await expect(client.classify('a.net')).rejects.toMatchObject({ status: 404, code: 'not_found' });
      const declared = node('a.net', { params: { ports: '80,443' }, classes: { ntp: { iburst: true } } });
      expect((await client.apply('default', { nodes: [declared] })).counts.create).toBe(1);
      expect(await client.nodes.list()).toEqual([{ ...declared, stack: 'default' }]);
      const { document } = await client.classify('a.net');

      const [oldScript, newScript] = [released, ROOT].map((root) => join(root, 'puppet/encapi-enc'));
      for (const [writer, reader] of [
        [oldScript, newScript],
        [newScript, oldScript],
      ]) {
        const ENCAPI_CACHE_DIR = scratch();
        expect(await succeed(writer, ['a.net'], { env: { ...encapi.env, ENCAPI_CACHE_DIR } })).toBe(document);
        expect(await succeed(reader, ['a.net'], { env: { ENCAPI_URL: await deadUrl(), ENCAPI_CACHE_DIR } })).toContain(
          document,
        );
      }
      await expect(succeed(oldScript, ['b.net'], { env: encapi.env })).rejects.toThrow('b.net is not known to encapi');
    });

    test.each(Object.keys(WAYS_TO_TOFU))(
      "wrote %s, which works against today's server and whose state today's build takes over",
      async (way) => {
        const write = (root) => WAYS_TO_TOFU[way](root, folder, released);
        const folder = scratch(way === 'the HCL module' ? { 'main.tf': MODULE_CALL } : {});
        const old = await releasedServer();
        const seeded = tofuIn(await write(released), old);
        await seeded.init();
        await seeded.apply();
        await old.stop();

        const today = await serverOf(ROOT, old.databaseUrl);
        const stack = tofuIn(seeded.folder, today);
        await stack.expectEmptyPlan();
        await today.sql(`update nodes set params = '{"drift": true}'`);
        await stack.apply();
        expect(await today.sql("select from nodes where params ? 'drift'")).toEqual([]);

        const addresses = async () => (await succeed('tofu', ['state', 'list'], { cwd: stack.folder })).split('\n');
        const [history, before] = [await today.client.changesets(), await addresses()];
        await write(ROOT);
        await stack.init();
        await stack.apply();
        await stack.expectEmptyPlan();
        expect(await today.client.changesets()).toEqual(history);
        expect(await addresses()).toEqual(expect.arrayContaining(before));
        const [{ name, holder }] = await today.client.stacks();
        expect(holder).toMatch(/^released-/);
        await expect(today.seed([], { allow_mass_change: true }, name)).rejects.toThrow('is held by a tofu state');
        expect((await stack.destroy()).code).toBe(0);
        expect(await today.certnames()).toEqual([]);
      },
    );

    test.each(['a synthesized stack', 'the HCL module'])(
      "takes %s back from today's build as the manual says, and deletes no node",
      async (way) => {
        const folder = scratch(way === 'the HCL module' ? { 'main.tf': MODULE_CALL } : {});
        const today = await spawnEncapi();
        const made = tofuIn(await WAYS_TO_TOFU[way](ROOT, folder, released), today);
        await made.init();
        await made.apply();
        await today.stop();

        const old = await serverOf(released, today.databaseUrl);
        const stack = tofuIn(await WAYS_TO_TOFU[way](released, folder, released), old);
        await stack.init();
        const [, lifetime] = (await stack.plan()).flat.match(/# (\S*terraform_data\S*lifetime) must be replaced/);
        await succeed('tofu', ['state', 'rm', lifetime], { cwd: stack.folder });
        await stack.apply();
        await stack.expectEmptyPlan();
        expect(await old.certnames()).not.toEqual([]);
        expect(await old.sql("select name from audit.changes where action = 'delete'")).toEqual([]);
      },
    );

    test("left a database that today's console shows before its migrations can run", async () => {
      const old = await releasedServer();
      await useCommands(old);
      await old.stop();
      await alterDatabase(old.databaseUrl, 'set default_transaction_read_only = on');
      const today = await serverOf(ROOT, old.databaseUrl);
      const pages = `cutover nodes?name=ns1 nodes?param=b2 nodes/${WORKER} nodes/ns1.main.example.net roles roles/roles::extra
        groups stacks/default gates/1 gates/1/changes edits hosts/fallback hosts/admitted changesets/1`;
      for (const path of ['', ...pages.split(/\s+/)].map((tail) => `/ui/${tail}`.replace(/\/$/, ''))) {
        expect((await today.request('GET', path)).status, path).toBe(200);
      }
      expect((await today.get('/ui/edits')).text).toMatch(/ns1.main.example.net.*deleted/s);
    });

    test('stored a secret in its history and its mark, which a redaction blanks while its replica and its stack go on', async () => {
      const [old, folder] = [await releasedServer(), scratch()];
      const stack = tofuIn(await WAYS_TO_TOFU['the HCL module'](released, folder), old);
      for (const n of [`"Canary7x-ü'${'0123456789'.repeat(20)}"`, '"ENC[PKCS7,AAAA]"']) {
        writeFiles(folder, { 'main.tf': MODULE_CALL.replace('n = 1', `n = ${n}`) });
        await stack.init();
        await stack.apply();
      }
      const today = await serverOf(ROOT, old.databaseUrl);
      const { marks, changeset } = await today.client.redact({ kind: 'node', name: 'vm.example.net', key: 'n' });
      expect(marks).toBe(1);
      await stack.apply();
      await stack.expectEmptyPlan();
      expect(await dump(old.databaseUrl)).not.toContain('Canary7x');
      await today.client.nodes.put('new.net', node('new.net'));
      await expect.poll(async () => (await old.lookUp('new.net')).status).toBe(200);
      expect(await encapiOf(released, ['history', '--changeset', `${changeset}`], old.env)).toContain('redaction');
      expect(await encapiOf(released, ['history', 'vm.example.net'], today.env)).toMatch(
        /redaction.*redacted value 1/s,
      );
    });

    test("wrote a module whose state today's module destroys without an apply in between", async () => {
      const [encapi, folder] = [await spawnEncapi(), scratch({ 'main.tf': MODULE_CALL })];
      const write = (root) => WAYS_TO_TOFU['the HCL module'](root, folder, released);
      const state = tofuIn(await write(released), encapi);
      await state.init();
      await state.apply();
      expect(await encapi.certnames()).not.toEqual([]);
      await write(ROOT);
      await state.init();
      expect((await state.destroy({ ENCAPI_ALLOW_MASS_CHANGE: '1' })).code).toBe(0);
      expect(await encapi.certnames()).toEqual([]);
    });

    test("has a replica that serves through today's migrations, and starts again afterwards", async () => {
      const old = await releasedServer();
      await old.seed([node('a.net')]);
      const { text } = await old.lookUp('a.net');
      const stop = keepDoing(async (round) => {
        const write = await old.request('PUT', '/api/v1/nodes/b.net', node('b.net', { params: { round } }));
        return `${write.status} ${(await old.lookUp('a.net')).text}`;
      });
      const today = await serverOf(ROOT, old.databaseUrl);
      const schemaOf = async (url) => (await dump(url)).match(/^(?:CREATE|ALTER| {4}ADD) .*/gm);
      await expect.poll(() => schemaOf(old.databaseUrl)).toEqual(await schemaOf(await createDatabase()));
      await today.client.nodes.put('c.net', node('c.net'));
      expect(new Set(await stop())).toEqual(new Set([`200 ${text}`]));
      expect((await old.lookUp('c.net')).text).toBe(text);

      await old.stop();
      const again = await serverOf(released, old.databaseUrl);
      await again.seed([node('a.net'), node('d.net')]);
      for (const replica of [again, today]) expect((await replica.lookUp('d.net')).text).toBe(text);
    });

    test('has a replica that never meets a node which it would serve wrongly', async () => {
      const old = await releasedServer();
      await old.seed([node('a.net')]);
      const today = await serverOf(ROOT, old.databaseUrl);
      const documents = scratch({ 'b.net.yaml': 'parameters: {acl: {office: allow, everyone: deny}}' });
      const apply = () => today.cli('apply', documents, '--stack', 'documents');
      await expect.poll(async () => (await apply()).stderr).toContain(`still connected (encapi:${old.child.pid}`);
      expect(await today.certnames()).toEqual(['a.net']);

      await old.stop();
      await expect.poll(async () => (await apply()).code).toBe(0);
      await expect(serverOf(released, old.databaseUrl)).rejects.toThrow('schema version 5');
      const { text } = await today.lookUp('b.net');
      expect(await succeed(join(released, 'puppet/encapi-enc'), ['b.net'], { env: today.env })).toBe(text);
    });

    test.each([
      ['a group', { groups: [everyNode('all', { params: { region: 'syd1' } })] }, 6],
      ['a class of a role', { roles: [{ name: 'roles::web', classes: { ntp: { region: 'syd1' } } }] }, 5],
    ])('has a replica that never serves a node without %s', async (_what, shared, version) => {
      const old = await releasedServer();
      await old.seed([node('a.net')]);
      const today = await serverOf(ROOT, old.databaseUrl);
      const write = () => today.seed([], shared, 'shared').then(() => 'written', String);
      await expect.poll(write).toContain(`still connected (encapi:${old.child.pid}`);
      expect((await today.lookUp('a.net')).text).not.toContain('syd1');

      await old.stop();
      await expect.poll(write).toBe('written');
      await expect(serverOf(released, old.databaseUrl)).rejects.toThrow(`schema version ${version}`);
      expect(await succeed(join(released, 'puppet/encapi-enc'), ['a.net'], { env: today.env })).toContain('syd1');
    });

    test('has a replica that was cut off while the first group was stored, and never again says that it is current', async () => {
      const today = await spawnEncapi();
      await today.seed([node('a.net')]);
      const proxy = await proxyTo(today.databaseUrl);
      const command = [process.execPath, join(released, 'dist/cli/main.js'), 'serve'];
      const old = await spawnEncapi({ DATABASE_URL: proxy.url }, command);
      proxy.cut();
      const groups = [everyNode('all', { params: { region: 'syd1' } })];
      await expect.poll(() => share(today, groups).then(() => 'written', String)).toBe('written');
      await today.seed([node('a.net'), node('b.net')]);
      proxy.reopen();

      const answers = new Set();
      for (let round = 0; round < 20; round++) {
        await sleep(400);
        const [known, added] = [await old.lookUp('a.net'), await old.lookUp('b.net')];
        if (round > 10) answers.add(`${known.headers.get('age') !== null} ${added.status}`);
        expect(added.status).not.toBe(200);
      }
      expect(answers).toEqual(new Set(['true 503']));
    });

    test.each(Object.keys(WAYS_TO_TOFU))(
      'wrote %s, which still applies when a group reaches its nodes',
      async (way) => {
        const folder = scratch(way === 'the HCL module' ? { 'main.tf': MODULE_CALL } : {});
        const today = await spawnEncapi();
        await share(today, [everyNode('all', { params: { shared: 1 }, classes: { motd: { text: 'hello' } } })]);
        const stack = tofuIn(await WAYS_TO_TOFU[way](released, folder, released), today);
        await stack.init();
        await stack.apply();
        await stack.expectEmptyPlan();
        const [certname] = await today.certnames();
        expect(await answerOf(today, certname)).toMatchObject({
          parameters: { shared: 1 },
          classes: { motd: { text: 'hello' } },
        });
        expect(await today.client.groups.list()).toHaveLength(1);
      },
    );

    test('left a backup that is restored over a database with groups, as the manual says', async () => {
      const old = await releasedServer();
      await old.seed([node('a.net')]);
      const { text } = await old.lookUp('a.net');
      await old.stop();
      const backup = await dump(old.databaseUrl);
      const today = await serverOf(ROOT, old.databaseUrl);
      const groups = [everyNode('all', { params: { region: 'syd1' } })];
      await expect.poll(() => share(today, groups).then(() => 'written', String)).toBe('written');
      await today.stop();
      await today.sql('drop table encapi_additions.groups cascade');
      await restore(old.databaseUrl, backup);
      const rolledBack = await serverOf(released, old.databaseUrl);
      expect((await rolledBack.lookUp('a.net')).text).toBe(text);
      await rolledBack.stop();
      const again = await serverOf(ROOT, old.databaseUrl);
      await expect.poll(() => share(again, groups).then(() => 'written', String)).toBe('written');
      expect((await again.lookUp('a.net')).text).toContain('syd1');
    });

    test('stored files that today are read differently, which are served as before until a plan has shown that', async () => {
      const old = await releasedServer();
      const folder = scratch({
        'a.net.yaml': 'classes: [web, zz, aa]\nparameters: {reboot_ok: no}',
        'i.yaml':
          'nodes: {b.net: {role: web, environment: production, params: {acl: {z: 1, a: 1}, ports: {80: http}}}}',
      });
      await encapiOf(released, ['apply', folder], old.env);
      const answers = (encapi) => Promise.all(['a.net', 'b.net'].map(async (name) => (await encapi.lookUp(name)).text));
      const before = await answers(old);
      await old.stop();
      const today = await serverOf(ROOT, old.databaseUrl);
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

    test('has no export, route, command, flag, variable or audit column that is gone', async () => {
      const [old, today] = [await releasedServer(), await spawnEncapi()];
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
        expect(had.filter((line) => !has.has(line))).toEqual([]);
      }
    });
  });
}
