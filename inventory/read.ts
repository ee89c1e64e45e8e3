import { declaredAmbiguities } from '../core/classify/declared.ts';
import { decodeRole, decodeSet, type Given, type GivenSet } from '../core/codec/records.ts';
import { messageOf } from '../core/errors/message.ts';
import { formatProblem, type Problem, Problems, type Warning } from '../core/errors/problem.ts';
import { type DeclaredSet, defines } from '../core/model/declarations.ts';
import { DEFINITION_KINDS, KINDS, type Section } from '../core/model/records.ts';
import { withNotSecret } from '../core/model/secrets.ts';
import type { DesiredGroup, DesiredNode, DesiredRole } from '../core/schemas/stacks.ts';
import { printable, quote } from '../core/text/display.ts';
import { checkDeclaredSet } from '../core/validate/declared-set.ts';
import { stackProblem } from '../core/validate/names.ts';
import { nearNamesOf } from '../core/validate/near-names.ts';
import { sameValue } from '../core/values/compare.ts';
import { isHash, type Params, type Value } from '../core/values/value.ts';
import { filesAt, readInventoryFile, whyNotRead } from './formats.ts';
import { type FileProblem, type FileWarning, type InventoryFile, shapeProblemsOf } from './inventory-file.ts';
import { Unfolding } from './unfolding.ts';

type Located = { file: string; line: number; text: string };
export type InventoryWarning = Located & Warning;

/** `stack` wins over the stack that an inventory names, and `otherwise` counts if it names none. */
export type StackChoice = { stack?: string; otherwise?: string };

export interface Inventory {
  declared: DeclaredSet;
  stack: string | undefined;
  /** What its files list under `not_secret` at the top. */
  notSecret: string[];
  /** Each is `file:line: what`. `declared` can be used only when there are no errors. */
  errors: string[];
  warnings: InventoryWarning[];
  /** Finds the file and line of a problem in `declared`. */
  place: (problem: Problem) => Located;
}

type DefinitionSection = Exclude<Section, 'nodes' | 'groups'>;
type Position = { input: InventoryFile; key: string | number };

function locate(input: InventoryFile, problem: FileProblem): Located {
  const line = problem.line ?? input.lineOf(problem.path) ?? 1;
  return { file: input.file, line, text: printable(`${input.file}:${line}: ${formatProblem(problem)}`) };
}

function locateWarning(input: InventoryFile, warning: FileWarning): InventoryWarning {
  return { ...warning, ...locate(input, warning) };
}

function inReadingOrder<Item extends Located>(problems: Item[]): Item[] {
  return problems.sort((a, b) => a.file.localeCompare(b.file, 'en') || a.line - b.line);
}

/** A section as [key in the file, name, body], whether it is a list of names or a map. */
function entriesOf(section: Value | undefined): [string | number, string, Value][] {
  if (Array.isArray(section))
    return section.flatMap((name, index) => (typeof name === 'string' ? [[index, name, null]] : []));
  return isHash(section) ? Object.entries(section).map(([name, body]) => [name, name, body]) : [];
}

/** Joins files into one set, and remembers where each record came from. */
class InventoryMerger {
  readonly errors: Located[] = [];
  readonly warnings: InventoryWarning[] = [];
  stack: string | undefined;
  /** Whether any file has a section of nodes, or a group. */
  declaresAny = false;
  /** What a file says for the whole inventory. */
  private encVariables: boolean | undefined;
  readonly notSecret: string[] = [];
  private readonly groups: Given<DesiredGroup>[] = [];
  private readonly nodes: Given<DesiredNode>[] = [];
  private readonly definitions: Partial<Record<DefinitionSection, Map<string, Given<DesiredRole>>>> = {};
  private readonly positions: Record<Section, Map<string, Position>> = {
    nodes: new Map(),
    groups: new Map(),
    roles: new Map(),
    environments: new Map(),
  };

