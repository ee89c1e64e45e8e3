import { formatPath, formatProblem, type Path, Problems } from '../core/errors/problem.ts';
import { type DeclaredNode, type DeclaredSet, onlyNamed } from '../core/model/declarations.ts';
import { statusOf } from '../core/model/placement.ts';
import type { Cause } from '../core/schemas/gate.ts';
import { printable, quote } from '../core/text/display.ts';
import { matchesWildcard } from '../core/text/wildcard.ts';
import { checkNode } from '../core/validate/records.ts';
import { COMPUTED_PARAMETERS, lostParameterProblem, parameterProblem } from '../core/validate/values.ts';
import { sameValue } from '../core/values/compare.ts';
import { groupBy } from '../core/values/group-by.ts';
import { holdsInherit, INHERIT, withoutInherit } from '../core/values/inherit.ts';
import { compareText, own } from '../core/values/json.ts';
import { inOwnOrder, namedEntries, type Params } from '../core/values/value.ts';
import { NO_OFFER, type Offer, offerGroups } from './grouping/offer.ts';

/** What a reviewer of an import should know. Notes with the same `cause` are shown together. */
export interface Note {
  cause: string;
  detail?: string;
  /** The top-level parameter that it is about. */
  parameter?: string;
}

export interface HostNote extends Note {
  host: string;
}

/** What an import source yields. Certnames are as the source spells them. */
export interface ImportedNodes {
  nodes: DeclaredNode[];
  notes: HostNote[];
}

export interface ImportOptions {
  /** Patterns of top-level parameters to leave out. */
  dropParams: string[];
  /** Whether parameters that all of a role's nodes share become role defaults. */
  shareDefaults: boolean;
  /** Whether parameters that many hosts share go to groups. */
  makeGroups?: boolean;
}

function isDropped(name: string, dropParams: string[]): boolean {
  return dropParams.some((pattern) => matchesWildcard(pattern, name));
}

type Say = (note: Note) => void;

/** Without the values that Cobbler has not resolved. */
function withoutInherited(node: DeclaredNode, say: Say): DeclaredNode {
  const removed: string[] = [];
  const resolved = (params: Params, at: Path): Params =>
    holdsInherit(params)
      ? Object.fromEntries(
          namedEntries(withoutInherit(inOwnOrder(params), (path) => removed.push(formatPath(path)), at)),
        )
      : params;
  const params = resolved(node.params, ['params']);
  const classes = Object.entries(node.classes).map(([name, its]) => [name, resolved(its, ['classes', name])]);
  if (removed.length > 0)
    say({ cause: `it has ${INHERIT}, which Cobbler did not resolve; that is left out`, detail: removed.join(', ') });
  return { ...node, params, classes: Object.fromEntries(classes) };
}

/** The node as it can be stored, or nothing. A missing host fails its run, which is safer than a partly right answer. */
function cleaned(node: DeclaredNode, dropParams: string[], say: Say): DeclaredNode | undefined {
  const certname = node.certname.toLowerCase();
  if (certname !== node.certname)
    say({ cause: 'its name has upper case, which Puppet refuses in a certname', detail: `imported as ${certname}` });
  if (node.environment && /[A-Z]/.test(node.environment))
    say({ cause: `its environment ${quote(node.environment)} has upper case, which counts to Puppet` });
  const params = Object.entries(node.params).filter(([name, value]) => {
    if (isDropped(name, dropParams)) return false;
    const problem = parameterProblem(name, value) ?? lostParameterProblem(name, value, node.verbatim);
    if (problem) say({ cause: `the reserved parameter ${quote(name)} is left out: ${problem}` });
    return !problem;
  });
  const result = withoutInherited({ ...node, certname, params: Object.fromEntries(params) }, say);
  const problems = new Problems();
  checkNode(result, [], problems);
  for (const problem of problems.errors.map(formatProblem)) {
    const inherits = { cause: `left out: it has ${INHERIT}, which Cobbler did not resolve`, detail: problem };
    say(problem.includes(INHERIT) ? inherits : { cause: `left out: ${problem}` });
  }
  return problems.errors.length > 0 ? undefined : result;
}

