import { refusal } from '../../core/errors/encapi-error.ts';
import type { Problems } from '../../core/errors/problem.ts';
import { overrideOf } from '../../core/model/placement.ts';
import { type Node, nameOf } from '../../core/model/records.ts';
import { quote } from '../../core/text/display.ts';
import { nearKnownName, slipMessage } from '../../core/validate/near-names.ts';
import { didYouMean } from '../../core/validate/suggestions.ts';
import { readGroups } from '../store/groups.ts';
import { deleteRecords, listRecords, saveRecords } from '../store/records.ts';
import type { Db } from '../store/tables.ts';
import { unusedFeatureEnvironments } from '../store/unused-environments.ts';

// Environments that exist for as long as a timed override holds a node in them.

/** For the transaction that then moves a node into it. */
export async function createFeatureEnvironment(tx: Db, name: string, problems: Problems): Promise<void> {
  const stored = (await listRecords(tx, 'environment')).map(nameOf);
  const near = nearKnownName('environment', name, stored);
  if (near) {
    const message = slipMessage('environment', name, near, `first run: encapi status set ${name}`);
    throw refusal('invalid', [{ path: ['environment'], message }]);
  }
  const hint = didYouMean(name, stored);
  const message = `${quote(name)} is new, and exists until the override ends. Puppet needs a folder of that name${hint}`;
  problems.warn('unknown_environment', ['environment'], message);
  await saveRecords(tx, 'environment', [{ name, description: '', stack: null }]);
}

/** For a transaction that has written or deleted these nodes, which are given as they were. */
export async function removeFeatureEnvironments(tx: Db, before: (Node | undefined)[]): Promise<void> {
  const left = new Set(before.flatMap((node) => overrideOf(node?.placement)?.environment ?? []));
  const unused = left.size > 0 ? await unusedFeatureEnvironments(tx, [...left]) : [];
  if (unused.length === 0) return;
  const { all } = await readGroups(tx);
  const removable = unused.filter((name) => all.every(({ admit }) => admit?.environment !== name));
  await deleteRecords(tx, 'environment', removable);
}
