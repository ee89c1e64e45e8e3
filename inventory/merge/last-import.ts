import { basename, dirname, join } from 'node:path';
import { decodeNode } from '../../core/codec/records.ts';
import { messageOf } from '../../core/errors/message.ts';
import { formatProblem } from '../../core/errors/problem.ts';
import type { DeclaredNode } from '../../core/model/declarations.ts';
import { EXTENSION } from '../../core/schemas/inventory.ts';
import type { DesiredNode } from '../../core/schemas/stacks.ts';
import { shapeProblems } from '../../core/validate/shape.ts';
import { compareText } from '../../core/values/json.ts';
import { namedEntries, plainOf } from '../../core/values/value.ts';
import { parseYaml } from '../../core/values/yaml-parser.ts';
import { readYaml } from '../../core/values/yaml-reader.ts';
import { readAsTyped, readKeyAsTyped } from '../../core/values/yaml-scalars.ts';
import { yamlBlock } from '../../core/values/yaml-writer.ts';
import { fromYaml } from '../from-yaml.ts';
import { shapeProblemsOf } from '../inventory-file.ts';
import { writtenNode } from './document.ts';
import { declarationsOf, type Host, type Hosts, type Named } from './hosts.ts';
import { SecretsSection } from './recorded-secrets.ts';
import { failure } from './report.ts';

// The record of the last import: an inventory in which each host has all its values, so that each has its own lines.

const HEADING = [
  '# What `encapi import --into` last took from the source. The next import compares with it, to tell',
  "# the source's changes from yours. Commit it together with the inventory beside it, and do not edit it.",
];
/** YAML's end of a document. A file that was cut short lacks it. */
const LAST_LINE = '...';

/** This section comes after the nodes, and the reader of inventories passes over it. */
const SECRETS = `${EXTENSION}secrets`;

export interface LastImport {
  hosts: Hosts;
  secrets: SecretsSection | undefined;
}

export function recordPathFor(inventory: string): string {
  return join(dirname(inventory), `.${basename(inventory)}.imported`);
}

function sorted(named: Named): Named {
  return new Map([...named].sort(([a], [b]) => compareText(a, b)));
}

/** The order of a host's parameters depends on which of them its role shares, so it is not kept. */
function withSortedNames(host: Host): Host {
  const classes = new Map(Array.from(host.classes, ([name, params]) => [name, sorted(params)]));
  return { ...host, classes, params: sorted(host.params) };
}

export function recordText({ hosts, secrets }: LastImport, lineEnding: string): string {
  const nodes = Object.fromEntries(Array.from(hosts, ([name, host]) => [name, writtenNode(withSortedNames(host))]));
  const sections = [...yamlBlock({ nodes }), ...(secrets ? yamlBlock({ [SECRETS]: secrets }) : [])];
  return [...HEADING, ...sections, LAST_LINE, ''].join(lineEnding);
}

function nodesIn(path: string, text: string): DeclaredNode[] {
  const input = fromYaml(path, text);
  const { nodes, errors, lineOf } = input;
  const [problem] = [...errors, ...shapeProblemsOf(input)];
  if (problem) throw new Error(`${path}:${lineOf(problem.path) ?? 1}: ${formatProblem(problem)}`);
  if (!nodes || !text.trimEnd().endsWith(LAST_LINE)) throw new Error(`${path}: it is not complete`);
  return nodes.map(([certname, node]) => decodeNode({ ...(node as Omit<DesiredNode, 'certname'>), certname }));
}

function secretsIn(path: string, text: string): SecretsSection | undefined {
  const start = text.search(new RegExp(`^${SECRETS}:`, 'm'));
  if (start < 0) return undefined;
  const [document] = readYaml(parseYaml(text.slice(start)), { bare: readAsTyped, bareKey: readKeyAsTyped });
  const section = plainOf(namedEntries(document)[0]?.[1] ?? null);
  const [problem] = shapeProblems(SecretsSection, section);
  if (problem) throw new Error(`${path}: ${SECRETS}: ${formatProblem(problem)}`);
  return section as SecretsSection;
}

export function readRecord(path: string, text: string): LastImport {
  try {
    return { hosts: declarationsOf({ nodes: nodesIn(path, text) }).hosts, secrets: secretsIn(path, text) };
  } catch (error) {
    throw failure([
      'the record of the last import is damaged, so nothing was written',
      messageOf(error),
      'Restore it from version control, or delete it: every value that differs from the source is then a conflict.',
    ]);
  }
}
