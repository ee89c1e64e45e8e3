import type { Kind } from '../core/model/records.ts';
import { keyOf } from '../core/model/resources.ts';
import type { CommitItem, Connection } from './connection.ts';
import type { PlannedRecords } from './planned-records.ts';

// The deletions that wait for the end of an apply. See core/plan/holds.ts.

export class Deferrals {
  /** For each node whose certname is unknown, the one that it has in the state. */
  private readonly unknown: (string | undefined)[] = [];
  private readonly deferred: CommitItem[] = [];

  constructor(
    private readonly connection: Connection,
    private readonly records: PlannedRecords,
  ) {}

  noteUnknownCertname(priorName: string | undefined): void {
    this.unknown.push(priorName);
  }

  /** For a commit that has left its prior record on the server. */
  add({ kind, change: { prior }, isReleased }: CommitItem): void {
    const deleted = kind === 'node' && prior ? [prior.name] : [];
    const shown = (): ReturnType<CommitItem['shown']> => ({ deleted, reclassified: {}, named: [] });
    this.deferred.push({
      kind,
      change: { prior, ends_deferral: true },
      shown,
      isReleased,
      declared: { role: [], environment: [] },
    });
  }

  /** Only when tofu ends the provider is it known what a whole plan, or a whole apply, has declared. */
  async endRun(): Promise<void> {
    const { connection, records, unknown } = this;
    const undeclared = unknown.length > 0 ? records.undeclaredCertnames() : [];
    const mayReturn = undeclared.filter((certname) => unknown.some((priorName) => priorName !== certname));
    await connection.announceHandover('node', mayReturn, true);
    await connection.announceHandover('role', records.abandonedRoles(), true);
    // A role is in use until its nodes are gone.
    for (const kind of ['node', 'role'] satisfies Kind[]) {
      const unclaimed = this.deferred.filter(
        (item) => item.kind === kind && !records.isClaimed(keyOf(kind, item.change.prior?.name ?? '')),
      );
      await Promise.allSettled(unclaimed.map((item) => connection.commit(item)));
    }
  }
}
