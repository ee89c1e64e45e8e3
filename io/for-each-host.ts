import pLimit from 'p-limit';

/** After this many failures something is down, and asking on would only add to its load or time out. */
const GIVE_UP_AFTER = 20;

export interface HostLoop {
  concurrency: number;
  /** `ask` adds its failures to this list. */
  failures: readonly string[];
  onProgress?: (done: number, total: number) => void;
}

/** Asks about a few hosts at a time, until too many have failed. Resolves with those that were left untried. */
export async function forEachHost<Host>(
  hosts: Host[],
  { concurrency, failures, onProgress }: HostLoop,
  ask: (host: Host) => Promise<unknown>,
): Promise<Host[]> {
  const untried: Host[] = [];
  let done = 0;
  await pLimit(concurrency).map(hosts, async (host) => {
    if (failures.length >= GIVE_UP_AFTER) return void untried.push(host);
    await ask(host);
    done++;
    onProgress?.(done, hosts.length);
  });
  return untried;
}
