import { Findings, type Path, quote } from './faults.ts';
import { classFault, didYouMean, environmentFault, stackFault } from './names.ts';
import { checkNode, checkRole, checkStatus } from './rules.ts';
import type { DesiredSet } from './schemas/stacks.ts';

function checkUnique(section: string, names: string[], findings: Findings): void {
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(name)) findings.error([section, name], 'is listed twice');
    seen.add(name);
  }
}

/** Returns the check that a node's `field` is in a section. Without the section, any name will do. */
function listedIn(
  section: 'roles' | 'environments',
  desired: DesiredSet,
  nameFault: (name: string) => string | undefined,
): (name: string) => string | undefined {
  const names = desired[section]?.map(({ name }) => name);
  const faults = new Map<string, string | undefined>(names?.map((name) => [name, undefined]));
  return (name) => {
    // An invalid name already has a fault of its own.
    if (names && !faults.has(name) && !nameFault(name)) {
      faults.set(name, `${quote(name)} is not listed under ${section}${didYouMean(name, names) || '; add it there'}`);
    }
    return faults.get(name);
  };
}

/** Without a list to hold them to, `Production` next to `production` would quietly become a second environment. */
function checkLetterCase({ nodes }: DesiredSet, field: 'role' | 'environment', findings: Findings): void {
  const firstUsers = new Map(nodes.toReversed().map((node) => [node[field], node.certname]));
  for (const [name, certname] of firstUsers) {
    const lower = name.toLowerCase();
    const path = ['nodes', certname, field];
    if (name === lower) continue;
    if (firstUsers.has(lower))
      findings.error(
        path,
        `${quote(name)} differs only in letter case from ${quote(lower)}; keep one, or list both under ${field}s`,
      );
    else if (field === 'environment')
      findings.warn(path, `letter case counts: to Puppet, ${quote(name)} is not ${quote(lower)}`);
  }
}

/** Checks a set of the right shape. Paths name records, as in `nodes["web1.example.net"].role`. */
export function checkDesiredSet(desired: DesiredSet, findings = new Findings()): Findings {
  for (const status of desired.environments ?? []) checkStatus(status, ['environments', status.name], findings);
  for (const role of desired.roles ?? []) checkRole(role, ['roles', role.name], findings);
  const unlistedRole = listedIn('roles', desired, classFault);
  const unlistedEnvironment = listedIn('environments', desired, environmentFault);
  for (const node of desired.nodes) {
    const path: Path = ['nodes', node.certname];
    checkNode(node, path, findings);
    findings.error([...path, 'role'], unlistedRole(node.role));
    findings.error([...path, 'environment'], unlistedEnvironment(node.environment));
    if (node.take_from) findings.error([...path, 'take_from'], stackFault(node.take_from));
  }
  checkUnique('environments', desired.environments?.map(({ name }) => name) ?? [], findings);
  checkUnique('roles', desired.roles?.map(({ name }) => name) ?? [], findings);
  checkUnique(
    'nodes',
    desired.nodes.map(({ certname }) => certname),
    findings,
  );
  if (!desired.roles) checkLetterCase(desired, 'role', findings);
  if (!desired.environments) checkLetterCase(desired, 'environment', findings);
  return findings;
}
