// Tells a regular expression from a pattern in which only `*` is special, and from an ordinary value.

/** Whether it has a `*`, and each is a single one that follows a dot. */
function hasOnlyDotStars(pattern: string): boolean {
  return pattern.includes('*') && !/(?<!\.)\*/.test(pattern);
}

/** The other signs of a regular expression are characters that no name has. */
export function readsAsRegexInName(pattern: string): boolean {
  return hasOnlyDotStars(pattern) || pattern.includes('.+');
}

const SIGNS = [
  /^\^./,
  /\.\+/,
  /\(\?[:=!i]/,
  // With spaces around it, a bar is punctuation.
  /\S\|\S/,
  /\\(?:\.|[dws](?![\w-]))/,
  // A class has a range, as in [0-9], or digits that continue a word, as in el[89].
  /\[\^?(?:[\d_]{0,10}(?:\d-\d|[a-z]-[a-z]|[A-Z]-[A-Z])){1,4}[\d_.-]{0,10}\]/,
  /\w\[\d{2,10}\]/,
  // The patterns of a shell, as in b?, rack-?1 and b{1,2}.
  /^(?:\w{1,2}|[\w.-]*[\d_.-])\?[\w.?*-]*$/,
  /\w\{\w{1,20}(?:,|\.\.)\w/,
];
const URL_OR_WINDOWS_PATH = /^(?:[a-z][a-z\d+]{1,20}:\/\/|[a-z]:\\|\\\\)/i;
const BETWEEN_SLASHES = /^\/[^/]+\/$/;
/** These are the ordinary values that have the form `/x/`. */
const TOP_FOLDER =
  /^\/(?:apps?|backups?|bin|boot|data|dev|etc|exports?|home|lib|media|mnt|opt|root|run|srv|tmp|usr|var)\/$/;

/** A `**` says that the pattern is meant as it stands. A `.*` after a digit ends an address or a version. */
export function readsAsRegexInValue(pattern: string): boolean {
  if (pattern.includes('**')) return false;
  if (hasOnlyDotStars(pattern) && /(?<![\d*])\.\*/.test(pattern)) return true;
  if (URL_OR_WINDOWS_PATH.test(pattern) || TOP_FOLDER.test(pattern)) return false;
  return BETWEEN_SLASHES.test(pattern) || pattern.startsWith('/^') || SIGNS.some((sign) => sign.test(pattern));
}

/** One regular expression for each choice, as `web\d` and `app\d` for `(web|app)\d`. */
export function choicesOf(regex: string): string[] {
  const [, before = '', choices = regex, after = ''] = /^([^(|]*)\((?:\?:)?(?!\?)([^()]*)\)([^(|]*)$/.exec(regex) ?? [];
  return choices.split('|').map((choice) => `${before}${choice}${after}`);
}

const VARYING_PART = /(?:\\[dws]|\[[^[\]]{1,40}\])(?:[*+?]|\{[\d,]{1,9}\})?|(?<!\\)\.[*+]|\?/g;

/** The nearest pattern to a regular expression, for a message to offer. */
export function asWildcard(regex: string): string {
  const inner = /^\/(.+)\/i?$/.exec(regex)?.[1];
  const source = (inner ?? regex).replace(/^\\A/, '^').replace(/\\z$/i, '$');
  const isOpen = inner !== undefined || source.startsWith('^') || source.endsWith('$');
  const start = isOpen && !source.startsWith('^') ? '*' : '';
  const end = isOpen && !source.endsWith('$') ? '*' : '';
  const body = source
    .replace(/^\^|\$$/g, '')
    .replace(VARYING_PART, '*')
    .replaceAll('\\.', '.');
  const pattern = `${start}${body}${end}`.replace(/\*+/g, '*');
  return hasOnlyDotStars(pattern) ? pattern.replace('*', '**') : pattern;
}
