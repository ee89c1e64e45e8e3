import { LIMITS } from '../errors/limits.ts';
import type { Path, Problems } from '../errors/problem.ts';
import { isFactField } from '../match/fact-paths.ts';
import { admittedNode, sentFieldsOf } from '../match/groups.ts';
import { parseMatch } from '../match/parse.ts';
import { holds, type Rule, requiredTests, testsOf } from '../match/rule.ts';
import { Subject } from '../match/subject.ts';
import { admitsOnFacts, isOnCertificate, restsOnFacts } from '../match/trust.ts';
import { type DeclaredGroup, type DeclaredSet, toGroup } from '../model/declarations.ts';
import type { Group } from '../model/records.ts';
import { parametersOf } from '../model/secrets.ts';
import { hasEncryptedPart } from '../values/clear-secrets.ts';
import type { JsonObject } from '../values/json.ts';
import { scalarsIn } from '../values/paths.ts';
import { checkAdmissionOrder } from './admission-order.ts';
import { checkListedExclusions } from './listed-exclusions.ts';
import { classProblem, environmentProblem, groupProblem } from './names.ts';
import { patternProblem } from './patterns.ts';
import { checkClasses } from './records.ts';
import { checkUnseenParameters } from './unseen-parameters.ts';
import { checkParameters, checkText, checkValue, warnOfSecrets } from './values.ts';

const FORGEABLE = 'the match rests on facts, and an agent can send any fact';
const NARROW = 'add a condition that every member must meet and not every host does,';

function checkEncryptedValues(group: DeclaredGroup, rule: Rule, at: Path, problems: Problems): void {
  if (!restsOnFacts(rule)) return;
  for (const { path, value } of parametersOf({ params: group.params, classes: group.classes })) {
    if (![...scalarsIn(value, path)].some(([, scalar]) => hasEncryptedPart(String(scalar)))) continue;
    const remedy = `${NARROW} under trusted, certname, role, environment, stack or params`;
    problems.error([...at, ...path], `is encrypted, but ${FORGEABLE}, so any host could get it; ${remedy}`);
  }
}

/** Each path is sent with every lookup, and kept for every host. */
export function checkFactPathCount(groups: Group[], problems: Problems): void {
  const { size } = new Set(groups.flatMap(sentFieldsOf));
  if (size > LIMITS.factPaths)
    problems.error(
      ['groups'],
      `all rules together would read ${size} paths under facts and trusted; the limit is ${LIMITS.factPaths}`,
    );
}

function checkAdmit(group: DeclaredGroup, rule: Rule, path: Path, problems: Problems): void {
  const { role, environment } = group.admit ?? {};
  if (typeof role === 'string') problems.error([...path, 'role'], classProblem(role));
  if (typeof environment === 'string') problems.error([...path, 'environment'], environmentProblem(environment));
  if (admitsOnFacts(rule)) {
    problems.error(path, `${FORGEABLE}, so any host could get itself admitted; ${NARROW} under trusted or certname`);
    return;
  }
  if (!requiredTests(rule, isOnCertificate)) {
    problems.error(
      path,
      'needs a pattern under match.certname, or a condition under match.trusted; to admit every host, write certname: "*"',
    );
    return;
  }
  // The name, the stack and the facts are not known here.
  const isKnown = (part: Rule): boolean =>
    testsOf(part).every(({ field }) => field !== 'certname' && field !== 'stack' && !isFactField(field));
  const subject = new Subject(admittedNode(toGroup(group), ''));
  const failing = rule.kind === 'all' && rule.rules.find((part) => isKnown(part) && !holds(part, subject));
  if (!failing) return;
  const field = testsOf(failing)[0]?.field ?? 'match';
  const reason = 'a host that is not listed has no parameters, and only the role and environment that admit gives';
  problems.error(path, `would admit no host, because of the condition on ${field}: ${reason}`);
}

/** Returns the rule of a match that may be written. A stored one only has to parse. */
export function checkMatch(match: JsonObject, path: Path, problems: Problems): Rule | undefined {
  const { errorCount } = problems;
  checkValue(match, path, problems);
  if (problems.errorCount === errorCount) checkListedExclusions(match, path, problems);
  if (problems.errorCount > errorCount) return undefined;
  const rule = parseMatch(match, path, problems);
  const tests = testsOf(rule);
  if (tests.length > LIMITS.matchValues) {
    problems.error(path, `has ${tests.length} values; the limit is ${LIMITS.matchValues}, so use patterns`);
  }
  for (const test of tests) {
    if (test.kind === 'unset' && test.field === 'certname') {
      problems.error(test.path, 'is empty, but every node has a certname; give a name or a pattern');
    }
    if (isFactField(test.field) && test.field.length > LIMITS.nameLength)
      problems.error(test.path, `the path is longer than ${LIMITS.nameLength} characters`);
    if (test.kind === 'regex') checkText(test.source, test.path, problems);
    if (test.kind !== 'pattern') continue;
    const before = problems.errorCount;
    checkText(test.pattern, test.path, problems);
    if (problems.errorCount === before) problems.error(test.path, patternProblem(test.field, test.pattern));
  }
  return problems.errorCount > errorCount ? undefined : rule;
}

/** Returns its rule, if the match is valid. */
export function checkGroup(group: DeclaredGroup, path: Path, problems: Problems): Rule | undefined {
  const { errorCount } = problems;
  problems.error([...path, 'name'], groupProblem(group.name));
  checkText(group.description, [...path, 'description'], problems);
  checkParameters(group.params, [...path, 'params'], problems);
  checkClasses(group.classes, { role: null }, [...path, 'classes'], problems);
  warnOfSecrets(group, path, problems);
  const rule = checkMatch(group.match, [...path, 'match'], problems);
  if (rule && group.admit) checkAdmit(group, rule, [...path, 'admit'], problems);
  if (rule && problems.errorCount === errorCount) checkEncryptedValues(group, rule, path, problems);
  return rule;
}

export function checkGroups(declared: DeclaredSet, problems: Problems): void {
  const groups = declared.groups ?? [];
  if (groups.length > LIMITS.stackGroups) {
    problems.error(['groups'], `there are ${groups.length}; the limit is ${LIMITS.stackGroups} in a stack`);
    return;
  }
  const valid = groups.flatMap((group) => (checkGroup(group, ['groups', group.name], problems) ? toGroup(group) : []));
  checkAdmissionOrder(valid, problems);
  checkFactPathCount(valid, problems);
  checkUnseenParameters(valid, declared, problems);
}
