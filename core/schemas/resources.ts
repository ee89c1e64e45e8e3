import { Type } from 'typebox';
import { IMPACTS } from '../model/impact.ts';
import { RESOURCE_KINDS } from '../model/resources.ts';
import type { Sections } from '../model/tagged.ts';
import { MapOf, Nullable, OneOf, Strict, Text, Unset, WarningSchema } from './parts.ts';
import { DesiredGroup, DesiredRole, DesiredSet, StackRequest } from './stacks.ts';

// Reading, planning and committing resources, as the provider does.

const Kind = OneOf(RESOURCE_KINDS);
const Name = Type.String({ pattern: '^[^\\u0000]*$' });
const Names = Type.Array(Name);
const Id = Type.String({ pattern: '^[\\w-]{1,100}$' });
/** One request has at most this many resources. */
const maxItems = 100;

const AsOf = Type.String({ pattern: '^\\d{1,15}\\.\\d{1,16}$', description: 'A moment in the history' });

export const Revision = Type.Object({
  digest: Type.Optional(Text('Of the contents. A write is refused if they have changed since')),
  mark: Unset(Text('Of the last write by a resource. A state with an older one no longer holds the resource')),
});
export type Revision = Type.Static<typeof Revision>;

export const ResourceQuery = Strict({
  name: Name,
  roles: Type.Optional(Names),
  environments: Type.Optional(Names),
});
export type ResourceQuery = Type.Static<typeof ResourceQuery>;

export const ResourcesQuery = Strict({
  kind: Kind,
  resources: Type.Array(ResourceQuery, {
    maxItems,
    description: 'A stack is read with the definitions that it owns, and with those that are named here',
  }),
});
export type ResourcesQuery = Type.Static<typeof ResourcesQuery>;

export const StoredResource = Type.Object({
  set: DesiredSet,
  stack: Nullable(Type.String()),
  revision: Revision,
  is_let_go: Type.Optional(
    Type.Boolean({ description: 'Set if a state has deleted it, and it only waits for a handover' }),
  ),
});
export type StoredResource = Type.Static<typeof StoredResource>;

export const StoredResources = Type.Object({
  as_of: AsOf,
  resources: Type.Array(Nullable(StoredResource), { description: 'In the order asked. Null if there is none' }),
});
export type StoredResources = Type.Static<typeof StoredResources>;

export const EstateQuery = Strict({ as_of: AsOf, most_nodes: Type.Integer({ minimum: 0, maximum: 50_000 }) });
export type EstateQuery = Type.Static<typeof EstateQuery>;

const Owner = Nullable(Type.String());

export const Estate = Type.Object({
  nodes: Nullable(
    Type.Array(StoredResource, { description: 'Null, with no other field, if there are more than `most_nodes`' }),
  ),
  roles: Type.Optional(
    Type.Array(Type.Object({ ...DesiredRole.properties, stack: Owner }), { description: 'As of that moment' }),
  ),
  groups: Type.Optional(
    Type.Array(Type.Object({ ...DesiredGroup.properties, stack: Owner }), { description: 'As of that moment' }),
  ),
  environments: Type.Optional(Names),
  applied: Type.Optional(
    Type.Array(
      Type.Object({
        stack: Type.String(),
        hidden: Nullable(Type.Array(Text('A field whose values no plan shows. Null for all'))),
      }),
      { description: 'The stacks that are applied as a whole' },
    ),
  ),
  token_stack: Type.Optional(Type.String()),
});
export type Estate = Type.Static<typeof Estate>;

/** The use case checks each record, so that a problem has the record's name in its path. */
const AnySet = Type.Unsafe<Sections>({
  type: 'object',
  description: 'A desired set, as for a stack. For any other kind it has that one record. A deletion has none',
  additionalProperties: false,
  properties: Object.fromEntries(
    Object.keys(DesiredSet.properties).map((section) => [section, { type: 'array', items: { type: 'object' } }]),
  ),
});

