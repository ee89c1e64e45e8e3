import { formatPath, type Path } from '../../core/errors/problem.ts';
import { causeLines } from '../../core/gate/sections.ts';
import { isListed } from '../../core/model/secrets.ts';
import { clearSecretsIn } from '../../core/values/clear-secrets.ts';
import type { Value } from '../../core/values/value.ts';
import { notesByCause } from '../from-import.ts';
import type { Hosts, Named } from '../merge/hosts.ts';

// Tells the user where the secrets of an import are, and never what they are.

/** Gives the names that only look like secrets on a host. */
export type NotSecret = (certname: string) => string[];

interface SecretPlace {
  host: string;
  path: Path;
}

/** Returns the paths of the clear secrets in a parameter, from its name on. */
export function secretPaths(name: string, value: Value, notSecret: string[]): Path[] {
  return clearSecretsIn(value, [name]).filter((path) => !isListed(notSecret, path));
}

export function secretPlaces(hosts: Hosts, notSecret: NotSecret): SecretPlace[] {
  return [...hosts].flatMap(([host, { params, classes }]) => {
    const listed = notSecret(host);
    const placesIn = (named: Named, at: Path): SecretPlace[] =>
      [...named].flatMap(([name, value]) =>
        secretPaths(name, value, listed).map((path) => ({ host, path: [...at, ...path] })),
      );
    return [
      ...placesIn(params, ['params']),
      ...[...classes].flatMap(([name, its]) => placesIn(its, ['classes', name])),
    ];
  });
}

/** `statement` is said of each place, with the hosts that have it. */
export function placeLines(places: SecretPlace[], statement: string): string[] {
  const notes = places.map(({ host, path }) => ({ host, cause: `${formatPath(path)} ${statement}` }));
  return notesByCause(notes).flatMap((cause) => causeLines(cause));
}

const AFTER_ENCRYPTING = [
  'Puppet gets an encrypted value as ENC[PKCS7,...], so each manifest that reads one needs encapi::unseal.',
  'The gate reports each as a difference.',
];
const REMEDIES = [
  'A server whose lookups need no token refuses a secret in clear text. Do one of these:',
  '  - Import with --eyaml-public-key FILE, which encrypts it. Puppet then gets another value, so manifests need encapi::unseal.',
  "  - If it is no secret, list its name under the inventory's not_secret, or import with --not-secret NAME.",
  '  - Require tokens on the server, with ENCAPI_REQUIRE_READ_TOKEN=true.',
];

/** Reports the clear secrets that were `written`. `beforeEncrypting` has the imported hosts, if there is a key. */
export function secretLines(beforeEncrypting: Hosts | undefined, written: Hosts, notSecret: NotSecret): string[] {
  const clear = secretPlaces(written, notSecret);
  const stillClear = new Set(clear.map((place) => JSON.stringify(place)));
  const encrypted = secretPlaces(beforeEncrypting ?? new Map(), notSecret).filter(
    (place) => written.has(place.host) && !stillClear.has(JSON.stringify(place)),
  );
  return [
    ...(encrypted.length > 0 ? [...placeLines(encrypted, 'is encrypted'), ...AFTER_ENCRYPTING] : []),
    ...(clear.length > 0 ? [...placeLines(clear, 'looks like a secret in clear text'), ...REMEDIES] : []),
  ];
}
