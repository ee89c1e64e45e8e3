import { InventoryDocument } from '../core/schemas/inventory.ts';
import { isHash, namedEntries, type Value } from '../core/values/value.ts';
import { YamlError } from '../core/values/yaml-parser.ts';

// Names the files that people give in place of an inventory.

const ADVICE =
  'write the hosts as YAML under nodes:, or as a table with the columns certname, role and environment, ' +
  'or let `encapi import` ask your classifier for them';

function noInventory(kind: string): YamlError {
  return new YamlError(`this is ${kind}; ${ADVICE}`, 1);
}

/** An INI file has a line such as `[web]`, and above that nothing that could be a key of YAML or JSON. */
export function refuseIni(text: string): void {
  const start = text.slice(0, 10_000).replace(/^[ \t]*[#;].*/gm, '');
  const section = start.search(/^\[[\w:.-]+\][ \t]*\r?$/m);
  if (section >= 0 && !/:\s|\{/.test(start.slice(0, section)))
    throw noInventory('an INI file, such as an inventory of Ansible, which encapi does not read');
}

function isAnsibleGroup([name, group]: [string, Value]): boolean {
  return (
    !Object.hasOwn(InventoryDocument.properties, name) &&
    namedEntries(group).some(([key]) => key === 'hosts' || key === 'children')
  );
}

/** Refuses a YAML document that is clearly no inventory. */
export function refuseOtherDocument(document: Value): void {
  if (!isHash(document)) throw noInventory(`${Array.isArray(document) ? 'a list' : 'plain text'}, and no inventory`);
  const entries = namedEntries(document);
  if (entries.length > 0 && entries.every(isAnsibleGroup))
    throw noInventory('an inventory of Ansible, which encapi does not read');
}
