import { basename } from 'node:path';
import { toDeclaration, withoutIgnoredParameters } from '../core/classify/enc-answer.ts';
import { ENC_FIELDS, type EncAnswer, encFields, toEncAnswer } from '../core/classify/enc-fields.ts';
import { fromVerbatim } from '../core/codec/written.ts';
import { type Path, type Problem, Problems } from '../core/errors/problem.ts';
import { EXTENSION, InventoryDocument } from '../core/schemas/inventory.ts';
import { quote } from '../core/text/display.ts';
import { classProblem } from '../core/validate/names.ts';
import { didYouMean } from '../core/validate/suggestions.ts';
import { Recent } from '../core/values/recent.ts';
import { isHash, namedEntries, type Params, type Value } from '../core/values/value.ts';
import { outlineOf, type ParsedYaml } from '../core/values/yaml-parser.ts';
import { AS_RUBY, type ReadOptions, readYaml } from '../core/values/yaml-reader.ts';
import { lineIndex } from '../io/yaml-file.ts';
import type { InventoryFile } from './inventory-file.ts';
import { type Standing, sharedDocumentProblem } from './shared-documents.ts';

// Files that hold what an ENC would print: one document that is named after its node, or a map from host to document.
// They are read exactly as Puppet reads them, and give verbatim nodes.

export type EncLayout = 'document' | 'host map';

/** A map of hosts may have hosts or anchors of these names, so they alone do not make a file an inventory. */
const AMBIGUOUS_FIELDS = ['groups', 'defaults'];
const INVENTORY_FIELDS = Object.keys(InventoryDocument.properties).filter((field) => !AMBIGUOUS_FIELDS.includes(field));
const FIELDS_IN_DOCUMENT = new Map([
  ['params', 'parameters'],
  ['role', 'classes'],
]);

const NODE_OPTIONS = ['enc_variables', 'send_class_params', 'verbatim', 'take_from'];

function certnameOf(file: string): string {
  return basename(file).replace(/\.(?:ya?ml|json|txt)$/i, '');
}

function hasEncField(keys: string[] = []): boolean {
  return keys.some((key) => ENC_FIELDS.includes(key.replace(/^:/, '')));
}

/** How the file holds ENC documents. Nothing if it is an inventory. */
export function encLayoutOf(file: string, yaml: ParsedYaml): EncLayout | undefined {
  const outline = outlineOf(yaml, 'nodes');
  if (!outline || outline.get('nodes')) return undefined;
  const keys = [...outline.keys()];
  if (hasEncField(keys)) return 'document';
  if (keys.some((key) => INVENTORY_FIELDS.includes(key))) return undefined;
  const isAmbiguous = (key: string): boolean =>
    AMBIGUOUS_FIELDS.includes(key) || (key.startsWith(EXTENSION) && !key.includes('.'));
  if (keys.some((key) => AMBIGUOUS_FIELDS.includes(key)) && keys.every(isAmbiguous)) return undefined;
  if ([...outline.values()].some(hasEncField)) return 'host map';
  // A document that gives nothing can be told only by a file name that looks like a host's.
  return keys.every((key) => /^:?name$/.test(key)) && certnameOf(file).includes('.') ? 'document' : undefined;
}

/** Puppet passes over any other field, and so does encapi, unless the field was clearly meant to reach Puppet. */
function checkOtherFields(certname: string, document: Value, problems: Problems): void {
  for (const [field, value] of namedEntries(document).filter(([name]) => !ENC_FIELDS.includes(name))) {
    const given = encFields(document);
    const instead = FIELDS_IN_DOCUMENT.get(field);
    const hint = didYouMean(field, ENC_FIELDS);
    if (instead && !given.has(instead) && !(field === 'role' && given.has('parameters'))) {
      const advice = `for an ENC document, write ${instead}; for an inventory, put the node under nodes`;
      problems.error([field], `is a field of an inventory, which Puppet would ignore here; ${advice}`);
    } else if (NODE_OPTIONS.includes(field)) {
      const advice =
        field === 'enc_variables' ? 'put it into a file of its own in this folder' : 'put the node under nodes';
      problems.error([field], `is a field of an inventory; ${advice}`);
    } else if (/^\w+(?:::\w+)+$/.test(field)) {
      const advice =
        'to send it, write it as a parameter of its class under classes; to leave it to Hiera, remove it here';
      problems.error([field], `is a key of Hiera, which Puppet ignores in an ENC document; ${advice}`);
    } else if (hint) {
      problems.error([field], `Puppet ignores this field, so remove it or correct it${hint}`);
    } else if (field === 'name' && String(value).toLowerCase() !== certname.toLowerCase()) {
      problems.warn('spelling', [field], `is another name than that of the node, ${quote(certname)}`);
    }
  }
}

