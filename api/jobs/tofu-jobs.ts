import { refusal } from '../../core/errors/encapi-error.ts';
import { Problems } from '../../core/errors/problem.ts';
import type { Served } from '../../core/schemas/stacks.ts';
import { TofuCommit, TofuDestroy, type TofuOptions, type TofuPlan, TofuQuery } from '../../core/schemas/tofu.ts';
import { checkText } from '../../core/validate/values.ts';
import { decodePayload } from '../json/payload.ts';
import { checkBody, parseBody, parseForm } from '../json/request-body.ts';
import { lastApplies } from '../store/last-applies.ts';
import { isSmallPlan, SMALL_REQUEST } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import type { Write } from '../store/transactions.ts';
import type { StackTarget } from '../usecases/proposal.ts';
import { commitForTofu, destroyForTofu, verifyForTofu } from '../usecases/tofu-commit.ts';
import { planForTofu } from '../usecases/tofu-plan.ts';
import { parseSpool, type Spool } from './spool.ts';

// Reads the bodies of tofu's requests. Data sources send JSON. Provisioners send a form, which curl can encode for them.

export interface TofuInput {
  target: StackTarget;
  options: TofuOptions;
  body: Uint8Array | undefined;
}

export type PlanInput = TofuInput & { kind: 'plan' | 'outline' };

function withHistory(write: Write, { message, git_commit }: TofuDestroy): Write {
  const problems = new Problems();
  checkText(message, ['ENCAPI_MESSAGE'], problems);
  checkText(git_commit, ['ENCAPI_GIT_COMMIT'], problems);
  if (problems.errors.length > 0) throw refusal('bad_request', problems.errors);
  return { ...write, author: { ...write.author, message, gitCommit: git_commit } };
}

export function plan(db: Db, { target, options, body, kind }: PlanInput): Promise<TofuPlan> {
  const query = parseBody(body);
  checkBody(TofuQuery, query, body?.length);
  return planForTofu(db, target, kind, query as TofuQuery, options);
}

async function isSmall(db: Db, { target: { stack }, body }: TofuInput): Promise<boolean> {
  if (!body || body.length > SMALL_REQUEST.bodyBytes) return false;
  const { state, payload } = parseBody(body) as TofuQuery;
  const set = decodePayload(payload, SMALL_REQUEST.bodyBytes);
  return isSmallPlan(db, [stack, ...(await lastApplies(db, { stacks: [], holder: state })).keys()], set);
}

/** The plan, if it is small. Whatever is wrong with the request, the job says. */
export async function smallPlan(db: Db, input: PlanInput): Promise<TofuPlan | undefined> {
  return (await isSmall(db, input).catch(() => false)) ? plan(db, input) : undefined;
}

export function commit(db: Db, { target, options, body }: TofuInput, write: Write): Promise<string> {
  const form = parseForm<TofuCommit>(TofuCommit, body);
  return commitForTofu(db, target, form, options, withHistory(write, form));
}

export async function verify(body: Uint8Array | undefined, served: Spool): Promise<string> {
  return verifyForTofu(parseForm<TofuCommit>(TofuCommit, body).payload, await parseSpool<Served>(served));
}

export function destroy(db: Db, { target, options, body }: TofuInput, write?: Write): Promise<string> {
  const form = parseForm<TofuDestroy>(TofuDestroy, body);
  return destroyForTofu(db, target, form.state, options, write && withHistory(write, form));
}
