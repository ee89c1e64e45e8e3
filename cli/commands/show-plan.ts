import type { Command } from 'commander';
import { refusalMarkdown } from '../../core/plan/summary.ts';
import { define, type FormatFlag, formatOption } from '../options.ts';
import { print } from '../output.ts';

export function addShowPlanCommand(program: Command): void {
  define(
    program,
    'show-plan <file>',
    'Show what a saved tofu plan does to hosts. The file is the plan, or the output of tofu show -json',
    'tofu plan -out=saved && encapi show-plan saved --format markdown',
    'terraform show -json saved > plan.json && encapi show-plan plan.json',
  )
    .addOption(formatOption())
    .action(async (file: string, { format }: FormatFlag) => {
      const plan = await (await import('../../cdktf/saved-plan/read.ts')).readSavedPlan(file);
      const { stackPlans } = await import('../../cdktf/saved-plan/stacks.ts');
      const { resourcesPlan } = await import('../../cdktf/saved-plan/resources.ts');
      // A resource that has failed is missing from its plan, so a summary of the others would mislead.
      const failed = { text: '', markdown: refusalMarkdown('encapi plan'), isRefused: true };
      const ofBlocks = stackPlans(plan);
      const ofResources = plan.errored ? (ofBlocks.length > 0 ? undefined : failed) : resourcesPlan(plan);
      const stacks = [...ofBlocks, ...(ofResources ? [ofResources] : [])];
      if (stacks.length > 0) print(stacks.map((stack) => stack[format]).join('\n\n'));
      if (plan.errored || stacks.some(({ isRefused }) => isRefused))
        throw new Error(`${file}: this plan has failed, or its apply will be refused`);
      if (stacks.length === 0) throw new Error(`${file}: this plan has no stack or resource of encapi`);
    });
}