/** What a document gives, whichever host has it. */
interface Reading {
  answer: EncAnswer;
  node: Params;
  errors: Problem[];
}

function readingOf(document: Value): Reading {
  const problems = new Problems();
  const answer = toEncAnswer(document, problems);
  const node = toDeclaration('', withoutIgnoredParameters(answer), true);
  // From here on, an empty role would stand for none.
  if (node.role === '') problems.error(['classes'], classProblem(node.role));
  return { answer, node: fromVerbatim(node), errors: problems.errors };
}

/** The node, unless the document cannot be one. */
function nodeOf(
  certname: string,
  document: Value,
  reading: Reading,
  standing: Standing,
  problems: Problems,
): Params | undefined {
  if (!isHash(document)) problems.error([], `must be a map with any of ${ENC_FIELDS.join(', ')}`);
  checkOtherFields(certname, document, problems);
  for (const { path, message } of reading.errors) problems.error(path, message);
  problems.error([], sharedDocumentProblem(certname, reading.answer, standing));
  return problems.errors.length > 0 ? undefined : reading.node;
}

/** The hosts of a map are names, which Puppet never reads, so they stay as typed. */
function optionsFor(layout: EncLayout): ReadOptions {
  if (layout === 'document') return AS_RUBY;
  return { ...AS_RUBY, bareKey: (text, place) => (place.path.length === 0 ? text : AS_RUBY.bare(text, place)) };
}

/** The first document as Ruby reads it. */
function readDocument(yaml: ParsedYaml, layout: EncLayout, { errors }: InventoryFile): Value {
  const [document = null] = readYaml(yaml, {
    ...optionsFor(layout),
    sharesEqualEntries: layout === 'host map',
    onRepeatedKey: ({ path, line }) => {
      if (layout === 'host map' && path.length === 1)
        errors.push({ path: [...path], line, message: 'is listed twice' });
    },
  });
  return document;
}

export function fromEnc(file: string, yaml: ParsedYaml, layout: EncLayout): InventoryFile {
  const lineInFile = lineIndex(yaml.source, optionsFor(layout));
  const placeOf = (certname: string | number, path: Path): Path => (layout === 'host map' ? [certname, ...path] : path);
  const lineOf = ([, certname = '', field = '', ...rest]: Path): number =>
    lineInFile(placeOf(certname, [FIELDS_IN_DOCUMENT.get(String(field)) ?? field, ...rest])) ?? 1;
  const input: InventoryFile = { file, document: {}, lineOf, errors: [], warnings: [], holdsEncDocuments: true };
  const content = readDocument(yaml, layout, input);
  const documents: [string, Value][] = layout === 'host map' ? namedEntries(content) : [[certnameOf(file), content]];
  const anchors = new Set(layout === 'host map' ? yaml.source.match(/^\w+(?=: +&)/gm) : []);
  const readings = new Recent<Value, Reading>();
  const nodes = documents.flatMap(([certname, document], index): [string, Params][] => {
    const located = (path: Path): { path: Path; line: number } => ({
      path: placeOf(certname, path),
      line: lineInFile(placeOf(certname, path)) ?? 1,
    });
    const problems = new Problems();
    const reading = readings.get(document) ?? readings.set(document, readingOf(document));
    const node = nodeOf(certname, document, reading, { index, isAnchor: anchors.has(certname) }, problems);
    for (const error of problems.errors) input.errors.push({ ...error, ...located(error.path) });
    for (const warning of problems.warnings) input.warnings.push({ ...warning, ...located(warning.path) });
    return node ? [[certname, node]] : [];
  });
  return { ...input, nodes };
}
