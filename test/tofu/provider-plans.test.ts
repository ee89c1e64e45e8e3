import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cli, node, nodes, startClosedEncapi, startEncapi } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { answerOf, share } from '../support/groups.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { block, PROGRAMS, refusal, vm, WEB, withProvider } from '../support/provider.ts';
import { hcl, moduleCall, TOFU } from '../support/tofu.ts';
import { keepDoing } from '../support/traffic.ts';

const LATE = hcl('terraform_data.vm.output');
const EDGE = { name: 'edge', match: { params: { zone: 'edge' } }, classes: { waf: {} }, params: { tier: 'front' } };
const SYDNEY = {
  name: 'sydney',
  match: { params: { address: { in_subnet: '198.18.30.0/24' } } },
  params: { ntp: 'syd' },
};
const web = (fields, more) => block('node.web', { certname: 'web.net', ...WEB, ...fields }, more);
const role = (fields) => block('role.web', { name: 'roles::web', ...fields });
const planOf = ({ flat }) => flat.split(/: (?:Creating|Modifying|Destroying)\.\.\./)[0];
const classesOf = async (encapi, certname = 'web.net') => (await answerOf(encapi, certname)).classes;

describe.each(PROGRAMS)('with %s', (_name, program) => {
  const needs = [...TOFU, program];

  describeWith(needs, 'the plan of a node whose address is unknown', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const roles = [{ name: 'roles::web', default_params: { port: 80 }, classes: { ssh: {} } }];
      await share(encapi, [EDGE], { roles });
      const declared = (address, zone) => [vm(address), web({ params: { address: LATE, zone } })];
      const state = await withProvider(encapi, program, declared('10.0.0.1', 'core'));
      return { encapi, roles, declared, state };
    });

    step('shows what a new host gets from its role', async ({ state }) => {
      const applied = await state.apply();
      expect(planOf(applied)).toContain('"params.port = 80 (role roles::web)", + "class ssh (role roles::web)"');
      expect(applied.output).not.toContain('Warning');
    });

    step('shows a class that it gains during a rebuild', async ({ declared, state }) => {
      const plan = planOf(await state.change(declared('10.0.0.2', 'edge')));
      expect(plan).toMatch(/reclassified_hosts = \{ \+ "web.net" = \[ \+ "gains class waf \(group edge\)", \]/);
      expect(plan).toContain('gains params.tier = front (group edge)');
    });

    step('does not repeat that in the next plan', async ({ declared, state }) => {
      expect(planOf(await state.change(declared('10.0.0.3', 'edge')))).not.toContain('waf');
    });

    step('lets the address bring other values', async ({ encapi, roles, declared, state }) => {
      await share(encapi, [EDGE, SYDNEY], { roles });
      expect((await state.change(declared('198.18.30.1', 'edge'))).flat).toContain(
        'depends on values that are known only after the apply',
      );
      expect((await answerOf(encapi, 'web.net')).parameters.ntp).toBe('syd');
    });

    step(
      'lets the address take a class away only after the next plan has shown it',
      async ({ encapi, roles, declared, state }) => {
        await share(encapi, [EDGE, { ...SYDNEY, classes: { local: {} } }], { roles });
        state.write(declared('10.0.0.4', 'edge'));
        expect(await state.tryApply()).toMatchObject(refusal(/reclassified_hosts.*loses class local/));
        expect(await classesOf(encapi)).toContain('local');
        expect(planOf(await state.apply())).toContain('loses class local');
        expect(await classesOf(encapi)).not.toContain('local');
      },
    );

    step('shows what is known of a new host that the address may put into a group', async ({ state }) => {
      state.write(
        vm('198.18.30.2'),
        block(
          'node.new',
          { certname: 'new.net', ...WEB },
          'params = jsonencode({ address = terraform_data.vm.output })',
        ),
      );
      expect((await state.apply()).flat).toMatch(
        /Unknown values may change the effect of node new.net.*class ssh \(role roles::web\)/,
      );
    });
  });

  describeWith(needs, 'a role and a group', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const admitting = { name: 'burst', match: { certname: 'burst-*' }, admit: WEB };
      await encapi.seed(
        [node('a.net', { params: { zone: 'edge' } }), node('b.net')],
        { groups: [admitting] },
        'others',
      );
      await encapi.lookUp('burst-1');
      return { encapi, state: await withProvider(encapi, program) };
    });

    step('show whom they reach', async ({ state }) => {
      const plan = planOf(await state.change(role({ default_params: { port: 80 } }), block('group.edge', EDGE)));
      expect(plan).toContain('"a.net, b.net, burst-1" = [ + "gains params.port (role roles::web)"');
      expect(plan).toContain('"a.net" = [ + "gains class waf (group edge)"');
    });

    step('are refused if they would reach another host than a saved plan has named', async ({ encapi, state }) => {
      state.write(role({ default_params: { port: 80 }, classes: ['ssh'] }), block('group.edge', EDGE));
      await state.plan('-out=saved');
      await encapi.lookUp('burst-2');
      expect(await state.tofu(['apply', 'saved'])).toMatchObject(refusal(/out of date.*did not show: burst-2/));
      expect(await classesOf(encapi, 'b.net')).toEqual(['roles::web']);
      await state.apply();
    });

    step('exist for a second state, which can only name the role', async ({ encapi, state }) => {
      expect(await state.copy({ withState: false }).plan()).toMatchObject(refusal(/exists already.*These exist too/));
      const naming = await withProvider(encapi, program);
      await naming.change(role(), block('environment.it', { name: 'production' }));
      expect((await naming.destroy()).code).toBe(0);
      await state.expectEmptyPlan();
    });

    step('are renamed without a change to any host', async ({ encapi, state }) => {
      const [latest] = await encapi.client.changesets();
      await state.change(
        block('role.renamed', { name: 'roles::web', default_params: { port: 80 }, classes: ['ssh'] }),
        block('group.renamed', EDGE),
      );
      expect((await encapi.client.changesets())[0]).toEqual(latest);
    });

    step('keep a role that gives values to hosts', async ({ state }) => {
      state.write(block('group.renamed', EDGE));
      expect(await state.plan()).toMatchObject(
        refusal('role roles::web still gives its values to a.net, b.net, the hosts of group burst'),
      );
    });

    step('name whom their removal reaches', async ({ encapi, state }) => {
      state.write(block('role.renamed', { name: 'roles::web' }));
      expect((await state.plan('-out=saved')).flat).toMatch(
        /Destroying group edge reaches hosts.*a.net: loses class waf/,
      );
      const { stdout } = await cli(['show-plan', join(state.folder, 'saved')], {
        env: { TERRAFORM_BINARY_NAME: program },
      });
      expect(stdout).toMatch(/^~ a.net: .*loses class waf/m);
      expect(stdout).toMatch(/^~ burst-2: loses class ssh/m);
      await state.apply();
      await state.change(vm(1));
      expect(await answerOf(encapi, 'a.net')).toMatchObject({ classes: ['roles::web'] });
    });

    step('are braked', async ({ encapi, state }) => {
      await encapi.seed(nodes(11), {}, 'web');
      state.write(role({ classes: ['ssh'] }));
      expect(await state.plan()).toMatchObject(refusal('would reclassify 15 hosts'));
    });
  });

  describeWith(needs, 'changes in one apply', () => {
    const slowly = (seconds) =>
      `resource "terraform_data" "slow" {\ntriggers_replace = timestamp()\nprovisioner "local-exec" { command = "sleep ${seconds}" }\n}`;
    const LAST = 'depends_on = [terraform_data.slow]';

    test.each([
      ['the nodes', '', LAST],
      ['the role and the group', LAST, ''],
    ])('pass as shown if %s are written first', async (_what, ofNodes, ofLayers) => {
      const encapi = await startEncapi();
      const declared = (count, zone, classes) => [
        slowly(0.3),
        block(
          'node.all',
          { certname: 'web${count.index}.net', ...WEB, params: { zone: 'edge', n: classes.length } },
          `count = ${count}\n${ofNodes}`,
        ),
        web({ params: { zone } }, ofNodes),
        block('role.web', { name: 'roles::web', classes }, ofLayers),
        block('group.it', { ...EDGE, match: { params: { zone: [zone, 'edge'] } }, classes: [zone] }, ofLayers),
      ];
      const state = await withProvider(encapi, program, declared(25, 'one', ['ssh']));
      expect((await state.apply()).flat).toMatch(
        /New hosts also get what this plan changes|also gets what this plan changes/,
      );
      state.write(declared(24, 'two', ['ssh', 'ntp']));
      await state.apply({ ENCAPI_ALLOW_MASS_CHANGE: '1' });
      expect((await classesOf(encapi)).toSorted()).toEqual(['ntp', 'roles::web', 'ssh', 'two']);
    });

    test('name a host that only a new group and its own change together reclassify', async () => {
      const encapi = await startEncapi();
      const state = await withProvider(encapi, program, web());
      await state.apply();
      state.write(web({ params: { zone: 'edge' } }), block('group.edge', EDGE));
      expect((await state.plan('-out=saved')).flat).toMatch(/web.net also gets.*gains class waf/);
      const { stdout } = await cli(['show-plan', join(state.folder, 'saved'), '--format', 'markdown'], {
        env: { TERRAFORM_BINARY_NAME: program },
      });
      expect(stdout).toMatch(/Reclassified: 1 host.*web.net.*gains class waf/s);
      expect([(await state.tofu(['apply', 'saved'])).code, await classesOf(encapi)]).toEqual([
        0,
        ['roles::web', 'waf'],
      ]);
    });

    describe('never serve a host without the classes of a role', () => {
      const NAME = hcl('encapi_role.it.name');
      const guarded = (address, name, more) => block(`role.${address}`, { name, classes: ['firewall'] }, more);
      const step = inSteps(async () => {
        const encapi = await startEncapi();
        const state = await withProvider(encapi, program, guarded('it', 'roles::first'), web({ role: NAME }));
        await state.apply();
        const roles = async () => (await encapi.client.roles.list()).map(({ name }) => name);
        const change = async (...blocks) => {
          const stop = keepDoing(async () => (await classesOf(encapi)).at(-1));
          await state.change(blocks);
          expect(new Set(await stop())).toEqual(new Set(['firewall']));
          return roles();
        };
        return { encapi, state, roles, change };
      });

      step('that is renamed', async ({ change }) => {
        expect(await change(guarded('it', 'roles::second'), web({ role: NAME }))).toEqual(['roles::second']);
        const createdFirst = guarded('it', 'roles::third', 'lifecycle { create_before_destroy = true }');
        expect(await change(createdFirst, web({ role: NAME }))).toEqual(['roles::third']);
      });

      step('that is renamed by an apply that fails, and is repeated', async ({ state, roles }) => {
        const declared = (command) => [
          guarded('it', 'roles::repeated'),
          `resource "terraform_data" "vm" {\nprovisioner "local-exec" { command = "${command}" }\n}`,
          web({ role: NAME }, 'depends_on = [terraform_data.vm]'),
        ];
        state.write(declared('false'));
        expect([(await state.tryApply()).code, await roles()]).toEqual([1, ['roles::repeated', 'roles::third']]);
        await state.change(declared('true'));
        await expect.poll(roles).toEqual(['roles::repeated']);
      });

      step('that is removed while its nodes move to another', async ({ change }) => {
        const moved = web({ role: hcl('encapi_role.next.name') });
        expect(await change(guarded('next', 'roles::fourth'), moved)).toEqual(['roles::fourth']);
      });

      step('that a node of this or another state keeps', async ({ encapi, state }) => {
        state.write(web({ role: 'roles::fourth' }));
        expect(await state.plan()).toMatchObject(refusal('roles::fourth still gives its values to web.net'));
        await encapi.client.nodes.put('other.net', { ...WEB, role: 'roles::fourth' });
        state.write(guarded('next', 'roles::fifth'), web({ role: hcl('encapi_role.next.name') }));
        expect(await state.plan()).toMatchObject(refusal(/roles::fourth still gives its values to other.net\. /));
        await encapi.client.nodes.delete('other.net');
      });

      step('that is destroyed with nodes that do not refer to it', async ({ state, roles, change }) => {
        await change(guarded('next', 'roles::fourth'), web({ role: 'roles::fourth' }));
        state.write(web({ role: 'roles::fourth' }));
        expect([(await state.destroy()).code, await roles()]).toEqual([0, []]);
      });
    });

    test("let a stack's nodes follow a role to a name that looks like a slip", async () => {
      const encapi = await startEncapi();
      const declared = (name) => [
        role({ name, classes: ['firewall'] }),
        moduleCall({ stack: 'web', nodes: { 'web.net': { ...WEB, role: hcl('encapi_role.web.name') } } }),
      ];
      const state = await withProvider(encapi, program, declared('roles::frontend'));
      await state.apply();
      await state.change(declared('roles::frontends'));
      expect(await classesOf(encapi)).toEqual(['roles::frontends', 'firewall']);
    });

    test('are refused with the remedy if one would tie with a group that another changes', async () => {
      const encapi = await startEncapi();
      await encapi.seed([node('web.net', { params: { zone: 'edge' } })]);
      const groups = (x) =>
        ['a', 'b'].map((name) => block(`group.${name}`, { name, match: EDGE.match, params: { x } }));
      const state = await withProvider(encapi, program, groups(1));
      await state.apply();
      state.write(groups(2));
      expect(await state.plan()).toMatchObject(refusal('declare both in one encapi_stack'));
    });

    test('take no class from a host that neither of two groups has named', async () => {
      const encapi = await startEncapi();
      await encapi.seed([node('web.net', { params: { zone: 'edge' } })]);
      const groups = (classes) =>
        ['a', 'b'].map((name) => block(`group.${name}`, { name, match: EDGE.match, classes }));
      const state = await withProvider(encapi, program, groups(['waf']));
      await state.apply();
      state.write(groups([]));
      expect(await state.tryApply()).toMatchObject(refusal('did not show: web.net'));
      expect(await classesOf(encapi)).toContain('waf');
      expect(planOf(await state.apply())).toContain('loses class waf');
    });
  });

  describeWith(needs, 'of two saved plans that reclassify a host only together', () => {
    test.each([
      ['the group', [0, 1]],
      ['the node', [1, 0]],
    ])('the one that changes %s is refused if it comes second', async (_what, order) => {
      const encapi = await startEncapi();
      const group = (zone) =>
        moduleCall({ stack: 'shared', groups: { edge: { match: { params: { zone } }, classes: ['waf'] } } });
      const states = [await withProvider(encapi, program, web()), await withProvider(encapi, program, group('lab'))];
      for (const [index, next] of [web({ params: { zone: 'edge' } }), group('edge')].entries()) {
        await states[index].apply();
        states[index].write(next);
        await states[index].plan('-out=saved');
      }
      const [first, second] = order.map((index) => states[index]);
      expect((await first.tofu(['apply', 'saved'])).code).toBe(0);
      expect(await second.tofu(['apply', 'saved'])).toMatchObject(refusal('this plan is out of date'));
      expect(await classesOf(encapi)).toEqual(['roles::web']);
      expect(planOf(await second.apply())).toContain('gains class waf');
    });
  });

  describeWith(needs, 'a match from a type with optional attributes', () => {
    const variable = `variable "match" {
      type    = object({ certname = optional(string), role = optional(string) })
      default = { certname = "*.net" }
    }`;
    const given = '{ for field, condition in var.match : field => condition if condition != null }';
    const group = (match) => ({ match: hcl(match), classes: ['waf'] });

    test.each([
      ['encapi_group', (match) => block('group.edge', { name: 'edge', ...group(match) }), 'match.role'],
      ['encapi_stack', (match) => block('stack.s', { name: 's', groups: { edge: group(match) } }), 'edge.match.role'],
    ])('is refused in %s until it says what a null means', async (_type, declare, place) => {
      const encapi = await startEncapi();
      await encapi.seed([node('web.net')]);
      const state = await withProvider(encapi, program, variable, declare('var.match'));
      expect(await state.tryApply()).toMatchObject(refusal(`${place}: is a null from a type`));
      await state.change(variable, declare(given));
      expect(await classesOf(encapi)).toContain('waf');
      for (const condition of ['null', '[var.match.role]']) {
        await state.change(variable, declare(`{ role = ${condition} }`));
        expect(await classesOf(encapi)).not.toContain('waf');
      }
    });
  });

  describeWith(needs, 'a sensitive value', () => {
    test('is in no output, wherever it is declared and whichever host gets it', async () => {
      const encapi = await startClosedEncapi();
      const secret = hcl('var.value');
      const declared = (value, certname, more) => [
        `variable "value" {\ndefault = "${value}"\nsensitive = true\n}`,
        role({ default_params: { licence: secret } }),
        block(
          'node.web',
          { certname, ...WEB, classes: { db: { seed: [secret] } }, ...more },
          'params = tomap({ own = var.value })',
        ),
        moduleCall({ stack: 'shared', groups: { all: { match: { certname: '*' }, params: { banner: secret } } } }),
      ];
      const state = await withProvider(encapi, program, declared('hunter1', 'a.net'));
      const seen = [await state.apply(), await state.change(declared('hunter2', 'b.net'))];
      expect((await answerOf(encapi, 'b.net')).parameters).toMatchObject({
        own: 'hunter2',
        licence: 'hunter2',
        banner: 'hunter2',
      });
      const mistaken = await withProvider(
        encapi,
        program,
        declared('hunter3,x', 'c.net')[0],
        block('group.it', { name: 'it', match: { params: { key: secret } } }),
      );
      seen.push(await mistaken.plan());
      expect(seen.at(-1).flat).toContain('fits only that very text');
      await encapi.sql(`update nodes set params = params || '{"by": "hand", "n": 1}'`);
      seen.push(
        await state.plan('-out=saved'),
        await cli(['show-plan', join(state.folder, 'saved')], { env: { TERRAFORM_BINARY_NAME: program } }),
        await state.destroy(),
      );
      expect(
        seen
          .map(({ output }) => output)
          .join('\n')
          .match(/.*hunter.*/g),
      ).toBeNull();
    });

    test('is not shown where drift would put it in another place', async () => {
      const encapi = await startEncapi();
      const variable = 'variable "value" {\ndefault = "hunter2"\nsensitive = true\n}';
      const fields = {
        classes: ['base', { db: { seed: hcl('var.value') } }],
        exact: 'params: { wait: 30.0, own: ${var.value} }',
      };
      const stack = block('stack.it', { name: 'it', nodes: { 'other.net': { ...WEB, ...fields } } });
      const state = await withProvider(encapi, program, variable, web(fields), stack);
      await state.apply();
      const answer = await answerOf(encapi, 'web.net');
      await encapi.sql(`update nodes set params = params || '{"wait": 5}', classes = classes - 'base'`);
      const seen = [await state.plan('-refresh-only'), await state.apply()];
      expect(seen.flatMap(({ output }) => output.match(/.*hunter.*/g) ?? [])).toEqual([]);
      expect(await answerOf(encapi, 'web.net')).toEqual(answer);
      await state.expectEmptyPlan();
    });
  });

  describeWith(needs, 'the data sources', () => {
    test('give what a host gets, a role, and members', async () => {
      const encapi = await startEncapi();
      const roles = [
        { name: 'roles::web', description: 'Web', default_params: { port: 80 }, classes: { ssh: { keys: [1] } } },
      ];
      await share(encapi, [EDGE], { roles });
      const reads = {
        node: 'encapi_node" "it" { certname = encapi_node.web.certname }',
        role: 'encapi_role" "it" { name = "roles::web" }',
        members: 'encapi_members" "it" {\nrole = encapi_node.web.role\n}',
        grouped: 'encapi_members" "grouped" {\ngroup = "edge"\ndepends_on = [encapi_node.web]\n}',
      };
      const outputs = Object.entries(reads).map(
        ([name, text]) =>
          `data "${text}\noutput "${name}" { value = data.${text.match(/\w+/g).slice(0, 2).join('.')} }`,
      );
      const state = await withProvider(encapi, program);
      await state.change(web({ params: { zone: 'edge' } }), outputs);
      expect(state.outputs()).toMatchObject({
        node: {
          ...WEB,
          groups: ['edge'],
          classes: ['roles::web', 'ssh', 'waf'],
          class_parameters: { ssh: { keys: [1] } },
          parameters: { port: 80, tier: 'front', zone: 'edge' },
        },
        role: { description: 'Web', classes: ['ssh'], parameters: { port: 80 } },
        members: { certnames: ['web.net'] },
        grouped: { certnames: ['web.net'] },
      });
      state.write(
        'data "encapi_node" "it" { certname = "none.net" }\ndata "encapi_members" "it" { role = "roles::wbe" }',
      );
      expect((await state.plan()).flat.match(/encapi has no (?:node|role)/g)).toHaveLength(2);
    });
  });
});

