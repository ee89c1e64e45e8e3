import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { describe, expect, test } from 'vitest';
import { startEncapi } from '../support/encapi.ts';
import { describeWith } from '../support/programs.ts';
import { block, PROGRAMS, refusal, vm, WEB, withProvider } from '../support/provider.ts';
import { hcl, moduleCall, TOFU } from '../support/tofu.ts';
import { keepDoing } from '../support/traffic.ts';

const WAYS = {
  resources: (certname, fields, key) => block('node.vm', { certname, ...fields, for_each: { [key]: 1 } }),
  'the module': (certname, fields, key, stack) =>
    moduleCall({ stack, nodes: { [certname]: fields }, for_each: { [key]: 1 } }),
};

describe.each(PROGRAMS)('with %s', (_name, program) => {
  describeWith([...TOFU, program], 'twenty states of one VM each', () => {
    test.each(Object.entries(WAYS))(
      'never harm each other through create, change, rebuild, rename, copy, removal and destroy of %s',
      async (_way, declare) => {
        const encapi = await startEncapi();
        const hosts = Array.from({ length: 20 }, (_, index) => ({ index, name: `vm${index}`, isLive: false }));
        const each = (work, atOnce = 3) => pLimit(atOnce).map(hosts, work);
        const configuration = ({ name }, { build = 1, key = 'a', rack = 'r1' } = {}) => [
          vm(`build ${build}`),
          declare(
            `${name}.example.net`,
            { ...WEB, params: { build: hcl('terraform_data.vm.output'), owner: name, rack } },
            key,
            name,
          ),
        ];
        const stop = keepDoing(async (round) => {
          const host = hosts[round % hosts.length];
          const wasLive = host.isLive;
          const { status, text } = await encapi.lookUp(`${host.name}.example.net`);
          await sleep(10);
          if (!wasLive || !host.isLive) return 'not live';
          return status === 200 && text.includes(`owner: ${host.name}\n`) ? 'right' : `${host.name}: ${status} ${text}`;
        });

        await each(async (host) => {
          const { token } = await encapi.client.createToken({ name: host.name, scope: `stack:${host.name}` });
          host.state = await withProvider(
            { env: { ...encapi.env, ENCAPI_WRITE_TOKEN: token } },
            program,
            configuration(host),
          );
          await host.state.apply();
          host.isLive = true;
        });
        for (const settings of [{ rack: 'r2' }, { rack: 'r2', build: 2 }, { rack: 'r3', build: 3, key: 'b' }]) {
          await each(async (host) => {
            host.state.write(configuration(host, settings));
            await host.state.apply();
          });
        }
        // A refusal waits until tofu is quiet, which takes time but no processor.
        await each(async (host) => {
          const copy = host.state.copy({ withState: false });
          copy.write(configuration(host, { rack: 'copy' }));
          expect(await copy.tryApply()).toMatchObject(refusal('exists already'));
        }, 10);
        const params = (await encapi.client.nodes.list()).map(({ params: { rack, build } }) => ({ rack, build }));
        expect(params).toEqual(hosts.map(() => ({ rack: 'r3', build: 'build 3' })));
        await each(async (host) => {
          host.isLive = false;
          if (host.index % 2) host.state.write(vm('build 3'));
          expect((await (host.index % 2 ? host.state.tryApply() : host.state.destroy())).code).toBe(0);
        });

        expect(new Set(await stop())).toEqual(new Set(['not live', 'right']));
        expect([await encapi.certnames(), await encapi.client.stacks()]).toEqual([[], []]);
        expect((await encapi.client.history({ limit: 1000 })).filter(({ action }) => action === 'delete')).toHaveLength(
          20,
        );
      },
      900_000,
    );
  });
});
