import type { AddressInfo } from 'node:net';
import { networkInterfaces } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { FastifyBaseLogger } from 'fastify';
import { messageOf } from '../core/errors/message.ts';
import { formatProblem } from '../core/errors/problem.ts';
import { buildApp } from './app.ts';
import { Chores } from './chores.ts';
import { Https } from './http/https.ts';
import { prepareShutdown } from './http/shutdown.ts';
import { POLL_MS } from './replica/follower.ts';
import { createServices, type ServerServices } from './services.ts';
import type { Settings } from './settings.ts';
import { isUnreachable, SchemaVersionError } from './store/failures.ts';
import { isCompletelyRestored, migrate } from './store/migrate.ts';
import { BREAK_SECONDS, extendPeriod } from './store/periods.ts';
import { deleteAbandonedRecords } from './usecases/abandoned-records.ts';
import { nonconformingRows } from './usecases/nonconforming.ts';
import { expireOverrides } from './usecases/overrides.ts';

export interface Server {
  /** How to reach it from this machine. */
  url: string;
  /** Rejects if the database, once it is there, turns out to be unusable. */
  loaded: Promise<void>;
  /** Lets requests in flight finish. */
  stop: () => Promise<void>;
}

const CHORE_MS = 1000;
const PRUNE_MS = 3_600_000;
const FALLBACK_NOTICE_MS = (BREAK_SECONDS.fallback * 1000) / 3;
/** How long a replica that has a snapshot waits for the database before it listens. */
const DATABASE_GRACE_MS = 10_000;
const LOGGED_PROBLEMS = 50;
/** The check of the stored rows shares its thread with lookups, and leaves most of it to them. */
const CHECK_PAUSE_MS = 100;

async function reportNonconforming({ db }: ServerServices, chores: Chores, log: FastifyBaseLogger): Promise<void> {
  const problems = await nonconformingRows(db, () => chores.pause(CHECK_PAUSE_MS));
  if (problems.length === 0) return;
  const listed = problems.slice(0, LOGGED_PROBLEMS).map(formatProblem);
  log.warn(
    { count: problems.length, problems: listed },
    'rows that a write would refuse are served as they are; see: encapi validate --stored',
  );
}

function everyAddress(): string {
  return Object.values(networkInterfaces())
    .flat()
    .some((address) => address?.family === 'IPv6')
    ? '::'
    : '0.0.0.0';
}

function urlOf(scheme: string, { address, family, port }: AddressInfo): string {
  if (address === '::' || address === '0.0.0.0') return `${scheme}://127.0.0.1:${port}`;
  return `${scheme}://${family === 'IPv6' ? `[${address}]` : address}:${port}`;
}

/**
 * Reads the files again and again, since a watcher misses the swap of a link. The two halves are separate chores, so
 * that a broken certificate cannot hold up a revocation.
 */
function followTlsFiles(https: Https, chores: Chores, log: FastifyBaseLogger): void {
  chores.repeat("reload the server's certificate", CHORE_MS, async () => {
    if (await https.reloadIdentity()) log.info("reloaded the server's certificate");
  });
  chores.repeat("reload the clients' CA and CRL", CHORE_MS, async () => {
    if (await https.reloadTrust()) log.info("reloaded the clients' CA and CRL");
  });
}

