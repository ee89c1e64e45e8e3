import { classNames } from '../../core/classify/classification.ts';
import type { Difference } from '../../core/gate/difference.ts';
import { someOf } from '../../core/text/display.ts';
import type { Check, CheckOptions } from './check.ts';

/** Each class that encapi gives must be in the control repo, in the host's environment. */
export function classesExist({ controlRepo }: CheckOptions): Check {
  const unchecked = new Set<string>();
  return {
    differences({ served }) {
      if (!controlRepo || !served) return [];
      return classNames(served).flatMap((name): Difference[] => {
        const verdict = controlRepo.check(served.environment, name);
        if (verdict.kind === 'unchecked') unchecked.add(name);
        if (verdict.kind !== 'missing') return [];
        const cause = `class \`${name}\` is not in the control repo`;
        return [{ subject: { kind: 'class', name }, cause, detail: verdict.reason }];
      });
    },
    notes: () =>
      unchecked.size > 0 ? [`classes not checked against the control repo: ${someOf([...unchecked].sort())}`] : [],
  };
}
