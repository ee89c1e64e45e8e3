import { quote } from '../core/text/display.ts';
import { readInput } from '../io/text-file.ts';

/** A file with one certname on each line. `#` starts a comment. A name may end in a dot, as in DNS. */
export async function hostsInFile(path: string): Promise<string[]> {
  const { name, text } = await readInput(path);
  return text.split(/\r\n?|\n/).flatMap((line, index) => {
    const host = line.replace(/#.*/, '').trim();
    if (/^[\w.-]*$/.test(host)) return host.replace(/\.$/, '') || [];
    throw new Error(
      `${name}:${index + 1}: ${quote(host)} is not a host name; give one a line, and start other lines with #`,
    );
  });
}
