import { admittedNode, Groups } from '../../core/match/groups.ts';
import type { Node, RecordKind } from '../../core/model/records.ts';
import type { RetainedRow, Rewritten } from '../store/retained.ts';
import { TABLES } from '../store/rows.ts';
import { Generation } from './generation.ts';
import { LoadedNode, withFacts } from './loaded-node.ts';
import { LoadedRole } from './loaded-role.ts';

export const RECOVERY = 'apply the stacks that `encapi retained list` names, and discard what remains';

/** What the database has written since the loss. `node` and `group` are those that it has created. */
export interface Late {
  /** In microseconds since 1970. */
  from: number;
  /** As `is_merged` in the history. */
  isMerged: boolean;
  node: string[];
  group: string[];
  rewritten: Rewritten;
}

/**
 * The generation from before the database was replaced or set back: its roles and groups, and the nodes that were lost.
 * A host that the database lacked gets this generation's answer, until its node, its role and its groups are all back.
 * A host of a restored backup never does, since the backup may have been restored to be rid of it. It gets the backup's
 * answer, and an error from when the first of its records changes until the last is back.
 */
export class Retained extends Generation {
  readonly lost: Record<RecordKind, Set<string>> = { node: new Set(), role: new Set(), group: new Set() };
  /** The lost nodes of which the database has no version. */
  readonly missing = new Set<string>();
  /** When a database last confirmed it, in milliseconds since 1970. */
  readonly confirmedAt: number;
  readonly rows: RetainedRow[];
  /** In lower case, also those without an answer. */
  private readonly listed = new Set<string>();
  private readonly lateNodes: Set<string>;
  private readonly lateGroups: Set<string>;
  /** Each lost group as it was, and as the database has it. */
  private readonly lostGroups: Groups;
  private readonly rewritten: { node: Set<string>; role: Set<string>; group: Groups };

  /** `earlier` has the nodes whose rows were read without their records. */
  constructor(
    rows: RetainedRow[],
    readonly late: Late,
    current: Groups['all'],
    earlier?: Retained,
  ) {
    super();
    for (const row of rows) {
      const { kind, name, stack, record, is_lost } = row;
      if (kind !== 'token' && is_lost) this.lost[kind].add(name);
      if (kind === 'role' && record) this.roles.set(name, new LoadedRole(record, stack));
      if (kind !== 'node') continue;
      if (is_lost && !row.is_stored) this.missing.add(name);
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
    const { node, role, group } = late.rewritten;
    this.rewritten = { node: new Set(node), role: new Set(role), group: new Groups(group.map(TABLES.group.fromRow)) };
  }

  get lostRecords(): number {
    return this.lost.node.size + this.lost.role.size + this.lost.group.size;
  }

  /** Whether the database has declared anything since the loss. */
  get hasLateWrites(): boolean {
    const { node, role, group } = this.late.rewritten;
    return node.length + role.length + group.length + this.late.node.length > 0;
  }

  private hasLostLayer(node: Node): boolean {
    return this.lost.role.has(node.role ?? '') || this.lostGroups.mayMatch(node);
  }

  private isRewritten(node: Node): boolean {
    const { certname, role } = node;
    const { rewritten } = this;
    return rewritten.node.has(certname) || rewritten.role.has(role ?? '') || rewritten.group.mayMatch(node);
  }

  private ifItAnswers(certname: string, facts?: string): this | undefined {
    const folded = certname.toLowerCase();
    if (this.listed.has(folded)) return this.find(certname) && this;
    const isAdmitted =
      !this.late.isMerged &&
      !this.rewritten.node.has(folded) &&
      withFacts(this.groups, facts).mayAdmit(folded).length > 0;
    return isAdmitted ? this : undefined;
  }

  /** The generation that answers for a host: `current`, this one, or none. */
  sourceFor(certname: string, current: Generation, facts?: string): Generation | undefined {
    const judge = (node: Node, isLate: boolean): Generation | undefined => {
      if (!this.lost.node.has(node.certname) && !this.hasLostLayer(node)) return current;
      if (isLate) return this.ifItAnswers(certname, facts);
      return this.isRewritten(node) ? undefined : current;
    };
    const listed = current.find(certname);
    if (listed) return judge(listed.toRecord('plain'), this.lateNodes.has(listed.certname));
    const folded = certname.toLowerCase();
    const [was] = withFacts(this.groups, facts).mayAdmit(folded);
    const [is] = withFacts(current.groups, facts).mayAdmit(folded);
    const hasLostAdmission = was && was.name !== is?.name && this.lost.group.has(was.name);
    if (hasLostAdmission || this.missing.has(this.find(certname)?.certname ?? folded))
      return this.ifItAnswers(certname, facts);
    return is ? judge(admittedNode(is, folded), this.lateGroups.has(is.name)) : current;
  }
}
