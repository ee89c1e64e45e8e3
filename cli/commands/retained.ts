import type { Command } from 'commander';
import type { LostRecords } from '../../core/schemas/retained.ts';
import { counted } from '../../core/text/display.ts';
import { clientFor, define, defineRead, defineWrite, type JsonFlag, type WriteFlags } from '../options.ts';
import { show, table } from '../output.ts';

const UNDELETED =
  'A discard would keep the undeleted records, which were deleted after the backup. If they are to go, delete them first.\n';

function lostText({ lost }: LostRecords, ending: (count: string) => string): string {
  if (lost.length === 0) return 'Nothing is retained.';
  const rows = lost.map(({ stack, kind, name, state }) => [stack ?? '', kind, name, state]);
  const undeleted = lost.some(({ state }) => state === 'undeleted') ? UNDELETED : '';
  return `${table(['STACK', 'KIND', 'NAME', 'STATE'], rows)}\n${undeleted}${ending(counted(lost.length, 'record'))}`;
}

export function addRetainedCommands(program: Command): void {
  const group = define(program, 'retained', 'List or discard what is served although the database has lost it');

  defineRead(group, 'list', 'List what the database has lost', 'encapi retained list').action(async (flags: JsonFlag) =>
    show(flags, await clientFor().retained(), (found) =>
      lostText(
        found,
        (count) =>
          `The database has lost ${count}. Apply their stacks, in any order. Give up what remains with: encapi retained discard`,
      ),
    ),
  );

  defineWrite(group, 'discard', 'Give every host what the database has', 'encapi retained discard --yes')
    .option('--yes', 'do it; without this, it is only previewed')
    .action(async (flags: WriteFlags & { yes?: boolean }) => {
      const client = clientFor(flags);
      const preview = 'Every host would get what the database has, or 404. Add --yes to discard';
      show(flags, await (flags.yes ? client.discardRetained() : client.retained()), (found) =>
        flags.yes
          ? `Discarded ${counted(found.lost.length, 'record')}.`
          : lostText(found, (count) => `${preview} ${count}.`),
      );
    });
}
