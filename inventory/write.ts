import { stringify } from 'csv-stringify/sync';
import { NO_ROLE } from '../core/model/class-order.ts';
import type { NodeField } from '../core/model/node-fields.ts';
import type { Section } from '../core/model/records.ts';
import { DEFAULT_STACK, nameOf } from '../core/model/records.ts';
import { toWritten } from '../core/model/written.ts';
import type { DesiredGroup, DesiredRole, DesiredSet } from '../core/schemas/stacks.ts';
import { defines } from '../core/schemas/stacks.ts';
import { counted } from '../core/text/display.ts';
import { isEmpty, type Json, own } from '../core/values/json.ts';
import { jsonText, survivesJson } from '../core/values/json-writer.ts';
import { type Hash, hashOf, inOwnOrder, type Value } from '../core/values/value.ts';
import { yamlBlock } from '../core/values/yaml-writer.ts';
import { NO_ROLE_CELL } from './from-csv.ts';

// Writes a desired set as an inventory in YAML, JSON or CSV.

type Writer = (desired: DesiredSet, stack?: string, warn?: (loss: string) => void) => string;

/** `survives` says which values the format holds. The others are repeated in `exact`. */
function toDocument(
  { environments, roles, groups, nodes }: DesiredSet,
  stack?: string,
  survives?: (value: Value) => boolean,
): Hash {
  const definitionMap = (definitions: (DesiredRole | DesiredGroup)[]): Hash =>
    hashOf(definitions.map(({ name, ...fields }) => [name, toWritten(fields, survives)]));
  return inOwnOrder({
    stack,
    environments: environments?.some(defines) ? definitionMap(environments) : environments?.map(({ name }) => name),
    roles: roles ? definitionMap(roles) : undefined,
    groups: groups?.length ? definitionMap(groups) : undefined,
    nodes: hashOf(nodes.map(({ certname, ...fields }) => [certname, toWritten(fields, survives)])),
  } satisfies Record<Section | 'stack', unknown>);
}

/** Text that a spreadsheet would take for a formula. */
const FORMULA = /^[=+\-@\t\r\uff1d\uff0b\uff0d\uff20]/;

function csvLosses({ environments, roles, groups, nodes }: DesiredSet, stack: string | undefined): string[] {
  const nodesWith = (test: (value: Json) => boolean): string[] =>
    nodes.filter(({ params }) => Object.values(params ?? {}).some(test)).map(({ certname }) => certname);
  const defined = [...(environments ?? []), ...(roles ?? [])].filter(defines).map(({ name }) => name);
  type Loss = [what: string, names: string[]];
  const having = (field: NodeField): string[] => nodes.filter((node) => node[field]).map(nameOf);
  const ofFields: Record<NodeField, Loss[]> = {
    verbatim: [['verbatim delivery, without which class parameters and `testing` are not sent', having('verbatim')]],
    no_environment: [['a node without an environment, which goes to testing', having('no_environment')]],
    class_order: [['the order of classes', having('class_order')]],
    exact: [['the order of values, or types that JSON lacks', having('exact')]],
    classes: [
      ['further classes, which are left out', nodes.filter(({ classes }) => !isEmpty(classes ?? {})).map(nameOf)],
    ],
    params: [
      ['values other than strings, which become JSON text', nodesWith((value) => typeof value !== 'string')],
      [
        'blank strings, which read back as unset',
        nodesWith((value) => typeof value === 'string' && value.trim() === ''),
      ],
      [
        'carriage returns, which read back as line feeds',
        nodesWith((value) => typeof value === 'string' && value.includes('\r')),
      ],
      ["text that starts like a formula, which gets a ' in front", nodesWith((value) => FORMULA.test(cell(value)))],
    ],
  };
  const losses: Loss[] = [
    ['role defaults and descriptions, which are left out', defined],
    ['groups, which are left out, so that applying it deletes them', groups?.map(nameOf) ?? []],
    ...Object.values(ofFields).flat(),
    ['the name of the stack, so apply it with --stack', stack && stack !== DEFAULT_STACK ? [stack] : []],
  ];
  return losses
    .filter(([, names]) => names.length > 0)
    .map(
      ([what, names]) =>
        `CSV cannot hold ${what}: ${names[0]}${names.length > 1 ? ` and ${counted(names.length - 1, 'other')}` : ''}`,
    );
}

function cell(value: Json | undefined): string {
  if (value === undefined) return '';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

const csv: Writer = (desired, stack, warn) => {
  for (const loss of csvLosses(desired, stack)) warn?.(loss);
  const keys = [...new Set(desired.nodes.flatMap(({ params }) => Object.keys(params ?? {})))].sort();
  const rows = desired.nodes.map(({ certname, role, environment, params }) => [
    certname,
    role === NO_ROLE ? NO_ROLE_CELL : role,
    environment,
    ...keys.map((key) => cell(own(params ?? {}, key))),
  ]);
  const header = ['certname', 'role', 'environment', ...keys.map((key) => `params.${key}`)];
  return stringify([header, ...rows], { escape_formulas: true, quoted_match: /^\s|\s$|[;\t]/ });
};

export const INVENTORY_WRITERS: Record<'yaml' | 'json' | 'csv', Writer> = {
  yaml: (desired, stack) => `${yamlBlock(toDocument(desired, stack)).join('\n')}\n`,
  json: (desired, stack) => `${jsonText(toDocument(desired, stack, survivesJson))}\n`,
  csv,
};
