import { Problems } from '../../core/errors/problem.ts';
import { subnetAround } from '../../core/match/addresses.ts';
import { PARAMETER_FIELD, Subject } from '../../core/match/subject.ts';
import { isUnclearAddress } from '../../core/match/unclear-addresses.ts';
import { type DeclaredNode, toNode } from '../../core/model/declarations.ts';
import { checkMatch } from '../../core/validate/groups.ts';
import { COMPUTED_PARAMETERS } from '../../core/validate/values.ts';
import { holdsClearSecret } from '../../core/values/clear-secrets.ts';
import type { JsonObject } from '../../core/values/json.ts';

// The ways in which imported hosts can be divided by something that a group can match.

/** Fewer hosts may share a value by chance. */
export const FEWEST_MEMBERS = 5;
/** These two bound the time that the search takes. */
const MOST_PARTS = 200;
const MOST_PARAMETERS = 30;
const DOMAIN_LABELS = [2, 3, 4];
/** Pairs of prefix lengths, for IPv4 and IPv6. */
const PREFIXES = [
  [16, 48],
  [24, 64],
] as const;

export interface Part {
  label: string;
  match: JsonObject;
  /** The places of all the nodes that `match` holds for. */
  members: number[];
}

export interface Division {
  /** The parameter that its matches read, and that therefore has to stay on the nodes. */
  reads?: string;
  isByRole?: boolean;
  parts: Part[];
}

function partsBy(
  subjects: Subject[],
  valuesOf: (subject: Subject) => string[],
  describe: (value: string) => Omit<Part, 'members'>,
): Part[] {
  const members = new Map<string, number[]>();
  for (const [place, subject] of subjects.entries()) {
    for (const value of new Set(valuesOf(subject))) if (!members.get(value)?.push(place)) members.set(value, [place]);
  }
  // In a match, a * would stand for any text.
  const large = [...members].filter(([value, places]) => places.length >= FEWEST_MEMBERS && !value.includes('*'));
  if (large.length > MOST_PARTS) return [];
  return large
    .map(([value, places]) => ({ ...describe(value), members: places }))
    .filter(({ match }) => checkMatch(match, [], new Problems()));
}

function byDomain(subjects: Subject[], labels: number): Division {
  const domainOf = (certname: string): string[] => {
    const all = certname.split('.');
    return all.length > labels ? [all.slice(-labels).join('.')] : [];
  };
  const describe = (domain: string): Omit<Part, 'members'> => ({ label: domain, match: { certname: `*.${domain}` } });
  return { parts: partsBy(subjects, (subject) => subject.texts('certname').flatMap(domainOf), describe) };
}

function byField(subjects: Subject[], field: 'role' | 'environment'): Division {
  const describe = (value: string): Omit<Part, 'members'> => ({ label: value, match: { [field]: value } });
  return { isByRole: field === 'role', parts: partsBy(subjects, (subject) => subject.texts(field), describe) };
}

function bySubnet(subjects: Subject[], name: string, prefixes: readonly [number, number]): Division {
  const subnetsOf = (subject: Subject): string[] =>
    subject.addresses(PARAMETER_FIELD + name).map((bits) => subnetAround(bits, prefixes));
  const describe = (in_subnet: string): Omit<Part, 'members'> => ({
    label: `net-${in_subnet}`,
    match: { params: { [name]: { in_subnet } } },
  });
  return { reads: name, parts: partsBy(subjects, subnetsOf, describe) };
}

function byParameter(subjects: Subject[], name: string): Division {
  const describe = (value: string): Omit<Part, 'members'> => ({
    label: `${name}-${value}`,
    match: { params: { [name]: value } },
  });
  return { reads: name, parts: partsBy(subjects, (subject) => subject.texts(PARAMETER_FIELD + name), describe) };
}

/** Those that most nodes have, and of those the ones with the shortest values, which are more likely labels. */
function likeliestParameters(subjects: Subject[], nodes: DeclaredNode[]): string[] {
  const seen = new Map<string, { holders: number; characters: number; values: Set<string> }>();
  for (const [place, subject] of subjects.entries()) {
    for (const [name, value] of Object.entries(nodes[place]?.params ?? {})) {
      const [text] = Array.isArray(value) ? [] : subject.texts(PARAMETER_FIELD + name);
      // The value would become part of a group's name.
      if (text === undefined || COMPUTED_PARAMETERS.has(name) || holdsClearSecret(text, [name])) continue;
      const its = seen.get(name) ?? { holders: 0, characters: 0, values: new Set() };
      its.holders++;
      its.characters += text.length;
      if (its.values.size < 2) its.values.add(text);
      seen.set(name, its);
    }
  }
  return [...seen]
    .filter(([, { values }]) => values.size > 1)
    .sort(([, a], [, b]) => b.holders - a.holders || a.characters - b.characters)
    .slice(0, MOST_PARAMETERS)
    .map(([name]) => name);
}

/** Of two that serve equally well, the earlier is the better. */
export function divisionsOf(nodes: DeclaredNode[]): Division[] {
  const subjects = nodes.map((node) => new Subject(toNode(node)));
  const names = likeliestParameters(subjects, nodes);
  // A parameter that names a server of the site has its address too, and is better moved than matched.
  const isOwnAddress = (name: string): boolean =>
    new Set(subjects.flatMap((subject) => subject.addresses(PARAMETER_FIELD + name))).size > nodes.length / 2;
  const isAlwaysClear = (name: string): boolean =>
    !subjects.some((subject) => isUnclearAddress(subject.value(PARAMETER_FIELD + name)));
  const addressNames = names.filter(isOwnAddress).filter(isAlwaysClear);
  return [
    ...DOMAIN_LABELS.map((labels) => byDomain(subjects, labels)),
    byField(subjects, 'role'),
    byField(subjects, 'environment'),
    ...addressNames.flatMap((name) => PREFIXES.map((prefixes) => bySubnet(subjects, name, prefixes))),
    ...names.map((name) => byParameter(subjects, name)),
  ].filter(({ parts }) => parts.length > 0);
}
