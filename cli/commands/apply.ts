import { type Command, Option } from 'commander';
import { ApiError } from '../../client/api-error.ts';
import { allowsMassChange } from '../../client/transport.ts';
import { formatProblem, type Warning } from '../../core/errors/problem.ts';
import { DEFAULT_STACK } from '../../core/model/records.ts';
import { MASS_CHANGE_ADVICE } from '../../core/plan/brake.ts';
import { planLines, planSummary } from '../../core/plan/plan-text.ts';
import type { Plan } from '../../core/schemas/stacks.ts';
import { counted, printable } from '../../core/text/display.ts';
import type { ServerName } from '../../sources/registry.ts';
import { SERVER_NAMES, SOURCES } from '../../sources/registry.ts';
import { loadInventory, printWarnings, warningsAsJson } from '../load-inventory.ts';
import { clientFor, define, type WriteFlags, withWriteOptions } from '../options.ts';
import { diffText, print, show, warn } from '../output.ts';
import { withClock } from '../progress.ts';

const STACK_OPTION = [
  '--stack <name>',
  `the stack that owns the nodes (default: the inventory's, else "${DEFAULT_STACK}")`,
] as const;
/** What an apply lists of what it did. A dry run lists everything. */
const LISTED_AFTER_APPLY = 50;

interface ApplyFlags extends WriteFlags {
  stack?: string;
  dryRun?: boolean;
  allowMassChange?: boolean;
}

interface SynthFlags {
  out: string;
  stack?: string;
  nodeResources: boolean;
  gateWaivers?: string;
}

function planText(plan: Plan, dryRun: boolean): string {
  const notes = plan.notes.map((note) => `note: ${printable(note)}\n`).join('');
  const changeset = plan.changeset ? ` Changeset ${plan.changeset}.` : '';
  return diffText(planLines(plan)) + notes + planSummary(plan, dryRun ? 'planned' : 'done') + changeset;
}

async function apply(path: string, flags: ApplyFlags): Promise<void> {
  const { desired, stack: declaredStack, place, warnings } = await loadInventory(path);
  const stack = flags.stack ?? declaredStack ?? DEFAULT_STACK;
  const dryRun = flags.dryRun === true;
  const allow_mass_change = flags.allowMassChange || allowsMassChange(process.env);
  const request = { ...desired, allow_mass_change, list_limit: dryRun ? undefined : LISTED_AFTER_APPLY };
  const label = `${dryRun ? 'Planning' : 'Applying'} ${counted(desired.nodes.length, 'node')}`;
  const plan = await withClock(label, () => clientFor(flags)[dryRun ? 'plan' : 'apply'](stack, request)).catch(
    (error) => {
      if (!(error instanceof ApiError) || error.details.length === 0) throw error;
      throw new Error(
        [`HTTP ${error.status}: nothing was changed`, ...error.details.map((problem) => place(problem).text)].join(
          '\n',
        ),
      );
    },
  );
  // The server repeats the inventory's own warnings, and adds those that need its records.
  const known = new Set(warnings.map(({ path, message }) => formatProblem({ path, message })));
  const fresh = (plan.warnings as Warning[])
    .filter((warning) => !known.has(formatProblem(warning)))
    .map((warning) => ({ ...warning, ...place(warning) }));
  printWarnings(fresh);
  show(flags, { ...plan, warnings: warningsAsJson([...warnings, ...fresh]) }, () => planText(plan, dryRun));
  if (plan.brake && !allow_mass_change) warn(`an apply will be refused: ${plan.brake}. ${MASS_CHANGE_ADVICE}`);
}

function gateUrlOption(name: ServerName): Option {
  return new Option(`--gate-${name}-url <url>`, `after the commit, run the gate against this ${SOURCES[name].title}`);
}

async function synth(path: string, flags: SynthFlags, command: Command): Promise<void> {
  const { out, nodeResources, gateWaivers } = flags;
  const urls = SERVER_NAMES.map((name) => [`${name}Url`, command.getOptionValue(gateUrlOption(name).attributeName())]);
  const gated = urls.some(([, url]) => url !== undefined);
  if (gateWaivers && !gated) {
    command.error(`error: --gate-waivers needs ${SERVER_NAMES.map((name) => gateUrlOption(name).long).join(' or ')}`);
  }
  const { desired, stack } = await loadInventory(path);
  const waivers = gateWaivers ? (await import('../../gate/waiver-file.ts')).readWaivers(gateWaivers) : undefined;
  const props = {
    stack: flags.stack ?? stack ?? DEFAULT_STACK,
    nodeResources,
    gate: gated ? { ...Object.fromEntries(urls), waivers } : undefined,
  };
  await withClock('Synthesizing', async () =>
    (await import('../../cdktf/synthesize.ts')).synthesize(desired, out, props),
  );
  print(`Wrote ${counted(desired.nodes.length, 'node')} to ${out}. There, run: tofu init && tofu apply`);
}

export function addApplyCommands(program: Command): void {
  const synthCommand = define(
    program,
    'synth <inventory>',
    'Write a stack for tofu or terraform',
    'encapi synth inventory.yaml --out seed && cd seed && tofu init && tofu apply',
  )
    .requiredOption('--out <dir>', 'where to write it; the state there is kept')
    .option(...STACK_OPTION)
    .option('--no-node-resources', 'leave out the resource per node, for very large estates');
  for (const name of SERVER_NAMES) synthCommand.addOption(gateUrlOption(name));
  synthCommand.option('--gate-waivers <file>', 'waivers for that gate').action(synth);

  define(
    program,
    'module',
    'Write the HCL module, for nodes that are declared in HCL',
    'encapi module --out modules/encapi',
  )
    .requiredOption('--out <dir>', 'where to write it')
    .action(async ({ out }: { out: string }) => {
      (await import('../../cdktf/hcl/module.ts')).writeModule(out);
      print(`Wrote the module to ${out}.`);
    });

  withWriteOptions(
    define(
      program,
      'apply <inventory>',
      'Seed a stack in one transaction, without tofu',
      'encapi apply inventory.yaml --dry-run',
      'encapi apply nodes.csv --stack k8s -m "rack b2"',
    ),
  )
    .option(...STACK_OPTION)
    .option('--dry-run', 'only show what Puppet would get differently')
    .option('--allow-mass-change', 'release the brake')
    .action(apply);
}
