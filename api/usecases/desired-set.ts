import { decodeSet, type GivenSet } from '../../core/codec/records.ts';
import { refusal } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { type Problem, Problems, type Warning } from '../../core/errors/problem.ts';
import type { DeclaredSet } from '../../core/model/declarations.ts';
import type { Section } from '../../core/model/records.ts';
import type { Sections } from '../../core/model/tagged.ts';
import { fillOutline, type Outline } from '../../core/plan/outline.ts';
import type { StoredRecords } from '../../core/plan/reconcile.ts';
import { DesiredSet } from '../../core/schemas/stacks.ts';
import { checkDeclaredSet } from '../../core/validate/declared-set.ts';
import { stackProblem } from '../../core/validate/names.ts';
import { shapeProblems } from '../../core/validate/shape.ts';
import { type Params, plainOf } from '../../core/values/value.ts';

// Decodes the desired set of a request, and refuses one that is invalid.

/** With more records, only the first problem of their shape is reported. Listing all could take much memory. */
const FULLY_CHECKED_RECORDS = 1000;

export interface CheckedSet {
  declared: DeclaredSet;
  warnings: Warning[];
  /** Set if some values are not known yet, and `declared` has guesses for them. */
  outline?: Outline;
}

type IsIgnored = (problem: Problem) => boolean;

/** For a set of the right shape. */
export function decodedSet(stack: string | null, given: GivenSet, isIgnored: IsIgnored = () => false): CheckedSet {
  const problems = new Problems(LIMITS.listedProblems);
  const declared = decodeSet(given, problems);
  checkDeclaredSet(declared, problems);
  if (stack !== null) problems.error(['stack'], stackProblem(stack));
  const errors = problems.errors.filter((problem) => !isIgnored(problem));
  if (errors.length > 0) throw refusal('invalid', errors, problems.errorCount - problems.errors.length + errors.length);
  return { declared, warnings: problems.warnings.filter((problem) => !isIgnored(problem)) };
}

export function checkedSet(
  stack: string | null,
  { nodes = [], groups, roles, environments }: Sections,
  isIgnored?: IsIgnored,
): CheckedSet {
  const sections: Sections = { nodes, groups, roles, environments };
  const isLarge = Object.values(sections).some((records) => (records?.length ?? 0) > FULLY_CHECKED_RECORDS);
  const misshapen = shapeProblems(DesiredSet, plainOf(sections as Params), isLarge ? 'first' : 'all').map(
    ({ path, message }) => {
      // An index means nothing to whoever wrote a map.
      const [section, index, ...rest] = path as [Section, number];
      const { certname, name } = sections[section]?.[index] ?? {};
      const given = certname ?? name;
      return { path: typeof given === 'string' ? [section, given, ...rest] : path, message };
    },
  );
  if (misshapen.length > 0) throw refusal('invalid', misshapen);
  return decodedSet(stack, sections as object as GivenSet, isIgnored);
}

/** For a set with late values. */
export function checkedOutline(stack: string | null, given: Sections, stored: StoredRecords): CheckedSet {
  const outline = fillOutline(stack, given, stored);
  const guessed = new Set(outline.guesses.map((path) => path.join()));
  const isGuess: IsIgnored = ({ path }) => guessed.has(path.slice(0, 2).join()) || guessed.has(path.slice(0, 3).join());
  return { ...checkedSet(stack, outline.sections, isGuess), outline };
}
