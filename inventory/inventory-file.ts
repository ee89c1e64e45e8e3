import type { Path, Problem } from '../core/errors/problem.ts';
import type { Json } from '../core/values/json.ts';

export interface FileProblem extends Problem {
  line?: number;
}

/** One file, in the shape of an inventory document but not yet checked. */
export interface InventoryFile {
  file: string;
  document: Json;
  lineOf: (path: Path) => number | undefined;
  errors: FileProblem[];
  warnings: FileProblem[];
}
