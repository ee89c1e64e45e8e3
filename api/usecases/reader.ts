import { AS_STORED, hidingSecrets, type MarksByStack, type Shown } from '../../core/model/secrets.ts';
import { SensitiveFields } from '../../core/plan/sensitive.ts';
import { sensitiveFieldsOfStacks } from '../store/last-applies.ts';
import type { Db } from '../store/tables.ts';

/** What a read is told of its caller. */
export interface Reader {
  /** Without it, secrets in clear text are hidden, and so is the history. */
  readsAll: boolean;
}

export async function readMarks(db: Db): Promise<MarksByStack> {
  const stacks = await sensitiveFieldsOfStacks(db);
  return new Map(stacks.map(({ stack, sensitive }) => [stack, new SensitiveFields(sensitive)]));
}

export async function shownTo(db: Db, { readsAll }: Reader): Promise<Shown> {
  return readsAll ? AS_STORED : hidingSecrets(await readMarks(db));
}
