import type { Command } from 'commander';
import { withSecretsHidden } from '../../core/plan/hidden-secrets.ts';
import { changeLines } from '../../core/plan/plan-text.ts';
import type { ChangesetView, HistoryEntry, HistoryFilter, Revert, RevertBody } from '../../core/schemas/history.ts';
import { counted, printable } from '../../core/text/display.ts';
import type { FormatFlag, JsonFlag, PlanFlags } from '../options.ts';
import { clientFor, defineRead, defineWrite, formatOption, releasesBrake, wholeNumber } from '../options.ts';
import { diffText, failAtBrake, paint, print, show, summaryMarkdown, table, toSeconds } from '../output.ts';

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

function outcome({ changesets, changes, changeset }: Revert): string {
  const size = counted(changes.length, 'record');
  const undone = `${changesets.length === 1 ? 'changeset' : 'changesets'} ${changesets.join(', ')}`;
  return changeset
    ? `Reverted ${undone} as changeset ${changeset}: ${size}.`
    : `Reverting ${undone} would change ${size}.`;
}

/** Without a changeset, `--git-commit` says what to undo, and is not recorded as the commit of the revert. */
async function revert(id: number | undefined, flags: PlanFlags & FormatFlag, command: Command): Promise<void> {
  const { gitCommit: sha = '', dryRun } = flags;
  if (id === undefined && sha === '') command.error('error: give the number of a changeset, or --git-commit');
  const client = clientFor(id === undefined ? { message: flags.message } : flags);
  const send = (body: RevertBody): Promise<Revert> =>
    id === undefined ? client.revertGitCommit(sha, body) : client.revert(id, body);
  const preview = await send({ dry_run: true });
  const allow_mass_change = releasesBrake(flags);
  const brake = allow_mass_change ? undefined : preview.brake;
  const changes = [...preview.changes, ...(preview.reached ?? [])].map(withSecretsHidden);
  const notes = (preview.notes ?? []).map((note) => `note: ${printable(note)}\n`).join('');
  const asMarkdown = (): string => `${summaryMarkdown('encapi revert', { ...preview, changes }, brake)}\n\n`;
  if (!flags.json) print(flags.format === 'markdown' ? asMarkdown() : diffText(changeLines(changes)) + notes);
  show(flags, dryRun ? preview : await send({ allow_mass_change, effect: preview.effect }), outcome);
  failAtBrake(dryRun ? brake : undefined, 'the revert');
}

export function addHistoryCommands(program: Command): void {
  defineRead(
    program,
    'history [certname]',
    "List changesets, those that changed one host's answer, or the changes of one record or changeset",
    'encapi history',
    'encapi history k8swrk01.main.example.net',
    'encapi history --changeset 12',
  )
    .option('--node <certname>', "the changes of this node's record, whether or not they changed its answer")
    .option('--role <name>', 'the changes of this role')
    .option('--group <name>', 'the changes of this group')
    .option('--changeset <number>', 'the changes in this changeset', wholeNumber(1))
    .option('--limit <count>', 'at most this many (default: 50)', wholeNumber(1, 10_000))
    .option(
      '--before <number>',
      'only those with a lower changeset number or, in a list of changes, id',
      wholeNumber(1),
    )
    .action(
      async (
        host: string | undefined,
        { json, node, ...filter }: JsonFlag & HistoryFilter & { node?: string },
        command: Command,
      ) => {
        if (host && (node ?? filter.role ?? filter.group))
          command.error('error: give a certname, --node, --role or --group, not several');
        if (host ?? node ?? filter.role ?? filter.group ?? filter.changeset)
          show({ json }, await clientFor().history({ ...filter, host, certname: node }), historyText);
        else show({ json }, await clientFor().changesets(filter), changesetTable);
      },
    );

  defineWrite(
    program,
    'revert',
    'Undo a changeset, or with only --git-commit all those of that commit, with one new changeset',
    'encapi revert 12 --dry-run',
    'encapi revert 12 -m "wrong rack"',
    'encapi revert --git-commit 4f2a9c1',
  )
    .argument('[changeset]', 'its number, from encapi history', wholeNumber(1))
    .option('--dry-run', 'only show what it would change')
    .option('--allow-mass-change', 'release the brake')
    .addOption(formatOption())
    .action(revert);
}
