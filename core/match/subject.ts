import { NO_ROLE } from '../model/class-order.ts';
import type { GivenValues } from '../model/node-fields.ts';
import { declaredEnvironment, TESTING } from '../model/placement.ts';
import type { Node } from '../model/records.ts';
import { type Json, type JsonObject, own } from '../values/json.ts';
import { addressBits } from './addresses.ts';

export const SUBJECT_FIELDS = ['certname', 'role', 'environment', 'stack'] as const;
export const PARAMETER_FIELD = 'params.';

export type Declared = GivenValues & { certname: string; role: string; environment: string };

/** Numbers and booleans count as they are written, so that `9` fits the `"9"` of a spreadsheet. */
export function textOf(value: Json | undefined): string | undefined {
  if (typeof value === 'string') return value;
  if (typeof value === 'boolean') return String(value);
  return typeof value === 'number' && /^[-\d.]+$/.test(String(value)) ? String(value) : undefined;
}

export function asciiLowerCase(text: string): string {
  return text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** What a match sees of a node: only what the node itself declares. */
export class Subject {
  readonly role: string;
  private readonly fields: Record<string, string | null>;
  private readonly params: JsonObject;
  private readonly knownTexts = new Map<string, string[]>();
  private readonly knownAddresses = new Map<string, string[]>();

  /** `environment` is the declared one. */
  constructor({ certname, role, environment, params, verbatim, no_environment }: Declared, stack: string | null) {
    this.role = role;
    this.params = params ?? {};
    this.fields = {
      certname: asciiLowerCase(certname),
      role: role === NO_ROLE ? null : role,
      environment: verbatim && no_environment && environment === TESTING ? null : environment,
      stack,
    };
  }

  /** `field` is one of `SUBJECT_FIELDS`, or `PARAMETER_FIELD` and a name. */
  value(field: string): Json | undefined {
    return field.startsWith(PARAMETER_FIELD)
      ? own(this.params, field.slice(PARAMETER_FIELD.length))
      : this.fields[field];
  }

  /** A list has the text of each item. A map and null have none. */
  texts(field: string): string[] {
    const texts = this.knownTexts.get(field) ?? [this.value(field)].flat().flatMap((item) => textOf(item) ?? []);
    this.knownTexts.set(field, texts);
    return texts;
  }

  addresses(field: string): string[] {
    const addresses = this.knownAddresses.get(field) ?? this.texts(field).flatMap((text) => addressBits(text) ?? []);
    this.knownAddresses.set(field, addresses);
    return addresses;
  }
}

export function subjectOf({ certname, role, placement, params, verbatim, no_environment, stack }: Node): Subject {
  const environment = declaredEnvironment(placement);
  return new Subject({ certname, role, environment, params, verbatim, no_environment }, stack);
}
