// The names with which the gate and `encapi-enc --check` ask for an unknown host. They are no hosts, so a server does not
// record them, and knows that they have no facts.

const MADE_UP = /^encapi-(?:gate-[0-9a-f-]+|enc-check)\.invalid$/;

/** In a report and in waivers, this name stands for every host that neither classifier lists. */
export const ANY_UNKNOWN_HOST = 'any-unknown-host.invalid';

export function madeUpName(uuid: string): string {
  return `encapi-gate-${uuid}.invalid`;
}

export function isMadeUpName(certname: string): boolean {
  return MADE_UP.test(certname);
}
