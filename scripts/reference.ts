import type { Command } from 'commander';
import { pino } from 'pino';
import { type Access, WHO_MAY } from '../api/access/permissions.ts';
import { buildApp } from '../api/app.ts';
import { STATUS } from '../api/http/errors.ts';
import { createServices } from '../api/services.ts';
import { readSettings, SERVER_VARIABLES } from '../api/settings.ts';
import { buildProgram, CLIENT_VARIABLES } from '../cli/program.ts';
import { InventoryDocument } from '../core/schemas/inventory.ts';
import { helmValues } from './helm-values.ts';

type Operations = Record<string, Record<string, { summary: string; 'x-access': Access }>>;

function table(headings: string[], rows: string[][]): string {
  const cell = (text: string): string => text.replaceAll('|', '\\|');
  return [headings, headings.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`).join('\n');
}

function code(text: string): string {
  return text && `\`${text}\``;
}

function commandSections(command: Command, parents: string): string[] {
  const name = `${parents} ${command.name()}`.trim();
  if (command.commands.length > 0) return command.commands.flatMap((child) => commandSections(child, name));
  const help = command.createHelp();
  const options = command.options.map((option) => [
    code(option.flags),
    `${option.mandatory ? 'Required: ' : ''}${help.optionDescription(option)}`,
  ]);
  const usage = `${name} ${command.usage().replace('[options]', '').trim()}`.trim();
  return [
    `### ${code(usage)}`,
    `${command.description()}.`,
    ...(options.length > 0 ? [table(['Option', 'Meaning'], options)] : []),
  ];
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
    'Exit codes: 0 done or gate open, 1 failed or gate closed, 2 wrong usage. `--help` on any command gives examples.',
    table(
      ['Variable', 'Meaning'],
      Object.entries(CLIENT_VARIABLES).map(([name, meaning]) => [code(name), meaning]),
    ),
    ...commandSections(buildProgram(), ''),
  ];
  const schema = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'encapi inventory',
    ...InventoryDocument,
  };
  return {
    'docs/reference.md': `${reference.join('\n\n')}\n`,
    'deploy/helm/values.yaml': helmValues(),
    'docs/inventory.schema.json': `${JSON.stringify(schema, null, 2)}\n`,
  };
}
