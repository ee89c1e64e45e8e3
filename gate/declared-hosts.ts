import type { EncapiClient } from '../client/client.ts';
import { type Classification, classify } from '../core/classify/classification.ts';
import { declaredLayering } from '../core/classify/declared.ts';
import { decodeGroup, decodeRole } from '../core/codec/records.ts';
import { type DeclaredNode, type DeclaredRole, type DeclaredSet, toGroup, toNode } from '../core/model/declarations.ts';
import { byName, type Group } from '../core/model/records.ts';
import { groupMismatches } from '../core/plan/verify.ts';
import { withKnownFacts } from './known-facts.ts';

// Works out what an inventory gives its nodes, given the roles and groups that other stacks have on the server.

export async function storedGroups(client: EncapiClient): Promise<Group[]> {
  return (await client.groups.list()).map((view) => toGroup(decodeGroup(view), view.stack));
}

export async function storedRoles(client: EncapiClient): Promise<DeclaredRole[]> {
  return (await client.roles.list()).map((view) => decodeRole(view));
}

export interface DeclaredHosts {
  classify: (node: DeclaredNode) => Classification;
  /** Groups of the inventory's stack that the server does not have as they are declared. */
  mismatches: string[];
}

/** The inventory may have been applied under any name, so its stack is the one that owns its records. */
export async function declaredHosts(client: EncapiClient, inventory: DeclaredSet): Promise<DeclaredHosts> {
  const stored = await storedGroups(client);
  const declared = inventory.groups ?? [];
  const nodes = stored.length + declared.length > 0 ? await client.nodes.list() : [];
  const stackOfNode = new Map(nodes.map(({ certname, stack }) => [certname, stack]));
  const groupsByName = byName(stored);
  const stacks = new Set([
    ...inventory.nodes.flatMap(({ certname }) => stackOfNode.get(certname) ?? []),
    ...declared.flatMap(({ name }) => groupsByName.get(name)?.stack ?? []),
  ]);
  const names = new Set(declared.map(({ name }) => name));
  // An export of several stacks has all their groups, and an inventory of one has all of its own.
  const isOwn = ({ name, stack }: Group): boolean => names.has(name) || stacks.has(stack ?? '');
  const groups = [...stored.filter((group) => !isOwn(group)), ...declared.map((group) => toGroup(group))];
  const layering = declaredLayering(inventory, await storedRoles(client), await withKnownFacts(client, groups));
  return {
    classify(declaration) {
      const node = toNode(declaration, stackOfNode.get(declaration.certname));
      return classify(node, layering.below(node));
    },
    mismatches: groupMismatches(declared, stored.filter(isOwn)),
  };
}
