import { inFinalForm } from '../../core/classify/enc-answer.ts';
import { compareAnswers } from '../../core/gate/compare.ts';
import type { Check } from './check.ts';

/** encapi must answer what the inventory declares. */
export function sameAsDeclared(): Check {
  return {
    differences: ({ served, declared, admittedBy }) =>
      served && declared && !admittedBy
        ? compareAnswers(inFinalForm(declared), served, ['the inventory', 'encapi'])
        : [],
  };
}
