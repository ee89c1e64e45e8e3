import { type Groups, NO_GROUPS } from '../../core/match/groups.ts';
import type { LoadedLayers, LoadedNode } from './loaded-node.ts';
import { BARE_ROLE, type LoadedRole } from './loaded-role.ts';

/** Nodes, roles and groups that existed together. An answer is always made from one generation. */
export class Generation {
  nodes = new Map<string, LoadedNode>();
  roles = new Map<string, LoadedRole>();
  groups: Groups = NO_GROUPS;
  /** Adopted certnames with upper case in them, by their lower-case form. */
  protected readonly mixedCase = new Map<string, Set<string>>();

  /** Ignores letter case. */
  find(certname: string): LoadedNode | undefined {
    const asAsked = this.nodes.get(certname);
    if (asAsked) return asAsked;
    const folded = certname.toLowerCase();
    const spellings = [folded, ...[...(this.mixedCase.get(folded) ?? [])].sort()];
    return spellings.map((spelling) => this.nodes.get(spelling)).find(Boolean);
  }

  roleNamed(name: string | null | undefined): LoadedRole {
    return (name && this.roles.get(name)) || BARE_ROLE;
  }

  layersOf(node: LoadedNode, facts?: string): LoadedLayers {
    return node.layersAmong(this.groups, this.roleNamed(node.role), facts);
  }

  protected noteSpelling(certname: string): void {
    const folded = certname.toLowerCase();
    if (folded !== certname)
      this.mixedCase.set(folded, (this.mixedCase.get(folded) ?? new Set<string>()).add(certname));
  }
}
