// The name with which the gate checks that an unknown host fails. It is no host, so a server does not record it.

const MADE_UP = /^encapi-gate-[0-9a-f-]+\.invalid$/;

/** In a report and in waivers, this name stands for every host that neither classifier lists. */
export const ANY_UNKNOWN_HOST = 'any-unknown-host.invalid';

export function madeUpName(uuid: string): string {
  return `encapi-gate-${uuid}.invalid`;
}

export function isMadeUpName(certname: string): boolean {
  return MADE_UP.test(certname);
}
