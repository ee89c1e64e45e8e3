import fc from 'fast-check';
import { TRICKY_STRINGS } from './arbitraries.ts';

// ENC documents as people and scripts write them. They are made as text, so that no code of encapi has a say in them.

const bareWord = fc.oneof(
  fc.constantFrom(
    ...`yes no No ON off true FALSE yEs null ~ y n 0644 089 0x1F 0b101 1,000 80,443 1_000 12:30 1:02:03 1:02.5 1e3
      1.0e+3 30.0 -0.0 9.10 .5 1. .inf -.inf .nan :web ::1 :a-b +1 1.2.3 10.0.0.1/24 52:54:00:12:34:56 it's a"b Zürich ☃`.split(
      /\s+/,
    ),
  ),
  fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }).map(String),
  fc.integer({ min: -5, max: 500 }).map(String),
  fc.integer({ min: -99, max: 99 }).map((whole) => `${whole}.0`),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
  fc
    .string({ unit: fc.constantFrom(...'0159.,_:ex'), minLength: 1, maxLength: 6 })
    // The versions of Ruby disagree on a number with two separators in a row.
    .map((text) => `1${text.replace(/([,_])[,_]+/g, '$1')}5`),
);

function escaped(text) {
  const code = (character) => `\\U${character.codePointAt(0).toString(16).padStart(8, '0')}`;
  return `"${text.replace(/["\\]|[^ -~é😀]/gu, code)}"`;
}

const quotedText = fc
  .oneof(
    fc.constantFrom(...TRICKY_STRINGS.filter((text) => text !== '<<')),
    fc.string({ unit: 'binary', maxLength: 6 }),
  )
  .map((text) => escaped(text.replaceAll('\0', '')));
const tagged = fc.constantFrom(
  '!!str 1',
  '!!float 3',
  "! '5'",
  '!ruby/symbol "a b"',
  '!binary aGk=',
  '!vault 7',
  "'it''s'",
);
const scalar = fc.oneof(bareWord, bareWord, quotedText, tagged);

const tree = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    scalar,
    fc.record({ items: fc.array(tie('value'), { minLength: 1, maxLength: 3 }), flow: fc.boolean() }),
    fc.record({
      entries: fc.array(fc.tuple(scalar, tie('value')), { minLength: 1, maxLength: 5 }),
      flow: fc.boolean(),
    }),
  ),
})).value;

function flow(value) {
  // Inside brackets, these would end the scalar, or be a syntax error to Ruby.
  if (typeof value === 'string') return /^:|^[^"]*,/.test(value) ? `! '${value}'` : value;
  if (value.items) return `[${value.items.map(flow).join(', ')}]`;
  return `{${value.entries.map(([key, item]) => `${flow(key)}: ${flow(item)}`).join(', ')}}`;
}

/** What follows a key's colon or an item's dash. */
function block(value, indent) {
  if (typeof value === 'string') return ` ${value}\n`;
  if (value.flow || (value.items ?? value.entries).length === 0) return ` ${flow(value)}\n`;
  const parts = value.items?.map((item) => ['-', item]) ?? value.entries.map(([key, item]) => [`${key}:`, item]);
  return `\n${parts.map(([lead, item]) => indent + lead + block(item, `${indent}  `)).join('')}`;
}

function named(names, values) {
  const entries = fc.uniqueArray(fc.tuple(fc.constantFrom(...names), values), { selector: ([name]) => name });
  return fc.record({ entries, flow: fc.boolean() });
}

const CLASSES = ['roles::web', 'base', 'web', 'web::globals', 'ntp', 'a_b', 'zz'];
const params = named(['rack', 'acl', 'ports', 'zone', 'b', 'a10', 'a9'], tree);
const classes = fc.oneof(
  fc.record({ items: fc.shuffledSubarray(CLASSES), flow: fc.boolean() }),
  named(CLASSES, fc.oneof(fc.constant('~'), params)),
);

export const encDocumentText = fc
  .tuple(
    fc.shuffledSubarray(['classes', 'environment', 'parameters'], { minLength: 1 }),
    fc.record({ classes, environment: fc.constantFrom('production', 'testing', 'Feat_1', '~'), parameters: params }),
    fc.constantFrom('', '', ':'),
    fc.constantFrom('', '---\n'),
  )
  .map(
    ([fields, values, colon, start]) =>
      start + fields.map((field) => `${colon}${field}:${block(values[field], '  ')}`).join(''),
  );
