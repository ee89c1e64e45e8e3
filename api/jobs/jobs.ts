import { nodeView } from '../../core/codec/views.ts';
import { noSuchStack } from '../../core/errors/encapi-error.ts';
import type { HistoryFilter, Redaction, RedactionBody } from '../../core/schemas/history.ts';
import type { NodeFilter } from '../../core/schemas/records.ts';
import type { Plan, Retirement } from '../../core/schemas/stacks.ts';
import type { TofuPlan } from '../../core/schemas/tofu.ts';
import { jsonList, jsonWithList } from '../json/stream.ts';
import { stackDetails, stackSummaries } from '../store/stack-summaries.ts';
import type { Db } from '../store/tables.ts';
import { type Author, readTransaction, type Write, writeTransaction } from '../store/transactions.ts';
import { type ExplainRequest, explainNode } from '../usecases/explain.ts';
import { exportJson } from '../usecases/export.ts';
import { groupMembers, groupSummaries } from '../usecases/groups.ts';
import { historyEntries } from '../usecases/history.ts';
import { matchingNodes } from '../usecases/node-search.ts';
import { nonconformingRows } from '../usecases/nonconforming.ts';
import type { StackTarget } from '../usecases/proposal.ts';
import type { RevertOptions } from '../usecases/revert.ts';
import { CONSOLE_JOBS } from './console-jobs.ts';
import { type Spool, spool } from './spool.ts';
import type { PlanInput, TofuInput } from './tofu-jobs.ts';

// The requests whose cost grows with the number of nodes or the history. They run on other threads than lookups do.

export interface JobContext {
  db: Db;
  isAbandoned: () => boolean;
}

interface StackInput {
  target: StackTarget;
  body: Uint8Array | undefined;
}

async function reconcile(db: Db, { target, body }: StackInput, write?: Write): Promise<Spool> {
  // The schemas are slow to load, and reads do not need them.
  const { parseStackRequest, reconcileStack } = await import('../usecases/apply.ts');
  const plan: Plan = await reconcileStack(db, target, parseStackRequest(body), write);
  return spool(jsonWithList(plan, 'changes', plan.changes));
}

interface DeletionInput {
  target: StackTarget;
  options: Retirement;
}

async function deletion(db: Db, { target, options }: DeletionInput, write?: Write): Promise<Plan> {
  return (await import('../usecases/apply.ts')).deleteStack(db, target, options, write);
}

const tofuJobs = (): Promise<typeof import('./tofu-jobs.ts')> => import('./tofu-jobs.ts');

export const JOBS = {
  ...CONSOLE_JOBS,

  plan: ({ db }: JobContext, input: StackInput): Promise<Spool> => reconcile(db, input),

  apply: ({ db, isAbandoned }: JobContext, input: StackInput & { author: Author }): Promise<Spool> =>
    reconcile(db, input, { author: input.author, isAbandoned }),

  planDeletion: ({ db }: JobContext, input: DeletionInput): Promise<Plan> => deletion(db, input),

  deleteStack: ({ db, isAbandoned }: JobContext, input: DeletionInput & { author: Author }): Promise<Plan> =>
    deletion(db, input, { author: input.author, isAbandoned }),

  tofuPlan: async ({ db }: JobContext, input: PlanInput): Promise<TofuPlan> => (await tofuJobs()).plan(db, input),

  tofuCommit: async ({ db, isAbandoned }: JobContext, input: TofuInput & { author: Author }): Promise<string> =>
    (await tofuJobs()).commit(db, input, { author: input.author, isAbandoned }),

  tofuVerify: async (
    _context: JobContext,
    { body, served }: Pick<TofuInput, 'body'> & { served: Spool },
  ): Promise<string> => (await tofuJobs()).verify(body, served),

  tofuGuard: async ({ db }: JobContext, input: TofuInput): Promise<string> => (await tofuJobs()).destroy(db, input),

  tofuDestroy: async ({ db, isAbandoned }: JobContext, input: TofuInput & { author: Author }): Promise<string> =>
    (await tofuJobs()).destroy(db, input, { author: input.author, isAbandoned }),

  listStacks: async ({ db }: JobContext, _input: object): Promise<Spool> =>
    spool(jsonList(await readTransaction(db, (tx) => stackSummaries(tx)))),

  async stackDetails({ db }: JobContext, { stack }: { stack: string }): Promise<Spool> {
    const details = await readTransaction(db, (tx) => stackDetails(tx, stack));
    if (!details) throw noSuchStack(stack);
    return spool(jsonWithList(details, 'members', details.members));
  },

  listGroups: async ({ db }: JobContext, _input: object): Promise<Spool> =>
    spool(jsonList(await readTransaction(db, groupSummaries))),

  async groupMembers({ db }: JobContext, { name }: { name: string }): Promise<Spool> {
    const members = await readTransaction(db, (tx) => groupMembers(tx, name));
    return spool(jsonWithList(members, 'nodes', members.nodes));
  },

  async revert({ db, isAbandoned }: JobContext, input: RevertOptions & { id: number; author: Author }): Promise<Spool> {
    const { revertChangeset } = await import('../usecases/revert.ts');
    const write = { author: input.author, isAbandoned };
    const revert = await writeTransaction(db, write, (tx) => revertChangeset(tx, input.id, input));
    return spool(jsonWithList(revert, 'changes', revert.changes));
  },

  async planRedaction({ db }: JobContext, target: RedactionBody): Promise<Redaction> {
    const { redact } = await import('../usecases/redact.ts');
    return readTransaction(db, (tx) => redact(tx, target, { preview: true }));
  },

  async redact(
    { db, isAbandoned }: JobContext,
    { author, ...target }: RedactionBody & { author: Author },
  ): Promise<Redaction> {
    const { redact } = await import('../usecases/redact.ts');
    return writeTransaction(db, { author, isAbandoned }, (tx) => redact(tx, target, { preview: false }));
  },

  /** `next` is where the following page starts, if there may be one. */
  async listNodes({ db }: JobContext, filter: NodeFilter): Promise<Spool & { next?: string }> {
    let [count, next]: [number, string | undefined] = [0, undefined];
    async function* views(tx: Db): AsyncGenerator<unknown> {
      for await (const node of matchingNodes(tx, filter)) {
        if (++count === filter.limit) next = node.certname;
        yield nodeView(node);
      }
    }
    return { ...(await readTransaction(db, (tx) => spool(jsonList(views(tx))))), next };
  },

  export: ({ db }: JobContext, { stack }: { stack?: string }): Promise<Spool> =>
    readTransaction(db, async (tx) => spool(await exportJson(tx, stack))),

  nonconforming: async ({ db }: JobContext, _input: object): Promise<Spool> =>
    spool(jsonList(await nonconformingRows(db))),

  history: ({ db }: JobContext, filter: HistoryFilter): Promise<Spool> => spool(jsonList(historyEntries(db, filter))),

  async explain({ db }: JobContext, request: ExplainRequest): Promise<Spool> {
    const explanation = await readTransaction(db, (tx) => explainNode(tx, request));
    return spool(jsonWithList(explanation, 'values', explanation.values));
  },
};

export type JobName = keyof typeof JOBS;
export type JobInput<Name extends JobName> = Parameters<(typeof JOBS)[Name]>[1];
export type JobResult<Name extends JobName> = Awaited<ReturnType<(typeof JOBS)[Name]>>;
