import type { Path, Problems } from '../errors/problem.ts';
import type { AlikeNodes } from '../model/alike-nodes.ts';
import { unsentClasses } from '../model/class-parameters.ts';
import type { DeclaredEnvironment, DeclaredNode, DeclaredRole } from '../model/declarations.ts';
import type { Classes } from '../model/records.ts';
import { quote } from '../text/display.ts';
import { isEmpty } from '../values/json.ts';
import {
  certnameProblem,
  certnameWarning,
  classProblem,
  environmentProblem,
  keyProblem,
  strayDotProblem,
} from './names.ts';
import { checkParameters, checkParameterValue, checkText, VARIABLE_NAME, warnOfSecrets } from './values.ts';

// The checks of whole records. The input has the right shape by the time it gets here.

/** `unsent` are the classes whose parameters are kept back. */
export function checkClasses(
  classes: Classes,
  { role, unsent = [] }: { role: string | null; unsent?: string[] },
  path: Path,
  problems: Problems,
): void {
  if (isEmpty(classes)) return;
  const spellings = new Map(role === null ? [] : [[role.toLowerCase(), role]]);
  const withParameters = new Set<string>();
  for (const [name, params] of Object.entries(classes)) {
    const lower = name.toLowerCase();
    const twin = spellings.get(lower) ?? name;
    spellings.set(lower, twin);
    const sameClass = (): string =>
      `is the same class to Puppet as ${quote(twin === name ? name.toLowerCase() : twin)}; keep one spelling`;
    const isDeclaredTwice = !isEmpty(params) && withParameters.has(lower);
    if (!isEmpty(params)) withParameters.add(lower);
    const problem = classProblem(name) ?? (isDeclaredTwice ? sameClass() : undefined);
    if (problem) problems.error([...path, name], problem);
    else if (name !== lower && !isEmpty(params) && !unsent.includes(name))
      problems.error(
        [...path, name],
        `Puppet ignores the parameters of a class whose name has upper case; write ${lower}, or remove them`,
      );
    if (twin !== name && !isDeclaredTwice) problems.warn('spelling', [...path, name], sameClass());
    for (const [key, value] of Object.entries(params)) {
      const place = [...path, name, key];
      const advice = 'no class can declare this parameter; start with a-z or _ and use letters, digits and _';
      problems.error(place, VARIABLE_NAME.test(key) ? keyProblem(key) : advice);
      checkParameterValue(value, place, problems);
    }
  }
}

/** `sound` remembers the nodes in which nothing was found, so that only the certname of an alike one is checked. */
export function checkNode(
  node: DeclaredNode,
  path: Path,
  problems: Problems,
  sound?: AlikeNodes<DeclaredNode, true>,
): void {
  const { certname } = node;
  problems.error([...path, 'certname'], certnameProblem(certname) ?? strayDotProblem(certname));
  problems.warn('spelling', [...path, 'certname'], certnameWarning(certname));
  if (sound?.get(node)) return;
  const { count } = problems;
  checkFieldsOfNode(node, path, problems);
  if (problems.count === count) sound?.set(node, true);
}

function checkFieldsOfNode(node: DeclaredNode, path: Path, problems: Problems): void {
  const { role, environment, params, classes, class_order, verbatim } = node;
  if (role !== null) problems.error([...path, 'role'], classProblem(role));
  if (environment !== null) problems.error([...path, 'environment'], environmentProblem(environment));
  checkParameters(params, [...path, 'params'], problems, verbatim || !node.enc_variables);
  if (
    verbatim &&
    node.enc_variables &&
    role !== null &&
    Array.isArray(params.enc_role) &&
    !params.enc_role.includes(role)
  ) {
    const message = `lacks the role ${role}; if it should follow the node's classes, remove it`;
    problems.warn('own_enc_role', [...path, 'params', 'enc_role'], message);
  }
  checkClasses(classes, { role, unsent: unsentClasses(node) }, [...path, 'classes'], problems);
  warnOfSecrets(node, path, problems);
  if (class_order) checkUnique(class_order, [...path, 'classes'], problems);
}

export function checkUnique(names: string[], path: Path, problems: Problems): void {
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(name)) problems.error([...path, name], 'is listed twice');
    seen.add(name);
  }
}

export function checkRole(role: DeclaredRole, path: Path, problems: Problems): void {
  problems.error([...path, 'name'], classProblem(role.name));
  checkText(role.description, [...path, 'description'], problems);
  checkParameters(role.default_params, [...path, 'default_params'], problems);
  checkClasses(role.classes, { role: role.name }, [...path, 'classes'], problems);
  warnOfSecrets(role, path, problems);
}

export function checkEnvironment(environment: DeclaredEnvironment, path: Path, problems: Problems): void {
  problems.error([...path, 'name'], environmentProblem(environment.name));
  checkText(environment.description, [...path, 'description'], problems);
}
