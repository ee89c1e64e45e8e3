import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError } from '../client/api-error.ts';
import { EncapiClient } from '../client/client.ts';
import { allowsMassChange, type ClientOptions, NoAnswerError } from '../client/transport.ts';
import type { ResourceKind } from '../core/model/resources.ts';
import type { HostCounts } from '../core/plan/brake.ts';
import type * as api from '../core/schemas/resources.ts';
import { Batcher } from './batcher.ts';
import { EstateCopy } from './estate-copy.ts';
import { checkedOutCommit, type Tofu } from './surroundings.ts';

// The provider's requests to the server.

type Shown = NonNullable<api.ResourceChanges['shown']>;

export interface PlanItem {
  kind: ResourceKind;
  change: api.ResourceChange;
  asOf?: string;
  declared: NonNullable<api.ResourceChanges['declared']>;
}

export interface CommitItem extends Omit<PlanItem, 'asOf'> {
  /** Is asked just before the request is sent, when no other write of this run is under way. */
  shown: () => Shown;
  isReleased: boolean;
}

/** Stands in for the name of a new resource while that is unknown. */
export const UNKNOWN_NAME = 'known-after-apply';

/** Copying a node costs about this many times less than asking for one. */
const NODES_COPIED_FOR_EACH = 100;
const NAMES_AT_ONCE = 1000;
const RETRY_DELAYS_MS = [250, 500, 1000, 2000];

/** Whether the request may have got through, or may get through if it is repeated. */
export function isOutage(error: unknown): boolean {
  if (error instanceof ApiError) return [502, 503, 504].includes(error.status) && error.code !== 'writes_disabled';
  return error instanceof NoAnswerError;
}

/** Every request is safe to repeat: a commit is conditional, and the server knows its own run's earlier write. */
export async function retrying<Result>(request: () => Promise<Result>): Promise<Result> {
  for (const delay of RETRY_DELAYS_MS) {
    try {
      return await request();
    } catch (error) {
      if (!isOutage(error) || (error instanceof NoAnswerError && error.isTimeout)) throw error;
      await sleep(delay);
    }
  }
  return request();
}

export class Connection {
  /** tofu starts a provider for each plan and for each apply, so this id stands for one of those. */
  readonly run: string;
  readonly client: EncapiClient;
  readonly takesOver = process.env.ENCAPI_TAKE_OVER || undefined;
  readonly allowsMassChange = allowsMassChange(process.env);
  /** The moment of the first reply, before this run has written anything. */
  private firstMoment?: string;
  private copy?: EstateCopy;
  private nodesAsked = 0;
  /** After this many nodes the copy is asked for, and once more if the server had too many for that. */
  private readonly copyAfter = [20, 200];
  private writer?: Promise<EncapiClient>;
  private readonly common: Pick<api.ResourceChanges, 'run' | 'take_over' | 'own_plans'>;

  constructor(
    tofu: Tofu,
    private readonly options: ClientOptions,
  ) {
    this.run = `${tofu.id}-${randomUUID()}`;
    // A saved plan could create a resource that exists only because it had seen the handover itself.
    const own_plans = tofu.hasEarlierPlan ? '' : tofu.id;
    this.common = { run: this.run, own_plans, take_over: this.takesOver };
    this.client = new EncapiClient(options);
  }

  private readonly reads = new Batcher<{ kind: ResourceKind; query: api.ResourceQuery }, api.StoredResource | null>(
    async (items) => {
      const request = { kind: items[0].kind, resources: items.map(({ query }) => query) };
      const { as_of, resources } = await retrying(() => this.client.readResources(request));
      this.firstMoment ??= as_of;
      return resources;
    },
  );

  private readonly plans = new Batcher<PlanItem, api.ResourcePlan>(async (items) => {
    const [{ kind, asOf = this.firstMoment, declared }] = items;
    const request = { ...this.common, kind, as_of: asOf, declared, changes: items.map(({ change }) => change) };
    const { as_of, changes } = await retrying(() => this.client.planResources(request));
    if (!asOf) this.firstMoment ??= as_of;
    return changes;
  });

