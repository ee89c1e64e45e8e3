import { sql } from 'kysely';
import { NO_ROLE } from '../../core/model/class-order.ts';
import { canonicalExact } from '../../core/model/exact.ts';
import type { NodeValues } from '../../core/model/node-fields.ts';
import { byField, fieldsOf, NODE_FIELD_NAMES, storedValues } from '../../core/model/node-fields.ts';
import type { Placement } from '../../core/model/placement.ts';
import { assignedTo, declaredEnvironment, overrideOf } from '../../core/model/placement.ts';
import type { Environment, Group, Kind, Node, Records, Role } from '../../core/model/records.ts';

// Records as rows of their tables. The history holds rows too, as JSON.

export type NodeRow = NodeValues & {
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
  role: Role;
  group: Group;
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

/** The role of a row of `nodes`, as a node has it. */
export const ROLE = sql<string>`coalesce(role, ${sql.lit(NO_ROLE)})`;

/** The columns of a node's fields, in the order of `NODE_FIELDS`. */
export const FIELD_COLUMNS = sql.join(NODE_FIELD_NAMES.map((field) => sql.ref(field)));

/** A row from the history may lack a field that was added later, which then has its default. */
export function nodeFromRow(row: NodeRow): Node {
  const [role, placement] = [row.role ?? NO_ROLE, placementOf(row)];
  const values = storedValues(row, role, declaredEnvironment(placement));
  return { certname: row.certname, role, ...values, stack: row.stack, placement };
}

export function nodeToRow(node: Node): NodeRow {
  const { certname, role, stack, placement } = node;
  const override = overrideOf(placement);
  return {
    certname,
    role: role === NO_ROLE ? null : role,
    stack,
    environment: placement.environment,
    previous_environment: placement.previous,
    override_environment: override?.environment ?? null,
    override_until: override?.until ?? null,
    override_reason: override?.reason ?? null,
    ...fieldsOf(node),
  };
}

/** Takes an object, so that the compiler notices a column that is left out. The key comes first. */
function columnsOf<Row>(columns: Record<keyof Row, true>): (keyof Row & string)[] {
  return Object.keys(columns) as (keyof Row & string)[];
}

function unchanged<Row>(row: Row): Row {
  return row;
}

interface Table<K extends Kind> {
  name: string;
  columns: (keyof Rows[K] & string)[];
  toRow: (record: Records[K]) => Rows[K];
  fromRow: (row: Rows[K]) => Records[K];
}

export const TABLES: { [K in Kind]: Table<K> } = {
  environment: {
    name: 'statuses',
    columns: columnsOf<Environment>({ name: true, description: true, stack: true }),
    toRow: unchanged,
    fromRow: unchanged,
  },
  role: {
    name: 'roles',
    columns: columnsOf<Role>({
      name: true,
      description: true,
      default_params: true,
      classes: true,
      exact: true,
      stack: true,
    }),
    toRow: unchanged,
    fromRow: (row) => ({ ...row, classes: row.classes ?? {}, exact: canonicalExact(row) }),
  },
  group: {
    name: 'encapi_internal.groups',
    columns: columnsOf<Group>({
      name: true,
      description: true,
      match: true,
      priority: true,
      admit: true,
      params: true,
      classes: true,
      exact: true,
      stack: true,
    }),
    toRow: unchanged,
    fromRow: (row) => ({ ...row, exact: canonicalExact(row) }),
  },
  node: {
    name: 'nodes',
    columns: columnsOf<NodeRow>({
      certname: true,
      role: true,
      environment: true,
      ...byField(() => true as const),
      stack: true,
      previous_environment: true,
      override_environment: true,
      override_until: true,
      override_reason: true,
    }),
    toRow: nodeToRow,
    fromRow: nodeFromRow,
  },
};

export const TABLE_NAMES = Object.values(TABLES).map(({ name }) => name);
