import { setImmediate } from 'node:timers/promises';

// Long JSON texts in pieces, so that none has to be in memory whole.

export type Sequence<Item> = Iterable<Item> | AsyncIterable<Item>;

const CHUNK_CHARACTERS = 32 * 1024;

/** Joins small pieces, and lets other requests run after each chunk. */
export async function* inChunks(pieces: Sequence<string>): AsyncGenerator<string> {
  let chunk = '';
  for await (const piece of pieces) {
    chunk += piece;
    if (chunk.length < CHUNK_CHARACTERS) continue;
    yield chunk;
    chunk = '';
    await setImmediate();
  }
  if (chunk !== '') yield chunk;
}

/** The pieces of `before`, a JSON list of the items, and `after`. By default, that is a whole reply. */
export async function* jsonList(items: Sequence<unknown>, before = '', after = '\n'): AsyncGenerator<string> {
  let separator = '';
  yield `${before}[`;
  for await (const item of items) {
    yield separator + JSON.stringify(item);
    separator = ',';
  }
  yield `]${after}`;
}

/** The pieces of a reply: the object `fields`, with the list `name` in the place that it has there. */
export function jsonWithList(fields: object, name: string, items: Sequence<unknown>): AsyncGenerator<string> {
  const members = Object.entries(fields).filter(([key, value]) => key === name || value !== undefined);
  const place = members.findIndex(([key]) => key === name);
  const text = ([key, value]: [string, unknown]): string => `${JSON.stringify(key)}:${JSON.stringify(value)}`;
  const before = [...members.slice(0, place).map(text), `${JSON.stringify(name)}:`].join(',');
  const after = ['', ...members.slice(place + 1).map(text)].join(',');
  return jsonList(items, `{${before}`, `${after}}\n`);
}
