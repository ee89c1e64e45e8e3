import { compareText, sortedEntries } from '../values/json.ts';
import type { Params, Value } from '../values/value.ts';
import { type Reader, yamlPair } from '../values/yaml-writer.ts';

/** One entry of a section of an ENC document. */
export function entryLine(key: string, value: Value, reader: Reader): string {
  return `${yamlPair(key, value, reader, '  ')}\n`;
}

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

  /** All lines in the order of their keys. Each of `lines`, which are sorted, replaces the shared one of its key. */
  mergedWith(lines: [key: string, line: string][]): string {
    let [merged, next] = ['', 0];
    for (const [key, line] of lines) {
      const place = this.placeOf(key);
      merged += this.text.slice(this.offsets[next], this.offsets[place]) + line;
      next = this.keys[place] === key ? place + 1 : place;
    }
    return merged + this.text.slice(this.offsets[next]);
  }

  /** The index of the first key that does not sort before `key`. */
  private placeOf(key: string): number {
    let [low, high] = [0, this.keys.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (compareText(this.keys[middle] ?? '', key) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
