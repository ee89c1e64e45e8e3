import type { Socket } from 'node:net';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import type { Db, Tables } from './tables.ts';

export interface PoolOptions {
  size: number;
  /** How long a connection in use may stay silent before it is taken for dead. 0 waits for ever. */
  silenceMs: number;
  /** Makes the pool keep its connections, and calls this when another session commits a change. */
  onNotice?: () => void;
}

const CONNECT_TIMEOUT_MS = 5000;
export const APPLICATION_NAME = `encapi:${process.pid}`;

const types = new pg.TypeOverrides();
const parseTimestamp = pg.types.getTypeParser(pg.types.builtins.TIMESTAMPTZ);
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.TIMESTAMPTZ, (text: string) => {
  const time: unknown = parseTimestamp(text);
  return time instanceof Date ? time.toISOString() : text;
});

function socketOf(client: pg.PoolClient): Socket {
  return (client as unknown as pg.Client).connection.stream as Socket;
}

export function connect(url: string, { size, silenceMs, onNotice }: PoolOptions): Db {
  const pool = new pg.Pool({
    connectionString: url,
    max: size,
    types,
    application_name: APPLICATION_NAME,
    keepAlive: true,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    // A short life moves the pool to the new primary after a failover that left the old one reachable.
    ...(onNotice ? { idleTimeoutMillis: 0 } : { idleTimeoutMillis: 5000, maxLifetimeSeconds: 60 }),
  });
  // The query that was running gets the error, and the pool replaces the connection.
  const ignore = (): void => {};
  pool.on('error', ignore);
  pool.on('connect', (client) => {
    client.on('error', ignore);
    if (onNotice) client.on('notification', onNotice);
    // Unlike a query timeout, this also frees a half-open connection for replacement.
    const socket = socketOf(client);
    socket.on('timeout', () => socket.destroy(new Error(`Connection terminated after ${silenceMs} ms of silence`)));
  });
  pool.on('acquire', (client) => socketOf(client).setTimeout(silenceMs));
  pool.on('release', (_error, client) => socketOf(client).setTimeout(0));
  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
  pools.set(db, pool);
  return db;
}

const pools = new WeakMap<Db, pg.Pool>();

export function poolFigures(db: Db): { busy: number; idle: number; waiting: number } {
  const { totalCount = 0, idleCount = 0, waitingCount = 0 } = pools.get(db) ?? {};
  return { busy: totalCount - idleCount, idle: idleCount, waiting: waitingCount };
}
