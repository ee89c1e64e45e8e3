import { PbfReader, PbfWriter } from 'pbf';

// The messages of plugin protocol 6, as far as the provider uses them. Each field has the protocol's number.

type Scalar = 'string' | 'bytes' | 'boolean' | 'integer';
/** A list in a reply repeats its field. No request has a list. */
export type Message = { [field: string]: [number: number, type: Scalar | Message] };

const VALUE: Message = { msgpack: [1, 'bytes'] };
const RAW_STATE: Message = { json: [1, 'string'] };
const PATH: Message = { steps: [1, { name: [1, 'string'] }] };
const DIAGNOSTIC: Message = {
  severity: [1, 'integer'],
  summary: [2, 'string'],
  detail: [3, 'string'],
  attribute: [4, PATH],
};
const ATTRIBUTE: Message = {
  name: [1, 'string'],
  type: [2, 'string'],
  description: [3, 'string'],
  required: [4, 'boolean'],
  optional: [5, 'boolean'],
  computed: [6, 'boolean'],
  sensitive: [7, 'boolean'],
};
const SCHEMA: Message = {
  version: [1, 'integer'],
  block: [2, { attributes: [2, ATTRIBUTE], description: [4, 'string'] }],
};
const NAMED_SCHEMA: Message = { key: [1, 'string'], value: [2, SCHEMA] };
const CAPABILITIES: Message = {
  planDestroy: [1, 'boolean'],
  schemaIsOptional: [2, 'boolean'],
  moveResourceState: [3, 'boolean'],
};
const OF_TYPE: Message = { typeName: [1, 'string'] };

export const CALLS = {
  GetProviderSchema: {
    request: {},
    reply: {
      provider: [1, SCHEMA],
      resources: [2, NAMED_SCHEMA],
      dataSources: [3, NAMED_SCHEMA],
      diagnostics: [4, DIAGNOSTIC],
      capabilities: [6, CAPABILITIES],
    },
  },
  GetResourceIdentitySchemas: { request: {}, reply: {} },
  GetFunctions: { request: {}, reply: {} },
  ValidateProviderConfig: { request: {}, reply: {} },
  ValidateResourceConfig: { request: {}, reply: {} },
  ValidateDataResourceConfig: { request: {}, reply: {} },
  StopProvider: { request: {}, reply: {} },
  ConfigureProvider: { request: { config: [2, VALUE] }, reply: { diagnostics: [1, DIAGNOSTIC] } },
  UpgradeResourceState: {
    request: { ...OF_TYPE, version: [2, 'integer'], rawState: [3, RAW_STATE] },
    reply: { state: [1, VALUE], diagnostics: [2, DIAGNOSTIC] },
  },
  MoveResourceState: {
    request: {
      sourceTypeName: [2, 'string'],
      version: [3, 'integer'],
      rawState: [4, RAW_STATE],
      typeName: [5, 'string'],
      private: [6, 'string'],
    },
    reply: { state: [1, VALUE], diagnostics: [2, DIAGNOSTIC], private: [3, 'string'] },
  },
  ReadResource: {
    request: { ...OF_TYPE, prior: [2, VALUE], private: [3, 'string'] },
    reply: { state: [1, VALUE], diagnostics: [2, DIAGNOSTIC], private: [3, 'string'] },
  },
  PlanResourceChange: {
    request: { ...OF_TYPE, prior: [2, VALUE], config: [4, VALUE], private: [5, 'string'] },
    reply: { state: [1, VALUE], requiresReplace: [2, PATH], private: [3, 'string'], diagnostics: [4, DIAGNOSTIC] },
  },
  ApplyResourceChange: {
    request: { ...OF_TYPE, prior: [2, VALUE], planned: [3, VALUE], private: [5, 'string'] },
    reply: { state: [1, VALUE], private: [2, 'string'], diagnostics: [3, DIAGNOSTIC] },
  },
  ImportResourceState: {
    request: { ...OF_TYPE, id: [2, 'string'] },
    reply: { imported: [1, { ...OF_TYPE, state: [2, VALUE], private: [3, 'string'] }], diagnostics: [2, DIAGNOSTIC] },
  },
  ReadDataSource: {
    request: { ...OF_TYPE, config: [2, VALUE] },
    reply: { state: [1, VALUE], diagnostics: [2, DIAGNOSTIC] },
  },
} satisfies Record<string, Record<'request' | 'reply', Message>>;

export type CallName = keyof typeof CALLS;
type Fields = Record<string, unknown>;

function readerOf(message: Message): (number: number, fields: Fields, reader: PbfReader) => void {
  const byNumber = new Map(
    Object.entries(message).map(([name, [number, type]]) => [
      number,
      { name, type: typeof type === 'string' ? type : readerOf(type) },
    ]),
  );
  return (number, fields, reader) => {
    const { name, type } = byNumber.get(number) ?? {};
    if (!name || !type) return;
    if (type === 'string') fields[name] = reader.readString();
    else if (type === 'bytes') fields[name] = reader.readBytes();
    else fields[name] = typeof type === 'string' ? reader.readVarint() : reader.readMessage(type, {});
  };
}

function writerOf(message: Message): (fields: Fields, writer: PbfWriter) => void {
  const listed = Object.entries(message).map(([name, [number, type]]) => ({
    name,
    number,
    type: typeof type === 'string' ? type : writerOf(type),
  }));
  return (fields, writer) => {
    for (const { name, number, type } of listed) {
      const given = fields[name] ?? [];
      for (const value of Array.isArray(given) ? given : [given]) {
        if (type === 'string') writer.writeStringField(number, value);
        else if (type === 'bytes') writer.writeBytesField(number, value);
        else if (typeof type === 'string') writer.writeVarintField(number, Number(value));
        else writer.writeMessage(number, type, value);
      }
    }
  };
}

/** Makes a handler of messages into one of bytes. A field of the request that has its default is missing. */
export function overBytes<Request>(
  name: CallName,
  handle: (request: Request) => Promise<object>,
): (bytes: Uint8Array) => Promise<Uint8Array> {
  const read = readerOf(CALLS[name].request);
  const write = writerOf(CALLS[name].reply);
  return async (bytes) => {
    const reply = await handle(new PbfReader(bytes).readFields(read, {}) as Request);
    const writer = new PbfWriter();
    write(reply as Fields, writer);
    return writer.finish();
  };
}
