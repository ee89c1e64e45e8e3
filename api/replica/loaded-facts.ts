import { type Facts, factsText, type KnownFacts, mergedFacts, oldestOf, seenAt } from '../../core/match/known-facts.ts';
import { sameValue } from '../../core/values/compare.ts';
import { pick } from '../../core/values/json.ts';
import { factPages, type StoredFacts } from '../store/facts.ts';
import type { Db } from '../store/tables.ts';

/** Facts that stay the same are stored again after this long, which is less than the time between two runs. */
const PRECISION_MS = 600_000;

/** The last known facts of one host. */
export class LoadedHost {
  /** That of the last row from the database, which is when it was written, in microseconds. */
  version = 0;
  /** When all its facts were last queued for the database. */
  recordedAt = 0;
  /** The digest of the last request that brought all its facts, and the id of the groups that it was read for. */
  digest: string | undefined;
  digestFor = 0;

  constructor(
    /** As `factsText` gives it. Text takes far less memory than an object, and compares at once. */
    readonly text: string,
    /** When the oldest value was seen. */
    public seenAt: number,
  ) {}
}

/** One host in a snapshot. */
export type FactsLine = [certname: string, text: string, seenAt: number | null, version: number];

/** What lookups have brought for a host, and the database lacks. It is parsed only when it is stored. */
interface Sighting {
  text: string;
  fields: string[];
  at: number;
  earlier?: KnownFacts;
}

function knownOf({ text, fields, at, earlier }: Sighting): KnownFacts {
  return mergedFacts(earlier, seenAt(pick(JSON.parse(text) as Facts, fields), at));
}

/** The last known facts in a replica's memory, by certnames in lower case. */
export class LoadedFacts {
  readonly hosts = new Map<string, LoadedHost>();
  /** Counts the changes of values. */
  changes = 0;
  private readonly pending = new Map<string, Sighting>();
  /** The latest version that has been read. */
  private cursor = 0;
  private dropsUnstored = false;
  private isRewound = false;

  get backlog(): number {
    return this.pending.size;
  }

  readonly valuesOf = (certname: string): Facts | undefined => {
    const text = this.hosts.get(certname)?.text;
    return text === undefined ? undefined : JSON.parse(text);
  };

  /** Takes the facts of a lookup. `text` has the known facts with them, and `fields` are those that it brought. */
  observe(certname: string, text: string, fields: string[], isWhole: boolean): LoadedHost {
    const known = this.hosts.get(certname);
    const host = known?.text === text ? known : this.replace(certname, text, known?.seenAt ?? Date.now());
    if (isWhole) this.confirm(certname, host, fields);
    else if (host !== known) this.queue(certname, { text, fields, at: Date.now() });
    return host;
  }

  /** Notes that a lookup has brought all the host's facts, as they are known. */
  confirm(certname: string, host: LoadedHost, fields: string[]): void {
    const at = Date.now();
    if (at - host.recordedAt < PRECISION_MS) return;
    host.recordedAt = at;
    this.queue(certname, { text: host.text, fields, at });
  }

  /** Hands the first pending hosts to `store`, which gives their rows. What could not be stored stays for the next time. */
  async flush(count: number, store: (hosts: Map<string, KnownFacts>) => Promise<StoredFacts[]>): Promise<void> {
    const batch: [string, Sighting][] = [];
    for (const entry of this.pending) if (batch.push(entry) === count) break;
    if (batch.length === 0) return;
    const rows = await store(new Map(batch.map(([certname, sighting]) => [certname, knownOf(sighting)])));
    for (const [certname, sighting] of batch)
      if (this.pending.get(certname) === sighting) this.pending.delete(certname);
    for (const row of rows) this.take(row);
  }

  *lines(): Generator<FactsLine> {
    for (const [certname, { text, seenAt, version }] of this.hosts) yield [certname, text, seenAt, version];
  }

  restore(lines: Iterable<FactsLine>): void {
    for (const [certname, text, seen, version] of lines) this.replace(certname, text, seen ?? 0).version = version;
  }

  /** The database may have been replaced or set back. The next `follow` queues what it has lost. */
  rewind(): void {
    this.isRewound = true;
  }

  /** Has the next `follow` read all hosts, and forget those that the database has pruned. */
  reload(): void {
    this.dropsUnstored = true;
  }

  async follow(db: Db, onPage: () => void): Promise<void> {
    const { isRewound } = this;
    const unstored = this.dropsUnstored || isRewound ? new Map(this.hosts) : undefined;
    if (unstored) this.cursor = 0;
    for await (const page of factPages(db, this.cursor)) {
      for (const row of page) {
        if (isRewound) this.queueLost(row.certname, row);
        this.take(row);
        unstored?.delete(row.certname);
      }
      this.cursor = page.at(-1)?.version ?? this.cursor;
      onPage();
    }
    if (!unstored) return;
    for (const [certname, host] of unstored) {
      if (isRewound) this.queueLost(certname);
      else if (this.hosts.get(certname) === host && !this.pending.has(certname)) this.hosts.delete(certname);
    }
    this.dropsUnstored = this.isRewound = false;
  }

  /** Queues the values in memory that are newer than the host's row, or all if it has none. */
  private queueLost(certname: string, row?: StoredFacts): void {
    const host = this.hosts.get(certname);
    if (!host || (row && host.version <= row.version)) return;
    const values = JSON.parse(host.text) as Facts;
    const fields = Object.keys(values).filter((field) => !sameValue(values[field], row?.values[field]));
    const at = row ? Math.floor(host.version / 1000) : host.seenAt;
    if (fields.length > 0) this.queue(certname, { text: host.text, fields, at });
    Object.assign(host, { version: 0, recordedAt: 0 });
  }

  private take(row: StoredFacts): void {
    const { certname, version } = row;
    const known = this.hosts.get(certname);
    if (this.pending.has(certname) || (known && known.version > version)) return;
    const oldest = oldestOf(row, Object.keys(row.seen));
    const text = factsText(row.values);
    Object.assign(known?.text === text ? known : this.replace(certname, text, oldest), { version, seenAt: oldest });
  }

  private replace(certname: string, text: string, seen: number): LoadedHost {
    const host = new LoadedHost(text, seen);
    this.hosts.set(certname, host);
    this.changes++;
    return host;
  }

  private queue(certname: string, { text, fields, at }: Sighting): void {
    const earlier = this.pending.get(certname);
    this.pending.set(certname, { text, fields, at, earlier: earlier && knownOf(earlier) });
  }
}
