import { printable } from './display.ts';

const LINES_A_SIDE = 4;
const WIDTH = 120;
/** An excerpt of a long line starts this many characters before the first difference. */
const LEAD = 40;

function sharedStart<Item>(a: ArrayLike<Item>, b: ArrayLike<Item>): number {
  let length = 0;
  while (length < a.length && length < b.length && a[length] === b[length]) length++;
  return length;
}

function excerpt(line: string, other = ''): string {
  if (line === '') return '(an empty line, or a line break at the end)';
  const start = line.length > WIDTH ? Math.max(0, sharedStart(line, other) - LEAD) : 0;
  const cut = line.slice(start, start + WIDTH).toWellFormed();
  return `${start > 0 ? '...' : ''}${printable(cut)}${start + WIDTH < line.length ? '...' : ''}`;
}

/** Lists a few of the lines that only one text has, after - and +. If lines only moved, it lists the moved lines. */
export function shortDiff(before: string | undefined, after: string | undefined): string[] {
  const old = before?.split('\n') ?? [];
  const next = after?.split('\n') ?? [];
  const start = sharedStart(old, next);
  const end = sharedStart(old.slice(start).reverse(), next.slice(start).reverse());
  const oldPart = old.slice(start, old.length - end);
  const nextPart = next.slice(start, next.length - end);
  const without = (lines: string[], others: Set<string>): string[] => lines.filter((line) => !others.has(line));
  const removed = without(oldPart, new Set(nextPart));
  const added = without(nextPart, new Set(oldPart));
  const [minus, plus] = removed.length + added.length > 0 ? [removed, added] : [oldPart, nextPart];
  const side = (sign: string, lines: string[], others: string[]): string[] => [
    ...lines.slice(0, LINES_A_SIDE).map((line, index) => `${sign} ${excerpt(line, others[index])}`),
    ...(lines.length > LINES_A_SIDE ? [`${sign} ... and ${lines.length - LINES_A_SIDE} more`] : []),
  ];
  return [...side('-', minus, plus), ...side('+', plus, minus)];
}
