import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import ts from 'typescript';
import { ROOT } from '../../scripts/project.ts';
import { succeed } from './programs.ts';

/** Checks a commit of this repository out and builds it. */
export async function buildCommit(commit) {
  const root = mkdtempSync(join(tmpdir(), 'encapi-release-'));
  await succeed('git', ['archive', '--output', join(root, 'source.tar'), commit], { cwd: ROOT });
  await succeed('tar', ['-xf', 'source.tar'], { cwd: root });
  await succeed('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: root });
  await succeed('npm', ['run', 'build'], { cwd: root });
  return { root, remove: () => rmSync(root, { recursive: true, force: true }) };
}

export function importFrom(root, path) {
  return import(pathToFileURL(join(root, path)).href);
}

// Each function below lists one part of what a build offers to programs, a line for each name.

function manifestOf(root) {
  return JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
}

/** Programs, entry points, exported values and types, and the public members of each. */
export function exportsOf(root) {
  const { bin, exports } = manifestOf(root);
  const typed = Object.entries(exports).filter(([, target]) => target.types);
  const program = ts.createProgram(
    typed.map(([, { types }]) => join(root, types)),
    { module: ts.ModuleKind.NodeNext, strict: true, skipLibCheck: true },
  );
  const checker = program.getTypeChecker();
  const isPublic = (member) =>
    !member.declarations?.some((declaration) => ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.Private);
  const members = (symbol) => {
    const type = checker.getDeclaredTypeOfSymbol(
      symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol,
    );
    return checker
      .getPropertiesOfType(type)
      .filter(isPublic)
      .map(({ name }) => `${symbol.name}.${name}`);
  };
  const names = typed.flatMap(([entry, { types }]) =>
    checker
      .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(join(root, types))))
      .flatMap((symbol) => [symbol.name, ...members(symbol)])
      .map((name) => `${entry} ${name}`),
  );
  return [...Object.keys(bin), ...Object.keys(exports), ...names];
}

function fieldsOf(schema, prefix) {
  const inner = [schema?.items, schema?.additionalProperties].filter((part) => typeof part === 'object');
  return [
    ...inner.flatMap((part) => fieldsOf(part, `${prefix}[]`)),
    ...Object.entries(schema?.properties ?? {}).flatMap(([name, field]) => [
      `${prefix}.${name}`,
      ...fieldsOf(field, `${prefix}.${name}`),
    ]),
  ];
}

/** Routes with their parameters and the fields of their bodies and replies, and metrics. */
export async function routesOf(encapi) {
  const { paths } = (await encapi.get('/docs/json')).json;
  const schemaOf = (body) => Object.values(body?.content ?? {})[0]?.schema;
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, { parameters = [], requestBody, responses }]) =>
      [
        '',
        ...parameters.map(({ name }) => `?${name}`),
        ...fieldsOf(schemaOf(requestBody), 'body'),
        ...Object.entries(responses).flatMap(([status, reply]) => [status, ...fieldsOf(schemaOf(reply), status)]),
      ].map((part) => `${method} ${path} ${part}`),
    ),
  );
  return [...routes, ...(await encapi.get('/metrics')).text.match(/^# TYPE encapi_.*/gm)];
}

/** Commands with their arguments, flags and choices. */
export async function commandsOf(root) {
  const linesOf = (command, parents) => {
    const name = `${parents} ${command.name()}`;
    const flags = command.options.flatMap(({ short, long, argChoices = [], required }) => [
      ...[short, long].filter(Boolean).map((flag) => (required ? `${flag} VALUE` : flag)),
      ...argChoices.map((choice) => `${long} ${choice}`),
    ]);
    const own = ['', ...command.registeredArguments.map((_, index) => `argument ${index}`), ...flags];
    return [...own.map((part) => `${name} ${part}`), ...command.commands.flatMap((child) => linesOf(child, name))];
  };
  return linesOf((await importFrom(root, 'dist/cli/program.js')).buildProgram(), '');
}

/** These names are put together at run time, so no text holds them. gate.test.ts sets each for a real tofu apply. */
const COMPOSED_VARIABLES = /^ENCAPI_(?:COBBLER_CA|PUPPETDB_(?:CA|CERT|KEY))$/;

/** The first release bundles the code that sets this for an ENC executable, and a stack runs none. */
const NEVER_READ = 'dist/encapi-tofu.cjs ENCAPI_PROBE';

/** The variables of the server with their defaults, and those that commands, scripts and tofu's program read. */
export async function variablesOf(root) {
  const { SERVER_VARIABLES } = await importFrom(root, 'dist/api/settings.js');
  const { CLIENT_VARIABLES } = await importFrom(root, 'dist/cli/program.js');
  // What the first release has in tofu's program is now in that and in a script.
  const textOf = (file) =>
    [file, ...(file === 'dist/encapi-tofu.cjs' ? ['cdktf/encapi.sh'] : [])]
      .filter((name) => existsSync(join(root, name)))
      .map((name) => readFileSync(join(root, name), 'utf8'))
      .join('\n');
  const readBy = (file) =>
    textOf(file)
      .match(/ENCAPI_[A-Z_]+/g)
      .filter((name) => !COMPOSED_VARIABLES.test(name))
      .map((name) => `${file} ${name}`)
      .filter((line) => line !== NEVER_READ);
  return [
    ...Object.entries(SERVER_VARIABLES).map(([name, [fallback]]) => `${name}=${fallback}`),
    ...Object.keys(CLIENT_VARIABLES),
    ...['puppet/encapi-enc', 'puppet/encapi-autosign', 'dist/encapi-tofu.cjs'].flatMap(readBy),
  ];
}

/** The columns of the audit schema with their places and types, and its functions. */
export async function auditColumnsOf(encapi) {
  const rows = await encapi.sql(`
    select concat_ws(' ', table_name, ordinal_position, column_name, udt_name) as line
    from information_schema.columns where table_schema = 'audit'
    union all select oid::regprocedure::text from pg_proc where pronamespace = 'audit'::regnamespace`);
  return rows.map(({ line }) => line);
}
