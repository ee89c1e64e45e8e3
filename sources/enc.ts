import { classNames } from '../core/classify/classification.ts';
import { toDeclaration } from '../core/classify/enc-answer.ts';
import type { Doubt } from '../core/gate/unproved.ts';
import { counted, shorten } from '../core/text/display.ts';
import { EncExecutable, type EncRun } from './enc-executable.ts';
import type { Source, SourceSettings, Today } from './source.ts';
import { TodaysReader } from './todays-reader.ts';

// Any ENC executable as a source. It cannot list its hosts.

interface EncSettings extends SourceSettings {
  command: string;
  /** In milliseconds. */
  timeout?: number;
}

/** When Foreman cannot be reached, its `node.rb` succeeds all the same, and writes "Serving cached ENC" to stderr. */
const FROM_CACHE = /\b(?:cached?|stale)\b/i;
const LONGEST_COMPLAINT = 120;

function doubtsOf({ complaint = '', shellSettings }: EncRun): Doubt[] {
  const doubts: Doubt[] = [];
  if (FROM_CACHE.test(complaint))
    doubts.push({ reason: 'cachedAnswer', detail: shorten(complaint, LONGEST_COMPLAINT) });
  if (shellSettings)
    doubts.push({ reason: 'sameClassifier', detail: 'the old ENC is encapi-enc, and asks the same server' });
  return doubts;
}

export function open({ command, timeout, env }: EncSettings): Source {
  const executable = new EncExecutable(command, { env, timeout });
  const reader = new TodaysReader(env);
  const complaints: string[] = [];
  return {
    classifier: {
      async today(certname) {
        const run = await executable.run(certname, (document) => reader.read(document));
        const doubts = doubtsOf(run);
        if (run.complaint && doubts.length === 0)
          complaints.push(`${certname}: ${shorten(run.complaint, LONGEST_COMPLAINT)}`);
        const result: Today = run.result;
        return { ...result, doubts: [...(result.doubts ?? []), ...doubts] };
      },
      async declare(host, { roleOf }) {
        const { result, complaint } = await executable.run(host.toLowerCase());
        if (result.kind === 'failure') throw new Error(result.reason);
        const { answer } = result;
        const notes = [
          complaint && {
            cause: 'the old ENC answered, but also wrote to stderr',
            detail: shorten(complaint, LONGEST_COMPLAINT),
          },
          answer.configData && { cause: 'its config_data is left out, and closes the gate; move that data into Hiera' },
        ];
        return {
          node: toDeclaration(host, answer, true, roleOf(classNames(answer))),
          notes: notes.filter((note) => typeof note === 'object' && note !== null),
        };
      },
      notes: () => [
        ...complaints
          .sort()
          .slice(0, 1)
          .map((first) => `the old ENC wrote to stderr for ${counted(complaints.length, 'host')} (${first})`),
        ...reader.notes(),
      ],
      close: () => reader.close(),
    },
  };
}
