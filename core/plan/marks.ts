// A mark names one commit of a state. The state keeps the mark of its last commit, and the server that of the stack's last
// commit, so comparing them tells whether a copy of the state has got ahead.

/** `time` is the database's, in microseconds. The mark has the stack's name for a script that is given nothing else. */
export function markOf(time: string, stack: string): string {
  return `${time}.${stack}`;
}

type Mark = string | null | undefined;

/** The marks of earlier releases have no time, and count as older than any that has. */
function timeOf(mark: Mark): number {
  return Number(mark?.match(/^(\d+)\./)?.[1] ?? 0);
}

/** A state with a later mark than the server's is not behind: the database has been restored. */
export function isOlder(mark: Mark, latest: Mark): boolean {
  return timeOf(mark) < timeOf(latest);
}

/**
 * The stock providers cannot read a state while they plan. They can only report its mark when they remove the last commit
 * from it, which they do just before the next commit and in a destroy. The server keeps what that report said:
 *
 * - `current` or `outdated`: the state that last reported had the latest mark, or an older one.
 * - `awaited`: none has reported since the last commit, which followed a report.
 * - null: the last commit followed no report, as with `create_before_destroy`, so none is expected.
 */
export type Report = 'current' | 'outdated' | 'awaited' | null;

export function afterReport(report: Report, mark: Mark, latest: Mark): Report {
  if (!isOlder(mark, latest)) return 'current';
  return report && 'outdated';
}

export function afterCommit(report: Report): Report {
  return report === 'current' || report === 'outdated' ? 'awaited' : null;
}

/** A state that fails to report has lost its last commit, as a copy does when its own commit is refused. */
export function saysBehind(report: Report): boolean {
  return report === 'outdated' || report === 'awaited';
}
