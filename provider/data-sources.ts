import { undefinedIfNotFound } from '../client/api-error.ts';
import type { EncapiClient } from '../client/client.ts';
import { readAsPuppet } from '../core/classify/enc-answer.ts';
import { incompleteMembers } from '../core/classify/members.ts';
import { decodeRole } from '../core/codec/records.ts';
import { EncapiError } from '../core/errors/encapi-error.ts';
import { orderedClasses } from '../core/model/class-order.ts';
import { quote, someOf } from '../core/text/display.ts';
import { type Params, plainOf } from '../core/values/value.ts';
import { retrying } from './connection.ts';
import { type Attributes, fromValue } from './plugin/values.ts';
import { type Block, DATA_SOURCES } from './schema.ts';

type Reader = (client: EncapiClient, config: Record<string, string | null>) => Promise<Params>;

function missing(kind: string, name: string): EncapiError {
  return new EncapiError('not_found', `encapi has no ${kind} ${quote(name)}`);
}

async function found<Result>(kind: string, name: string, request: Promise<Result>): Promise<Result> {
  return (await request.catch(undefinedIfNotFound)) ?? Promise.reject(missing(kind, name));
}

const READERS: Record<keyof typeof DATA_SOURCES, Reader> = {
  async encapi_node(client, config) {
    const certname = String(config.certname);
    // This reads the database, so it fails where a lookup would be stale or be passed on to the old classifier.
    const { role, environment, groups = [], admitted_by } = await found('node', certname, client.explain(certname));
    const { classes, parameters } = readAsPuppet((await client.classify(certname)).document);
    const own = admitted_by ? undefined : (await client.nodes.get(certname)).params;
    return {
      role: role || null,
      environment,
      groups: groups.map(({ name }) => name),
      classes: classes.map(([name]) => name),
      class_parameters: plainOf(Object.fromEntries(classes)),
      parameters: plainOf(parameters),
      params: own ? JSON.stringify(own) : null,
    };
  },

  async encapi_role(client, config) {
    const view = await found('role', String(config.name), client.roles.get(String(config.name)));
    const { description, classes, class_order } = decodeRole(view);
    return {
      description,
      classes: orderedClasses(null, Object.keys(classes), class_order),
      class_parameters: view.classes ?? {},
      parameters: view.default_params ?? {},
      default_params: view.default_params ? JSON.stringify(view.default_params) : null,
    };
  },

  async encapi_members(client, { role, group, environment }) {
    if (role && !group) {
      await found('role', role, client.roles.get(role));
      return { certnames: (await client.roleMembers(role, environment ?? undefined)).members.toSorted() };
    }
    if (group && !role && !environment) {
      const { nodes, unknown = [] } = await found('group', group, client.groupMembers(group));
      if (unknown.length === 0) return { certnames: nodes.toSorted() };
      throw incompleteMembers(
        `group ${group}`,
        `the facts of ${someOf(unknown)} are not known; use encapi facts import`,
      );
    }
    throw new EncapiError('invalid', 'give either `role`, with or without `environment`, or `group`');
  },
};

export async function readDataSource(client: EncapiClient, typeName: string, config: Attributes): Promise<Attributes> {
  const name = typeName as keyof typeof DATA_SOURCES;
  const { attributes }: Block = DATA_SOURCES[name];
  const values = await retrying(() => READERS[name](client, config as Record<string, string | null>));
  const results = Object.entries(values).map(([attribute, value]) => [
    attribute,
    fromValue(attributes[attribute]?.type ?? 'string', value),
  ]);
  return { ...config, ...Object.fromEntries(results) };
}
