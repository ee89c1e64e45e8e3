import type { Problem } from '../core/errors/problem.ts';
import type { Enrollment, NewToken, TokenBody, TokenView } from '../core/schemas/access.ts';
import type { GateReport, GateResult } from '../core/schemas/gate.ts';
import type { GroupMembers, GroupSummary, GroupView } from '../core/schemas/groups.ts';
import { HEADERS } from '../core/schemas/headers.ts';
import type {
  ChangesetView,
  Explanation,
  HistoryEntry,
  HistoryFilter,
  Page,
  Redaction,
  RedactionBody,
  Revert,
} from '../core/schemas/history.ts';
import type {
  EnvironmentBody,
  EnvironmentView,
  MoveBody,
  NodeBody,
  NodeFilter,
  NodeView,
  RoleBody,
  RoleView,
} from '../core/schemas/records.ts';
import type {
  Exported,
  Plan,
  Retirement,
  Served,
  StackDetails,
  StackRequest,
  StackSummary,
  StackView,
} from '../core/schemas/stacks.ts';
import { pathStep, type Query } from '../core/text/urls.ts';
import { type ClientOptions, Transport } from './transport.ts';

const STACK_TIMEOUT_MS = 600_000;

export interface Lookup {
  /** The final form, as YAML. */
  document: string;
  /** Whether the answer is the old classifier's, for a node that is not seeded. */
  fallback: boolean;
  /** For a host that is not listed, the group that admits it. */
  admittedBy?: string;
  /** The age is set if the answer is stale: the replica has lost its database, or the database has lost the node. */
  ageSeconds?: number;
  /** The revision of the records that answered, if the server says it. */
  revision?: number;
}

/** The routes that nodes, roles and statuses have in common. */
export class Collection<View, Body, Filter extends Query = Record<string, never>> {
  private readonly transport: Transport;
  private readonly path: string;
  private readonly key: keyof View & string;

  constructor(transport: Transport, path: string, key: keyof View & string) {
    this.transport = transport;
    this.path = path;
    this.key = key;
  }

  list(filter?: Partial<Filter>): Promise<View[]> {
    return this.transport.list(this.path, { query: filter });
  }

  get(name: string): Promise<View> {
    return this.transport.object('GET', `${this.path}/${pathStep(name)}`, this.key);
  }

  /** Creates the record, or replaces it. */
  put(name: string, body: Body): Promise<View> {
    return this.transport.object('PUT', `${this.path}/${pathStep(name)}`, this.key, { body });
  }

  delete(name: string): Promise<void> {
    return this.transport.delete(`${this.path}/${pathStep(name)}`);
  }
}

/** Every method rejects with an `ApiError` when encapi refuses, and with another error when it gives no answer. */
export class EncapiClient {
  readonly nodes: Collection<NodeView, NodeBody, NodeFilter>;
  readonly roles: Collection<RoleView, RoleBody>;
  readonly statuses: Collection<EnvironmentView, EnvironmentBody>;
  /** Only an apply writes groups. */
  readonly groups: { list: () => Promise<GroupSummary[]>; get: (name: string) => Promise<GroupView> };
  private readonly transport: Transport;

  constructor(options: ClientOptions) {
    this.transport = new Transport(options);
    this.nodes = new Collection(this.transport, '/nodes', 'certname');
    this.roles = new Collection(this.transport, '/roles', 'name');
    this.statuses = new Collection(this.transport, '/statuses', 'name');
    this.groups = new Collection<GroupSummary, never>(this.transport, '/groups', 'name');
  }

  /** Fetches the ENC document that Puppet gets. The server does not record this as a lookup by the node. */
  async classify(certname: string, { classParams = false } = {}): Promise<Lookup> {
    const call = { query: { class_params: classParams || undefined }, headers: { [HEADERS.probe]: '1' } };
    const { text, headers } = await this.transport.text('GET', `/api/v1/nodes/${pathStep(certname)}/enc`, call);
    if (!/^classes:/m.test(text)) throw this.transport.notEncapi();
    const numberIn = (name: string): number | undefined => (headers.get(name) ? Number(headers.get(name)) : undefined);
    return {
      document: text,
      fallback: headers.get(HEADERS.source) === 'fallback',
      admittedBy: headers.get(HEADERS.group) ?? undefined,
      ageSeconds: numberIn('age'),
      revision: numberIn(HEADERS.revision),
    };
  }

