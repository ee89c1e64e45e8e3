import type { Command } from 'commander';
import { ApiError } from '../../client/api-error.ts';
import { encodeSet } from '../../core/codec/records.ts';
import { formatProblem, type Warning } from '../../core/errors/problem.ts';
import { previewText } from '../../core/gate/preview.ts';
import type { DeclaredSet } from '../../core/model/declarations.ts';
import { DEFAULT_STACK } from '../../core/model/records.ts';
import { withSecretsHidden } from '../../core/plan/hidden-secrets.ts';
import { planTitle, refusalMarkdown } from '../../core/plan/summary.ts';
import type { Plan } from '../../core/schemas/stacks.ts';
import { counted } from '../../core/text/display.ts';
import type { CatalogPreview } from '../../gate/catalogs/preview.ts';
import {
  type CatalogFlags,
  withCatalogOptions,
  withOldServerOptions,
  withPuppet,
  withRepoOptions,
} from '../catalog-options.ts';
import { loadInventory, printWarnings, warningsAsJson } from '../load-inventory.ts';
import {
  clientFor,
  defineWrite,
  type FormatFlag,
  formatOption,
  type PlanFlags,
  releasesBrake,
  STACK_OPTION,
} from '../options.ts';
import { failAtBrake, planText, print, show, summaryMarkdown } from '../output.ts';
import { withBar, withClock } from '../progress.ts';
import { withServerOptions } from '../source-options.ts';

/** An apply lists at most this many of its changes. A dry run lists all. */
const LISTED_AFTER_APPLY = 50;

interface ApplyFlags extends PlanFlags, CatalogFlags, FormatFlag {
  effect?: string;
  stack?: string;
  takeOver?: boolean;
}

async function preview(flags: ApplyFlags, declared: DeclaredSet, plan: Plan): Promise<CatalogPreview | undefined> {
  if (!flags.catalogs) return undefined;
  const { previewCatalogs } = await import('../../gate/catalogs/preview.ts');
  const classParams = /^(?:true|1)$/i.test(process.env.ENCAPI_CLASS_PARAMS ?? '');
  return withPuppet(
    flags,
    async ({ catalogs }) =>
      catalogs &&
      withBar(
        'Compiling catalogs',
        (onProgress) => previewCatalogs({ client: clientFor(), catalogs, declared, plan, classParams, onProgress }),
        true,
      ),
  );
}

async function apply(path: string, flags: ApplyFlags, command: Command): Promise<void> {
  if (flags.catalogs && !flags.dryRun) command.error('error: --catalogs needs --dry-run');
  if (!flags.catalogs && (flags.controlRepo ?? flags.puppetdbUrl) !== undefined)
    command.error('error: --control-repo and --puppetdb-url need --catalogs');
  // A comment on a pull request must not be blank.
  const showRefusal = (error: unknown): never => {
    if (flags.format === 'markdown' && !flags.json) print(refusalMarkdown('encapi plan'));
    throw error;
  };
  const inventory = await loadInventory(path, { ...flags, otherwise: DEFAULT_STACK }).catch(showRefusal);
  const { declared, stack = DEFAULT_STACK, place, warnings } = inventory;
  const dryRun = flags.dryRun === true;
  const allow_mass_change = releasesBrake(flags);
  const request = {
    ...encodeSet(declared),
    allow_mass_change,
    take_over: flags.takeOver,
    effect: flags.effect,
    list_limit: dryRun ? undefined : LISTED_AFTER_APPLY,
  };
  const label = `${dryRun ? 'Planning' : 'Applying'} ${counted(declared.nodes.length, 'node')}`;
  const send = (): Promise<Plan> => clientFor(flags)[dryRun ? 'plan' : 'apply'](stack, request);
  const plan = await withClock(label, send)
    .catch(showRefusal)
    .catch((error) => {
      if (!(error instanceof ApiError) || error.details.length === 0) throw error;
      const places = error.details.map((problem) => place(problem).text);
      throw new Error([`HTTP ${error.status}: nothing was changed`, ...places].join('\n'));
    });
  // The server repeats the inventory's own warnings, and adds those that need its records.
  const known = new Set(warnings.map(({ path, message }) => formatProblem({ path, message })));
  const fresh = (plan.warnings as Warning[])
    .filter((warning) => !known.has(formatProblem(warning)))
    .map((warning) => ({ ...warning, ...place(warning) }));
  printWarnings(fresh);
  const previewed = await preview(flags, declared, plan);
  const { changes } = previewed?.plan ?? plan;
  const shown = { ...plan, changes: changes.map(withSecretsHidden) };
  const catalogs = previewed?.report;
  const brake = allow_mass_change ? undefined : plan.brake;
  const title = planTitle(stack, dryRun ? 'plan' : 'apply');
  show(flags, { ...shown, warnings: warningsAsJson([...warnings, ...fresh]), catalogs }, () =>
    [
      flags.format === 'markdown' ? summaryMarkdown(title, shown, brake) : planText(shown, dryRun),
      ...(catalogs ? [previewText(catalogs, flags.format)] : []),
    ].join('\n'),
  );
  if (catalogs && catalogs.failing.length + catalogs.problems.length > 0) process.exitCode = 1;
  failAtBrake(brake, 'an apply');
}

export function addApplyCommand(program: Command): void {
  const applyCommand = defineWrite(
    program,
    'apply <inventory>',
    'Seed a stack in one transaction, without tofu',
    'encapi apply inventory.yaml --dry-run',
    'encapi apply inventory.yaml --dry-run --catalogs --control-repo ../puppet --facts facts --format markdown',
    'encapi apply nodes.csv --stack k8s -m "rack b2"',
  )
    .option(...STACK_OPTION)
    .option('--dry-run', 'only show what Puppet would get differently')
    .option('--allow-mass-change', 'release the brake')
    .option('--take-over', 'take the stack away from the tofu state that holds it')
    .addOption(formatOption())
    .option('--effect <digest>', 'refuse unless the apply does what the dry run with this `effect` in its JSON showed')
    .option('--puppetdb-url <url>', 'for --catalogs: take facts from this PuppetDB');
  withServerOptions(withOldServerOptions(withCatalogOptions(withRepoOptions(applyCommand, 'for --catalogs'))), [
    'puppetdb',
  ]).action(apply);
}
