import pg from 'pg';
import { EncapiError, messageOf } from '../../core/faults.ts';

export function databaseUnavailable(cause: unknown): EncapiError {
  return new EncapiError('unavailable', 'the database is unavailable', [], { cause });
}

/** pg reports a lost connection with a bare Error or a socket error, not with a SQLSTATE. */
function isConnectionFailure(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.some(isConnectionFailure);
  if (error instanceof Error && 'syscall' in error) return true;
  return /Connection terminated|timeout exceeded when trying to connect|not queryable/.test(messageOf(error));
}

/** The meaning, for a client, of an error from Postgres or from the way there. */
export function databaseFailure(error: unknown): EncapiError | undefined {
  if (!(error instanceof pg.DatabaseError)) return isConnectionFailure(error) ? databaseUnavailable(error) : undefined;
  if (error.code === '23503') return new EncapiError('in_use', `still in use: ${error.detail}`);
  if (error.code === '23514') return new EncapiError('invalid', error.message);
  if (error.code?.startsWith('22')) return new EncapiError('bad_request', error.message);
  if (error.code === '55P03') {
    return new EncapiError('unavailable', 'another transaction is holding up writes; try again', [], { cause: error });
  }
  return databaseUnavailable(error);
}

/** Whether waiting may help. A wrong password, a missing database or a lack of rights does not pass. */
export function isUnreachable(error: unknown): boolean {
  if (!(error instanceof pg.DatabaseError)) return isConnectionFailure(error);
  // Connection exceptions, no free connection, shutting down or starting up, and a standby.
  return /^(?:08|53|57|25006)/.test(error.code ?? '');
}
