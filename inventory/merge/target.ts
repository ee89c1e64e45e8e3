import { statSync } from 'node:fs';
import { LIMITS } from '../../core/errors/limits.ts';
import { counted } from '../../core/text/display.ts';
import { type Hash, isHash } from '../../core/values/value.ts';
import { parseYaml, YamlError } from '../../core/values/yaml-parser.ts';
import { readYaml } from '../../core/values/yaml-reader.ts';
import { readAsTyped, readKeyAsTyped } from '../../core/values/yaml-scalars.ts';
import { encLayoutOf } from '../from-enc.ts';
import { type Inventory, readInventory } from '../read.ts';
import { type Declarations, giversOf } from './hosts.ts';
import { failure, type PlaceOf } from './report.ts';

// The inventory that an import goes into.

export function checkName(file: string): void {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (stats && !stats.isFile()) {
    throw failure([
      `${file}: it is ${stats.isDirectory() ? 'a folder' : 'no ordinary file'}, and an import goes into one YAML file; name one, such as inventory/imported.yaml`,
    ]);
  }
  if (!/\.ya?ml$/i.test(file)) {
    throw failure([
      `${file}: an import can be merged only into a YAML inventory; name a file that ends in .yaml or .yml`,
    ]);
  }
}

/** The document of a file that the inventory reader accepts. Undefined if it holds ENC documents. */
function writtenDocument(file: string, text: string): Hash | undefined {
  try {
    const yaml = parseYaml(text);
    return encLayoutOf(file, yaml)
      ? undefined
      : readYaml(yaml, { bare: readAsTyped, bareKey: readKeyAsTyped }).find(isHash);
  } catch (error) {
    // Only ENC documents may be spaced as loosely as Ruby allows.
    if (error instanceof YamlError) return undefined;
    throw error;
  }
}

export function readTarget(file: string, text: string): { inventory: Inventory; document: Hash } {
  const inventory = readInventory(file);
  const { errors } = inventory;
  if (errors.length > 0) {
    const heading = `${file} has ${counted(errors.length, 'error')}, so nothing was written; mend the file and import again`;
    throw failure([heading, ...errors.slice(0, LIMITS.listedProblems)]);
  }
  const document = writtenDocument(file, text);
  if (document) return { inventory, document };
  throw failure([
    `${file}: it holds ENC documents, and an import can be merged only into an inventory; name another file`,
  ]);
}

/** A parameter that a node takes from its role or a group is placed there. */
export function placer(file: string, inventory: Inventory, declarations: Declarations): PlaceOf {
  const { hosts, defaults } = declarations;
  return (certname, field) => {
    const host = hosts.get(certname);
    if (!host) return file;
    const name = String(field[1]);
    const isDefault = field[0] === 'params' && !host.params.has(name) && defaults.get(host.role)?.has(name);
    const group = field[0] === 'params' && giversOf(certname, host, declarations).get(name);
    const ownOrDefault = isDefault
      ? ['roles', String(host.role), 'default_params', name]
      : ['nodes', certname, ...field];
    const path = group ? ['groups', group, 'params', name] : ownOrDefault;
    return `${file}:${inventory.place({ path, message: '' }).line}`;
  };
}
