import { type ChildProcess, spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism, hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import pLimit, { type LimitFunction } from 'p-limit';
import type { MarkedSecrets } from '../../core/gate/secrets.ts';
import { printable, shorten } from '../../core/text/display.ts';
import { exactJson } from '../../core/values/exact-json.ts';
import { inOwnOrder, type Value } from '../../core/values/value.ts';
import { rubyCommand, rubyVariables } from '../../io/ruby.ts';
import type { Variables } from '../../io/variables.ts';
import type { ControlRepo } from '../control-repo.ts';
import { encSettings } from '../new-enc.ts';
import { COMPILE_TIMEOUT_MS } from './compilers.ts';

// Ruby processes that each load Puppet once, and then do one job after another.

/** A job for compiler.rb. Each names its environment. */
type Job = Record<string, Value | undefined> & { environment: string };

export interface WorkerFailure extends MarkedSecrets {
  kind: 'failure';
  message: string;
}

export interface PuppetSetup {
  repo: ControlRepo;
  /** Where `puppet.conf` and the global `hiera.yaml` lie, if not where Puppet looks. */
  confdir?: string;
  /** @default one for each core */
  workers?: number;
  env: Variables;
}

export class PuppetIsMissing extends Error {}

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

  async run<Result>(job: Job): Promise<Result> {
    this.child.stdin?.write(`${exactJson(inOwnOrder(job))}\n`);
    const signal = AbortSignal.timeout(COMPILE_TIMEOUT_MS);
    const kill = (): void => this.stop();
    signal.addEventListener('abort', kill);
    const { done, value } = await this.results.next();
    signal.removeEventListener('abort', kill);
    if (!done) return JSON.parse(value);
    if (signal.aborted) throw new Error(`its compile took more than ${COMPILE_TIMEOUT_MS / 1000} s`);
    const advice = 'install Puppet or OpenVox here, or name the Ruby that has it in ENCAPI_PUPPET_RUBY';
    const stderr = printable(shorten(await this.ended, 300));
    if (/ENOENT|LoadError/.test(stderr)) throw new PuppetIsMissing(`Puppet cannot be run: ${stderr}; ${advice}`);
    throw new Error(`Puppet cannot be run: ${stderr}`);
  }

  stop(): void {
    const { pid, exitCode, signalCode } = this.child;
    if (pid !== undefined && exitCode === null && signalCode === null) process.kill(-pid, 'SIGKILL');
  }
}

export class WorkerPool {
  readonly size: number;
  private readonly limit: LimitFunction;
  private readonly all: Worker[] = [];
  private readonly idle: Worker[] = [];
  /** Puppet and the functions of manifests write their files into this folder. */
  private scratch: string | undefined;

  constructor(private readonly setup: PuppetSetup) {
    this.size = setup.workers ?? availableParallelism();
    this.limit = pLimit(this.size);
  }

  /** Rejects if Puppet cannot be run, or does not end. */
  run<Result>(job: Job): Promise<Result> {
    return this.limit(async () => {
      const worker = this.idle.pop() ?? this.start();
      const result = await worker.run<Result>(job);
      this.idle.push(worker);
      return result;
    });
  }

  stop(): void {
    for (const worker of this.all) worker.stop();
    if (this.scratch) rmSync(this.scratch, { recursive: true, force: true, maxRetries: 3 });
  }

  private start(): Worker {
    const { repo, confdir, env } = this.setup;
    const { folder, isOneCheckout } = repo;
    this.scratch ??= mkdtempSync(join(tmpdir(), 'encapi-catalogs-'));
    const { scratch } = this;
    const links = join(scratch, 'environments');
    mkdirSync(links, { recursive: true });
    const settings = [
      ...['vardir', 'logdir', 'rundir', 'publicdir'].map((name) => `--${name}=${scratch}`),
      ...(confdir ? [`--confdir=${confdir}`] : []),
      `--environmentpath=${isOneCheckout ? links : folder}`,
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
        ...(isOneCheckout && { ENCAPI_ONLY_ENVIRONMENT: folder }),
      },
    );
    this.all.push(worker);
    return worker;
  }
}
