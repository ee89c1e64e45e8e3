import { hasEncryptedPart } from '../values/clear-secrets.ts';
import { isJsonObject, type Json } from '../values/json.ts';
import { addressesIn, addressesOfItem, itemsOf, wordsOf } from './address-text.ts';
import { textOf } from './subject.ts';

// Recognises a value that looks like an address, and that `addressesIn` does not read, or reads in only one of its meanings.

/** `::ffff:192.0.2.7` is an IPv6 address, and also stands for an IPv4 one. */
const IPV4_MAPPED = `6${'0'.repeat(80)}${'1'.repeat(16)}`;

const HOST_NAME = /^[\w.-]+\.[a-z][a-z\d-]+\.?$/i;
/** Such as `192.0.2.abc` and `10.xx.xx.xx`, which have the form of a host name too. */
const WITH_PLACEHOLDER = /^\d+\.(?:\d+\.\d+\.[^.]*$|x+\.|\*)|^\d+\.\d+\.x+\./i;
const MAC_ADDRESS = /^[\da-f]{2}(?::[\da-f]{2}){5}$/i;
const LIKE_IPV4 = /(?<![a-z\d])\d+\.\d|^(?:\d{8,12}|0x[\da-f]{8})$/i;
const LIKE_IPV6 = /(?<![a-z\d])[\da-f]{0,5}:[\da-f]{0,5}:/i;
/** Four numbers that are not split by dots alone. */
const ODDLY_SPLIT = /^(?![\d.]*$)\d{1,3}(?:[,\s_.-]+\d{1,3}){3}$/;

function isAttempt(word: string): boolean {
  if (WITH_PLACEHOLDER.test(word)) return true;
  if (HOST_NAME.test(word) || MAC_ADDRESS.test(word)) return false;
  return LIKE_IPV4.test(word) || (LIKE_IPV6.test(word) && /\d/.test(word));
}

function isUnclearItem(item: string): boolean {
  const addresses = addressesOfItem(item);
  if (addresses) return addresses.some((bits) => bits.startsWith(IPV4_MAPPED));
  // NFKC turns full-width digits and dots into ASCII.
  return wordsOf(item.normalize('NFKC')).some(isAttempt);
}

function isUnclearText(text: string): boolean {
  return itemsOf(text).some(isUnclearItem) || ODDLY_SPLIT.test(text.trim()) || hasEncryptedPart(text);
}

function holdsAddress(value: Json): boolean {
  if (Array.isArray(value)) return value.some(holdsAddress);
  if (isJsonObject(value)) return Object.entries(value).some(holdsAddress);
  const text = textOf(value) ?? '';
  return addressesIn(text).length > 0 || isUnclearText(text);
}

/** Whether a parameter may stand for an address besides those that a match reads in it. */
export function isUnclearAddress(value: Json | undefined): boolean {
  return [value ?? null].flat().some((item) => {
    const text = textOf(item);
    return text === undefined ? holdsAddress(item) : isUnclearText(text);
  });
}
