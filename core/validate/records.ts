import type { Path, Problems } from '../errors/problem.ts';
import { NO_ROLE } from '../model/class-order.ts';
import { decodeValues, type EncodedValues, type ExactValues, exactProblem } from '../model/exact.ts';
import type { GivenValues, NodeField } from '../model/node-fields.ts';
import { NODE_FIELD_NAMES } from '../model/node-fields.ts';
import { quote } from '../text/display.ts';
import { isEmpty } from '../values/json.ts';
import { certnameProblem, certnameWarning, classProblem, environmentProblem, keyProblem } from './names.ts';
import { checkParameters, checkParameterValue, checkText, VARIABLE_NAME } from './values.ts';

// The checks of whole records. The input has the right shape by the time it gets here.

export const OUTDATED_EXACT =
  'differs from its text in `exact`, so the order and types that are stated there do not count';

export const UNSENT_BY_DEFAULT =
  'these class parameters do not reach Puppet by default; ' +
  'to send them, give the node verbatim: true, or set ENCAPI_CLASS_PARAMS=true on the compilers';

/** The values as Puppet will get them, with a warning for each that `exact` no longer fits. */
export function checkedValues(record: EncodedValues, path: Path, problems: Problems): ExactValues {
  return decodeValues(record, (place) => problems.warn('changed_value', [...path, ...place], OUTDATED_EXACT));
}

/** Warns of class parameters that are stored, and that Puppet will not get. `isSent` says whether those of a class go out by default. */
export function warnOfUnsentParameters(
  classes: Record<string, object | null>,
  isSent: (name: string) => boolean,
  path: Path,
  problems: Problems,
): void {
  for (const [name, params] of Object.entries(classes)) {
    if (isEmpty(params ?? {})) continue;
    const lower = name.toLowerCase();
    const ignored = `Puppet ignores the parameters of a class whose name has upper case; to send them, write ${lower}`;
    if (name !== lower || !isSent(name))
      problems.warn('unsent_class_parameters', [...path, name], name === lower ? UNSENT_BY_DEFAULT : ignored);
  }
}

export function checkClasses(
  classes: ExactValues['classes'],
  { role = NO_ROLE, isSent }: { role?: string; isSent: boolean },
  path: Path,
  problems: Problems,
): void {
  if (isEmpty(classes)) return;
  const spellings = new Map([[role.toLowerCase(), role]]);
  const withParameters = new Set<string>();
  for (const [name, params] of Object.entries(classes)) {
    const lower = name.toLowerCase();
    const twin = spellings.get(lower) ?? name;
    spellings.set(lower, twin);
    const sameClass = `is the same class to Puppet as ${quote(twin === name ? name.toLowerCase() : twin)}; keep one spelling`;
    const isDeclaredTwice = !isEmpty(params) && withParameters.has(lower);
    if (!isEmpty(params)) withParameters.add(lower);
    problems.error([...path, name], classProblem(name) ?? (isDeclaredTwice ? sameClass : undefined));
    if (twin !== name && !isDeclaredTwice) problems.warn('spelling', [...path, name], sameClass);
    for (const [key, value] of Object.entries(params)) {
      const place = [...path, name, key];
      const advice = 'no class can declare this parameter; start with a-z or _ and use letters, digits and _';
      problems.error(place, VARIABLE_NAME.test(key) ? keyProblem(key) : advice);
      checkParameterValue(value, place, problems);
    }
  }
  warnOfUnsentParameters(classes, () => isSent, path, problems);
}

type GivenNode = GivenValues & { certname: string; role: string; environment: string };
type FieldCheck = (node: GivenNode, values: ExactValues, path: Path, problems: Problems) => void;

/** A name that is not among the classes has no effect. */
const checkClassOrder: FieldCheck = ({ class_order }, _values, path, problems) => {
  if (!class_order) return;
  const seen = new Set<string>();
  for (const name of class_order) {
    if (seen.has(name)) problems.error([...path.slice(0, -1), 'classes', name], 'is listed twice');
    seen.add(name);
  }
};

const checkOwnParameters: FieldCheck = ({ role, verbatim }, { params }, path, problems) => {
  checkParameters(params, path, problems, verbatim === true);
  if (verbatim && role !== NO_ROLE && Array.isArray(params.enc_role) && !params.enc_role.includes(role)) {
    const message = `Puppet gets this list, which lacks the role ${role}; remove it, and encapi lists the classes`;
    problems.warn('changed_value', [...path, 'enc_role'], message);
  }
};

const FIELD_CHECKS: Record<NodeField, FieldCheck | undefined> = {
  params: checkOwnParameters,
  classes: ({ role, verbatim }, { classes }, path, problems) =>
    checkClasses(classes, { role, isSent: verbatim === true }, path, problems),
  class_order: checkClassOrder,
  verbatim: undefined,
  no_environment: undefined,
  exact: ({ exact }, _values, path, problems) => problems.error(path, exactProblem(exact)),
};

export function checkNode(node: GivenNode, path: Path, problems: Problems): void {
  problems.error([...path, 'certname'], certnameProblem(node.certname));
  problems.warn('spelling', [...path, 'certname'], certnameWarning(node.certname));
  if (node.role !== NO_ROLE) problems.error([...path, 'role'], classProblem(node.role));
  problems.error([...path, 'environment'], environmentProblem(node.environment));
  const values = checkedValues(node, path, problems);
  for (const field of NODE_FIELD_NAMES) FIELD_CHECKS[field]?.(node, values, [...path, field], problems);
}

interface Definition extends EncodedValues {
  name: string;
  description?: string | null;
}

export function checkRole(role: Definition, path: Path, problems: Problems): void {
  problems.error([...path, 'name'], classProblem(role.name));
  checkText(role.description, [...path, 'description'], problems);
  problems.error([...path, 'exact'], exactProblem(role.exact));
  const { default_params, classes } = checkedValues(role, path, problems);
  checkParameters(default_params, [...path, 'default_params'], problems);
  checkClasses(classes, { role: role.name, isSent: true }, [...path, 'classes'], problems);
}

export function checkEnvironment(status: Definition, path: Path, problems: Problems): void {
  problems.error([...path, 'name'], environmentProblem(status.name));
  checkText(status.description, [...path, 'description'], problems);
}
