import { classNames } from '../classify/classification.ts';
import { type EncAnswer, isBlank, listsItsClasses, withoutIgnoredParameters } from '../classify/enc-answer.ts';
import { TESTING } from '../model/placement.ts';
import { printable, shorten, someOf } from '../text/display.ts';
import { classProblem } from '../validate/names.ts';
import { parameterProblem } from '../validate/values.ts';
import { holdsClearSecret } from '../values/clear-secrets.ts';
import { differingEntries, differsOnlyInOrder, sameValue } from '../values/compare.ts';
import { own } from '../values/json.ts';
import { Float, isHash, isInteger, namedEntries, type Params, type Value } from '../values/value.ts';
import { type Difference, type DifferenceSubject, detailAndPins, parameterOf, type SideNames } from './difference.ts';

// Compares two ENC answers.

function typeOf(value: Value): string {
  if (isInteger(value)) return 'integer';
  if (typeof value === 'number' || value instanceof Float) return 'float';
  if (value === null) return 'null';
  if (isHash(value)) return 'hash';
  return typeof value === 'object' ? value.constructor.name : typeof value;
}

function howItDiffers(expected: Value | undefined, actual: Value | undefined): string {
  if (actual === undefined) return 'is missing';
  if (expected === undefined) return 'is new';
  if (differsOnlyInOrder(expected, actual)) return 'is in another order';
  return typeOf(expected) === typeOf(actual) ? 'has another value' : 'has another type';
}

/** Compares the top-scope parameters or, with `className`, the parameters of one class. */
function compareParameters(expected: Params, actual: Params, sides: SideNames, className?: string): Difference[] {
  const of = className === undefined ? '' : ` of class \`${printable(className)}\``;
  return differingEntries(expected, actual).map(({ key: name, before, after }) => ({
    subject: className === undefined ? { kind: 'parameter', name } : { kind: 'class-parameter', name, className },
    cause: `parameter \`${shorten(printable(name))}\`${of} ${howItDiffers(before, after)}`,
    ...detailAndPins(sides, before, after),
    ...([before, after].some((value) => holdsClearSecret(value, [name])) && { holdsSecret: true }),
  }));
}

/** Covers every class of `actual`. A new class counts too, so that a waiver for its name cannot hide its parameters. */
export function compareClassParameters(expected: EncAnswer, actual: EncAnswer, sides: SideNames): Difference[] {
  const expectedClasses = new Map(expected.classes);
  return actual.classes.flatMap(([name, params]) =>
    compareParameters(expectedClasses.get(name) ?? {}, params, sides, name),
  );
}

function compareClasses(expected: EncAnswer, actual: EncAnswer, sides: SideNames): Difference[] {
  const wanted = classNames(expected);
  const got = classNames(actual);
  if (sameValue(wanted, got)) return [];
  const both = detailAndPins(sides, wanted, got);
  const onlyIn = (names: string[], others: string[], how: string): Difference[] =>
    names
      .filter((name) => !others.includes(name))
      .map((name) => ({ subject: { kind: 'class', name }, cause: `class \`${printable(name)}\` ${how}`, ...both }));
  const shared = (names: string[], others: string[]): string[] => names.filter((name) => others.includes(name));
  const reordered: Difference = {
    subject: { kind: 'class-order' },
    cause: 'the classes are in another order',
    ...both,
  };
  return [
    ...onlyIn(wanted, got, 'is missing'),
    ...onlyIn(got, wanted, 'is new'),
    ...(sameValue(shared(wanted, got), shared(got, wanted)) ? [] : [reordered]),
  ];
}

function compareEnvironments(
  { environment: wanted }: EncAnswer,
  { environment: got }: EncAnswer,
  sides: SideNames,
): Difference[] {
  if (wanted === got) return [];
  const name = (environment?: string): string => (environment ? `\`${printable(environment)}\`` : "the agent's choice");
  const cause = `the environment is ${name(got)} instead of ${name(wanted)}`;
  return [{ subject: { kind: 'environment' }, cause, ...detailAndPins(sides, wanted, got) }];
}