describeWith(TOFU, 'a state of many nodes', () => {
  test('shows for each what a state of one would, and refuses what that would', async () => {
    const encapi = await startEncapi();
    await share(encapi, [EDGE], { roles: [{ name: 'roles::web', default_params: { port: 80 } }] });
    await encapi.seed([node('taken.net')]);
    await encapi.sql('update nodes set stack = null');
    const all = block(
      'node.all',
      { certname: 'web${count.index}.net', ...WEB, params: { zone: 'edge', address: LATE } },
      'count = 150',
    );
    const state = await withProvider(encapi, 'tofu', vm(1), all);
    const { flat } = await state.plan();
    const shown = [...flat.matchAll(/"web\d+.net" = (\[.*?\])/g)].map(([, lines]) => lines);
    expect([shown.length, ...new Set(shown)]).toEqual([
      150,
      expect.stringMatching(/port = 80.*tier = front.*class waf/),
    ]);
    for (const [fields, message] of [
      [{ certname: 'taken.net' }, 'exists already'],
      [{ environment: 'prodution' }, 'did you mean'],
      [{ params: { facts: 1 } }, 'Puppet reserves'],
      [{ stack: 'shared' }, 'is applied as a whole'],
    ]) {
      state.write(vm(1), all, web(fields, 'depends_on = [encapi_node.all]'));
      expect(await state.plan()).toMatchObject(refusal(message));
    }
    await state.change(vm(1), all);
    await encapi.sql(`update nodes set role = null where certname like 'web1_.net'`);
    expect((await state.plan()).flat).toContain('0 to add, 10 to change');
  });
});

