import pg from 'pg';
import { APPLICATION_NAME } from './connection.ts';

// Queries about a whole cluster, for the private one. `url` is that of its database `postgres`.

/** Runs one statement on a connection of its own. */
export async function queryOnce<Row extends object>(url: string, text: string, values: unknown[] = []): Promise<Row[]> {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query<Row>(text, values).finally(() => client.end())).rows;
}

export async function createDatabaseIfMissing(url: string, name: string): Promise<void> {
  const existing = await queryOnce(url, 'select from pg_database where datname = $1', [name]);
  if (existing.length === 0) await queryOnce(url, `create database ${pg.escapeIdentifier(name)}`);
}

export async function hasOtherReplicas(url: string): Promise<boolean> {
  const others = "select from pg_stat_activity where application_name like 'encapi:%' and application_name <> $1";
  return (await queryOnce(url, others, [APPLICATION_NAME])).length > 0;
}
