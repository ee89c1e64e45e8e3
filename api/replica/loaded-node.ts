import { type Classification, classify } from '../../core/classify/classification.ts';
import { type EncForm, encDocument, readerOf } from '../../core/classify/enc-document.ts';
import { declaredToResolve, layersBelow } from '../../core/classify/resolve.ts';
import { WrittenParameters } from '../../core/classify/written-parameters.ts';
import { roleDefaults } from '../../core/model/exact.ts';
import type { GivenValues, NodeValues } from '../../core/model/node-fields.ts';
import { byField, fieldsOf } from '../../core/model/node-fields.ts';
import { assignedTo } from '../../core/model/placement.ts';
import type { Node } from '../../core/model/records.ts';
import { type JsonObject, pick } from '../../core/values/json.ts';
import type { Params } from '../../core/values/value.ts';
import type { Reader } from '../../core/values/yaml-writer.ts';
import type { FeedNode } from '../store/feed.ts';

// Roles and nodes as a replica holds them in memory. A change replaces the object.

/** A node keeps a document only up to this length plus twice its own values, so a large role is held once. */
const KEPT_CHARACTERS = 640;

export class LoadedRole {
  /** Its default parameters as JSON. They are parsed on first use, so a role that cannot be used harms no other. */
  readonly text: string;
  readonly exact: string | null;
  private parsed: Params | undefined;
  private readonly lines: Partial<Record<Reader, WrittenParameters>> = {};

  constructor(text: string, exact: string | null = null) {
    this.text = text;
    this.exact = exact;
  }

  get defaults(): Params {
    this.parsed ??= roleDefaults({ default_params: JSON.parse(this.text), exact: this.exact });
    return this.parsed;
  }

  writtenFor(reader: Reader): WrittenParameters {
    this.lines[reader] ??= new WrittenParameters(this.defaults, reader);
    return this.lines[reader];
  }
}

export const BARE_ROLE = new LoadedRole('{}');

export class LoadedNode {
  readonly certname: string;
  readonly role: string;
  readonly environment: string;
  readonly declaredEnvironment: string;
  readonly stack: string | null;
  /** When a lookup of it was last queued for the audit schema, in seconds. */
  recordedAt = 0;
  private readonly values: string;
  private writtenWith = BARE_ROLE;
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

  classify(defaults: Params, resolved?: JsonObject): Classification {
    const { environment, declaredEnvironment } = this;
    const override = environment === declaredEnvironment ? undefined : environment;
    const node = declaredToResolve({ role: this.role, environment: declaredEnvironment, ...this.parseValues() });
    node.override = override;
    return classify(node, layersBelow(defaults, resolved));
  }

  private parseValues(): NodeValues {
    const list: unknown[] = JSON.parse(this.values);
    return fieldsOf(byField((_field, index) => list[index]) as GivenValues);
  }

  /** Only defaults that replace a value of the resolver need merging. The others are added as they are written. */
  write(form: EncForm, role: LoadedRole, resolved: JsonObject = {}): string {
    const classification = this.classify(pick(role.defaults, Object.keys(resolved)), resolved);
    return encDocument(classification, form, role.writtenFor(readerOf(form)));
  }

  /** `write` without a resolver, kept for the next lookup. */
  document(form: EncForm, role: LoadedRole): string {
    if (this.writtenWith !== role) this.wire = this.final = this.finalMap = undefined;
    this.writtenWith = role;
    const kept = this[form];
    if (kept !== undefined) return kept;
    const document = this.write(form, role);
    if (document.length <= KEPT_CHARACTERS + 2 * this.values.length) this[form] = document;
    return document;
  }
}
