import type { Generated, Kysely } from 'kysely';
import type { GateReport } from '../../core/schemas/gate.ts';
import type { Authorship, ChangesetView } from '../../core/schemas/history.ts';
import type { Change } from '../../core/schemas/stacks.ts';
import type { AllowedExtensions } from '../../core/validate/enrollments.ts';
import type { JsonObject } from '../../core/values/json.ts';
import type { Rows } from './rows.ts';

/** A lookup that fails at the fallback or the resolver is stored as what it would have been, and as `failed` too. */
export type LookupResult = 'known' | 'unknown' | 'fallback' | 'admitted' | 'failed';

export interface ChangeRow {
  id: Generated<number>;
  changeset: number;
  kind: string;
  name: string;
  action: Change['action'];
  before: JsonObject | null;
  after: JsonObject | null;
}

export interface OverrideRow {
  certname: string;
  environment: string;
  returns_to: string;
  until: string | null;
  reason: string | null;
  actor: string | null;
  since: string | null;
}

export interface Tables {
  statuses: Rows['environment'];
  roles: Rows['role'];
  nodes: Rows['node'];
  'encapi_internal.stacks': { name: string; mark: string };
  'encapi_internal.changes': ChangeRow;
  'encapi_internal.changesets': Omit<Authorship, 'changeset'> & { id: number; revision: number; nonce: string };
  'encapi_internal.tokens': {
    name: string;
    secret_hash: string;
    scope: string;
    created_at: Generated<string>;
    expires_at: string | null;
    revoked_at: string | null;
  };
  'encapi_internal.enrollments': {
    certname: string;
    secret_hash: string;
    expires_at: string;
    used_at: string | null;
    token: string | null;
    stacks: string | null;
    extensions: AllowedExtensions | null;
  };
  'encapi_internal.gate_results': { id: Generated<number>; at: Generated<string>; actor: string; report: GateReport };
  'audit.changesets': ChangesetView;
}

/** A pool or a transaction. */
export type Db = Kysely<Tables>;
