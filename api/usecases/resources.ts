import { encodeSet } from '../../core/codec/records.ts';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { declarationOf } from '../../core/model/declarations.ts';
import { DEFINITION_KINDS, KINDS, type Kind, type Records } from '../../core/model/records.ts';
import { disruptedHosts, enforceBrake } from '../../core/plan/brake.ts';
import type { Effect, HostEffect } from '../../core/plan/effect.ts';
import { PROVIDER_STATE } from '../../core/plan/holds.ts';
import { refuseUnshown, type ShowsValue, showing } from '../../core/plan/host-lines.ts';
import { markOf } from '../../core/plan/marks.ts';
import { certaintyOf, isOnlyOwnValuesLate } from '../../core/plan/outline.ts';
import type { StoredRecords } from '../../core/plan/reconcile.ts';
import { asSet } from '../../core/plan/record-steps.ts';
import { digestOfRecord } from '../../core/plan/record-writes.ts';
import { SensitiveFields } from '../../core/plan/sensitive.ts';
import type * as api from '../../core/schemas/resources.ts';
import { microsecondsNow } from '../store/clock.ts';
import { readHolds } from '../store/holds.ts';
import { lastApplies } from '../store/last-applies.ts';
import { nodesNamed } from '../store/nodes.ts';
import { readMoment } from '../store/past.ts';
import { findRecord } from '../store/records.ts';
import type { Db } from '../store/tables.ts';
import { earlierEffect } from './earlier-effect.ts';
import { digest, readHostCounts } from './effect.ts';
import { proposeRecords } from './record-resources.ts';
import type { ProposedChange, ResourceCaller, ResourceProposal } from './resource-proposal.ts';
import { proposeStack, readHeldStack } from './stack-resources.ts';
import { readStoredStack } from './stored-stack.ts';

// Reading, planning and committing the resources of the provider. Each runs inside a transaction.

async function readRecords(tx: Db, kind: Kind, names: string[]): Promise<(api.StoredResource | null)[]> {
  const records = new Map<string, Records[Kind] | undefined>();
  if (kind === 'node') for (const node of await nodesNamed(tx, names)) records.set(node.certname, node);
  else for (const name of names) records.set(name, await findRecord(tx, kind, name));
  const holds = await readHolds(tx, kind, names);
  return names.map((name) => {
    const record = records.get(name);
    if (!record) return null;
    const declared = 'placement' in record ? declarationOf(record) : (record as Records['role']);
    const revision = { digest: digestOfRecord(kind, record, digest), mark: holds.get(name)?.mark };
    return { set: encodeSet(asSet(kind, [declared])), stack: record.stack, revision };
  });
}

async function readStack(tx: Db, query: api.ResourceQuery): Promise<api.StoredResource | null> {
  const stack = query.name;
  const held = await readHeldStack(tx, stack);
  const { stored } = await readStoredStack(tx, stack, []);
  const [environments, roles] = DEFINITION_KINDS.map((kind) => {
    const named = new Set(query[KINDS[kind].section]);
    return [...stored[kind].values()].filter((its) => its.stack === stack || named.has(its.name)) as Records['role'][];
  });
  const groups = [...stored.group.values()].filter((group) => group.stack === stack);
  const nodes = [...stored.node.values()].map(declarationOf);
  if (!held.isApplied && nodes.length + groups.length === 0) return null;
  const revision = { digest: held.digest, mark: held.hold.mark };
  return { set: encodeSet({ environments, roles, groups, nodes }), stack, revision };
}

export async function readResources(tx: Db, { kind, resources }: api.ResourcesQuery): Promise<api.StoredResources> {
  const as_of = await readMoment(tx);
  if (kind !== 'stack')
    return {
      as_of,
      resources: await readRecords(
        tx,
        kind,
        resources.map(({ name }) => name),
      ),
    };
  const stacks = [];
  for (const query of resources) stacks.push(await readStack(tx, query));
  return { as_of, resources: stacks };
}

