import type { Command, Option } from 'commander';
import { pino } from 'pino';
import { type Access, WHO_MAY } from '../api/access/permissions.ts';
import { buildApp } from '../api/app.ts';
import { STATUS } from '../api/http/errors.ts';
import { createServices } from '../api/services.ts';
import { readSettings, SERVER_VARIABLES } from '../api/settings.ts';
import { buildProgram, CLIENT_VARIABLES } from '../cli/program.ts';
import { InventoryDocument } from '../core/schemas/inventory.ts';
import { groupBy } from '../core/values/group-by.ts';
import { compareText } from '../core/values/json.ts';
import type { Type } from '../provider/plugin/values.ts';
import { type Block, DATA_SOURCES, PROVIDER, RESOURCES, RESULTS } from '../provider/schema.ts';
import { helmValues } from './helm-values.ts';

type Operations = Record<string, Record<string, { summary: string; 'x-access': Access }>>;

function table(headings: string[], rows: string[][]): string {
  const cell = (text: string): string => text.replaceAll('|', '\\|');
  return [headings, headings.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`).join('\n');
}

function code(text: string): string {
  return text && `\`${text}\``;
}

function leafCommands(command: Command): Command[] {
  return command.commands.length > 0 ? command.commands.flatMap(leafCommands) : [command];
}

function fullName(command: Command): string {
  return command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name();
}

function optionLine(command: Command, option: Option): string {
  const meaning = command.createHelp().optionDescription(option);
  return `- ${code(option.flags)}${option.mandatory ? ' (required)' : ''}: ${meaning}`;
}

/** An option that several commands have is explained once, in the meaning that most of them give it. */
function commandSections(program: Command): string[] {
  const commands = leafCommands(program);
  const uses = commands.flatMap((its) => its.options.map((option) => ({ option, line: optionLine(its, option) })));
  const shared = new Map<string | undefined, string>();
  for (const [line, same] of [...groupBy(uses, (use) => use.line)].sort(([, a], [, b]) => b.length - a.length)) {
    const flag = same[0]?.option.long;
    if (same.length > 1 && !shared.has(flag)) shared.set(flag, line);
  }
  const sections = commands.flatMap((command) => {
    const isShared = (option: Option): boolean => shared.get(option.long) === optionLine(command, option);
    const flags = command.options.filter(isShared).map(({ long = '' }) => code(long));
    const own = command.options.filter((option) => !isShared(option)).map((option) => optionLine(command, option));
    const usage = `${fullName(command)} ${command.usage().replace('[options]', '').trim()}`.trim();
    const summary = `${command.description()}.${flags.length > 0 ? ` Shared options: ${flags.join(', ')}.` : ''}`;
    return [`### ${code(usage)}`, summary, ...(own.length > 0 ? [own.join('\n')] : [])];
  });
  const sharedLines = [...shared].sort(([a = ''], [b = '']) => compareText(a, b)).map(([, line]) => line);
  return [...sections, '### Shared options', sharedLines.join('\n')];
}

async function routeRows(): Promise<string[][]> {
  const log = pino({ level: 'silent' });
  const app = await buildApp(createServices(readSettings({}), log), log);
  await app.ready();
  return Object.entries(app.swagger().paths as unknown as Operations).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => [
      code(`${method.toUpperCase()} ${path}`),
      operation.summary,
      operation['x-access'],
    ]),
  );
}

function typeName(type: Type): string {
  if (typeof type === 'string') return type === 'dynamic' ? 'any' : type;
  return `${type[0]}(${typeName(type[1] as Type)})`;
}

function blockSections(heading: string, { description, attributes }: Block): string[] {
  const uses = { required: 'Required', optional: 'Optional', defaulted: 'Optional', computed: 'Result' };
  const rows = Object.entries(attributes).map(([name, its]) => [
    code(name),
    code(typeName(its.type)),
    uses[its.use],
    its.description,
  ]);
  return [heading, `${description}.`, table(['Name', 'Type', 'Use', 'Meaning'], rows)];
}

/** What all resources have, and a resource that is another's alias, are listed once. */
function providerReference(): string[] {
  const own = ({ description, attributes }: Block): Block => ({
    description,
    attributes: Object.fromEntries(Object.entries(attributes).filter(([name]) => !(name in RESULTS))),
  });
  const resources = Object.entries(RESOURCES).flatMap(([name, block], index, all) => {
    const isAlias = all.slice(0, index).some(([, other]) => other.attributes === block.attributes);
    return blockSections(`### ${code(name)}`, own(block)).slice(0, isAlias ? 2 : 3);
  });
  return [
    '# Reference of the provider',
    'Made from the code by `npm run docs`. [The provider](provider.md) explains how to use it.',
    ...blockSections('## The provider block', PROVIDER),
    ...blockSections('## Resources', {
      description: 'Each can be imported by its certname or name, and has these results',
      attributes: RESULTS,
    }),
    ...resources,
    '## Data sources',
    ...Object.entries(DATA_SOURCES).flatMap(([name, block]) => blockSections(`### ${code(`data.${name}`)}`, block)),
  ];
}

/** Returns the text of each generated file, by its path. */
export async function generatedDocs(): Promise<Record<string, string>> {
  const statuses = [...new Set(Object.values(STATUS))];
  const codesOf = (status: number): string =>
    Object.entries(STATUS)
      .flatMap(([name, its]) => (its === status ? code(name) : []))
      .join(', ');
  const reference = [
    '# Reference',
    'Made from the code by `npm run docs`.',
    '## Server settings',
    'An empty variable counts as unset.',
    table(
      ['Variable', 'Default', 'Meaning'],
      Object.entries(SERVER_VARIABLES).map(([name, [fallback, meaning]]) => [code(name), code(fallback), meaning]),
    ),
    '## Routes',
    'A running server shows the bodies and replies at `/docs`, and as OpenAPI at `/docs/json`.',
    table(['Route', 'Purpose', 'Access'], await routeRows()),
    table(['Access', 'Who may call it'], Object.entries(WHO_MAY)),
    'An error is `{"error": text, "code": code, "details": [{"path": [...], "message": text}]}`.',
    table(
      ['Status', 'Codes'],
      statuses.map((status) => [String(status), codesOf(status)]),
    ),
    '## Commands',
    'Exit codes: 0 done or gate open, 1 failed or gate closed, 2 wrong usage. `--help` on any command gives examples. [The shared options](#shared-options) come last.',
    table(
      ['Variable', 'Meaning'],
      Object.entries(CLIENT_VARIABLES).map(([name, meaning]) => [code(name), meaning]),
    ),
    ...commandSections(buildProgram()),
  ];
  const schema = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'encapi inventory',
    ...InventoryDocument,
  };
  return {
    'docs/reference.md': `${reference.join('\n\n')}\n`,
    'docs/provider-reference.md': `${providerReference().join('\n\n')}\n`,
    'deploy/helm/values.yaml': helmValues(),
    'docs/inventory.schema.json': `${JSON.stringify(schema, null, 2)}\n`,
  };
}
