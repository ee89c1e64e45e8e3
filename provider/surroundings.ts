import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';

// What the plugin protocol does not say about the run of tofu.

async function outputOf(program: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args, { timeout: 10_000 })).stdout.trim();
}

/** The commit that is checked out where tofu runs, unless tracked files differ from it. */
export async function checkedOutCommit(): Promise<string | undefined> {
  const described = await outputOf('git', 'describe', '--always', '--dirty', '--abbrev=64', '--exclude=*').catch(
    () => '',
  );
  return /^[0-9a-f]+$/.test(described) ? described : undefined;
}

/** Whether tofu was told to destroy only some resources. It then also destroys whatever depends on those. */
export async function isTargetedDestroy(): Promise<boolean> {
  const command = await (process.platform === 'linux'
    ? readFile(`/proc/${process.ppid}/cmdline`, 'utf8')
    : outputOf('ps', '-ww', '-o', 'args=', '-p', String(process.ppid))
  ).catch(() => '');
  const added = Object.entries(process.env).flatMap(([name, value]) => (name.startsWith('TF_CLI_ARGS') ? value : []));
  const words = [command, ...added].join(' ').split(/[\0\s]+/);
  return (
    words.some((word) => /^-{0,2}destroy(?:=true)?$/.test(word)) && words.some((word) => /^--?target\b/.test(word))
  );
}
