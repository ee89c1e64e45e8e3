import { LIMITS } from './limits.ts';

export type Path = (string | number)[];

/** One thing wrong with, or worth saying about, the value at `path`. */
export interface Fault {
  path: Path;
  message: string;
}

/** Errors refuse the input; warnings let it pass. */
export class Findings {
  readonly errors: Fault[] = [];
  readonly warnings: Fault[] = [];
  errorCount = 0;
  private readonly keptErrors: number;

  /** Errors past `keptErrors` are only counted. */
  constructor(keptErrors = Number.POSITIVE_INFINITY) {
    this.keptErrors = keptErrors;
  }

  error(path: Path, message: string | undefined): void {
    if (message && ++this.errorCount <= this.keptErrors) this.errors.push({ path, message });
  }

  warn(path: Path, message: string | undefined): void {
    if (message) this.warnings.push({ path, message });
  }
}

export type ErrorCode =
  | 'bad_request'
  | 'unauthorized'
  | 'forbidden'
  | 'not_found'
  | 'no_such_route'
  | 'conflict'
  | 'in_use'
  | 'owned_by_other_stack'
  | 'stale_plan'
  | 'mass_change'
  | 'too_large'
  | 'invalid'
  | 'unknown_reference'
  | 'rate_limited'
  | 'internal'
  | 'resolver_failed'
  | 'writes_disabled'
  | 'unavailable';

/** A failure whose message is meant for the user. */
export class EncapiError extends Error {
  readonly code: ErrorCode;
  readonly details: Fault[];

  constructor(code: ErrorCode, message: string, details: Fault[] = [], options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.details = details.slice(0, LIMITS.listedFaults);
  }
}

export function notFound(details: Fault[] = []): EncapiError {
  return new EncapiError('not_found', 'not found', details);
}

/** Text from outside, made safe for one line of a terminal or a log. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029]/gu, escapeCodeUnit);
}

/** For a header, or for Terraform, which would normalise Unicode. */
export function asciiOnly(text: string): string {
  return text.replace(/[^ -~]/g, escapeCodeUnit);
}

export function escapeCodeUnit(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

export function shorten(text: string, length = 80): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}...` : text;
}

export function quote(text: string): string {
  return printable(JSON.stringify(shorten(text)));
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

export function formatPath(path: Path): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    return /^[\w:-]{1,80}$/.test(step) ? `.${step}` : `[${quote(step)}]`;
  });
  return steps.join('').replace(/^\./, '');
}

export function formatFault({ path, message }: Fault): string {
  return path.length > 0 ? `${formatPath(path)}: ${message}` : message;
}

/** Go clients print only the `error` text, so it has to carry the first fault itself. */
export function refusal(code: ErrorCode, faults: Fault[], count = faults.length): EncapiError {
  const [first] = faults;
  const more = count > 1 ? ` (and ${count - 1} more)` : '';
  return new EncapiError(code, `${first ? formatFault(first) : code}${more}`, faults);
}

/** The message of anything thrown. Node leaves it empty when every address of a host refuses. */
export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  if (error instanceof TypeError && error.cause) return messageOf(error.cause);
  return error instanceof Error ? error.message : String(error);
}
