import type { ResourceKind } from '../core/model/resources.ts';
import type { Type } from './plugin/values.ts';

// The blocks of the provider. docs/provider-reference.md is made from them.

export interface Attribute {
  type: Type;
  /** `defaulted` is optional, and gets a value where it is left out. */
  use: 'required' | 'optional' | 'defaulted' | 'computed';
  description: string;
  sensitive?: boolean;
}

export interface Block {
  description: string;
  attributes: Record<string, Attribute>;
}

export interface Resource extends Block {
  kind: ResourceKind;
  /** The names of the arguments that describe the record or the stack. */
  argumentNames: string[];
}

/** The Go provider's states have version 0. */
export const STATE_VERSION = 1;

const using =
  (use: Attribute['use']) =>
  (type: Type, description: string): Attribute => ({ type, use, description });
const required = using('required');
const optional = using('optional');
const defaulted = using('defaulted');
const computed = using('computed');

const NAMES: Type = ['list', 'string'];
const LINES: Type = ['map', NAMES];

/** They are there to be read in a plan, and are null again when the next one starts. */
export const EFFECT_ATTRIBUTES = {
  deleted_hosts: computed(NAMES, 'In a plan: the hosts that the change deletes'),
  reclassified_hosts: computed(
    LINES,
    'In a plan: the hosts whose classes, class parameters or environment change, and how',
  ),
  changed_hosts: computed(
    LINES,
    'In a plan: the hosts that lose a parameter, or get another value from a role or group',
  ),
  added_hosts: computed(
    LINES,
    'In a plan: the further classes of each new host, and what it gets from its role and groups',
  ),
};

export const RESULTS = { revision: computed('string', 'Names the last write of this resource'), ...EFFECT_ATTRIBUTES };

const ownership = {
  stack: defaulted('string', 'The stack that owns it. By default it keeps its stack, or gets that of a stack token'),
  take_from: optional('string', 'A stack from which this resource may take it'),
};

const description = defaulted('string', 'For people');

const not_secret = optional(NAMES, 'Names of parameters, or of keys in them, whose values only look like secrets');

const values = {
  classes: optional(
    'dynamic',
    'Further classes: a map from each name to its class parameters, or a list that states their order',
  ),
  exact: optional('string', 'Parameters as YAML, for an order or a type that HCL cannot state'),
  not_secret,
};

function parameters(whose: string): Attribute {
  return optional('dynamic', `Top-scope variables ${whose}: a map, or the result of \`jsonencode\``);
}

function resource(block: Omit<Resource, 'argumentNames'>): Resource {
  const given = Object.entries(block.attributes).filter(([name, { use }]) => use !== 'computed' && name !== 'stack');
  return { ...block, argumentNames: given.map(([name]) => name) };
}

const environment = resource({
  kind: 'environment',
  description: 'A Puppet environment. A node needs none of these, since writing it creates its environment',
  attributes: { name: required('string', 'Changing it replaces the resource'), description, ...ownership, ...RESULTS },
});

