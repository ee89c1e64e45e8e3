import { setTimeout as sleep } from 'node:timers/promises';
import { EncapiError } from '../core/errors/encapi-error.ts';
import { keyOf, type ResourceKind } from '../core/model/resources.ts';
import { brakeReason, type DisruptedHost, enforceBrake, type HostCounts, isMany } from '../core/plan/brake.ts';
import { roleInUse } from '../core/plan/record-writes.ts';
import type { Connection } from './connection.ts';
import type { PlannedRecords } from './planned-records.ts';

// The refusals that depend on all the resources of a plan: a resource that exists already, a role in use, a record that moves between resources, and the brake.
//
// A handover can lift each, but tofu plans its two halves in any order, and does not say when it has planned the last
// resource. So one call waits, while all others go on, until the objection is lifted or tofu has gone quiet.

const QUIET_MS = 3000;
const POLL_MS = 25;
const MOVING_ADVICE =
  'If a resource is going, forget it with `tofu state rm` or a `removed` block, and run tofu with ENCAPI_TAKE_OVER=<stack>. ' +
  'If both stay, move the record with take_from, and remove it from the old one in a later run';

type Objection = 'exists' | 'in use' | 'moves' | 'brake';

interface Disruption {
  hosts: DisruptedHost[];
  /** Why the change needs the brake released by itself, if it does. */
  reason?: string;
  /** The key of the resource whose deletion causes it. */
  deletionOf?: string;
  /** Set if a host counts as deleted only because a certname is unknown. */
  isInDoubt?: boolean;
}

export class Objections {
  private readonly handovers = new Map<string, Promise<void>>();
  private readonly existing = new Map<string, string>();
  private readonly disruptions: Disruption[] = [];
  private counts?: Promise<HostCounts>;
  private knownCounts?: HostCounts;
  private readonly waiting = new Set<Objection>();
  private readonly raised = new Map<Objection, string>();
  private calls = 0;
  private lastCallAt = 0;

  constructor(
    private readonly connection: Connection,
    private readonly records: PlannedRecords,
  ) {}

  /** Every call of tofu goes through here. */
  async track<Result>(call: () => Promise<Result>): Promise<Result> {
    this.calls++;
    try {
      return await call();
    } finally {
      this.calls--;
      this.lastCallAt = performance.now();
    }
  }

  /** Notes that the state holds a resource, or that the plan creates it. Both together make a handover. */
  async note(half: 'inState' | 'created', kind: ResourceKind, name: string): Promise<boolean> {
    const key = keyOf(kind, name);
    this.records.note(half, kind, name);
    if (!this.records.isHandedOver(key)) return false;
    const announced = this.handovers.get(key) ?? this.connection.announceHandover(kind, [name]);
    this.handovers.set(key, announced);
    await announced;
    return true;
  }

  async refuseExisting(key: string, message: string): Promise<void> {
    this.existing.set(key, message);
    const reason = await this.settled('exists', true, () => {
      const open = [...this.existing].filter(([each]) => !this.handovers.has(each));
      const first = open.find(([each]) => each === key) ?? open[0];
      const others = open.flatMap(([each]) => (each === first?.[0] ? [] : each));
      return first && first[1] + (others.length > 0 ? `.\n\nThese exist too: ${others.sort().join(', ')}` : '');
    });
    if (reason) throw new EncapiError('conflict', reason);
  }

  /** A record that one resource deletes and another declares would be missing for a while, or for good. */
  async refuseMoves(): Promise<void> {
    const { deleters, declarers, moving } = this.records;
    const reason = await this.settled('moves', true, () => {
      for (const record of moving) {
        const from = deleters.get(record) ?? '';
        const to = declarers.get(record);
        const by = (resource?: string): string =>
          resource === record ? 'as a resource of its own' : `with ${resource}`;
        if (this.handovers.has(from)) moving.delete(record);
        else if (from === to)
          return `this plan deletes ${from} at one address, and imports it at another; use a \`moved\` block instead`;
        else return `this plan deletes ${record} ${by(from)}, and also declares it ${by(to)}. ${MOVING_ADVICE}`;
      }
      return undefined;
    });
    if (reason) throw new EncapiError('conflict', reason);
  }

  async refuseRolesInUse(): Promise<void> {
    const reason = await this.settled('in use', true, () => {
      const kept = this.records.keptRole();
      return kept && roleInUse(...kept).message;
    });
    if (reason) throw new EncapiError('in_use', reason);
  }

  async enforceBrake(disruption: Disruption): Promise<void> {
    if (this.connection.allowsMassChange || (disruption.hosts.length === 0 && !disruption.reason)) return;
    this.disruptions.push(disruption);
    if (isMany(this.disrupted().length, 0)) this.counts ??= this.connection.hostCounts();
    if (this.counts) this.knownCounts = await this.counts;
    const mayBeLifted = this.disruptions.some(({ deletionOf }) => deletionOf);
    const reason = await this.settled('brake', mayBeLifted, () => {
      const own = this.remaining().find((each) => each.reason)?.reason;
      return own ?? (this.knownCounts && brakeReason(this.disrupted(), this.knownCounts));
    });
    const doubt = this.disruptions.some(({ isInDoubt }) => isInDoubt)
      ? ', counting each whose certname is unknown until the apply'
      : '';
    enforceBrake(reason && reason + doubt, false);
  }

  /** tofu goes on with other resources after an error, and the brake must hold those too. */
  refuseAfterBrake(): void {
    enforceBrake(this.raised.get('brake'), false);
  }

  private remaining(): Disruption[] {
    return this.disruptions.filter(({ deletionOf }) => !deletionOf || !this.handovers.has(deletionOf));
  }

  private disrupted(): DisruptedHost[] {
    return [...new Map(this.remaining().flatMap(({ hosts }) => hosts.map((host) => [host.certname, host]))).values()];
  }

  /** The objection that stands in the end, unless another call has raised it or is waiting to. */
  private async settled(
    kind: Objection,
    mayBeLifted: boolean,
    objection: () => string | undefined,
  ): Promise<string | undefined> {
    if (this.waiting.has(kind) || this.raised.has(kind)) return undefined;
    this.waiting.add(kind);
    const since = performance.now();
    const isQuiet = (): boolean =>
      this.calls <= this.waiting.size && performance.now() - Math.max(since, this.lastCallAt) > QUIET_MS;
    while (mayBeLifted && objection() && !isQuiet()) await sleep(POLL_MS);
    this.waiting.delete(kind);
    const reason = objection();
    if (reason) this.raised.set(kind, reason);
    return reason;
  }
}