  private readonly commits = new Batcher<CommitItem, api.CommittedResource>(async (items) => {
    const [{ kind, isReleased, declared }] = items;
    // What is created later in the run is shown as of the moment before any write.
    if (!this.firstMoment) await this.momentNow();
    const { gitCommit } = this.options;
    this.writer ??= Promise.resolve(gitCommit ?? checkedOutCommit()).then(
      (commit) => new EncapiClient({ ...this.options, gitCommit: commit }),
    );
    const writer = await this.writer;
    const parts = items.map((item) => item.shown());
    const shown = {
      deleted: parts.flatMap(({ deleted }) => deleted),
      reclassified: Object.assign({}, ...parts.map(({ reclassified }) => reclassified)),
      named: parts.flatMap(({ named }) => named),
    };
    const changes = items.map(({ change }) => change);
    const request = { ...this.common, kind, changes, shown, declared, allow_mass_change: isReleased };
    return (await retrying(() => writer.commitResources(request))).changes;
  });

  private async momentNow(): Promise<void> {
    const { as_of } = await retrying(() => this.client.readResources({ kind: 'node', resources: [] }));
    this.firstMoment ??= as_of;
  }

  /** Fetches the copy once the run has enough nodes to be worth it. If that fails, the server answers each request instead. */
  private estateCopy(): EstateCopy | undefined {
    const as_of = this.firstMoment;
    this.nodesAsked++;
    if (as_of && !this.copy && this.nodesAsked >= (this.copyAfter[0] ?? Number.POSITIVE_INFINITY)) {
      const most_nodes = NODES_COPIED_FOR_EACH * Number(this.copyAfter.shift());
      this.client.estate({ as_of, most_nodes }).then(
        (estate) => {
          if (estate.nodes) this.copy = new EstateCopy(estate);
        },
        () => {},
      );
    }
    return this.copy;
  }

  async read(
    kind: ResourceKind,
    query: api.ResourceQuery,
  ): Promise<{ stored: api.StoredResource | null; asOf?: string }> {
    const copied = kind === 'node' ? this.estateCopy()?.node(query.name) : undefined;
    const stored = copied ?? (await this.reads.add({ kind, query }, kind === 'stack' ? undefined : kind));
    return { stored, asOf: this.firstMoment };
  }

  async plan(item: PlanItem): Promise<api.ResourcePlan> {
    const { kind, change, asOf, declared } = item;
    const plain = kind === 'node' && !change.prior ? this.estateCopy()?.planOfNewNode(change, declared) : undefined;
    return plain ?? this.plans.add(item, batchKey(item, [asOf, declared]));
  }

  commit(item: CommitItem): Promise<api.CommittedResource> {
    return this.commits.add(item, batchKey(item, [item.change.stack, item.isReleased, item.declared]));
  }

  async hostCounts(): Promise<HostCounts> {
    const { host_counts } = await retrying(() =>
      this.client.planResources({ run: this.run, kind: 'node', changes: [], count_hosts: true }),
    );
    return {
      byStack: new Map(host_counts?.stacks.map(({ name, nodes }) => [name, nodes])),
      admitted: host_counts?.admitted ?? 0,
    };
  }

  async announceHandover(kind: ResourceKind, all: string[], awaited?: number): Promise<void> {
    for (let start = 0; start < all.length; start += NAMES_AT_ONCE) {
      const names = all.slice(start, start + NAMES_AT_ONCE);
      await retrying(() => this.client.announceHandover({ kind, names, plan: this.run, awaited }));
    }
  }
}

/** Only nodes go together, and only those of which no other in the request can have the same name. */
function batchKey(
  { kind, change: { prior, set } }: Pick<PlanItem, 'kind' | 'change'>,
  shared: unknown[],
): string | undefined {
  const certname = set?.nodes?.[0]?.certname;
  if (kind !== 'node' || (prior && set && prior.name !== certname) || certname === UNKNOWN_NAME) return undefined;
  return JSON.stringify([Boolean(set), ...shared]);
}