/** The parameters that all the nodes have alike. None for a single node, whose values may be its own. */
function sharedParameters(nodes: DeclaredNode[], ownOnly: Set<string>): Params {
  const [first = {}, ...others] = nodes.map((node) => node.params);
  if (others.length === 0) return {};
  return Object.fromEntries(
    Object.entries(first).filter(
      // These count only as a node's own.
      ([name, value]) =>
        !COMPUTED_PARAMETERS.has(name) &&
        !ownOnly.has(name) &&
        others.every((params) => sameValue(own(params, name), value)),
    ),
  );
}

function withoutParameters(node: DeclaredNode, isShared: (name: string) => boolean): DeclaredNode {
  return { ...node, params: Object.fromEntries(Object.entries(node.params).filter(([name]) => !isShared(name))) };
}

/** Nodes, sorted by certname, with what they share moved to groups and role defaults. */
function withSharedValues(sorted: DeclaredNode[], shareDefaults: boolean, offer: Offer): DeclaredSet {
  const nodes = sorted.map((node, place) => {
    const taken = offer.taken.get(place);
    return taken ? withoutParameters(node, (name) => taken.has(name)) : node;
  });
  const members = groupBy(nodes, ({ role }) => role);
  members.delete(null);
  // A group goes before the role, so only a node itself can give what a group also does.
  const ownOnly = new Set([...offer.matched, ...offer.groups.flatMap(({ params }) => Object.keys(params))]);
  const defaults = new Map(
    [...members].map(([role, its]) => [role, shareDefaults ? sharedParameters(its, ownOnly) : {}]),
  );
  return {
    environments: [...new Set(nodes.map(({ environment }) => statusOf(environment)))].sort().map(onlyNamed),
    roles: [...defaults.keys()]
      .sort()
      .map((name) => ({ ...onlyNamed(String(name)), default_params: defaults.get(name) ?? {} })),
    ...(offer.groups.length > 0 && { groups: offer.groups }),
    nodes: nodes.map((node) => withoutParameters(node, (name) => Object.hasOwn(defaults.get(node.role) ?? {}, name))),
  };
}

/** An inventory that will validate, sorted throughout, so that a second import diffs cleanly. `withGroups` gives it as `makeGroups` would. */
export function toInventory(
  imported: ImportedNodes,
  { dropParams, shareDefaults, makeGroups }: ImportOptions,
): { declared: DeclaredSet; notes: HostNote[]; withGroups: () => DeclaredSet } {
  const notes: HostNote[] = [];
  const leftOut = new Set<string>();
  const nodes = new Map<string, DeclaredNode>();
  // Lower case sorts last. It goes first, because that is the spelling that Puppet asks for.
  for (const raw of imported.nodes.toSorted((a, b) => compareText(b.certname, a.certname))) {
    const say: Say = (note) => void notes.push({ ...note, host: raw.certname });
    const node = nodes.has(raw.certname.toLowerCase())
      ? say({ cause: 'left out: another host has the same certname' })
      : cleaned(raw, dropParams, say);
    if (node) nodes.set(node.certname, node);
    else leftOut.add(raw.certname);
  }
  // What the source says of a host or parameter that is not imported would only mislead.
  for (const note of imported.notes) {
    if (!leftOut.has(note.host) && !(note.parameter && isDropped(note.parameter, dropParams))) notes.push(note);
  }
  const sorted = [...nodes.values()].sort((a, b) => compareText(a.certname, b.certname));
  const withGroups = (): DeclaredSet => withSharedValues(sorted, shareDefaults, offerGroups(sorted, shareDefaults));
  const declared = makeGroups ? withGroups() : withSharedValues(sorted, shareDefaults, NO_OFFER);
  return { declared, withGroups, notes: notes.sort((a, b) => compareText(a.host, b.host)) };
}

/** Hosts that are left out first, then the largest cause first. */
export function notesByCause(notes: HostNote[]): Cause[] {
  const example = ({ host, detail = '' }: HostNote): Cause['examples'][number] => ({
    host: printable(host),
    detail: printable(detail),
  });
  const isLeftOut = ({ cause }: Cause): number => Number(cause.startsWith('left out'));
  return [...groupBy(notes, ({ cause }) => cause)]
    .map(([cause, its]) => ({ cause: printable(cause), hosts: its.length, examples: its.map(example) }))
    .sort((a, b) => isLeftOut(b) - isLeftOut(a) || b.hosts - a.hosts || compareText(a.cause, b.cause));
}
