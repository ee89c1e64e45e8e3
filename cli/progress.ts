import progress, { SingleBar } from 'cli-progress';

export type OnProgress = (done: number, total: number) => void;

const LOG_EVERY_MS = 10_000;

/** Shows a bar while `work` runs. Off a terminal it writes nothing, or with `alsoInLogs` a line now and then. */
export async function withBar<Result>(
  label: string,
  work: (onProgress: OnProgress) => Promise<Result>,
  alsoInLogs = false,
): Promise<Result> {
  const bar = new SingleBar({
    format: `${label} [{bar}] {value}/{total}, {eta_formatted} left`,
    clearOnComplete: process.stderr.isTTY,
    noTTYOutput: alsoInLogs,
    // Before the first items are done, the library's estimate is a word such as INF.
    formatTime: (time, options, step) =>
      Number.isFinite(time) ? progress.Format.TimeFormat(time, options, step) : '?',
    notTTYSchedule: LOG_EVERY_MS,
  });
  let started = false;
  try {
    return await work((done, total) => {
      if (!started && done === total) return;
      if (!started) bar.start(total, done);
      bar.setTotal(total);
      bar.update(done);
      started = true;
    });
  } finally {
    bar.stop();
  }
}

/** For work that cannot be counted: shows what is going on and for how long. */
export async function withClock<Result>(label: string, work: () => Result | Promise<Result>): Promise<Result> {
  const clock = new SingleBar({ format: `${label} ({duration_formatted})`, clearOnComplete: true, fps: 2 });
  clock.start(1, 0);
  try {
    return await work();
  } finally {
    clock.stop();
  }
}
