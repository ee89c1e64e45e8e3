import { Type } from 'typebox';
import { LIMITS } from '../errors/limits.ts';
import { Duration, MapOf, Nullable, Parameters, Strict, Text, Timestamp, Unset } from './parts.ts';

export const Exact = Text(
  'What JSON cannot hold, as YAML that Ruby reads, such as `{params: {ports: {443: https, 80: http}}}`. ' +
    'Each parameter in it counts only while its plain form equals the JSON',
);
export const ClassOrder = Type.Array(Type.String(), {
  description: 'The order of the classes, if not the role and then by name',
});
export const NotSecret = Type.Array(Type.String({ maxLength: LIMITS.nameLength }), {
  maxItems: 1000,
  description: 'Names of parameters, or of keys in them, whose values only look like secrets',
});
const Verbatim = Type.Boolean({
  description: 'Keep the order of the parameters, and send the environment as written, `testing` too',
});
const SendClassParams = Type.Unsafe<boolean | string[]>({
  type: ['boolean', 'array'],
  items: Type.String(),
  description:
    "With false, the node's own class parameters are sent only in the wire form or with ENCAPI_CLASS_PARAMS. " +
    'A list sends those of just these classes. The default is true',
});
export const EncVariables = Type.Boolean({
  description: 'Whether encapi adds the parameters `enc_role` and `enc_env`. The default is true',
});
const StrictAddresses = Type.Boolean({
  description:
    'Whether `in_subnet` sees an address only in a text that is nothing else. An upgrade sets it, and a write that leaves it out clears it',
});
const NoEnvironment = Type.Boolean({
  description: 'For a verbatim node in `testing`: it names no environment, so the agent chooses',
});

/** The classes of a role or group. */
export const SharedClasses = MapOf(Nullable(Parameters('Class parameters')), 'Further classes');

export const environmentFields = { description: Unset(Type.String()) };

export const roleFields = {
  ...environmentFields,
  default_params: Unset(Parameters('Top-scope variables of every node with this role, unless the node sets them')),
  classes: Unset(SharedClasses),
  class_order: Unset(ClassOrder),
  exact: Unset(Exact),
  not_secret: Unset(NotSecret),
};

/** The fields of a node as requests and inventories give them, and as replies show them. */
const givenValues = {
  params: Unset(Parameters('Top-scope variables')),
  classes: Unset(
    MapOf(Nullable(Parameters('Class parameters')), 'Further classes. Name the role here to give it class parameters'),
  ),
  class_order: Unset(ClassOrder),
  verbatim: Unset(Verbatim),
  send_class_params: Unset(SendClassParams),
  enc_variables: Unset(EncVariables),
  strict_addresses: Unset(StrictAddresses),
  no_environment: Unset(NoEnvironment),
  exact: Unset(Exact),
  not_secret: Unset(NotSecret),
};
export const valuesInReplies = {
  params: Type.Optional(Parameters('Left out when empty')),
  classes: Type.Optional(MapOf(Parameters('Class parameters'))),
  class_order: Type.Optional(ClassOrder),
  verbatim: Type.Optional(Verbatim),
  send_class_params: Type.Optional(SendClassParams),
  enc_variables: Type.Optional(EncVariables),
  strict_addresses: Type.Optional(StrictAddresses),
  no_environment: Type.Optional(NoEnvironment),
  exact: Type.Optional(Exact),
  not_secret: Type.Optional(NotSecret),
};

export const nodeFields = {
  role: Text('The main class of the node. Empty if it has none'),
  environment: Text('A Puppet environment. In `testing` the agent chooses, unless the node is verbatim'),
  ...givenValues,
};

/** A field of a reply that a client may send back. */
const Ignored = Unset(Text('Ignored'));

export const EnvironmentBody = Strict({ name: Ignored, ...environmentFields });
export type EnvironmentBody = Type.Static<typeof EnvironmentBody>;

export const RoleBody = Strict({ name: Ignored, ...roleFields });
export type RoleBody = Type.Static<typeof RoleBody>;

export const NodeBody = Strict({
  ...nodeFields,
  certname: Ignored,
  previous_environment: Ignored,
  stack: Ignored,
  override_until: Ignored,
  override_reason: Ignored,
});
export type NodeBody = Type.Static<typeof NodeBody>;

export const MoveBody = Strict({
  environment: nodeFields.environment,
  for: Unset(Duration),
  reason: Unset(Text('Why the node is overridden')),
});
export type MoveBody = Type.Static<typeof MoveBody>;

export const EnvironmentView = Type.Object({ name: Type.String(), description: Type.Optional(Type.String()) });
export type EnvironmentView = Type.Static<typeof EnvironmentView>;

export const RoleView = Type.Object({
  ...EnvironmentView.properties,
  default_params: Type.Optional(Parameters('Left out when empty')),
  classes: valuesInReplies.classes,
  class_order: valuesInReplies.class_order,
  exact: Type.Optional(Exact),
  not_secret: valuesInReplies.not_secret,
});
export type RoleView = Type.Static<typeof RoleView>;

export const NodeView = Type.Object({
  certname: Type.String(),
  role: Text('Empty if it has none'),
  environment: Type.String(),
  ...valuesInReplies,
  previous_environment: Type.Optional(Text('Where the node returns to')),
  stack: Type.Optional(Text('The stack that owns the node')),
  override_until: Type.Optional(Timestamp),
  override_reason: Type.Optional(Type.String()),
});
export type NodeView = Type.Static<typeof NodeView>;

export const NodeFilter = Type.Object(
  {
    role: Type.Optional(Text('Exactly this role. Empty for nodes without one')),
    role_prefix: Type.Optional(Text('Roles that start with this text')),
    environment: Type.Optional(Type.String()),
    stack: Type.Optional(Type.String()),
    name: Type.Optional(
      Text(
        'Certnames that contain this text. With a *, a pattern for the whole certname. A port or a trailing dot is passed over',
      ),
    ),
    param: Type.Optional(
      Type.Array(Type.String({ minLength: 1, maxLength: LIMITS.textLength }), {
        maxItems: 20,
        description:
          'Nodes that get this value, also from their role or a group: `rack=b2`, `rack=*`, ' +
          '`ntp::server=ntp1*` for a class parameter, or just `b2` for any parameter. All must fit',
      }),
    ),
    class: Type.Optional(Text('Nodes that get this class, as their role or in any other way. A * stands for any text')),
    group: Type.Optional(Text('Nodes that this group matches')),
    overridden: Type.Optional(Type.Boolean({ description: 'Whether an override holds them in another environment' })),
    after: Type.Optional(Text('Only certnames after this one')),
    limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 10_000, description: 'Turns paging on' })),
  },
  { additionalProperties: false },
);
export type NodeFilter = Type.Static<typeof NodeFilter>;

export const CertnameParams = Type.Object({ certname: Type.String() });
export const NameParams = Type.Object({ name: Type.String() });

export const MembersQuery = Strict({
  environment: Type.Optional(Text('Only nodes that are declared to be in this environment')),
});
export const MembersView = Type.Object({ members: Type.Array(Text('A certname')) });
