import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { synthesize } from '../../cdktf/synthesize.ts';
import { readInventory } from '../../inventory/read.ts';
import { ENCAPI_ENC, ROOT } from '../../scripts/project.ts';
import { sample } from '../support/arbitraries.ts';
import { startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { CLASSES, expectedDocuments, inventoryText, PARAMETERS, ROLES, someInventory } from '../support/inventories.ts';
import { describeWith } from '../support/programs.ts';
import { compileAll, encOfFile, inspectInRuby } from '../support/puppet.ts';
import { synthesized, TOFU } from '../support/tofu.ts';

const ROUTES = '/api/v1/stacks/generated/tofu';

/** Synthesizes the inventory, and makes the requests that tofu's script would. It gives what each step said. */
async function applyAsTofuWould({ request }, text) {
  const { declared, errors } = readInventory(scratchFile('inventory.yaml', text));
  expect(errors, text).toEqual([]);
  const folder = scratch();
  synthesize(declared, folder, { stack: 'generated' });
  const { payload } = JSON.parse(readFileSync(join(folder, 'cdk.tf.json'), 'utf8')).locals;
  const plan = async () => {
    const query = { state: 'one', basis: (await request('GET', `${ROUTES}/basis`)).json.basis, payload };
    return { query, ...(await request('POST', `${ROUTES}/plan`, query)).json };
  };
  const { query, mark, refusal } = await plan();
  const form = String(new URLSearchParams({ ...query, mark }));
  const commit = await request('POST', `${ROUTES}/commit?allow_mass_change=true`, form);
  const second = await plan();
  return { refusal, commit: commit.text, secondChanges: second.changes, keepsMark: second.mark === mark };
}

/** A manifest in which each class shows its parameters and the top-scope ones, with their types and order. */
function manifestOf(names) {
  const shown = (prefix) => PARAMETERS.map((name) => `getvar('${prefix}${name}')`).join(', ');
  const signature = PARAMETERS.map((name) => `$${name} = 'unset'`).join(', ');
  const classOf = (name) =>
    `class ${name} (${signature}) { notify { '${name}': message => String([${shown('')}, ${shown('::')}], '%p') } }`;
  return { 'manifests/site.pp': names.map(classOf).join('\n') };
}

describeWith(['postgres', 'ruby'], 'generated inventories, each applied over the last', () => {
  test('are served as declared, with nothing left to plan', async () => {
    const encapi = await startEncapi();
    const served = [];
    const expected = [];
    for (const inventory of sample(someInventory, 80)) {
      const text = inventoryText(inventory);
      expect(await applyAsTofuWould(encapi, text), text).toEqual({
        refusal: '',
        commit: expect.stringContaining(`Verified ${inventory.nodes.length} node`),
        secondChanges: '',
        keepsMark: true,
      });
      for (const [certname, document] of expectedDocuments(inventory)) {
        served.push((await encapi.lookUp(certname)).text);
        expected.push(document);
      }
    }
    const inRuby = await inspectInRuby([...expected, ...served], { sortsNames: true });
    expect(inRuby).not.toContain(null);
    expect(inRuby.slice(expected.length)).toEqual(inRuby.slice(0, expected.length));
  });
});

describeWith([...TOFU, 'puppet', 'curl'], 'with real tofu and Puppet', () => {
  test('a node gets the classes of its role among its own', async () => {
    const encapi = await startEncapi();
    const stack = await synthesized(encapi, join(ROOT, 'test/cases/role-class-order.yaml'));
    await stack.apply();
    await stack.expectEmptyPlan();
    const classes = ['roles::web', 'profiles::base', 'profiles::ntp'];
    const jobs = [{ certname: 'web01.example.net', enc: ENCAPI_ENC }];
    const [catalog] = await compileAll(jobs, manifestOf(classes), { env: encapi.env });
    expect(catalog).toMatchObject({ environment: 'production', classes: [...classes, 'settings'] });
  });

  test.each(sample(someInventory, 3))(
    'generated inventory %# gives the catalogs that it declares',
    async (inventory) => {
      const encapi = await startEncapi();
      const stack = await synthesized(encapi, scratchFile('inventory.yaml', inventoryText(inventory)));
      await stack.apply();
      await stack.expectEmptyPlan();
      const jobs = [...expectedDocuments(inventory)].flatMap(([certname, document]) => [
        { certname, enc: ENCAPI_ENC },
        { certname, enc: encOfFile(scratchFile('expected.yaml', document)) },
      ]);
      const catalogs = await compileAll(jobs, manifestOf([...ROLES, ...CLASSES]), {
        environments: ['testing'],
        env: encapi.env,
      });
      // A class resource repeats what its notify shows, with the names in an order that only verbatim nodes promise.
      const comparable = ({ resources, ...catalog }) => ({
        ...catalog,
        resources: resources?.filter((resource) => !resource.startsWith('Class[')),
      });
      const [fromEncapi, declared] = [0, 1].map((side) => catalogs.filter((_, at) => at % 2 === side).map(comparable));
      expect(declared.filter(({ error }) => error)).toEqual([]);
      expect(fromEncapi).toEqual(declared);
    },
  );
});
