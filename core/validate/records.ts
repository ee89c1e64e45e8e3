import { LIMITS } from '../errors/limits.ts';
import type { Path, Problems } from '../errors/problem.ts';
import type { GivenValues, NodeField } from '../model/node-fields.ts';
import { NODE_FIELD_NAMES } from '../model/node-fields.ts';
import { quote } from '../text/display.ts';
import type { Json, JsonObject } from '../values/json.ts';
import { certnameProblem, classProblem, environmentProblem, keyProblem } from './names.ts';

// What Puppet, Ruby and Postgres can take. The input has the right shape by the time it gets here.

const RESERVED_PARAMETERS = new Set(['facts', 'server_facts', 'name', 'title', 'module_name']);
const IGNORED_PARAMETERS = new Set(['trusted', 'environment']);
const COMPUTED_PARAMETERS = new Set(['enc_role', 'enc_env']);
const VARIABLE_NAME = /^[a-z_]\w*$/;

/** Core and legacy facts that manifests commonly read as top-scope variables. */
const FACTS = new Set(
  `aio_agent_version architecture clientcert clientversion cloud disks dmi domain fqdn hardwaremodel hostname id
   identity interfaces ipaddress ipaddress6 is_virtual kernel kernelrelease kernelversion macaddress manufacturer
   memory memorysize mountpoints netmask network networking operatingsystem operatingsystemmajrelease
   operatingsystemrelease os osfamily partitions path processorcount processors productname puppetversion ruby
   selinux serialnumber ssh system_uptime timezone uptime uuid virtual`.split(/\s+/),
);

export function storableTextProblem(text: string): string | undefined {
  if (text.includes('\0')) return 'Postgres cannot store the character U+0000; remove it or encode the value';
  return text.isWellFormed() ? undefined : 'holds half of a surrogate pair, which is not valid Unicode';
}

export function checkText(text: string | null | undefined, path: Path, problems: Problems): void {
  if (!text) return;
  const tooLong = `has ${text.length} characters; the limit is ${LIMITS.textLength}`;
  problems.error(path, text.length > LIMITS.textLength ? tooLong : storableTextProblem(text));
}

function checkValue(value: Json, path: Path, problems: Problems, depth = 0): void {
  if (typeof value === 'string') problems.error(path, storableTextProblem(value));
  if (typeof value === 'number' && !Number.isFinite(value)) {
    problems.error(path, 'this number cannot be kept exactly; write it as a string');
  }
  if (typeof value !== 'object' || value === null) return;
  if (depth === LIMITS.nesting) {
    problems.error(path.slice(0, -depth), `is nested more than ${LIMITS.nesting} levels deep; flatten it`);
    return;
  }
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    if (typeof key === 'string') problems.error([...path, key], keyProblem(key) ?? storableTextProblem(key));
    checkValue(item, [...path, key], problems, depth + 1);
  }
}

export function parameterNameProblem(name: string): string | undefined {
  if (name === '') return 'a parameter needs a name';
  if (RESERVED_PARAMETERS.has(name)) return `Puppet reserves $${name} and would fail to compile; rename the parameter`;
  if (/^\d+$/.test(name)) return 'Puppet keeps numeric variables for regular expressions; rename the parameter';
  return keyProblem(name) ?? storableTextProblem(name);
}

function parameterNameWarning(name: string): string | undefined {
  if (FACTS.has(name)) return `hides the fact $${name}; manifests still get the fact from $facts['${name}']`;
  if (IGNORED_PARAMETERS.has(name)) return `Puppet ignores a parameter named ${name}`;
  if (COMPUTED_PARAMETERS.has(name)) return `encapi sets ${name} itself and overrides this value`;
  return VARIABLE_NAME.test(name) ? undefined : 'manifests cannot read this name as a plain $variable';
}

export function checkParameters(params: JsonObject | null | undefined, path: Path, problems: Problems): void {
  for (const [name, value] of Object.entries(params ?? {})) {
    const place = [...path, name];
    const problem = parameterNameProblem(name);
    if (problem) problems.error(place, problem);
    else problems.warn(place, parameterNameWarning(name));
    checkValue(value, place, problems);
  }
}

type GivenNode = GivenValues & { certname: string; role: string; environment: string };

function checkClasses({ role, classes }: GivenNode, path: Path, problems: Problems): void {
  if (!classes) return;
  const spellings = new Map([[role.toLowerCase(), role]]);
  for (const [name, params] of Object.entries(classes)) {
    const twin = spellings.get(name.toLowerCase()) ?? name;
    spellings.set(name.toLowerCase(), twin);
    const twinProblem = twin === name ? undefined : `is the same class to Puppet as ${quote(twin)}; keep one spelling`;
    problems.error([...path, name], classProblem(name) ?? twinProblem);
    for (const [key, value] of Object.entries(params ?? {})) {
      const place = [...path, name, key];
      const advice = 'no class can declare this parameter; start with a-z or _ and use letters, digits and _';
      problems.error(place, VARIABLE_NAME.test(key) ? keyProblem(key) : advice);
      checkValue(value, place, problems);
    }
  }
}

const FIELD_CHECKS: Record<NodeField, (node: GivenNode, path: Path, problems: Problems) => void> = {
  params: ({ params }, path, problems) => checkParameters(params, path, problems),
  classes: checkClasses,
};

export function checkNode(node: GivenNode, path: Path, problems: Problems): void {
  problems.error([...path, 'certname'], certnameProblem(node.certname));
  problems.error([...path, 'role'], classProblem(node.role));
  problems.error([...path, 'environment'], environmentProblem(node.environment));
  for (const field of NODE_FIELD_NAMES) FIELD_CHECKS[field](node, [...path, field], problems);
}

interface Definition {
  name: string;
  description?: string | null;
  default_params?: JsonObject | null;
}

export function checkRole(role: Definition, path: Path, problems: Problems): void {
  problems.error([...path, 'name'], classProblem(role.name));
  checkText(role.description, [...path, 'description'], problems);
  checkParameters(role.default_params, [...path, 'default_params'], problems);
}

export function checkEnvironment(status: Definition, path: Path, problems: Problems): void {
  problems.error([...path, 'name'], environmentProblem(status.name));
  checkText(status.description, [...path, 'description'], problems);
}
