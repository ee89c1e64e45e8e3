import { extname } from 'node:path';
import { emptyRoleProblem, fromWritten } from '../core/codec/written.ts';
import type { Path } from '../core/errors/problem.ts';
import { SECTIONS, type Section } from '../core/model/records.ts';
import { EXTENSION, InventoryDocument } from '../core/schemas/inventory.ts';
import { shapeProblems } from '../core/validate/shape.ts';
import { objectOf } from '../core/values/json.ts';
import { valueAt } from '../core/values/paths.ts';
import { Recent } from '../core/values/recent.ts';
import { isHash, namedEntries, plainOf, type Scalar, type Value } from '../core/values/value.ts';
import { refuseAmbiguousText } from '../core/values/yaml-ambiguities.ts';
import { isSimple, type ParsedYaml, parseYaml } from '../core/values/yaml-parser.ts';
import { type ReadOptions, readYaml } from '../core/values/yaml-reader.ts';
import { parseLikeRuby } from '../core/values/yaml-ruby-parser.ts';
import { inYamlFile, lineIndex } from '../io/yaml-file.ts';
import { type BareReader, bareInJson, bareInYaml, bareKeyInValue } from './bare-scalars.ts';
import { type EncLayout, encLayoutOf, fromEnc } from './from-enc.ts';
import type { InventoryFile } from './inventory-file.ts';
import { withDefaults } from './node-defaults.ts';
import { refuseIni, refuseOtherDocument } from './other-files.ts';
import { Unfolding } from './unfolding.ts';

/** Sections, names and fields lie above this depth, and their keys are always text. */
const DEPTH_OF_VALUES = 3;

const AFTER_BYTE_ORDER_MARK =
  'the file starts with a byte-order mark, after which Puppet reads only the first key of a document; ' +
  'save it without the mark';

const GROUP_FOR_ALL = 'groups: {all: {match: {certname: "*"}, params: ...}}';
const WITHOUT_NODES =
  'are for the nodes of their own file, and this file has none; put them into each file of nodes, ' +
  `or give classes and parameters to a group: ${GROUP_FOR_ALL}`;

/** An alias may put what it holds at any depth. */
function isInExtension([section]: Readonly<Path>): boolean {
  return String(section ?? '').startsWith(EXTENSION);
}

/** Defaults that are misshapen are reported once, and not for each node. */
function soundDefaults(defaults: Value | undefined): Value | undefined {
  return defaults && shapeProblems(InventoryDocument, { defaults: plainOf(defaults) }).length === 0
    ? defaults
    : undefined;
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
  if (!record.role) input.errors.push(...emptyRoleProblem(objectOf(namedEntries(written)), at));
  return record;
}

/** Most texts of a large file repeat. Each that is not refused is read once, and held once. */
function reading(read: BareReader, { errors }: InventoryFile): ReadOptions['bare'] {
  const known = new Recent<string, Scalar>();
  return (text, place) => {
    const earlier = known.get(text);
    if (earlier !== undefined) return earlier;
    const { length } = errors;
    const value = read(
      text,
      place.path,
      (message) => void errors.push({ path: [...place.path], line: place.line, message }),
    );
    return errors.length === length ? known.set(text, value) : value;
  };
}

function fromInventory(file: string, yaml: ParsedYaml, unfolding: Unfolding): InventoryFile {
  const input: InventoryFile = { file, document: {}, lineOf: lineIndex(yaml.source), errors: [], warnings: [] };
  const scalar = extname(file).toLowerCase() === '.json' ? bareInJson : bareInYaml;
  const keyInValue = reading(bareKeyInValue, input);
  const documents = readYaml(yaml, {
    bare: reading(scalar, input),
    bareKey: (text, place) =>
      place.path.length < DEPTH_OF_VALUES && !isInExtension(place.path) ? text : keyInValue(text, place),
    onRepeatedKey: ({ path, line }) => input.errors.push({ path: [...path], line, message: 'is listed twice' }),
  }).filter((document) => document !== null);
  const [document] = documents;
  if (document === undefined) throw new Error(`${file}: the file is empty`);
  if (documents.length > 1)
    throw new Error(`${file}: it holds ${documents.length} YAML documents; make them one, or a file each in a folder`);
  refuseOtherDocument(document);
  const sections = new Map(namedEntries(document).filter(([key]) => !key.startsWith(EXTENSION)));
  if (sections.get('defaults') && !sections.has('nodes'))
    input.errors.push({ path: ['defaults'], message: WITHOUT_NODES });
  const defaults = soundDefaults(sections.get('defaults'));
  const nodes = new Map(defaults ? namedEntries(sections.get('nodes')) : []);
  const excess = defaults && unfolding.add(defaults, nodes.size);
  if (excess) {
    const advice = `give what many nodes share to a group, which states it once: ${GROUP_FOR_ALL}`;
    throw new Error(
      `${file}:${input.lineOf(['defaults'])}: defaults: copied to each node, they unfold into more than ${excess}; ${advice}`,
    );
  }
  const sectionOf = (key: string, records: Value): Value => {
    const section = SECTIONS.find((name) => name === key);
    if (!section || !isHash(records)) return plainOf(records);
    return objectOf(namedEntries(records).map(([name, its]) => [name, recordOf(input, section, name, its)]));
  };
  const listed = sections.get('nodes');
  if (isHash(listed)) {
    sections.delete('nodes');
    input.nodes = namedEntries(listed).map(([name, its]) => [
      name,
      recordOf(input, 'nodes', name, withDefaults(defaults, its ?? {})),
    ]);
  }
  return {
    ...input,
    document: objectOf(Array.from(sections, ([key, records]) => [key, sectionOf(key, records)])),
    lineOf: (path) => input.lineOf(placeInFile(defaults, nodes, path)),
  };
}

/** ENC documents have Ruby's syntax. Only they may be spaced as loosely as that allows, which hides a quote left open. */
function parse(file: string, text: string): { yaml: ParsedYaml; layout?: EncLayout } {
  const withLayout = (yaml: ParsedYaml): ReturnType<typeof parse> => ({ yaml, layout: encLayoutOf(file, yaml) });
  let strict: ReturnType<typeof parse>;
  try {
    strict = withLayout(parseYaml(text));
  } catch (error) {
    try {
      const loose = withLayout(parseLikeRuby(text));
      if (loose.layout) return loose;
    } catch {
      // The first error is the nearer to the cause.
    }
    throw error;
  }
  if (strict.layout) return isSimple(strict.yaml) ? strict : withLayout(parseLikeRuby(text));
  refuseAmbiguousText(strict.yaml);
  return strict;
}

/** Reads YAML and JSON alike: `JSON.parse` would drop a repeated node in silence, and knows no lines. */
export function fromYaml(file: string, saved: string, unfolding = new Unfolding()): InventoryFile {
  const text = saved.replace(/^\ufeff/, '');
  return inYamlFile(file, text, () => {
    refuseIni(text);
    const { yaml, layout } = parse(file, text);
    const input = layout ? fromEnc(file, yaml, layout) : fromInventory(file, yaml, unfolding);
    if (layout === 'document' && text !== saved)
      input.errors.push({ path: [], line: 1, message: AFTER_BYTE_ORDER_MARK });
    return input;
  });
}
