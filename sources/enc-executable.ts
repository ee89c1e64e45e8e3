import { isUtf8 } from 'node:buffer';
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { type EncResult, outcomeOf } from '../core/classify/enc-answer.ts';
import { LIMITS } from '../core/errors/limits.ts';
import { printable, shorten } from '../core/text/display.ts';
import { withSecretsMasked } from '../core/values/text-secrets.ts';
import type { Variables } from '../io/variables.ts';

// Runs an ENC as Puppet Server does: without a shell, and with the HOME and LANG of its own user. It gets none of the
// encapi settings of whoever runs this program.

const TIMEOUT_MS = 30_000;
const TOOK_SHELL_SETTINGS = 'encapi: took the settings of the shell\n';
const READ_SETTINGS = 'encapi: the settings are read by encapi-enc\n';
const CREDENTIALS = ['ENCAPI_TOKEN', 'ENCAPI_TOKEN_FILE', 'ENCAPI_CLIENT_CERT', 'ENCAPI_CLIENT_KEY'];
/** The settings of `encapi-enc`, but for those of its cache, which the gate passes by. */
const SETTINGS = [
  'ENCAPI_URL',
  'ENCAPI_TIMEOUT',
  'ENCAPI_CLASS_PARAMS',
  'ENCAPI_CACERT',
  'ENCAPI_PROXY',
  ...CREDENTIALS,
];

/** The settings of `encapi-enc`, and this program's own credentials. */
function isWithheld(name: string): boolean {
  return SETTINGS.includes(name) || /^ENCAPI_(?:CONFIG|CACHE_\w+|\w+_(?:TOKEN|CERT|KEY))$/.test(name);
}

export interface ExecutableOptions {
  /** The variables of this program. */
  env: Variables;
  /** In milliseconds, for each host. */
  timeout?: number;
  /** Whether it is a client of this encapi. Only then may it get a token to read, or the shell's settings as variables. */
  asksEncapi?: boolean;
}

interface Ended {
  code: number;
  stdout: Buffer;
  stderr: string;
}

function packagePath(name: string): string {
  return createRequire(import.meta.url).resolve(name);
}

export function bundledEnc(): string {
  return packagePath('#encapi-enc');
}

function inSingleQuotes(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Without what compiler-settings.sh has written. */
function ownWords(stderr: string): string {
  return stderr.replaceAll(READ_SETTINGS, '').replace(TOOK_SHELL_SETTINGS, '').trim();
}

type DocumentReader = (document: string) => EncResult | Promise<EncResult>;

async function toOutcome({ code, stdout, stderr }: Ended, read: DocumentReader = outcomeOf): Promise<EncResult> {
  if (code === 0) return isUtf8(stdout) ? read(String(stdout)) : { kind: 'failure', reason: 'its output is not UTF-8' };
  const said = ownWords(stderr) || String(stdout).trim();
  return { kind: 'failure', reason: `exit ${code}${said && `: ${printable(shorten(withSecretsMasked(said), 200))}`}` };
}

export interface EncRun {
  /** What Puppet makes of it. */
  result: EncResult;
  /** The names of the settings of this program's shell, if it has needed them. */
  shellSettings?: string[];
  /** What it wrote to stderr along with an answer. Puppet only logs that. */
  complaint?: string;
}

export class EncExecutable {
  private readonly words: string[];
  private readonly options: ExecutableOptions;
  private readonly shellSettings: Record<string, string>;

  /** `command` is a path, or a path and arguments as in `external_nodes`. */
  constructor(command: string, options: ExecutableOptions) {
    this.words = existsSync(command) ? [resolve(command)] : command.trim().split(/\s+/);
    this.options = options;
    const names = SETTINGS.filter((name) => options.env[name] && (options.asksEncapi || !CREDENTIALS.includes(name)));
    this.shellSettings = Object.fromEntries(names.map((name) => [name, options.env[name] ?? '']));
  }

  /** Rejects if it cannot be run at all, or does not end. */
  async run(certname: string, read?: DocumentReader): Promise<EncRun> {
    if (certname.startsWith('-'))
      return { result: { kind: 'failure', reason: 'it would take that name for an option' } };
    const ended = await this.execute(certname, this.compilersVariables());
    const shellSettings = Object.keys(this.shellSettings);
    const result = await toOutcome(ended, read);
    if (result.kind === 'answer') {
      const complaint = printable(withSecretsMasked(ownWords(ended.stderr))) || undefined;
      return { result, complaint, ...(ended.stderr.includes(TOOK_SHELL_SETTINGS) && { shellSettings }) };
    }
    const isEncapiEnc = ended.stderr.includes(READ_SETTINGS) || ended.stderr.includes('encapi-enc: ');
    if (isEncapiEnc || !this.options.asksEncapi) return { result };
    // Another client, such as encapic, may have no settings but variables.
    const withShell = await toOutcome(await this.execute(certname, this.shellSettings), read);
    return withShell.kind === 'failure' ? { result } : { result: withShell, shellSettings };
  }

  /** What Puppet makes of it when it has just these of encapi's variables. */
  async runWith(certname: string, settings: Variables): Promise<EncResult> {
    return toOutcome(await this.execute(certname, settings));
  }

  /** compiler-settings.sh reads these. */
  private compilersVariables(): Variables {
    const assignments = Object.entries(this.shellSettings).map(
      ([name, value]) => `[ -n "\${${name}:-}" ] || ${name}=${inSingleQuotes(value)}`,
    );
    return {
      ENCAPI_CONFIG: packagePath('#compiler-settings'),
      ENCAPI_COMPILER_CONFIG: this.options.env.ENCAPI_CONFIG,
      ENCAPI_SHELL_SETTINGS: assignments.join('\n'),
    };
  }

  private execute(certname: string, settings: Variables): Promise<Ended> {
    const [path = '', ...args] = this.words;
    const inherited = Object.entries(this.options.env).filter(([name]) => !isWithheld(name));
    const options = {
      env: { ...Object.fromEntries(inherited), ...settings, ENCAPI_PROBE: '1' },
      timeout: this.options.timeout ?? TIMEOUT_MS,
      killSignal: 'SIGKILL',
      encoding: 'buffer',
      maxBuffer: LIMITS.stackBodyBytes,
    } as const;
    return new Promise((done, reject) => {
      const child = execFile(path, [...args, certname], options, (error, stdout, stderr) => {
        if (!error || typeof error.code === 'number')
          done({ code: Number(error?.code ?? 0), stdout, stderr: String(stderr) });
        else if (error.killed) reject(new Error(`${path} did not finish in time; --timeout gives it longer`));
        else reject(new Error(`${path} cannot be run: ${error.code ?? error.signal}`));
      });
      child.stdin?.end();
    });
  }
}
