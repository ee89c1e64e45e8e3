import { classNames } from '../classify/classification.ts';
import { type EncAnswer, FOREIGN, isBlank } from '../classify/enc-answer.ts';
import { printable, shorten } from '../text/display.ts';
import { classProblem } from '../validate/names.ts';
import { parameterNameProblem } from '../validate/records.ts';
import { sameValue } from '../values/compare.ts';
import { isJsonObject, type Json, type JsonObject, own } from '../values/json.ts';
import { yamlValue } from '../values/yaml-writer.ts';

/** One way in which a host falls short. Hosts with the same `cause` are reported together. */
export interface Difference {
  cause: string;
  detail: string;
  /** Set when it is about one parameter, which a waiver can then name. */
  parameter?: string;
  /** The host cannot classify today either. */
  brokenToday?: boolean;
}

/** What to call the two answers in a detail, such as "Cobbler" and "encapi". */
export type Sides = [expected: string, actual: string];

function foreignName(value: Json): string | undefined {
  return isJsonObject(value) && FOREIGN in value ? String(value[FOREIGN]) : undefined;
}

function typeOf(value: Json): string {
  if (foreignName(value)) return 'foreign';
  if (typeof value === 'number') return Number.isInteger(value) ? 'integer' : 'float';
  if (value === null) return 'null';
  return Array.isArray(value) ? 'list' : typeof value;
}

function show(value: Json | undefined): string {
  if (value === undefined) return 'nothing';
  const text =
    typeof value === 'string'
      ? JSON.stringify(value)
      : yamlValue(value).replace(/\{"\\u0000foreign": "(.*?)"\}/g, '$1');
  return shorten(printable(text));
}

function contrast([left, right]: Sides, expected: Json | undefined, actual: Json | undefined): string {
  return `${left} has ${show(expected)}, ${right} has ${show(actual)}`;
}

function howItDiffers(expected: Json | undefined, actual: Json | undefined): string {
  if (actual === undefined) return 'is missing';
  if (expected === undefined) return 'is new';
  return typeOf(expected) === typeOf(actual) ? 'has another value' : 'has another type';
}

function compareValues(expected: JsonObject, actual: JsonObject, sides: Sides, of = ''): Difference[] {
  return [...new Set([...Object.keys(expected), ...Object.keys(actual)])].flatMap((parameter) => {
    const [wanted, got] = [own(expected, parameter), own(actual, parameter)];
    if (sameValue(wanted, got)) return [];
    const cause = `parameter \`${shorten(printable(parameter))}\`${of} ${howItDiffers(wanted, got)}`;
    return [{ cause, detail: contrast(sides, wanted, got), parameter }];
  });
}

function compareClasses(expected: EncAnswer, actual: EncAnswer, sides: Sides): Difference[] {
  const [wanted, got] = [classNames(expected), classNames(actual)];
  const detail = contrast(sides, wanted, got);
  const causes = [
    ...wanted.filter((name) => !got.includes(name)).map((name) => `class \`${printable(name)}\` is missing`),
    ...got.filter((name) => !wanted.includes(name)).map((name) => `class \`${printable(name)}\` is new`),
  ];
  if (causes.length === 0 && !sameValue(wanted, got)) causes.push('the classes are in another order');
  return causes.map((cause) => ({ cause, detail }));
}

/** Every difference that Puppet could notice between two ENC answers. */
export function compareAnswers(expected: EncAnswer, actual: EncAnswer, sides: Sides): Difference[] {
  const differences = compareClasses(expected, actual, sides);
  // enc_role and enc_env repeat the classes and the environment. One problem should be reported once.
  const repeated = new Set(differences.length > 0 ? ['enc_role'] : []);
  const [wanted, got] = [expected.environment, actual.environment];
  if (wanted !== got) {
    const name = (environment?: string): string =>
      environment ? `\`${printable(environment)}\`` : "the agent's choice";
    const detail = contrast(sides, expected.environment, got);
    differences.push({ cause: `the environment is ${name(got)} instead of ${name(wanted)}`, detail });
    repeated.add('enc_env');
  }
  const actualClasses = new Map(actual.classes);
  return [
    ...differences,
    ...expected.classes.flatMap(([name, params]) =>
      compareValues(params, actualClasses.get(name) ?? params, sides, ` of class \`${printable(name)}\``),
    ),
    ...compareValues(expected.parameters, actual.parameters, sides).filter(
      ({ parameter = '' }) => !repeated.has(parameter),
    ),
  ];
}

/** Why Puppet cannot make a catalog from the answer that `source` gives today. */
export function brokenToday(answer: EncAnswer, source: string): Difference[] {
  const broken = (cause: string, detail: string, parameter?: string): Difference => ({
    cause,
    detail,
    parameter,
    brokenToday: true,
  });
  if (isBlank(answer)) return [broken(`${source} does not know the host`, 'its answer is empty')];
  if (answer.classes.length === 0) return [broken(`${source} gives no class`, 'Puppet compiles an empty catalog')];
  return [
    ...classNames(answer).flatMap((name) => {
      const problem = classProblem(name);
      return problem ? broken(`${source} gives an invalid class`, problem) : [];
    }),
    ...Object.keys(answer.parameters).flatMap((name) => {
      const problem = parameterNameProblem(name);
      return problem ? broken(`${source} gives the reserved parameter \`${printable(name)}\``, problem, name) : [];
    }),
  ];
}
