import { hieraSecretsIn } from '../../core/gate/hiera-log.ts';
import { printable } from '../../core/text/display.ts';
import { readTextFile } from '../../io/text-file.ts';

/** The files that a Puppet Server's Hiera reads. They are on this machine too if it is a compiler. */
export class HieraFiles {
  private unread: string | undefined;

  secretsIn(debugLogs: string[]): string[] {
    const texts = new Map<string, string | undefined>();
    return hieraSecretsIn(debugLogs, (path) => {
      if (!texts.has(path)) texts.set(path, this.read(path));
      return texts.get(path);
    });
  }

  notes(): string[] {
    if (this.unread === undefined) return [];
    const remedy = 'to see those that are not encrypted, run the gate on a compiler as the user puppet';
    return [
      printable(`diffs hide the values from Hiera files that are not readable here, such as ${this.unread}; ${remedy}`),
    ];
  }

  private read(path: string): string | undefined {
    try {
      return readTextFile(path);
    } catch {
      this.unread ??= path;
      return undefined;
    }
  }
}
