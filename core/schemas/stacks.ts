import { Type } from 'typebox';
import { IMPACTS } from '../model/impact.ts';
import type { Section } from '../model/records.ts';
import { groupFields } from './groups.ts';
import {
  AnyJson,
  ExactYaml,
  Nullable,
  OneOf,
  ProblemSchema,
  Strict,
  Text,
  Timestamp,
  Unset,
  WarningSchema,
} from './parts.ts';
import { environmentFields, nodeFields, roleFields } from './records.ts';

export const declaredNodeFields = {
  ...nodeFields,
  take_from: Unset(Text('The stack from which this one may take the node over')),
};

const take_from = Unset(Text('The stack from which this one may take the definition over'));
export const declaredRoleFields = { ...roleFields, take_from };
export const declaredEnvironmentFields = { ...environmentFields, take_from };
export const declaredGroupFields = {
  ...groupFields,
  take_from: Unset(Text('The stack from which this one may take the group over')),
};

export const DesiredNode = Strict({ certname: Type.String(), ...declaredNodeFields });
export type DesiredNode = Type.Static<typeof DesiredNode>;

export const DesiredRole = Strict({ name: Type.String(), ...declaredRoleFields });
export type DesiredRole = Type.Static<typeof DesiredRole>;

export const DesiredGroup = Strict({ name: Type.String(), ...declaredGroupFields });
export type DesiredGroup = Type.Static<typeof DesiredGroup>;

export const DesiredSet = Strict({
  environments: Unset(Type.Array(Strict({ name: Type.String(), ...declaredEnvironmentFields }))),
  roles: Unset(Type.Array(DesiredRole)),
  groups: Unset(Type.Array(DesiredGroup)),
  nodes: Type.Array(DesiredNode),
} satisfies Record<Section, Type.TSchema>);
export type DesiredSet = Type.Static<typeof DesiredSet>;

export const Binding = Type.String({
  pattern: '^(?:none|[0-9a-f]{32}(?:\\.(?:named|[0-9a-f]{32}))?)$',
  description: 'The `effect` of a plan. The write is refused if it would do something else than that plan showed',
});

export const StateId = Type.String({
  pattern: '^[\\w-]{1,100}$',
  description: 'The id that a tofu state keeps for life',
});

const State = Strict({
  id: StateId,
  commit: Unset(
    Text(
      'The `commit` of its last write. A state with an older one than the stack counts as a new state. Leave it out after a write whose reply was lost',
    ),
  ),
});

export const StackRequest = Strict({
  ...DesiredSet.properties,
  allow_mass_change: Unset(Type.Boolean({ description: 'Releases the brake' })),
  take_over: Unset(Type.Boolean({ description: 'Takes the stack away from the tofu state that holds it' })),
  state: Unset(State),
  effect: Unset(Binding),
  unknown: Unset(
    Type.Array(
      { ...ProblemSchema.properties.path, minItems: 3 },
      {
        description:
          'Only for a plan: the paths of the values that are placeholders, such as `["nodes", 0, "params", "address"]`. ' +
          'Its `effect` then lets a write add hosts and change values, but delete or reclassify only as shown',
      },
    ),
  ),
  basis: Unset(Text('Refuse the request unless this is still the basis of the stack')),
  list_limit: Unset(Type.Integer({ minimum: 0, description: 'List at most this many changes. Counts stay complete' })),
});
export type StackRequest = Type.Static<typeof StackRequest>;

const FieldChangeView = Type.Object({
  field: Text('Such as `role`, `params.rack` or `classes.ntp.servers`'),
  before: Type.Optional(AnyJson),
  after: Type.Optional(AnyJson),
  exact_before: ExactYaml,
  exact_after: ExactYaml,
  order_only: Type.Optional(Type.Boolean({ description: 'Set when nothing but an order changes' })),
});

export const Change = Type.Object({
  kind: Text('Such as `node`, `admitted host`, `group` or `role`'),
  name: Type.String(),
  action: OneOf(['create', 'update', 'delete', 'adopt', 'reached', 'sign', 'refuse']),
  impact: Type.Optional(OneOf(IMPACTS)),
  fields: Type.Array(FieldChangeView),
  through: Type.Optional(Text('For a node that groups reach, such as `joins group sydney`')),
});
export type Change = Type.Static<typeof Change>;

