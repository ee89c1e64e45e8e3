import { execFile, execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { promisify } from 'node:util';

// What the plugin protocol does not say about the run of tofu.

/** The commit that is checked out where tofu runs, unless tracked files differ from it. */
export async function checkedOutCommit(): Promise<string | undefined> {
  const args = ['describe', '--always', '--dirty', '--abbrev=64', '--exclude=*'];
  const { stdout } = await promisify(execFile)('git', args, { timeout: 10_000 }).catch(() => ({ stdout: '' }));
  return stdout.match(/^[0-9a-f]+$/m)?.[0];
}

function commandLine(): string {
  try {
    if (process.platform === 'linux') return readFileSync(`/proc/${process.ppid}/cmdline`, 'utf8');
    return execFileSync('ps', ['-ww', '-o', 'args=', '-p', String(process.ppid)], { encoding: 'utf8' }).replaceAll(
      ' ',
      '\0',
    );
  } catch {
    // The provider then takes the run for an ordinary plan or apply.
    return '';
  }
}

/** A targeted destroy also destroys whatever depends on its targets. */
export type Mode = 'normal' | 'refresh' | 'destroy' | 'targeted destroy';

/** `given` are the arguments of tofu. */
export function modeOf(given: string[], env: NodeJS.ProcessEnv): Mode {
  const command = given.find((word) => !word.startsWith('-'));
  const added = [env.TF_CLI_ARGS, env[`TF_CLI_ARGS_${command}`]].flatMap((text) => text?.split(/\s+/) ?? []);
  const has = (flag: RegExp): boolean => [...given, ...added].some((word) => flag.test(word));
  if (command === 'destroy' || has(/^--?destroy(?:=true)?$/))
    return has(/^--?target\b/) ? 'targeted destroy' : 'destroy';
  return command === 'refresh' || has(/^--?refresh-only(?:=true)?$/) ? 'refresh' : 'normal';
}

/** Whether the last argument is a plan, and not the value of an option. */
export function appliesSavedPlan(given: string[]): boolean {
  const [command, ...rest] = given.slice(given.findIndex((word) => !word.startsWith('-')));
  const takesValue =
    /^--?(?:var|var-file|target|target-file|exclude|exclude-file|replace|parallelism|lock-timeout|state|state-out|backup)$/;
  return command === 'apply' && /^[^-]/.test(rest.at(-1) ?? '') && !takesValue.test(rest.at(-2) ?? '');
}

export interface Tofu {
  mode: Mode;
  /** Equal for the plan and the apply of one command. */
  id: string;
  /** Whether the plan may have been made by an earlier command. */
  hasEarlierPlan: boolean;
}

export function describeTofu(): Tofu {
  const given = commandLine()
    .replace(/[\0\n]$/, '')
    .split('\0')
    .slice(1);
  const id = createHash('sha256').update([hostname(), process.ppid, process.cwd()].join()).digest('hex').slice(0, 16);
  return { mode: modeOf(given, process.env), id, hasEarlierPlan: given.length === 0 || appliesSavedPlan(given) };
}
