import { toWritten } from '../core/codec/written.ts';
import { type DeclaredEnvironment, type DeclaredSet, defines } from '../core/model/declarations.ts';
import { DEFAULT_PRIORITY, type Section } from '../core/model/records.ts';
import { jsonText, survivesJson } from '../core/values/json-writer.ts';
import { type Hash, hashOf, inOwnOrder, type Value } from '../core/values/value.ts';
import { yamlBlock } from '../core/values/yaml-writer.ts';
import { besidesNodes, toCsv } from './to-csv.ts';

// Writes a declared set as an inventory in YAML, JSON or CSV.

type Writer = (declared: DeclaredSet, stack?: string, warn?: (note: string) => void) => string;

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

export const INVENTORY_WRITERS: Record<'yaml' | 'json' | 'csv', Writer> = {
  yaml: (declared, stack) => `${yamlBlock(toDocument(declared, stack)).join('\n')}\n`,
  json: (declared, stack) => `${jsonText(toDocument(declared, stack, survivesJson))}\n`,
  csv(declared, stack, warn) {
    for (const note of besidesNodes(declared, stack)) warn?.(note);
    return toCsv(declared);
  },
};
