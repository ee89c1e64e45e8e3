import { extname } from 'node:path';
import { emptyRoleProblem, fromWritten } from '../core/codec/written.ts';
import type { Path } from '../core/errors/problem.ts';
import { unlessSecret } from '../core/errors/secret-names.ts';
import type { WarningKind } from '../core/errors/warnings.ts';
import { SECTIONS, type Section } from '../core/model/records.ts';
import { EXTENSION, InventoryDocument } from '../core/schemas/inventory.ts';
import { quote } from '../core/text/display.ts';
import { shapeProblems } from '../core/validate/shape.ts';
import { isHash, isInteger, namedEntries, plainOf, type Scalar, type Value } from '../core/values/value.ts';
import { type ParsedYaml, parseYaml } from '../core/values/yaml-parser.ts';
import { type Place, readYaml } from '../core/values/yaml-reader.ts';
import { looksTyped, readAsJson, readAsTyped, readKeyAsTyped } from '../core/values/yaml-scalars.ts';
import { inYamlFile, lineIndex } from '../io/yaml-file.ts';
import { encLayoutOf, fromEnc } from './from-enc.ts';
import type { InventoryFile } from './inventory-file.ts';
import { withDefaults } from './node-defaults.ts';

/** Sections, names and fields lie above this depth, and their keys are always text. */
const DEPTH_OF_VALUES = 3;

const AFTER_BYTE_ORDER_MARK =
  'the file starts with a byte-order mark. If your ENC prints it as it is, Puppet may read only its first key today, ' +
  'and will now get all of it; save it without the mark, and check a run before you switch';

/** An alias may put what it holds at any depth. */
function isInExtension([section]: Readonly<Path>): boolean {
  return String(section ?? '').startsWith(EXTENSION);
}

function warn(input: InventoryFile, kind: WarningKind, { path, line }: Place, message: string): void {
  input.warnings.push({ kind, path: [...path], line, message });
}

function jsonScalar(input: InventoryFile, text: string, place: Place): Scalar {
  const value = readAsJson(text);
  if (value === undefined) {
    input.errors.push({
      path: [...place.path],
      line: place.line,
      message: `${unlessSecret(place.path, quote(text))} is not JSON; put text in quotes`,
    });
    return text;
  }
  if (isInteger(value) && /[.eE]/.test(text)) {
    const [written, read] = [text, String(value)].map((each) => unlessSecret(place.path, each));
    const message = `${written} reaches Puppet as the Integer ${read}; for a Float, use YAML and !!float`;
    warn(input, 'changed_value', place, message);
  }
  return value;
}

function yamlScalar(input: InventoryFile, text: string, place: Place): Scalar {
  const value = readAsTyped(text);
  if (value !== text || !looksTyped(text)) return value;
  const looksFalse = /^(?:no|off)$/i.test(text);
  const number = /\./.test(text)
    ? `for a Float, write !!float ${unlessSecret(place.path, text)}`
    : 'for a number, write it in plain decimal';
  const advice = /^[a-z]/i.test(text) ? 'for a boolean, write true or false' : number;
  const message = `kept as the text ${looksFalse ? quote(text) : unlessSecret(place.path, quote(text))}${looksFalse ? ', which is true in Puppet' : ''}. Quote it to say so; ${advice}`;
  warn(input, looksFalse ? 'false_as_text' : 'changed_value', place, message);
  return value;
}

/** Defaults that are misshapen are reported once, and not for each node. */
function soundDefaults(defaults: Value | undefined): Value | undefined {
  return defaults && shapeProblems(InventoryDocument, { defaults: plainOf(defaults) }).length === 0
    ? defaults
    : undefined;
}

function valueAt(root: Value | undefined, path: Path): Value | undefined {
  return path.reduce((parent, step) => namedEntries(parent).find(([key]) => key === String(step))?.[1], root);
}

