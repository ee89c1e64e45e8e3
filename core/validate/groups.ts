import { LIMITS } from '../errors/limits.ts';
import type { Path, Problems } from '../errors/problem.ts';
import { admittedNode, requiredPatterns } from '../match/groups.ts';
import { holds, parseMatch, type Rule, testsOf } from '../match/rule.ts';
import { Subject } from '../match/subject.ts';
import { type DeclaredGroup, type DeclaredSet, toGroup } from '../model/declarations.ts';
import type { JsonObject } from '../values/json.ts';
import { checkAdmissionOrder } from './admission-order.ts';
import { checkListedExclusions } from './listed-exclusions.ts';
import { classProblem, environmentProblem, groupProblem } from './names.ts';
import { patternProblem } from './patterns.ts';
import { checkClasses } from './records.ts';
import { checkUnseenParameters } from './unseen-parameters.ts';
import { checkParameters, checkText, checkValue, warnOfSecrets } from './values.ts';

function checkAdmit(group: DeclaredGroup, rule: Rule, path: Path, problems: Problems): void {
  const { role, environment } = group.admit ?? {};
  if (typeof role === 'string') problems.error([...path, 'role'], classProblem(role));
  if (typeof environment === 'string') problems.error([...path, 'environment'], environmentProblem(environment));
  if (!requiredPatterns(rule, 'certname')) {
    problems.error(path, 'needs a pattern under match.certname; to admit every host, write certname: "*"');
    return;
  }
  // The name and the stack are not known here.
  const isKnown = (part: Rule): boolean =>
    testsOf(part).every(({ field }) => field !== 'certname' && field !== 'stack');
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
    if (test.kind !== 'pattern') continue;
    const before = problems.errorCount;
    checkText(test.pattern, test.path, problems);
    if (problems.errorCount === before) problems.error(test.path, patternProblem(test.field, test.pattern));
  }
  return problems.errorCount > errorCount ? undefined : rule;
}

/** Returns its rule, if the match is valid. */
export function checkGroup(group: DeclaredGroup, path: Path, problems: Problems): Rule | undefined {
  problems.error([...path, 'name'], groupProblem(group.name));
  checkText(group.description, [...path, 'description'], problems);
  checkParameters(group.params, [...path, 'params'], problems);
  checkClasses(group.classes, { role: null }, [...path, 'classes'], problems);
  warnOfSecrets(group, path, problems);
  const rule = checkMatch(group.match, [...path, 'match'], problems);
  if (rule && group.admit) checkAdmit(group, rule, [...path, 'admit'], problems);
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
  checkUnseenParameters(valid, declared, problems);
}
