import { quote } from '../text/display.ts';
import type { WarningKind } from './warnings.ts';

export type Path = (string | number)[];

/** An error or a warning about the value at `path`. */
export interface Problem {
  path: Path;
  message: string;
}

export interface Warning extends Problem {
  kind: WarningKind;
}

/** Errors refuse the input; warnings let it pass. */
export class Problems {
  readonly errors: Problem[] = [];
  readonly warnings: Warning[] = [];
  errorCount = 0;
  private readonly keptErrors: number;

  /** Errors past `keptErrors` are only counted. */
  constructor(keptErrors = Number.POSITIVE_INFINITY) {
    this.keptErrors = keptErrors;
  }

  /** The number of errors and warnings. */
  get count(): number {
    return this.errorCount + this.warnings.length;
  }

  error(path: Path, message: string | undefined): void {
    if (message && ++this.errorCount <= this.keptErrors) this.errors.push({ path, message });
  }

  warn(kind: WarningKind, path: Path, message: string | undefined): void {
    if (message) this.warnings.push({ path, message, kind });
  }
}

export function formatPath(path: Path): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    return /^[\w:-]{1,80}$/.test(step) ? `.${step}` : `[${quote(step)}]`;
  });
  return steps.join('').replace(/^\./, '');
}

export function formatProblem({ path, message }: Problem): string {
  return path.length > 0 ? `${formatPath(path)}: ${message}` : message;
}

/** Returns the message of a refusal, and under it each problem that the message does not already give. */
export function refusalText({ message, details }: { message: string; details: Problem[] }): string {
  const problems = details.map(formatProblem);
  const repeats = problems.length === 1 && problems.every((problem) => message.endsWith(problem));
  return [message, ...(repeats ? [] : problems)].join('\n  ');
}
