import type { Node } from '../model/records.ts';
import { sortedEntries } from '../values/json.ts';
import { asHash, type Params, type Value } from '../values/value.ts';
import { type Reader, yamlPair, yamlValue } from '../values/yaml-writer.ts';
import { type Classification, classify, finalParameters, hasClassParameters } from './classification.ts';
import { resolverLayer, withOnlyParameters } from './layering.ts';
import type { Layer } from './resolve.ts';
import { entryLine, mergedLines, type WrittenParameters, writtenParameters } from './written-parameters.ts';

/** `wire` is Cobbler's shape; `final` is what Puppet gets; `finalMap` is that with the class parameters that are kept back. */
export type EncForm = 'wire' | 'final' | 'finalMap';

/** `encapi-enc` knows a whole document by `enc_role` on its last line. Puppet ignores this key. */
const WITHOUT_ENC_ROLE = 'not_added:\n  enc_role: null\n';

function readerOf(form: EncForm): Reader {
  return form === 'wire' ? 'encapic' : 'ruby';
}

function classSection({ classes: all, verbatim, classesByDefault = all }: Classification, form: EncForm): string {
  const classes = form === 'final' ? classesByDefault : all;
  const asList = form === 'final' && !hasClassParameters({ classes });
  // `encapi-enc` wants a line under `classes:`, and encapic would take such a line for a class.
  if (classes.length === 0) return form === 'wire' ? 'classes: {}\n' : `classes:\n  ${asList ? '[]' : '{}'}\n`;
  const lines = classes.map(([name, params]) =>
    asList
      ? `  - ${yamlValue(name, 'ruby')}\n`
      : entryLine(name, asHash(params, verbatim !== undefined), readerOf(form)),
  );
  return `classes:\n${lines.join('')}`;
}

function hasEncRole({ added, parameters }: Classification): boolean {
  return 'enc_role' in added || 'enc_role' in parameters;
}

/** By name, except that those of a verbatim node follow in their own order, and that `enc_role` comes last. */
function parameterLines(classification: Classification, form: EncForm, shared: WrittenParameters[]): string {
  const parameters = form === 'wire' ? classification.parameters : finalParameters(classification);
  const trailing = new Set(classification.verbatim);
  if (form !== 'wire' && hasEncRole(classification)) {
    trailing.delete('enc_role');
    trailing.add('enc_role');
  }
  const line = (key: string): string => entryLine(key, parameters[key] as Value, readerOf(form));
  const byName = sortedEntries(parameters).map(([key]): [string, string] => [key, trailing.has(key) ? '' : line(key)]);
  return mergedLines(shared, byName) + Array.from(trailing, line).join('');
}

/**
 * One line per class and per parameter, with no `---`, comment, anchor or folding: encapic's line-based
 * parser reads nothing else. `encapi-enc` relies on `classes:` coming first.
 * `shared`, lowest first, add the parameters that the classification does not have, and are written for the same form.
 */
export function encDocument(classification: Classification, form: EncForm, shared: WrittenParameters[] = []): string {
  const namesEnvironment = form === 'wire' || classification.imposesEnvironment;
  const parameters = parameterLines(classification, form, shared);
  return [
    classSection(classification, form),
    namesEnvironment ? `${yamlPair('environment', classification.environment, readerOf(form))}\n` : '',
    parameters === '' ? 'parameters: {}\n' : `parameters:\n${parameters}`,
    form === 'wire' || hasEncRole(classification) ? '' : WITHOUT_ENC_ROLE,
  ].join('');
}

/**
 * The document of `classify`, at a cost that does not grow with the shared parameters. Those are added as they were written
 * for earlier nodes, unless they replace one of the resolver. `shared` are the role and the groups, lowest first.
 */
export function documentOfNode(node: Node, shared: Layer[], form: EncForm, resolved: Params = {}): string {
  const replacing = shared.map((layer) => withOnlyParameters(layer, Object.keys(resolved)));
  const written = shared.map((layer) => writtenParameters(layer, readerOf(form)));
  return encDocument(classify(node, [resolverLayer(resolved), ...replacing]), form, written);
}
