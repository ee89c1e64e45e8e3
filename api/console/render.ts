import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { Eta } from 'eta';
import type { FastifyReply } from 'fastify';
import { formatProblem } from '../../core/errors/problem.ts';
import { fieldLabel, showValue } from '../../core/plan/plan-text.ts';
import { shorten } from '../../core/text/display.ts';
import { pathStep } from '../../core/text/urls.ts';
import { seesHistory } from '../access/permissions.ts';

// Renders the templates in templates/.

export function consoleFile(path: string): string {
  return createRequire(import.meta.url).resolve(`#console/${path}`);
}

const eta = new Eta({ views: dirname(consoleFile('templates/layout.eta')), cache: true, autoEscape: true });

const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;
const relative = new Intl.RelativeTimeFormat('en');

function fromNow(timestamp: string): string {
  const distance = Date.parse(timestamp) - Date.now();
  const [unit, size] = UNITS.find(([, length]) => Math.abs(distance) >= length) ?? [];
  if (unit && size && Number.isFinite(distance)) return relative.format(Math.round(distance / size), unit);
  return distance > 0 ? 'in a moment' : 'just now';
}

function withQuery(path: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([key, value]) =>
    value ? [[key, String(value)] as [string, string]] : [],
  );
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

/** What every template can call. */
const helpers = {
  fromNow,
  showValue,
  shorten,
  fieldLabel,
  formatProblem,
  withQuery,
  number: (count: number): string => count.toLocaleString('en'),
  utc: (timestamp: string): string => `${timestamp.slice(0, 19).replace('T', ' ')} UTC`,
  nodeUrl: (certname: string): string => `/ui/nodes/${pathStep(certname)}`,
  groupUrl: (name: string): string => `/ui/groups/${pathStep(name)}`,
  roleUrl: (name: string): string => `/ui/roles/${pathStep(name)}`,
};

export function render(
  reply: FastifyReply,
  template: string,
  data: { title: string } & Record<string, unknown>,
): FastifyReply {
  const { caller, url } = reply.request;
  const viewer = { name: caller?.actor, seesHistory: seesHistory(caller) };
  return reply
    .type('text/html; charset=utf-8')
    .header('cache-control', 'no-store')
    .send(eta.render(template, { ...helpers, viewer, url, ...data }));
}
