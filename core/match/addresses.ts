// IP addresses as text of bits, after a 4 or a 6. An address is in a subnet if it starts with the subnet's text.

const IPV4 = /^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?!$)|$)){4}$/;
const HEX_GROUPS = /^(?:[\da-f]{1,4}(?::(?!$)|$))*$/i;
const WITH_PREFIX = /^([^/]{2,45})(?:\/(0|[1-9]\d{0,2}))?$/;

function bitsOf(numbers: string[], radix: number, width: number): string {
  return numbers.map((number) => Number.parseInt(number, radix).toString(2).padStart(width, '0')).join('');
}

function ipv4Bits(text: string): string | undefined {
  return IPV4.test(text) ? bitsOf(text.split('.'), 10, 8) : undefined;
}

function ipv6Bits(text: string): string | undefined {
  const end = text.lastIndexOf(':') + 1;
  const embedded = ipv4Bits(text.slice(end));
  const halves = (embedded ? `${text.slice(0, end)}0:0` : text).split('::');
  if (halves.length > 2 || !halves.every((half) => HEX_GROUPS.test(half))) return undefined;
  const [head = '', tail] = halves.map((half) => bitsOf(half === '' ? [] : half.split(':'), 16, 16));
  const missing = 128 - head.length - (tail?.length ?? 0);
  if (tail === undefined ? missing !== 0 : missing <= 0) return undefined;
  const bits = head + '0'.repeat(missing) + (tail ?? '');
  return embedded ? bits.slice(0, -embedded.length) + embedded : bits;
}

function parse(text: string): { bits: string; prefix?: number } | undefined {
  const [, address = '', prefix] = WITH_PREFIX.exec(text) ?? [];
  const isV6 = address.includes(':');
  const bits = isV6 ? ipv6Bits(address) : ipv4Bits(address);
  if (bits === undefined || Number(prefix) > bits.length) return undefined;
  return { bits: (isV6 ? '6' : '4') + bits, prefix: prefix === undefined ? undefined : Number(prefix) };
}

/** A prefix length after the address, as in `198.18.30.5/24`, is passed over. */
export function addressBits(text: string): string | undefined {
  return parse(text)?.bits;
}

/** It needs a prefix length. */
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
