import type { Path, Problem, Warning } from '../core/errors/problem.ts';
import type { Json } from '../core/values/json.ts';

export interface FileProblem extends Problem {
  line?: number;
}

export type FileWarning = FileProblem & Warning;

/** One file, in the shape of an inventory document but not yet checked. Its records are as the API has them. */
export interface InventoryFile {
  file: string;
  document: Json;
  lineOf: (path: Path) => number | undefined;
  errors: FileProblem[];
  warnings: FileWarning[];
}
