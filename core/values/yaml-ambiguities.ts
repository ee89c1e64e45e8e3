import { CHOMPING_MODE, EVENT_ID, SCALAR_STYLE, type ScalarEvent } from 'js-yaml';
import { type ParsedYaml, unusualEvents, YamlError } from './yaml-parser.ts';

// The scalars to which js-yaml gives other line breaks than Ruby, PyYAML and Go do. They are refused and not corrected,
// because a correction would change a value that an inventory has already applied.

function endsWithoutLineBreak(source: string, { valueStart, valueEnd, chomping, indent }: ScalarEvent): boolean {
  if (valueEnd < source.length || valueStart === valueEnd || /[\r\n]/.test(source.charAt(valueEnd - 1))) return false;
  return chomping === CHOMPING_MODE.KEEP || (chomping === CHOMPING_MODE.CLIP && indent >= 0);
}

function ambiguityOf(source: string, event: ScalarEvent): string | undefined {
  const { style, fast, valueStart, valueEnd } = event;
  if (style === SCALAR_STYLE.LITERAL_BLOCK || style === SCALAR_STYLE.FOLDED_BLOCK) {
    if (!endsWithoutLineBreak(source, event)) return undefined;
    const advice = 'end the file with a line break to have one, or start the text with |- or >- to have none';
    return `the file ends inside a text, and YAML readers disagree on whether that ends with a line break; ${advice}`;
  }
  if (style !== SCALAR_STYLE.DOUBLE_QUOTED || fast) return undefined;
  const written = source.slice(valueStart, valueEnd).replaceAll('\\\\', '').replaceAll('\r\n', '\n');
  if (!/\\[\r\n][ \t]*[\r\n]/.test(written)) return undefined;
  const advice = 'remove the empty line, and write \\n if you mean a line break';
  return `YAML readers disagree on an empty line after a backslash in double quotes; ${advice}`;
}

/** Throws a `YamlError` at the first such scalar in what `parseYaml` has given. */
export function refuseAmbiguousText(yaml: ParsedYaml): void {
  const { source, lineAt } = yaml;
  for (const event of unusualEvents(yaml)) {
    if (event.type !== EVENT_ID.SCALAR) continue;
    const message = ambiguityOf(source, event);
    if (message) throw new YamlError(message, lineAt(event.valueEnd));
  }
}
