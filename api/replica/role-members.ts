import { type Candidates, isSameClass, listsClass, type Member, memberNames } from '../../core/classify/members.ts';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { afterExpiry, imposedEnvironment } from '../../core/model/placement.ts';
import type { Group } from '../../core/model/records.ts';
import type { Position } from '../store/feed.ts';
import type { LoadedNode } from './loaded-node.ts';
import type { LoadedRecords } from './loaded-records.ts';
import type { LoadedRole } from './loaded-role.ts';

interface Found extends Candidates {
  /** When a database last confirmed the oldest of the retained members, if there is one. */
  retainedSince: number | undefined;
}

/** Finds the members of roles in a replica's memory. Each role is searched once for each revision. */
export class RoleMembers {
  private readonly found = new Map<string, Found>();
  private foundAt: Position | undefined;

  constructor(private readonly records: LoadedRecords) {}

  of(role: string, environment: string | undefined): Pick<Found, 'retainedSince'> & { names: string[] } {
    if (this.foundAt !== this.records.position) this.found.clear();
    this.foundAt = this.records.position;
    const found = this.found.get(role.toLowerCase()) ?? this.search(role);
    this.found.set(role.toLowerCase(), found);
    return { names: memberNames(role, found, environment), retainedSince: found.retainedSince };
  }

  private search(role: string): Found {
    const { records } = this;
    const retained = [...records.retainedNodes.values()];
    const fromGroup = (group: Group): boolean => listsClass(group.classes, role);
    const fromRole = (loaded: LoadedRole): boolean => loaded.hasClass(role);
    const anyFromGroups = records.groups.all.some(fromGroup);
    const isKnown =
      anyFromGroups ||
      [...records.roles].some(([name, loaded]) => isSameClass(name, role) || fromRole(loaded)) ||
      retained.some(({ node }) => isSameClass(node.role, role));
    if (!isKnown) throw new EncapiError('not_found', `there is no role ${role}`);
    const nodes = [...records.nodes.values()].filter(
      (node) =>
        node.hasClass(role) ||
        fromRole(records.roleNamed(node.role)) ||
        (anyFromGroups && node.groupsAmong(records.groups).some(fromGroup)),
    );
    const lost = retained.filter(
      (each) => each.node.hasClass(role) || fromRole(each.role) || each.groups.some(fromGroup),
    );
    const memberOf = (node: LoadedNode): Member => {
      const { certname, placement, verbatim } = node.toRecord('plain');
      return { certname, environment: imposedEnvironment(afterExpiry(placement), verbatim) };
    };
    return {
      listed: [...nodes, ...lost.map(({ node }) => node)].map(memberOf),
      admitting: records.groups.all.filter(
        ({ admit }) =>
          admit && (isSameClass(admit.role ?? null, role) || anyFromGroups || fromRole(records.roleNamed(admit.role))),
      ),
      retainedSince: lost.length > 0 ? lost.reduce((at, each) => Math.min(at, each.confirmedAt), Infinity) : undefined,
    };
  }
}
