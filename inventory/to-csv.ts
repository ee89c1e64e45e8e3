import { stringify } from 'csv-stringify/sync';
import { exactText } from '../core/codec/exact-text.ts';
import { toWritten } from '../core/codec/written.ts';
import { type DeclaredNode, type DeclaredSet, defines } from '../core/model/declarations.ts';
import { DEFAULT_STACK, nameOf } from '../core/model/records.ts';
import { someOf } from '../core/text/display.ts';
import { namedEntries, type Value } from '../core/values/value.ts';
import { cellOfName, cellOfValue, NONE_CELL } from './csv-cells.ts';
import { PARAMS, REQUIRED, VALUE_FIELDS } from './csv-header.ts';

// Writes nodes as a table that reads back as the same nodes.

/** What a set has besides its nodes, which a table has no place for. */
export function besidesNodes({ environments = [], roles = [], groups = [] }: DeclaredSet, stack?: string): string[] {
  const others = [...[...environments, ...roles].filter(defines), ...groups].map(nameOf);
  const advice = 'export as YAML to get them, and keep them in a file beside the table';
  return [
    others.length > 0 && `a table holds only nodes, and not the groups and definitions ${someOf(others)}; ${advice}`,
    stack && stack !== DEFAULT_STACK && `a table does not name its stack, so apply it with --stack ${stack}`,
  ].filter((note) => typeof note === 'string');
}

/** By heading. The columns have one order for all nodes, so `exact` states another order of a verbatim node's parameters. */
function optionalCells(node: DeclaredNode): Map<string, string> {
  const exact = exactText({ params: node.params }, node.verbatim, () => true);
  const fields: [string, Value][] = [
    ...namedEntries(toWritten({ ...node, exact: undefined })).filter(([field]) => VALUE_FIELDS.includes(field)),
    ...(exact ? [['exact', exact] as [string, Value]] : []),
    ...Object.entries(node.params).map(([name, value]): [string, Value] => [PARAMS + name, value]),
  ];
  return new Map(fields.map(([heading, value]) => [heading, cellOfValue(value)]));
}

export function toCsv({ nodes }: DeclaredSet): string {
  const cells = nodes.map(optionalCells);
  const used = new Set(cells.flatMap((its) => [...its.keys()]));
  const ofParameters = [...used].filter((heading) => heading.startsWith(PARAMS)).sort();
  const headings = [...ofParameters, ...VALUE_FIELDS.filter((field) => used.has(field))];
  const rows = nodes.map(({ certname, role, environment }, index) => [
    ...[certname, role ?? NONE_CELL, environment ?? NONE_CELL].map(cellOfName),
    ...headings.map((heading) => cells[index]?.get(heading) ?? ''),
  ]);
  return stringify([[...REQUIRED, ...headings].map(cellOfName), ...rows], { quoted_match: /^\s|\s$|[;|]/ });
}
