import { admittedNode, Groups } from '../match/groups.ts';
import { byPrecedence, ROLE_PRIORITY, rankOfGroup } from '../model/layers.ts';
import type { Group, Node, Role } from '../model/records.ts';
import { AS_STORED, type Shown } from '../model/secrets.ts';
import { pick } from '../values/json.ts';
import type { Params } from '../values/value.ts';
import { admissionFailure, answerFailure, type FactFailure } from './fact-failures.ts';
import type { Layer } from './resolve.ts';

// Finds the layers that lie under a node.

export type RoleValues = Pick<Role, 'default_params' | 'classes' | 'class_order'>;

/** A record always gives the same object, so that layers can be compared by identity. */
const LAYERS = new WeakMap<object, Layer>();
const BARE_ROLE: RoleValues = { default_params: {}, classes: {}, class_order: null };

function remembered(record: object, make: () => Layer): Layer {
  const layer = LAYERS.get(record) ?? make();
  LAYERS.set(record, layer);
  return layer;
}

export function roleLayer(role = BARE_ROLE): Layer {
  const { default_params: params, classes, class_order } = role;
  return remembered(role, () => ({ name: 'role', priority: ROLE_PRIORITY, values: { params, classes, class_order } }));
}

export function groupLayer(group: Group): Layer {
  const { params, classes, class_order } = group;
  return remembered(group, () => ({ ...rankOfGroup(group), values: { params, classes, class_order } }));
}

export function resolverLayer(params: Params | undefined): Layer {
  return { name: 'resolver', values: { params } };
}

/** A shared layer with its classes, and with only these of its parameters. */
export function withOnlyParameters({ name, priority, group, values }: Layer, names: string[]): Layer {
  const { classes, class_order, params = {} } = values;
  return { name, priority, group, values: { classes, class_order, params: pick(params, names) } };
}

/** The layers of a role and of groups, lowest first. */
export function sharedLayers(role: RoleValues | undefined, groups: Group[]): Layer[] {
  return [roleLayer(role), ...groups.map(groupLayer)].sort(byPrecedence);
}

/** The roles and groups of an estate at one moment. */
export class Layering {
  readonly groups: Groups;
  private readonly roles: Map<string | null, RoleValues>;

  /** The groups of a node follow from its true values, and its layers are as `shown` gives them. */
  constructor(
    roles: Map<string, RoleValues>,
    groups: Groups | Iterable<Group>,
    readonly shown: Shown = AS_STORED,
  ) {
    this.roles = roles;
    this.groups = groups instanceof Groups ? groups : new Groups(groups);
  }

  withoutFacts(): Layering {
    return new Layering(
      this.roles as Map<string, RoleValues>,
      this.groups.knowing(() => undefined),
      this.shown,
    );
  }

  /** The role and the groups of a node, lowest first. */
  below(node: Node): Layer[] {
    return sharedLayers(this.shown(this.roles.get(node.role) ?? BARE_ROLE), this.groups.matching(node).map(this.shown));
  }

  /** What a host that is not listed stands for, if a group admits it. */
  admitted(certname: string): Node | undefined {
    const [group] = this.groups.admitting(certname);
    return group && admittedNode(group, certname);
  }

  /** The same by each group that admits it or, with facts that are not known, could. */
  possiblyAdmitted(certname: string): Node[] {
    return this.groups.possibleAdmitters(certname).map((group) => admittedNode(group, certname));
  }

  /** Why rules on facts leave a host without an answer, if they do. A caller who has its layers spares the matching. */
  failureOf(certname: string, listed: Node | undefined, layers?: Layer[]): FactFailure | undefined {
    if (this.groups.onFacts.size === 0) return undefined;
    const node = listed ?? this.admitted(certname);
    const ofAdmission = listed ? undefined : admissionFailure(this.groups, certname);
    return ofAdmission ?? (node && answerFailure(node, this.groups, layers ?? this.below(node)));
  }
}
