import type { Cause } from '../schemas/gate.ts';
import { counted } from '../text/display.ts';
import { markdownText } from '../text/markdown.ts';
import { sameValue } from '../values/compare.ts';

// Causes and notes under their titles, as text and as Markdown.

export type Section = [title: string, items: (Cause | string)[]];

export function headline({ hosts, cause }: Cause): string {
  return `${counted(hosts, 'host')}: ${cause}`;
}

/** The first few items, and a line that counts the rest. */
export function firstOf(items: string[], count: number): string[] {
  return items.length > count ? [...items.slice(0, count), `and ${items.length - count} more`] : items;
}

/** The lines after the examples of a cause. */
function restOf({ hosts, examples, remedy }: Cause): string[] {
  return [
    ...(hosts > examples.length ? [`and ${hosts - examples.length} more`] : []),
    ...(remedy ? [`To prove it: ${remedy}`] : []),
  ];
}

/** Hosts that follow each other with the same diff share one copy of it, after the last of them. */
function withSharedDiffs({ examples }: Cause): { line: string; diff: string[] }[] {
  return examples.map(({ host, detail, diff = [] }, index) => ({
    line: detail ? `${host}: ${detail}` : host,
    diff: sameValue(diff, examples[index + 1]?.diff) ? [] : diff,
  }));
}

export function exampleLines(cause: Cause): string[] {
  const examples = withSharedDiffs(cause).flatMap(({ line, diff }) => [line, ...diff.map((each) => `  ${each}`)]);
  return [...examples, ...restOf(cause)];
}

export function causeLines(cause: Cause): string[] {
  return [headline(cause), ...exampleLines(cause).map((line) => `    ${line}`)];
}

export function sectionsAsText(sections: Section[]): string[] {
  const linesOf = (item: Cause | string): string[] => (typeof item === 'string' ? [item] : causeLines(item));
  return sections.flatMap(([title, items]) =>
    items.length > 0 ? [`\n${title}`, ...items.flatMap(linesOf).map((line) => `  ${line}`)] : [],
  );
}

/** Keeps the spans between backticks as code, where nothing is markup, and escapes the rest. */
function withCode(raw: string): string {
  const pieces = raw.split('`');
  if (pieces.length % 2 === 0 || pieces.slice(1, -1).includes('')) return markdownText(raw);
  return pieces.map((piece, index) => (index % 2 === 1 ? piece : markdownText(piece))).join('`');
}

/** No line may start with a backtick, which could end the block. */
function diffBlock(lines: string[]): string[] {
  return lines.length > 0 ? ['```diff', ...lines, '```'] : [];
}

function itemAsMarkdown(item: Cause | string): string[] {
  if (typeof item === 'string') return [`- ${markdownText(item)}`];
  return [
    `- ${withCode(headline(item))}`,
    ...withSharedDiffs(item).flatMap(({ line, diff }) => [
      `  - ${markdownText(line)}`,
      ...diffBlock(diff).map((each) => `    ${each}`),
    ]),
    ...restOf(item).map((line) => `  - ${markdownText(line)}`),
  ];
}

export function sectionsAsMarkdown(sections: Section[]): string[] {
  return sections.flatMap(([title, items]) =>
    items.length > 0 ? [`\n### ${title}\n`, ...items.flatMap(itemAsMarkdown)] : [],
  );
}
