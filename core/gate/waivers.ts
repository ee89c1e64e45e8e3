import type { Path, Problem } from '../errors/problem.ts';
import type { Waiver } from '../schemas/gate.ts';
import { printable } from '../text/display.ts';
import { matchesWildcard } from '../text/wildcard.ts';
import type { Difference } from './compare.ts';

function isDate(text: string): boolean {
  return /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text);
}

/** Problems in waivers that have the right shape. `at` is the path of their list. */
export function waiverProblems(waivers: Waiver[], at: Path = []): Problem[] {
  return waivers.flatMap(({ host, parameter, expires }, index) => [
    ...(host || parameter ? [] : [{ path: [...at, index], message: 'needs a host or a parameter' }]),
    ...(!expires || isDate(expires)
      ? []
      : [{ path: [...at, index, 'expires'], message: 'must be a date such as 2027-03-31' }]),
  ]);
}

function label({ host, parameter, reason }: Waiver): string {
  const subject = [host && `host ${host}`, parameter && `parameter ${parameter}`].filter(Boolean).join(' and ');
  return printable(`${subject} (${reason})`);
}

export class Waivers {
  private readonly expired: Waiver[];
  private readonly current: Waiver[];
  private readonly used = new Set<Waiver>();

  /** `today` is a date such as 2027-03-31. A waiver holds through the day on which it expires. */
  constructor(waivers: Waiver[], today: string) {
    this.expired = waivers.filter(({ expires }) => expires && expires < today);
    this.current = waivers.filter((waiver) => !this.expired.includes(waiver));
  }

  /** The waiver that covers a difference of a host. A waiver with both patterns needs both to fit. */
  covering(certname: string, { subject }: Difference): Waiver | undefined {
    const isParameter = subject.kind === 'parameter' || subject.kind === 'class-parameter';
    const fitting = this.current.filter(
      ({ host, parameter }) =>
        (!host || matchesWildcard(host.toLowerCase(), certname)) &&
        (!parameter || (isParameter && matchesWildcard(parameter, subject.name))),
    );
    for (const waiver of fitting) this.used.add(waiver);
    return fitting[0];
  }

  notes(): string[] {
    return [
      ...this.expired.map((waiver) => `the waiver for ${label(waiver)} expired on ${waiver.expires}`),
      ...this.current.filter((waiver) => !this.used.has(waiver)).map((waiver) => `unused waiver: ${label(waiver)}`),
    ];
  }
}
