import { LIMITS } from '../../core/errors/limits.ts';
import { formatPath, type Path } from '../../core/errors/problem.ts';
import { fromParameter, VALUE_NOT_SHOWN } from '../../core/errors/secret-names.ts';
import { counted, printable, someOf } from '../../core/text/display.ts';
import { holdsClearSecret } from '../../core/values/clear-secrets.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import type { ContradictedHost } from './group-params.ts';
import { differences, type Hosts, keysOf } from './hosts.ts';
import type { Side } from './merge-host.ts';
import type { DroppedDefault } from './role-defaults.ts';
import type { Conflict } from './three-way.ts';

// What an import into a file tells the user. Lines have yet to go through `printable`.

/** Gives `file:line`, or just the file if it lacks the host. */
export type PlaceOf = (certname: string, field: Path) => string;

export function failure(lines: string[]): Error {
  return new Error(lines.map(printable).join('\n'));
}

function shown(conflict: Conflict, version: Side | 'base'): string {
  if (conflict.removedFrom === version) return version === 'file' ? 'the host is deleted' : 'the host is gone';
  const value = conflict[version];
  if (value === undefined) return '(not set)';
  if (holdsClearSecret(value, fromParameter(conflict.field))) return VALUE_NOT_SHOWN;
  const [field] = conflict.field;
  const isNone = value === null && (field === 'role' || field === 'environment');
  return isNone ? '(none)' : yamlValue(value, 'inventory');
}

function subjectOf({ certname, field }: Conflict): string {
  return `${certname}: ${field.join() === 'classes' ? 'the order of classes' : formatPath(field)}`;
}

export function conflictLines(file: string, conflicts: Conflict[], placeOf: PlaceOf, hasRecord: boolean): string[] {
  const hasDeleted = conflicts.some(({ removedFrom }) => removedFrom === 'file');
  return [
    `${file} has ${counted(conflicts.length, 'conflict')} with the source, so nothing was written`,
    ...conflicts.flatMap((conflict) => [
      `${placeOf(conflict.certname, conflict.field)}: ${subjectOf(conflict)}`,
      `  last imported: ${shown(conflict, 'base')}`,
      `  in the file:   ${shown(conflict, 'file')}`,
      `  in the source: ${shown(conflict, 'source')}`,
    ]),
    ...(hasRecord ? [] : ['There is no record of an earlier import, so every value that differs is a conflict.']),
    'Make the two agree and import again, or settle every conflict with --prefer source|file.',
    ...(hasDeleted ? ['To keep a host that you deleted out for good, add --exclude PATTERN.'] : []),
  ];
}

export function contradictionLines(file: string, hosts: ContradictedHost[], placeOf: PlaceOf): string[] {
  return [
    `${file}: a group would change what the source gives a host, so nothing was written`,
    ...hosts
      .slice(0, LIMITS.listedProblems)
      .map(({ certname, message }) => `${placeOf(certname, [])}: ${certname}: ${message}`),
    "Leave the host out of the group's match with not, or move the parameter to the nodes, and import again.",
  ];
}

export function unreachedLines(file: string, fields: Conflict[], placeOf: PlaceOf): string[] {
  const line = (its: Conflict): string =>
    `${placeOf(its.certname, its.field)}: ${subjectOf(its)}: the source has ${shown(its, 'source')}, but the host would get ${shown(its, 'file')}`;
  return [
    `${file}: a role or group would change what the source gives a host, so nothing was written`,
    ...fields.slice(0, LIMITS.listedProblems).map(line),
    'Move these values from the role or group to the nodes and import again, or accept them with --prefer file.',
  ];
}

export function settledLine(conflict: Conflict, prefer: Side): string {
  const file = shown(conflict, 'file');
  const source = shown(conflict, 'source');
  const outcome =
    prefer === 'file'
      ? `kept the file's (${file}) over the source's (${source})`
      : `took the source's (${source}) over the file's (${file})`;
  return `${subjectOf(conflict)}: ${outcome}`;
}

export function droppedLine({ role, name, lacking }: DroppedDefault): string {
  const subject = `${role}: ${formatPath(['default_params', name])}`;
  if (lacking.length === 0) return `${subject} is removed, since no node takes it any more`;
  return `${subject} is moved to the nodes that use it, since the source does not give it to ${someOf(lacking)}`;
}

/** Each removal, and then the summary. `source` has the hosts that the import speaks of. */
export function outcomeLines(file: string, before: Hosts, after: Hosts, source: Hosts): string[] {
  const counts = { added: 0, changed: 0, removed: 0, unchanged: 0 };
  const lines: string[] = [];
  const deleted = [...source.keys()].filter((certname) => !after.has(certname));
  if (deleted.length > 0)
    lines.push(`${counted(deleted.length, 'host')} that you deleted stayed out: ${someOf(deleted)}`);
  for (const certname of keysOf(before, after)) {
    const old = before.get(certname);
    const now = after.get(certname);
    if (!now) lines.push(`${certname}: removed, since the import no longer finds it`);
    const changes = old && now ? differences(old, now) : [];
    const lost = changes.filter((change) => change.after === undefined).map(({ field }) => formatPath(field));
    if (lost.length > 0) lines.push(`${certname}: removed ${lost.join(', ')}`);
    if (old && now) counts[changes.length > 0 ? 'changed' : 'unchanged']++;
    else counts[now ? 'added' : 'removed']++;
  }
  const { added, changed, removed, unchanged } = counts;
  return [
    ...lines,
    `${file}: ${counted(added, 'node')} added, ${changed} changed, ${removed} removed, ${unchanged} unchanged.`,
  ];
}
