import { type Command, Option } from 'commander';
import { decodeSet } from '../../core/codec/records.ts';
import { formatProblem } from '../../core/errors/problem.ts';
import { VALUE_NOT_SHOWN } from '../../core/errors/secret-names.ts';
import { counted } from '../../core/text/display.ts';
import { type RepoFlags, withPuppet, withRepoOptions } from '../catalog-options.ts';
import { readWithClock, reportProblems, warningsAsJson } from '../load-inventory.ts';
import { clientFor, define, type JsonFlag } from '../options.ts';
import { print, warn } from '../output.ts';

interface ValidateFlags extends JsonFlag, RepoFlags {
  stored?: boolean;
}

async function validate(path: string, flags: ValidateFlags): Promise<void> {
  const { json } = flags;
  const inventory = await readWithClock(path);
  const { declared, errors, warnings, place } = inventory;
  const found =
    errors.length === 0 &&
    (await withPuppet(
      flags,
      async ({ classes }) => classes && (await import('../class-problems.ts')).classProblems(declared, classes),
    ));
  const [missing = [], unchecked = []] = found
    ? [found.missing, found.unchecked].map((problems) => problems.map((problem) => place(problem).text))
    : [];
  const nodes = declared.nodes.length;
  if (json) {
    const all = [...errors, ...missing];
    print(JSON.stringify({ valid: all.length === 0, nodes, errors: all, warnings: warningsAsJson(warnings) }, null, 2));
  }
  reportProblems(path, inventory);
  for (const text of unchecked) warn(text);
  if (missing.length > 0) throw new Error(['Puppet would not find every class', ...missing].join('\n'));
  const roles = new Set(declared.nodes.flatMap(({ role }) => role ?? []));
  const groups = declared.groups ? `, and ${counted(declared.groups.length, 'group')}` : '';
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
  const { stacks, ...exported } = await clientFor().export(flags.stack);
  if (flags.stack !== undefined && stacks.length === 0) throw new Error(`stack ${flags.stack} owns no nodes or groups`);
  if (JSON.stringify(exported).includes(JSON.stringify(VALUE_NOT_SHOWN)))
    throw new Error(
      'the server has hidden secrets, so this would lack them; set ENCAPI_TOKEN to a token that may read everything',
    );
  if (stacks.length > 1)
    warn(`these nodes belong to the stacks ${stacks.join(', ')}; to apply them again, export each with --stack`);
  const stack = stacks.length === 1 ? stacks[0] : undefined;
  const { INVENTORY_WRITERS } = await import('../../inventory/write.ts');
  print(INVENTORY_WRITERS[flags.format](decodeSet(exported), stack, warn));
}

export function addInventoryCommands(program: Command): void {
  const validateCommand = define(
    program,
    'validate [inventory]',
    'Check an inventory, offline',
    'encapi validate inventory.yaml',
    'encapi validate inventory/ --control-repo ../puppet',
  );
  withRepoOptions(validateCommand, 'also check that every class exists in this code')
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
