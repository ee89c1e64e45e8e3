import { messageOf } from '../errors/message.ts';
import { formatProblem, type Path, Problems } from '../errors/problem.ts';
import { statedOrder } from '../model/class-order.ts';
import { type DeclaredNode, NO_VALUES } from '../model/declarations.ts';
import { TESTING } from '../model/placement.ts';
import { isIgnoredByPuppet } from '../validate/values.ts';
import { sameValue } from '../values/compare.ts';
import { isEmpty, objectOf, own } from '../values/json.ts';
import { asHash, Foreign, hashOf, inOwnOrder, isHash, type Params, type Scalar, type Value } from '../values/value.ts';
import { parseYaml, YamlError } from '../values/yaml-parser.ts';
import { readAsEveryPsych, VersionDependent } from '../values/yaml-psych-versions.ts';
import { AS_RUBY, AS_STORED, type Place, type ReadOptions, readYaml } from '../values/yaml-reader.ts';
import { readAsPsych, type ScalarReader } from '../values/yaml-scalars.ts';
import { yamlValue } from '../values/yaml-writer.ts';
import { addedParameters, type Classification, classNames, finalParameters } from './classification.ts';
import { type EncAnswer, encFields, toEncAnswer } from './enc-fields.ts';

// The ENC documents of others: the answers of sources, the output of ENC executables, and per-node files.

export type { EncAnswer };

/** What an ENC gives Puppet for one host. `document` is the text that it printed, where there is one. */
export type EncResult = { kind: 'answer'; answer: EncAnswer; document?: string } | { kind: 'failure'; reason: string };

function answerIn(read: () => Value | undefined, takesAnyMap: boolean): EncAnswer {
  try {
    const document = read() ?? null;
    // Puppet takes any map for an answer, but from a server one without these is more likely the error of a proxy.
    if (encFields(document).size === 0 && !(takesAnyMap && isHash(document)))
      throw new Error('it has no `classes`, `environment` or `parameters`');
    const problems = new Problems();
    const answer = toEncAnswer(document, problems);
    if (problems.errors[0]) throw new Error(formatProblem(problems.errors[0]));
    return answer;
  } catch (error) {
    throw new Error(
      `not an ENC document: ${messageOf(error)}${error instanceof YamlError ? ` (line ${error.line})` : ''}`,
    );
  }
}

function readEncAnswer(text: string, options: ReadOptions, takesAnyMap = false): EncAnswer {
  return answerIn(() => readYaml(text, options)[0], takesAnyMap);
}

function attempted(document: string, read: () => EncAnswer): EncResult {
  try {
    return { kind: 'answer', answer: read(), document };
  } catch (error) {
    return { kind: 'failure', reason: messageOf(error) };
  }
}

/** What Puppet makes of the output of an ENC. */
export function readAsPuppet(text: string): EncAnswer {
  return readEncAnswer(text, AS_RUBY, true);
}

/** The same, with a failure for output that Puppet cannot use. */
export function outcomeOf(document: string): EncResult {
  if (document.trim() === '') return { kind: 'failure', reason: 'it prints nothing, so Puppet finds no such node' };
  if (document.startsWith('\ufeff'))
    return {
      kind: 'failure',
      reason: 'its output starts with a byte-order mark, after which Puppet reads only one key',
    };
  return attempted(document, () => readAsPuppet(document));
}

/** The same for a document that Ruby has loaded as `value`. */
export function outcomeOfValue(value: Value, document: string): EncResult {
  return attempted(document, () => answerIn(() => value, true));
}

/** What the fallback gives Puppet for a document. Its hosts must keep their answers, so no spelling is refused as odd. */
export function readAsPassedOn(text: string): EncAnswer {
  return answerIn(() => readYaml(parseYaml(text), AS_STORED)[0], true);
}

/** The answer with foreign values in it, if those are all that keeps `readAsPuppet` from reading the text. */
export function readAsForeign(text: string): EncAnswer | undefined {
  let hasForeign = false;
  const bare = (scalar: string): Scalar => {
    const value = readAsEveryPsych(scalar);
    hasForeign ||= value instanceof Foreign;
    return value;
  };
  const outcome = attempted(text, () => readEncAnswer(text, { ...AS_RUBY, bare, bareKey: bare }));
  return hasForeign && outcome.kind === 'answer' ? outcome.answer : undefined;
}

