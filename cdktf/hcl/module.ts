import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { isJsonObject, type Json, type JsonObject } from '../../core/values/json.ts';
import { type Block, isSensitive, PROVIDERS, type Provisioner, template } from '../blocks/block.ts';
import { estateBlocks } from '../blocks/index.ts';
import { gateProgram, SCRIPT } from '../files.ts';

// The HCL module: interface.tf, followed by the blocks of blocks/. In interface.tf, ENCAPI_VERSION and is_sensitive() are
// placeholders.

/** Arguments whose strings stand for references or keywords in Terraform's JSON syntax. */
const BARE = ['depends_on', 'ignore_changes', 'when'];
const NESTED_BLOCKS = ['assert', 'lifecycle', 'postcondition', 'precondition', 'provisioner', 'required_providers'];

function nested(head: string, lines: string[]): string[] {
  return [`${head} {`, ...lines.map((line) => line && `  ${line}`), '}'];
}

/** A template that is one expression is written bare. */
function expression(value: Json, isBare: boolean): string {
  if (Array.isArray(value)) return `[${value.map((item) => expression(item, isBare)).join(', ')}]`;
  return isBare ? String(value) : (String(value).match(/^\$\{(.*)\}$/)?.[1] ?? JSON.stringify(value));
}

/** Lines as `tofu fmt` leaves them: values of one line first, with their equals signs aligned, then maps, then blocks. */
function bodyLines(body: JsonObject): string[] {
  const short: [string, string][] = [];
  const maps: string[] = [];
  const blocks: string[][] = [];
  for (const [name, value] of Object.entries(body)) {
    if (name === 'provisioner')
      blocks.push(
        ...(value as Provisioner[]).map((item) => nested('provisioner "local-exec"', bodyLines(item['local-exec']))),
      );
    else if (NESTED_BLOCKS.includes(name))
      blocks.push(...[value].flat().map((item) => nested(name, bodyLines(item as JsonObject))));
    else if (isJsonObject(value)) maps.push(...nested(`${name} =`, bodyLines(value)));
    else short.push([name, expression(value, BARE.includes(name))]);
  }
  const width = Math.max(...short.map(([name]) => name.length));
  const lines = [...short.map(([name, value]) => `${name.padEnd(width)} = ${value}`), ...maps];
  return [lines, ...blocks]
    .filter(({ length }) => length > 0)
    .flatMap((part, index) => (index > 0 ? ['', ...part] : part));
}

function blockText({ address: [type, ...labels], reason, body }: Block): string {
  const head = [type, ...labels.map((label) => `"${label}"`)].join(' ');
  const comment = reason ? reason.split('\n').map((line) => `# ${line}`) : [];
  return `${[...comment, ...nested(head, bodyLines(body))].join('\n')}\n`;
}

/** Returns the path of the gate's program, if it was asked for or the folder had one. */
export function writeModule(folder: string, withGate: boolean): string | undefined {
  const require = createRequire(import.meta.url);
  const program = join(folder, basename(gateProgram()));
  const blocks = estateBlocks({
    target: 'module',
    prefix: '',
    stack: template('var.stack'),
    scriptPath: basename(SCRIPT),
    payload: 'local.payloads.plan',
    outlines: { names: 'local.payloads.names', outline: 'local.payloads.outline' },
    holdsSensitive: 'local.holds_sensitive',
    recordResources: [],
    hasOtherResources: true,
    gate: { options: template('jsonencode(var.gate)'), programPath: basename(program) },
  });
  const requirements = { required_version: '>= 1.5', required_providers: { external: PROVIDERS.external } };
  const start = readFileSync(require.resolve('#hcl-interface'), 'utf8')
    .replaceAll('ENCAPI_VERSION', require('#package').version)
    .replace(/is_sensitive\(([^()]+)\)/g, (_call, value) => isSensitive(value));
  const rest = [{ address: ['terraform'], reason: '', body: requirements }, ...blocks].map(blockText);
  cpSync(SCRIPT, join(folder, basename(SCRIPT)));
  writeFileSync(join(folder, 'main.tf'), [start, ...rest].join('\n'));
  if (!withGate && !existsSync(program)) return undefined;
  cpSync(gateProgram(), program);
  return program;
}
