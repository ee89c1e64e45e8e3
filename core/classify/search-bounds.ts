import { VALUE_NOT_SHOWN } from '../errors/secret-names.ts';
import type { Group, Role } from '../model/records.ts';
import { parametersOf, type Shown, type WithValues } from '../model/secrets.ts';
import { groupBy } from '../values/group-by.ts';
import type { JsonObject } from '../values/json.ts';
import { ANY, isAnyValue, type Reading, readingsOf, readingTest, valueTest } from './search-terms.ts';

// Classifying a node is slow beside a glance at its row. So this works out, once for a search, what a row must have if
// its node is to fit, and what is enough for that. `nodeTest` decides the nodes between these bounds, and
// test/database/search-bounds.test.ts checks that the bounds never disagree with it.

type PlainScalar = string | number | boolean | null;

/** Describes scalars in the plain form of a node's own values. */
export interface Scalars {
  equalTo: PlainScalar[];
  containing: string[];
  anyNumber: boolean;
}

/** Something among a node's own parameters and class parameters. */
export interface Trace {
  /** It lies under one of these keys, at any depth. Without them, it lies anywhere. */
  keys?: string[];
  /** Without these, any value will do. */
  scalars?: Scalars;
}

/** A node fits if it has this parameter of its own. */
export interface OwnBound {
  name: string;
  /** With this, it must also have no exact text, and one of the values or a plain word that fits one of the patterns. */
  fitting?: { values: PlainScalar[]; words: string[] };
}

export interface TermBounds {
  /** A node that fits has one of the roles or one of the traces. Without this, any node may fit. */
  necessary?: { roles: string[]; traces: Trace[] };
  /** A node fits if it has one of the roles, and no parameter of its own by this name. */
  inherited: { name: string; roles: string[] }[];
  own: OwnBound[];
}

/** These leave every node to `nodeTest`. */
export const NO_BOUNDS: TermBounds = { inherited: [], own: [] };

interface SearchedEstate {
  roles: Role[];
  groups: Group[];
  shown: Shown;
  /** The stacks for which `shown` hides more than for others. */
  markedStacks: (string | null | undefined)[];
  /** The parameters of some nodes. A text that many nodes have is likely to be among them. */
  sample: JsonObject[];
}

/** Postgres compiles a piece of a pattern as a regular expression, whose size is limited. */
const LONGEST_PIECE = 100;
const MAY_FIT_A_NUMBER = /^[-+e\d*]*(?:\.[-+e\d*]*)?$/;
/** No row holds these characters. */
const NOT_STORED = /[\0\p{Cs}]/u;

/** The texts, whole numbers, booleans and null that fit a reading and can be listed. */
function exactScalars(reading: Reading): PlainScalar[] {
  const texts = reading.spellings.flatMap(({ kind, text }) => (kind === 'text' ? text : []));
  return [...texts, ...texts.map(Number).filter(Number.isSafeInteger), true, false, null].filter(valueTest(reading));
}

function longestPiece(pattern: string): string {
  const longest = pattern.split(ANY).reduce((best, piece) => (piece.length > best.length ? piece : best));
  return [...longest].slice(0, LONGEST_PIECE).join('');
}

function scalarsOf(reading: Reading): Scalars | undefined {
  const { spellings } = reading;
  // Whether a hidden value is found must not depend on what it hides.
  if (valueTest(reading)(VALUE_NOT_SHOWN) || spellings.some(({ kind }) => kind === 'printed' || kind === 'start'))
    return undefined;
  const equalTo = exactScalars(reading);
  return {
    equalTo,
    containing: spellings.flatMap(({ kind, text }) => (kind === 'pattern' ? longestPiece(text) : [])),
    anyNumber: spellings.some(({ text }) => MAY_FIT_A_NUMBER.test(text) && !equalTo.includes(Number(text))),
  };
}

function traceOf(reading: Reading): Trace {
  const { name } = reading;
  // The name of a class may end at any `::`.
  const endings = name.split('::').map((_, index, parts) => parts.slice(index).join('::'));
  return { keys: reading.isLine || name.includes(ANY) ? undefined : endings, scalars: scalarsOf(reading) };
}

/** encapi may replace the value that a layer gives to such a name. */
function mayBeReplaced(name: string): boolean {
  return name.startsWith('enc_');
}

/** Each name costs every row a comparison. */
const MOST_OWN_NAMES = 5;

/** For a pattern of names, these are the ones under which the sample has a fitting value. */
function ownNames(reading: Reading, sample: JsonObject[]): string[] {
  if (!reading.name.includes(ANY)) return [reading.name];
  const fits = readingTest({ ...reading, isLine: false });
  const names = sample.flatMap((params) => Object.keys(params).filter((name) => fits(name, params[name] ?? null)));
  return [...new Set(names)].slice(0, MOST_OWN_NAMES);
}

function ownBound(name: string, reading: Reading, { shown, markedStacks, sample }: SearchedEstate): OwnBound {
  if (isAnyValue(reading)) return { name };
  const isShown = (value: PlainScalar): boolean =>
    [null, ...markedStacks].every((stack) => shown({ stack, params: { [name]: value } }).params[name] === value);
  const sampled = sample.map((params) => params[name]).filter((value) => typeof value === 'string');
  const values = [...new Set([...exactScalars(reading), ...sampled])].filter(valueTest(reading)).filter(isShown);
  // One plain word is hidden only for its name or its mark, and then all are.
  const patterns = isShown('word1') ? reading.spellings.filter(({ kind }) => kind === 'pattern') : [];
  return { name, fitting: { values, words: patterns.map(({ text }) => text) } };
}

export function boundsOf(term: string, estate: SearchedEstate): TermBounds {
  const readings = readingsOf(term);
  if (
    readings.some(({ name, spellings }) =>
      [name, ...spellings.map(({ text }) => text)].some((text) => NOT_STORED.test(text)),
    )
  )
    return NO_BOUNDS;
  const { roles, groups, shown } = estate;
  const tests = readings.map(readingTest);
  const fitting = (record: WithValues): ReturnType<typeof parametersOf> =>
    parametersOf(shown(record)).filter(
      ({ path, value }) => path[0] !== 'match' && tests.some((fits) => fits(path.slice(1).join('::'), value)),
    );
  const ofRoles = roles.flatMap((role) => fitting(role).map(({ path }) => ({ role: role.name, path })));
  const setByGroups = new Set(groups.flatMap(({ params }) => Object.keys(params)));
  const defaults = ofRoles
    .flatMap(({ role, path: [field, name] }) => (field === 'default_params' ? { role, name: String(name) } : []))
    .filter(({ name }) => !setByGroups.has(name) && !mayBeReplaced(name));
  const mayBeAnywhere =
    readings.some(({ isBeyondParameters }) => isBeyondParameters) || groups.some((group) => fitting(group).length > 0);
  return {
    necessary: mayBeAnywhere
      ? undefined
      : { roles: [...new Set(ofRoles.map(({ role }) => role))], traces: readings.map(traceOf) },
    inherited: Array.from(
      groupBy(defaults, ({ name }) => name),
      ([name, its]) => ({ name, roles: its.map(({ role }) => role) }),
    ),
    own: readings.flatMap((reading) =>
      ownNames(reading, estate.sample).flatMap((name) => (mayBeReplaced(name) ? [] : ownBound(name, reading, estate))),
    ),
  };
}
