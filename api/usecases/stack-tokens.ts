import { EncapiError } from '../../core/errors/encapi-error.ts';
import type { Node } from '../../core/model/records.ts';
import { DEFINITION_KINDS, KIND_NAMES } from '../../core/model/records.ts';
import { referencesOf } from '../../core/plan/revert.ts';
import type { Steps } from '../../core/plan/steps.ts';
import { nameOfStep, takenNodes } from '../../core/plan/steps.ts';
import { quote } from '../../core/text/display.ts';
import { findUserOutside } from '../store/nodes.ts';
import type { Db } from '../store/tables.ts';

// What a token of one stack may not do.

function forbidden(stack: string, what: string): EncapiError {
  return new EncapiError('forbidden', `a token for stack ${quote(stack)} may not ${what}`);
}

function outside(stack: string, name: string): EncapiError {
  return forbidden(stack, `change ${name}, which is outside it; use a full token`);
}

/** `stack` is that of the token, if it has one. */
export function refuseNodeOutside(stack: string | undefined, node: Node | undefined): void {
  if (stack !== undefined && node && node.stack !== stack) throw outside(stack, node.certname);
}

/** Owning a definition locks other stacks out of it, so a stack token may not claim one that others use. */
async function refuseTakingSharedDefinitions(tx: Db, stack: string, steps: Steps): Promise<void> {
  for (const kind of DEFINITION_KINDS) {
    const taken = steps[kind].flatMap(({ before, after }) =>
      before?.stack === null && after?.stack === stack ? [after.name] : [],
    );
    const user = await findUserOutside(tx, kind, taken, stack, takenNodes(steps));
    if (!user) continue;
    const name = referencesOf(user, kind).find((used) => taken.includes(used));
    throw forbidden(
      stack,
      `define ${name}, which ${user.certname} uses outside it; list only its name, or apply once with a full token`,
    );
  }
}

/** For an apply. `members` are the nodes whose role gets other defaults. */
export async function refuseChangesOutside(tx: Db, stack: string, steps: Steps, members: Node[]): Promise<void> {
  for (const kind of KIND_NAMES) {
    const taken = steps[kind].find(({ before }) => before?.stack && before.stack !== stack);
    if (taken) throw outside(stack, nameOfStep(taken));
  }
  const written = new Set(steps.node.map(nameOfStep));
  refuseNodeOutside(
    stack,
    members.find((node) => node.stack !== stack && !written.has(node.certname)),
  );
  await refuseTakingSharedDefinitions(tx, stack, steps);
}
