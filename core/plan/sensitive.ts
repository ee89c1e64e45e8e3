import type { Problem } from '../errors/problem.ts';
import { INCLUDED } from '../model/field-changes.ts';
import type { Change } from '../schemas/stacks.ts';

// Keeps values that are sensitive in tofu out of what tofu prints. It goes by the name of a field, such as
// `params.db_password`, on every node alike, so that the value which a sensitive one replaces is hidden too.

const HIDDEN = '(sensitive value)';

export const SERVED_IN_CLEAR = 'encapi serves them to whoever can look the node up, and keeps them in its history';

/** The fields that hold the name of a record. */
export const NAME_FIELDS = ['certname', 'name', 'role', 'environment'];

/** A role's default reaches a node as a parameter, and the index of a class in a list says nothing of its name. */
function normalized(field: string): string {
  return field
    .replace(/^(?:own|unsent) /, '')
    .replace(/^default_params/, 'params')
    .replace(/^classes\.\d+$/, 'classes');
}

export class SensitiveFields {
  private readonly fields: string[];
  private readonly names: Set<string>;

  /** `names` are sensitive certnames, roles and environments, which may stand anywhere in a text. */
  constructor(fields: string[], names: string[] = []) {
    this.fields = fields.map(normalized);
    this.names = new Set(names);
  }

  has(field: string): boolean {
    const name = normalized(field);
    return this.fields.some((hidden) => name === hidden || name.startsWith(`${hidden}.`));
  }

  inChange(change: Change): Change {
    const fields = change.fields.map((field) =>
      this.has(field.field) && (field.after ?? field.before) !== INCLUDED
        ? { ...field, exact_before: HIDDEN, exact_after: HIDDEN }
        : field,
    );
    return { ...change, fields };
  }

  /** The path may lead into the value, and the message may quote it. */
  inProblem<Item extends Problem>(problem: Item): Item {
    const { path, message } = problem;
    if (!this.has(path.slice(2).join('.'))) return problem;
    const depth = path[2] === 'classes' ? 5 : 4;
    return { ...problem, path: path.slice(0, depth), message: message.replace(/"(?:[^"\\]|\\.)*"/g, HIDDEN) };
  }

  inText(text: string): string {
    if (this.names.size === 0) return text;
    const words = /[^\s"[\]();]*[^\s"[\]();:,.]/g;
    // In a path, a name follows its section after a dot.
    return text.replace(words, (word) => {
      const holdsName = this.names.has(word) || word.split('.').some((step) => this.names.has(step));
      return holdsName ? HIDDEN : word;
    });
  }
}
