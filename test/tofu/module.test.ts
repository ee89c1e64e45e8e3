import { readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ENCAPI, ROOT } from '../../scripts/project.ts';
import { cli, inventory, node, nodes, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile, writeFiles } from '../support/files.ts';
import { answerOf, share } from '../support/groups.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith, succeed, which } from '../support/programs.ts';
import { block, expectServed, PROGRAMS, refusal, vm, WEB, withProvider } from '../support/provider.ts';
import { puppetDbHandler, serveHttp } from '../support/stand-ins.ts';
import { hcl, moduleCall, TOFU, tofuIn } from '../support/tofu.ts';

const LATE = hcl('terraform_data.vm.output');
const ALLOW = { ENCAPI_ALLOW_MASS_CHANGE: '1' };
const oneVm = (fields, more) => moduleCall({ stack: 'vm', nodes: { 'vm.net': { ...WEB, ...fields } }, ...more });
const fleet = (count, fields, more) =>
  moduleCall({ stack: 'web', nodes: inventory(nodes(count, fields)).nodes, ...more });

describeWith(TOFU, 'the HCL module', () => {
  describe('as encapi module writes it', () => {
    const step = inSteps(async () => {
      const folder = scratch();
      await cli(['module', '--out', folder]);
      return { folder };
    });

    step('has only small files', ({ folder }) => {
      expect(readdirSync(folder).filter((name) => statSync(join(folder, name)).size < 16_000)).toEqual(
        readdirSync(folder),
      );
    });

    step('is formatted as tofu would', async ({ folder }) => {
      await succeed('tofu', ['fmt', '-check', '-diff', folder]);
    });

    step('names its version', ({ folder }) => {
      const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
      expect(readFileSync(join(folder, 'main.tf'), 'utf8')).toContain(`of encapi ${version}.`);
    });
  });

  const configuration = (rack) => `
    resource "terraform_data" "vm" { input = "${rack}" }
    module "encapi" {
      source = "./encapi"
      stack  = "vms"
      roles  = { "roles::web" = { default_params = { port = 80 } } }
      nodes = {
        "a.example.net" = { role = "roles::web", environment = "production", params = { on = true, n = 1, fqdn = "%%{facts.fqdn}" } }
        vm = { certname = "vm-\${terraform_data.vm.id}.example.net", role = "roles::web", environment = "testing", params = { rack = terraform_data.vm.output } }
      }
    }`;

  describe('with a gate', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const puppetdb = await serveHttp(
        puppetDbHandler([{ certname: 'a.example.net' }, { certname: 'lab1.example.net' }]),
      );
      const gated = (waivers) =>
        configuration('b2').replace('stack ', `gate = { puppetdbUrl = "${puppetdb}", waivers = [${waivers}] }\nstack `);
      const stack = tofuIn(scratch({ 'main.tf': gated('') }), encapi);
      await encapi.cli('module', '--out', join(stack.folder, 'encapi'));
      await stack.init();
      const closed = { code: 1, flat: expect.stringContaining('not seeded lab1.example.net') };
      const bare = scratch();
      for (const program of ['node', 'tofu']) symlinkSync(which(program), join(bare, program));
      return { encapi, gated, stack, closed, bare };
    });

    step('says that it needs the encapi command', async ({ stack, bare }) => {
      expect((await stack.tryApply({ PATH: bare })).flat).toMatch(/lookup failed.*encapi/i);
    });

    step('fails the apply while the gate is closed', async ({ stack, closed, bare }) => {
      writeFiles(bare, { encapi: `#!/bin/sh\nexec '${process.execPath}' '${ENCAPI}' "$@"` });
      expect(await stack.tryApply({ PATH: bare })).toMatchObject(closed);
    });

    step('runs the gate that --with-gate writes', async ({ encapi, stack, closed }) => {
      await encapi.cli('module', '--out', join(stack.folder, 'encapi'), '--with-gate');
      expect(await stack.tryApply()).toMatchObject(closed);
    });

    step('refuses a misspelt setting', async ({ gated, stack }) => {
      for (const [text, message] of [
        [gated('{ hosts = "other*", reason = "x" }'), 'gate.waivers[0]: needs a host or a parameter'],
        [gated('{ host = "*", paramter = "tree", reason = "x" }'), 'did you mean "parameter"?'],
        [
          gated('{ host = "*", reason = "x" }').replace('waivers', 'cobblerURL = "x", $&'),
          'did you mean "cobblerUrl"?',
        ],
      ]) {
        writeFiles(stack.folder, { 'main.tf': text });
        expect(await stack.tryApply()).toMatchObject({ code: 1, flat: expect.stringContaining(message) });
      }
    });

    step('applies once the difference is waived', async ({ gated, stack }) => {
      writeFiles(stack.folder, { 'main.tf': gated('{ host = "lab*", ticket = "OPS-1", reason = "not ours" }') });
      await stack.apply();
    });
  });

  describe('without a gate', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const stack = tofuIn(scratch({ 'main.tf': configuration('b2') }), encapi);
      await encapi.cli('module', '--out', join(stack.folder, 'encapi'));
      await stack.init();
      return { encapi, stack };
    });

    step('commits the declared values', async ({ encapi, stack }) => {
      await stack.apply();
      expect((await encapi.client.nodes.list()).map(({ params }) => params)).toEqual([
        { on: true, n: 1, fqdn: '%{facts.fqdn}' },
        { rack: 'b2' },
      ]);
      await stack.expectEmptyPlan();
    });

    step('finds drift', async ({ encapi, stack }) => {
      await encapi.client.nodes.delete('a.example.net');
      expect(await stack.plan()).toMatchObject({ code: 2, flat: expect.stringContaining('+ "a.example.net"') });
      await stack.apply();
    });

    step('refuses a stale plan', async ({ encapi, stack }) => {
      // The new rack is unknown when this plan is made, and the plan goes stale all the same.
      writeFiles(stack.folder, { 'main.tf': configuration('b3') });
      await stack.plan('-out=saved');
      await encapi.sql(`update nodes set params = '{}'`);
      expect((await stack.tofu(['apply', 'saved'])).flat).toContain('has changed on the server');
      await stack.apply();
      await stack.expectEmptyPlan();
    });

    step('deletes its nodes in a destroy', async ({ encapi, stack }) => {
      expect((await stack.destroy()).code).toBe(0);
      expect(await encapi.certnames()).toEqual([]);
    });
  });
});

