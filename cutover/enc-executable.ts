import { execFile } from 'node:child_process';
import { type EncAnswer, readForComparison } from '../core/enc-answer.ts';
import { messageOf, printable, shorten } from '../core/faults.ts';
import { readAsPsych } from '../core/yaml/scalars.ts';

export type EncRun = { kind: 'answer'; answer: EncAnswer } | { kind: 'failure'; reason: string };

const TIMEOUT_MS = 30_000;

/** Runs an ENC as Puppet would, without a shell, and reads its output as Puppet would. Rejects if it cannot be run at all. */
export function runEnc(path: string, certname: string): Promise<EncRun> {
  const { HOME: _home, USER: _user, LOGNAME: _logname, ...inherited } = process.env;
  const env = { ...inherited, LANG: 'C', LC_ALL: 'C', ENCAPI_PROBE: '1' };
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
    return { kind: 'answer', answer: readForComparison(stdout, readAsPsych) };
  } catch (error) {
    return { kind: 'failure', reason: messageOf(error) };
  }
}
