import { type FieldChange, INCLUDED, isOfParamsOrClasses, parameterOfField } from '../model/field-changes.ts';
import type { Change, HostsByImpact } from '../schemas/stacks.ts';
import { counted, printable, shorten } from '../text/display.ts';
import { markdownCode, markdownText } from '../text/markdown.ts';
import { MASS_CHANGE_ADVICE } from './brake.ts';
import { isDangerousField, showValue } from './plan-text.ts';

// The effect of a write as a short summary in Markdown, for a pull request. It never has the value of a parameter, since
// nothing can tell every secret from other text.

const HEADINGS: Record<keyof HostsByImpact, string> = {
  deleted: 'Deleted',
  failing: 'Fail without facts',
  reclassified: 'Reclassified',
  loses_parameters: 'Lose a parameter',
  changed: 'Get other values',
  added: 'Added',
};
const MOST = { lines: 10, names: 20, fields: 10, characters: 120, remarks: 6 };
const RECORD_VERBS: Partial<Record<Change['action'], string>> = { create: 'creates', delete: 'deletes' };
/** What else tells of a new host, its own declaration does. */
const OF_NEW_HOST = ['role', 'environment'];

/** The first few of `count` items, and how many more there are. */
function listed(items: string[], count = items.length): string {
  return [...items, ...(count > items.length ? [`and ${count - items.length} more`] : [])].join(', ');
}

export function verbOf({ before, after, order_only }: FieldChange): string {
  if (before === undefined) return 'gains';
  if (after === undefined) return 'loses';
  return order_only ? 'reorders' : 'changes';
}

export function planTitle(stack: string, run: 'plan' | 'apply' = 'plan'): string {
  return `encapi ${run} for stack ${stack}`;
}

/** For a plan that failed. It leaves out the reason, which may quote a value. */
export function refusalMarkdown(title: string): string {
  return `### ${markdownText(printable(title))}\n\n**This plan has failed.** Its log says why.`;
}

/** Hosts that change in the same way. */
interface Line {
  names: string[];
  count: number;
}

/** Takes the changes of a plan one at a time, and keeps only what it will show. */
export class Summary {
  private readonly sections = new Map<string, Map<string, Line>>();
  private readonly records: string[] = [];
  private recordCount = 0;

  /** `hide` takes sensitive names out of a text. */
  constructor(private readonly hide = (text: string): string => text) {}

  add(change: Change): void {
    const { kind, name, action, impact } = change;
    if (impact === undefined || impact === 'unchanged') {
      if (this.recordCount++ < MOST.fields)
        this.records.push(`${RECORD_VERBS[action] ?? 'changes'} ${kind} ${this.code(name)}`);
      return;
    }
    this.addHost(impact, name, this.textOf(change));
  }

  /** For a change that is in words already. */
  addInWords(impact: keyof HostsByImpact, name: string, changes: string[]): void {
    const shown = changes.slice(0, MOST.fields).map((change) => this.code(shorten(change, MOST.characters)));
    this.addHost(impact, name, shown.length > 0 ? `: ${listed(shown, changes.length)}` : '');
  }

  private addHost(impact: string, name: string, text: string): void {
    const lines = this.sections.get(impact) ?? new Map<string, Line>();
    this.sections.set(impact, lines);
    const line = lines.get(text) ?? { names: [], count: 0 };
    if (lines.size < MOST.lines) lines.set(text, line);
    if (line.count++ < MOST.names) line.names.push(this.code(name));
  }

  /** `hosts` is missing if the effect is not known. `brake` is why the write will be refused, if it will. */
  markdown(title: string, hosts: HostsByImpact | undefined, remarks: string[] = [], brake?: string): string {
    const sections = (Object.keys(HEADINGS) as (keyof HostsByImpact)[]).flatMap((impact) => {
      const total = hosts?.[impact];
      if (!total) return [];
      const lines = [...(this.sections.get(impact) ?? [])];
      const rest = lines.reduce((left, [, { count }]) => left - count, total);
      return [
        `**${HEADINGS[impact]}: ${counted(total, 'host')}**`,
        ...lines.map(([text, { names, count }]) => `- ${listed(names, count)}${text}`),
        ...(rest > 0 ? [`- ${counted(rest, lines.length > 0 ? 'more host' : 'host')}, not listed here`] : []),
      ].join('\n');
    });
    const records =
      this.recordCount > 0
        ? [`It ${sections.length > 0 ? 'also ' : ''}${listed(this.records, this.recordCount)}.`]
        : [];
    const sentences = remarks.slice(0, MOST.remarks).map((remark) => this.text(remark.replace(/\.?$/, '.')));
    const closing = [...records, ...sentences].join(' ');
    return [
      `### ${this.text(title)}`,
      brake && `**The brake refuses this:** ${this.text(`${brake}. ${MASS_CHANGE_ADVICE}.`)}`,
      ...(sections.length > 0 || !hosts ? sections : ["No host's answer changes."]),
      closing,
    ]
      .filter(Boolean)
      .join('\n\n');
  }

  private text(raw: string): string {
    return markdownText(printable(this.hide(raw)));
  }

  private code(raw: string): string {
    return markdownCode(printable(this.hide(raw)));
  }

  private fieldText(change: FieldChange, isNew: boolean): string {
    const { field, before, after, exact_before, exact_after } = change;
    if (field.startsWith('classes.') && (before ?? after) === INCLUDED && parameterOfField(field) === undefined)
      return `${verbOf(change)} class ${this.code(field.slice('classes.'.length))}`;
    if (isOfParamsOrClasses(field)) return `${verbOf(change)} ${this.code(field)}`;
    const value = (text: string): string => this.code(shorten(this.hide(text), MOST.characters));
    const from = isNew ? '' : `${value(showValue(before, exact_before))} -> `;
    return `${field} ${from}${value(showValue(after, exact_after))}`;
  }

  private textOf({ kind, impact, fields, through }: Change): string {
    const isNew = impact === 'added';
    const shown = isNew
      ? fields.filter(({ field }) => OF_NEW_HOST.includes(field))
      : fields.toSorted(
          (a, b) =>
            Number(isDangerousField(b)) - Number(isDangerousField(a)) ||
            Number(b.after === undefined) - Number(a.after === undefined),
        );
    const texts = shown.slice(0, MOST.fields).map((field) => this.fieldText(field, isNew));
    const route = [kind !== 'node' && kind, through].filter(Boolean).join('; ');
    return (
      (route && ` (${this.text(shorten(route, MOST.characters))})`) +
      (texts.length > 0 ? `: ${listed(texts, shown.length)}` : '')
    );
  }
}
