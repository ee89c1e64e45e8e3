import { createRequire } from 'node:module';
import { Command } from 'commander';
import { addApplyCommand } from './commands/apply.ts';
import { addDefinitionCommands } from './commands/definitions.ts';
import { addFactCommands } from './commands/facts.ts';
import { addGateCommand } from './commands/gate.ts';
import { addGroupCommands } from './commands/groups.ts';
import { addHistoryCommands } from './commands/history.ts';
import { addImportCommands } from './commands/import.ts';
import { addInventoryCommands } from './commands/inventory.ts';
import { addLookupCommands } from './commands/lookups.ts';
import { addNodeCommands } from './commands/nodes.ts';
import { addProviderCommands } from './commands/provider.ts';
import { addRedactCommand } from './commands/redact.ts';
import { addRetainedCommands } from './commands/retained.ts';
import { addServeCommand } from './commands/serve.ts';
import { addShowPlanCommand } from './commands/show-plan.ts';
import { addStackCommands } from './commands/stacks.ts';
import { addSynthCommands } from './commands/synth.ts';
import { addTokenCommands } from './commands/tokens.ts';

export const CLIENT_VARIABLES = {
  ENCAPI_URL: 'The server. Default: http://localhost:8000',
  ENCAPI_WRITE_TOKEN: 'The token to send',
  ENCAPI_TOKEN: 'The same, for a token that only reads',
  ENCAPI_CACERT: 'A file with the CA certificate of the server',
  ENCAPI_PROXY: 'The URL of a proxy on the way to the server',
  ENCAPI_MESSAGE: 'Recorded in the history, like --message',
  ENCAPI_GIT_COMMIT: 'Recorded in the history, like --git-commit',
  ENCAPI_ALLOW_MASS_CHANGE: '1 releases the brake',
  ENCAPI_TAKE_OVER: 'For tofu: the stack or record that this state may take from another',
  ENCAPI_PUPPETDB_TOKEN: 'An RBAC token for PuppetDB',
  ENCAPI_PUPPET_RUBY: "The Ruby that reads today's answers in the gate; for --catalogs, it must have Puppet",
};

/** Commands import what is slow to load, such as the server and CDKTF, only when they run. */
export function buildProgram(): Command {
  const { version, description } = createRequire(import.meta.url)('#package');
  const variables = Object.entries(CLIENT_VARIABLES).map(([name, meaning]) => `  ${name.padEnd(26)}${meaning}`);
  const program = new Command('encapi')
    .description(description)
    .version(version)
    .exitOverride()
    .showHelpAfterError('(--help shows the usage)')
    .addHelpText(
      'after',
      [
        '\nEnvironment:',
        ...variables,
        '\nExit codes: 0 done or gate open, 1 failed or gate closed, 2 wrong usage.',
      ].join('\n'),
    );
  for (const add of [
    addServeCommand,
    addLookupCommands,
    addSynthCommands,
    addProviderCommands,
    addShowPlanCommand,
    addApplyCommand,
    addInventoryCommands,
    addImportCommands,
    addGateCommand,
    addNodeCommands,
    addDefinitionCommands,
    addGroupCommands,
    addFactCommands,
    addStackCommands,
    addHistoryCommands,
    addRedactCommand,
    addRetainedCommands,
    addTokenCommands,
  ]) {
    add(program);
  }
  return program;
}
