import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { NullProvider } from '@cdktf/provider-null/lib/provider/index.js';
import { App, DataResource, Fn, LocalBackend, TerraformStack, TerraformVariable, Token } from 'cdktf';
import { Construct } from 'constructs';
import { describe, expect, test } from 'vitest';
import {
  EncapiEnvironment,
  EncapiEstate,
  EncapiNode,
  EncapiRole,
  EncapiStack,
  puppetFloat,
} from '../../cdktf/index.ts';
import { ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { startClosedEncapi, startEncapi } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { TOFU, tofuIn } from '../support/tofu.ts';

const WEB = { role: 'roles::web', environment: 'production' };

describe('synthesis', () => {
  test('reports every fault at once', () => {
    const app = new App({ outdir: scratch() });
    const stack = new EncapiStack(app, 'encapi');
    new EncapiEnvironment(stack, 'production');
    new EncapiNode(stack, 'a.example.net', { ...WEB, environment: 'prodution', params: { facts: 1, n: Number.NaN } });
    new EncapiNode(stack, 'again', { ...WEB, certname: 'a.example.net' });
    new EncapiNode(stack, 'dated.example.net', { ...WEB, params: { since: new Date(0) } });
    expect(() => app.synth()).toThrow(
      /params.facts: Puppet reserves.*params.n: this number.*did you mean "production".*listed twice.*params.since: is a Date/s,
    );
  });

  describe('of two stacks', () => {
    const step = inSteps(() => {
      const app = new App({ outdir: scratch() });
      return { app };
    });

    step('names the stack of nodes after its construct', ({ app }) => {
      expect(new EncapiStack(app, 'web').estate.stackName).toBe('web');
    });

    step("refuses two that would delete each other's nodes", ({ app }) => {
      new EncapiStack(app, 'db', { stack: 'web' });
      expect(() => app.synth()).toThrow('has the same stack name');
    });
  });

  test('asks for an estate where there is none', () => {
    const stack = new TerraformStack(new App({ outdir: scratch() }), 'plain');
    expect(() => new EncapiNode(stack, 'a.example.net', WEB)).toThrow('needs an EncapiEstate');
  });

  test("leaves a user's own provider and backend alone", () => {
    const stack = new EncapiStack(new App({ outdir: scratch() }), 'encapi');
    new NullProvider(stack, 'mine');
    new LocalBackend(stack, { path: 'mine.tfstate' });
    stack.node.root.synth();
    const { provider, terraform } = stack.toTerraform();
    expect([provider.null.length, terraform.backend]).toEqual([1, { local: { path: 'mine.tfstate' } }]);
  });
});

describeWith(TOFU, 'constructs', () => {
  test('run as the stack of cdktf.json', async () => {
    const encapi = await startEncapi();
    const out = scratch();
    expect((await run(process.execPath, ['dist/cdktf/main.js'], { cwd: ROOT, env: { CDKTF_OUTDIR: out } })).code).toBe(
      0,
    );
    const stack = tofuIn(join(out, 'stacks/encapi'), encapi);
    await stack.init();
    await stack.apply();
    expect((await encapi.lookUp('proxy01.edge.example.net')).text).toContain('cluster: au-mel1');
  });

  test("take values known only at apply time, inside a user's stack", async () => {
    const encapi = await startEncapi();
    const app = new App({ outdir: scratch() });
    const own = new TerraformStack(app, 'own');
    new LocalBackend(own, { path: 'terraform.tfstate' });
    const vm = new DataResource(own, 'vm', { input: { cores: 4, note: 'a "quoted" \\ word' } });
    new EncapiEstate(own, 'puppet', { stack: 'vms' });
    const role = new EncapiRole(own, 'roles::web', { defaultParams: { built_by: vm.id } });
    const literal = '${HOME} %{facts.x} ${TfToken[TOKEN.99999]} e\u0301 $';
    new EncapiNode(own, 'fixed.example.net', { role, environment: 'production', params: { literal } });
    new EncapiNode(own, 'vm-node', {
      certname: `vm-${vm.id}.example.net`,
      role,
      environment: 'production',
      params: {
        cores: vm.getNumberAttribute('output.cores'),
        mixed: `${literal}${vm.getStringAttribute('output.note')}"`,
        list: [null, vm.id],
        parts: Fn.split('-', vm.id),
        whole: Token.asAny(vm.interpolationForAttribute('output')),
      },
    });
    new EncapiNode(own, 'whole.example.net', {
      role,
      environment: 'production',
      params: Token.asAnyMap(vm.interpolationForAttribute('output')),
    });
    app.synth();

    const stack = tofuIn(join(app.outdir, 'stacks/own'), encapi);
    await stack.init();
    await stack.apply();
    const [fixed, late, whole] = await encapi.client.nodes.list();
    const id = (await encapi.client.roles.get('roles::web')).default_params.built_by;
    expect(fixed.params).toEqual({ literal });
    expect(late).toMatchObject({ certname: `vm-${id}.example.net`, stack: 'vms' });
    const note = 'a "quoted" \\ word';
    expect(whole.params).toEqual({ cores: 4, note });
    expect(late.params).toEqual({
      cores: 4,
      mixed: `${literal}${note}"`,
      list: [null, id],
      parts: id.split('-'),
      whole: { cores: 4, note },
    });
    await stack.expectEmptyPlan();
  });

  /** A stack of the user's own, which `declare` fills anew for each synthesis. */
  async function ownStack(encapi, declare) {
    const stack = tofuIn(scratch(), encapi);
    const synth = (...args) => {
      const app = new App({ outdir: scratch() });
      const own = new TerraformStack(app, 'own');
      new LocalBackend(own, { path: 'terraform.tfstate' });
      declare(own, ...args);
      app.synth();
      cpSync(join(app.outdir, 'stacks/own'), stack.folder, { recursive: true });
    };
    synth();
    await stack.init();
    await stack.apply();
    return { ...stack, synth };
  }

  test('with a sensitive parameter are refused while lookups are open, until the estate lists its name', async () => {
    const stack = await ownStack(await startEncapi(), (own, props) => {
      const value = new TerraformVariable(own, 'value', { default: 'hunter2', sensitive: true });
      const estate = new EncapiEstate(own, 'puppet', props);
      new EncapiNode(estate, 'a.net', { ...WEB, params: props && { seed: value.stringValue } });
      new EncapiNode(estate, 'b.net', { ...WEB, params: props?.notSecret && { token: 'blue' } });
    });
    stack.synth({});
    expect(await stack.plan()).toMatchObject({ code: 1, flat: expect.stringContaining('seed: is sensitive in tofu') });
    stack.synth({ notSecret: ['seed', 'token'] });
    await stack.apply();
    await stack.expectEmptyPlan();
  });

  describe('while a token is not known', () => {
    const step = inSteps(async () => {
      const encapi = await startClosedEncapi();
      await encapi.seed([{ certname: 'theirs.net', ...WEB }], {}, 'theirs');
      const stack = await ownStack(encapi, (own, generation = 1, others = { 'a.net': WEB, 'gone.net': WEB }) => {
        const vm = new DataResource(own, 'vm', { input: { generation } });
        const secret = new TerraformVariable(own, 'secret', { default: `hunter${generation}`, sensitive: true });
        const estate = new EncapiEstate(own, 'puppet', { nodeResources: false });
        const params = { n: puppetFloat(vm.getNumberAttribute('output.generation')), pw: `x-${secret.stringValue}` };
        new EncapiNode(estate, 'late.net', { ...WEB, params: generation === 4 ? { pw: params.pw } : params });
        for (const [name, fields] of Object.entries(others)) new EncapiNode(estate, name, fields);
      });
      return { encapi, stack };
    });

    step('check what is known', async ({ stack }) => {
      stack.synth(2, { 'theirs.net': WEB });
      expect(await stack.plan()).toMatchObject({ code: 1, flat: expect.stringContaining('belongs to stack "theirs"') });
    });

    step('show what is known', async ({ stack }) => {
      stack.synth(3, { 'a.net': { ...WEB, role: 'roles::db' } });
      const late = await stack.apply();
      expect(late.flat).toMatch(
        /- node gone.net ~ node a.net: role: roles::web -> roles::db \+ role roles::db Values that may be unknown .*whoever can look the node up.*Plan:/,
      );
      return { late };
    });

    step('hide a sensitive value', async ({ encapi, stack, late }) => {
      stack.synth(4, {});
      const known = await stack.apply();
      expect(known.flat).toContain('params.pw: (sensitive value) -> (sensitive value)');
      expect(late.output + known.output).not.toContain('hunter');
      expect((await encapi.lookUp('late.net')).text).toContain('pw: x-hunter4');
    });
  });

  test('keep two estates with the id Default apart', async () => {
    const encapi = await startEncapi();
    const stack = await ownStack(encapi, (own) => {
      for (const name of ['web', 'db']) {
        const estate = new EncapiEstate(new Construct(own, name), 'Default', { stack: name });
        new EncapiNode(estate, `${name}.net`, WEB);
      }
    });
    expect(await encapi.client.nodes.list()).toMatchObject([
      { certname: 'db.net', stack: 'db' },
      { certname: 'web.net', stack: 'web' },
    ]);
    const { resource } = JSON.parse(readFileSync(join(stack.folder, 'cdk.tf.json'), 'utf8'));
    expect(Object.keys(resource.null_resource)).toEqual([
      'commit',
      'db_Default_commit',
      'db_Default_node_db_net',
      'node_web_net',
    ]);
  });
});
