import { sql } from 'kysely';
import { type EarlierLayers, fromEarlierSchema } from '../../core/classify/earlier-nodes.ts';
import {
  decodeGroup,
  decodeNode,
  decodePlacement,
  decodeRole,
  encodeNodeColumns,
  encodeValues,
  NO_ROLE,
  type NodeColumns,
} from '../../core/codec/records.ts';
import { declarationOf, NO_VALUES, toGroup, toNode } from '../../core/model/declarations.ts';
import { assignedTo, overrideOf, type Placement, statusesOf, TESTING } from '../../core/model/placement.ts';
import type { Environment, Group, Kind, Node, Records, Role } from '../../core/model/records.ts';
import type { JsonObject } from '../../core/values/json.ts';

// Records as rows of their tables. The history holds rows too, as JSON.

export type NodeRow = NodeColumns & {
  certname: string;
  role: string | null;
  environment: string;
  stack: string | null;
  previous_environment: string | null;
  /** What an override set. The override holds only while `environment` still has this value, so an edit in psql ends it. */
  override_environment: string | null;
  override_until: string | null;
  override_reason: string | null;
};

export interface Rows {
  environment: Environment;
  role: Omit<Role, 'default_params' | 'classes' | 'not_secret'> & { default_params: JsonObject } & Pick<
      NodeColumns,
      'classes' | 'exact' | 'not_secret'
    >;
  group: Omit<Group, 'params' | 'classes' | 'not_secret'> &
    Pick<NodeColumns, 'params' | 'classes' | 'exact' | 'not_secret'>;
  node: NodeRow;
}

function placementOf(row: NodeRow): Placement {
  const { environment, previous_environment: previous, override_until: until, override_reason: reason } = row;
  if (row.override_environment !== environment || previous === null) return assignedTo(environment, previous);
  return { kind: 'override', environment, previous, until, reason };
}

/** `declaredEnvironment` of core/model/placement.ts, for a row of `nodes`. */
export const DECLARED_ENVIRONMENT = sql<string>`
  case when override_environment = environment then coalesce(previous_environment, environment) else environment end`;

export const IS_OVERRIDDEN = sql<boolean>`(
  override_environment is not distinct from environment and previous_environment is not null)`;

/** The role of a row of `nodes`, as replies show it. */
export const ROLE = sql<string>`coalesce(role, ${sql.lit(NO_ROLE)})`;

export const DEFAULT_COLUMNS = encodeNodeColumns({ ...NO_VALUES, environment: TESTING });
export const NODE_COLUMNS = Object.keys(DEFAULT_COLUMNS) as (keyof NodeColumns)[];
export const OVERRIDE_COLUMNS = [
  'previous_environment',
  'override_environment',
  'override_until',
  'override_reason',
] as const;

/** A row from the history may lack a column that was added later, which then has its default. */
export function nodeFromRow(row: NodeRow): Node {
  return toNode(decodeNode(row), row.stack, decodePlacement(placementOf(row), row));
}

/** Whether the row of a node, role or group is from before schema 8. */
export function isOfEarlierSchema(row: object): boolean {
  return !(('certname' in row ? 'send_class_params' : 'class_order') in row);
}

/** A node's row from the history with every column, so that under these layers it gives the answer that it gave. */
export function completedRow(row: NodeRow, earlier: EarlierLayers): NodeRow {
  return isOfEarlierSchema(row) ? { ...nodeToRow(fromEarlierSchema(nodeFromRow(row), earlier)), ...row } : row;
}

export function nodeToRow(node: Node): NodeRow {
  const { certname, role, stack, placement } = node;
  const { environment, previous } = statusesOf(placement);
  const override = overrideOf(placement);
  return {
    certname,
    role,
    stack,
    environment,
    previous_environment: previous,
    override_environment: override?.environment ?? null,
    override_until: override?.until ?? null,
    override_reason: override?.reason ?? null,
    ...encodeNodeColumns(declarationOf(node)),
  };
}

interface Table<K extends Kind> {
  name: string;
  columns: (keyof Rows[K] & string)[];
  toRow: (record: Records[K]) => Rows[K];
  fromRow: (row: Rows[K]) => Records[K];
}

/** The first column of each table is its key. */
export const TABLES: { [K in Kind]: Table<K> } = {
  environment: {
    name: 'statuses',
    columns: ['name', 'description', 'stack'],
    toRow: (row) => row,
    fromRow: (row) => row,
  },
  role: {
    name: 'roles',
    columns: ['name', 'description', 'default_params', 'classes', 'class_order', 'exact', 'not_secret', 'stack'],
    toRow: (role) => ({
      ...role,
      not_secret: role.not_secret ?? null,
      ...encodeValues({ default_params: role.default_params, classes: role.classes }),
    }),
    fromRow: (row) => ({ ...decodeRole(row), stack: row.stack }),
  },
  group: {
    name: 'encapi_internal.groups',
    columns: [
      'name',
      'description',
      'match',
      'priority',
      'admit',
      'params',
      'classes',
      'class_order',
      'exact',
      'not_secret',
      'stack',
    ],
    toRow: (group) => ({
      ...group,
      not_secret: group.not_secret ?? null,
      ...encodeValues({ params: group.params, classes: group.classes }),
    }),
    fromRow: (row) => toGroup(decodeGroup(row), row.stack),
  },
  node: {
    name: 'nodes',
    columns: ['certname', 'role', 'environment', ...NODE_COLUMNS, 'stack', ...OVERRIDE_COLUMNS],
    toRow: nodeToRow,
    fromRow: nodeFromRow,
  },
};

export const TABLE_NAMES = Object.values(TABLES).map(({ name }) => name);