export const RESOURCES: Record<string, Resource> = {
  encapi_node: resource({
    kind: 'node',
    description: 'A host that Puppet looks up',
    attributes: {
      certname: required('string', 'Changing it adds the new node and deletes the old one in one write'),
      role: optional('string', 'Its main class. Without one, the node has no role'),
      environment: optional('string', 'Its Puppet environment. Only a verbatim node may leave it out'),
      params: parameters('of this node'),
      ...values,
      verbatim: optional('bool', 'Keep the order of the parameters, and send the environment as written'),
      send_class_params: optional(
        'dynamic',
        'With false, its own class parameters are kept back. A list names the classes whose parameters are sent',
      ),
      enc_variables: optional('bool', 'With false, encapi does not add `enc_role` and `enc_env`'),
      strict_addresses: optional(
        'bool',
        'Whether `in_subnet` sees an address only in a text that is nothing else. An upgrade may set it',
      ),
      ...ownership,
      ...RESULTS,
    },
  }),
  encapi_role: resource({
    kind: 'role',
    description:
      'The values of every node that has a role. A node needs none of these, since writing it creates its role',
    attributes: {
      name: required('string', 'The class. Changing it replaces the resource'),
      description,
      default_params: parameters('of every node with this role'),
      ...values,
      ...ownership,
      ...RESULTS,
    },
  }),
  encapi_group: resource({
    kind: 'group',
    description: 'Values for every node that a match holds for',
    attributes: {
      name: required('string', 'Changing it adds the new group and deletes the old one in one write'),
      description,
      match: required('dynamic', 'What must be true of a host that belongs to the group'),
      priority: optional('number', 'The higher wins. The role has 0, and a group 10 by default'),
      admit: optional(
        'dynamic',
        '`{ role, environment, enc_variables }`, to answer also for hosts that match and are not listed',
      ),
      params: parameters('of every node that matches'),
      ...values,
      ...ownership,
      ...RESULTS,
    },
  }),
  encapi_environment: environment,
  encapi_status: { ...environment, description: "The Go provider's name for `encapi_environment`" },
  encapi_stack: resource({
    kind: 'stack',
    description:
      'A whole stack, written in one transaction. It deletes the nodes and groups of the stack that it does not declare',
    attributes: {
      name: required('string', 'Changing it moves everything to the new name'),
      nodes: optional(
        'dynamic',
        'A map from each certname to the arguments of an `encapi_node`. A `certname` among them replaces the key',
      ),
      groups: optional('dynamic', 'A map from each name to the arguments of an `encapi_group`'),
      roles: optional(
        'dynamic',
        'A map from each name to the arguments of an `encapi_role`, or a list of names. Nodes may then use no other role',
      ),
      environments: optional('dynamic', 'The same for environments'),
      not_secret,
      sensitive_fields: optional(
        NAMES,
        'Fields such as `params.db` that count as secrets. The module sets it, since tofu tells a provider of no mark',
      ),
      ...RESULTS,
    },
  }),
};

export const DATA_SOURCES = {
  encapi_node: {
    description: 'What a host gets, from its own node, its role and its groups',
    attributes: {
      certname: required('string', 'A listed node, or a host that a group admits'),
      role: computed('string', 'Null if it has none'),
      environment: computed('string', 'The environment that it is in, also under an override'),
      groups: computed(NAMES, 'The groups that match, the highest first'),
      classes: computed(NAMES, 'The classes that Puppet gets, in their order'),
      class_parameters: computed('dynamic', 'For each class, the parameters that Puppet gets'),
      parameters: computed('dynamic', 'The top-scope variables that Puppet gets'),
      params: computed('string', "The node's own parameters as JSON, as the Go provider gives them"),
    },
  },
  encapi_role: {
    description: 'The definition of a role',
    attributes: {
      name: required('string', 'The class'),
      description: computed('string', 'For people'),
      classes: computed(NAMES, 'Its further classes, in their order'),
      class_parameters: computed('dynamic', 'For each of those, its parameters'),
      parameters: computed('dynamic', 'Its default parameters'),
      default_params: computed('string', 'The same as JSON, as the Go provider gives them'),
    },
  },
  encapi_members: {
    description: 'The listed nodes of a role or of a group',
    attributes: {
      role: optional('string', 'Give this or `group`'),
      environment: optional('string', 'With `role`: only the nodes that are declared to be in this environment'),
      group: optional('string', 'The name of a group'),
      certnames: computed(NAMES, 'Sorted'),
    },
  },
} satisfies Record<string, Block>;

export const PROVIDER: Block = {
  description: 'Where the server is, and how to authenticate',
  attributes: {
    endpoint: optional('string', 'The URL of the server. By default `ENCAPI_URL`, or else `http://localhost:8000`'),
    token: {
      ...optional('string', 'By default `ENCAPI_WRITE_TOKEN` or `ENCAPI_TOKEN`, which no saved plan then holds'),
      sensitive: true,
    },
  },
};
