import type { Command } from 'commander';
import { define } from '../options.ts';

export function addServeCommand(program: Command): void {
  define(
    program,
    'serve',
    'Run the server. With no database configured, it runs a private Postgres',
    'encapi serve',
    'DATABASE_URL=postgres://encapi@db/encapi ENCAPI_WRITE_TOKEN=... encapi serve',
  ).action(async () => (await import('../../api/serve.ts')).serve(process.env));
}
