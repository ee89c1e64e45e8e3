import { groupBy } from '../values/group-by.ts';
import { memoize } from '../values/memoize.ts';
import { FROM_CERTNAME } from './fact-paths.ts';
import { fitsText, prefixOf, type Rule, requiredTests, type Test, type Truth, testsOf, truthBy } from './rule.ts';

// Looks for a host that two rules both hold for, by trying the values that their conditions suggest. Each field of that
// host has one value, since two rules that ask for different values of a fact are meant for different hosts.

/** How many tests may still be evaluated. */
export interface Budget {
  tests: number;
}

/** A value of a field, or a regular expression that stands for any text that it fits. */
type Guess = string | null | { source: string };

const MOST_PAIRS_OF_PATTERNS = 100;

/** The trusted data that follows from the certname is guessed with it. */
function guessedField({ field }: Test): string {
  return Object.hasOwn(FROM_CERTNAME, field) ? 'certname' : field;
}

function samplesOf(test: Test): string[] {
  if (test.kind === 'pattern') return [test.pattern.replace(/\*+/g, 'x')];
  if (test.kind === 'subnet') return test.subnet.split('/', 1);
  if (test.kind !== 'bound') return [];
  return [test.bound, `${test.bound}.0.0.0.1`, String(BigInt(test.bound.replace(/\..*/, '')) - 1n)];
}

/** For each two patterns, a text with the start of one, the end of the other, and the inner parts of both. */
function joinedSamples(tests: Test[]): string[] {
  const patterns = tests.flatMap((test) => (test.kind === 'pattern' && test.pattern.includes('*') ? test.pattern : []));
  if (patterns.length ** 2 > MOST_PAIRS_OF_PATTERNS) return [];
  return patterns.flatMap((a) =>
    patterns.map((b) => `${a.replace(/[^*]*$/, '')}${b.replace(/^[^*]*/, '')}`.replace(/\*+/g, 'x')),
  );
}

function guessesFor(field: string, tests: Test[]): Guess[] {
  const textsOf = (its: Test[]): string[] => [...new Set([...its.flatMap(samplesOf), ...joinedSamples(its), 'x'])];
  const expressions = tests.flatMap((test) => (test.kind === 'regex' ? { source: test.source } : []));
  if (field !== 'certname') return [...textsOf(tests), null, ...expressions];
  const on = (...fields: string[]): string[] => textsOf(tests.filter((test) => fields.includes(test.field)));
  const names = on('certname', 'trusted.certname');
  const hosts = [...on('trusted.hostname'), ...names.map((name) => name.replace(/\..*/, ''))].slice(0, 30);
  const domains = [...on('trusted.domain'), ...names.map((name) => name.replace(/^[^.]*\./, ''))].slice(0, 30);
  return [...names, ...hosts.flatMap((host) => domains.map((domain) => `${host}.${domain}`)), ...expressions];
}

function truthUnder(test: Test, guess: Guess | undefined): Truth {
  if (guess === undefined) return undefined;
  if (guess === null) return fitsText(test, null);
  if (typeof guess !== 'string') return (test.kind === 'regex' && test.source === guess.source) || undefined;
  const derive = FROM_CERTNAME[test.field];
  return fitsText(test, derive ? derive(guess) : guess);
}

/** By field and sort of value, prefixes of which the value must have one for the rule to hold. */
const requiredPrefixes = memoize((rule: Rule): Map<string, string[]> => {
  const keyOf = ({ field, kind }: Test): string => `${kind === 'subnet'} ${field}`;
  const prefixes = new Map<string, string[]>();
  for (const key of new Set(testsOf(rule).map(keyOf))) {
    const tests = requiredTests(rule, (test) => keyOf(test) === key && prefixOf(test) !== '');
    if (tests && tests.length <= 10) prefixes.set(key, tests.map(prefixOf));
  }
  return prefixes;
});

/** Tells most pairs apart without a search. */
function haveOtherPrefixes(a: Rule, b: Rule): boolean {
  const others = requiredPrefixes(b);
  for (const [key, prefixes] of requiredPrefixes(a)) {
    const agrees = (other: string): boolean => prefixes.some((its) => its.startsWith(other) || other.startsWith(its));
    if (others.get(key)?.some(agrees) === false) return true;
  }
  return false;
}

/** True only if there can be such a host. False also where none was found. */
export function overlap(a: Rule, b: Rule, budget: Budget): boolean {
  budget.tests--;
  if (haveOtherPrefixes(a, b)) return false;
  const both: Rule = { kind: 'all', rules: [a, b] };
  const fields = Array.from(groupBy(testsOf(both), guessedField), ([field, tests]) => ({
    field,
    guesses: guessesFor(field, tests),
  }));
  const host = new Map<string, Guess>();
  const search = (depth: number): boolean => {
    const truth = truthBy(both, (test) => {
      budget.tests--;
      return truthUnder(test, host.get(guessedField(test)));
    });
    const next = fields[depth];
    if (truth !== undefined || !next) return truth === true;
    const isFound = next.guesses.some((guess) => budget.tests > 0 && host.set(next.field, guess) && search(depth + 1));
    host.delete(next.field);
    return isFound;
  };
  return search(0);
}
