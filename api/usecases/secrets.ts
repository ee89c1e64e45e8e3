import { refusal } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { formatPath, type Problem } from '../../core/errors/problem.ts';
import { nameOf, RECORD_KINDS, type RecordKind, type Records } from '../../core/model/records.ts';
import { storedSecretsOf, type WithValues } from '../../core/model/secrets.ts';
import { newSecrets } from '../../core/plan/new-secrets.ts';
import type { SensitiveFields } from '../../core/plan/sensitive.ts';
import type { Step, Steps } from '../../core/plan/steps.ts';
import { nodeFromFeed, roleFromFeed } from '../store/feed-rows.ts';
import { eachNode } from '../store/nodes.ts';
import { listRecords } from '../store/records.ts';
import { lostRows, type RetainedRow } from '../store/retained.ts';
import { TABLES } from '../store/rows.ts';
import type { Db } from '../store/tables.ts';
import { readMarks } from './reader.ts';

// Secrets in clear text, on a server whose lookups need no token.

function valuesOf(row: RetainedRow): WithValues[] {
  if (!row.record || row.kind === 'token') return [];
  if (row.kind === 'node') return [nodeFromFeed(row.record, 'whole')];
  return [row.kind === 'role' ? roleFromFeed(row.record) : TABLES.group.fromRow(row.record)];
}

/** A secret that the database has lost is still being served, so its record may come back with it. */
export async function refuseNewSecrets(
  tx: Db,
  steps: Steps,
  sensitive?: SensitiveFields,
  advice?: string,
): Promise<void> {
  let problems: Problem[] = [];
  for (const kind of RECORD_KINDS) {
    const adding = (steps[kind] as Step<Records[RecordKind]>[]).flatMap(({ before, after }) => {
      const earlier = before ? [before] : [];
      return after && newSecrets(kind, after, earlier, sensitive).length > 0 ? { after, earlier } : [];
    });
    if (adding.length === 0) continue;
    const lost = new Map(
      (
        await lostRows(
          tx,
          kind,
          adding.map(({ after }) => nameOf(after)),
        )
      ).map((row) => [row.name, valuesOf(row)]),
    );
    problems = problems.concat(
      adding.flatMap(({ after, earlier }) =>
        newSecrets(kind, after, [...earlier, ...(lost.get(nameOf(after)) ?? [])], sensitive, advice),
      ),
    );
  }
  if (problems.length > 0) throw refusal('invalid', problems.slice(0, LIMITS.listedProblems), problems.length);
}

export interface StoredSecret {
  kind: RecordKind;
  name: string;
  stack: string | null;
  /** Where in the record its secrets are. */
  fields: string[];
}

/** The records that have a secret in clear text. It needs a transaction. */
export async function storedSecrets(tx: Db): Promise<StoredSecret[]> {
  const found: StoredSecret[] = [];
  const marks = await readMarks(tx);
  for (const kind of RECORD_KINDS.toReversed()) {
    for await (const record of kind === 'node' ? eachNode(tx, {}) : await listRecords(tx, kind)) {
      const fields = [...new Set(storedSecretsOf(record, marks).map(formatPath))];
      if (fields.length > 0) found.push({ kind, name: nameOf(record), stack: record.stack, fields });
    }
  }
  return found;
}
