import { classNames } from '../core/classify/classification.ts';
import { toDeclaration } from '../core/classify/enc-answer.ts';
import { counted } from '../core/text/display.ts';
import { EncExecutable } from './enc-executable.ts';
import type { Source, SourceSettings } from './source.ts';
import { TodaysReader } from './todays-reader.ts';

// Any ENC executable as a source. It cannot list its hosts.

interface EncSettings extends SourceSettings {
  command: string;
  /** In milliseconds. */
  timeout?: number;
}

/** Foreman's `node.rb`, for one, says only on stderr that it gives an answer from its cache. */
const COMPLAINED = 'the old ENC answered, but also wrote to stderr';

function assumptionsOf({ shellSettingsUsed, complaints }: EncExecutable): string[] {
  const [example] = [...complaints].sort();
  return [
    shellSettingsUsed.length > 0 &&
      'the old ENC asks the server that this shell names, since it has no settings of its own',
    example &&
      `the old ENC's answers are current, although it wrote to stderr for ${counted(complaints.size, 'host')} (${example.join(': ')})`,
  ].filter((item) => typeof item === 'string');
}

export function open({ command, timeout, env }: EncSettings): Source {
  const executable = new EncExecutable(command, { env, timeout });
  const reader = new TodaysReader(env);
  return {
    classifier: {
      today: (certname) => executable.run(certname, (document) => reader.read(document)),
      async declare(host, { roleOf }) {
        const outcome = await executable.run(host.toLowerCase());
        if (outcome.kind === 'failure') throw new Error(outcome.reason);
        const detail = executable.complaints.get(host.toLowerCase());
        return {
          node: toDeclaration(host, outcome.answer, true, roleOf(classNames(outcome.answer))),
          notes: detail ? [{ cause: COMPLAINED, detail }] : [],
        };
      },
      assumptions: () => [...assumptionsOf(executable), ...reader.assumptions()],
      isEncapiEnc: () => executable.isEncapiEnc,
      close: () => reader.close(),
    },
  };
}
