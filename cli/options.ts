import { type Command, InvalidArgumentError, Option } from 'commander';
import { EncapiClient } from '../client/client.ts';
import { allowsMassChange, optionsFromEnv } from '../client/transport.ts';
import { messageOf } from '../core/errors/message.ts';
import { DEFAULT_STACK } from '../core/model/records.ts';
import { quote } from '../core/text/display.ts';
import { parseDuration } from '../core/validate/duration.ts';
import { ambiguity, keywordMeaning } from '../core/values/ambiguous-scalars.ts';
import { Float, type Params, type Value } from '../core/values/value.ts';
import { readYaml } from '../core/values/yaml-reader.ts';
import { readAsJson } from '../core/values/yaml-scalars.ts';
import { warn } from './output.ts';

// Options that several commands share, and the parsers of their values.

export interface JsonFlag {
  json?: boolean;
}

export interface WriteFlags extends JsonFlag {
  message?: string;
  gitCommit?: string;
}

export interface PlanFlags extends WriteFlags {
  dryRun?: boolean;
  allowMassChange?: boolean;
}

export function releasesBrake({ allowMassChange }: PlanFlags): boolean {
  return allowMassChange || allowsMassChange(process.env);
}

export function clientFor({ message, gitCommit }: WriteFlags = {}): EncapiClient {
  const options = optionsFromEnv(process.env);
  return new EncapiClient({
    ...options,
    message: message ?? options.message,
    gitCommit: gitCommit ?? options.gitCommit,
    onWarning: warn,
  });
}

/** A subcommand with examples in its help. */
export function define(parent: Command, usage: string, description: string, ...examples: string[]): Command {
  const command = parent.command(usage).description(description);
  return examples.length > 0
    ? command.addHelpText('after', `\nExamples:\n${examples.map((line) => `  ${line}`).join('\n')}`)
    : command;
}

/** A subcommand that can print JSON. */
export function defineRead(...definition: Parameters<typeof define>): Command {
  return define(...definition).option('--json', 'print JSON');
}

/** A subcommand that writes, and so takes `WriteFlags`. */
export function defineWrite(...definition: Parameters<typeof define>): Command {
  return defineRead(...definition)
    .option('-m, --message <text>', 'the reason, for the history')
    .option('--git-commit <sha>', 'the commit, for the history');
}

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(
      `Give a whole number from ${least}${most === Number.MAX_SAFE_INTEGER ? ' up' : ` to ${most}`}.`,
    );
  };
}

export function milliseconds(text: string): number {
  try {
    return parseDuration(text);
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error)}.`);
  }
}

/** A duration that the server will read. */
export function duration(text: string): string {
  milliseconds(text);
  return text;
}

export function repeatable(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** JSON if it parses, with the order of its keys and the digits of its integers. Else a string. */
function parameterValue(text: string): Value {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  return readYaml(text.trim(), { bare: (scalar) => readAsJson(scalar) ?? null, laterKeyWins: true })[0] ?? null;
}

export function parameter(text: string, earlier: Params = {}): Params {
  const [, name, typed = ''] = text.match(/^([^=]+)=(.*)$/s) ?? [];
  if (!name) throw new InvalidArgumentError('Write it as name=value.');
  const value = parameterValue(typed);
  // The word `no` would be true in Puppet, and the version 1.10 would become the number 1.1.
  const isNumber = Number.isFinite(value) || value instanceof Float;
  const other = isNumber ? String(value) : String(keywordMeaning(typed) ?? typed);
  if (other !== typed.trim() && other !== typed)
    throw new InvalidArgumentError(`${ambiguity(typed, `${name}='${quote(typed)}'`, `${name}=${other}`)}.`);
  return { ...earlier, [name]: value };
}

export interface FormatFlag {
  format: 'text' | 'markdown';
}

export function formatOption(): Option {
  const description = 'markdown gives a short summary for a pull request, without the values of parameters';
  return new Option('--format <format>', description).choices(['text', 'markdown']).default('text');
}

export const STACK_OPTION = [
  '--stack <name>',
  `the stack that owns the nodes (default: the inventory's, else "${DEFAULT_STACK}")`,
] as const;
