import { parse } from 'csv-parse/sync';
import { describe, expect, test } from 'vitest';
import { declarationOf, toNode } from '../../core/model/declarations.ts';
import { sameRecord } from '../../core/model/records.ts';
import { readInventory } from '../../inventory/read.ts';
import { INVENTORY_WRITERS } from '../../inventory/write.ts';
import { jsonValue, sample, TRICKY_STRINGS } from '../support/arbitraries.ts';
import { node, startClosedEncapi } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { inventoryText, someInventory } from '../support/inventories.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

function withCell(cell) {
  const { declared, errors, warnings } = readInventory(
    scratchFile('i.csv', `Name;Role;Environment;params.v\na.net;web;production;${cell}\n`),
  );
  expect(warnings).toEqual([]);
  return errors.length > 0 ? { error: errors.join() } : declared.nodes[0].params;
}

describe('a cell', () => {
  test.each([
    ['FALSE', false],
    [' True ', true],
    ['8', '8'],
    ['Vero', 'Vero'],
    ['yaml:"FALSE"', 'FALSE'],
    ['yaml:8', 8],
    ['yaml:[a, {b: null}]', ['a', { b: null }]],
  ])('%s is %j', (cell, v) => {
    expect(withCell(cell)).toEqual({ v });
  });

  test.each([
    ['no', 'i.csv:2: nodes["a.net"].params.v: no is ambiguous; write yaml:"no" for the text, or else FALSE'],
    ['FALSCH', 'write yaml:"FALSCH" for the text, or else FALSE'],
    ['VRAI', 'or else TRUE'],
    ['yaml:[no]', 'no is ambiguous'],
    ['yaml:[a', 'the YAML after yaml: cannot be used'],
  ])('%s is refused', (cell, message) => {
    expect(withCell(cell).error).toContain(message);
  });
});

test('a table in a Markdown fence gives its nodes', () => {
  const { declared, errors } = readInventory(
    scratchFile('i.csv', '```csv\nfqdn,role,env\na.net,web,production\n```\n'),
  );
  expect([errors, declared.nodes.length]).toEqual([[], 1]);
});

test.each(['csv', 'yaml', 'json'])('the nodes of generated inventories read back from %s as they were', (format) => {
  for (const text of sample(someInventory, 100).map(inventoryText)) {
    const stored = readInventory(scratchFile('i.yaml', text)).declared.nodes.map((its) => toNode(its));
    const table = INVENTORY_WRITERS[format]({ nodes: stored.map(declarationOf) });
    const { declared: read, errors } = readInventory(scratchFile(`i.${format}`, table));
    const differing = stored.filter((its, index) => !sameRecord(toNode(read.nodes[index]), its));
    expect([errors, differing], table).toEqual([[], []]);
  }
});

describeWith(['postgres'], 'an export of any values', () => {
  const estate = setUpOnce(async () => {
    const encapi = await startClosedEncapi();
    const values = [...TRICKY_STRINGS, 'FALSE', ' no', 'WAHR', 'yaml:1', '\u009b2J', ...sample(jsonValue, 300)];
    const names = TRICKY_STRINGS.filter((name) => !/^(\d*|<<)$/.test(name));
    await encapi.seed([
      node('a.net', { params: Object.fromEntries(values.map((value, index) => [`v${index}`, value])) }),
      node('=b.net', { params: Object.fromEntries(names.map((name) => [name, 'x'])) }),
    ]);
    return { encapi, table: await encapi.cli('export', '--format', 'csv') };
  });

  test('as CSV changes nothing when it is applied again', async () => {
    const { stdout, stderr } = await estate.encapi.cli('apply', scratchFile('i.csv', estate.table.stdout));
    expect([estate.table.stderr, stdout], stderr).toEqual(['', expect.stringContaining('no changes')]);
  });

  test('as CSV has no cell that a spreadsheet would run as a formula', () => {
    expect(
      parse(estate.table.stdout)
        .flat()
        .filter((cell) => /^[=+\-@\t\r]/.test(cell)),
    ).toEqual([]);
  });

  test.each(['csv', 'yaml', 'json'])('as %s has no control character but the line feed', async (format) => {
    expect((await estate.encapi.cli('export', '--format', format)).stdout.match(/(?!\n)\p{Cc}/gu)).toBeNull();
  });

  test('as CSV names what is no node', async () => {
    await estate.encapi.client.roles.put('roles::web', { default_params: { a: 1 } });
    expect((await estate.encapi.cli('export', '--format', 'csv')).stderr).toMatch(/holds only nodes.*roles::web/);
  });
});
