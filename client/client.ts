import { HEADERS } from '../core/schemas/headers.ts';
import { pathStep, type Query } from '../core/text/urls.ts';
import { type ClientOptions, Transport } from './transport.ts';
import type * as api from './types.ts';

/** For the calls whose time grows with the size of a stack or of the history. */
const SLOW = { timeoutMs: 600_000 };

export interface Lookup {
  /** The final form, as YAML. */
  document: string;
  /** Whether the answer is the old classifier's, for a node that is not seeded. */
  fallback: boolean;
  /** For a host that is not listed, the group that admits it. */
  admittedBy?: string;
  /** The age is set if the answer is stale: the replica has lost its database, or the database has lost the answer. */
  ageSeconds?: number;
  /** The revision of the records that answered, if the server says it. */
  revision?: number;
  /** Set if the answer may rest on the host's last known facts. */
  readsFacts?: true;
}

/** The routes that nodes, roles and statuses have in common. */
export class Collection<View, Body, Filter extends Query = Record<string, never>> {
  constructor(
    private readonly transport: Transport,
    private readonly path: string,
    private readonly key: keyof View & string,
  ) {}

  list(filter?: Partial<Filter>): Promise<View[]> {
    return this.transport.list(this.path, { query: filter });
  }

  get(name: string): Promise<View> {
    return this.transport.object('GET', `${this.path}/${pathStep(name)}`, this.key);
  }

  /** Creates the record, or replaces it. Only a role can reach enough hosts to trip the brake. */
  put(name: string, body: Body, query: { allow_mass_change?: boolean } = {}): Promise<View> {
    return this.transport.object('PUT', `${this.path}/${pathStep(name)}`, this.key, { body, query });
  }

  delete(name: string): Promise<void> {
    return this.transport.delete(`${this.path}/${pathStep(name)}`);
  }
}

/** Every method rejects with an `ApiError` when encapi refuses, and with another error when it gives no answer. */
export class EncapiClient {
  readonly nodes: Collection<api.NodeView, api.NodeBody, api.NodeFilter>;
  readonly roles: Collection<api.RoleView, api.RoleBody>;
  readonly statuses: Collection<api.EnvironmentView, api.EnvironmentBody>;
  /** Only an apply writes groups. */
  readonly groups: { list: () => Promise<api.GroupSummary[]>; get: (name: string) => Promise<api.GroupView> };
  private readonly transport: Transport;

