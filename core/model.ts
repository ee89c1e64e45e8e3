import type { JsonObject } from './json.ts';

/** The environment in which the agent, not the ENC, chooses. */
export const TESTING = 'testing';
export const DEFAULT_STACK = 'default';

/** Class name to class parameters. */
export type Classes = Record<string, JsonObject>;

// The stored records. Field names are the column names, which are also the keys of history snapshots.

export type Status = {
  name: string;
  description: string;
  /** The stack that defines it. */
  stack: string | null;
};

export type Role = Status & { default_params: JsonObject };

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

/** Headers that the server and its clients agree on. */
export const HEADERS = {
  /** On a lookup that is not a node asking. */
  probe: 'encapi-probe',
  /** `fallback` on an answer that came from Cobbler. */
  source: 'encapi-source',
  warning: 'encapi-warning',
  message: 'encapi-message',
  commit: 'encapi-commit',
} as const;
