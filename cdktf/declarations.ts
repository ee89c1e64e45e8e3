import { Construct } from 'constructs';
import type { NodeField } from '../core/model/node-fields.ts';
import { EncapiEstate } from './estate.ts';

/**
 * JSON values, and tokens for values that are only known at apply time. The keys of an object reach Puppet sorted, and
 * those of a `Map` in its order and with their types. A `bigint` is an exact Integer; see also `puppetFloat`.
 */
export type EncapiParameters = Readonly<Record<string, unknown>>;

export interface EncapiEnvironmentProps {
  /** @default - the id */
  readonly name?: string;
  readonly description?: string;
  /** The stack from which this one may take the definition over. */
  readonly takeFrom?: string;
}

/** A Puppet environment. Once an estate has one, its nodes may use only those that it declares. */
export class EncapiEnvironment extends Construct {
  readonly name: string;

  constructor(scope: Construct, id: string, { name = id, description, takeFrom }: EncapiEnvironmentProps = {}) {
    super(scope, id);
    this.name = name;
    EncapiEstate.of(this).add(this, 'environments', { name, description, take_from: takeFrom });
  }
}

export interface EncapiRoleProps {
  /** @default - the id */
  readonly name?: string;
  readonly description?: string;
  /** Top-scope variables of every node with this role, unless the node sets them. */
  readonly defaultParams?: EncapiParameters;
  /** The stack from which this one may take the definition over. */
  readonly takeFrom?: string;
}

/** A role class. Once an estate has one, its nodes may use only those that it declares. */
export class EncapiRole extends Construct {
  readonly name: string;

  constructor(scope: Construct, id: string, { name = id, description, defaultParams, takeFrom }: EncapiRoleProps = {}) {
    super(scope, id);
    this.name = name;
    EncapiEstate.of(this).add(this, 'roles', { name, description, default_params: defaultParams, take_from: takeFrom });
  }
}

export interface EncapiNodeProps {
  /** @default - the id */
  readonly certname?: string;
  /** Null for a node without a role. */
  readonly role: EncapiRole | string | null;
  /** Only a verbatim node may have null, which leaves the choice to the agent. */
  readonly environment: EncapiEnvironment | string | null;
  /** Top-scope variables. */
  readonly params?: EncapiParameters;
  /** Further classes, each with its class parameters. Name the role here to give it some. */
  readonly classes?: Readonly<Record<string, EncapiParameters>>;
  /**
   * The order in which the classes are served. Those that it leaves out follow by name.
   * @default - the role, then the others by name
   */
  readonly classOrder?: readonly string[];
  /**
   * Sends the class parameters whatever the compiler asks for, and the environment as written, `testing` too.
   * @default false
   */
  readonly verbatim?: boolean;
  /** The stack from which this one may take the node over. */
  readonly takeFrom?: string;
}

export class EncapiNode extends Construct {
  readonly certname: string;

  constructor(
    scope: Construct,
    id: string,
    { certname = id, role, environment, params, classes, classOrder, verbatim, takeFrom }: EncapiNodeProps,
  ) {
    super(scope, id);
    this.certname = certname;
    const values: Record<Exclude<NodeField, 'exact' | 'no_environment'>, unknown> = {
      params,
      classes,
      class_order: classOrder,
      verbatim,
    };
    EncapiEstate.of(this).add(this, 'nodes', {
      certname,
      role: role && typeof role === 'object' ? role.name : role,
      environment: environment && typeof environment === 'object' ? environment.name : environment,
      ...values,
      take_from: takeFrom,
    });
  }
}
