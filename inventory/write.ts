import { stringify } from 'csv-stringify/sync';
import { toWritten } from '../core/codec/written.ts';
import { type DeclaredEnvironment, type DeclaredNode, type DeclaredSet, defines } from '../core/model/declarations.ts';
import { statusOf } from '../core/model/placement.ts';
import { DEFAULT_PRIORITY, DEFAULT_STACK, nameOf, type Section } from '../core/model/records.ts';
import { counted } from '../core/text/display.ts';
import { isEmpty, type Json, own } from '../core/values/json.ts';
import { jsonText, survivesJson } from '../core/values/json-writer.ts';
import { asHash, type Hash, hashOf, inOwnOrder, isPlain, plainOf, type Value } from '../core/values/value.ts';
import { yamlBlock } from '../core/values/yaml-writer.ts';
import { NO_ROLE_CELL } from './from-csv.ts';

// Writes a declared set as an inventory in YAML, JSON or CSV.

type Writer = (declared: DeclaredSet, stack?: string, warn?: (loss: string) => void) => string;

/** `survives` says which values the format holds. The others are repeated in `exact`. */
function toDocument(
  { environments, roles, groups, nodes }: DeclaredSet,
  stack?: string,
  survives?: (value: Value) => boolean,
): Hash {
  const definitionMap = (definitions: DeclaredEnvironment[]): Hash =>
    hashOf(definitions.map(({ name, ...fields }) => [name, toWritten(fields, survives)]));
  return inOwnOrder({
    stack,
    environments: environments?.some(defines) ? definitionMap(environments) : environments?.map(({ name }) => name),
    roles: roles ? definitionMap(roles) : undefined,
    groups: groups?.length
      ? definitionMap(
          groups.map((group) => ({ ...group, priority: group.priority === DEFAULT_PRIORITY ? null : group.priority })),
        )
      : undefined,
    nodes: hashOf(nodes.map(({ certname, ...fields }) => [certname, toWritten(fields, survives)])),
  } satisfies Record<Section | 'stack', unknown>);
}

/** Text that a spreadsheet would take for a formula. */
const FORMULA = /^[=+\-@\t\r\uff1d\uff0b\uff0d\uff20]/;

function csvLosses({ environments, roles, groups, nodes }: DeclaredSet, stack: string | undefined): string[] {
  const nodesThat = (test: (node: DeclaredNode) => unknown): string[] => nodes.filter(test).map(nameOf);
  const nodesWith = (test: (value: Json) => boolean): string[] =>
    nodesThat(({ params }) => Object.values(params).map(plainOf).some(test));
  const isMoreThanJson = ({ params, classes, verbatim }: DeclaredNode): boolean =>
    !isPlain([params, ...Object.values(classes)].map((its) => asHash(its, verbatim)));
  const losses: [what: string, names: string[]][] = [
    [
      'role defaults and descriptions, which are left out',
      [...(environments ?? []), ...(roles ?? [])].filter(defines).map(nameOf),
    ],
    ['groups, which are left out, so that applying it deletes them', groups?.map(nameOf) ?? []],
    [
      'verbatim delivery, without which class parameters and `testing` are not sent',
      nodesThat((node) => node.verbatim),
    ],
    ['a node without an environment, which goes to testing', nodesThat((node) => node.environment === null)],
    ['the order of classes', nodesThat((node) => node.class_order)],
    ['the order of values, or types that JSON lacks', nodesThat(isMoreThanJson)],
    ['further classes, which are left out', nodesThat((node) => !isEmpty(node.classes))],
    ['values other than strings, which become JSON text', nodesWith((value) => typeof value !== 'string')],
    ['blank strings, which read back as unset', nodesWith((value) => cell(value).trim() === '')],
    ['carriage returns, which read back as line feeds', nodesWith((value) => cell(value).includes('\r'))],
    ["text that starts like a formula, which gets a ' in front", nodesWith((value) => FORMULA.test(cell(value)))],
    ['the name of the stack, so apply it with --stack', stack && stack !== DEFAULT_STACK ? [stack] : []],
  ];
  return losses
    .filter(([, names]) => names.length > 0)
    .map(
      ([what, names]) =>
        `CSV cannot hold ${what}: ${names[0]}${names.length > 1 ? ` and ${counted(names.length - 1, 'other')}` : ''}`,
    );
}

function cell(value: Value | undefined): string {
  const plain = value === undefined ? '' : plainOf(value);
  return typeof plain === 'string' ? plain : JSON.stringify(plain);
}

const csv: Writer = (declared, stack, warn) => {
  for (const loss of csvLosses(declared, stack)) warn?.(loss);
  const keys = [...new Set(declared.nodes.flatMap(({ params }) => Object.keys(params)))].sort();
  const rows = declared.nodes.map(({ certname, role, environment, params }) => [
    certname,
    role ?? NO_ROLE_CELL,
    statusOf(environment),
    ...keys.map((key) => cell(own(params, key))),
  ]);
  const header = ['certname', 'role', 'environment', ...keys.map((key) => `params.${key}`)];
  return stringify([header, ...rows], { escape_formulas: true, quoted_match: /^\s|\s$|[;\t]/ });
};

export const INVENTORY_WRITERS: Record<'yaml' | 'json' | 'csv', Writer> = {
  yaml: (declared, stack) => `${yamlBlock(toDocument(declared, stack)).join('\n')}\n`,
  json: (declared, stack) => `${jsonText(toDocument(declared, stack, survivesJson))}\n`,
  csv,
};
