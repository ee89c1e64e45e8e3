import { addedVariables, withParametersReverted } from '../../core/gate/compare.ts';
import { type Difference, type DifferenceSubject, parameterOf } from '../../core/gate/difference.ts';
import type { Finding } from '../../core/gate/findings.ts';
import { hasReason } from '../../core/gate/unproved.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { Host } from '../host.ts';
import type { CatalogComparer, Comparison } from './comparer.ts';

// Decides what a host's catalogs mean for its findings. The differences between its two answers are the causes, and those
// between its catalogs their effects. Without an effect, the causes are harmless.

type Waive = (difference: Difference) => Finding;

function isInCatalog({ subject }: Difference): boolean {
  return subject.kind === 'catalog';
}

/** A compile that newly fails always needs a waiver of its own. */
function isFailure({ subject }: Difference): boolean {
  return subject.kind === 'host';
}

function marked(findings: Finding[], those: Finding[], mark: Partial<Finding>): Finding[] {
  return findings.map((finding) => (those.includes(finding) ? { ...finding, ...mark } : finding));
}

/**
 * Passes the result of the effects on to the causes that they stand for. Where nothing was compiled, that is only the
 * parameters, since another class nearly always changes a run.
 */
function byEffects(findings: Finding[], causes: Finding[], effects: Finding[], isCompared: boolean): Finding[] {
  if (effects.length === 0) return marked(findings, causes, { harmless: true });
  const open = causes.filter(
    (cause) => !cause.waiver && (isCompared || parameterOf(cause) || effects.every(isInCatalog)),
  );
  const closing = effects.filter((effect) => !effect.waiver || isFailure(effect));
  if (closing.length === 0) return [...marked(findings, open, { waiver: effects[0]?.waiver }), ...effects];
  const areUnproved = closing.every(({ isUnproved }) => isUnproved);
  return [...marked(findings, areUnproved ? open : [], { isUnproved: true }), ...effects];
}

/** Anything on a server can change a catalog, so a waived cause covers only what is not proved, and no effect. */
async function judgeOnServers(
  host: Host,
  given: Finding[],
  catalogs: CatalogComparer,
  waive: Waive,
): Promise<Finding[]> {
  const { certname, today, next, served, sentByDefault } = host;
  if (today?.kind === 'failure' || next?.kind !== 'answer') return given;
  // The servers run the real executables with the real Ruby, which settles these.
  const findings = given.filter(
    (its) => !hasReason(its, 'unusualSpelling', 'cobblerScript', 'shellSettings', 'addedVariables'),
  );
  const causes = findings.filter(({ reachesPuppet }) => reachesPuppet);
  // Whether withheld class parameters reach Puppet depends on a setting of the new server.
  const withholdsNothing = sameValue(served?.classes, sentByDefault?.classes);
  const knowsAnswers = today !== undefined && findings.length === given.length && withholdsNothing;
  const answersAreSame = knowsAnswers && causes.length === 0;
  const { effects, isCompared } = await catalogs.compare(certname, { old: today ?? 'unknown', next, answersAreSame });
  const isDoubt = (effect: Difference): boolean => effect.isUnproved === true && !hasReason(effect, 'failsOnServers');
  const causesWaiver = knowsAnswers && causes.every(({ waiver }) => waiver) ? causes[0]?.waiver : undefined;
  const judged = effects
    // Two runs with the same answer are the same, whatever their catalogs do not show.
    .filter((effect) => !(answersAreSame && isDoubt(effect)))
    .map(waive)
    .map((effect) => (isDoubt(effect) ? { ...effect, waiver: effect.waiver ?? causesWaiver } : effect));
  return byEffects(
    findings,
    causes.filter((cause) => !isFailure(cause)),
    judged,
    isCompared,
  );
}

/** Only a Puppet Server shows the choice of an agent's environment, and data that another terminus reads. */
function showsInLocalCatalog({ subject }: Difference): boolean {
  return !['environment', 'config-data', 'host'].includes(subject.kind);
}

function asBrokenToday({ effects }: Comparison): Difference[] {
  return effects
    .filter(isFailure)
    .map((effect) => ({ ...effect, cause: 'it fails to compile under the answer that it keeps', brokenToday: true }));
}

/** Here only the answers differ between the two compiles, so waiving all causes waives their effects. */
async function judgeLocally(
  host: Host,
  given: Finding[],
  catalogs: CatalogComparer,
  waive: Waive,
  compileAll: boolean,
): Promise<Finding[]> {
  const { certname, today, next } = host;
  if (today?.kind !== 'answer' || next?.kind !== 'answer') return given;
  const findings = given.filter((finding) => !hasReason(finding, 'addedVariables'));
  const causes = findings.filter(({ reachesPuppet }) => reachesPuppet);
  const added = addedVariables(today.answer, next.answer);
  if (causes.length + added.length === 0) {
    if (!compileAll) return findings;
    return [...findings, ...asBrokenToday(await catalogs.compare(certname, { old: undefined, next })).map(waive)];
  }

  const { effects: found, isCompared } = await catalogs.compare(certname, { old: today, next });
  const effects = found.map((effect) =>
    waive({ ...effect, followsFromAnswer: added.length === 0 && !isFailure(effect) }),
  );
  const shown = causes.filter(showsInLocalCatalog);
  const unwaived = causes.filter(({ waiver }) => !waiver);
  const waiver = causes.find((cause) => cause.waiver)?.waiver;
  if (!waiver || !unwaived.every(parameterOf) || effects.every((effect) => effect.waiver && !isFailure(effect)))
    return byEffects(findings, shown, effects, isCompared);

  // The waived causes explain the effects only if the others make no difference on top of them.
  const others = [
    ...unwaived.map(({ subject }) => subject),
    ...(effects.some(isFailure) ? [] : added.map((name): DifferenceSubject => ({ kind: 'parameter', name }))),
  ];
  if (others.length > 0) {
    const withOnlyWaived = { answer: withParametersReverted(next.answer, today.answer, others) };
    const rest = (await catalogs.compare(certname, { old: withOnlyWaived, next })).effects;
    if (rest.some((effect) => !effect.isUnproved || !waive(effect).waiver))
      return byEffects(findings, shown, effects, isCompared);
  }
  return [
    ...marked(findings, unwaived, { harmless: true }),
    ...effects.map((effect) => (isFailure(effect) ? effect : { ...effect, waiver: effect.waiver ?? waiver })),
  ];
}

/** A host's findings, with what its catalogs show. `compileAll` also compiles a host whose answer stays the same. */
export function judgeByCatalogs(
  host: Host,
  findings: Finding[],
  catalogs: CatalogComparer,
  waive: Waive,
  compileAll = false,
): Promise<Finding[]> {
  return catalogs.servers
    ? judgeOnServers(host, findings, catalogs, waive)
    : judgeLocally(host, findings, catalogs, waive, compileAll);
}
