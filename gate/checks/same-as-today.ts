import { classNames, hasClassParameters } from '../../core/classify/classification.ts';
import type { EncAnswer } from '../../core/classify/enc-answer.ts';
import { compareClassParameters, compareWithToday, isForUnknownHost } from '../../core/gate/compare.ts';
import { type Difference, pinsOf, WHOLE_HOST } from '../../core/gate/difference.ts';
import { printable, someOf } from '../../core/text/display.ts';
import { inOwnOrder } from '../../core/values/value.ts';
import { type Host, hasValidClassesToday } from '../host.ts';

function unknownToSource({ spelledAs, today }: Host, title: string, next: EncAnswer): Difference {
  const gets = `encapi gives it ${someOf(classNames(next)) || 'an answer'}`;
  const pins = pinsOf(undefined, inOwnOrder({ classes: classNames(next), environment: next.environment }));
  const why = today?.kind === 'failure' ? `fails for it (${today.reason})` : 'does not know it';
  const [cause, detail] = spelledAs
    ? [
        'it gets an answer for the first time',
        `Puppet asks in lower case, and ${title} knows only ${printable(spelledAs)}; ${gets}`,
      ]
    : ['seeded, but no longer in the source', `${title} ${why}; ${gets}`];
  return { subject: WHOLE_HOST, cause, detail, pins, reachesPuppet: true };
}

/** Puppet must get what it gets today. */
export function sameAsToday(host: Host): Difference[] {
  const { today, next, served, verbatim, listedBy } = host;
  if (!today || next?.kind !== 'answer' || !served || !hasValidClassesToday(host)) return [];
  if (today.kind === 'failure') return listedBy.length > 0 ? [] : [unknownToSource(host, today.title, next.answer)];
  const found = compareWithToday(today.answer, next.answer, [today.title, next.title]);
  if (found.length > 0 && isForUnknownHost(today.answer)) return [unknownToSource(host, today.title, next.answer)];
  if (!today.heldClasses || verbatim || hasClassParameters(next.answer) || hasClassParameters(today.answer))
    return found;
  // Puppet gets class parameters from neither side. They still count, since they would be lost with the source.
  const held = { ...today.answer, classes: today.heldClasses };
  const unsent = compareClassParameters(held, served, [today.title, 'encapi']);
  return [...found, ...unsent.map((difference) => ({ ...difference, reachesPuppet: true }))];
}
