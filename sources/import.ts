import { toDeclaration } from '../core/classify/enc-answer.ts';
import { messageOf } from '../core/errors/message.ts';
import type { DesiredNode } from '../core/schemas/stacks.ts';
import { counted, printable } from '../core/text/display.ts';
import { isEmpty } from '../core/values/json.ts';
import { type ImportedNodes, isDropped } from '../inventory/from-import.ts';
import { forEachHost } from '../io/for-each-host.ts';
import { SOURCE_CONCURRENCY } from './registry.ts';
import type { HostList, Source, SourceAnswer } from './source.ts';

// Turns the answers of a source that is a classifier into nodes.

export interface ClassifyOptions {
  dropParams: string[];
  concurrency?: number;
  onProgress: (done: number, total: number) => void;
}

function notesOn(answer: SourceAnswer, node: DesiredNode | undefined, dropParams: string[]): string[] {
  const { classes, notes = [] } = answer;
  if (!node) return [notes.find(({ path }) => path.length === 0)?.message ?? 'left out: it has no class'];
  const parameterized = classes.filter(([, params]) => !isEmpty(params)).map(([name]) => name);
  return [
    classes.length > 1 && `it has ${classes.length} classes; the first, ${node.role}, becomes its role`,
    parameterized.length > 0 &&
      `the list form drops the class parameters of ${parameterized.join(', ')}; they are kept, and verbatim: true or ENCAPI_CLASS_PARAMS=true delivers them`,
    ...notes
      .filter(({ path: [section, name] }) => section !== 'parameters' || !isDropped(String(name), dropParams))
      .map(({ message }) => message),
  ].filter((message) => message !== false);
}

/** Rejects if any host cannot be read, because an inventory with gaps would look complete. */
export async function classifyHosts(
  classify: NonNullable<Source['classify']>,
  { certnames, hostNotes = [] }: HostList,
  { dropParams, concurrency = SOURCE_CONCURRENCY, onProgress }: ClassifyOptions,
): Promise<ImportedNodes> {
  const imported: ImportedNodes = { nodes: [], notes: [...hostNotes] };
  const failures: string[] = [];
  const untried = await forEachHost([...new Set(certnames)], { concurrency, failures, onProgress }, async (host) => {
    try {
      const answer = await classify(host, 'import');
      const node = answer.classes.length > 0 ? toDeclaration(host, answer, false) : undefined;
      if (node) imported.nodes.push(node);
      for (const message of notesOn(answer, node, dropParams)) imported.notes.push({ host, message });
    } catch (error) {
      failures.push(printable(`${host}: ${messageOf(error)}`));
    }
  });
  if (failures.length === 0) return imported;
  const rest = untried > 0 ? `, and ${untried} more were not tried` : '';
  const heading = `nothing is imported: ${counted(failures.length, 'host')} could not be read${rest}`;
  throw new Error([heading, ...failures.sort()].join('\n'));
}
