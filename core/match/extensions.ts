import { quote } from '../text/display.ts';

// The extensions of a Puppet certificate. `$trusted` has a registered one under its short name, and any other under its OID.

const ARC = '1.3.6.1.4.1.34380.1';

/** In the order of their OIDs, which count from 1. */
const REGISTERED = `uuid instance_id image_name preshared_key cost_center product project application service employee
  created_by environment role software_version department cluster provisioner region datacenter zone network securitypolicy
  cloudplatform apptier hostname owner`.split(/\s+/);

const SHORT_NAMES = new Map([
  ...REGISTERED.map((name, index): [string, string] => [`${ARC}.1.${index + 1}`, `pp_${name}`]),
  [`${ARC}.3.1`, 'pp_authorization'],
  [`${ARC}.3.13`, 'pp_auth_role'],
]);
const OIDS = new Map(Array.from(SHORT_NAMES, ([oid, name]) => [name, oid]));

function isOid(name: string): boolean {
  return /^\d+(?:\.\d+)+$/.test(name);
}

/** Whether an extension holds a trusted fact. Those of the arc beside these two grant rights. */
export function holdsTrustedFact(oid: string): boolean {
  return isOid(oid) && (oid.startsWith(`${ARC}.1.`) || oid.startsWith(`${ARC}.2.`));
}

/** The name under which `$trusted` has an extension, unless the site has given it a short name of its own. */
export function extensionName(oid: string): string {
  return SHORT_NAMES.get(oid) ?? oid;
}

/** Undefined for a short name that only the site's `custom_trusted_oid_mapping.yaml` knows. */
export function oidOf(name: string): string | undefined {
  return isOid(name) ? name : OIDS.get(name);
}

/** `steps` are those of a path after `extensions`. */
export function extensionProblem(steps: (string | number)[]): string | undefined {
  const name = steps.join('.');
  const short = SHORT_NAMES.get(name);
  if (short) return `Puppet has this extension under its short name; write extensions.${short}`;
  if (steps.length > 1 && isOid(name)) return `an OID needs quotes; write extensions."${name}"`;
  if (steps.length !== 1 || typeof steps[0] === 'number')
    return 'needs the name of one extension, as in extensions.pp_role';
  if (!/^pp[_-]/i.test(name) || OIDS.has(name)) return undefined;
  return `Puppet has no extension ${quote(name)}; it has ${[...OIDS.keys()].join(', ')}`;
}
