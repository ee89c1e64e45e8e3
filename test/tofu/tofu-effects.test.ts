import { cpSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { run } from '../../scripts/sandbox.ts';
import { cli, inventory, node, nodes, startClosedEncapi, startEncapi } from '../support/encapi.ts';
import { estateCall, withEstate, writeConfiguration } from '../support/estate.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { answerOf, share } from '../support/groups.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { serveHttp } from '../support/stand-ins.ts';
import { hcl, OLDEST_TERRAFORM, synthesized, TOFU, tofuIn } from '../support/tofu.ts';

const WEB = { role: 'roles::web', environment: 'production' };
const EDGE = { match: { params: { zone: 'edge' } }, classes: { waf: {} } };
const LATE = hcl('terraform_data.vm.output');

const vm = (value) => `resource "terraform_data" "vm" { input = "${value}" }\n`;
const oneVm = (fields, more) => estateCall({ stack: 'vm', nodes: { 'vm.net': { ...WEB, ...fields } }, ...more });
const refusal = (text) => ({ code: 1, flat: expect.stringContaining(text) });
const classesOf = async (encapi) => (await answerOf(encapi, 'vm.net')).classes;

function copyOf(state, encapi, program, filter) {
  const copy = tofuIn(scratch(), encapi, program);
  cpSync(state.folder, copy.folder, { recursive: true, filter });
  return { ...copy, write: (next) => writeConfiguration(copy.folder, next) };
}

describe.each([
  ['OpenTofu', 'tofu'],
  ['Terraform 1.5', OLDEST_TERRAFORM],
])('with %s', (_name, program) => {
  const needs = [...TOFU, program];

  describeWith(needs, 'of two saved plans that reclassify a host only together', () => {
    test.each([
      ['the group', [0, 1]],
      ['the node', [1, 0]],
    ])('the one that changes %s is refused if it comes second', async (_what, order) => {
      const encapi = await startEncapi();
      const shared = (zone) =>
        estateCall({ stack: 'shared', groups: { edge: { ...EDGE, match: { params: { zone } } } } });
      const states = [
        await withEstate(encapi, oneVm({ params: { zone: 'core' } }), program),
        await withEstate(encapi, shared('lab'), program),
      ];
      for (const [index, next] of [oneVm({ params: { zone: 'edge' } }), shared('edge')].entries()) {
        await states[index].apply();
        states[index].write(next);
        expect((await states[index].plan('-out=saved')).flat).not.toContain('classes.waf:');
      }
      const [first, second] = order.map((index) => states[index]);
      expect((await first.tofu(['apply', 'saved'])).code).toBe(0);
      expect(await second.tofu(['apply', 'saved'])).toMatchObject(refusal('this plan is out of date'));
      expect(await classesOf(encapi)).toEqual(['roles::web']);
      expect((await second.apply()).flat).toMatch(/vm.net \(joins group edge\): classes.waf.*Plan:/);
      expect(await classesOf(encapi)).toEqual(['roles::web', 'waf']);
    });
  });

  describeWith(needs, 'what a plan could not show', () => {
    const byName = (name) => vm(name) + estateCall({ stack: 'vm', nodes: { vm: { ...WEB, certname: LATE } } });
    const byZone = (zone) => vm(zone) + oneVm({ params: { zone: LATE } });

    test.each([
      ['a certname', byName, 'vm.net', 'other.net', '- node vm.net'],
      ['a value that a group matches', byZone, 'core', 'edge', 'vm.net (joins group edge): classes.waf'],
    ])(
      'for %s may add a host, and harms it only after the next plan',
      async (_what, declared, first, second, shown) => {
        const encapi = await startEncapi();
        await share(encapi, [{ name: 'edge', ...EDGE }]);
        const state = await withEstate(encapi, declared(first), program);
        await state.apply();
        const answer = await answerOf(encapi, 'vm.net');
        state.write(declared(second));
        expect(await state.tryApply()).toMatchObject(refusal('would delete or reclassify 1 host: vm.net'));
        expect(await answerOf(encapi, 'vm.net')).toEqual(answer);
        expect((await state.apply()).flat.split('Plan:')[0]).toContain(shown);
        expect(await answerOf(encapi, 'vm.net')).not.toEqual(answer);
        await state.expectEmptyPlan();
      },
    );

    test.each([
      ['known', (zone) => ({ groups: { edge: { ...EDGE, match: { params: { zone } } } } }), 'edge', 0],
      ['unknown', (zone) => ({ groups: { edge: { ...EDGE, match: { params: { zone } } } } }), LATE, 1],
    ])(
      'is told from what it showed in the first apply of a state, with a match that is %s',
      async (_what, inputs, zone, code) => {
        const encapi = await startEncapi();
        await encapi.seed([node('vm.net', { params: { zone: 'edge' } })], {}, 'vm');
        const state = await withEstate(encapi, vm('edge') + estateCall({ stack: 'shared', ...inputs(zone) }), program);
        expect((await state.tryApply()).code).toBe(code);
        expect(await classesOf(encapi)).toEqual(code === 0 ? ['roles::web', 'waf'] : ['roles::web']);
      },
    );

    test('does not keep a truncated stack from failing in its plan', async () => {
      const encapi = await startEncapi();
      const declared = (count) =>
        vm(count) + estateCall({ nodes: inventory(nodes(count, { params: { address: LATE } })).nodes });
      const state = await withEstate(encapi, declared(20), program);
      await state.apply();
      state.write(declared(2));
      expect(await state.tofu(['plan'])).toMatchObject(
        refusal('The brake refuses this plan: this would delete 18 hosts'),
      );
    });
  });

  describeWith(needs, 'a copy of a folder', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const original = await withEstate(encapi, oneVm(), program);
      await original.apply();
      const behind = copyOf(original, encapi, program);
      const destroyed = copyOf(original, encapi, program);
      const edit = async (state, rack, env) => {
        state.write(oneVm({ params: { rack } }));
        await state.apply(env);
      };
      await edit(original, 'a');
      const expectUnharmed = async (rack) =>
        expect(await encapi.client.nodes.get('vm.net')).toMatchObject({ ...WEB, params: { rack } });
      return { encapi, original, behind, destroyed, edit, expectUnharmed };
    });

    step('without the state fails in its plan if it changes the role', async ({ encapi, original, expectUnharmed }) => {
      const copy = copyOf(original, encapi, program, (path) => !/(?<!\.terraform)\/terraform\.tfstate/.test(path));
      copy.write(oneVm({ role: 'roles::db' }));
      expect(await copy.plan()).toMatchObject(refusal('ENCAPI_TAKE_OVER=vm'));
      expect((await copy.destroy()).code).toBe(0);
      await expectUnharmed('a');
    });

    step('with a state that has fallen behind changes nothing', async ({ behind, expectUnharmed }) => {
      behind.write(oneVm({ role: 'roles::db' }));
      expect(await behind.tryApply()).toMatchObject(refusal('a copy of the state has applied it'));
      await expectUnharmed('a');
    });

    step('is still refused after the original has gone on', async ({ original, behind, edit, expectUnharmed }) => {
      await edit(original, 'b');
      expect(await behind.tryApply()).toMatchObject(refusal('a copy of the state has applied it'));
      await expectUnharmed('b');
    });

    step('deletes nothing when it is destroyed', async ({ destroyed, expectUnharmed }) => {
      expect((await destroyed.destroy()).flat).toContain('no node is deleted');
      await expectUnharmed('b');
    });

    step('leaves the original behind when it takes over', async ({ original, behind, edit, expectUnharmed }) => {
      await edit(behind, 'c', { ENCAPI_TAKE_OVER: 'vm' });
      expect(await original.tryApply()).toMatchObject(refusal('a copy of the state has applied it'));
      await expectUnharmed('c');
    });

    step(
      'lets the original come back with an apply that changes nothing',
      async ({ original, edit, expectUnharmed }) => {
        await edit(original, 'c');
        await edit(original, 'd');
        await expectUnharmed('d');
      },
    );
  });

  describeWith(needs, 'a state', () => {
    const boot =
      'resource "terraform_data" "boot" {\ninput = null_resource.commit.id\nlifecycle { create_before_destroy = true }\n}';

    test('is behind its copy although a refused apply has left it no commit to report', async () => {
      const encapi = await startEncapi();
      const original = await withEstate(encapi, oneVm(), program);
      await original.apply();
      original.write(oneVm({ params: { rack: 'a' } }));
      await original.plan('-out=saved');
      await encapi.sql(`update nodes set params = '{"by": "hand"}'`);
      expect((await original.tofu(['apply', 'saved'])).code).toBe(1);
      const copy = copyOf(original, encapi, program);
      await original.apply();
      copy.write(oneVm({ role: 'roles::db' }));
      expect(await copy.tryApply()).toMatchObject(refusal('a copy of the state has applied it'));
      await copy.destroy();
      expect(await classesOf(encapi)).toEqual(['roles::web']);
    });

    test('goes on after a commit whose reply was lost', async () => {
      const encapi = await startEncapi();
      const losing = await serveHttp((incoming, response) => {
        const { method, headers, url } = incoming;
        const pass = (reply) =>
          url.includes('/commit') ? reply.resume() && response.writeHead(504).end() : reply.pipe(response);
        incoming.pipe(request(encapi.url + url, { method, headers }, pass));
      });
      const state = await withEstate(encapi, oneVm(), program);
      await state.apply();
      state.write(oneVm({ role: 'roles::db' }));
      expect((await state.tryApply({ ENCAPI_URL: losing })).code).toBe(1);
      expect(await classesOf(encapi)).toEqual(['roles::db']);
      state.write(oneVm());
      await state.apply();
      expect(await classesOf(encapi)).toEqual(['roles::web']);
    });

    test('is behind its copy with create_before_destroy too', async () => {
      const encapi = await startEncapi();
      const original = await withEstate(encapi, oneVm() + boot, program);
      await original.apply();
      const copy = copyOf(original, encapi, program);
      original.write(oneVm({ params: { rack: 'a' } }) + boot);
      await original.apply();
      expect(await copy.tryApply()).toMatchObject(refusal('a copy of the state has applied it'));
    });

    test.each([
      ['targeted applies and destroys', '', '-target=null_resource.commit'],
      ['create_before_destroy', boot, '-refresh=true'],
    ])('that has no copy is not taken to be behind with %s', async (_what, more, flag) => {
      const encapi = await startEncapi();
      const declared = (address) => vm(address) + oneVm({ params: { address: LATE } }) + (address > 2 ? more : '');
      const state = await withEstate(encapi, declared(1), program);
      const applyWith = async (address, ...flags) => {
        state.write(declared(address));
        expect((await state.tofu(['apply', '-auto-approve', ...flags])).code).toBe(0);
      };
      for (const address of [1, 2]) await applyWith(address);
      await applyWith(3, flag);
      await applyWith(4);
      expect((await state.tofu(['destroy', '-auto-approve', '-target=terraform_data.vm'])).code).toBe(0);
      for (const address of [5, 6]) await applyWith(address);
      expect((await encapi.client.nodes.get('vm.net')).params.address).toBe('6');
      await state.destroy();
      expect(await encapi.certnames()).toEqual([]);
    });
  });
});

