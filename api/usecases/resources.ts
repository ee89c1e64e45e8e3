import { EncapiError } from '../../core/errors/encapi-error.ts';
import { disruptedHosts, enforceBrake } from '../../core/plan/brake.ts';
import type { Effect, HostEffect } from '../../core/plan/effect.ts';
import { refuseUnshown, showing, showsValueAmong } from '../../core/plan/host-lines.ts';
import { certaintyOf, isOnlyOwnValuesLate } from '../../core/plan/outline.ts';
import { roleInUse } from '../../core/plan/record-writes.ts';
import type * as api from '../../core/schemas/resources.ts';
import { readMoment } from '../store/past.ts';
import type { Db } from '../store/tables.ts';
import { earlierEffect } from './earlier-effect.ts';
import { readHostCounts } from './effect.ts';
import { proposeRecords } from './record-resources.ts';
import type { ProposedChange, ResourceProposal } from './resource-proposal.ts';
import { appliedStacks } from './resource-reads.ts';
import { proposeStack } from './stack-resources.ts';
import type { WriteLimits } from './write-limits.ts';

// Planning and committing the resources of the provider. Both run inside a transaction.

function proposeChanges(tx: Db, caller: WriteLimits, request: api.ResourceChanges): Promise<ResourceProposal> {
  const { kind, changes } = request;
  if (kind !== 'node' && changes.length !== 1)
    throw new EncapiError('bad_request', `give one change of a ${kind} at a time`);
  return kind === 'stack' ? proposeStack(tx, caller, request) : proposeRecords(tx, caller, { ...request, kind });
}

function notesOf({ parting }: ProposedChange): string[] {
  return parting?.kind === 'keep' && parting.note ? [parting.note] : [];
}

export async function planResources(
  tx: Db,
  caller: WriteLimits,
  request: api.ResourceChanges,
): Promise<api.ResourcePlans> {
  const { kind, changes, as_of } = request;
  const proposal = await proposeChanges(tx, caller, request);
  // A deletion is planned only once.
  const isRepeatable = changes.some(({ set }) => set);
  const earlier = as_of && isRepeatable ? await earlierEffect(tx, as_of, proposal) : undefined;
  const { effect, stored } = earlier ?? proposal;
  const owners = [...stored.role.values(), ...stored.group.values()].flatMap(({ stack }) => stack ?? []);
  // A stack that this request writes will be the provider's.
  const others = [...new Set(owners)].filter(
    (stack) => kind === 'node' || (kind === 'stack' && stack !== changes[0]?.stack),
  );
  const show = showing(effect, showsValueAmong(others.length > 0 ? await appliedStacks(tx, others) : [], stored));
  const groups = [...proposal.groups.all, ...proposal.steps.group.flatMap(({ after }) => after ?? [])];
  const counts = request.count_hosts ? await readHostCounts(tx, proposal.groups) : undefined;
  return {
    as_of: as_of ?? (await readMoment(tx)),
    changes: proposal.changes.map((change) => {
      const { certnames, outline, exists, users, parting, notes, warnings } = change;
      const own = (of: Effect): HostEffect[] =>
        of.hosts.filter(({ certname }) => certnames?.includes(certname) ?? true);
      // A node that is handed over is not deleted, and the nodes that the run has created since are not reclassified.
      const hosts = own(certnames ? proposal.effect : effect);
      return {
        ...show(own(effect), kind === 'node'),
        is_certain: !outline || isOnlyOwnValuesLate(outline, groups),
        exists,
        users,
        is_kept: parting?.kind === 'keep' || undefined,
        disrupted: disruptedHosts(outline ? hosts.filter(certaintyOf(outline, groups)) : hosts),
        brake: proposal.brake,
        notes: [...notesOf(change), ...notes],
        warnings,
      };
    }),
    host_counts: counts && {
      admitted: counts.admitted,
      stacks: Array.from(counts.byStack, ([name, nodes]) => ({ name, nodes })),
    },
  };
}

export async function commitResources(
  tx: Db,
  caller: WriteLimits,
  request: api.ResourceChanges,
): Promise<api.CommittedResources> {
  const { changes, shown = { deleted: [], reclassified: {}, named: [] } } = request;
  if (changes.some(({ unknown }) => unknown?.length))
    throw new EncapiError('bad_request', 'only a plan may have unknown values');
  const proposal = await proposeChanges(tx, caller, { ...request, shown });
  const exists = proposal.changes.find((change) => change.exists)?.exists;
  if (exists) throw new EncapiError('conflict', exists);
  const users = proposal.changes[0]?.users;
  if (users) throw roleInUse(changes[0]?.prior?.name ?? '', users);
  refuseUnshown(proposal.effect, shown);
  enforceBrake(proposal.brake, request.allow_mass_change === true);
  const committed = await proposal.commit();
  return {
    changes: committed.map((result, index) => {
      const change = proposal.changes[index] as ProposedChange;
      return { ...result, notes: notesOf(change), is_deferred: change.parting?.kind === 'deferral' || undefined };
    }),
  };
}
