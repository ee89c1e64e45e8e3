/** Escapes a user's text, so that it cannot become markup, a link or a mention. */
export function markdownText(raw: string): string {
  return raw.replace(/[\\`*_[\]<>|~&#!@$]|:(?=\/\/)/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A user's text as code, where nothing is markup. It must be one line. */
export function markdownCode(raw: string): string {
  return `\`${raw.replaceAll('`', "'")}\``;
}
