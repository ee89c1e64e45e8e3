import { type ChildProcess, spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Catalog } from '../../core/gate/catalogs.ts';
import { printable, shorten } from '../../core/text/display.ts';
import { rubyCommand, rubyVariables } from '../../io/ruby.ts';
import type { Variables } from '../../io/variables.ts';
import type { StoredFacts } from '../../sources/source.ts';
import { encSettings } from '../new-enc.ts';

// Ruby processes that each load Puppet once, and then compile one catalog after another.

export type Facts = { file: string; environment?: string } | StoredFacts;

export interface CompileJob {
  certname: string;
  /** What the ENC prints. */
  document: string;
  /** The environment that the document names, if any. */
  environment: string | undefined;
  facts: Facts;
}

export type CompileResult =
  | { kind: 'catalog'; catalog: Catalog; hasTrustedFacts: boolean; knowsAgentsChoice: boolean; collects: boolean }
  | { kind: 'failure'; message: string; secrets: string[] }
  | { kind: 'bad-facts'; message: string };

export interface PuppetSetup {
  /** The control repo, and whether it is one environment that stands for all. */
  folder: string;
  isOneEnvironment: boolean;
  /** Where `puppet.conf` and the global `hiera.yaml` lie, if not where Puppet looks. */
  confdir?: string;
  workers: number;
  env: Variables;
}

const COMPILE_TIMEOUT_MS = 300_000;
/** A compile makes many short-lived objects. With these, Ruby collects them less often. */
const RUBY_TUNING = { RUBY_GC_HEAP_INIT_SLOTS: '1000000', RUBY_GC_MALLOC_LIMIT: '64000000' };

class Worker {
  private readonly child: ChildProcess;
  private readonly results: AsyncIterator<string>;
  /** Resolves, once the process has ended, with the reason that it gave. */
  private readonly ended: Promise<string>;

  constructor(ruby: string, args: string[], env: Variables) {
    // The worker gets a process group of its own, so that its forks can be stopped with it.
    this.child = spawn(ruby, args, { env, detached: true, stdio: ['pipe', 'ignore', 'pipe', 'pipe'] });
    this.results = createInterface({ input: this.child.stdio[3] as Readable })[Symbol.asyncIterator]();
    let stderr = '';
    this.child.stderr?.on('data', (chunk) => {
      stderr = (stderr + chunk).slice(-4000);
    });
    // A write fails if the worker has ended, and `ended` then gives the reason.
    this.child.stdin?.on('error', () => {});
    this.ended = new Promise((resolve) => {
      this.child.on('error', (error) => resolve(error.message));
      this.child.on('close', (code, signal) =>
        resolve(stderr.trim().split('\n')[0] || `it ended with ${code ?? signal}`),
      );
    });
  }

  async compile(job: CompileJob): Promise<CompileResult> {
    this.child.stdin?.write(`${JSON.stringify(job)}\n`);
    const signal = AbortSignal.timeout(COMPILE_TIMEOUT_MS);
    const kill = (): void => this.stop();
    signal.addEventListener('abort', kill);
    const { done, value } = await this.results.next();
    signal.removeEventListener('abort', kill);
    if (!done) return JSON.parse(value);
    if (signal.aborted) throw new Error(`its compile took more than ${COMPILE_TIMEOUT_MS / 1000} s`);
    const advice = 'install Puppet or OpenVox here, or name the Ruby that has it in ENCAPI_PUPPET_RUBY';
    const stderr = printable(shorten(await this.ended, 300));
    throw new Error(`Puppet cannot be run: ${stderr}${/ENOENT|LoadError/.test(stderr) ? `; ${advice}` : ''}`);
  }

  stop(): void {
    const { pid, exitCode, signalCode } = this.child;
    if (pid !== undefined && exitCode === null && signalCode === null) process.kill(-pid, 'SIGKILL');
  }
}

export class WorkerPool {
  private readonly limit: LimitFunction;
  private readonly all: Worker[] = [];
  private readonly idle: Worker[] = [];
  /** Puppet and the functions of manifests write their files into this folder. */
  private scratch: string | undefined;

  constructor(private readonly setup: PuppetSetup) {
    this.limit = pLimit(setup.workers);
  }

  /** Rejects if Puppet cannot be run, or does not end. */
  compile(job: CompileJob): Promise<CompileResult> {
    return this.limit(async () => {
      const worker = this.idle.pop() ?? this.start();
      const compiled = await worker.compile(job);
      this.idle.push(worker);
      return compiled;
    });
  }

  stop(): void {
    for (const worker of this.all) worker.stop();
    if (this.scratch) rmSync(this.scratch, { recursive: true, force: true, maxRetries: 3 });
  }

  private start(): Worker {
    const { folder, isOneEnvironment, confdir, env } = this.setup;
    this.scratch ??= mkdtempSync(join(tmpdir(), 'encapi-catalogs-'));
    const { scratch } = this;
    const links = join(scratch, 'environments');
    mkdirSync(links, { recursive: true });
    const settings = [
      ...['vardir', 'logdir', 'rundir', 'publicdir'].map((name) => `--${name}=${scratch}`),
      ...(confdir ? [`--confdir=${confdir}`] : []),
      `--environmentpath=${isOneEnvironment ? links : folder}`,
      '--versioned_environment_dirs',
      // Puppet wants a program here, and is given the document instead. Without a certname it would ask Facter.
      '--external_nodes=/bin/false',
      `--certname=${hostname().toLowerCase()}`,
    ];
    const worker = new Worker(
      rubyCommand(env),
      [createRequire(import.meta.url).resolve('#compile-worker'), ...settings],
      {
        ...RUBY_TUNING,
        ...rubyVariables(env),
        // `encapi::members` needs these. Manifests may come from a pull request, so they get no token that writes.
        ...encSettings({ ...env, ENCAPI_WRITE_TOKEN: undefined }),
        ...(isOneEnvironment && { ENCAPI_ONLY_ENVIRONMENT: folder }),
      },
    );
    this.all.push(worker);
    return worker;
  }
}
