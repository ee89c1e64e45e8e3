import { type Json, sortedEntries } from '../values/json.ts';
import { yamlPair, yamlText } from '../values/yaml-writer.ts';
import { type Classification, classNames, finalParameters, imposedEnvironment } from './classification.ts';

/** `wire` is Cobbler's shape; `final` is what Puppet gets; `finalMap` is that with class parameters. */
export type EncForm = 'wire' | 'final' | 'finalMap';

function section(key: string, entries: [string, Json][], writePair = yamlPair): string[] {
  if (entries.length === 0) return [`${key}: {}`];
  return [`${key}:`, ...entries.map(([name, value]) => `  ${writePair(name, value)}`)];
}

/**
 * One line per class and per parameter, with no `---`, comment, anchor or folding: encapic's line-based
 * parser reads nothing else. `encapi-enc` relies on `classes:` coming first and on `enc_role` coming last.
 */
export function encDocument(classification: Classification, form: EncForm, writeParameter = yamlPair): string {
  const classes =
    form === 'final'
      ? ['classes:', ...classNames(classification).map((name) => `  - ${yamlText(name)}`)]
      : section('classes', classification.classes);
  const environment = form === 'wire' ? classification.environment : imposedEnvironment(classification.environment);
  const parameters = sortedEntries(form === 'wire' ? classification.parameters : finalParameters(classification));
  if (form !== 'wire') parameters.sort(([a], [b]) => Number(a === 'enc_role') - Number(b === 'enc_role'));
  return [
    ...classes,
    ...(environment === undefined ? [] : [yamlPair('environment', environment)]),
    ...section('parameters', parameters, writeParameter),
    '',
  ].join('\n');
}
