import { ApiError } from '../client/api-error.ts';
import type { EncapiClient } from '../client/client.ts';
import type { Classification } from '../core/classify/classification.ts';
import { classifyDeclared, declaredLayering } from '../core/classify/declared.ts';
import { byName, type Group } from '../core/model/records.ts';
import { groupMismatches } from '../core/plan/verify.ts';
import { type DesiredNode, type DesiredSet, toGroup } from '../core/schemas/stacks.ts';

// What an inventory gives its nodes, together with the roles and groups that other stacks have on the server.

/** A server from before groups has no route for them. */
export async function storedGroups(client: EncapiClient): Promise<Group[]> {
  const groups = await client.groups.list().catch((error) => {
    if (error instanceof ApiError && error.status === 404) return [];
    throw error;
  });
  return groups.map((group) => toGroup(group, group.stack ?? null));
}

export interface DeclaredHosts {
  classify: (node: DesiredNode) => Classification;
  /** Groups of the inventory's stack that the server does not have as they are declared. */
  mismatches: string[];
}

/** The inventory may have been applied under any name, so its stack is the one that owns its records. */
export async function declaredHosts(client: EncapiClient, desired: DesiredSet): Promise<DeclaredHosts> {
  const [stored, declared] = [await storedGroups(client), desired.groups ?? []];
  const nodes = stored.length + declared.length > 0 ? await client.nodes.list() : [];
  const stackOfNode = new Map(nodes.map(({ certname, stack }) => [certname, stack]));
  const groupsByName = byName(stored);
  const stacks = new Set([
    ...desired.nodes.flatMap(({ certname }) => stackOfNode.get(certname) ?? []),
    ...declared.flatMap(({ name }) => groupsByName.get(name)?.stack ?? []),
  ]);
  const names = new Set(declared.map(({ name }) => name));
  // An export of several stacks has all their groups, and an inventory of one has all of its own.
  const isOwn = ({ name, stack }: Group): boolean => names.has(name) || stacks.has(stack ?? '');
  const groups = [...stored.filter((group) => !isOwn(group)), ...declared.map((group) => toGroup(group, null))];
  const layering = declaredLayering(desired, await client.roles.list(), groups);
  return {
    classify: (node) => classifyDeclared(node, stackOfNode.get(node.certname) ?? null, layering),
    mismatches: groupMismatches(declared, stored.filter(isOwn)),
  };
}