  constructor(options: ClientOptions) {
    this.transport = new Transport(options);
    this.nodes = new Collection(this.transport, '/nodes', 'certname');
    this.roles = new Collection(this.transport, '/roles', 'name');
    this.statuses = new Collection(this.transport, '/statuses', 'name');
    this.groups = new Collection<api.GroupSummary, never>(this.transport, '/groups', 'name');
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
      readsFacts: headers.get(HEADERS.readsFacts) ? true : undefined,
    };
  }

  setEnvironment(certname: string, body: api.MoveBody): Promise<api.NodeView> {
    return this.transport.object('PUT', `/nodes/${pathStep(certname)}/environment`, 'certname', { body });
  }

  leaveTesting(certname: string): Promise<api.NodeView> {
    return this.transport.object('DELETE', `/nodes/${pathStep(certname)}/environment/testing`, 'certname');
  }

  endOverride(certname: string): Promise<api.NodeView> {
    return this.transport.object('DELETE', `/nodes/${pathStep(certname)}/environment/override`, 'certname');
  }

  explain(certname: string): Promise<api.Explanation> {
    return this.transport.object('GET', `/nodes/${pathStep(certname)}/explain`, 'values');
  }

  /** The nodes that get a role, as `encapi::members` gives them. */
  roleMembers(name: string, environment?: string): Promise<{ members: string[] }> {
    return this.transport.object('GET', `/roles/${pathStep(name)}/members`, 'members', {
      query: { environment },
      headers: { [HEADERS.probe]: '1' },
    });
  }

  groupMembers(name: string): Promise<api.GroupMembers> {
    return this.transport.object('GET', `/groups/${pathStep(name)}/members`, 'admitted');
  }

  /** The paths that rules read. */
  factPaths(): Promise<api.FactPaths> {
    return this.transport.object('GET', '/fact-paths', 'trusted');
  }

  /** The last known facts of all hosts. */
  facts(): Promise<api.HostFactsView[]> {
    return this.transport.list('/facts', SLOW);
  }

  importFacts(hosts: api.HostFactsView[]): Promise<api.ImportedFacts> {
    return this.transport.object('POST', '/facts', 'hosts', { body: { hosts }, ...SLOW });
  }

  enroll(certname: string, ttl?: string, extensions?: api.EnrollBody['extensions']): Promise<api.Enrollment> {
    return this.transport.object('POST', `/nodes/${pathStep(certname)}/enrollment`, 'secret', {
      body: { ttl, extensions },
    });
  }

  plan(stack: string, body: api.StackRequest): Promise<api.Plan> {
    return this.transport.object('POST', `/stacks/${pathStep(stack)}/plan`, 'counts', { body, ...SLOW });
  }

  apply(stack: string, body: api.StackRequest): Promise<api.Plan> {
    return this.transport.object('PUT', `/stacks/${pathStep(stack)}`, 'counts', { body, ...SLOW });
  }

  readResources(body: api.ResourcesQuery): Promise<api.StoredResources> {
    return this.transport.object('POST', '/resources/read', 'as_of', { body });
  }

  estate(query: api.EstateQuery): Promise<api.Estate> {
    return this.transport.object('GET', '/resources', 'nodes', { query });
  }

  planResources(body: api.ResourceChanges): Promise<api.ResourcePlans> {
    return this.transport.object('POST', '/resources/plan', 'as_of', { body, ...SLOW });
  }

  commitResources(body: api.ResourceChanges): Promise<api.CommittedResources> {
    return this.transport.object('POST', '/resources/commit', 'changes', { body, ...SLOW });
  }

  announceHandover(body: api.Handover): Promise<api.Handover> {
    return this.transport.object('POST', '/resources/handovers', 'plan', { body });
  }

  stack(stack: string): Promise<api.StackView> {
    return this.transport.object('GET', `/stacks/${pathStep(stack)}`, 'basis');
  }

  stacks(): Promise<api.StackSummary[]> {
    return this.transport.list('/stacks');
  }

  stackDetails(stack: string): Promise<api.StackDetails> {
    return this.transport.object('GET', `/stacks/${pathStep(stack)}/details`, 'members');
  }

  /** Deletes the stack's nodes and groups, whichever tofu state holds the stack. */
  deleteStack(stack: string, query: api.Retirement = {}): Promise<api.Plan> {
    return this.transport.object('DELETE', `/stacks/${pathStep(stack)}`, 'counts', { query, ...SLOW });
  }

  /** The records in the memory of the replica that answers. */
  served(stack: string): Promise<api.Served> {
    return this.transport.object('GET', `/stacks/${pathStep(stack)}/served`, 'nodes');
  }

  export(stack?: string): Promise<api.Exported> {
    return this.transport.object('GET', '/export', 'stacks', { query: { stack } });
  }

  nonconforming(): Promise<api.Problem[]> {
    return this.transport.list('/nonconforming');
  }

  history(filter: api.HistoryFilter = {}): Promise<api.HistoryEntry[]> {
    return this.transport.list('/history', { query: filter });
  }

  changesets(page: api.Page = {}): Promise<api.ChangesetView[]> {
    return this.transport.list('/changesets', { query: page });
  }

  revert(changeset: number, body: api.RevertBody = {}): Promise<api.Revert> {
    return this.transport.object('POST', `/changesets/${changeset}/revert`, 'reverts', { body, ...SLOW });
  }

  /** Undoes every changeset of a git commit in one. */
  revertGitCommit(sha: string, body: api.RevertBody = {}): Promise<api.Revert> {
    return this.transport.object('POST', `/git-commits/${pathStep(sha)}/revert`, 'reverts', { body, ...SLOW });
  }

  /** Blanks the earlier values of a key in all history. That cannot be undone, so preview it with `dry_run`. */
  redact(body: api.RedactionBody): Promise<api.Redaction> {
    return this.transport.object('POST', '/redactions', 'values', { body, ...SLOW });
  }

  /** What the database has lost, and the replicas still serve. */
  retained(): Promise<api.LostRecords> {
    return this.transport.object('GET', '/retained', 'lost');
  }

  /** Gives every host what the database has. That cannot be undone. */
  discardRetained(): Promise<api.LostRecords> {
    return this.transport.object('DELETE', '/retained', 'lost');
  }

  createToken(body: api.TokenBody): Promise<api.NewToken> {
    return this.transport.object('POST', '/tokens', 'token', { body });
  }

  tokens(): Promise<api.TokenView[]> {
    return this.transport.list('/tokens');
  }

  revokeToken(name: string): Promise<api.TokenView> {
    return this.transport.object('DELETE', `/tokens/${pathStep(name)}`, 'revoked_at');
  }

  /** Until shortly after the last call, the server does not take the lookups of nodes for their Puppet runs. */
  async announceGateRun(): Promise<void> {
    await this.transport.text('POST', '/api/v1/gate-runs');
  }

  compilerLookups(): Promise<api.CompilerLookups> {
    return this.transport.object('GET', '/compiler-lookups', 'hosts');
  }

  storeGateResult(body: api.GateReport): Promise<api.GateResult> {
    return this.transport.object('POST', '/gate-results', 'report', { body });
  }
}
