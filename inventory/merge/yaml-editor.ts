import { sameValue } from '../../core/values/compare.ts';
import { type Hash, hashOf, isHash, type Value } from '../../core/values/value.ts';
import { yamlBlock, yamlPair, yamlValue } from '../../core/values/yaml-writer.ts';
import { type Item, itemsOf, type Pairing, pairUp, pairUpWithMerge } from './pairing.ts';
import { TextEdits } from './text-edits.ts';
import { type Collection, type EntryRange, endOf, isCollection, isMap, rangesOf, YamlLayout } from './yaml-ranges.ts';

// Edits the text of an inventory so that it has a new value, and changes only the ranges that differ. A library that
// rewrote the whole file would change the quoting, and with it the types of values.

/** How deep `params` and the other fields of a record lie. Below them are users' values, whose order counts. */
const DEPTH_OF_FIELDS = 3;
/** `yamlBlock` indents by this many spaces. */
const WRITTEN_INDENT = 2;

function isBlock(token: EntryRange['value']): token is Collection {
  return token?.type === 'block-map' || token?.type === 'block-seq';
}

function inline({ key, value }: Item): string {
  return key === undefined ? yamlValue(value, 'inventory') : yamlPair(key, value, 'inventory');
}

/** An item of a list is quoted as the writer quotes it in a whole list. */
function inBrackets(item: Item): string {
  return item.key === undefined ? inline({ value: [item.value] }).slice(1, -1) : inline(item);
}

function keysStartWith(after: Item[], before: Item[]): boolean {
  return before.every(({ key }, index) => sameValue(key, after[index]?.key));
}

class YamlEditor {
  readonly edits: TextEdits;
  private readonly layout: YamlLayout;
  private readonly indent: number;

  constructor(text: string, layout: YamlLayout, root: Collection) {
    this.edits = new TextEdits(text);
    this.layout = layout;
    const indents = rangesOf(root).flatMap(({ start, value }) =>
      value?.type === 'block-map' ? value.indent - this.edits.column(start) : [],
    );
    this.indent = Math.max(WRITTEN_INDENT, indents.at(-1) ?? 0);
  }

