import { classNames, hasClassParameters } from '../core/classify/classification.ts';
import type { EncAnswer, ValueChange } from '../core/classify/enc-answer.ts';
import { readForImport, toDeclaration, withoutClassParameters } from '../core/classify/enc-answer.ts';
import { formatPath, type Path } from '../core/errors/problem.ts';
import { isAtSecret } from '../core/errors/secret-names.ts';
import type { DeclaredNode } from '../core/model/declarations.ts';
import { TESTING } from '../core/model/placement.ts';
import type { Json } from '../core/values/json.ts';
import { Foreign, type Params, plainOf, RubySymbol, type Scalar } from '../core/values/value.ts';
import { VersionDependent } from '../core/values/yaml-psych-versions.ts';
import { readAsPsych, readAsPyYaml } from '../core/values/yaml-scalars.ts';
import { yamlValue } from '../core/values/yaml-writer.ts';
import type { Note } from '../inventory/from-import.ts';
import type { CobblerScript } from './source.ts';

// What Cobbler's answers mean, and what the script between Cobbler and Puppet makes of them.

const RECORD_FIELDS = ['uid', 'class_name', 'is_definition', 'params'];

function isRecord(params: Params): boolean {
  return RECORD_FIELDS.every((field) => Object.hasOwn(params, field));
}

/** With `puppet_parameterized_classes: false`, Cobbler gives each class its whole record in place of parameters. */
export function hasRecords({ classes }: EncAnswer): boolean {
  return classes.some(([, params]) => isRecord(params));
}

export function withoutRecords<Answer extends EncAnswer>(answer: Answer): Answer {
  return { ...answer, classes: answer.classes.map(([name, params]) => [name, isRecord(params) ? {} : params]) };
}

/** What the script gives Puppet. */
export function throughScript(answer: EncAnswer, script: CobblerScript): EncAnswer {
  if (script === 'passthrough') return answer;
  const { environment, parameters } = answer;
  return {
    classes: withoutClassParameters(answer).classes,
    environment: environment === TESTING ? undefined : environment,
    parameters: { ...parameters, ...(environment && { enc_env: environment }), enc_role: classNames(answer) },
  };
}

/** An ordinary node, which keeps its class parameters back as the script `reshape` does. */
export function reshapedNode(certname: string, answer: EncAnswer, role: string | null): DeclaredNode {
  return { ...toDeclaration(certname, answer, false, role), send_class_params: !hasClassParameters(answer) };
}

/** The node that gives Puppet just what the script does. It is verbatim only if it has to be. */
export function nodeAsScriptGives(
  certname: string,
  answer: EncAnswer,
  script: CobblerScript,
  role: string | null,
): DeclaredNode {
  const keepsEncRole = role === null || role === classNames(answer)[0];
  return script === 'reshape' && answer.environment !== undefined && keepsEncRole
    ? reshapedNode(certname, answer, role)
    : toDeclaration(certname, throughScript(answer, script), true, role);
}

function described(value: Scalar): string {
  if (value instanceof Foreign) return `${value.description}, which fails the whole run`;
  if (value instanceof RubySymbol) return `the Symbol ${value.name}`;
  return typeof value === 'string' ? JSON.stringify(value) : yamlValue(value);
}

function noteAt(path: Path, cause: string, detail?: string): Note {
  const [section, name] = path;
  const parameter = section === 'parameters' ? String(name) : undefined;
  return { cause: `${formatPath(path)} ${cause}`, detail: isAtSecret(path) ? undefined : detail, parameter };
}

function changeNote({ path, stored, read }: ValueChange, keepAsRead: boolean): Note {
  if (stored instanceof Foreign)
    return noteAt(path, 'cannot be kept exactly', `${stored.description} is imported as text`);
  if (read instanceof VersionDependent) {
    const imported = keepAsRead ? readAsPsych(read.text) : stored;
    const detail = `Puppet has been reading ${read.description}; it is imported as ${described(imported instanceof Foreign ? imported.text : imported)}`;
    return noteAt(path, 'is read differently by the versions of Ruby; check which value Puppet gets today', detail);
  }
  const outcome = keepAsRead ? 'it stays so' : "it will now get Cobbler's value, unless you give --keep-as-read";
  const detail = `it is ${described(stored)} in Cobbler, but Puppet has been reading ${described(read)}`;
  return noteAt(path, `is misread by Puppet; ${outcome}`, detail);
}

function tildeNotes(value: Json, path: Path): Note[] {
  if (typeof value === 'object' && value !== null) {
    return Object.entries(value).flatMap(([key, item]) => tildeNotes(item, [...path, key]));
  }
  const cause = 'is the text "~", probably a null that Cobbler turned into text; imported as it is';
  return value === '~' ? [noteAt(path, cause)] : [];
}

/** Cobbler writes with PyYAML, so that is what it means. Puppet reads with Psych, which `keepAsRead` follows. */
export function readWithNotes(text: string, keepAsRead: boolean): { answer: EncAnswer; notes: Note[] } {
  const { changes, ...meant } = readForImport(text, readAsPyYaml);
  const read = keepAsRead ? readForImport(text, readAsPsych) : meant;
  const answer = withoutRecords(read);
  const recordNote = {
    cause:
      "puppet_parameterized_classes is off, so each class comes with Cobbler's record of it; its fields are left out",
  };
  const notes = [
    ...(hasRecords(meant) ? [recordNote] : []),
    ...changes
      .filter(({ path }) => path[0] !== 'classes' || !hasRecords(meant))
      .map((change) => changeNote(change, keepAsRead)),
    ...tildeNotes(plainOf({ classes: Object.fromEntries(answer.classes), parameters: answer.parameters }), []),
  ];
  return { answer, notes };
}
