import { join } from 'node:path';
import { App, DataResource, Token } from 'cdktf';
import { describe, expect, test } from 'vitest';
import { EncapiGroup, EncapiNode, EncapiRole, EncapiStack } from '../../cdktf/index.ts';
import { node, nodes, startClosedEncapi, startEncapi } from '../support/encapi.ts';
import { estateCall, withEstate } from '../support/estate.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { answerOf, regionalEstate, SYDNEY, share } from '../support/groups.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { hcl, OLDEST_TERRAFORM, planLines, synthesized, TOFU, tofuIn } from '../support/tofu.ts';

const WEB = { role: 'roles::web', environment: 'production' };
const IN_SYDNEY = { params: { address: '198.18.30.7' } };

describe('synthesis', () => {
  const step = inSteps(() => {
    const synthesis = (match) => () => {
      const stack = new EncapiStack(new App({ outdir: scratch() }), 'encapi');
      new EncapiNode(stack, 'a.net', WEB);
      new EncapiGroup(stack, 'one', { match: { certname: '*' }, params: { x: 1 } });
      new EncapiGroup(stack, 'two', { match, params: { x: 2 } });
      stack.node.root.synth();
    };
    return { synthesis };
  });

  step('reports a tie', ({ synthesis }) => {
    expect(synthesis({ role: 'roles::web' })).toThrow('for a.net, group one and group two');
  });

  step('reports a faulty match', ({ synthesis }) => {
    expect(synthesis({ params: { a: { in_subnet: 'x' } } })).toThrow('is not a subnet');
  });
});

describeWith(TOFU, 'groups with tofu', () => {
  describe('on 400 nodes', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const stack = await synthesized(encapi, scratchFile('i.yaml', regionalEstate()));
      return { encapi, stack };
    });

    step('leave an empty plan once they are applied', async ({ stack }) => {
      await stack.apply();
      await stack.expectEmptyPlan();
    });

    step('show one regional change in under 40 lines', async ({ stack }) => {
      await stack.synth(scratchFile('i.yaml', regionalEstate().replace('proxy: proxy.mel1', 'proxy: squid.mel1')));
      const plan = await stack.plan();
      expect(plan.flat).toContain(
        '~ group mel1: params.proxy: proxy.mel1.example.net -> squid.mel1.example.net, for 133 nodes: n1.example.net',
      );
      expect(planLines(plan).length, planLines(plan).join('\n')).toBeLessThan(40);
    });

    step('serve that change once it is applied', async ({ encapi, stack }) => {
      await stack.apply();
      expect((await answerOf(encapi, 'n1.example.net')).parameters.proxy).toBe('squid.mel1.example.net');
    });
  });

  test('come from constructs, also with a subnet that is known only at apply time', async () => {
    const encapi = await startEncapi();
    const app = new App({ outdir: scratch() });
    const stack = new EncapiStack(app, 'encapi');
    const network = new DataResource(stack, 'network', { input: { cidr: '198.18.30.0/24' } });
    const in_subnet = Token.asString(network.interpolationForAttribute('output.cidr'));
    const role = new EncapiRole(stack, 'roles::web', { classes: { motd: { text: 'web' } } });
    new EncapiNode(stack, 'a.net', { ...WEB, ...IN_SYDNEY });
    new EncapiGroup(stack, 'syd.1', { match: { params: { address: { in_subnet } } }, params: { region: 'syd1' } });
    new EncapiGroup(stack, 'burst', {
      match: { certname: 'wrk-*' },
      priority: 0,
      admit: { role, encVariables: false },
    });
    app.synth();
    const state = tofuIn(join(app.outdir, 'stacks/encapi'), encapi);
    await state.init();
    await state.apply();
    await state.expectEmptyPlan();
    expect((await answerOf(encapi, 'a.net')).parameters.region).toBe('syd1');
    const { classes, parameters = {} } = await answerOf(encapi, 'wrk-1');
    expect([classes, parameters]).toEqual([{ 'roles::web': {}, motd: { text: 'web' } }, {}]);
  });
});

