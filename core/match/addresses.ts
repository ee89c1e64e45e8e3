import ipaddr from 'ipaddr.js';

// An IP address is held as a 4 or a 6 followed by its bits, as text. It is in a subnet if it starts with the subnet's text.

/** ipaddr.js also takes a zone, such as `%eth0`. The SQL of the audit schema does not, so this leaves it out. */
const WITH_PREFIX = /^([\da-f:.]{2,45})(?:\/(0|[1-9]\d{0,2}))?$/i;

function bytesOf(address: string): number[] | undefined {
  const head = address.slice(0, address.lastIndexOf(':') + 1);
  const tail = address.slice(head.length);
  if (head && !tail.includes('.')) {
    return ipaddr.IPv6.isValid(address) ? ipaddr.IPv6.parse(address).toByteArray() : undefined;
  }
  // A dotted end is read apart, because ipaddr.js takes octal numbers there, and reads `::1.2.3.4` as `::ffff:1.2.3.4`.
  if (!ipaddr.IPv4.isValidFourPartDecimal(tail)) return undefined;
  const { octets } = ipaddr.IPv4.parse(tail);
  return head ? bytesOf(`${head}0:0`)?.toSpliced(12, 4, ...octets) : octets;
}

function parse(text: string): { bits: string; prefix?: number } | undefined {
  const [, address = '', prefix] = WITH_PREFIX.exec(text) ?? [];
  const bytes = address ? bytesOf(address) : undefined;
  if (!bytes || Number(prefix) > bytes.length * 8) return undefined;
  const bits = bytes.map((byte) => byte.toString(2).padStart(8, '0')).join('');
  return { bits: (bytes.length === 4 ? '4' : '6') + bits, prefix: prefix === undefined ? undefined : Number(prefix) };
}

/** A prefix length after the address, as in `198.18.30.5/24`, is ignored. */
export function addressBits(text: string): string | undefined {
  return parse(text)?.bits;
}

/** Returns undefined unless the text has a prefix length. */
export function subnetBits(text: string): string | undefined {
  const { bits, prefix } = parse(text) ?? {};
  return prefix === undefined ? undefined : bits?.slice(0, prefix + 1);
}

/** The subnet of an address as it is written. The prefix lengths, for IPv4 and IPv6, must be multiples of 8 and 16. */
export function subnetAround(address: string, [ofV4, ofV6]: readonly [number, number]): string {
  const numbers = (prefix: number, width: number): number[] =>
    Array.from({ length: prefix / width }, (_, index) =>
      Number.parseInt(address.slice(1 + index * width, 1 + (index + 1) * width), 2),
    );
  if (address.startsWith('4')) return `${[...numbers(ofV4, 8), 0, 0, 0, 0].slice(0, 4).join('.')}/${ofV4}`;
  return `${numbers(ofV6, 16)
    .map((number) => number.toString(16))
    .join(':')}::/${ofV6}`;
}
