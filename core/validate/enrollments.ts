import { refusal } from '../errors/encapi-error.ts';
import { Problems } from '../errors/problem.ts';
import { extensionName, holdsTrustedFact, oidOf } from '../match/extensions.ts';
import { partsOfField, stepsOf } from '../match/fact-paths.ts';
import { checkText } from './values.ts';

// Rules trust the extensions of a certificate, so a host may not choose those that they read.

/** By the name that `$trusted` has for an extension, the values of which a request must have one. */
export type AllowedExtensions = Record<string, string[]>;

export interface RequestedExtension {
  oid: string;
  /** Undefined if it is not encoded as text. */
  value: string | undefined;
}

export function allowedExtensions(given: Record<string, string | string[]>): AllowedExtensions {
  const problems = new Problems();
  const allowed: AllowedExtensions = {};
  for (const [name, values] of Object.entries(given)) {
    const path = ['extensions', name];
    const oid = oidOf(name) ?? '';
    const list = [values].flat();
    if (!holdsTrustedFact(oid))
      problems.error(
        path,
        "is no extension for a trusted fact; give a name such as pp_role, or the OID of one of the site's own",
      );
    if (list.length === 0) problems.error(path, 'needs a value');
    for (const value of list) checkText(value, path, problems);
    allowed[extensionName(oid)] = [...(allowed[extensionName(oid)] ?? []), ...list];
  }
  if (problems.errorCount > 0) throw refusal('invalid', problems.errors);
  return allowed;
}

/** Why a request may not have these extensions, if it may not. `readFields` are those that rules read. It quotes no value. */
export function extensionRefusal(
  requested: RequestedExtension[],
  allowed: AllowedExtensions,
  readFields: string[],
): string | undefined {
  const read = readFields.flatMap((field) => {
    const { source, path } = partsOfField(field);
    const [first, name] = stepsOf(path) ?? [];
    return source === 'trusted' && first === 'extensions' ? String(name) : [];
  });
  // Only the CA knows which OID a short name of the site's own stands for, so it may be any that has no other name.
  const readsOwnName = read.some((name) => oidOf(name) === undefined);
  for (const { oid, value } of requested) {
    const name = extensionName(oid);
    const values = allowed[name];
    if (values && (value === undefined || !values.includes(value)))
      return `the CSR has another value of ${name} than the enrollment allows`;
    if (!values && (read.includes(name) || (readsOwnName && name === oid)))
      return `the CSR asks for ${name}, which rules trust; enroll the node again with --extension ${name}=VALUE`;
  }
  // A rule can also exclude by an extension.
  const missing = Object.keys(allowed).find((name) => !requested.some(({ oid }) => extensionName(oid) === name));
  return missing && `the CSR lacks ${missing}, which the enrollment states`;
}
