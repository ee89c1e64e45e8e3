import { Type } from 'typebox';
import type { Section } from '../model/records.ts';
import { MapOf, Nullable, Strict, Text, Unset } from './parts.ts';
import { EncVariables, NotSecret } from './records.ts';
import { declaredEnvironmentFields, declaredGroupFields, declaredNodeFields, declaredRoleFields } from './stacks.ts';

/** A list of names, or a map from name to definition. */
function Names<Definition extends Type.TSchema>(
  definition: Definition,
  description: string,
): Type.TOptional<Type.TUnsafe<string[] | Record<string, Type.Static<Definition> | null> | null>> {
  const forms = { type: ['array', 'object', 'null'], items: Type.String(), additionalProperties: Nullable(definition) };
  return Type.Optional(Type.Unsafe({ ...forms, description }));
}

const { classes } = declaredNodeFields;
const ListedClass = {
  ...classes,
  type: ['string', 'object'],
  minProperties: 1,
  maxProperties: 1,
  description: undefined,
};

const WrittenClasses = Type.Optional(
  Type.Unsafe<unknown>({
    ...classes,
    type: ['object', 'array', 'null'],
    items: ListedClass,
    description: 'Further classes in their order: a map to their parameters, or a list of names and such maps',
  }),
);

/** As it is written. The check of a file sees it after `fromWritten`. */
const InventoryNode = Strict({
  ...declaredNodeFields,
  role: Unset(Text('The main class of the node, or null for none')),
  environment: Unset(Text('A Puppet environment. Only a verbatim node may have none')),
  classes: WrittenClasses,
});

export const ListedNode = Nullable(InventoryNode);

/** Starts a top-level key that is passed over, and so can hold YAML anchors. */
export const EXTENSION = 'x-';

const sections = {
  $schema: Unset(Text('For editors')),
  stack: Unset(Text('The stack, unless --stack names it')),
  enc_variables: Unset({
    ...EncVariables,
    description: 'For each node and ENC document of the folder that does not say it',
  }),
  not_secret: Unset({
    ...NotSecret,
    description:
      'Names of parameters, or of keys in them, whose values only look like secrets, in any file of the folder',
  }),
  environments: Names(Strict(declaredEnvironmentFields), 'When present, nodes may use no other environment'),
  roles: Names(Strict({ ...declaredRoleFields, classes: WrittenClasses }), 'When present, nodes may use no other role'),
  groups: Unset(MapOf(Strict({ ...declaredGroupFields, classes: WrittenClasses }), 'By name')),
  defaults: Unset({
    ...Strict(
      Type.Pick(InventoryNode, [
        'role',
        'environment',
        'params',
        'classes',
        'verbatim',
        'send_class_params',
        'enc_variables',
        'take_from',
      ]).properties,
    ),
    description: 'What each node of this file declares, unless it says otherwise',
  }),
  nodes: Unset(MapOf(ListedNode, 'By certname')),
} satisfies Record<Section | '$schema' | 'stack' | 'enc_variables' | 'not_secret' | 'defaults', Type.TSchema>;

export const InventoryDocument = Type.Object(sections, {
  additionalProperties: false,
  patternProperties: { [`^${EXTENSION}`]: {} },
});
export type InventoryDocument = Type.Static<typeof InventoryDocument>;
