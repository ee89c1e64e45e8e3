import type { Problem } from '../errors/problem.ts';
import type { Group } from '../model/records.ts';
import { quote, someOf } from '../text/display.ts';
import { holdsClearSecret } from '../values/clear-secrets.ts';
import { sameValue } from '../values/compare.ts';
import { groupBy } from '../values/group-by.ts';
import type { Json } from '../values/json.ts';
import { type Groups, ruleOf } from './groups.ts';
import { holds, type Rule, testsOf } from './rule.ts';
import { type MatchedNode, PARAMETER_FIELD, Subject } from './subject.ts';
import { isUnclearAddress } from './unclear-addresses.ts';

// A doubt is an unclear address on which it depends whether a node is in a group. Writes look for doubts, and lookups do not.

interface Doubt {
  group: Group;
  field: string;
  value: Json;
}

/** Whether a rule holds, or else the unclear fields on which that depends. */
function verdictOf(rule: Rule, subject: Subject, unclear: Set<string>): boolean | string[] {
  if ('field' in rule)
    return holds(rule, subject) || (rule.kind === 'subnet' && unclear.has(rule.field) && [rule.field]);
  if (rule.kind === 'not') {
    const inner = verdictOf(rule.rule, subject, unclear);
    return typeof inner === 'boolean' ? !inner : inner;
  }
  const deciding = rule.kind === 'any';
  const verdicts = rule.rules.map((part) => verdictOf(part, subject, unclear));
  if (verdicts.includes(deciding)) return deciding;
  const fields = verdicts.filter((verdict) => typeof verdict !== 'boolean').flat();
  return fields.length > 0 ? [...new Set(fields)] : !deciding;
}

/** By field, the groups that read it as an address. */
type Readers = Map<string, { group: Group }[]>;

const READERS = new WeakMap<Groups, Readers>();

function readersAmong({ all }: Groups): Readers {
  const uses = all.flatMap((group) => {
    const fields = testsOf(ruleOf(group)).flatMap(({ kind, field }) => (kind === 'subnet' ? field : []));
    return Array.from(new Set(fields), (field) => ({ field, group }));
  });
  return groupBy(uses, ({ field }) => field);
}

/** For a node with `strict_addresses`: the groups that it would join or leave without that field. */
function doubtsOfStrictReading(node: MatchedNode, readers: Readers): Doubt[] {
  const strict = new Subject(node);
  const usual = new Subject({ ...node, strict_addresses: false });
  return [...readers]
    .filter(([field]) => !sameValue(strict.addresses(field), usual.addresses(field)))
    .flatMap(([field, its]) =>
      its.flatMap(({ group }) => {
        const rule = ruleOf(group);
        return holds(rule, strict) === holds(rule, usual) ? [] : { group, field, value: usual.value(field) ?? null };
      }),
    );
}

/** For a node whose addresses are clear, it evaluates no rule. */
export function doubtsOf(node: MatchedNode, groups: Groups): Doubt[] {
  const readers = READERS.get(groups) ?? readersAmong(groups);
  READERS.set(groups, readers);
  if (readers.size === 0) return [];
  const subject = new Subject(node);
  const unclear = new Set([...readers.keys()].filter((field) => isUnclearAddress(subject.value(field))));
  const doubts = [...unclear].flatMap((field) => {
    const value = subject.value(field) ?? null;
    return (readers.get(field) ?? []).flatMap(({ group }) => {
      const verdict = verdictOf(ruleOf(group), subject, unclear);
      return Array.isArray(verdict) && verdict.includes(field) ? { group, field, value } : [];
    });
  });
  return node.strict_addresses ? [...doubtsOfStrictReading(node, readers), ...doubts] : doubts;
}

/** A doubt is known if the node had it with the same value, about the same match. */
export function withoutKnown(doubts: Doubt[], known: Doubt[]): Doubt[] {
  const keyOf = ({ group, field }: Doubt): string => `${group.name} ${field}`;
  const earlier = new Map(known.map((doubt) => [keyOf(doubt), doubt]));
  return doubts.filter((doubt) => {
    const was = earlier.get(keyOf(doubt));
    return !was || !sameValue(was.value, doubt.value) || !sameValue(was.group.match, doubt.group.match);
  });
}

const REMEDY =
  'write the address like 192.0.2.7 or 2001:db8::7, without leading zeros, and several as a list; or exclude the node with not';

const STRICT_REMEDY = 'the node has strict_addresses, so first apply its stack without that field';

/** The doubts of a node as it is written. One that has `strict_addresses` asks for the groups that it gets. */
export function doubtsOfWritten(node: MatchedNode, groups: Groups): Doubt[] {
  return node.strict_addresses ? [] : doubtsOf(node, groups);
}

/** One problem for each parameter. The value stands in quotes, which is where a plan looks for a sensitive one. */
export function doubtProblems({ certname, strict_addresses }: MatchedNode, doubts: Doubt[]): Problem[] {
  return Array.from(
    groupBy(doubts, ({ field }) => field),
    ([field, its]) => {
      const name = field.slice(PARAMETER_FIELD.length);
      const value = its[0]?.value;
      const text = typeof value === 'string' ? value : JSON.stringify(value);
      const shown = holdsClearSecret(value, [name]) ? 'the value' : quote(text);
      const groups = `${its.length === 1 ? 'group' : 'groups'} ${someOf(its.map(({ group }) => group.name).sort())}`;
      const message = `${shown} is not a clear address, so in_subnet cannot tell whether the node is in ${groups}; ${strict_addresses ? STRICT_REMEDY : REMEDY}`;
      return { path: ['nodes', certname, 'params', name], message };
    },
  );
}
