import { formatProblem, Problems } from '../core/errors/problem.ts';
import { NO_ROLE } from '../core/model/class-order.ts';
import { decodeValues, exactText } from '../core/model/exact.ts';
import { shownValues, storedValues } from '../core/model/node-fields.ts';
import type { DesiredNode, DesiredRole, DesiredSet } from '../core/schemas/stacks.ts';
import { quote } from '../core/text/display.ts';
import { matchesWildcard } from '../core/text/wildcard.ts';
import { checkNode } from '../core/validate/records.ts';
import { parameterProblem } from '../core/validate/values.ts';
import { sameValue } from '../core/values/compare.ts';
import { compareText, isEmpty, type JsonObject, own, sortKeys } from '../core/values/json.ts';
import { type Params, plainOf } from '../core/values/value.ts';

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
  const params = Object.entries(node.params ?? {}).filter(([name, value]) => {
    if (isDropped(name, dropParams)) return false;
    const problem = parameterProblem(name, value);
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
function sharedParameters(nodes: DesiredNode[]): Params {
  const [first = {}, ...others] = nodes.map((node) => decodeValues(node).params);
  if (others.length === 0) return {};
  return Object.fromEntries(
    Object.entries(first).filter(([name, value]) => others.every((params) => sameValue(own(params, name), value))),
  );
}

function toRole(name: string, default_params: Params): DesiredRole {
  if (isEmpty(default_params)) return { name };
  const exact = exactText({ default_params }, false) ?? undefined;
  return { name, default_params: sortKeys(plainOf(default_params) as JsonObject), exact };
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
  members.delete(NO_ROLE);
  for (const node of sorted) members.get(node.role)?.push(node);
  const defaults = new Map([...members].map(([role, its]) => [role, shareDefaults ? sharedParameters(its) : {}]));
  const desired: DesiredSet = {
    environments: [...new Set(sorted.map(({ environment }) => environment))].sort().map((name) => ({ name })),
    roles: [...defaults.keys()].sort().map((name) => toRole(name, defaults.get(name) ?? {})),
    nodes: sorted.map((node) => {
      const ownParams = Object.entries(node.params ?? {}).filter(
        ([name]) => !Object.hasOwn(defaults.get(node.role) ?? {}, name),
      );
      const values = storedValues({ ...node, params: Object.fromEntries(ownParams) }, node.role, node.environment);
      return { ...node, ...shownValues(values) };
    }),
  };
  return { desired, notes: notes.sort((a, b) => compareText(a.host, b.host)) };
}
