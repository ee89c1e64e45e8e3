import { sameValue } from '../values/compare.ts';
import type { JsonObject } from '../values/json.ts';
import { asHash, type Params, type Value } from '../values/value.ts';
import type { Placement } from './placement.ts';

export const DEFAULT_STACK = 'default';

/** A Puppet environment. The routes and the table, which come from the Go encapi, call it a status. */
export type Environment = {
  name: string;
  description: string;
  /** The stack that defines it. */
  stack: string | null;
};

/** Class name to class parameters. */
export type Classes = Record<string, Params>;

type NotSecret = {
  /** Names of its parameters, or of keys in them, whose values only look like secrets. */
  not_secret?: string[];
};

type ClassesInOrder = {
  classes: Classes;
  /** Null for the usual order: the role, and then the others by name. */
  class_order: string[] | null;
};

export type Role = Environment & { default_params: Params } & ClassesInOrder & NotSecret;

export const DEFAULT_PRIORITY = 10;

/** Values for every node that `match` holds for. */
export type Group = ClassesInOrder &
  NotSecret & {
    name: string;
    description: string;
    match: JsonObject;
    priority: number;
    /** What a host that matches and is not listed counts as. Null if the group gives such hosts no answer. */
    admit: { role?: string; environment?: string; enc_variables?: false } | null;
    params: Params;
    /** The stack that owns it. */
    stack: string | null;
  };

/** What a node declares besides its certname, role and environment. */
export type NodeValues = ClassesInOrder &
  NotSecret & {
    params: Params;
    /** Whether its parameters keep their order, and Puppet is told its environment even if that is `testing`. */
    verbatim: boolean;
    /** Whether its own class parameters are sent by default. A list names the only classes whose parameters are. */
    send_class_params: boolean | string[];
    /** Whether encapi adds `enc_role` and `enc_env`. */
    enc_variables: boolean;
    /** Whether `in_subnet` sees an address only in a text that is nothing else, and refuses no other text. */
    strict_addresses: boolean;
  };

export type Node = NodeValues & {
  certname: string;
  role: string | null;
  placement: Placement;
  /** The stack that owns it. */
  stack: string | null;
};

/** Every kind of record, with its type. */
export interface Records {
  environment: Environment;
  role: Role;
  group: Group;
  node: Node;
}
export type Kind = keyof Records;
/** The kinds that nodes refer to by name, and that stacks share. */
export type DefinitionKind = 'environment' | 'role';
/** The kinds that belong to one stack, and that go when it stops declaring them. */
export type OwnedKind = Exclude<Kind, DefinitionKind>;

/** For each kind, its list in a desired set and its name in the history. A kind comes after those that it refers to. */
export const KINDS = {
  environment: { section: 'environments', inHistory: 'status' },
  role: { section: 'roles', inHistory: 'role' },
  group: { section: 'groups', inHistory: 'group' },
  node: { section: 'nodes', inHistory: 'node' },
} as const satisfies Record<Kind, { section: string; inHistory: string }>;

export const KIND_NAMES = Object.keys(KINDS) as Kind[];
export const DEFINITION_KINDS: DefinitionKind[] = ['environment', 'role'];
export const OWNED_KINDS: OwnedKind[] = ['group', 'node'];
/** The kinds that give hosts their values. */
export const RECORD_KINDS = ['node', 'role', 'group'] as const;
export type RecordKind = (typeof RECORD_KINDS)[number];
export type Section = (typeof KINDS)[Kind]['section'];
export const SECTIONS = KIND_NAMES.map((kind) => KINDS[kind].section);

export function byKind<Value>(make: (kind: Kind) => Value): Record<Kind, Value> {
  return Object.fromEntries(KIND_NAMES.map((kind) => [kind, make(kind)])) as Record<Kind, Value>;
}

/** The key of a record, or of its declaration. */
export function nameOf(record: { certname: string } | { name: string }): string {
  return 'certname' in record ? record.certname : record.name;
}

export function byName<Record extends { certname: string } | { name: string }>(records: Record[]): Map<string, Record> {
  return new Map(records.map((record) => [nameOf(record), record]));
}

function inOrder({ params, classes }: Node): Value {
  return [
    asHash(params, true),
    Object.fromEntries(Object.entries(classes).map(([name, its]) => [name, asHash(its, true)])),
  ];
}

/** Unlike `sameValue`, it also compares the order of a verbatim node's parameters. */
export function sameRecord<Record extends Records[Kind]>(a: Record | undefined, b: Record): boolean {
  return sameValue(a, b) && !('verbatim' in b && b.verbatim && !sameValue(inOrder(a as Node), inOrder(b)));
}

export function isDefinitionKind(kind: string): kind is DefinitionKind {
  return DEFINITION_KINDS.some((each) => each === kind);
}

export function isRecordKind(kind: string): kind is RecordKind {
  return RECORD_KINDS.some((each) => each === kind);
}
