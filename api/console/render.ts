import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { Eta } from 'eta';
import type { FastifyReply } from 'fastify';
import { formatProblem } from '../../core/errors/problem.ts';
import { coverageLines, GROUP_TITLES } from '../../core/gate/formats.ts';
import { fieldLabel, showValue } from '../../core/plan/plan-text.ts';
import { shorten } from '../../core/text/display.ts';
import { withQuery } from '../../core/text/urls.ts';
import { withSecretsMasked } from '../../core/values/text-secrets.ts';
import { readsAll } from '../access/permissions.ts';
import { counted, fromNow, MANY, number, utc } from './format.ts';
import { urlOf, WITHOUT_ROLE } from './links.ts';

export function consoleFile(path: string): string {
  return createRequire(import.meta.url).resolve(`#console/${path}`);
}

const eta = new Eta({ views: dirname(consoleFile('templates/layout.eta')), cache: true, autoEscape: true });

/** Every template can use these. */
const helpers = {
  coverageLines,
  fieldLabel,
  formatProblem,
  fromNow,
  number,
  MANY,
  shorten,
  showValue,
  urlOf,
  utc,
  withQuery,
  counted,
  GROUP_TITLES,
  WITHOUT_ROLE,
};

export function render(
  reply: FastifyReply,
  template: string,
  data: { title: string } & Record<string, unknown>,
): FastifyReply {
  const { caller, url, query } = reply.request;
  const viewer = { name: caller?.actor, readsAll: readsAll(caller) };
  const remark = (text: string | null): string => (viewer.readsAll ? (text ?? '') : withSecretsMasked(text ?? ''));
  return reply
    .type('text/html; charset=utf-8')
    .header('cache-control', 'no-store')
    .send(eta.render(template, { ...helpers, viewer, remark, url, path: url.replace(/\?.*/s, ''), query, ...data }));
}