describeWith(TOFU, 'a saved destroy plan', () => {
  test('deletes no node that has joined the stack since', async () => {
    const encapi = await startEncapi();
    const stack = await synthesized(encapi, inventory([node('a.net')]));
    await stack.apply();
    await stack.plan('-destroy', '-out=saved');
    await encapi.seed([node('a.net'), node('b.net')]);
    const refused = await stack.tofu(['apply', 'saved']);
    expect(refused).toMatchObject(refusal('1 host that the plan of a destroy cannot show: b.net'));
    expect([refused.flat.includes('Destruction complete'), await encapi.certnames()]).toEqual([
      false,
      ['a.net', 'b.net'],
    ]);
    await stack.apply();
    expect([(await stack.destroy()).code, await encapi.certnames()]).toEqual([0, []]);
  });
});

describeWith(TOFU, 'a destroy', () => {
  test('is shown with the nodes whose resources a refused apply has dropped, and with the brake', async () => {
    const encapi = await startEncapi();
    const stack = await synthesized(encapi, inventory(nodes(11)));
    await stack.apply();
    await stack.synth(inventory(nodes(10)));
    await stack.plan('-out=saved');
    await encapi.sql(`update nodes set params = '{"by": "hand"}'`);
    expect((await stack.tofu(['apply', 'saved'])).code).toBe(1);
    expect((await stack.plan('-destroy', '-out=saved')).flat).toContain('deletes every node of the stack');
    const shown = await cli(['show-plan', join(stack.folder, 'saved')]);
    expect(shown).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/- node web10.example.net.*The brake refuses/s),
    });
  });

  test('changes no value of a node of another stack', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net')], { roles: [{ name: 'roles::web', default_params: { workers: 4 } }] }, 'web');
    const stack = await synthesized(encapi, { groups: { all: { match: { certname: '*' }, params: { workers: 9 } } } });
    await stack.apply();
    expect(await stack.destroy()).toMatchObject(refusal('would also change 1 host'));
  });
});

