import type { DeclaredSet } from '../../core/model/declarations.ts';
import type { Classes } from '../../core/model/records.ts';
import { withValuesAt } from '../../core/values/paths.ts';
import type { Params, Value } from '../../core/values/value.ts';
import { type Hosts, withValues } from '../merge/hosts.ts';
import { failure } from '../merge/report.ts';
import { type NotSecret, placeLines, secretPaths, secretPlaces } from './places.ts';

// Encrypts the clear secrets of an import.

/** Equal texts must get equal results. */
export type Encrypt = (text: string) => string;

function encryptedValue(name: string, value: Value, notSecret: string[], encrypt: Encrypt): Value {
  const paths = secretPaths(name, value, notSecret).map((path) => path.slice(1));
  return withValuesAt(value, paths, (secret) => (typeof secret === 'string' ? encrypt(secret) : secret));
}

/** It leaves the secrets that are not text, which `encryptedHosts` refuses. */
export function encryptedSet(declared: DeclaredSet, notSecret: string[], encrypt: Encrypt): DeclaredSet {
  const inParams = (params: Params): Params =>
    Object.fromEntries(
      Object.entries(params).map(([name, value]) => [name, encryptedValue(name, value, notSecret, encrypt)]),
    );
  const inClasses = (classes: Classes): Classes =>
    Object.fromEntries(Object.entries(classes).map(([name, params]) => [name, inParams(params)]));
  const { nodes, roles, groups } = declared;
  return {
    ...declared,
    nodes: nodes.map((node) => ({ ...node, params: inParams(node.params), classes: inClasses(node.classes) })),
    ...(roles && { roles: roles.map((role) => ({ ...role, default_params: inParams(role.default_params) })) }),
    ...(groups && { groups: groups.map((group) => ({ ...group, params: inParams(group.params) })) }),
  };
}

/** It refuses a secret that is not text, since decrypting gives only text. */
export function encryptedHosts(hosts: Hosts, notSecret: NotSecret, encrypt: Encrypt): Hosts {
  const encrypted = withValues(hosts, (value, { certname, name }) =>
    encryptedValue(name, value, notSecret(certname), encrypt),
  );
  const left = secretPlaces(encrypted, notSecret);
  if (left.length === 0) return encrypted;
  throw failure([
    'a secret that is not text would come back from encapi::unseal as text, so nothing was written',
    ...placeLines(left, 'looks like a secret, and is not text'),
    'Make it text in the source, leave it out with --drop-param, or give --not-secret NAME if it is no secret.',
  ]);
}
