import type { Command } from 'commander';
import { sourceVariable } from '../sources/open.ts';
import { type ServerName, SOURCE_CONCURRENCY, SOURCES } from '../sources/registry.ts';
import { milliseconds, wholeNumber } from './options.ts';

/** Adds the options that say how to reach these servers. They are parsed into `ServerFlags`. */
export function withServerOptions(command: Command, names: ServerName[]): Command {
  if (names.some((name) => SOURCES[name].classifies)) {
    const description = `hosts asked about at a time (default: ${SOURCE_CONCURRENCY})`;
    command.option('--concurrency <count>', description, wholeNumber(1, 64));
  }
  command
    .option('--timeout <duration>', 'the longest wait for an answer (default: 30s)', milliseconds)
    .option('--retries <count>', 'further attempts after a failure (default: 2)', wholeNumber(0, 10));
  for (const name of names) {
    const { title, server } = SOURCES[name];
    const meanings = { ca: `${title}'s CA`, cert: 'a client certificate', key: 'its key' };
    for (const file of server?.tlsFiles ?? []) {
      command.option(`--${name}-${file} <file>`, `${meanings[file]} (or ${sourceVariable(name, file)})`);
    }
  }
  return command;
}
