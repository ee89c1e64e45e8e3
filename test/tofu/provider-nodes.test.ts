import { cpSync, readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { run } from '../../scripts/sandbox.ts';
import { inventory, node, nodes, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratchFile, writeFiles } from '../support/files.ts';
import { answerOf } from '../support/groups.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { block, expectServed, PROGRAMS, REQUIRED, refusal, vm, WEB, withProvider } from '../support/provider.ts';
import { deadUrl, serveHttp, serveNotFound } from '../support/stand-ins.ts';
import { hcl, TOFU } from '../support/tofu.ts';

const LATE = hcl('terraform_data.vm.output');
const web = (fields, more, address = 'web') =>
  block(`node.${address}`, { certname: 'web.net', ...WEB, ...fields }, more);
const certnames = (count) => nodes(count).map(({ certname }) => certname);
const many = (address, names, fields) =>
  block(
    `node.${address}`,
    { certname: hcl('each.key'), ...WEB, ...fields },
    `for_each = toset(${JSON.stringify(names)})`,
  );

describe.each(PROGRAMS)('with %s', (_name, program) => {
  const needs = [...TOFU, program];

  describeWith(needs, 'a node', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const state = await withProvider(encapi, program, web());
      const paramsOf = async () => (await encapi.client.nodes.get('web.net')).params;
      return { encapi, state, paramsOf };
    });

    step('is served with the values, types and order that were written', async ({ encapi, state }) => {
      const params = {
        n: 0.1,
        half: 0.5,
        big: hcl('9007199254740993'),
        none: null,
        list: [1, 'a', { b: true }],
        text: '%%{facts.x} é',
      };
      const exact = 'params: {ports: {443: https, 80: http}, timeout: 30.0}';
      await state.change(web({ params, exact, classes: ['zz', { aa: { x: 1 } }] }));
      const { text } = await encapi.lookUp('web.net');
      expect(text).toContain('  roles::web: {}\n  zz: {}\n  aa: {"x": 1}\n');
      for (const line of [
        'big: 9007199254740993',
        '"n": 0.1',
        'none: null',
        'ports: {443: "https", 80: "http"}',
        'timeout: 30.0',
        '%{facts.x} \\u00e9',
      ])
        expect(text).toContain(line);
    });

    step('is updated in place', async ({ state, paramsOf }) => {
      expect((await state.change(web({ params: { rack: 'a' } }))).flat).toContain('0 added, 1 changed, 0 destroyed');
      expect(await paramsOf()).toEqual({ rack: 'a' });
    });

    step('shows drift in the field that has it, and repairs it', async ({ encapi, state, paramsOf }) => {
      await encapi.sql(`update nodes set params = '{"rack": "hand"}'`);
      expect((await state.plan('-refresh-only')).code).toBe(2);
      expect((await state.apply()).flat).toContain('~ rack = "hand" -> "a"');
      await encapi.client.nodes.delete('web.net');
      expect((await state.apply()).flat).toContain('1 added');
      expect([await paramsOf(), (await state.plan('-refresh-only')).code]).toEqual([{ rack: 'a' }, 0]);
    });

    step(
      'repairs drift that does not fit its map, and never writes a stand-in for it',
      async ({ encapi, state, paramsOf }) => {
        const mapped = (more = '') => web({}, `params = tomap({ rack = "a", row = "1" })\n${more}`);
        await state.change(mapped());
        await encapi.sql(`update nodes set params = '{"rack": "a", "row": 1}'`);
        state.write(mapped('lifecycle { ignore_changes = [params["row"]] }'));
        expect(await state.plan()).toMatchObject(refusal('params.row does not fit the map'));
        await state.change(mapped());
        expect(await paramsOf()).toEqual({ rack: 'a', row: '1' });
      },
    );

    step('is not written over a change that its state has not seen', async ({ encapi, state, paramsOf }) => {
      state.write(web({ params: { rack: 'b' } }));
      await state.plan('-out=saved');
      await state.plan('-destroy', '-out=destroy');
      await encapi.sql(`update nodes set params = '{"rack": "hand"}'`);
      for (const args of [
        ['apply', 'saved'],
        ['apply', '-auto-approve', '-refresh=false'],
        ['destroy', '-auto-approve', '-refresh=false'],
      ])
        expect(await state.tofu(args)).toMatchObject(
          refusal('has changed on the server since this state last read it'),
        );
      expect(await paramsOf()).toEqual({ rack: 'hand' });
      await state.apply();
    });

    step('keeps an override, which is no drift', async ({ encapi, state }) => {
      await encapi.client.statuses.put('testing', {});
      await encapi.client.setEnvironment('web.net', { environment: 'testing' });
      await state.expectEmptyPlan();
      expect((await state.change(web({ params: { rack: 'c' } }))).flat).toContain('stays in testing by override');
      expect((await encapi.client.leaveTesting('web.net')).environment).toBe('production');
    });

    step('gets each error at its argument', async ({ state }) => {
      for (const [fields, line, message] of [
        [{ certname: 'web net' }, 'certname', 'is not a valid certname'],
        [{ role: 'Roles web' }, 'role', 'is not a valid class name'],
        [{ environment: 'prodution' }, 'environment', 'did you mean "production"'],
        [{ params: { facts: 1 } }, 'params', 'Puppet reserves $facts'],
        [{ params: { third: hcl('1/3') } }, 'params', 'cannot be kept exactly'],
        [{ params: 'rack' }, 'params', 'must be a map, or the result of jsonencode'],
        [{ classes: [1] }, 'classes', 'must be a map'],
        [{ exact: 'rack: [' }, 'exact', 'cannot be used'],
        [{ params: { a: 1 }, exact: 'params: {a: 2.0}' }, 'params', 'differs from its text in `exact`'],
        [{ stack: 'a b' }, 'stack', 'is not a valid stack name'],
      ]) {
        state.write(web(fields));
        const { flat } = await state.plan();
        expect(flat).toMatch(new RegExp(`Error: .* \\d+: ${line} = `));
        expect(flat).toContain(message);
      }
    });

    step('may be declared only once', async ({ state }) => {
      state.write(web({ params: { rack: 'c' } }), web({}, '', 'again'));
      expect(await state.plan()).toMatchObject(refusal('declared by two resources'));
    });

    step('gets a new certname in one write', async ({ encapi, state }) => {
      expect((await state.change(web({ certname: 'new.net' }))).flat).toMatch(/deleted_hosts += \[ \+ "web.net"/);
      expect([await encapi.certnames(), (await encapi.client.changesets())[0].changes]).toEqual([['new.net'], 2]);
    });

    step('goes with its block', async ({ encapi, state }) => {
      await state.change(vm(1));
      expect(await encapi.certnames()).toEqual([]);
    });
  });

  describeWith(needs, 'a node that exists', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const fields = { params: { rack: 'a', deep: { list: [1] } }, classes: ['zz', 'aa'] };
      const original = await withProvider(encapi, program, web(fields));
      await original.apply();
      const answer = await answerOf(encapi, 'web.net');
      const expectUnharmed = async () => expect(await answerOf(encapi, 'web.net')).toEqual(answer);
      return { encapi, fields, original, expectUnharmed };
    });

    step('fails the plan of a copied folder, which points to import', async ({ original, expectUnharmed }) => {
      const copy = original.copy({ withState: false });
      expect(await copy.tryApply()).toMatchObject(refusal(/node web.net exists already.*tofu import/));
      expect((await copy.destroy()).code).toBe(0);
      await expectUnharmed();
    });

    step('is imported by the command and by a block, with no change', async ({ original, fields }) => {
      const byCommand = original.copy({ withState: false });
      expect((await byCommand.tofu(['import', 'encapi_node.web', 'web.net'])).code).toBe(0);
      await byCommand.expectEmptyPlan();
      const byBlock = original.copy({ withState: false });
      const imported = await byBlock.change(web(fields), 'import {\nto = encapi_node.web\nid = "web.net"\n}');
      expect(imported.flat).toContain('1 imported, 0 added, 0 changed');
    });

    step(
      'is neither changed nor deleted by a copy of the state that has fallen behind',
      async ({ original, fields, expectUnharmed }) => {
        const copy = original.copy({ withState: true });
        await original.change(web());
        await original.change(web(fields));
        copy.write(web({ role: 'roles::db' }));
        expect(await copy.plan()).toMatchObject(refusal('has been written by another state since this one did'));
        copy.write(web({}, '', 'renamed'));
        expect(await copy.plan()).toMatchObject(refusal('exists already'));
        expect((await copy.destroy()).flat).toContain('so it stays on the server');
        await expectUnharmed();
      },
    );

    step('is not deleted by a rename that imports it', async ({ original, fields, expectUnharmed }) => {
      original.write(web(fields, '', 'renamed'), 'import {\nto = encapi_node.renamed\nid = "web.net"\n}');
      expect(await original.tryApply()).toMatchObject(refusal('use a `moved` block instead'));
      await expectUnharmed();
    });

    step('is not taken by an inventory', async ({ encapi, expectUnharmed }) => {
      const { stderr } = await encapi.cli('apply', scratchFile('i.json', inventory([node('web.net')])));
      expect(stderr).toContain('that a tofu state manages with encapi_node: web.net');
      await expectUnharmed();
    });

    step('in an inventory is taken out of it only with take_from', async ({ encapi, original, fields }) => {
      await encapi.seed([node('db.net')], {}, 'seeded');
      original.write(web(fields), web({ certname: 'db.net' }, '', 'db'));
      expect(await original.plan()).toMatchObject(refusal(/tofu import.*belongs to stack "seeded"/));
      original.write(web(fields), web({ certname: 'new.net', stack: 'seeded' }, '', 'db'));
      expect(await original.plan()).toMatchObject(refusal('is applied as a whole, which would undo this'));
      await original.change(web(fields), web({ certname: 'db.net', stack: 'db', take_from: 'seeded' }, '', 'db'));
      expect((await encapi.client.nodes.get('db.net')).stack).toBe('db');
    });
  });

  describeWith(needs, 'no lookup gets 404', () => {
    const slowly = 'resource "terraform_data" "slow" {\nprovisioner "local-exec" { command = "sleep 0.3" }\n}';

    test('while fifty addresses are renamed without `moved`', async () => {
      const encapi = await startEncapi();
      const state = await withProvider(encapi, program, many('old', certnames(50)));
      await state.apply();
      const served = expectServed(encapi, certnames(50));
      await state.change(many('new', certnames(50), { params: { rack: 'a' } }));
      await served();
      expect((await encapi.client.nodes.list()).map(({ params }) => params)).toEqual(Array(50).fill({ rack: 'a' }));
      expect((await encapi.client.history()).filter(({ action }) => action === 'delete')).toEqual([]);
    });

    test('while a list of fifteen loses its first certname', async () => {
      const encapi = await startEncapi();
      const counted = (names) => [
        `locals { names = ${JSON.stringify(names)} }`,
        web({ certname: hcl('local.names[count.index]') }, 'count = length(local.names)'),
      ];
      const state = await withProvider(encapi, program, counted(certnames(15)));
      await state.apply();
      const served = expectServed(encapi, certnames(15).slice(1));
      await state.change(counted(certnames(15).slice(1)));
      await served();
      expect(await encapi.certnames()).toEqual(certnames(15).slice(1).sort());
    });

    describe('while certnames come from VMs that are being built', () => {
      const built = (address, names, command = 'sleep 0.2') => [
        `locals { names = ${JSON.stringify(names)} }`,
        `resource "terraform_data" "${address}" {
          count            = length(local.names)
          input            = local.names[count.index]
          triggers_replace = local.names[count.index]
          provisioner "local-exec" { command = "${command}" }
        }`,
        web({ certname: hcl(`terraform_data.${address}[count.index].output`) }, 'count = length(local.names)', address),
      ];
      const step = inSteps(async () => {
        const encapi = await startEncapi();
        const state = await withProvider(encapi, program, built('vm', ['a.net', 'b.net', 'c.net', 'd.net']));
        await state.apply();
        const deletions = async () =>
          (await encapi.client.history()).flatMap(({ action, name }) => (action === 'delete' ? name : [])).sort();
        return { encapi, state, deletions };
      });

      step('and the list loses its first', async ({ state, deletions }) => {
        await state.change(built('vm', ['b.net', 'c.net', 'd.net']));
        expect(await deletions()).toEqual(['a.net']);
      });

      step('and the list gains a first, from a saved plan', async ({ state, deletions }) => {
        state.write(built('vm', ['e.net', 'b.net', 'c.net', 'd.net']));
        await state.plan('-out=saved');
        expect(await state.tofu(['apply', 'saved'])).toMatchObject({ code: 0, stderr: '' });
        await state.expectEmptyPlan();
        expect(await deletions()).toEqual(['a.net']);
      });

      step('and the blocks are renamed, and one certname is another', async ({ encapi, state, deletions }) => {
        await state.change(built('renamed', ['f.net', 'b.net', 'c.net', 'd.net']));
        expect(await deletions()).toEqual(['a.net', 'e.net']);
        expect(await encapi.certnames()).toEqual(['b.net', 'c.net', 'd.net', 'f.net']);
      });

      step('and a VM fails, after which only a host that has stopped asking goes', async ({ encapi, state }) => {
        state.write(built('other', ['b.net'], 'false'));
        expect((await state.tryApply()).code).toBe(1);
        expect(await encapi.certnames()).toEqual(['b.net', 'c.net', 'd.net', 'f.net']);
        await state.change(built('other', ['b.net']));
        await encapi.lookUp('c.net');
        await expect
          .poll(() => encapi.sql('select certname from encapi_internal.lookups'))
          .toEqual([{ certname: 'c.net' }]);
        await encapi.sql(`update nodes set updated_at = updated_at - interval '25 hours';
          update encapi_internal.handovers set at = at - interval '25 hours'`);
        await expect.poll(encapi.certnames).toEqual(['b.net', 'c.net']);
        await state.expectEmptyPlan();
      });
    });

    test('when two VMs swap their certnames, one fails, and the apply is repeated', async () => {
      const encapi = await startEncapi();
      const beside = (address, name, command = 'true') => [
        `resource "terraform_data" "${address}" {
          input            = "${name}"
          triggers_replace = "${name}"
          provisioner "local-exec" { command = "${command}" }
        }`,
        web({ certname: hcl(`terraform_data.${address}.output`), params: { address } }, '', address),
      ];
      const state = await withProvider(encapi, program, beside('x', 'a.net'), beside('y', 'b.net'));
      await state.apply();
      const served = expectServed(encapi, ['a.net', 'b.net']);
      state.write(beside('x', 'b.net'), beside('y', 'a.net', 'false'));
      expect((await state.tryApply()).code).toBe(1);
      await state.change(beside('x', 'b.net'), beside('y', 'a.net'));
      await served();
      expect((await encapi.client.nodes.list()).map(({ params }) => params.address)).toEqual(['y', 'x']);
    });

    describe('for one node', () => {
      const step = inSteps(async () => {
        const encapi = await startEncapi();
        const state = await withProvider(encapi, program, vm(1), web());
        await state.apply();
        const expectNeverDeleted = async () => {
          expect((await encapi.client.history({ certname: 'web.net' })).map(({ action }) => action)).not.toContain(
            'delete',
          );
          await state.expectEmptyPlan();
        };
        return { encapi, state, expectNeverDeleted };
      });

      step('when its new address has to wait', async ({ state, expectNeverDeleted }) => {
        await state.change(vm(1), slowly, web({}, 'depends_on = [terraform_data.slow]', 'renamed'));
        await state.change(vm(1), web(), 'moved {\nfrom = encapi_node.renamed\nto = encapi_node.web\n}');
        await expectNeverDeleted();
      });

      for (const [order, setting] of [
        ['destroyed first', ''],
        ['created first', 'create_before_destroy = true'],
      ]) {
        step(`when it is replaced with its VM, and ${order}`, async ({ state, expectNeverDeleted }) => {
          const lifecycle = `lifecycle {\nreplace_triggered_by = [terraform_data.vm]\n${setting}\n}`;
          expect((await state.change(vm(order), web({ params: { address: LATE } }, lifecycle))).flat).toContain(
            '2 added, 0 changed, 2 destroyed',
          );
          await succeed(program, ['taint', 'encapi_node.web'], { cwd: state.folder });
          await state.apply();
          await state.apply();
          expect(
            (await state.tofu(['apply', '-auto-approve', '-refresh=false', '-replace=encapi_node.web'])).code,
          ).toBe(0);
          await expectNeverDeleted();
        });
      }

      step('when the rename is applied from a saved plan, on another runner', async ({ state, expectNeverDeleted }) => {
        await state.change(vm('saved'), web());
        state.write(vm('saved'), web({}, '', 'saved'));
        await state.plan('-out=saved');
        const runner = state.copy({ withState: true });
        expect(await runner.tofu(['apply', 'saved'])).toMatchObject({ code: 0, stderr: '' });
        cpSync(runner.folder, state.folder, { recursive: true, filter: (path) => !path.includes('/.terraform') });
        await state.change(vm('saved'), web());
        await expectNeverDeleted();
      });

      step('when its certname comes from a VM that is rebuilt', async ({ state, expectNeverDeleted }) => {
        await state.change(vm('web.net'), web({ certname: LATE }));
        expect((await state.tofu(['apply', '-auto-approve', '-replace=terraform_data.vm'])).flat).toContain(
          'web.net may be deleted',
        );
        const replacing = ['apply', '-auto-approve', '-replace=terraform_data.vm'];
        expect((await state.tofu([...replacing, '-replace=encapi_node.web'])).code).toBe(0);
        await succeed(program, ['taint', 'encapi_node.web'], { cwd: state.folder });
        expect((await state.tofu(replacing)).code).toBe(0);
        await expectNeverDeleted();
      });

      step(
        'but a rename that was only planned neither lets a copy take it nor saves it from a destroy',
        async ({ encapi, state }) => {
          state.write(vm('web.net'), web({}, '', 'renamed'));
          expect((await state.plan()).code).toBe(2);
          expect(await state.copy({ withState: false }).tryApply()).toMatchObject(refusal('exists already'));
          await state.change(vm('web.net'));
          expect(await encapi.certnames()).toEqual([]);
        },
      );
    });
  });

  describeWith(needs, 'the brake', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const state = await withProvider(encapi, program, many('all', certnames(30)));
      await state.apply();
      return { encapi, state };
    });

    step('holds deletions that come as single resources, before any is made', async ({ encapi, state }) => {
      state.write(many('all', certnames(19)));
      const refused = await state.tryApply();
      expect(refused).toMatchObject(refusal('this would delete 11 hosts'));
      expect([refused.output.match(/Error:/g).length, (await encapi.certnames()).length]).toEqual([1, 30]);
    });

    step('holds reclassifications likewise', async ({ state }) => {
      state.write(many('all', certnames(30), { role: 'roles::db' }));
      expect(await state.plan()).toMatchObject(refusal('this would reclassify'));
    });

    step('counts the nodes whose certname is unknown', async ({ state }) => {
      state.write(vm('net'), many('all', certnames(30), { certname: '${each.key}.${terraform_data.vm.output}' }));
      expect(await state.plan()).toMatchObject(refusal('this would delete'));
    });

    step('lets ten go, a single target, and all once it is released', async ({ encapi, state }) => {
      await state.change(many('all', certnames(20)));
      expect((await state.tofu(['destroy', '-auto-approve', '-target=encapi_node.all["web0.example.net"]'])).code).toBe(
        0,
      );
      expect(await encapi.certnames()).toHaveLength(19);
      expect([(await state.destroy({ ENCAPI_ALLOW_MASS_CHANGE: '1' })).code, await encapi.certnames()]).toEqual([
        0,
        [],
      ]);
    });
  });
});

