import { describe, expect, test } from 'vitest';
import { decodeNode } from '../../core/codec/records.ts';
import { toInventory } from '../../inventory/from-import.ts';
import { readInventory } from '../../inventory/read.ts';
import { INVENTORY_WRITERS } from '../../inventory/write.ts';
import { scratchFile } from '../support/files.ts';

/** The errors in the import of 40 hosts at two sites, which only the parameter `key` tells apart. */
function errorsOfImport(keyOf) {
  const nodes = Array.from({ length: 40 }, (_, index) => {
    const site = index % 2;
    const params = { key: keyOf(site, index), ntp: [`ntp${site}`], dns: [`dns${site}`] };
    return decodeNode({ certname: `h${index}.example.net`, role: 'web', environment: 'production', params });
  });
  const { declared } = toInventory({ nodes, notes: [] }, { dropParams: [], shareDefaults: true, makeGroups: true });
  return readInventory(scratchFile('i.yaml', INVENTORY_WRITERS.yaml(declared))).errors;
}

describe('an import with groups writes a valid inventory', () => {
  test.each([
    ['values read as regular expressions', (site) => `a|b${site}`],
    ['values are networks', (site) => `10.0.${site}.0/24`],
    ['one address is not clear', (site, index) => `10.0.${site}.${index === 10 ? '010' : index}`],
    ['one address is in a map', (site, index) => (index === 10 ? { eth0: '10.0.0.10' } : `10.0.${site}.${index}`)],
  ])('where %s', (_, keyOf) => {
    expect(errorsOfImport(keyOf)).toEqual([]);
  });
});
