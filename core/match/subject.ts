import { declaredEnvironment } from '../model/placement.ts';
import type { Node } from '../model/records.ts';
import { isJsonObject, type Json, own } from '../values/json.ts';
import { type Params, plainOf } from '../values/value.ts';
import { addressesIn } from './address-text.ts';
import { addressBits } from './addresses.ts';
import { FROM_CERTNAME, isFactField, isSentField } from './fact-paths.ts';
import type { Facts } from './known-facts.ts';

export const SUBJECT_FIELDS = ['certname', 'role', 'environment', 'stack'] as const;
export const PARAMETER_FIELD = 'params.';

export type MatchedNode = Pick<Node, 'certname' | 'role' | 'placement' | 'params' | 'stack' | 'strict_addresses'>;

/** The name of the parameter that a field stands for, if it stands for one. */
export function parameterOf(field: string): string | undefined {
  return field.startsWith(PARAMETER_FIELD) ? field.slice(PARAMETER_FIELD.length) : undefined;
}

/** Numbers and booleans count as they are written, so that `9` fits the `"9"` of a spreadsheet. */
export function textOf(value: Json | undefined): string | undefined {
  if (typeof value === 'string') return value;
  if (typeof value === 'boolean') return String(value);
  return typeof value === 'number' && /^[-\d.]+$/.test(String(value)) ? String(value) : undefined;
}

export function asciiLowerCase(text: string): string {
  return /[A-Z]/.test(text) ? text.replace(/[A-Z]/g, (letter) => letter.toLowerCase()) : text;
}

function wholeAddress(text: string): string[] | string {
  return addressBits(text) ?? [];
}

/** A text of this many characters takes about as long to search as a comparison takes to start. */
const CHARACTERS_OF_A_COMPARISON = 16;

/** What a match sees of a node: the plain form of what the node itself declares, and the facts that are known. */
export class Subject {
  private readonly fields: Record<string, string | null>;
  private readonly params: Params;
  private readonly addressesIn: (text: string) => string[] | string;
  private readonly knownTexts = new Map<string, string[]>();
  private readonly knownAddresses = new Map<string, string[]>();

  /** `onCompare` is told of the comparisons that a reader of texts or addresses is about to make. */
  constructor(
    { certname, role, placement, params, stack, strict_addresses }: MatchedNode,
    private readonly facts: Facts = {},
    private readonly onCompare?: (count: number) => void,
  ) {
    this.addressesIn = strict_addresses ? wholeAddress : addressesIn;
    this.params = params;
    this.fields = { certname: asciiLowerCase(certname), role, environment: declaredEnvironment(placement), stack };
  }

  knows(field: string): boolean {
    return !isSentField(field) || Object.hasOwn(this.facts, field);
  }

  /** `field` is one of `SUBJECT_FIELDS`, `PARAMETER_FIELD` and a name, or that of a fact. */
  value(field: string): Json | undefined {
    if (isFactField(field))
      return isSentField(field) ? this.facts[field] : FROM_CERTNAME[field]?.(this.fields.certname ?? '');
    if (!field.startsWith(PARAMETER_FIELD)) return this.fields[field];
    const value = own(this.params, field.slice(PARAMETER_FIELD.length));
    return value === undefined ? undefined : plainOf(value);
  }

  /** A structured fact counts as a value, so that a rule can ask whether a host has it. */
  lacks(field: string): boolean {
    return this.texts(field).length === 0 && !(isFactField(field) && isJsonObject(this.value(field)));
  }

  /** A list has each item, and any other value itself. */
  items(field: string): Json[] {
    const items = [this.value(field) ?? null].flat();
    this.onCompare?.(items.length + 1);
    return items;
  }

  /** A list has the text of each item. A map and null have none. `passes` is how often the reader goes through them. */
  texts(field: string, passes = 1): string[] {
    const texts = this.knownTexts.get(field) ?? [this.value(field)].flat().flatMap((item) => textOf(item) ?? []);
    this.knownTexts.set(field, texts);
    this.onCompare?.(
      passes * texts.reduce((sum, text) => sum + Math.ceil((text.length + 1) / CHARACTERS_OF_A_COMPARISON), 1),
    );
    return texts;
  }

  addresses(field: string): string[] {
    const read = isFactField(field) ? addressesIn : this.addressesIn;
    const addresses = this.knownAddresses.get(field) ?? this.texts(field).flatMap(read);
    this.knownAddresses.set(field, addresses);
    this.onCompare?.(addresses.length + 1);
    return addresses;
  }
}