  /** Edits a map or list entry by entry. Returns false, and edits nothing, if it has to be rewritten whole. */
  editEntries(collection: Collection, before: Value, after: Value, depth: number): boolean {
    const ranges = rangesOf(collection);
    const pairings = this.pairingsFor(collection, ranges, before, after, depth);
    if (!pairings) return false;
    if (collection.type === 'flow-collection') {
      if (!pairings.some(({ range }) => range)) return false;
      const hasOwnLines = ranges.every(
        ({ start, end }) => this.edits.startsLine(start) && /^\s*,?\s*(?:#|$)/.test(this.edits.restOfLine(end)),
      );
      if (hasOwnLines) this.editLines(ranges, pairings, depth, true);
      else this.editInline(ranges, pairings, depth);
      return true;
    }
    // The first entry of a map may share its line with a dash.
    const [first] = ranges;
    if (!first || (!this.edits.startsLine(first.start) && pairings[0]?.range !== first)) return false;
    this.editLines(ranges, pairings, depth, false);
    return true;
  }

  private pairingsFor(
    collection: Collection,
    ranges: EntryRange[],
    before: Value,
    after: Value,
    depth: number,
  ): Pairing[] | undefined {
    const fits = (value: Value): value is Hash | Value[] => (isMap(collection) ? isHash(value) : Array.isArray(value));
    if (!fits(before) || !fits(after)) return undefined;
    const old = itemsOf(before);
    const now = itemsOf(after);
    const merges = ranges.filter((range) => range.merges);
    if (merges.length === 0) {
      // In square brackets, `a: 1` is a map without braces.
      const hasBarePairs = !isMap(collection) && ranges.some(({ key }) => key !== undefined);
      return hasBarePairs ? undefined : pairUp(ranges, old, now);
    }
    if (depth > DEPTH_OF_FIELDS && !keysStartWith(now, old)) return undefined;
    return pairUpWithMerge(ranges, new Set(merges.flatMap(({ value }) => this.layout.mergedKeys(value))), old, now);
  }

  /** Edits a collection whose entries each have their own lines. */
  private editLines(ranges: EntryRange[], pairings: Pairing[], depth: number, inFlow: boolean): void {
    const { edits } = this;
    const start = ranges[0]?.start ?? 0;
    const column = edits.column(start);
    const staying = new Set(pairings.map(({ range }) => range));
    for (const range of ranges) if (!staying.has(range)) this.removeLines(range, depth + 1);
    let place = edits.endAboveComments(start);
    for (const [index, pairing] of pairings.entries()) {
      const { range, movedFrom } = pairing;
      if (range) {
        this.editValue(range, pairing, depth + 1, inFlow);
        const needsComma = inFlow && index < pairings.length - 1 && !/^\s*,/.test(edits.restOfLine(range.end));
        if (needsComma) edits.replace(range.end, range.end, ',');
        place = edits.endOfCommentsBelow(range.end, column);
      } else if (inFlow) edits.replaceLines(place, place, [`${' '.repeat(column)}${inBrackets(pairing)},`]);
      else edits.replaceLines(place, place, movedFrom ? [this.textOf(movedFrom)] : this.linesOf(pairing, column));
    }
  }

  /** Edits the entries inside brackets. At least one of them must stay. */
  private editInline(ranges: EntryRange[], pairings: Pairing[], depth: number): void {
    const staying = new Set(pairings.map(({ range }) => range));
    const firstStaying = ranges.find((range) => staying.has(range))?.start ?? 0;
    const lastStaying = ranges.findLastIndex((range) => staying.has(range));
    for (const [index, range] of ranges.entries()) {
      if (staying.has(range)) continue;
      if (index < lastStaying) this.edits.replace(range.start, ranges[index + 1]?.start ?? range.end);
      else this.edits.replace(ranges[index - 1]?.end ?? range.start, range.end);
    }
    let previous: EntryRange | undefined;
    for (const pairing of pairings) {
      if (pairing.range) this.editValue(pairing.range, pairing, depth + 1, true);
      else if (previous) this.edits.replace(previous.end, previous.end, `, ${inBrackets(pairing)}`);
      else this.edits.replace(firstStaying, firstStaying, `${inBrackets(pairing)}, `);
      previous = pairing.range ?? previous;
    }
  }

  private textOf({ start, end }: EntryRange): string {
    const column = this.edits.column(start);
    return ' '.repeat(column) + this.edits.text.slice(start, this.edits.endOfCommentsBelow(end, column));
  }

  /** Removes an entry with its comments. A field that has become empty keeps the comments between its entries. */
  private removeLines({ start, end, propertiesEnd, value }: EntryRange, depth: number): void {
    const { edits } = this;
    const above = edits.previousLineEnd(start);
    if (depth !== DEPTH_OF_FIELDS || !isBlock(value)) {
      edits.replaceLines(above, edits.endOfCommentsBelow(end, edits.column(start)));
      return;
    }
    const comment = edits.restOfLine(propertiesEnd).indexOf('#');
    if (comment < 0) edits.replaceLines(above, edits.lineEnd(propertiesEnd));
    else edits.replace(start, propertiesEnd + comment);
    for (const range of rangesOf(value)) this.removeLines(range, depth + 1);
  }

  private editValue(range: EntryRange, pairing: Pairing, depth: number, inFlow: boolean): void {
    const { before = null, value } = pairing;
    if (sameValue(before, value)) return;
    if (isCollection(range.value) && this.editEntries(range.value, before, value, depth)) {
      const isEmptied = itemsOf(value as Hash | Value[]).length === 0;
      if (isEmptied) this.edits.replace(range.propertiesEnd, range.propertiesEnd, ` ${inline({ value })}`);
    } else this.rewriteValue(range, pairing, inFlow);
  }

  /** Rewrites a value whole. The key, the anchor and a comment on the key's line stay. */
  private rewriteValue(range: EntryRange, { key, value }: Item, inFlow: boolean): void {
    const { edits } = this;
    const old = range.value;
    const column = edits.column(range.start);
    const staysInline = inFlow || (old?.type === 'flow-collection' && rangesOf(old).length > 0);
    // Under a stand-in for the key, the first line is one character and a colon, or a dash, and then the value.
    const [first = '', ...rest] = staysInline
      ? []
      : this.linesOf({ key: key === undefined ? key : 'k', value }, column);
    const head = staysInline ? ` ${inline({ value })}` : first.replace(/^ *(?:k:|-)/, '');
    const startsBelow = old !== undefined && old.offset > edits.lineEnd(range.propertiesEnd);
    const header = old?.type === 'block-scalar' ? old.props[0] : undefined;
    const headEnd = startsBelow ? range.propertiesEnd : header ? endOf(header) : range.end;
    const text = (range.anchor ? ` ${range.anchor}` : '') + head;
    const gap = /^ +(?=[^\s#])/.exec(edits.text.slice(range.opened, headEnd))?.[0];
    const lacksColon = key !== undefined && edits.text[range.opened - 1] !== ':';
    if (range.opened === range.start)
      edits.replace(range.start, headEnd, range.anchor ? text.trimStart() : inBrackets({ value }));
    else
      edits.replace(
        range.opened,
        headEnd,
        (lacksColon ? ':' : '') + (gap && key !== undefined ? text.replace(/^ /, gap) : text),
      );
    if (inFlow) edits.replace(headEnd, range.end);
    else edits.replaceLines(edits.lineEnd(headEnd), edits.lineEnd(range.end), rest);
  }

  /** Writes an entry in block style, indented as the file is. */
  private linesOf({ key, value }: Item, column: number): string[] {
    const margin = ' '.repeat(column);
    const widened = (line: string): string =>
      margin + line.replace(/^(?:[ -] )+/, (indent) => indent.replace(/../g, (level) => level.padEnd(this.indent)));
    if (key !== undefined) return yamlBlock(hashOf([[key, value]])).map(widened);
    const [, ...lines] = yamlBlock({ list: [value] });
    return lines.length > 0
      ? lines.map((line) => widened(line.slice(WRITTEN_INDENT)))
      : [`${margin}- ${inline({ value })}`];
  }
}

export interface EditedText {
  text: string;
  /** The anchors whose value was changed or removed, with their offsets in the old text. Their aliases change too. */
  touchedAnchors: () => { anchor: string; offset: number }[];
}

/** Edits `text`, which reads as `before`, so that it reads as `after`. The caller must check the result. */
export function editYaml(text: string, before: Hash, after: Hash): EditedText {
  const layout = new YamlLayout(text);
  if (!layout.root) return { text, touchedAnchors: () => [] };
  const editor = new YamlEditor(text, layout, layout.root);
  editor.editEntries(layout.root, before, after, 0);
  const touchedAnchors = (): { anchor: string; offset: number }[] =>
    layout.anchors
      .filter(({ opened, end }) => editor.edits.touches(opened, end))
      .map(({ anchor = '', start }) => ({ anchor, offset: start }));
  return { text: editor.edits.result(), touchedAnchors };
}
