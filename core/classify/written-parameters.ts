import { compareText, sortedEntries } from '../values/json.ts';
import type { Params, Value } from '../values/value.ts';
import { type Reader, yamlPair } from '../values/yaml-writer.ts';
import type { Layer } from './resolve.ts';

/** One entry of a section of an ENC document. */
export function entryLine(key: string, value: Value, reader: Reader): string {
  return `${yamlPair(key, value, reader, '  ')}\n`;
}

type Line = [key: string, line: string];

/** Parameters that many documents share, written once. A document then costs only as much work as its own parameters. */
export class WrittenParameters {
  private readonly keys: string[] = [];
  /** Where the line of each key starts in `text`, and last its length. */
  private readonly offsets = [0];
  private readonly text: string = '';

  constructor(parameters: Params, reader: Reader) {
    for (const [key, value] of sortedEntries(parameters)) {
      this.text += entryLine(key, value, reader);
      this.keys.push(key);
      this.offsets.push(this.text.length);
    }
  }

  get size(): number {
    return this.keys.length;
  }

  has(key: string): boolean {
    return this.keys[this.placeOf(key)] === key;
  }

  lines(): Line[] {
    return this.keys.map((key, place) => [key, this.text.slice(this.offsets[place], this.offsets[place + 1])]);
  }

  /** All lines in the order of their keys. Each of `lines`, which are sorted, replaces the shared one of its key. */
  mergedWith(lines: Line[]): string {
    let merged = '';
    let next = 0;
    for (const [key, line] of lines) {
      const place = this.placeOf(key);
      merged += this.text.slice(this.offsets[next], this.offsets[place]) + line;
      next = this.keys[place] === key ? place + 1 : place;
    }
    return merged + this.text.slice(this.offsets[next]);
  }

  /** The index of the first key that does not sort before `key`. */
  private placeOf(key: string): number {
    let low = 0;
    let high = this.keys.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (compareText(this.keys[middle] ?? '', key) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

const WRITTEN = new WeakMap<Layer, Partial<Record<Reader, WrittenParameters>>>();

/** The parameters of a layer are written once for all its nodes. */
export function writtenParameters(layer: Layer, reader: Reader): WrittenParameters {
  const written = WRITTEN.get(layer) ?? {};
  WRITTEN.set(layer, written);
  written[reader] ??= new WrittenParameters(layer.values.params ?? {}, reader);
  return written[reader];
}

/** The lines of all layers, lowest first, under `lines`, which are sorted. The layer with the most is not taken apart. */
export function mergedLines(layers: WrittenParameters[], lines: Line[]): string {
  const filled = layers.filter(({ size }) => size > 0);
  const largest = filled.reduce((found, layer) => (found && found.size >= layer.size ? found : layer), filled[0]);
  if (!largest) return lines.map(([, line]) => line).join('');
  if (filled.length === 1) return largest.mergedWith(lines);
  const place = filled.indexOf(largest);
  const others = new Map([
    ...filled.slice(0, place).flatMap((layer) => layer.lines().filter(([key]) => !largest.has(key))),
    ...filled.slice(place + 1).flatMap((layer) => layer.lines()),
    ...lines,
  ]);
  return largest.mergedWith([...others].sort(([a], [b]) => compareText(a, b)));
}
