import { records } from './0001-records.ts';
import { history } from './0002-history.ts';
import { operations } from './0003-operations.ts';
import { audit } from './0004-audit.ts';
import { auditViews } from './0007/audit.ts';
import { matching } from './0007/matching.ts';
import { tables, withoutOldSchema } from './0007/tables.ts';
import { addresses, markStrictAddresses } from './0008/addresses.ts';
import { applies } from './0008/applies.ts';
import { classification } from './0008/audit.ts';
import { certnames } from './0008/certnames.ts';
import { compilers } from './0008/compilers.ts';
import { enrollments } from './0008/enrollments.ts';
import { facts } from './0008/facts.ts';
import { columns, marking, markUnsentClassParameters } from './0008/fields.ts';
import { gateResults } from './0008/gate-results.ts';
import { groupIndex } from './0008/group-index.ts';
import { holds } from './0008/holds.ts';
import { indexes } from './0008/indexes.ts';
import { retained } from './0008/retained.ts';
import { notSecret } from './0008/secrets.ts';

/** A database gets each migration whose version is above its own. A released migration never changes. */
export const MIGRATIONS = [
  { version: 1, statements: records },
  { version: 2, statements: history },
  { version: 3, statements: operations },
  { version: 4, statements: audit },
  { version: 7, statements: matching + tables + auditViews + withoutOldSchema },
  {
    version: 8,
    statements:
      columns +
      notSecret +
      addresses +
      compilers +
      facts +
      groupIndex +
      classification +
      marking(markStrictAddresses + markUnsentClassParameters) +
      certnames +
      applies +
      holds +
      enrollments +
      gateResults +
      retained +
      indexes,
  },
];

/** The only version that this release serves. */
export const SCHEMA_VERSION = Math.max(...MIGRATIONS.map(({ version }) => version));
