import { Type } from 'typebox';
import { Duration, MapOf, Nullable, Strict, Text, Timestamp, Unset } from './parts.ts';

const ScopeText = Text('`compiler`, `read`, `testing`, `override`, `stack:PATTERN` or `full`');

export const TokenBody = Strict({ name: Type.String(), scope: ScopeText, expires_in: Unset(Duration) });
export type TokenBody = Type.Static<typeof TokenBody>;

export const TokenView = Type.Object({
  name: Type.String(),
  scope: ScopeText,
  created_at: Timestamp,
  expires_at: Nullable(Timestamp),
  revoked_at: Nullable(Timestamp),
});
export type TokenView = Type.Static<typeof TokenView>;

export const NewToken = Type.Object({ ...TokenView.properties, token: Text('Shown only this once') });
export type NewToken = Type.Static<typeof NewToken>;

export const EnrollBody = Strict({
  ttl: Unset(Duration),
  extensions: Unset(
    MapOf(
      Type.Unsafe<string | string[]>({ type: ['string', 'array'], items: { type: 'string' } }),
      'By short name or OID, the value that the request must have for an extension, or a list of those that it may',
    ),
  ),
});
export type EnrollBody = Type.Static<typeof EnrollBody>;

export const Enrollment = Type.Object({
  certname: Type.String(),
  secret: Text('The challenge password for csr_attributes.yaml. Shown only this once'),
  expires_at: Timestamp,
  extensions: Type.Optional(MapOf(Type.Array(Type.String()), 'The values that are allowed, if any were stated')),
});
export type Enrollment = Type.Static<typeof Enrollment>;
