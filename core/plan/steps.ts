import { byKind, type Kind, nameOf, type Records } from '../model/records.ts';

// Steps are what a write does to records. An apply and a revert both work out steps, and the store writes them.

/** A record before and after a write. One side is missing when it is created or deleted. */
export interface Step<Record> {
  before?: Record;
  after?: Record;
}

export type Steps = { [K in Kind]: Step<Records[K]>[] };

/** Steps of which those that are not given are none. */
export function onlySteps(given: Partial<Steps>): Steps {
  return { ...byKind(() => []), ...given };
}

export function actionOf({ before, after }: Step<unknown>): 'create' | 'update' | 'delete' {
  if (!before) return 'create';
  return after ? 'update' : 'delete';
}

export function nameOfStep({ before, after }: Step<Records[Kind]>): string {
  return nameOf(after ?? before ?? { name: '' });
}

/** The records as the steps leave them, without those that are deleted. */
export function writtenBy<Record>(steps: Step<Record>[]): Record[] {
  return steps.map(({ after }) => after).filter((after) => after !== undefined);
}

export function deletedNames(steps: Step<{ certname: string } | { name: string }>[]): string[] {
  return steps.flatMap(({ before, after }) => (before && !after ? nameOf(before) : []));
}

/** The certnames of the nodes that change their stack. */
export function takenNodes(steps: Steps): string[] {
  return steps.node.flatMap(({ before, after }) =>
    before && after && before.stack !== after.stack ? after.certname : [],
  );
}
