import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { expect, inject } from 'vitest';
import { run } from '../../scripts/sandbox.ts';
import { atEnd } from './lifetime.ts';
import { postgresProgram } from './programs.ts';

/** The rows of the last statement. */
export async function query(url, text, values) {
  const client = new pg.Client(url);
  await client.connect();
  return [await client.query(text, values).finally(() => client.end())].flat().at(-1).rows;
}

/** A connection that stays open until the test ends. */
export async function session(url) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  atEnd(() => client.end());
  return client;
}

export function uniqueName() {
  return `test_${randomUUID().slice(0, 8)}`;
}

/** The URL of a new database: migrated, or with `template0` empty. */
export async function createDatabase(template = 'migrated') {
  const [admin, name] = [inject('postgresUrl'), uniqueName()];
  await query(admin, `create database ${name} template ${template} strategy file_copy`);
  atEnd(() => query(admin, `drop database ${name} with (force)`));
  return admin.replace('/postgres?', `/${name}?`);
}

function nameOf(url) {
  return new URL(url).pathname.slice(1);
}

/** Drops the database and, after `meanwhile`, makes an empty one of the same name. */
export async function recreate(url, meanwhile = () => {}) {
  await query(inject('postgresUrl'), `drop database ${nameOf(url)} with (force)`);
  await meanwhile();
  await query(inject('postgresUrl'), `create database ${nameOf(url)} template template0`);
}

/** Changes a setting for the sessions to come. */
export function alterDatabase(url, change) {
  return query(inject('postgresUrl'), `alter database ${nameOf(url)} ${change}`);
}

export function psql(url, text) {
  return run(postgresProgram('psql'), ['-X', '-q', '-v', 'ON_ERROR_STOP=1', '-At', url], { input: text });
}

/**
 * Makes any write to this node wait inside its transaction. `reached` resolves once one is waiting.
 * It is how a test stops an apply halfway without guessing at times.
 */
export async function holdNode(url, certname) {
  const holder = await session(url);
  await holder.query('begin');
  await holder.query('select from nodes where certname = $1 for update', [certname]);
  const waiting = `select from pg_stat_activity where datname = current_database() and wait_event = 'transactionid'`;
  return {
    reached: () => expect.poll(async () => (await query(url, waiting)).length, { timeout: 120_000 }).toBe(1),
    release: () => holder.query('rollback'),
  };
}

export async function dump(url, options = ['--clean', '--if-exists']) {
  const result = await run(postgresProgram('pg_dump'), [...options, url]);
  expect(result.code, result.stderr).toBe(0);
  return result.stdout;
}

export async function restore(url, dumped) {
  const result = await psql(url, dumped);
  expect(result.code, result.stderr).toBe(0);
}
