// A mark names one commit of a state. The state keeps the mark of its last commit, and the server that of the stack's last
// commit, so comparing them tells whether a copy of the state has got ahead.

/**
 * `time` is the database's, in microseconds. The rest is the stack's name, for a script that is given nothing else, or the
 * run of the provider.
 */
export function markOf(time: string, rest: string): string {
  return `${time}.${rest}`;
}

type Mark = string | null | undefined;

export function runOf(mark: Mark): string | undefined {
  return mark?.slice(mark.indexOf('.') + 1);
}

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
 * from it, which they do just before the next commit and in a destroy. The server keeps this of their reports.
 */
export interface Reports {
  /**
   * `current` or `outdated` says whether the last report had the latest mark. With `awaited`, none has come since the last
   * commit reached its state. With null none is expected, because that commit followed none.
   */
  report: 'current' | 'outdated' | 'awaited' | null;
  /** Whether a report has been outdated, after which reports are always expected. */
  has_copy: boolean;
}

export const NO_REPORTS: Reports = { report: null, has_copy: false };

export function afterReport({ report, has_copy }: Reports, mark: Mark, latest: Mark): Reports {
  if (!isOlder(mark, latest)) return { report: 'current', has_copy };
  return report ? { report: 'outdated', has_copy: true } : NO_REPORTS;
}

/** If the reply is lost, the state has no commit to report, so none is awaited until it confirms. */
export function afterCommit({ report, has_copy }: Reports): Reports {
  return report === 'current' || has_copy ? { report: 'current', has_copy } : NO_REPORTS;
}

export function afterConfirmation({ report, has_copy }: Reports, mark: Mark, latest: Mark): Reports {
  return { report: report && mark === latest ? 'awaited' : report, has_copy };
}

/** A state whose commit was refused has none left to report. If another has committed since, it has fallen behind. */
export function saysBehind({ report }: Reports): boolean {
  return report === 'outdated' || report === 'awaited';
}
