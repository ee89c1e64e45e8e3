import { type Path, Problems } from '../errors/problem.ts';
import { nameOf, SECTIONS } from '../model/records.ts';
import type { DesiredSet } from '../schemas/stacks.ts';
import { quote } from '../text/display.ts';
import { classProblem, environmentProblem, stackProblem } from './names.ts';
import { checkEnvironment, checkNode, checkRole } from './records.ts';
import { didYouMean } from './suggestions.ts';

function checkUnique(section: string, names: string[], problems: Problems): void {
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(name)) problems.error([section, name], 'is listed twice');
    seen.add(name);
  }
}

/** Returns the check that a node's `field` is in a section. Without the section, any name will do. */
function listedIn(
  section: 'roles' | 'environments',
  desired: DesiredSet,
  nameProblem: (name: string) => string | undefined,
): (name: string) => string | undefined {
  const names = desired[section]?.map(({ name }) => name);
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
function checkLetterCase({ nodes }: DesiredSet, field: 'role' | 'environment', problems: Problems): void {
  const firstUsers = new Map(nodes.toReversed().map((node) => [node[field], node.certname]));
  for (const [name, certname] of firstUsers) {
    const lower = name.toLowerCase();
    const path = ['nodes', certname, field];
    if (name === lower) continue;
    if (firstUsers.has(lower))
      problems.error(
        path,
        `${quote(name)} differs only in letter case from ${quote(lower)}; keep one, or list both under ${field}s`,
      );
    else if (field === 'environment')
      problems.warn(path, `letter case counts: to Puppet, ${quote(name)} is not ${quote(lower)}`);
  }
}

/** Checks a set of the right shape. Paths name records, as in `nodes["web1.example.net"].role`. */
export function checkDesiredSet(desired: DesiredSet, problems = new Problems()): Problems {
  for (const status of desired.environments ?? []) checkEnvironment(status, ['environments', status.name], problems);
  for (const role of desired.roles ?? []) checkRole(role, ['roles', role.name], problems);
  const unlistedRole = listedIn('roles', desired, classProblem);
  const unlistedEnvironment = listedIn('environments', desired, environmentProblem);
  for (const node of desired.nodes) {
    const path: Path = ['nodes', node.certname];
    checkNode(node, path, problems);
    problems.error([...path, 'role'], unlistedRole(node.role));
    problems.error([...path, 'environment'], unlistedEnvironment(node.environment));
    if (node.take_from) problems.error([...path, 'take_from'], stackProblem(node.take_from));
  }
  for (const section of SECTIONS) checkUnique(section, desired[section]?.map(nameOf) ?? [], problems);
  if (!desired.roles) checkLetterCase(desired, 'role', problems);
  if (!desired.environments) checkLetterCase(desired, 'environment', problems);
  return problems;
}
