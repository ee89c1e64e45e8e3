import fc from 'fast-check';
import { expect, test } from 'vitest';
import { startEncapi } from '../support/encapi.ts';
import { describeWith } from '../support/programs.ts';
import { block, PROGRAMS, WEB, withProvider } from '../support/provider.ts';
import { hcl, TOFU } from '../support/tofu.ts';

// Certnames pass between addresses at random, known or unknown, while VMs fail.

const ADDRESSES = ['w', 'x', 'y', 'z'];
const CERTNAMES = ['a.net', 'b.net', 'c.net', 'd.net'];
const EDITS = 8;

const edit = fc.record({
  addresses: fc.shuffledSubarray(ADDRESSES, { minLength: 2 }),
  certnames: fc.shuffledSubarray(CERTNAMES, { minLength: CERTNAMES.length }),
  known: fc.subarray(ADDRESSES, { maxLength: 2 }),
  failing: fc.option(fc.constantFrom(...ADDRESSES), { freq: 2 }),
  isSaved: fc.boolean(),
});

function blocksOf({ addresses, certnames, known }, failing) {
  return addresses.flatMap((address, index) => [
    `resource "terraform_data" "${address}" {
      input            = "${certnames[index]}"
      triggers_replace = "${certnames[index]}"
      provisioner "local-exec" { command = "${address !== failing}" }
    }`,
    block(`node.${address}`, {
      certname: known.includes(address) ? certnames[index] : hcl(`terraform_data.${address}.output`),
      ...WEB,
      params: { address, vm: hcl(`terraform_data.${address}.id`) },
    }),
  ]);
}

for (const [seed, [name, program]] of PROGRAMS.entries()) {
  describeWith([...TOFU, program], `with ${name}`, () => {
    test('a host that stays declared is never deleted, and one that does not goes', async () => {
      const encapi = await startEncapi();
      const state = await withProvider(encapi, program);
      const deletions = async () =>
        (await encapi.client.history({ limit: 1000 })).filter(({ action }) => action === 'delete');
      for (const each of fc.sample(edit, {
        seed,
        numRuns: EDITS,
        unbiased: true,
      })) {
        const what = JSON.stringify(each);
        const declared = each.certnames.slice(0, each.addresses.length);
        const before = (await deletions()).length;
        const apply = async (failing) => {
          state.write(blocksOf(each, failing));
          if (!each.isSaved) return state.tryApply();
          await state.plan('-out=saved');
          return state.tofu(['apply', 'saved']);
        };
        const first = await apply(each.failing);
        if (first.code !== 0) {
          expect(first.output, what).toContain('local-exec provisioner error');
          expect(await apply(), what).toMatchObject({ code: 0, stderr: '' });
          await encapi.sql(`update nodes set updated_at = updated_at - interval '2 days';
            update encapi_internal.handovers set at = at - interval '2 days'`);
          await expect.poll(encapi.certnames, { message: what }).toEqual(declared.toSorted());
        }
        const served = (await encapi.client.nodes.list()).map(({ certname, params }) => [certname, params.address]);
        expect(served, what).toEqual(declared.map((certname, index) => [certname, each.addresses[index]]).sort());
        const all = await deletions();
        expect(
          all.slice(0, all.length - before).filter((change) => declared.includes(change.name)),
          what,
        ).toEqual([]);
      }
      await state.expectEmptyPlan();
    });
  });
}
