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

function pathsOf({ keys, scalars }: Trace): string[] {
  const starts = keys?.map((key) => `$.**.${JSON.stringify(key)}`) ?? ['$'];
  return starts.map((start) => start + (scalars ? scalarFilter(scalars) : ''));
}

function hasAnyTrace(traces: Trace[]): Condition {
  const isIn = (column: string): Condition =>
    anyOf(traces.flatMap(pathsOf).map((path) => sql`${sql.ref(column)} @? ${path}::jsonpath`));
  return sql`${isIn('params')} or (classes <> '{}' and ${isIn('classes')})`;
}

/** False only for nodes that do not fit. */
export function mayFit(terms: TermBounds[]): Condition {
  return allOf(
    terms.flatMap(({ necessary }) =>
      necessary ? anyOf([sql`role = any(${necessary.roles})`, hasAnyTrace(necessary.traces)]) : [],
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

/** Whether a node fits. It is null if only classifying the node can tell. */
export function fitsByRow(terms: TermBounds[]): RawBuilder<boolean | null> {
  return sql`case when ${surelyFits(terms)} then true when ${mayFit(terms)} then null else false end`;
}
