import { Type } from 'typebox';
import { Duration, Nullable, Strict, Text, Timestamp, Unset } from './parts.ts';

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

export const EnrollBody = Strict({ ttl: Unset(Duration) });

export const Enrollment = Type.Object({
  certname: Type.String(),
  secret: Text('The challenge password for csr_attributes.yaml. Shown only this once'),
  expires_at: Timestamp,
});
export type Enrollment = Type.Static<typeof Enrollment>;