  add(input: InventoryFile): void {
    const misshapen = shapeProblemsOf(input);
    const refused = new Set(input.errors.map(({ path }) => path.join('\0')));
    const others = misshapen.filter(({ path }) => path.length === 0 || !refused.has(path.join('\0')));
    for (const problem of [...input.errors, ...others]) this.errors.push(locate(input, problem));
    for (const problem of input.warnings) this.warnings.push(locateWarning(input, problem));
    const { stack, enc_variables, not_secret, groups, ...sections } = input.document;
    // A record with a field of the wrong type cannot be checked any further. The others still are.
    // Nor can a match with an unknown field, because it means something else without it.
    const malformed = new Set(
      misshapen
        .filter(({ message, path }) => !message.startsWith('unknown field') || (path[2] === 'match' && path.length > 3))
        .map(({ path }) => path.slice(0, 2).join('\0')),
    );
    if (typeof stack === 'string') this.addStack(input, stack);
    if (typeof enc_variables === 'boolean') this.addEncVariables(input, enc_variables);
    if (Array.isArray(not_secret)) this.notSecret.push(...not_secret.map(String));
    for (const section of DEFINITION_KINDS.map((kind) => KINDS[kind].section)) {
      if (sections[section]) this.definitions[section] ??= new Map();
      for (const [key, name, body] of entriesOf(sections[section])) {
        const definition = { ...(malformed.has(`${section}\0${key}`) ? {} : (body as Params)), name };
        this.addDefinition(section, { input, key }, definition);
      }
    }
    for (const [name, body] of isHash(groups) ? Object.entries(groups) : []) {
      this.declaresAny = true;
      if (!malformed.has(`groups\0${name}`)) this.addGroup(input, { ...(body as DesiredGroup), name });
    }
    if (!input.nodes) return;
    this.declaresAny = true;
    for (const [key, node] of input.nodes) {
      if (malformed.size === 0 || !malformed.has(`nodes\0${key}`))
        this.addNode(input, key, node as Omit<DesiredNode, 'certname'>);
    }
  }

  get given(): GivenSet {
    const { environments, roles } = this.definitions;
    const listing = <Given extends object>(given: Given): Given => withNotSecret(given, this.notSecret);
    return {
      environments: environments && [...environments.values()],
      roles: roles && [...roles.values()].map(listing),
      ...(this.groups.length > 0 && { groups: this.groups.map(listing) }),
      nodes: this.nodes.map((node) => listing(this.withEncVariables(node))),
    };
  }

  readonly place = ({ path, message }: Problem): Located => {
    const [section, name, ...rest] = path;
    const position = this.positions[section as Section]?.get(String(name));
    if (!position) return { file: '', line: 0, text: formatProblem({ path, message }) };
    return locate(position.input, {
      path,
      message,
      line: position.input.lineOf([section ?? '', position.key, ...rest]),
    });
  };

  private addStack(input: InventoryFile, stack: string): void {
    const disagrees = this.stack !== undefined && this.stack !== stack;
    const message = disagrees ? `another file names the stack ${quote(this.stack ?? '')}` : stackProblem(stack);
    if (message) this.errors.push(locate(input, { path: ['stack'], message }));
    this.stack ??= stack;
  }

  private addEncVariables(input: InventoryFile, value: boolean): void {
    if (this.encVariables === !value)
      this.errors.push(locate(input, { path: ['enc_variables'], message: `another file has ${!value}` }));
    this.encVariables ??= value;
  }

  private withEncVariables(node: Given<DesiredNode>): Given<DesiredNode> {
    // An ENC document has the field only because of the variables that it has, and it loses none of those.
    if (this.encVariables === undefined) return node;
    const isOpen = this.positions.nodes.get(node.certname)?.input.holdsEncDocuments
      ? this.encVariables
      : typeof node.enc_variables !== 'boolean';
    return isOpen ? { ...node, enc_variables: this.encVariables } : node;
  }

