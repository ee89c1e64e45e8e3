import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { pino } from 'pino';
import type { Variables } from '../io/variables.ts';
import { type PrivateDatabase, startPrivateDatabase } from './private-postgres/private-database.ts';
import { type Server, startServer } from './server.ts';
import { namesDatabase, readSettings } from './settings.ts';

/** Below the 30 seconds after which Kubernetes kills a pod. */
const SHUTDOWN_DEADLINE_MS = 20_000;

function shellWord(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

function welcome({ url }: Server, { folder, env, psql, tokenFile }: PrivateDatabase): string {
  return [
    '',
    `encapi is running on a private Postgres in ${folder}`,
    '',
    `  API       export ENCAPI_URL=${url}`,
    ...(tokenFile ? [`  Writes    export ENCAPI_WRITE_TOKEN=$(cat ${shellWord(tokenFile)})`] : []),
    `  Database  ${shellWord(psql)} ${shellWord(env.DATABASE_URL ?? '')}`,
    `  Console   ${url}/ui`,
    `  Routes    ${url}/docs`,
    '\n',
  ].join('\n');
}

/** `encapi serve`: runs until a signal asks it to stop. Logs go to stdout, and words for a person to stderr. */
export async function serve(env: Variables): Promise<void> {
  // After loading many nodes, V8 would take what lookups allocate for long-lived too, and fill the old heap with it.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // By default, garbage may grow to three times the live heap before it is collected.
  setFlagsFromString('--heap-growing-percent=50');
  const log = pino({ level: readSettings(env).logLevel });
  const stopping = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stopping.abort());
  const asked = once(stopping.signal, 'abort');
  const database = namesDatabase(env) ? undefined : await startPrivateDatabase(env);
  let overdue = false;
  try {
    const server = await startServer(readSettings({ ...env, ...database?.env }), log);
    if (database) process.stderr.write(welcome(server, database));
    try {
      await Promise.race([asked, server.loaded.then(() => asked)]);
    } finally {
      log.info('shutting down');
      overdue = await Promise.race([
        server.stop().then(() => false),
        sleep(SHUTDOWN_DEADLINE_MS, true, { ref: false }),
      ]);
    }
  } finally {
    await database?.stop();
    if (overdue) {
      log.warn('gave up waiting for requests in flight');
      process.exit(1);
    }
  }
}
