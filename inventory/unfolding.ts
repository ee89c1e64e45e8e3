import { LIMITS } from '../core/errors/limits.ts';
import { entriesOf, isScalar, type Value } from '../core/values/value.ts';
import { mostValuesInStack } from '../io/memory.ts';

/** Counts what `defaults` add to the nodes of an inventory, so that a small file cannot unfold past the memory. */
export class Unfolding {
  private readonly most = {
    values: mostValuesInStack(),
    characters: LIMITS.stackBodyBytes,
  };
  private readonly added = { values: 0, characters: 0 };

  /** Counts `copies` of a value, and returns the limit that has been passed, if any. */
  add(value: Value, copies: number): string | undefined {
    this.count(value, copies);
    const unit = (['values', 'characters'] as const).find((each) => this.added[each] > this.most[each]);
    return unit && `${this.most[unit]} ${unit}`;
  }

  private count(value: Value, copies: number): void {
    this.added.values += copies;
    if (isScalar(value)) this.added.characters += copies * String(value).length;
    else if (Array.isArray(value)) for (const item of value) this.count(item, copies);
    else {
      for (const [key, item] of entriesOf(value)) {
        this.added.characters += copies * String(key).length;
        this.count(item, copies);
      }
    }
  }
}
