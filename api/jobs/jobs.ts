import { definitionView, nodeView } from '../../core/codec/views.ts';
import { noSuchStack } from '../../core/errors/encapi-error.ts';
import type { DefinitionKind } from '../../core/model/records.ts';
import type { HistoryFilter, Redaction, RedactionBody, RevertBody } from '../../core/schemas/history.ts';
import type { NodeBody, NodeFilter, NodeView, RoleBody, RoleView } from '../../core/schemas/records.ts';
import type { ResourcesQuery } from '../../core/schemas/resources.ts';
import type { Plan, Retirement } from '../../core/schemas/stacks.ts';
import type { TofuPlan } from '../../core/schemas/tofu.ts';
import { jsonList, jsonWithList } from '../json/stream.ts';
import { readCompilerLookups } from '../store/compilers.ts';
import { stackDetails, stackSummaries } from '../store/stack-summaries.ts';
import type { Db } from '../store/tables.ts';
import { readTransaction, type Write, writeTransaction } from '../store/transactions.ts';
import { type ExplainRequest, explainNode } from '../usecases/explain.ts';
import { exportJson } from '../usecases/export.ts';
import { factViews } from '../usecases/facts.ts';
import type { GateSubmission } from '../usecases/gate-results.ts';
import { groupMembers, groupSummaries } from '../usecases/groups.ts';
import { historyEntries, hostEntries } from '../usecases/history.ts';
import { matchingNodes } from '../usecases/node-search.ts';
import { nonconformingRows } from '../usecases/nonconforming.ts';
import type { StackTarget } from '../usecases/proposal.ts';
import { type Reader, shownTo } from '../usecases/reader.ts';
import type { Written } from '../usecases/records.ts';
import { type EstateRequest, readEstate, readResources } from '../usecases/resource-reads.ts';
import type { RevertTarget } from '../usecases/revert.ts';
import type { WriteLimits } from '../usecases/write-limits.ts';
import { CONSOLE_JOBS } from './console-jobs.ts';
import type { ResourceInput } from './resource-jobs.ts';
import { type Spool, spool } from './spool.ts';
import type { PlanInput, TofuInput } from './tofu-jobs.ts';

// The requests whose cost grows with the number of nodes or the history. They run on other threads than lookups do.

type StackInput = { target: StackTarget; body: Uint8Array | undefined };

type NodeInput = { certname: string; body: NodeBody; limits: WriteLimits };

type DefinitionInput = WriteLimits & { kind: DefinitionKind; name: string; body: RoleBody; allowMassChange?: boolean };

// These modules load the schemas, which is slow, and reads do not need them.
const applying = (): Promise<typeof import('../usecases/apply.ts')> => import('../usecases/apply.ts');
const gateResults = (): Promise<typeof import('../usecases/gate-results.ts')> => import('../usecases/gate-results.ts');
const resourceJobs = (): Promise<typeof import('./resource-jobs.ts')> => import('./resource-jobs.ts');
const tofuJobs = (): Promise<typeof import('./tofu-jobs.ts')> => import('./tofu-jobs.ts');

/** Each of these writes if it is given `write`, and otherwise says what it would do. */
export const CHANGE_JOBS = {
  async reconcile(db: Db, { target, body }: StackInput, write?: Write): Promise<Spool> {
    const plan = await (await applying()).reconcileStack(db, target, body, write);
    return spool(jsonWithList(plan, 'changes', plan.changes));
  },

  deleteStack: async (db: Db, input: { target: StackTarget; options: Retirement }, write?: Write): Promise<Plan> =>
    (await applying()).deleteStack(db, input.target, input.options, write),

  async putDefinition(db: Db, input: DefinitionInput, write: Write): Promise<Written<RoleView>> {
    const { putDefinition } = await import('../usecases/records.ts');
    const { kind, name, body } = input;
    const { record, warnings } = await writeTransaction(db, write, (tx) => putDefinition(tx, kind, name, body, input));
    return { record: definitionView(record), warnings };
  },

  async putNode(db: Db, { certname, body, limits }: NodeInput, write: Write): Promise<Written<NodeView>> {
    const { putNode } = await import('../usecases/records.ts');
    return writeTransaction(db, write, (tx) => putNode(tx, certname, body, limits));
  },

  storeGateResult: async (db: Db, submission: GateSubmission): Promise<Spool> =>
    spool([`${JSON.stringify(await (await gateResults()).submitGateResult(db, submission))}\n`]),

  changeResources: async (db: Db, input: ResourceInput, write?: Write): Promise<Spool> =>
    (await resourceJobs()).changeResources(db, input, write),

  tofuPlan: async (db: Db, input: PlanInput): Promise<TofuPlan> => (await tofuJobs()).plan(db, input),

  tofuCommit: async (db: Db, input: TofuInput, write: Write): Promise<string> =>
    (await tofuJobs()).commit(db, input, write),

  tofuVerify: async (_db: Db, { body, served }: Pick<TofuInput, 'body'> & { served: Spool }): Promise<string> =>
    (await tofuJobs()).verify(body, served),

  tofuDestroy: async (db: Db, input: TofuInput, write?: Write): Promise<string> =>
    (await tofuJobs()).destroy(db, input, write),

  async revert(
    db: Db,
    { target, options, limits }: { target: RevertTarget; options: RevertBody; limits: WriteLimits },
    write: Write,
  ): Promise<Spool> {
    const { revertChangesets } = await import('../usecases/revert.ts');
    const revert = await writeTransaction(db, write, (tx) => revertChangesets(tx, target, options, limits));
    return spool(jsonWithList(revert, 'changes', revert.changes));
  },

  async redact(db: Db, target: RedactionBody, write?: Write): Promise<Redaction> {
    const { redact } = await import('../usecases/redact.ts');
    const work = (tx: Db): Promise<Redaction> => redact(tx, target, { preview: !write });
    return write ? writeTransaction(db, write, work) : readTransaction(db, work);
  },
};

