import type { Path, Problem, Warning } from '../core/errors/problem.ts';
import type { Params } from '../core/values/value.ts';

export interface FileProblem extends Problem {
  line?: number;
}

export type FileWarning = FileProblem & Warning;

/** One file, in the shape of an inventory document but not yet checked. Its records have been through `fromWritten`. */
export interface InventoryFile {
  file: string;
  document: Params;
  lineOf: (path: Path) => number | undefined;
  errors: FileProblem[];
  warnings: FileWarning[];
  holdsEncDocuments?: boolean;
}
