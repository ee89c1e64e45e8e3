import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { type Block, type BlockValue, commitBlocks, PROVIDER_VERSIONS, template } from '../blocks.ts';

// The HCL module: interface.tf, followed by the blocks of blocks.ts. It needs no CDKTF.

function indented(lines: string[]): string[] {
  return lines.map((line) => line && `  ${line}`);
}

/** A template that is one expression is written bare. */
function expression(text: string): string {
  return text.match(/^\$\{([^{}]*)\}$/)?.[1] ?? JSON.stringify(text);
}

/** Lines as `tofu fmt` leaves them: values of one line first, with their equals signs aligned, then maps. */
function attributes(values: Record<string, BlockValue | undefined>): string[] {
  const short: [string, string][] = [];
  const maps: string[] = [];
  for (const [name, value] of Object.entries(values)) {
    if (typeof value === 'string') short.push([name, expression(value)]);
    else if (Array.isArray(value)) short.push([name, `[${value.map(expression).join(', ')}]`]);
    else if (value) maps.push(...nested(`${name} =`, attributes(value)));
  }
  const width = Math.max(...short.map(([name]) => name.length));
  return [...short.map(([name, value]) => `${name.padEnd(width)} = ${value}`), ...maps];
}

function nested(head: string, lines: string[]): string[] {
  return [`${head} {`, ...indented(lines), '}'];
}

function blockLines(block: Block): string[] {
  if (block.mode === 'check') return nested(`check "${block.name}"`, nested('assert', attributes({ ...block.assert })));
  const lines = attributes({ ...block.attributes, depends_on: block.dependsOn?.map(template) });
  if (block.mode === 'resource') {
    const { when, ...rest } = block.provisioner;
    lines.push('', ...nested('provisioner "local-exec"', attributes({ when: when && template(when), ...rest })));
  } else if (block.postcondition) {
    lines.push('', ...nested('lifecycle', nested('postcondition', attributes({ ...block.postcondition }))));
  }
  return nested(`${block.mode} "${block.type}" "${block.name}"`, lines);
}

export function writeModule(folder: string): void {
  const { resolve } = createRequire(import.meta.url);
  const program = resolve('#tofu-program');
  const blocks = commitBlocks({
    target: 'module',
    prefix: '',
    stack: template('var.stack'),
    programPath: basename(program),
    gate: template('jsonencode(var.gate)'),
  });
  const external = { source: 'hashicorp/external', version: PROVIDER_VERSIONS.external };
  const sections = [
    nested('terraform', [
      ...attributes({ required_version: '>= 1.5' }),
      ...nested('required_providers', attributes({ external })),
    ]),
    ...blocks.map((block) => [...block.reason.split('\n').map((line) => `# ${line}`), ...blockLines(block)]),
  ];
  const text = [readFileSync(resolve('#hcl-interface'), 'utf8'), ...sections.map((lines) => `${lines.join('\n')}\n`)];
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'main.tf'), text.join('\n'));
  copyFileSync(program, join(folder, basename(program)));
}