describeWith(TOFU, 'states that repeat a definition', () => {
  test('keep it when its owner is destroyed', async () => {
    const encapi = await startEncapi();
    const roles = { 'roles::web': { default_params: { port: 80 } } };
    const states = [];
    for (const stack of ['a', 'b']) {
      states.push(await synthesized(encapi, inventory([node(`${stack}.net`)], { stack, roles })));
      await states.at(-1).apply();
    }
    expect((await states[0].destroy()).code).toBe(0);
    expect((await answerOf(encapi, 'b.net')).parameters.port).toBe(80);
    await states[1].expectEmptyPlan();
  });
});

describeWith(TOFU, 'encapi show-plan', () => {
  const step = inSteps(async () => {
    const encapi = await startClosedEncapi();
    const secret = (value) => `locals { secret = sensitive("${value}") }\n`;
    const declared = (value, fields, more) =>
      secret(value) + vm(value.length) + oneVm({ params: { pw: hcl('local.secret') }, ...fields }, more);
    const state = await withEstate(encapi, declared('hunter1'), 'tofu');
    await state.apply();
    const saved = join(state.folder, 'saved');
    const shown = async (configuration, ...flags) => {
      state.write(configuration);
      await state.plan('-out=saved', ...flags);
      return cli(['show-plan', saved, '--format', 'markdown']);
    };
    return { state, saved, declared, shown };
  });

  step('gives the effect of a saved plan in a few lines, without a server or a secret', async ({ declared, shown }) => {
    expect((await shown(declared('hunter2', { role: 'roles::db' }))).stdout).toBe(`### encapi plan for stack vm

**Reclassified: 1 host**
- \`vm.net\`: role \`roles::web\` -> \`roles::db\`, changes \`params.pw\`

It also creates role \`roles::db\`.
`);
  });

  step('reads the JSON of that plan, and has a form in text', async ({ state, saved }) => {
    const json = (await run('tofu', ['show', '-json', saved], { cwd: state.folder })).stdout;
    const { stdout } = await cli(['show-plan', scratchFile('plan.json', json)]);
    expect(stdout).toContain('~ node vm.net: role: roles::web -> roles::db');
    expect(stdout).not.toContain('hunter');
  });

  step('says when nothing changes', async ({ declared, shown }) => {
    expect((await shown(declared('hunter1'))).stdout).toContain("No host's answer changes.");
  });

  step('shows what is known while a value is not', async ({ declared, shown }) => {
    const { stdout } = await shown(declared('hunter11', { environment: 'staging', params: { address: LATE } }));
    expect(stdout).toMatch(/environment `production` -> `staging`.*Values that may be unknown/s);
  });

  step('fails for a plan that the brake has refused', async ({ shown }) => {
    const refused = await shown(estateCall({ stack: 'vm' }));
    expect(refused).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/The brake refuses this.*Deleted: 1 host/s),
    });
  });

  step('names the nodes of a destroy', async ({ declared, shown }) => {
    expect((await shown(declared('hunter1'), '-destroy')).stdout).toContain('**Deleted: 1 host**\n- `vm.net`');
  });

  step('shows the replacement of the resource that deletes the stack as a destroy', async ({ declared, shown }) => {
    const { stdout } = await shown(declared('hunter1'), '-replace=terraform_data.lifetime');
    expect(stdout).toContain('**Deleted: 1 host**');
  });

  step('does not claim that nothing changes while a value is unknown', async ({ declared, shown }) => {
    const { stdout } = await shown(declared('hunter11', { params: { pw: LATE } }));
    expect(stdout).toMatch(/stack vm\n\nValues that may be unknown/);
  });

  step('says that a removed block leaves its nodes', async ({ shown }) => {
    expect((await shown(vm(7))).stdout).toContain('its nodes stay on the server');
  });

  step('refuses a file that is not a plan', async ({ state }) => {
    const refused = await cli(['show-plan', join(state.folder, 'terraform.tfstate')]);
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('give the file of tofu plan -out') });
  });
});
