import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { dump, restore } from '../support/database.ts';
import { inventory, node, nodes, startClosedEncapi, startEncapi } from '../support/encapi.ts';
import { estateCall, withEstate } from '../support/estate.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { hcl, moduleCall, OLDEST_TERRAFORM, planLines, synthesized, TOFU, withModule } from '../support/tofu.ts';

const WEB = { role: 'roles::web', environment: 'production' };

function nodesOf(listed) {
  return inventory(listed).nodes;
}

describe.each([
  ['OpenTofu', 'tofu'],
  ['Terraform 1.5', OLDEST_TERRAFORM],
])('with %s', (_name, program) => {
  describeWith([...TOFU, program], 'the plan of constructs', () => {
    describe('while an address is not known', () => {
      const step = inSteps(async () => {
        const encapi = await startEncapi();
        const declared = (generation, known, late = { params: { address: hcl('terraform_data.vm.output') } }) =>
          `resource "terraform_data" "vm" { input = "10.0.0.${generation}" }
        resource "terraform_data" "all" { input = { generation = ${generation} } }
        ${estateCall({ stack: 'vms', nodes: { 'late.net': { ...WEB, ...late }, ...known } })}`;
        const state = await withEstate(
          encapi,
          declared(1, { 'a.net': { ...WEB, params: { n: 1 } }, 'gone.net': WEB }),
          program,
        );
        await state.apply();

        const changed = { 'a.net': { ...WEB, role: 'roles::db', classes: { ntp: {} }, params: { n: 2 } } };
        return { encapi, declared, state, changed };
      });

      step('shows the changes that are known', async ({ declared, state, changed }) => {
        state.write(declared(2, changed));
        const { flat } = await state.plan();
        expect(flat).toContain('- node gone.net ~ node a.net: role: roles::web -> roles::db');
        expect(flat).toContain('~ node a.net: classes.ntp');
        expect(flat).toContain('~ node a.net: params.n: 1 -> 2');
        expect(flat).not.toContain('node late.net:');
      });

      step('is applied as shown if all the parameters of a node are unknown', async ({ encapi, declared, state }) => {
        const changed = { 'a.net': { ...WEB, role: 'roles::db', params: { n: 2 } } };
        state.write(declared(2, changed, { params: hcl('terraform_data.all.output') }));
        expect((await state.apply()).flat).toMatch(/node a.net: role: roles::web -> roles::db.*Plan:/);
        expect((await encapi.client.nodes.get('late.net')).params).toEqual({ generation: 2 });
      });
    });

    describe('warns, while an address is not known,', () => {
      const step = inSteps(async () => {
        const encapi = await startEncapi();
        const declared = (generation, params) =>
          `resource "terraform_data" "vm" { input = "10.0.0.${generation}" }
        ${estateCall({ nodes: { 'late.net': { ...WEB, params: { address: hcl('terraform_data.vm.output') } }, 'a.net': { ...WEB, params } } })}`;
        const [drift, served] = ['has changed on the server since the last apply', 'whoever can look the node up'];
        const state = await withEstate(encapi, declared(1, { ntp: 't1' }), program);
        await state.apply();
        return { encapi, declared, drift, served, state };
      });

      step('only that some values are not compared, if all is well', async ({ declared, drift, served, state }) => {
        state.write(declared(2, { ntp: 't2' }));
        const { flat } = await state.plan();
        expect(flat).toContain('Values that may be unknown are not compared here');
        expect([flat.includes(drift), flat.includes(served)]).toEqual([false, false]);
      });

      step('of drift', async ({ encapi, drift, state }) => {
        await encapi.sql(`update nodes set params = '{"ntp": "hotfix"}' where certname = 'a.net'`);
        expect((await state.plan()).flat).toContain(drift);
      });

      step('of a sensitive value', async ({ declared, served, state }) => {
        state.write(`locals { secret = sensitive("hunter1") }\n${declared(2, { pw: hcl('local.secret') })}`);
        expect((await state.plan()).flat).toContain(served);
      });
    });

    describe('with a sensitive value', () => {
      const step = inSteps(async () => {
        const encapi = await startClosedEncapi();
        const secret = hcl('var.secret');
        const declared = (value, fields, defaults = {}) =>
          `variable "secret" {\ndefault = "${value}"\nsensitive = true\n}
        locals { secrets = sensitive({ token = "${value}" }) }
        ${estateCall({ stack: 'db', roles: { 'roles::web': { default_params: defaults } }, nodes: { 'a.net': { ...WEB, ...fields } } })}`;
        const everywhere = (value) =>
          declared(
            value,
            { params: { pw: secret, rack: value.length }, classes: { mysql: { root: { value: secret } } } },
            { key: secret },
          );
        const state = await withEstate(encapi, everywhere('hunter1'), program);
        const seen = [];
        const apply = async (configuration, code = 0) => {
          state.write(configuration);
          const result = await state.tryApply();
          expect(result.code, result.output).toBe(code);
          seen.push(result.output, readFileSync(join(state.folder, 'terraform.tfstate'), 'utf8'));
          return result.flat;
        };
        return { encapi, secret, declared, everywhere, state, seen, apply };
      });

      step('warns that encapi serves it', async ({ encapi, everywhere, apply }) => {
        expect(await apply(everywhere('hunter1'))).toContain('encapi serves them to whoever can look the node up');
        expect((await encapi.lookUp('a.net')).text).toContain('pw: hunter1');
      });

      step('shows that it changes, but not how', async ({ everywhere, state, apply }) => {
        const rotated = await apply(everywhere('hunter22'));
        expect(rotated).toContain('params.pw: (sensitive value) -> (sensitive value)');
        expect(rotated).toContain('params.rack: 7 -> 8');
        expect(rotated).toContain('Verified 1 node');
        await state.expectEmptyPlan();
      });

      step('never lets it into the output or the state', async ({ encapi, secret, declared, state, seen, apply }) => {
        await apply(declared('hunter3', { params: { pw: 'public' } }));
        await apply(declared('hunter4', { params: hcl('local.secrets') }));
        expect(await apply(declared('hunter 5', { role: secret }), 1)).toContain('is not a valid class name');
        seen.push(
          (await state.destroy()).output,
          JSON.stringify(await encapi.sql('select * from encapi_internal.stacks')),
        );
        expect(seen.join('\n').match(/.*hunter.*/g)).toBeNull();
      });
    });
  });
});