describe.each(PROGRAMS)('with %s', (_name, program) => {
  describeWith([...TOFU, program], 'the stack of the module', () => {
    test('goes with its block', async () => {
      const encapi = await startEncapi();
      const state = await withProvider(encapi, program, fleet(2));
      await state.apply();
      expect((await state.change(vm(1))).flat).toContain('It deletes 2 hosts: web0.example.net, web1.example.net');
      expect([await encapi.certnames(), await encapi.client.stacks()]).toEqual([[], []]);
    });

    test.each([
      ['depends_on', {}, { depends_on: [hcl('terraform_data.vm')] }],
      ['a reference', { params: { address: LATE } }, {}],
    ])('is not swept along by the targeted destroy of a VM that it has through %s', async (_what, fields, more) => {
      const encapi = await startEncapi();
      const state = await withProvider(encapi, program, vm(1), fleet(2, fields, more));
      await state.apply();
      const destroy = ['destroy', '-auto-approve', '-target=terraform_data.vm'];
      expect(await state.tofu(destroy)).toMatchObject(refusal('would delete all 2 nodes of stack web'));
      await state.expectEmptyPlan();
      expect([(await state.destroy()).code, await encapi.certnames()]).toEqual([0, []]);
    });

    test('shows a class that a node gains behind depends_on, while a VM is rebuilt', async () => {
      const encapi = await startEncapi();
      await share(encapi, [{ name: 'edge', match: { params: { zone: 'edge' } }, classes: { waf: {} } }]);
      const declared = (zone) => [
        vm(zone),
        oneVm({ params: { zone, address: LATE } }, { depends_on: [hcl('terraform_data.vm')] }),
      ];
      const state = await withProvider(encapi, program, declared('core'));
      await state.apply();
      expect((await state.change(declared('edge'))).flat).toMatch(
        /"vm.net" = \[ \+ "gains class waf \(group edge\)".*Plan:/,
      );
    });

    test('names the hosts that an unknown certname may delete, and deletes only those that it does', async () => {
      const encapi = await startEncapi();
      const call = (more) =>
        moduleCall({ stack: 'vm', nodes: { vm: { ...WEB, certname: LATE }, 'kept.net': WEB, ...more } });
      const state = await withProvider(encapi, program, vm('a.net'), call({ 'b.net': WEB }));
      await state.apply();
      state.write(vm('b.net'), call());
      expect((await state.plan('-out=saved')).flat).toContain('turns out to be it: b.net, a.net');
      const shown = await cli(['show-plan', join(state.folder, 'saved')], { env: { TERRAFORM_BINARY_NAME: program } });
      expect(shown.stdout.match(/^- \S+/gm)).toEqual(['- a.net:', '- b.net:']);
      expect((await state.tofu(['apply', 'saved'])).code).toBe(0);
      expect(await encapi.certnames()).toEqual(['b.net', 'kept.net']);
    });

    test('deletes no host for nodes that were unknown as a whole, until a plan has shown it', async () => {
      const call = moduleCall({ stack: 'vm', nodes: { KEY: WEB } }).replace('"KEY"', '(terraform_data.vm.output)');
      const encapi = await startEncapi();
      const state = await withProvider(encapi, program, vm('a.net'), call);
      await state.apply();
      state.write(vm('b.net'), call);
      expect(await state.tryApply()).toMatchObject(refusal('inconsistent final plan'));
      expect(await encapi.certnames()).toEqual(['a.net']);
      expect((await state.apply()).flat).toMatch(/deleted_hosts += \[ \+ "a.net"/);
      expect(await encapi.certnames()).toEqual(['b.net']);
    });

    test('refuses in its plan the faults that are known while an address is not', async () => {
      const encapi = await startEncapi();
      const state = await withProvider(encapi, program, oneVm());
      for (const [fields, message] of [
        [{ role: 'Roles web' }, 'is not a valid class name'],
        [{ params: { facts: 1 } }, 'Puppet reserves $facts'],
        [{ rol: 'x' }, 'nodes["vm.net"].rol: unknown field'],
        [{ role: '' }, 'for a node without a role, give null'],
      ]) {
        state.write(vm(1), oneVm({ ...fields, params: { address: LATE, ...fields.params } }));
        expect(await state.plan()).toMatchObject(refusal(message));
      }
    });

    describe('of eleven nodes', () => {
      const step = inSteps(async () => {
        const encapi = await startEncapi();
        const keyed = (key, rack) => fleet(11, { params: { rack } }, { for_each: { [key]: 1 } });
        const state = await withProvider(encapi, program, keyed('a', 1));
        await state.apply();
        return { encapi, keyed, state };
      });

      step('leaves no gap when its key is renamed together with a change', async ({ encapi, keyed, state }) => {
        const served = expectServed(encapi, await encapi.certnames());
        state.write(keyed('b', 2));
        await state.apply();
        await state.tofu(['apply', '-auto-approve', '-replace=module.encapi["b"].encapi_stack.this']);
        await state.expectEmptyPlan();
        await served();
        expect((await answerOf(encapi, 'web3.example.net')).parameters.rack).toBe(2);
      });

      step('fails in the plan when it is cut short or destroyed', async ({ state }) => {
        expect(await state.plan('-destroy')).toMatchObject(refusal('this would delete 11 hosts'));
        state.write(fleet(0, {}, { for_each: { b: 1 } }));
        expect(await state.plan()).toMatchObject(refusal('this would empty stack "web"'));
      });

      step('is destroyed once the brake is released', async ({ encapi, state }) => {
        expect([(await state.destroy(ALLOW)).code, await encapi.certnames()]).toEqual([0, []]);
      });
    });

    test('turns into single resources and back without a gap, but not in the run that destroys the old ones', async () => {
      const encapi = await startEncapi();
      const group = { match: { certname: '*' }, classes: ['ntp'] };
      const whole = fleet(12, {}, { groups: { all: group }, roles: { 'roles::web': { classes: ['ssh'] } } });
      const singles = [
        block('node.all', { certname: 'web${count.index}.example.net', ...WEB, stack: 'web' }, 'count = 12'),
        block('group.all', { name: 'all', ...group, stack: 'web' }),
        block('role.web', { name: 'roles::web', classes: ['ssh'], stack: 'web' }),
      ];
      const state = await withProvider(encapi, program, whole);
      await state.apply();
      const [latest] = await encapi.client.changesets();
      const env = { ENCAPI_TAKE_OVER: 'web', ...ALLOW };
      for (const [next, old, declarer] of [
        [singles, ['module.encapi'], 'as a resource of its own'],
        [whole, ['encapi_node.all', 'encapi_group.all', 'encapi_role.web'], 'with stack web'],
      ]) {
        state.write(next);
        expect(await state.tryApply(env)).toMatchObject(refusal(`and also declares it ${declarer}`));
        await succeed(program, ['state', 'rm', ...old], { cwd: state.folder });
        await state.apply({ ENCAPI_TAKE_OVER: 'web' });
        await state.expectEmptyPlan();
      }
      expect((await encapi.client.changesets())[0]).toEqual(latest);
    });

    describe('and other writers', () => {
      const step = inSteps(async () => {
        const encapi = await startEncapi();
        await encapi.seed([node('vm.net')], {}, 'vm');
        const state = await withProvider(encapi, program, oneVm({ role: 'roles::db' }));
        const expectRack = async (rack) => expect((await encapi.client.nodes.get('vm.net')).params).toEqual({ rack });
        return { encapi, state, expectRack };
      });

      step('is taken from an inventory only by an apply that changes nothing', async ({ state }) => {
        expect(await state.plan()).toMatchObject(refusal('was not seeded from this state'));
        expect((await state.change(oneVm())).flat).toContain('Stack vm passes to this state');
      });

      step('is not taken by a copy without the state, even if that changes nothing', async ({ encapi, state }) => {
        const copy = state.copy({ withState: false });
        expect(await copy.plan()).toMatchObject(refusal('stack vm exists already'));
        expect([(await copy.destroy()).code, await encapi.certnames()]).toEqual([0, ['vm.net']]);
      });

      step('is refused in the plan to a copy that has fallen behind', async ({ state, expectRack }) => {
        const copy = state.copy({ withState: true });
        await state.change(oneVm({ params: { rack: 'a' } }));
        expect(await copy.plan()).toMatchObject(refusal('has been written by another state since this one did'));
        expect((await copy.destroy()).flat).toContain('so it stays on the server');
        await expectRack('a');
      });

      step('goes to a state that takes it over', async ({ state, expectRack }) => {
        const copy = state.copy({ withState: false });
        copy.write(oneVm({ params: { rack: 'b' } }));
        await copy.apply({ ENCAPI_TAKE_OVER: 'vm' });
        expect(await state.plan()).toMatchObject(refusal('ENCAPI_TAKE_OVER=vm'));
        await expectRack('b');
        await state.apply({ ENCAPI_TAKE_OVER: 'vm' });
      });

      step('keeps its nodes from an apply without tofu, unless that takes it over', async ({ encapi, state }) => {
        const changing = scratchFile('i.json', inventory([node('vm.net', { role: 'roles::db' })], { stack: 'vm' }));
        expect((await encapi.cli('apply', changing)).stderr).toContain('is held by a tofu state');
        const file = scratchFile('i.json', inventory([node('c.net')], { stack: 'vm' }));
        expect((await encapi.cli('apply', file, '--allow-mass-change')).stderr).toContain('is held by a tofu state');
        expect((await encapi.cli('apply', file, '--take-over')).code).toBe(0);
        expect(await state.plan()).toMatchObject(refusal('has been taken over by an apply without tofu'));
        expect([(await state.destroy()).code, await encapi.certnames()]).toEqual([0, ['c.net']]);
      });
    });

    describe('with definitions and a group', () => {
      const step = inSteps(async () => {
        const encapi = await startEncapi();
        await encapi.seed(
          [node('other.net')],
          { roles: [{ name: 'roles::web' }, { name: 'roles::db', default_params: { a: 1 } }] },
          'other',
        );
        const declared = (stack) => [
          oneVm(
            {},
            {
              stack,
              roles: { 'roles::web': { default_params: { port: 80 } }, 'roles::db': {} },
              environments: ['production', 'staging'],
              groups: { all: { match: { certname: '*' }, classes: ['zz', 'aa'] } },
            },
          ),
          'output "mark" { value = module.encapi.mark }',
        ];
        const state = await withProvider(encapi, program, declared('old'));
        await state.change(declared('old'));
        return { encapi, declared, state };
      });

      step('finds and repairs drift of each kind', async ({ encapi, state }) => {
        const before = await answerOf(encapi, 'vm.net');
        for (const statement of [
          `update roles set default_params = '{"port": 81}' where name = 'roles::web'`,
          'update encapi_internal.groups set class_order = null',
          `delete from statuses where name = 'staging'`,
          `insert into nodes (certname, role, environment, stack) values ('stray.net', 'roles::web', 'production', 'old')`,
        ]) {
          await encapi.sql(statement);
          expect((await state.plan()).code, statement).toBe(2);
          await state.apply();
        }
        await state.expectEmptyPlan();
        expect([await answerOf(encapi, 'vm.net'), await encapi.certnames()]).toEqual([before, ['other.net', 'vm.net']]);
      });

      step('moves to a new name without a gap', async ({ encapi, declared, state }) => {
        const served = expectServed(encapi, ['vm.net']);
        await state.change(declared('new'));
        await served();
        expect((await encapi.client.stacks()).map(({ name }) => name)).toEqual(['new', 'other']);
      });

      step(
        'names the hosts of other stacks in the plan of its destroy, and is bound to that',
        async ({ encapi, state }) => {
          expect((await state.plan('-destroy', '-out=saved')).flat).toContain('other.net: loses class aa');
          await encapi.client.nodes.put('late.net', WEB);
          expect(await state.tofu(['apply', 'saved'])).toMatchObject(refusal('did not show: late.net'));
          expect([(await state.destroy()).code, await encapi.certnames()]).toEqual([0, ['late.net', 'other.net']]);
        },
      );
    });
  });
});
