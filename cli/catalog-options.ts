import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import type { CatalogComparer } from '../gate/catalogs/comparer.ts';
import type { Compilers } from '../gate/catalogs/compilers.ts';
import type { PuppetServer } from '../gate/catalogs/puppet-server.ts';
import type { WorkerPool } from '../gate/catalogs/workers.ts';
import type { ClassFinder } from '../gate/class-finder.ts';
import { ControlRepo } from '../gate/control-repo.ts';
import { namedServers, type ServerFlags } from '../sources/open.ts';
import { repeatable, wholeNumber } from './options.ts';

// The options that bring Puppet into a command: a control repo, and `--catalogs`, which the gate and a dry run share.

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** A Puppet Server has few JRubies, and may be serving agents too. */
const COMPILES_ON_A_SERVER = 2;

export interface RepoFlags {
  controlRepo?: string;
  repoEnvironment?: string[];
  puppetConfdir?: string;
}

export interface CatalogFlags extends ServerFlags, RepoFlags {
  catalogs?: boolean;
  facts?: string;
  workers?: number;
  compileAll?: boolean;
  oldServer?: string;
  newServer?: string;
  puppetCa?: string;
  puppetCert?: string;
  puppetKey?: string;
}

/** `purpose` says what the command does with the repo. */
export function withRepoOptions(command: Command, purpose: string): Command {
  return command
    .option('--control-repo <dir>', `${purpose}: one checkout, or a folder of environments`)
    .option(
      '--repo-environment <name>',
      'the environment that one checkout is (repeatable; default: production)',
      repeatable,
    )
    .option('--puppet-confdir <dir>', "the compilers' puppet.conf and hiera.yaml (default: this machine's)")
    .hook('preAction', () => {
      const { controlRepo, repoEnvironment, puppetConfdir, oldServer }: CatalogFlags = command.opts();
      if (controlRepo === undefined && (repoEnvironment ?? (oldServer ? undefined : puppetConfdir)) !== undefined)
        command.error('error: --repo-environment and --puppet-confdir need --control-repo');
    });
}

export function withCatalogOptions(command: Command): Command {
  const workers = `for --catalogs: compiles at a time (default: one for each core, or ${COMPILES_ON_A_SERVER} on each server)`;
  return command
    .option('--catalogs', 'have Puppet compile each host under both answers, and compare the catalogs')
    .option('--facts <path>', 'for --catalogs: a folder of CERTNAME.json or .yaml, or a saved reply of PuppetDB')
    .option('--workers <count>', workers, wholeNumber(1, 256))
    .hook('preAction', () => {
      const { catalogs, controlRepo, facts, puppetdbUrl, workers, compileAll, newServer }: CatalogFlags =
        command.opts();
      if (!catalogs && (facts ?? workers ?? compileAll) !== undefined)
        command.error('error: --facts, --workers and --compile-all need --catalogs');
      if (catalogs && (controlRepo ?? newServer) === undefined) command.error('error: --catalogs needs --control-repo');
      if (catalogs && (facts ?? puppetdbUrl) === undefined)
        command.error('error: --catalogs needs facts, from --puppetdb-url or --facts');
    });
}

function serverOption(flags: string, description: string): Option {
  return new Option(flags, description).implies({ catalogs: true });
}

export function withOldServerOptions(command: Command): Command {
  return command
    .addOption(
      serverOption('--old-server <url>', 'a Puppet Server as it is today. Local compiles get its server facts'),
    )
    .option('--puppet-cert <file>', "the certificate for Puppet Servers (default: this host's Puppet certificate)")
    .option('--puppet-key <file>', 'its key')
    .option('--puppet-ca <file>', "the servers' CA (default: this host's Puppet CA)");
}

