import type { FieldChange } from '../model/field-changes.ts';
import type { Change, Plan } from '../schemas/stacks.ts';
import { counted, printable } from '../text/display.ts';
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
export function actionSuffix(action: Change['action']): string {
  return HEADINGS[action][1];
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

export function changeLines({ kind, name, action, fields }: Change): PlanLine[] {
  const [sign, suffix] = HEADINGS[action];
  return [{ sign, text: `${sign} ${kind} ${printable(name)}${suffix}` }, ...fields.map(fieldLine)];
}

export function planLines(plan: Plan): PlanLine[] {
  const rest: PlanLine[] =
    plan.unlisted > 0 ? [{ sign: ' ', text: `... and ${counted(plan.unlisted, 'more change')}` }] : [];
  return [...plan.changes.flatMap(changeLines), ...rest];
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
    counts.reached > 0 && `${counts.reached} reached through a role`,
    counts.definitions > 0 &&
      `${counted(counts.definitions, 'role or environment', 'roles and environments')} ${verb('write', 'written')}`,
  ];
  return `Stack ${plan.stack}: ${parts.filter(Boolean).join(', ')}.`;
}
