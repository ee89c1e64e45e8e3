import colors from 'picocolors';
import { MASS_CHANGE_ADVICE } from '../core/plan/brake.ts';
import { type PlanLine, planLines, planSummary, type Sign } from '../core/plan/plan-text.ts';
import { Summary } from '../core/plan/summary.ts';
import type { Plan } from '../core/schemas/stacks.ts';
import { printable, shorten } from '../core/text/display.ts';
import { sortedEntries } from '../core/values/json.ts';
import type { Params } from '../core/values/value.ts';
import { yamlValue } from '../core/values/yaml-writer.ts';

// picocolors alone also colours a pipe whenever CI is set.
const wantsColor = Boolean(process.stdout.isTTY || process.env.FORCE_COLOR) && colors.isColorSupported;
export const paint = colors.createColors(wantsColor);

const SIGN_COLORS: Record<Sign, (text: string) => string> = {
  '+': paint.green,
  '-': paint.red,
  '~': paint.yellow,
  ' ': paint.dim,
};

export function print(text: string): void {
  process.stdout.write(text.endsWith('\n') ? text : `${text}\n`);
}

export function warn(text: string): void {
  console.error(`warning: ${printable(text)}`);
}

export function diffText(lines: PlanLine[]): string {
  return lines.map(({ sign, text }) => `${SIGN_COLORS[sign](text)}\n`).join('');
}

export function planText(plan: Plan, dryRun: boolean): string {
  const notes = plan.notes.map((note) => `note: ${printable(note)}\n`).join('');
  const changeset = plan.changeset ? ` Changeset ${plan.changeset}.` : '';
  return diffText(planLines(plan)) + notes + planSummary(plan, dryRun ? 'planned' : 'done') + changeset;
}

/** `brake` is why the write will be refused, unless it is released. */
export function summaryMarkdown(
  title: string,
  { changes, hosts, notes }: Pick<Plan, 'changes' | 'hosts'> & Partial<Pick<Plan, 'notes'>>,
  brake?: string,
): string {
  const summary = new Summary();
  for (const change of changes) summary.add(change);
  return summary.markdown(title, hosts, notes, brake);
}

/** Fails a dry run whose write the brake would refuse, so that a pull request does not pass. */
export function failAtBrake(brake: string | undefined, what: string): void {
  if (brake) throw new Error(`${what} will be refused: ${printable(brake)}. ${MASS_CHANGE_ADVICE}`);
}

/** Prints `value` as JSON if that was asked for, else what `readable` makes of it. */
export function show<Value>({ json }: { json?: boolean }, value: Value, readable: (value: Value) => string): void {
  print(json ? JSON.stringify(value, null, 2).split('\n').map(printable).join('\n') : readable(value));
}

export function table(headings: string[], rows: (string | number | null | undefined)[][]): string {
  const cells = [headings, ...rows.map((row) => row.map((cell) => printable(String(cell ?? '')) || '-'))];
  const widths = headings.map((_heading, column) =>
    cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0),
  );
  const lines = cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
  return [paint.bold(lines[0]), ...lines.slice(1)].join('\n');
}

/** Parameters at the size of a table cell. */
export function abbreviateParams(params: Params): string {
  return shorten(
    sortedEntries(params)
      .map(([name, value]) => `${name}=${yamlValue(value)}`)
      .join(' '),
    60,
  );
}

export function toSeconds(timestamp: string | null | undefined): string | undefined {
  return timestamp?.replace(/\.\d+Z$/, 'Z');
}
