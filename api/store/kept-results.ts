import { sql } from 'kysely';
import type { Db } from './tables.ts';
import { readTransaction } from './transactions.ts';

// Results that follow from the whole history. A replica keeps each, and brings it up to date from the changesets that
// were committed since, so that only its first look takes longer as the history grows.

/** What was found at a revision. */
export interface Look<Found> {
  revision: number;
  found: Found;
}

interface Moment {
  revision: number;
  nonce: string | null;
  /** Changes with every apply, also with one that makes no changeset. */
  applies: string;
}

type Kept = Moment & { found: unknown };

/** Each run of the gate that someone looks at has a result of its own. */
const MOST_RESULTS = 8;
const KEPT = new WeakMap<Db, Map<string, Promise<Kept | undefined>>>();

/** `isSameHistory` is false if a restore or a redaction has changed what `earlier` was found in. */
async function readMoment(db: Db, earlier: Moment | undefined): Promise<Moment & { isSameHistory: boolean }> {
  const revision = earlier?.revision ?? null;
  const { rows } = await sql<Moment & { isSameHistory: boolean }>`
    select coalesce(head.revision, 0) as revision, head.nonce, applies,
      exists (select from encapi_internal.changesets where revision = ${revision} and nonce = ${earlier?.nonce ?? null})
        and not exists (select from encapi_internal.changes as c where kind = 'redaction'
          and (select revision from encapi_internal.changesets where id = c.changeset) > ${revision}) as "isSameHistory"
    from (select concat(count(*), ' ', sum(extract(epoch from at))) as applies from encapi_internal.last_applies) as applies
    left join (
      select revision, nonce from encapi_internal.changesets where revision is not null order by revision desc limit 1
    ) as head on true`.execute(db);
  return rows[0] as Moment & { isSameHistory: boolean };
}

/** Gives the current result. `find` runs for one caller at a time, and only if something has changed or the kept result is not enough. */
export async function keptUpToDate<Found>(
  db: Db,
  name: string,
  find: (tx: Db, earlier?: Look<Found>) => Promise<Found>,
  isEnough: (found: Found) => boolean,
): Promise<Found> {
  const results = KEPT.get(db) ?? new Map<string, Promise<Kept | undefined>>();
  KEPT.set(db, results);
  const previous = results.get(name);
  const update = async (): Promise<Kept> => {
    const kept = await previous;
    return readTransaction(db, async (tx) => {
      const { isSameHistory, ...now } = await readMoment(tx, kept);
      const earlier = isSameHistory ? kept : undefined;
      const isCurrent = earlier?.revision === now.revision && earlier.applies === now.applies;
      if (isCurrent && isEnough(earlier.found as Found)) return earlier;
      return { ...now, found: await find(tx, earlier as Look<Found> | undefined) };
    });
  };
  const current = update();
  // The map is in the order of use. After a failure, the next look starts from what was there before.
  results.delete(name);
  results.set(
    name,
    current.catch(() => previous),
  );
  for (const unused of [...results.keys()].slice(0, -MOST_RESULTS)) results.delete(unused);
  return (await current).found as Found;
}
