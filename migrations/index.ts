import { records } from './0001-records.ts';
import { history } from './0002-history.ts';
import { operations } from './0003-operations.ts';
import { audit } from './0004-audit.ts';
import { guards } from './0005-guards.ts';
import { exactValues } from './0006-exact-values.ts';
import { applies } from './0007-applies.ts';
import { layers } from './0008-layers.ts';
import { GROUPS_VERSION } from './0009-groups.ts';
import { periods } from './0010-periods.ts';

/** In order; the position is the version. They only go forward, and a released one never changes. */
export const MIGRATIONS: readonly string[] = [records, history, operations, audit];

/** The highest version that this release can serve. A database is raised to 5, or to this, by the first row that needs it. */
export const HIGHEST_VERSION = GROUPS_VERSION;

export interface AdditiveMigration {
  /** A query for one boolean. The schema itself is the record, so it stays true when an older backup is restored. */
  isApplied: string;
  statements: string;
}

/**
 * Migrations that leave the version as it is, so that the release before still starts. A replica starts
 * without them, and applies them once the database lets it.
 */
export const ADDITIVE_MIGRATIONS: readonly AdditiveMigration[] = [guards, exactValues, applies, layers, periods];
