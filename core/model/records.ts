import type { JsonObject } from '../values/json.ts';

/** The environment in which the agent, not the ENC, chooses. */
export const TESTING = 'testing';
export const DEFAULT_STACK = 'default';

/** Class name to class parameters. */
export type Classes = Record<string, JsonObject>;

// The stored records. Field names are the column names, which are also the keys of history snapshots.

export type Environment = {
  name: string;
  description: string;
  /** The stack that defines it. */
  stack: string | null;
};

export type Role = Environment & { default_params: JsonObject };

export type Placement = {
  environment: string;
  previous_environment: string | null;
  /** What an override set. The override holds only while `environment` still has this value. */
  override_environment: string | null;
  override_until: string | null;
  override_reason: string | null;
};

export type Node = Placement & {
  certname: string;
  role: string;
  params: JsonObject;
  classes: Classes;
  stack: string | null;
};
