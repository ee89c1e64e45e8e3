import { type Findings, type Path, quote } from './faults.ts';
import type { Json, JsonObject } from './json.ts';
import { LIMITS } from './limits.ts';
import { certnameFault, classFault, environmentFault, keyFault } from './names.ts';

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

export function storableTextFault(text: string): string | undefined {
  if (text.includes('\0')) return 'Postgres cannot store the character U+0000; remove it or encode the value';
  return text.isWellFormed() ? undefined : 'holds half of a surrogate pair, which is not valid Unicode';
}

export function checkText(text: string | null | undefined, path: Path, findings: Findings): void {
  if (!text) return;
  const tooLong = `has ${text.length} characters; the limit is ${LIMITS.textLength}`;
  findings.error(path, text.length > LIMITS.textLength ? tooLong : storableTextFault(text));
}

function checkValue(value: Json, path: Path, findings: Findings, depth = 0): void {
  if (typeof value === 'string') findings.error(path, storableTextFault(value));
  if (typeof value === 'number' && !Number.isFinite(value)) {
    findings.error(path, 'this number cannot be kept exactly; write it as a string');
  }
  if (typeof value !== 'object' || value === null) return;
  if (depth === LIMITS.nesting) {
    findings.error(path.slice(0, -depth), `is nested more than ${LIMITS.nesting} levels deep; flatten it`);
    return;
  }
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    if (typeof key === 'string') findings.error([...path, key], keyFault(key) ?? storableTextFault(key));
    checkValue(item, [...path, key], findings, depth + 1);
  }
}

export function parameterNameFault(name: string): string | undefined {
  if (name === '') return 'a parameter needs a name';
  if (RESERVED_PARAMETERS.has(name)) return `Puppet reserves $${name} and would fail to compile; rename the parameter`;
  if (/^\d+$/.test(name)) return 'Puppet keeps numeric variables for regular expressions; rename the parameter';
  return keyFault(name) ?? storableTextFault(name);
}

function parameterNameWarning(name: string): string | undefined {
  if (FACTS.has(name)) return `hides the fact $${name}; manifests still get the fact from $facts['${name}']`;
  if (IGNORED_PARAMETERS.has(name)) return `Puppet ignores a parameter named ${name}`;
  if (COMPUTED_PARAMETERS.has(name)) return `encapi sets ${name} itself and overrides this value`;
  return VARIABLE_NAME.test(name) ? undefined : 'manifests cannot read this name as a plain $variable';
}

export function checkParameters(params: JsonObject | null | undefined, path: Path, findings: Findings): void {
  for (const [name, value] of Object.entries(params ?? {})) {
    const place = [...path, name];
    const fault = parameterNameFault(name);
    if (fault) findings.error(place, fault);
    else findings.warn(place, parameterNameWarning(name));
    checkValue(value, place, findings);
  }
}

interface NodeFields {
  certname: string;
  role: string;
  environment: string;
  params?: JsonObject | null;
  classes?: Record<string, JsonObject | null> | null;
}

function checkClasses({ role, classes }: NodeFields, path: Path, findings: Findings): void {
  if (!classes) return;
  const spellings = new Map([[role.toLowerCase(), role]]);
  for (const [name, params] of Object.entries(classes)) {
    const twin = spellings.get(name.toLowerCase()) ?? name;
    spellings.set(name.toLowerCase(), twin);
    const twinFault = twin === name ? undefined : `is the same class to Puppet as ${quote(twin)}; keep one spelling`;
    findings.error([...path, name], classFault(name) ?? twinFault);
    for (const [key, value] of Object.entries(params ?? {})) {
      const place = [...path, name, key];
      const advice = 'no class can declare this parameter; start with a-z or _ and use letters, digits and _';
      findings.error(place, VARIABLE_NAME.test(key) ? keyFault(key) : advice);
      checkValue(value, place, findings);
    }
  }
}

export function checkNode(node: NodeFields, path: Path, findings: Findings): void {
  findings.error([...path, 'certname'], certnameFault(node.certname));
  findings.error([...path, 'role'], classFault(node.role));
  findings.error([...path, 'environment'], environmentFault(node.environment));
  checkParameters(node.params, [...path, 'params'], findings);
  checkClasses(node, [...path, 'classes'], findings);
}

interface Definition {
  name: string;
  description?: string | null;
  default_params?: JsonObject | null;
}

export function checkRole(role: Definition, path: Path, findings: Findings): void {
  findings.error([...path, 'name'], classFault(role.name));
  checkText(role.description, [...path, 'description'], findings);
  checkParameters(role.default_params, [...path, 'default_params'], findings);
}

export function checkStatus(status: Definition, path: Path, findings: Findings): void {
  findings.error([...path, 'name'], environmentFault(status.name));
  checkText(status.description, [...path, 'description'], findings);
}
