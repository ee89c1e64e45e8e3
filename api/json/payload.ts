import { gunzipSync } from 'node:zlib';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { SECTIONS } from '../../core/model/records.ts';
import type { Sections } from '../../core/model/tagged.ts';
import { DesiredSetMeter } from '../../core/validate/json-size.ts';
import { mostValuesInStack } from '../../io/memory.ts';
import { checkBody, parseBody } from './request-body.ts';

// Reads the desired set as tofu sends it. cdktf/payload.ts writes this format.

/** The records are as they were written, with tagged values. */
export type Payload = Sections & { sensitive: string[] };

const listOf = (type: string): object => ({ type: ['array', 'null'], items: { type } });
const PART = {
  type: 'object',
  properties: { sensitive: listOf('string'), ...Object.fromEntries(SECTIONS.map((name) => [name, listOf('object')])) },
};

function tooLarge(limit: string): EncapiError {
  return new EncapiError('too_large', `the stack takes more than ${limit}; split it, or use encapi apply`);
}

function inflate(part: string, maxOutputLength: number): Buffer {
  try {
    return gunzipSync(Buffer.from(part, 'base64'), { maxOutputLength });
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge(`${LIMITS.stackBodyBytes} bytes`);
    throw new EncapiError('bad_request', 'the payload is not gzipped JSON in base64');
  }
}

export function decodePayload(payload: string, mostBytes: number = LIMITS.stackBodyBytes): Payload {
  if (payload.length >= LIMITS.payloadCharacters) throw tooLarge(`${LIMITS.payloadCharacters} bytes even compressed`);
  const meter = new DesiredSetMeter(mostValuesInStack());
  let room = mostBytes;
  const parts = payload.split(',').map((text) => {
    const bytes = inflate(text, room);
    room -= bytes.length;
    const excess = meter.add(bytes);
    if (excess) throw new EncapiError('too_large', excess);
    const part = parseBody(bytes);
    checkBody(PART, part, bytes.length);
    return part as Partial<Payload>;
  });
  const sections = SECTIONS.filter((section) => parts.some((part) => part[section]));
  return {
    ...Object.fromEntries(sections.map((section) => [section, parts.flatMap((part) => part[section] ?? [])])),
    sensitive: [...new Set(parts.flatMap((part) => part.sensitive ?? []))].sort(),
  };
}
