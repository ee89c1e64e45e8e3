import { type TObject, type TOptional, type TProperties, type TSchema, type TUnsafe, Type } from 'typebox';
import { WARNING_KINDS } from '../errors/warnings.ts';
import type { Json, JsonObject } from '../values/json.ts';

/** An object in which an unknown field is a problem. */
export function Strict<Properties extends TProperties>(properties: Properties): TObject<Properties> {
  return Type.Object(properties, { additionalProperties: false });
}

/** A field that may be left out or null. Terraform and Go both send null for "not set". */
export function Unset<Schema extends TSchema>(schema: Schema): TOptional<TUnsafe<Type.Static<Schema> | null>> {
  return Type.Optional(Nullable(schema));
}

export function Nullable<Schema extends TSchema>(schema: Schema): TUnsafe<Type.Static<Schema> | null> {
  return Type.Unsafe({ ...schema, type: [(schema as { type?: string | string[] }).type, 'null'].flat() });
}

export function MapOf<Schema extends TSchema>(
  schema: Schema,
  description?: string,
): TUnsafe<Record<string, Type.Static<Schema>>> {
  return Type.Unsafe({ type: 'object', additionalProperties: schema, ...(description && { description }) });
}

export function Text(description: string): Type.TString {
  return Type.String({ description });
}

export function OneOf<const Word extends string>(words: readonly Word[]): TUnsafe<Word> {
  return Type.Unsafe({ type: 'string', enum: words });
}

export function Parameters(description: string): TUnsafe<JsonObject> {
  return Type.Unsafe({ type: 'object', additionalProperties: true, description });
}

export const AnyJson = Type.Unsafe<Json>({});
export const Timestamp = Text('RFC 3339, in UTC');
export const Duration = Text('Such as 90s, 30m, 4h or 7d');

export const ProblemSchema = Type.Object({
  path: Type.Array(Type.Unsafe<string | number>({ type: ['string', 'integer'] })),
  message: Type.String(),
});

export const WarningSchema = Type.Object({
  ...ProblemSchema.properties,
  kind: Type.Optional(Text(`One of ${Object.keys(WARNING_KINDS).join(', ')}; later releases may add more`)),
});

/** Beside a value in a reply. */
export const ExactYaml = Type.Optional(Text('The value as YAML, where JSON cannot hold its order or types'));

export const ErrorBody = Type.Object({
  error: Text('What went wrong, for people'),
  code: Text('What went wrong, for programs'),
  details: Type.Array(ProblemSchema),
});
export type ErrorBody = Type.Static<typeof ErrorBody>;

export const NoContent = Type.Null({ description: 'Done' });
