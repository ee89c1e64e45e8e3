import type { Path, Problem } from '../core/errors/problem.ts';
import { holdsUserValues } from '../core/model/field-changes.ts';
import { FIELD_DEFAULTS } from '../core/model/node-fields.ts';
import type { Section } from '../core/model/records.ts';
import { nameOf } from '../core/model/records.ts';
import { type DesiredNode, type DesiredRole, DesiredSet } from '../core/schemas/stacks.ts';
import { checkDesiredSet } from '../core/validate/desired-set.ts';
import { shapeProblems } from '../core/validate/shape.ts';
import type { Json } from '../core/values/json.ts';
import { own } from '../core/values/json.ts';
import { nonJsonProblems, withStandIns } from './late-values.ts';

export type Declaration = DesiredNode | DesiredRole;

function append(set: DesiredSet, section: Section, declaration: Declaration): void {
  set[section] ??= [];
  (set[section] as Declaration[]).push(declaration);
}

/** What an estate declares, split by whether it holds a value that is only known at apply time. */
export class DeclaredSet {
  readonly literal: DesiredSet = { nodes: [] };
  readonly late: DesiredSet = { nodes: [] };
  /** Everything, with a stand-in for each late value, and the places of those. */
  private readonly checkable: DesiredSet = { nodes: [] };
  private readonly latePaths: Path[] = [];
  private readonly nonJson: Problem[] = [];

  addLiteral(section: Section, declaration: Declaration): void {
    append(this.literal, section, declaration);
    append(this.checkable, section, declaration);
  }

  /** Returns false, and notes the problem, if it holds something that is not JSON. */
  add(section: Section, declaration: Declaration): boolean {
    const paths: Path[] = [];
    const checkable = withStandIns(declaration, (path) => {
      paths.push(path);
      if (path[0] === 'certname' || path[0] === 'name') return `late-${this.latePaths.length}`;
      if (!holdsUserValues(String(path[0]))) return 'late';
      return own<Json>(FIELD_DEFAULTS, String(path[0])) ?? {};
    }) as Declaration;
    const place = [section, nameOf(checkable)];
    const nonJson = nonJsonProblems(declaration, place);
    this.nonJson.push(...nonJson);
    if (nonJson.length > 0) return false;
    // The check of the shape names a declaration by its index, and the other checks by its name.
    for (const start of [place, [section, this.checkable[section]?.length ?? 0]]) {
      this.latePaths.push(...paths.map((path) => [...start, ...path]));
    }
    append(paths.length > 0 ? this.late : this.literal, section, declaration);
    append(this.checkable, section, checkable);
    return true;
  }

  /** What can be told at synthesis. The server checks the late values. */
  problems(): Problem[] {
    const isKnown = ({ path }: Problem): boolean =>
      !this.latePaths.some((late) => late.every((step, index) => step === path[index]));
    const misshapen = shapeProblems(DesiredSet, this.checkable).filter(isKnown);
    return [
      ...(misshapen.length > 0 ? misshapen : checkDesiredSet(this.checkable).errors.filter(isKnown)),
      ...this.nonJson,
    ];
  }
}
