import { type Classification, classify } from '../../core/classify/classification.ts';
import { type EncForm, encDocument, readerOf } from '../../core/classify/enc-document.ts';
import { overResolver } from '../../core/classify/layering.ts';
import { isSameClass, listsClass } from '../../core/classify/members.ts';
import { declaredToResolve, type Layer, type NodeToResolve } from '../../core/classify/resolve.ts';
import { type Groups, NO_GROUPS } from '../../core/match/groups.ts';
import { Subject } from '../../core/match/subject.ts';
import type { GivenValues, NodeValues } from '../../core/model/node-fields.ts';
import { byField, fieldsOf } from '../../core/model/node-fields.ts';
import { assignedTo } from '../../core/model/placement.ts';
import type { Group, Node } from '../../core/model/records.ts';
import { type JsonObject, pick } from '../../core/values/json.ts';
import type { FeedNode } from '../store/feed.ts';
import { BARE_ROLE, type LoadedLayers, layersOf, writtenParameters } from './loaded-layers.ts';

const NONE: Group[] = [];

/** Only shared values that replace one of the resolver need merging. The others are added as they are written. */
export function writeDocument(
  node: NodeToResolve,
  form: EncForm,
  loaded: LoadedLayers,
  resolved: JsonObject = {},
): string {
  const layers = layersOf(loaded);
  const replacing = layers.map(({ name, values }) => ({
    name,
    values: { classes: values.classes, params: pick(values.params ?? {}, Object.keys(resolved)) },
  }));
  const written = layers.map((layer) => writtenParameters(layer, readerOf(form)));
  return encDocument(classify(node, overResolver(replacing, resolved)), form, written);
}

/** A node as a replica holds it in memory. A change replaces the object. */
export class LoadedNode {
  readonly certname: string;
  readonly role: string;
  readonly environment: string;
  readonly declaredEnvironment: string;
  readonly stack: string | null;
  /** When a lookup of it was last queued for the audit schema, in seconds. */
  recordedAt = 0;
  private readonly values: string;
  private matchedAgainst = NO_GROUPS.id;
  private groups = NONE;
  private writtenWithRole = BARE_ROLE;
  private writtenWithGroups = NONE;
  private wire: string | undefined;
  private final: string | undefined;
  private finalMap: string | undefined;

  /** `share` gives the one copy of a name that all nodes use. */
  constructor(row: FeedNode, role: string, share: (text: string) => string) {
    this.certname = row.certname;
    this.role = share(role);
    this.environment = share(row.environment);
    this.declaredEnvironment = share(row.declared_environment);
    this.stack = row.stack && share(row.stack);
    this.values = row.values;
  }

  toRow(): FeedNode {
    const { certname, role, environment, declaredEnvironment, stack, values } = this;
    return { certname, role, environment, declared_environment: declaredEnvironment, stack, values };
  }

  /** In its declared environment, because memory does not hold the end or the reason of an override. */
  toRecord(): Node {
    const { certname, role, stack } = this;
    return { certname, role, ...this.parseValues(), stack, placement: assignedTo(this.declaredEnvironment) };
  }

  /**
   * Those that match it, lowest first. It is the same list for as long as none of them changes. Matching waits for the
   * first lookup, so a change of groups is served at once however many nodes there are.
   */
  groupsAmong(groups: Groups): Group[] {
    if (this.matchedAgainst === groups.id) return this.groups;
    const { certname, role, declaredEnvironment: environment } = this;
    const matching = groups.matching(new Subject({ certname, role, environment, ...this.parseValues() }, this.stack));
    const isSame = matching.length === this.groups.length && matching.every((group, at) => group === this.groups[at]);
    if (!isSame) this.groups = matching;
    this.matchedAgainst = groups.id;
    return this.groups;
  }

  /** Whether it is the node's role or one of its own classes. The search of the text spares most nodes the parsing. */
  hasClass(name: string): boolean {
    if (isSameClass(this.role, name)) return true;
    return this.values.toLowerCase().includes(name.toLowerCase()) && listsClass(this.parseValues().classes, name);
  }

  classify(layers: Layer[]): Classification {
    return classify(this.toResolve(), layers);
  }

  write(form: EncForm, layers: LoadedLayers, resolved?: JsonObject): string {
    return writeDocument(this.toResolve(), form, layers, resolved);
  }

  /** `write` without a resolver. It is kept for the next lookup if it takes at most `room` plus twice the node's own values. */
  document(form: EncForm, layers: LoadedLayers, room: number): string {
    if (this.writtenWithRole !== layers.role || this.writtenWithGroups !== layers.groups) {
      this.wire = this.final = this.finalMap = undefined;
      this.writtenWithRole = layers.role;
      this.writtenWithGroups = layers.groups;
    }
    const kept = this[form];
    if (kept !== undefined) return kept;
    const document = this.write(form, layers);
    if (document.length <= room + 2 * this.values.length) this[form] = document;
    return document;
  }

  private toResolve(): NodeToResolve {
    const { environment, declaredEnvironment } = this;
    const node = declaredToResolve({ role: this.role, environment: declaredEnvironment, ...this.parseValues() });
    node.override = environment === declaredEnvironment ? undefined : environment;
    return node;
  }

  private parseValues(): NodeValues {
    const list: unknown[] = JSON.parse(this.values);
    return fieldsOf(byField((_field, index) => list[index]) as GivenValues);
  }
}
