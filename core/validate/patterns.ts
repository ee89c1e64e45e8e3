import { networkIn } from '../match/address-text.ts';
import { isFactField } from '../match/fact-paths.ts';
import { quote } from '../text/display.ts';
import { withDoubleStar } from '../text/wildcard.ts';
import { certnameProblem, classProblem, environmentProblem, stackProblem, strayDotProblem } from './names.ts';
import { asWildcard, choicesOf, readsAsRegexInName, readsAsRegexInValue } from './regex-signs.ts';

// Finds the patterns that cannot fit what their writer meant. Under `not`, such a pattern would exclude nothing.

interface NameField {
  problem: (name: string) => string | undefined;
  /** What a valid name is like. */
  form: string;
  /** Corrects the usual slips in a pattern. */
  mend: (pattern: string) => string;
}

const CERTNAME: NameField = {
  problem: (name) => (name.includes(',') ? 'is no host name' : (certnameProblem(name) ?? strayDotProblem(name))),
  form: 'a certname is like web-1.example.net',
  mend: (pattern) => pattern.replace(/\.+/g, '.').replace(/\.$/, '').replace(/^\./, '*.'),
};

const NAME_FIELDS: Record<string, NameField> = {
  certname: CERTNAME,
  role: {
    problem: classProblem,
    form: 'a role is like roles::web_server',
    mend: (pattern) =>
      pattern
        .replace(/[/.:]+/g, '::')
        .replace(/^::/, '')
        .replaceAll('-', '_'),
  },
  environment: {
    problem: environmentProblem,
    form: 'an environment has only letters, digits and underscores',
    mend: (pattern) => pattern.replace(/[-./]/g, '_'),
  },
  stack: {
    problem: stackProblem,
    form: 'a stack has letters, digits, dots, hyphens and underscores, and starts with a letter or digit',
    mend: (pattern) => pattern,
  },
};

const BOUND_OF_SIGN: Record<string, string> = { '>=': 'at_least', '<=': 'at_most', '>': 'above', '<': 'below' };

const ONLY_STAR = 'only * is special, and a list means any of its items';
const MOST_SHOWN_ITEMS = 5;

/** A name that the pattern fits, and that is valid if any such name is. A `*` also completes the `::` of a role. */
function sampleOf(pattern: string): string {
  return pattern.replace(/(?<=\*):(?!:)|(?<!:):(?=\*)/g, '::').replace(/\*+/g, 'x');
}

function fitsSomeName({ problem }: NameField, pattern: string): boolean {
  return problem(sampleOf(pattern)) === undefined;
}

function isSound(field: NameField, pattern: string): boolean {
  return fitsSomeName(field, pattern) && !readsAsRegexInName(pattern);
}

function listOf(items: string[]): string {
  return `[${items.slice(0, MOST_SHOWN_ITEMS).map(quote).join(', ')}${items.length > MOST_SHOWN_ITEMS ? ', ...' : ''}]`;
}

function mended(field: NameField, pattern: string): string | undefined {
  const wildcard = asWildcard(pattern);
  return [pattern, wildcard, field.mend(wildcard)].find((guess) => isSound(field, guess));
}

/** The sound patterns that come nearest to a regular expression or a list in one text, if each of its parts has one. */
function nearestPatterns(field: NameField, text: string): string[] | undefined {
  const items = choicesOf(text).flatMap((choice) => choice.match(/(?:\{[\d,]{1,9}\}|[^,;\s])+/g) ?? []);
  const guesses = items.map((item) => mended(field, item));
  return guesses.length > 0 && guesses.every((guess) => guess !== undefined) ? guesses : undefined;
}

/** The patterns may fit more certnames than the regular expression does. */
export function nearestCertnames(regex: string): string[] | undefined {
  return nearestPatterns(CERTNAME, regex);
}

