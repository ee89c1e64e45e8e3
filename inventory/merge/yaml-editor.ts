import { sameValue } from '../../core/values/compare.ts';
import { type Hash, hashOf, isHash, type Value } from '../../core/values/value.ts';
import { yamlBlock, yamlPair, yamlValue } from '../../core/values/yaml-writer.ts';
import { type Item, itemsOf, pairUp, pairUpWithMerge, type Step } from './pairing.ts';
import { TextEdits } from './text-edits.ts';
import { type Collection, endOf, isCollection, isMap, Outline, type Slot, slotsOf } from './yaml-ranges.ts';

// Makes the text of an inventory say another value, by changing only the ranges that differ.

/** How deep `params` and the other fields of a record lie. Below them are users' values, whose order counts. */
const DEPTH_OF_FIELDS = 3;
/** What `yamlBlock` indents by. */
const WRITTEN_INDENT = 2;

function isBlock(token: Slot['value']): token is Collection {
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
  private readonly outline: Outline;
  private readonly indent: number;

  constructor(text: string, outline: Outline, root: Collection) {
    this.edits = new TextEdits(text);
    this.outline = outline;
    const steps = slotsOf(root).flatMap(({ start, value }) =>
      value?.type === 'block-map' ? value.indent - this.edits.column(start) : [],
    );
    this.indent = Math.max(WRITTEN_INDENT, steps.at(-1) ?? 0);
  }

  /** Changes a map or list entry by entry. False, with nothing changed, if it has to be written anew. */
  editEntries(collection: Collection, before: Value, after: Value, depth: number): boolean {
    const slots = slotsOf(collection);
    const steps = this.stepsFor(collection, slots, before, after, depth);
    if (!steps) return false;
    if (collection.type === 'flow-collection') {
      if (!steps.some(({ slot }) => slot)) return false;
      const hasOwnLines = slots.every(
        ({ start, end }) => this.edits.startsLine(start) && /^\s*,?\s*(?:#|$)/.test(this.edits.restOfLine(end)),
      );
      if (hasOwnLines) this.editLines(slots, steps, depth, true);
      else this.editInline(slots, steps, depth);
      return true;
    }
    // The first entry of a map may share its line with a dash.
    const [first] = slots;
    if (!first || (!this.edits.startsLine(first.start) && steps[0]?.slot !== first)) return false;
    this.editLines(slots, steps, depth, false);
    return true;
  }

  private stepsFor(
    collection: Collection,
    slots: Slot[],
    before: Value,
    after: Value,
    depth: number,
  ): Step[] | undefined {
    const fits = (value: Value): value is Hash | Value[] => (isMap(collection) ? isHash(value) : Array.isArray(value));
    if (!fits(before) || !fits(after)) return undefined;
    const [old, now] = [itemsOf(before), itemsOf(after)];
    const merges = slots.filter((slot) => slot.merges);
    if (merges.length === 0) {
      // In square brackets, `a: 1` is a map without braces.
      const hasBarePairs = !isMap(collection) && slots.some(({ key }) => key !== undefined);
      return hasBarePairs ? undefined : pairUp(slots, old, now);
    }
    if (depth > DEPTH_OF_FIELDS && !keysStartWith(now, old)) return undefined;
    return pairUpWithMerge(slots, new Set(merges.flatMap(({ value }) => this.outline.mergedKeys(value))), old, now);
  }

  /** For entries that each have their own lines. */
  private editLines(slots: Slot[], steps: Step[], depth: number, inFlow: boolean): void {
    const { edits } = this;
    const start = slots[0]?.start ?? 0;
    const column = edits.column(start);
    const staying = new Set(steps.map(({ slot }) => slot));
    for (const slot of slots) if (!staying.has(slot)) this.removeLines(slot, depth + 1);
    let place = edits.endAboveComments(start);
    for (const [index, step] of steps.entries()) {
      const { slot, movedFrom } = step;
      if (slot) {
        this.editValue(slot, step, depth + 1, inFlow);
        const needsComma = inFlow && index < steps.length - 1 && !/^\s*,/.test(edits.restOfLine(slot.end));
        if (needsComma) edits.replace(slot.end, slot.end, ',');
        place = edits.endOfCommentsBelow(slot.end, column);
      } else if (inFlow) edits.replaceLines(place, place, [`${' '.repeat(column)}${inBrackets(step)},`]);
      else edits.replaceLines(place, place, movedFrom ? [this.textOf(movedFrom)] : this.linesOf(step, column));
    }
  }

  /** For entries inside brackets, of which at least one stays. */
  private editInline(slots: Slot[], steps: Step[], depth: number): void {
    const staying = new Set(steps.map(({ slot }) => slot));
    const firstStaying = slots.find((slot) => staying.has(slot))?.start ?? 0;
    const lastStaying = slots.findLastIndex((slot) => staying.has(slot));
    for (const [index, slot] of slots.entries()) {
      if (staying.has(slot)) continue;
      if (index < lastStaying) this.edits.replace(slot.start, slots[index + 1]?.start ?? slot.end);
      else this.edits.replace(slots[index - 1]?.end ?? slot.start, slot.end);
    }
    let previous: Slot | undefined;
    for (const step of steps) {
      if (step.slot) this.editValue(step.slot, step, depth + 1, true);
      else if (previous) this.edits.replace(previous.end, previous.end, `, ${inBrackets(step)}`);
      else this.edits.replace(firstStaying, firstStaying, `${inBrackets(step)}, `);
      previous = step.slot ?? previous;
    }
  }

  private textOf({ start, end }: Slot): string {
    const column = this.edits.column(start);
    return ' '.repeat(column) + this.edits.text.slice(start, this.edits.endOfCommentsBelow(end, column));
  }

  /** An entry takes its comments with it. A field that has become empty leaves those of its entries' lines behind. */
  private removeLines({ start, end, propertiesEnd, value }: Slot, depth: number): void {
    const { edits } = this;
    const above = edits.previousLineEnd(start);
    if (depth !== DEPTH_OF_FIELDS || !isBlock(value)) {
      edits.replaceLines(above, edits.endOfCommentsBelow(end, edits.column(start)));
      return;
    }
    const comment = edits.restOfLine(propertiesEnd).indexOf('#');
    if (comment < 0) edits.replaceLines(above, edits.lineEnd(propertiesEnd));
    else edits.replace(start, propertiesEnd + comment);
    for (const slot of slotsOf(value)) this.removeLines(slot, depth + 1);
  }

  private editValue(slot: Slot, step: Step, depth: number, inFlow: boolean): void {
    const { before = null, value } = step;
    if (sameValue(before, value)) return;
    if (isCollection(slot.value) && this.editEntries(slot.value, before, value, depth)) {
      const isEmptied = itemsOf(value as Hash | Value[]).length === 0;
      if (isEmptied) this.edits.replace(slot.propertiesEnd, slot.propertiesEnd, ` ${inline({ value })}`);
    } else this.rewriteValue(slot, step, inFlow);
  }

  /** The key, the anchor and a comment on the key's line stay. */
  private rewriteValue(slot: Slot, { key, value }: Item, inFlow: boolean): void {
    const { edits } = this;
    const old = slot.value;
    const column = edits.column(slot.start);
    const staysInline = inFlow || (old?.type === 'flow-collection' && slotsOf(old).length > 0);
    // Under a stand-in for the key, the first line is one character and a colon, or a dash, and then the value.
    const [first = '', ...rest] = staysInline
      ? []
      : this.linesOf({ key: key === undefined ? key : 'k', value }, column);
    const head = staysInline ? ` ${inline({ value })}` : first.replace(/^ *(?:k:|-)/, '');
    const startsBelow = old !== undefined && old.offset > edits.lineEnd(slot.propertiesEnd);
    const header = old?.type === 'block-scalar' ? old.props[0] : undefined;
    const headEnd = startsBelow ? slot.propertiesEnd : header ? endOf(header) : slot.end;
    const text = (slot.anchor ? ` ${slot.anchor}` : '') + head;
    const gap = /^ +(?=[^\s#])/.exec(edits.text.slice(slot.opened, headEnd))?.[0];
    const lacksColon = key !== undefined && edits.text[slot.opened - 1] !== ':';
    if (slot.opened === slot.start)
      edits.replace(slot.start, headEnd, slot.anchor ? text.trimStart() : inBrackets({ value }));
    else
      edits.replace(
        slot.opened,
        headEnd,
        (lacksColon ? ':' : '') + (gap && key !== undefined ? text.replace(/^ /, gap) : text),
      );
    if (inFlow) edits.replace(headEnd, slot.end);
    else edits.replaceLines(edits.lineEnd(headEnd), edits.lineEnd(slot.end), rest);
  }

  /** An entry in block style, indented as the file is. */
  private linesOf({ key, value }: Item, column: number): string[] {
    const margin = ' '.repeat(column);
    const widened = (line: string): string =>
      margin + line.replace(/^(?:[ -] )+/, (indent) => indent.replace(/../g, (step) => step.padEnd(this.indent)));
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

/** `text`, which reads as `before`, made to read as `after`. The caller has to check that it does. */
export function editYaml(text: string, before: Hash, after: Hash): EditedText {
  const outline = new Outline(text);
  if (!outline.root) return { text, touchedAnchors: () => [] };
  const editor = new YamlEditor(text, outline, outline.root);
  editor.editEntries(outline.root, before, after, 0);
  const touchedAnchors = (): { anchor: string; offset: number }[] =>
    outline.anchors
      .filter(({ opened, end }) => editor.edits.touches(opened, end))
      .map(({ anchor = '', start }) => ({ anchor, offset: start }));
  return { text: editor.edits.result(), touchedAnchors };
}