describeWith(TOFU, "a VM's pipeline", () => {
  test('needs only a stack token, which two states can share, and is named in the history with its commit', async () => {
    const encapi = await startEncapi();
    const { token } = await encapi.client.createToken({ name: 'ci', scope: 'stack:vms' });
    const env = { ENCAPI_WRITE_TOKEN: token };
    const states = [
      await withProvider(encapi, 'tofu', web()),
      await withProvider(encapi, 'tofu', web({ certname: 'db.net' })),
    ];
    const git = (...args) =>
      succeed('git', ['-c', 'user.name=ci', '-c', 'user.email=ci@example.net', ...args], { cwd: states[0].folder });
    for (const args of [['init'], ['add', 'main.tf'], ['commit', '-m', 'Add a node']]) await git(...args);
    await states[0].apply(env);
    await states[1].apply({ ...env, ENCAPI_GIT_COMMIT: 'abc1234', ENCAPI_MESSAGE: 'né' });
    expect((await encapi.client.changesets()).slice(0, 2)).toMatchObject([
      { actor: 'ci', stack: 'vms', git_commit: 'abc1234', message: 'né' },
      { actor: 'ci', stack: 'vms', git_commit: (await git('rev-parse', 'HEAD')).trim() },
    ]);
    expect([(await states[0].destroy(env)).code, await encapi.certnames()]).toEqual([0, ['db.net']]);

    const other = await withProvider(
      encapi,
      'tofu',
      web({ stack: 'other' }),
      block('role.web', { name: 'roles::web', default_params: { a: 1 } }),
    );
    await encapi.client.nodes.put('outside.net', WEB);
    expect(
      (await other.tofu(['plan'], env)).flat.match(
        /may not (?:change stack "other"|define roles::web, which outside.net uses)/g,
      ),
    ).toHaveLength(2);
  });

  test('leaves its node served when a `removed` block forgets it', async () => {
    const encapi = await startEncapi();
    const state = await withProvider(encapi, 'tofu', web());
    await state.apply();
    await state.change('removed {\nfrom = encapi_node.web\nlifecycle { destroy = false }\n}');
    expect(await encapi.certnames()).toEqual(['web.net']);
  });

  test('takes no failure for a node that is gone', async () => {
    const encapi = await startEncapi();
    const state = await withProvider(encapi, 'tofu', web());
    await state.apply();
    const failing = await serveHttp((_, response) => response.writeHead(500).end('oops'));
    const empty = await serveHttp((_, response) => response.end('{}'));
    const before = readFileSync(join(state.folder, 'terraform.tfstate'), 'utf8');
    for (const ENCAPI_URL of [await deadUrl(), failing, empty, await serveNotFound('{"error":"not found"}')])
      expect((await state.tofu(['apply', '-auto-approve', '-refresh-only'], { ENCAPI_URL })).code).toBe(1);
    expect(readFileSync(join(state.folder, 'terraform.tfstate'), 'utf8')).toBe(before);
  });

  test.each([
    ['the first reply to a commit', 1, 0],
    ['every reply to a commit', 100, 1],
  ])('goes on when %s is lost', async (_what, losses, code) => {
    const encapi = await startEncapi();
    let left = 0;
    const ENCAPI_URL = await serveHttp((incoming, response) => {
      const { method, headers, url } = incoming;
      const pass = (reply) =>
        url.includes('/commit') && left-- > 0
          ? reply.resume() && response.writeHead(504).end()
          : reply.pipe(response.writeHead(reply.statusCode));
      incoming.pipe(request(encapi.url + url, { method, headers }, pass));
    });
    const state = await withProvider(encapi, 'tofu');
    for (const rack of ['a', 'b']) {
      left = losses;
      state.write(web({ params: { rack } }));
      expect((await state.tryApply({ ENCAPI_URL })).code).toBe(code);
      await state.change(web({ params: { rack: `${rack}2` } }));
    }
    expect((await encapi.client.history()).filter(({ kind }) => kind === 'node').map(({ action }) => action)).toEqual([
      'update',
      'update',
      'update',
      'create',
    ]);
  });
});

