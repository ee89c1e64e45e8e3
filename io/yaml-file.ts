import type { Path } from '../core/errors/problem.ts';
import type { Json } from '../core/values/json.ts';
import { lineFinder, type ReadOptions, readYaml, YamlError } from '../core/values/yaml-reader.ts';

/** For files of names and dates: a MAC address of digits must not be taken for a number. */
export const ALL_TEXT: ReadOptions = { dialect: (scalar) => (scalar === '' || scalar === 'null' ? null : scalar) };

/** The documents of a file that are not empty. A syntax error names the file and the line. */
export function readYamlFile(name: string, text: string, options: ReadOptions): Json[] {
  try {
    return readYaml(text, options).filter((document) => document !== null);
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    const lineAt = lineFinder(text);
    const pasted = text.lastIndexOf('\u00a0', error.offset);
    const hint =
      pasted < 0 ? '' : `; line ${lineAt(pasted)} has a no-break space, which YAML does not take for a space`;
    throw new Error(`${name}:${lineAt(error.offset)}: ${error.message}${hint}`);
  }
}

/** From a path to the line of the nearest entry. It reads the file again on first use, since a sound file never needs it. */
export function lineIndex(text: string): (path: Path) => number | undefined {
  const lineAt = lineFinder(text);
  let offsets: Map<string, number> | undefined;
  const index = (): Map<string, number> => {
    const entries = new Map<string, number>();
    readYaml(text, {
      dialect: () => null,
      onRepeatedKey: () => {},
      onEntry: (path, offset) => entries.has(path.join('\0')) || entries.set(path.join('\0'), offset),
    });
    return entries;
  };
  return (path) => {
    offsets ??= index();
    for (let length = path.length; length > 0; length--) {
      const offset = offsets.get(path.slice(0, length).join('\0'));
      if (offset !== undefined) return lineAt(offset);
    }
    return undefined;
  };
}
