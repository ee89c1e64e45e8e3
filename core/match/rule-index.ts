import { holds, type Rule, requirementsOf, type Test } from './rule.ts';
import type { Subject } from './subject.ts';

/** Maps each prefix of one length, in one field, to the positions of the rules that require it. */
interface PrefixTable {
  field: string;
  ofAddresses: boolean;
  length: number;
  positions: Map<string, number[]>;
}

function prefixOf(test: Test): string {
  if (test.kind === 'unset') return '';
  return test.kind === 'subnet' ? test.bits : (test.pattern.split('*', 1)[0] ?? '');
}

/** Finds the rules that hold for a subject without trying each. */
export class RuleIndex {
  private readonly tables = new Map<string, PrefixTable>();
  /** The positions of the rules that require no prefix, and so are tried for every subject. */
  private readonly others: number[] = [];

  private readonly rules: Rule[] = [];

  constructor(rules: Rule[]) {
    for (const [position, rule] of rules.entries()) {
      const requirements = requirementsOf(rule);
      // The stack is looked at first, so that a group of one stack costs the nodes of others next to nothing.
      const ofStack = requirements.find((required) => required.every(({ field }) => field === 'stack'));
      this.rules.push(ofStack ? { kind: 'all', rules: [{ kind: 'any', rules: ofStack }, rule] } : rule);
      const tests = (ofStack ? [ofStack] : requirements).find((required) =>
        required.every((test) => prefixOf(test) !== ''),
      );
      if (!tests) this.others.push(position);
      for (const test of tests ?? []) this.add(test, position);
    }
  }

  /** Returns the positions of the rules that hold, in rising order. */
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

  private add(test: Test, position: number): void {
    const prefix = prefixOf(test);
    const key = `${test.kind} ${prefix.length} ${test.field}`;
    const table: PrefixTable = this.tables.get(key) ?? {
      field: test.field,
      ofAddresses: test.kind === 'subnet',
      length: prefix.length,
      positions: new Map(),
    };
    this.tables.set(key, table);
    if (!table.positions.get(prefix)?.push(position)) table.positions.set(prefix, [position]);
  }
}
