import type { JsonObject } from '../../core/values/json.ts';

// A Terraform block in the JSON syntax, in which every string is a template.

export interface Block {
  /** The block type and its labels, such as `data`, `external`, `plan`. */
  address: string[];
  reason: string;
  body: JsonObject;
}

export interface BlockInputs {
  /** Starts the name of every block. */
  prefix: string;
  stack: string;
  /** The path of encapi.sh within the module. */
  scriptPath: string;
  /** An expression for the desired set; see payload.ts. */
  payload: string;
  /** If a value may be known only at apply time: expressions for the set without those, and for whether one is sensitive. */
  late?: { outline: string; holdsSensitive: string };
  /** The addresses of the resources that show single records. */
  recordResources: string[];
  /** Whether the configuration may have resources of the user's, which may depend on the commit. */
  hasOtherResources?: boolean;
  /** The gate's props as JSON, and the path of its program within the module. */
  gate?: { options: string; programPath: string };
}

export const PROVIDERS = {
  null: { source: 'hashicorp/null', version: '>= 3.2.0, < 4.0.0' },
  external: { source: 'hashicorp/external', version: '>= 2.3.0, < 3.0.0' },
};

/** The template that yields an expression. */
export function template(expression: string): string {
  return `\${${expression}}`;
}

/** An expression for whether a value is sensitive or holds one that is. `issensitive` came with Terraform 1.8, and 1.7 cannot tell. */
export function isSensitive(value: string): string {
  return `try(issensitive(jsonencode(${value})), can(nonsensitive(jsonencode(${value}))) && !can(nonsensitive("")))`;
}

/** The names by which the blocks refer to each other. */
export function referencesOf({ prefix, scriptPath }: BlockInputs): {
  script: string[];
  lifetime: string;
  commit: string;
  state: string;
  mark: string;
  resultOf: (name: string, field: string) => string;
} {
  return {
    script: ['sh', `${template('path.module')}/${scriptPath}`],
    lifetime: `terraform_data.${prefix}lifetime`,
    commit: `null_resource.${prefix}commit`,
    state: template(`local.${prefix}state`),
    mark: `data.external.${prefix}plan.result.mark`,
    resultOf: (name, field) => `data.external.${prefix}${name}.result.${field}`,
  };
}

/** A program for a data source that only has to exist. */
export const DO_NOTHING = '["sh", "-c", "echo {}"]';

export function external({ prefix }: BlockInputs, name: string, reason: string, body: JsonObject): Block {
  return { address: ['data', 'external', prefix + name], reason, body };
}

export type Provisioner = {
  'local-exec': { when?: string; interpreter: string[]; command: string; environment: Record<string, string> | string };
};

export function provisioner(
  inputs: BlockInputs,
  command: string,
  environment: Record<string, string> | string,
): Provisioner[] {
  const when = command === 'commit' ? undefined : { when: 'destroy' };
  return [{ 'local-exec': { ...when, interpreter: referencesOf(inputs).script, command, environment } }];
}

/** Blocks as one document in Terraform's JSON syntax. */
export function asConfiguration(blocks: Pick<Block, 'address' | 'body'>[]): JsonObject {
  const configuration: JsonObject = {};
  for (const { address, body } of blocks) {
    let parent = configuration;
    for (const step of address) {
      parent[step] ??= {};
      parent = parent[step] as JsonObject;
    }
    Object.assign(parent, body);
  }
  return configuration;
}
