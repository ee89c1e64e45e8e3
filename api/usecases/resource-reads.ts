import { encodeGroup, encodeRole, encodeSet } from '../../core/codec/records.ts';
import { declarationOf } from '../../core/model/declarations.ts';
import { byName, DEFINITION_KINDS, KINDS, type Kind, nameOf, type Records } from '../../core/model/records.ts';
import { AS_STORED, type Shown } from '../../core/model/secrets.ts';
import { type Held, NO_HOLD, PROVIDER_STATE } from '../../core/plan/holds.ts';
import { asSet } from '../../core/plan/record-steps.ts';
import { digestOfRecord } from '../../core/plan/record-writes.ts';
import type * as api from '../../core/schemas/resources.ts';
import { readHolds } from '../store/holds.ts';
import { lastApplies } from '../store/last-applies.ts';
import { hasMoreNodesThan, listNodes } from '../store/nodes.ts';
import { readMoment, readPast, rewound } from '../store/past.ts';
import { listRecords } from '../store/records.ts';
import { describeStack } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import { digest } from './effect.ts';
import { type Reader, shownTo } from './reader.ts';
import { readStoredStack } from './stored-stack.ts';

// Reading the resources of the provider, inside a transaction.

async function asResources(
  tx: Db,
  kind: Kind,
  records: Records[Kind][],
  shown = AS_STORED,
): Promise<Map<string, api.StoredResource>> {
  const holds = await readHolds(tx, kind, records.map(nameOf));
  return new Map(
    records.map((record) => {
      const declared = 'placement' in record ? declarationOf(shown(record)) : shown(record);
      const hold = holds.get(nameOf(record));
      const revision = { digest: digestOfRecord(kind, record, digest), mark: hold?.mark };
      return [
        nameOf(record),
        {
          set: encodeSet(asSet(kind, [declared])),
          stack: record.stack,
          revision,
          is_let_go: hold?.isWaiting || undefined,
        },
      ];
    }),
  );
}

async function readRecords(tx: Db, kind: Kind, names: string[], shown: Shown): Promise<(api.StoredResource | null)[]> {
  const resources = await asResources(tx, kind, await listRecords(tx, kind, names), shown);
  return names.map((name) => resources.get(name) ?? null);
}

export async function readHeldStack(
  tx: Db,
  name: string,
): Promise<Held & { holder?: string | null; isApplied: boolean }> {
  const last = (await lastApplies(tx, { stacks: [name] })).get(name);
  const hold = (await readHolds(tx, 'stack', [name])).get(name) ?? NO_HOLD;
  const { basis } = await describeStack(tx, name);
  const mark = last?.holder ? last.mark : null;
  return {
    kind: 'stack',
    name,
    digest: basis,
    hold: { ...hold, mark },
    holder: last?.holder,
    isApplied: Boolean(last),
  };
}

async function readStack(tx: Db, query: api.ResourceQuery, shown: Shown): Promise<api.StoredResource | null> {
  const stack = query.name;
  const held = await readHeldStack(tx, stack);
  const { stored } = await readStoredStack(tx, stack, []);
  const [environments, roles] = DEFINITION_KINDS.map((kind) => {
    const named = new Set(query[KINDS[kind].section]);
    return [...stored[kind].values()].filter((its) => its.stack === stack || named.has(its.name)) as Records['role'][];
  });
  const groups = [...stored.group.values()].filter((group) => group.stack === stack);
  const nodes = [...stored.node.values()].map(shown).map(declarationOf);
  if (!held.isApplied && nodes.length + groups.length === 0) return null;
  const revision = { digest: held.digest, mark: held.hold.mark };
  return {
    set: encodeSet({ environments, roles: roles?.map(shown), groups: groups.map(shown), nodes }),
    stack,
    revision,
  };
}

export async function readResources(
  tx: Db,
  { kind, resources }: api.ResourcesQuery,
  reader: Reader,
): Promise<api.StoredResources> {
  const shown = await shownTo(tx, reader);
  const as_of = await readMoment(tx);
  if (kind !== 'stack')
    return {
      as_of,
      resources: await readRecords(
        tx,
        kind,
        resources.map(({ name }) => name),
        shown,
      ),
    };
  const stacks = [];
  for (const query of resources) stacks.push(await readStack(tx, query, shown));
  return { as_of, resources: stacks };
}

/** Those of the named stacks, or of all, that are applied as a whole. */
export async function appliedStacks(tx: Db, stacks?: string[]): Promise<NonNullable<api.Estate['applied']>> {
  const applies = [...(await lastApplies(tx, stacks && { stacks })).values()];
  return applies.map(({ stack, holder, sensitive }) => ({
    stack,
    hidden: holder?.startsWith(PROVIDER_STATE) ? null : sensitive,
  }));
}

export type EstateRequest = api.EstateQuery & Pick<api.Estate, 'token_stack'>;

export async function readEstate(tx: Db, { as_of, most_nodes, token_stack }: EstateRequest): Promise<api.Estate> {
  if (await hasMoreNodesThan(tx, most_nodes)) return { nodes: null };
  const past = await readPast(tx, as_of, []);
  const roles = rewound(byName(await listRecords(tx, 'role')), past.role);
  const groups = rewound(byName(await listRecords(tx, 'group')), past.group);
  return {
    nodes: [...(await asResources(tx, 'node', await listNodes(tx, {}))).values()],
    roles: Array.from(roles.values(), (role) => ({ ...encodeRole(role), stack: role.stack })),
    groups: Array.from(groups.values(), (group) => ({ ...encodeGroup(group), stack: group.stack })),
    environments: (await listRecords(tx, 'environment')).map(nameOf),
    applied: await appliedStacks(tx),
    token_stack,
  };
}
