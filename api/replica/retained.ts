import { admittedNode, Groups } from '../../core/match/groups.ts';
import type { Node, RecordKind } from '../../core/model/records.ts';
import type { RetainedRow } from '../store/retained.ts';
import { TABLES } from '../store/rows.ts';
import { Generation } from './generation.ts';
import { LoadedNode } from './loaded-node.ts';
import { LoadedRole } from './loaded-role.ts';

export const RECOVERY = 'apply the stacks that `encapi retained list` names';

/** The nodes and groups that the database has created since the loss. */
export interface Late {
  /** In microseconds since 1970. */
  from: number;
  /** As `is_merged` in the history. */
  isMerged: boolean;
  node: string[];
  group: string[];
}

/**
 * The generation from before the database was replaced or set back: its roles and groups, and the nodes that were lost.
 * A host that a restored backup has gets the backup's answer. Any other host gets this generation's, until its node, its role
 * and its groups are all back.
 */
export class Retained extends Generation {
  readonly lost: Record<RecordKind, Set<string>> = { node: new Set(), role: new Set(), group: new Set() };
  /** When a database last confirmed it, in milliseconds since 1970. */
  readonly confirmedAt: number;
  readonly rows: RetainedRow[];
  /** In lower case, also those without an answer. */
  private readonly listed = new Set<string>();
  private readonly lateNodes: Set<string>;
  private readonly lateGroups: Set<string>;
  /** Each lost group as it was, and as the database has it. */
  private readonly lostGroups: Groups;

  /** `earlier` has the nodes whose rows were read without their records. */
  constructor(
    rows: RetainedRow[],
    readonly late: Late,
    current: Groups['all'],
    earlier?: Retained,
  ) {
    super();
    for (const { kind, name, stack, record, is_lost } of rows) {
      if (kind !== 'token' && is_lost) this.lost[kind].add(name);
      if (kind === 'role' && record) this.roles.set(name, new LoadedRole(record, stack));
      if (kind !== 'node') continue;
      const node = record ? new LoadedNode(record, String) : earlier?.nodes.get(name);
      if (node) this.nodes.set(name, node);
      this.listed.add(name.toLowerCase());
      this.noteSpelling(name);
    }
    this.rows = rows.map((row) =>
      row.kind === 'node' ? { ...row, record: this.nodes.get(row.name)?.toRow() ?? null } : row,
    );
    this.groups = new Groups(
      rows.flatMap((row) => (row.kind === 'group' && row.record ? TABLES.group.fromRow(row.record) : [])),
    );
    this.lostGroups = new Groups([...this.groups.all, ...current].filter(({ name }) => this.lost.group.has(name)));
    this.confirmedAt = rows[0]?.confirmed_at ?? 0;
    this.lateNodes = new Set(late.node);
    this.lateGroups = new Set(late.group);
  }

  get lostRecords(): number {
    return this.lost.node.size + this.lost.role.size + this.lost.group.size;
  }

  hasAnswer(certname: string): boolean {
    if (this.listed.has(certname.toLowerCase())) return this.find(certname) !== undefined;
    return !this.late.isMerged && this.groups.admitting(certname).length > 0;
  }

  private hasLostLayer(node: Node): boolean {
    return this.lost.role.has(node.role ?? '') || this.lostGroups.matching(node).length > 0;
  }

  /** Whether the host's answer has to come from this generation, and not from `current`. It may then have none. */
  answersFor(certname: string, current: Generation): boolean {
    const listed = current.find(certname);
    if (listed) return this.lateNodes.has(listed.certname) && this.hasLostLayer(listed.toRecord('plain'));
    const folded = certname.toLowerCase();
    if (this.lost.node.has(this.find(certname)?.certname ?? folded)) return true;
    const [was] = this.groups.admitting(folded);
    const [is] = current.groups.admitting(folded);
    if (was && was.name !== is?.name && this.lost.group.has(was.name)) return true;
    return is !== undefined && this.lateGroups.has(is.name) && this.hasLostLayer(admittedNode(is, folded));
  }
}
