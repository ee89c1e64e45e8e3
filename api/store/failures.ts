import pg from 'pg';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { messageOf } from '../../core/errors/message.ts';

// Classifies the errors of Postgres and of connections to it.

/** No route to the database gave a connection. `errors` has one reason for each route that was tried. */
export class ConnectionError extends AggregateError {
  constructor(errors: unknown[]) {
    super(errors, [...new Set(errors.map(messageOf))].join('; '));
  }
}

export class StandbyError extends Error {
  constructor() {
    super('the database is a standby, which may lag; point encapi at the primary');
  }
}

/** The database is as a restore leaves it before its end. */
export class RestoreUnderWayError extends Error {
  constructor(sign: string) {
    super(`${sign}; is a restore under way? If one has failed, restore again into an empty database`);
  }
}

/** The database has another version of the schema than this release serves. */
export class SchemaVersionError extends Error {
  readonly isNewer: boolean;

  constructor(stored: number, known: number) {
    const remedy = stored > known ? 'upgrade encapi' : 'it has to be migrated';
    super(`the database has schema version ${stored} and this encapi knows ${known}; ${remedy}`);
    this.isNewer = stored > known;
  }
}

/** A write met a row or table that another transaction holds. Nothing was written, so it can be tried again. */
export class LockHeldError extends EncapiError {
  constructor(cause?: unknown) {
    super('unavailable', 'another transaction holds what this would write; try again', [], { cause });
  }
}

export const INSUFFICIENT_PRIVILEGE = '42501';
const READ_ONLY = '25006';
const LOCK_NOT_AVAILABLE = '55P03';
const QUERY_CANCELED = '57014';
const UNDEFINED_TABLE = '42P01';
const DEADLOCK = '40P01';
/** SQLSTATEs of a lost connection, a lack of resources, a shutdown or start, a cancelled query and an I/O error. */
const OUTAGE = /^(?:08|53|57|58|25P03)/;
/** A deadlock or a conflict with recovery, and a table, function or schema that a restore has dropped for now. */
const TRANSIENT = /^(?:40|42P01|42883|3F000)/;

export function sqlState(error: unknown): string {
  return error instanceof pg.DatabaseError ? (error.code ?? '') : '';
}

export function isLockTimeout(error: unknown): boolean {
  return sqlState(error) === LOCK_NOT_AVAILABLE;
}

/** Whether a migration may mend it. A restored database of the Go encapi lacks even the table of versions. */
export function mayNeedMigration(error: unknown): boolean {
  return error instanceof SchemaVersionError ? !error.isNewer : sqlState(error) === UNDEFINED_TABLE;
}

export function databaseUnavailable(cause: unknown): EncapiError {
  const message = cause instanceof SchemaVersionError ? cause.message : 'the database is unavailable';
  return new EncapiError('unavailable', message, [], { cause });
}

/** pg reports a lost connection with a bare Error or a socket error, not with a SQLSTATE. */
function isNetworkFailure(error: unknown): boolean {
  // A certificate file that cannot be read has a syscall too.
  if (error instanceof Error && 'syscall' in error) return !('path' in error);
  return /Connection terminated|timeout exceeded when trying to connect|not queryable|socket disconnected/.test(
    messageOf(error),
  );
}

/** Whether waiting may help. A wrong password, a missing database, a bad certificate or a lack of rights is permanent. */
export function isUnreachable(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.some(isUnreachable);
  if (error instanceof StandbyError || error instanceof RestoreUnderWayError) return true;
  if (!(error instanceof pg.DatabaseError)) return isNetworkFailure(error);
  return OUTAGE.test(sqlState(error)) || [READ_ONLY, LOCK_NOT_AVAILABLE, DEADLOCK].includes(sqlState(error));
}

/** The meaning, for a client, of an error from work on the database. An `EncapiError` has one already. */
export function databaseFailure(error: unknown): EncapiError | undefined {
  if (error instanceof EncapiError) return error;
  if (error instanceof SchemaVersionError) return databaseUnavailable(error);
  if (!(error instanceof pg.DatabaseError)) {
    return error instanceof ConnectionError || isUnreachable(error) ? databaseUnavailable(error) : undefined;
  }
  const state = sqlState(error);
  const options = { cause: error };
  if (state === '23503') return new EncapiError('in_use', `still in use: ${error.detail}`);
  if (state === '23514') return new EncapiError('invalid', error.message);
  if (state.startsWith('22')) return new EncapiError('bad_request', error.message);
  if (state === READ_ONLY) return new EncapiError('unavailable', 'the database is read-only', [], options);
  if (state === LOCK_NOT_AVAILABLE) {
    return new EncapiError('unavailable', 'another transaction is holding up this request; try again', [], options);
  }
  if (state === QUERY_CANCELED) {
    const message = 'Postgres cancelled a query; is its statement_timeout too short?';
    return new EncapiError('unavailable', message, [], options);
  }
  if (OUTAGE.test(state) || TRANSIENT.test(state)) return databaseUnavailable(error);
  const message = `Postgres refused a query with SQLSTATE ${state}; see the server log`;
  return new EncapiError('internal', message, [], options);
}
