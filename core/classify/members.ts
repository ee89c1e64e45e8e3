import { EncapiError } from '../errors/encapi-error.ts';
import type { Group } from '../model/records.ts';
import { counted, someOf } from '../text/display.ts';
import { compareText } from '../values/json.ts';

// The members of a role, for clusters that find their peers by it. A list that may be short is an error.

/** A node that gets the role's class, as its role or in any other way. */
export interface Member {
  certname: string;
  /** The declared one, so that an override does not take a peer out of its cluster. Undefined if the agent chooses. */
  environment: string | undefined;
}

export interface Candidates {
  listed: Member[];
  /** The groups whose admitted hosts may get the class. */
  admitting: Group[];
  /** The nodes that may get it by facts that are not known. */
  undecided: Member[];
}

/** Puppet ignores the letter case of a class's name. */
export function isSameClass(a: string | null, b: string): boolean {
  return a?.length === b.length && a.toLowerCase() === b.toLowerCase();
}

export function listsClass(classes: object, name: string): boolean {
  return Object.keys(classes).some((each) => isSameClass(each, name));
}

export function incompleteMembers(role: string, reason: string): EncapiError {
  return new EncapiError('conflict', `the members of ${role} are not all known: ${reason}`);
}

/** The certnames in order, in one environment or in all. */
export function memberNames(
  role: string,
  { listed, admitting, undecided: unknown }: Candidates,
  environment?: string,
): string[] {
  const mayBeIn = (other: string | undefined): boolean =>
    environment === undefined || (other ?? environment) === environment;
  const group = admitting.find(({ admit }) => mayBeIn(admit?.environment));
  if (group)
    throw incompleteMembers(role, `the group ${group.name} admits hosts that may get it; list them as nodes instead`);
  const open = unknown.filter((member) => mayBeIn(member.environment)).map(({ certname }) => certname);
  if (open.length > 0) {
    const hosts = `${counted(open.length, 'node')} (${someOf(open.sort())})`;
    throw incompleteMembers(
      role,
      `a rule on facts may give it to ${hosts} whose facts are not known; use encapi facts import`,
    );
  }
  const members = listed.filter((member) => mayBeIn(member.environment));
  const undecided = environment !== undefined && members.find((member) => member.environment === undefined);
  if (undecided)
    throw incompleteMembers(role, `the agent of ${undecided.certname} chooses its environment; declare one for it`);
  // The name may be misspelt, or that of a feature environment which the asking node is in for a while.
  if (members.length === 0 && listed.length > 0) {
    throw new EncapiError('conflict', `no member of ${role} is declared to be in the environment ${environment}`);
  }
  return members.map(({ certname }) => certname).sort(compareText);
}
