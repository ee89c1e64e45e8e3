import { admittedNode, Groups } from '../match/groups.ts';
import { type Subject, subjectOf } from '../match/subject.ts';
import { decodeValues, type EncodedValues } from '../model/exact.ts';
import type { Group, Node } from '../model/records.ts';
import type { Params } from '../values/value.ts';
import type { Layer } from './resolve.ts';

// Which layers lie under a node, and in what order.

export const ROLE_PRIORITY = 0;

/** A record always gives the same object, so that layers can be compared by identity. */
const LAYERS = new WeakMap<object, Layer>();
const NO_VALUES = {};

function remembered(record: object, make: () => Layer): Layer {
  const layer = LAYERS.get(record) ?? make();
  LAYERS.set(record, layer);
  return layer;
}

export function roleLayer(role: EncodedValues = NO_VALUES): Layer {
  return remembered(role, () => {
    const { default_params, classes } = decodeValues(role);
    return { name: 'role', priority: ROLE_PRIORITY, values: { params: default_params, classes } };
  });
}

export function groupLayer(group: Group): Layer {
  return remembered(group, () => {
    const { params, classes } = decodeValues(group);
    return { name: 'group', group: group.name, priority: group.priority, values: { params, classes } };
  });
}

/** Lowest first, as `groups` are. */
export function sharedLayers(role: Layer, groups: Group[]): Layer[] {
  const lower = groups.filter(({ priority }) => priority < ROLE_PRIORITY).length;
  return groups.map(groupLayer).toSpliced(lower, 0, role);
}

/** `resolved` is what the distro resolver gives. */
export function overResolver(layers: Layer[], resolved: Params | undefined): Layer[] {
  return [{ name: 'resolver', values: { params: resolved } }, ...layers];
}

/** The roles and groups of an estate at one moment. */
export class Layering {
  readonly groups: Groups;
  private readonly roles: Map<string, EncodedValues>;

  constructor(roles: Map<string, EncodedValues>, groups: Groups | Iterable<Group>) {
    this.roles = roles;
    this.groups = groups instanceof Groups ? groups : new Groups(groups);
  }

  /** The role and the groups of a subject, lowest first. */
  below(subject: Subject): Layer[] {
    return sharedLayers(roleLayer(this.roles.get(subject.role)), this.groups.matching(subject));
  }

  belowNode(node: Node): Layer[] {
    return this.below(subjectOf(node));
  }

  /** What a host that is not listed stands for, if a group admits it. */
  admitted(certname: string): Node | undefined {
    const [group] = this.groups.admitting(certname);
    return group && admittedNode(group, certname);
  }
}
