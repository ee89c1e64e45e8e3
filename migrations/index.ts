import { records } from './0001-records.ts';
import { history } from './0002-history.ts';
import { operations } from './0003-operations.ts';
import { audit } from './0004-audit.ts';

/** In order; the position is the version. They only go forward, and a released one never changes. */
export const MIGRATIONS: readonly string[] = [records, history, operations, audit];
