import type { ResourceSet } from '../codec/hcl.ts';
import { decodeSet, type GivenSet } from '../codec/records.ts';
import { Groups, ruleOf, sentFieldsOf } from '../match/groups.ts';
import { testsOf } from '../match/rule.ts';
import { PARAMETER_FIELD } from '../match/subject.ts';
import {
  byKind,
  byName,
  type Group,
  KINDS,
  type Kind,
  type Node,
  nameOf,
  type Records,
  sameRecord,
} from '../model/records.ts';
import { effectOf } from './effect.ts';
import { type ShownEffect, showing } from './host-lines.ts';
import { type Declaration, recordOf } from './record-steps.ts';
import { onlySteps, type Step, type Steps } from './steps.ts';
import { transitionOf } from './transition.ts';

// Each resource of a plan is shown against the server as it is. This finds what only two of them do together: a role or group
// that changes reaches a node that is new, or that moves into it.

/** What one resource declares differently than its state has it. */
export interface Pending {
  steps: Steps;
  /** By certname, the unknown fields that a match could read, such as `params` or `params.address`. */
  lateFields: Map<string, string[]>;
  /** The groups whose match is unknown. */
  lateGroups: string[];
}

/** By name. The set must be one that the server has accepted. */
export function recordsOfSet<K extends Kind>(
  kind: K,
  set: ResourceSet['set'] | undefined,
  stack: string | null,
): Map<string, Records[K]> {
  const { section } = KINDS[kind];
  if (!set?.[section]) return new Map();
  const declared: Declaration[] = decodeSet({ nodes: [], [section]: set[section] } as GivenSet)[section] ?? [];
  return byName(declared.map((record) => recordOf(kind, record, stack))) as Map<string, Records[K]>;
}

export function pendingOf(
  before: ResourceSet | undefined,
  after: ResourceSet | undefined,
  stack: string | null,
): Pending {
  const lateFields = new Map<string, string[]>();
  const lateGroups: string[] = [];
  for (const [section, index, ...field] of after?.unknown ?? []) {
    const name = (key: 'nodes' | 'groups'): string => nameOf(after?.set[key]?.[Number(index)] as never);
    if (section === 'nodes') lateFields.set(name('nodes'), [...(lateFields.get(name('nodes')) ?? []), field.join('.')]);
    if (section === 'groups' && field[0] === 'match') lateGroups.push(name('groups'));
  }
  const steps = byKind((kind): Step<Records[Kind]>[] => {
    const was = recordsOfSet(kind, before?.set, stack);
    const is = recordsOfSet(kind, after?.set, stack);
    return [...new Set([...was.keys(), ...is.keys()])]
      .map((name) => ({ before: was.get(name), after: is.get(name) }))
      .filter((step) => !step.after || !sameRecord(step.before, step.after));
  }) as Steps;
  return { steps, lateFields, lateGroups };
}

export function changesLayers({ steps }: Pending): boolean {
  return steps.role.length + steps.group.length > 0;
}

function mayDependOn(group: Group, fields: string[] = []): boolean {
  return fields.some((late) =>
    testsOf(ruleOf(group)).some(
      ({ field }) => late === field || (late === 'params' && field.startsWith(PARAMETER_FIELD)),
    ),
  );
}

/** By hosts, what the roles and groups of `layers` give to or take from the nodes of `nodes`, beyond what each shows. */
export function jointLines(nodes: Pending, layers: Pending): ShownEffect['changed'] {
  if (nodes.steps.node.length === 0 || !changesLayers(layers)) return {};
  const isKnown = ({ after }: Step<Group>): boolean => !after || !layers.lateGroups.includes(after.name);
  const steps = onlySteps({ role: layers.steps.role, group: layers.steps.group.filter(isKnown) });
  const everyVersion = new Groups(steps.group.flatMap(({ before, after }) => [before ?? [], after ?? []].flat()));
  const placeOf = (node: Node): string =>
    JSON.stringify([node.role, everyVersion.possiblyMatching(node).map(({ name, match }) => [name, match])]);
  const moving = nodes.steps.node.flatMap(({ before, after }) =>
    after && (!before || placeOf(before) !== placeOf(after)) ? after : [],
  );
  // The facts are not at hand here, so a group that depends on them gets a line of its own.
  const isDecided = ({ before, after }: Step<Group>): boolean =>
    ![before, after].some((its) => its && sentFieldsOf(its).length > 0);
  const decided = { ...steps, group: steps.group.filter(isDecided) };
  const groups = new Groups(decided.group.flatMap(({ before }) => before ?? []));
  const shared = { roles: byName(steps.role.flatMap(({ before }) => before ?? [])), groups };
  const effect = effectOf(transitionOf(shared, decided, moving));
  const moved = new Set(moving);
  const show = showing(effect);
  const lines = new Map(
    effect.hosts.map((host) => {
      const { reclassified, changed } = show([host]);
      return [host.certname, [reclassified, changed].flatMap((part) => Object.values(part).flat())];
    }),
  );
  for (const { after } of nodes.steps.node) {
    if (!after) continue;
    const reading = everyVersion.all.filter((group) => mayDependOn(group, nodes.lateFields.get(after.certname)));
    const open = [...new Set([...layers.lateGroups, ...reading.map(nameOf)])];
    const reaching = moved.has(after) ? everyVersion.possiblyMatching(after) : [];
    const onFacts = new Set(reaching.filter((group) => sentFieldsOf(group).length > 0).map(nameOf));
    const maybe = [
      ...open.map((name) => `may be reclassified by group ${name}, depending on a value that is known after the apply`),
      ...Array.from(onFacts, (name) => `may be reclassified by group ${name}, depending on its facts`),
    ];
    if (maybe.length > 0) lines.set(after.certname, [...(lines.get(after.certname) ?? []), ...maybe]);
  }
  return Object.fromEntries(lines);
}
