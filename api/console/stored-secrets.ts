import type { Services } from '../http/services.ts';
import type { Position } from '../store/feed.ts';
import type { StoredSecret } from '../usecases/secrets.ts';

/** The search reads every record, so its result is kept until the next change. */
const FOUND = new WeakMap<Position, StoredSecret[]>();

/** The records with a secret in clear text that a lookup gives to anyone. */
export async function openSecrets({ settings, follower, jobs }: Services): Promise<StoredSecret[]> {
  if (settings.requireReadToken) return [];
  await follower.confirm();
  const position = follower.records.position as Position;
  const found = FOUND.get(position) ?? (await jobs.read('console', 'storedSecrets', {}));
  FOUND.set(position, found);
  return found;
}
