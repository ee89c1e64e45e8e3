import { type Command, Option } from 'commander';
import { certainLayering } from '../../core/classify/declared.ts';
import { declaredToResolve, resolve } from '../../core/classify/resolve.ts';
import { formatProblem, type Path, type Problem } from '../../core/errors/problem.ts';
import { admittedNode, requiredPatterns, ruleOf } from '../../core/match/groups.ts';
import { Subject } from '../../core/match/subject.ts';
import { NO_ROLE, orderedClasses } from '../../core/model/class-order.ts';
import { imposesEnvironment } from '../../core/model/node-fields.ts';
import type { DesiredNode, DesiredSet } from '../../core/schemas/stacks.ts';
import { declaration } from '../../core/schemas/views.ts';
import { counted } from '../../core/text/display.ts';
import { ControlRepo } from '../../gate/control-repo.ts';
import { readWithClock, reportProblems, warningsAsJson } from '../load-inventory.ts';
import { clientFor, define, type JsonFlag } from '../options.ts';
import { print, warn } from '../output.ts';

/** One problem for each class and reason, at the first node that has it. */
function classProblems(desired: DesiredSet, repo: ControlRepo): Record<'missing' | 'unchecked', Problem[]> {
  const found = new Map<string, { kind: 'missing' | 'unchecked'; path: Problem['path']; count: number }>();
  const layering = certainLayering(desired);
  const check = (node: DesiredNode, at: Path): void => {
    const { role, environment } = node;
    const { classes } = resolve(declaredToResolve(node), layering.below(new Subject(node, null)));
    for (const name of orderedClasses(role, [...classes.keys()])) {
      const verdict = repo.check(imposesEnvironment(node, environment) ? environment : undefined, name);
      if (verdict.kind === 'found') continue;
      const message = `class ${name} is ${verdict.kind} in ${environment}: ${verdict.reason}`;
      const layer = classes.get(name)?.listed.layer;
      const giver =
        layer?.group === undefined ? (layer?.name === 'role' ? ['roles', role] : at) : ['groups', layer.group];
      const path = name === role ? [...at, 'role'] : [...giver, 'classes', name];
      const first = found.get(message) ?? { kind: verdict.kind, path, count: 0 };
      found.set(message, { ...first, count: first.count + 1 });
    }
  };
  for (const node of desired.nodes) check(node, ['nodes', node.certname]);
  // A pattern fits itself, so it can stand for the hosts that it admits.
  for (const group of layering.groups.all.filter(({ admit }) => admit)) {
    const [pattern = ''] = requiredPatterns(ruleOf(group), 'certname') ?? [];
    check(declaration(admittedNode(group, pattern)), ['groups', group.name, 'admit']);
  }
  const of = (wanted: string): Problem[] =>
    [...found]
      .filter(([, { kind }]) => kind === wanted)
      .map(([message, { path, count }]) => ({ path, message: `${message} (${counted(count, 'node')})` }));
  return { missing: of('missing'), unchecked: of('unchecked') };
}

interface ValidateFlags extends JsonFlag {
  controlRepo?: string;
  stored?: boolean;
}

async function validate(path: string, { controlRepo, json }: ValidateFlags): Promise<void> {
  const inventory = await readWithClock(path);
  const { desired, errors, warnings, place } = inventory;
  const found =
    controlRepo !== undefined && errors.length === 0 && classProblems(desired, new ControlRepo(controlRepo));
  const [missing = [], unchecked = []] = found
    ? [found.missing, found.unchecked].map((problems) => problems.map((problem) => place(problem).text))
    : [];
  const nodes = desired.nodes.length;
  if (json) {
    const all = [...errors, ...missing];
    print(JSON.stringify({ valid: all.length === 0, nodes, errors: all, warnings: warningsAsJson(warnings) }, null, 2));
  }
  reportProblems(path, inventory);
  for (const text of unchecked) warn(text);
  if (missing.length > 0) throw new Error(['Puppet would not find every class', ...missing].join('\n'));
  const roles = new Set(desired.nodes.map(({ role }) => role).filter((role) => role !== NO_ROLE));
  const groups = desired.groups ? `, and ${counted(desired.groups.length, 'group')}` : '';
  if (!json) print(`${path} is valid: ${counted(nodes, 'node')} in ${counted(roles.size, 'role')}${groups}.`);
}

async function validateStored(): Promise<void> {
  const problems = await clientFor().nonconforming();
  if (problems.length > 0)
    throw new Error(
      ['these rows are served, but a write would refuse them', ...problems.map(formatProblem)].join('\n'),
    );
  print('Every stored row is valid.');
}

async function exportInventory(flags: { stack?: string; format: 'yaml' | 'json' | 'csv' }): Promise<void> {
  const { stacks, ...desired } = await clientFor().export(flags.stack);
  if (flags.stack !== undefined && stacks.length === 0) throw new Error(`stack ${flags.stack} owns no nodes or groups`);
  if (stacks.length > 1)
    warn(`these nodes belong to the stacks ${stacks.join(', ')}; to apply them again, export each with --stack`);
  const stack = stacks.length === 1 ? stacks[0] : undefined;
  const { INVENTORY_WRITERS } = await import('../../inventory/write.ts');
  print(INVENTORY_WRITERS[flags.format](desired, stack, warn));
}

export function addInventoryCommands(program: Command): void {
  define(
    program,
    'validate [inventory]',
    'Check an inventory, offline',
    'encapi validate inventory.yaml',
    'encapi validate inventory/ --control-repo ../puppet',
  )
    .option('--control-repo <dir>', 'also check that every class exists in this repo, or folder of environments')
    .option('--json', 'print the result as JSON, with every warning')
    .addOption(
      new Option('--stored', "check the server's rows instead, such as those of an adopted database").conflicts([
        'controlRepo',
        'json',
      ]),
    )
    .action((path: string | undefined, flags: ValidateFlags, command: Command) => {
      if ((path === undefined) !== Boolean(flags.stored)) command.error('error: give either an inventory or --stored');
      return path === undefined ? validateStored() : validate(path, flags);
    });

  define(
    program,
    'export',
    'Print what the server holds as an inventory',
    'encapi export --stack k8s > inventory.yaml',
    'encapi export --format csv',
  )
    .option('--stack <name>', 'only this stack')
    .addOption(new Option('--format <format>', 'the format').choices(['yaml', 'json', 'csv']).default('yaml'))
    .addOption(new Option('--json', 'the same as --format json').implies({ format: 'json' }))
    .action(exportInventory);
}