  private addDefinition(section: DefinitionSection, position: Position, definition: Given<DesiredRole>): void {
    const earlier = this.definitions[section]?.get(definition.name);
    if (earlier && defines(decodeRole(earlier))) {
      if (defines(decodeRole(definition)) && !sameValue(decodeRole(earlier), decodeRole(definition))) {
        this.repeated(section, definition.name, position, 'is defined differently');
      }
      return;
    }
    this.definitions[section]?.set(definition.name, definition);
    this.positions[section].set(definition.name, position);
  }

  private addGroup(input: InventoryFile, group: DesiredGroup): void {
    const position = { input, key: group.name };
    if (this.positions.groups.has(group.name)) {
      this.repeated('groups', group.name, position, 'is listed twice, first');
      return;
    }
    this.positions.groups.set(group.name, position);
    this.groups.push(group);
  }

  private addNode(input: InventoryFile, key: string, body: Omit<DesiredNode, 'certname'>): void {
    const certname = key.toLowerCase();
    if (this.positions.nodes.has(certname)) {
      this.repeated('nodes', certname, { input, key }, 'is listed twice, first');
      return;
    }
    if (certname !== key) {
      const message = `read as ${certname}, because Puppet refuses upper case`;
      this.warnings.push(locateWarning(input, { kind: 'spelling', path: ['nodes', key], message }));
    }
    if (typeof body.environment !== 'string') {
      this.errors.push(locate(input, { path: ['nodes', key, 'environment'], message: 'is required' }));
      return;
    }
    this.positions.nodes.set(certname, { input, key });
    // With a spread, V8 would give each node a hidden class of its own, which slows all that reads them.
    this.nodes.push(Object.assign({}, body, { certname }));
  }

  private repeated(section: Section, name: string, { input, key }: Position, what: string): void {
    const { file, line } = this.place({ path: [section, name], message: '' });
    this.errors.push(locate(input, { path: [section, key], message: `${what} at ${file}:${line}` }));
  }
}

/** Reads a file or a folder of files, and finds everything that is wrong with it in one go. */
export function readInventory(path: string, target: StackChoice = {}): Inventory {
  const merger = new InventoryMerger();
  const unfolding = new Unfolding();
  for (const file of filesAt(path)) {
    try {
      const reason = file === path ? undefined : whyNotRead(file);
      const message = `not read; ${reason}`;
      if (!reason) merger.add(readInventoryFile(file, unfolding));
      else merger.warnings.push({ kind: 'unread_file', path: [], message, file, line: 0, text: `${file}: ${message}` });
    } catch (error) {
      merger.errors.push({ file, line: 0, text: printable(messageOf(error)) });
    }
  }
  if (!merger.declaresAny && merger.errors.length === 0) {
    merger.errors.push({ file: path, line: 0, text: `${path}: it declares no nodes; to mean that, write nodes: {}` });
  }
  const { given, place } = merger;
  const stack = target.stack ?? merger.stack ?? target.otherwise;
  const problems = new Problems();
  const declared = decodeSet(given, problems);
  checkDeclaredSet(declared, problems);
  // Only the server can refuse these, because only it knows whether the names are new.
  for (const { path, message } of nearNamesOf(declared, 'environment', []))
    problems.warn('unknown_environment', path, message);
  const isValid = merger.errors.length + problems.errors.length === 0;
  for (const { path, message } of isValid ? declaredAmbiguities(declared, stack) : []) problems.error(path, message);
  const warnings = problems.warnings.map((warning) => ({ ...warning, ...place(warning) }));
  return {
    declared,
    stack,
    notSecret: merger.notSecret,
    errors: inReadingOrder([...merger.errors, ...problems.errors.map(place)]).map(({ text }) => text),
    warnings: inReadingOrder([...merger.warnings, ...warnings]),
    place,
  };
}
