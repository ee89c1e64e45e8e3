import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Follower } from '../replica/follower.ts';
import type { Snapshot } from '../replica/snapshot.ts';
import { poolFigures } from '../store/connection.ts';
import type { Db } from '../store/tables.ts';

export type LookupLabel = 'found' | 'stale' | 'admitted' | 'fallback' | 'not_found' | 'error';

/** Timing every lookup would cost a good part of the lookup, so one in this many is timed. */
const TIMED_ONE_IN = 8;
/** The histogram takes times far more cheaply in batches, since its code is then in the processor's cache. */
const BATCHED_TIMES = 256;

export class Metrics {
  readonly registry = new Registry();
  /** Plain numbers, read at scrape time: a labelled counter hashes its labels on every increment. */
  readonly lookups: Record<LookupLabel, number> = {
    found: 0,
    stale: 0,
    admitted: 0,
    fallback: 0,
    not_found: 0,
    error: 0,
  };
  private readonly lookupSeconds: Histogram;
  readonly applySeconds: Histogram<'mode' | 'result'>;
  private readonly times: number[] = [];
  private ended = 0;

  constructor(follower: Follower, db: Db, snapshot: Snapshot) {
    const registers = [this.registry];
    const { lookups } = this;
    const gauge = (name: string, help: string, read: () => number): void => {
      new Gauge({
        name,
        help,
        registers,
        collect() {
          this.set(read());
        },
      });
    };
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
    new Counter({
      name: 'encapi_lookups_total',
      help: 'ENC lookups by result',
      labelNames: ['result'],
      registers,
      collect() {
        this.reset();
        for (const [result, count] of Object.entries(lookups)) this.inc({ result }, count);
      },
    });
    this.lookupSeconds = new Histogram({
      name: 'encapi_lookup_duration_seconds',
      help: `Time to answer, for one in ${TIMED_ONE_IN} lookups`,
      buckets: [0.0001, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 5],
      registers,
      collect: () => this.observeTimes(),
    });
    this.applySeconds = new Histogram({
      name: 'encapi_apply_duration_seconds',
      help: 'Plans and applies by result, which is ok or an error code',
      labelNames: ['mode', 'result'],
      buckets: [0.05, 0.25, 1, 5, 15, 60],
      registers,
    });
    gauge('encapi_revision', 'The revision that this replica serves', () => follower.records.position?.revision ?? 0);
    gauge('encapi_nodes', 'Nodes in memory', () => follower.records.nodes.size);
    gauge(
      'encapi_retained_nodes',
      'Nodes that are served although the database has lost them',
      () => follower.records.retained?.missing.size ?? 0,
    );
    gauge(
      'encapi_retained_records',
      'Nodes, roles and groups that the database lacks, or has only as they were earlier',
      () => follower.records.retained?.lostRecords ?? 0,
    );
    gauge('encapi_snapshot_failing', '1 while the snapshot cannot be written', () => Number(snapshot.failing));
    gauge(
      'encapi_staleness_seconds',
      'Time since the database last confirmed what is in memory',
      () => follower.age() / 1000,
    );
    gauge('encapi_database_up', '1 while this replica follows the database', () =>
      Number(follower.staleness() === undefined),
    );
    new Gauge({
      name: 'encapi_pool_connections',
      help: 'Connections of the request pool, and requests waiting for one',
      labelNames: ['state'],
      registers,
      collect() {
        for (const [state, count] of Object.entries(poolFigures(db))) this.set({ state }, count);
      },
    });
  }

  /** The start time, if this lookup is one to time. */
  startLookup(): number | undefined {
    return this.ended % TIMED_ONE_IN === 0 ? performance.now() : undefined;
  }

  endLookup(label: LookupLabel, startedAt: number | undefined): void {
    this.ended++;
    this.lookups[label]++;
    if (startedAt !== undefined && this.times.push(performance.now() - startedAt) === BATCHED_TIMES)
      this.observeTimes();
  }

  private observeTimes(): void {
    for (const milliseconds of this.times.splice(0)) this.lookupSeconds.observe(milliseconds / 1000);
  }
}
