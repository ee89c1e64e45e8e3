import { sql } from 'kysely';
import { asciiLowerCase } from '../../core/match/subject.ts';
import type { Db } from './tables.ts';

/** Spelled as in the index `nodes_with_upper_case`, so that Postgres uses it. */
const FOLDED = sql`lower(certname collate "C")`;

/** For more certnames than this, it is quicker to read all that have upper case than to send the list. */
const LONGEST_LIST = 1000;

/** At least the stored certnames that differ from one of these only in letter case. */
export async function storedTwins(db: Db, certnames: string[]): Promise<string[]> {
  if (certnames.length === 0) return [];
  const folded = certnames.map(asciiLowerCase);
  const inLowerCase = folded.filter((name, index) => name !== certnames[index]);
  const isAsked = certnames.length > LONGEST_LIST ? sql`true` : sql`${FOLDED} = any(${folded})`;
  const { rows } = await sql<{ certname: string }>`
    select certname from nodes where certname <> ${FOLDED} and ${isAsked}
    union all
    select certname from nodes where certname = any(${inLowerCase})`.execute(db);
  return rows.map(({ certname }) => certname);
}
