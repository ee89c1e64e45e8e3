import { beforeAll, onTestFinished } from 'vitest';

let sharedCleanUps = null;

/** Runs `cleanUp` when the test ends or, inside `setUpOnce`, when the suite ends. */
export function atEnd(cleanUp) {
  if (sharedCleanUps) sharedCleanUps.push(cleanUp);
  else onTestFinished(cleanUp);
}

/**
 * Runs `setUp` once for the tests of a suite, and keeps the servers, databases and folders that it makes until the last
 * of them has ended. The returned object then has the fields of what `setUp` returned.
 */
export function setUpOnce(setUp) {
  const shared = {};
  beforeAll(async () => {
    const cleanUps = [];
    const cleanUpAll = async () => {
      for (const cleanUp of cleanUps.toReversed()) await cleanUp();
    };
    sharedCleanUps = cleanUps;
    try {
      Object.assign(shared, await setUp());
      return cleanUpAll;
    } catch (error) {
      await cleanUpAll();
      throw error;
    } finally {
      sharedCleanUps = null;
    }
  });
  return shared;
}
