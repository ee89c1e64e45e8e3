import { messageOf } from '../errors/message.ts';
import type { Path } from '../errors/problem.ts';
import { TESTING } from '../model/placement.ts';
import type { DesiredNode } from '../schemas/stacks.ts';
import { sameValue } from '../values/compare.ts';
import { isEmpty, isJsonObject, type Json, type JsonObject } from '../values/json.ts';
import { type ReadOptions, readYaml } from '../values/yaml-reader.ts';
import { type Reading, readAsPsych } from '../values/yaml-scalars.ts';
import { VERBATIM } from '../values/yaml-writer.ts';
import type { Classification } from './classification.ts';
import { finalParameters, imposedEnvironment } from './classification.ts';

// Reads the ENC documents of others: the answers of sources, and the output of ENC executables.

export interface EncAnswer {
  classes: Classification['classes'];
  environment: string | undefined;
  parameters: JsonObject;
}

/** Reads a plain scalar as the program that wrote the document, or the one that reads it, means it. */
type ScalarReader = (text: string) => Reading;

function classesOf(classes: Json | undefined): EncAnswer['classes'] {
  if (classes === undefined || classes === null) return [];
  if (Array.isArray(classes) && classes.every((name) => typeof name === 'string')) {
    return [...new Set(classes)].map((name) => [name, {}]);
  }
  if (isJsonObject(classes) && Object.values(classes).every((params) => params === null || isJsonObject(params))) {
    return Object.entries(classes).map(([name, params]) => [name, isJsonObject(params) ? params : {}]);
  }
  throw new Error('`classes` is neither a list of names nor a map of names to parameters');
}

export function toEncAnswer(document: Json | undefined): EncAnswer {
  if (!isJsonObject(document) || !('classes' in document || 'parameters' in document)) {
    throw new Error('it has neither `classes` nor `parameters`');
  }
  const [environment, parameters] = [document.environment ?? '', document.parameters ?? {}];
  if (typeof environment !== 'string') throw new Error('`environment` is not text');
  if (!isJsonObject(parameters)) throw new Error('`parameters` is not a map');
  return { classes: classesOf(document.classes), environment: environment || undefined, parameters };
}

function readEncAnswer(text: string, options: ReadOptions): EncAnswer {
  try {
    return toEncAnswer(readYaml(text, options)[0]);
  } catch (error) {
    throw new Error(`not an ENC document: ${messageOf(error)}`);
  }
}

/** The one key of a stand-in for a value that JSON cannot hold. It never equals a stored value. */
export const FOREIGN = '\0foreign';

/** For comparing: `1.0` and `1` stay different, as they are to Puppet. */
export function readForComparison(text: string, reader: ScalarReader): EncAnswer {
  return readEncAnswer(text, {
    dialect: (scalar) => {
      const { value, foreign } = reader(scalar);
      return foreign ? { [FOREIGN]: foreign } : value;
    },
  });
}

/** For passing an answer on: a value that encapi could not store reaches Puppet as it was written. */
export function readForRelay(text: string, reader: ScalarReader): EncAnswer {
  return readEncAnswer(text, {
    dialect: (scalar) => {
      const { value, foreign } = reader(scalar);
      return foreign ? { [VERBATIM]: scalar } : value;
    },
  });
}

export type ValueChange =
  | { kind: 'inexact'; path: Path; stored: string; kept: Json }
  | { kind: 'misread'; path: Path; stored: Json; read: Reading };

/** For storing: the values as `reader` gives them, and each that Puppet will get otherwise than it does today. */
export function readForImport(text: string, reader: ScalarReader): EncAnswer & { changes: ValueChange[] } {
  const changes: ValueChange[] = [];
  const answer = readEncAnswer(text, {
    dialect: (scalar, path) => {
      const [stored, read] = [reader(scalar), readAsPsych(scalar)];
      if (stored.foreign)
        changes.push({ kind: 'inexact', path: [...path], stored: stored.foreign, kept: stored.value });
      else if (read.foreign || !sameValue(read.value, stored.value)) {
        changes.push({ kind: 'misread', path: [...path], stored: stored.value, read });
      }
      return stored.value;
    },
    onPlainKey: (key, path) => {
      if (reader(key).value === key) return;
      changes.push({ kind: 'inexact', path: [...path], stored: `the key ${key}, which is not a string`, kept: key });
    },
  });
  return { ...answer, changes };
}

/** The answer of a source for a host that it does not know. */
export function isBlank({ classes, environment, parameters }: EncAnswer): boolean {
  return classes.length === 0 && environment === undefined && isEmpty(parameters);
}

/** No environment and `testing` both leave the choice to the agent. */
export function toClassification({ classes, environment, parameters }: EncAnswer): Classification {
  return { classes, environment: environment ?? TESTING, parameters };
}

/** The declaration of a node that gets this answer. Its first class is its role. */
export function toDeclaration(certname: string, answer: EncAnswer): DesiredNode | undefined {
  const { classes, environment, parameters } = toClassification(answer);
  const [role] = classes[0] ?? [];
  if (role === undefined) return undefined;
  const further = classes.filter(([name, params]) => name !== role || !isEmpty(params));
  return { certname, role, environment, params: parameters, classes: Object.fromEntries(further) };
}

/** The answer that Puppet gets for a classification. */
export function inFinalForm(classification: Classification): EncAnswer {
  return {
    ...classification,
    environment: imposedEnvironment(classification.environment),
    parameters: finalParameters(classification),
  };
}
