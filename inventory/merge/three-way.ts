import type { Path } from '../../core/errors/problem.ts';
import { answerOf, type Layers } from './answers.ts';
import type { Declarations, Difference, Host, Hosts, Named } from './hosts.ts';
import { differences, effectiveHosts, keysOf } from './hosts.ts';
import { type FieldVersions, mergeHost, type Side } from './merge-host.ts';

// The three-way merge of all hosts, on the values that they get.

export interface Conflict extends FieldVersions {
  certname: string;
  field: Path;
  /** The side that no longer has the host at all. */
  removedFrom?: Side;
}

export interface MergeInput {
  /** The hosts of the last import. */
  base: Hosts;
  file: Declarations;
  /** The hosts of this import. A host that the import says nothing about is here as it is in `base`. */
  source: Hosts;
}

/** A changed parameter of a role or a group is no edit of the nodes that take it. */
function editsOf(base: Host, effective: Host, declared: Host | undefined): Difference[] {
  return differences(base, effective).filter(
    ({ field: [kind, name], after }) => kind !== 'params' || after === undefined || declared?.params.has(String(name)),
  );
}

/** The hosts that the file should have. Each conflict is listed, and goes to the side of `prefer`. */
export function mergeHosts(input: MergeInput, layers: Layers, prefer: Side): { hosts: Hosts; conflicts: Conflict[] } {
  const inFile = effectiveHosts(input.file);
  const conflicts: Conflict[] = [];

  /** `changes` are the changes made by the side that still has the host. */
  function afterRemoval(certname: string, removedFrom: Side, host: Host, changes: Difference[]): Host | undefined {
    for (const { field, before: base, after } of changes) {
      const [file, source] = removedFrom === 'file' ? [undefined, after] : [after, undefined];
      conflicts.push({ certname, field, base, file, source, removedFrom });
    }
    return changes.length > 0 && prefer !== removedFrom ? host : undefined;
  }

  function merged(certname: string): Host | undefined {
    const [base, file, source] = [input.base, inFile, input.source].map((hosts) => hosts.get(certname));
    if (base === source) return file;
    if (file && source) {
      let answer: Host | undefined;
      const served = (name: string): Named | undefined => {
        answer ??= answerOf(certname, input.file.hosts.get(certname) ?? file, input.file, layers);
        return answer.classes.get(name);
      };
      return mergeHost({ base, file, source }, served, (field, versions) => {
        conflicts.push({ certname, field, ...versions });
        return prefer;
      });
    }
    if (base && source) return afterRemoval(certname, 'file', source, differences(base, source));
    if (base && file)
      return afterRemoval(certname, 'source', file, editsOf(base, file, input.file.hosts.get(certname)));
    return source;
  }

  const hosts: Hosts = new Map();
  for (const certname of keysOf(inFile, input.source)) {
    const host = merged(certname);
    if (host) hosts.set(certname, host);
  }
  return { hosts, conflicts };
}
