import { Type } from 'typebox';
import { LIMITS } from '../errors/limits.ts';
import { LAYER_NAMES } from '../model/layers.ts';
import { RECORD_KINDS } from '../model/records.ts';
import { ExplainedFacts } from './facts.ts';
import { AnyJson, ExactYaml, Nullable, OneOf, Strict, Text, Timestamp, Unset, WarningSchema } from './parts.ts';
import { Binding, Change, Plan } from './stacks.ts';

const authorship = {
  changeset: Type.Integer(),
  at: Timestamp,
  actor: Text('A token name, JWT subject or database role'),
  stack: Nullable(Type.String()),
  message: Nullable(Type.String()),
  git_commit: Nullable(Type.String()),
};

export const Authorship = Type.Object(authorship);
export type Authorship = Type.Static<typeof Authorship>;

export const ChangesetView = Type.Object({ ...authorship, changes: Type.Integer() });
export type ChangesetView = Type.Static<typeof ChangesetView>;

export const HistoryEntry = Type.Object({ id: Type.Integer(), ...authorship, ...Change.properties });
export type HistoryEntry = Type.Static<typeof HistoryEntry>;

const Id = Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER });

export const Page = Type.Object({
  before: Type.Optional(Type.Integer({ ...Id, description: 'Only entries with a lower number' })),
  limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 10_000, description: 'Default: 50' })),
});
export type Page = Type.Static<typeof Page>;

export const HistoryFilter = Type.Object({
  host: Type.Optional(
    Text("One entry for each changeset that changed this host's answer, and its enrollments and signing decisions"),
  ),
  certname: Type.Optional(Text('Changes of this node, its enrollments and its signing decisions')),
  role: Type.Optional(Text('Changes of this role')),
  group: Type.Optional(Text('Changes of this group')),
  changeset: Type.Optional(Id),
  ...Page.properties,
});
export type HistoryFilter = Type.Static<typeof HistoryFilter>;

export const ChangesetParams = Type.Object({ id: Id });

export const RevertBody = Strict({
  dry_run: Unset(Type.Boolean()),
  allow_mass_change: Unset(Type.Boolean()),
  effect: Unset(Binding),
});
export type RevertBody = Type.Static<typeof RevertBody>;

export const GitCommitParams = Type.Object({
  sha: Type.String({
    minLength: 1,
    maxLength: LIMITS.textLength,
    description: 'The commit, or its first seven or more digits',
  }),
});

export const Revert = Type.Object({
  reverts: Type.Integer({ description: 'The latest of `changesets`' }),
  changesets: Type.Array(Type.Integer(), { description: 'Those that it undoes, the oldest first' }),
  hosts: Plan.properties.hosts,
  effect: Plan.properties.effect,
  changes: Type.Array(Change),
  brake: Plan.properties.brake,
  reached: Type.Optional(Type.Array(Change, { description: 'Other hosts that a reverted role or group reaches' })),
  notes: Type.Optional(Type.Array(Type.String())),
  changeset: Type.Optional(Type.Integer({ description: 'The new changeset. Absent from a preview' })),
});
export type Revert = Type.Static<typeof Revert>;

export const RedactionBody = Strict({
  kind: OneOf(RECORD_KINDS),
  name: Type.String({ minLength: 1, maxLength: LIMITS.nameLength }),
  key: Type.String({
    minLength: 1,
    maxLength: LIMITS.textLength,
    description: 'Such as db_password, params.db.password or classes.mysql.root_password',
  }),
  changeset: Unset(
    Type.Integer({ minimum: 1, description: 'Only the value that this changeset set, even an encrypted one' }),
  ),
  dry_run: Unset(Type.Boolean()),
});
export type RedactionBody = Type.Static<typeof RedactionBody>;

export const Redaction = Type.Object({
  values: Type.Integer({ description: 'How many different values are blanked' }),
  keys: Type.Array(Type.Object({ key: Type.String(), changeset: Type.Integer() }), {
    description: 'Where the first of them stood, and the changeset that set each',
  }),
  places: Type.Array(Type.Object({ kind: Type.String(), name: Type.String(), field: Type.String() }), {
    description: 'The first fields in whose history they stand',
  }),
  changes: Type.Integer({ description: 'Rows of the history' }),
  messages: Type.Integer({ description: 'Messages of changesets' }),
  marks: Type.Integer(),
  gate_results: Type.Integer(),
  keeps_current: Type.Boolean({ description: 'Whether the key now has another clear value, which stays' }),
  changeset: Type.Optional(Type.Integer({ description: 'The record of the redaction. Absent from a preview' })),
});
export type Redaction = Type.Static<typeof Redaction>;

const source = { layer: OneOf(LAYER_NAMES), group: Type.Optional(Text('For the layer `group`, its name')) };

export const Origin = Type.Object({
  field: Type.String(),
  value: AnyJson,
  exact: ExactYaml,
  ...source,
  overrides: Type.Array(Type.Object({ ...source, value: AnyJson, exact: ExactYaml })),
  set_by: Type.Optional(Authorship),
});
export type Origin = Type.Static<typeof Origin>;

export const Explanation = Type.Object({
  certname: Type.String(),
  role: Type.String(),
  environment: Type.String(),
  admitted_by: Type.Optional(Text('For a host that is not listed, the group that admits it')),
  groups: Type.Optional(
    Type.Array(
      Type.Object({
        name: Type.String(),
        priority: Type.Integer(),
        stack: Nullable(Type.String()),
        because: Type.Array(Text('Why one condition of its match holds')),
      }),
      { description: 'Those that match, the highest first' },
    ),
  ),
  facts: Type.Optional(ExplainedFacts),
  values: Type.Array(Origin),
  hiera_files: Type.Array(Text('Where the control repo keeps data for the role, least specific first')),
  warnings: Type.Optional(
    Type.Array(WarningSchema, { description: 'Class parameters that do not reach Puppet, and ties between layers' }),
  ),
});
export type Explanation = Type.Static<typeof Explanation>;
