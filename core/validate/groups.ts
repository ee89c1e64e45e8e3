import { LIMITS } from '../errors/limits.ts';
import type { Path, Problems } from '../errors/problem.ts';
import { admittedNode, requiredPatterns } from '../match/groups.ts';
import { holds, parseMatch, type Rule, testsOf } from '../match/rule.ts';
import { subjectOf } from '../match/subject.ts';
import { exactProblem } from '../model/exact.ts';
import { type DesiredGroup, toGroup } from '../schemas/stacks.ts';
import { quote } from '../text/display.ts';
import { matchesWildcard } from '../text/wildcard.ts';
import { sameValue } from '../values/compare.ts';
import { classProblem, environmentProblem, groupProblem } from './names.ts';
import { checkClasses, checkedValues } from './records.ts';
import { checkParameters, checkText, checkValue } from './values.ts';

/** Users reach for these, and no certname has them. */
const FOREIGN_SYNTAX = /[?[\]{}()|^$\\/\s]/;

function checkAdmit(group: DesiredGroup, rule: Rule, path: Path, problems: Problems): void {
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
  const subject = subjectOf(admittedNode(toGroup(group, null), ''));
  const failing = rule.kind === 'all' && rule.rules.find((part) => isKnown(part) && !holds(part, subject));
  if (!failing) return;
  const field = testsOf(failing)[0]?.field ?? 'match';
  const reason = 'a host that is not listed has no parameters, and only the role and environment that admit gives';
  problems.error(path, `would admit no host, because of the condition on ${field}: ${reason}`);
}

function checkedRule({ match }: DesiredGroup, path: Path, problems: Problems): Rule | undefined {
  const { errorCount } = problems;
  checkValue(match, path, problems);
  if (problems.errorCount > errorCount) return undefined;
  const rule = parseMatch(match, path, problems);
  const tests = testsOf(rule);
  if (tests.length > LIMITS.matchValues) {
    problems.error(path, `has ${tests.length} values; the limit is ${LIMITS.matchValues}, so use patterns`);
  }
  for (const test of tests) {
    if (test.kind !== 'pattern') continue;
    checkText(test.pattern, path, problems);
    if (!test.field.startsWith('params.') && (test.pattern === '' || FOREIGN_SYNTAX.test(test.pattern))) {
      const message = `${quote(test.pattern)} fits no ${test.field}; only * is special, and a list means any of its items`;
      problems.error([...path, test.field], message);
    }
  }
  return problems.errorCount > errorCount ? undefined : rule;
}

/** Returns its rule, if the match is valid. */
export function checkGroup(group: DesiredGroup, path: Path, problems: Problems): Rule | undefined {
  problems.error([...path, 'name'], groupProblem(group.name));
  checkText(group.description, [...path, 'description'], problems);
  problems.error([...path, 'exact'], exactProblem(group.exact));
  const { params, classes } = checkedValues(group, path, problems);
  checkParameters(params, [...path, 'params'], problems);
  checkClasses(classes, { isSent: true }, [...path, 'classes'], problems);
  const rule = checkedRule(group, [...path, 'match'], problems);
  if (rule && group.admit) checkAdmit(group, rule, [...path, 'admit'], problems);
  return rule;
}

/** Comparing every pair takes too long for more. */
const MOST_COMPARED_PATTERNS = 1000;

/** Warns where only its name puts a wider group before a narrower one, which then admits nothing for that pattern. */
function warnOfShadowedAdmission(admitting: [DesiredGroup, Rule][], problems: Problems): void {
  const patterns = admitting
    .flatMap(([declared, rule]) => {
      const group = toGroup(declared, null);
      return (requiredPatterns(rule, 'certname') ?? []).map((pattern) => ({ group, pattern }));
    })
    .slice(0, MOST_COMPARED_PATTERNS);
  for (const { group, pattern } of patterns) {
    const wider = patterns.find(
      (other) =>
        other.group.priority === group.priority &&
        other.group.name < group.name &&
        !sameValue(other.group.admit, group.admit) &&
        matchesWildcard(other.pattern, pattern),
    )?.group;
    const message =
      wider &&
      `group ${wider.name} also admits ${quote(pattern)}, and wins because it is first by name; give the two different priorities`;
    problems.warn('ignored_field', ['groups', group.name, 'admit'], message);
  }
}

export function checkGroups(groups: DesiredGroup[], problems: Problems): void {
  if (groups.length > LIMITS.stackGroups) {
    problems.error(['groups'], `there are ${groups.length}; the limit is ${LIMITS.stackGroups} in a stack`);
    return;
  }
  const admitting = groups.flatMap((group): [DesiredGroup, Rule][] => {
    const rule = checkGroup(group, ['groups', group.name], problems);
    return rule && group.admit ? [[group, rule]] : [];
  });
  warnOfShadowedAdmission(admitting, problems);
}
