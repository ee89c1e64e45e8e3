import { messageOf } from '../errors/message.ts';
import type { Path, Problem } from '../errors/problem.ts';
import type { Waiver } from '../schemas/gate.ts';
import { printable } from '../text/display.ts';
import { matchesWildcard } from '../text/wildcard.ts';
import { groupBy } from '../values/group-by.ts';
import { type ReadOptions, readYaml } from '../values/yaml-reader.ts';
import { readAsTyped, readKeyAsTyped } from '../values/yaml-scalars.ts';
import { type Difference, type Pins, parameterOf, pinOf } from './difference.ts';

/** A pin is read as a value of an inventory is. */
export const AS_PINS: ReadOptions = { bare: readAsTyped, bareKey: readKeyAsTyped };
export const PINS = ['from', 'to'] as const satisfies (keyof Pins)[];

function plainCause(cause: string): string {
  return cause.replaceAll('`', '');
}

/** These fields say what a waiver is about. Each tests whether its pattern fits a difference of a host. */
const SELECTORS = {
  host: (pattern, _difference, certname) => matchesWildcard(pattern.toLowerCase(), certname),
  parameter: (pattern, difference) => {
    const name = parameterOf(difference);
    return name !== undefined && matchesWildcard(pattern, name);
  },
  class: (pattern, { subject }) =>
    (subject.kind === 'class' && matchesWildcard(pattern, subject.name)) ||
    (subject.kind === 'class-parameter' && matchesWildcard(pattern, subject.className)),
  class_parameter: (pattern, { subject }) =>
    subject.kind === 'class-parameter' &&
    matchesWildcard(pattern, pattern.includes('::') ? `${subject.className}::${subject.name}` : subject.name),
  cause: (pattern, { cause }) => matchesWildcard(plainCause(pattern), plainCause(cause)),
} satisfies Partial<Record<keyof Waiver, (pattern: string, difference: Difference, certname: string) => boolean>>;

const SELECTOR_NAMES = Object.keys(SELECTORS) as (keyof typeof SELECTORS)[];

function isDate(text: string): boolean {
  return /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text);
}

/** Gives equal pins the same spelling. HCL may give a number or a list where the schema has text. */
function canonicalPin(pin: unknown): string | undefined {
  if (pin === undefined || pin === null) return undefined;
  return pinOf(readYaml(typeof pin === 'string' ? pin : JSON.stringify(pin), AS_PINS)[0] ?? null);
}

function pinProblem(pin: unknown): string | undefined {
  try {
    return void canonicalPin(pin);
  } catch (error) {
    return `must be a value in YAML: ${messageOf(error)}`;
  }
}

/** Checks waivers that already fit the schema. `at` is the path of their list. */
export function waiverProblems(waivers: Waiver[], at: Path = []): Problem[] {
  return waivers.flatMap((waiver, index) => {
    const problem = (message: string | false | undefined, ...field: string[]): Problem[] =>
      message ? [{ path: [...at, index, ...field], message }] : [];
    const isAboutNothing = !SELECTOR_NAMES.some((name) => waiver[name]);
    return [
      ...problem(isAboutNothing && 'needs a host or a parameter, or a class, class_parameter or cause'),
      ...problem(!!waiver.expires && !isDate(waiver.expires) && 'must be a date such as 2027-03-31', 'expires'),
      ...PINS.flatMap((field) => problem(pinProblem(waiver[field]), field)),
    ];
  });
}

function label(waiver: Waiver): string {
  const subject = SELECTOR_NAMES.flatMap((name) => (waiver[name] ? `${name} ${waiver[name]}` : []));
  return printable(`${subject.join(' and ')} (${waiver.reason})`);
}

/**
 * Makes waivers that cover exactly these differences of a host, with these values. The waiver of a sensitive parameter would
 * accept any value with all its effects, so where the catalogs show the effects, those are waived in its place.
 */
export function waiversFor(host: string, differences: Difference[], reason: string): Waiver[] {
  const isUnpinned = (its: Difference): boolean => !!its.reachesPuppet && !!parameterOf(its) && !its.pins;
  const hasEffects = differences.some(({ subject, isUnproved }) => subject.kind === 'catalog' && !isUnproved);
  const byEffects = hasEffects && differences.some(isUnpinned);
  return differences
    .filter((its) => (byEffects ? !isUnpinned(its) : !its.followsFromAnswer))
    .map(({ cause, pins }) => ({ host, cause, ...pins, reason }));
}

const ANY_HOST = '*';

export class Waivers {
  private readonly expired: Waiver[];
  private readonly current: Waiver[];
  /** Waivers are indexed by the host that they name, since a generated file has some for each of thousands of hosts. */
  private readonly byHost: Map<string, Waiver[]>;
  private readonly used = new Set<Waiver>();
  /** These waivers matched a difference in everything but their pins. */
  private readonly outdated = new Set<Waiver>();

  /** `today` is a date such as 2027-03-31. A waiver holds through the day on which it expires. */
  constructor(waivers: Waiver[], today: string) {
    const hasExpired = ({ expires }: Waiver): boolean => !!expires && expires < today;
    this.expired = waivers.filter(hasExpired);
    this.current = waivers
      .filter((waiver) => !hasExpired(waiver))
      .map((waiver) => ({ ...waiver, from: canonicalPin(waiver.from), to: canonicalPin(waiver.to) }));
    this.byHost = groupBy(this.current, ({ host }) => (!host || host.includes('*') ? ANY_HOST : host.toLowerCase()));
  }

  /** Finds the waiver that covers a difference of a host. Every field that the waiver states must match. */
  covering(certname: string, difference: Difference): Waiver | undefined {
    const fitting = [...(this.byHost.get(certname) ?? []), ...(this.byHost.get(ANY_HOST) ?? [])].filter((waiver) =>
      SELECTOR_NAMES.every((name) => !waiver[name] || SELECTORS[name](waiver[name], difference, certname)),
    );
    const holds = (waiver: Waiver): boolean =>
      PINS.every((field) => waiver[field] === undefined || waiver[field] === difference.pins?.[field]);
    for (const waiver of fitting) (holds(waiver) ? this.used : this.outdated).add(waiver);
    return fitting.find(holds);
  }

  /** The host patterns of the waivers that cover every cause. */
  wholeHosts(): string[] {
    const narrowing = [...SELECTOR_NAMES.filter((name) => name !== 'host'), ...PINS];
    return this.current.flatMap((waiver) =>
      waiver.host && !narrowing.some((name) => waiver[name]) ? waiver.host : [],
    );
  }

  notes(): string[] {
    const unused = this.current.filter((waiver) => !this.used.has(waiver));
    return [
      ...this.expired.map((waiver) => `the waiver for ${label(waiver)} expired on ${waiver.expires}`),
      ...unused.map((waiver) =>
        this.outdated.has(waiver)
          ? `the waiver for ${label(waiver)} is for other values than today's`
          : `unused waiver: ${label(waiver)}`,
      ),
    ];
  }
}
