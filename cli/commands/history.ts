import type { Command } from 'commander';
import { MASS_CHANGE_ADVICE } from '../../core/plan/brake.ts';
import { changeLines } from '../../core/plan/plan-text.ts';
import type { ChangesetView, HistoryEntry, HistoryFilter, Revert } from '../../core/schemas/history.ts';
import { counted, printable } from '../../core/text/display.ts';
import type { JsonFlag, PlanFlags } from '../options.ts';
import { clientFor, defineRead, defineWrite, releasesBrake, wholeNumber } from '../options.ts';
import { diffText, paint, print, show, table, toSeconds, warn } from '../output.ts';

function changesetTable(changesets: ChangesetView[]): string {
  const rows = changesets.map((row) => [
    row.changeset,
    toSeconds(row.at),
    row.actor,
    row.stack,
    row.changes,
    row.git_commit?.slice(0, 12),
    row.message,
  ]);
  return table(['CHANGESET', 'AT', 'ACTOR', 'STACK', 'CHANGES', 'COMMIT', 'MESSAGE'], rows);
}

function heading({ changeset, at, actor, stack, git_commit, message }: HistoryEntry): string {
  const parts = [
    `changeset ${changeset}`,
    toSeconds(at),
    `by ${actor}`,
    stack && `stack ${stack}`,
    git_commit && `commit ${git_commit}`,
    message,
  ];
  return paint.bold(printable(parts.filter(Boolean).join('  ')));
}

function historyText(entries: HistoryEntry[]): string {
  const texts = entries.map((entry, index) => {
    const opens = entries[index - 1]?.changeset !== entry.changeset;
    return (opens ? `\n${heading(entry)}\n` : '') + diffText(changeLines([entry]));
  });
  return texts.join('').trimStart() || 'No changes.';
}

function outcome({ reverts, changes, changeset }: Revert): string {
  const size = counted(changes.length, 'record');
  return changeset
    ? `Reverted changeset ${reverts} as changeset ${changeset}: ${size}.`
    : `Reverting changeset ${reverts} would change ${size}.`;
}

export function addHistoryCommands(program: Command): void {
  defineRead(
    program,
    'history [certname]',
    'List changesets, or the changes of one node, role, group or changeset',
    'encapi history',
    'encapi history k8swrk01.main.example.net',
    'encapi history --changeset 12',
  )
    .option('--role <name>', 'the changes of this role')
    .option('--group <name>', 'the changes of this group')
    .option('--changeset <number>', 'the changes in this changeset', wholeNumber(1))
    .option('--limit <count>', 'at most this many (default: 50)', wholeNumber(1, 10_000))
    .option(
      '--before <number>',
      'only those with a lower changeset number or, in a list of changes, id',
      wholeNumber(1),
    )
    .action(async (certname: string | undefined, { json, ...filter }: JsonFlag & HistoryFilter) => {
      if (certname ?? filter.role ?? filter.group ?? filter.changeset)
        show({ json }, await clientFor().history({ ...filter, certname }), historyText);
      else show({ json }, await clientFor().changesets(filter), changesetTable);
    });

  defineWrite(
    program,
    'revert',
    'Undo a changeset with a new one',
    'encapi revert 12 --dry-run',
    'encapi revert 12 -m "wrong rack"',
  )
    .argument('<changeset>', 'its number, from encapi history', wholeNumber(1))
    .option('--dry-run', 'only show what it would change')
    .option('--allow-mass-change', 'release the brake')
    .action(async (id: number, flags: PlanFlags) => {
      const client = clientFor(flags);
      const preview = await client.revert(id, { dry_run: true });
      const notes = (preview.notes ?? []).map((note) => `note: ${printable(note)}\n`).join('');
      if (!flags.json) print(diffText(changeLines([...preview.changes, ...(preview.reached ?? [])])) + notes);
      const allow_mass_change = releasesBrake(flags);
      if (flags.dryRun && preview.brake && !allow_mass_change)
        warn(`the revert will be refused: ${preview.brake}. ${MASS_CHANGE_ADVICE}`);
      show(flags, flags.dryRun ? preview : await client.revert(id, { allow_mass_change }), outcome);
    });
}
