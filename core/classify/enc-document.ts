import { sortedEntries } from '../values/json.ts';
import { yamlPair, yamlText } from '../values/yaml-writer.ts';
import { type Classification, classNames, finalParameters, imposedEnvironment } from './classification.ts';
import { entryLine, WrittenParameters } from './written-parameters.ts';

/** `wire` is Cobbler's shape; `final` is what Puppet gets; `finalMap` is that with class parameters. */
export type EncForm = 'wire' | 'final' | 'finalMap';

const NOTHING_SHARED = new WrittenParameters({});

function section(key: string, lines: string): string {
  return lines === '' ? `${key}: {}\n` : `${key}:\n${lines}`;
}

function classLines(classification: Classification, form: EncForm): string[] {
  if (form === 'final') return classNames(classification).map((name) => `  - ${yamlText(name)}\n`);
  return classification.classes.map(([name, params]) => entryLine(name, params));
}

function parameterLines(classification: Classification, form: EncForm, shared: WrittenParameters): string {
  const parameters = form === 'wire' ? classification.parameters : finalParameters(classification);
  const isLast = (key: string): boolean => form !== 'wire' && key === 'enc_role';
  const inOrder = sortedEntries(parameters).map(([key, value]): [string, string] => [
    key,
    isLast(key) ? '' : entryLine(key, value),
  ]);
  return shared.mergedWith(inOrder) + (form === 'wire' ? '' : entryLine('enc_role', classNames(classification)));
}

/**
 * One line per class and per parameter, with no `---`, comment, anchor or folding: encapic's line-based
 * parser reads nothing else. `encapi-enc` relies on `classes:` coming first and on `enc_role` coming last.
 * `shared` adds the parameters that the classification does not have.
 */
export function encDocument(classification: Classification, form: EncForm, shared = NOTHING_SHARED): string {
  const environment = form === 'wire' ? classification.environment : imposedEnvironment(classification.environment);
  return [
    section('classes', classLines(classification, form).join('')),
    environment === undefined ? '' : `${yamlPair('environment', environment)}\n`,
    section('parameters', parameterLines(classification, form, shared)),
  ].join('');
}
