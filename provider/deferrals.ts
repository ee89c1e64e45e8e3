import type { Kind } from '../core/model/records.ts';
import { keyOf } from '../core/model/resources.ts';
import type { CommitItem, Connection } from './connection.ts';
import type { PlannedRecords } from './planned-records.ts';

// The deletions that wait for the end of an apply. See core/plan/holds.ts.

export interface PlannedNode {
  /** Its certname in the state. */
  priorName?: string;
  /** The same in the second plan of a replacement, which is a creation. */
  replaced?: string;
  isNameUnknown: boolean;
  /** Whether the apply will plan it again. */
  isChanging: boolean;
}

export class Deferrals {
  /** The run that made the plan which is being applied. tofu keeps that for an update or a deletion, but not for a creation. */
  plan?: string;
  private readonly nodes: PlannedNode[] = [];
  private readonly deferred: CommitItem[] = [];

  constructor(
    private readonly connection: Connection,
    private readonly records: PlannedRecords,
  ) {}

  noteNode(node: PlannedNode): void {
    this.nodes.push(node);
  }

  /** For a commit that has left its prior record on the server. */
  add(item: CommitItem): void {
    this.deferred.push(item);
  }

  /** Only when tofu ends the provider is it known what a whole plan, or a whole apply, has declared. */
  async endRun(): Promise<void> {
    await this.announce();
    // A role is in use until its nodes are gone.
    for (const kind of ['node', 'role'] as const) await this.finish(kind);
  }

  private async announce(): Promise<void> {
    const { connection, records, nodes } = this;
    const unknown = nodes.filter(({ isNameUnknown }) => isNameUnknown);
    const mayReturn = records
      .undeclaredCertnames()
      .filter((certname) => unknown.some(({ priorName }) => priorName !== certname));
    const changing = new Set(
      nodes.filter(({ isChanging }) => isChanging).map((node) => node.priorName ?? node.replaced ?? node),
    );
    await connection.announceHandover('node', mayReturn, changing.size);
    await connection.announceHandover('role', records.abandonedRoles(), 0);
  }

  private async finish(of: Kind): Promise<void> {
    const commits = this.deferred.map(({ kind, change: { prior, plan }, isReleased, declared }) => {
      if (kind !== of || !prior || this.records.isClaimed(keyOf(kind, prior.name))) return undefined;
      const shown = { deleted: kind === 'node' ? [prior.name] : [], reclassified: {}, named: [] };
      const change = { prior, plan, reached: this.nodes.length };
      return this.connection.commit({ kind, change, shown: () => shown, isReleased, declared });
    });
    // The server deletes what fails here, once no host needs it.
    await Promise.allSettled(commits);
  }
}
