import { quote } from '../text/display.ts';
import { extensionProblem } from './extensions.ts';

// A rule reads a fact or trusted data by a dotted path, as Puppet's `get` does. Its field is the source, a dot and the path.

export const FACT_SOURCES = ['facts', 'trusted'] as const;
export type FactSource = (typeof FACT_SOURCES)[number];

/** A key of a hash, or an index into a list. */
export type Step = string | number;

const STEP = /\s*(?:"([^"]+)"|'([^']+)')\s*|([^'".]+)/g;
const INDEX = /^[+-]?\d+$/;

/** The trusted data that follows from the certname, so that it is known for every host and never sent. */
export const FROM_CERTNAME: Record<string, (certname: string) => string | null> = {
  'trusted.certname': (certname) => certname,
  'trusted.hostname': (certname) => certname.replace(/\..*/s, ''),
  'trusted.domain': (certname) => certname.replace(/^[^.]*\.?/, '') || null,
};

/** Stands for a stored condition that is not valid. No compiler is asked for it, so it is never known. */
export const INVALID_FIELD = 'facts.';

export function isFactSource(name: string): name is FactSource {
  return name === 'facts' || name === 'trusted';
}

export function isFactField(field: string): boolean {
  return field.startsWith('facts.') || field.startsWith('trusted.');
}

/** Whether a compiler has to send its value. */
export function isSentField(field: string): boolean {
  return isFactField(field) && !Object.hasOwn(FROM_CERTNAME, field);
}

/** Whether an agent can give it any value. */
export function isForgeable(field: string): boolean {
  return field.startsWith('facts.');
}

export function partsOfField(field: string): { source: FactSource; path: string } {
  const dot = field.indexOf('.');
  return { source: field.slice(0, dot) as FactSource, path: field.slice(dot + 1) };
}

/** Undefined if the path is malformed. */
export function stepsOf(path: string): Step[] | undefined {
  if (!/^x(?:\.x)*$/.test(path.replace(STEP, 'x'))) return undefined;
  const steps = Array.from(path.matchAll(STEP), ([, double, single, bare = '']): Step => {
    const word = bare.trim();
    return double ?? single ?? (INDEX.test(word) ? Number(word) : word);
  });
  return steps.some((step) => step === '' || (typeof step === 'number' && !Number.isSafeInteger(step)))
    ? undefined
    : steps;
}

function written(step: Step): string {
  if (typeof step === 'number' || !(INDEX.test(step) || /['".]|^\s|\s$/.test(step))) return String(step);
  return step.includes('"') ? `'${step}'` : `"${step}"`;
}

/** All spellings of a path have one field. */
export function fieldOf(source: FactSource, steps: Step[]): string {
  return [source, ...steps.map(written)].join('.');
}

function trustedProblem([first, ...rest]: Step[]): string | undefined {
  if (first === 'extensions') return extensionProblem(rest);
  if (first === 'external' ? rest.length > 0 : rest.length === 0 && Object.hasOwn(FROM_CERTNAME, `trusted.${first}`))
    return undefined;
  return 'is no trusted data that a rule can read; write certname, hostname, domain, extensions.NAME or external.PATH';
}

function factProblem([first, ...rest]: Step[]): string | undefined {
  const inner = quote(rest.map(written).join('.'));
  if (first === 'trusted')
    return `an agent can send any fact named trusted, so none is believed; write ${inner} under trusted instead`;
  if (first === 'facts' && rest.length > 0) return `write the path without facts, as ${inner}`;
  return typeof first === 'number' ? 'starts with an index; start with the name of a fact' : undefined;
}

/** Why a path cannot read what its writer meant, and what to write. */
export function factPathProblem(source: FactSource, path: string): string | undefined {
  const steps = stepsOf(path);
  if (!steps || /^\s*(?:\$|::|%\{)|^[^'"]*[[\]]/.test(path))
    return 'is not a dotted path; write it like os.release.major or disks.0, with quotes around a key that has a dot';
  return source === 'facts' ? factProblem(steps) : trustedProblem(steps);
}
