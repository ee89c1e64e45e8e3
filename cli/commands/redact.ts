import { Argument, type Command } from 'commander';
import { RECORD_KINDS } from '../../core/model/records.ts';
import type { Redaction, RedactionBody } from '../../core/schemas/history.ts';
import { counted, printable } from '../../core/text/display.ts';
import { clientFor, defineWrite, type WriteFlags, wholeNumber } from '../options.ts';
import { show } from '../output.ts';

function redactionText(redaction: Redaction): string {
  const { values, keys, places, changes, messages, marks, gate_results, keeps_current, changeset } = redaction;
  const where = [
    counted(changes, 'change'),
    counted(messages, 'message'),
    counted(marks, 'mark'),
    counted(gate_results, 'gate result'),
  ].join(', ');
  const what = values > 0 ? counted(values, 'value') : 'what the gate showed';
  return [
    ...keys.map((each) => printable(`${each.key}: the value set by changeset ${each.changeset}`)),
    ...places.map(({ kind, name, field }) => printable(`~ ${kind} ${name}: ${field}`)),
    ...(keeps_current ? ['note: the key has another clear value now, which is still served and is not blanked'] : []),
    changeset
      ? `Blanked ${what} in ${where}. Changeset ${changeset}.`
      : `This would blank ${what} in ${where}. It cannot be undone; add --yes to do it.`,
    'Backups, logs and tofu state may still hold the secret, so change it too.',
  ].join('\n');
}

type RedactFlags = WriteFlags & { changeset?: number; yes?: boolean };

async function redact(kind: RedactionBody['kind'], name: string, key: string, flags: RedactFlags): Promise<void> {
  const body = { kind, name, key, changeset: flags.changeset, dry_run: !flags.yes };
  show(flags, await clientFor(flags).redact(body), redactionText);
}

export function addRedactCommand(program: Command): void {
  defineWrite(
    program,
    'redact',
    'Blank a secret that was stored by mistake, in all history, marks and gate results',
    'encapi redact node db01.main.example.net db_password',
    'encapi redact role roles::db classes.mysql.root_password --yes -m "stored in clear"',
  )
    .addArgument(new Argument('<kind>', 'the kind of record that had the secret').choices(RECORD_KINDS))
    .argument('<name>', 'its certname or name')
    .argument('<key>', 'a parameter, or a path such as params.db.password or classes.mysql.root_password')
    .option('--changeset <id>', 'only the value that this changeset set', wholeNumber(1))
    .option('--yes', 'do it; without this, it is only previewed')
    .action(redact);
}
