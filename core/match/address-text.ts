import { addressBits, subnetBits } from './addresses.ts';

// Reads the addresses in the text of a parameter. The audit schema repeats it in SQL, and
// test/database/group-audit.test.ts checks that the two agree.

const BETWEEN_ITEMS = /[,;\r\n]/;
const WORD = /[^ \t\u00a0]+/g;
/** An address, a zone, and a prefix length or a netmask. */
const WRITTEN_ADDRESS = /^([\da-f:.]+)(?:%[\w.-]+)?(?:\/([\d.]+))?$/i;
/** A padded number that is the same in octal as in decimal, or that is no octal number. */
const CLEARLY_PADDED = /\b(?:00?(\d)|0([1-9][89]|[89]\d))\b/g;

function unpadded(text: string): string {
  return text.includes(':') ? text : text.replace(CLEARLY_PADDED, '$1$2');
}

/** The prefix length that an IPv4 netmask stands for. */
function lengthOfMask(text: string): number | undefined {
  return /^4(1*)0*$/.exec(addressBits(text) ?? '')?.[1]?.length;
}

/** The address of a word as `addressBits` takes it, if the word has the form of one. */
function plainForm(word: string): string | undefined {
  const [, address, suffix] = WRITTEN_ADDRESS.exec(word) ?? [];
  if (address === undefined) return undefined;
  if (suffix === undefined) return unpadded(address);
  const length = suffix.includes('.') && !address.includes(':') ? lengthOfMask(unpadded(suffix)) : suffix;
  return length === undefined ? undefined : `${unpadded(address)}/${length}`;
}

/** The items of a list that is written as one text. */
export function itemsOf(text: string): string[] {
  return text.split(BETWEEN_ITEMS);
}

export function wordsOf(item: string): string[] {
  return item.match(WORD) ?? [];
}

/** Undefined unless every word is an address or a netmask, because another word, such as `-` or `not`, may change the meaning. */
export function addressesOfItem(item: string): string[] | undefined {
  const addresses: string[] = [];
  for (const word of wordsOf(item)) {
    const plain = plainForm(word) ?? '';
    const bits = addressBits(plain);
    if (bits === undefined) return undefined;
    const followsAddress = addresses.length > 0;
    if (!followsAddress || !plain.startsWith('255.')) addresses.push(bits);
    else if (lengthOfMask(plain) === undefined) return undefined;
  }
  return addresses;
}

/** The addresses in a text whose meaning is clear, as bits. */
export function addressesIn(text: string): string[] {
  const bits = addressBits(text);
  return bits === undefined ? itemsOf(text).flatMap((item) => addressesOfItem(item) ?? []) : [bits];
}

/** The text as `in_subnet` takes it, if it names a network: it has a prefix length or a netmask, and no bit set beyond it. */
export function networkIn(text: string): string | undefined {
  const plain = plainForm(text) ?? '';
  const subnet = subnetBits(plain);
  const address = addressBits(plain) ?? '';
  const isNetwork = subnet !== undefined && subnet.length < address.length && !address.includes('1', subnet.length);
  return isNetwork ? plain : undefined;
}
