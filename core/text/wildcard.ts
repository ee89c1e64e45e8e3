/** Compiles a pattern in which `*` stands for any text and nothing else is special. */
export function wildcardTest(pattern: string): (text: string) => boolean {
  const [first = '', ...rest] = pattern.split('*');
  const last = rest.pop();
  if (last === undefined) return (text) => text === first;
  return (text) => {
    if (!text.startsWith(first) || !text.endsWith(last)) return false;
    let position = first.length;
    for (const part of rest) {
      const found = text.indexOf(part, position);
      if (found < 0) return false;
      position = found + part.length;
    }
    return text.length - last.length >= position;
  };
}

export function matchesWildcard(pattern: string, text: string): boolean {
  return wildcardTest(pattern)(text);
}

/** Whether any of the patterns fits a host's name, in any letter case. */
export function matchesAnyHost(patterns: readonly string[], host: string): boolean {
  return patterns.some((pattern) => matchesWildcard(pattern.toLowerCase(), host.toLowerCase()));
}

/** `**` fits what `*` does, and says that the other characters of the pattern are meant as they stand. */
export function withDoubleStar(pattern: string): string {
  return pattern.includes('*') ? pattern.replace('*', '**') : `${pattern}**`;
}
