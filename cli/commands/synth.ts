import { type Command, Option } from 'commander';
import { DEFAULT_STACK } from '../../core/model/records.ts';
import { counted } from '../../core/text/display.ts';
import { SERVER_NAMES, type ServerName, SOURCES } from '../../sources/registry.ts';
import { COBBLER_SCRIPTS, type CobblerScript } from '../../sources/source.ts';
import { loadInventory } from '../load-inventory.ts';
import { define, repeatable, STACK_OPTION } from '../options.ts';
import { print } from '../output.ts';
import { withClock } from '../progress.ts';

interface SynthFlags {
  out: string;
  stack?: string;
  nodeResources: boolean;
  gateWaivers?: string;
  gateCobblerScript?: CobblerScript;
  gatePrimaryNames?: boolean;
  gateExclude?: string[];
}

function gateUrlOption(name: ServerName): Option {
  return new Option(`--gate-${name}-url <url>`, `after the commit, run the gate against this ${SOURCES[name].title}`);
}

async function synth(path: string, flags: SynthFlags, command: Command): Promise<void> {
  const { out, nodeResources, gateWaivers, gateCobblerScript, gatePrimaryNames, gateExclude } = flags;
  const urls = SERVER_NAMES.map((name) => [`${name}Url`, command.getOptionValue(gateUrlOption(name).attributeName())]);
  const gated = urls.some(([, url]) => url !== undefined);
  if ((gateWaivers ?? gateCobblerScript ?? gatePrimaryNames ?? gateExclude) && !gated) {
    command.error(
      `error: the options of the gate need ${SERVER_NAMES.map((name) => gateUrlOption(name).long).join(' or ')}`,
    );
  }
  const { declared, stack = DEFAULT_STACK } = await loadInventory(path, { ...flags, otherwise: DEFAULT_STACK });
  const waivers = gateWaivers ? (await import('../../gate/waiver-file.ts')).readWaivers(gateWaivers) : undefined;
  const options = { waivers, cobblerScript: gateCobblerScript, primaryNames: gatePrimaryNames, exclude: gateExclude };
  const gate = gated ? { ...Object.fromEntries(urls), ...options } : undefined;
  const props = { stack, nodeResources, gate };
  await withClock('Synthesizing', async () =>
    (await import('../../cdktf/synthesize.ts')).synthesize(declared, out, props),
  );
  const groups = declared.groups ? ` and ${counted(declared.groups.length, 'group')}` : '';
  print(`Wrote ${counted(declared.nodes.length, 'node')}${groups} to ${out}. There, run: tofu init && tofu apply`);
}

export function addSynthCommands(program: Command): void {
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
  synthCommand
    .option('--gate-waivers <file>', 'waivers for that gate')
    .addOption(new Option('--gate-cobbler-script <kind>', 'its --cobbler-script').choices(COBBLER_SCRIPTS))
    .option('--gate-primary-names', 'its --primary-names')
    .option('--gate-exclude <host>', 'its --exclude (repeatable)', repeatable)
    .action(synth);

  define(
    program,
    'module',
    'Write the HCL module, for nodes that are declared in HCL',
    'encapi module --out modules/encapi',
  )
    .requiredOption('--out <dir>', 'where to write it')
    .option('--with-gate', 'add the program for its gate, for a runner that has Node.js and no encapi command')
    .action(async ({ out, withGate = false }: { out: string; withGate?: boolean }) => {
      const program = (await import('../../cdktf/hcl/module.ts')).writeModule(out, withGate);
      print(`Wrote the module to ${out}. It needs the provider: encapi provider install`);
      if (program && !withGate) print(`Only the setting \`gate\` needs ${program}. Without that setting, delete it.`);
    });

  program
    .command('tofu-gate', { hidden: true })
    .description('Run by the HCL module, for its gate')
    .action(async () => (await import('../../cdktf/gate/run.ts')).answerGateQuery());
}
