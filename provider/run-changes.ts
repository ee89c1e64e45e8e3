import { EncapiError } from '../core/errors/encapi-error.ts';
import type { DefinitionKind } from '../core/model/records.ts';
import { keyOf, type ResourceKind } from '../core/model/resources.ts';
import { namedHosts, type ShownEffect } from '../core/plan/host-lines.ts';
import { changesLayers, jointLines, type Pending } from '../core/plan/joint-effect.ts';

// What the resources of one plan or apply mean for each other.

interface Planned extends Pending {
  key: string;
  /** The hosts that it is shown to delete or reclassify. */
  named: string[];
}

export class RunChanges {
  /** Set once tofu has applied anything, which is the only sign that this run is not a plan. */
  isApplying = false;
  private readonly declared = new Set<string>();
  private readonly definitions = { role: new Set<string>(), environment: new Set<string>() };
  private readonly all: Planned[] = [];
  private readonly ofLayers: Planned[] = [];
  /** New nodes, and those that a plan names for what two resources do together. */
  private readonly accounted = new Set<string>();

  /** Two blocks for one resource would undo each other for ever. */
  declare(kind: ResourceKind, name: string): void {
    const key = keyOf(kind, name);
    if (this.declared.has(key))
      throw new EncapiError('conflict', `${key} is declared by two resources of this configuration; keep one`);
    this.declared.add(key);
  }

  /** A node may use this name although it is close to another. */
  define(kind: DefinitionKind, name: string): void {
    this.definitions[kind].add(name);
  }

  get defined(): Record<DefinitionKind, string[]> {
    return { role: [...this.definitions.role], environment: [...this.definitions.environment] };
  }

  /** Returns, by host, what the change does together with the earlier ones, beyond what each shows. */
  add(key: string, pending: Pending, shown: Pick<ShownEffect, 'deleted' | 'reclassified'>): ShownEffect['changed'] {
    const lines = new Map<string, string[]>();
    const joint = [
      ...this.ofLayers.map((other) => jointLines(pending, other)),
      ...(changesLayers(pending) ? this.all.map((other) => jointLines(other, pending)) : []),
    ];
    for (const [host, its] of joint.flatMap(Object.entries)) lines.set(host, [...(lines.get(host) ?? []), ...its]);
    for (const host of lines.keys()) this.accounted.add(host);
    for (const { before, after } of pending.steps.node) if (after && !before) this.accounted.add(after.certname);
    const planned = { ...pending, key, named: namedHosts(shown) };
    this.all.push(planned);
    if (changesLayers(pending)) this.ofLayers.push(planned);
    return Object.fromEntries(lines);
  }

  /**
   * The hosts that the plan has named, and that the commit of this resource may reclassify otherwise than it showed, because
   * the run has other changes that reach them. With `among`, only those.
   */
  accountedFor(key: string, among?: string[]): string[] {
    const hasOtherLayers = this.ofLayers.some((other) => other.key !== key);
    if (among && !hasOtherLayers) return [];
    const named = this.all.flatMap((each) => (hasOtherLayers || each.key !== key ? each.named : []));
    return among
      ? among.filter((host) => this.accounted.has(host) || named.includes(host))
      : [...new Set([...this.accounted, ...named])];
  }
}
