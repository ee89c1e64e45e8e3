import { Type } from 'typebox';
import { AnyJson, MapOf, Strict, Text, Timestamp } from './parts.ts';

const BY_PATH = 'By the paths that `/api/v1/fact-paths` gives, with null where the host has no value';

export const SentFacts = Strict({
  facts: Type.Optional(MapOf(AnyJson, `${BY_PATH}. Left out if they are not at hand`)),
  trusted: Type.Optional(MapOf(AnyJson, 'The same for trusted data that Puppet has verified')),
});
export type SentFacts = Type.Static<typeof SentFacts>;

const StepsByPath = MapOf(Type.Array(Type.Union([Text('A key of a hash'), Type.Integer()])));

export const FactPaths = Type.Object({ facts: StepsByPath, trusted: StepsByPath });
export type FactPaths = Type.Static<typeof FactPaths>;

const ByField = MapOf(AnyJson, 'By field, such as `facts.os.family`. Null where the host has no value');

export const HostFactsView = Strict({
  certname: Type.String(),
  values: ByField,
  seen_at: Type.Optional(Text('When the host had the oldest of these values, as an ISO 8601 time')),
});
export type HostFactsView = Type.Static<typeof HostFactsView>;

export const FactsImport = Strict({ hosts: Type.Array(HostFactsView, { maxItems: 1000 }) });
export type FactsImport = Type.Static<typeof FactsImport>;

export const ImportedFacts = Type.Object({ hosts: Type.Integer() });
export type ImportedFacts = Type.Static<typeof ImportedFacts>;

const WITH_TOKEN = 'Only for a token that may read history';

export const ExplainedFacts = Type.Object(
  {
    seen_at: Type.Optional(Text('When the host had the oldest of the known values')),
    known: Type.Array(
      Type.Object({
        field: Type.String(),
        seen_at: Timestamp,
        value: Type.Optional({ ...AnyJson, description: WITH_TOKEN }),
      }),
    ),
    unknown: Type.Array(Text('A field that rules read, and that is not known for this host')),
    undecided_groups: Type.Array(Text('A group of which that leaves open whether it matches')),
    failure: Type.Optional(Text('Why a lookup without facts fails. The values are then not all that the host gets')),
    changes: Type.Array(
      Type.Object({
        at: Timestamp,
        joined: Type.Array(Type.String()),
        left: Type.Array(Type.String()),
        fields: Type.Array(
          Type.Object({ field: Type.String(), before: Type.Optional(AnyJson), after: Type.Optional(AnyJson) }),
        ),
      }),
      { description: 'When a change of its facts changed its groups, the latest first' },
    ),
  },
  { description: 'Set while a rule reads facts or trusted data' },
);
export type ExplainedFacts = Type.Static<typeof ExplainedFacts>;
