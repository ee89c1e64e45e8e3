import { LIMITS } from '../core/errors/limits.ts';
import { counted } from '../core/text/display.ts';
import type { Inventory } from '../inventory/read.ts';
import { warn } from './output.ts';
import { withClock } from './progress.ts';

const LISTED_WARNINGS = 50;

/** An inventory for a command: its warnings are printed, and its errors thrown together. */
export async function loadInventory(path: string): Promise<Inventory> {
  const inventory = await withClock(`Reading ${path}`, async () =>
    (await import('../inventory/read.ts')).readInventory(path),
  );
  const { errors, warnings } = inventory;
  for (const warning of warnings.slice(0, LISTED_WARNINGS)) warn(warning);
  if (warnings.length > LISTED_WARNINGS) warn(`and ${warnings.length - LISTED_WARNINGS} more`);
  if (errors.length === 0) return inventory;
  throw new Error(
    [`${path} has ${counted(errors.length, 'error')}`, ...errors.slice(0, LIMITS.listedProblems)].join('\n'),
  );
}
