import { afterAll, beforeAll, onTestFinished, test } from 'vitest';

let sharedCleanUps = null;
const fileCleanUps = [];

/** Runs `cleanUp` when the test ends or, inside `setUpOnce` and `inSteps`, when the suite ends. */
export function atEnd(cleanUp) {
  if (sharedCleanUps) sharedCleanUps.push(cleanUp);
  else onTestFinished(cleanUp);
}

export function atEndOfFile(cleanUp) {
  fileCleanUps.push(cleanUp);
}

/** Runs the last one first, and runs them all even if one fails. */
async function runAll(cleanUps) {
  const errors = [];
  for (const cleanUp of cleanUps.splice(0).reverse()) {
    try {
      await cleanUp();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw errors[0];
}

export function endFile() {
  return runAll(fileCleanUps);
}

/** Gives a function that runs some work, and keeps what the work makes until the current suite has ended. */
function keptForSuite() {
  const cleanUps = [];
  afterAll(() => {
    // Work that has timed out has not handed the clean-ups back to the tests.
    if (sharedCleanUps === cleanUps) sharedCleanUps = null;
    return runAll(cleanUps);
  });
  return async (work) => {
    sharedCleanUps = cleanUps;
    try {
      return await work();
    } finally {
      if (sharedCleanUps === cleanUps) sharedCleanUps = null;
    }
  };
}

/**
 * Runs `setUp` once for the tests of a suite, and keeps the servers, databases and folders that it makes until the last
 * of them has ended. The returned object then has the fields of what `setUp` returned.
 */
export function setUpOnce(setUp) {
  const shared = {};
  const keep = keptForSuite();
  beforeAll(async () => void Object.assign(shared, await keep(setUp)));
  return shared;
}

/**
 * Gives `step`, which declares a test that goes on from where the step before it ended. A step gets the fields that
 * `setUp` and the earlier steps returned. If it is run alone, it first runs those steps. If one fails, so do the later.
 */
export function inSteps(setUp) {
  const keep = keptForSuite();
  const after = (earlier, work) => {
    let result = null;
    return () => (result ??= earlier().then(async (shared) => ({ ...shared, ...(await work(shared)) })));
  };
  let last = after(async () => ({}), setUp);
  return (title, work) => {
    const reach = after(last, work);
    last = reach;
    test(title, () => keep(reach));
  };
}
