import { brokenToday, compareAnswers, type Difference, WHOLE_HOST } from '../../core/gate/compare.ts';
import { type Executables, runEnc } from '../enc-executable.ts';
import { hasClassesToday } from '../host.ts';
import type { Check, CheckOptions } from './check.ts';

async function compare(executables: Executables, certname: string): Promise<Difference[]> {
  const [before, after] = [await runEnc(executables, 'old', certname), await runEnc(executables, 'new', certname)];
  if (after.kind === 'failure') return [{ subject: WHOLE_HOST, cause: 'the new ENC fails', detail: after.reason }];
  if (before.kind === 'failure') {
    return [{ subject: WHOLE_HOST, cause: 'the old ENC fails', detail: before.reason, brokenToday: true }];
  }
  if (before.answer.classes.length === 0 && after.answer.classes.length > 0)
    return brokenToday(before.answer, 'the old ENC');
  return compareAnswers(before.answer, after.answer, ['the old ENC', 'the new ENC']);
}

/** Today's ENC executable and the new one must give Puppet the same. */
export function executablesAgree({ executables }: CheckOptions): Check {
  return {
    // A name that starts with a hyphen would be an option to the executables.
    differences: (host) =>
      executables && host.served && hasClassesToday(host) && !host.certname.startsWith('-')
        ? compare(executables, host.certname)
        : [],
  };
}
