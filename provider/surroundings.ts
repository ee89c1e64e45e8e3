import { execFile, execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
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
    // The provider is safe without it, and only refuses more or explains less.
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

export function tofuMode(): Mode {
  return modeOf(commandLine().trim().split('\0').slice(1), process.env);
}
