import { ruleTies } from '../classify/rule-ties.ts';
import { identityOf, type Tie, TieFinder, TieReport } from '../classify/ties.ts';
import type { Problem } from '../errors/problem.ts';
import { doubtProblems } from '../match/doubt-problems.ts';
import { doubtsOf, doubtsOfWritten, withoutKnown } from '../match/doubts.ts';
import { KIND_NAMES, KINDS, type Node } from '../model/records.ts';
import { nameOfStep, type Step, type Steps } from './steps.ts';
import type { Transition } from './transition.ts';

// What a write would leave open about a node: a tie between its layers, or a doubt whether it is in a group. One that is
// stored already, as psql may leave it, does not stop other writes.

/** Each of the nodes that stays or comes, with the ties that it did not have before. */
export function* newTiesOf(transition: Transition, nodes: Step<Node>[]): Generator<[Node, Tie[]]> {
  const earlier = new TieFinder();
  const later = new TieFinder();
  for (const { before, after } of nodes) {
    const ties = after ? later.tiesOf(after, transition.after.below(after)) : [];
    if (!after || ties.length === 0) continue;
    const known = new Set(before && earlier.tiesOf(before, transition.before.below(before)).map(identityOf));
    yield [after, ties.filter((tie) => !known.has(identityOf(tie)))];
  }
}

function newTies(transition: Transition, steps: Steps): Problem[] {
  const report = new TieReport();
  for (const [node, ties] of newTiesOf(transition, transition.nodes)) report.add(node, ties);
  const written = new Set(
    KIND_NAMES.filter((kind) => kind !== 'node').flatMap((kind) =>
      steps[kind].map((step) => `${KINDS[kind].section} ${nameOfStep(step)}`),
    ),
  );
  return report.problems((section, name) => written.has(`${section} ${name}`));
}

function newDoubts(transition: Transition): Problem[] {
  return transition.nodes.flatMap(({ before, after }) => {
    const doubts = after ? (after === before ? doubtsOf : doubtsOfWritten)(after, transition.after.groups) : [];
    if (!after || doubts.length === 0) return [];
    return doubtProblems(after, withoutKnown(doubts, before ? doubtsOf(before, transition.before.groups) : []));
  });
}

export function newAmbiguities(transition: Transition, steps: Steps): Problem[] {
  const { all } = transition.after.groups;
  if (all.length === 0) return [];
  const ofRules = steps.group.length > 0 ? ruleTies(all, new Set(steps.group.map(nameOfStep))) : [];
  return [...newDoubts(transition), ...ofRules, ...newTies(transition, steps)];
}
