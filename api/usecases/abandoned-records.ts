import { nameOf } from '../../core/model/records.ts';
import { readGroups } from '../store/groups.ts';
import { type AbandonedRecord, abandonedRecords } from '../store/holds.ts';
import { lastApplies } from '../store/last-applies.ts';
import { nodesNamed } from '../store/nodes.ts';
import { deleteRecords } from '../store/records.ts';
import type { Db } from '../store/tables.ts';
import { removeFeatureEnvironments } from './feature-environments.ts';
import { ownWrite, type Writer } from './writer.ts';

// An apply of the provider that fails may leave a record which its state has deleted, because a host could still need it.

const FINISHING = ownWrite('Deleted by an apply that did not finish, and no longer in use');

async function dueRecords(db: Db): Promise<AbandonedRecord[]> {
  const records = await abandonedRecords(db);
  if (records.length === 0) return [];
  const applied = await lastApplies(db, { stacks: records.flatMap(({ stack }) => stack ?? []) });
  const admitting = new Set((await readGroups(db)).all.map(({ admit }) => admit?.role));
  return records.filter(
    ({ kind, name, stack }) => !(stack && applied.has(stack)) && !(kind === 'role' && admitting.has(name)),
  );
}

export async function deleteAbandonedRecords(db: Db, writer: Writer): Promise<void> {
  if ((await dueRecords(db)).length === 0) return;
  const remove = async (tx: Db): Promise<void> => {
    const due = await dueRecords(tx);
    const namesOf = (kind: string): string[] => due.filter((record) => record.kind === kind).map(nameOf);
    const nodes = await nodesNamed(tx, namesOf('node'));
    for (const kind of ['node', 'role'] as const) await deleteRecords(tx, kind, namesOf(kind));
    await removeFeatureEnvironments(tx, nodes);
  };
  await writer.transaction(FINISHING, remove, 0);
}