function namesItsEnvironment({ environment = TESTING, parameters }: EncAnswer): boolean {
  return own(parameters, 'enc_env') === environment;
}

/** Every difference that Puppet could notice between two ENC answers. */
export function compareAnswers(expected: EncAnswer, actual: EncAnswer, sides: SideNames): Difference[] {
  const both = [expected, actual];
  // If enc_role and enc_env only repeat the classes and the environment, their differences are not reported again.
  const repeats: Record<string, boolean> = {
    enc_role: both.every(listsItsClasses),
    enc_env: expected.environment !== actual.environment && both.every(namesItsEnvironment),
  };
  return [
    ...compareClasses(expected, actual, sides),
    ...compareEnvironments(expected, actual, sides),
    ...compareClassParameters(expected, actual, sides),
    ...compareParameters(expected.parameters, actual.parameters, sides).filter(
      (difference) => !own(repeats, parameterOf(difference) ?? ''),
    ),
  ];
}

/**
 * Returns encapi's own variables that the new answer has and today's lacks. Only a compile shows whether they matter.
 * But `enc_env` is a difference at a site that has these variables already, and whose manifests may count on its absence.
 */
export function addedVariables(today: EncAnswer, next: EncAnswer): string[] {
  if (listsItsClasses(today) && today.environment === undefined) return [];
  return ['enc_env', 'enc_role'].filter(
    (name) => Object.hasOwn(next.parameters, name) && !Object.hasOwn(today.parameters, name),
  );
}

/** Only the keys are shown, since Hiera's data often has secrets. */
function lostConfigData({ configData }: EncAnswer, [source]: SideNames): Difference[] {
  if (configData === undefined) return [];
  const keys = printable(someOf(namedEntries(configData).map(([key]) => key)));
  const detail = `${source} gives Hiera data for ${keys}, and encapi serves none; move it into Hiera`;
  return [{ subject: { kind: 'config-data' }, cause: '`config_data` is missing', detail }];
}

/** The differences between what Puppet gets today and what it will get. */
export function compareWithToday(today: EncAnswer, next: EncAnswer, sides: SideNames): Difference[] {
  const added = addedVariables(today, next);
  const parameters = Object.fromEntries(Object.entries(next.parameters).filter(([name]) => !added.includes(name)));
  return [
    ...compareAnswers(withoutIgnoredParameters(today), withoutIgnoredParameters({ ...next, parameters }), sides),
    ...lostConfigData(today, sides),
  ].map((difference) => ({ ...difference, reachesPuppet: true }));
}

/** Whether the answer is the blank one for a host that the classifier does not know. A script may add `enc_role`. */
export function isForUnknownHost(answer: EncAnswer): boolean {
  const { enc_role: _, ...parameters } = answer.parameters;
  return isBlank({ ...answer, parameters });
}

/** Returns `next` with the parameters and class parameters of `subjects` set back to today's values. */
export function withParametersReverted(next: EncAnswer, today: EncAnswer, subjects: DifferenceSubject[]): EncAnswer {
  const reverted = (params: Params, old: Params, className?: string): Params => {
    const names = subjects
      .filter((subject) => (subject.kind === 'class-parameter' ? subject.className : undefined) === className)
      .map((subject) => parameterOf({ subject }));
    return Object.fromEntries([
      ...Object.entries(params).filter(([name]) => !names.includes(name)),
      ...Object.entries(old).filter(([name]) => names.includes(name)),
    ]);
  };
  const oldClasses = new Map(today.classes);
  return {
    environment: next.environment,
    classes: next.classes.map(([name, params]) => [name, reverted(params, oldClasses.get(name) ?? {}, name)]),
    parameters: reverted(next.parameters, today.parameters),
  };
}

/** Lists the reasons why Puppet cannot compile the answer that `source` gives today. */
export function brokenToday(answer: EncAnswer, source: string): Difference[] {
  const broken = (subject: DifferenceSubject, cause: string, detail: string): Difference => ({
    subject,
    cause: `${source} ${cause}`,
    detail,
    brokenToday: true,
  });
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
