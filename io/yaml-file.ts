import type { Path } from '../core/errors/problem.ts';
import type { Json } from '../core/values/json.ts';
import { plainOf } from '../core/values/value.ts';
import { YamlError } from '../core/values/yaml-parser.ts';
import { type ReadOptions, readYaml } from '../core/values/yaml-reader.ts';

/** Keeps every scalar as text, so that a MAC address of digits is not taken for a number. */
const ALL_TEXT: ReadOptions = { bare: (scalar) => (scalar === '' || scalar === 'null' ? null : scalar) };

/** Returns the line and the message. The parser's words make way for a cause that it cannot name. */
function explained(text: string, { line, message }: YamlError): string {
  const lines = text.split(/\r\n?|\n/, line);
  const fence = lines.findIndex((each) => each.startsWith('```'));
  if (fence >= 0)
    return `${fence + 1}: this is the fence of a Markdown code block; keep only the YAML inside the block`;
  const conflict = lines.findIndex((each) => /^<{7} /.test(each));
  if (conflict >= 0) return `${conflict + 1}: this marks a conflict of git; resolve the conflict, and remove the marks`;
  const comment = lines.findIndex((each) => /^\s*\/[/*] /.test(each));
  if (comment >= 0) return `${comment + 1}: neither JSON nor YAML has comments that start with a slash; remove it`;
  // JSON may be indented with tabs.
  if (/^ *\t/.test(lines.at(-1) ?? '') && !/^\s*[[{]/.test(text))
    return `${line}: the line is indented with a tab, which YAML does not allow; use spaces`;
  const pasted = lines.findLastIndex((each) => each.includes('\u00a0')) + 1;
  const hint = pasted > 0 ? `; line ${pasted} has a no-break space, which YAML does not take for a space` : '';
  return `${line}: ${message}${hint}`;
}

/** Calls `read`, and adds the file's name and the line to any error in the YAML. */
export function inYamlFile<Result>(name: string, text: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    throw new Error(`${name}:${explained(text, error)}`);
  }
}

/** The documents of a file that are not empty, with every scalar as text. */
export function readYamlFile(name: string, text: string): Json[] {
  const documents = inYamlFile(name, text, () => readYaml(text, ALL_TEXT));
  return documents.filter((document) => document !== null).map(plainOf);
}

/** Returns a function from a path to its line. That parses the text again on first use, which only an error needs. */
export function lineIndex(text: string, options = ALL_TEXT): (path: Path) => number | undefined {
  let lines: Map<string, number> | undefined;
  const index = (): Map<string, number> => {
    const entries = new Map<string, number>();
    readYaml(text, {
      ...options,
      onRepeatedKey: () => {},
      onEntry: ({ path, line }) => entries.has(path.join('\0')) || entries.set(path.join('\0'), line),
    });
    return entries;
  };
  return (path) => {
    lines ??= index();
    for (let length = path.length; length > 0; length--) {
      const line = lines.get(path.slice(0, length).join('\0'));
      if (line !== undefined) return line;
    }
    return undefined;
  };
}