export const JOBS = {
  ...CONSOLE_JOBS,
  ...CHANGE_JOBS,

  listStacks: async (db: Db, _input: object): Promise<Spool> =>
    spool(jsonList(await readTransaction(db, (tx) => stackSummaries(tx)))),

  async stackDetails(db: Db, { stack }: { stack: string }): Promise<Spool> {
    const details = await readTransaction(db, (tx) => stackDetails(tx, stack));
    if (!details) throw noSuchStack(stack);
    return spool(jsonWithList(details, 'members', details.members));
  },

  readResources: async (db: Db, query: ResourcesQuery & Reader): Promise<Spool> =>
    spool([JSON.stringify(await readTransaction(db, (tx) => readResources(tx, query, query)))]),

  readEstate: async (db: Db, query: EstateRequest): Promise<Spool> =>
    spool([JSON.stringify(await readTransaction(db, (tx) => readEstate(tx, query)))]),

  listGroups: async (db: Db, reader: Reader): Promise<Spool> =>
    spool(jsonList(await readTransaction(db, async (tx) => groupSummaries(tx, await shownTo(tx, reader))))),

  listFacts: (db: Db, _input: object): Promise<Spool> => readTransaction(db, (tx) => spool(jsonList(factViews(tx)))),

  async groupMembers(db: Db, { name }: { name: string }): Promise<Spool> {
    const members = await readTransaction(db, (tx) => groupMembers(tx, name));
    return spool(jsonWithList(members, 'nodes', members.nodes));
  },

  /** `next` is where the following page starts, if there may be one. */
  async listNodes(db: Db, filter: NodeFilter & Reader): Promise<Spool & { next?: string }> {
    let count = 0;
    let next: string | undefined;
    async function* views(tx: Db): AsyncGenerator<unknown> {
      const shown = await shownTo(tx, filter);
      for await (const node of matchingNodes(tx, filter)) {
        if (++count === filter.limit) next = node.certname;
        yield nodeView(shown(node));
      }
    }
    return { ...(await readTransaction(db, (tx) => spool(jsonList(views(tx))))), next };
  },

  export: (db: Db, { stack, ...reader }: { stack?: string } & Reader): Promise<Spool> =>
    readTransaction(db, async (tx) => spool(await exportJson(tx, stack, await shownTo(tx, reader)))),

  latestGateResult: async (db: Db, reader: Reader): Promise<Spool> =>
    spool([`${JSON.stringify(await (await gateResults()).readLatestGateResult(db, reader))}\n`]),

  async compilerLookups(db: Db, _input: object): Promise<Spool> {
    const lookups = await readTransaction(db, readCompilerLookups);
    return spool(jsonWithList(lookups, 'hosts', lookups.hosts));
  },

  nonconforming: async (db: Db, _input: object): Promise<Spool> => spool(jsonList(await nonconformingRows(db))),

  history(db: Db, { host, ...filter }: HistoryFilter): Promise<Spool> {
    if (host === undefined) return spool(jsonList(historyEntries(db, filter)));
    return readTransaction(db, async (tx) => spool(jsonList(await hostEntries(tx, host, filter))));
  },

  async explain(db: Db, request: ExplainRequest): Promise<Spool> {
    const explanation = await readTransaction(db, (tx) => explainNode(tx, request));
    return spool(jsonWithList(explanation, 'values', explanation.values));
  },
};

export type JobName = keyof typeof JOBS;
export type JobInput<Name extends JobName> = Parameters<(typeof JOBS)[Name]>[1];
export type JobResult<Name extends JobName> = Awaited<ReturnType<(typeof JOBS)[Name]>>;
