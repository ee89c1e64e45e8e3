import type { Fault, Path } from '../../core/faults.ts';
import type { Json } from '../../core/json.ts';

export interface Remark extends Fault {
  line?: number;
}

/** One file, in the shape of an inventory document but not yet checked. */
export interface Source {
  file: string;
  document: Json;
  lineOf: (path: Path) => number | undefined;
  errors: Remark[];
  warnings: Remark[];
}
