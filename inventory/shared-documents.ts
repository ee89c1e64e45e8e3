import { toDeclaration } from '../core/classify/enc-answer.ts';
import type { EncAnswer } from '../core/classify/enc-fields.ts';
import { nearestCertnames } from '../core/validate/patterns.ts';
import { isEmpty } from '../core/values/json.ts';
import { inOwnOrder, type Value } from '../core/values/value.ts';
import { yamlValue } from '../core/values/yaml-writer.ts';

// Some ENCs have documents that serve many hosts. None of them is a node: in encapi, a group does that job.

/** No listed node is in this stack, so a match on it keeps a group's values from the hosts that have their own document. */
const STACK = 'unlisted';
const LOWEST_PRIORITY = -100;

/** An inventory that gives this answer to the unlisted hosts that fit. It quotes no value, since one may be a secret. */
function inventoryFor(name: string, certname: Value, answer: EncAnswer, priority?: number): string {
  const { role, environment, params, classes } = toDeclaration(name, answer, true);
  const match = inOwnOrder({ certname, role, stack: STACK });
  const admit = inOwnOrder({ role: role ?? undefined, environment: environment ?? undefined, enc_variables: false });
  const fields = [
    `match: ${yamlValue(match)}`,
    `admit: ${yamlValue(admit)}`,
    priority !== undefined && `priority: ${priority}`,
    !isEmpty(classes) && 'classes: ...',
    !isEmpty(params) && 'params: ...',
  ];
  return `an inventory of its own, outside this one: {stack: ${STACK}, groups: {${name}: {${fields.filter(Boolean).join(', ')}}}}`;
}

/** Why a document under this name is not that of one host, and the group that does its job. */
export function sharedDocumentProblem(name: string, answer: EncAnswer, isAnchor: boolean): string | undefined {
  if (/[*?^$\\[(|/]|\.\+/.test(name)) {
    const patterns = nearestCertnames(name) ?? ['PATTERN'];
    const inventory = inventoryFor('NAME', patterns.length === 1 ? (patterns[0] as string) : patterns, answer);
    return `is a pattern, and a node is one host. Make it a group, in which only * is special, in ${inventory}`;
  }
  if (/^_?default$/i.test(name)) {
    return (
      'this is the document that the old ENC gives to hosts without one of their own, and no host would get it. ' +
      `To let their runs fail, remove it. To go on answering for them, move it into ${inventoryFor('default', '*', answer, LOWEST_PRIORITY)}`
    );
  }
  if (isAnchor || !/^(?:defaults|common)$/i.test(name)) return undefined;
  return (
    `this would be a host named ${name}, and no other host would get its values. To give them to every node, write ` +
    'groups: {all: {match: {certname: "*"}, priority: -1, classes: ..., params: ...}}; if it is a host, declare it under nodes'
  );
}
