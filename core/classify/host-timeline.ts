import { admittedNode, Groups, ruleOf } from '../match/groups.ts';
import { holds } from '../match/rule.ts';
import { Subject } from '../match/subject.ts';
import type { Group, Node, Role } from '../model/records.ts';
import type { Explanation, Origin } from '../schemas/history.ts';
import { sameValue } from '../values/compare.ts';
import { compareText } from '../values/json.ts';
import { classify } from './classification.ts';
import { fromEarlierSchema } from './earlier-nodes.ts';
import { encDocument } from './enc-document.ts';
import { explanationOf } from './explain.ts';
import { Layering } from './layering.ts';

// Replays the history for one host, to tell what reached it through its role and its groups.

/** What a changeset left of a record. It has no `record` if the changeset deleted it. */
export type RecordVersion = { name: string; isOfEarlierSchema?: boolean } & (
  | { kind: 'node'; record?: Node }
  | { kind: 'role'; record?: Role }
  | { kind: 'group'; record?: Group }
);

type Inherited = Pick<Origin, 'value' | 'exact'> & { kind: 'role' | 'group'; name: string };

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

interface ClassifiedHost {
  node: Node;
  layering: Layering;
  explanation: Explanation;
}

function inheritedBy(host: ClassifiedHost | undefined): Map<string, Inherited> {
  const shared = host?.explanation.values.filter(({ layer }) => layer === 'role' || layer === 'group') ?? [];
  return new Map(
    shared.map(({ field, value, exact, group }) => [
      field,
      { value, exact, kind: group === undefined ? 'role' : 'group', name: group ?? host?.node.role ?? '' },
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
  private readonly roles = new Map<string, Role>();
  private readonly groups = new Map<string, Group>();
  private listed: Node | undefined;
  private isOfEarlierSchema = false;
  private host: ClassifiedHost | undefined;
  private beforeDeletion: ClassifiedHost | undefined;

  constructor(private readonly certname: string) {}

  /** Takes one changeset, the oldest first, and gives what it changed of the values that the host inherits. */
  advance(versions: RecordVersion[]): InheritedChange[] {
    // From migration 8 on, an earlier node has the fields that its roles and groups called for then.
    if (this.isOfEarlierSchema && versions.some((version) => !version.isOfEarlierSchema)) {
      this.listed = this.host?.node;
      this.isOfEarlierSchema = false;
    }
    const before = this.host;
    const wasListed = this.listed;
    const isReached = versions.some((version) => this.mayReach(version));
    for (const version of versions) {
      if (version.kind === 'node') {
        this.listed = version.record;
        this.isOfEarlierSchema = version.record !== undefined && version.isOfEarlierSchema === true;
      } else if (version.kind === 'role') store(this.roles, version.name, version.record);
      else store(this.groups, version.name, version.record);
    }
    if (!isReached) return [];
    this.host = this.classifyHost();
    if (wasListed && !this.listed) this.beforeDeletion = before;
    return inheritedChanges(inheritedBy(before), inheritedBy(this.host));
  }

  /** What the node got just before it was deleted, if it is deleted now. */
  lastAnswer(): HostAnswer | undefined {
    if (this.listed || !this.beforeDeletion) return undefined;
    const { node, layering, explanation } = this.beforeDeletion;
    return { explanation, document: encDocument(classify(node, layering.below(node)), 'final') };
  }

  private mayReach(version: RecordVersion): boolean {
    const node = this.host?.node;
    if (version.kind !== 'group') return version.kind === 'node' || version.name === node?.role;
    // A group may change how the addresses of an earlier node are read.
    const readings =
      node && this.isOfEarlierSchema ? [node, { ...node, strict_addresses: !node.strict_addresses }] : [node];
    const matches = (group: Group): boolean => readings.some((its) => its && holds(ruleOf(group), new Subject(its)));
    return [this.groups.get(version.name), version.record].some(
      (group) => group && ((group.admit && !this.listed) || matches(group)),
    );
  }

  private classifyHost(): ClassifiedHost | undefined {
    const all = [...this.groups.values()];
    const admitting = this.listed ? [] : new Groups(all.filter(({ admit }) => admit)).admitting(this.certname);
    const listed =
      this.listed && this.isOfEarlierSchema
        ? fromEarlierSchema(this.listed, new Layering(this.roles, all))
        : this.listed;
    const node = listed ?? (admitting[0] && admittedNode(admitting[0], this.certname));
    if (!node) return undefined;
    const subject = new Subject(node);
    const matching = all.filter((group) => holds(ruleOf(group), subject));
    const layering = new Layering(new Map(this.roles), matching);
    return { node, layering, explanation: explanationOf(node, layering, admitting) };
  }
}
