import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { writeProviderMirror } from '../../io/provider-mirror.ts';
import { PROVIDER_SOURCE, providerVersion } from '../../io/provider-package.ts';
import { define } from '../options.ts';
import { print } from '../output.ts';

function settingsFor(folder: string): string {
  return `provider_installation {
  filesystem_mirror {
    path    = ${JSON.stringify(folder)}
    include = ["${PROVIDER_SOURCE}"]
  }
  direct {
    exclude = ["${PROVIDER_SOURCE}"]
  }
}`;
}

export function addProviderCommands(program: Command): void {
  define(
    program.command('provider').description('The provider for tofu and Terraform'),
    'install',
    'Write the provider as a filesystem mirror, by default where tofu and Terraform find it unconfigured',
    'encapi provider install',
    'encapi provider install --out /opt/tofu/providers --standalone',
  )
    .option('--out <dir>', 'where to write it, instead of ~/.terraform.d/plugins')
    .option('--standalone', 'add this Node.js, for runners of this platform that have none')
    .action(({ out, standalone = false }: { out?: string; standalone?: boolean }) => {
      const folder = resolve(out ?? join(homedir(), '.terraform.d/plugins'));
      writeProviderMirror(folder, standalone);
      print(`Wrote ${PROVIDER_SOURCE} ${providerVersion()} to ${folder}.`);
      if (out)
        print(
          `For tofu to find it, put this into ~/.terraformrc or the file of TF_CLI_CONFIG_FILE:\n\n${settingsFor(folder)}`,
        );
    });
}
