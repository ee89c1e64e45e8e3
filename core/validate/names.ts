import { LIMITS } from '../errors/limits.ts';
import { quote } from '../text/display.ts';

// Each check returns what is wrong with a name and how to mend it, or nothing.

function lengthProblem(kind: string, name: string): string | undefined {
  if (name === '') return `the ${kind} is empty`;
  if (name.length <= LIMITS.nameLength) return undefined;
  return `the ${kind} has ${name.length} characters; the limit is ${LIMITS.nameLength}`;
}

function patternProblem(kind: string, name: string, pattern: RegExp, advice: string): string | undefined {
  return (
    lengthProblem(kind, name) ?? (pattern.test(name) ? undefined : `${quote(name)} is not a valid ${kind}: ${advice}`)
  );
}

export function certnameProblem(name: string): string | undefined {
  if (name === 'ca') return 'the certname "ca" is reserved for the Puppet CA';
  if (/[A-Z]/.test(name)) return `Puppet refuses upper case in a certname: write ${quote(name.toLowerCase())}`;
  if (name.includes('*'))
    return `${quote(name)} is not a valid certname: for hosts that fit a pattern, declare a group with admit`;
  // Puppet takes more, but these are what `encapi-enc` can ask for.
  const advice = 'use a-z, 0-9, dots, hyphens and underscores, and do not start with a dot or hyphen';
  return patternProblem('certname', name, /^(?![.-])[a-z0-9._+@:=~,-]+$/, advice);
}

/** DNS writes a name with a dot at its end, and a template can leave two in a row. No agent asks with such a name. */
export function strayDotProblem(name: string): string | undefined {
  if (!name.endsWith('.') && !name.includes('..')) return undefined;
  const asked = name.replace(/\.{2,}/g, '.').replace(/\.$/, '');
  const fault = name.endsWith('.') ? 'ends in a dot' : 'has two dots in a row';
  return `${fault}, so its host's lookup would not find it; write ${quote(asked)}`;
}

export function certnameWarning(name: string): string | undefined {
  const [character] = name.match(/[+@:=~,]/) ?? [];
  return character && `holds ${quote(character)}, which Puppet allows in a certname but no host name has`;
}

export function classProblem(name: string): string | undefined {
  const advice = /[,\s]/.test(name)
    ? 'give each class by itself, without commas or spaces'
    : 'write it like roles::web_server, each part starting with a letter and holding letters, digits and underscores';
  return patternProblem('class name', name, /^[a-z]\w*(?:::[a-z]\w*)*$/i, advice);
}

export function environmentProblem(name: string): string | undefined {
  return patternProblem('environment name', name, /^\w+$/, 'Puppet allows only letters, digits and underscores');
}

function labelProblem(kind: string, name: string): string | undefined {
  const advice = 'use letters, digits, dots, hyphens and underscores, starting with a letter or digit';
  return patternProblem(kind, name, /^[A-Za-z0-9][\w.-]*$/, advice);
}

export function stackProblem(name: string): string | undefined {
  return labelProblem('stack name', name);
}

export function groupProblem(name: string): string | undefined {
  return labelProblem('group name', name);
}

export function keyProblem(key: string): string | undefined {
  if (key === '<<') return 'Ruby merges the key "<<" into its parent; rename it';
  return key === '' ? undefined : lengthProblem('key', key);
}
