import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { gateProgram, SCRIPT } from '../files.ts';

/** Writes the HCL module. Returns the path of the gate's program, if it was asked for or the folder had one. */
export function writeModule(folder: string, withGate: boolean): string | undefined {
  const require = createRequire(import.meta.url);
  const text = readFileSync(require.resolve('#hcl-module'), 'utf8');
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'main.tf'), text.replaceAll('ENCAPI_VERSION', require('#package').version));
  // An earlier release has written the script, which nothing runs any more.
  rmSync(join(folder, basename(SCRIPT)), { force: true });
  const program = join(folder, basename(gateProgram()));
  if (!withGate && !existsSync(program)) return undefined;
  cpSync(gateProgram(), program);
  return program;
}
