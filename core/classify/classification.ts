import { TESTING } from '../model/placement.ts';
import { type JsonObject, own, sortedEntries } from '../values/json.ts';
import type { Layer, NodeToResolve } from './resolve.ts';
import { resolve, valuesOf } from './resolve.ts';

/** What a node gets, before it is written in one of the ENC forms. */
export interface Classification {
  /** The role first, then the others by name. Agents read their Hiera role from the first. */
  classes: [name: string, params: JsonObject][];
  environment: string;
  parameters: JsonObject;
}

export function classify(node: NodeToResolve, layers: Layer[]): Classification {
  const { role, environment, params, classes } = valuesOf(resolve(node, layers));
  const others = sortedEntries(classes).filter(([name]) => name !== role);
  return { classes: [[role, own(classes, role) ?? {}], ...others], environment, parameters: params };
}

export function classNames(classification: Pick<Classification, 'classes'>): string[] {
  return classification.classes.map(([name]) => name);
}

/** The parameters of the final form. */
export function finalParameters(classification: Classification): JsonObject {
  return { ...classification.parameters, enc_role: classNames(classification), enc_env: classification.environment };
}

/** The `environment` of the final form: none for `testing`, so that the agent's choice holds. */
export function imposedEnvironment(environment: string | undefined): string | undefined {
  return environment === TESTING ? undefined : environment;
}
