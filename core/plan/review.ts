import { LIMITS } from '../errors/limits.ts';
import { type FieldChange, parameterOfField } from '../model/field-changes.ts';
import { isDangerous as isDangerousImpact, isDisruptive } from '../model/impact.ts';
import type { Change } from '../schemas/stacks.ts';
import { counted, printable, shorten, someOf } from '../text/display.ts';
import { ADMITTED_HOST } from './describe.ts';
import { actionSuffix, fieldLabel, GROUPED_FROM, isDangerousField, nameRows, showValue } from './plan-text.ts';

// The changes of a plan as tofu shows them to a reviewer: a line for each changed field, with equal changes in one.
// What is dangerous comes first, and is never cut.

const ORDINARY_LINES = 200;
const VALUE_LENGTH = 100;

/** In the order in which they are listed. */
const RANKS = ['deletion', 'dangerous', 'loss', 'ordinary'] as const;
type Rank = (typeof RANKS)[number];

interface Entry {
  rank: Rank;
  sign: string;
  /** What follows the name of the record. */
  text: string;
  /** What tells it from another entry whose values are shortened to the same text. */
  identity?: string;
}

type EqualEntries = Entry & { kind: string; names: string[] };

function fieldEntry(record: Change, change: FieldChange): Entry {
  const { impact, through } = record;
  const isDangerous = impact ? isDangerousImpact(impact) && isDangerousField(change) : change.field === 'admit';
  const isParameter = parameterOfField(change.field) !== undefined;
  const start = `${actionSuffix(record)}: ${fieldLabel(change)}`;
  if (change.after === undefined && (isParameter || !isDangerous)) {
    // The old value is left out, because nothing says any more whether it is sensitive.
    const rank = impact && change.field.startsWith('params.') ? 'loss' : 'ordinary';
    return {
      rank: isDangerous ? 'dangerous' : rank,
      sign: '~',
      text: `${through ? start : `: ${fieldLabel(change)}`} disappears`,
    };
  }
  const values = [showValue(change.before, change.exact_before), showValue(change.after, change.exact_after)];
  if (change.before === undefined) values[0] = '(unset)';
  if (change.after === undefined) values[1] = '(unset)';
  const length = isDangerous && !isParameter ? Number.POSITIVE_INFINITY : VALUE_LENGTH;
  const text = `${start}: ${values.map((value) => shorten(value, length)).join(' -> ')}`;
  return { rank: isDangerous ? 'dangerous' : 'ordinary', sign: '~', text, identity: values.join('\n') };
}

function entriesOf(change: Change): Entry[] {
  const { action, impact, fields } = change;
  if (action === 'delete') return [{ rank: impact ? 'deletion' : 'dangerous', sign: '-', text: actionSuffix(change) }];
  // Where facts are not known, a host is named although no field is known to change.
  const isUnexplained = action !== 'create' && isDangerousImpact(impact) && !fields.some(isDangerousField);
  if (isUnexplained && change.through)
    return [
      { rank: 'dangerous', sign: '~', text: actionSuffix(change) },
      ...fields.map((field) => fieldEntry(change, field)),
    ];
  if (action !== 'create' || isDisruptive(impact)) return fields.map((field) => fieldEntry(change, field));
  const values = fields.map(
    (field) => `${fieldLabel(field)}: ${shorten(showValue(field.after, field.exact_after), VALUE_LENGTH)}`,
  );
  const rank = fields.some(({ field }) => field === 'admit') ? 'dangerous' : 'ordinary';
  return [{ rank, sign: '+', text: values.length > 0 ? ` (${shorten(values.join(', '), 1000)})` : '' }];
}

function equalLines({ rank, sign, text, kind, names }: EqualEntries): string[] {
  if (names.length < GROUPED_FROM) return names.map((name) => `${sign} ${kind} ${printable(name)}${text}`);
  const heading = `${rank === 'loss' ? '!' : sign} ${counted(names.length, kind)}${text}`;
  if (rank === 'loss' || rank === 'ordinary') return [heading, `    ${someOf(names)}`];
  return [heading, ...nameRows(names).map((row) => `    ${row}`)];
}

function keyOf(kind: string, { sign, text, identity }: Entry): string {
  return [kind, sign, text, identity].join('\n');
}

/** An ordinary change of a group and the many nodes that get just that change share a line. */
function joinReachedNodes(equal: Map<string, EqualEntries>): void {
  for (const entry of equal.values()) {
    if (entry.kind !== 'group' || entry.names.length > 1) continue;
    const key = keyOf('node', { ...entry, text: ` (through group ${entry.names[0]})${entry.text}` });
    const reached = equal.get(key);
    if (reached?.rank !== 'ordinary' || reached.names.length < GROUPED_FROM) continue;
    entry.text += `, for ${counted(reached.names.length, 'node')}: ${someOf(reached.names)}`;
    equal.delete(key);
  }
}

/** `changes` must have the dangerous ones first, as `eachChange` gives them. `total` is their number. */
export function reviewLines(changes: Iterable<Change>, total: number): string[] {
  const equal = new Map<string, EqualEntries>();
  let read = 0;
  let characters = 0;
  for (const change of changes) {
    const ofChange = entriesOf(change);
    // Each node repeats the defaults of its role, so there can be far more to read than the desired set has.
    if (characters > LIMITS.planCharacters && ofChange.every(({ rank }) => RANKS.indexOf(rank) > 1)) break;
    read++;
    for (const entry of ofChange) {
      const key = keyOf(change.kind, entry);
      characters += key.length;
      const entries = equal.get(key) ?? { ...entry, kind: change.kind, names: [] };
      entries.names.push(change.name);
      equal.set(key, entries);
    }
  }
  joinReachedNodes(equal);
  const rankOf = ({ rank, names }: EqualEntries): Rank =>
    rank === 'loss' && names.length < GROUPED_FROM ? 'ordinary' : rank;
  // Definitions first, then the changes that reach the most nodes.
  const weight = ({ kind, names }: EqualEntries): number =>
    ['node', ADMITTED_HOST].includes(kind) ? (names.length < GROUPED_FROM ? 0 : names.length) : Number.MAX_SAFE_INTEGER;
  const sorted = [...equal.values()].sort((a, b) => weight(b) - weight(a));
  const linesOf = (rank: Rank): string[] => sorted.filter((entries) => rankOf(entries) === rank).flatMap(equalLines);
  const ordinary = linesOf('ordinary');
  const cut = [
    ordinary.length > ORDINARY_LINES && counted(ordinary.length - ORDINARY_LINES, 'more line'),
    read < total && counted(total - read, 'more change'),
  ].filter(Boolean);
  return [
    ...RANKS.slice(0, -1).flatMap(linesOf),
    ...ordinary.slice(0, ORDINARY_LINES),
    ...(cut.length > 0 ? [`... and ${cut.join(' and ')}. None is a deletion, or reclassifies a host`] : []),
  ];
}
