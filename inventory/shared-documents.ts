import type { EncAnswer } from '../core/classify/enc-fields.ts';
import { TESTING } from '../core/model/placement.ts';
import { nearestCertnames } from '../core/validate/patterns.ts';
import { holdsClearSecret } from '../core/values/clear-secrets.ts';
import { isEmpty } from '../core/values/json.ts';
import { inOwnOrder, type Params, type Value } from '../core/values/value.ts';
import { yamlValue } from '../core/values/yaml-writer.ts';

// Some ENCs have documents that serve many hosts. None of them is a node: in encapi, a group does that job.

const LOWEST_PRIORITY = -100;
const FIRST_PATTERN_PRIORITY = 1000;
const LONGEST_SHOWN_VALUES = 2000;

/** Where a document stands in its file. `isAnchor` says that other documents may repeat it by an alias. */
export interface Standing {
  index: number;
  isAnchor: boolean;
}

/**
 * The inventory that gives this answer to the unlisted hosts that fit. Its match is on a stack of its own, which keeps
 * the values from listed nodes, and from the hosts that another such group admits.
 */
function inventoryFor(name: string, certname: Value, priority: number, answer: EncAnswer): string {
  const { classes, environment, parameters } = answer;
  const stack = `unlisted-${name}`;
  const shown = (field: string, value: Value, holders: Params[]): string => {
    const text = yamlValue(value, 'inventory');
    const hasSecret = holders.some((params) => holdsClearSecret(params, []));
    return `${field}: ${hasSecret || text.length > LONGEST_SHOWN_VALUES ? '...' : text}`;
  };
  const listed = classes.map(([its, params]) => (isEmpty(params) ? its : { [its]: params }));
  const fields = [
    `match: ${yamlValue({ certname, stack })}`,
    `priority: ${priority}`,
    `admit: ${yamlValue(inOwnOrder({ role: classes[0]?.[0], environment, enc_variables: false }))}`,
    ...(listed.length > 0
      ? [
          shown(
            'classes',
            listed,
            classes.map(([, params]) => params),
          ),
        ]
      : []),
    ...(isEmpty(parameters) ? [] : [shown('params', parameters, [parameters])]),
  ];
  const cautions = [
    fields.some((field) => field.endsWith(': ...')) &&
      "fill in each ... with the document's values, in an inventory's spelling",
    environment === TESTING && "a group cannot tell Puppet to use testing, so the hosts' agents will choose",
  ].filter(Boolean);
  const note = cautions.length > 0 ? ` (${cautions.join('; ')})` : '';
  return `an inventory of its own${note}, outside this one: {stack: ${stack}, groups: {${stack}: {${fields.join(', ')}}}}`;
}

/** Why a document under this name is not that of one host, and the group that does its job. */
export function sharedDocumentProblem(
  name: string,
  answer: EncAnswer,
  { index, isAnchor }: Standing,
): string | undefined {
  if (/[*?^$\\[(|/]|\.\+/.test(name)) {
    const patterns = nearestCertnames(name) ?? ['PATTERN'];
    const label = `${/[a-z]+/.exec(patterns.join())?.[0] ?? 'hosts'}-${index + 1}`;
    const certname = patterns.length === 1 ? (patterns[0] as string) : patterns;
    return (
      'is a pattern, and a node is one host. A group does its job, where only * is special, and the priority lets an ' +
      `earlier pattern win. Move it into ${inventoryFor(label, certname, FIRST_PATTERN_PRIORITY - index, answer)}`
    );
  }
  if (/^_?default$/i.test(name)) {
    return (
      'this is the document that the old ENC gives to hosts without one of their own, and no host would get it. ' +
      `To let their runs fail, remove it. To go on answering for them, move it into ${inventoryFor('default', '*', LOWEST_PRIORITY, answer)}`
    );
  }
  if (isAnchor || !/^(?:defaults|common)$/i.test(name)) return undefined;
  return (
    `this would be a host named ${name}, and no other host would get its values. To give them to every node, write ` +
    'groups: {all: {match: {certname: "*"}, priority: -1, classes: ..., params: ...}}; if it is a host, declare it under nodes'
  );
}
