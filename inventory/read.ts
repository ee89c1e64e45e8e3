import { messageOf } from '../core/errors/message.ts';
import { formatProblem, type Problem } from '../core/errors/problem.ts';
import { defines } from '../core/plan/reconcile.ts';
import { InventoryDocument } from '../core/schemas/inventory.ts';
import type { DesiredNode, DesiredRole, DesiredSet } from '../core/schemas/stacks.ts';
import { printable, quote } from '../core/text/display.ts';
import { checkDesiredSet } from '../core/validate/desired-set.ts';
import { stackProblem } from '../core/validate/names.ts';
import { shapeProblems } from '../core/validate/shape.ts';
import { sameValue } from '../core/values/compare.ts';
import { isJsonObject, type Json, type JsonObject } from '../core/values/json.ts';
import { ENDINGS, filesAt, isInventoryFile, readInventoryFile } from './formats.ts';
import type { FileProblem, InventoryFile } from './inventory-file.ts';

export interface Inventory {
  desired: DesiredSet;
  /** The stack that the inventory names itself. */
  stack: string | undefined;
  /** Each is `file:line: what`. `desired` can be used only when there are no errors. */
  errors: string[];
  warnings: string[];
  /** Puts the file and line before a problem in `desired`. */
  describe: (problem: Problem) => string;
}

type Section = keyof DesiredSet;
type Position = { source: InventoryFile; key: string | number };
type Located = { file: string; line: number; text: string };

function locate(source: InventoryFile, remark: FileProblem): Located {
  const line = remark.line ?? source.lineOf(remark.path) ?? 1;
  return { file: source.file, line, text: printable(`${source.file}:${line}: ${formatProblem(remark)}`) };
}

function inReadingOrder(remarks: Located[]): string[] {
  return remarks.sort((a, b) => a.file.localeCompare(b.file, 'en') || a.line - b.line).map(({ text }) => text);
}

/** A section as [key in the file, name, body], whether it is a list of names or a map. */
function entriesOf(section: Json | undefined): [string | number, string, Json][] {
  if (Array.isArray(section))
    return section.flatMap((name, index) => (typeof name === 'string' ? [[index, name, null]] : []));
  return isJsonObject(section) ? Object.entries(section).map(([name, body]) => [name, name, body]) : [];
}

/** Joins files into one desired set, and remembers where each record came from. */
class InventoryMerger {
  readonly errors: Located[] = [];
  readonly warnings: Located[] = [];
  stack: string | undefined;
  hasNodes = false;
  private readonly nodes: DesiredNode[] = [];
  private readonly definitions: Partial<Record<'roles' | 'environments', Map<string, DesiredRole>>> = {};
  private readonly origins: Record<Section, Map<string, Position>> = {
    nodes: new Map(),
    roles: new Map(),
    environments: new Map(),
  };

  add(source: InventoryFile): void {
    const misshapen = shapeProblems(InventoryDocument, source.document);
    for (const remark of [...source.errors, ...misshapen]) this.errors.push(locate(source, remark));
    for (const remark of source.warnings) this.warnings.push(locate(source, remark));
    if (!isJsonObject(source.document)) return;
    const { stack, nodes, ...sections } = source.document;
    // A record with a field of the wrong type cannot be checked any further. The others still are.
    const spoiled = new Set(
      misshapen
        .filter(({ message }) => !message.startsWith('unknown field'))
        .map(({ path }) => path.slice(0, 2).join('\0')),
    );
    if (typeof stack === 'string') this.addStack(source, stack);
    for (const section of ['environments', 'roles'] as const) {
      if (sections[section]) this.definitions[section] ??= new Map();
      for (const [key, name, body] of entriesOf(sections[section])) {
        this.addDefinition(
          section,
          { source, key },
          { ...(spoiled.has(`${section}\0${key}`) ? {} : (body as JsonObject)), name },
        );
      }
    }
    if (!isJsonObject(nodes)) return;
    this.hasNodes = true;
    for (const [key, body] of Object.entries(nodes)) {
      if (spoiled.size === 0 || !spoiled.has(`nodes\0${key}`))
        this.addNode(source, key, body as Omit<DesiredNode, 'certname'>);
    }
  }

  get desired(): DesiredSet {
    const { environments, roles } = this.definitions;
    return {
      environments: environments && [...environments.values()],
      roles: roles && [...roles.values()],
      nodes: this.nodes,
    };
  }

  readonly place = ({ path, message }: Problem): Located => {
    const [section, name, ...rest] = path;
    const origin = this.origins[section as Section]?.get(String(name));
    if (!origin) return { file: '', line: 0, text: formatProblem({ path, message }) };
    return locate(origin.source, { path, message, line: origin.source.lineOf([section ?? '', origin.key, ...rest]) });
  };

  private addStack(source: InventoryFile, stack: string): void {
    const disagrees = this.stack !== undefined && this.stack !== stack;
    const message = disagrees ? `another file names the stack ${quote(this.stack ?? '')}` : stackProblem(stack);
    if (message) this.errors.push(locate(source, { path: ['stack'], message }));
    this.stack ??= stack;
  }

  private addDefinition(section: 'roles' | 'environments', origin: Position, definition: DesiredRole): void {
    const earlier = this.definitions[section]?.get(definition.name);
    if (earlier && defines(earlier)) {
      if (defines(definition) && !sameValue(earlier as JsonObject, definition as JsonObject)) {
        this.repeated(section, definition.name, origin, 'is defined differently');
      }
      return;
    }
    this.definitions[section]?.set(definition.name, definition);
    this.origins[section].set(definition.name, origin);
  }

  private addNode(source: InventoryFile, key: string, body: Omit<DesiredNode, 'certname'>): void {
    const certname = key.toLowerCase();
    if (this.origins.nodes.has(certname)) {
      this.repeated('nodes', certname, { source, key }, 'is listed twice, first');
      return;
    }
    if (certname !== key) {
      this.warnings.push(
        locate(source, { path: ['nodes', key], message: `read as ${certname}, because Puppet refuses upper case` }),
      );
    }
    this.origins.nodes.set(certname, { source, key });
    this.nodes.push({ ...body, certname });
  }

  private repeated(section: Section, name: string, { source, key }: Position, what: string): void {
    const { file, line } = this.place({ path: [section, name], message: '' });
    this.errors.push(locate(source, { path: [section, key], message: `${what} at ${file}:${line}` }));
  }
}

/** Reads a file or a folder of files, and finds everything that is wrong with it in one go. */
export function readInventory(path: string): Inventory {
  const assembly = new InventoryMerger();
  for (const file of filesAt(path)) {
    try {
      if (file === path || isInventoryFile(file)) assembly.add(readInventoryFile(file));
      else assembly.warnings.push({ file, line: 0, text: `${file}: not read; inventory files end in ${ENDINGS}` });
    } catch (error) {
      assembly.errors.push({ file, line: 0, text: printable(messageOf(error)) });
    }
  }
  if (!assembly.hasNodes && assembly.errors.length === 0) {
    assembly.errors.push({ file: path, line: 0, text: `${path}: it declares no nodes; to mean that, write nodes: {}` });
  }
  const { desired, stack, place } = assembly;
  const problems = checkDesiredSet(desired);
  return {
    desired,
    stack,
    errors: inReadingOrder([...assembly.errors, ...problems.errors.map(place)]),
    warnings: inReadingOrder([...assembly.warnings, ...problems.warnings.map(place)]),
    describe: (problem) => place(problem).text,
  };
}
