import { SingleBar } from 'cli-progress';

export type OnProgress = (done: number, total: number) => void;

/** Shows a bar while `work` runs. Off a terminal, cli-progress writes nothing. */
export async function withBar<Result>(
  label: string,
  work: (onProgress: OnProgress) => Promise<Result>,
): Promise<Result> {
  const bar = new SingleBar({
    format: `${label} [{bar}] {value}/{total}, {eta_formatted} left`,
    clearOnComplete: true,
  });
  let started = false;
  try {
    return await work((done, total) => {
      if (started) bar.update(done);
      else bar.start(total, done);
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
