import type { Path, Problem } from '../errors/problem.ts';
import type { DeclaredSet } from '../model/declarations.ts';
import { TESTING } from '../model/placement.ts';
import { DEFINITION_KINDS, type DefinitionKind, KINDS } from '../model/records.ts';
import { quote } from '../text/display.ts';
import { isOneLetterOff } from './suggestions.ts';

// An apply creates each role and environment that its nodes use. A misspelt one would fail the host's Puppet run.

const ALWAYS_KNOWN: Record<DefinitionKind, string[]> = { role: [], environment: ['production', TESTING] };
/** Comparing every pair of more new names would take too long. A slip is among those that are used least. */
const MOST_COMPARED_NAMES = 1000;

interface Use {
  name: string;
  /** The first place that has the name. */
  path: Path;
  count: number;
  /** Whether only verbatim nodes use it. Puppet gets their names today, in whatever letter case. */
  isVerbatim: boolean;
}

/** The known name that a new one is probably a slip for. */
export function nearKnownName(
  kind: DefinitionKind,
  name: string,
  known: string[],
  ignoresCase = false,
): string | undefined {
  const all = [...known, ...ALWAYS_KNOWN[kind]];
  if (all.includes(name)) return undefined;
  const lower = name.toLowerCase();
  return all.find((other) =>
    other.toLowerCase() === lower ? !ignoresCase : isOneLetterOff(lower, other.toLowerCase()),
  );
}

export function slipMessage(kind: DefinitionKind, name: string, near: string, remedy: string): string {
  return `${quote(name)} would be a new ${kind}; did you mean ${quote(near)}? If both are meant, ${remedy}`;
}

/** The most used first. */
function usesOf({ nodes, groups = [] }: DeclaredSet, kind: DefinitionKind): Use[] {
  const uses = new Map<string, Use>();
  const note = (name: string | null | undefined, path: Path, isVerbatim = false): void => {
    if (!name) return;
    const use = uses.get(name) ?? { name, path, count: 0, isVerbatim };
    use.count++;
    use.isVerbatim &&= isVerbatim;
    uses.set(name, use);
  };
  for (const node of nodes) note(node[kind], ['nodes', node.certname, kind], node.verbatim);
  for (const { name, admit } of groups) note(admit?.[kind], ['groups', name, 'admit', kind]);
  return [...uses.values()].sort((a, b) => b.count - a.count);
}

/** The new names of a kind that are close to a stored one, or to one that the set uses more. A listed name is meant. */
export function nearNamesOf(
  declared: DeclaredSet,
  kind: DefinitionKind,
  stored: string[],
  remedy = `list the stack's ${KINDS[kind].section} under \`${KINDS[kind].section}\``,
): Problem[] {
  const { section } = KINDS[kind];
  if (declared[section]) return [];
  const isStored = new Set(stored);
  const fresh = usesOf(declared, kind).filter(({ name }) => !isStored.has(name));
  const known = [...stored, ...fresh.slice(0, -MOST_COMPARED_NAMES).map(({ name }) => name)];
  return fresh.slice(-MOST_COMPARED_NAMES).flatMap(({ name, path, isVerbatim }) => {
    const near = nearKnownName(kind, name, known, isVerbatim);
    if (near === undefined) known.push(name);
    return near === undefined ? [] : { path, message: slipMessage(kind, name, near, remedy) };
  });
}

/** `meant` has new names that are declared elsewhere. */
export function nearNames(
  declared: DeclaredSet,
  stored: Record<DefinitionKind, Map<string, unknown>>,
  meant?: Record<DefinitionKind, string[]>,
): Problem[] {
  return DEFINITION_KINDS.flatMap((kind) =>
    nearNamesOf(declared, kind, [...stored[kind].keys(), ...(meant?.[kind] ?? [])]),
  );
}
