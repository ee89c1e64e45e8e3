import { hasSecretName } from '../errors/secret-names.ts';
import {
  bareAt,
  bracketedAt,
  contentAt,
  indentedAt,
  matchFrom,
  quotedAt,
  type SettingValue,
  withoutEntities,
} from './setting-values.ts';
import { FILLED_IN } from './stand-ins.ts';

// Decides whether a name in a text is that of a setting, in any common syntax, and not a word of a sentence.
// No pattern here looks further than a fixed distance, unless the value that it finds is then passed over.

/** A name in a text, from `start` to `end`. */
export interface Mention {
  text: string;
  name: string;
  start: number;
  end: number;
}

type Form = (mention: Mention) => SettingValue | undefined;

const LINE_START = /(?<=(?:^|\n)([ \t]{0,80}(?:- {1,8})?)["':]?)/y;
const END_OF_LINE = /[\r\n]|[ \t][#;]|,(?=\r?\n|$)/g;
const END_OF_ASSIGNMENT = /[\r\n]|[ \t][#;]|[ \t;&,][\w-]{1,40}=|;[\w ]{1,40}=|[;,](?=\r?\n|$)/g;
const END_OF_WORD = /[\s"'<]|[&,][\w-]{1,40}=|;[\w ]{1,40}=|[;,)}\]](?![^\s;,)}\]])/g;
const END_OF_ITEM = /[\r\n,}\]"']/g;
/** These are also words of English, which a sentence may put before any other word. */
const PLAIN_WORD = /^(?:pass(?:word|wd|phrase)?|secret|token|credential|\w+ key)s?\.?$/i;
const QUESTION_FLAG = /^(?:no|ask|skip|with|without|use|show|prompt|generate|reset)-/;
const NEXT_WORD_OF_SENTENCE = /^(?:to|is|and|or|for|if|option|flag)$/;

function before({ text, start }: Mention, pattern: RegExp): RegExpExecArray | null {
  return matchFrom(pattern, text, start);
}

/** Returns where the value begins, if the sticky pattern matches after the name. */
function after({ text, end }: Mention, pattern: RegExp): number | undefined {
  const found = matchFrom(pattern, text, end);
  return found ? end + found[0].length : undefined;
}

/** Reads a value in quotes or brackets, or else one that ends at `stop`. */
function valueAt(text: string, start: number, stop: RegExp): SettingValue | undefined {
  if (matchFrom(FILLED_IN, text, start)) return undefined;
  if (matchFrom(/[[{]/y, text, start)) return bracketedAt(text, start);
  return matchFrom(/["']/y, text, start) ? quotedAt(text, start) : bareAt(text, start, stop);
}

/** In `"Password: " + answer`, the quote after the name ends a string and opens none. */
function closesString(text: string, start: number): boolean {
  return (
    matchFrom(/(?:"(?!"")|'(?!''))(?:\s|[,)\]};]{1,9}(?:[\s"']|$)|[+.]\$?\w{1,80}[+.]["'])/y, text, start) !== null
  );
}

/** Reads one word that no sentence would have: it mixes letters and digits, and is no address. */
function oddWordAt(text: string, start: number): SettingValue | undefined {
  const word = matchFrom(/["']?([^\s"']{0,200})/y, text, start)?.[1] ?? '';
  const isOdd = word.length >= 6 && /\d/.test(word) && /[a-z]/i.test(word) && !/:\/\/|@[\w-]+\.|\.so$/.test(word);
  return isOdd ? valueAt(text, start, END_OF_WORD) : undefined;
}

/** A name and a value that are entries of their own, as in Kubernetes, in many XML files and in PHP's `define`. */
const namedEntry: Form = (mention) => {
  const { text } = mention;
  if (before(mention, /(?<=\bdefine\( ?["'])/y)) {
    const start = after(mention, /["'], ?/y);
    return start === undefined ? undefined : valueAt(text, start, END_OF_WORD);
  }
  if (!before(mention, /(?<=\b(?:name|key)["']? ?(?:=>|[:=>]) ?["']?)/iy)) return undefined;
  const start = after(mention, /["']?,?\s{0,80}["':]?value["']? ?(?:=>|[:=]) ?/iy);
  if (start !== undefined) return valueAt(text, start, END_OF_ITEM);
  const content = after(mention, /["']>|<\/\w{1,9}>\s{0,80}<(?:value|string)>/y);
  return content === undefined ? undefined : contentAt(text, content);
};

const element: Form = (mention) => {
  const start = after(mention, /(?: [^<>]{0,200})?(?<!\/)>/y);
  return start !== undefined && before(mention, /(?<=<(?:\w{1,20}:)?)/y) ? contentAt(mention.text, start) : undefined;
};

/** INI, TOML, Ruby's hashes, XML's attributes, variables of the shell, URLs and `--flag=value`. */
const assignment: Form = (mention) => {
  const { text } = mention;
  const isOwnLine = before(mention, LINE_START) !== null;
  const start = after(mention, /(?:["']\]?)?[ \t]{0,80}(?:=>|:?=(?![=~]))[ \t]{0,80}(?:Sensitive\()?/y);
  if (start === undefined || closesString(text, start)) return undefined;
  if (!isOwnLine && after(mention, /=[ \t]/y)) return undefined;
  const value = valueAt(text, start, isOwnLine ? END_OF_ASSIGNMENT : END_OF_WORD);
  const isAttribute = value && !value.isCollection && after(mention, /="/y);
  return isAttribute ? { ...value, text: withoutEntities(value.text) } : value;
};

/** A key of YAML that begins its line. A capital letter and several words make it a sentence. */
function blockEntry(mention: Mention, start: number, column: number): SettingValue | undefined {
  const { text, name } = mention;
  const mayBeSentence = /^[A-Z][a-z]+(?: key)?$/.test(name);
  if (matchFrom(/\*[\w-]{1,80}(?!\S)|![a-z]{1,20} /y, text, start)) return undefined;
  if (name === 'passwd' && matchFrom(/(?:files|compat|sss|ldap|nis|db)\b/y, text, start)) return undefined;
  const opening = matchFrom(/([|>][-+\d]{0,2})?[ \t]{0,80}(?:(?<=[ \t])#[^\r\n]{0,200})?(?=[\r\n]|$)/y, text, start);
  if (opening) {
    const block = indentedAt(text, start + opening[0].length, column);
    if (opening[1]) return { ...block, text: block.written.replace(/\n[ \t]+/g, '\n') };
    return mayBeSentence && !/[:"]/.test(block.text) ? undefined : { ...block, isCollection: true };
  }
  const isSentence = mayBeSentence && matchFrom(/[^\s"'[{]\S{0,200} [^\s#]/y, text, start);
  return isSentence ? oddWordAt(text, start) : valueAt(text, start, END_OF_LINE);
}

/** JSON, YAML, Ruby's keywords and HTTP's headers. */
const entry: Form = (mention) => {
  const { text } = mention;
  const inJson = after(mention, /["'][ \t]{0,80}:\s{0,80}(?=["'[{])/y);
  if (inJson !== undefined) return valueAt(text, inJson, END_OF_ITEM);
  const start = after(mention, /["']?[ \t]{0,80}:(?!:)[ \t]{0,80}(?:(?:&[\w-]{1,80}|!!\w{1,9}) ){0,2}/y);
  if (start === undefined || closesString(text, start) || before(mention, /(?<=\/)/y)) return undefined;
  const isQuoted = matchFrom(/["']/y, text, start);
  if (!isQuoted && after(mention, /:\S/y)) return oddWordAt(text, start);
  const indent = before(mention, LINE_START)?.[1];
  if (indent !== undefined && !after(mention, /["']:[^\r\n]{1,200},/y))
    return blockEntry(mention, start, indent.length);
  const isItem = before(mention, /(?<=[{[(,;"']\s{0,80})/y) && !matchFrom(/[^\s,]{1,200} [^\s}\]]/y, text, start);
  return isQuoted || isItem ? valueAt(text, start, END_OF_ITEM) : oddWordAt(text, start);
};

/** Says whether an argument of a command is a flag whose value is a secret. */
export function isSecretFlag(argument: string): boolean {
  const name = /^--?(\w[\w.-]*)$/.exec(argument)?.[1];
  return name !== undefined && hasSecretName([name]) && !QUESTION_FLAG.test(name);
}

/** `--flag value`, also as two items of a list. */
const flag: Form = (mention) => {
  if (!before(mention, /(?<=(?:^|[\s"'])--?)/y) || QUESTION_FLAG.test(mention.name)) return undefined;
  const start = after(mention, /[ \t]{1,80}(?![-|>&[{\\\s])|["'], ?(?=["'][^-])/y);
  const value = start === undefined ? undefined : valueAt(mention.text, start, END_OF_WORD);
  return value && !NEXT_WORD_OF_SENTENCE.test(value.text) ? value : undefined;
};

/** A name and a value with only space between them, as in the files of Redis, OpenLDAP and BIND. */
const directive: Form = (mention) => {
  const { text, name } = mention;
  const start = after(mention, /[ \t]{1,80}(?=[^\s=:{[(#])/y);
  if (start === undefined || before(mention, /(?<=[/-])/y)) return undefined;
  const isLast = matchFrom(/(?:"[^"\n]{1,200}"|\S{1,200})[ \t]{0,80}(?:[;#\r\n]|$)/y, text, start);
  if (PLAIN_WORD.test(name)) return isLast ? oddWordAt(text, start) : undefined;
  const isWhole = isLast || /community/.test(name);
  return isWhole && before(mention, LINE_START) ? valueAt(text, start, END_OF_WORD) : undefined;
};

const FORMS = [namedEntry, element, assignment, entry, flag, directive];

/** Returns the value that the text gives to a name, if it gives one. */
export function settingAt(mention: Mention): SettingValue | undefined {
  for (const form of FORMS) {
    const value = form(mention);
    if (value) return value;
  }
  return undefined;
}
