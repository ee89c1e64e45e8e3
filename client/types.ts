// The requests and replies of the API.

export type { Problem as Fault, Problem } from '../core/errors/problem.ts';
export type { EnrollBody, Enrollment, NewToken, TokenBody, TokenView } from '../core/schemas/access.ts';
export type { FactPaths, HostFactsView, ImportedFacts } from '../core/schemas/facts.ts';
export type { CompilerLookups, GateReport, GateResult } from '../core/schemas/gate.ts';
export type { GroupMembers, GroupSummary, GroupView } from '../core/schemas/groups.ts';
export type {
  ChangesetView,
  Explanation,
  HistoryEntry,
  HistoryFilter,
  Page,
  Redaction,
  RedactionBody,
  Revert,
  RevertBody,
} from '../core/schemas/history.ts';
export type {
  EnvironmentBody,
  EnvironmentView,
  MoveBody,
  NodeBody,
  NodeFilter,
  NodeView,
  RoleBody,
  RoleView,
} from '../core/schemas/records.ts';
export type {
  CommittedResources,
  Estate,
  EstateQuery,
  Handover,
  ResourceChanges,
  ResourcePlans,
  ResourcesQuery,
  StoredResources,
} from '../core/schemas/resources.ts';
export type { LostRecords } from '../core/schemas/retained.ts';
export type {
  Change,
  DesiredGroup,
  DesiredNode,
  DesiredSet,
  Exported,
  Plan,
  Retirement,
  Served,
  StackDetails,
  StackRequest,
  StackSummary,
  StackView,
} from '../core/schemas/stacks.ts';
export type { Json, JsonObject } from '../core/values/json.ts';
