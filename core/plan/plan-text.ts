import type { FieldChange } from '../model/field-changes.ts';
import { isDangerous } from '../model/impact.ts';
import type { Change, Plan } from '../schemas/stacks.ts';
import { counted, printable } from '../text/display.ts';
import { groupBy } from '../values/group-by.ts';
import type { Json } from '../values/json.ts';
import { yamlValue } from '../values/yaml-writer.ts';

// A plan as lines of text, for the command line and for tofu.

export type Sign = '+' | '-' | '~' | ' ';

export interface PlanLine {
  sign: Sign;
  text: string;
}

const HEADINGS: Record<Change['action'], [Sign, string]> = {
  create: ['+', ''],
  update: ['~', ''],
  delete: ['-', ''],
  adopt: ['~', ' (taken over)'],
  reached: ['~', ' (through its role)'],
  sign: ['+', ' (signed)'],
  refuse: ['-', ' (refused)'],
};

/** What follows the name of a record. */
export function actionSuffix({ action, through }: Change): string {
  return through ? ` (${printable(through)})` : HEADINGS[action][1];
}

/** `exact` is the YAML that a reply has beside a value which is more than JSON. */
export function showValue(value: Json | undefined, exact?: string): string {
  if (exact !== undefined) return printable(exact);
  return value === undefined ? '(unset)' : yamlValue(value);
}

function signOf({ before, after }: FieldChange): Sign {
  if (before === undefined) return '+';
  return after === undefined ? '-' : '~';
}

export function fieldLabel({ field, order_only }: FieldChange): string {
  return printable(field) + (order_only ? ' (only the order changes)' : '');
}

function fieldLine(change: FieldChange): PlanLine {
  const sign = signOf(change);
  const values = [
    ...(change.before === undefined ? [] : [showValue(change.before, change.exact_before)]),
    ...(change.after === undefined ? [] : [showValue(change.after, change.exact_after)]),
  ];
  return { sign, text: `    ${sign} ${fieldLabel(change)}: ${values.join(' -> ')}` };
}

/** From this many nodes on, an equal change is shown once. */
export const GROUPED_FROM = 3;
const NAMES_IN_A_LINE = 4;
const LISTED_NAMES = 20;

/** Whether a field says how a host is reclassified, if it is: any but a parameter, or the value of a class parameter. */
export function isDangerousField({ field, before, after }: FieldChange): boolean {
  if (/^(?:unsent )?classes\./.test(field)) return before === undefined || after === undefined;
  return !/^(?:params\b|stack$)/.test(field);
}

export function nameRows(names: string[]): string[] {
  return Array.from({ length: Math.ceil(names.length / NAMES_IN_A_LINE) }, (_, row) =>
    printable(names.slice(row * NAMES_IN_A_LINE, (row + 1) * NAMES_IN_A_LINE).join(', ')),
  );
}

function linesOf(change: Change, subject = `${change.kind} ${printable(change.name)}`): PlanLine[] {
  const [sign] = HEADINGS[change.action];
  return [{ sign, text: `${sign} ${subject}${actionSuffix(change)}` }, ...change.fields.map(fieldLine)];
}

/** Hosts that are reclassified are all named. */
function equalChangeLines(changes: Change[], isCut: boolean): PlanLine[] {
  const [first] = changes;
  if (!first || changes.length < GROUPED_FROM) return changes.flatMap((change) => linesOf(change));
  const names = changes.slice(0, isDangerous(first.impact) ? undefined : LISTED_NAMES).map(({ name }) => name);
  const rest =
    changes.length > names.length
      ? [isCut ? 'and more' : `and ${changes.length - names.length} more; --json lists all`]
      : [];
  return [
    ...linesOf(first, `${changes.length}${isCut ? ' or more' : ''} ${first.kind}s`),
    ...[...nameRows(names), ...rest].map((row): PlanLine => ({ sign: ' ', text: `      ${row}` })),
  ];
}

/** Nodes that groups or a role reach in the same way are shown together, where the first of them stands. */
export function changeLines(changes: Change[], isCut = false): PlanLine[] {
  const equal = groupBy(changes, (its) =>
    its.action === 'reached' ? JSON.stringify([its.kind, its.impact, its.through, its.fields]) : its,
  );
  return [...equal.values()].flatMap((run) => equalChangeLines(run, isCut));
}

export function planLines(plan: Plan): PlanLine[] {
  const rest: PlanLine[] =
    plan.unlisted > 0 ? [{ sign: ' ', text: `... and ${counted(plan.unlisted, 'more change')}` }] : [];
  return [...changeLines(plan.changes, plan.unlisted > 0), ...rest];
}

export function hasChanges(plan: Plan): boolean {
  return plan.changes.length + plan.unlisted > 0;
}

export function planSummary(plan: Plan, tense: 'planned' | 'done'): string {
  const { counts } = plan;
  if (!hasChanges(plan)) return `Stack ${plan.stack}: no changes, ${counted(counts.unchanged, 'node')} as declared.`;
  const verb = (planned: string, done: string): string => (tense === 'planned' ? `to ${planned}` : done);
  const parts = [
    `${counted(counts.create, 'node')} ${verb('add', 'added')}`,
    `${counts.update} ${verb('change', 'changed')}`,
    `${counts.delete} ${verb('delete', 'deleted')}`,
    counts.adopt > 0 && `${counts.adopt} ${verb('take over', 'taken over')}`,
    `${counts.unchanged} unchanged`,
    counts.reached > 0 && `${counts.reached} reached through a role${counts.groups ? ' or group' : ''}`,
    counts.admitted && `${counted(counts.admitted, 'admitted host')} reached`,
    counts.groups && `${counted(counts.groups, 'group')} ${verb('write or delete', 'written or deleted')}`,
    counts.definitions > 0 &&
      `${counted(counts.definitions, 'role or environment', 'roles and environments')} ${verb('write', 'written')}`,
  ];
  return `Stack ${plan.stack}: ${parts.filter(Boolean).join(', ')}.`;
}
