import type { Path } from '../../core/errors/problem.ts';
import type { DeclaredSet } from '../../core/model/declarations.ts';
import type { Classes } from '../../core/model/records.ts';
import { entriesOf, hashOf, isScalar, type Params, type Value } from '../../core/values/value.ts';
import { hostsOf } from '../merge/hosts.ts';
import { failure } from '../merge/report.ts';
import { placeLines, secretPaths, secretPlaces } from './places.ts';

type Encrypt = (text: string) => string;

function withTextsAt(value: Value, path: Path, paths: Set<string>, encrypt: Encrypt): Value {
  if (typeof value === 'string') return paths.has(JSON.stringify(path)) ? encrypt(value) : value;
  if (isScalar(value)) return value;
  const within = (item: Value, step: string | number): Value => withTextsAt(item, [...path, step], paths, encrypt);
  if (Array.isArray(value)) return value.map(within);
  return hashOf(entriesOf(value).map(([key, item]) => [key, within(item, String(key))]));
}

/** Encrypts each clear secret of an import. It refuses one that is not text, since decrypting gives only text. */
export function withSecretsEncrypted(declared: DeclaredSet, notSecret: string[], encrypt: Encrypt): DeclaredSet {
  const inValue = (name: string, value: Value): Value => {
    const paths = secretPaths(name, value, notSecret).map((path) => JSON.stringify(path));
    return paths.length > 0 ? withTextsAt(value, [name], new Set(paths), encrypt) : value;
  };
  const inParams = (params: Params): Params =>
    Object.fromEntries(Object.entries(params).map(([name, value]) => [name, inValue(name, value)]));
  const inClasses = (classes: Classes): Classes =>
    Object.fromEntries(Object.entries(classes).map(([name, params]) => [name, inParams(params)]));
  const { nodes, roles, groups } = declared;
  const encrypted: DeclaredSet = {
    ...declared,
    nodes: nodes.map((node) => ({ ...node, params: inParams(node.params), classes: inClasses(node.classes) })),
    ...(roles && { roles: roles.map((role) => ({ ...role, default_params: inParams(role.default_params) })) }),
    ...(groups && { groups: groups.map((group) => ({ ...group, params: inParams(group.params) })) }),
  };
  const left = secretPlaces(hostsOf(encrypted), notSecret);
  if (left.length === 0) return encrypted;
  throw failure([
    'a secret that is not text would come back from encapi::unseal as text, so nothing was written',
    ...placeLines(left, 'looks like a secret, and is not text'),
    'Make it text in the source, leave it out with --drop-param, or give --not-secret NAME if it is no secret.',
  ]);
}
