const MIB = 1024 * 1024;

export const LIMITS = {
  nameLength: 255,
  textLength: 2000,
  /** Lists and maps inside one parameter. */
  nesting: 32,
  integerDigits: 1000,
  /** The field `exact` of one record. */
  exactCharacters: 4 * MIB,
  bodyBytes: MIB,
  stackBodyBytes: 64 * MIB,
  /** A stack as tofu sends it, compressed. Linux allows 2 MB for the variables of a program, which carry it. */
  payloadCharacters: 1_800_000,
  /** Also the limit for its roles, and for its environments. */
  stackNodes: 250_000,
  stackGroups: 10_000,
  /** Patterns, subnets and other values in the match of one group. */
  matchValues: 1000,
  /** Maps, lists and scalars together. */
  stackValues: 5_000_000,
  /** The changes listed in one plan, as JSON. The rest are counted. */
  planCharacters: 128 * MIB,
  gateResultBytes: 32 * MIB,
  inventoryBytes: 64 * MIB,
  /** Problems sent in one reply. The reply also says how many there are in all. */
  listedProblems: 1000,
} as const;
