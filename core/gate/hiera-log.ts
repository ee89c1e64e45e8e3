// A Puppet Server's debug log says what Hiera has found, and in which file, but not whether it had to decrypt it.

const NAMED_LIKE_SECRETS = /secret|vault/i;
const HAS_ENCRYPTED_VALUES = /ENC\[|-----BEGIN PGP/;
const FOUND = /^( *)Found key: "(?!lookup_options").*?" value: (.*(?:\n\1(?: .*|[\]}]))*)/m;
const ESCAPED: Record<string, string> = { n: '\n', t: '\t', r: '\r' };

/** The strings in the value that one place has given, without the keys of its hashes. */
function textsFoundIn(place: string): string[] {
  return Array.from(place.match(FOUND)?.[2]?.matchAll(/"((?:[^"\\]|\\.)*)"( =>)?/g) ?? [])
    .flatMap(([, text = '', isKey]) => (isKey ? [] : text))
    .map((text) => text.replace(/\\(.)/g, (_all, letter) => ESCAPED[letter] ?? letter));
}

function firstLine(text: string): string {
  return text.split('\n', 1)[0] ?? '';
}

/**
 * The texts that Hiera has found and that may be secrets. A text is none only if its file has it in clear, and neither
 * `convert_to` nor the name of its level or file says otherwise. `readFile` gives nothing for a file that it cannot read.
 */
export function hieraSecretsIn(debugLogs: string[], readFile: (path: string) => string | undefined): string[] {
  const secretsIn = (place: string, isMarked: boolean): string[] => {
    const texts = textsFoundIn(place);
    const path = firstLine(place).match(/^ *Path "(.*)"$/)?.[1];
    if (texts.length === 0 || isMarked || path === undefined || NAMED_LIKE_SECRETS.test(path)) return texts;
    const file = readFile(path);
    if (file === undefined) return texts;
    return HAS_ENCRYPTED_VALUES.test(file) ? texts.filter((text) => !file.includes(text)) : [];
  };
  return debugLogs.flatMap((lookup) => {
    const isConverted = /convert_to lookup_option .*Sensitive/.test(lookup);
    const [, ...levels] = lookup.split(/^(?= *Hierarchy entry ")/m);
    return levels.flatMap((level) => {
      const isMarked = isConverted || NAMED_LIKE_SECRETS.test(firstLine(level));
      return level.split(/^(?= *(?:Path|URI) ")/m).flatMap((place) => secretsIn(place, isMarked));
    });
  });
}
