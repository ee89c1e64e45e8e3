import { admittedNode, Groups, ruleOf } from '../match/groups.ts';
import { holds } from '../match/rule.ts';
import { subjectOf } from '../match/subject.ts';
import type { Group, Node, Role } from '../model/records.ts';
import type { Explanation, Origin } from '../schemas/history.ts';
import { sameValue } from '../values/compare.ts';
import { compareText } from '../values/json.ts';
import { classify } from './classification.ts';
import { encDocument } from './enc-document.ts';
import { explanationOf } from './explain.ts';
import { Layering } from './layering.ts';
import { toResolve } from './resolve.ts';

// Replays the history for one host, to tell what reached it through its role and its groups.

/** What a changeset left of a record. Nothing if it deleted it. */
export type Outcome = { name: string } & (
  | { kind: 'node'; record?: Node }
  | { kind: 'role'; record?: Role }
  | { kind: 'group'; record?: Group }
);

export type Inherited = Pick<Origin, 'value' | 'exact'> & { kind: 'role' | 'group'; name: string };

export interface InheritedChange {
  field: string;
  before?: Inherited;
  after?: Inherited;
}

export interface HostAnswer {
  explanation: Explanation;
  /** The final form. */
  document: string;
}

interface Standing {
  node: Node;
  layering: Layering;
  explanation: Explanation;
}

function inheritedBy(standing: Standing | undefined): Map<string, Inherited> {
  const shared = standing?.explanation.values.filter(({ layer }) => layer === 'role' || layer === 'group') ?? [];
  return new Map(
    shared.map(({ field, value, exact, group }) => [
      field,
      { value, exact, kind: group === undefined ? 'role' : 'group', name: group ?? standing?.node.role ?? '' },
    ]),
  );
}

function inheritedChanges(was: Map<string, Inherited>, is: Map<string, Inherited>): InheritedChange[] {
  return [...new Set([...was.keys(), ...is.keys()])]
    .sort(compareText)
    .map((field) => ({ field, before: was.get(field), after: is.get(field) }))
    .filter(
      ({ before, after }) => !(before && after && sameValue(before.value, after.value) && before.exact === after.exact),
    );
}

function store<Held>(records: Map<string, Held>, name: string, record: Held | undefined): void {
  if (record) records.set(name, record);
  else records.delete(name);
}

export class HostTimeline {
  private readonly certname: string;
  private readonly roles = new Map<string, Role>();
  private readonly groups = new Map<string, Group>();
  private listed: Node | undefined;
  private standing: Standing | undefined;
  private beforeDeletion: Standing | undefined;

  constructor(certname: string) {
    this.certname = certname;
  }

  /** Takes one changeset, the oldest first, and gives what it changed of the values that the host inherits. */
  advance(outcomes: Outcome[]): InheritedChange[] {
    const [before, wasListed] = [this.standing, this.listed];
    const isReached = outcomes.some((outcome) => this.mayReach(outcome));
    for (const outcome of outcomes) {
      if (outcome.kind === 'node') this.listed = outcome.record;
      else if (outcome.kind === 'role') store(this.roles, outcome.name, outcome.record);
      else store(this.groups, outcome.name, outcome.record);
    }
    if (!isReached) return [];
    this.standing = this.currentStanding();
    if (wasListed && !this.listed) this.beforeDeletion = before;
    return inheritedChanges(inheritedBy(before), inheritedBy(this.standing));
  }

  /** What the node got just before it was deleted, if it is deleted now. */
  lastAnswer(): HostAnswer | undefined {
    if (this.listed || !this.beforeDeletion) return undefined;
    const { node, layering, explanation } = this.beforeDeletion;
    return { explanation, document: encDocument(classify(toResolve(node), layering.belowNode(node)), 'final') };
  }

  private mayReach(outcome: Outcome): boolean {
    const node = this.standing?.node;
    if (outcome.kind !== 'group') return outcome.kind === 'node' || outcome.name === node?.role;
    return [this.groups.get(outcome.name), outcome.record].some(
      (group) => group && ((group.admit && !this.listed) || (node && holds(ruleOf(group), subjectOf(node)))),
    );
  }

  private currentStanding(): Standing | undefined {
    const all = [...this.groups.values()];
    const admitting = this.listed ? [] : new Groups(all.filter(({ admit }) => admit)).admitting(this.certname);
    const node = this.listed ?? (admitting[0] && admittedNode(admitting[0], this.certname));
    if (!node) return undefined;
    const [subject, role] = [subjectOf(node), this.roles.get(node.role)];
    const layering = new Layering(
      new Map(role ? [[node.role, role]] : []),
      all.filter((group) => holds(ruleOf(group), subject)),
    );
    return { node, layering, explanation: explanationOf(node, layering, admitting) };
  }
}
