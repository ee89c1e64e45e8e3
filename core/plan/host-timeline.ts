import { classify } from '../classify/classification.ts';
import { fromEarlierSchema } from '../classify/earlier-nodes.ts';
import { encDocument } from '../classify/enc-document.ts';
import { explanationOf } from '../classify/explain.ts';
import { Layering } from '../classify/layering.ts';
import { admittedNode, Groups, ruleOf } from '../match/groups.ts';
import type { Facts } from '../match/known-facts.ts';
import { holds } from '../match/rule.ts';
import { Subject } from '../match/subject.ts';
import type { FieldChange } from '../model/field-changes.ts';
import type { Group, Node, Role } from '../model/records.ts';
import type { Explanation } from '../schemas/history.ts';
import { effectOf, type HostEffect } from './effect.ts';
import { fieldsOf } from './effect-fields.ts';

// Replays the history for one host, to tell the effect of each changeset on it. The result is not stored, because that
// would make one change of a role a write to every member.

/** What a changeset left of a record. It has no `record` if the changeset deleted it. */
export type RecordVersion = { name: string; isOfEarlierSchema?: boolean } & (
  | { kind: 'node'; record?: Node }
  | { kind: 'role'; record?: Role }
  | { kind: 'group'; record?: Group }
);

/** By field, the role or group that gives it, such as `group sydney`. */
type Sources = Record<string, string>;

/** How one changeset changed the answer of a host. */
export interface AnswerChange extends Pick<HostEffect, 'impact'> {
  fields: FieldChange[];
  sources: { before: Sources; after: Sources };
  /** The roles and groups through which the change came. */
  through: string[];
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

function sourcesOf(host: ClassifiedHost | undefined, fields: FieldChange[]): Sources {
  const changed = new Set(fields.map(({ field }) => field));
  const shared = (host?.explanation.values ?? []).filter(
    ({ field, layer }) => changed.has(field) && (layer === 'role' || layer === 'group'),
  );
  return Object.fromEntries(
    shared.map(({ field, group }) => [field, group === undefined ? `role ${host?.node.role}` : `group ${group}`]),
  );
}

const NO_LAYERS = new Layering(new Map(), []);

/** `reaching` are the changed records that may be the cause. */
function changeBetween(
  certname: string,
  before: ClassifiedHost | undefined,
  after: ClassifiedHost | undefined,
  reaching: RecordVersion[],
): AnswerChange | undefined {
  const listed = (host?: ClassifiedHost): Node | undefined => (host?.explanation.admitted_by ? undefined : host?.node);
  const effect = effectOf({
    before: before?.layering ?? NO_LAYERS,
    after: after?.layering ?? NO_LAYERS,
    nodes: (listed(before) ?? listed(after)) ? [{ before: listed(before), after: listed(after) }] : [],
    admitted: listed(before) ? [] : [certname],
  });
  const [host] = effect.hosts;
  if (!host?.changesAnswer) return undefined;
  const fields = host.uncertainty && !host.answered.after ? [] : fieldsOf(effect, host);
  const sources = { before: sourcesOf(before, fields), after: sourcesOf(after, fields) };
  const named = new Set([...Object.values(sources.before), ...Object.values(sources.after)]);
  const causes = reaching.flatMap(({ kind, name }) => (kind === 'node' ? [] : `${kind} ${name}`));
  const through = causes.some((cause) => named.has(cause)) ? causes.filter((cause) => named.has(cause)) : causes;
  const isOnFacts = (cause: string): boolean =>
    [before, after].some((side) => side?.layering.groups.onFacts.has(cause.replace(/^group /, '')));
  const labelled = through.map((cause) => (isOnFacts(cause) ? `${cause} by the last known facts` : cause));
  return { impact: host.impact, fields, sources, through: [...new Set(labelled)] };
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

  /** Facts have no history, so every rule is applied to the last known ones. */
  constructor(
    private readonly certname: string,
    private readonly facts?: Facts,
  ) {}

  /** Takes one changeset, the oldest first, and gives how it changed the host's answer, if it did. */
  advance(versions: RecordVersion[]): AnswerChange | undefined {
    // From migration 8 on, an earlier node has the fields that its roles and groups called for then.
    if (this.isOfEarlierSchema && versions.some((version) => !version.isOfEarlierSchema)) {
      this.listed = this.host?.node;
      this.isOfEarlierSchema = false;
    }
    const before = this.host;
    const wasListed = this.listed;
    const reaching = versions.filter((version) => this.mayReach(version));
    for (const version of versions) {
      if (version.kind === 'node') {
        this.listed = version.record;
        this.isOfEarlierSchema = version.record !== undefined && version.isOfEarlierSchema === true;
      } else if (version.kind === 'role') store(this.roles, version.name, version.record);
      else store(this.groups, version.name, version.record);
    }
    if (reaching.length === 0) return undefined;
    this.host = this.classifyHost();
    if (wasListed && !this.listed) this.beforeDeletion = before;
    return changeBetween(this.certname, before, this.host, reaching);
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
    const matches = (group: Group): boolean =>
      readings.some((its) => its && holds(ruleOf(group), new Subject(its, this.facts)));
    return [this.groups.get(version.name), version.record].some(
      (group) => group && ((group.admit && !this.listed) || matches(group)),
    );
  }

  private classifyHost(): ClassifiedHost | undefined {
    const all = [...this.groups.values()];
    const admitters = new Groups(this.listed ? [] : all.filter(({ admit }) => admit), () => this.facts);
    // A rule that reads an unknown fact is not known to have dropped the host.
    const admitting = this.host?.explanation.admitted_by
      ? admitters.mayAdmit(this.certname)
      : admitters.admitting(this.certname);
    const listed =
      this.listed && this.isOfEarlierSchema
        ? fromEarlierSchema(this.listed, new Layering(this.roles, all))
        : this.listed;
    const node = listed ?? (admitting[0] && admittedNode(admitting[0], this.certname));
    if (!node) return undefined;
    const subject = new Subject(node, this.facts);
    const matching = all.filter((group) => admitting.includes(group) || holds(ruleOf(group), subject));
    const layering = new Layering(new Map(this.roles), new Groups(matching, () => this.facts));
    return { node, layering, explanation: explanationOf(node, layering, admitting, undefined, true) };
  }
}
