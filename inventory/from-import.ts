import { formatProblem, Problems } from '../core/errors/problem.ts';
import { shownValues } from '../core/model/node-fields.ts';
import type { DesiredNode, DesiredSet } from '../core/schemas/stacks.ts';
import { quote } from '../core/text/display.ts';
import { matchesWildcard } from '../core/text/wildcard.ts';
import { checkNode, parameterNameProblem } from '../core/validate/records.ts';
import { sameValue } from '../core/values/compare.ts';
import { compareText, isEmpty, type JsonObject, own, sortKeys } from '../core/values/json.ts';

/** What a reviewer of an import should know about one host. */
export interface HostNote {
  host: string;
  message: string;
}

/** What an import source yields. Certnames are as the source spells them. */
export interface ImportedNodes {
  nodes: DesiredNode[];
  notes: HostNote[];
}

export interface ImportOptions {
  /** Patterns of top-level parameters to leave out. */
  dropParams: string[];
  /** Whether parameters that all of a role's nodes share become role defaults. */
  shareDefaults: boolean;
}

export function isDropped(name: string, dropParams: string[]): boolean {
  return dropParams.some((pattern) => matchesWildcard(pattern, name));
}

/** The node as it can be stored, or nothing. A missing host fails its run, which is safer than a partly right answer. */
function cleaned(node: DesiredNode, dropParams: string[], say: (message: string) => void): DesiredNode | undefined {
  const certname = node.certname.toLowerCase();
  if (certname !== node.certname) say(`has upper case, which Puppet refuses in a certname; imported as ${certname}`);
  if (/[A-Z]/.test(node.environment))
    say(`its environment ${quote(node.environment)} has upper case, which counts to Puppet`);
  const params = Object.entries(node.params ?? {}).filter(([name]) => {
    if (isDropped(name, dropParams)) return false;
    const problem = parameterNameProblem(name);
    if (problem) say(`the reserved parameter ${quote(name)} is left out: ${problem}`);
    return !problem;
  });
  const result = { ...node, certname, params: Object.fromEntries(params) };
  const problems = new Problems();
  checkNode(result, [], problems);
  for (const problem of problems.errors) say(`left out: ${formatProblem(problem)}`);
  return problems.errors.length === 0 ? result : undefined;
}

/** The parameters that all the nodes have alike. None for a single node, whose values may be its own. */
function sharedParameters([first, ...others]: DesiredNode[]): JsonObject {
  if (others.length === 0) return {};
  const entries = Object.entries(first?.params ?? {});
  return Object.fromEntries(
    entries.filter(([name, value]) => others.every(({ params }) => sameValue(own(params ?? {}, name), value))),
  );
}

function unlessEmpty<Values extends JsonObject>(values: Values | null | undefined): Values | undefined {
  return values && !isEmpty(values) ? sortKeys(values) : undefined;
}

/** An inventory that will validate, sorted throughout, so that a second import diffs cleanly. */
export function toInventory(
  imported: ImportedNodes,
  { dropParams, shareDefaults }: ImportOptions,
): { desired: DesiredSet; notes: HostNote[] } {
  const notes = [...imported.notes];
  const nodes = new Map<string, DesiredNode>();
  // Lower case sorts last. It goes first, because that is the spelling that Puppet asks for.
  for (const raw of imported.nodes.toSorted((a, b) => compareText(b.certname, a.certname))) {
    const say = (message: string): void => void notes.push({ host: raw.certname, message });
    const node = nodes.has(raw.certname.toLowerCase())
      ? say('left out: another host has the same certname')
      : cleaned(raw, dropParams, say);
    if (node) nodes.set(node.certname, node);
  }
  const sorted = [...nodes.values()].sort((a, b) => compareText(a.certname, b.certname));
  const members = new Map<string, DesiredNode[]>(sorted.map(({ role }) => [role, []]));
  for (const node of sorted) members.get(node.role)?.push(node);
  const defaults = new Map([...members].map(([role, its]) => [role, shareDefaults ? sharedParameters(its) : {}]));
  const desired: DesiredSet = {
    environments: [...new Set(sorted.map(({ environment }) => environment))].sort().map((name) => ({ name })),
    roles: [...defaults.keys()].sort().map((name) => ({ name, default_params: unlessEmpty(defaults.get(name)) })),
    nodes: sorted.map((node) => {
      const ownParams = Object.entries(node.params ?? {}).filter(
        ([name]) => !Object.hasOwn(defaults.get(node.role) ?? {}, name),
      );
      return { ...node, ...shownValues({ ...node, params: Object.fromEntries(ownParams) }) };
    }),
  };
  return { desired, notes: notes.sort((a, b) => compareText(a.host, b.host)) };
}
