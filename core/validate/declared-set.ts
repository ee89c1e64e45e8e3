import { type Path, Problems } from '../errors/problem.ts';
import { AlikeNodes } from '../model/alike-nodes.ts';
import type { DeclaredNode, DeclaredSet } from '../model/declarations.ts';
import { nameOf, SECTIONS } from '../model/records.ts';
import { quote } from '../text/display.ts';
import { checkGroups } from './groups.ts';
import { classProblem, environmentProblem, stackProblem } from './names.ts';
import { checkEnvironment, checkNode, checkRole, checkUnique } from './records.ts';
import { didYouMean } from './suggestions.ts';

/** Returns the check that a node's `field` is in a section. Without the section, any name will do. */
function listedIn(
  section: 'roles' | 'environments',
  declared: DeclaredSet,
  nameProblem: (name: string) => string | undefined,
): (name: string) => string | undefined {
  const names = declared[section]?.map(({ name }) => name);
  const problems = new Map<string, string | undefined>(names?.map((name) => [name, undefined]));
  return (name) => {
    // An invalid name already has a problem of its own.
    if (names && !problems.has(name) && !nameProblem(name)) {
      problems.set(name, `${quote(name)} is not listed under ${section}${didYouMean(name, names) || '; add it there'}`);
    }
    return problems.get(name);
  };
}

/** Without a list to hold them to, `Production` next to `production` would quietly become a second environment. */
function checkLetterCase({ nodes }: DeclaredSet, field: 'role' | 'environment', problems: Problems): void {
  const firstUsers = new Map(nodes.toReversed().map((node) => [node[field], node]));
  for (const [name, { certname, verbatim }] of firstUsers) {
    if (name === null) continue;
    const lower = name.toLowerCase();
    const path = ['nodes', certname, field];
    if (name === lower) continue;
    // Puppet gets a verbatim node's names today, so they are not refused.
    if (firstUsers.has(lower) && !verbatim)
      problems.error(
        path,
        `${quote(name)} differs only in letter case from ${quote(lower)}; keep one, or list both under ${field}s`,
      );
    else if (field === 'environment')
      problems.warn(
        'unknown_environment',
        path,
        `letter case counts: to Puppet, ${quote(name)} is not ${quote(lower)}`,
      );
  }
}

/** Checks a set of the right shape. Paths name records, as in `nodes["web1.example.net"].role`. */
export function checkDeclaredSet(declared: DeclaredSet, problems = new Problems()): Problems {
  for (const status of declared.environments ?? []) checkEnvironment(status, ['environments', status.name], problems);
  for (const role of declared.roles ?? []) checkRole(role, ['roles', role.name], problems);
  const unlistedRole = listedIn('roles', declared, classProblem);
  const unlistedEnvironment = listedIn('environments', declared, environmentProblem);
  checkGroups(declared, problems);
  for (const { name, admit } of declared.groups ?? []) {
    const path: Path = ['groups', name, 'admit'];
    if (admit?.role) problems.error([...path, 'role'], unlistedRole(admit.role));
    if (admit?.environment) problems.error([...path, 'environment'], unlistedEnvironment(admit.environment));
  }
  const sound = new AlikeNodes<DeclaredNode, true>();
  for (const node of declared.nodes) {
    const path: Path = ['nodes', node.certname];
    checkNode(node, path, problems, sound);
    if (node.role !== null) problems.error([...path, 'role'], unlistedRole(node.role));
    if (node.environment !== null) problems.error([...path, 'environment'], unlistedEnvironment(node.environment));
  }
  for (const section of SECTIONS) {
    for (const record of declared[section] ?? []) {
      if (record.take_from) problems.error([section, nameOf(record), 'take_from'], stackProblem(record.take_from));
    }
    checkUnique(declared[section]?.map(nameOf) ?? [], [section], problems);
  }
  if (!declared.roles) checkLetterCase(declared, 'role', problems);
  if (!declared.environments) checkLetterCase(declared, 'environment', problems);
  return problems;
}
