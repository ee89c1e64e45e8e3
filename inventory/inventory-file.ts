import type { Path, Problem, Warning } from '../core/errors/problem.ts';
import { InventoryDocument, ListedNode } from '../core/schemas/inventory.ts';
import { shapeProblems } from '../core/validate/shape.ts';
import { type Params, plainOf, type Value } from '../core/values/value.ts';

export interface FileProblem extends Problem {
  line?: number;
}

export type FileWarning = FileProblem & Warning;

/** One file, in the shape of an inventory document but not yet checked. Its records have been through `fromWritten`. */
export interface InventoryFile {
  file: string;
  document: Params;
  /** The document's map of nodes, if it has one. It stands apart, because an object with so many keys is slow. */
  nodes?: [certname: string, node: Value][];
  lineOf: (path: Path) => number | undefined;
  errors: FileProblem[];
  warnings: FileWarning[];
  holdsEncDocuments?: boolean;
}

export function shapeProblemsOf({ document, nodes = [], holdsEncDocuments }: InventoryFile): Problem[] {
  // The nodes of ENC documents are built by their reader, which has refused all that is misshapen.
  if (holdsEncDocuments) return [];
  const problems = shapeProblems(InventoryDocument, plainOf(document));
  for (const [certname, node] of nodes) {
    for (const { path, message } of shapeProblems(ListedNode, plainOf(node)))
      problems.push({ path: ['nodes', certname, ...path], message });
  }
  return problems;
}