const HostsByImpact = Type.Object(
  {
    deleted: Type.Integer(),
    failing: Type.Optional(
      Type.Integer({ description: 'Their lookups without facts fail. Left out when there are none' }),
    ),
    reclassified: Type.Integer({ description: 'They get other classes, class parameters or another environment' }),
    loses_parameters: Type.Integer(),
    changed: Type.Integer({ description: 'They get other values' }),
    added: Type.Integer(),
  },
  { description: 'How many hosts have each `impact`. A host counts for the first that applies' },
);
export type HostsByImpact = Type.Static<typeof HostsByImpact>;

export const Plan = Type.Object({
  stack: Type.String(),
  counts: Type.Object({
    create: Type.Integer(),
    update: Type.Integer(),
    delete: Type.Integer(),
    adopt: Type.Integer({ description: 'Nodes taken over by the stack' }),
    reached: Type.Integer({ description: 'Other nodes, of any stack, that a changed role or group reaches' }),
    admitted: Type.Optional(Type.Integer({ description: 'The same for admitted hosts. Left out when there are none' })),
    unchanged: Type.Integer(),
    definitions: Type.Integer({ description: 'Roles and environments created, changed or removed' }),
    groups: Type.Optional(Type.Integer({ description: 'The same for groups. Left out when there are none' })),
  }),
  hosts: HostsByImpact,
  changes: Type.Array(Change),
  unlisted: Type.Integer({ description: 'Changes beyond `list_limit`, or beyond 128 MiB of listed ones' }),
  notes: Type.Array(Text('Such as an override that stays in place')),
  warnings: Type.Array(WarningSchema, {
    description: 'About the records being written, the most dangerous kinds first, and at most 1,000 of each',
  }),
  brake: Type.Optional(Text('Why this needs `allow_mass_change`')),
  effect: Type.Optional(Text('Of a dry run: send it with the write, to bind that to this plan')),
  commit: Type.Optional(Text('Of a write with `state`: keep it in the state, and send it with the next request')),
  changeset: Type.Optional(Type.Integer({ description: 'Set when the request changed something' })),
});
export type Plan = Type.Static<typeof Plan>;

export const StackView = Type.Object({
  name: Type.String(),
  nodes: Type.Integer(),
  basis: Text('A digest of what the stack owns. Overrides do not change it'),
});
export type StackView = Type.Static<typeof StackView>;

const LastAsked = Nullable(Text('When Puppet last asked, to within a minute'));

export const StackSummary = Type.Object({
  name: Type.String(),
  nodes: Type.Integer(),
  definitions: Type.Integer({ description: 'Roles and environments that it defines' }),
  groups: Type.Integer(),
  holder: Nullable(Text('The id of the tofu state that holds it')),
  applied_at: Nullable(Timestamp),
  applied_by: Nullable(Type.String()),
  last_asked: LastAsked,
});
export type StackSummary = Type.Static<typeof StackSummary>;

export const StackDetails = Type.Object({
  ...StackSummary.properties,
  roles: Type.Array(Text('A role that it defines')),
  environments: Type.Array(Text('An environment that it defines')),
  group_names: Type.Array(Text('A group that it owns')),
  members: Type.Array(
    Type.Object({ certname: Type.String(), role: Type.String(), environment: Type.String(), last_asked: LastAsked }),
  ),
});
export type StackDetails = Type.Static<typeof StackDetails>;

export const Retirement = Strict({
  dry_run: Type.Optional(Type.Boolean({ description: 'Only say what would be deleted' })),
  allow_mass_change: Type.Optional(Type.Boolean({ description: 'Releases the brake' })),
  effect: Type.Optional(Binding),
  state: Type.Optional(
    Type.String({ ...StateId, description: 'Refuse unless the state with this id holds the stack' }),
  ),
  commit: Type.Optional(Text('The `commit` of the last write of that state')),
});
export type Retirement = Type.Static<typeof Retirement>;

/** The records in a replica's memory: the nodes and groups of one stack, and all roles. */
export const Served = Type.Object({
  roles: Type.Array(DesiredRole),
  groups: Type.Array(DesiredGroup),
  nodes: Type.Array(DesiredNode),
});
export type Served = Type.Static<typeof Served>;

export const Exported = Type.Object({
  ...DesiredSet.properties,
  stacks: Type.Array(Text('A stack that owns some of the nodes or groups')),
});
export type Exported = Type.Static<typeof Exported>;
