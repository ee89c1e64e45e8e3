import { basename, extname } from 'node:path';
import { toDeclaration, toEncAnswer } from '../core/classify/enc-answer.ts';
import { messageOf } from '../core/errors/message.ts';
import type { Path } from '../core/errors/problem.ts';
import { quote } from '../core/text/display.ts';
import { didYouMean } from '../core/validate/suggestions.ts';
import { isJsonObject, type Json, type JsonObject } from '../core/values/json.ts';
import { isExactNumber } from '../core/values/numbers.ts';
import { lineFinder } from '../core/values/yaml-reader.ts';
import { looksTyped, readAsTyped } from '../core/values/yaml-scalars.ts';
import { lineIndex, readYamlFile } from '../io/yaml-file.ts';
import type { FileProblem, InventoryFile } from './inventory-file.ts';

const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?$/;
const ENC_KEYS = ['classes', 'environment', 'parameters'];

/** In JSON a number is a number however it is spelled. Validation refuses the Infinity by its path. */
function jsonScalar(text: string): Json | undefined {
  if (!JSON_NUMBER.test(text)) return undefined;
  return isExactNumber(text) ? Number(text) : Number.POSITIVE_INFINITY;
}

/** A per-node file such as `web1.example.net.yaml`, which holds what an ENC would print. */
function asNodeFile(input: InventoryFile, encDocument: JsonObject): InventoryFile {
  const certname = basename(input.file, extname(input.file));
  const errors = Object.keys(encDocument)
    .filter((key) => !ENC_KEYS.includes(key))
    .map(
      (key): FileProblem => ({
        path: [key],
        line: input.lineOf([key]),
        message: `unknown field${didYouMean(key, ENC_KEYS)}`,
      }),
    );
  const lineOf = ([, , field = '', ...rest]: Path): number | undefined =>
    input.lineOf([{ params: 'parameters', role: 'classes' }[field] ?? field, ...rest]) ?? 1;
  try {
    const answer = toEncAnswer(encDocument);
    const { enc_role: _, enc_env: _env, ...parameters } = answer.parameters;
    const declaration = toDeclaration(certname, { ...answer, parameters });
    if (!declaration) throw new Error('it has no class, and the first class is the role');
    const { certname: _name, ...node } = declaration;
    return {
      ...input,
      document: { nodes: { [certname]: node as JsonObject } },
      lineOf,
      errors: [...input.errors, ...errors],
    };
  } catch (error) {
    return {
      ...input,
      document: { nodes: {} },
      errors: [...input.errors, ...errors, { path: [], line: 1, message: messageOf(error) }],
    };
  }
}

/** Reads YAML and JSON alike: `JSON.parse` would drop a repeated node in silence, and knows no lines. */
export function fromYaml(file: string, text: string): InventoryFile {
  const isJson = extname(file).toLowerCase() === '.json';
  const lineAt = lineFinder(text);
  const errors: FileProblem[] = [];
  const warnings: FileProblem[] = [];
  const documents = readYamlFile(file, text, {
    dialect: (scalar, path, offset) => {
      const value = (isJson ? jsonScalar(scalar) : undefined) ?? readAsTyped(scalar);
      if (isJson && typeof value === 'string') {
        errors.push({
          path: [...path],
          line: lineAt(offset),
          message: `${quote(scalar)} is not JSON; put text in quotes`,
        });
      } else if (value === scalar && looksTyped(scalar)) {
        const advice = /^[a-z]/i.test(scalar)
          ? 'for a boolean, write true or false'
          : 'for a number, write it in plain decimal';
        warnings.push({
          path: [...path],
          line: lineAt(offset),
          message: `kept as the text ${quote(scalar)}. Quote it to say so; ${advice}`,
        });
      }
      return value;
    },
    onRepeatedKey: (path, offset) => errors.push({ path: [...path], line: lineAt(offset), message: 'is listed twice' }),
  });
  const [document] = documents;
  if (document === undefined) throw new Error(`${file}: the file is empty`);
  if (documents.length > 1)
    throw new Error(`${file}: it holds ${documents.length} YAML documents; make them one, or a file each in a folder`);
  const input = { file, document, lineOf: lineIndex(text), errors, warnings };
  const isNodeFile = isJsonObject(document) && !('nodes' in document) && ENC_KEYS.some((key) => key in document);
  return isNodeFile ? asNodeFile(input, document) : input;
}
