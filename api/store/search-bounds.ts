import { type RawBuilder, sql } from 'kysely';
import type { OwnBound, Scalars, TermBounds, Trace } from '../../core/classify/search-bounds.ts';
import { BEYOND_A_WORD } from '../../core/values/text-secrets.ts';
import { likePattern } from './names.ts';

// The bounds of a search by parameter, as conditions on a row of `nodes`.

type Condition = RawBuilder<boolean>;

/** Each entry of a bound costs every row a comparison. Nodes that a further one would have settled are classified. */
const MOST_INHERITED = 20;

function anyOf(conditions: Condition[]): Condition {
  return sql`(${sql.join([sql`false`, ...conditions], sql` or `)})`;
}

function allOf(conditions: Condition[]): Condition {
  return sql`(${sql.join([sql`true`, ...conditions], sql` and `)})`;
}

function scalarFilter({ equalTo, containing, anyNumber }: Scalars): string {
  const tests = [
    ...equalTo.map((value) => `@ == ${JSON.stringify(value)}`),
    ...containing.map((piece) => `@ like_regex ${JSON.stringify(piece)} flag "q"`),
    ...(anyNumber ? ['@.type() == "number"'] : []),
  ];
  return `.** ? (${tests.join(' || ')})`;
}

function hasTrace({ keys, scalars }: Trace): Condition[] {
  const starts = keys?.map((key) => `$.**.${JSON.stringify(key)}`) ?? ['$'];
  return starts
    .map((start) => start + (scalars ? scalarFilter(scalars) : ''))
    .map((path) => sql`params @? ${path}::jsonpath or (classes <> '{}' and classes @? ${path}::jsonpath)`);
}

/** False only for nodes that do not fit. */
export function mayFit(terms: TermBounds[]): Condition {
  return allOf(
    terms.flatMap(({ necessary }) =>
      necessary ? anyOf([sql`role = any(${necessary.roles})`, ...necessary.traces.flatMap(hasTrace)]) : [],
    ),
  );
}

function hasOwn({ name, fitting }: OwnBound): Condition {
  if (!fitting) return sql`params ? ${name}`;
  const value = sql`params -> ${name}::text`;
  const text = sql`(params ->> ${name}::text) collate "C"`;
  const listed = sql<boolean>`${value} = any(${fitting.values.map((its) => JSON.stringify(its))}::jsonb[])`;
  const words = fitting.words.map(
    (pattern): Condition =>
      sql`(${text} like ${likePattern(pattern)} and jsonb_typeof(${value}) = 'string' and ${text} !~ ${BEYOND_A_WORD})`,
  );
  return sql`exact is null and ${anyOf([listed, ...words])}`;
}

function inherits({ name, roles }: TermBounds['inherited'][number]): Condition {
  return sql`role = any(${roles}) and not params ? ${name}`;
}

/** True only for nodes that fit. */
function surelyFits(terms: TermBounds[]): Condition {
  return allOf(
    terms.map(({ inherited, own }) => anyOf([...inherited.slice(0, MOST_INHERITED).map(inherits), ...own.map(hasOwn)])),
  );
}

/** The nodes of which only classifying them tells whether they fit. */
export function isUnsettled(terms: TermBounds[]): Condition {
  return sql`case when ${surelyFits(terms)} then false else ${mayFit(terms)} end`;
}

/** The nodes that surely fit, and these. */
export function isSettledOr(terms: TermBounds[], certnames: string[]): Condition {
  return anyOf([surelyFits(terms), sql`certname = any(${certnames})`]);
}