/** The condition that was probably meant, as YAML. */
function likelyForm(field: NameField, pattern: string): string | undefined {
  const isNegated = pattern.startsWith('!');
  const guesses = nearestPatterns(field, isNegated ? pattern.replaceAll('!', '') : pattern);
  if (!guesses) return undefined;
  const form = guesses.length === 1 ? quote(guesses.join()) : listOf(guesses);
  return isNegated ? `{not: ${form}}` : form;
}

function dotStarRemedy(pattern: string): string {
  const anyText = quote(pattern.replaceAll('.*', '*'));
  return `write ${anyText} if .* stands for any text, or ${quote(withDoubleStar(pattern))} if the dot is meant`;
}

function namePatternProblem(name: string, field: NameField, pattern: string): string | undefined {
  if (isSound(field, pattern)) return undefined;
  const form = likelyForm(field, pattern);
  if (!fitsSomeName(field, pattern)) {
    const wider = /[[?]|\\[dws]/.test(pattern) ? ', which fits more names, or list the names' : '';
    return `${quote(pattern)} fits no ${name}; ${ONLY_STAR}; ${form ? `write ${form}${wider}` : field.form}`;
  }
  const remedy = pattern.includes('.+') ? `write ${form ?? '* for any text'}` : dotStarRemedy(pattern);
  return `${quote(pattern)} reads as a regular expression, but only * is special; ${remedy}`;
}

/** The condition that a pattern spells out as text: a negation, a list of names, or a range of addresses. */
function conditionInText(pattern: string): string | undefined {
  if (/^![\w*][\w.*-]*$/.test(pattern)) return `{not: ${quote(pattern.slice(1))}}`;
  if (/^[a-z*][\w.*-]*(?:,[a-z*][\w.*-]*)+$/i.test(pattern)) return listOf(pattern.split(','));
  return /^(?:\d{1,3}\.){3}(?:x|\d{1,3} ?- ?[\d.]+)$/i.test(pattern) ? 'its subnets under in_subnet' : undefined;
}

function valuePatternProblem(pattern: string): string | undefined {
  const network = networkIn(pattern);
  if (network) {
    return `${quote(pattern)} fits only that very text; for the addresses in it, write {in_subnet: ${quote(network)}}`;
  }
  const condition = pattern.includes('**') ? undefined : conditionInText(pattern);
  if (condition)
    return `${quote(pattern)} fits only that very text; write ${condition}, or, if the text is meant, ${quote(withDoubleStar(pattern))}`;
  if (!readsAsRegexInValue(pattern)) return undefined;
  const alternatives = /^\^?\(?([\w.-]+(?:\|[\w.-]+)+)\)?\$?$/.exec(pattern)?.[1]?.split('|');
  const form = alternatives ? listOf(alternatives) : quote(asWildcard(pattern));
  const remedy = alternatives || !readsAsRegexInValue(asWildcard(pattern)) ? `write ${form}` : 'write * for any text';
  const literal = `if the other characters are meant as they stand, write ${quote(withDoubleStar(pattern))}`;
  return `${quote(pattern)} reads as a regular expression, but ${ONLY_STAR}; ${remedy}, or, ${literal}`;
}

/** What is wrong with a pattern for a field of `Subject`, and how to mend it. */
export function patternProblem(field: string, pattern: string): string | undefined {
  const name = field === 'trusted.certname' ? 'certname' : field;
  const nameField = NAME_FIELDS[name];
  const problem = nameField ? namePatternProblem(name, nameField, pattern) : valuePatternProblem(pattern);
  if (!isFactField(field)) return problem;
  const [, sign = '', bound] = /^([<>]=?) ?([\d.]+)$/.exec(pattern) ?? [];
  if (bound) return `${quote(pattern)} fits only that very text; write {${BOUND_OF_SIGN[sign]}: ${quote(bound)}}`;
  return problem?.includes('regular expression') ? `${problem}; or give it as {regex: ...}` : problem;
}