describe.each([
  ['OpenTofu', 'tofu'],
  ['Terraform 1.5', OLDEST_TERRAFORM],
])('with %s', (_name, program) => {
  describeWith([...TOFU, program], 'a shared state of groups', () => {
    describe('with a sensitive value and a subnet that is known late', () => {
      const step = inSteps(async () => {
        const encapi = await startClosedEncapi();
        await encapi.seed(nodes(11, IN_SYDNEY), {}, 'web');
        const declared = (third, more) => {
          const match = { params: { address: { in_subnet: hcl('terraform_data.network.output') } } };
          const groups = { sydney: { match, params: { region: 'syd1', secret: hcl('local.secret') }, ...more } };
          return `resource "terraform_data" "network" { input = "198.18.${third}.0/24" }
          locals { secret = sensitive("hunter2") }
          ${estateCall({ stack: 'shared', groups })}`;
        };
        const shared = await withEstate(encapi, declared(30), program);
        return { encapi, declared, shared };
      });

      step('is applied without showing the value', async ({ shared }) => {
        expect((await shared.apply()).output).not.toContain('hunter2');
        await shared.expectEmptyPlan();
      });

      step('reaches the nodes of other states', async ({ encapi, shared }) => {
        const vm = await withEstate(
          encapi,
          estateCall({ stack: 'vm', nodes: { 'vm.net': { ...WEB, ...IN_SYDNEY } } }),
          program,
        );
        const { flat } = await vm.apply();
        expect(flat).toMatch(/node vm.net \(.*params.region: syd1, params.secret: \(sensitive value\)/);
        await Promise.all([vm.expectEmptyPlan(), shared.expectEmptyPlan()]);
      });

      step('is braked when it would change their classes', async ({ declared, shared }) => {
        shared.write(declared(30, { classes: { ntp: {} } }));
        const braked = await shared.tryApply();
        expect(braked.flat).toMatch(/~ 12 nodes \(through group sydney\): classes.ntp.*vm.net.*web9.example.net/);
        expect(braked).toMatchObject({
          code: 1,
          flat: expect.stringContaining('would reclassify 12 hosts'),
        });
      });

      step('repairs drift', async ({ encapi, declared, shared }) => {
        shared.write(declared(30));
        await encapi.sql(`update encapi_internal.groups set params = params || '{"region": "edited"}'`);
        expect((await shared.apply()).flat).toContain('~ group sydney: params.region: edited -> syd1, for 12 nodes');
      });

      step('keeps its groups from an apply without tofu', async ({ encapi }) => {
        await expect(share(encapi, [])).rejects.toThrow('is held by a tofu state, and this would delete 1 group');
      });

      step('is destroyed only once a plan has shown whom its groups reach', async ({ encapi, shared }) => {
        const allow = { ENCAPI_ALLOW_MASS_CHANGE: '1' };
        expect(await shared.destroy(allow)).toMatchObject({
          code: 1,
          flat: expect.stringContaining('12 hosts that the plan of a destroy cannot show'),
        });
        shared.write(estateCall({ stack: 'shared' }));
        expect((await shared.apply(allow)).flat).toContain('12 nodes (leaves group sydney): params.region disappears');
        expect((await shared.destroy()).code).toBe(0);
        expect(await encapi.client.groups.list()).toEqual([]);
      });
    });

    describe('whose groups could tie', () => {
      const step = inSteps(async () => {
        const encapi = await startEncapi();
        const elsewhere = { name: 'elsewhere', match: { not: SYDNEY.match }, params: { dns: 'public' } };
        await share(encapi, [elsewhere, { name: 'web', match: { role: 'roles::web' }, params: { dns: 'internal' } }]);
        const { certname, ...fields } = node('vm.net', { params: { address: hcl('terraform_data.vm.output') } });
        const declared = (address) =>
          `resource "terraform_data" "vm" { input = "${address}" }${estateCall({ stack: 'vm', nodes: { [certname]: fields } })}`;
        const vm = await withEstate(encapi, declared('198.18.30.7'), program);
        return { certname, vm };
      });

      step('has no tie made up while an address is not known', async ({ vm }) => {
        await vm.apply();
      });

      step('has a real tie refused in the plan', async ({ certname, vm }) => {
        vm.write(estateCall({ stack: 'vm', nodes: { [certname]: WEB } }));
        expect(await vm.plan()).toMatchObject({
          code: 1,
          flat: expect.stringContaining('for vm.net, group elsewhere and group web'),
        });
      });
    });
  });
});
