import { decodeSet, type GivenSet } from '../core/codec/records.ts';
import { EncapiError } from '../core/errors/encapi-error.ts';
import { keyOf } from '../core/model/resources.ts';
import type { Sections } from '../core/model/tagged.ts';
import { pendingOf } from '../core/plan/joint-effect.ts';
import { mismatches } from '../core/plan/verify.ts';
import { counted, someOf } from '../core/text/display.ts';
import { type CommitItem, type Connection, isOutage, retrying } from './connection.ts';
import { errorsOf, warning } from './diagnostics.ts';
import { type Attributes, isUnknown } from './plugin/values.ts';
import type { Resource } from './schema.ts';
import { nameIn, type Outcome, type Private, priorOf, type Run, setOf } from './state.ts';

// Applying the plan of a resource.

function known(attributes: Attributes): Attributes {
  return Object.fromEntries(Object.entries(attributes).map(([name, raw]) => [name, isUnknown(raw) ? null : raw]));
}

/** Compares what a replica serves after a commit with what was declared. */
async function verifyStack({ client }: Connection, stack: string, set: Sections): Promise<void> {
  const served = await retrying(() => client.served(stack));
  const wrong = mismatches(decodeSet({ nodes: [], ...set } as object as GivenSet), decodeSet(served));
  if (wrong.length === 0) return;
  throw new EncapiError(
    'conflict',
    `the stack is stored, but the server does not serve ${counted(wrong.length, 'node')} as declared: ${someOf(wrong)}`,
  );
}

async function commit(
  run: Run,
  resource: Resource,
  prior: Attributes | null,
  planned: Attributes | null,
  kept: Private,
): Promise<Outcome> {
  const { connection, objections, changes, deferrals } = run;
  const { kind } = resource;
  const name = nameIn(resource, planned ?? prior ?? {});
  const key = keyOf(kind, name);
  objections.refuseAfterBrake();
  if (prior) deferrals.plan ??= kept.plan;
  if (planned && run.mode.endsWith('destroy'))
    throw new Error('tofu runs as a destroy, so this write has not been planned');
  const { deleted, reclassified } = planned
    ? {
        deleted: (planned.deleted_hosts ?? []) as string[],
        reclassified: (planned.reclassified_hosts ?? {}) as Record<string, string[]>,
      }
    : (kept.deletion ?? { deleted: kind === 'node' ? [name] : [], reclassified: {} });
  if (prior && !planned && kind !== 'node')
    changes.add(key, pendingOf(setOf(resource, prior), undefined, null), { deleted, reclassified });
  const { set, sensitive } = planned ? setOf(resource, planned) : {};
  const stack = planned && (kind === 'stack' ? name : (known(planned).stack as string | null));
  const item: CommitItem = {
    kind,
    change: {
      prior: prior ? priorOf(resource, prior, kept) : undefined,
      set,
      sensitive,
      stack,
      plan: prior ? kept.plan : deferrals.plan,
    },
    shown: () => ({ deleted, reclassified, named: changes.accountedFor(key, kind === 'node' ? [name] : undefined) }),
    isReleased: connection.allowsMassChange || kept.deletion?.isReleased === true,
    declared: changes.defined,
  };
  const committed = await connection.commit(item);
  if (committed.is_deferred) deferrals.add(item);
  // A creation of that name may be waiting.
  if (committed.is_deferred && !planned) await objections.note('inState', kind, name);
  // The plan of a deletion has given its notes already.
  const diagnostics =
    kept.deletion && !planned ? [] : committed.notes.map((note) => warning('encapi has left a resource', `${note}.`));
  if (!planned || !set) return { state: null, diagnostics };
  const state = {
    ...known(planned),
    revision: committed.revision.mark,
    ...(isUnknown(planned.stack) && { stack: committed.stack }),
  };
  const failures = kind === 'stack' ? await verifyStack(connection, name, set).then(() => [], errorsOf) : [];
  return { state, private: { digest: committed.revision.digest }, diagnostics: [...diagnostics, ...failures] };
}

export async function applyResource(
  run: Run,
  resource: Resource,
  prior: Attributes | null,
  planned: Attributes | null,
  kept: Private,
): Promise<Outcome> {
  run.changes.isApplying = true;
  if (planned && !isUnknown(planned.revision)) return { state: planned, private: { digest: kept.digest } };
  try {
    return await commit(run, resource, prior, planned, kept);
  } catch (error) {
    // tofu does not say which resource an error is about once its block is gone.
    const subject = prior && !planned ? `Destroying ${keyOf(resource.kind, nameIn(resource, prior))}: ` : '';
    const diagnostics = errorsOf(error, resource).map((each) => ({ ...each, detail: subject + each.detail }));
    if (!isOutage(error)) return { state: prior, private: { digest: kept.digest }, diagnostics };
    // The write may have been stored. The next refresh finds out, also for a new resource, which tofu then replaces.
    return {
      state: prior ?? (planned && known(planned)),
      private: { digest: kept.digest, lostRun: run.connection.run },
      diagnostics,
    };
  }
}
