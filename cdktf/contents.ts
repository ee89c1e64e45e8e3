import { declaredAmbiguities } from '../core/classify/declared.ts';
import { decodeFields, decodeSet, encodeSet, type GivenSet } from '../core/codec/records.ts';
import { emptyRoleProblem, fromTagged } from '../core/codec/written.ts';
import { type Path, type Problem, Problems } from '../core/errors/problem.ts';
import { holdsUserValues } from '../core/model/field-changes.ts';
import { nameOf, type Section } from '../core/model/records.ts';
import { withNotSecret } from '../core/model/secrets.ts';
import { type DesiredGroup, type DesiredNode, type DesiredRole, DesiredSet } from '../core/schemas/stacks.ts';
import { checkDeclaredSet } from '../core/validate/declared-set.ts';
import { shapeProblems } from '../core/validate/shape.ts';
import type { Json } from '../core/values/json.ts';
import { type Params, plainOf } from '../core/values/value.ts';
import { isToken, nonJsonProblems, withStandIns } from './late-values.ts';
import { keyProblems, tagged } from './values.ts';

export type Declaration = DesiredNode | DesiredRole | DesiredGroup;

function append(set: GivenSet, section: Section, declaration: Declaration): void {
  set[section] ??= [];
  (set[section] as Declaration[]).push(declaration);
}

/** What an estate declares, split by whether it holds a value that is only known at apply time. */
export class EstateContents {
  private readonly literal: GivenSet = { nodes: [] };
  readonly late: DesiredSet = { nodes: [] };
  /** Everything, with a stand-in for each late value, and the places of those. */
  private readonly checkable: GivenSet = { nodes: [] };
  private readonly latePaths: Path[] = [];
  private readonly unfit: Problem[] = [];

  constructor(private readonly notSecret?: readonly string[]) {}

  private keep(set: GivenSet, section: Section, declaration: Declaration): void {
    append(set, section, section === 'environments' ? declaration : withNotSecret(declaration, this.notSecret));
  }

  /** What holds no late value, as the API takes it. */
  get encodedLiteral(): DesiredSet {
    return encodeSet(decodeSet(this.literal));
  }

  /** An empty section counts too, because a list of roles or environments allows no others. */
  addLiterals(section: Section, declarations: Declaration[]): void {
    this.literal[section] ??= [];
    for (const declaration of declarations) {
      this.keep(this.literal, section, declaration);
      append(this.checkable, section, declaration);
    }
  }

  /** Returns the record for its triggers. Returns nothing, and notes the problem, if it holds something that is no value. */
  add(section: Section, given: object): object | undefined {
    const declaration = tagged(given, isToken) as Declaration;
    const paths: Path[] = [];
    const withoutTokens = withStandIns(declaration, (path) => {
      paths.push(path);
      const field = String(path[0]);
      if (field === 'certname' || field === 'name') return `late-${this.latePaths.length}`;
      if (['verbatim', 'class_order', 'send_class_params', 'enc_variables'].includes(field))
        return path.length > 1 ? `late_${path[1]}` : null;
      if (field === 'priority' || (field === 'admit' && [undefined, 'enc_variables'].includes(path[1] as string)))
        return null;
      return holdsUserValues(field) ? {} : 'late';
    }) as Declaration;
    const place = [section, nameOf(withoutTokens)];
    // What is left of a group without these late parts would mislead the checks.
    if (paths.some(([field]) => field === 'match' || field === 'admit' || field === 'priority')) {
      Object.assign(withoutTokens, { match: { certname: '*' }, admit: undefined });
    }
    const unfit = nonJsonProblems(declaration, place);
    if (unfit.length === 0) unfit.push(...keyProblems(withoutTokens as Json, place));
    unfit.push(...emptyRoleProblem(declaration as Partial<DesiredNode>, place));
    this.unfit.push(...unfit);
    if (unfit.length > 0) return undefined;
    // The check of the shape names a declaration by its index, and the other checks by its name.
    for (const start of [place, [section, this.checkable[section]?.length ?? 0]]) {
      this.latePaths.push(...paths.map((path) => [...start, ...path]));
    }
    const checkable = fromTagged(withoutTokens, section) as Declaration;
    // What is late gets the API's form on the server, once its tokens have their values.
    if (paths.length > 0) this.keep(this.late, section, declaration);
    else this.keep(this.literal, section, checkable);
    append(this.checkable, section, checkable);
    // Triggers are in users' state, and those of a late node have never named a missing environment.
    return paths.length > 0
      ? { ...declaration, ...('environment' in declaration && { environment: declaration.environment ?? '' }) }
      : decodeFields(checkable);
  }

  /** What can be told at synthesis. The server checks the late values. */
  problems(stack: string): Problem[] {
    const isKnown = ({ path }: Problem): boolean =>
      !this.latePaths.some((late) => late.every((step, index) => step === path[index]));
    const misshapen = shapeProblems(DesiredSet, plainOf(this.checkable as object as Params)).filter(isKnown);
    if (misshapen.length > 0) return [...misshapen, ...this.unfit];
    const problems = new Problems();
    const invalid = checkDeclaredSet(decodeSet(this.checkable, problems), problems).errors.filter(isKnown);
    return [...(invalid.length > 0 ? invalid : declaredAmbiguities(decodeSet(this.literal), stack)), ...this.unfit];
  }
}