export function withPuppetServerOptions(command: Command): Command {
  return withOldServerOptions(command)
    .addOption(
      serverOption('--new-server <url>', 'a Puppet Server on encapi. It and the old one then compile the catalogs'),
    )
    .hook('preAction', () => {
      const { oldServer, newServer }: CatalogFlags = command.opts();
      if (newServer !== undefined && oldServer === undefined) command.error('error: --new-server needs --old-server');
      if (newServer !== undefined && newServer === oldServer)
        command.error('error: --old-server and --new-server must be two servers, one on each classifier');
    });
}

async function namedPuppetServers(flags: CatalogFlags): Promise<PuppetServer[]> {
  const urls = [flags.oldServer, flags.newServer].filter((url) => url !== undefined);
  if (urls.length === 0) return [];
  const [{ withHostsCertificate }, { PuppetServer }] = await Promise.all([
    import('../gate/catalogs/certificate.ts'),
    import('../gate/catalogs/puppet-server.ts'),
  ]);
  const { puppetCa: ca, puppetCert: cert, puppetKey: key, timeout: timeoutMs, retries } = flags;
  const files = await withHostsCertificate({ ca, cert, key }, confdirOf(flags), process.env);
  return urls.map(
    (url) => new PuppetServer({ url, ...files, timeoutMs, retries }, flags.workers ?? COMPILES_ON_A_SERVER),
  );
}

async function comparerFor(
  flags: CatalogFlags,
  local?: { repo: ControlRepo; workers: WorkerPool },
): Promise<CatalogComparer> {
  const [{ CatalogComparer }, { FactsFinder }, { LocalCompilers }, { ServerCompilers }] = await Promise.all([
    import('../gate/catalogs/comparer.ts'),
    import('../gate/catalogs/facts.ts'),
    import('../gate/catalogs/local-compilers.ts'),
    import('../gate/catalogs/server-compilers.ts'),
  ]);
  const facts = new FactsFinder(flags.facts, namedServers({ ...flags, cobblerUrl: undefined }, process.env));
  const [old, next] = await namedPuppetServers(flags);
  const compilers: Compilers | undefined =
    old && next
      ? new ServerCompilers({ old, new: next }, 2 * (flags.workers ?? COMPILES_ON_A_SERVER))
      : local && new LocalCompilers(local.repo, local.workers, old);
  if (!compilers) throw new Error('--catalogs needs --control-repo');
  return new CatalogComparer(compilers, facts);
}

function confdirOf({ puppetConfdir }: RepoFlags): string | undefined {
  if (puppetConfdir === undefined) return undefined;
  if (!statSync(puppetConfdir, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`${puppetConfdir} is not a folder`);
  return resolve(puppetConfdir);
}

/** Runs `work` with what the flags ask of Puppet. The processes that Puppet runs in end with it. */
export async function withPuppet<Result>(
  flags: CatalogFlags,
  work: (puppet: { classes?: ClassFinder; catalogs?: CatalogComparer }) => Promise<Result>,
): Promise<Result> {
  if (flags.controlRepo === undefined) return work({ catalogs: flags.catalogs ? await comparerFor(flags) : undefined });
  const [{ WorkerPool }, { ClassFinder }] = await Promise.all([
    import('../gate/catalogs/workers.ts'),
    import('../gate/class-finder.ts'),
  ]);
  const repo = new ControlRepo(flags.controlRepo, flags.repoEnvironment);
  const workers = new WorkerPool({
    repo,
    confdir: confdirOf(flags),
    workers: flags.catalogs ? flags.workers : 1,
    env: process.env,
  });
  // The signal is raised again, so that the exit status is the usual one.
  const interrupt = (signal: NodeJS.Signals): void => {
    workers.stop();
    process.kill(process.pid, signal);
  };
  for (const signal of SIGNALS) process.once(signal, interrupt);
  try {
    const catalogs = flags.catalogs ? await comparerFor(flags, { repo, workers }) : undefined;
    return await work({ classes: new ClassFinder(repo, workers), catalogs });
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
    workers.stop();
  }
}
