export type { Fault } from '../core/faults.ts';
export type { Json, JsonObject } from '../core/json.ts';
export type { Enrollment, NewToken, TokenBody, TokenView } from '../core/schemas/access.ts';
export type { GateReport, GateResult } from '../core/schemas/gate.ts';
export type { ChangesetView, Explanation, HistoryEntry, HistoryFilter, Revert } from '../core/schemas/history.ts';
export type {
  MoveBody,
  NodeBody,
  NodeFilter,
  NodeView,
  RoleBody,
  RoleView,
  StatusBody,
  StatusView,
} from '../core/schemas/records.ts';
export type { Change, DesiredNode, DesiredSet, Plan, StackRequest } from '../core/schemas/stacks.ts';
export { ApiError } from './api-error.ts';
export { EncapiClient, type Lookup } from './client.ts';
export { type ClientOptions, optionsFromEnv } from './transport.ts';
