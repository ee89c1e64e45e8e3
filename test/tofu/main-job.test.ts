import { describe, expect, test } from 'vitest';
import { EXAMPLE_INVENTORY } from '../../scripts/project.ts';
import { startEncapi, WORKER } from '../support/encapi.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { compile } from '../support/puppet.ts';
import { OLDEST_TERRAFORM, synthesized, TOFU } from '../support/tofu.ts';

describeWith([...TOFU, 'puppet', 'curl'], 'from an inventory to a catalog', () => {
  describe('Puppet', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      return { encapi };
    });

    step('fails on an empty encapi', async ({ encapi }) => {
      const early = await compile(encapi, WORKER);
      expect(early.code).toBe(1);
      expect(early.output).toContain(`${WORKER} is not known to encapi`);
    });

    step('compiles once tofu has seeded encapi', async ({ encapi }) => {
      const stack = await synthesized(encapi, EXAMPLE_INVENTORY);
      await stack.apply();
      await stack.expectEmptyPlan();

      const worker = await compile(encapi, WORKER);
      expect(worker.code, worker.output).toBe(0);
      // The runtime comes from the role's Hiera file and the version from its parent's.
      expect(worker.output).toContain('worker of au-syd1 in rack b2: 110 pods, containerd, Kubernetes 1.33');
      expect(worker.output).toContain('agent 7.34.0, OpenVox true');
    });

    step('gets class parameters that are kept back only on request', async ({ encapi }) => {
      await encapi.sql("update nodes set send_class_params = 'false'");
      await expect.poll(async () => (await encapi.lookUp(WORKER)).text).not.toContain('7.34.0');
      expect((await compile(encapi, WORKER)).output).toContain('agent latest, OpenVox false');
      const withClassParameters = await compile(encapi, WORKER, { env: { ENCAPI_CLASS_PARAMS: 'true' } });
      expect(withClassParameters.output).toContain('agent 7.34.0, OpenVox true');
    });

    step('gets a value with a comma as it was declared', async ({ encapi }) => {
      expect((await compile(encapi, 'etcd01.main.example.net')).output).toContain('etcd on ports 2379,2380');
    });

    step('fails for a host that was not seeded', async ({ encapi }) => {
      const unknown = await compile(encapi, 'stranger.main.example.net');
      expect(unknown.code).toBe(1);
      expect(unknown.output).toContain('HTTP 404');
    });
  });

  test("only a node in testing gets the agent's environment", async () => {
    const encapi = await startEncapi();
    await encapi.seedExample();
    const environment = 'feature_x';
    expect((await compile(encapi, 'vault02.main.example.net', { environment })).output).toContain('vault in feature_x');
    expect((await compile(encapi, 'vault01.main.example.net', { environment })).output).toContain(
      'vault in production',
    );
  });
});

describeWith(['postgres', 'providers', OLDEST_TERRAFORM], 'with Terraform', () => {
  describe('a synthesized stack', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const stack = await synthesized(encapi, EXAMPLE_INVENTORY, { program: OLDEST_TERRAFORM });
      return { encapi, stack };
    });

    step('plans nothing once it is applied', async ({ stack }) => {
      await stack.apply();
      await stack.expectEmptyPlan();
    });

    step('repairs drift', async ({ encapi, stack }) => {
      await encapi.sql('delete from nodes where certname = $1', [WORKER]);
      expect((await stack.plan()).code).toBe(2);
      await stack.apply();
      expect((await encapi.lookUp(WORKER)).status).toBe(200);
    });

    step('deletes its nodes in a destroy', async ({ encapi, stack }) => {
      expect((await stack.destroy()).code).toBe(0);
      expect(await encapi.certnames()).toEqual([]);
    });
  });
});
