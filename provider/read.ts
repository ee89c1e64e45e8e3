import { nameFieldOf, recordsOfStack } from '../core/codec/hcl.ts';
import type { Path } from '../core/errors/problem.ts';
import { type DefinitionKind, KINDS } from '../core/model/records.ts';
import { ONLY_NAMED } from '../core/model/resources.ts';
import type { Sections } from '../core/model/tagged.ts';
import { isOlder, runOf } from '../core/plan/marks.ts';
import { namesOnly, refreshedArguments } from './drift.ts';
import { type Attributes, fromStateFile, fromValue } from './plugin/values.ts';
import { EFFECT_ATTRIBUTES, type Resource, STATE_VERSION } from './schema.ts';
import { argumentsOf, nameIn, nullAttributes, type Outcome, type Private, type Run } from './state.ts';

// Loading, importing and refreshing a resource.

/** tofu asks for this before every plan and apply. Clearing the effect here keeps that of the last plan out of the next. */
export function upgradeState(resource: Resource, version: number, json: string): Attributes {
  if (version > STATE_VERSION)
    throw new Error('this state was written by a later release of the provider; install that release');
  const types = Object.fromEntries(Object.entries(resource.attributes).map(([name, { type }]) => [name, type]));
  return { ...fromStateFile(types, json), ...nullAttributes(Object.keys(EFFECT_ATTRIBUTES)) };
}

export function importResource(resource: Resource, name: string): Outcome {
  const state = { ...nullAttributes(Object.keys(resource.attributes)), [nameFieldOf(resource.kind)]: name };
  return { state, private: { isImported: true } };
}

/** Only encapi's own answer makes a resource gone. Any failure is an error. */
export async function readResource(
  { connection, objections, mode }: Run,
  resource: Resource,
  prior: Attributes,
  kept: Private,
): Promise<Outcome> {
  const { kind } = resource;
  const name = nameIn(resource, prior);
  const written = argumentsOf(resource, prior);
  const listed = (of: DefinitionKind): string[] | undefined =>
    kind === 'stack'
      ? recordsOfStack(of, written[KINDS[of].section])?.map(([, record]) => String(record.name))
      : undefined;
  const { stored, asOf } = await connection.read(kind, {
    name,
    roles: listed('role'),
    environments: listed('environment'),
  });
  if (!stored) return { state: null };

  const { mark = null, digest } = stored.revision;
  const isOwnMark = kept.isImported || (mark !== null && runOf(mark) === kept.lostRun);
  const revision = isOwnMark ? mark : (prior.revision as string | null);
  const wasOnlyNamed =
    kept.digest === undefined
      ? !kept.isImported && kind !== 'stack' && namesOnly(kind, written)
      : kept.digest === ONLY_NAMED;
  const isOnlyNamed = wasOnlyNamed && !isOwnMark;
  // The server may delete it by itself, so this state has to create it to keep it.
  if (stored.is_let_go && !isOnlyNamed) return { state: null };
  const isBehind = !isOnlyNamed && isOlder(revision, mark);
  if (!isBehind) await objections.note('inState', kind, name);
  // `-refresh-only` takes any change of the private data for drift.
  const moment = mode === 'refresh' ? { asOf: kept.asOf, plan: kept.plan } : { asOf, plan: connection.run };
  const read = { ...moment, isBehind: isBehind || undefined };
  if (isOnlyNamed) return { state: prior, private: { ...read, digest: ONLY_NAMED } };

  const fresh = refreshedArguments(kind, written, stored.set as Sections);
  const state: Attributes = {
    ...prior,
    revision,
    ...(kind !== 'stack' && digest !== ONLY_NAMED && { stack: stored.stack }),
  };
  const unfit: Path[] = [];
  for (const argument of resource.argumentNames) {
    const value = fresh[argument] ?? (argument === 'description' ? '' : null);
    const type = resource.attributes[argument]?.type ?? 'string';
    state[argument] = fromValue(type, value, prior[argument], (path) => unfit.push([argument, ...path]));
  }
  return { state, private: { ...read, digest, unfit: unfit.length > 0 ? unfit : undefined } };
}
