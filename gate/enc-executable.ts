import { execFile } from 'node:child_process';
import { type EncAnswer, readAsPuppet } from '../core/classify/enc-answer.ts';
import { messageOf } from '../core/errors/message.ts';
import { printable, shorten } from '../core/text/display.ts';
import { sourceVariable } from '../sources/open.ts';
import { SOURCE_NAMES } from '../sources/registry.ts';

export type EncRun = { kind: 'answer'; answer: EncAnswer } | { kind: 'failure'; reason: string };

/** The paths of today's ENC and of the one that will replace it. */
export interface Executables {
  old: string;
  new: string;
}

const TIMEOUT_MS = 30_000;

/** What Puppet removes from an ENC's environment, and the gate's own credentials. */
function isWithheld(variable: string, from: keyof Executables): boolean {
  if (['HOME', 'USER', 'LOGNAME', 'ENCAPI_WRITE_TOKEN'].includes(variable)) return true;
  // The new ENC may need a token to read.
  if (['ENCAPI_TOKEN', 'ENCAPI_TOKEN_FILE'].includes(variable)) return from === 'old';
  return SOURCE_NAMES.some(
    (name) => variable.startsWith(sourceVariable(name, '')) && variable !== sourceVariable(name, 'ca'),
  );
}

/** Runs an ENC as Puppet would, without a shell, and reads its output as Puppet would. Rejects if it cannot be run at all. */
export function runEnc(executables: Executables, which: keyof Executables, certname: string): Promise<EncRun> {
  const path = executables[which];
  const inherited = Object.entries(process.env).filter(([name]) => !isWithheld(name, which));
  const env = { ...Object.fromEntries(inherited), LANG: 'C', LC_ALL: 'C', ENCAPI_PROBE: '1' };
  return new Promise((resolve, reject) => {
    const child = execFile(
      path,
      [certname],
      { env, timeout: TIMEOUT_MS, killSignal: 'SIGKILL' },
      (error, stdout, stderr) => {
        if (error && typeof error.code !== 'number') {
          reject(
            new Error(
              `${path} ${error.killed ? 'did not finish in time' : `cannot be run: ${error.code ?? error.signal}`}`,
            ),
          );
        } else if (error) {
          resolve({
            kind: 'failure',
            reason: `exit ${error.code}: ${printable(shorten((stderr || stdout).trim(), 160))}`,
          });
        } else {
          resolve(readOutput(stdout));
        }
      },
    );
    child.stdin?.end();
  });
}

function readOutput(stdout: string): EncRun {
  try {
    return { kind: 'answer', answer: readAsPuppet(stdout) };
  } catch (error) {
    return { kind: 'failure', reason: messageOf(error) };
  }
}
