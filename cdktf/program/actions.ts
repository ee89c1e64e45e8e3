import { randomBytes } from 'node:crypto';
import { EncapiClient } from '../../client/client.ts';
import { allowsMassChange, optionsFromEnv } from '../../client/transport.ts';
import { formatProblem } from '../../core/errors/problem.ts';
import { warningTexts } from '../../core/errors/warnings.ts';
import { MASS_CHANGE_ADVICE } from '../../core/plan/brake.ts';
import { planSummary } from '../../core/plan/plan-text.ts';
import { counted, printable } from '../../core/text/display.ts';
import type { Variables } from '../../io/variables.ts';
import type { EncapiGateProps } from '../commit.ts';
import { decodePayload, SLICES, sliceVariable } from '../payload.ts';
import { freshMark, LISTED_CHANGES } from './mark.ts';
import { mismatches } from './verify.ts';

// What the program does for each block of blocks.ts.

const LISTED_MISMATCHES = 20;

function clientFor(env: Variables): EncapiClient {
  return new EncapiClient(optionsFromEnv(env));
}

/** What the `external` data sources ask. None of them changes a node. */
export const DATA_SOURCES: Record<
  string,
  (query: Partial<Record<string, string>>, env: Variables) => Promise<Record<string, string>>
> = {
  async basis({ stack = '' }, env) {
    return { basis: (await clientFor(env).stack(stack)).basis };
  },

  async plan({ stack = '', payload = '', basis }, env) {
    const plan = await clientFor(env).plan(stack, { ...decodePayload(payload), basis, list_limit: LISTED_CHANGES });
    const braked = plan.brake && !allowsMassChange(env);
    const notes = [
      ...(braked ? [`The apply will be refused: ${plan.brake}. ${MASS_CHANGE_ADVICE}.`] : []),
      ...plan.notes,
      ...warningTexts(plan.warnings, formatProblem, 'encapi validate --json lists all of an inventory').flat(),
    ];
    return {
      mark: plan.mark ?? freshMark(plan, randomBytes(6).toString('hex')),
      notes: notes.map(printable).join('\n'),
    };
  },

  async gate({ options = '' }, env) {
    const { runStackGate } = await import('./gate.ts');
    return runStackGate(JSON.parse(options) as EncapiGateProps, env);
  },
};

/** What the provisioners do. Each returns a line for the log. */
export const PROVISIONERS: Record<string, (stack: string, env: Variables) => Promise<string>> = {
  async commit(stack, env) {
    const client = clientFor(env);
    const desired = decodePayload(
      Array.from({ length: SLICES }, (_, index) => env[sliceVariable(index)] ?? '').join(''),
    );
    const options = {
      mark: env.ENCAPI_MARK,
      basis: env.ENCAPI_BASIS,
      allow_mass_change: allowsMassChange(env),
      list_limit: 0,
    };
    const plan = await client.apply(stack, { ...desired, ...options });
    const wrong = mismatches(desired, await client.served(stack, { merged: false }));
    if (wrong.length === 0) return `${planSummary(plan, 'done')} Verified ${counted(desired.nodes.length, 'node')}.`;
    const heading = `the commit is stored, but the server does not serve ${counted(wrong.length, 'node')} as declared:`;
    throw new Error([heading, ...wrong.slice(0, LISTED_MISMATCHES)].join('\n  '));
  },

  async destroy(stack, env) {
    const plan = await clientFor(env).apply(stack, {
      nodes: [],
      allow_mass_change: allowsMassChange(env),
      list_limit: 0,
    });
    return planSummary(plan, 'done');
  },
};
