import { messageOf } from '../core/errors/message.ts';
import type { Path } from '../core/errors/problem.ts';
import { isAtSecret, withoutQuotedSecret } from '../core/errors/secret-names.ts';
import { ambiguity, keywordMeaning } from '../core/values/ambiguous-scalars.ts';
import type { Value } from '../core/values/value.ts';
import { readYaml } from '../core/values/yaml-reader.ts';
import { yamlValue } from '../core/values/yaml-writer.ts';
import { bareInYaml, bareKeyInValue } from './bare-scalars.ts';

// What a cell of a table means, and the cell for a value. Reading a cell that was written here gives the same value.

/** A cell that starts with this holds any value, as a YAML inventory has it. Spreadsheets leave such a cell alone. */
const YAML_CELL = 'yaml:';
/** An empty cell is more likely an oversight, so a node without a role or an environment says so. */
export const NONE_CELL = '(none)';

/** How spreadsheets in other languages save a Boolean. Some of these are names too, so they count only in upper case. */
const TRANSLATED_TRUE =
  /^(?:WAHR|VRAI|VERDADERO|VERDADEIRO|VERO|WAAR|SANT|SAND|SANN|TOSI|PRAWDA|PRAVDA|IGAZ|DOĞRU|ИСТИНА)$/;
const TRANSLATED_FALSE = /^(?:FALSCH|FAUX|FALSO|ONWAAR|FALSKT?|USANN|EPÄTOSI|FAŁSZ|NEPRAVDA|HAMIS|YANLIŞ|ЛОЖЬ)$/;

/** Text that is blank, that a spreadsheet would take for a formula, or that a terminal would act on. */
const UNSAFE_TEXT = /^\s*$|^[=+\-@\uff1d\uff0b\uff0d\uff20]|(?!\n)[\p{Cc}\u2028\u2029\ufeff]/u;

function booleanMeaning(word: string): boolean | undefined {
  if (TRANSLATED_TRUE.test(word)) return true;
  return TRANSLATED_FALSE.test(word.toUpperCase()) ? false : (keywordMeaning(word) ?? undefined);
}

function yamlCell(cell: string, path: Path): Value {
  const refuse = (message: string): never => {
    throw new Error(message);
  };
  try {
    const [value = null, second] = readYaml(cell.slice(YAML_CELL.length), {
      bare: (text, place) => bareInYaml(text, [...path, ...place.path], refuse),
      bareKey: (text) => bareKeyInValue(text, path, refuse),
    });
    return second === undefined ? value : refuse('it holds several documents');
  } catch (error) {
    throw new Error(`the YAML after ${YAML_CELL} cannot be used: ${withoutQuotedSecret(path, messageOf(error))}`);
  }
}

/** For a heading, a certname, a role or an environment, which are never Booleans. */
export function nameInCell(cell: string): string {
  const name = cell.trim();
  return name.startsWith(YAML_CELL) ? String(yamlCell(name, [])) : name;
}

/** A cell is text, unless it is TRUE or FALSE, or holds YAML. It throws if the cell is ambiguous. */
export function valueInCell(cell: string, path: Path): Value {
  if (cell.startsWith(YAML_CELL)) return yamlCell(cell, path);
  const word = cell.trim();
  const meaning = booleanMeaning(word);
  if (meaning === undefined) return cell;
  if (/^(?:true|false)$/i.test(word)) return meaning;
  if (isAtSecret(path))
    throw new Error(`could be text or a Boolean; for the text, write ${YAML_CELL} and then the text in quotes`);
  throw new Error(ambiguity(word, `${YAML_CELL}"${word}"`, String(meaning).toUpperCase()));
}

export function cellOfName(name: string): string {
  const isPlain =
    name === name.trim() && !name.includes('\n') && !name.startsWith(YAML_CELL) && !UNSAFE_TEXT.test(name);
  return isPlain ? name : YAML_CELL + yamlValue(name, 'inventory');
}

export function cellOfValue(value: Value): string {
  if (typeof value === 'boolean') return String(value);
  const isPlain =
    typeof value === 'string' &&
    !value.startsWith(YAML_CELL) &&
    !UNSAFE_TEXT.test(value) &&
    booleanMeaning(value.trim()) === undefined;
  return isPlain ? value : YAML_CELL + yamlValue(value, 'inventory');
}
