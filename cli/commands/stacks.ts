import type { Command } from 'commander';
import type { StackDetails, StackSummary } from '../../core/schemas/stacks.ts';
import type { JsonFlag, PlanFlags } from '../options.ts';
import { clientFor, define, defineRead, defineWrite, releasesBrake } from '../options.ts';
import { failAtBrake, planText, show, table, toSeconds } from '../output.ts';

function summaryTable(stacks: StackSummary[]): string {
  const rows = stacks.map((stack) => [
    stack.name,
    stack.nodes,
    stack.groups,
    stack.definitions,
    stack.holder,
    toSeconds(stack.applied_at),
    stack.applied_by,
    toSeconds(stack.last_asked) ?? 'never',
  ]);
  return table(['NAME', 'NODES', 'GROUPS', 'DEFINITIONS', 'TOFU STATE', 'LAST APPLY', 'BY', 'LAST ASKED'], rows);
}

function detailsText(stack: StackDetails): string {
  const defined = [
    ...stack.group_names.map((name) => ['group', name]),
    ...stack.roles.map((name) => ['role', name]),
    ...stack.environments.map((name) => ['environment', name]),
  ];
  const members = stack.members.map((node) => [
    node.certname,
    node.role,
    node.environment,
    toSeconds(node.last_asked) ?? 'never',
  ]);
  return [
    summaryTable([stack]),
    ...(members.length > 0 ? [table(['CERTNAME', 'ROLE', 'ENVIRONMENT', 'LAST ASKED'], members)] : []),
    ...(defined.length > 0 ? [table(['DEFINES', 'NAME'], defined)] : []),
  ].join('\n\n');
}

async function deleteStack(name: string, flags: PlanFlags): Promise<void> {
  const allow_mass_change = releasesBrake(flags);
  const dry_run = flags.dryRun === true;
  const plan = await clientFor(flags).deleteStack(name, { dry_run, allow_mass_change });
  show(flags, plan, () => planText(plan, dry_run));
  if (!allow_mass_change) failAtBrake(plan.brake, 'the deletion');
}

export function addStackCommands(program: Command): void {
  const group = define(program, 'stack', 'List, show and delete stacks');

  defineRead(
    group,
    'list',
    'List stacks, with their last apply and when a node last asked',
    'encapi stack list',
  ).action(async (flags: JsonFlag) => show(flags, await clientFor().stacks(), summaryTable));

  defineRead(group, 'show <name>', 'Show a stack, its nodes and when each last asked', 'encapi stack show web').action(
    async (name: string, flags: JsonFlag) => show(flags, await clientFor().stackDetails(name), detailsText),
  );

  defineWrite(
    group,
    'delete <name>',
    'Delete a stack with its nodes and groups, without tofu',
    'encapi stack delete web --dry-run',
  )
    .option('--dry-run', 'only show what would be deleted')
    .option('--allow-mass-change', 'release the brake')
    .action(deleteStack);
}