describeWith(TOFU, 'encapi show-plan', () => {
  const step = inSteps(async () => {
    const encapi = await startEncapi();
    await share(encapi, [EDGE]);
    const db = block('node.db', { certname: 'db.net', ...WEB });
    const state = await withProvider(
      encapi,
      'tofu',
      vm(1),
      web({ params: { rack: 'a', old: 1 } }),
      db,
      role({ default_params: { a: 1 } }),
    );
    await state.apply();
    const shown = async (blocks, ...flags) => {
      state.write(blocks);
      await state.plan('-out=saved', ...flags);
      return cli(['show-plan', join(state.folder, 'saved'), '--format', 'markdown']);
    };
    return {
      state,
      db,
      shown,
      same: [vm(1), web({ params: { rack: 'a', old: 1 } }), role({ default_params: { a: 1 } })],
    };
  });

  step('sums up the resources, without a value', async ({ shown }) => {
    const added = block('node.new', { certname: 'new.net', ...WEB, params: { zone: 'edge' } });
    const { stdout } = await shown([
      vm(2),
      web({ params: { rack: LATE, zone: 'edge' } }),
      added,
      role({ default_params: { a: 1 } }),
    ]);
    expect(stdout).toMatch(
      /Deleted: 1 host\*\*\n- `db.net`.*Reclassified: 1 host\*\*\n- `web.net`: `gains class waf.*Added: 1 host\*\*\n- `new.net`/s,
    );
    expect(stdout).toMatch(/loses params.old.*may change params.rack/);
    expect(stdout).not.toContain('front');
  });

  step('takes a renamed address for no deletion', async ({ shown, same, db }) => {
    expect((await shown([...same, db.replace('"db"', '"renamed"')])).stdout).toContain("No host's answer changes.");
  });

  step(
    'does not claim to know whom a removed group reaches, from the JSON of a plan',
    async ({ state, shown, same, db }) => {
      await state.change(same, db, block('group.all', { name: 'all', match: { certname: '*' }, classes: ['ntp'] }));
      expect((await shown([...same, db])).stdout).toContain('**Reclassified: 2 hosts**');
      const json = await succeed('tofu', ['show', '-json', 'saved'], { cwd: state.folder });
      expect((await cli(['show-plan', scratchFile('plan.json', json)])).stdout).toMatch(
        /^Not listed here: the hosts that lose .* group all/,
      );
      await state.apply();
    },
  );

  step('names the nodes of a destroy', async ({ shown, same, db }) => {
    expect((await shown([...same, db], '-destroy')).stdout).toContain('**Deleted: 2 hosts**\n- `db.net`, `web.net`');
  });

  step('fails for a plan that has failed', async ({ shown }) => {
    expect(await shown([web({ role: 'Roles web' })])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('This plan has failed'),
    });
  });
});
