import type { Socket } from 'node:net';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { messageOf } from '../../core/errors/message.ts';
import { SCHEMA_VERSION } from '../../migrations/index.ts';
import { type DatabaseHost, parseDatabaseUrl, type TlsParameters } from './database-url.ts';
import { ConnectionError, StandbyError } from './failures.ts';
import type { Db, Tables } from './tables.ts';
import { tlsAttempts, tlsOptions, withTlsRemedy } from './tls.ts';

// Connection pools to Postgres.

export interface PoolOptions {
  size: number;
  /** How long a connection in use may stay silent before it is taken for dead. 0 waits for ever. */
  silenceMs: number;
  /** Makes the pool keep its connections, and calls this when another session commits a change. */
  onNotice?: () => void;
}

const CONNECT_TIMEOUT_MS = 5000;
/** It lets an operator see in `pg_stat_activity` which replicas have yet to be upgraded. */
export const APPLICATION_NAME = `encapi:${process.pid} schema ${SCHEMA_VERSION}`;

/**
 * Times are parsed in the ISO style. Poolers keep that setting for each client, also in transaction mode.
 * The search path is set only if it misses the tables, which are found by their history trigger.
 */
const PREPARE_SESSION = `
  select set_config('DateStyle', 'ISO', false), pg_is_in_recovery() as standby, (
    select set_config('search_path', relnamespace::regnamespace::text, false)
    from pg_trigger join pg_class on pg_class.oid = tgrelid
    where tgname = 'encapi_insert' and relname = 'nodes' and not pg_table_is_visible(tgrelid) limit 1)`;

const types = new pg.TypeOverrides();
const parseTimestamp = pg.types.getTypeParser(pg.types.builtins.TIMESTAMPTZ);
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.TIMESTAMPTZ, (text: string) => {
  if (/^-?infinity$/.test(text)) return text;
  const time: unknown = parseTimestamp(text);
  if (time instanceof Date) return time.toISOString();
  throw new Error(`Postgres gave the time ${text}; a pooler on the way must pass on DateStyle, or it must be ISO`);
});

function socketOf(client: pg.ClientBase): Socket {
  return (client as pg.Client).connection.stream as Socket;
}

/** The query that was running gets the error, and the pool replaces the connection. */
function ignore(): void {}

/** One way to reach the database: a host, with or without TLS. */
interface Route extends DatabaseHost {
  usesTls: boolean;
  pool: pg.Pool;
}

function createPool(config: pg.PoolConfig, { size, silenceMs, onNotice }: PoolOptions, skipStandby: boolean): pg.Pool {
  const pool = new pg.Pool({
    ...config,
    max: size,
    types,
    application_name: APPLICATION_NAME,
    keepAlive: true,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    // A short life moves the pool to the new primary after a failover that left the old one reachable.
    ...(onNotice ? { idleTimeoutMillis: 0 } : { idleTimeoutMillis: 5000, maxLifetimeSeconds: 60 }),
    onConnect: async (client) => {
      client.on('error', ignore);
      if (onNotice) client.on('notification', onNotice);
      // Unlike a query timeout, this also frees a half-open connection for replacement.
      const socket = socketOf(client).setTimeout(CONNECT_TIMEOUT_MS);
      socket.on('timeout', () =>
        socket.destroy(new Error(`Connection terminated after ${socket.timeout} ms of silence`)),
      );
      const { rows } = await client.query(PREPARE_SESSION);
      if (skipStandby && rows[0].standby) throw new StandbyError();
    },
  });
  pool.on('error', ignore);
  pool.on('acquire', (client) => socketOf(client).setTimeout(silenceMs));
  pool.on('release', (_error, client) => socketOf(client).setTimeout(0));
  return pool;
}

/** For each URL, the host that answered last. It is tried first, so that a dead one does not delay every connection. */
const lastHosts = new Map<string, string>();

/** A pool that tries hosts and TLS in libpq's order, and stays on one route while that has connections. */
class RoutedPool {
  readonly routes: Route[];
  private readonly url: string;
  private readonly tls: TlsParameters;

  constructor(url: string, options: PoolOptions) {
    const { hosts, tls } = parseDatabaseUrl(url);
    const enableChannelBinding = tls.channel_binding === 'require';
    const sslnegotiation = tls.sslnegotiation as pg.PoolConfig['sslnegotiation'];
    this.url = url;
    this.tls = tls;
    this.routes = hosts.flatMap(({ host, connectionString }) =>
      tlsAttempts(host, tls).map((usesTls) => ({
        host,
        connectionString,
        usesTls,
        pool: createPool(
          {
            connectionString,
            ssl: usesTls,
            sslnegotiation: usesTls ? sslnegotiation : 'postgres',
            enableChannelBinding,
          },
          options,
          hosts.length > 1,
        ),
      })),
    );
  }

  async connect(): Promise<pg.PoolClient> {
    const rank = ({ pool, connectionString }: Route): number =>
      pool.totalCount > 0 ? 0 : 2 - Number(connectionString === lastHosts.get(this.url));
    const errors: unknown[] = [];
    const silent = new Set<string>();
    for (const { host, connectionString, usesTls, pool } of this.routes.toSorted((a, b) => rank(a) - rank(b))) {
      if (silent.has(connectionString)) continue;
      try {
        if (usesTls && pool.idleCount === 0) pool.options.ssl = tlsOptions(host, this.tls);
        const client = await pool.connect();
        lastHosts.set(this.url, connectionString);
        return client;
      } catch (error) {
        // All connections are in use, which another route would not mend.
        if (messageOf(error).startsWith('timeout exceeded')) throw new ConnectionError([error]);
        if (messageOf(error).startsWith('Connection terminated due to')) silent.add(connectionString);
        errors.push(withTlsRemedy(error, host, this.tls));
      }
    }
    throw new ConnectionError(errors);
  }

  async end(): Promise<void> {
    await Promise.all(this.routes.map(({ pool }) => pool.end()));
  }
}

const pools = new WeakMap<Db, RoutedPool>();

export function connect(url: string, options: PoolOptions): Db {
  const pool = new RoutedPool(url, options);
  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
  pools.set(db, pool);
  return db;
}

export function poolFigures(db: Db): { busy: number; idle: number; waiting: number } {
  const sum = (count: 'totalCount' | 'idleCount' | 'waitingCount'): number =>
    (pools.get(db)?.routes ?? []).reduce((total, { pool }) => total + pool[count], 0);
  return { busy: sum('totalCount') - sum('idleCount'), idle: sum('idleCount'), waiting: sum('waitingCount') };
}
