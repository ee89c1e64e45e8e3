import { type RawBuilder, sql } from 'kysely';
import { hostIn } from '../../core/text/host-names.ts';

// How a typed name is searched for, in SQL.

export function likeText(text: string): string {
  return text.replace(/[\\%_]/g, '\\$&');
}

/** A pattern in which * stands for any text, as `like` takes it. */
export function likePattern(pattern: string): string {
  return likeText(pattern).replaceAll('*', '%');
}

/**
 * Names that contain the text or, if it has a *, fit it. A host that was pasted with a port or the like is found too.
 * Without a text, every name fits.
 */
export function nameFits(column: string, typed: string | undefined): RawBuilder<boolean> {
  if (typed === undefined) return sql`true`;
  const host = hostIn(typed);
  const patterns = [
    typed.includes('*') ? typed : `*${typed}*`,
    ...(host === typed.toLowerCase() ? [] : [host, `${host}.*`]),
  ];
  const tests = patterns.map((pattern) => sql`${sql.ref(column)} ilike ${likePattern(pattern)}`);
  return sql`(${sql.join(tests, sql` or `)})`;
}

/** An order by name in which the host that was typed comes first, and then those that have it as their short name. */
export function exactFirst(column: string, typed: string | undefined): RawBuilder<unknown> {
  const name = sql.ref(column);
  if (typed === undefined) return name;
  const host = hostIn(typed);
  return sql`case when lower(${name}) in (${host}, lower(${typed})) then 0
    when starts_with(lower(${name}), ${`${host}.`}) then 1 else 2 end, ${name}`;
}
