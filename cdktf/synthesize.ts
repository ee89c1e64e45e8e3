import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DesiredSet } from '../core/schemas/stacks.ts';
import { EncapiStack, type EncapiStackProps } from './stack.ts';
import { App } from './toolkit.ts';

const CONFIGURATION = 'cdk.tf.json';

/** Writes a stack that tofu can run in `folder` itself. Other files there, the state among them, stay. */
export function synthesize(desired: DesiredSet, folder: string, props: EncapiStackProps): void {
  const scratch = mkdtempSync(join(tmpdir(), 'encapi-synth-'));
  try {
    const app = new App({ outdir: scratch, stackTraces: false });
    new EncapiStack(app, 'encapi', props).estate.addAll(desired);
    app.synth();
    const made = join(scratch, 'stacks', 'encapi');
    mkdirSync(folder, { recursive: true });
    cpSync(join(made, 'assets'), join(folder, 'assets'), { recursive: true });
    const configuration = JSON.parse(readFileSync(join(made, CONFIGURATION), 'utf8'));
    // Without one the state is a file in the folder, and users can name their own in a file beside this.
    configuration.terraform.backend = undefined;
    writeFileSync(join(folder, CONFIGURATION), `${JSON.stringify(configuration, null, 2)}\n`);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
