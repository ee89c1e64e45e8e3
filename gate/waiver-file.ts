import { existsSync, writeFileSync } from 'node:fs';
import { formatProblem, type Problem } from '../core/errors/problem.ts';
import { pinOf } from '../core/gate/difference.ts';
import { AS_PINS, PINS, waiverProblems } from '../core/gate/waivers.ts';
import { type Waiver, WaiverList } from '../core/schemas/gate.ts';
import { shapeProblems } from '../core/validate/shape.ts';
import { isJsonObject, type Json } from '../core/values/json.ts';
import { namedEntries, type Value } from '../core/values/value.ts';
import { readYaml } from '../core/values/yaml-reader.ts';
import { yamlValue } from '../core/values/yaml-writer.ts';
import { readTextFile } from '../io/text-file.ts';
import { inYamlFile, lineIndex, readYamlFile } from '../io/yaml-file.ts';

function isPin(field: string): boolean {
  return PINS.some((name) => name === field);
}

/** Every field is text but the pins, which have types. They are read from the file a second time. */
function withPins(list: Json, path: string, text: string): Json {
  if (!Array.isArray(list) || !list.some((item) => isJsonObject(item) && Object.keys(item).some(isPin))) return list;
  const document = inYamlFile(path, text, () => readYaml(text, AS_PINS)).find((each) => each !== null);
  const typed = (Array.isArray(document) ? document : new Map(namedEntries(document)).get('waivers')) as Value[];
  return list.map((item, index) => {
    const pins = namedEntries(typed[index]).filter(([field]) => isPin(field));
    return isJsonObject(item)
      ? { ...item, ...Object.fromEntries(pins.map(([field, its]) => [field, pinOf(its)])) }
      : item;
  });
}

/** An empty field is an error, because ignoring it would make the waiver wider than it looks. */
function emptyFields(waivers: Waiver[]): Problem[] {
  return waivers.flatMap((waiver, index) =>
    (['class', 'class_parameter', 'cause'] as const)
      .filter((field) => field in waiver && !waiver[field])
      .map((field) => ({ path: [index, field], message: 'is empty; fill it in, or remove it' })),
  );
}

function parseWaivers(path: string, text: string): Waiver[] {
  const [document = [], second] = readYamlFile(path, text);
  if (second) throw new Error(`${path}: it holds several YAML documents; make them one list`);
  const keyed = isJsonObject(document) && 'waivers' in document;
  const list = withPins(keyed ? (document.waivers ?? []) : document, path, text);
  const misshapen = shapeProblems(WaiverList, list);
  const problems =
    misshapen.length > 0 ? misshapen : [...waiverProblems(list as Waiver[]), ...emptyFields(list as Waiver[])];
  if (problems.length === 0) return list as Waiver[];
  const lineOf = lineIndex(text);
  const lines = problems.map(
    (problem) => `${path}:${lineOf([...(keyed ? ['waivers'] : []), ...problem.path]) ?? 1}: ${formatProblem(problem)}`,
  );
  throw new Error(['the waivers cannot be used', ...lines].join('\n'));
}

/** Reads a YAML or JSON list of waivers, which stands by itself or under the key `waivers`. */
export function readWaivers(path: string): Waiver[] {
  return parseWaivers(path, readTextFile(path));
}

function waiverLines(waiver: Waiver): string[] {
  return Object.entries(waiver)
    .filter((entry): entry is [string, string] => typeof entry[1] === 'string')
    .map(([field, text], index) => `${index === 0 ? '-' : ' '} ${field}: ${isPin(field) ? text : yamlValue(text)}`);
}

function identity({ reason: _, ...fields }: Waiver): string {
  return JSON.stringify(Object.entries(fields).sort());
}

/** Adds those waivers that the file lacks to its end, so that its comments stay. Returns how many it added. */
export function addWaivers(path: string, waivers: Waiver[]): number {
  const saved = existsSync(path) ? readTextFile(path) : '';
  const present = parseWaivers(path, saved);
  const known = new Set(present.map(identity));
  const added = waivers.filter((waiver) => known.size < known.add(identity(waiver)).size);
  const indent = saved.match(/^ *(?=- )/m)?.[0] ?? '';
  const newline = saved.includes('\r\n') ? '\r\n' : '\n';
  const lines = added.flatMap(waiverLines).map((line) => indent + line + newline);
  const start = added.length > 0 ? saved.replace(/^\[\]\s*$/m, '').replace(/(?<=[^\n])$/, newline) : saved;
  const text = start + lines.join('');
  try {
    if (parseWaivers(path, text).length !== present.length + added.length) throw new Error('some were lost');
  } catch {
    throw new Error(`${path}: waivers can be added only to a YAML list with a dash before each; name a new file`);
  }
  writeFileSync(path, text);
  return added.length;
}
