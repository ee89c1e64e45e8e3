import { printable, shorten } from '../text/display.ts';
import { Foreign, type Value } from '../values/value.ts';
import { yamlValue } from '../values/yaml-writer.ts';

/** What a difference is about. Waivers match on it. */
export type DifferenceSubject =
  | { kind: 'host' }
  | { kind: 'environment' }
  | { kind: 'class-order' }
  | { kind: 'class'; name: string }
  | { kind: 'parameter'; name: string }
  | { kind: 'class-parameter'; name: string; className: string }
  | { kind: 'catalog' }
  | { kind: 'config-data' }
  | { kind: 'unproved' };

export const WHOLE_HOST: DifferenceSubject = { kind: 'host' };

/** The two values of a difference as YAML, which a waiver can pin. */
export interface Pins {
  from: string;
  to: string;
}

/** One way in which a host would not classify as expected. Hosts with the same `cause` are reported together. */
export interface Difference {
  subject: DifferenceSubject;
  cause: string;
  detail: string;
  /** Each line starts with - or +. */
  diff?: string[];
  pins?: Pins;
  /** One of the two values looks like a secret. A waiver can still pin them, but no report shows them. */
  holdsSecret?: boolean;
  /** The host cannot classify today either. */
  brokenToday?: boolean;
  /** The gate cannot tell whether the run changes. */
  isUnproved?: boolean;
  /** What would prove it. */
  remedy?: string;
  /** The difference is between today's answer and the new one, so their catalogs show its effect. */
  reachesPuppet?: boolean;
  /** The difference is a catalog's effect of a changed answer, and is waived together with its causes. */
  followsFromAnswer?: boolean;
}

/** The names that a detail gives the two answers, such as "the inventory" and "encapi". */
export type SideNames = [expected: string, actual: string];

/** The parameter or class parameter that a difference is about, if any. */
export function parameterOf({ subject }: Pick<Difference, 'subject'>): string | undefined {
  return subject.kind === 'parameter' || subject.kind === 'class-parameter' ? subject.name : undefined;
}

export function pinOf(value: Value | undefined): string {
  return yamlValue(value === undefined ? '(unset)' : value, 'inventory');
}

export function pinsOf(expected: Value | undefined, actual: Value | undefined): Pins {
  return { from: pinOf(expected), to: pinOf(actual) };
}

function show(value: Value | undefined): string {
  if (value === undefined) return 'nothing';
  if (value instanceof Foreign) return value.description;
  return shorten(printable(typeof value === 'string' ? JSON.stringify(value) : yamlValue(value)));
}

export function detailAndPins(
  [left, right]: SideNames,
  expected: Value | undefined,
  actual: Value | undefined,
): Pick<Difference, 'detail' | 'pins'> {
  return { detail: `${left} has ${show(expected)}, ${right} has ${show(actual)}`, pins: pinsOf(expected, actual) };
}