export const ResourceChange = Strict({
  prior: Type.Optional(Strict({ name: Name, revision: Revision })),
  set: Type.Optional(AnySet),
  stack: Unset(
    Text('The name of the stack, or the stack of the record. A record keeps its own, or gets that of the token'),
  ),
  unknown: StackRequest.properties.unknown,
  sensitive: Type.Optional(Type.Array(Text('For a stack: a field that is sensitive in tofu, such as `params.db`'))),
  plan: Type.Optional(Type.String({ ...Id, description: 'The `run` that planned this change' })),
  reached: Type.Optional(Type.Integer({ description: 'Ends a deferral: how many nodes the apply has come to' })),
});
export type ResourceChange = Type.Static<typeof ResourceChange>;

const Lines = MapOf(Type.Array(Type.String()), 'What changes, by the hosts for which it does, joined by commas');
const shownFields = { deleted: Type.Array(Text('A certname')), reclassified: Lines };

export const ResourceChanges = Strict({
  kind: Kind,
  changes: Type.Array(ResourceChange, { maxItems, description: 'Only nodes can come several at a time' }),
  run: Type.String({ ...Id, description: 'Chosen for each plan or apply. Repeating a commit of one run is safe' }),
  as_of: Type.Optional(Type.String({ ...AsOf, description: 'For a plan: show the effect as it was at this moment' })),
  count_hosts: Type.Optional(Type.Boolean({ description: 'For a plan: also give `host_counts`' })),
  shown: Type.Optional(
    Type.Object(
      { ...shownFields, named: Type.Array(Text('A host that other changes of the run account for')) },
      { description: 'For a commit: what its plan showed. It deletes or reclassifies no host in any other way' },
    ),
  ),
  declared: Type.Optional(
    Type.Object(
      { role: Names, environment: Names },
      { description: 'New names that are no slips, although they may be close to known ones' },
    ),
  ),
  own_plans: Type.Optional(
    Text('A creation may take a resource whose handover was announced by a run that starts with this'),
  ),
  take_over: Type.Optional(Text('The name of a record or stack to take from the state that holds it')),
  allow_mass_change: StackRequest.properties.allow_mass_change,
});
export type ResourceChanges = Type.Static<typeof ResourceChanges>;

const Notes = Type.Array(Type.String());

export const ResourcePlan = Type.Object({
  ...shownFields,
  added: Lines,
  changed: Lines,
  is_certain: Type.Boolean({ description: 'False if `added` and `changed` depend on an unknown value' }),
  exists: Type.Optional(Text('Why the commit is refused, unless a handover comes first')),
  users: Type.Optional(
    Type.Array(Text('Such as `node web01.example.net` or `group edge`'), {
      description: 'The deletion of a role is refused, unless these leave it first',
    }),
  ),
  is_kept: Type.Optional(Type.Boolean({ description: 'Set if `prior` is not for this state to delete' })),
  disrupted: Type.Array(
    Type.Object({
      certname: Type.String(),
      impact: OneOf(IMPACTS),
      stack: Unset(Text('Left out for an admitted host')),
    }),
    { description: 'The hosts that the brake counts' },
  ),
  brake: Type.Optional(Text('Why this change needs `allow_mass_change` by itself')),
  notes: Notes,
  warnings: Type.Array(WarningSchema),
});
export type ResourcePlan = Type.Static<typeof ResourcePlan>;

export const ResourcePlans = Type.Object({
  as_of: AsOf,
  changes: Type.Array(ResourcePlan),
  host_counts: Type.Optional(
    Type.Object({
      stacks: Type.Array(Type.Object({ name: Nullable(Type.String()), nodes: Type.Integer() })),
      admitted: Type.Integer(),
    }),
  ),
});
export type ResourcePlans = Type.Static<typeof ResourcePlans>;

export const CommittedResource = Type.Object({
  revision: Revision,
  stack: Nullable(Type.String()),
  notes: Notes,
  is_deferred: Type.Optional(
    Type.Boolean({ description: 'Set if `prior` is still to be deleted, at the end of the run' }),
  ),
});
export type CommittedResource = Type.Static<typeof CommittedResource>;

export const CommittedResources = Type.Object({ changes: Type.Array(CommittedResource) });
export type CommittedResources = Type.Static<typeof CommittedResources>;

export const Handover = Strict({
  kind: Kind,
  names: Names,
  plan: Id,
  awaited: Type.Optional(
    Type.Integer({
      minimum: 0,
      maximum: 1e9,
      description: 'Makes it a deferral: their deletion waits until the apply has come to this many nodes',
    }),
  ),
});
export type Handover = Type.Static<typeof Handover>;