describeWith(TOFU, 'a plan', () => {
  const fleet = (ntp, extra) =>
    nodes(300).map((each, index) => ({ ...each, params: { ntp: index < 134 ? ntp : 'x', ...extra?.(index) } }));

  describe('of many changes', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const stack = await synthesized(encapi, inventory(fleet('t1', (index) => ({ old: index, id: 0 }))), {
        flags: ['--no-node-resources'],
      });
      await stack.apply();
      const next = fleet('t2', (index) => ({ id: index + 1 })).slice(0, -1);
      Object.assign(next[298], { role: 'roles::db', environment: 'staging', classes: { ntp: {} } });
      await stack.synth(inventory(next));
      const { flat } = await stack.tofu(['plan'], { ENCAPI_ALLOW_MASS_CHANGE: '1' });
      return { flat };
    });

    step('lists what is dangerous first and in full', ({ flat }) => {
      expect(flat).toContain(
        '- node web299.example.net ' +
          '~ node web298.example.net: role: roles::web -> roles::db ' +
          '~ node web298.example.net: environment: production -> staging ' +
          '~ node web298.example.net: classes.ntp: (unset) -> included ' +
          '! 299 nodes: params.old disappears',
      );
    });

    step('groups equal changes', ({ flat }) => {
      expect(flat).toContain('~ 134 nodes: params.ntp: t1 -> t2');
    });

    step('says that what it leaves out holds no deletion', ({ flat }) => {
      expect(flat).toMatch(/and \d+ more lines. None is a deletion/);
    });
  });

  test.each(['stack', 'module'])('of one value in a %s shows only that change, in under 40 lines', async (kind) => {
    const encapi = await startEncapi();
    const asModule = (listed) => moduleCall({ nodes: nodesOf(listed) });
    const state =
      kind === 'stack'
        ? await synthesized(encapi, inventory(nodes(30)))
        : await withModule(encapi, asModule(nodes(30)));
    const declare = (listed) => (kind === 'stack' ? state.synth(inventory(listed)) : state.write(asModule(listed)));
    const racks = nodes(30, { params: { rack: 'before' } });
    await declare(racks);
    await state.apply();
    await declare(racks.with(7, { ...racks[7], params: { rack: 'after' } }));
    const lines = planLines(await state.plan());
    expect(lines.join('\n')).toMatch(/rack.*before.* -> .*after/);
    expect(lines.join('\n').match(/web\d+/g)).toSatisfy((names) => names.every((name) => name === 'web7'));
    expect(lines.length, lines.join('\n')).toBeLessThan(40);
  });

  test('names the one value that a restored backup lacks', async () => {
    const encapi = await startEncapi();
    const stack = await synthesized(encapi, inventory([node('a.net', { params: { n: 1 } })]));
    await stack.apply();
    const backup = await dump(encapi.databaseUrl);
    await stack.synth(inventory([node('a.net', { params: { n: 2 } })]));
    await stack.apply();
    await restore(encapi.databaseUrl, backup);
    expect((await stack.plan()).flat).toContain('~ node a.net: params.n: 1 -> 2');
  });

  describe('of part of a stack', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const stack = await synthesized(encapi, inventory(nodes(2)));
      await stack.apply();
      return { encapi, stack };
    });

    step('sees drift with -refresh-only', async ({ encapi, stack }) => {
      expect((await stack.plan('-refresh-only')).code).toBe(0);
      await encapi.sql(`update nodes set params = '{"by": "hand"}'`);
      expect(await stack.plan('-refresh-only')).toMatchObject({
        code: 2,
        flat: expect.stringContaining('has changed on the server since the last apply'),
      });
    });

    step('lists all that it commits with -target', async ({ stack }) => {
      await stack.synth(inventory(nodes(2, { role: 'roles::db' })));
      expect((await stack.plan('-target=null_resource.node_web0_example_net')).flat).toContain(
        'node web1.example.net: role',
      );
    });
  });

  describe('of a large stack', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const ofSize = (bytes) =>
        inventory(nodes(20).map((each) => ({ ...each, params: { blob: randomBytes(bytes / 20).toString('base64') } })));
      const stack = await synthesized(encapi, ofSize(800_000), { flags: ['--no-node-resources'] });
      return { ofSize, stack };
    });

    step('says when it is too large for macOS', async ({ stack }) => {
      expect((await stack.apply()).flat).toMatch(/Verified 20 nodes.*an apply on macOS fails/);
    });

    step('refuses one that is too large for Linux', async ({ ofSize, stack }) => {
      await stack.synth(ofSize(1_400_000));
      expect(await stack.plan()).toMatchObject({
        code: 1,
        flat: expect.stringContaining('bytes even compressed; split it'),
      });
    });
  });
});
