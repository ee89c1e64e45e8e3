import type { Path, Problem } from '../errors/problem.ts';
import { quote, shorten, someOf } from '../text/display.ts';
import { withDoubleStar } from '../text/wildcard.ts';
import { holdsClearSecret } from '../values/clear-secrets.ts';
import { groupBy } from '../values/group-by.ts';
import type { Doubt } from './doubts.ts';
import { matchOn } from './parse.ts';
import { type MatchedNode, parameterOf } from './subject.ts';

const REMEDY =
  'write the address like 192.0.2.7 or 2001:db8::7, without leading zeros, and several as a list; or exclude the node with not';

const STRICT_REMEDY = 'the node has strict_addresses, so first apply its stack without that field';

function pathOf(field: string): Path {
  const name = parameterOf(field);
  if (name !== undefined) return ['params', name];
  return field === 'role' || field === 'environment' ? [field] : [];
}

function addressMessage({ strict_addresses }: MatchedNode, groups: string): string {
  return `is not a clear address, so in_subnet cannot tell whether the node is in ${groups}; ${strict_addresses ? STRICT_REMEDY : REMEDY}`;
}

/** `text` is the node's value, unless that may be a secret. */
function exclusionMessage(field: string, exclusion: string, groups: string, text = 'VALUE'): string {
  // Such a text would be refused as a list or a network, unless it is marked.
  const pattern = /[,/]/.test(text) ? withDoubleStar(text) : text;
  const everyValue = field === 'certname' ? ['*'] : ['*', null];
  const keeping = exclusion.includes('*')
    ? `write ${quote(withDoubleStar(exclusion))}`
    : `name it outside not, as in ${shorten(JSON.stringify({ ...matchOn(field, [...everyValue, pattern]), not: matchOn(field, exclusion) }), 400)}`;
  return (
    `is not excluded from ${groups} by ${quote(exclusion)}, which nearly fits it; ` +
    `to exclude the node, put ${quote(pattern)} under not; to keep it in, ${keeping}`
  );
}

/** One problem for each field and cause. The value stands in quotes, which is where a plan looks for a sensitive one. */
export function doubtProblems(node: MatchedNode, doubts: Doubt[]): Problem[] {
  const alike = groupBy(doubts, ({ field, exclusion }) => JSON.stringify([field, exclusion]));
  return Array.from(alike.values(), (its) => {
    const { field, value, exclusion } = its[0] as Doubt;
    const path = pathOf(field);
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    const shown = holdsClearSecret(value, path.slice(1)) ? undefined : text;
    const groups = `${its.length === 1 ? 'group' : 'groups'} ${someOf(its.map(({ group }) => group.name).sort())}`;
    const rest =
      exclusion === undefined ? addressMessage(node, groups) : exclusionMessage(field, exclusion, groups, shown);
    return {
      path: ['nodes', node.certname, ...path],
      message: `${shown === undefined ? 'the value' : quote(shown)} ${rest}`,
    };
  });
}
