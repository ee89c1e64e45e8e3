import { Type } from 'typebox';
import { RECORD_KINDS } from '../model/records.ts';
import { Nullable, OneOf } from './parts.ts';

export const LostRecord = Type.Object({
  kind: OneOf(RECORD_KINDS),
  name: Type.String(),
  stack: Nullable(Type.String()),
  state: OneOf(['missing', 'earlier', 'undeleted']),
});
export type LostRecord = Type.Static<typeof LostRecord>;

export const LostRecords = Type.Object({
  lost: Type.Array(LostRecord, {
    description: 'What the database lacks, has only as it was earlier, or has although it was deleted',
  }),
});
export type LostRecords = Type.Static<typeof LostRecords>;
