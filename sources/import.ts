import { messageOf } from '../core/errors/message.ts';
import { counted, printable } from '../core/text/display.ts';
import { matchesWildcard } from '../core/text/wildcard.ts';
import type { ImportedNodes, Note } from '../inventory/from-import.ts';
import { forEachHost } from '../io/for-each-host.ts';
import { SOURCE_CONCURRENCY } from './registry.ts';
import type { OldClassifier } from './source.ts';

// Turns the answers of a source that is a classifier into nodes.

export interface ClassifyOptions {
  /** Patterns for the class that becomes the role, the preferred one first. Without any, it is the first class. */
  rolePattern?: string[];
  keepAsRead?: boolean;
  concurrency?: number;
  /** These may be services that have a certificate, so they are left out if the classifier fails for them. */
  onlyCertified?: Set<string>;
  onProgress: (done: number, total: number) => void;
}

function chooseRole(classes: string[], patterns: string[]): { role: string | null; note?: Note } {
  const fitting = patterns.map((pattern) => classes.filter((name) => matchesWildcard(pattern, name)));
  const [role = null, ...others] = fitting.find(({ length }) => length > 0) ?? [];
  if (classes.length === 0) return { role, note: { cause: 'it has no class; imported as a node without a role' } };
  const detail = classes.join(', ');
  if (role === null)
    return { role, note: { cause: 'no class fits --role-pattern; imported as a node without a role', detail } };
  if (others.length === 0) return { role };
  const cause = `it has several classes that could be its role; the first becomes it, unless --role-pattern chooses`;
  return { role, note: { cause, detail: [role, ...others].join(', ') } };
}

/** Rejects if any host cannot be read, because an inventory with gaps would look complete. */
export async function classifyHosts(
  classifier: OldClassifier,
  hosts: string[],
  { rolePattern = ['*'], keepAsRead, concurrency = SOURCE_CONCURRENCY, onlyCertified, onProgress }: ClassifyOptions,
): Promise<ImportedNodes> {
  const imported: ImportedNodes = { nodes: [], notes: [] };
  const failures: string[] = [];
  const untried = await forEachHost([...new Set(hosts)], { concurrency, failures, onProgress }, async (host) => {
    const say = (note: Note): void => void imported.notes.push({ ...note, host });
    const roleOf = (classes: string[]): string | null => {
      const { role, note } = chooseRole(classes, rolePattern);
      if (note) say(note);
      return role;
    };
    try {
      const { node, notes } = await classifier.declare(host, { roleOf, keepAsRead });
      imported.nodes.push(node);
      for (const note of notes) say(note);
    } catch (error) {
      if (onlyCertified?.has(host))
        say({ cause: 'left out: only the CA lists it, and it has no answer', detail: printable(messageOf(error)) });
      else failures.push(printable(`${host}: ${messageOf(error)}`));
    }
  });
  if (failures.length === 0) return imported;
  const rest = untried.length > 0 ? `, and ${untried.length} more were not tried` : '';
  const heading = `nothing is imported: ${counted(failures.length, 'host')} could not be read${rest}`;
  throw new Error([heading, ...failures.sort(), 'To go on without a host, give --exclude HOST.'].join('\n'));
}
