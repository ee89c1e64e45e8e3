import { Type } from 'typebox';
import { DEFAULT_PRIORITY } from '../model/records.ts';
import type { JsonObject } from '../values/json.ts';
import { MapOf, Parameters, Strict, Text, Unset } from './parts.ts';
import { ClassOrder, Exact, NotSecret, SharedClasses, valuesInReplies } from './records.ts';

function Condition(what: string): object {
  return {
    description: `${what}: a value in which * stands for any text, a list of such, null for none, or {not: ...}`,
  };
}

function FactCondition(what: string): Type.TSchema {
  const conditions = 'in_subnet, regex, at_least, at_most, above or below';
  return Condition(`${what}. Besides a map with ${conditions}`) as Type.TSchema;
}

/** core/match/parse.ts checks what lies under each field. */
const Match = Type.Unsafe<JsonObject>({
  type: 'object',
  description: 'What must be true of a host that belongs to the group. All conditions must hold',
  additionalProperties: false,
  properties: {
    certname: Condition('Its certname'),
    role: Condition('Its role'),
    environment: Condition('Its declared environment'),
    stack: Condition('The stack that owns it'),
    params: MapOf(Condition('A parameter of its own. Besides {in_subnet: 198.18.30.0/24}') as Type.TSchema),
    facts: MapOf(FactCondition('A fact, by its dotted path')),
    trusted: MapOf(FactCondition('Trusted data, such as certname or extensions.pp_role')),
    any: { type: 'array', items: { type: 'object' }, description: 'Matches of which at least one must hold' },
    not: { type: ['object', 'array'], description: 'A match that must not hold, or a list of such' },
  },
});

const Priority = Type.Integer({
  minimum: -1_000_000,
  maximum: 1_000_000,
  description: `The higher wins. The role has 0, and a group ${DEFAULT_PRIORITY} unless it says otherwise`,
});

export const groupFields = {
  description: Unset(Type.String()),
  match: Match,
  priority: Unset(Priority),
  admit: Unset(
    Type.Object(
      {
        role: Unset(Text('Without one, the hosts have no role')),
        environment: Unset(Text('Without one, the agent chooses')),
        enc_variables: Unset(Type.Boolean({ description: 'Whether encapi adds enc_role and enc_env. Default: true' })),
      },
      { additionalProperties: false, description: 'Also answers for hosts that match and are not listed' },
    ),
  ),
  params: Unset(Parameters('Top-scope variables of every node that matches')),
  classes: Unset(SharedClasses),
  class_order: Unset(ClassOrder),
  exact: Unset(Exact),
  not_secret: Unset(NotSecret),
};

export const GroupView = Type.Object({
  name: Type.String(),
  description: Type.Optional(Type.String()),
  match: Match,
  priority: Priority,
  admit: Type.Optional(
    Strict({
      role: Type.Optional(Type.String()),
      environment: Type.Optional(Type.String()),
      enc_variables: Type.Optional(Type.Boolean()),
    }),
  ),
  params: valuesInReplies.params,
  classes: valuesInReplies.classes,
  class_order: valuesInReplies.class_order,
  exact: valuesInReplies.exact,
  not_secret: valuesInReplies.not_secret,
  stack: Type.Optional(Text('The stack that owns the group')),
});
export type GroupView = Type.Static<typeof GroupView>;

export const GroupMembers = Type.Object({
  nodes: Type.Array(Text('The certname of a listed node that matches')),
  admitted: Type.Array(Text('A host that matches, and that some group has admitted lately')),
  unknown: Type.Optional(Type.Array(Text('A host whose facts are not known, and that may match'))),
  facts_seen_at: Type.Optional(Text('When the oldest fact was seen by which a member matches')),
});
export type GroupMembers = Type.Static<typeof GroupMembers>;

export const GroupSummary = Type.Object({
  ...GroupView.properties,
  nodes: Type.Integer({ description: 'How many listed nodes match' }),
  unknown: Type.Optional(Type.Integer({ description: 'How many more may, by facts that are not known' })),
});
export type GroupSummary = Type.Static<typeof GroupSummary>;
