import { LIMITS } from '../core/errors/limits.ts';
import { groupedByKind, warningTexts } from '../core/errors/warnings.ts';
import { counted, printable } from '../core/text/display.ts';
import type { Inventory, InventoryWarning, StackChoice } from '../inventory/read.ts';
import { withClock } from './progress.ts';

/** Prints a few of each kind, the most dangerous kinds first. */
export function printWarnings(warnings: InventoryWarning[]): void {
  for (const lines of warningTexts(warnings, ({ text }) => text, 'encapi validate --json lists all')) {
    console.error(`warning: ${lines.map(printable).join('\n')}`);
  }
}

/** All of them, in the same order, for `--json`. */
export function warningsAsJson(warnings: InventoryWarning[]): Omit<InventoryWarning, 'text'>[] {
  return groupedByKind(warnings).flatMap(([, ofKind]) => ofKind.map(({ text: _, ...warning }) => warning));
}

export function readWithClock(path: string, target?: StackChoice): Promise<Inventory> {
  return withClock(`Reading ${path}`, async () => (await import('../inventory/read.ts')).readInventory(path, target));
}

/** Prints the warnings of an inventory, and throws its errors together. */
export function reportProblems(path: string, { errors, warnings }: Inventory): void {
  printWarnings(warnings);
  if (errors.length === 0) return;
  throw new Error(
    [`${path} has ${counted(errors.length, 'error')}`, ...errors.slice(0, LIMITS.listedProblems)].join('\n'),
  );
}

/** An inventory that a command can use. */
export async function loadInventory(path: string, target?: StackChoice): Promise<Inventory> {
  const inventory = await readWithClock(path, target);
  reportProblems(path, inventory);
  return inventory;
}
