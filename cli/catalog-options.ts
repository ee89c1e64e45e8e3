import type { Command } from 'commander';
import type { CatalogComparer } from '../gate/catalogs/comparer.ts';
import type { ControlRepo } from '../gate/control-repo.ts';
import { namedServers, type ServerFlags } from '../sources/open.ts';
import { wholeNumber } from './options.ts';

// The options of `--catalogs`, which the gate and a dry run share.

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export interface CatalogFlags extends ServerFlags {
  catalogs?: boolean;
  controlRepo?: string;
  facts?: string;
  puppetConfdir?: string;
  workers?: number;
  compileAll?: boolean;
}

export function withCatalogOptions(command: Command): Command {
  return command
    .option('--catalogs', 'have Puppet compile each host under both answers, and compare the catalogs')
    .option('--facts <dir>', 'for --catalogs: CERTNAME.json or .yaml as Puppet caches them (default: from PuppetDB)')
    .option('--puppet-confdir <dir>', "for --catalogs: the compilers' puppet.conf and hiera.yaml (default: Puppet's)")
    .option('--workers <count>', 'for --catalogs: compiles at a time (default: one for each core)', wholeNumber(1, 256))
    .hook('preAction', () => {
      const { catalogs, controlRepo, facts, puppetdbUrl, puppetConfdir, workers, compileAll }: CatalogFlags =
        command.opts();
      if (!catalogs && (facts ?? puppetConfdir ?? workers ?? compileAll) !== undefined)
        command.error('error: --facts, --puppet-confdir, --workers and --compile-all need --catalogs');
      if (catalogs && controlRepo === undefined) command.error('error: --catalogs needs --control-repo');
      if (catalogs && (facts ?? puppetdbUrl) === undefined)
        command.error('error: --catalogs needs facts, from --facts or --puppetdb-url');
    });
}

/** Runs `work` with a comparer, whose workers end with it. */
export async function withCatalogs<Result>(
  flags: CatalogFlags,
  controlRepo: ControlRepo,
  work: (catalogs: CatalogComparer) => Promise<Result>,
): Promise<Result> {
  const { CatalogComparer } = await import('../gate/catalogs/comparer.ts');
  const { env } = process;
  const catalogs = new CatalogComparer({
    controlRepo,
    factsFolder: flags.facts,
    sources: namedServers({ ...flags, cobblerUrl: undefined }, env),
    confdir: flags.puppetConfdir,
    workers: flags.workers,
    compileAll: flags.compileAll,
    env,
  });
  // The signal is raised again, so that the exit status is the usual one.
  const interrupt = (signal: NodeJS.Signals): void => {
    catalogs.stop();
    process.kill(process.pid, signal);
  };
  for (const signal of SIGNALS) process.once(signal, interrupt);
  try {
    return await work(catalogs);
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
    catalogs.stop();
  }
}
