// The names with which the gate and `encapi-enc --check` ask for an unknown host. They are no hosts, so a server does not
// record them.

const MADE_UP = /^encapi-(?:gate-(?:new-)?[0-9a-f-]+|enc-check)\.invalid$/;

/** In a report and in waivers, this name stands for every host that neither classifier lists. */
export const ANY_UNKNOWN_HOST = 'any-unknown-host.invalid';

export function madeUpName(uuid: string): string {
  return `encapi-gate-${uuid}.invalid`;
}

export function isMadeUpName(certname: string): boolean {
  return MADE_UP.test(certname);
}

/** The facts of this one are not known, like those of a host that has never run. */
export function newcomerName(uuid: string): string {
  return madeUpName(`new-${uuid}`);
}

/** Any other made-up name is known to have no facts, so that it gets the 404 or the catch-all's answer. */
export function hasNoFacts(certname: string): boolean {
  return isMadeUpName(certname) && !certname.includes('-new-');
}
