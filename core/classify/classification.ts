import { type Classes, TESTING } from '../model/records.ts';
import { type JsonObject, own, sortedEntries } from '../values/json.ts';

/** What a node gets, before it is written in one of the ENC forms. */
export interface Classification {
  /** The role first, then the others by name. Agents read their Hiera role from the first. */
  classes: [name: string, params: JsonObject][];
  environment: string;
  parameters: JsonObject;
}

export interface Classifiable {
  role: string;
  environment: string;
  params: JsonObject;
  classes: Classes;
}

export function classify(node: Classifiable, roleDefaults: JsonObject, resolved?: JsonObject): Classification {
  const others = sortedEntries(node.classes).filter(([name]) => name !== node.role);
  return {
    classes: [[node.role, own(node.classes, node.role) ?? {}], ...others],
    environment: node.environment,
    parameters: { ...resolved, ...roleDefaults, ...node.params },
  };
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

/** A class given as `null` is a class without parameters. */
export function toClasses(classes: Record<string, JsonObject | null> | null | undefined): Classes {
  return Object.fromEntries(Object.entries(classes ?? {}).map(([name, params]) => [name, params ?? {}]));
}
