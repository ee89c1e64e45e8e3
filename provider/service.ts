import { optionsFromEnv } from '../client/transport.ts';
import { type JsonObject, sortKeys } from '../core/values/json.ts';
import { applyResource } from './apply.ts';
import { Connection } from './connection.ts';
import { readDataSource } from './data-sources.ts';
import { Deferrals } from './deferrals.ts';
import { errorsOf } from './diagnostics.ts';
import { Objections } from './objections.ts';
import { planResource } from './plan.ts';
import { PlannedRecords } from './planned-records.ts';
import { CALLS, type CallName, overBytes } from './plugin/messages.ts';
import type { Plugin } from './plugin/server.ts';
import { type Attributes, isUnknown, pack, unpack } from './plugin/values.ts';
import { importResource, readResource, upgradeState } from './read.ts';
import { RunChanges } from './run-changes.ts';
import { type Block, DATA_SOURCES, PROVIDER, RESOURCES, type Resource, STATE_VERSION } from './schema.ts';
import type { Outcome, Private, Run } from './state.ts';
import { describeTofu } from './surroundings.ts';

// Connects the calls of the protocol to the provider's functions.

type Packed = Parameters<typeof unpack>[0];

/** The fields of all requests. */
interface Request extends Partial<Record<'config' | 'prior' | 'planned', Packed>> {
  typeName: string;
  sourceTypeName?: string;
  id?: string;
  version?: number;
  rawState?: { json: string };
  private?: string;
}

function schemaOf({ description, attributes }: Block, version = 0): object {
  const listed = Object.entries(attributes).map(([name, { type, use, ...rest }]) => ({
    ...rest,
    name,
    type: JSON.stringify(type),
    required: use === 'required',
    optional: use === 'optional' || use === 'defaulted',
    computed: use === 'computed' || use === 'defaulted',
  }));
  return { version, block: { description, attributes: listed } };
}

function providerSchema(): object {
  return {
    provider: schemaOf(PROVIDER),
    resources: Object.entries(RESOURCES).map(([key, block]) => ({ key, value: schemaOf(block, STATE_VERSION) })),
    dataSources: Object.entries(DATA_SOURCES).map(([key, block]) => ({ key, value: schemaOf(block) })),
    capabilities: { planDestroy: true, schemaIsOptional: true, moveResourceState: true },
  };
}

function startRun({ endpoint, token }: Attributes): Run | undefined {
  if (isUnknown(endpoint) || isUnknown(token)) return undefined;
  const defaults = optionsFromEnv(process.env);
  const tofu = describeTofu();
  const connection = new Connection(tofu, {
    ...defaults,
    direct: defaults.direct ?? {},
    url: (endpoint as string) || defaults.url,
    token: (token as string) || defaults.token,
  });
  const records = new PlannedRecords(tofu.mode === 'destroy');
  return {
    connection,
    records,
    objections: new Objections(connection, records),
    deferrals: new Deferrals(connection, records),
    changes: new RunChanges(),
    mode: tofu.mode,
  };
}

function replyOf({ state, private: kept, diagnostics, requiresReplace }: Outcome): object {
  const paths = requiresReplace?.map((name) => ({ steps: [{ name }] }));
  // tofu compares the private data as text.
  return {
    state: pack(state),
    private: kept && JSON.stringify(sortKeys(kept as JsonObject)),
    diagnostics,
    requiresReplace: paths,
  };
}

function resourceOf({ typeName }: Request): Resource {
  return RESOURCES[typeName] as Resource;
}

function privateOf(request: Request): Private {
  return JSON.parse(request.private || '{}') ?? {};
}

function upgraded(request: Request): Attributes {
  return upgradeState(resourceOf(request), request.version ?? 0, request.rawState?.json ?? '{}');
}

export function provider(): Plugin {
  let started: Run | undefined;
  const run = (): Run => {
    if (started) return started;
    throw new Error(
      "the provider's endpoint or token is known only after the apply, so no plan can ask the server. First apply what it depends on, with -target",
    );
  };
  const handlers: Partial<Record<CallName, (request: Request) => object | Promise<object>>> = {
    GetProviderSchema: providerSchema,
    ConfigureProvider({ config }) {
      started = startRun(unpack(config) ?? {});
      return {};
    },
    UpgradeResourceState: (request) => replyOf({ state: upgraded(request) }),
    MoveResourceState(request) {
      if (RESOURCES[request.sourceTypeName ?? '']?.kind === resourceOf(request).kind)
        return replyOf({ state: upgraded(request), private: privateOf(request) });
      throw new Error(
        `${request.sourceTypeName} cannot be moved to ${request.typeName}; use a \`removed\` block and an \`import\` block`,
      );
    },
    ImportResourceState: (request) => ({
      imported: [{ typeName: request.typeName, ...replyOf(importResource(resourceOf(request), request.id ?? '')) }],
    }),
    ReadResource: async (request) =>
      replyOf(await readResource(run(), resourceOf(request), unpack(request.prior) ?? {}, privateOf(request))),
    PlanResourceChange: async (request) =>
      replyOf(
        await planResource(
          run(),
          resourceOf(request),
          unpack(request.config),
          unpack(request.prior),
          privateOf(request),
        ),
      ),
    ApplyResourceChange: async (request) =>
      replyOf(
        await applyResource(
          run(),
          resourceOf(request),
          unpack(request.prior),
          unpack(request.planned),
          privateOf(request),
        ),
      ),
    ReadDataSource: async ({ typeName, config }) =>
      replyOf({ state: await readDataSource(run().connection.client, typeName, unpack(config) ?? {}) }),
  };

  const answer = (name: CallName, request: Request): Promise<object> => {
    const call = async (): Promise<object> => (await handlers[name]?.(request)) ?? {};
    const resource = name === 'ReadDataSource' ? undefined : resourceOf(request);
    return (started?.objections.track(call) ?? call()).catch((error) => ({ diagnostics: errorsOf(error, resource) }));
  };
  const calls = new Map(
    (Object.keys(CALLS) as CallName[]).map((name) => [
      `/tfplugin6.Provider/${name}`,
      overBytes(name, (request: Request) => answer(name, request)),
    ]),
  );
  return { calls, end: async () => started?.deferrals.endRun() };
}