/** Migrates, loads the records and starts what keeps them current. Resolves with false if it should be tried again. */
async function attach(services: ServerServices, chores: Chores, log: FastifyBaseLogger): Promise<boolean> {
  const { settings, db, follower, recorder, writer, factKeeper } = services;
  // This tells a replica that serves a snapshot whether the database has yet to be migrated.
  if (follower.loaded) await follower.catchUp();
  try {
    await migrate(settings.databaseUrl);
  } catch (error) {
    // A replica that has a snapshot keeps serving it, and does not exit.
    const waits = isUnreachable(error) || (follower.loaded && !(error instanceof SchemaVersionError));
    if (!waits) throw new Error(`cannot use the database: ${messageOf(error)}`);
    log.warn({ reason: messageOf(error) }, 'waiting for the database');
    return false;
  }
  const following = (chore: () => Promise<unknown>) => async (): Promise<unknown> => follower.failing || chore();
  const expire = following(() => expireOverrides(db, writer));
  await follower.catchUp();
  await chores.attempt('end overrides', expire);
  // After a long load the records count as stale until the database has confirmed them once more.
  if (!follower.failing) await follower.catchUp();
  chores.repeat('follow the database', POLL_MS, follower.catchUp);
  const record = following(() => recorder.flush());
  chores.repeat('record lookups', CHORE_MS, record);
  chores.repeat(
    'store the groups on facts',
    CHORE_MS,
    following(() => factKeeper.followRecords()),
  );
  chores.repeat(
    'forget facts that no rule needs',
    PRUNE_MS,
    following(() => factKeeper.prune()),
  );
  if (settings.fallbackUrl) {
    const announce = following(() => extendPeriod(db, 'fallback'));
    await chores.attempt('record that the fallback is set', announce);
    chores.repeat('record that the fallback is set', FALLBACK_NOTICE_MS, announce);
  }
  chores.repeat('end overrides', CHORE_MS, expire);
  chores.repeat(
    'delete what a failed apply has left',
    CHORE_MS,
    following(() => deleteAbandonedRecords(db, writer)),
  );
  chores.untilDone('check the stored rows', CHORE_MS, () => reportNonconforming(services, chores, log));
  chores.repeat('migrate the restored database', CHORE_MS, async () => {
    // The pause lets the restore give its grants, which follow everything else.
    if (follower.awaitsMigration && (await isCompletelyRestored(db)) && (await chores.pause(CHORE_MS))) {
      await migrate(settings.databaseUrl, { mayBeEmpty: false });
    }
  });
  return true;
}

/** Stores what is only in memory, and closes what talks to the database. */
async function detach({ db, follower, recorder, snapshot, jobs }: ServerServices, chores: Chores): Promise<void> {
  await chores.stop();
  await chores.attempt('write the snapshot', () => snapshot.save(true));
  while (recorder.backlog > 0 && !follower.failing && (await chores.attempt('record lookups', () => recorder.flush())));
  jobs.stop();
  await Promise.all([follower.stop(), db.destroy()]);
}

/** Listens once it has loaded the records. Without a database it listens all the same, and keeps trying. */
export async function startServer(settings: Settings, log: FastifyBaseLogger): Promise<Server> {
  for (const warning of settings.warnings) log.warn(warning);
  const https = settings.tls && (await Https.load(settings.tls));
  const scheme = https ? 'https' : 'http';
  const services = createServices(settings, log);
  const { follower, snapshot } = services;
  const app = await buildApp(services, log, https);
  const closeApp = prepareShutdown(app);
  const chores = new Chores(log);
  const stop = (): Promise<void> => closeApp().then(() => detach(services, chores));
  const keepTrying = async (attached: boolean): Promise<void> => {
    while (!attached && (await chores.pause(CHORE_MS))) attached = await attach(services, chores, log);
  };

  try {
    if (https) followTlsFiles(https, chores, log);
    await snapshot.restore(log);
    chores.repeat('write the snapshot', CHORE_MS, () => snapshot.save());
    const firstAttempt = attach(services, chores, log);
    await (follower.loaded
      ? Promise.race([firstAttempt, sleep(DATABASE_GRACE_MS, false, { ref: false })])
      : firstAttempt);
    await app.listen({
      host: settings.listen.host ?? everyAddress(),
      port: settings.listen.port,
      listenTextResolver: (address) => `listening at ${address.replace(/^http/, scheme)}`,
    });
    return { url: urlOf(scheme, app.server.address() as AddressInfo), loaded: firstAttempt.then(keepTrying), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
