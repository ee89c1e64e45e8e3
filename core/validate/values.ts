import { LIMITS } from '../errors/limits.ts';
import type { Path, Problems } from '../errors/problem.ts';
import { VALUE_NOT_SHOWN } from '../errors/secret-names.ts';
import { clearSecretsOf, type WithValues } from '../model/secrets.ts';
import { CLEAR_SECRET } from '../values/clear-secrets.ts';
import { holdsInherit, INHERIT } from '../values/inherit.ts';
import { isScalar, OrderedHash, type Params, RubySymbol, type Value } from '../values/value.ts';
import { keyProblem } from './names.ts';

// The text, values and parameters that Puppet, Ruby and Postgres can take.

export const RESERVED_PARAMETERS = new Set(['facts', 'server_facts', 'name', 'title', 'module_name']);
export const COMPUTED_PARAMETERS = new Set(['enc_role', 'enc_env']);
export const VARIABLE_NAME = /^[a-z_]\w*$/;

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

export function checkValue(value: Value, path: Path, problems: Problems, depth = 0): void {
  if (typeof value === 'string' || value instanceof RubySymbol)
    problems.error(path, storableTextProblem(String(value)));
  if (value === VALUE_NOT_SHOWN)
    problems.error(
      path,
      'stands for a secret that is hidden from a caller without a token; read it again with a token',
    );
  if (typeof value === 'number' && !Number.isFinite(value)) {
    problems.error(path, 'this number cannot be kept exactly; write it as a string');
  }
  if (isScalar(value)) return;
  if (depth === LIMITS.nesting) {
    problems.error(path.slice(0, -depth), `is nested more than ${LIMITS.nesting} levels deep; flatten it`);
    return;
  }
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) checkValue(item, [...path, index], problems, depth + 1);
    return;
  }
  for (const [key, item] of value instanceof OrderedHash ? value.entries : Object.entries(value)) {
    const name = String(key);
    problems.error([...path, name], keyProblem(name) ?? storableTextProblem(name));
    checkValue(item, [...path, name], problems, depth + 1);
  }
}

/** Why Puppet would not compile with this top-level parameter, or why it cannot be stored under its name. */
export function parameterProblem(name: string, value: Value): string | undefined {
  if (name === '') return 'a parameter needs a name';
  if (RESERVED_PARAMETERS.has(name) || (name === 'trusted' && (value === false || value === null))) {
    return `Puppet reserves $${name} and would fail to compile; rename the parameter`;
  }
  if (/(?:^|\n)\d+(?:\n|$)/.test(name))
    return 'Puppet keeps numeric variables for regular expressions; rename the parameter';
  return keyProblem(name) ?? storableTextProblem(name);
}

/** Puppet sets these variables itself, whatever an ENC says. */
export function isIgnoredByPuppet(name: string, value: Value): boolean {
  return (name === 'environment' || name === 'trusted') && !parameterProblem(name, value);
}

/** Why Puppet would not get this value. `mayBeComputed` says that encapi does not replace `enc_role` and `enc_env` here. */
export function lostParameterProblem(name: string, value: Value, mayBeComputed: boolean): string | undefined {
  if (isIgnoredByPuppet(name, value))
    return `Puppet sets $${name} itself and ignores this value; rename the parameter, or remove it`;
  // In YAML, `{rack:b2}` is the name `rack:b2` without a value.
  if (value === null && /^\w+:(?!:)./.test(name)) return 'is a name without a value; put a space after the colon';
  if (mayBeComputed || !COMPUTED_PARAMETERS.has(name)) return undefined;
  return `encapi sets ${name} itself; remove it, or set it on a node that has enc_variables: false`;
}

function warnOfName(name: string, path: Path, problems: Problems): void {
  if (FACTS.has(name)) {
    problems.warn('hidden_fact', path, `hides the fact $${name}; manifests still get the fact from $facts['${name}']`);
  } else if (!VARIABLE_NAME.test(name)) {
    problems.warn('spelling', path, 'manifests cannot read this name as a plain $variable');
  }
}

/** For a parameter or class parameter. `path` ends with its name. */
export function checkParameterValue(value: Value, path: Path, problems: Problems): void {
  const { errorCount } = problems;
  checkValue(value, path, problems);
  if (problems.errorCount === errorCount && holdsInherit(value))
    problems.error(path, `has ${INHERIT}, which is Cobbler's mark for no value; give the value, or remove it`);
}

/** Only the server can refuse these, because only it knows whether they are new and whether lookups need a token. */
export function warnOfSecrets(record: WithValues, path: Path, problems: Problems): void {
  for (const within of clearSecretsOf(record)) problems.warn('clear_secret', [...path, ...within], CLEAR_SECRET);
}

export function checkParameters(params: Params, path: Path, problems: Problems, mayBeComputed = false): void {
  for (const [name, value] of Object.entries(params)) {
    const place = [...path, name];
    const problem = parameterProblem(name, value) ?? lostParameterProblem(name, value, mayBeComputed);
    if (problem) problems.error(place, problem);
    else warnOfName(name, place, problems);
    checkParameterValue(value, place, problems);
  }
}