/** A document that Puppet reads as this answer. */
export function documentOf({ classes, environment, parameters }: EncAnswer): string {
  const classMap = hashOf(classes.map(([name, params]) => [name, asHash(params, true)]));
  return yamlValue(inOwnOrder({ classes: classMap, environment, parameters: asHash(parameters, true) }), 'ruby');
}

/** What a source that writes by the rules of `reader` means. A date stays as it was written, and equals no stored value. */
export function readAsWritten(text: string, reader: ScalarReader): EncAnswer {
  return readEncAnswer(text, { bare: reader, bareKey: reader });
}

/** A scalar that Puppet will get otherwise than it does today. If `stored` is foreign, it is imported as text. */
export interface ValueChange {
  path: Path;
  stored: Scalar;
  read: Scalar;
}

/** For storing: the values as `reader` gives them, and each that Puppet will get otherwise than it does today. */
export function readForImport(text: string, reader: ScalarReader): EncAnswer & { changes: ValueChange[] } {
  const changes: ValueChange[] = [];
  const scalarAt = (scalar: string, path: Path): Scalar => {
    const stored = reader(scalar);
    const byVersion = readAsEveryPsych(scalar);
    const read = byVersion instanceof VersionDependent ? byVersion : readAsPsych(scalar);
    if (stored instanceof Foreign || !sameValue(stored, read)) changes.push({ path, stored, read });
    return stored instanceof Foreign ? stored.text : stored;
  };
  const answer = readEncAnswer(text, {
    bare: (scalar: string, { path }: Place) => scalarAt(scalar, [...path]),
    bareKey: (scalar: string, { path }: Place) => scalarAt(scalar, [...path, scalar]),
  });
  return { ...answer, changes };
}

/** The answer of a source for a host that it does not know. */
export function isBlank({ classes, environment, parameters }: EncAnswer): boolean {
  return classes.length === 0 && environment === undefined && isEmpty(parameters);
}

export function withoutClassParameters(answer: EncAnswer): EncAnswer {
  return { ...answer, classes: answer.classes.map(([name]) => [name, {}]) };
}

/** The answer as Puppet takes it, which has its own `$environment` and `$trusted`. */
export function withoutIgnoredParameters(answer: EncAnswer): EncAnswer {
  const kept = Object.entries(answer.parameters).filter(([name, value]) => !isIgnoredByPuppet(name, value));
  return { ...answer, parameters: objectOf(kept) };
}

/** Whether `enc_role` is there, and lists the classes in their order. */
export function listsItsClasses(answer: EncAnswer): boolean {
  return sameValue(own(answer.parameters, 'enc_role'), classNames(answer));
}

/** Without `enc_role` and `enc_env` where they are what encapi adds anyway, so that they go on following the node. */
function withoutAdded(answer: EncAnswer, role: string | null): Params {
  const { environment, parameters } = answer;
  const added: Params = addedParameters(role, classNames(answer), environment ?? TESTING);
  const isAdded = (name: string): boolean =>
    Object.hasOwn(added, name) && sameValue(own(parameters, name), added[name]);
  // Without an environment, a node that has an enc_role of its own gets no enc_env. So it keeps both or neither.
  if (environment === undefined && !isAdded('enc_role')) return parameters;
  return objectOf(Object.entries(parameters).filter(([name]) => !isAdded(name)));
}

/**
 * The declaration of a node that gets this answer. Unless one is given, its first class is its role. A verbatim node gains
 * no parameter that the answer lacks.
 */
export function toDeclaration(
  certname: string,
  answer: EncAnswer,
  verbatim: boolean,
  role: string | null = answer.classes[0]?.[0] ?? null,
): DeclaredNode {
  const classes = objectOf(answer.classes.filter(([name, params]) => name !== role || !isEmpty(params)));
  const hasBoth = ['enc_env', 'enc_role'].every((name) => Object.hasOwn(answer.parameters, name));
  return {
    certname,
    role,
    environment: answer.environment ?? (verbatim ? null : TESTING),
    ...NO_VALUES,
    params: verbatim && hasBoth ? withoutAdded(answer, role) : answer.parameters,
    classes,
    class_order: statedOrder(role, Object.keys(classes), classNames(answer)),
    verbatim,
    enc_variables: !verbatim || hasBoth,
  };
}

/** The answer that Puppet gets for a classification. */
export function inFinalForm(classification: Classification): EncAnswer {
  const { classes, environment, imposesEnvironment } = classification;
  return {
    classes,
    environment: imposesEnvironment ? environment : undefined,
    parameters: finalParameters(classification),
  };
}
