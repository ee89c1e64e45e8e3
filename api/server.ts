import type { AddressInfo } from 'node:net';
import { networkInterfaces } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { FastifyBaseLogger } from 'fastify';
import { formatFault, messageOf } from '../core/faults.ts';
import { nonconformingRows } from './estate-reports.ts';
import { buildApp } from './http/app.ts';
import { POLL_MS } from './lookup/follower.ts';
import { endExpiredOverrides } from './records.ts';
import { createServices, type Services } from './services.ts';
import type { Settings } from './settings.ts';
import { isUnreachable } from './store/failures.ts';
import { migrate } from './store/migrate.ts';
import { nodesPastTheirOverride } from './store/records.ts';

export interface Server {
  /** How to reach it from this machine. */
  url: string;
  /** Rejects if the database, once it is there, turns out to be unusable. */
  loaded: Promise<void>;
  /** Lets requests in flight finish. */
  stop: () => Promise<void>;
}

const CHORE_MS = 1000;
const LOGGED_FAULTS = 50;

async function expireOverrides({ db, writer }: Services): Promise<void> {
  if ((await nodesPastTheirOverride(db)).length === 0) return;
  await writer.transaction({ actor: 'encapi', via: 'encapi', message: 'Override expired' }, endExpiredOverrides);
}

async function reportNonconforming({ db }: Services, log: FastifyBaseLogger): Promise<void> {
  const faults = await nonconformingRows(db);
  if (faults.length === 0) return;
  const listed = faults.slice(0, LOGGED_FAULTS).map(formatFault);
  log.warn(
    { count: faults.length, faults: listed },
    'rows that a write would refuse are served as they are; see: encapi validate --stored',
  );
}

/** Runs `chore` again and again, each time `pauseMs` after it ended, until `signal` aborts. */
async function repeat(chore: () => Promise<void>, pauseMs: number, signal: AbortSignal): Promise<void> {
  while (await sleep(pauseMs, true, { signal }).catch(() => false)) await chore();
}

function everyAddress(): string {
  return Object.values(networkInterfaces())
    .flat()
    .some((address) => address?.family === 'IPv6')
    ? '::'
    : '0.0.0.0';
}

function urlOf({ address, family, port }: AddressInfo): string {
  if (address === '::' || address === '0.0.0.0') return `http://127.0.0.1:${port}`;
  return `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`;
}

/** Migrates, loads the estate and listens. Without a database it listens all the same, unready, and keeps trying. */
export async function startServer(settings: Settings, log: FastifyBaseLogger): Promise<Server> {
  const services = createServices(settings, log);
  const { follower, recorder } = services;
  const app = await buildApp(services, log);
  const stopping = new AbortController();
  const chores: Promise<void>[] = [];

  const whileFollowing = (name: string, chore: () => Promise<void>) => async (): Promise<void> => {
    if (follower.staleness() !== undefined) return;
    await chore().catch((error) => log.warn({ reason: messageOf(error) }, `could not ${name}`));
  };
  const flush = whileFollowing('record lookups', () => recorder.flush());
  const expire = whileFollowing('end overrides', () => expireOverrides(services));

  const tryToLoad = async (): Promise<boolean> => {
    try {
      await migrate(settings.databaseUrl);
    } catch (error) {
      if (!isUnreachable(error)) throw new Error(`cannot use the database: ${messageOf(error)}`);
      log.warn({ reason: messageOf(error) }, 'waiting for the database');
      return false;
    }
    await follower.catchUp();
    await expire();
    chores.push(
      repeat(follower.catchUp, POLL_MS, stopping.signal),
      repeat(flush, CHORE_MS, stopping.signal),
      repeat(expire, CHORE_MS, stopping.signal),
      whileFollowing('check the stored rows', () => reportNonconforming(services, log))(),
    );
    return true;
  };
  const keepTrying = async (): Promise<void> => {
    while ((await sleep(CHORE_MS, true, { signal: stopping.signal }).catch(() => false)) && !(await tryToLoad()));
  };

  const stop = async (): Promise<void> => {
    // Node closes only the connections that are idle at the start, and would wait for the others to time out.
    const sweep = setInterval(() => app.server.closeIdleConnections(), 100);
    await app.close().finally(() => clearInterval(sweep));
    stopping.abort();
    await Promise.all(chores);
    for (let before = Number.POSITIVE_INFINITY; recorder.backlog > 0 && recorder.backlog < before; await flush()) {
      before = recorder.backlog;
    }
    await Promise.all([follower.stop(), services.applier.stop(), services.db.destroy()]);
  };

  try {
    const ready = await tryToLoad();
    await app.listen({
      host: settings.listen.host ?? everyAddress(),
      port: settings.listen.port,
      listenTextResolver: (address) => `listening at ${address}`,
    });
    return { url: urlOf(app.server.address() as AddressInfo), loaded: ready ? Promise.resolve() : keepTrying(), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