/** A field that a node has from `defaults` stands there. */
function placeInFile(defaults: Value | undefined, nodes: Map<string, Value>, path: Path): Path {
  const [section, name = '', ...field] = path;
  const key = field.slice(0, 2);
  const isDefault =
    section === 'nodes' &&
    key.length > 0 &&
    valueAt(defaults, key) !== undefined &&
    valueAt(nodes.get(String(name)), key) === undefined;
  return isDefault ? ['defaults', ...field] : path;
}

function recordOf(input: InventoryFile, section: Section, name: string, written: Value): Value {
  if (!isHash(written)) return plainOf(written);
  const at = [section, name];
  const record = fromWritten(written, section, name);
  if (section !== 'nodes') return record;
  if (record.role === undefined) {
    const message =
      'has no role, so it gets no class but those that it lists or site.pp gives; to mean that, write role: null';
    if (record.verbatim !== true) input.warnings.push({ kind: 'no_role', path: at, message });
  }
  if (!record.role) input.errors.push(...emptyRoleProblem(Object.fromEntries(namedEntries(written)), at));
  return record;
}

function fromInventory(file: string, yaml: ParsedYaml): InventoryFile {
  const input: InventoryFile = { file, document: null, lineOf: lineIndex(yaml.source), errors: [], warnings: [] };
  const scalar = extname(file).toLowerCase() === '.json' ? jsonScalar : yamlScalar;
  const documents = readYaml(yaml, {
    bare: (text, place) => scalar(input, text, place),
    bareKey: (text, { path }) => (path.length < DEPTH_OF_VALUES && !isInExtension(path) ? text : readKeyAsTyped(text)),
    onRepeatedKey: ({ path, line }) => input.errors.push({ path: [...path], line, message: 'is listed twice' }),
  }).filter((document) => document !== null);
  const [document] = documents;
  if (document === undefined) throw new Error(`${file}: the file is empty`);
  if (documents.length > 1)
    throw new Error(`${file}: it holds ${documents.length} YAML documents; make them one, or a file each in a folder`);
  if (!isHash(document)) return { ...input, document: plainOf(document) };
  const sections = new Map(namedEntries(document).filter(([key]) => !key.startsWith(EXTENSION)));
  const defaults = soundDefaults(sections.get('defaults'));
  const nodes = new Map(defaults ? namedEntries(sections.get('nodes')) : []);
  const sectionOf = (key: string, records: Value): Value => {
    const section = SECTIONS.find((name) => name === key);
    if (!section || !isHash(records)) return plainOf(records);
    const record = (name: string, its: Value): Value =>
      recordOf(input, section, name, section === 'nodes' ? withDefaults(defaults, its ?? {}) : its);
    return Object.fromEntries(namedEntries(records).map(([name, its]) => [name, record(name, its)]));
  };
  return {
    ...input,
    document: Object.fromEntries(Array.from(sections, ([key, records]) => [key, sectionOf(key, records)])),
    lineOf: (path) => input.lineOf(placeInFile(defaults, nodes, path)),
  };
}

/** Only ENC documents may be spaced as loosely as Ruby allows. In an inventory, that is more likely a quote left open. */
function parse(file: string, text: string): ParsedYaml {
  try {
    return parseYaml(text);
  } catch (error) {
    try {
      const yaml = parseYaml(text, { likeRuby: true });
      if (encLayoutOf(file, yaml)) return yaml;
    } catch {
      // The first error is the nearer to the cause.
    }
    throw error;
  }
}

/** Reads YAML and JSON alike: `JSON.parse` would drop a repeated node in silence, and knows no lines. */
export function fromYaml(file: string, saved: string): InventoryFile {
  const text = saved.replace(/^\ufeff/, '');
  return inYamlFile(file, text, () => {
    const yaml = parse(file, text);
    const layout = encLayoutOf(file, yaml);
    const input = layout ? fromEnc(file, yaml, layout) : fromInventory(file, yaml);
    if (layout === 'document' && text !== saved)
      warn(input, 'changed_value', { path: [], line: 1 }, AFTER_BYTE_ORDER_MARK);
    return input;
  });
}
