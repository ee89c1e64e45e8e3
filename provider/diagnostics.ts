import { ApiError } from '../client/api-error.ts';
import { EncapiError } from '../core/errors/encapi-error.ts';
import { messageOf } from '../core/errors/message.ts';
import { formatProblem, type Problem } from '../core/errors/problem.ts';
import { holdsUserValues } from '../core/model/field-changes.ts';
import { LATE } from '../core/model/tagged.ts';
import type { Resource } from './schema.ts';

// Errors and warnings as tofu shows them, each at the argument that it is about.

export interface Diagnostic {
  severity: number;
  summary: string;
  detail: string;
  attribute?: { steps: { name: string }[] };
}

const ERROR = 1;
const WARNING = 2;
const LISTED_PROBLEMS = 20;
/** With a colon and no space after it, it is a name in JSON. */
const QUOTED = /"(?:[^"\\]|\\.)*"(:(?! ))?/g;

const SUMMARIES: Record<string, string> = {
  invalid: 'Invalid value for encapi',
  mass_change: "encapi's brake refuses this",
  stale_plan: 'The plan is out of date',
  unauthorized: 'encapi needs a token',
  forbidden: 'The token may not do this',
};

/** tofu shows only the first of several warnings that have the same summary. */
export function warning(summary: string, detail: string): Diagnostic {
  return { severity: WARNING, summary, detail };
}

/** A path starts with the section and the name of the record. A message may quote a value, which may be sensitive. */
function located(severity: number, summary: string, { path, message }: Problem, resource?: Resource): Diagnostic {
  const isOfValue =
    (holdsUserValues(String(path[2])) || path[2] === 'match') && path.length > 3 && !message.startsWith('unknown ');
  const shown = {
    path,
    message: isOfValue ? message.replace(QUOTED, (text, colon) => (colon ? text : '(value not shown)')) : message,
  };
  const isOfStack = resource?.kind === 'stack';
  const field = isOfStack || path.length < 3 ? path[0] : path[2];
  const name = [field, path.length === 2 ? 'certname' : '', path.length > 0 && path.length < 3 ? 'name' : ''].find(
    (each) => each && resource?.attributes[each],
  );
  const detail = formatProblem(isOfStack || path.length < 3 ? shown : { ...shown, path: path.slice(2) });
  return {
    severity,
    summary,
    detail: detail.replaceAll(JSON.stringify(LATE), '?'),
    ...(name && { attribute: { steps: [{ name: String(name) }] } }),
  };
}

export function warningsAbout(problems: Problem[], resource: Resource): Diagnostic[] {
  return problems
    .slice(0, LISTED_PROBLEMS)
    .map((problem) => located(WARNING, 'encapi accepts this, but it may be a slip', problem, resource));
}

export function errorsOf(error: unknown, resource?: Resource): Diagnostic[] {
  if (!(error instanceof ApiError || error instanceof EncapiError)) {
    return [{ severity: ERROR, summary: 'The encapi provider cannot go on', detail: messageOf(error) }];
  }
  const isOutage = error instanceof ApiError && error.status >= 500;
  const summary = isOutage ? 'encapi has failed' : (SUMMARIES[error.code] ?? 'encapi refuses this');
  const advice = error.code === 'unauthorized' ? '; set ENCAPI_WRITE_TOKEN in the environment of tofu' : '';
  const text = isOutage ? error.message : error.message.replace(/^HTTP \d+: /, '');
  const message = text.replace(/pass --[a-z-]+,? or /, '') + advice;
  const problems = error.details.length > 0 ? error.details.slice(0, LISTED_PROBLEMS) : [{ path: [], message }];
  return problems.map((problem) => located(ERROR, summary, problem, resource));
}
