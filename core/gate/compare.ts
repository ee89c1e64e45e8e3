import { classNames } from '../classify/classification.ts';
import { type EncAnswer, isBlank } from '../classify/enc-answer.ts';
import { printable, shorten } from '../text/display.ts';
import { classProblem } from '../validate/names.ts';
import { parameterProblem } from '../validate/values.ts';
import { differingEntries, differsOnlyInOrder, sameValue } from '../values/compare.ts';
import { Float, Foreign, isHash, isInteger, type Params, type Value } from '../values/value.ts';
import { yamlValue } from '../values/yaml-writer.ts';

/** What a difference is about. Waivers match on it. */
export type Subject =
  | { kind: 'host' }
  | { kind: 'environment' }
  | { kind: 'class-order' }
  | { kind: 'class'; name: string }
  | { kind: 'parameter'; name: string }
  | { kind: 'class-parameter'; name: string; className: string };

export const WHOLE_HOST: Subject = { kind: 'host' };

/** One way in which a host would not classify as expected. Hosts with the same `cause` are reported together. */
export interface Difference {
  subject: Subject;
  cause: string;
  detail: string;
  /** The host cannot classify today either. */
  brokenToday?: boolean;
}

/** What to call the two answers in a detail, such as "the inventory" and "encapi". */
export type Sides = [expected: string, actual: string];

function typeOf(value: Value): string {
  if (isInteger(value)) return 'integer';
  if (typeof value === 'number' || value instanceof Float) return 'float';
  if (value === null) return 'null';
  if (isHash(value)) return 'hash';
  return typeof value === 'object' ? value.constructor.name : typeof value;
}

function show(value: Value | undefined): string {
  if (value === undefined) return 'nothing';
  if (value instanceof Foreign) return value.description;
  return shorten(printable(typeof value === 'string' ? JSON.stringify(value) : yamlValue(value)));
}

function contrast([left, right]: Sides, expected: Value | undefined, actual: Value | undefined): string {
  return `${left} has ${show(expected)}, ${right} has ${show(actual)}`;
}

function howItDiffers(expected: Value | undefined, actual: Value | undefined): string {
  if (actual === undefined) return 'is missing';
  if (expected === undefined) return 'is new';
  if (differsOnlyInOrder(expected, actual)) return 'is in another order';
  return typeOf(expected) === typeOf(actual) ? 'has another value' : 'has another type';
}

/** The top-scope parameters, or with `className` those of one class. */
function compareParameters(expected: Params, actual: Params, sides: Sides, className?: string): Difference[] {
  const of = className === undefined ? '' : ` of class \`${printable(className)}\``;
  return differingEntries(expected, actual).map(({ key: name, before, after }) => ({
    subject: className === undefined ? { kind: 'parameter', name } : { kind: 'class-parameter', name, className },
    cause: `parameter \`${shorten(printable(name))}\`${of} ${howItDiffers(before, after)}`,
    detail: contrast(sides, before, after),
  }));
}

function compareClasses(expected: EncAnswer, actual: EncAnswer, sides: Sides): Difference[] {
  const [wanted, got] = [classNames(expected), classNames(actual)];
  if (sameValue(wanted, got)) return [];
  const detail = contrast(sides, wanted, got);
  const onlyIn = (names: string[], others: string[], how: string): Difference[] =>
    names
      .filter((name) => !others.includes(name))
      .map((name) => ({ subject: { kind: 'class', name }, cause: `class \`${printable(name)}\` ${how}`, detail }));
  const differences = [...onlyIn(wanted, got, 'is missing'), ...onlyIn(got, wanted, 'is new')];
  if (differences.length > 0) return differences;
  return [{ subject: { kind: 'class-order' }, cause: 'the classes are in another order', detail }];
}

function compareEnvironments(
  { environment: wanted }: EncAnswer,
  { environment: got }: EncAnswer,
  sides: Sides,
): Difference[] {
  if (wanted === got) return [];
  const name = (environment?: string): string => (environment ? `\`${printable(environment)}\`` : "the agent's choice");
  const cause = `the environment is ${name(got)} instead of ${name(wanted)}`;
  return [{ subject: { kind: 'environment' }, cause, detail: contrast(sides, wanted, got) }];
}

/** Every difference that Puppet could notice between two ENC answers. */
export function compareAnswers(expected: EncAnswer, actual: EncAnswer, sides: Sides): Difference[] {
  const ofClasses = compareClasses(expected, actual, sides);
  const ofEnvironment = compareEnvironments(expected, actual, sides);
  // enc_role and enc_env repeat the classes and the environment, so their differences are left out with those.
  const isRepeat = ({ subject }: Difference): boolean =>
    subject.kind === 'parameter' &&
    ((subject.name === 'enc_role' && ofClasses.length > 0) || (subject.name === 'enc_env' && ofEnvironment.length > 0));
  const actualClasses = new Map(actual.classes);
  return [
    ...ofClasses,
    ...ofEnvironment,
    ...expected.classes.flatMap(([name, params]) =>
      compareParameters(params, actualClasses.get(name) ?? params, sides, name),
    ),
    ...compareParameters(expected.parameters, actual.parameters, sides).filter((difference) => !isRepeat(difference)),
  ];
}

/** Why Puppet cannot make a catalog from the answer that `source` gives today. */
export function brokenToday(answer: EncAnswer, source: string): Difference[] {
  const broken = (subject: Subject, cause: string, detail: string): Difference => ({
    subject,
    cause: `${source} ${cause}`,
    detail,
    brokenToday: true,
  });
  if (isBlank(answer)) return [broken(WHOLE_HOST, 'does not know the host', 'its answer is empty')];
  if (answer.classes.length === 0) return [broken(WHOLE_HOST, 'gives no class', 'Puppet compiles an empty catalog')];
  return [
    ...classNames(answer).flatMap((name) => {
      const problem = classProblem(name);
      return problem ? broken({ kind: 'class', name }, 'gives an invalid class', problem) : [];
    }),
    ...Object.entries(answer.parameters).flatMap(([name, value]) => {
      const problem = parameterProblem(name, value);
      const cause = `gives the reserved parameter \`${printable(name)}\``;
      return problem ? broken({ kind: 'parameter', name }, cause, problem) : [];
    }),
  ];
}
