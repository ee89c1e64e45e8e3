import { EncapiError } from '../errors/encapi-error.ts';
import { type Impact, isDisruptive } from '../model/impact.ts';
import { counted, quote, someOf } from '../text/display.ts';
import { groupBy } from '../values/group-by.ts';
import type { HostEffect } from './effect.ts';

// The brake refuses a write that disrupts many hosts, unless it is released.

const MANY = { hosts: 10, share: 0.2 };

export const MASS_CHANGE_ADVICE = 'If that is intended, pass --allow-mass-change or set ENCAPI_ALLOW_MASS_CHANGE=1';

/** How many hosts there are before a write. Nodes without a stack are counted under null. */
export interface HostCounts {
  byStack: Map<string | null, number>;
  admitted: number;
}

export function isMany(count: number, size: number): boolean {
  return count > MANY.hosts && count > size * MANY.share;
}

export interface DisruptedHost {
  certname: string;
  impact: Impact;
  /** Missing for an admitted host. */
  stack?: string | null;
}

/** The hosts that the brake counts. */
export function disruptedHosts(hosts: HostEffect[]): DisruptedHost[] {
  return hosts.flatMap(({ certname, impact, listed }) =>
    isDisruptive(impact) ? { certname, impact, stack: listed.before?.stack } : [],
  );
}

const VERBS: [Impact, string][] = [
  ['deleted', 'delete'],
  ['failing', 'fail the lookups without facts of'],
  ['reclassified', 'reclassify'],
  ['loses_parameters', 'take a parameter from'],
];

function reasonAmong(disrupted: DisruptedHost[], size: number, population: string): string | undefined {
  if (!isMany(disrupted.length, size)) return undefined;
  const actions = VERBS.flatMap(([impact, verb]) => {
    const names = disrupted.flatMap((host) => (host.impact === impact ? host.certname : []));
    return names.length > 0 ? `${verb} ${counted(names.length, 'host')} (${someOf(names)})` : [];
  });
  const share = Math.round((disrupted.length / size) * 100);
  return `this would ${actions.join(', ')}: ${disrupted.length} of the ${size} hosts (${share}%) ${population}`;
}

/** Why a write needs the brake released. It holds for each stack, for the admitted hosts, and for all hosts together. */
export function brakeReason(disrupted: DisruptedHost[], { byStack, admitted }: HostCounts): string | undefined {
  const reasons = Array.from(
    groupBy(disrupted, ({ stack }) => stack),
    ([stack, hosts]) => {
      if (stack === undefined) return reasonAmong(hosts, admitted, 'admitted in the last day');
      return reasonAmong(hosts, byStack.get(stack) ?? 0, stack === null ? 'in no stack' : `in stack ${quote(stack)}`);
    },
  );
  const total = [...byStack.values()].reduce((sum, size) => sum + size, admitted);
  return (reasons.length > 1 && reasonAmong(disrupted, total, 'in encapi')) || reasons.find(Boolean);
}

/** Joins the reasons that are set into one text. */
export function allReasons(...reasons: (string | false | undefined)[]): string | undefined {
  return reasons.filter(Boolean).join('. Also, ') || undefined;
}

export function enforceBrake(reason: string | undefined, released: boolean): void {
  if (reason && !released) throw new EncapiError('mass_change', `${reason}. ${MASS_CHANGE_ADVICE}`);
}
