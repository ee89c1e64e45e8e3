import { setTimeout as sleep } from 'node:timers/promises';
import { atEnd } from './lifetime.ts';

const MOST_ROUNDS = 20_000;

/** Calls `round` over and over until the returned function is called, which gives every result. */
export function keepDoing(round) {
  const results = [];
  let running = true;
  const finished = (async () => {
    for (let index = 0; running && index < MOST_ROUNDS; index++) {
      results.push(await round(index));
      await sleep(2);
    }
  })();
  const stop = async () => {
    running = false;
    await finished;
    return results;
  };
  atEnd(stop);
  return stop;
}
