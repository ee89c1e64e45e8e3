import { Construct } from 'constructs';
import type { NodeValues } from '../core/model/records.ts';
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
  /** Further classes of every node with this role. */
  readonly classes?: Readonly<Record<string, EncapiParameters>>;
  /** @default - by name */
  readonly classOrder?: readonly string[];
  /** The stack from which this one may take the definition over. */
  readonly takeFrom?: string;
}

/** A role class. Once an estate has one, its nodes may use only those that it declares. */
export class EncapiRole extends Construct {
  readonly name: string;

  constructor(scope: Construct, id: string, props: EncapiRoleProps = {}) {
    super(scope, id);
    const {
      name = id,
      description,
      defaultParams: default_params,
      classes,
      classOrder: class_order,
      takeFrom: take_from,
    } = props;
    this.name = name;
    EncapiEstate.of(this).add(this, 'roles', { name, description, default_params, classes, class_order, take_from });
  }
}

function nameOf(given: { readonly name: string } | string | null | undefined): string | null | undefined {
  return given && typeof given === 'object' ? given.name : given;
}

/** A value in which `*` stands for any text, a list of which any may fit, or null for none. Only a parameter has subnets. */
export type EncapiCondition =
  | string
  | number
  | boolean
  | null
  | readonly EncapiCondition[]
  | { readonly not?: EncapiCondition; readonly in_subnet?: string | readonly string[] };

/** A release number such as `'8.10'` must be text, since the number 8.10 is 8.1. */
type Bound = number | string;

/** A condition on a fact or on trusted data. `regex` has the syntax of RE2. */
export type EncapiFactCondition =
  | string
  | number
  | boolean
  | null
  | readonly EncapiFactCondition[]
  | {
      readonly not?: EncapiFactCondition;
      readonly in_subnet?: string | readonly string[];
      readonly regex?: string | readonly string[];
      readonly at_least?: Bound;
      readonly at_most?: Bound;
      readonly above?: Bound;
      readonly below?: Bound;
    };

/** What must be true of a host. All conditions must hold. */
export interface EncapiMatch {
  readonly certname?: EncapiCondition;
  readonly role?: EncapiCondition;
  readonly environment?: EncapiCondition;
  readonly stack?: EncapiCondition;
  readonly params?: Readonly<Record<string, EncapiCondition>>;
  /** By dotted path, such as `os.family`. An agent can send any fact. */
  readonly facts?: Readonly<Record<string, EncapiFactCondition>>;
  /** By dotted path, such as `extensions.pp_role`. */
  readonly trusted?: Readonly<Record<string, EncapiFactCondition>>;
  /** At least one of these must hold. */
  readonly any?: readonly EncapiMatch[];
  readonly not?: EncapiMatch | readonly EncapiMatch[];
}

export interface EncapiGroupProps {
  /** @default - the id */
  readonly name?: string;
  readonly description?: string;
  readonly match: EncapiMatch;
  /**
   * The higher wins. The role has 0.
   * @default 10
   */
  readonly priority?: number;
  /** Also answers for hosts that match and are not listed. Without an environment, the agent chooses. */
  readonly admit?: {
    readonly role?: EncapiRole | string | null;
    readonly environment?: EncapiEnvironment | string | null;
    /**
     * Whether encapi adds `enc_role` and `enc_env`.
     * @default true
     */
    readonly encVariables?: boolean;
  };
  /** Top-scope variables of every node that matches. */
  readonly params?: EncapiParameters;
  /** Further classes of every node that matches. */
  readonly classes?: Readonly<Record<string, EncapiParameters>>;
  /** @default - by name */
  readonly classOrder?: readonly string[];
  /** The stack from which this one may take the group over. */
  readonly takeFrom?: string;
}

/** Values for every node that matches, of this stack or any other. */
export class EncapiGroup extends Construct {
  readonly name: string;

  constructor(scope: Construct, id: string, props: EncapiGroupProps) {
    super(scope, id);
    const {
      name = id,
      description,
      match,
      priority,
      params,
      classes,
      classOrder: class_order,
      takeFrom: take_from,
    } = props;
    const admit = props.admit && {
      role: nameOf(props.admit.role),
      environment: nameOf(props.admit.environment),
      enc_variables: props.admit.encVariables,
    };
    this.name = name;
    EncapiEstate.of(this).add(this, 'groups', {
      name,
      description,
      match,
      priority,
      admit,
      params,
      classes,
      class_order,
      take_from,
    });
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
   * Sends the environment as written, `testing` too, and keeps the order of parameters that are given as a `Map`.
   * @default false
   */
  readonly verbatim?: boolean;
  /**
   * With false, the node's own class parameters reach Puppet only with `ENCAPI_CLASS_PARAMS`. A list sends those of just
   * these classes.
   * @default true
   */
  readonly sendClassParams?: boolean | readonly string[];
  /**
   * Whether encapi adds the parameters `enc_role` and `enc_env`.
   * @default true
   */
  readonly encVariables?: boolean;
  /** The stack from which this one may take the node over. */
  readonly takeFrom?: string;
}

export class EncapiNode extends Construct {
  readonly certname: string;

  constructor(scope: Construct, id: string, props: EncapiNodeProps) {
    super(scope, id);
    const { certname = id, params, classes, classOrder: class_order, verbatim, takeFrom: take_from } = props;
    this.certname = certname;
    const names = { certname, role: nameOf(props.role), environment: nameOf(props.environment) };
    const values: Record<Exclude<keyof NodeValues, 'strict_addresses' | 'not_secret'>, unknown> = {
      params,
      classes,
      class_order,
      verbatim,
      send_class_params: props.sendClassParams,
      enc_variables: props.encVariables,
    };
    EncapiEstate.of(this).add(this, 'nodes', { ...names, ...values, take_from });
  }
}
