import { Construct } from 'constructs';
import type { GivenValues, NodeField } from '../core/model/node-fields.ts';
import type { JsonObject } from '../core/values/json.ts';
import { EncapiEstate } from './estate.ts';

/** JSON values, and tokens for values that are only known at apply time. */
export type EncapiParameters = Readonly<Record<string, unknown>>;

export interface EncapiEnvironmentProps {
  /** @default - the id */
  readonly name?: string;
  readonly description?: string;
}

/** A Puppet environment. Once an estate has one, its nodes may use only those that it declares. */
export class EncapiEnvironment extends Construct {
  readonly name: string;

  constructor(scope: Construct, id: string, { name = id, description }: EncapiEnvironmentProps = {}) {
    super(scope, id);
    this.name = name;
    EncapiEstate.of(this).add(this, 'environments', { name, description });
  }
}

export interface EncapiRoleProps {
  /** @default - the id */
  readonly name?: string;
  readonly description?: string;
  /** Top-scope variables of every node with this role, unless the node sets them. */
  readonly defaultParams?: EncapiParameters;
}

/** A role class. Once an estate has one, its nodes may use only those that it declares. */
export class EncapiRole extends Construct {
  readonly name: string;

  constructor(scope: Construct, id: string, { name = id, description, defaultParams }: EncapiRoleProps = {}) {
    super(scope, id);
    this.name = name;
    EncapiEstate.of(this).add(this, 'roles', { name, description, default_params: defaultParams as JsonObject });
  }
}

export interface EncapiNodeProps {
  /** @default - the id */
  readonly certname?: string;
  readonly role: EncapiRole | string;
  readonly environment: EncapiEnvironment | string;
  /** Top-scope variables. */
  readonly params?: EncapiParameters;
  /** Further classes, each with its class parameters. Name the role here to give it some. */
  readonly classes?: Readonly<Record<string, EncapiParameters>>;
  /** The stack from which this one may take the node over. */
  readonly takeFrom?: string;
}

export class EncapiNode extends Construct {
  readonly certname: string;

  constructor(
    scope: Construct,
    id: string,
    { certname = id, role, environment, params, classes, takeFrom }: EncapiNodeProps,
  ) {
    super(scope, id);
    this.certname = certname;
    const values: Record<NodeField, unknown> = { params, classes };
    EncapiEstate.of(this).add(this, 'nodes', {
      certname,
      role: typeof role === 'object' ? role.name : role,
      environment: typeof environment === 'object' ? environment.name : environment,
      ...(values as GivenValues),
      take_from: takeFrom,
    });
  }
}
