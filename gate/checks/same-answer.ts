import type { Classification } from '../../core/classify/classification.ts';
import { inFinalForm, toClassification } from '../../core/classify/enc-answer.ts';
import { compareAnswers, type Difference } from '../../core/gate/compare.ts';
import type { Host } from '../host.ts';
import type { Check } from './check.ts';

function differences({ served, declared, today }: Host): Difference[] {
  if (!served) return [];
  const against = (title: string, expected: Classification): Difference[] =>
    compareAnswers(inFinalForm(expected), served, [title, 'encapi']);
  return [
    ...(declared ? against('the inventory', declared) : []),
    ...today.flatMap(({ title, answer, hasClasses }) => (hasClasses ? against(title, toClassification(answer)) : [])),
  ];
}

/** encapi must answer what the inventory declares, and what each source answers today. */
export function sameAnswer(): Check {
  return { differences };
}
