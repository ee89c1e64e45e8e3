import { Ajv, type ErrorObject } from 'ajv';
import type { Path, Problem } from '../errors/problem.ts';
import { quote } from '../text/display.ts';
import { didYouMean } from './suggestions.ts';

// Nothing is coerced, defaulted or dropped. Numbers that are not finite are left to records.ts, which can say why.
// Ajv's optimizer would double the time to compile a schema, for which the first request and every command wait.
const OPTIONS = { verbose: true, strict: false, validateSchema: false, meta: false, code: { optimize: false } };
const VALIDATORS = { all: new Ajv({ ...OPTIONS, allErrors: true }), first: new Ajv(OPTIONS) };

const TYPE_WORDS: Record<string, string> = {
  object: 'a map',
  array: 'a list',
  string: 'text',
  integer: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
};

function pathOf(pointer: string, root: unknown): Path {
  let parent = root;
  return pointer
    .split('/')
    .slice(1)
    .map((step) => {
      const key = step.replaceAll('~1', '/').replaceAll('~0', '~');
      const inList = Array.isArray(parent);
      parent = (parent as Record<string, unknown>)[key];
      return inList ? Number(key) : key;
    });
}

function typeMessage({ params, data }: ErrorObject): string {
  const wanted: string[] = [params.type].flat();
  const needsQuotes = wanted.includes('string') && (typeof data === 'number' || typeof data === 'boolean');
  const words = wanted.flatMap((type) => TYPE_WORDS[type] ?? []).join(' or ');
  return `must be ${words}${needsQuotes ? `; write it as ${quote(String(data))}` : ''}`;
}

function toProblem(error: ErrorObject, root: unknown): Problem {
  const path = pathOf(error.instancePath, root);
  if (error.keyword === 'type') return { path, message: typeMessage(error) };
  if (error.keyword === 'required') return { path: [...path, error.params.missingProperty], message: 'is required' };
  if (error.keyword !== 'additionalProperties') return { path, message: error.message ?? 'is not valid' };
  const field: string = error.params.additionalProperty;
  const known = Object.keys(error.parentSchema?.properties ?? {});
  const hint = didYouMean(field, known) || `; the fields are ${known.join(', ')}`;
  return { path: [...path, field], message: `unknown field${hint}` };
}

/** The ways in which `value` departs from `schema`: all of them, or the first. Ajv compiles each schema once. */
export function shapeProblems(schema: object, value: unknown, which: 'all' | 'first' = 'all'): Problem[] {
  const validate = VALIDATORS[which].compile(schema);
  return validate(value) ? [] : (validate.errors ?? []).map((error) => toProblem(error, value));
}
