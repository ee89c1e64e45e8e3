import { addedVariables, withParametersReverted } from '../../core/gate/compare.ts';
import { type Difference, type DifferenceSubject, parameterOf } from '../../core/gate/difference.ts';
import type { Finding } from '../../core/gate/findings.ts';
import type { Host } from '../host.ts';
import type { CatalogComparer } from './comparer.ts';

/** Another environment also serves other files and plugins, which no catalog shows. */
function showsInCatalog({ subject }: Difference): boolean {
  return subject.kind !== 'environment' && subject.kind !== 'host';
}

function isInCatalog({ subject }: Difference): boolean {
  return subject.kind === 'catalog';
}

/**
 * A host's findings, with what its catalogs show. The differences between its two answers are the causes, and those
 * between the catalogs their effects. Without an effect, the causes are harmless. Waiving all of either waives the other,
 * except that a compile which newly fails needs a waiver of its own.
 */
export async function judgeByCatalogs(
  { certname, today, next }: Host,
  findings: Finding[],
  catalogs: CatalogComparer,
  waive: (difference: Difference) => Finding,
): Promise<Finding[]> {
  if (today?.kind !== 'answer' || next?.kind !== 'answer') return findings;
  const causes = findings.filter(({ reachesPuppet }) => reachesPuppet);
  const added = addedVariables(today.answer, next.answer);
  const readsAdded = added.length > 0 && catalogs.checksAddedVariables;
  if (causes.length === 0 && !readsAdded) return findings;

  const marked = (those: Finding[], mark: Partial<Finding>): Finding[] =>
    findings.map((finding) => (those.includes(finding) && showsInCatalog(finding) ? { ...finding, ...mark } : finding));
  const effects = (await catalogs.compare(certname, today, next)).map((effect) =>
    waive({
      ...effect,
      followsFromAnswer: causes.length > 0 && effect.subject.kind !== 'host' && !(readsAdded && isInCatalog(effect)),
    }),
  );
  if (effects.length === 0) return marked(causes, { harmless: true });

  const unwaived = causes.filter(({ waiver }) => !waiver);
  if (effects.every((effect) => effect.waiver && isInCatalog(effect)))
    return [...marked(unwaived, { waiver: effects[0]?.waiver }), ...effects];

  const waiver = causes.find((cause) => cause.waiver)?.waiver;
  if (!waiver || !unwaived.every(parameterOf)) return [...findings, ...effects];
  // The waived causes explain the effects only if the others make no difference on top of them.
  const others = [
    ...unwaived.map(({ subject }) => subject),
    ...(effects.every(isInCatalog) ? added.map((name): DifferenceSubject => ({ kind: 'parameter', name })) : []),
  ];
  if (others.length > 0) {
    const withOnlyWaived = { answer: withParametersReverted(next.answer, today.answer, others) };
    if ((await catalogs.compare(certname, withOnlyWaived, next)).length > 0) return [...findings, ...effects];
  }
  return [
    ...marked(unwaived, { harmless: true }),
    ...effects.map((effect) =>
      effect.subject.kind === 'host' ? effect : { ...effect, waiver: effect.waiver ?? waiver },
    ),
  ];
}
