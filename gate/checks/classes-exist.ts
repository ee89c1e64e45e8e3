import { classNames } from '../../core/classify/classification.ts';
import type { Difference } from '../../core/gate/difference.ts';
import { someOf } from '../../core/text/display.ts';
import type { Check, CheckOptions } from './check.ts';

/** Each class that encapi gives must be in the control repo, in the host's environment. */
export function classesExist({ classes }: CheckOptions): Check {
  const unchecked = new Set<string>();
  return {
    async differences({ served }) {
      if (!classes || !served) return [];
      const verdicts = await Promise.all(
        classNames(served).map(async (name) => ({ name, verdict: await classes.check(served.environment, name) })),
      );
      return verdicts.flatMap(({ name, verdict }): Difference[] => {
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