  setEnvironment(certname: string, body: MoveBody): Promise<NodeView> {
    return this.transport.object('PUT', `/nodes/${pathStep(certname)}/environment`, 'certname', { body });
  }

  leaveTesting(certname: string): Promise<NodeView> {
    return this.transport.object('DELETE', `/nodes/${pathStep(certname)}/environment/testing`, 'certname');
  }

  endOverride(certname: string): Promise<NodeView> {
    return this.transport.object('DELETE', `/nodes/${pathStep(certname)}/environment/override`, 'certname');
  }

  explain(certname: string): Promise<Explanation> {
    return this.transport.object('GET', `/nodes/${pathStep(certname)}/explain`, 'values');
  }

  groupMembers(name: string): Promise<GroupMembers> {
    return this.transport.object('GET', `/groups/${pathStep(name)}/members`, 'admitted');
  }

  enroll(certname: string, ttl?: string): Promise<Enrollment> {
    return this.transport.object('POST', `/nodes/${pathStep(certname)}/enrollment`, 'secret', { body: { ttl } });
  }

  plan(stack: string, body: StackRequest): Promise<Plan> {
    return this.transport.object('POST', `/stacks/${pathStep(stack)}/plan`, 'counts', {
      body,
      timeoutMs: STACK_TIMEOUT_MS,
    });
  }

  apply(stack: string, body: StackRequest): Promise<Plan> {
    return this.transport.object('PUT', `/stacks/${pathStep(stack)}`, 'counts', { body, timeoutMs: STACK_TIMEOUT_MS });
  }

  stack(stack: string): Promise<StackView> {
    return this.transport.object('GET', `/stacks/${pathStep(stack)}`, 'basis');
  }

  stacks(): Promise<StackSummary[]> {
    return this.transport.list('/stacks');
  }

  stackDetails(stack: string): Promise<StackDetails> {
    return this.transport.object('GET', `/stacks/${pathStep(stack)}/details`, 'members');
  }

  /** Deletes the stack's nodes and groups, whichever tofu state holds the stack. */
  deleteStack(stack: string, query: Retirement = {}): Promise<Plan> {
    return this.transport.object('DELETE', `/stacks/${pathStep(stack)}`, 'counts', {
      query,
      timeoutMs: STACK_TIMEOUT_MS,
    });
  }

  /** The records in the memory of the replica that answers. */
  served(stack: string): Promise<Served> {
    return this.transport.object('GET', `/stacks/${pathStep(stack)}/served`, 'nodes');
  }

  export(stack?: string): Promise<Exported> {
    return this.transport.object('GET', '/export', 'stacks', { query: { stack } });
  }

  nonconforming(): Promise<Problem[]> {
    return this.transport.list('/nonconforming');
  }

  history(filter: HistoryFilter = {}): Promise<HistoryEntry[]> {
    return this.transport.list('/history', { query: filter });
  }

  changesets(page: Page = {}): Promise<ChangesetView[]> {
    return this.transport.list('/changesets', { query: page });
  }

  revert(changeset: number, body: { dry_run?: boolean; allow_mass_change?: boolean } = {}): Promise<Revert> {
    return this.transport.object('POST', `/changesets/${changeset}/revert`, 'reverts', {
      body,
      timeoutMs: STACK_TIMEOUT_MS,
    });
  }

  /** Blanks the earlier values of a key in all history. That cannot be undone, so preview it with `dry_run`. */
  redact(body: RedactionBody): Promise<Redaction> {
    return this.transport.object('POST', '/redactions', 'values', { body, timeoutMs: STACK_TIMEOUT_MS });
  }

  createToken(body: TokenBody): Promise<NewToken> {
    return this.transport.object('POST', '/tokens', 'token', { body });
  }

  tokens(): Promise<TokenView[]> {
    return this.transport.list('/tokens');
  }

  revokeToken(name: string): Promise<TokenView> {
    return this.transport.object('DELETE', `/tokens/${pathStep(name)}`, 'revoked_at');
  }

  storeGateResult(body: GateReport): Promise<GateResult> {
    return this.transport.object('POST', '/gate-results', 'report', { body });
  }
}
