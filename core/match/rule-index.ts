import { holds, type Rule, requirementsOf, type Test } from './rule.ts';
import type { Subject } from './subject.ts';

/** The rules that need a text or an address in one field to start with one of some prefixes of one length. */
interface Shelf {
  field: string;
  ofAddresses: boolean;
  length: number;
  places: Map<string, number[]>;
}

function prefixOf(test: Test): string {
  if (test.kind === 'unset') return '';
  return test.kind === 'subnet' ? test.bits : (test.pattern.split('*', 1)[0] ?? '');
}

/** Finds the rules that hold for a subject without trying each. */
export class RuleIndex {
  private readonly rules: Rule[];
  private readonly shelves = new Map<string, Shelf>();
  /** Those that need no prefix, and so are tried for every subject. */
  private readonly others: number[] = [];

  constructor(rules: Rule[]) {
    this.rules = rules;
    for (const [place, rule] of rules.entries()) {
      const tests = requirementsOf(rule).find((required) => required.every((test) => prefixOf(test) !== ''));
      if (!tests) this.others.push(place);
      for (const test of tests ?? []) this.shelve(test, place);
    }
  }

  /** Their places in the list, in rising order. */
  holdingFor(subject: Subject): number[] {
    const candidates = new Set<number>();
    for (const { field, ofAddresses, length, places } of this.shelves.values()) {
      for (const text of ofAddresses ? subject.addresses(field) : subject.texts(field)) {
        for (const place of places.get(text.slice(0, length)) ?? []) candidates.add(place);
      }
    }
    return [...this.others, ...candidates]
      .filter((place) => holds(this.rules[place] as Rule, subject))
      .sort((a, b) => a - b);
  }

  private shelve(test: Test, place: number): void {
    const prefix = prefixOf(test);
    const key = `${test.kind} ${prefix.length} ${test.field}`;
    const shelf: Shelf = this.shelves.get(key) ?? {
      field: test.field,
      ofAddresses: test.kind === 'subnet',
      length: prefix.length,
      places: new Map(),
    };
    this.shelves.set(key, shelf);
    if (!shelf.places.get(prefix)?.push(place)) shelf.places.set(prefix, [place]);
  }
}