function proposeChanges(tx: Db, caller: ResourceCaller, request: api.ResourceChanges): Promise<ResourceProposal> {
  const { kind, changes } = request;
  if (kind !== 'node' && changes.length !== 1)
    throw new EncapiError('bad_request', `give one change of a ${kind} at a time`);
  return kind === 'stack' ? proposeStack(tx, caller, request) : proposeRecords(tx, caller, { ...request, kind });
}

/**
 * tofu does not tell a provider which values are sensitive. So a plan shows a value only from a stack that is applied in
 * another way, and only if that has not marked it.
 */
async function readShowsValue(tx: Db, stored: StoredRecords, written: string | null | undefined): Promise<ShowsValue> {
  const owners = [...stored.role.values(), ...stored.group.values()].flatMap(({ stack }) => stack ?? []);
  const applies = owners.length > 0 ? [...(await lastApplies(tx, { stacks: [...new Set(owners)] })).values()] : [];
  const open = applies.filter(({ stack, holder }) => stack !== written && !holder?.startsWith(PROVIDER_STATE));
  const sensitive = new Map<unknown, SensitiveFields>(
    open.map((last) => [last.stack, new SensitiveFields(last.sensitive)]),
  );
  return ({ group }, role, field) => {
    const source = group === undefined ? stored.role.get(role ?? '') : stored.group.get(group);
    return sensitive.get(source?.stack)?.has(field) === false;
  };
}

function notesOf({ parting }: ProposedChange): string[] {
  return parting?.kind === 'keep' && parting.note ? [parting.note] : [];
}

export async function planResources(
  tx: Db,
  caller: ResourceCaller,
  request: api.ResourceChanges,
): Promise<api.ResourcePlans> {
  const { kind, changes, as_of } = request;
  const proposal = await proposeChanges(tx, caller, request);
  // A deletion is planned only once.
  const isRepeatable = changes.some(({ set }) => set);
  const earlier = as_of && isRepeatable ? await earlierEffect(tx, as_of, proposal) : undefined;
  const { effect, stored } = earlier ?? proposal;
  const showsValue =
    kind === 'node' || kind === 'stack'
      ? await readShowsValue(tx, stored, kind === 'stack' ? changes[0]?.stack : null)
      : undefined;
  const show = showing(effect, showsValue);
  const groups = [...proposal.groups.all, ...proposal.steps.group.flatMap(({ after }) => after ?? [])];
  const counts = request.count_hosts ? await readHostCounts(tx, proposal.groups) : undefined;
  return {
    as_of: as_of ?? (await readMoment(tx)),
    changes: proposal.changes.map((change) => {
      const { certnames, outline, exists, parting, notes, warnings } = change;
      const own = (of: Effect): HostEffect[] =>
        of.hosts.filter(({ certname }) => certnames?.includes(certname) ?? true);
      // A node that is handed over is not deleted, and the nodes that the run has created since are not reclassified.
      const hosts = own(certnames ? proposal.effect : effect);
      return {
        ...show(own(effect)),
        is_certain: !outline || isOnlyOwnValuesLate(outline, groups),
        exists,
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
  caller: ResourceCaller,
  request: api.ResourceChanges,
): Promise<api.CommittedResources> {
  const { changes, run, shown = { deleted: [], reclassified: {}, named: [] } } = request;
  if (changes.some(({ unknown }) => unknown?.length))
    throw new EncapiError('bad_request', 'only a plan may have unknown values');
  const proposal = await proposeChanges(tx, caller, { ...request, shown });
  const exists = proposal.changes.find((change) => change.exists)?.exists;
  if (exists) throw new EncapiError('conflict', exists);
  refuseUnshown(proposal.effect, shown);
  enforceBrake(proposal.brake, request.allow_mass_change === true);
  const committed = await proposal.commit(markOf(await microsecondsNow(tx), run));
  return {
    changes: committed.map((result, index) => ({
      ...result,
      notes: notesOf(proposal.changes[index] as ProposedChange),
    })),
  };
}