describe.each(PROGRAMS)('with %s', (_name, program) => {
  describeWith([...TOFU, program], 'the configuration and state of the Go provider', () => {
    test('work after a change of source and `state replace-provider`', async () => {
      const encapi = await startEncapi();
      await encapi.client.statuses.put('production', { description: 'Live' });
      await encapi.client.roles.put('roles::web', { default_params: { port: 80 } });
      await encapi.client.nodes.put('web.net', { ...WEB, params: { rack: 'a', n: 1 } });
      const declared = (rack) => [
        `provider "encapi" {\nendpoint = "${encapi.url}/"\ntoken = "${TOKEN}"\n}`,
        block('status.it', { name: 'production', description: 'Live' }),
        block('role.it', { name: 'roles::web' }, 'default_params = jsonencode({ port = 80 })'),
        block(
          'node.it',
          { certname: 'web.net', role: hcl('encapi_role.it.name'), environment: hcl('encapi_status.it.name') },
          `params = jsonencode({ rack = "${rack}", n = 1 })`,
        ),
        'data "encapi_node" "it" { certname = encapi_node.it.certname }\ndata "encapi_role" "it" { name = "roles::web" }',
        'output "read" { value = [jsondecode(data.encapi_node.it.params).rack, jsondecode(data.encapi_role.it.default_params).port] }',
      ];
      const state = await withProvider({ env: { ENCAPI_URL: await deadUrl() } }, program, declared('a'));
      const old = 'registry.example.net/iuclabs/encapi';
      const resources = Object.entries({
        status: { name: 'production', description: 'Live' },
        role: { name: 'roles::web', description: '', default_params: '{"port":80}' },
        node: { certname: 'web.net', ...WEB, params: '{"n":1,"rack":"a"}' },
      }).map(([type, attributes]) => ({
        mode: 'managed',
        type: `encapi_${type}`,
        name: 'it',
        provider: `provider["${old}"]`,
        instances: [{ schema_version: 0, attributes }],
      }));
      writeFiles(state.folder, {
        'terraform.tfstate': { version: 4, terraform_version: '1.5.0', serial: 1, lineage: 'a', resources },
        'versions.tf': REQUIRED,
      });
      const source = 'encapi.internal/encapi/encapi';
      expect(
        (await run(program, ['state', 'replace-provider', '-auto-approve', old, source], { cwd: state.folder })).code,
      ).toBe(0);

      expect((await state.apply()).flat).toContain('0 added, 0 changed, 0 destroyed');
      await encapi.sql(`update nodes set params = '{"n": 2, "rack": "a"}'`);
      expect((await state.change(declared('b'))).flat).toMatch(/jsonencode\( ~ \{ ~ n += 2 -> 1/);
      expect(state.outputs()).toEqual({ read: ['b', 80] });
      expect((await state.destroy()).code).toBe(0);
      expect([await encapi.certnames(), await encapi.client.roles.list(), await encapi.client.statuses.list()]).toEqual(
        [[], [], []],
      );
    });
  });
});
