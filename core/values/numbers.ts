function significantDigits(literal: string): string {
  const digits = literal.replace(/[eE].*|[-+.]/g, '');
  return digits.match(/[1-9](?:\d*[1-9])?/)?.[0] ?? '';
}

/** Whether a decimal literal comes back as the same number after a trip through a double. */
export function isExactNumber(literal: string): boolean {
  const value = Number(literal);
  // From 1e21 on, a whole number would reach Ruby as a Float.
  const becomesFloat = Math.abs(value) >= 1e21 && /^[-+]?\d+$/.test(literal);
  return Number.isFinite(value) && !becomesFloat && significantDigits(literal) === significantDigits(String(value));
}

const MAY_BE_INEXACT = /[\d.]{16}|\d[eE][-+]?\d{3}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?/g;

/**
 * `JSON.parse`, except that a number which would be rounded comes back as Infinity.
 * Validation then refuses it by its path, together with every other problem.
 */
export function parseJsonUnrounded(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!MAY_BE_INEXACT.test(text)) return value;
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    token[0] === '"' || isExactNumber(token) ? token : '1e999',
  );
  return marked === text ? value : JSON.parse(marked);
}

/** `JSON.parse`, except that each number comes back as its text. */
export function parseJsonWithNumbersAsText(text: string): unknown {
  return JSON.parse(text.replace(STRING_OR_NUMBER, (token) => (token[0] === '"' ? token : `"${token}"`)));
}
