import { type Command, Option } from 'commander';
import { sourceVariable } from '../sources/open.ts';
import { type ServerName, SOURCE_CONCURRENCY, SOURCES, type SourceOption } from '../sources/registry.ts';
import { milliseconds, repeatable, wholeNumber } from './options.ts';

export function toOption({ flags, description, default: fallback, choices, isRequired }: SourceOption): Option {
  const option = new Option(flags, description).default(fallback).makeOptionMandatory(isRequired === true);
  return choices ? option.choices(choices) : option;
}

export function excludeOption(): Option {
  return new Option('--exclude <host>', 'leave this host out; * stands for any text (repeatable)').argParser(
    repeatable,
  );
}

export function caDirOption(): Option {
  return new Option('--ca-dir <dir>', "also take each host that has a valid certificate in this cadir of Puppet's CA");
}

export function concurrencyOption(): Option {
  const description = `hosts asked about at a time (default: ${SOURCE_CONCURRENCY})`;
  return new Option('--concurrency <count>', description).argParser(wholeNumber(1, 64));
}

/** Adds the options that say how to reach these servers. They are parsed into `ServerFlags`. */
export function withServerOptions(command: Command, names: ServerName[]): Command {
  command
    .option(
      '--timeout <duration>',
      "the longest wait for an executable, or for more of a server's answer (default: 30s)",
      milliseconds,
    )
    .option('--retries <count>', 'further attempts after a server fails (default: 2)', wholeNumber(0, 10));
  for (const name of names) {
    const { title, server } = SOURCES[name];
    const meanings = { ca: `${title}'s CA`, cert: 'a client certificate', key: 'its key' };
    for (const file of server?.tlsFiles ?? []) {
      command.option(`--${name}-${file} <file>`, `${meanings[file]} (or ${sourceVariable(name, file)})`);
    }
    for (const option of server?.options ?? []) command.addOption(toOption(option));
  }
  return command;
}
