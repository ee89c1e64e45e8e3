import { readsFacts, ruleOf, sentFieldsOf } from '../match/groups.ts';
import { ageText, type KnownFacts, oldestOf, timeText } from '../match/known-facts.ts';
import { testsOf } from '../match/rule.ts';
import { textOf } from '../match/subject.ts';
import type { Group } from '../model/records.ts';
import { counted, quote, someOf } from '../text/display.ts';
import { wildcardTest } from '../text/wildcard.ts';
import { isJsonObject } from '../values/json.ts';
import type { Effect } from './effect.ts';
import type { Steps } from './steps.ts';
import type { Transition } from './transition.ts';

// What a plan says about the facts that it rests on.

/** Looking for slips ends after this many comparisons. */
const MOST_COMPARISONS = 5_000_000;

function knowledgeNote(transition: Transition, changing: Group[], known: KnownFacts[]): string[] {
  const fields = [...new Set(changing.flatMap(sentFieldsOf))];
  if (fields.length === 0) return [];
  const times = known.map((facts) => oldestOf(facts, fields)).filter(Number.isFinite);
  const oldest = timeText(times.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY));
  const groups = transition.after.groups.with(changing);
  const admitted = transition.admitted.map((certname) => transition.after.possiblyAdmitted(certname)[0]);
  const hosts = [...transition.nodes.map(({ after }) => after), ...admitted];
  const unknown = hosts.filter((node) => node && groups.hasUndecided(node)).length;
  const basis = oldest
    ? `the last known facts of ${counted(times.length, 'host')}, the oldest from ${ageText(oldest)}`
    : 'no known facts';
  const rest =
    unknown > 0 ? `; those of ${counted(unknown, 'host')} are not known, and encapi facts import can fill them` : '';
  return [`this plan rests on ${basis}${rest}`];
}

/** Names the values that no known host has, and that some have in another letter case. */
function letterCaseNotes(written: Group[], known: KnownFacts[]): string[] {
  const texts = new Map<string, string[]>();
  const textsOf = (field: string): string[] => [
    ...new Set(known.flatMap(({ values }) => [values[field] ?? null].flat().flatMap((item) => textOf(item) ?? []))),
  ];
  let comparisons = 0;
  return written.flatMap((group) =>
    testsOf(ruleOf(group)).flatMap((test) => {
      if (test.kind !== 'pattern' || !sentFieldsOf(group).includes(test.field) || comparisons > MOST_COMPARISONS)
        return [];
      const had = texts.get(test.field) ?? textsOf(test.field);
      texts.set(test.field, had);
      comparisons += had.length;
      const fitsLoosely = wildcardTest(test.pattern.toLowerCase());
      const near = had.some(test.fits) ? undefined : had.find((text) => fitsLoosely(text.toLowerCase()));
      if (near === undefined) return [];
      return `group ${group.name} compares ${test.field} with ${quote(test.pattern)}, which no known host has; some have ${quote(near)}`;
    }),
  );
}

/** Names the paths at which no known host has a value to compare. Under `not`, such a slip matches every host. */
function emptyPathNotes(written: Group[], known: KnownFacts[]): string[] {
  const compared = written.flatMap((group) => testsOf(ruleOf(group))).filter(({ kind }) => kind !== 'unset');
  return [...new Set(compared.map(({ field }) => field))].flatMap((field) => {
    const values = known.flatMap((facts) => (field in facts.values ? [facts.values[field]] : []));
    if (values.length === 0 || !values.every((value) => value === null || isJsonObject(value))) return [];
    return values.some(Boolean)
      ? `${field} is a map on the known hosts, which fits no value; name one of its keys`
      : `no known host has ${field}; check its spelling`;
  });
}

/** A new node had no answer before, so the effect does not count it as failing. */
function newNodeNote({ after }: Transition, { hosts }: Effect): string[] {
  const names = hosts.flatMap(({ certname, impact, listed }) =>
    impact === 'added' && listed.after && after.failureOf(certname, listed.after) ? certname : [],
  );
  if (names.length === 0) return [];
  return [
    `rules on facts may reach ${counted(names.length, 'new node')} whose facts are not known (${someOf(names)}); ` +
      'until they are, only a lookup that brings facts gets an answer',
  ];
}

export function factNotes(transition: Transition, steps: Steps, effect: Effect, known: KnownFacts[]): string[] {
  const changing = steps.group.flatMap(({ before, after }) => after ?? before ?? []).filter(readsFacts);
  const written = steps.group.flatMap(({ after }) => after ?? []).filter(readsFacts);
  return [
    ...knowledgeNote(transition, changing, known),
    ...letterCaseNotes(written, known),
    ...emptyPathNotes(written, known),
    ...newNodeNote(transition, effect),
  ];
}
