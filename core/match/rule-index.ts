import { isSentField } from './fact-paths.ts';
import { holds, prefixOf, type Rule, requiredTests, type Test, testsOf, truthOf } from './rule.ts';
import type { Subject } from './subject.ts';

/** Maps each prefix of one length, in one field, to the positions of the rules that require it. */
interface PrefixTable {
  field: string;
  ofAddresses: boolean;
  length: number;
  positions: Map<string, number[]>;
}

/** Finds the rules that hold for a subject without trying each. */
export class RuleIndex {
  /** For each field that compilers send, the positions of the rules that read it. */
  readonly readers = new Map<string, number[]>();
  private readonly tables = new Map<string, PrefixTable>();
  /** The positions of the rules that require no prefix, and so are tried for every subject. */
  private readonly others: number[] = [];

  private readonly rules: Rule[] = [];

  constructor(rules: Rule[]) {
    for (const [position, rule] of rules.entries()) {
      // The stack is looked at first, so that a group of one stack costs the nodes of others next to nothing.
      const ofStack = requiredTests(rule, ({ field }) => field === 'stack');
      const ordered: Rule = ofStack ? { kind: 'all', rules: [{ kind: 'any', rules: ofStack }, rule] } : rule;
      this.rules.push(ordered);
      const tests = requiredTests(ofStack ? { kind: 'any', rules: ofStack } : rule, (test) => prefixOf(test) !== '');
      if (!tests) this.others.push(position);
      for (const test of tests ?? []) this.add(test, position);
      for (const field of new Set(testsOf(rule).map((test) => test.field))) {
        if (isSentField(field) && !this.readers.get(field)?.push(position)) this.readers.set(field, [position]);
      }
    }
  }

  /** Returns the positions of the rules that are known to hold, in rising order. */
  holdingFor(subject: Subject): number[] {
    const candidates = new Set<number>();
    for (const { field, ofAddresses, length, positions } of this.tables.values()) {
      for (const text of ofAddresses ? subject.addresses(field) : subject.texts(field)) {
        for (const position of positions.get(text.slice(0, length)) ?? []) candidates.add(position);
      }
    }
    return [...this.others, ...candidates]
      .filter((position) => holds(this.rules[position] as Rule, subject))
      .sort((a, b) => a - b);
  }

  /** The positions of the rules that depend on a fact which is not known. Each is tried only when it is asked for. */
  *undecidedFor(subject: Subject): Generator<number> {
    const tried = new Set<number>();
    for (const [field, positions] of this.readers) {
      for (const position of subject.knows(field) ? [] : positions) {
        if (!tried.has(position) && truthOf(this.rules[position] as Rule, subject) === undefined) yield position;
        tried.add(position);
      }
    }
  }

  private add(test: Test, position: number): void {
    const prefix = prefixOf(test);
    const ofAddresses = test.kind === 'subnet';
    const key = `${ofAddresses} ${prefix.length} ${test.field}`;
    const table: PrefixTable = this.tables.get(key) ?? {
      field: test.field,
      ofAddresses,
      length: prefix.length,
      positions: new Map(),
    };
    this.tables.set(key, table);
    if (!table.positions.get(prefix)?.push(position)) table.positions.set(prefix, [position]);
  }
}
