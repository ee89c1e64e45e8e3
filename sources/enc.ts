import { classNames } from '../core/classify/classification.ts';
import { toDeclaration } from '../core/classify/enc-answer.ts';
import { EncExecutable } from './enc-executable.ts';
import type { Source, SourceSettings } from './source.ts';

// Any ENC executable as a source. It cannot list its hosts.

interface EncSettings extends SourceSettings {
  command: string;
  /** In milliseconds. */
  timeout?: number;
}

export function open({ command, timeout, env }: EncSettings): Source {
  const executable = new EncExecutable(command, { env, timeout });
  return {
    classifier: {
      today: (certname) => executable.run(certname),
      async declare(host, { roleOf }) {
        const outcome = await executable.run(host.toLowerCase());
        if (outcome.kind === 'failure') throw new Error(outcome.reason);
        return { node: toDeclaration(host, outcome.answer, true, roleOf(classNames(outcome.answer))), notes: [] };
      },
      assumptions: () =>
        executable.shellSettingsUsed.length > 0
          ? ['the old ENC asks the server that this shell names, since it has no settings of its own']
          : [],
    },
  };
}
